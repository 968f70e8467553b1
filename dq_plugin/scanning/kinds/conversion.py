"""Cells that will not convert to their column's numbers or dates, and those that convert in two ways."""

import re
from collections import Counter
from collections.abc import Iterator

from dq_plugin.db.parsers import Parser
from dq_plugin.db.quoting import literal
from dq_plugin.loading.markers import is_one_of
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.readings import DATES, NUMBERS, converted
from dq_plugin.scanning.rules import Rule, cell_rule, percent, suggestions
from dq_plugin.scanning.table import Table, compute

_CONFIDENCE, _TWO_WAYS = 0.92, 0.6
_MEANT_ROWS, _MEANT_SHARE = 10, 0.02
"""One text in so many rows, and in such a share of them, was put there on purpose: "<5", or "withheld"."""
_MOST_SUGGESTED = 20_000
"""Each text is tried with every parser, so only so many get a suggestion."""
_YEAR_DIGITS = 4
"""A frequent text with so many digits is a date or an amount in another format."""


def learn(table: Table) -> Iterator[Rule]:
    for column in table.text_columns():
        if column.reading is None:
            continue
        counts, parser = column.trusted(), column.reading.parser
        values = compute(table.con, f"({converted(parser, 'cell')})::VARCHAR", list(counts)).to_pylist()
        failed = [text for text, value in zip(counts, values, strict=True) if value is None]
        total = sum(counts.values())
        meant = [
            text
            for text in failed
            if counts[text] >= max(_MEANT_ROWS, _MEANT_SHARE * total)
            and sum(map(str.isdigit, text)) < _YEAR_DIGITS
        ]
        wrong = dict.fromkeys(failed) | _rewritten(table, column, failed[:_MOST_SUGGESTED])
        column.mend(wrong)
        share = (total - sum(counts[text] for text in failed)) / sum(column.counts.values())
        allowed = [*meant, *column.absent]
        yield cell_rule(
            "type",
            column,
            f"reads as a {column.family}",
            f"does not read as a {column.family}",
            _CONFIDENCE,
            why=f"{percent(share)} of its cells do",
            where=f"{column.text} IS NOT NULL AND {column.value} IS NULL"
            + (f" AND NOT {is_one_of(column.text, allowed)}" if allowed else ""),
            lookup=suggestions(column, wrong),
        )
        if column.reading.rival:
            yield _two_ways(table, column, parser, column.reading.rival)


def _two_ways(table: Table, column: Column, parser: Parser, rival: Parser) -> Rule:
    def differ(cell: str) -> str:
        return f"{converted(parser, cell)} <> {converted(rival, cell)}"

    doubtful = compute(table.con, differ("cell"), column.texts).to_pylist()
    column.mend({text: None for text, is_doubtful in zip(column.texts, doubtful, strict=True) if is_doubtful})
    either = (
        "the day or the month first" if column.family == "date" else "a decimal mark or a thousands separator"
    )
    return cell_rule(
        "ambiguous",
        column,
        "is not ambiguous",
        f"is ambiguous: it may have {either}",
        _TWO_WAYS,
        where=differ(column.text),
    )


def _rewritten(table: Table, column: Column, texts: list[str]) -> dict[str, str]:
    """The column's own spelling of each text that other parsers agree on."""
    form = _form(table, column) if column.family == "date" and texts else "%.15g"
    if not (texts and form) or (column.family == "number" and column.reading.parser.convention != "."):  # type: ignore[union-attr]
        return {}
    if column.family == "date":
        others = [
            f"strftime(({converted(x, 'trim(cell)')})::TIMESTAMP, {literal(form)})"
            for x in DATES
            if not x.short_year
        ]
    else:
        others = [f"printf('{form}', {converted(x, 'trim(cell)')})" for x in NUMBERS if not x.unit]
    found = compute(table.con, f"list_distinct([{', '.join(others)}])", texts).to_pylist()
    return {text: each[0] for text, each in zip(texts, found, strict=True) if len(each) == 1}


def _form(table: Table, column: Column) -> str | None:
    """The `strftime` format in which most of the column's dates are written."""
    assert column.reading
    parser = column.reading.parser
    forms = re.findall("'(%[^']*)'", parser.expression) or ["%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%d %H:%M:%S"]
    forms += [each.replace("%d", "%-d").replace("%m", "%-m") for each in forms]
    value = f"({converted(parser, 'cell')})::TIMESTAMP"
    written = ", ".join(f"CASE WHEN strftime({value}, {x}) = cell THEN {x} END" for x in map(literal, forms))
    found = compute(table.con, f"[{written}]", column.texts[:100]).to_pylist()
    return next((form for form, _ in Counter(x for each in found for x in each).most_common() if form), None)
