"""What a column's name says about cells that could be read in two ways."""

import re
from dataclasses import dataclass
from functools import lru_cache

import duckdb

from dq_plugin.db import sqlfiles
from dq_plugin.db.quoting import literals

_BIRTH = "birth|born|dob |bday| b ?(date|dt) |brth|geb(urt|oren|dat)|naiss|nacim|nasc|рожд"
_FUTURE = " due|matur|expir|until|next|renew|retire|deadline|planned| (end|exp|valid) "
_PERIODS = " (year|month|week|day|hour|minute|second)s? $"
_PLACES = "country|nation|citizen|region|continent|market|territory|geo|iso|land|pays|pais|стран"


@dataclass(frozen=True)
class Name:
    """A name as the profiler reads it: small words between spaces, and what they suggest."""

    words: str
    hint: str
    ends_in_amount: bool

    @property
    def is_code(self) -> bool:
        return self.hint in ("code", "personal number") or self.hint.endswith("id")

    @property
    def may_be_code(self) -> bool:
        return self.hint not in ("amount", "time", "birth", "none")

    @property
    def is_amount(self) -> bool:
        """Revenue center 0450 is none, nor is the hour 0930."""
        return self.hint == "amount" and self.ends_in_amount and not re.search(_PERIODS, self.words)

    @property
    def is_place(self) -> bool:
        return bool(re.search(_PLACES, self.words))

    @property
    def is_state(self) -> bool:
        return bool(re.search(" (state|st|province) ", self.words))

    @property
    def years_ahead(self) -> int:
        """How far in the future a date with a two-digit year may lie."""
        if self.hint == "birth" or re.search(_BIRTH, self.words):
            return 0
        # The longest mortgages run for 50 years. Other dates record the past, or plan a few years ahead.
        return 50 if re.search(_FUTURE, self.words) else 10


@lru_cache(maxsize=1)
def read_names(*names: str) -> list[Name]:
    """On a connection of its own, as a file can be loaded into a database that lacks the plugin's macros."""
    with duckdb.connect() as con:
        con.execute((sqlfiles.FOLDER / "profile_names.sql").read_text(encoding="utf-8"))
        words = f"SELECT _dq_words(unnest({literals(names)}::VARCHAR[])) AS words"
        hints = f"SELECT words, _dq_name_hint(words), _dq_ends(words, _dq_amount_words()) FROM ({words})"
        return [Name(*row) for row in con.execute(hints).fetchall()]
