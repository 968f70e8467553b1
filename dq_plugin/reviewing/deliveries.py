"""Remember what each reviewer last said of a row, so that a second import undoes no later work."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.db.fetching import arrow_view
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.wording import counted, listed

_TABLE = "_dq_delivered"
_COLUMNS = pa.schema(
    {**dict.fromkeys(("subject", "sender", "said"), pa.string()), "edited": pa.list_(pa.string())}
)


class Deliveries:
    """A file's rows beside what was imported before. Nothing is stored until `store` is called.

    Attributes:
        overruled: The keys of verdicts that came again, and that a later one has replaced.
        reversing: The keys of new verdicts that contradict stored ones.
        withdrawn: The cells whose corrections were taken back.
    """

    def __init__(self, con: DuckDBPyConnection, path: Path) -> None:
        self._con, self._file = con, str(path.expanduser().resolve())
        self._known: dict[str, dict[str, tuple[str, list[str]]]] = defaultdict(dict)
        self._changed: set[str] = set()
        self.overruled: list[str] = []
        self.reversing: list[str] = []
        self.withdrawn: list[str] = []
        if _TABLE in objects.own_relations(con):
            for subject, sender, said, edited in con.execute(f"FROM {_TABLE}").fetchall():
                self._known[subject][sender] = said, edited

    def is_new(
        self, row: object, said: object, reviewer: str | None = None, edited: Sequence[str] = ()
    ) -> bool:
        """Take what is said of a row. Is it new from this reviewer, or without a name from this file?"""
        senders, sender = self._known[subject := _digest(row)], _digest(reviewer or [self._file])
        if sender in senders and senders[sender][0] == _digest(said):
            return False
        senders.update({other: (theirs, []) for other, (theirs, _) in senders.items()})
        senders[sender] = _digest(said), list(edited)
        self._changed.add(subject)
        return True

    def edited(self, row: object) -> list[str]:
        """The columns that were corrected in a row when it last brought anything new."""
        return [column for _, columns in self._known[_digest(row)].values() for column in columns]

    def store(self) -> None:
        rows = [
            dict(zip(_COLUMNS.names, (subject, sender, *rest), strict=True))
            for subject in self._changed
            for sender, rest in self._known[subject].items()
        ]
        if rows:
            objects.create(self._con, [objects.Definition("TABLE", _TABLE, query("reviewing/delivered"))])
            with arrow_view(self._con, "_dq_arrived", pa.Table.from_pylist(rows, _COLUMNS)):
                self._con.execute(f"DELETE FROM {_TABLE} WHERE subject IN (SELECT subject FROM _dq_arrived)")
                self._con.execute(f"INSERT INTO {_TABLE} FROM _dq_arrived")

    def notes(self) -> list[str]:
        sentences = [
            (self.overruled, "verdict", "Skipped {} imported before and replaced since: {}."),
            (self.reversing, "earlier verdict", "Reversed {}: {}."),
            (self.withdrawn, "correction", "Took back {}: {}."),
        ]
        return [
            sentence.format(counted(len(names := sorted(set(keys))), noun), listed(names, 5))
            for keys, noun, sentence in sentences
            if keys
        ]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
