"""What is measured in a column, which follows from its role."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import row
from dq_plugin.db.quoting import identifier
from dq_plugin.db.types import is_moment, is_text
from dq_plugin.profiling import Role, profile

_PERIOD = re.compile(r"(?i)year|yr|quarter|qtr|month|week|period|season|vintage")


@dataclass(frozen=True)
class Column:
    """A watched column. Its role stays as it was first found, so that a bad batch cannot change it."""

    name: str
    type: str
    role: Role
    is_personal: bool
    is_empty: bool

    @property
    def cell(self) -> str:
        """SQL for its value, with NaN as NULL."""
        name = identifier(self.name)
        return f"nullif({name}, 'NaN')" if self.type in ("FLOAT", "DOUBLE") else name

    @property
    def is_code(self) -> bool:
        return self.role in ("code", "flag", "constant") and not self.is_personal

    @property
    def keeps_values(self) -> bool:
        """Whether its frequent values are stored, and may be named."""
        return self.is_code or (self.role == "amount" and not self.is_personal)

    @property
    def has_shapes(self) -> bool:
        return is_text(self.type) and self.role != "free text"

    @property
    def is_identifier(self) -> bool:
        return self.role in ("key", "entity")

    @property
    def is_date(self) -> bool:
        return self.role == "date" and (is_moment(self.type) or is_text(self.type))

    @property
    def has_age(self) -> bool:
        """Whether it may hold a person's dates, of which only the ages' statistics are kept."""
        return self.role == "personal" and (is_moment(self.type) or is_text(self.type))

    @property
    def tells_time(self) -> bool:
        """Whether it is bound to change one day, if each batch has one value in it."""
        return self.role == "date" or bool(_PERIOD.search(self.name))

    @property
    def seconds(self) -> str:
        """SQL for a date as seconds since 1970."""
        name = identifier(self.name)
        return f"epoch({name if is_moment(self.type) else f'try_cast({name} AS TIMESTAMP)'})"

    def number(self, origin: str | None) -> str | None:
        """SQL for the number that is watched: an amount, the days from `origin` to a date, or an age."""
        if self.role == "amount":
            return f"try_cast({self.cell} AS DOUBLE)"
        if self.has_age and origin:
            return f"({origin} - {self.seconds}) / 86400"
        return f"({self.seconds} - {origin}) / 86400" if self.is_date and origin else None


def follow(
    con: DuckDBPyConnection, rows: str, types: Mapping[str, str], known: Mapping[str, Column]
) -> dict[str, Column]:
    """The columns of `types`. Those are profiled that are new, retyped, or no longer empty or constant."""
    names = [name for name in types if not name.lower().startswith(("dq_", "_dq_"))]
    kept = {name: known[name] for name in names if name in known and known[name].type == types[name]}
    if idle := [each for each in kept.values() if each.role == "constant"]:
        tests = (
            f"count({x.cell}) > 0" if x.is_empty else f"min(hash({x.cell})) < max(hash({x.cell}))"
            for x in idle
        )
        for each, has_woken in zip(idle, row(con, f"SELECT {', '.join(tests)} FROM {rows}"), strict=True):
            if has_woken:
                del kept[each.name]
    found = profile(con, rows, [name for name in names if name not in kept])
    kept |= {
        name: Column(name, types[name], x.role, x.is_personal, x.nulls == x.n) for name, x in found.items()
    }
    return {name: kept[name] for name in names}


def first_date(columns: Mapping[str, Column]) -> Column | None:
    """The column from which a row's dates are counted, where its batch has no time."""
    return next((x for x in columns.values() if x.is_date and not x.is_empty), None)
