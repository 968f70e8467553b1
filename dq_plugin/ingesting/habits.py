"""How a feed writes its numbers and dates.

One night's file often leaves that open, as every date in it may be 03/04/2026. So what each loaded batch has
shown is remembered, and a batch that contradicts it is held.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from dq_plugin.db.parsers import DAY_FIRST, MONTH_FIRST

Kind = Literal["decimal", "order", "unit", "marker"]
Habit = tuple[str, Kind, str]
"""A column's name in lower case, a kind of habit, and the column's habit of that kind."""

BARE, PERCENT, MONTH = "", "%", "month"
"""The units that are no currency."""

_WORDING = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    DAY_FIRST: "day first",
    MONTH_FIRST: "month first",
    BARE: "plainly",
    PERCENT: "as percentages",
    MONTH: "as months",
}


@dataclass
class Habits:
    """What earlier batches have shown, what the user has said, and what this batch shows.

    Attributes:
        trust: What counts most. While a batch is offered, a contradiction is reported. Once it is released,
            its own cells decide. A few mended rows are too few to.
    """

    earlier: Iterable[Habit] = ()
    said: dict[Kind, str] = field(default_factory=dict)
    insisted: dict[Kind, str] = field(default_factory=dict)  # at a release, whatever the cells show
    trust: Literal["neither", "cells", "earlier"] = "neither"
    shown: set[Habit] = field(default_factory=set)
    changes: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._known: dict[tuple[str, Kind], set[str]] = defaultdict(set)
        for name, kind, habit in self.earlier:
            self._known[name, kind].add(habit)

    def known(self, name: str, kind: Kind) -> set[str]:
        return self._known.get((name.lower(), kind), set())

    def of_feed(self, kind: Kind) -> set[str]:
        """The habits of any column, in this batch or an earlier one."""
        return {habit for _, each, habit in (*self.earlier, *self.shown) if each == kind}

    def decide(self, name: str, kind: Kind, counts: Counter[str], doubtful: bool = False) -> str | None:
        """A column's habit, if anything about the column tells it.

        `counts` has the cells that fit only one habit, and `doubtful` says whether others would be misread.
        """
        known = {self.said[kind]} if kind in self.said else self.known(name, kind)
        usual = min(known) if len(known) == 1 else None
        (leader, most), (_, second), *_ = [*(+counts).most_common(2), (None, 0), (None, 0)]
        if kind in self.insisted:
            habit: str | None = self.insisted[kind]
        elif leader is None or most == second or (self.trust == "earlier" and leader not in known):
            habit = usual
        elif not known or leader in known | self.known(name, kind) or self.trust == "cells":
            habit = leader
        elif doubtful or kind == "unit":
            habit = leader
            was = " or ".join(map(_wording, sorted(known)))
            self.changes[name] = f'"{name}" is written {_wording(leader)}, where {was} was expected'
        else:
            # The other cells will not fit, and are counted as such.
            habit = usual
        if habit is not None:
            self.shown.add((name.lower(), kind, habit))
        return habit


def is_currency(unit: str | None) -> bool:
    return unit not in (None, BARE, PERCENT, MONTH)


def _wording(habit: str) -> str:
    return _WORDING.get(habit, f"in {habit}")
