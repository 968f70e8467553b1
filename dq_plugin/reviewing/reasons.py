"""Say in words why a row fails a check, and which of its cells is suspect."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from dq_plugin.db.statements import column_references, nodes, parse_select

_RULES = {
    "dq_not_null": ("{} is missing", 1),
    "dq_unique": ("Another row has the same {}", 1),
    "dq_accepted_values": ("{} is not an accepted value", 1),
    "dq_range": ("{} is outside its range", 1),
    "dq_pattern": ("{} does not have the expected form", 1),
    "dq_orphans": ("{} is not in the table that it refers to", 1),
    "dq_duplicates": ("Another row has the same {}", 1),
    "dq_overlaps": ("The period of {} overlaps another", 2),
    "dq_check_digit": ("{} has a wrong check digit", 1),
}
"""What each rule says, and the position of the argument that it is about."""
_OF_ALL_COLUMNS = ("dq_unique", "dq_duplicates")
_SENTENCES = ("dq_reason", "dq_note", "reason")
"""A text column of such a name says why its row fails."""


class Number(str):
    """A number in a stored row, with the digits that it was stored with."""


@dataclass(frozen=True)
class Reason:
    """`suspects` are in lower case."""

    words: str
    suspects: Sequence[str] = ()
    suggestion: str | None = None


def check_reason(con: DuckDBPyConnection, check: str, description: str | None, query: str | None) -> Reason:
    """The reason that all of a check's rows share."""
    tree = parse_select(con, query) if query else None
    calls = [x for x in nodes(tree) if x.get("function_name", "").lower() in _RULES]
    if len(calls) == 1:
        words, position = _RULES[rule := calls[0]["function_name"].lower()]
        unnamed = [each for each in calls[0]["arguments"] if not each["name"]]
        if names := list(dict.fromkeys(x[-1] for x in column_references(unnamed[position : position + 1]))):
            joined = (" and " if rule in _OF_ALL_COLUMNS else " or ").join(names)
            return Reason(description or f"{words.format(joined)}.", [each.lower() for each in names])
    return Reason(description or f'The row fails the check "{check}".')


def is_reason(name: str, value: Any) -> bool:
    """Whether a field holds a model's reasons, or a sentence that the query gives as its row's reason."""
    if isinstance(value, str):
        return name.lower() in _SENTENCES[:2]
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, dict) and {"feature", "value", "effect"} <= first.keys()


def row_reason(record: Mapping[str, Any], shared: Reason) -> Reason:
    """A row's own reason, or else its check's."""
    for name, value in record.items():
        if isinstance(value, list | dict) and is_reason(name, value):
            reasons = [each for each in (value if isinstance(value, list) else [value]) if each]
            # What is expected of a date is a gap, and no value for its cell.
            expected = reasons[0].get("expected") if _is_number(reasons[0]["value"]) else None
            return Reason(
                "\n".join(map(_in_words, reasons)),
                [str(reasons[0]["feature"]).lower()],
                _rounded(expected) if _is_number(expected) else None,
            )
    for name, value in record.items():
        if isinstance(value, str) and value and name.lower() in _SENTENCES:
            # A model's note starts with the name of its column.
            named = [each.lower() for each in record if value.lower().startswith(f"{each.lower()} ")]
            if named or is_reason(name, value):
                return Reason(value, [max(named, key=len)] if named else shared.suspects)
    return shared


def as_text(value: Any) -> str | None:
    """A field of a stored row.

    >>> as_text({"a": [Number("1.50"), "x", None], "b": True})
    '{"a": [1.50, "x", null], "b": true}'
    """
    return value if value is None or isinstance(value, str) else _json(value)


def _json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_json, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(name)}: {_json(each)}" for name, each in value.items()) + "}"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def _in_words(reason: Mapping[str, Any]) -> str:
    value = "blank" if reason["value"] is None else as_text(reason["value"])
    return as_text(reason.get("note")) or f"{reason['feature']} is {value}"


def _is_number(value: Any) -> bool:
    try:
        return abs(float(value)) < float("inf")
    except (TypeError, ValueError):
        return False


def _rounded(number: Any) -> str:
    """As the reason's own words give it."""
    return f"{float(number):.0f}" if abs(float(number)) >= 100 else f"{float(number):.3g}"
