"""Lay a batch's columns beside the table's, and work out the columns that the table will have."""

from dataclasses import dataclass, replace

from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import has_rows
from dq_plugin.db.parsers import DAY_FIRST
from dq_plugin.db.quoting import identifier
from dq_plugin.db.types import DECIMAL_DIGITS
from dq_plugin.ingesting import ledger
from dq_plugin.ingesting.arrivals import Arrival
from dq_plugin.ingesting.exact import scale
from dq_plugin.ingesting.habits import Habits
from dq_plugin.ingesting.targets import Target
from dq_plugin.ingesting.terms import Terms
from dq_plugin.loading import Options
from dq_plugin.loading.options import spelt


@dataclass(frozen=True)
class Plan:
    """What a batch would make of a table. Every name is spelt as in the table.

    Attributes:
        is_new: Whether the batch makes the table.
        is_late: Whether the table has rows of this batch or a later one.
        types: All the table's columns afterwards.
        columns: Those of them that the batch has.
        extra, missing: The batch's other columns, and those that it was expected to have.
        untyped: The columns that are text only because they have had no value.
        fresh: The columns that have no value in the table, and no type by the user's word.
    """

    target: Target
    arrival: Arrival
    is_new: bool
    has_rows: bool
    is_late: bool
    types: dict[str, str]
    columns: list[str]
    extra: list[str]
    missing: list[str]
    untyped: list[str]
    fresh: list[str]
    key: tuple[str, ...]
    notes: list[str]


def make_plan(
    con: DuckDBPyConnection,
    target: Target,
    arrival: Arrival,
    terms: Terms,
    habits: Habits,
    *,
    add_columns: bool = False,
    is_late: bool = False,
) -> Plan:
    before, is_empty = ledger.latest(con, target.name, "status = 'loaded'"), target.is_empty(con)
    maker = ledger.latest(con, target.name, "makes_table")
    # A table whose first batch was held or withdrawn is made again, unless the user has altered it.
    is_as_made = maker and maker.made == target.types and not (target.constraints or target.defaults)
    is_new = not target.types or bool(is_as_made and is_empty and not before and habits.trust == "neither")
    target = Target(target.database, target.schema, target.table) if is_new else target
    spellings = {name.lower(): name for name in target.types}
    arrival = replace(
        arrival,
        columns={spellings.get(x.lower(), x): each for x, each in arrival.columns.items()},
        stated=arrival.stated and {spellings.get(x.lower(), x): each for x, each in arrival.stated.items()},
    )
    names = [*target.types, *(name for name in arrival.columns if name not in target.types)]
    added = names[len(target.types) :] if is_new or add_columns else []
    as_text = {name: "VARCHAR" for name in spelt(terms.options.text, names, "--text") if name in added}
    declared = as_text | target.declared(con, terms.types, names)

    last = before or maker
    untyped = [x for x in (last.untyped if last else ()) if target.types.get(x) == "VARCHAR"]
    untyped = [x for x in untyped if not has_rows(con, f"{target.sql} WHERE {identifier(x)} IS NOT NULL")]
    undecided = [x for x in (*untyped, *added) if x in arrival.columns and x not in declared]
    blank = arrival.blank(con, undecided)
    # A source that states its types has one for a blank column too.
    told = [x for x in undecided if x not in blank or (x in added and arrival.stated)]
    options = _with_habits(terms, habits)
    try:
        guessed, notes = arrival.guess_types(con, told, options)
    except DataError:
        if is_new:
            raise
        # Either reading gives the same type, and the cells that read two ways then stay out.
        options = replace(
            options, decimal=options.decimal or ".", date_format=options.date_format or (DAY_FIRST,)
        )
        guessed, notes = arrival.guess_types(con, told, options)[0], []
    blank = [name for name in blank if guessed.get(name, "JSON") in ("JSON", "VARCHAR")]
    types = target.types | dict.fromkeys(added, "VARCHAR") | guessed | dict.fromkeys(blank, "VARCHAR")
    if maker and arrival.stated:
        types |= {
            name: stated
            for name, stated in arrival.stated.items()
            if name not in maker.terms["types"] and _has_more_decimals(con, target, name, stated)
        }
    types |= {name: each for name, each in declared.items() if name in types}

    expected = before.columns if before else [x for x in target.types if x not in target.defaults]
    primary = next((columns for kind, _, columns in target.constraints if kind == "PRIMARY KEY"), [])
    usual = before.terms["key"] if before else primary if set(primary) <= arrival.columns.keys() else []
    return Plan(
        target,
        arrival,
        is_new,
        has_rows=not is_empty,
        is_late=is_late,
        types=types,
        columns=[name for name in types if name in arrival.columns],
        extra=[name for name in arrival.columns if name not in types],
        missing=[
            x for x in expected if x.lower() in spellings and spellings[x.lower()] not in arrival.columns
        ],
        untyped=[x for x in untyped if x not in arrival.columns and x not in declared] + blank,
        fresh=[x for x in (types if is_empty and not before else undecided) if x not in declared],
        key=tuple(spelt(terms.key or usual, types, "--key")),
        notes=notes,
    )


def _has_more_decimals(con: DuckDBPyConnection, target: Target, name: str, stated: str) -> bool:
    """A NUMERIC with no precision comes as the widest DECIMAL, with the scale of that night's values."""
    stored = target.types.get(name, "")
    is_open = all(each.startswith(f"DECIMAL({DECIMAL_DIGITS},") for each in (stated, stored))
    return is_open and scale(stated) > scale(stored) and target.converts(con, name, stated)


def _with_habits(terms: Terms, habits: Habits) -> Options:
    """A new column is read as the feed's others are, where its own cells leave that open."""
    options, (decimals, orders) = terms.options, (habits.of_feed("decimal"), habits.of_feed("order"))
    return replace(
        options,
        decimal=options.decimal or (min(decimals) if len(decimals) == 1 else None),
        date_format=(*options.date_format, *(orders if len(orders) == 1 else ())),
    )
