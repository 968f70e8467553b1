"""Judge the table as it stands: its freshness, its schema and its rows without a batch."""

import math
from collections.abc import Iterator, Mapping, Sequence

from dq_plugin.db.wording import counted
from dq_plugin.monitoring.watching.batching import Census
from dq_plugin.monitoring.watching.judging import Change
from dq_plugin.monitoring.watching.measuring import USUAL_SHARE
from dq_plugin.monitoring.watching.registry import Watch

OVERDUE = 2
"""A feed is late once so many batches are. The first may be loading still."""
_DEVIATIONS = 4
"""A count is looked at again with each update, so chance must hardly ever take it this far."""


def freshness(missing: Sequence[str]) -> Change:
    """`missing` has the labels of the batches that are overdue."""
    change = Change(None, "freshness", len(missing), 0, 0, OVERDUE - 1, len(missing) >= OVERDUE)
    if change.is_flagged:
        change.note = f"no rows have arrived for {missing[0]} or any later batch"
    return change


def emptied(census: Census) -> Change:
    note = "no row has a usable time or batch" if census.total else "the table has no rows"
    return Change(None, "freshness", None, is_flagged=True, note=note)


def undated(watch: Watch, census: Census) -> Change:
    """Nothing tells when such rows came, so their number is held against the share that was accepted."""
    dated = census.total - census.undated
    expected, typical = watch.state.undated * dated, dated / len(census.found)
    high = expected + max(_DEVIATIONS * math.sqrt(expected + 1), USUAL_SHARE * typical)
    change = Change(None, "undated", census.undated, expected, 0, high, census.undated > high)
    if census.undated:
        change.note = f"{watch.by} is NULL or far from the other batches in {counted(census.undated, 'row')}"
        change.note += f", against about {expected:,.0f} expected" * change.is_flagged
    return change


def schema(accepted: Mapping[str, str], types: Mapping[str, str]) -> Iterator[Change]:
    for name in {**accepted, **types}:
        was, now = accepted.get(name), types.get(name)
        if was != now:
            note = f"has changed from {was} to {now}" if was and now else "is gone" if was else "is new"
            yield Change(name, "schema", None, is_flagged=True, note=f"the column {name} {note}")


def plain_type(sql_type: str) -> str:
    """A type without an ENUM's values, which are data."""
    return "ENUM" if "ENUM(" in sql_type else sql_type
