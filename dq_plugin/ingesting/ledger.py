"""`dq_batches`, which anybody may read, and what else is remembered of each batch."""

import json
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, field, fields, replace
from typing import Any, Literal

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import first_column, value
from dq_plugin.db.quoting import literal, literals
from dq_plugin.db.wording import counted, printable
from dq_plugin.ingesting.habits import RIVALS, Habit
from dq_plugin.training.settings import check, whole

_DETAILS = "_dq_batch_details"


@dataclass(frozen=True)
class Batch:
    """A file or extract that was offered to a table. All but `notes` are columns of `dq_batches`.

    `received` is always the sum of `rows`, `quarantined`, `held` and `discarded`.

    Attributes:
        status: `loaded`, `held`, `repeated` or `withdrawn`.
        rows: How many entered the table, of which `replaced` took the place of a row with their key.
        discarded: The rows of a repeated or withdrawn batch, and any that were deleted before a release.
        reasons: Why the batch, or some of its rows, stayed out.
        warnings: The checks that only warned, and the reasons that a release overruled.
        notes: How the file was read, what to do next, and which alerts were sent.
    """

    batch_id: int
    table_name: str
    source: str
    status: Literal["loaded", "held", "repeated", "withdrawn"]
    received: int
    rows: int = 0
    quarantined: int = 0
    held: int = 0
    discarded: int = 0
    replaced: int = 0
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        # Otherwise `assert dq.ingest(...)` would hold for a held batch.
        return self.status != "held"

    def __str__(self) -> str:
        counts = {
            "loaded": self.rows,
            "of them in place of others": self.replaced,
            "quarantined": self.quarantined,
            "held": self.held,
            "discarded": self.discarded,
        }
        outcome = "".join(f", {n:,} {what}" for what, n in counts.items() if n)
        head = f"{self.status.upper()}  batch {self.batch_id} of {self.table_name}, from {self.source}"
        lines = [*self.reasons, *(f"Warning: {each}" for each in self.warnings), *self.notes]
        return "\n  ".join(
            map(printable, [f"{head}: {counted(self.received, 'row')} received{outcome}.", *lines])
        )

    def without_rows(self, status: Literal["repeated", "withdrawn"], reason: str) -> "Batch":
        none = dict.fromkeys(("rows", "quarantined", "held", "replaced"), 0)
        return replace(self, status=status, discarded=self.received, reasons=[reason], **none)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Details:
    """What a later batch, a release or a withdrawal needs to know. It is in no snapshot.

    Attributes:
        mark: How far its database had been read.
        origin: For a database's rows, `Extract.origin`.
        is_owed: While it is withdrawn, its rows lie behind the mark and are still to be fetched again.
        ends_line: Whether a text file's last line had its end.
        columns: The batch's own, as the table spells them.
        made: The types of the table, if the batch made it.
        altered: For each column that it added or gave another type, the type before and after.
        untyped: The columns that have had no value so far, and are text only for that reason.
        arrival, terms: How it was read and judged.
        usual_checks: Those for a later batch that is given none, as `Terms.stored` has them.
    """

    digest: str
    mark: str | None = None
    habits: list[Habit] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    made: dict[str, str] | None = None
    altered: dict[str, list[str | None]] = field(default_factory=dict)
    untyped: list[str] = field(default_factory=list)
    arrival: dict[str, Any] = field(default_factory=dict)
    terms: dict[str, Any] = field(default_factory=dict)
    origin: str | None = None
    is_owed: bool = False
    ends_line: bool | None = None
    usual_checks: str | dict[str, Any] | None = None


_COLUMNS = [each.name for each in fields(Batch) if each.name != "notes"]


def exists(con: DuckDBPyConnection) -> bool:
    return _DETAILS in objects.own_relations(con)


def create(con: DuckDBPyConnection) -> None:
    public, private = (sqlfiles.query(f"ingesting/{name}") for name in ("dq_batches", _DETAILS))
    objects.create(con, [objects.Definition("TABLE", "dq_batches", public, "A row per file or extract.")])
    objects.create(con, [objects.Definition("TABLE", _DETAILS, private)], objects.ROWS_OF + "batches")


def next_id(con: DuckDBPyConnection) -> int:
    # A user may have deleted from dq_batches.
    return int(value(con, f"SELECT coalesce(max(batch_id), 0) + 1 FROM {_DETAILS}"))


def write(con: DuckDBPyConnection, batch: Batch, details: Details | None = None) -> Batch:
    """Add a batch, or change it. Its details stay, unless new ones are given."""
    # Bound parameters would make DuckDB import pandas, which takes longer than a small batch.
    cells = [literals(x) if isinstance(x, list) else literal(x) for x in astuple(batch)[: len(_COLUMNS)]]
    changes = ", ".join(f"{name} = {cell}" for name, cell in zip(_COLUMNS, cells, strict=True))
    if not value(
        con, f"UPDATE dq_batches SET {changes}, changed_at = now() WHERE batch_id = {batch.batch_id}"
    ):
        con.execute(f"INSERT INTO dq_batches VALUES ({', '.join(cells)}, now(), now())")
    if details:
        rest = asdict(details)
        own = [batch.batch_id, rest.pop("digest"), rest.pop("mark"), json.dumps(sorted(rest.pop("habits")))]
        own.append(details.made is not None)
        con.execute(f"DELETE FROM {_DETAILS} WHERE batch_id = {batch.batch_id}")
        own.append(json.dumps(rest, default=str))
        con.execute(f"INSERT INTO {_DETAILS} VALUES ({', '.join(map(literal, own))})")
    return batch


def read(con: DuckDBPyConnection, batch_id: int) -> tuple[Batch, Details]:
    check({"The batch": batch_id}, {"The batch": whole(1)})
    query = f"SELECT {', '.join(_COLUMNS)}, digest, mark, habits, rest FROM dq_batches JOIN {_DETAILS}"
    query += f" USING (batch_id) WHERE batch_id = {int(batch_id)}"
    for *public, digest, mark, habits, rest in con.execute(query).fetchall() if exists(con) else ():
        return Batch(*public), Details(digest, mark, list(map(tuple, json.loads(habits))), **json.loads(rest))
    raise DataError(f"There is no batch {batch_id}. The table dq_batches lists them all.")


def find(con: DuckDBPyConnection, table: str, condition: str, *, most: int | None = None) -> list[int]:
    """A table's batches that meet a condition, the latest first."""
    limit = "" if most is None else f"LIMIT {most}"
    return first_column(con, f"SELECT batch_id {_own(table)} AND {condition} ORDER BY batch_id DESC {limit}")


def latest(con: DuckDBPyConnection, table: str, condition: str) -> Details | None:
    return next((read(con, each)[1] for each in find(con, table, condition, most=1)), None)


def habits(con: DuckDBPyConnection, table: str) -> Iterable[Habit]:
    """All that a table's loaded batches have shown, but for one odd batch after which the feed went back."""
    query = sqlfiles.query("ingesting/habits", batches=_own(table), rivals=literals(list(RIVALS)))
    return set(con.execute(query).fetchall())


def layouts(con: DuckDBPyConnection, table: str) -> list[tuple[list[str], list[str]]]:
    """Each distinct pair of the columns that a batch with rows had, and those of them that it added."""
    select = f"SELECT DISTINCT rest -> 'columns', rest -> 'altered' {_own(table)} AND status = 'loaded'"
    return [
        (json.loads(columns), [name for name, (old, _) in json.loads(altered).items() if old is None])
        for columns, altered in con.execute(f"{select} AND rows > 0").fetchall()
    ]


def rows_added(con: DuckDBPyConnection, table: str) -> int:
    return int(value(con, f"SELECT coalesce(sum(rows - replaced), 0) {_own(table)}"))


def _own(table: str) -> str:
    return (
        f"FROM dq_batches JOIN {_DETAILS} USING (batch_id) WHERE lower(table_name) = lower({literal(table)})"
    )
