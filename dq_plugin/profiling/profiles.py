"""The rows of `dq_profile`, typed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import first_column
from dq_plugin.db.quoting import identifier, literals

Role = Literal[
    "key", "entity", "personal", "code", "flag", "amount", "date", "free text", "constant", "other"
]


@dataclass(frozen=True)
class ColumnProfile:
    """A column's role, counts and shapes.

    Attributes:
        is_personal: Whether it identifies a person, as a `personal` column or a patient's number does.
        reason: Why no model should learn from it unasked, or None.
        distinct_values: An estimate, in a table that is larger than the macro's sample.
        low, high: The extremes of a number or a date that is not personal.
        shapes: For text, the share of each of its three commonest shapes.
    """

    name: str
    type: str
    role: Role
    is_personal: bool
    reason: str | None
    n: int
    nulls: int
    distinct_values: int
    low: str | None
    high: str | None
    shapes: dict[str, float]


def profile(con: DuckDBPyConnection, rows: str, columns: Sequence[str]) -> dict[str, ColumnProfile]:
    """Profile some columns of `rows`, which is what follows FROM in a query."""
    if not columns:
        return {}
    picked = f"SELECT {', '.join(map(identifier, columns))} FROM {rows}"
    found = con.execute(
        f"WITH _dq_profiled AS NOT MATERIALIZED ({picked}) FROM dq_profile('_dq_profiled')"
    ).fetchall()
    profiles = {}
    for *cells, shapes in found:
        cells.append({each["shape"]: each["share"] for each in shapes or ()})
        profiles[cells[0]] = ColumnProfile(*cells)
    return profiles


def protected(con: DuckDBPyConnection, names: Sequence[str]) -> list[str]:
    """The names that speak of sex, race, nationality, religion, marital status or the like."""
    given = f"unnest({literals(names)}::VARCHAR[]) AS t (name)"
    return first_column(con, f"SELECT name FROM {given} WHERE _dq_is_protected(_dq_words(name))")
