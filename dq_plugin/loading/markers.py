"""Texts that stand for a missing value."""

from collections.abc import Iterable

import duckdb

from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import literal
from dq_plugin.loading.names import Name

MARKERS = (
    *("NA", "N/A", "n/a", "<NA>", "NaT", "NULL", "null", "(null)", "None", "\\N", "?"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
"""These mean "missing" among numbers and dates. Among text, they do if the file uses them so."""


def is_one_of(cell: str, texts: Iterable[str] = MARKERS) -> str:
    """SQL that says whether a cell is one of some texts."""
    return f"{cell} IN ({', '.join(map(literal, texts))})"


def count_markers(
    con: duckdb.DuckDBPyConnection, cell: str, texts: Iterable[str] = MARKERS
) -> dict[str, int]:
    found = is_one_of(cell, texts)
    query = f"SELECT {cell}, count(*) FROM temp._dq_cells WHERE {found} GROUP BY 1 ORDER BY 1"
    return dict(con.execute(query).fetchall())


def may_be_a_place(
    con: duckdb.DuckDBPyConnection, name: Name, cell: str, table: str = "temp._dq_cells"
) -> bool:
    """Whether NA, among this column's other values, may be Namibia or North America."""
    if name.is_state:
        return False
    # Countries have two letters, and regions a few: EMEA, LATAM. Most cells will do, as data has errors.
    pattern = "[A-Z]{2,5}" if name.is_place else "[A-Z]{2}"
    share = f"avg(regexp_full_match({cell}, '{pattern}')::DOUBLE) FILTER (NOT {is_one_of(cell)})"
    return bool(value(con, f"SELECT coalesce({share} > 0.5, {name.is_place}) FROM {table}"))
