"""What a column's name says about cells that could be read in two ways."""

from dataclasses import dataclass
from functools import lru_cache

import duckdb

from dq_plugin.db import sqlfiles
from dq_plugin.db.quoting import literals


@dataclass(frozen=True)
class Name:
    """What the macros in `sql/profile_names.sql` make of a name.

    Attributes:
        years_ahead: How far in the future a date with a two-digit year may lie.
    """

    hint: str
    is_amount: bool
    is_place: bool
    is_state: bool
    years_ahead: int

    @property
    def is_code(self) -> bool:
        return self.hint in ("code", "personal number") or self.hint.endswith("id")

    @property
    def may_be_code(self) -> bool:
        return self.hint not in ("amount", "time", "birth", "none")


@lru_cache(maxsize=32)
def read_names(*names: str) -> list[Name]:
    """On a connection of its own, as a file can be loaded into a database that lacks the plugin's macros."""
    with duckdb.connect() as con:
        con.execute((sqlfiles.FOLDER / "profile_names.sql").read_text(encoding="utf-8"))
        words = f"SELECT _dq_words(unnest({literals(names)}::VARCHAR[])) AS words"
        hints = f"SELECT words, _dq_name_hint(words) AS hint FROM ({words})"
        found = con.execute(f"SELECT hint, _dq_name_traits(words, hint) FROM ({hints})").fetchall()
        return [Name(hint, **traits) for hint, traits in found]
