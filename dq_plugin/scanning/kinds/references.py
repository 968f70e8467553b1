"""Columns whose values are the keys of another table in the database."""

import re
from collections.abc import Iterator

from dq_plugin.catalog import objects
from dq_plugin.db.fetching import column_types, row
from dq_plugin.db.quoting import identifier, literal, literals, shown
from dq_plugin.db.types import is_text
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import Rule, cell_rule, percent
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.9
_TRIED = 300
"""So many rows tell those shares within a few in a hundred."""
_NAMED, _UNNAMED = 0.8, 0.95
"""The share of rows that the parent must have, where the names suggest the reference and where not."""
_LEAST_VALUES = 10
"""With fewer values, or with plain numbers, only the names can tell a reference from a coincidence."""
_UNIQUE = 0.99
"""A parent's key may have a few repeats of its own."""


def learn(table: Table) -> Iterator[Rule]:
    own = objects.own_relations(table.con)
    names = {each.name.lower() for each in table.columns}
    parents = {}
    for (name,) in table.con.execute(
        "SELECT table_name FROM duckdb_tables() WHERE database_name = current_database() "
        "AND schema_name = 'main' ORDER BY table_name"
    ).fetchall():
        types = column_types(table.con, identifier(name))
        # A table with the same columns is another batch, or a copy.
        is_twin = 2 * len(names.intersection(map(str.lower, types))) > max(len(names), 2)
        if name.lower() not in own and identifier(name) != table.source and not is_twin:
            parents[name] = types
    for column in table.columns:
        if column.role in ("key", "entity", "personal", "code", "flag") and column.family != "date":
            found = (_rule(table, column, parent, types) for parent, types in parents.items())
            if rule := next(filter(None, found), None):
                column.has_parent = True
                yield rule


def _rule(table: Table, column: Column, parent: str, types: dict[str, str]) -> Rule | None:
    tried = [column.texts[code] for code in column.codes[column.codes >= 0][:_TRIED]]
    is_telling = len(set(tried)) >= _LEAST_VALUES and any(x.isalpha() for x in "".join(tried))
    # A table's key is its first column, or is named as the reference is.
    for place, (name, sql_type) in enumerate(types.items()):
        is_named = _letters(column.name).endswith(_spellings(parent, name))
        if not (tried and (is_named or (place == 0 and is_telling and is_text(sql_type)))):
            continue
        key = f"regexp_replace({identifier(name)}::VARCHAR, '\\.0+$', '')"
        wanted = literals(re.sub(r"\.0+$", "", each) for each in tried)
        present = f"SELECT {key} AS _dq_text FROM {identifier(parent)}"
        (share,) = row(
            table.con,
            f"SELECT avg((_dq_x IN ({present}) IS TRUE)::DOUBLE) FROM unnest({wanted}) AS t (_dq_x)",
        )
        if share >= (_NAMED if is_named else _UNNAMED) and _is_unique(table, parent, name):
            return cell_rule(
                "reference",
                column,
                f"is a {name} of {parent}",
                f"is no {name} of {parent}",
                _CONFIDENCE,
                why=f"about {percent(share)} of its cells are",
                macro=("dq_orphans", column.sql, literal(identifier(parent)), shown(name)),
            )
    return None


def _is_unique(table: Table, parent: str, name: str) -> bool:
    key = identifier(name)
    return bool(
        row(table.con, f"SELECT count(DISTINCT {key}) >= {_UNIQUE} * count({key}) FROM {identifier(parent)}")[
            0
        ]
    )


def _spellings(parent: str, key: str) -> tuple[str, ...]:
    """What a reference to patients.id, or to patients.patient_id, may be called."""
    one, key = re.sub("(ies|es|s)$", "", _letters(parent)), _letters(key)
    stems = (one, f"{one}e", f"{one}y")
    if key in ("id", "key", "code", "no", "number", "name"):
        return (*stems, *(stem + key for stem in stems))
    return (key, *stems) if key.startswith(one) else (key,)


def _letters(name: str) -> str:
    return re.sub(r"[\W\d_]", "", name.lower()) or name
