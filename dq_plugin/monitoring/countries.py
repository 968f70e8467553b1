"""Tell from a table's quiet days whose public holidays it keeps."""

from collections.abc import Sequence

import holidays
import numpy as np
import pandas as pd

from dq_plugin.monitoring.calendars import DAY, Calendar, as_dates
from dq_plugin.monitoring.grid import Grid, Points

QUIET = 6.0
"""A quiet day is so many median errors below its weekday's level: four standard deviations."""

FEWEST_DAYS = 4
"""Fewer quiet days could be some country's holidays by chance."""

OVERLAP = 0.4
"""Of the days that are quiet or holidays, this share must be both. Few firms keep every holiday."""


def guess_holidays(series: Sequence[tuple[Grid, Points]]) -> str | None:
    """The country whose holidays are most like the quiet days from Monday to Friday, if any is like them."""
    daily = [
        pd.Series(abs(own.values), grid.wall(own.slots) // DAY) for grid, own in series if grid.step <= DAY
    ]
    if not daily:
        return None
    totals = pd.concat(daily).groupby(level=0).sum()
    totals = totals.reindex(range(totals.index[0], totals.index[-1] + 1), fill_value=0)
    dates = as_dates(totals.index.to_numpy() * DAY)
    usual = totals.groupby(totals.index % 7).transform(lambda own: own.rolling(9, 1, center=True).median())
    dates, changes = dates[np.is_busday(dates)], (totals / usual - 1)[np.is_busday(dates)]
    is_quiet = (changes < -QUIET * changes.abs().median()).to_numpy()
    if is_quiet.sum() < FEWEST_DAYS:
        return None

    def overlap(country: str) -> float:
        is_holiday = np.isin(dates, Calendar(DAY, country).days_off(dates))
        return float((is_holiday & is_quiet).sum() / (is_holiday | is_quiet).sum())

    # Backwards, so that the US comes before the territories that share its holidays.
    best = max(sorted(holidays.list_supported_countries(include_aliases=False), reverse=True), key=overlap)
    return best if overlap(best) >= OVERLAP else None
