"""Card, provider and bank account numbers, whose last digits check the others."""

from collections.abc import Iterator

from dq_plugin.db.quoting import literal, literals
from dq_plugin.scanning.rules import Rule, cell_rule
from dq_plugin.scanning.table import Table, compute

_CONFIDENCE = 0.97
_SCHEMES = {"iban": "an IBAN", "npi": "an NPI", "luhn": "the Luhn formula"}
_LEAST_VALUES, _TRIED, _PASSING = 10, 200, 0.7
"""One number in ten passes by chance, so seven of ten do once in 100,000 columns."""
_SHORTEST = 8
"""No number with one of these check digits is shorter."""


def learn(table: Table) -> Iterator[Rule]:
    for column in table.columns:
        texts = column.texts[:_TRIED]
        long = sum(sum(map(str.isdigit, text)) >= _SHORTEST for text in texts)
        if column.family == "date" or len(texts) < _LEAST_VALUES or long < _PASSING * len(texts):
            continue
        # The macro is slow to plan, so it stands once.
        tests = f"list_transform({literals(_SCHEMES)}, lambda scheme: _dq_check_digit_ok(cell, scheme))"
        passed = zip(*compute(table.con, tests, texts).to_pylist(), strict=True)
        for (scheme, wording), each in zip(_SCHEMES.items(), passed, strict=True):
            if each.count(True) >= _PASSING * len(texts):
                yield cell_rule(
                    "check digit",
                    column,
                    f"has the check digit of {wording}",
                    f"fails the check digit of {wording}",
                    _CONFIDENCE,
                    where=f"NOT _dq_check_digit_ok({column.sql}, {literal(scheme)})",
                    macro=("dq_check_digit", column.sql, literal(scheme)),
                )
                break
