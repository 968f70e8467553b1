"""What a scorecard's settings may be, and what they mean for each column."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from dq_plugin.db.errors import SettingError
from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard.edges import typed
from dq_plugin.methods.scorecard.partition import SHAPES, Limits
from dq_plugin.training.data import TrainingData
from dq_plugin.training.settings import (
    BOOLEAN,
    NONE,
    TEXT,
    Allowed,
    list_of,
    mapping_to,
    number,
    one_of,
    whole,
)

MOST_CUTS, MOST_PAIRS = 200, 50

_NUMBERS = number() | list_of(number(), "a list of numbers")
_ANY = Allowed("", lambda x: True)
_COLUMNS = NONE | list_of(TEXT, "a list of columns") | replace(TEXT, wording="")
_TREND = one_of(*SHAPES)


def _names_model(x: object) -> bool:
    match x:
        case str(), version:
            return bool(whole(1).holds(version))
    return bool(TEXT.holds(x))


ALLOWED: Mapping[str, Allowed] = {
    "trend": _TREND | mapping_to(_TREND, "one of those for each column"),
    "min_bin_size": NONE | number(0, 0.5),
    "max_bins": whole(2),
    "special": NONE | _NUMBERS | mapping_to(_ANY, "a list for each column"),
    "cuts": NONE | mapping_to(_NUMBERS, "finite numbers for each column, as in {'age': [25, 60]}"),
    "order": NONE | mapping_to(list_of(_ANY, ""), "a list for each column, as in {'grade': ['A', 'B']}"),
    "groups": NONE
    | mapping_to(
        list_of(list_of(_ANY, ""), ""),
        "lists of levels for each column, as in {'purpose': [['car', 'boat']]}",
    ),
    "bins_from": NONE | Allowed("a model's name, or its name and a version", _names_model),
    "pairs": whole(0, MOST_PAIRS),
    "raw": _COLUMNS,
    "keep": _COLUMNS,
    "min_iv": number(0),
    "max_p_value": number(0, 1, above=True),
    "base_points": number(),
    "base_odds": number(0, above=True),
    "pdo": number(0, above=True),
}


@dataclass(frozen=True)
class ColumnSettings:
    """How one column is to be binned.

    Attributes:
        special, order: None leaves them to be found in the data.
        has_own_trend: Whether the trend was given for this column by name.
        is_inherited: Whether its cuts or groups are those of an earlier card.
        seeks_codes: Whether codes that the data show are added to the `special` values of that card.
    """

    trend: str
    has_own_trend: bool
    min_bin_size: float | None
    max_bins: int
    special: Sequence[Any] | None
    cuts: Sequence[float] | None
    order: Sequence[Any] | None
    groups: Sequence[Sequence[Any]]
    raw: bool
    keep: bool
    is_inherited: bool = False
    seeks_codes: bool = False

    def limits(self, rows: float) -> Limits:
        """By default a bin needs 0.5% of the rows, and 20 rows unless that is over 5% of them."""
        smallest = max(0.005 * rows, min(20, 0.05 * rows))
        if self.min_bin_size is not None:
            smallest = self.min_bin_size * rows
        return Limits(self.trend, smallest, self.max_bins)


def column_settings(data: TrainingData, settings: Mapping[str, Any]) -> dict[Input, ColumnSettings]:
    """The settings of each input."""
    numbers = [column.name for column in data.inputs if not column.categorical]
    trend, special = settings["trend"], settings["special"]
    trends = _by_column(data, "trend", trend) if isinstance(trend, Mapping) else {}
    if not isinstance(special, Mapping):
        special = {} if special is None else dict.fromkeys(numbers, special)
    specials = _by_column(data, "special", special)
    cuts, orders, groups = (
        _by_column(data, name, settings[name] or {}) for name in ("cuts", "order", "groups")
    )
    raw, keep = (_by_column(data, name, dict.fromkeys(as_list(settings[name]))) for name in ("raw", "keep"))

    found = {}
    for column in data.inputs:
        name, subject = column.name, f'Column "{column.name}"'
        if column.categorical and (name in raw or name in cuts):
            raise SettingError(f"{subject} holds categories, so it cannot be raw or have cuts. Try groups=.")
        if not column.categorical and (name in orders or name in groups):
            raise SettingError(
                f"{subject} holds numbers, which have no order or groups. For codes, use --categorical."
            )
        if name in orders and name in groups:
            raise SettingError(
                f"{subject} has both an order and groups. Take it out of one of those settings."
            )
        if name in raw and name in cuts:
            raise SettingError(f"{subject} is both raw and cut. Take it out of one of those settings.")
        found[column] = ColumnSettings(
            trend=trends.get(name, "auto") if isinstance(trend, Mapping) else trend,
            has_own_trend=name in trends,
            min_bin_size=settings["min_bin_size"],
            max_bins=int(settings["max_bins"]),
            special=_values(column, "special", specials[name]) if name in specials else None,
            cuts=sorted(_values(column, "cuts", cuts[name])) if name in cuts else None,
            order=_values(column, "order", orders[name]) if name in orders else None,
            groups=[_values(column, "groups", each) for each in groups.get(name, ()) if each],
            raw=name in raw,
            keep=name in keep,
        )
        _require_one_bin_each(column, found[column])
    return found


def _require_one_bin_each(column: Input, settings: ColumnSettings) -> None:
    for level, times in Counter(chain(settings.special or (), *settings.groups)).items():
        if times > 1:
            raise SettingError(
                f'Column "{column.name}" has {column.label(level)!r} twice in groups and special. Keep one.'
            )


def _by_column(data: TrainingData, setting: str, given: Mapping[Any, Any]) -> dict[str, Any]:
    names = {column.name.lower(): column.name for column in data.inputs}
    reasons = {name.lower(): reason for name, reason in data.left_out.items()}
    for name in given:
        if (key := str(name).lower()) not in names:
            cause = f"is left out ({reasons[key]})" if key in reasons else "is not among the features"
            raise SettingError(f'{setting} names column "{name}", which {cause}. Check it, and --features.')
    return {names[str(name).lower()]: value for name, value in given.items()}


def _values(column: Input, setting: str, given: object) -> list[Any]:
    """Distinct values of a column, as a graph sees them."""
    values = as_list(given)
    if len(values) > MOST_CUTS:
        raise SettingError(f'{setting} for column "{column.name}" is over the limit of {MOST_CUTS} values.')
    if column.is_text:
        return list(dict.fromkeys(map(str, values)))
    for value in values:
        if not (number() | BOOLEAN).holds(value):
            raise SettingError(f'{setting} for column "{column.name}" must be finite numbers, not {value!r}.')
    return list(dict.fromkeys(float(typed(column, float(value))) for value in values))


def as_list(given: object) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
