"""Make sure that a user's SQL is one SELECT, and read what it names."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import duckdb

from dq_plugin.db.errors import SettingError
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.relations import find_relation

# The plugin's table macros, which all take a table first.
_TABLE_MACRO = re.compile(r"dq_\w+|.+_(apply|drift)", re.IGNORECASE)


@dataclass(frozen=True)
class Select:
    """A SELECT that can stand in brackets, with the values of its variables."""

    text: str
    values: dict[str, Any]
    arguments: tuple[str, ...] = ()  # tables and views that it gives to the plugin's macros
    named: tuple[str, ...] = ()  # those, and the ones after FROM and JOIN


def parse_select(con: duckdb.DuckDBPyConnection, text: str, values: Mapping[str, Any], owner: str) -> Select:
    """Refuse anything but a single SELECT, or one with a variable that has no value."""
    statements = con.extract_statements(text)
    refusal = f"{owner} must be a single SELECT"
    if len(statements) != 1:
        raise SettingError(f"{refusal}, but has {len(statements)} statements.")
    if statements[0].type != duckdb.StatementType.SELECT:
        hint = " A PIVOT needs its values listed with IN (...)." if "pivot" in text.lower() else ""
        raise SettingError(f"{refusal}, not {statements[0].type.name}.{hint}")

    nodes: list[dict[str, Any]] = []
    (tree,), *_ = con.execute("SELECT json_serialize_sql(?)", [text]).fetchall()
    json.loads(tree, object_hook=lambda node: nodes.append(node) or node)  # type: ignore[func-returns-value]
    for node in nodes:
        # DuckDB counts `WITH gone AS (DELETE ...) SELECT ...` as a SELECT.
        if found := re.fullmatch(r"(\w+)_QUERY_NODE", str(node.get("type"))):
            raise SettingError(f"{refusal}, with no {found[1]} inside.")

    wanted = sorted({name.lower() for name in statements[0].named_parameters})
    for name in wanted:
        if name not in values:
            raise SettingError(f"{owner} uses ${name}. Give it a value: --var {name}=VALUE")
    used = {name: values[name] for name in wanted}
    return Select(_without_semicolons(text), used, *_relations(nodes, used))


def parse_source(con: duckdb.DuckDBPyConnection, text: str, values: Mapping[str, Any], owner: str) -> Select:
    """The same for a text that may be just the name of a table or view."""
    if re.match(r"[\s(]*(select|from|with)\s", text, re.IGNORECASE):
        return parse_select(con, text, values, owner)
    return whole(find_relation(con, text).sql)


def whole(table: str) -> Select:
    """Every row of a table or view, named as in SQL."""
    return Select(f"FROM query_table({literal(table)})", {})


def _relations(nodes: list[dict[str, Any]], values: Mapping[str, Any]) -> tuple[tuple[str, ...], ...]:
    ctes = {entry["key"].lower() for node in nodes for entry in node.get("cte_map", {}).get("map", [])}
    arguments, tables = [], []
    for node in nodes:
        if node.get("type") == "BASE_TABLE":
            tables.append(identifier(*node["qualified_name"]["path"]))
        elif node.get("type") == "TABLE_FUNCTION" and _TABLE_MACRO.fullmatch(
            node["function"]["function_name"]
        ):
            for argument in node["function"]["arguments"][:1]:
                arguments.append(_table_name(argument["expression"], values))

    def distinct(names: list[str]) -> tuple[str, ...]:
        return tuple({bare_name(n): n for n in names if n and n.strip('"').lower() not in ctes}.values())

    return distinct(arguments), distinct(arguments + tables)


def bare_name(table: str) -> str:
    """A table's name without quotes or schema, in lower case: `main."My Loans"` is `my loans`."""
    last: str = re.findall(r'"(?:[^"]|"")*"|[^."]+', table)[-1]
    return last.removeprefix('"').removesuffix('"').replace('""', '"').lower()


def _table_name(expression: dict[str, Any], values: Mapping[str, Any]) -> str:
    match expression:
        case {"class": "COLUMN_REF", "column_names": parts}:
            return identifier(*parts)
        case {"class": "CONSTANT", "literal": {"kind": "STRING", "text": text}}:
            return str(text)
        case {"class": "PARAMETER", "identifier": name}:
            return str(values[name.lower()])
    return ""


def _without_semicolons(text: str) -> str:
    content = bytearray(text.encode())
    for offset, _ in duckdb.tokenize(text):
        if content[offset] == ord(";"):
            content[offset] = ord(" ")
    # A comment on the last line must not swallow the closing bracket.
    return content.decode() + "\n"
