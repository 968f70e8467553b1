"""Find the rows in which a change is concentrated."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from dq_plugin.db.quoting import literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.monitoring.watching.columns import Column
from dq_plugin.monitoring.watching.judging import CHANCE, Baseline, Change
from dq_plugin.monitoring.watching.measuring import UNIT_SIZE, WHOLE, Tallies, Tally, text
from dq_plugin.monitoring.watching.metrics import usual_sizes
from dq_plugin.profiling.labels import LABEL_ROWS, is_frequent

EXPLAINS = 0.8
"""A segment is named if it holds this share of the change, in all and row for row,"""
LARGEST = 0.6
"""and at most this share of the rows. It must also hold more of the change than chance would put there."""


@dataclass(frozen=True)
class Segment:
    """The rows with one value of a column.

    Attributes:
        share: Of the rows that the metric counts.
        contrast: The metric in these rows, less that in the others.
    """

    column: str
    value: str
    share: float
    contrast: float = 0


def locate(
    con: DuckDBPyConnection,
    rows: str,
    change: Change,
    columns: Mapping[str, Column],
    baseline: Baseline,
    batch: Tallies,
) -> Segment | None:
    """The smallest segment that accounts for a change of the batch in `rows`, if one does."""
    codes = [x for x in columns.values() if x.is_code and x.name != change.column]
    if change.metric == "rows":
        return _of_rows(change, codes, baseline, batch)
    each = change.column and _row_metric(change, columns[change.column], baseline[change.column])
    if not (each and codes and change.value is not None and change.expected is not None):
        return None
    statement = query(
        "watching/segments",
        rows=rows,
        each=each,
        places=", ".join(map(str, range(-1, len(codes)))),
        texts=", ".join(["''::BLOB", *(f"encode({text(x)})" for x in codes)]),
        fewest=LABEL_ROWS,
    )
    found = con.execute(statement).fetchall()
    if not found:
        return None
    (_, _, total, counted, mean, variance), *parts = found
    usual = math.log(change.expected) if change.metric == "level" else change.expected
    # So many rows carry the change. A few may all have one value by chance.
    carriers = counted * (mean - usual) ** 2 / ((mean - usual) ** 2 + variance or 1)
    segments = [
        Segment(codes[place].name, value, n / counted, (own - mean) * counted / (counted - n))
        for place, value, size, n, own, _ in parts
        if is_frequent(size, size / total)
        and n <= LARGEST * counted
        and (n / counted) ** (EXPLAINS * carriers) * len(parts) <= CHANCE
        and abs((mean - usual) * counted - (own - usual) * n)
        <= (1 - EXPLAINS) * min(abs(mean - usual) * counted, abs(own - usual) * (counted - n))
    ]
    return min(segments, key=lambda each: each.share, default=None)


def _row_metric(change: Change, column: Column, tallies: Sequence[Tally]) -> str | None:
    """SQL for what the metric is the mean of."""
    x = column.number(None)
    if change.metric == "nulls":
        return f"{column.cell} IS NULL"
    if change.metric == "level" and x:
        return f"CASE WHEN isfinite({x}) THEN ln(nullif(abs({x}), 0)) END"
    if change.metric in ("zeros", "negatives") and x:
        return f"{x} {'=' if change.metric == 'zeros' else '<'} 0"
    if change.metric == "range" and x:
        low, high = usual_sizes(tallies)
        size = f"sign({x}) * (floor(log2(nullif(abs({x}), 0))) + {UNIT_SIZE})"
        return f"coalesce({size}, 0 * {x}) NOT BETWEEN {low} AND {high}"
    if change.subject is None:
        return None
    cell = f"_dq_shape({text(column)})" if change.metric.endswith("shapes") else text(column)
    return f"{cell} = {literal(change.subject)}"


def _of_rows(change: Change, codes: Sequence[Column], baseline: Baseline, batch: Tallies) -> Segment | None:
    """Rows that are missing cannot be read, so this compares tallies."""
    rows, expected = batch[WHOLE].rows, change.expected or 0
    segments = []
    for column in (x for x in codes if baseline.get(x.name) and x.name in batch):
        before, now = baseline[column.name][-1], batch[column.name]
        for value in sorted({*before.values, *now.values}):
            was, has = _share(before, value) * expected, _share(now, value) * rows
            share = max(was, has) / max(rows, expected)
            is_all = abs(rows - expected - (has - was)) <= (1 - EXPLAINS) * abs(rows - expected)
            if (
                is_all
                and min(was / max(expected, 1), has / rows) <= LARGEST * EXPLAINS * share
                and is_frequent(max(was, has), share)
            ):
                segments.append(Segment(column.name, value, share))
    return min(segments, key=lambda each: each.share, default=None)


def _share(tally: Tally, value: str) -> float:
    return tally.values.get(value, 0) / max(tally.sampled, 1) * tally.filled / tally.rows
