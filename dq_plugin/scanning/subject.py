"""Check what a user asks to scan, choose its key, and give its rows a name."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from duckdb import DuckDBPyConnection

from dq_plugin.catalog.activation import check_wording
from dq_plugin.db.columns import Columns
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import has_rows, row, temporary
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.relations import find_relation
from dq_plugin.profiling import ColumnProfile, profile
from dq_plugin.scanning.registry import Subject, find_scan
from dq_plugin.scanning.table import KEY, ROWS

MAX_COLUMNS = 1000
_DISTINCT = 0.8
"""A key that the user names may repeat, which is then a finding. One with fewer distinct values is no key."""
_KEYS_CHECKED = 100_000
"""About so many rows tell whether a column is a key."""
_REORDERS = re.compile(r'"name": "[A-Z_]*(JOIN|GROUP_BY|WINDOW|SAMPLE|UNION|CTE|ORDER_BY|TOP_N)')


def choose_subject(
    con: DuckDBPyConnection,
    table: str,
    name: str | None,
    key: str | None,
    exclude: Sequence[str],
    where: str | None,
) -> tuple[Subject, list[ColumnProfile]]:
    """What is to be scanned, and the profiles of its columns."""
    relation = find_relation(con, table)
    check_wording(name := relation.name if name is None else name, "scan")
    earlier = find_scan(con, name)
    if earlier and earlier.source != relation.sql:
        raise SettingError(f'The scan "{earlier.name}" is of {earlier.source}. Give this one another --name.')
    columns = Columns(con, table, relation.sql)
    left_out = columns.find_all(exclude)
    names = [x for x in columns.types if x not in left_out and not x.lower().startswith(("dq_", "_dq_"))]
    if not 0 < len(names) <= MAX_COLUMNS:
        raise DataError(
            f'A scan takes 1 to {MAX_COLUMNS:,} columns, and "{table}" has {len(names):,} to scan.'
        )
    rows = relation.sql + (f" WHERE {columns.expression('where', where)[0]}" if where else "")
    profiles = list(profile(con, rows, names).values())
    if not profiles[0].n:
        raise DataError(
            f'"{table}" has no rows{" that meet the condition" if where else ""}, so nothing can be scanned.'
        )
    if key is None:
        # Reviewers' answers are tied to the key, so it stays the same from scan to scan.
        is_kept = earlier and (earlier.key is None or earlier.key in columns.types)
        key = earlier.key if earlier and is_kept else _unique_column(con, relation.sql, profiles)
    else:
        _check_key(con, rows, profiles[0].n, key := columns.find(key))
    plan = con.execute(f"EXPLAIN (FORMAT json) FROM {relation.sql}").fetchall()
    is_ordered = not _REORDERS.search(plan[0][1])
    subject = Subject(earlier.name if earlier else name, relation.sql, key, is_ordered, left_out, where)
    return subject, [each for each in profiles if each.role != "other"] or profiles


@contextmanager
def scanned_rows(con: DuckDBPyConnection, subject: Subject) -> Iterator[None]:
    """Create `ROWS` for the length of the block. A view is computed once."""
    relation, columns = find_relation(con, subject.source), Columns(con, subject.source, subject.source)
    select = f"SELECT {subject.row_key(list(columns.types))} AS {KEY}, * FROM {subject.source}"
    if subject.where:
        select = f"FROM ({select}) AS {identifier(relation.name)} "
        select += f"WHERE {columns.expression('where', subject.where)[0]}"
    kind = "TABLE" if relation.is_view else "VIEW"
    with temporary(con, ROWS, f"AS {select}", kind):
        yield


def _unique_column(con: DuckDBPyConnection, source: str, profiles: Sequence[ColumnProfile]) -> str | None:
    """The first identifier that is unique in the whole table, and if possible no person's."""
    likely = [x for x in profiles if x.role == "key" and not x.nulls and x.distinct_values >= _DISTINCT * x.n]
    for each in sorted(likely, key=lambda each: each.is_personal):
        name = identifier(each.name)
        # dq_unique sorts, which takes half the time of counting distinct values.
        faults = (f"{source} WHERE {name} IS NULL", f"dq_unique({literal(source)}, {name})")
        if not any(has_rows(con, rows) for rows in faults):
            return each.name
    return None


def _check_key(con: DuckDBPyConnection, rows: str, n: int, key: str) -> None:
    name = identifier(key)
    # A sample by the key's hash has whole groups, and bounds the memory.
    rows = f"(FROM {rows}) WHERE hash({name}) % {1 + n // _KEYS_CHECKED} = 0 OR {name} IS NULL"
    taken, distinct = row(con, f"SELECT count(*), count(DISTINCT {name}) FROM {rows}")
    if not taken or distinct < min(_DISTINCT * taken, taken - 2):
        raise DataError(
            f'"{key}" is not a key, as too many of its values repeat or are NULL. '
            "Name a column that identifies a row, or leave out --key."
        )
