"""The rows of `dq_watches`: what each watch is of, and what it has learned of its table."""

import json
from dataclasses import asdict, dataclass, field

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.catalog.objects import Definition
from dq_plugin.db.errors import DataError
from dq_plugin.db.quoting import identifier, literal, literals
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.wording import did_you_mean
from dq_plugin.monitoring.watching.columns import Column
from dq_plugin.training.settings import TEXT, Allowed, list_of, one_of, whole

SETTINGS = {
    "by": Allowed("a column or an expression", TEXT.holds),
    "every": one_of("hour", "day", "week", "month", "quarter", "year", "value"),
    "holidays": Allowed('a country\'s code, such as "US", or "none"', TEXT.holds),
    "exclude": Allowed("a name", TEXT.holds) | list_of(TEXT, "a list of names"),
    "unfinished": whole(0),
}


@dataclass
class State:
    """What a watch has learned.

    Attributes:
        batch_type, grain, shift, zone, reading, holidays: How batches are cut. See `batching.Batching`.
        trained_until: The newest position when the watch was made. All before it teach the calendar.
        schema: The accepted types of the columns.
        undated: The accepted share of rows that are in no batch.
        delay: By how many seconds the newest batch may trail the clock. None for an archive.
        grows: Whether a batch gains rows while its period lasts, or None until that has been seen.
        lost: The rows that some batches had before they shrank or vanished, by label.
        kept: How many batches the table had when a loss was accepted, or 0 if it is not purged.
        purged: The position up to which rows may be gone.
    """

    columns: dict[str, Column] = field(default_factory=dict)
    batch_type: str = "BIGINT"
    grain: str | None = None
    shift: int = 0
    zone: str = "UTC"
    reading: str | None = None
    holidays: str | None = None
    trained_until: int = 0
    schema: dict[str, str] = field(default_factory=dict)
    undated: float = 0
    delay: float | None = 0
    grows: bool | None = None
    lost: dict[str, int] = field(default_factory=dict)
    kept: int = 0
    purged: int | None = None


@dataclass(frozen=True)
class Watch:
    """`source` is the table, as `Relation.sql`. The rest is as `watch` takes it. A feed's has no `by`."""

    name: str
    source: str
    by: str | None = None
    every: str | None = None
    holidays: str | None = None
    exclude: list[str] = field(default_factory=list)
    unfinished: int | None = None
    state: State = field(default_factory=State, compare=False)

    @property
    def owner(self) -> str:
        return f"watch {identifier(self.name)}"


def stored_watches(con: DuckDBPyConnection) -> list[Watch]:
    if "dq_watches" not in objects.own_relations(con):
        return []
    watches = []
    for found in con.execute("FROM dq_watches ORDER BY name").fetchall():
        state = json.loads(found[-1])
        state["columns"] = {name: Column(**each) for name, each in state["columns"].items()}
        watches.append(Watch(*found[:-1], State(**state)))  # type: ignore[call-arg]
    return watches


def table_watches(con: DuckDBPyConnection) -> list[Watch]:
    """The watches that a refresh updates. A feed's grows only by ingest."""
    return [each for each in stored_watches(con) if each.by]


def find_watch(con: DuckDBPyConnection, name: str) -> Watch | None:
    return next((each for each in stored_watches(con) if each.name.lower() == name.lower()), None)


def load_watch(con: DuckDBPyConnection, name: str) -> Watch:
    if found := find_watch(con, name):
        return found
    hint = did_you_mean(name, (each.name for each in stored_watches(con)), "Make one with dq watch.")
    raise DataError(f'There is no watch "{name}". {hint}')


def create_registry(con: DuckDBPyConnection) -> None:
    objects.create(
        con, [Definition("TABLE", "dq_watches", query("watching/tables/dq_watches"), "Every watch.")]
    )


def register(con: DuckDBPyConnection, watch: Watch) -> None:
    cells = map(literal, (watch.name, watch.source, watch.by, watch.every, watch.holidays))
    rest = (
        f"{literals(watch.exclude)}, {literal(watch.unfinished)}, {literal(json.dumps(asdict(watch.state)))}"
    )
    unregister(con, watch)
    con.execute(f"INSERT INTO dq_watches VALUES ({', '.join(cells)}, {rest})")


def unregister(con: DuckDBPyConnection, watch: Watch) -> None:
    con.execute(f"DELETE FROM dq_watches WHERE name = {literal(watch.name)}")
