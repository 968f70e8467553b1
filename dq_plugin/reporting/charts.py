"""Turn numbers into the geometry of plots and bars. The templates draw it, and the style sheet colours it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby
from typing import ClassVar, Protocol, Self, TypeGuard

Point = tuple[float, float]

_DAY = 86_400
_TIME_STEPS = (1, 5, 15, 60, 300, 900, 3600, 10_800, 21_600, _DAY, 2 * _DAY, 7 * _DAY, 14 * _DAY)
_LABEL_ROOM = 12
"""A label is left out if another is within so many pixels."""
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def covering(cls, title: str, values: Iterable[float | None], *, percent: bool = False) -> Self:
        """From one round number to another."""
        finite = [x for x in values if is_finite(x)]
        low, high = min(finite, default=0), max(finite, default=1)
        # Values that differ only in their last digits get the room of a constant.
        size = max(abs(low), abs(high))
        step = round_step(
            (high - low if high - low > max(2e-4 * size, 1e-300) else size if size > 1e-300 else 1) / 5
        )
        first = math.floor(low / step + 1e-9)
        ticks = [i * step for i in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
        return cls(title, ticks[0], ticks[-1], {x: f"{100 * x:g}%" if percent else _short(x) for x in ticks})

    @classmethod
    def of_time(cls, low: float, high: float) -> Self:
        """For seconds since 1970."""
        first, last = (_EPOCH + timedelta(seconds=x) for x in (low, high))
        if step := next((each for each in _TIME_STEPS if 8 * each >= high - low), None):
            form = "%Y-%m-%d" if step >= _DAY else "%b %d %H:%M" if step >= 60 else "%H:%M:%S"
            seconds = range(math.ceil(low / step) * step, math.floor(high) + 1, step)
            times = [_EPOCH + timedelta(seconds=x) for x in seconds]
        else:
            months = range(12 * first.year + first.month, 12 * last.year + last.month)
            form, every = "%b %Y", math.ceil(len(months) / 12)
            times = [datetime(month // 12, month % 12 + 1, 1) for month in months if month % every == 0]
        ticks = {(time - _EPOCH).total_seconds(): f"{time:{form}}" for time in times}
        return cls("", low, max(high, low + 1), ticks)

    def share(self, x: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        return min(max((x - self.low) / (self.high - self.low), 0), 1)


@dataclass
class Plot:
    """Marks on two axes. Each is an SVG path with its CSS classes. A point that is not finite is a gap."""

    macro: ClassVar[str] = "plot"
    x: Axis
    y: Axis
    width: int = 340
    height: int = 240
    marks: list[tuple[str, str]] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)
    labels: list[tuple[float, float, str]] = field(default_factory=list)

    left, top, right = 52, 8, 16

    @property
    def bottom(self) -> int:
        return 38 if self.x.title else 22

    def across(self, x: float) -> float:
        return round(self.left + self.x.share(x) * (self.width - self.left - self.right), 1)

    def down(self, y: float) -> float:
        return round(self.top + (1 - self.y.share(y)) * (self.height - self.top - self.bottom), 1)

    def line(self, points: Iterable[Point], style: str, label: str = "") -> None:
        # The last step, of no length, makes a point between two gaps a dot.
        self._add(f"line {style}", (f"M{self._joined(run)}h0" for run in _runs(points)), label)

    def dots(self, points: Iterable[Point], style: str, label: str = "") -> None:
        shapes = dict.fromkeys(f"M{self._joined([p])}h0" for run in _runs(points) for p in run)
        self._add(f"dots {style}", shapes, label)

    def label(self, point: Point, text: str) -> None:
        x, y = self.across(point[0]), self.down(point[1])
        if all(max(abs(x - other[0]), abs(y - other[1])) >= _LABEL_ROOM for other in self.labels):
            self.labels.append((x, y, text))

    def band(self, spans: Iterable[tuple[float, float, float]], style: str, label: str = "") -> None:
        """The area between a lower and an upper value at each x."""
        outlines = (
            [(x, low) for x, low, _ in run] + [(x, high) for x, _, high in reversed(run)]
            for run in _runs(spans)
        )
        self._add(f"area {style}", (f"M{self._joined(outline)}z" for outline in outlines), label)

    def columns(self, bins: Iterable[tuple[float, float, float]], style: str, label: str = "") -> None:
        """A rectangle for each start, end and height. However low, it stays visible."""
        self.boxes(((start, end, 0, height) for start, end, height in bins), style, label)

    def boxes(self, boxes: Iterable[tuple[float, float, float, float]], style: str, label: str = "") -> None:
        """Columns that each have a start, an end, a base and a top."""
        shapes = (
            f"M{self.across(start)} {self.down(base)}V{min(self.down(top), self.down(base) - 1)}"
            f"H{self.across(end)}V{self.down(base)}z"
            for start, end, base, top in boxes
            if top != base
        )
        self._add(f"area {style}", shapes, label)

    def _joined(self, points: Iterable[Sequence[float]]) -> str:
        return " ".join(f"{self.across(x):g},{self.down(y):g}" for x, y in points)

    def _add(self, style: str, shapes: Iterable[str], label: str) -> None:
        if path := "".join(shapes):
            self.marks.append((style, path))
            self.legend |= {label: style} if label else {}


class Strip(Plot):
    """A plot over time, which is as wide as the page at any width."""

    macro = "strip"


@dataclass(frozen=True)
class Bar:
    """A table's row: a label, a bar from zero to `value`, and figures."""

    label: str
    value: float
    style: str
    figures: Sequence[str]
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Bars:
    macro: ClassVar[str] = "bars"
    axis: Axis
    headings: Sequence[str]
    rows: Sequence[Bar]
    longest: int | None = 60
    """A label is cut short after so many characters."""

    def extent(self, one: float, other: float = 0) -> str:
        """The CSS that places an element between two values."""
        start, end = sorted(self.axis.share(x if is_finite(x) else 0) for x in (one, other))
        return f"left:{start:.1%};width:{end - start:.1%}"


@dataclass(frozen=True)
class Table:
    macro: ClassVar[str] = "records"
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


class Figures(Table):
    """Each row is a name and its figures."""

    macro = "figures"


@dataclass(frozen=True)
class Marked:
    """A cell that stands out, in the colour of a CSS class."""

    text: str
    tone: str


@dataclass(frozen=True)
class Sheet(Table):
    """A table that is printed whole. Its first `texts` columns hold words, and the others figures."""

    macro = "sheet"
    texts: int = 1


class Chart(Protocol):
    macro: ClassVar[str]
    """The template macro that draws it."""


@dataclass(frozen=True)
class Card:
    """A titled chart. A wide one takes the whole line."""

    title: str
    note: str
    chart: Chart
    wide: bool = False


def exact_axis(values: Iterable[float | None]) -> Axis:
    """For bars, which need no ticks. It holds zero."""
    finite = [0, *(x for x in values if is_finite(x))]
    return Axis("", min(finite), max(finite) if any(finite) else 1, {})


def round_step(rough: float) -> float:
    """The next 1, 2 or 5 times a power of ten."""
    unit: float = 10.0 ** math.floor(math.log10(rough))
    return next(n * unit for n in (1, 2, 5, 10) if n * unit >= rough * (1 - 1e-9))


def is_finite(x: float | None) -> TypeGuard[float]:
    return x is not None and math.isfinite(x)


def figure(x: float | None, form: str) -> str:
    return format(x, form).replace("-", "\N{MINUS SIGN}") if is_finite(x) else "\N{EN DASH}"


def _short(x: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(x) < 1e13:
            return figure(x / size, ".6g") + suffix
    return figure(x + 0.0, ",.6g")


def _runs(points: Iterable[Sequence[float]]) -> list[list[Sequence[float]]]:
    return [list(run) for whole, run in groupby(points, lambda p: all(map(is_finite, p))) if whole]
