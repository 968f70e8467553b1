"""Put the steps of a computation in order, give their columns registers, and run them on a batch.

Plain arithmetic runs in `machine`. Other steps are calls, of a forest's kernel or of onnxruntime. Libraries
round `exp` and its kin differently, so those too are calls: a score is then the same by either path.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, SupportsFloat

import numpy as np

from dq_plugin.graph import Graph, Value
from dq_plugin.runtime.batches import Batch
from dq_plugin.runtime.jit import Array
from dq_plugin.runtime.lookups import TextLookups
from dq_plugin.runtime.machine import Op, by_row, execute, load
from dq_plugin.runtime.sessions import VECTOR, Session

Call = Callable[[Array, Array, Array, int], None]
"""Takes the registers, those of its operands, those of its results, and the number of rows."""

_serial = itertools.count()


@dataclass(frozen=True)
class Search:
    """A look-up of a text input, by its position among those."""

    column: int
    keys: Sequence[str]


class Column:
    """One number for each row: an input, or a result of a step. Its level counts the calls before it."""

    def __init__(self, step: Step | None = None, level: int = 0) -> None:
        self.step, self.level = step, level


Cell = Column | SupportsFloat


class Step:
    """An instruction, a look-up, a call, or the name of a function of one number in onnxruntime."""

    def __init__(
        self, action: Op | Search | Call | str, operands: Any, width: int = 1, constants: Any = ()
    ) -> None:
        self.action, self.constants = action, constants
        self.level = max((x.level for x in operands if isinstance(x, Column)), default=0)
        self.operands = [x if isinstance(x, Column) else self._filled(x) for x in operands]
        self.is_call = not isinstance(action, Op | Search)
        self.results = [Column(self, self.level + self.is_call) for _ in range(width)]
        self.serial = next(_serial)

    def _filled(self, constant: float) -> Column:
        step = Step(Op.FILL, (), constants=[constant])
        step.level = self.level
        return step.results[0]


class Program:
    """Computes some columns from the inputs. It is safe to call from many threads."""

    def __init__(self, inputs: Sequence[Column], outputs: Sequence[Column]) -> None:
        steps = sorted(_needed(outputs), key=lambda step: (step.level, step.is_call, step.serial))
        searches = [step for step in steps if isinstance(step.action, Search)]
        found = [step.results[0] for step in searches]
        groups = list(_grouped([step for step in steps if not isinstance(step.action, Search)]))
        self._places = _allocate([*inputs, *found], groups, outputs)
        self._count = max(self._places.values(), default=0) + 1
        self._lookups = TextLookups([(x.column, x.keys) for x in _actions(searches)]) if searches else None
        self._found, self._outputs = self._registers(found), self._registers(outputs)
        self._stages: list[Callable[[Array, int], None]] = []
        for is_call, run in itertools.groupby(groups, lambda group: group[0].is_call):
            some = list(run)
            self._stages += map(self._call, some) if is_call else [self._code([step for (step,) in some])]
        del self._places

    def __call__(self, batch: Batch) -> Array:
        rows = batch.rows
        # Registers start on cache lines, and are no power of two apart.
        stride = rows + -rows % VECTOR + VECTOR
        memory = np.empty(self._count * stride + VECTOR)
        registers = memory[-memory.ctypes.data // 8 % VECTOR :][: self._count * stride].reshape(-1, stride)
        load(batch.numbers, registers, rows)
        if self._lookups:
            self._lookups(batch, registers, self._found)
        for stage in self._stages:
            stage(registers, rows)
        return by_row(registers, self._outputs, rows)

    def _registers(self, columns: Sequence[Column]) -> Array:
        return np.array([self._places[column] for column in columns], dtype=np.uint32)

    def _code(self, steps: Sequence[Step]) -> Callable[[Array, int], None]:
        code, count = np.zeros((len(steps), 7), np.uint32), 0
        for line, step in zip(code, steps, strict=True):
            line[: 2 + len(step.operands)] = [
                *_actions([step]),
                *self._registers([*step.results, *step.operands]),
            ]
            line[5:] = count, len(step.constants)
            count += len(step.constants)
        return partial(execute, code, np.concatenate([*(step.constants for step in steps), [0.0]]))

    def _call(self, steps: Sequence[Step]) -> Callable[[Array, int], None]:
        (action, *_) = _actions(steps)
        call = _function(action) if isinstance(action, str) else action
        operands = self._registers([x for step in steps for x in step.operands])
        results = self._registers([x for step in steps for x in step.results])
        return lambda registers, rows: call(registers, operands, results, rows)


def _actions(steps: Sequence[Step]) -> list[Any]:
    return [step.action for step in steps]


def _needed(outputs: Sequence[Column]) -> set[Step]:
    steps, pending = set(), list(outputs)
    while pending:
        if (step := pending.pop().step) and step not in steps:
            steps.add(step)
            pending += step.operands
    return steps


def _grouped(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """The steps one by one, but a level's uses of the same function together, so that they are one call."""
    for _, level in itertools.groupby(steps, lambda step: step.level):
        groups: dict[str | Step, list[Step]] = {}
        for step in level:
            groups.setdefault(step.action if isinstance(step.action, str) else step, []).append(step)
        yield from groups.values()


def _allocate(
    given: Sequence[Column], groups: Sequence[Sequence[Step]], outputs: Sequence[Column]
) -> dict[Column, int]:
    """A register for each column. The one that was freed last is taken first, as it is still in the cache."""
    places = {column: i for i, column in enumerate(given)}
    last_read = {x: i for i, group in enumerate(groups) for step in group for x in step.operands}
    last_read |= dict.fromkeys(outputs, len(groups))
    free, fresh = list[int](), itertools.count(len(given))
    for i, group in enumerate(groups):
        results = [x for step in group for x in step.results]
        places |= {x: free.pop() if free else next(fresh) for x in results}
        touched = dict.fromkeys([*(x for step in group for x in step.operands), *results])
        free += [places[x] for x in touched if last_read.get(x, i) == i]
    return places


def _session(write: Callable[[Value], Value]) -> Call:
    """Give onnxruntime a matrix with a row for each operand. Its length is a whole number of vectors."""
    g = Graph([])
    g.inputs["x"] = Value(g, "x")
    model = g.model({"y": write(g.inputs["x"])})
    for each in (*model.graph.input, *model.graph.output):
        each.type.tensor_type.ClearField("shape")
    session = Session(model)

    def call(registers: Array, operands: Array, results: Array, rows: int) -> None:
        (registers[results],) = session.run(["y"], {"x": registers[operands]})

    return call


@cache
def _function(operator: str) -> Call:
    return _session(lambda x: x.graph.each(operator, x))


def product(weights: Array) -> Call:
    """The product with a matrix."""
    return _session(lambda x: x.graph.node("MatMul", [np.ascontiguousarray(weights.T), x]))
