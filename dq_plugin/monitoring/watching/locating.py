"""Find the rows in which a change is concentrated. Each segment is compared with its own earlier rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from dq_plugin.db.quoting import literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.monitoring.forecast import EVIDENCE
from dq_plugin.monitoring.watching.columns import Column
from dq_plugin.monitoring.watching.judging import CHANCE, FEWEST_BATCHES, Baseline, Change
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
        move, noise: How far the metric in these rows is from what is usual for them, and its standard error.
    """

    column: str
    value: str
    share: float
    move: float = 0
    noise: float = 0


class _Part(NamedTuple):
    """A row of `segments.sql`."""

    position: int
    place: int
    value: str
    size: int
    n: int
    mean: float
    variance: float
    earlier_n: int
    earlier_mean: float


Lead = tuple[Change, Baseline, Tallies]
"""A change to be located, with the baseline and the batch that it was found in."""
Rows = Callable[[Collection[int]], str]
"""What follows FROM for the rows that some batches still have, each with its position as `_dq_slot`."""


def locate(
    con: DuckDBPyConnection, rows: Rows, leads: Iterable[Lead], columns: Mapping[str, Column]
) -> Iterator[tuple[Lead, Segment | None]]:
    """The segment that accounts for each change. A metric's `rows` are read once for all batches."""
    alike: defaultdict[tuple[str, tuple[Column, ...]], dict[int, Lead]] = defaultdict(dict)
    for lead in leads:
        change, baseline, batch = lead
        codes = tuple(x for x in columns.values() if x.is_code and x.name != change.column)
        if change.metric == "rows":
            yield lead, _of_rows(change, codes, baseline, batch)
        elif each := codes and change.column and _row_metric(change, columns[change.column], baseline):
            alike[each, codes][batch[WHOLE].position] = lead
    for (each, codes), batches in alike.items():
        pairs = [
            (position, earlier.position)
            for position, (change, baseline, _) in batches.items()
            for earlier in baseline[change.column or WHOLE][-FEWEST_BATCHES:]
        ]
        statement = query(
            "watching/segments",
            # Beside the query's unnest, the metric would be worked out again for each code.
            rows=f"(SELECT {each} AS _dq_metric, * FROM {rows(sorted(set(chain(*pairs))))})",
            judged=[position for position, _ in pairs],
            earlier=[position for _, position in pairs],
            places=list(range(-1, len(codes))),
            texts=", ".join(["''::BLOB", *(f"encode({text(x)})" for x in codes)]),
            fewest=LABEL_ROWS,
        )
        found = map(_Part._make, con.execute(statement).fetchall())
        for position, parts in groupby(found, lambda part: part.position):
            yield batches[position], _of_means(batches[position][0], codes, *parts)


def _of_means(change: Change, codes: Sequence[Column], whole: _Part, *parts: _Part) -> Segment | None:
    is_level = change.metric == "level"
    usual = math.log(change.expected or 1) if is_level else change.expected or 0
    # Without earlier rows, only a share that was 0 or 1 tells what was usual in each segment.
    if not whole.earlier_n and (is_level or 0 < usual < 1):
        return None
    # The forecast of a level has an error of its own, which no segment can explain.
    total, slack = whole.mean - usual, EVIDENCE * change.noise * is_level
    # So many rows carry the change. A few may all have one value by chance.
    carriers = whole.n * total**2 / (total**2 + whole.variance or 1)
    segments = []
    for part in parts:
        share = part.n / whole.n
        # A segment that is new has no usual level but the column's.
        move = part.mean - usual - (part.earlier_mean - whole.earlier_mean if part.earlier_n else 0)
        if (
            is_frequent(part.size, part.size / whole.size)
            and share <= LARGEST
            and share ** (EXPLAINS * carriers) * len(parts) <= CHANCE
            and abs(total - share * move)
            <= min((1 - EXPLAINS) * abs(total) + slack, (1 - EXPLAINS) * abs(move) * (1 - share))
        ):
            variance = part.variance * sum(1 / n for n in (part.n, part.earlier_n) if n)
            noise = math.sqrt(variance + change.noise**2)
            segments.append(Segment(codes[part.place].name, part.value, share, move, noise))
    # By least squares: a wider segment dilutes the move, and a narrower one leaves some of it out.
    return max(segments, key=lambda each: each.share * each.move**2, default=None)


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
        before, now = baseline[column.name][-FEWEST_BATCHES:], batch[column.name]
        for value in sorted({value for x in (*before, now) for value in x.values}):
            was, has = _share(before, value) * expected, _share([now], value) * rows
            share = max(was, has) / max(rows, expected)
            is_all = abs(rows - expected - (has - was)) <= (1 - EXPLAINS) * abs(rows - expected)
            if (
                is_all
                and min(was / max(expected, 1), has / rows) <= LARGEST * EXPLAINS * share
                and is_frequent(max(was, has), share)
            ):
                segments.append(Segment(column.name, value, share))
    return min(segments, key=lambda each: each.share, default=None)


def _share(tallies: Sequence[Tally], value: str) -> float:
    rows = sum(x.values.get(value, 0) / max(x.sampled, 1) * x.filled for x in tallies)
    return rows / sum(x.rows for x in tallies)
