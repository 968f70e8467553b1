"""Name the expressions that are used more than once, and sort them into layers."""

from collections import Counter
from collections.abc import Sequence

from dq_plugin.compiler.expressions import Column, Sql, within_limit
from dq_plugin.compiler.program import ROW, Layer, Program

_MAX_NESTING = 30


def schedule(results: Sequence[Sql]) -> Program:
    """Arrange expressions so that each is computed once, in the first layer that has its operands."""
    order = _operands_first(results)
    operations = sum(expression.operations for expression in order)
    within_limit(operations)
    uses = Counter([*results, *(operand for expression in order for operand in expression.operands)])

    columns: dict[str, str] = {}
    steps: dict[int, dict[str, str]] = {}
    text: dict[Sql, str] = {}
    ready: dict[Sql, int] = {}  # the layer after which the text can be evaluated
    nesting: dict[Sql, int] = {}
    reads: dict[Sql, set[str]] = {}
    last_read: dict[str, int] = {}

    for number, expression in enumerate(order):
        operands = set(expression.operands)
        text[expression] = "".join(text[x] if isinstance(x, Sql) else x for x in expression.pieces)
        ready[expression] = max((ready[x] for x in operands), default=0)
        nesting[expression] = 1 + max((nesting[x] for x in operands), default=0)
        reads[expression] = set().union(*(reads[x] for x in operands))
        name = f"_dq_v{number}"
        if isinstance(expression, Column):
            columns[name] = expression.name
        elif (uses[expression] > 1 and operands) or nesting[expression] > _MAX_NESTING:
            ready[expression] += 1
            steps.setdefault(ready[expression], {})[name] = text[expression]
            for read in reads[expression]:
                last_read[read] = max(last_read.get(read, 0), ready[expression])
        else:
            continue
        text[expression], nesting[expression], reads[expression] = f"{ROW}.{name}", 0, {name}

    last_read |= {read: len(steps) + 1 for result in results for read in reads[result]}
    layers, live = [], list(columns)
    for level in sorted(steps):
        live = [name for name in live if last_read[name] > level]
        layers.append(Layer(steps[level], tuple(live)))
        live += steps[level]
    return Program(columns, layers, [text[result] for result in results], operations)


def _operands_first(results: Sequence[Sql]) -> list[Sql]:
    order: dict[Sql, None] = {}
    pending = [(result, False) for result in reversed(results)]
    while pending:
        expression, expanded = pending.pop()
        if expanded:
            order[expression] = None
        elif expression not in order:
            pending.append((expression, True))
            pending += [(operand, False) for operand in dict.fromkeys(reversed(expression.operands))]
    return list(order)
