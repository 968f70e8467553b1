"""The public pairs of a dirty table and its clean copy, and the cell F1 of what is found in them."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

import duckdb

import dq_plugin as dq
from benchmarks.harness import DATA
from dq_plugin.db.quoting import literals

STANDARD = ("hospital", "flights", "beers", "rayyan")
PAIRS = (*STANDARD, "complaints", "housing", "infections")
HELD_OUT = ("hospital", "housing")
"""The scan's first version was developed without these."""
REVIEWED = 20
KEY = "dq_row"
"""A row's number, from 1. The scan leaves out a column with such a name."""

Cell = tuple[str, str]
"""A row's number and a column's name."""


def chosen(names: Sequence[str]) -> list[str]:
    """Those of the pairs that are to run. `DQ_BENCH_PAIRS="beers flights"` picks some."""
    wanted = os.environ.get("DQ_BENCH_PAIRS", "").replace(",", " ").split() or PAIRS
    if unknown := set(wanted) - set(PAIRS):
        raise SystemExit(f"There is no pair {', '.join(unknown)}. Choose from {', '.join(PAIRS)}.")
    return [each for each in names if each in wanted]


def path(pair: str, state: str) -> Path:
    return DATA / "dirty" / f"{pair}_{state}.csv.gz"


def load(con: duckdb.DuckDBPyConnection, table: str, pair: str, state: str) -> None:
    """As text, and under the dirty file's column names, as some clean files have others."""
    options = "all_varchar = true, header = true, delim = ',', quote = '\"', escape = '\"'"
    names = con.sql(f"FROM read_csv(?, {options})", params=[str(path(pair, "dirty"))]).columns
    rows = f"read_csv(?, {options}, names = {literals(names)})"
    con.execute(
        f"CREATE TABLE {table} AS SELECT row_number() OVER () AS {KEY}, * FROM {rows}",
        [str(path(pair, state))],
    )


def cells(pair: str, state: str) -> dict[Cell, str]:
    """Each cell's text, which is "" for a blank."""
    with duckdb.connect() as con:
        load(con, "t", pair, state)
        names = con.table("t").columns[1:]
        rows = con.table("t").fetchall()
    return {(str(key), name): x or "" for key, *texts in rows for name, x in zip(names, texts, strict=True)}


def errors(pair: str) -> dict[Cell, str]:
    """The cells in which the two files differ, with the right text."""
    dirty, clean = cells(pair, "dirty"), cells(pair, "clean")
    assert dirty.keys() == clean.keys()
    return {cell: text for cell, text in clean.items() if text != dirty[cell]}


def scan(con: duckdb.DuckDBPyConnection, pair: str, state: str = "dirty") -> dict[Cell, str | None]:
    """The flagged cells, with their suggestions. The database never holds the other file."""
    load(con, "given", pair, state)
    dq.scan(con, "given", key=KEY)
    return _flagged(con)


def review(con: duckdb.DuckDBPyConnection, pair: str) -> dict[Cell, str | None]:
    """The same, once the first questions have been answered from the clean file."""
    load(con, "corrected", pair, "clean")
    con.execute(
        f"DELETE FROM corrected WHERE {KEY} NOT IN (SELECT {KEY} FROM given_questions LIMIT {REVIEWED})"
    )
    dq.learn(con, "given", "corrected")
    return _flagged(con)


def f1(found: Collection[Cell], wrong: Collection[Cell]) -> float:
    return 2 * len(set(found) & set(wrong)) / (len(found) + len(wrong))


def _flagged(con: duckdb.DuckDBPyConnection) -> dict[Cell, str | None]:
    """A finding on a whole row, such as a duplicate, names no cell and counts for nothing."""
    select = (
        "SELECT key, column_name, suggestion FROM given_findings WHERE dq_flag AND column_name IS NOT NULL"
    )
    return {(key, column): suggestion for key, column, suggestion in con.execute(select).fetchall()}
