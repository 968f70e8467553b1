"""Whether a variant's rows have in the other columns what the right spelling's rows have."""

import numpy as np

from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.table import Table

_ODDS, _MOST_VOTES = 8, 2
"""Each cell that agrees multiplies the odds of a slip by this, unless another differs."""
_LEAST_ROWS, _READ_ROWS = 4, 50
"""A value needs so many rows to have marks, and so many show them well enough."""
_NEARLY_ALL = 0.85
"""A mark may be wrong in some of its rows."""
_TELLING = 0.25
"""To agree in a cell that a larger share of the table has says nothing, though to differ in it does."""
_COINCIDENCE = 0.1
"""The most chance, over all columns, that a variant's rows share a cell by accident."""


class Witnesses:
    def __init__(self, table: Table, column: Column) -> None:
        others = [each.codes.clip(-1) for each in table.columns if each is not column]
        self._cells = np.column_stack(others) + 1 if others else np.zeros((len(column.raw), 0), int)
        self._shares = [np.bincount(each) / len(each) for each in self._cells.T]
        order = np.argsort(column.raw, kind="stable")
        starts = np.searchsorted(column.raw[order], np.arange(len(column.texts) + 1))
        self._rows = {text: order[starts[i] : starts[i + 1]] for i, text in enumerate(column.texts)}
        self._marks: dict[str, list[tuple[int, int]]] = {}

    def odds(self, text: str, right: str) -> float:
        """The factor by which the sampled rows make it likelier that `text` is a slip for `right`."""
        if text not in self._rows or len(self._rows.get(right, ())) < _LEAST_ROWS:
            return 1
        own = self._cells[self._rows[text]]
        # A value whose rows share a cell, not by chance and unlike the common one's, is another thing.
        for place in np.flatnonzero((own == own[0]).all(axis=0) & (own[0] > 0)) if len(own) > 1 else ():
            chance = self._shares[place][own[0, place]] ** (len(own) - 1) * own.shape[1]
            if chance < _COINCIDENCE and own[0, place] not in self._cells[self._rows[right], place]:
                return float(_ODDS**-_MOST_VOTES)
        agreeing = differing = 0
        for mark, code in self._marks_of(right):
            if np.mean(own[:, mark] == code) >= 0.5:
                agreeing += self._shares[mark][code] < _TELLING
            else:
                # A cell that is rare may be a slip itself.
                other = own[0, mark]
                differing += other > 0 and self._shares[mark][other] * len(self._cells) >= _LEAST_ROWS
        return float(
            _ODDS ** np.clip(-1.5 * differing if differing else 1.0 * agreeing, -_MOST_VOTES, _MOST_VOTES)
        )

    def _marks_of(self, text: str) -> list[tuple[int, int]]:
        """The cells that nearly all of a value's rows have."""
        if text not in self._marks:
            rows = self._cells[self._rows[text][:_READ_ROWS]]
            usual = np.sort(rows, axis=0)[len(rows) // 2]
            places = np.flatnonzero((np.mean(rows == usual, axis=0) >= _NEARLY_ALL) & (usual > 0))
            self._marks[text] = [(place, usual[place]) for place in places.tolist()]
        return self._marks[text]
