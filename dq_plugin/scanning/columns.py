"""A scanned column: its SQL forms, its cells in the sample, and what the rules have learned of it so far."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dq_plugin.db.quoting import shown
from dq_plugin.db.types import is_number, is_text
from dq_plugin.loading.markers import is_one_of
from dq_plugin.profiling import ColumnProfile
from dq_plugin.scanning.readings import Reading, converted

BLANK, UNKNOWN = -1, -2
"""The codes of a blank cell, and of a wrong one whose right value is not known."""
_CALENDAR = re.compile(
    "(?i)(year|month|quarter|week|period|vintage|cohort|batch|yyyy)(?!s|ly)|(^|_)(yr|fy|qtr|mon|ym|file|run)($|_)"
)


def is_written(text: str) -> str:
    """SQL for whether a text holds more than spaces. trim() would read all of it, at 30 times the cost."""
    return rf"regexp_matches({text}, '\P{{Zs}}')"


@dataclass(eq=False)
class Column:
    """The kinds of rule read it in turn, and each may mend it for the next.

    Attributes:
        texts, raw: The distinct texts, and each sampled row's position among them, or BLANK.
        counts: The rows of each text, commonest first. They are of the whole table, where that is affordable.
        family: "number" or "date" if the cells are or can be read as such, and otherwise "text".
        mended: The texts that a rule has found wrong, with the right one: "" for blank, None if not known.
        absent: Texts that honestly mean "no value" among numbers or dates, as 9999-12-31 for an open end.
        is_derived: Whether a rule has found that other columns determine it.
        has_parent: Whether another table lists its values.
    """

    profile: ColumnProfile
    texts: list[str]
    raw: np.ndarray
    has_empty: bool
    counts: dict[str, int] = field(default_factory=dict)
    reading: Reading | None = None
    converted: np.ndarray = field(default_factory=lambda: np.empty(0))
    mended: dict[str, str | None] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)
    is_derived: bool = False
    has_parent: bool = False

    @property
    def name(self) -> str:
        return self.profile.name

    @property
    def role(self) -> str:
        return self.profile.role

    @property
    def holds_text(self) -> bool:
        return is_text(self.profile.type)

    @property
    def family(self) -> str:
        if self.reading:
            return self.reading.family
        if self.profile.type.startswith(("DATE", "TIMESTAMP")):
            return "date"
        return "number" if is_number(self.profile.type) else "text"

    @property
    def is_amount(self) -> bool:
        return self.family == "number" and self.role == "amount"

    @property
    def follows_calendar(self) -> bool:
        """Whether its values go on with time, so that next month honestly brings new ones."""
        return self.family == "date" or bool(_CALENDAR.search(self.name))

    @property
    def is_identifier(self) -> bool:
        """Names and titles may be nearly unique too, but have no digits."""
        return self.role == "key" and all(any(map(str.isdigit, text)) for text in self.texts[:20])

    @property
    def sql(self) -> str:
        """The cell, or NULL if it is blank: NaN, or a text of nothing but spaces."""
        name = shown(self.name)
        if not self.has_empty:
            return name
        return (
            f"CASE WHEN trim({name}) <> '' THEN {name} END" if self.holds_text else f"nullif({name}, 'nan')"
        )

    @property
    def text(self) -> str:
        return self.sql if self.profile.type == "VARCHAR" else f"{self.sql}::VARCHAR"

    @property
    def value(self) -> str:
        """SQL for the cell as a number or a date."""
        value = converted(self.reading.parser, shown(self.name)) if self.reading else self.sql
        return f"CASE WHEN NOT {is_one_of(self.text, self.absent)} THEN {value} END" if self.absent else value

    @property
    def day(self) -> str:
        """SQL for a date's day."""
        return self.value if self.profile.type == "DATE" else f"({self.value})::DATE"

    @cached_property
    def codes(self) -> np.ndarray:
        """`raw`, with each wrong text mended."""
        places = {text: i for i, text in enumerate(self.texts)} if self.mended else {}
        recoded = np.append(np.arange(len(self.texts)), BLANK)
        for text in self.mended.keys() & places.keys():
            right = self.mended[text]
            recoded[places[text]] = BLANK if right == "" else places.get(right or "", UNKNOWN)
        return np.asarray(recoded[self.raw])

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each sampled row's number, or its date in days since 1970. A blank or wrong cell is NaN."""
        return np.asarray(np.append(self.converted, [np.nan, np.nan])[self.codes])

    @cached_property
    def _steps(self) -> np.ndarray:
        return np.unique(self.converted, return_inverse=True)[1]

    def ranks(self, rows: np.ndarray) -> np.ndarray:
        """For some sampled rows that have a number, how many of them have a smaller one."""
        steps = self._steps[self.codes[rows]]
        sizes = np.bincount(steps)
        return np.asarray((np.cumsum(sizes) - sizes)[steps])

    @property
    def logs(self) -> np.ndarray:
        """The logarithms of `numbers`, and NaN for those that are not positive."""
        return np.asarray(np.log(np.where(self.numbers > 0, self.numbers, np.nan)))

    def mend(self, wrong: Mapping[str, str | None]) -> None:
        """Let the later kinds see past these texts. An earlier suggestion stays."""
        self.mended |= {text: right for text, right in wrong.items() if self.mended.get(text) is None}
        for each in ("codes", "numbers"):
            self.__dict__.pop(each, None)

    def trusted(self) -> dict[str, int]:
        """`counts`, without the wrong texts."""
        counts = self.counts.copy()
        for text in self.mended:
            counts.pop(text, None)
        return counts
