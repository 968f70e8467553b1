"""Find the columns that fit a type, but would lose something by it."""

import duckdb

from dq_plugin.db import sqlfiles
from dq_plugin.db.parsers import CURRENCY, WHOLE_NUMBERS, Parser
from dq_plugin.db.quoting import literal
from dq_plugin.loading.cells import first_cell
from dq_plugin.loading.markers import is_one_of
from dq_plugin.loading.names import Name

_DOUBLE_DIGITS = 15  # A DOUBLE keeps all numbers of this many digits apart.
_ICD9 = r"\d{3}(\.\d\d?)?"


def why_text(
    con: duckdb.DuckDBPyConnection, name: Name, cell: str, spelling: str, parser: Parser
) -> str | None:
    """Why a column must stay text although the parser fits it, if it must."""

    def first(pattern: str, *, matching: bool = True) -> object:
        """A workbook's own numbers are what they are, so only cells that are spelled as shown count."""
        condition = f"regexp_full_match({cell}, {literal(pattern)}) = {matching}"
        return first_cell(
            con, cell, condition if cell == spelling else f"{condition} AND {cell} = {spelling}"
        )

    def merged(detail: str) -> str | None:
        query = sqlfiles.query(
            "loading/merged_cells",
            cell=cell,
            is_marker=is_one_of(cell),
            value=parser.value(spelling),
            detail=detail,
        )
        pairs = con.execute(query).fetchall()
        return f"{pairs[0][0]!r} and {pairs[0][1]!r} would become one value" if pairs else None

    if parser.short_year and name.is_code:
        return f"it holds codes such as {first_cell(con, cell)}"
    if parser.kind in ("dates", "times") and first_cell(con, cell, f"contains({cell}, '.')"):
        # A time is kept to the microsecond.
        return (
            merged(rf"rtrim(regexp_extract({cell}, '\.\d{{6}}(\d+)', 1), '0')")
            if first(r".*\.\d{7}.*")
            else None
        )
    if parser.kind == "months":
        # 2011-12 is a school or tax year as well.
        spans = not first_cell(
            con, cell, f"try_cast({cell}[6:] AS INT) IS DISTINCT FROM try_cast({cell}[3:4] AS INT) + 1"
        )
        if spans or (name.may_be_code and first(r"[\d/M-]+")):
            return f"it holds codes such as {first_cell(con, cell)}"
    if parser.kind != "numbers":
        return None
    if parser.unit == "money" or cell != spelling:
        sign = f"nullif(regexp_extract({cell}, {literal(CURRENCY)}), '')"
        query = f"SELECT min({sign}), max({sign}) FROM temp._dq_cells WHERE NOT {is_one_of(cell)}"
        ((one, other),) = con.execute(query).fetchall()
        if one != other:
            return f"it holds amounts in both {one} and {other}"
    if parser is WHOLE_NUMBERS:
        return None
    if not parser.unit:
        # pandas writes whole numbers as 31001.0 where one is missing.
        if name.is_code and first(r"\d+\.0", matching=False) and (code := first(r"\d+", matching=False)):
            return f"it holds codes such as {code}"
        # Programs write an exponent with a sign, or after a point.
        if not first(r".*[-+.,].*") and (code := first(r"\d+[eE]\d+")):
            return f"it holds codes such as {code}"
        if name.may_be_code or not (name.hint == "amount" or first(_ICD9, matching=False)):
            return merged(cell)
    if first_cell(con, cell, f"strlen({cell}) > {_DOUBLE_DIGITS}"):
        return merged(rf"trim(regexp_replace({cell}, '[eE][-+]?\d+|\D', '', 'g'), '0')")
    return None
