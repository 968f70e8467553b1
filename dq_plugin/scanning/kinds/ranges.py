"""Amounts and dates that lie apart from all the others."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import Rule, cell_rule
from dq_plugin.scanning.table import Table
from dq_plugin.scanning.tails import LEAST_ROWS, Fence, fences, rounded, tiny_fence

_CONFIDENCE = 0.8
_RARE = 0.005
"""Negative amounts, or zeros, in no more than this share of the rows are mistakes, not refunds or waivers."""
_MOST_SHARE = 0.2
"""Four times what a sample's limit leaves out at most."""
_LISTED_VALUES = 10
"""So few values, each in so many rows, are a list."""
_BEYOND = {"low": "<", "high": ">"}
_YEAR = 366
_EPOCH = date(1970, 1, 1).toordinal()
_NEAR_ZERO = 0.02
"""The quantile of the positive values that counts as near zero."""
_IN_STEP = 0.8
"""The rank correlation with a date or a key from which a number grows with time, as invoice numbers do."""


def learn(table: Table) -> Iterator[Rule]:
    for column in [*table.amounts(), *table.dates()]:
        values = column.numbers[np.isfinite(column.numbers)]
        # A few values that all repeat are a list, such as terms of payment.
        is_list = (
            len(column.counts) <= _LISTED_VALUES
            and min(column.trusted().values(), default=0) >= _LISTED_VALUES
        )
        if len(values) < LEAST_ROWS or (is_list and column.is_amount and fences(values)[1].is_crossed):
            continue
        low, high = fences(values, table.unsampled)
        limits, words = (_of_amount if column.is_amount else _of_date)(values, low, high)
        if column.is_amount and not high.is_crossed and (column.follows_calendar or _grows(column, table)):
            limits[1], words[1] = np.inf, None
        bounds = {name: each for name, each in zip(("low", "high"), words, strict=True) if each}
        if not bounds:
            continue
        beyond = (column.converted < limits[0]) | (column.converted > limits[1])
        column.mend(dict.fromkeys(column.texts[i] for i in np.flatnonzero(beyond)))
        span = " ".join(
            f"{'from' if name == 'low' else 'up to'} {said}" for name, (_, said) in bounds.items()
        )
        value = column.value if column.is_amount else column.day
        yield cell_rule(
            "range",
            column,
            f"is in the range {span}",
            f"is far outside its usual range, {span}",
            _CONFIDENCE,
            where=" OR ".join(f"{value} {_BEYOND[name]} {sql}" for name, (sql, _) in bounds.items()),
            macro=("dq_range", value, *(f"{name} := {sql}" for name, (sql, _) in bounds.items())),
            most_share=_MOST_SHARE,
            has_kinds=column.is_amount,
        )


def _grows(column: Column, table: Table) -> bool:
    for clock in (x for x in table.columns if x.family == "date" or (x.family, x.role) == ("number", "key")):
        known = np.isfinite(column.numbers) & np.isfinite(clock.numbers)
        ranks = np.array([column.ranks(known), clock.ranks(known)])
        if known.sum() >= LEAST_ROWS and ranks.any(axis=1).all() and np.min(np.corrcoef(ranks)) >= _IN_STEP:
            return True
    return False


Bound = tuple[str, str] | None
"""A limit in SQL and in words."""


def _of_amount(values: np.ndarray, low: Fence, high: Fence) -> tuple[list[float], list[Bound]]:
    middle = float(np.median(values))
    tiny = tiny_fence(values)
    limits = [rounded(each.at, middle) for each in (low, high)]
    if tiny:
        limits[0] = float(f"{tiny:.2g}")
    if np.mean(values == 0) > _RARE:
        limits[0] = min(limits[0], 0)
    # Values that merely cross zero, as temperatures do, are no larger below it than they are near it above.
    negative, positive = -values[values < 0], values[values > 0]
    if len(negative) <= max(_RARE * len(values), 1) and len(positive):
        is_crossing = len(negative) and np.median(negative) < np.quantile(positive, _NEAR_ZERO)
        limits[0] = limits[0] if is_crossing else max(limits[0], 0)
    return limits, [(f"{x:.15g}", f"{x:,.15g}") if np.isfinite(x) else None for x in limits]


def _of_date(values: np.ndarray, low: Fence, high: Fence) -> tuple[list[float], list[Bound]]:
    """Dates go on, so unless a gap ends them in the past, the limit moves with the calendar."""
    today = date.today().toordinal() - _EPOCH
    first = low.at if low.is_crossed else min(low.at, values.min() - _YEAR)
    first = min(first, np.quantile(values, 0.05) - _YEAR / 2)
    if np.isfinite(first):
        # The start of a month tells nothing of the earliest row.
        first = float(
            np.datetime64(int(first), "D").astype("datetime64[M]").astype("datetime64[D]").astype(int)
        )
    last = max(high.at, np.quantile(values, 0.95) + _YEAR / 2)
    if high.is_crossed and last < today:
        return [first, last], [_day(first), _day(last)]
    if np.mean(values > today + _YEAR) <= _RARE:
        last = today
    if not np.isfinite(last) or last - today > 100 * _YEAR:
        return [first, np.inf], [_day(first), None]
    ahead = int(max(last - today, _YEAR))
    return [first, today + ahead], [_day(first), (f"current_date + {ahead}", f"{ahead:,} days from today")]


def _day(days: float) -> Bound:
    if days + _EPOCH < 1:
        return None
    day = date.fromordinal(int(days) + _EPOCH).isoformat()
    return f"DATE {literal(day)}", day
