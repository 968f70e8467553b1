"""Find the rows in which a change is concentrated."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from duckdb import DuckDBPyConnection

from dq_plugin.db.quoting import literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.monitoring.watching.columns import Column
from dq_plugin.monitoring.watching.judging import CHANCE, Baseline, Change
from dq_plugin.monitoring.watching.measuring import UNIT_SIZE, WHOLE, Tallies, Tally, text
from dq_plugin.monitoring.watching.metrics import tabulate, usual_sizes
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


Lead = tuple[Change, Baseline, Tallies]
"""A change to be located, with the baseline and the batch that it was found in."""
Rows = Callable[[Collection[int]], str]
"""What follows FROM for the batches at some positions, each row with its position as `_dq_slot`."""


def locate(
    con: DuckDBPyConnection, rows: Rows, leads: Iterable[Lead], columns: Mapping[str, Column]
) -> Iterator[tuple[Lead, Segment | None]]:
    """The smallest segment that accounts for each change. A metric's `rows` are read once for all batches."""
    alike: defaultdict[tuple[str, tuple[Column, ...]], dict[int, Lead]] = defaultdict(dict)
    for lead in leads:
        change, baseline, batch = lead
        codes = tuple(x for x in columns.values() if x.is_code and x.name != change.column)
        if change.metric == "rows":
            yield lead, _of_rows(change, codes, baseline, batch)
        elif each := codes and change.column and _row_metric(change, columns[change.column], baseline):
            alike[each, codes][batch[WHOLE].position] = lead
    for (each, codes), batches in alike.items():
        statement = query(
            "watching/segments",
            # Beside the query's unnest, the metric would be worked out again for each code.
            rows=f"(SELECT {each} AS _dq_metric, * FROM {rows(batches)})",
            each="_dq_metric",
            places=", ".join(f"(_dq_slot, {i})" for i in range(-1, len(codes))),
            texts=", ".join(["''::BLOB", *(f"encode({text(x)})" for x in codes)]),
            fewest=LABEL_ROWS,
        )
        for position, found in groupby(con.execute(statement).fetchall(), lambda row: row[0][0]):
            yield batches[position], _of_means(batches[position][0], codes, found)


def _of_means(change: Change, codes: Sequence[Column], found: Iterable[tuple[Any, ...]]) -> Segment | None:
    (_, _, total, counted, mean, variance), *parts = found
    usual = math.log(change.expected or 1) if change.metric == "level" else change.expected or 0
    # So many rows carry the change. A few may all have one value by chance.
    carriers = counted * (mean - usual) ** 2 / ((mean - usual) ** 2 + variance or 1)
    segments = [
        Segment(codes[place].name, value, n / counted, (own - mean) * counted / (counted - n))
        for (_, place), value, size, n, own, _ in parts
        if is_frequent(size, size / total)
        and n <= LARGEST * counted
        and (n / counted) ** (EXPLAINS * carriers) * len(parts) <= CHANCE
        and abs((mean - usual) * counted - (own - usual) * n)
        <= (1 - EXPLAINS) * min(abs(mean - usual) * counted, abs(own - usual) * (counted - n))
    ]
    return min(segments, key=lambda each: each.share, default=None)


def _row_metric(change: Change, column: Column, baseline: Baseline) -> str | None:
    """SQL for what the metric is the mean of."""
    x = column.number(None)
    if change.metric == "nulls":
        return f"{column.cell} IS NULL"
    if change.metric == "level" and x:
        return f"CASE WHEN isfinite({x}) THEN ln(nullif(abs({x}), 0)) END"
    if change.metric in ("zeros", "negatives") and x:
        return f"{x} {'=' if change.metric == 'zeros' else '<'} 0"
    if change.metric == "range" and x:
        low, high = usual_sizes(*tabulate([each.sizes for each in baseline[column.name]]))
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
