"""Read the formats that state their own types: JSON and Parquet."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import column_types, value
from dq_plugin.db.parsers import ISO_DATES
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.wording import cause
from dq_plugin.loading.text import copy_text


def json_select(con: duckdb.DuckDBPyConnection, path: Path, encoding: str) -> tuple[str, list[str]]:
    """Fill `_dq_cells`, and give a query on it that turns ISO strings into dates, with notes."""
    with TemporaryDirectory(prefix="dq-") as folder:
        copy = Path(folder, "copy.json")
        copy_text(path, copy, encoding)
        with copy.open("rb") as file:
            # DuckDB would make up a column.
            if not file.read(4096).strip(b"[] \t\n"):
                raise DataError(f"{path} is empty: with no records, it names no columns.")
        with reading_errors(path, copy):
            con.execute(sqlfiles.query("loading/stage_records", path=_exactly(copy)))
    types = column_types(con, "temp._dq_cells")
    values = ", ".join(
        f"{_dated(con, cell) if sql_type == 'VARCHAR' else cell} AS {cell}"
        for cell, sql_type in zip(map(identifier, types), types.values(), strict=True)
    )
    notes = [
        f'Column "{name}" stays JSON: its values are of several types, or all null.'
        for name, sql_type in types.items()
        if sql_type == "JSON"
    ]
    return f"SELECT {values} FROM temp._dq_cells", notes


def parquet_select(path: Path) -> str:
    """A query that gives the rows of this one file."""
    return f"FROM read_parquet({_exactly(path)}, hive_partitioning = false)"


@contextmanager
def reading_errors(path: Path, read_as: Path) -> Iterator[None]:
    """Name the user's file in the first line of DuckDB's complaint."""
    try:
        yield
    except (duckdb.InvalidInputException, duckdb.IOException) as error:
        problem = cause(error).replace(str(read_as.absolute()), path.name)
        raise DataError(f"Cannot load {path}: {problem}") from None


def _exactly(path: Path) -> str:
    # DuckDB takes a path for a pattern, and "a [1].parquet" must not match "a 1.parquet".
    return literal(glob.escape(str(path.absolute())))


def _dated(con: duckdb.DuckDBPyConnection, cell: str) -> str:
    for parser in ISO_DATES:
        misfits = f"FROM temp._dq_cells WHERE {cell} IS NOT NULL AND NOT {parser.fits(cell)} LIMIT 1"
        if not value(con, f"SELECT count(*) FROM ({misfits})"):
            return parser.value(cell)
    return cell
