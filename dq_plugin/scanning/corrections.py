"""Teach a scan from rows that a reviewer has corrected."""

from duckdb import DuckDBPyConnection

from dq_plugin.db.columns import Columns
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import column_types, value
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.relations import find_relation
from dq_plugin.db.transactions import transaction
from dq_plugin.db.types import is_text
from dq_plugin.db.wording import listed
from dq_plugin.scanning import answers
from dq_plugin.scanning.columns import is_written
from dq_plugin.scanning.registry import Subject
from dq_plugin.scanning.runner import scan
from dq_plugin.scanning.store import ROW_NUMBER
from dq_plugin.scanning.summary import Scan
from dq_plugin.scanning.table import KEY


def learn_from_rows(con: DuckDBPyConnection, subject: Subject, table: str, where: str | None = None) -> Scan:
    """Compare `table` with the scanned rows of the same keys, keep the answers, and scan again."""
    relation = find_relation(con, table).sql
    given, types = Columns(con, table, relation), column_types(con, subject.source)
    if where:
        relation = f"(FROM {relation} WHERE {given.expression('where', where)[0]})"
    key = identifier(given.find(subject.key or ROW_NUMBER))
    key = f"try_cast({key} AS {types[subject.key] if subject.key else 'BIGINT'})::VARCHAR"
    scanned = con.execute(f"SELECT column_name, read_as FROM {subject.public('columns')}").fetchall()
    spellings = {name.lower(): name for name in given.types}
    shared = [
        (x, read_as, spellings[x.lower()])
        for x, read_as in scanned
        if x.lower() in spellings and x != subject.key
    ]
    if not shared:
        raise DataError(
            f'"{table}" has none of the scanned columns. Give it the reviewed rows as they should be.'
        )
    theirs = ", ".join(f"{identifier(name)} AS _dq_{i}" for i, (*_, name) in enumerate(shared))
    new = f"(SELECT {key} AS {KEY}, {theirs} FROM {relation})"
    old = f"(SELECT {subject.row_key(list(types))} AS {KEY}, * FROM {subject.source})"
    cells = ", ".join(
        _compared(name, types[name], read_as, f"_dq_{i}", given.types[own])
        for i, (name, read_as, own) in enumerate(shared)
    )
    with transaction(con):
        _check_keys(con, table, new, old)
        pairs = (
            f"SELECT {KEY} AS key, unnest([{cells}], recursive := true) FROM {old} JOIN {new} USING ({KEY})"
        )
        answers.record(
            con, subject, f"SELECT * REPLACE (CASE WHEN wrong THEN corrected END AS corrected) FROM ({pairs})"
        )
        return rescan(con, subject)


def rescan(con: DuckDBPyConnection, subject: Subject) -> Scan:
    return scan(con, subject.source, name=subject.name, exclude=subject.exclude, where=subject.where)


def as_text(cell: str) -> str:
    """SQL for a cell as findings and answers hold it: text, or NULL if it is blank."""
    text = f"{cell}::VARCHAR"
    return f"CASE WHEN {is_written(text)} AND _dq_known({cell}) IS NOT NULL THEN {text} END"


def _compared(name: str, sql_type: str, read_as: str, new: str, new_type: str) -> str:
    """A cell is right if it is equal as text, or as a value: a spreadsheet writes 12.0 as 12."""
    old = identifier(name)
    before, after = as_text(old), as_text(new)
    same = f"{before} IS NOT DISTINCT FROM {after}"
    if not is_text(sql_type):
        # Numbers meet as they are, since a cast to the column's type might round the correction away.
        same += f" OR {old} = {f'try_cast({new} AS {sql_type})' if is_text(new_type) else new}"
    elif not is_text(new_type):
        same += f" OR try_cast({read_as} AS {'DOUBLE' if 'INT' in new_type else new_type}) = {new}"
    return (
        f"{{'column_name': {literal(name)}, 'value': {before}, 'wrong': ({same}) IS NOT TRUE, "
        f"'corrected': coalesce({after}, '')}}"
    )


def _check_keys(con: DuckDBPyConnection, table: str, new: str, old: str) -> None:
    if not value(con, f"SELECT count(*) FROM {new}"):
        raise DataError(f'"{table}" has no rows to learn from.')
    for rows, problem in (
        (f"{new} ANTI JOIN {old} USING ({KEY})", "are not in the scanned table"),
        (f"{new} JOIN {old} USING ({KEY}) GROUP BY {KEY} HAVING count(*) > 1", "name more than one row"),
    ):
        if found := con.execute(f"SELECT coalesce({KEY}, 'NULL') FROM {rows} ORDER BY 1").fetchall():
            keys = listed((each for (each,) in found), 5)
            raise DataError(
                f'These keys of "{table}" {problem}: {keys}. Correct them, or leave those rows out.'
            )
