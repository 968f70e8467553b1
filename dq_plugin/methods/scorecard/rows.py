"""The training rows as a scorecard reads them: weighted, counted in DuckDB, or sampled."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dq_plugin.db.fetching import arrow_view, value
from dq_plugin.db.quoting import literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard.partition import Floats
from dq_plugin.methods.scorecard.trust import TALLY
from dq_plugin.training.data import TARGET, WEIGHT, TrainingData

SAMPLE_ROWS = 50_000
_BATCH_CELLS = 1_000_000


class WeightedRows:
    """The training rows with their weights.

    A weight of 3 counts as three rows. Weights that average below 1 are scaled up to that, so that shares
    of 1 do not look like no data.

    Attributes:
        unit: The given weight that counts as one row.
        weight: SQL for a row's scaled weight.
        sample: Every row if there are few. It places the candidate cuts and starts the regression.
    """

    def __init__(self, data: TrainingData) -> None:
        self.data = data
        self.unit, self.weight = 1.0, "1e0"
        if data.has_weight:
            mean = value(data.con, f"SELECT favg({WEIGHT}) FROM {data.rows} WHERE {data.weighed}")
            self.unit = min(1.0, mean)
            self.weight = f"({WEIGHT} / {literal(self.unit)})"
        self.sample = data.sample(SAMPLE_ROWS, where=data.weighed)

    def weights(self, rows: pa.Table) -> Floats:
        return self.data.weights(rows) / self.unit

    def batches(self, inputs: Iterable[Input]) -> Iterator[pa.Table]:
        """All the rows, with these inputs, a part at a time."""
        found = self.data.con.sql(
            f"SELECT {self.data.select_list(dict.fromkeys(inputs))} FROM {self.data.rows}"
        )
        return map(pa.table, found.to_arrow_reader(max(20_000, _BATCH_CELLS // len(found.columns))))

    def counts(self, column: Input, key: str = "_dq_x") -> tuple[list[Any], Floats]:
        """The values of an expression of the input `_dq_x` in all the rows, and the tally of each."""
        # Where values repeat, it is quicker to count each one first and find its key once.
        repeats = len(self.sample[column.name].unique()) < len(self.sample) / 2
        sql = query(
            "scorecard/counts",
            x=self.data.fed(column),
            first="_dq_x" if repeats else key,
            second=key if repeats else "_dq_x",
            target=TARGET,
            weight=self.weight,
            sums="sum(_dq_w), sum(_dq_w * _dq_w)" if self.data.has_weight else "count(*), count(*)",
            rows=self.data.rows,
        )
        found = self.data.con.sql(sql).to_arrow_table()
        return found["key"].to_pylist(), np.column_stack([found[name] for name in TALLY])

    def per_bin(self, name: str, counts: Sequence[Floats]) -> pa.Table:
        """Run a query over the goods and bads of several features' bins."""
        sizes = [len(each) for each in counts]
        goods, bads = np.concatenate(counts).T
        features = np.repeat(np.arange(len(sizes)), sizes)
        table = pa.table({"feature": features, "bin": np.arange(len(goods)), "goods": goods, "bads": bads})
        return self.run(query(f"scorecard/{name}"), table)

    def run(self, sql: str, table: pa.Table) -> pa.Table:
        """Run a query that reads the table as `_dq_given`."""
        with arrow_view(self.data.con, "_dq_given", table):
            return self.data.con.sql(sql).to_arrow_table()
