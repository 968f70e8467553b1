"""What columns' names suggest, by the macros in `sql/profile_names.sql`."""

from collections.abc import Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from dq_plugin.db.quoting import literals


class Meaning(NamedTuple):
    """A name's words, each between spaces, and the kind of column that they suggest."""

    words: str
    hint: str


_known: dict[str, Meaning] = {}
"""The query takes longer to plan than most others take to run, and its answer depends on the name alone."""


def meanings(con: DuckDBPyConnection, names: Sequence[str]) -> dict[str, Meaning]:
    if new := [name for name in names if name not in _known]:
        words = f"SELECT name, _dq_words(name) AS words FROM unnest({literals(new)}::VARCHAR[]) AS t (name)"
        found = con.execute(f"SELECT name, words, _dq_name_hint(words) FROM ({words})").fetchall()
        _known.update({name: Meaning(*meaning) for name, *meaning in found})
    return {name: _known[name] for name in names}
