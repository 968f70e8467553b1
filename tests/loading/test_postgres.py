"""Loading from a real PostgreSQL. The reference is psycopg's own reading of the same rows."""

import signal
import threading
import time
import traceback
from decimal import Decimal

import psycopg
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sqlalchemy import make_url
from typer.testing import CliRunner

import dq_plugin as dq
from dq_plugin.cli.commands import app
from dq_plugin.db.errors import DatabaseError, DataError


@pytest.fixture
def pg(postgres):
    with psycopg.connect(postgres, autocommit=True) as connection:
        yield connection


# The source's type, its values, our type, and our values as text if they differ.
CASES = [
    ("int2", ["-32768"], "SMALLINT"),
    ("int8", ["9223372036854775807"], "BIGINT"),
    ("bool", ["true", "false"], "BOOLEAN"),
    ("float4", ["0.1", "1e-45"], "FLOAT"),
    ("float8", ["0.30000000000000004", "NaN", "-Infinity"], "DOUBLE", ["0.30000000000000004", "nan", "-inf"]),
    ("numeric(12,2)", ["-9999999999.99", "0.10"], "DECIMAL(12,2)"),
    ("numeric(38,0)", ["9" * 38], "DECIMAL(38,0)"),
    ("numeric(50,2)", ["1.50"], "DECIMAL(38,2)"),
    ("numeric(3,-2)", ["12300"], "DECIMAL(38,0)"),
    ("numeric(2,4)", ["0.0012"], "DECIMAL(38,4)"),
    ("numeric", ["1.5", "-12345678901234567890.125"], "DECIMAL(38,3)",
     ["1.500", "-12345678901234567890.125"]),
    ("numeric", ["1." + "0" * 50], "DECIMAL(38,37)", ["1." + "0" * 37]),
    ("numeric", ["1" * 30, "0." + "1" * 9], "VARCHAR"),
    ("numeric", ["0.1", "NaN", "Infinity"], "DOUBLE", ["0.1", "nan", "inf"]),
    ("numeric(20,2)", ["123456789012345678.91", "NaN"], "VARCHAR"),
    ("money", ["1234.56"], "DECIMAL(38,2)"),
    ("text", ["039", "", " a ", "\\N", "NA", "\\.", '"a\tb\r\n\\n"', "e\u0301"], "VARCHAR"),
    ("text", ["2026-01-01"], "VARCHAR"),
    ("char(3)", ["a"], "VARCHAR", ["a  "]),
    ("date", ["1500-02-28", "infinity", "0044-03-15 BC"], "DATE",
     ["1500-02-28", "infinity", "0044-03-15 (BC)"]),
    ("timestamp", ["0044-03-15 12:00:00.000001 BC"], "TIMESTAMP", ["0044-03-15 (BC) 12:00:00.000001"]),
    ("timestamptz", ["1850-01-01 00:00:00+00", "-infinity"], "TIMESTAMP WITH TIME ZONE"),
    ("time", ["24:00:00", "09:30:00.000001"], "TIME"),
    ("timetz", ["09:30:00+05:30"], "TIME WITH TIME ZONE"),
    ("interval", ["-1 month +3 days -100:00:00.000001", "-1 day +1:00"], "INTERVAL",
     ["-1 month 3 days -100:00:00.000001", "-1 day 01:00:00"]),
    ("uuid", ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"], "UUID"),
    ("json", ['{"a":\n "b\\n", "n": 0.12345678901234567890}', "null"], "JSON"),
    ("jsonb", ["[1, 2]"], "JSON"),
    ("bytea", ["\\x00ff5c", "\\x"], "BLOB", ["\\x00\\xFF\\x5C", ""]),
    ("int4[]", ["{1,NULL}", "{}"], "INTEGER[]", ["[1, NULL]", "[]"]),
    ("numeric[]", ["{1.5,NULL}", "{0.25}"], "DECIMAL(38,2)[]", ["[1.50, NULL]", "[0.25]"]),
    ("numeric(4,1)[]", ["{1.5,NaN}"], "DOUBLE[]", ["[1.5, nan]"]),
    ("bytea[]", ['{"\\\\x41"}'], "BLOB[]", ["[A]"]),
    ("int4[]", ["{{1},{2}}"], "JSON", ['[["1"],["2"]]']),
    ("mood", ["sad"], "VARCHAR"),
    ("mood[]", ["{sad}"], "VARCHAR[]", ["[sad]"]),
    ("price", ["1.50"], "DECIMAL(6,2)"),
    ("inet", ["10.0.0.0/8"], "VARCHAR"),
]  # fmt: skip


def test_every_type_keeps_its_values_whatever_the_servers_settings(con, pg, postgres):
    pg.execute("CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN price AS numeric(6,2)")
    pg.execute(f"CREATE TABLE t ({', '.join(f'c{i} {case[0]}' for i, case in enumerate(CASES))})")
    for n in range(9):
        values = [case[1][n] if n < len(case[1]) else None for case in CASES]
        pg.execute(f"INSERT INTO t VALUES ({', '.join(['%s'] * len(CASES))})", values)
    odd = {"DateStyle": "German", "IntervalStyle": "sql_standard", "extra_float_digits": "-5"}
    for name, setting in (odd | {"TimeZone": "Asia/Kolkata", "bytea_output": "escape"}).items():
        pg.execute(f"ALTER DATABASE {pg.info.dbname} SET {name} = '{setting}'")

    loaded = dq.load(con.execute("SET TimeZone = 'UTC'"), "t", postgres)
    columns = zip(*con.execute("SELECT COLUMNS(*)::VARCHAR FROM t").fetchall(), strict=True)
    for (theirs, values, ours, *texts), found, type in zip(
        CASES, columns, loaded.columns.values(), strict=True
    ):
        assert (type, list(found)) == (
            ours,
            [*(texts[0] if texts else values), *[None] * (9 - len(values))],
        ), theirs
    assert len(loaded.notes) == 5
    empty = dq.load(con, "none", postgres, query="SELECT c1, c5, c10 FROM t WHERE false")
    assert (empty.rows, list(empty.columns.values())) == (0, ["BIGINT", "DECIMAL(12,2)", "DECIMAL(38,19)"])


def test_any_texts_bytes_and_numbers_arrive_as_psycopg_reads_them(con, pg, postgres):
    texts = st.none() | st.text("\\Nn0t\t\n\r\b\f\v\"',{}[] é😀\x01\x1a")
    numbers = st.decimals(-(10**18), 10**18, places=19)

    @settings(max_examples=12)
    @given(st.lists(st.tuples(texts, st.lists(texts), st.binary(), numbers, st.floats(allow_nan=False))))
    @example([("x" * 2_500_000, [], b"", Decimal(0), 5e-324)])
    def round_trip(rows):
        pg.execute("TRUNCATE t").executemany("INSERT INTO t VALUES (%s, %s, %s, %s, %s)", rows)
        dq.load(con, "t", postgres, replace=True)
        assert con.execute("FROM t").fetchall() == pg.execute("TABLE t").fetchall() == rows

    pg.execute("CREATE TABLE t (a text, b text[], c bytea, d numeric, e float8)")
    round_trip()


def test_names_and_queries_go_as_they_are_written(con, pg, postgres):
    pg.execute(
        '''CREATE SCHEMA risk; CREATE VIEW risk."Odd %s" AS SELECT 1 AS "a "":b"" %", NULL::text AS "order"'''
        + " "
    )
    loaded = dq.load(con, "a", postgres, source_table="risk.Odd %s", watermark='a ":b" %', since=1)
    assert (loaded.rows, list(loaded.columns)) == (1, ['a ":b" %', "order"])
    dq.load(con, "b", postgres, query="WITH x AS (SELECT '5% :a %(b)s'::text) TABLE x -- why\n;")
    assert con.execute("FROM b").fetchall() == [("5% :a %(b)s",)]
    with pytest.raises(DataError, match='Did you mean "Odd %s"'):
        dq.load(con, "c", postgres, source_table="risk.odd")
    with pytest.raises(DataError, match="two columns named"):
        dq.load(con, "c", postgres, query='SELECT 1 AS a, 2 AS "A"')


def test_a_value_that_duckdb_cannot_hold_is_an_error_until_it_is_text(con, postgres):
    query = "SELECT timestamp '294276-01-01' AS far"
    with pytest.raises(DataError, match="--text"):
        dq.load(con, "t", postgres, query=query)
    assert dq.load(con, "t", postgres, query=query, text="far").columns == {"far": "VARCHAR"}


def test_the_source_is_only_read_and_a_late_error_leaves_no_table(con, pg, postgres):
    pg.execute("CREATE TABLE t AS SELECT 1 AS a; CREATE SEQUENCE s")
    late = "SELECT 1 / (50000 - i) FROM generate_series(1, 50000) i"
    for query in ("DELETE FROM t RETURNING a", "SELECT 1; DROP TABLE t", "SELECT nextval('s')", late):
        with pytest.raises(DatabaseError, match="Cannot read postgresql://"):
            dq.load(con, "t", postgres, query=query)
    assert pg.execute("SELECT a, nextval('s') FROM t").fetchall() == [(1, 1)]
    assert dq.load(con, "t", postgres).rows == 1


def test_a_nan_is_found_in_any_block_of_rows(con, postgres):
    cell = "CASE i WHEN 15000 THEN 'NaN' ELSE i::numeric END::numeric(9, 2)"
    loaded = dq.load(con, "t", postgres, query=f"SELECT {cell} AS a FROM generate_series(1, 30000) i")
    assert (loaded.rows, loaded.columns) == (30000, {"a": "DOUBLE"})


@pytest.mark.parametrize("sent", [0, 20000])
def test_ctrl_c_stops_a_query_that_has_stalled(con, pg, postgres, sent):
    query = f"SELECT CASE WHEN i = {sent} THEN pg_sleep(600)::text END AS a FROM generate_series(0, {sent}) i"
    sleeping = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND starts_with(query, 'COPY')"

    def interrupt():
        while not pg.execute(sleeping).rowcount:
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            dq.load(con, "t", postgres, query=query)
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_password_comes_from_the_environment_and_is_never_shown(pg, postgres, tmp_path, monkeypatch):
    url, password, user = make_url(postgres), "s3s@me:/%41 #?", pg.info.dbname
    pg.execute(f"CREATE ROLE {user} LOGIN PASSWORD '{password}' IN ROLE pg_read_all_data")
    pg.execute("CREATE TABLE claims AS SELECT i AS id, i % 7 AS units FROM generate_series(1, 50) i")
    place = f"{url.host}:{url.port}/{url.database}"
    monkeypatch.chdir(tmp_path)
    for name, text in {"SECRET": password, "WHOLE": postgres, "PGPASSWORD": password}.items():
        monkeypatch.setenv(name, text)
    outputs = []
    for arguments in (
        ["load", "a.duckdb", "claims", f"postgres://{user}@{place}"],
        ["load", "a.duckdb", "more", "${WHOLE}", "--source-table", "claims"],
        ["scan", f"postgresql://{user}:${{SECRET}}@{place}", "public.claims", "--checks", "c.toml"],
    ):
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        outputs.append(done.output.encode())
    assert 'table "public_claims" of the new database public.claims.duckdb' in done.output
    for content in (*outputs, *(each.read_bytes() for each in tmp_path.iterdir())):
        assert b"s3s" not in content and url.password.encode() not in content

    for wrong in (f"dq:s3s@{place}", f"dq:a@s3s@{place}", f"dq@{place}?password=s3s", f"{url.host}:s3s/x"):
        error = CliRunner().invoke(app, ["load", "b.duckdb", "t", f"postgresql://{wrong}"]).exception
        assert isinstance(error, dq.DqError)
        assert "s3s" not in "".join(traceback.format_exception(error))
    assert not (tmp_path / "b.duckdb").exists()
