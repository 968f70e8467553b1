"""Numbers that stand for "not known" or "does not apply": 999999, -7, or 98 in a count.

A scan flags them, and a scorecard gives each a bin. Such a number is one of the customary codes, and lies
apart from the column's other values.
"""

import numpy as np
from numpy.typing import NDArray

_NINES = [f"{'9' * n}{last}" for n in range(3, 16) for last in ("", *"012345678")]
_FRACTIONS = [f"{'9' * n}.{'9' * decimals}" for n in range(4, 13) for decimals in range(1, 7)]
_LARGE = np.array(
    [*range(96, 100), *range(995, 999), *_NINES, *_FRACTIONS, *("8" * n for n in range(3, 16))], np.float64
)
_CODES = np.unique(np.r_[_LARGE, -_LARGE, -9:0, 2**15 - 1, 2**16 - 1, 2**31 - 1])
_PRICE_LIKE = np.array([sign * x for sign in (1, -1) for x in (99.9, 99.99, 999.9, 999.99)])
_PRICES = 0.3
"""Those are prices where this share of the other values end in .90 to .99. By chance a tenth do."""
_FULL_BYTE, _FEWEST_COUNTS = 255, 3
"""It is a code only among whole numbers, and so many different ones: beside 0 alone it means "on"."""

_FEWEST_OTHERS = 10
_APART = 2
"""A placeholder lies so many times as far from the median as any other value on its side."""
_WILD = 0.002
"""The share of the other values that may be mistakes as far out."""
_NEAR_ROWS, _NEAR_SHARE = 5, 0.1
"""So many other values may come near a placeholder, or this share of its own rows."""

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def lie_apart(values: Floats, rows: NDArray[np.intp], likely: Mask) -> Mask:
    """Which of the `likely` values are far from all the others. `rows` has the count of each value."""
    if (others := _others(values, rows, likely)) is None:
        return np.zeros(len(values), bool)
    return np.asarray(likely & _is_far(values, others))


def placeholders(values: Floats, rows: NDArray[np.intp]) -> Mask:
    """Which of a column's numbers are placeholders. `rows` has the count of each.

    >>> counts = np.array([-8, -7, 0, 1, 2, 3, 98.0])
    >>> counts[placeholders(counts, np.full(7, 20))].tolist()
    [-8.0, -7.0, 98.0]
    """
    likely = _CODES.take(_CODES.searchsorted(values), mode="clip") == values
    likely |= _are_short_codes(values, rows, ~likely & np.isfinite(values))
    if (others := _others(values, rows, likely)) is None:
        return np.zeros(len(values), bool)
    # 999 is a price where others come near it, and -9 a temperature beside other negative numbers.
    near = len(others) - others.searchsorted(values / _APART)
    is_alone = np.where(values < 0, values < -9, near <= np.maximum(_NEAR_ROWS, _NEAR_SHARE * rows))
    found: Mask = likely & is_alone & _is_far(values, others)
    if likely[values < 0].all() and _are_codes(values[values < 0], rows[values < 0], others):
        found |= values < 0
    return found


def _are_short_codes(values: Floats, rows: NDArray[np.intp], ordinary: Mask) -> Mask:
    """999.99 and 255 are also common as honest values, so the column's `ordinary` values must allow them."""
    price_like, full = np.isin(values, _PRICE_LIKE), values == _FULL_BYTE
    rest = ordinary & ~price_like & ~full
    cents = (abs(values[rest]) % 1).round(6)
    are_prices = rows[rest][cents >= 0.9].sum() >= _PRICES * rows[rest].sum()
    are_counts = len(cents) >= _FEWEST_COUNTS and not cents.any()
    return np.asarray(price_like & ~are_prices | full & are_counts)


def _others(values: Floats, rows: NDArray[np.intp], likely: Mask) -> Floats | None:
    """The other values in order, one for each row, or None if there is nothing to judge or to judge by."""
    if not likely.any():
        return None
    others = np.sort(np.repeat(values, rows * (np.isfinite(values) & ~likely)))
    return others if len(others) >= _FEWEST_OTHERS else None


def _is_far(values: Floats, others: Floats) -> Mask:
    middle = np.median(others)
    low, high = np.quantile(others, [_WILD, 1 - _WILD], method="inverted_cdf")
    return np.asarray(abs(values - middle) > _APART * max(high - middle, middle - low))


def _are_codes(negatives: Floats, rows: NDArray[np.intp], others: Floats) -> bool:
    """Whether the only negative numbers of a column are codes, rather than a scale's end or a thin tail."""
    if len(negatives) < 2:
        # -1, 0 and 1 are a scale.
        return bool(np.quantile(others, 1 - _WILD, method="inverted_cdf") > 1 or np.ptp(others) < 1)
    second, first = np.sort(negatives)[-2:]
    return bool(first - second != others[0] - first and rows.mean() >= _NEAR_ROWS)
