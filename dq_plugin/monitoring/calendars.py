"""Sort times into the classes of a calendar: the hour, the weekday, the month's end and so on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dq_plugin.db.errors import SettingError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Dates = NDArray[np.datetime64]

MINUTE = 60_000_000
DAY = 1440 * MINUTE
WEEK = 7 * DAY
YEAR = 31_556_952_000_000
MONTH = YEAR // 12
SUNDAY, HOLIDAY = 6, 7
WEEKLY = ("weekday", "whole weekday")


@dataclass(frozen=True)
class Calendar:
    """For a series with this `step`. Times are microseconds since 1970 on the wall clock.

    `holidays` is a country's code, with an optional subdivision: "US" or "DE-BY".
    """

    step: int
    holidays: str | None = None

    @property
    def day(self) -> int:
        """Steps in a day, and 1 for longer steps."""
        return max(round(DAY / self.step), 1)

    @property
    def terms(self) -> Sequence[tuple[str, ...]]:
        """The effects that this step can show. Those of one tuple are alternatives."""
        if self.step >= WEEK:
            return [("month end",), ("month",), ("working days",)][self.step >= MONTH :]
        # A few weeks are too few to learn each minute of the week, but enough for the level of each day.
        cycles = [("hour", "weekday"), ("whole weekday",)] if self.step < DAY else [("weekday",)]
        return [*cycles, ("month end", "working month end"), ("month",)]

    def classes(self, term: str, times: Ints) -> tuple[Ints, int]:
        """Each time's class under a term, and how many classes the term has."""
        dates, hour = as_dates(times), times % DAY * self.day // DAY
        month, after = dates.astype("M8[M]"), as_dates(times + max(self.step, DAY))
        if term == "hour":
            return hour, self.day
        if term in WEEKLY:
            weekday = np.where(np.isin(dates, self.days_off(dates)), HOLIDAY, (times // DAY + 3) % 7)
            parts = self.day if term == "weekday" else 1
            return weekday * parts + hour % parts, (HOLIDAY + 1) * parts
        if term == "month":
            return month.astype(np.int64) % 12, 12
        if self.step >= WEEK and term == "month end":
            return (after.astype("M8[M]") > month).astype(np.int64), 2
        days = np.busdaycalendar("1" * 7) if term == "month end" else self._working_days(dates)
        if term == "working days":
            if self.step >= MONTH:  # A month's figure may bear any of its dates.
                dates, after = month.astype("M8[D]"), (month + self.step // MONTH).astype("M8[D]")
            return np.busday_count(dates, after, busdaycal=days), self.step // DAY + 1
        since, left = (abs(np.busday_count(*ends, busdaycal=days)) for ends in _month_ends(dates))
        near = np.select([left == 1, left == 2, since == 0], [1, 2, 3])
        return near * np.is_busday(dates, busdaycal=days), 4

    def rounds(self, term: str, times: Ints) -> Ints:
        """The number of the day, week, month or year in which a term's classes come round."""
        if term in ("hour", *WEEKLY):
            return times // DAY if term == "hour" else (times + 3 * DAY) // WEEK
        return as_dates(times).astype("M8[M]").astype(np.int64) // (1 if "end" in term else 12)

    def days_off(self, dates: Dates) -> Dates:
        """The public holidays in the years of these dates."""
        years = np.unique(dates.astype("M8[Y]")).astype(int) + 1970 if self.holidays else []
        return np.array([day for year in years for day in holidays_of(self.holidays, int(year))], "M8[D]")

    def _working_days(self, dates: Dates) -> np.busdaycalendar:
        return np.busdaycalendar(holidays=self.days_off(dates))


def as_dates(times: Ints) -> Dates:
    return (times // DAY).astype("M8[D]")


@cache
def holidays_of(place: str, year: int) -> list[object]:
    import holidays

    country, _, part = place.partition("-")
    try:
        return list(holidays.country_holidays(country, part or None, year))
    except NotImplementedError as error:
        raise SettingError(f'No holidays are known for "{place}". Give a code like US or DE-BY.') from error


def _month_ends(dates: Dates) -> list[tuple[Dates, Dates]]:
    month = dates.astype("M8[M]")
    return [(month.astype("M8[D]"), dates), (dates, (month + 1).astype("M8[D]"))]
