"""Check settings against a table of what each may be.

>>> check({"trees": 0}, {"trees": whole(1, 1000)})
Traceback (most recent call last):
dq_plugin.db.errors.SettingError: trees must be a whole number from 1 to 1,000, not 0.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from dq_plugin.db.errors import SettingError


@dataclass(frozen=True)
class Allowed:
    """The values that a setting may have. `wording` completes "it must be ..."."""

    wording: str
    holds: Callable[[Any], object]

    def __or__(self, other: "Allowed") -> "Allowed":
        wording = " or ".join(filter(None, [self.wording, other.wording]))
        return Allowed(wording, lambda x: self.holds(x) or other.holds(x))


NONE = Allowed("", lambda x: x is None)
BOOLEAN = Allowed("true or false", lambda x: _is_plain(x) and x in (True, False))
TEXT = Allowed("text", lambda x: isinstance(x, str) and x.strip())


def check(settings: Mapping[str, Any], allowed: Mapping[str, Allowed], prefix: str = "") -> None:
    """Refuse the first setting that has a value which is not allowed. `prefix` goes before its name."""
    for name, each in allowed.items():
        if name in settings and not each.holds(settings[name]):
            raise SettingError(f"{prefix}{name} must be {each.wording}, not {settings[name]!r}.")


def whole(low: int, high: float = math.inf) -> Allowed:
    """Python's and numpy's integers, and a float such as JSON's 1e5."""
    span = number(low, high)
    return Allowed(
        span.wording.replace("number", "whole number"),
        lambda x: span.holds(x) and (isinstance(x, Integral) or x == int(x)),
    )


def number(
    low: float = -math.inf, high: float = math.inf, *, above: bool = False, below: bool = False
) -> Allowed:
    """A finite number in a range. `above` and `below` leave out its ends."""
    wording = "a number"
    if low > -math.inf:
        wording += (
            f" above {low:,}" if above else f" from {low:,}" if high < math.inf else f", {low:,} or more"
        )
    if high < math.inf:
        wording += f" and below {high:,}" if below else f" and at most {high:,}" if above else f" to {high:,}"

    def holds(x: Any) -> bool:
        if isinstance(x, bool) or not isinstance(x, Real) or not math.isfinite(x):
            return False
        return low <= float(x) <= high and not (above and x == low) and not (below and x == high)

    return Allowed(wording, holds)


def one_of(*choices: str) -> Allowed:
    return Allowed(f"one of {', '.join(choices)}", lambda x: isinstance(x, str) and x in choices)


def list_of(item: Allowed, wording: str) -> Allowed:
    """A list, tuple, set or array. A generator is none, as checking it would use it up."""
    return Allowed(wording, lambda x: _is_list(x) and all(map(item.holds, x)))


def mapping_to(item: Allowed, wording: str) -> Allowed:
    return Allowed(wording, lambda x: isinstance(x, Mapping) and all(map(item.holds, x.values())))


def plain(x: Any) -> Any:
    """A setting in Python's own numbers, lists and dicts, which JSON can hold."""
    if isinstance(x, Mapping):
        return {plain(key): plain(each) for key, each in x.items()}
    # numpy's numbers are known by their method, so that an audit need not load numpy.
    return [plain(each) for each in x] if _is_list(x) else x.item() if hasattr(x, "item") else x


def _is_list(x: Any) -> bool:
    return isinstance(x, Collection) and not isinstance(x, str | bytes | Mapping)


def _is_plain(x: Any) -> bool:
    return isinstance(x, str) or not isinstance(x, Iterable)
