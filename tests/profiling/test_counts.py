"""Counts and shapes, and that nothing but the rows decides them."""

import string
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin.profiling import profile
from tests.support import assert_close, duckdb14

MIXED = """
    SELECT i AS serial, hash(i) % 4000 AS patient_nbr, ['a', 'A', 'b'][1 + i % 3] || i % 500 AS code,
        sqrt(i) AS x, CASE WHEN i = 777 THEN 'ann@example.org' END AS sparse,
        (i = 778)::INTEGER + 5 AS rare,
        DATE '2020-01-01' + (i % 99)::INTEGER AS day, [i % 2] AS list, NULL::INTEGER AS nothing
    FROM range(12000) AS r(i)
"""
SAMPLED = "FROM dq_profile('t', sample := 2000)"


@settings(max_examples=8)
@given(st.lists(st.none() | st.text(string.printable + "Жжé", max_size=4), min_size=1))
def test_counts_and_shapes_are_pythons(con, texts):
    def shape(text):
        return "".join(
            "9" if c.isdigit() else "A" if c.isupper() else "a" if c.islower() else c for c in text
        )

    con.register("t", pa.table({"x": pa.array(texts, pa.string())}))
    found = profile(con, "t", ["x"])["x"]
    filled = [text for text in texts if text is not None]
    shapes = sorted(Counter(map(shape, filled)).items(), key=lambda each: (-each[1], each[0]))[:3]
    assert (found.n, found.nulls, found.distinct_values) == (len(texts), texts.count(None), len(set(filled)))
    assert found.shapes == {form: n / len(filled) for form, n in shapes}


def test_nan_is_null_and_a_personal_column_shows_no_extremes(con):
    rows = "(VALUES (1.5::DOUBLE, DATE '1950-01-02'), ('nan', DATE '1960-01-02'), (-2, NULL)) AS v(x, dob)"
    x, dob = profile(con, rows, ["x", "dob"]).values()
    assert (x.nulls, x.distinct_values, x.low, x.high) == (1, 2, "-2.0", "1.5")
    assert (dob.role, dob.low, dob.high) == ("personal", None, None)


def test_a_sample_estimates_distinct_values_and_misses_no_rare_column(con):
    con.execute(f"CREATE TABLE t AS {MIXED}")
    found = con.sql(SAMPLED).df().set_index("column_name")
    assert list(found["role"]) == [
        "key",
        "entity",
        "code",
        "amount",
        "personal",
        "flag",
        "date",
        "other",
        "constant",
    ]
    for name, estimate in found["distinct_values"].items():
        (exact,) = con.execute(f"SELECT count(DISTINCT {name}) FROM t").fetchone()
        assert estimate == pytest.approx(exact, rel=0.2), name


def test_text_that_the_sample_misses_is_counted_once(con):
    con.execute("""
        CREATE TABLE t AS SELECT
            i, if(i = 5, 'rare', 'usual') AS odd, if(i = 6, 'a', if(i = 7, 'b', NULL)) AS sparse, 'x' AS same
        FROM range(5000) AS r(i)
    """)
    found = con.execute("SELECT role, distinct_values FROM dq_profile('t', sample := 20)").fetchall()
    assert found[1:] == [("flag", 2), ("flag", 2), ("constant", 1)]


def test_a_table_of_few_distinct_rows_is_counted_exactly(con):
    con.execute("CREATE TABLE t AS SELECT 'c' || i % 700 AS code FROM range(50000) AS r(i)")
    assert con.execute(f"SELECT role, distinct_values {SAMPLED}").fetchall() == [("code", 700)]


def test_order_threads_settings_and_client_make_no_difference(db):
    with dq.connect(db) as con:
        con.execute(f"CREATE TABLE t AS {MIXED}")
        expected = con.execute(SAMPLED).fetchall()
        con.execute("CREATE OR REPLACE TABLE t AS FROM t ORDER BY hash(serial)")
        con.execute("""
            SET threads = 1; SET default_collation = 'nocase'; SET default_order = 'DESC';
            SET default_null_order = 'NULLS FIRST'; SET integer_division = true;
            SET preserve_insertion_order = false
        """)
        assert con.execute(SAMPLED).fetchall() == expected
    assert_close(duckdb14(db, SAMPLED), [expected])


def test_columns_of_any_type_or_name_and_no_rows(con):
    con.execute("""
        CREATE TABLE t AS SELECT
            {'a': i} AS tbl, MAP {i: i} AS sample, [i, i]::INTEGER[2] AS "a.b ""c",
            'x'::BLOB AS "1", uuid() AS role, to_days(i::INTEGER) AS "\\0",
            1e308 * (i - 1) AS "%", 'inf'::DOUBLE * i AS n, i::HUGEINT << 100 AS type,
            (i % 2)::VARCHAR::ENUM('0', '1') AS e, now() AS "at", TIME '10:00' AS clock, '1e999' || i AS huge
        FROM range(3) AS r(i)
    """)
    assert [row[0] for row in con.execute("FROM dq_profile('t')").fetchall()] == con.table("t").columns
    empty = profile(con, "t WHERE false", con.table("t").columns)
    assert {(each.role, each.reason, each.n) for each in empty.values()} == {("constant", "empty", 0)}
