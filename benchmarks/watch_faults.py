"""Plant the usual faults of a feed in every other batch of a table, in columns that are drawn by a seed."""

import itertools
import random
import re
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import column_types, value
from dq_plugin.profiling import profile

FAULTS = (
    "a tenth of the rows", "a third sent twice", "a fifth NULL", "cents", "cents in a fifth",
    "a default of 0", "exchanged", "a default code", "cut short", "letter case",
)  # fmt: skip
_FIFTH = "hash(dq_row, 5) % 5 = 0"
_CELLS = {
    "a fifth NULL": f"if({_FIFTH}, NULL, {{0}})",
    "cents": "{0} * 100",
    "cents in a fifth": f"if({_FIFTH}, {{0}} * 100, {{0}})",
    "a default of 0": f"if({_FIFTH}, 0, {{0}})",
    "a default code": f"if({_FIFTH}, '999', {{0}})",
    "cut short": "left({0}, length({0}) - 2)",
    "letter case": "if({0} = lower({0}), upper({0}), lower({0}))",
}


@dataclass(frozen=True)
class Fault:
    """Without `columns`, it is the whole batch's."""

    kind: str
    columns: tuple[str, ...]


def targets(con: DuckDBPyConnection) -> dict[str, list[tuple[str, ...]]]:
    """Where each fault can go in the table `clean`: in any column in which it changes most of the cells.

    Two columns are exchanged if they have one type. Those of a series, such as diagnosis_3 and diagnosis_4,
    are not: they hold the same kind of values, so no figure of a single column could tell.
    """
    names = [x for x in column_types(con, "clean") if x != "batch" and not x.startswith("dq_")]
    full = [x for x in profile(con, "clean", names).values() if x.nulls < x.n / 10]

    def mostly(condition: str) -> bool:
        return bool(value(con, f"SELECT avg(({condition})::INT) > 0.75 FROM clean"))

    amounts: list[tuple[str, ...]] = [
        (x.name,) for x in full if x.role == "amount" and mostly(f"{x.name} <> 0")
    ]
    codes = [x.name for x in full if x.type == "VARCHAR"]
    return {
        **{kind: [()] for kind in FAULTS[:2]},
        "a fifth NULL": [(x.name,) for x in full],
        **dict.fromkeys(("cents", "cents in a fifth", "a default of 0"), amounts),
        "exchanged": [
            (a.name, b.name)
            for a, b in itertools.combinations(full, 2)
            if a.type == b.type
            and re.sub(r"\d", "", a.name) != re.sub(r"\d", "", b.name)
            and mostly(f"{a.name} <> {b.name}")
        ],
        "a default code": [(x,) for x in codes],
        "cut short": [(x,) for x in codes if mostly(f"length({x}) > 2")],
        "letter case": [(x,) for x in codes if mostly(f"upper({x}) <> lower({x})")],
    }


def plant(
    con: DuckDBPyConnection, places: dict[str, list[tuple[str, ...]]], rows: int | None, seed: int
) -> dict[str, Fault]:
    """Make the table `feed` from `clean`, with about so many `rows` a batch. Gives the faults by batch."""
    draw = random.Random(seed)
    share = (rows or 0) * value(con, "SELECT count(DISTINCT batch) / count(*) FROM clean") or 1
    con.execute(
        f"CREATE OR REPLACE TABLE feed AS SELECT * REPLACE (hash(dq_row, {seed}) AS dq_row) FROM clean "
        f"WHERE hash(hash(dq_row, {seed})) / 2 ** 64 <= {share}"
    )
    batches = [
        x for (x,) in con.execute("SELECT batch::VARCHAR FROM feed GROUP BY batch ORDER BY batch").fetchall()
    ]
    kinds = itertools.cycle(draw.sample([x for x in FAULTS if places[x]], sum(map(bool, places.values()))))
    faults = {x: Fault(kind := next(kinds), draw.choice(places[kind])) for x in batches[4 + seed % 2 :: 2]}
    for batch, fault in faults.items():
        own = f"WHERE batch = '{batch}'"
        if fault.kind == "a tenth of the rows":
            con.execute(f"DELETE FROM feed {own} AND hash(dq_row, 10) % 10 > 0")
        elif fault.kind == "a third sent twice":
            con.execute(f"INSERT INTO feed FROM feed {own} AND hash(dq_row, 3) % 3 = 0")
        elif fault.kind == "exchanged":
            con.execute("UPDATE feed SET {0} = {1}, {1} = {0} ".format(*fault.columns) + own)
        else:
            con.execute(
                f"UPDATE feed SET {fault.columns[0]} = {_CELLS[fault.kind].format(*fault.columns)} {own}"
            )
    return faults
