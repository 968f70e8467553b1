"""Make artificial rows: real ones, each with one of the errors that data entry makes."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from dq_plugin.graph.signature import MISSING_TEXT
from dq_plugin.methods.anomalies.frame import LARGEST, Array, Frame

_UNKNOWN_TEXT, _UNKNOWN_NUMBER = MISSING_TEXT * 2, -LARGEST
_FOLLOWS, _CORRELATION_ROWS = 0.7, 1000


class _Copies:
    """Copies of the sample's rows. Each method spoils one column in some of them."""

    def __init__(self, frame: Frame, sources: Array, random: np.random.Generator) -> None:
        self.frame, self.random = frame, random
        self.real = [frame.sample[column.name].to_numpy() for column in frame.inputs]
        self.columns = [values[sources] for values in self.real]

    def borrow(self, column: int, rows: Array) -> None:
        self.columns[column][rows] = self.random.choice(self.real[column], len(rows))

    def scale(self, column: int, rows: Array) -> None:
        self._multiply([column], rows)

    def inflate(self, column: int, rows: Array) -> None:
        """Scale a number together with those that follow it, as a payment follows its bill."""
        numbers = np.array(self.frame.numbers)
        follows = self._correlations[self.frame.numbers.index(column)] > _FOLLOWS
        self._multiply(numbers[follows | (numbers == column)].tolist(), rows)

    def _multiply(self, columns: list[int], rows: Array) -> None:
        factors = 10 ** (self.random.uniform(0.5, 2, len(rows)) * self.random.choice([-1, 1], len(rows)))
        for column in columns:
            real, before = self.real[column], self.columns[column][rows].clip(-LARGEST, LARGEST)
            values = before * factors
            # Fractions in a column of whole numbers would give the artificial rows away.
            is_whole = np.array_equal(real, np.rint(real), equal_nan=True)
            if is_whole:
                # Small counts would pile up at 0, and make every honest 0 look wrong.
                values = np.where(abs(values) < 1, before, np.rint(values))
            self.columns[column][rows] = values

    @cached_property
    def _correlations(self) -> Array:
        return np.asarray(pd.DataFrame(self.frame.values[:_CORRELATION_ROWS]).rank().corr())

    def exchange(self, column: int, rows: Array) -> None:
        others = [number for number in self.frame.numbers if number != column]
        for other, some in zip(
            self.random.permutation(others), np.array_split(rows, len(others)), strict=True
        ):
            mine, theirs = self.columns[column], self.columns[other]
            mine[some], theirs[some] = theirs[some], mine[some]

    def mistype(self, column: int, rows: Array) -> None:
        self.columns[column][rows] = _UNKNOWN_TEXT if self.frame.inputs[column].is_text else _UNKNOWN_NUMBER

    def blank(self, column: int, rows: Array) -> None:
        self.columns[column][rows] = self.frame.inputs[column].missing


# How to make each error, and its weight in a number and in a category.
ERRORS: dict[str, tuple[Callable[[_Copies, int, Array], None], float, float]] = {
    "borrowed": (_Copies.borrow, 0.3, 0.7),
    "scaled": (_Copies.scale, 0.45, 0),
    "inflated": (_Copies.inflate, 0.08, 0),
    "exchanged": (_Copies.exchange, 0.15, 0),
    "mistyped": (_Copies.mistype, 0, 0.02),
    "blank": (_Copies.blank, 0.02, 0.02),
}


def corrupt(frame: Frame, errors: Sequence[str], copies: int, seed: int) -> tuple[pa.Table, Array]:
    """Up to `copies` spoilt rows for each row of the sample, and the row that each was made from."""
    random = np.random.default_rng(seed)
    sources = np.tile(np.arange(len(frame.sample)), copies)
    rows = _Copies(frame, sources, random)
    weights = {
        (column, error): in_category if each.categorical else in_number
        for column, each in enumerate(frame.inputs)
        for error, (_, in_number, in_category) in ERRORS.items()
        if error in errors and (error != "exchanged" or len(frame.numbers) > 1)
    }
    if total := sum(weights.values()):
        counts = random.multinomial(len(sources), np.array(list(weights.values())) / total)
        chosen = np.split(random.permutation(len(sources)), counts.cumsum()[:-1])
        for (column, error), some in zip(weights, chosen, strict=True):
            if len(some):
                ERRORS[error][0](rows, column, some)

    changed = np.zeros(len(sources), dtype=bool)
    for values, real in zip(rows.columns, rows.real, strict=True):
        before = real[sources]
        changed |= (values != before) & ((values == values) | (before == before))
    table = pa.table(rows.columns, names=[column.name for column in frame.inputs])
    return table.filter(changed), sources[changed]
