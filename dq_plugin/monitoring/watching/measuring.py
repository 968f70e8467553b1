"""Reduce batches to tallies. A tally depends on its batch alone, so judging it again reads no rows."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.monitoring.watching.columns import Column
from dq_plugin.profiling.labels import LABEL_ROWS

WHOLE = ""
"""Stands for the whole batch, where a column's name is expected."""
SAMPLE = 2000
"""Values and shapes are counted in so many rows of a batch: four times what shows a change that matters."""
USUAL_SHARE = 0.01
"""A value or shape is usual from this share of the rows on. A tally keeps those with half of it."""
UNIT_SIZE = 1100
"""The size of the numbers from 1 to 2. The smallest DOUBLE is 1,074 halvings below."""
_LONGEST_TEXT = 200


@dataclass
class Tally:
    """The counts of one column in one batch, or of the `WHOLE` batch.

    Attributes:
        distinct: Of a key's values, or of the batch's rows.
        contents: The distinct rows when their keys are left out.
        span: A date column's first and last moment, in seconds.
        sampled: The sample's filled cells, which all the following count.
        values: A code's frequent values, or an amount's commonest.
        shapes, sizes: The frequent shapes, and the numbers' powers of two.
        logs, squares: The sums of the logarithms of the numbers other than zero, and of their squares.
        is_excused: It joined the baseline though it was far out, so its errors must not widen the limits.
    """

    position: int
    rows: int
    filled: int = 0
    distinct: int = 0
    contents: int = 0
    span: list[float] | None = None
    sampled: int = 0
    commonest: int = 0
    values: dict[str, int] = field(default_factory=dict)
    shapes: dict[str, int] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    logs: float = 0
    squares: float = 0
    is_excused: bool = False


Tallies = dict[str, Tally]
"""A batch's tallies, by column."""


def row_hash(names: Iterable[str]) -> str:
    """The outer hash mixes what the inner one combines."""
    return f"hash(hash(row({', '.join(['0', *map(identifier, names)])})))"


def measure(
    con: DuckDBPyConnection, rows: str, position: str, columns: Sequence[Column], origin: str | None
) -> dict[int, Tallies]:
    """Tally the batches in `rows`, which is what follows FROM.

    Args:
        position: SQL for the number of a row's batch.
        origin: SQL for the moment, in seconds, from which a row's dates are counted.
    """
    cells = [
        f"{position} AS _dq_position",
        f"{row_hash(x.name for x in columns)} AS _dq_lot",
        f"{row_hash(x.name for x in columns if x.role != 'key')} AS _dq_content",
        f"{origin or 'NULL'} AS _dq_origin",
        *(identifier(x.name) for x in columns),
    ]
    rows = f"SELECT {', '.join(cells)} FROM {rows}"
    totals = query(
        "watching/totals",
        rows=rows,
        filled=", ".join(f"count({x.cell})" for x in columns),
        distinct=", ".join(f"count(DISTINCT {x.cell})" if x.role == "key" else "0" for x in columns),
        spans=", ".join(f"[min({x.seconds}), max({x.seconds})]" if x.is_date else "NULL" for x in columns),
    )
    batches = {}
    for at, n, distinct, contents, *lists in con.execute(totals).fetchall():
        batches[at] = {WHOLE: Tally(at, n, n, distinct, contents)} | {
            column.name: Tally(at, n, filled, keys, span=span if span and None not in span else None)
            for column, filled, keys, span in zip(columns, *lists, strict=True)
        }
    if read := [x for x in columns if x.role != "other"]:
        sampled = _sampled(rows, [each[WHOLE] for each in batches.values()], read, origin and "_dq_origin")
        for at, place, counts in con.execute(sampled).fetchall():
            vars(batches[at][read[place].name]).update({k: v for k, v in json.loads(counts).items() if v})
    for tally in (each[x.name] for each in batches.values() for x in columns if not x.is_code):
        tally.values = dict(sorted(tally.values.items(), key=lambda pair: (pair[1], pair[0]))[-1:])
    # The mean age of a few people would tell their dates of birth.
    for tally in (each[x.name] for each in batches.values() for x in columns if x.has_age):
        if sum(tally.sizes.values()) < LABEL_ROWS:
            tally.sizes, tally.logs, tally.squares = {}, 0, 0
    return batches


def _sampled(rows: str, wholes: Sequence[Tally], columns: Sequence[Column], origin: str | None) -> str:
    return query(
        "watching/tallies",
        rows=rows,
        positions=[x.position for x in wholes],
        sizes=[x.rows for x in wholes],
        most_copies=[x.rows - x.distinct + 1 for x in wholes],
        sample=SAMPLE,
        least_share=literal(USUAL_SHARE / 2),
        unit_size=UNIT_SIZE,
        places=", ".join(map(str, range(len(columns)))),
        texts=", ".join(map(text, columns)),
        numbers=", ".join(x.number(origin) or "NULL" for x in columns),
        shaped=", ".join(str(i) for i, x in enumerate(columns) if x.has_shapes),
        kept=", ".join(str(i) for i, x in enumerate(columns) if x.keeps_values),
    )


def text(column: Column) -> str:
    """SQL for a value as a tally has it."""
    return f"left({column.cell}::VARCHAR, {_LONGEST_TEXT})"
