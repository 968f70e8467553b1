"""Loading through a driver's Python values: SQLite, and DuckDB's own dialect for the richer types."""

import sqlite3
import sys
from contextlib import closing
from datetime import UTC, date, datetime

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin.db.errors import DatabaseError, DataError, SettingError


@pytest.fixture
def load(con, tmp_path):
    """Load an SQLite column of that declared type, and give what was loaded and its values."""

    def load(declared, values, **settings):
        with closing(sqlite3.connect(tmp_path / "a #1.db")) as source, source:
            source.executescript(
                f"PRAGMA synchronous = off; DROP TABLE IF EXISTS t; CREATE TABLE t (x {declared})"
            )
            source.executemany("INSERT INTO t VALUES (?)", [[each] for each in values])
        loaded = dq.load(con, "t", f"sqlite:///{tmp_path}/a #1.db", replace=True, **settings)
        return loaded, [x for (x,) in con.execute("FROM t").fetchall()]

    return load


@pytest.mark.parametrize(
    ("declared", "values", "ours", "expected"),
    [
        ("INTEGER", [-(2**63), None, 2**63 - 1], "BIGINT", None),
        ("INTEGER", [1] * 5000 + [1.4], "DOUBLE", None),
        ("INTEGER", [2**53 + 1, 0.5], "VARCHAR", ["9007199254740993", "0.5"]),
        ("INTEGER", [1, "", "n/a"], "VARCHAR", ["1", "", "n/a"]),
        ("DECIMAL(5,2)", [10, 20], "DOUBLE", None),
        ("DECIMAL(5,2)", [123456.789, float("inf")], "DOUBLE", None),
        ("VARCHAR(2)", ["00391", None, ""], "VARCHAR", None),
        ("BOOLEAN", [0, 2], "BIGINT", None),
        ("BLOB", [b"\0\\", b""], "BLOB", None),
        ("DATE", ["2026-01-31", None], "DATE", [date(2026, 1, 31), None]),
        ("DATE", ["2026-01-31", "2026-02-30"], "VARCHAR", None),
        ("DATE", ["2026-01-31 10:00"], "TIMESTAMP", [datetime(2026, 1, 31, 10)]),
        (
            "",
            ["2026-01-31T10:00:00+02:00"],
            "TIMESTAMP WITH TIME ZONE",
            [datetime(2026, 1, 31, 8, tzinfo=UTC)],
        ),
        ("", ["2026-01-31 10:00:00+02:00", "2026-01-31 10:00:00"], "VARCHAR", None),
        ("DATETIME", ["2026-01-31 10:00:00.1234567"], "VARCHAR", None),
        ("DATETIME", [None], "TIMESTAMP", None),
        ("", [None, None], "VARCHAR", None),
        ("INTEGER", [], "BIGINT", None),
    ],
)
def test_sqlites_values_decide_and_none_is_rounded_or_cut(load, declared, values, ours, expected):
    loaded, found = load(declared, values)
    assert (loaded.columns["x"], found) == (ours, expected or values)


def test_any_text_arrives_whole(load):
    @given(st.lists(st.none() | st.text('\\Nn0\0\t\n\r"é\ufeff ')))
    def round_trip(values):
        assert load("TEXT", values)[1] == values

    round_trip()
    assert load("DATE", ["2026-01-31"], text="X")[1] == ["2026-01-31"]
    with pytest.raises(DataError, match="both bytes and other values"):
        load("", [b"a", "a"])


def test_another_dialect_keeps_its_types(con, tmp_path):
    query = """
        SELECT 1.25::DECIMAL(38, 2) AS a, 170141183460469231731687303715884105::HUGEINT AS b, true AS c,
            DATE '0001-01-01' AS d, TIMESTAMPTZ '2026-01-01 10:00:00.000001+02' AS e, TIME '09:30' AS f,
            INTERVAL '-1 microsecond' AS g,
            'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::UUID AS h, 0.1::DOUBLE AS i
    """
    with duckdb.connect(tmp_path / "other.duckdb") as other:
        other.execute(f"CREATE TABLE t AS {query}")
    dq.load(con, "t", f"duckdb:///{tmp_path}/other.duckdb")
    assert con.execute("FROM t").fetchall() == con.execute(query).fetchall()


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_a_missing_file_is_not_created(con, tmp_path, dialect):
    with pytest.raises(DatabaseError, match="There is no database"):
        dq.load(con, "t", f"{dialect}:///{tmp_path}/missing.db")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"query": "DELETE FROM t RETURNING x"}, "Cannot read sqlite:///"),
        ({"query": "SELECT 1", "source_table": "t"}, "not both"),
        ({"query": ""}, "--query must be text"),
        ({"source_table": "tt"}, 'Did you mean "t"'),
        ({"since": 1}, "Name that with --watermark"),
        ({"watermark": "xx"}, 'Did you mean "x"'),
        ({"watermark": "x", "since": "31/12/2025"}, "cannot be compared"),
        ({"watermark": "x", "since": "2025-12-31"}, "cannot be compared"),
        ({"decimal": ","}, "Leave out the settings for files"),
    ],
)
def test_a_wrong_setting_is_refused(load, settings, complaint):
    with pytest.raises(dq.DqError, match=complaint):
        load("", [1], **settings)


def test_what_is_missing_is_named(con, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    for source, settings, complaint in [
        ("postgresql://127.0.0.1:0/x", {}, r"\.\[postgres\]"),
        ("${DQ_NO_SUCH_URL}", {}, "DQ_NO_SUCH_URL is not set"),
        ("a.csv", {"query": "SELECT 1"}, "are for a database"),
    ]:
        with pytest.raises(SettingError, match=complaint):
            dq.load(con, "t", source, **settings)
