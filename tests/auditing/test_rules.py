"""The rule macros, against plain Python and in DuckDB 1.4."""

import math
import re
from collections import Counter

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_plugin as dq
from tests.support import duckdb14

# The columns are named like the macros' parameters.
FEED = """
CREATE TABLE feed AS FROM (VALUES
    (1, 7, 'A1', 'nan'::DOUBLE, DATE '2026-03-01'),
    (2, 7, 'A1', 0, DATE '9999-01-01'),
    (3, NULL, 'xA1', 10, NULL),
    (4, NULL, 'xA1', 'inf', DATE '2026-02-01'),
    (5, 8, NULL, NULL, NULL),
    (6, 8, 'A1\n', -1, NULL)
) AS rows (id, col, pattern, low, as_of);
CREATE TABLE parents AS FROM (VALUES (7, 'A1'), (NULL, 'xA1')) AS rows (parent_col, code);
CREATE TABLE texts AS FROM (VALUES
    (1, '9', '2026-9-30', [NULL]), (2, '100', '2026-10-02', NULL), (3, 'n/a', NULL, ['a'])
) AS rows (id, amount, day, tags);
CREATE VIEW nothing AS FROM feed WHERE false;
"""
OFFENDERS = {
    "dq_not_null(feed, col)": [3, 4],
    "dq_unique(feed, col)": [1, 2, 5, 6],
    "dq_unique(feed, (col, pattern))": [1, 2, 3, 4],
    "dq_unique(feed, id)": [],
    "dq_accepted_values(feed, pattern, ['A1', NULL])": [3, 4, 6],
    "dq_accepted_values(feed, col, [])": [1, 2, 5, 6],
    "dq_range(feed, low, 0, 10)": [1, 4, 6],
    "dq_range(feed, low, low := 0)": [1, 6],
    "dq_range(feed, low, high := col)": [1],
    "dq_range(feed, as_of, '2026-03-01', '2026-12-31')": [2, 4],
    "dq_pattern(feed, pattern, '[A-Z][0-9]')": [3, 4, 6],
    "dq_orphans(feed, col, parents, parent_col)": [5, 6],
    "dq_orphans(feed, col, nothing, col)": [1, 2, 5, 6],
    "dq_orphans(feed, (col, pattern), parents, (parent_col, code))": [5, 6],
    "dq_not_null('feed', (col, pattern))": [3, 4, 5],
    "dq_not_null('feed', [col, low])": [3, 4, 5],
    "dq_not_null('feed', COLUMNS(['col', 'pattern']))": [3, 4, 5],
    "dq_not_null('texts', tags)": [2],
    "dq_unique('feed', [id, col])": [1, 2, 5, 6],
    "dq_unique('feed', COLUMNS('^(id|col)$'))": [1, 2, 5, 6],
    "dq_accepted_values('feed', (id, col), [1, 2, 3, 5, 7.0])": [4, 5, 6],
    "dq_accepted_values('feed', (id, col), [(1, 7), (5, 8)])": [2, 3, 4, 6],
    "dq_range('feed', (id, low), 0, 5)": [1, 3, 4, 6],
    "dq_range('feed', COLUMNS(['id', 'col']), high := 7)": [5, 6],
    "dq_range('feed', id, high := '5.5')": [6],
    "dq_range('feed', as_of, low := '2026-03-01 08:00')": [1, 4],
    "dq_range('feed', id, high := 'nan'::DOUBLE)": [1, 2, 3, 4, 5, 6],
    "dq_range('texts', amount, '5', '20')": [2, 3],
    "dq_range('texts', day, high := '2026-10-01')": [2],
    "dq_pattern('texts', [amount, day], '[0-9-]+')": [3],
    "dq_orphans('feed', (id, col), 'parents', parent_col)": [1, 2, 3, 4, 5, 6],
    "dq_orphans('feed', COLUMNS(['col', 'id']), 'feed', id)": [1, 2, 5, 6],
    "dq_orphans('texts', id + 0.4 || '', 'feed', id)": [1, 2, 3],
}
SUMMARIES = {
    "SELECT n FROM dq_row_count(feed, 6, 6)": [],
    "SELECT n FROM dq_row_count(feed, high := 5)": [[6]],
    "SELECT n FROM dq_row_count(nothing)": [[0]],
    "SELECT latest FROM dq_freshness(feed, as_of, '2 days', as_of := '2026-03-03')": [],
    "SELECT latest::VARCHAR, age::VARCHAR FROM dq_freshness(feed, as_of, INTERVAL 1 DAY, '2026-03-03')": [
        ["2026-03-01", "2 days"]
    ],
    "SELECT latest FROM dq_freshness(nothing, as_of, '100 years')": [[None]],
    "SELECT latest::VARCHAR FROM dq_freshness('feed', [as_of, as_of - 9], '2 days', '2026-03-03')": [
        ["2026-02-20"]
    ],
    "WITH t AS (SELECT now() AS seen) SELECT 1 FROM dq_freshness(t, seen, '1 minute')": [],
}


@pytest.fixture(scope="module")
def feed():
    with dq.connect() as con:
        con.execute(FEED)
        yield con


def test_each_rule_here_and_in_an_old_client(db):
    expected = {f"SELECT id FROM {rule} ORDER BY id": [[i] for i in ids] for rule, ids in OFFENDERS.items()}
    expected |= SUMMARIES
    with dq.connect(db) as con:
        con.execute(FEED)
        assert {query: list(map(list, con.execute(query).fetchall())) for query in expected} == expected
    assert dict(zip(expected, duckdb14(db, *expected), strict=True)) == expected


@pytest.mark.parametrize(
    "rule",
    [
        "dq_not_null(feed, 'col')",
        "dq_unique(feed, 'col')",
        "dq_not_null('feed', ['col', 'low'])",
        "dq_pattern('feed', (id, 'pattern'), '.*') WHERE id > 2",
        "dq_accepted_values(feed, 'col', ['col'])",
        "dq_range(feed, 'col', 'a', 'z')",
        "dq_pattern(feed, 'col', '.*')",
        "dq_orphans(feed, pattern, parents, 'code')",
        "dq_orphans(feed, 'code', parents, code)",
    ],
)
def test_a_quoted_column_is_an_error_and_not_a_pass(feed, rule):
    with pytest.raises(duckdb.Error, match="text constant"):
        feed.execute(f"FROM {rule}").fetchall()


@pytest.mark.parametrize(
    "rule",
    [
        "dq_range('feed', id)",
        "dq_range('feed', id, low := (SELECT min(id) FROM nothing))",
        "dq_range('texts', '1/' || id || '/2026', high := '10/1/2026')",
        "dq_row_count('feed', high := NULL::INTEGER)",
    ],
)
def test_what_cannot_be_judged_is_an_error(feed, rule):
    with pytest.raises(duckdb.InvalidInputException):
        feed.execute(f"FROM {rule}").fetchall()


def test_a_plain_column_is_tested_in_the_scan(feed):
    for rule in ("dq_not_null('feed', col)", "dq_range('feed', id, high := 4)"):
        plan = feed.execute(f"EXPLAIN (FORMAT json) FROM {rule}").fetchall()[0][1]
        assert '"Filters"' in plan, rule


def test_a_column_that_only_the_child_has_is_an_error(feed):
    with pytest.raises(duckdb.BinderException):
        feed.execute("FROM dq_orphans(feed, id, parents, id)")


def test_rules_agree_with_python(feed):
    numbers = st.lists(st.sampled_from([None, math.nan, math.inf, -1.0, 0.0, 0.5, 1.0, 2.0]), max_size=8)

    @given(numbers, numbers)
    def check(xs, parents):
        for table, values in {"t": xs, "p": parents}.items():
            feed.execute(f"CREATE OR REPLACE TABLE {table} (i INTEGER, x DOUBLE)")
            for i, x in enumerate(values):
                feed.execute(
                    f"INSERT INTO {table} VALUES (?, ?::VARCHAR)", [i, None if x is None else str(x)]
                )
        counts = Counter(xs)
        rules = {
            "dq_unique(t, x)": lambda x: counts[x] > 1,
            "dq_range(t, x, 0, 1)": lambda x: not 0 <= x <= 1,
            "dq_accepted_values(t, x, [0.5, 2])": lambda x: x not in (0.5, 2),
            "dq_orphans(t, x, p, x)": lambda x: x not in parents,
            "dq_pattern(t, x, '[0-9][.]0')": lambda x: not re.fullmatch("[0-9][.]0", str(x)),
        }
        for rule, offends in rules.items():
            found = feed.execute(f"SELECT i FROM {rule} ORDER BY i").fetchall()
            assert found == [(i,) for i, x in enumerate(xs) if x is not None and offends(x)], rule

    check()


def test_rules_keep_the_tables_types_and_take_a_cte(feed):
    source = "WITH t AS (SELECT 'b'::ENUM('a', 'b') AS grade, DATE '2026-01-02' AS day, [1] AS tags) "
    for rule in ("dq_accepted_values(t, grade, ['a'])", "dq_accepted_values(t, day, [DATE '2026-01-01'])"):
        found = feed.sql(f"{source} FROM {rule}")
        whole = feed.sql(f"{source} FROM t")
        assert (found.columns, found.types, found.fetchall()) == (
            whole.columns,
            whole.types,
            whole.fetchall(),
        )
