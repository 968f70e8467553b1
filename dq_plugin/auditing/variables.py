"""Give a query its variables, so that none is rounded to the type of a column."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import duckdb

from dq_plugin.auditing.checks import ChecksFile, refuse_unknown
from dq_plugin.db.errors import SettingError
from dq_plugin.db.statements import Node, nodes, parse_select, to_sql, without_semicolons
from dq_plugin.db.types import DECIMAL_DIGITS

_FRACTION = re.compile(r"[-+]?(\d[\d_]*\.[\d_]*|\.\d+|\d+(?=e))(e[-+]?\d+)?", re.IGNORECASE)
_MOMENT = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?[T ]+[\d:]+(?P<decimals>\.\d+)?(?P<zone>.*)")
_MOST_DIGITS = 18
"""A DECIMAL with more leaves no room for the 20 digits of an integer that it is compared with.
So it is used only where a DOUBLE would round."""
_TEXT_FUNCTIONS = ("||", "concat", "concat_ws", "format", "printf")


@dataclass(frozen=True)
class Select:
    """A SELECT that can stand in brackets, with the values of its variables."""

    text: str
    values: dict[str, Any]
    tree: Node

    @classmethod
    def of(cls, con: duckdb.DuckDBPyConnection, tree: Node, values: Mapping[str, Any]) -> "Select":
        return cls(to_sql(con, tree), {name: values[name] for name in _names(tree)}, tree)


def values_for(file: ChecksFile, given: Mapping[str, Any]) -> dict[str, Any]:
    """Each variable's value. A misspelt one would leave the default in force, and so is refused."""
    text = " ".join(f"{check.query} {check.source}" for check in file.checks).lower()
    refuse_unknown(
        map(str.lower, given), sorted(set(re.findall(r"\$(\w+)", text))), "No check uses the variable"
    )
    return {name.lower(): each for name, each in (*file.vars.items(), *given.items())}


def read_select(con: duckdb.DuckDBPyConnection, text: str, values: Mapping[str, Any], owner: str) -> Select:
    """Refuse anything but a single SELECT, or one with a variable that has no value."""
    tree = parse_select(con, text, owner)
    for name in _names(tree):
        # Nothing is above or equal to NULL or NaN, so the check would pass whatever the rows.
        if str(values.get(name)).strip().lower() in ("nan", "nat", "<na>") or values.get(name) is None:
            raise SettingError(f"{owner} uses ${name}. Give it a value: --var {name}=VALUE")
    return Select(without_semicolons(text), {name: values[name] for name in _names(tree)}, tree)


def with_exact_variables(con: duckdb.DuckDBPyConnection, select: Select) -> Select:
    """Cast each text that holds a fraction or a time of day to its own type, wherever it meets no text.

    DuckDB gives a text the type of what it meets, so 98.5 is 99 beside an integer. Yet 250.10 may be a code.
    This tries statements that may fail, so it must run outside a transaction.
    """
    types = {name: kind for name, each in select.values.items() if (kind := own_type(each))}
    explicit = [
        operand
        for node in nodes(select.tree)
        if node.get("class") == "CAST" or node.get("function_name") in _TEXT_FUNCTIONS
        for operand in [node.get("child"), *(each["expression"] for each in node.get("arguments", ()))]
    ]
    uses = {
        place: name
        for place, use in enumerate(_parameters(select.tree))
        if (name := use["identifier"].lower()) in types and not any(use is each for each in explicit)
    }
    # Some uses bind only together, as in a SELECT and its GROUP BY.
    by_name = [[place for place in uses if uses[place] == name] for name in types]
    casts: dict[int, str] = {}
    for places in [list(uses), *by_name, *([place] for place in uses)]:
        more = casts | {place: types[uses[place]] for place in places}
        if more != casts and _binds(con, Select.of(con, _cast(con, select.tree, more, True), select.values)):
            casts = more
    for name in (uses[place] for place, kind in casts.items() if kind == "DOUBLE"):
        if not _fits_double(select.values[name]):
            raise SettingError(
                f"No type holds all the digits of ${name}. Give it one, as in ${name}::DOUBLE."
            )
    return Select.of(con, _cast(con, select.tree, casts, False), select.values) if casts else select


def own_type(value: Any) -> str | None:
    text = value.strip() if isinstance(value, str) else ""
    if moment := _MOMENT.fullmatch(text):
        has_nanoseconds = len(moment["decimals"] or "") > len(".123456")
        return "TIMESTAMPTZ" if moment["zone"] else "TIMESTAMP_NS" if has_nanoseconds else "TIMESTAMP"
    if not _FRACTION.fullmatch(text):
        return None
    whole, _, decimals = f"{Decimal(text):f}".lstrip("-").partition(".")
    width = len(whole) + len(decimals)
    is_decimal = width <= _MOST_DIGITS or (width <= DECIMAL_DIGITS and not _fits_double(text))
    return f"DECIMAL({width}, {len(decimals)})" if is_decimal else "DOUBLE"


def _fits_double(text: str) -> bool:
    return Decimal(repr(float(text))) == Decimal(text)


def _cast(con: duckdb.DuckDBPyConnection, tree: Node, casts: Mapping[int, str], ordering: bool) -> Node:
    """A copy with casts of the parameters in those places.

    With `ordering`, their tests of equality become `<`, which refuses to compare text with another type.
    """
    tree = copy.deepcopy(tree)
    parameters = _parameters(tree)
    chosen = {id(parameters[place]) for place in casts}
    for node in list(nodes(tree)) if ordering else ():
        if not any(id(each) in chosen for each in _parameters(node)):
            continue
        if node.get("class") == "COMPARISON":
            node["type"] = "COMPARE_LESSTHAN"
        elif node.get("subquery_type") == "ANY":
            node["comparison_type"] = "COMPARE_LESSTHAN"
        elif node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN"):
            (test,) = parse_select(con, "SELECT coalesce(1, 2) IS NULL")["select_list"]
            test["children"][0]["children"] = node["children"]
            node.update(test | {"alias": node["alias"]})
    for place, kind in casts.items():
        use = parameters[place]
        (cast,) = parse_select(con, f"SELECT NULL::{kind}")["select_list"]
        use.update(cast | {"alias": use["alias"], "child": use | {"alias": ""}})
    return tree


def _binds(con: duckdb.DuckDBPyConnection, select: Select) -> bool:
    try:
        con.execute(f"DESCRIBE FROM ({select.text})", select.values).fetchall()
    except duckdb.InterruptException:
        raise
    except duckdb.Error:
        return False
    return True


def _parameters(tree: Node) -> list[Node]:
    return [node for node in nodes(tree) if node.get("class") == "PARAMETER"]


def _names(tree: Node) -> list[str]:
    return sorted({node["identifier"].lower() for node in _parameters(tree)})
