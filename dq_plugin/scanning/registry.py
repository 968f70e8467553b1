"""The rows of `dq_scans`: what each scan is of, and the names of what it stores."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.catalog.objects import Definition
from dq_plugin.db.errors import DataError
from dq_plugin.db.quoting import identifier
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.wording import did_you_mean


@dataclass(frozen=True)
class Subject:
    """What a scan is of.

    Attributes:
        source: The table, as `Relation.sql`.
        key: The column that names a row. Without one, rows are numbered.
        is_ordered: Whether the table gives its rows in one order each time, by which they can be numbered.
        exclude, where: As the user gave them.
    """

    name: str
    source: str
    key: str | None
    is_ordered: bool
    exclude: Sequence[str]
    where: str | None

    @property
    def owner(self) -> str:
        return f"scan {identifier(self.name)}"

    def public(self, part: str) -> str:
        """The quoted name of `NAME_findings`, and so on."""
        return identifier(f"{self.name}_{part}")

    def private(self, part: str) -> str:
        """The name of a table that only the plugin reads."""
        return f"_dq_scan_{self.name}_{part}"

    def row_key(self, columns: Sequence[str]) -> str:
        """SQL for a row's key as text, in a table with these columns."""
        if self.key is not None:
            return f"{identifier(self.key)}::VARCHAR"
        order = ", ".join(f"_dq_exact({identifier(each)}) ASC NULLS LAST" for each in columns)
        return f"(row_number() OVER ({'' if self.is_ordered else f'ORDER BY {order}'}))::VARCHAR"


def stored_scans(con: DuckDBPyConnection) -> list[Subject]:
    if "dq_scans" not in objects.own_relations(con):
        return []
    found = con.execute("SELECT * EXCLUDE (rows, scanned_at) FROM dq_scans ORDER BY name").fetchall()
    return [Subject(*each) for each in found]


def find_scan(con: DuckDBPyConnection, name: str) -> Subject | None:
    return next((each for each in stored_scans(con) if each.name.lower() == name.lower()), None)


def load_scan(con: DuckDBPyConnection, name: str) -> Subject:
    if found := find_scan(con, name):
        return found
    hint = did_you_mean(name, (each.name for each in stored_scans(con)), "Make one with dq scan.")
    raise DataError(f'There is no scan "{name}". {hint}')


def register(con: DuckDBPyConnection, subject: Subject, rows: int) -> None:
    objects.create(con, [Definition("TABLE", "dq_scans", query("scanning/dq_scans"), "Every scan.")])
    con.execute("DELETE FROM dq_scans WHERE name = ?", [subject.name])
    con.execute(
        "INSERT INTO dq_scans VALUES (?, ?, ?, ?, ?, ?, ?, make_timestamp(epoch_us(now())))",
        [*astuple(subject), rows],
    )
