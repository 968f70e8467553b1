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
        ends = [(f"{period} end", f"working {period} end") for period in ("month", "quarter")]
        return [
            *cycles,
            *ends,
            *[("day after a holiday",)] * bool(self.holidays),
            ("day of the month",),
            ("month",),
        ]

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
        if term == "day of the month":
            return (dates - month).astype(np.int64), 31
        if self.step >= WEEK and term == "month end":
            return (after.astype("M8[M]") > month).astype(np.int64), 2
        is_plain = term in ("month end", "quarter end")
        days = np.busdaycalendar("1" * 7) if is_plain else np.busdaycalendar(holidays=self.days_off(dates))
        if term == "day after a holiday":
            is_after = ~np.is_busday(np.busday_offset(dates, -1, "forward"), busdaycal=days)
            return (is_after & np.is_busday(dates, busdaycal=days)).astype(np.int64), 2
        if term == "working days":
            if self.step >= MONTH:  # A month's figure may bear any of its dates.
                dates, after = month.astype("M8[D]"), (month + self.step // MONTH).astype("M8[D]")
            return np.busday_count(dates, after, busdaycal=days), self.step // DAY + 1
        first = month - month.astype(np.int64) % (months := _months(term))
        since = np.busday_count(first.astype("M8[D]"), dates, busdaycal=days)
        left = np.busday_count(dates, (first + months).astype("M8[D]"), busdaycal=days)
        near = np.select([left == 1, left == 2, since == 0], [1, 2, 3])
        return near * np.is_busday(dates, busdaycal=days), 4

    def rounds(self, term: str, times: Ints) -> Ints:
        """The number of the day, week, month, quarter or year in which a term's classes come round."""
        if term in ("hour", *WEEKLY):
            return times // DAY if term == "hour" else (times + 3 * DAY) // WEEK
        return as_dates(times).astype("M8[M]").astype(np.int64) // _months(term)

    def days_off(self, dates: Dates) -> Dates:
        """The public holidays in the years of these dates, and of the week before them."""
        years = (
            np.unique(np.append(dates, dates - 7).astype("M8[Y]")).astype(int) + 1970 if self.holidays else []
        )
        return np.array([day for year in years for day in holidays_of(self.holidays, int(year))], "M8[D]")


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


def _months(term: str) -> int:
    """In how many a term's classes come round."""
    return 12 if term in ("month", "working days") else 3 if "quarter" in term else 1
