"""The words that a batch's cells use for NULL, such as NA.

Among numbers and dates they can mean nothing else. In text they may be values, so a text column's are fixed
by the batch that brings its first values, and what other columns do later does not change them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from duckdb import DuckDBPyConnection

from dq_plugin.db.quoting import identifier
from dq_plugin.db.wording import counted, listed
from dq_plugin.ingesting.faults import ROWS
from dq_plugin.ingesting.habits import Habits
from dq_plugin.ingesting.plans import Plan
from dq_plugin.loading import Options
from dq_plugin.loading.markers import MARKERS, count_markers, is_one_of, may_be_a_place


def clear_texts(con: DuckDBPyConnection, plan: Plan, options: Options, habits: Habits) -> None:
    """Make the markers in the text columns of `ROWS` NULL. The other columns must have been read."""
    if plan.arrival.stated is not None or options.null is not None:
        return
    untouched, among_values = {name.lower() for name in options.text}, set(habits.cleared)
    for name in plan.columns:
        if plan.types[name] != "VARCHAR" or name.lower() in untouched:
            continue
        markers = habits.known(name, "marker")
        if name in plan.untyped:
            found = _first_markers(con, plan, name, MARKERS)
        elif name in plan.fresh and among_values:
            found = _first_markers(con, plan, name, among_values)
            markers = set(found)
        else:
            found = count_markers(con, plan.arrival.columns[name].cell, markers) if markers else {}
        # Each batch passes them on, as the first may be withdrawn.
        habits.shown |= {(name.lower(), "marker", each) for each in markers}
        if found:
            column = identifier(name)
            con.execute(f"UPDATE {ROWS} SET {column} = NULL WHERE {is_one_of(column, found)}")
        for marker, n in found.items():
            habits.cleared[marker][name] += n


def notes(cleared: Mapping[str, Counter[str]]) -> Iterator[str]:
    for marker, counts in sorted(cleared.items()):
        columns = listed(f'"{name}" ({n:,})' for name, n in counts.most_common())
        yield f"Read {marker} as NULL in {counted(counts.total(), 'cell')}: {columns}."


def _first_markers(con: DuckDBPyConnection, plan: Plan, name: str, markers: Iterable[str]) -> dict[str, int]:
    cell = plan.arrival.columns[name].cell
    found = count_markers(con, cell, markers)
    if "NA" in found and may_be_a_place(con, plan.arrival.meaning(name), cell):
        del found["NA"]
    return found
