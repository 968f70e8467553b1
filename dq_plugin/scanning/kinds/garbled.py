"""Text that was read in the wrong encoding, or holds characters that cannot be seen."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.rules import Rule, cell_rule, suggestions
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.9
_INVISIBLE = "\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\ufeff"
_GARBLED = (
    f"[\ufffd{_INVISIBLE}]"
    # UTF-8 that was read as Windows-1252: Ã© for é.
    "|[\xc2-\xc5\xd0\xd1][\xa1-\xbf\u0152-\u0192\u2013-\u2122]|\xe2\u20ac"
    # An accent that forms no letter with what it stands on.
    "|[ -~][\u0316-\u0322\u0324-\u036f]"
)


def learn(table: Table) -> Iterator[Rule]:
    for column in table.text_columns():
        odd = (text for text in column.counts if not (text.isascii() and text.isprintable()))
        wrong = {text: _restored(text) for text in odd if _is_garbled(text)}
        if wrong:
            column.mend(wrong)
            yield cell_rule(
                "garbled text",
                column,
                "has no garbled characters",
                "has garbled or invisible characters",
                _CONFIDENCE,
                where=f"regexp_matches(nfc_normalize({column.text}), {literal(_escaped(_GARBLED))})",
                lookup=suggestions(column, wrong),
            )


def _is_garbled(text: str) -> bool:
    return bool(re.search(_GARBLED, unicodedata.normalize("NFC", text)))


def _restored(text: str) -> str | None:
    with suppress(UnicodeError):
        text = text.encode("cp1252").decode()
    text = re.sub(f"[{_INVISIBLE}]", "", text)
    return None if _is_garbled(text) else text


def _escaped(pattern: str) -> str:
    return "".join(x if x.isascii() and x.isprintable() else f"\\x{{{ord(x):X}}}" for x in pattern)
