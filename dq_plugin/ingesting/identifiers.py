"""How a code or an identifier may be written in a column of whole numbers.

As amounts, 250.00 is 250 and 1E3 is 1000. As codes they are different ones, which `dq load` keeps as text.
"""

from collections.abc import Collection

from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import value
from dq_plugin.db.types import is_number
from dq_plugin.ingesting.arrivals import Arrival
from dq_plugin.ingesting.habits import Habit, Habits

_NUMBERED = ("person", "party", "record", "long personal number")
"""What names such as member_no and claim_number suggest."""
_DIGITS, _FLOAT, _GROUPED = r"-?\d+", r"-?\d+\.0", r"\d{1,3}(\D\d{3})+"
_ROUND = r"\de\+\d\d"
"""R writes 100000 as 1e+05, whatever the column holds."""


def pattern(
    con: DuckDBPyConnection, arrival: Arrival, name: str, key: Collection[str], habits: Habits
) -> str | None:
    """What the cells of a column of whole numbers must match, if it is one of codes that came as text."""
    meaning = arrival.meaning(name)
    is_numbered = meaning.hint in _NUMBERED or (name in key and meaning.hint != "amount")
    if not (meaning.is_code or is_numbered) or is_number((arrival.stated or {}).get(name, "")):
        return None
    # A load takes 1,234 for a number unless the name is a code's.
    forms = [_DIGITS, _ROUND] + [_GROUPED] * (not meaning.is_code)
    return "|".join(forms + [_FLOAT] * _are_floats(con, arrival, name, habits))


def spelling(arrival: Arrival, name: str) -> str:
    """SQL for the text to parse. Only its format gives a workbook's code a last zero, as in 250.00."""
    column = arrival.columns[name]
    if not (arrival.in_workbook and arrival.meaning(name).is_code):
        return column.spelling
    is_padded = rf"regexp_full_match({column.text}, '\d+\.\d*0')"
    return f"CASE WHEN {is_padded} THEN {column.text} ELSE {column.spelling} END"


def _are_floats(con: DuckDBPyConnection, arrival: Arrival, name: str, habits: Habits) -> bool:
    """pandas writes all of a column's whole numbers as 31001.0 if one is missing. Alone, 250.0 is a code."""
    habit: Habit = (name.lower(), "code", _FLOAT)
    if habits.trust == "earlier":
        return habit in habits.whole
    cell = spelling(arrival, name)
    counts = [f"count(*) FILTER (regexp_full_match({cell}, '{each}'))" for each in (_FLOAT, _DIGITS)]
    if are_floats := bool(value(con, f"SELECT {counts[0]} > 0 AND {counts[1]} = 0 FROM _dq_cells")):
        habits.shown.add(habit)
    return are_floats
