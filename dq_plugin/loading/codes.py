"""Find the columns that fit a type, but would lose something by it."""

from dataclasses import dataclass

import duckdb

from dq_plugin.db import sqlfiles
from dq_plugin.db.fetching import row, value
from dq_plugin.db.parsers import CURRENCY, PLAIN_NUMBERS, WHOLE_NUMBERS, Parser
from dq_plugin.db.quoting import literal
from dq_plugin.loading.cells import Example, first_cell
from dq_plugin.loading.markers import is_one_of
from dq_plugin.loading.names import Name

DOUBLE_DIGITS = 15  # A DOUBLE keeps all numbers of this many digits apart.
SHORTENED = r"-?\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)"
"""Excel saves a number of twelve digits or more so, with only the first six."""
_ICD9 = r"\d{3}(\.\d\d?)?"


def why_text(
    con: duckdb.DuckDBPyConnection, name: Name, cell: str, spelling: str, parser: Parser, pair: str | None
) -> str | None:
    """Why a column must stay text although the parser fits it, if it must. `pair` is from `merged_pair`."""
    texts = _Texts(con, cell, spelling, parser)
    if code := _first_code(texts, name):
        return f"it holds codes such as {code}"
    if parser.kind == "numbers":
        if mixed := _mixed_currencies(texts):
            return mixed
        pair = pair and _merged_codes(texts, name)
    elif parser.kind in ("dates", "times") and texts.first(f"contains({cell}, '.')"):
        # A time is kept to the microsecond.
        pair = texts.merged(rf"rtrim(regexp_extract({cell}, '\.\d{{6}}(\d+)', 1), '0')")
    return pair and f"{pair} would become one value"


def merged_pair(
    con: duckdb.DuckDBPyConnection, name: Name, cell: str, spelling: str, parser: Parser
) -> str | None:
    """Two texts that would become one number. Among amounts, only very long ones are looked for."""
    if parser.kind != "numbers" or parser is WHOLE_NUMBERS:
        return None
    # Grouping is slow, so first look for what it takes: many digits, a spare last zero, or any other sign.
    possible = f"max(strlen({cell})) > {DOUBLE_DIGITS}"
    if not (parser.unit or name.is_amount):
        places = f"coalesce(strlen({cell}) - nullif(instr({cell}, '{parser.convention}'), 0), 0)"
        signs = f"regexp_matches({cell}, '[^-0-9{parser.convention}]|-$|^-?(0\\d|[.,])')"
        if parser is PLAIN_NUMBERS:
            signs = f"contains({cell}, 'e') OR contains({cell}, 'E')"
        fewest = f"min({places}) FILTER ({cell} < 'A')"  # NA has no places.
        possible += f" OR max({places}) FILTER (suffix({cell}, '0')) > {fewest} OR bool_or({signs})"
    if not value(con, f"SELECT {possible} FROM temp._dq_cells"):
        return None
    return _Texts(con, cell, spelling, parser).merged(cell)


def shortened(
    con: duckdb.DuckDBPyConnection, name: Name, cell: str, spelling: str, parser: Parser
) -> Example | None:
    """The first identifier that has lost its last digits, which a DOUBLE would make up."""
    if parser.kind != "numbers" or parser is WHOLE_NUMBERS or parser.unit or name.hint == "amount":
        return None
    texts = _Texts(con, cell, spelling, parser)
    short = texts.first(f"contains({cell}, 'E+')") and texts.like(SHORTENED)
    if not short or texts.unlike(rf"\d+|{SHORTENED}"):
        return None
    if name.may_be_code:
        return short
    # Unlike quantities, identifiers have one length. A measurement such as 6.02E+23 has fewer digits.
    exponent = int(short.text[-2:])
    is_uniform = not texts.unlike(rf"\d{{{exponent + 1}}}|.*E\+{exponent}")
    return short if is_uniform and texts.like(r"\d+|\d[.,]\d{5}E.*") else None


def currencies(con: duckdb.DuckDBPyConnection, cell: str) -> tuple[str | None, ...]:
    """The first and last of a column's currencies, by their spelling."""
    sign = f"nullif(regexp_extract({cell}, {literal(CURRENCY)}), '')"
    return row(con, f"SELECT min({sign}), max({sign}) FROM temp._dq_cells")


@dataclass(frozen=True)
class _Texts:
    """A column's cells, less a workbook's typed numbers, which are what they are."""

    con: duckdb.DuckDBPyConnection
    cell: str
    spelling: str
    parser: Parser

    def first(self, condition: str = "true") -> Example | None:
        return first_cell(self.con, self.cell, f"{condition} AND {self.cell} = {self.spelling}")

    def like(self, pattern: str) -> Example | None:
        return self.first(f"regexp_full_match({self.cell}, {literal(pattern)})")

    def unlike(self, pattern: str) -> Example | None:
        return self.first(f"NOT regexp_full_match({self.cell}, {literal(pattern)})")

    def merged(self, detail: str) -> str | None:
        """Name two cells that have one value, although they differ in `detail`, which is SQL."""
        query = sqlfiles.query(
            "loading/merged_cells",
            cell=self.cell,
            counts=f"NOT {is_one_of(self.cell)} AND {self.cell} = {self.spelling}",
            value=self.parser.value(self.spelling),
            detail=detail,
        )
        pairs = self.con.execute(query).fetchall()
        return f"{pairs[0][0]!r} and {pairs[0][1]!r}" if pairs else None


def _first_code(texts: _Texts, name: Name) -> Example | None:
    parser = texts.parser
    if name.is_code and parser.kind == "numbers" and texts.cell != texts.spelling:
        # Only its format gives a workbook's number a last zero, as in 250.00.
        padded = rf"regexp_full_match({texts.cell}, '\d+\.\d*0') AND {texts.cell} <> {texts.spelling}"
        if code := first_cell(texts.con, texts.cell, padded):
            return code
    if parser.short_year and name.is_code:
        return texts.first()
    if parser.kind == "months":
        # 2011-12 is a school or tax year as well.
        spans = f"try_cast({texts.cell}[6:] AS INT) = try_cast({texts.cell}[3:4] AS INT) + 1"
        if name.may_be_code or not texts.first(f"({spans}) IS NOT TRUE"):
            return texts.like(r"[\d/M-]+")
    if parser.kind != "numbers" or parser.unit or parser is WHOLE_NUMBERS or name.is_amount:
        return None
    # pandas writes whole numbers as 31001.0 where one is missing.
    if name.is_code and texts.unlike(r"\d+\.0"):
        return texts.unlike(r"\d+")
    # Programs write an exponent with a sign, or after a point.
    return None if texts.like(".*[-+.,].*") else texts.like(r"\d+[eE]\d+")


def _mixed_currencies(texts: _Texts) -> str | None:
    if texts.parser.unit != "money" and texts.cell == texts.spelling:
        return None
    one, other = currencies(texts.con, texts.cell)
    return None if one == other else f"it holds amounts in both {one} and {other}"


def _merged_codes(texts: _Texts, name: Name) -> str | None:
    cell = texts.cell
    if not texts.parser.unit:
        if name.may_be_code:
            return texts.merged(cell)
        if name.hint != "amount" and not texts.unlike(_ICD9):
            # Measurements are often typed both as 120 and as 120.0.
            return texts.merged(f"CASE WHEN contains({cell}, '.') THEN {cell} END")
    if texts.first(f"strlen({cell}) > {DOUBLE_DIGITS}"):
        return texts.merged(rf"trim(regexp_replace({cell}, '[eE][-+]?\d+|\D', '', 'g'), '0')")
    return None
