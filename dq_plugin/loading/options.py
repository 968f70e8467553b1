"""What a user can say about a file that the file does not say itself."""

import re
from dataclasses import dataclass

from dq_plugin.db.errors import SettingError

_DATE_FORMAT = re.compile("[^%]*(%-?[aAbBdfHIjmMpSyYz][^%]*)+")


@dataclass(frozen=True)
class Options:
    """The reading settings of `load`, which describes each."""

    encoding: str = "utf-8"
    sheet: str | None = None
    separator: str | None = None
    header: int | None = None
    footer: int | None = None
    decimal: str | None = None
    date_format: str | None = None
    text: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise SettingError(
                f"--encoding {self.encoding} is unknown. Common ones are cp1252, cp1251 and utf-16."
            ) from None
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise SettingError(f"--separator must be one character, not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise SettingError(f"--decimal must be . or , and not {self.decimal!r}.")
        if self.date_format is not None and not _DATE_FORMAT.fullmatch(self.date_format):
            raise SettingError(f"--date-format takes a pattern such as %d/%m/%Y, not {self.date_format!r}.")
        if min(self.header or 0, self.footer or 0) < 0:
            raise SettingError("--header and --footer count rows, so they cannot be negative.")
