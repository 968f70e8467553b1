"""Keep users' text from running as a formula when a CSV file is opened in a spreadsheet."""

import re

from duckdb import DuckDBPyRelation

from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.types import is_number

# An apostrophe goes between the two groups of each. Those already there count as part of a formula, so that
# taking one off always gives the text back. Where the separator is ; or a tab, a cell can start inside ours.
_HAZARDS = (
    (r"(^|[;\t\r\n])", "(['\" ]*[-=+@\uff0d\uff1d\uff0b\uff20])"),
    ("(^)", r"('*[\t\r])"),
)
_SIGNED_NUMBER = "[-+][0-9.,]*([0-9][eE][-+]?[0-9]+)?"


def safe_for_spreadsheets(rows: DuckDBPyRelation) -> DuckDBPyRelation:
    """Put an apostrophe before whatever a spreadsheet may compute, in each cell and heading."""
    cells = []
    for position, (name, sql_type) in enumerate(zip(rows.columns, rows.types, strict=True), start=1):
        heading, text = name, f"#{position}::VARCHAR"
        escaped = text
        for before, formula in _HAZARDS:
            heading = re.sub(before + formula, r"\1'\2", heading)
            escaped = rf"regexp_replace({escaped}, {literal(before + formula)}, '\1''\2', 'g')"
        cell = f"CASE WHEN regexp_full_match({text}, '{_SIGNED_NUMBER}') THEN {text} ELSE {escaped} END"
        cells.append(f"{f'#{position}' if is_number(str(sql_type)) else cell} AS {identifier(heading)}")
    return rows.project(", ".join(cells))


def restored(text: str) -> str:
    """A cell's text as it was before `safe_for_spreadsheets`."""
    for before, formula in reversed(_HAZARDS):
        text = re.sub(f"{before}'{formula}", r"\1\2", text)
    return text
