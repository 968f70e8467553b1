"""Codes that lost their leading zeros in a spreadsheet: the postcode 2108 for 02108."""

import re
from collections import Counter
from collections.abc import Iterator

from dq_plugin.scanning.rules import Rule, cell_rule
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.85
_SHORTEST, _MOST_LOST = 4, 2
"""The least width of a padded code, and the most zeros that it starts with."""
_ONE_LENGTH = 0.75
"""Diagnosis codes have several lengths, none of them in this share of the rows."""
_PADDED = re.compile("(?i)zip|post|plz|fips|ndc|routing")
"""Codes that have one length by their standard. Of others, the padded form must be in the column too."""


def learn(table: Table) -> Iterator[Rule]:
    for column in table.text_columns():
        counts = {text: n for text, n in column.trusted().items() if text.isascii() and text.isdigit()}
        if column.family != "text" or not counts:
            continue
        lengths: Counter[int] = Counter()
        for text, n in counts.items():
            lengths[len(text)] += n
        width = max(lengths)
        short = [text for text in counts if width - _MOST_LOST <= len(text) < width and text[0] != "0"]
        is_one_length = width >= _SHORTEST and lengths[width] >= _ONE_LENGTH * sum(column.counts.values())
        twins = sum(text.zfill(width) in counts for text in short)
        if short and is_one_length and (_PADDED.search(column.name) or 2 * twins > len(short)):
            column.mend({text: text.zfill(width) for text in short})
            yield cell_rule(
                "spreadsheet",
                column,
                f"has its {width} digits",
                "has lost its leading zeros",
                _CONFIDENCE,
                suggestion=f"lpad({column.text}, {width}, '0')",
                where=f"regexp_full_match({column.text}, '[1-9]\\d{{{width - _MOST_LOST - 1},{width - 2}}}')",
            )
