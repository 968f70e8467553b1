"""What a watch has found, for the caller and the terminal."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import row
from dq_plugin.db.quoting import identifier, shown
from dq_plugin.db.wording import counted, listed, printable
from dq_plugin.monitoring.watching.judging import FEWEST_BATCHES
from dq_plugin.monitoring.watching.registry import Watch
from dq_plugin.monitoring.watching.store import Store

_MOST_LISTED = 10


@dataclass(frozen=True)
class Incident:
    """A row of `NAME_incidents`, with its batches as text."""

    first: str | None
    last: str | None
    columns: list[str]
    note: str
    is_ongoing: bool

    def __str__(self) -> str:
        when = self.first if self.first == self.last else f"{self.first} to {self.last}"
        return printable(
            f"{when}: {self.note}" + f" (changed: {listed(self.columns, 5)})" * (len(self.columns) > 1)
        )


@dataclass(frozen=True)
class Watched:
    """A watch after an update.

    Attributes:
        every: The period of a batch, or None where each value is one.
        batches: How many it has.
        judged: How many of them got a new or revised verdict.
        flags: How many changes are flagged, in all batches.
        incidents: Those changes in groups, the oldest first.
        warning: What is not judged yet, or not at all, and which holidays were guessed.
    """

    name: str
    every: str | None
    batches: int
    judged: int
    flags: int
    incidents: tuple[Incident, ...]
    warning: str | None

    def __str__(self) -> str:
        size = f"{self.batches:,} batch{'es' * (self.batches != 1)}" + f" of one {self.every}" * bool(
            self.every
        )
        found = counted(len(self.incidents), "incident") if self.incidents else "no incident"
        lines = [f"Watched {printable(self.name)}: {size}, {self.judged:,} new or revised, {found}."]
        if len(self.incidents) > _MOST_LISTED:
            lines.append(f"The last {_MOST_LISTED} in {shown(f'{self.name}_incidents')} are:")
        lines += [f"  {each}" for each in self.incidents[-_MOST_LISTED:]]
        return "\n".join([*lines, *filter(None, [self.warning])])


def read_incidents(con: DuckDBPyConnection, watch: Watch) -> tuple[Incident, ...]:
    select = "SELECT incident::VARCHAR, last_batch::VARCHAR, coalesce(columns, []), note, is_ongoing"
    found = con.execute(f"{select} FROM {identifier(f'{watch.name}_incidents')}").fetchall()
    return tuple(Incident(*each) for each in found)


def summarise(con: DuckDBPyConnection, watch: Watch, judged: int) -> Watched:
    tables = Store(con, watch).tables
    batches, unfinished = row(
        con, f"SELECT count(*), min(label) FILTER (NOT is_finished) FROM {tables['batches']}"
    )
    flags, undated = row(
        con,
        "SELECT count(*) FILTER (dq_flag), any_value(note) FILTER (metric = 'undated' AND NOT dq_flag) "
        f"FROM {tables['changes']}",
    )
    guessed = None if watch.holidays else watch.state.holidays
    warnings = [
        batches <= FEWEST_BATCHES and f"Comparing starts after the first {FEWEST_BATCHES} batches.",
        unfinished and f"From {unfinished} on, rows may still be coming, so only large changes are flagged.",
        guessed and f'The days with few rows match the holidays of {guessed}. If not, set holidays="none".',
        undated and f"Left out: {undated}.",
    ]
    warning = printable(" ".join(filter(None, warnings))) or None
    return Watched(watch.name, watch.state.grain, batches, judged, flags, read_incidents(con, watch), warning)
