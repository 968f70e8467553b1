"""Which of a table's amounts is the money that a row stands for."""

import re
from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from dq_plugin.profiling.names import meanings

_RANKED = (
    "amount|amt|amnt|betrag|importe|monto|montant|сумма",
    "paid|reimbursed|reimbursement|payment|pymnt",
    "billed|charges?|revenues?|sales?|spend|premiums?|balance|bal|exposure|principal|total payments",
    "costs?|price|preis|precio|prix|цена|fees?|usd|eur",
)
"""Words for money. The earlier ones more often name the whole of a claim, loan or sale."""
_PART = "deductible|copay|coinsurance|tax|vat|discount|interest|int|late|tip|unit|avg|average|mean|min|max"
_NO_MONEY = "rate|ratio|pct|percent|share|score|count|cnt|num|number|qty|days?|months?|years?|delay|date|time"


def main_amount(con: DuckDBPyConnection, names: Sequence[str]) -> str | None:
    """Of the columns whose role is `amount`, the one best named as a row's money, or None if none is.

    A part of the money, such as a tax, comes last. Of equals, the first is taken.
    """
    ranked = [
        (_has(words, _PART), rank, names.index(name))
        for name, (words, hint) in meanings(con, names).items()
        if hint in ("amount", "none")
        for rank, pattern in enumerate(_RANKED)
        if _has(words, pattern) and not _has(words, _NO_MONEY)
    ]
    return names[min(ranked)[-1]] if ranked else None


def _has(words: str, pattern: str) -> bool:
    return re.search(f" ({pattern}) ", words) is not None
