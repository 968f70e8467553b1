"""Count each column's training rows in prebins."""

from collections.abc import Mapping

from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard.bins import Prebins
from dq_plugin.methods.scorecard.categories import count_category
from dq_plugin.methods.scorecard.numbers import count_numbers
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.settings import ColumnSettings


def count_columns(
    rows: WeightedRows, settings: Mapping[Input, ColumnSettings], *, pool: bool = True
) -> list[Prebins]:
    """In the order of `settings`. `pool` is as for `count_category`."""
    numbers = count_numbers(rows, settings)
    return [
        count_category(rows, column, own, pool=pool) if column.categorical else next(numbers)
        for column, own in settings.items()
    ]
