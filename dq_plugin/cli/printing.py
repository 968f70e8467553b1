"""Print a query's rows for a person, a spreadsheet or a program."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Literal

import duckdb

from dq_plugin.db.quoting import literal
from dq_plugin.db.spreadsheets import safe_for_spreadsheets

TABLE_ROWS = 200
"""A longer result is shown by its first and last rows, with its count."""


def print_result(
    con: duckdb.DuckDBPyConnection,
    query: str,
    form: Literal["table", "csv", "json"] = "table",
    *,
    raw: bool = False,
    variables: dict[str, str] | None = None,
) -> None:
    if variables:
        # On first use, as the package takes as long to load as a small query takes to run.
        from dq_plugin.auditing.scripts import run_script
    rows = run_script(con, query, variables) if variables else con.sql(query)
    if rows is None:
        return
    if form == "table":
        # CREATE, SET and their kin give a column, but mostly no row.
        last = con.extract_statements(query)[-1]
        if duckdb.ExpectedResultType.NOTHING in last.expected_result_type and not len(rows):
            return
        # DuckDB would hide the middle columns of a wide result, which a pipe has no reason to lose.
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10_000
        rows.show(max_rows=TABLE_ROWS, max_width=width)
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows")
        if form == "csv":
            (rows if raw else safe_for_spreadsheets(rows)).write_csv(str(path), header=True)
        else:
            rows.query("_dq_rows", f"COPY _dq_rows TO {literal(str(path))} (FORMAT json, ARRAY true)")
        with path.open("rb") as written:
            shutil.copyfileobj(written, sys.stdout.buffer)
