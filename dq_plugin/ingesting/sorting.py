"""Sort a batch's rows into those that may enter and those that may not. Only temporary tables are written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from duckdb import DuckDBPyConnection

from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import SettingError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import identifier
from dq_plugin.ingesting import reading
from dq_plugin.ingesting.arrivals import RAGGED, Arrival
from dq_plugin.ingesting.checking import Checker
from dq_plugin.ingesting.faults import NUMBER, ROWS, Faults
from dq_plugin.ingesting.habits import Habits
from dq_plugin.ingesting.ledger import Details
from dq_plugin.ingesting.originals import find_original
from dq_plugin.ingesting.plans import Plan
from dq_plugin.ingesting.targets import quoted, same_values
from dq_plugin.ingesting.terms import Terms

KNOWN_KEY = "repeats a key in the table"


@dataclass(frozen=True)
class Sorted:
    """`ROWS` has the rows that may enter, and `FAULTS` the reasons of the others.

    Attributes:
        kept: SQL for each column's text in `_dq_cells`, for the rows that stay out.
        original: Where the table has these very values from already, in words.
    """

    plan: Plan
    arrival: Arrival
    terms: Terms
    habits: Habits
    kept: dict[str, str]
    faults: Faults
    checker: Checker
    received: int
    fit: int
    original: str | None

    def details(self, known: Details) -> Details:
        """What to remember of the batch."""
        return replace(
            known,
            habits=list(self.habits.shown),
            columns=self.plan.columns,
            untyped=self.plan.untyped,
            arrival={"separator": self.arrival.separator, "stated": self.arrival.stated},
            terms=self.terms.stored() | {"key": self.plan.key},
        )


def sort_rows(
    con: DuckDBPyConnection, plan: Plan, terms: Terms, habits: Habits, batch_id: int, fewest: int = 0
) -> Sorted:
    """Try the types, the checks of single rows, the key and the other checks, each on what is left."""
    arrival, target = plan.arrival, plan.target
    if terms.update and not plan.key:
        raise SettingError("--update replaces rows by their key. Name it with --key.")
    faults, received = Faults(con), arrival.count(con)
    faults.add("has too few or too many fields", f"SELECT number AS {NUMBER} FROM {RAGGED}")
    kept = reading.read(con, plan, terms.options, habits, faults)
    faults.remove_rows()
    original = find_original(con, plan, received)

    rows, history = _whole_rows(plan), None
    has_key = bool(plan.key) and set(plan.key) <= set(plan.columns)
    if plan.has_rows:
        history = f"SELECT {_as_planned(plan, list(plan.types))} FROM {target.sql}"
        if terms.update and has_key:
            same = same_values(con, f"FROM {ROWS}", plan.key)
            history = f"FROM ({history}) AS _dq_a ANTI JOIN {ROWS} AS _dq_b ON {same}"
    checker = Checker(con, plan, terms, rows, history, faults, fewest)
    checker.check_alone()
    for kind, expression, columns in () if plan.is_new else target.constraints:
        if kind == "NOT NULL":
            faults.add(
                f'"{columns[0]}" may not be NULL', f"FROM ({rows}) WHERE {quoted(columns)} IS NULL", columns
            )
        elif kind == "CHECK":
            faults.add(f"fails CHECK {expression}", f"FROM ({rows}) WHERE NOT {expression}", columns)
    faults.remove_rows()
    if has_key:
        _check_key(con, plan, faults, terms.update, batch_id)
        faults.remove_rows()
    checker.check_with_table()
    faults.remove_rows()
    fit = value(con, f"SELECT count(*) FROM {ROWS}")
    return Sorted(plan, arrival, terms, habits, kept, faults, checker, received, fit, original)


def _whole_rows(plan: Plan) -> str:
    """A query for the batch's rows as they would stand in the table."""
    rows, target = f"SELECT {quoted([NUMBER, *plan.columns])} FROM {ROWS}", plan.target
    for name, sql_type in plan.types.items():
        if name not in plan.columns:
            # A sequence must not be drawn from, and a negative number repeats none of its values.
            default = f"-{NUMBER}" if target.is_counter(name) else target.defaults.get(name, "NULL")
            rows = f"SELECT *, try_cast({default} AS {sql_type}) AS {identifier(name)} FROM ({rows})"
    return rows


def _as_planned(plan: Plan, names: Sequence[str]) -> str:
    """The table's columns, in the types that they will have."""
    return ", ".join(
        f"{identifier(x) if x in plan.target.types else 'NULL'}::{plan.types[x]} AS {identifier(x)}"
        for x in names
    )


def _check_key(con: DuckDBPyConnection, plan: Plan, faults: Faults, update: bool, batch_id: int) -> None:
    key, target = plan.key, plan.target
    missing = " AND ".join(f"{identifier(name)} IS NULL" for name in key)
    faults.add("has no key", f"FROM {ROWS} WHERE {missing}", key)
    same = same_values(con, f"FROM {ROWS}", key)
    # Of the rows with one key, an update means the last. Otherwise the first stands.
    repeats = sqlfiles.query(
        "ingesting/repeats", rows=ROWS, key=quoted(key), missing=missing, stands="max" if update else "min"
    )
    faults.add(f"repeats the key of {'a later' if update else 'an earlier'} row of the batch", repeats, key)
    if not plan.has_rows:
        return
    stored = f"(SELECT {_as_planned(plan, key)} FROM {target.sql})"
    matches = f"SELECT {NUMBER} FROM {stored} AS _dq_a JOIN {ROWS} AS _dq_b ON {same} GROUP BY {NUMBER}"
    if not update:
        faults.add(KNOWN_KEY, matches, key)
        return
    faults.add("has a key that several rows of the table have", f"{matches} HAVING count(*) > 1", key)
    if plan.is_late:
        journal = target.beside(target.journal)
        later = f"(SELECT {_as_planned(plan, key)} FROM {journal} WHERE dq_batch >= {batch_id})"
        newer = f"SELECT DISTINCT {NUMBER} FROM {later} AS _dq_a JOIN {ROWS} AS _dq_b ON {same}"
        faults.add("would replace a newer row", newer, key)
