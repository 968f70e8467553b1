"""What a decision log is, and the log that is a table of this database."""

import re
from collections.abc import Mapping, Sequence
from typing import Protocol

from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import column_types, first_column
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.relations import find_relation
from dq_plugin.db.wording import listed

MODEL = "dq_model"
"""With the row's key, this column is a log's primary key, so two runs at once cannot both log a row."""


class Log(Protocol):
    name: str

    def open(self, key: Sequence[str], columns: Mapping[str, str]) -> None:
        """Create the log with these columns and DuckDB types, or check it and add those that it lacks."""

    def keys(self, model: str) -> str:
        """SQL for a relation with the keys that the model has scored."""

    def append(self, select: str) -> int:
        """Add a query's rows, and count them."""


def check_key(log: str, primary_key: Sequence[str], key: Sequence[str]) -> None:
    """Refuse a table that is no log, or whose rows are known by other columns."""
    if MODEL not in primary_key:
        raise DataError(f'"{log}" exists, and is no log that dq score made. Choose another name.')
    theirs = [name for name in primary_key if name != MODEL]
    if {*map(str.lower, theirs)} != {*map(str.lower, key)}:
        raise DataError(f'The key of the log "{log}" is {listed(theirs)}. Give that key, or another log.')


def changed_type(log: str, column: str, stored: object, given: object) -> DataError:
    return DataError(
        f'The key "{column}" is {given} here and {stored} in the log "{log}", so rows could be mistaken for '
        "each other. Cast it in a view."
    )


class TableLog:
    """It is the user's table, so `dq uninstall` leaves it."""

    def __init__(self, con: DuckDBPyConnection, name: str) -> None:
        self._con, self.name, self._sql = con, name, identifier(name)

    def open(self, key: Sequence[str], columns: Mapping[str, str]) -> None:
        try:
            self._sql = find_relation(self._con, self.name).sql
        except DataError:
            self._create(key, columns)
        primary_key = f"SELECT column_name FROM (DESCRIBE {self._sql}) WHERE key = 'PRI'"
        check_key(self.name, first_column(self._con, primary_key), key)
        stored = {name.lower(): type for name, type in column_types(self._con, self._sql).items()}
        for name in key:
            if stored[name.lower()] != columns[name]:
                raise changed_type(self.name, name, stored[name.lower()], columns[name])
        for name, type in columns.items():
            if name.lower() not in stored:
                self._con.execute(f"ALTER TABLE {self._sql} ADD {identifier(name)} {type}")

    def _create(self, key: Sequence[str], columns: Mapping[str, str]) -> None:
        if re.search(r"[./\\]", self.name):
            raise DataError(
                f'"{self.name}" is neither a plain name for a new table nor a URL, so nothing was scored. '
                "Give a name such as decisions, or for a SQLite file a URL such as sqlite:///log.sqlite."
            )
        cells = ", ".join(f"{identifier(name)} {type}" for name, type in columns.items())
        unique = ", ".join(map(identifier, (*key, MODEL)))
        self._con.execute(f"CREATE TABLE {self._sql} ({cells}, PRIMARY KEY ({unique}))")

    def keys(self, model: str) -> str:
        return f"(FROM {self._sql} WHERE {MODEL} = {literal(model)})"

    def append(self, select: str) -> int:
        return int(first_column(self._con, f"INSERT INTO {self._sql} BY NAME {select}")[0])
