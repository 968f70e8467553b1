"""What a user can say about a file that the file does not say itself."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from dq_plugin.db.errors import SettingError
from dq_plugin.db.wording import did_you_mean
from dq_plugin.training.settings import BOOLEAN, NONE, TEXT, Allowed, check, list_of, one_of, whole

_DATE_FORMAT = "[^%]*(%(-[dHIjmMSy]|[aAbBdfHIjmMpSyYz])[^%]*)+"


@dataclass(frozen=True)
class Options:
    """The reading settings of `load`, which describes each."""

    encoding: str = "utf-8"
    sheet: str | None = None
    separator: str | None = None
    header: int | None = None
    footer: int | None = None
    decimal: str | None = None
    date_format: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    null: tuple[str, ...] | None = None
    totals: str | None = None
    multiline: bool = False

    def __post_init__(self) -> None:
        check({name.replace("_", "-"): value for name, value in vars(self).items()}, _ALLOWED, "--")
        for name in ("header", "footer"):
            if (rows := getattr(self, name)) is not None:
                object.__setattr__(self, name, int(rows))

    @property
    def keeps_totals(self) -> bool:
        """Whether totals are not even looked for."""
        return self.totals == "keep" or (self.totals is None and self.footer == 0)


def spelt(given: Iterable[str], known: Iterable[str], flag: str) -> list[str]:
    """The columns' own spellings of the names that a flag gives."""
    spellings = {name.lower(): name for name in known}
    for name in given:
        if name.lower() not in spellings:
            raise SettingError(f'{flag} names "{name}", which is no column. {did_you_mean(name, known)}')
    return [spellings[name.lower()] for name in given]


def _is_encoding(name: str) -> bool:
    try:
        "".encode(name)
    except (LookupError, TypeError):
        return False
    return True


def _matching(pattern: str, wording: str = "") -> Allowed:
    return Allowed(wording, lambda x: isinstance(x, str) and re.fullmatch(pattern, x))


_ALLOWED = {
    "encoding": Allowed("one that Python knows, such as cp1252, cp1251 or utf-16", _is_encoding),
    "sheet": TEXT | NONE,
    "separator": _matching('[^"\r\n]', "one character") | NONE,
    "header": whole(0) | NONE,
    "footer": whole(0) | NONE,
    "totals": one_of("drop", "keep") | NONE,
    "multiline": BOOLEAN,
    "decimal": _matching("[.,]", '"." or ","') | NONE,
    "date-format": list_of(_matching(_DATE_FORMAT), "a pattern such as %d/%m/%Y"),
    "text": list_of(TEXT, "names of columns"),
    "null": NONE | list_of(_matching("(?s).*"), "text, such as NA or '-999'"),
}
