"""Choose how to read a text column as numbers or dates, although some of its cells may not convert."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import compress

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import arrow_view
from dq_plugin.db.parsers import PLAIN_NUMBERS, RIVALS, SHORT_DATES, Parser, parsers
from dq_plugin.db.quoting import literal
from dq_plugin.loading.conventions import ALIKE, are_few
from dq_plugin.profiling import ColumnProfile

_TRIED = 2000
"""Distinct values of a column on which the parsers are tried. They show an order that one date in 500 has."""
_SETTLED = 10
"""A convention is the column's if so many times more cells fit only it than fit only its rival."""
_YEARS_AHEAD = 10
"""A two-digit year records the past, or plans a few years ahead. A birth is never ahead."""

NUMBERS = [each for each in parsers() if each.kind == "numbers" and "BIGINT" not in each.expression]
DATES = [each for each in [*parsers(), *SHORT_DATES.values()] if each.kind in ("dates", "months")]
_FITTING = 0.25
"""The least share of its cells that a reading must fit, as most of the rest may be placeholders."""


@dataclass(frozen=True)
class Reading:
    """The parser of a text column. A `rival` reads some cells differently, and the data does not decide."""

    parser: Parser
    rival: Parser | None = None

    @property
    def family(self) -> str:
        return "number" if self.parser.kind == "numbers" else "date"


def converted(parser: Parser, cell: str) -> str:
    """SQL for a text's value, which is NULL if it does not fit."""
    if parser is PLAIN_NUMBERS:
        return f"try_cast({cell} AS DOUBLE)"
    return f"CASE WHEN regexp_full_match({cell}, {literal(parser.pattern)}) THEN {parser.value(cell)} END"


def choose_readings(
    con: DuckDBPyConnection, columns: Sequence[tuple[ColumnProfile, Mapping[str, int]]]
) -> dict[str, Reading]:
    """The readings of those text columns, each given with its values' counts, that hold amounts or dates."""
    readings = {}
    for choices, roles in ((NUMBERS, ("amount",)), (DATES, ("date", "personal"))):
        tried = [
            (profile, list(counts.items())[:_TRIED]) for profile, counts in columns if profile.role in roles
        ]
        fits = _fits(con, choices, [text for _, values in tried for text, _ in values])
        for profile, values in tried:
            own, fits = fits[: len(values)], fits[len(values) :]
            if reading := _choose(choices, own, dict(values), profile):
                readings[profile.name] = reading
    # As in loading, a column that reads two ways follows the table's other columns.
    shown = {each.parser.convention for each in readings.values() if not each.rival}
    for name, each in readings.items():
        if each.rival and len(seen := [x for x in (each.parser, each.rival) if x.convention in shown]) == 1:
            readings[name] = Reading(seen[0]) if each.parser.convention else each
    return readings


def _fits(con: DuckDBPyConnection, choices: Sequence[Parser], texts: list[str]) -> np.ndarray:
    """For each text and parser, whether it fits."""
    if not texts:
        return np.zeros((0, len(choices)), bool)
    with arrow_view(con, "_dq_texts", pa.table({"cell": texts})):
        found = con.sql(f"SELECT {', '.join(each.fits('cell') for each in choices)} FROM _dq_texts")
        return np.column_stack([each.to_numpy() for each in found.to_arrow_table()])


def _choose(
    choices: Sequence[Parser], fits: np.ndarray, values: Mapping[str, int], profile: ColumnProfile
) -> Reading | None:
    counts = np.array(list(values.values()))
    rows = counts @ fits
    # A parser of money also reads bare numbers. It is the column's only if most cells have the unit.
    best = int(np.argmax(rows / [2 if each.unit else 1 for each in choices]))
    if rows[best] <= _FITTING * counts.sum():
        return None
    parser = choices[best]
    rivals = [i for i, each in enumerate(choices) if _are_rivals(parser, each)]
    rival = None
    if rivals and parser is not PLAIN_NUMBERS:
        other = max(rivals, key=rows.__getitem__)
        own, theirs = counts @ (fits[:, best] > fits[:, other]), counts @ (fits[:, best] < fits[:, other])
        if own <= _SETTLED * theirs:
            rival = choices[other]
        elif _rests_on_slips(parser, values, fits[:, best], fits[:, other]):
            parser = choices[other]
    if parser.short_year:
        last = date(date.today().year + (0 if profile.is_personal else _YEARS_AHEAD), 12, 31)
        parser, rival = parser.in_century(f"DATE '{last}'"), rival and rival.in_century(f"DATE '{last}'")
    return Reading(parser, rival)


def _rests_on_slips(parser: Parser, values: Mapping[str, int], fits: np.ndarray, rival: np.ndarray) -> bool:
    """Whether the texts that fit only this parser are so few that they are the odd ones."""
    witnesses = list(compress(values, fits > rival))
    if not parser.convention or any(re.search(ALIKE, text) for text in witnesses):
        return False
    ambiguous = (text for text in compress(values, fits & rival) if re.search(r"\d[-/.,]\d", text))
    return are_few(sum(values[x] for x in witnesses), sum(values[x] for x in ambiguous), parser.convention)


def _are_rivals(parser: Parser, other: Parser) -> bool:
    short = {SHORT_DATES["%d/%m/%y"], SHORT_DATES["%m/%d/%y"]}
    is_opposite = parser.convention is not None and other.convention == RIVALS[parser.convention]
    return {parser, other} == short or (is_opposite and parser.unit == other.unit)
