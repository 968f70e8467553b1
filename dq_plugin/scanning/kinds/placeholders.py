"""Values that stand for "not known": N/A, 9999999, 1800-01-01, or 98 in a count."""

import re
from collections.abc import Iterator

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.loading.markers import MARKERS, is_one_of
from dq_plugin.profiling.placeholders import lie_apart, placeholders
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import Rule, cell_rule
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.95
_CONVENTION = 0.1
"""A placeholder in a larger share of the rows is the table's way of saying "none" or "still open". Only a
word among amounts or dates is flagged even then, as it keeps the whole column from having its type."""
_NEVER, _OPEN_ENDED = re.compile(r".*(2099|2999|9999|4712)[-/.]|.*[-/.](2099|2999|9999)"), 0.1
"""A day in the far future is a convention from a tenth of that share."""
_WORDS = {each.lower() for each in MARKERS} | {
    *("nan", "n.a.", "n/d", "nil", "undefined", "not available", "tbd", "-", "--", "---", ".", "??", "???"),
    *("unknown", "missing", "not known", "not applicable", "xxx"),
}
_CATEGORIES = {"na", "none", "nil", "unknown", "missing", "not known", "not applicable", "-"}
"""Among text, these may be honest answers. NA is also Namibia."""
_DAYS = re.compile(r"(000[01]|1[0-9]00|1753|1901|1970)-01-01|(1899-12-3.|(2099|2999|9999|4712)-12-31)")


def learn(table: Table) -> Iterator[Rule]:
    for column in table.columns:
        found = _words(column) if column.holds_text else []
        extremes: list[str] = []
        most = _CONVENTION * sum(column.counts.values())
        if column.family == "text":
            found = [text for text in found if column.counts[text] <= most]
        elif column.role in ("amount", "date", "personal"):
            extremes = _extremes(column)
            column.absent = [
                x for x in extremes if column.counts[x] > most * (_OPEN_ENDED if _NEVER.match(x) else 1)
            ]
            found += [text for text in extremes if text not in column.absent]
        column.mend(dict.fromkeys([*found, *column.absent], ""))
        if found:
            yield cell_rule(
                "placeholder",
                column,
                "holds no placeholder",
                "is a placeholder for a missing value",
                _CONFIDENCE,
                suggestion=literal(""),
                where=is_one_of(column.text, found),
                has_kinds=bool(extremes),
            )


def _words(column: Column) -> list[str]:
    words = _WORDS if column.family != "text" else _WORDS - _CATEGORIES
    return [text for text in column.counts if text.strip().lower() in words]


def _extremes(column: Column) -> list[str]:
    """The values that look like placeholders, and lie apart from all the others."""
    values = column.converted
    rows = np.bincount(column.raw[column.raw >= 0], minlength=len(values))
    if column.family == "date":
        spelt = np.where(np.isfinite(values), values, 1).astype("datetime64[D]").astype(str).tolist()
        found = lie_apart(values, rows, np.array([bool(_DAYS.fullmatch(each)) for each in spelt], bool))
    else:
        found = placeholders(values, rows)
    return [column.texts[i] for i in np.flatnonzero(found) if column.texts[i] in column.counts]
