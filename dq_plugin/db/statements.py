"""The one reader of users' SQL. DuckDB's own parser gives a syntax tree, and writes a tree back as SQL."""

import json
from collections.abc import Iterator
from typing import Any

import duckdb

from dq_plugin.db.errors import SettingError

Node = dict[str, Any]


def parse_select(con: duckdb.DuckDBPyConnection, text: str, owner: str = "The query") -> Node:
    """The tree of a single SELECT that changes nothing. Other statements are refused in `owner`'s name."""
    statements = con.extract_statements(text)
    refusal = f"{owner} must be a single SELECT"
    if len(statements) != 1:
        hint = " A PIVOT needs its values listed with IN (...)." if "pivot" in text.lower() else ""
        raise SettingError(f"{refusal}, but has {len(statements)} statements.{hint}")
    ((serialized,),) = con.execute("SELECT json_serialize_sql(?)", [text]).fetchall()
    parsed = json.loads(serialized)
    if parsed["error"]:
        raise SettingError(f"{refusal}, not {statements[0].type.name}.")
    tree: Node = parsed["statements"][0]["node"]
    for node in nodes(tree):
        # DuckDB counts `WITH gone AS (DELETE ...) SELECT ...` as a SELECT.
        if (kind := str(node.get("type"))).endswith("_QUERY_NODE"):
            raise SettingError(f"{refusal}, with no {kind.removesuffix('_QUERY_NODE')} inside.")
    return tree


def to_sql(con: duckdb.DuckDBPyConnection, tree: Node) -> str:
    """The SELECT that a tree stands for."""
    serialized = json.dumps({"error": False, "statements": [{"node": tree}]})
    return str(con.execute("SELECT json_deserialize_sql(?)", [serialized]).fetchall()[0][0])


def nodes(tree: Any) -> Iterator[Node]:
    """Every node in a tree or a list of trees, each before those below it."""
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from nodes(child)


def column_references(tree: Any) -> list[list[str]]:
    """The parts of each column name in a tree: `t.a` is `["t", "a"]`."""
    return [node["column_names"] for node in nodes(tree) if node.get("class") == "COLUMN_REF"]


def only_reads(text: str) -> bool:
    """Whether every statement is a SELECT that changes nothing."""
    with duckdb.connect() as con:
        try:
            for statement in con.extract_statements(text):
                if statement.type != duckdb.StatementType.SELECT:
                    return False
                parse_select(con, statement.query)
        except SettingError:
            return False
    return True


def without_semicolons(text: str) -> str:
    """A single statement in a form that can stand in brackets."""
    content = bytearray(text.encode())
    for offset, _ in duckdb.tokenize(text):
        if content[offset] == ord(";"):
            content[offset] = ord(" ")
    # A comment on the last line must not swallow the closing bracket.
    return content.decode() + "\n"


def view_query(definition: str) -> str:
    """The SELECT in a CREATE VIEW statement."""
    content = definition.encode()
    start = next(at for at, _ in duckdb.tokenize(definition) if content[at : at + 3] == b"AS ")
    return content[start + 3 :].decode()


def constants(text: str) -> list[str]:
    """The texts and numbers in some SQL, which need not parse."""
    content, tokens = text.encode(), duckdb.tokenize(text)
    ends = [at for at, _ in tokens[1:]] + [len(content)]
    return [
        content[at:end].decode().strip().removeprefix("'").removesuffix("'").replace("''", "'")
        for (at, kind), end in zip(tokens, ends, strict=False)
        if kind in (duckdb.token_type.string_const, duckdb.token_type.numeric_const)
    ]
