"""Keep users' text from running as a formula when a CSV file is opened in a spreadsheet."""

import re

from duckdb import DuckDBPyRelation

from dq_plugin.quoting import identifier, literal
from dq_plugin.signature import feed_of

FORMULA = r"^('*(?:\s*[=@]|\s*[+-].*[^\d.,\s]|[\t\r]))"
"""Text that a spreadsheet may compute, after any apostrophes. A signed number, or a lone dash, is none."""


def safe_for_spreadsheets(rows: DuckDBPyRelation) -> DuckDBPyRelation:
    """Put an apostrophe before each such cell and heading. Taking one off again gives the text back."""
    cells = []
    for position, (name, sql_type) in enumerate(zip(rows.columns, rows.types, strict=True), start=1):
        cell = f"#{position}"
        if feed_of(str(sql_type)) != "number":
            cell = f"regexp_replace({cell}::VARCHAR, {literal(FORMULA)}, '''\\1', 's')"
        heading = "'" + name if re.match(FORMULA, name, re.DOTALL) else name
        cells.append(f"{cell} AS {identifier(heading)}")
    return rows.project(", ".join(cells))
