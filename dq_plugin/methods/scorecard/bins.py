"""A column's bins, and the training rows that they are counted from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dq_plugin.fetching import value
from dq_plugin.graph import Graph, Value
from dq_plugin.methods.scorecard.partition import Floats
from dq_plugin.quoting import literal
from dq_plugin.signature import Input
from dq_plugin.sqlfiles import query
from dq_plugin.training import TARGET, WEIGHT, TrainingData

SAMPLE_ROWS = 50_000


class Rows:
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
            self.unit = min(
                1.0, value(data.con, f"SELECT favg({WEIGHT}) FROM {data.rows} WHERE {WEIGHT} > 0")
            )
            self.weight = f"({WEIGHT} / {literal(self.unit)})"
        self.sample = data.sample(SAMPLE_ROWS, where=f"{WEIGHT} > 0" if data.has_weight else "true")

    def weights(self, rows: pa.Table) -> Floats:
        return rows[WEIGHT].to_numpy() / self.unit if self.data.has_weight else np.ones(len(rows))

    def counts(self, column: Input, key: str = "_dq_x") -> pa.Table:
        """`key`, `goods` and `bads` over all the rows, for an expression of the input `_dq_x`."""
        data = self.data
        sql = query(
            "scorecard/counts", x=data.fed(column), key=key, target=TARGET, weight=self.weight, rows=data.rows
        )
        return data.con.sql(sql).to_arrow_table()

    def per_bin(self, name: str, counts: Sequence[Floats]) -> pa.Table:
        """Run a query over the goods and bads of several features' bins."""
        sizes = [len(each) for each in counts]
        goods, bads = np.concatenate(counts).T
        features = np.repeat(np.arange(len(sizes)), sizes)
        table = pa.table({"feature": features, "bin": np.arange(len(goods)), "goods": goods, "bads": bads})
        return self.run(query(f"scorecard/{name}", counts="_dq_given"), table)

    def run(self, sql: str, table: pa.Table) -> pa.Table:
        """Run a query that reads the table as `_dq_given`."""
        self.data.con.register("_dq_given", table)
        result = self.data.con.sql(sql).to_arrow_table()
        self.data.con.unregister("_dq_given")
        return result


@dataclass(frozen=True)
class Bin:
    """`kind` is interval, categories, special, missing, unseen or raw."""

    kind: str
    label: str
    lower: float | None = None
    upper: float | None = None
    categories: list[str] | None = None


MISSING = Bin("missing", "(missing)")


@dataclass(kw_only=True, eq=False)
class Binning(ABC):
    """A column's bins.

    Attributes:
        counts: Goods and bads, a row per bin.
        cells: The same for the finer cells that the bins were joined from.
        trend: How the bad rate moves over the bins, if they have an order.
        span: A raw term's range at training.
    """

    column: Input
    bins: list[Bin]
    counts: Floats
    cells: Floats
    trend: str | None = None
    span: tuple[float, float] | None = None
    woe: Floats = field(init=False)
    iv: Floats = field(init=False)

    @abstractmethod
    def positions(self, values: pa.ChunkedArray) -> NDArray[np.integer]:
        """The bin of each training value."""

    @abstractmethod
    def look_up(self, g: Graph, points: Floats, per_unit: float) -> Value:
        """A row's points, from those of each bin and those for each unit of a raw value."""
