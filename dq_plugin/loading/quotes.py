"""Find a cell that two stray quotes have made out of the rows between them."""

import mmap
from typing import IO

from duckdb import DuckDBPyConnection

from dq_plugin.db import sqlfiles
from dq_plugin.db.fetching import first_column, row
from dq_plugin.db.quoting import literal, literals
from dq_plugin.loading.layout import Layout
from dq_plugin.loading.markers import MARKERS
from dq_plugin.loading.usual import FIGURE, Usual

_FIGURE_WEIGHT = 3  # Prose has a comma with no space after it more often than a figure in the right place.
_SIGNS = 8  # Two figures and their separators, which is the least that a row of three fields leaves.


def swallowed_lines(con: DuckDBPyConnection, copy: IO[bytes], layout: Layout) -> tuple[int, int] | None:
    """The first and last line of the first cell in `_dq_cells` whose lines read as the file's own rows."""
    with mmap.mmap(copy.fileno(), 0) as content:
        if content.find(b'"') < 0 or not (text := _swallowed(con, layout)):
            return None
        first = content[: content.find(text.replace('"', '""').encode())].count(b"\n") + 1
    return first, first + text.count("\n")


def _swallowed(con: DuckDBPyConnection, layout: Layout) -> str | None:
    breaks = row(con, "SELECT bool_or(contains(COLUMNS('^c'), chr(10))) FROM temp._dq_cells")
    if not any(breaks):
        return None
    query = sqlfiles.query(
        "loading/swallowed_rows",
        cells=", ".join(f"c{i}" for i, has_break in enumerate(breaks) if has_break),
        separator=literal(layout.separator),
        fields=layout.fields,
        holds_figures=literals(Usual.of(con).holds_figures),
        figure=literal(FIGURE),
        missing=literals(["", '"', *MARKERS]),
        figure_weight=_FIGURE_WEIGHT,
        signs=_SIGNS,
    )
    return next(iter(first_column(con, query)), None)
