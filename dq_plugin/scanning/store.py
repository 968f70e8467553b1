"""The tables, views and macros of a scan. Any DuckDB client can use them."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.catalog.objects import Definition, Kind
from dq_plugin.db.connections import current_file
from dq_plugin.db.fetching import arrow_view, column_types
from dq_plugin.db.quoting import identifier, literal, literals
from dq_plugin.db.relations import find_relation
from dq_plugin.db.sqlfiles import query
from dq_plugin.scanning.columns import Column, is_written
from dq_plugin.scanning.registry import Subject
from dq_plugin.scanning.rules import Rule
from dq_plugin.scanning.table import KEY, Table

ROW_NUMBER = "dq_row"
"""Where the rows are numbered, `NAME_questions` has this column, and corrected rows need it."""
_PUBLIC: dict[str, Kind] = {
    **dict.fromkeys(("columns", "rules", "findings", "peers"), "TABLE"),
    **dict.fromkeys(("repaired", "questions"), "VIEW"),
    **dict.fromkeys(("check", "expected"), "MACRO TABLE"),
}
_FILTERED = "scanned"


def clear(con: DuckDBPyConnection, subject: Subject) -> None:
    """Drop an earlier scan's results, once it is known that no name is another's. Its answers stay."""
    found = objects.existing(con)
    objects.check_free(
        found, [(kind, f"{subject.name}_{part}") for part, kind in _PUBLIC.items()], subject.owner
    )
    objects.drop(con, [x for x in found if x.owner == subject.owner and x.name != subject.private("answers")])


def lookups(con: DuckDBPyConnection, subject: Subject, rules: Sequence[str]) -> None:
    """An empty table for what these rules expect, and the macro by which they read it."""
    table = subject.private("expected")
    columns = "(rule VARCHAR, dq_given VARCHAR, dq_expected VARCHAR, dq_confidence DOUBLE)"
    gone = literal(f'The scan "{subject.name}" no longer has this rule. Write its checks again: ')
    body = query("scanning/expected", table=identifier(table), rules=literals(rules), gone=gone)
    comment = "What a rule expects for each value."
    _define(con, subject, Definition("TABLE", table, columns), _public(subject, "expected", body, comment))


def findings(con: DuckDBPyConnection, subject: Subject, select: str) -> None:
    order = "confidence DESC, rule, try_cast(key AS DOUBLE), key, column_name"
    _define(
        con,
        subject,
        _public(subject, "findings", f"AS FROM ({select}) ORDER BY {order}", "The suspect cells."),
    )


def peers(con: DuckDBPyConnection, subject: Subject, select: str) -> None:
    _define(con, subject, _public(subject, "peers", f"AS {select}", "Each entity against its peers."))


def results(
    con: DuckDBPyConnection,
    subject: Subject,
    table: Table,
    checked: Sequence[tuple[Rule, int]],
    questions: Mapping[str, str],
) -> None:
    """All that is made from the findings, and from the rules with their numbers of violations."""
    with arrow_view(
        con, "_dq_new", pa.Table.from_pylist([_described(each) for each in table.columns], _COLUMNS)
    ):
        _define(con, subject, _public(subject, "columns", "AS FROM _dq_new", "What each scanned column is."))
    rows = [
        (
            x.name,
            x.kind,
            [c.name for c in x.columns],
            x.description,
            x.problem,
            violations,
            _query(subject, x),
        )
        for x, violations in checked
    ]
    with arrow_view(
        con, "_dq_new", pa.Table.from_pylist([dict(zip(_RULES.names, x, strict=True)) for x in rows], _RULES)
    ):
        select = query("scanning/rules", findings=subject.public("findings"), rows=table.rows)
        _define(con, subject, _public(subject, "rules", f"AS {select}", "The rules that the scan learned."))
    asked = subject.private("questions")
    select = (
        f"AS SELECT *, ({literals(questions.values())}::VARCHAR[])[_dq_rank] AS _dq_why "
        f"FROM unnest({literals(questions)}::VARCHAR[]) WITH ORDINALITY AS t ({KEY}, _dq_rank)"
    )
    types = column_types(con, subject.source)
    shared = {"source": literal(f"FROM {subject.source}"), "key": subject.row_key(list(types))}
    number = f"{KEY}::BIGINT AS {ROW_NUMBER}, " if subject.key is None else ""
    questions_view = query("scanning/questions", **shared, asked=identifier(asked), number=number)
    repaired = query(
        "scanning/repaired", **shared, findings=subject.public("findings"), cells=_repairs(table)
    )
    is_temporary = find_relation(con, subject.source).temporary
    _define(
        con,
        subject,
        Definition("TABLE", asked, select),
        _public(subject, "questions", f"AS {questions_view}", "The rows most worth a review.", is_temporary),
        _public(
            subject,
            "repaired",
            f"AS {repaired}",
            "The table with the flagged suggestions in place.",
            is_temporary,
        ),
        _public(
            subject,
            "check",
            _check(subject, table, [rule for rule, _ in checked], types),
            "Another table's suspect cells.",
        ),
    )


_COLUMNS = pa.schema(
    {
        **dict.fromkeys(("column_name", "type", "role"), pa.string()),
        "is_personal": pa.bool_(),
        **dict.fromkeys(("n", "nulls", "distinct_values"), pa.int64()),
        **dict.fromkeys(("low", "high"), pa.string()),
        "shapes": pa.list_(pa.struct({"shape": pa.string(), "share": pa.float64()})),
        "read_as": pa.string(),
    }
)
_RULES = pa.schema(
    {
        **dict.fromkeys(("rule", "kind"), pa.string()),
        "columns": pa.list_(pa.string()),
        **dict.fromkeys(("description", "problem"), pa.string()),
        "violations": pa.int64(),
        "query": pa.string(),
    }
)


def _described(column: Column) -> dict[str, object]:
    shapes = [{"shape": shape, "share": share} for shape, share in column.profile.shapes.items()]
    return vars(column.profile) | {"column_name": column.name, "shapes": shapes, "read_as": column.value}


def _query(subject: Subject, rule: Rule) -> str:
    if not subject.where:
        return rule.query(subject.name, subject.source)
    rows = f"FROM {subject.source} WHERE {subject.where}\n"
    return f"WITH {_FILTERED} AS ({rows})\n{rule.query(subject.name, _FILTERED)}"


def _repairs(table: Table) -> str:
    """A suggestion stands only in place of the very value that it was made for."""
    cells = []
    for column in table.columns:
        name = identifier(column.name)
        fix = f"_dq_fixes[[{literal(column.name)}, coalesce({column.text}, '')]]"
        typed = fix if column.profile.type == "VARCHAR" else f"try_cast({fix} AS {column.profile.type})"
        cells.append(
            f"CASE WHEN _dq_fixes IS NULL THEN {name} WHEN {fix} = '' THEN NULL "
            f"ELSE coalesce({typed}, {name}) END AS {name}"
        )
    return ", ".join(cells)


def _check(subject: Subject, table: Table, rules: Sequence[Rule], types: Mapping[str, str]) -> str:
    """The rules are kept as text, so that they cost nothing when the file opens."""
    casts = {x.name: "VARCHAR" if x.holds_text else x.profile.type for x in table.columns}
    typed = [name for name, each in casts.items() if each != "VARCHAR"]
    text = query(
        "scanning/check",
        cells=", ".join(
            f"_dq_exact(try_cast({identifier(x)} AS {casts[x]})) AS {identifier(x)}" for x in casts
        ),
        misfits=", ".join(_misfit(x, casts[x]) for x in typed),
        violations=_union([query("scanning/misfits"), *(rule.violations(subject.name) for rule in rules)]),
    )
    key = subject.row_key([name for name in types if name not in subject.exclude])
    rows = f"SELECT {key} AS {KEY}, * FROM query_table(tbl)"
    return f"(tbl) AS TABLE WITH _dq_new AS ({rows}) FROM query({literal(text)})"


def _misfit(name: str, sql_type: str) -> str:
    cell = identifier(name)
    cast = f"try_cast({cell} AS {sql_type})"
    # A cast to a whole number rounds.
    is_changed = f" OR try_cast({cell} AS DOUBLE) <> {cast}" if sql_type.endswith(("INT", "INTEGER")) else ""
    return (
        f"CASE WHEN ({cast} IS NULL{is_changed}) AND {is_written(f'{cell}::VARCHAR')} "
        f"THEN [{literal(name)}, {cell}::VARCHAR, {literal(sql_type)}] END"
    )


def _union(selects: Sequence[str]) -> str:
    """In halves, as DuckDB limits how deep a query may be."""
    if len(selects) == 1:
        return selects[0]
    return f"({_union(selects[: len(selects) // 2])}) UNION ALL ({_union(selects[len(selects) // 2 :])})"


def _public(subject: Subject, part: str, body: str, comment: str, temporary: bool = False) -> Definition:
    return Definition(_PUBLIC[part], f"{subject.name}_{part}", body, comment, temporary)


def _define(con: DuckDBPyConnection, subject: Subject, *definitions: Definition) -> None:
    database = current_file(con)[0]
    for each in definitions:
        objects.define(con, each, database, subject.owner)
