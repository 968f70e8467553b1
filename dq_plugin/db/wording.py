"""Phrases that messages share."""

import difflib
import re
from collections.abc import Iterable

_MOST_LISTED = 12
_LONGEST_CAUSE = 500
_PREFIX = re.compile(r"^(\[ONNXRuntimeError\] : \d+ : \w+ : |([A-Z]\w* )*Error: )+")
_INTERNAL_TABLE = re.compile(r"Table with name (_dq_\w+) does not exist.*")
_SECRET = re.compile(
    r"""(?i)(:/+[^\s:/@]*:)\S*(?=@)|(\b(?:password|pwd|token|secret|sig|signature)\s*=\s*)[^\s&;"]+"""
)


def counted(n: int, noun: str) -> str:
    """A number and its noun: `1 row`, `1,200 rows`."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(names: Iterable[str], most: int = _MOST_LISTED) -> str:
    """The first of some names.

    >>> listed("abcd", 2)
    'a, b and 2 more'
    """
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def printable(text: str) -> str:
    r"""Text with its control characters spelt out, so that they do not act on a terminal.

    >>> print(printable("a\x1b[2J"))
    a\x1b[2J
    """
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A hint for a name that was not found. By default it falls back on listing the known ones.

    >>> did_you_mean("incme", ["age", "Income"])
    'Did you mean "Income"?'
    """
    spellings = {each.lower(): each for each in known}
    if close := difflib.get_close_matches(name.lower(), spellings, 1):
        return f'Did you mean "{spellings[close[0]]}"?'
    return otherwise or (f"Choose from {listed(spellings.values())}." if spellings else "There are none.")


def cause(error: object, *, kind: bool = False) -> str:
    """An error's first paragraph, on one line. The rest points into SQL or code that the user did not write.

    With `kind`, DuckDB's name for the kind of error stays in front.

    >>> cause("Binder Error: No such column.\\nCandidates: a\\n\\nLINE 1: SELECT b")
    'No such column. Candidates: a'
    """
    text = " ".join(str(error).split("\n\n")[0].split())
    text = _INTERNAL_TABLE.sub(
        r"The table \1 is missing. If this is a snapshot, use the working database.", text
    )
    return without_secrets(text if kind else _PREFIX.sub("", text))[:_LONGEST_CAUSE] or type(error).__name__


def without_secrets(text: str) -> str:
    """Mask the passwords in URLs and connection strings.

    >>> without_secrets("postgresql://ann:p@ss/word@host/db?token=abc")
    'postgresql://ann:***@host/db?token=***'
    """
    return _SECRET.sub(lambda found: f"{found[1] or found[2]}***", text)
