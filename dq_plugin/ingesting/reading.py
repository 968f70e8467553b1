"""Read a batch's cells by the table's own types, into the temporary table `ROWS`.

One pass reads the cells that are written plainly. The others, often none, go through the loader's parsers,
once for each distinct text.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from dq_plugin.db import sqlfiles
from dq_plugin.db.fetching import row
from dq_plugin.db.parsers import CURRENCY, DAY_FIRST, ISO_DATES, MONTH_FIRST, Parser, parsers
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.types import DECIMAL_DIGITS, is_number
from dq_plugin.ingesting import exact, identifiers, missing
from dq_plugin.ingesting.arrivals import Arrival
from dq_plugin.ingesting.faults import NUMBER, ROWS, Faults
from dq_plugin.ingesting.habits import (
    BARE,
    FLAGS,
    MONTH,
    PERCENT,
    RIVALS,
    Evidence,
    Habits,
    Kind,
    is_currency,
)
from dq_plugin.ingesting.plans import Plan
from dq_plugin.loading import Options
from dq_plugin.loading.cells import composed
from dq_plugin.loading.columns import POINT_CURRENCIES, USUAL_DECIMAL
from dq_plugin.loading.markers import is_one_of

_ORDERS = {DAY_FIRST: "%-?d[/.-]%-?m[/.-]%Y", MONTH_FIRST: "%-?m[/.-]%-?d[/.-]%Y"}


@dataclass
class _Parsed:
    """A column whose cells are parsed. `ROWS` has the odd ones' texts, and says which have a point."""

    name: str
    type: str
    arrival: Arrival
    habit: str | None = None
    unit: str | None = None
    code: str | None = None  # See `identifiers.pattern`.

    def __post_init__(self) -> None:
        self.sql, self.source = identifier(self.name), self.arrival.columns[self.name]
        self.text, self.spelling, self.odd, self.pointed = (
            f"_dq_{x}_{self.source.cell}" for x in ("text", "spelling", "odd", "pointed")
        )
        if self.source.text == self.source.spelling:
            self.spelling = self.text
        is_local = re.fullmatch("DATE|TIMESTAMP(_[MN]?S)?", self.type)
        self.kind: Kind | None = "decimal" if is_number(self.type) else "order" if is_local else None

    def tally(self) -> str:
        """SQL that counts the cells that were read plainly and are not zero, have a point, or are left."""
        plain, pointed = f"count({self.sql})", "0"
        if self.kind == "decimal":
            plain, pointed = f"count(nullif({self.sql}, 0))", f"count(nullif({self.pointed}, false))"
        return f"{{'plain': {plain}, 'pointed': {pointed}, 'odd': count({self.spelling})}}"


def stated_habits(options: Options) -> dict[Kind, str]:
    """The habits that the user's settings give."""
    orders = [x for x, form in _ORDERS.items() if any(re.fullmatch(form, y) for y in options.date_format)]
    found: dict[Kind, str | None] = {
        "decimal": options.decimal,
        "order": orders[0] if len(orders) == 1 else None,
    }
    return {kind: habit for kind, habit in found.items() if habit}


def read(
    con: DuckDBPyConnection,
    plan: Plan,
    options: Options,
    habits: Habits,
    faults: Faults,
) -> dict[str, str]:
    """Fill `ROWS` with the batch's columns, and report each cell that does not fit.

    Returns SQL for the text in which to keep each column of a row that stays out.
    """
    arrival, types = plan.arrival, {name: plan.types[name] for name in plan.columns}
    kept = {name: column.text for name, column in arrival.columns.items()}
    spellings, values, cells, parsed = ["*"], ["*"], [f"number AS {NUMBER}"], []
    for name, sql_type in types.items():
        column = arrival.columns[name]
        if sql_type == "VARCHAR":
            cell = composed(column.text) if arrival.stated is None else column.text
        elif sql_type == column.type:
            cell = column.cell
            kept[name] = f"{cell}::VARCHAR" if sql_type == "JSON" else column.text
        else:
            parsed.append(each := _Parsed(name, sql_type, arrival))
            spelling, cell = f"spelling_{column.cell}", f"value_{column.cell}"
            texts = {each.text: column.text, each.spelling: spelling}
            written = identifiers.spelling(arrival, name) if exact.is_whole(sql_type) else column.spelling
            spellings.append(f"{written} AS {spelling}")
            values.append(f"{exact.plain(spelling, sql_type)} AS {cell}")
            cells += [f"CASE WHEN {cell} IS NULL THEN {sql} END AS {alias}" for alias, sql in texts.items()]
            if each.kind == "decimal":
                cells.append(f"{cell} IS NOT NULL AND contains({spelling}, '.') AS {each.pointed}")
        cells.append(f"{cell} AS {identifier(name)}")
    valued = f"SELECT {', '.join(values)} FROM (SELECT {', '.join(spellings)} FROM _dq_cells)"
    con.execute(f"CREATE TEMP TABLE {ROWS} AS SELECT {', '.join(cells)} FROM ({valued})")

    tallies = [each.tally() for each in parsed]
    found = row(con, f"SELECT {', '.join(['count(*)', *tallies])} FROM {ROWS}")[1:]
    for each, tally in zip(parsed, found, strict=True):
        if tally["odd"] and exact.is_whole(each.type):
            each.code = identifiers.pattern(con, arrival, each.name, plan.key, habits)
    weighed = [(x, _weigh(con, x, options, habits, **tally)) for x, tally in zip(parsed, found, strict=True)]
    for kind in RIVALS:
        # Taking a mark for thousands is the costlier mistake, so the separator must not speak against it.
        natural = USUAL_DECIMAL.get(arrival.separator) if kind == "decimal" else None
        decided = habits.decide_all(kind, {x.name: shown for x, shown in weighed if x.kind == kind}, natural)
        for each in parsed:
            each.habit = decided.get(each.name, each.habit)
    for each, tally in zip(parsed, found, strict=True):
        if tally["odd"]:
            _settle(con, each, habits, faults)
    for each in parsed:
        # What is written plainly may be out of place too: 1.5 among commas, or 7 among percentages.
        if each.habit == "," or each.unit == PERCENT:
            wrong = f"{each.sql} <> 0 AND {each.spelling} IS NULL" if each.unit == PERCENT else each.pointed
            faults.add(_misfit(each), f"FROM {ROWS} WHERE {wrong}", [each.name])
        if each.habit == ",":
            # As a workbook shows it, 4.125 would later be read as a thousand times more.
            kept[each.name] = each.source.spelling
    missing.clear_texts(con, plan, options, habits)
    return kept


def _weigh(
    con: DuckDBPyConnection,
    column: _Parsed,
    options: Options,
    habits: Habits,
    plain: int,
    pointed: int,
    odd: int,
) -> Evidence:
    """Decide a column's unit, and find what its cells show of its habit. Its odd cells get a table."""
    name, kind = column.name, column.kind
    units, fitting, doubtful = Counter({BARE: plain}), Counter({".": pointed}), False
    if odd:
        _parse(con, column, options)
        for unit, first, second, is_doubt, marker, n in con.execute(
            sqlfiles.query("ingesting/evidence", odd=column.odd)
        ).fetchall():
            if marker:
                habits.cleared[marker][name] += n
            elif kind:
                fitting.update(dict(zip(RIVALS[kind], (first, second), strict=True)))
                units[unit] += n * (unit is not None)
                doubtful |= is_doubt
    if kind:
        known = habits.known(name, "unit")
        if any(map(is_currency, known or +units)):
            del units[BARE]  # Amounts often lack their currency.
        column.unit = habits.decide(name, "unit", Evidence(units))
    return Evidence(fitting, doubtful)


def _parse(con: DuckDBPyConnection, column: _Parsed, options: Options) -> None:
    """Make the column's table of odd cells, with their values under each of two rival habits."""
    readings, unit = ["NULL", "NULL"], literal(BARE)
    if column.kind:
        choices = _parsers(column, options)
        common = "DOUBLE" if column.kind == "decimal" else "TIMESTAMP"
        readings = [
            _first_fit([x for x in choices if x.convention in (None, habit)], common)
            for habit in RIVALS[column.kind]
        ]
        if column.code:
            fits = f"regexp_full_match(spelling, {literal(column.code)})"
            readings = [f"CASE WHEN {fits} THEN {each} END" for each in readings]
        if column.kind == "decimal":
            sign = f"regexp_extract(text, {literal(CURRENCY)})"
            unit = f"CASE WHEN contains(text, '%') THEN {literal(PERCENT)} ELSE {sign} END"
        else:
            is_month = " OR ".join(x.fits("spelling") for x in choices if x.kind == "months")
            unit = f"CASE WHEN {is_month} THEN {literal(MONTH)} ELSE {unit} END"
    first, second = (exact.narrowed(x, "spelling", column.type) if column.kind else "NULL" for x in "ab")
    statement = sqlfiles.query(
        "ingesting/odd_cells",
        **{name: getattr(column, name) for name in ("odd", "text", "spelling", "type")},
        **dict(zip("ab", readings, strict=True)),
        rows=ROWS,
        first=first,
        second=second,
        unit=unit,
        is_marker=is_one_of("spelling"),
    )
    con.execute(statement)


def _parsers(column: _Parsed, options: Options) -> list[Parser]:
    meaning = column.arrival.meaning(column.name)
    if column.kind == "decimal":
        return [each for each in parsers(padded=meaning.is_amount) if each.kind == "numbers"]
    # A form that only says which of day and month comes first is a habit, which the cells may contradict.
    forms = [x for x in options.date_format if not any(re.fullmatch(y, x) for y in _ORDERS.values())]
    last_day = f"today() + INTERVAL {meaning.years_ahead} YEAR"
    return [
        each.in_century(last_day) if each.short_year else each
        for each in parsers(forms)
        if each.kind in ("dates", "months") and each != ISO_DATES[-1]
    ]


def _first_fit(choices: Sequence[Parser], sql_type: str) -> str:
    fitting = "CASE WHEN regexp_full_match(spelling, {}) THEN ({})::{} END".format
    return (
        f"coalesce({', '.join(fitting(literal(x.pattern), x.value('spelling'), sql_type) for x in choices)})"
    )


def _settle(con: DuckDBPyConnection, column: _Parsed, habits: Habits, faults: Faults) -> None:
    """Give the odd cells their values, and report those that get none."""
    name, kind = column.name, column.kind
    chosen, doubt = _choose(column, kind, habits) if kind else ("NULL", "false")
    units = [column.unit] if column.unit else sorted(habits.known(name, "unit")) or [BARE]
    if kind and units != [PERCENT]:
        units.append(BARE)
    odd = sqlfiles.query(
        "ingesting/settled_cells",
        odd=column.odd,
        chosen=chosen,
        doubt=doubt,
        is_usual=is_one_of("unit", units),
    )
    same = f"{ROWS}.{column.spelling} = _dq_spelling AND {ROWS}.{column.text} = _dq_text"
    con.execute(f"UPDATE {ROWS} SET {column.sql} = _dq_value FROM ({odd}) WHERE {same}")
    joined = f"FROM {ROWS} JOIN ({odd}) ON {same} WHERE"
    if kind:
        faults.add(f'"{name}" is ambiguous, and needs {FLAGS[kind]}', f"{joined} _dq_doubt", [name])
    if faults.add(_misfit(column), f"{joined} _dq_value IS NULL AND NOT _dq_doubt", [name]):
        faults.misfits[name] = _wider(con, column)


def _choose(column: _Parsed, kind: Kind, habits: Habits) -> tuple[str, str]:
    """SQL for an odd cell's value, and for whether that is in doubt.

    Where the column's own habit is open, the feed's other columns may tell, or else its separator.
    """
    readings = dict(zip(RIVALS[kind], ("first", "second"), strict=True))
    if column.habit:
        return readings[column.habit], "false"
    usual, others = (
        USUAL_DECIMAL.get(column.arrival.separator) if kind == "decimal" else None,
        habits.of_feed(kind),
    )
    likely = others or {usual} & {"."}
    if habits.known(column.name, kind) or len(likely) != 1:
        return "coalesce(first, second)", "a <> b"
    (habit,) = filter(None, likely)
    chosen = f"CASE WHEN a <> b THEN {readings[habit]} ELSE coalesce(first, second) END"
    if others and usual in (None, habit):
        return chosen, "false"
    # Taking a mark for thousands is the costlier mistake, so that needs better evidence.
    doubt = f"a <> b AND NOT contains(spelling, {literal(habit)})"
    return chosen, doubt + f" AND NOT regexp_matches(spelling, {literal(POINT_CURRENCIES)})" * (habit == ".")


def _misfit(column: _Parsed) -> str:
    # An ENUM's own name lists its values.
    return f'"{column.name}" does not fit {"its ENUM" if "ENUM(" in column.type else column.type}'


def _wider(con: DuckDBPyConnection, column: _Parsed) -> str | None:
    """A type that would hold all the cells that do not fit, if their kind suggests one."""
    are_codes, have_values, decimals = row(con, sqlfiles.query("ingesting/misfits", odd=column.odd))
    if are_codes or not have_values:
        return "VARCHAR" if are_codes or column.code else None
    if column.kind == "order":
        return "TIMESTAMP_NS" if column.type == "TIMESTAMP" else "TIMESTAMP"
    if "INT" in column.type or column.type == "FLOAT":
        return "DOUBLE" if decimals else "BIGINT" if column.type != "BIGINT" else "HUGEINT"
    return f"DECIMAL({DECIMAL_DIGITS},{max(decimals, exact.scale(column.type))})"
