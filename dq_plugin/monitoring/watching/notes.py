"""Put a change into words. A note names no value of an identifier or a person, and no rare one."""

import math
from collections.abc import Iterable, Mapping

from duckdb import DuckDBPyConnection

from dq_plugin.db.wording import counted, printable
from dq_plugin.monitoring.watching.columns import Column
from dq_plugin.monitoring.watching.judging import Change
from dq_plugin.monitoring.watching.locating import Lead, Rows, Segment, locate
from dq_plugin.monitoring.watching.measuring import Tallies, Tally
from dq_plugin.profiling.labels import is_frequent

_SHARES = {
    "duplicates": "{value} of the rows repeat another",
    "nulls": "{column} is NULL in {value} of the rows",
    "repeats": "{column} repeats in {value} of the rows",
    "zeros": "{number} is 0 in {value} of the rows",
    "negatives": "{number} is negative in {value} of the rows",
    "range": "{number} is outside its usual range in {value} of the rows",
    "new shapes": "{column} has an unusual shape{such_as} in {value} of the rows",
    "new codes": "{column} has an unusual value{such_as} in {value} of the rows",
    "shapes": "{has_shape} in {value} of the rows",
    "codes": "{has_value} in {value} of the rows",
    "commonest": "the commonest value of {column}{named} is in {value} of the rows",
}
_LONGEST_LABEL = 40
_ROUNDING = 3
"""A ratio within so many standard errors of 100, 1,000 and so on is given as that: a change of unit."""


def annotate(
    flagged: Iterable[Change],
    columns: Mapping[str, Column],
    batch: Tallies,
    origin: str | None,
    segment: Segment | None = None,
) -> None:
    """Give each change its note. `origin` names the column from which dates are counted."""
    for each in flagged:
        each.note = _note(each, columns.get(each.column or ""), batch[each.column or ""], segment, origin)
        if segment:
            where = f"in rows with {segment.column} = {_label(segment.value)}"
            each.note += f", {where}" if each.metric == "level" else f". The change is {where}"
        if each.cause:
            each.note += f". {each.cause}"


def add_segments(
    con: DuckDBPyConnection,
    rows: Rows,
    leads: Iterable[Lead],
    columns: Mapping[str, Column],
    origin: str | None,
) -> None:
    """Let the notes of these changes say where they are."""
    for (change, _, batch), segment in locate(con, rows, leads, columns):
        annotate([change], columns, batch, origin, segment)


def main_changes(changes: Iterable[Change]) -> list[Change]:
    """Each column's first flagged change in each incident, and all of the whole batch's."""
    first: dict[object, Change] = {}
    for each in changes:
        if each.is_flagged:
            first.setdefault((each.column or (each.metric,), each.incident), each)
    return list(first.values())


def _note(
    change: Change, column: Column | None, tally: Tally, segment: Segment | None, origin: str | None
) -> str:
    value, expected, name = change.value or 0, change.expected or 0, change.column
    number = f"the time from {origin} to {name}" if column and column.is_date else name
    if column and column.has_age:
        number = f"the time from {name} to {origin}"
    if change.metric == "rows":
        found = f"the batch has {counted(tally.rows, 'row')}" if tally.rows else "the batch is missing"
        return f"{found}, against about {counted(round(float(f'{expected:.3g}')), 'row')} expected"
    if change.metric == "stale":
        return f"{name} has the same dates as in the batch before"
    if change.metric == "level":
        log, noise = (segment.move, segment.noise) if segment else (math.log(value / expected), change.noise)
        return f"{number} is {_times(log, noise)} its usual level"
    most = value if change.metric == "commonest" else max(value, expected)
    own = tally.shapes if change.metric.endswith("shapes") else tally.values
    # An unusual one may be a small part of all that are unusual.
    share = (
        own.get(change.subject or "", 0) / max(tally.sampled, 1) if change.metric.startswith("new") else most
    )
    may_name = column and not column.is_personal and is_frequent(share * tally.filled, share)
    label = _label(change.subject) if may_name and change.subject is not None else None
    sentence = _SHARES[change.metric].format(
        column=name,
        number=number,
        value=_percent(value),
        such_as=f", such as {label}," if label else "",
        named=f", {label}," if label else "",
        has_shape=f"{name} has the shape {label}" if label else f"one shape of {name} is",
        has_value=f"{name} is {label}" if label else f"one value of {name} is",
    )
    return f"{sentence}, against the usual {_percent(expected)}"


def _times(log: float, noise: float) -> str:
    """A ratio, which is a power of ten if the noise allows that.

    >>> _times(4.5, 0.1), _times(-4.6, 0.1), _times(0.4, 0.01), _times(-0.4, 0.01)
    ('100 times', '1/100 of', '1.5 times', '67% of')
    """
    size, ten = min(abs(log), 700), math.log(10)
    nearest = round(size / ten) * ten
    if nearest > ten and abs(size - nearest) <= min(_ROUNDING * noise, math.log(2)):
        size = nearest
    if size < math.log(2):
        ratio = math.exp(log)
        return f"{ratio:.{2 + (ratio < 1.1)}g} times" if log > 0 else f"{ratio:.0%} of"
    shown = f"{float(f'{math.exp(size):.2g}'):,.12g}"
    return f"{shown} times" if log > 0 else f"1/{shown} of"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share in (0, 1) or 0.1 <= share <= 0.99 else f"{share:.1%}"


def _label(value: str) -> str:
    shown = printable(value[:_LONGEST_LABEL]) + "..." * (len(value) > _LONGEST_LABEL)
    return shown if value and value == value.strip() else f"'{shown}'"
