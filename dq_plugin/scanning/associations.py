"""How the columns of a sample go together, and whether some rows' cells fit the rest of their row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dq_plugin.scanning.columns import Column

LEAST_PAIRS = 15
"""Fewer pairs of rows agree by chance too often."""
_PAIRS = 2000
"""Pairs of rows with one value of a column, on which every other column is tried at once."""
_WITNESSES = 4
"""The columns that go best with one are asked about it."""
_VOUCHES, _VARIED = 0.3, 0.15
"""The least strength of a witness that can vouch for a value, and the most chance that two rows share it."""
_WORSE_FIT = 0.3
"""The dependant is taken to be wrong, unless its determinant fits so much worse."""


class Fits(NamedTuple):
    """`honest` is how well the worse of two cells fits its row, from 0 to 1."""

    honest: float
    blames_given: bool


class Associations:
    """`strengths[a][b]` is how far beyond chance two rows agree in b if they do in a, from 0 to 1."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.strengths: dict[Column, dict[Column, float]] = {}
        self._supports: dict[tuple[Column, Column], np.ndarray] = {}
        columns = [each for each in columns if (each.codes >= 0).sum() >= LEAST_PAIRS]
        if not columns:
            return
        codes = np.column_stack([each.codes.astype(np.int32) for each in columns])
        chance = np.array([np.square(np.bincount(x[x >= 0]) / (x >= 0).sum()).sum() for x in codes.T])
        self._varied = {x for x, each in zip(columns, chance, strict=True) if each <= _VARIED}
        for given in (each for each in columns if not each.is_amount):
            order = np.argsort(given.codes, kind="stable")
            pairs = np.flatnonzero((np.diff(given.codes[order]) == 0) & (given.codes[order[1:]] >= 0))
            pairs = pairs[:: len(pairs) // _PAIRS + 1]
            first, second = codes[order[pairs]], codes[order[pairs + 1]]
            # Where a value seldom repeats but in copies of its row, those prove nothing.
            is_copy = (
                ((first != second).sum(axis=1) <= 1)
                & (len(given.texts) > len(codes) / 3)
                & (len(columns) > 4)
            )
            known = (first >= 0) & (second >= 0) & ~is_copy[:, None]
            n = known.sum(axis=0)
            beyond, room = ((first == second) & known).sum(axis=0) - chance * n, (1 - chance) * n
            shown = np.flatnonzero((room >= LEAST_PAIRS) & (beyond > 3 * np.sqrt(chance * room + 1)))
            self.strengths[given] = {
                columns[i]: beyond[i] / room[i] for i in shown.tolist() if columns[i] is not given
            }

    def fits(
        self,
        given: Column,
        column: Column,
        rows: np.ndarray,
        usual: np.ndarray,
        backed: Sequence[float] = (0, 0),
    ) -> Fits:
        """Judge the `rows` in which two columns conflict, by their other cells.

        `backed` is how well other rules have shown each of the two to fit.
        """
        given_fit, fit = self._fit(given, rows, usual, column), self._fit(column, rows, usual, given)
        # A wrong value may well go with a weak witness, so only a strong and varied one can vouch for it.
        strong = (x for x, each in self.strengths.get(column, {}).items() if each >= _VOUCHES)
        if not any(x is not given and x in self._varied for x in strong):
            fit = None
        given_fit, fit = (
            max(x or 0, least) if least else x for x, least in zip((given_fit, fit), backed, strict=True)
        )
        return Fits(
            honest=min(fit or 0, 1 if given_fit is None else given_fit),
            blames_given=given_fit is not None and given_fit < (1 if fit is None else fit) - _WORSE_FIT,
        )

    def _fit(self, column: Column, rows: np.ndarray, usual: np.ndarray, without: Column) -> float | None:
        """How well a column goes with the other cells of `rows`: 0 for chance, 1 for as in `usual` rows.

        It is None if no other column tells enough about this one.
        """
        strengths = self.strengths.get(column, {})
        witnesses = sorted((x for x in strengths if x is not without), key=lambda x: -strengths[x])[
            :_WITNESSES
        ]
        if not (witnesses and rows.any() and usual.any()):
            return None
        support = np.sum([self._support(column, each) for each in witnesses], axis=0)
        expected = support[usual].mean()
        if expected < 2 * support[usual].std() / np.sqrt(rows.sum()):
            return None
        return float(np.clip(support[rows].mean() / expected, 0, 1))

    def _support(self, column: Column, witness: Column) -> np.ndarray:
        """The share of the other rows with a row's value that have its witness too, beyond chance."""
        if (column, witness) not in self._supports:
            own, other = column.codes + 2, witness.codes + 2
            _, pair, counts = np.unique(
                own * (other.max() + 1) + other, return_inverse=True, return_counts=True
            )
            others = np.bincount(own)[own] - 1
            lift = (counts[pair] - 1) / np.maximum(others, 1) - np.bincount(other)[other] / len(other)
            self._supports[column, witness] = np.where((others > 0) & (witness.codes >= 0), lift, 0).astype(
                "f4"
            )
        return self._supports[column, witness]
