"""How a feed writes its numbers and dates.

One night's file often leaves that open, as every date in it may be 03/04/2026. So what each loaded batch has
shown is remembered, and a batch that contradicts it is held. What a file shows, in any column, counts for
more than what is remembered.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from dq_plugin.db.parsers import DAY_FIRST, MONTH_FIRST

Kind = Literal["decimal", "order", "unit", "marker", "code"]
Habit = tuple[str, Kind, str]
"""A column's name in lower case, a kind of habit, and the column's habit of that kind."""

BARE, PERCENT, MONTH = "", "%", "month"
"""The units that are no currency."""

RIVALS: dict[Kind, tuple[str, str]] = {"decimal": (".", ","), "order": (DAY_FIRST, MONTH_FIRST)}
FLAGS = {"decimal": "--decimal", "order": "--date-format"}

_WORDING = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    DAY_FIRST: "day first",
    MONTH_FIRST: "month first",
    BARE: "plainly",
    PERCENT: "as percentages",
    MONTH: "as months",
}


@dataclass(frozen=True)
class Evidence:
    """How many of a column's cells fit only one habit, and whether others are ambiguous."""

    counts: Counter[str]
    doubtful: bool = False

    @property
    def leader(self) -> str | None:
        (habit, most), (_, second), *_ = [*(+self.counts).most_common(2), (None, 0), (None, 0)]
        return habit if most > second else None


@dataclass
class Habits:
    """What earlier batches have shown, what the user has said, and what this batch shows.

    Attributes:
        trust: What counts most. While a batch is offered, a contradiction is reported. Once it is released,
            its own cells decide. A few mended rows are too few to.
        whole: For such rows, what their whole batch showed.
        turned: The habits that fit all of this batch, where others were expected.
        cleared: For each marker such as NA, the cells of each column in which it was read as NULL.
    """

    earlier: Iterable[Habit] = ()
    said: dict[Kind, str] = field(default_factory=dict)
    insisted: dict[Kind, str] = field(default_factory=dict)  # at a release, whatever the cells show
    trust: Literal["neither", "cells", "earlier"] = "neither"
    whole: Iterable[Habit] = ()
    turned: dict[Kind, str] = field(default_factory=dict)
    shown: set[Habit] = field(default_factory=set)
    changes: dict[str, str] = field(default_factory=dict)
    cleared: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def __post_init__(self) -> None:
        self._known: dict[tuple[str, Kind], set[str]] = defaultdict(set)
        for name, kind, habit in self.earlier:
            self._known[name, kind].add(habit)

    def known(self, name: str, kind: Kind) -> set[str]:
        return self._known.get((name.lower(), kind), set())

    def of_feed(self, kind: Kind) -> set[str]:
        """The habits of any column, in this batch or an earlier one."""
        return {habit for _, each, habit in (*self.earlier, *self.shown) if each == kind}

    def decide_all(
        self, kind: Kind, columns: Mapping[str, Evidence], natural: str | None = None
    ) -> dict[str, str | None]:
        """Each column's habit. One whose cells leave it open follows the others, if `natural` allows that."""
        whole = {name: habit for name, each, habit in self.whole if each == kind}
        witnesses = whole or {name: each.leader for name, each in columns.items() if each.leader}
        found: dict[str, str | None] = {}
        for name, evidence in columns.items():
            if kind not in self.insisted and name.lower() in whole:
                found[name] = whole[name.lower()]
            elif kind in self.insisted or evidence.leader or not witnesses:
                found[name] = self.decide(name, kind, evidence)
            elif evidence.doubtful or self._expected(name, kind):
                found[name] = self._follow(name, kind, evidence.doubtful, witnesses, natural)
        self.shown |= {(name.lower(), kind, habit) for name, habit in found.items() if habit}
        fitting = {*witnesses.values(), *(found[name] for name, each in columns.items() if each.doubtful)}
        habit = fitting.pop() if len(fitting) == 1 else None
        if habit and any(self._expected(name, kind) - {habit} for name in witnesses):
            self.turned[kind] = habit
        return found

    def decide(self, name: str, kind: Kind, evidence: Evidence) -> str | None:
        """A column's habit, if its own cells or its past tell it."""
        known, leader = self._expected(name, kind), evidence.leader
        usual = min(known) if len(known) == 1 else None
        if kind in self.insisted:
            habit: str | None = self.insisted[kind]
        elif leader is None or (self.trust == "earlier" and leader not in known):
            habit = usual
        elif not known or leader in known | self.known(name, kind) or self.trust == "cells":
            habit = leader
        elif evidence.doubtful or kind == "unit":
            habit = leader
            self.changes[name] = f'"{name}" is written {_contrast(leader, known)}'
        else:
            # The other cells will not fit, and are counted as such.
            habit = usual
        if habit is not None:
            self.shown.add((name.lower(), kind, habit))
        return habit

    def _expected(self, name: str, kind: Kind) -> set[str]:
        return {self.said[kind]} if kind in self.said else self.known(name, kind)

    def _follow(
        self, name: str, kind: Kind, doubtful: bool, witnesses: Mapping[str, str], natural: str | None
    ) -> str | None:
        """The habit of a column that shows none, given those that the batch's other columns show."""
        known, shown = self._expected(name, kind), set(witnesses.values())
        # A column that has always differed from this one says nothing against its past.
        against = [x for x, y in witnesses.items() if y not in known and self.known(x, kind) != {y}]
        if len(known) == 1 and (not against or self.said.get(kind) in shown):
            return min(known)
        habit = min(shown) if len(shown) == 1 and natural in (None, *shown) else None
        if doubtful and habit:
            is_familiar = kind not in self.said and all(habit in self.known(x, kind) for x in against)
            if against and known and not is_familiar:
                self.changes[name] = f'"{name}" seems to be written {_contrast(habit, known)}'
        elif doubtful and (known or len(shown) > 1):
            self.changes[name] = f'"{name}" is ambiguous, and the evidence on how to read it conflicts'
        return habit


def is_currency(unit: str | None) -> bool:
    return unit not in (None, BARE, PERCENT, MONTH)


def _contrast(habit: str, expected: set[str]) -> str:
    return f"{_wording(habit)}, where {' or '.join(map(_wording, sorted(expected)))} was expected"


def _wording(habit: str) -> str:
    return _WORDING.get(habit, f"in {habit}")
