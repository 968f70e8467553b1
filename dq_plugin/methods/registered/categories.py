"""Refuse a column that has none of a model's categories, as every row would be scored as unknown."""

import pandas as pd

from dq_plugin.db.errors import DataError
from dq_plugin.graph import Graph
from dq_plugin.methods.registered import rows
from dq_plugin.training.data import TrainingData

_TELLING_ROWS = 100
"""If none of so many values is a known category, the column is not the one that the model was fitted on."""


def require_known_categories(data: TrainingData, g: Graph, sample: pd.DataFrame) -> None:
    """All the rows are read only for a column in which the sample has no known category."""
    known = rows.known_levels(g)
    for column in g.columns:
        if not ((column.categorical or column.name in g.unseen) and (levels := known.get(column.name))):
            continue
        if not set(levels).isdisjoint(rows.as_fed(sample, [column])[column.name].to_pylist()):
            continue
        found, counts = data.levels(column)
        if counts.sum() >= _TELLING_ROWS and set(levels).isdisjoint(found):
            ours, theirs = (
                repr(x) if column.feed == "text" else column.label(x) for x in (found[0], levels[0])
            )
            raise DataError(
                f'Column "{column.name}" holds none of the model\'s categories, such as {theirs}, but values '
                f"such as {ours}. Give it the values that the model was fitted on, in a view."
            )
