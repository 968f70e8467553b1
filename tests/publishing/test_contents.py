"""What a snapshot holds, as a DuckDB 1.4 client with no plugin finds it."""

from datetime import UTC, datetime

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

import dq_plugin as dq
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.publishing.contents import swap_types
from tests.support import assert_close, duckdb14, run_dq


def read(snapshot, query):
    with duckdb.connect(snapshot, read_only=True) as con:
        return con.execute(query).fetchall()


def test_an_old_client_gets_the_scores_and_the_functions(bank, snapshot, parquet):
    queries = [
        "SELECT loan_id, dq_score, dq_points, dq_flag FROM loan_pd_scored",
        "SELECT gini FROM dq_gini(loan_pd_scored, defaulted, dq_score)",
        "SELECT loan_pd(l) FROM loans l LIMIT 5",
        "SELECT feature, psi FROM loan_pd_drift(loans)",
    ]
    before = datetime.now(UTC)
    with dq.connect(bank, read_only=True) as con:
        published = dq.publish(con, snapshot, parquet=parquet)
        expected = [con.execute(query).fetchall() for query in queries]
    assert_close(duckdb14(snapshot, *queries), expected)
    assert read(snapshot, "FROM dq_snapshot") == [(published.published_at,)]
    assert before <= published.published_at <= datetime.now(UTC)
    kinds = dict(read(snapshot, "SELECT table_name, table_type FROM information_schema.tables"))
    assert kinds["loan_pd_scored"] == ("VIEW" if parquet else "BASE TABLE")
    with dq.connect(snapshot, read_only=True) as con:
        assert_close(con.execute(queries[2]).fetchall(), expected[2])


def test_the_only_private_tables_are_those_that_functions_need(bank, snapshot, parquet):
    with dq.connect(bank) as con:
        dq.train(con, "loan_pd", dq.Scorecard(), "loans", target="defaulted", features=["grade"])
        con.execute("CREATE TABLE _dq_mine AS SELECT 1")
        dq.publish(con, snapshot, parquet=parquet)
    private = [name for (name,) in read(snapshot, "SHOW TABLES") if name.startswith("_")]
    assert private == ["_dq_format", "_dq_loan_pd_v2_profile", "_dq_mine"]


def test_a_connected_reader_keeps_the_drift_function_of_a_model_that_was_retrained(bank, snapshot):
    drift = "SELECT feature, psi FROM loan_pd_drift('loans')"
    with dq.connect(bank) as con, duckdb.connect() as reader:
        dq.publish(con, snapshot, parquet=True)
        reader.execute(f"ATTACH {literal(str(snapshot))} AS s (READ_ONLY); USE s")
        before = reader.execute(drift).fetchall()
        dq.train(con, "loan_pd", dq.Scorecard(), "loans", target="defaulted", features=["grade"])
        dq.publish(con, snapshot, parquet=True)
        assert_close(reader.execute(drift).fetchall(), before)


def test_the_command_lists_what_it_wrote(bank, snapshot):
    done = run_dq("publish", bank, snapshot, "--only", "loans,loan_pd_scored")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[1:] == ["  loans           6,000 rows", "  loan_pd_scored  6,000 rows"]
    assert run_dq("publish", bank, snapshot, "--only", "").returncode == 2


def test_a_users_view_of_a_model_with_no_sql_form_becomes_rows(con, snapshot, tmp_path):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Erf", ["x"], ["y"])], "erf", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    (tmp_path / "erf.onnx").write_bytes(model.SerializeToString())
    con.execute("CREATE TABLE t AS SELECT unnest([0, 9])::DOUBLE AS x")
    dq.register(con, "odd", tmp_path / "erf.onnx", table="t")
    con.execute("CREATE VIEW mine AS SELECT odd(t) AS score FROM t")
    with pytest.raises(duckdb.Error, match="no SQL form"):
        con.cursor().execute("FROM mine").fetchall()
    dq.publish(con, snapshot)
    assert duckdb14(snapshot, "FROM mine", "SELECT dq_score FROM odd_scored") == [[[0], [1]]] * 2


def test_only_leaves_no_trace_of_anything_else(con, snapshot, parquet):
    con.execute("""
        CREATE TYPE who AS ENUM ('public', 'SECRET-enum');
        CREATE TABLE people AS
            SELECT ['public', 'SECRET-enum'][i % 2 + 1]::who AS who, 'SECRET-' || i % 3 AS ward,
                i % 3 = 0 AS bad
            FROM range(300) t(i);
        CREATE MACRO salt() AS 'SECRET-macro';
        CREATE VIEW shown AS SELECT who, [{'w': who}] AS nested FROM people WHERE who <> 'SECRET-enum';
    """)
    dq.train(con, "risk", dq.Scorecard(), "people", target="bad", features=["ward"])

    def traces():
        return any(b"SECRET" in path.read_bytes() for path in snapshot.parent.rglob("*") if path.is_file())

    dq.publish(con, snapshot, parquet=parquet)
    assert traces()
    assert dq.publish(con, snapshot, only="shown", parquet=parquet).tables == {"shown": 150}
    assert not traces()
    assert read(snapshot, "SHOW TABLES") == [("dq_snapshot",), ("shown",)]
    assert read(snapshot, "SELECT n FROM dq_woe(shown, true, who)") == [(150,)]


def test_values_come_back_exactly(con, snapshot, parquet):
    con.execute("""
        CREATE TABLE t AS SELECT
            (2 ** 100)::HUGEINT + 1 AS huge, {'hugeint': [(2 ** 70)::HUGEINT + 1]} AS nested,
            INTERVAL '-1 day 1 microsecond' AS span, 'b'::ENUM('b', 'a HUGEINT') AS mood, 1.25 AS price,
            '10:00:00+03'::TIMETZ AS clock, '2026-01-01 00:00:00.123456789'::TIMESTAMP_NS AS instant,
            map(['k'], [1]) AS pairs, 'f' AS FileName, 'g' AS file, '{"a": 1}'::JSON AS doc,
            [1, 2]::INT[2] AS two, '10:00:00.123456789'::TIME_NS AS tick
    """)
    dq.publish(con, snapshot, parquet=parquet)
    query = "SELECT COLUMNS(*)::VARCHAR, typeof(COLUMNS(*)) FROM t"
    assert_close(duckdb14(snapshot, query)[0], con.execute(query).fetchall())


def test_text_keeps_its_collation(con, snapshot, parquet):
    con.execute("""
        CREATE TABLE t (n INT, plain TEXT, "c0, (s)" TEXT COLLATE nocase.noaccent, german TEXT COLLATE de);
        INSERT INTO t VALUES (1, 'Ab', 'Áb', 'ä');
        CREATE VIEW v AS SELECT plain COLLATE nocase AS s FROM t
    """)
    dq.publish(con, snapshot, parquet=parquet)
    query = """SELECT plain = 'ab', "c0, (s)" = 'ab', german < 'b', s = 'ab' FROM t, v"""
    assert duckdb14(snapshot, query) == [[[False, True, True, True]]]


def test_what_an_old_client_lacks_is_converted_or_refused(con, snapshot, parquet):
    con.execute("""
        CREATE TABLE t AS
            SELECT {'a': 1}::VARIANT AS v, row(1, 'x') AS r, '2026-01-01'::TIMESTAMP::TIMESTAMPTZ_NS AS z;
        CREATE TABLE parent (id INT PRIMARY KEY, twice INT AS (2 * id));
        CREATE TABLE child (id INT REFERENCES parent (id));
        INSERT INTO parent VALUES (4);
        CREATE TABLE log (n INT);
        CREATE TRIGGER logged AFTER INSERT ON child FOR EACH STATEMENT INSERT INTO log VALUES (1);
    """)
    dq.publish(con, snapshot, parquet=parquet)
    assert duckdb14(snapshot, "SELECT v, r, year(z) FROM t", "FROM parent") == [
        [['{"a":1}', '[1,"x"]', 2026]],
        [[4, 8]],
    ]
    con.execute("CREATE SCHEMA a; CREATE SCHEMA a.b")
    with pytest.raises(dq.DqError, match=r'Schema "a\.b" lies within another'):
        dq.publish(con, snapshot)


def test_awkward_names_and_comments_survive(con, tmp_path, parquet):
    (folder := tmp_path / "it's [a] x=1*").mkdir()
    table = identifier("Схема 1", '../a"b.c')
    con.execute(f"""
        CREATE SCHEMA "Схема 1";
        CREATE TABLE {table} AS SELECT 7 AS x, 8 AS "select";
        COMMENT ON TABLE {table} IS 'Seven''s';
        COMMENT ON COLUMN {table}.x IS 'Lucky';
    """)
    dq.publish(con, folder / "s.duckdb", only=[table], parquet=parquet)
    comments = "SELECT comment FROM duckdb_columns() WHERE column_name = 'x' AND NOT internal"
    assert duckdb14(folder / "s.duckdb", f"FROM {table}") == [[[7, 8]]]
    assert read(folder / "s.duckdb", comments) == [("Lucky",)]


def test_the_callers_transaction_is_neither_published_nor_disturbed(con, snapshot):
    con.execute("SET TimeZone = 'Asia/Tokyo'; CREATE TABLE t AS SELECT '2026-01-01 20:00Z'::TIMESTAMPTZ AS x")
    con.execute("CREATE VIEW days AS SELECT day(x) FROM t; CREATE TEMP TABLE scratch AS SELECT 1")
    con.execute("BEGIN; DELETE FROM t")
    assert "scratch" not in dq.publish(con, snapshot).tables
    con.commit()
    assert read(snapshot, "FROM days") == [(2,)]
    assert con.execute("SELECT count(*) FROM t").fetchall() == [(0,)]
    assert con.execute("SHOW DATABASES").fetchall() == [("memory",)]


def test_a_snapshot_can_be_a_source(bank, snapshot, tmp_path):
    with dq.connect(bank) as con:
        first = dq.publish(con, snapshot)
    with dq.connect(snapshot, read_only=True) as con:
        assert dq.publish(con, tmp_path / "again.duckdb").tables == first.tables


@pytest.mark.parametrize(
    ("setup", "only", "message"),
    [
        ("", ["loan"], 'no table or view "loan". Did you mean "loans"'),
        ("", [], "--only names nothing"),
        (
            "ATTACH ':memory:' AS other; CREATE TABLE other.t (x INT)",
            ["other.t"],
            "not stored in this database",
        ),
        ("CREATE TABLE dq_snapshot (x INT)", None, "Rename yours"),
        ("CREATE VIEW v AS FROM loans; DROP TABLE loans", None, 'Cannot publish the view "v"'),
        ("CREATE VIEW v AS SELECT error('late') FROM loans", None, 'Cannot publish the view "v".*late'),
    ],
)
def test_a_failure_leaves_the_last_snapshot_alone(con, snapshot, setup, only, message):
    con.execute("CREATE TABLE loans AS SELECT 1 AS x")
    dq.publish(con, snapshot)
    before = snapshot.read_bytes()
    con.execute(setup or "SELECT 1")
    with pytest.raises(dq.DqError, match=message):
        dq.publish(con, snapshot, only=only)
    assert snapshot.read_bytes() == before
    assert list(snapshot.parent.iterdir()) == [snapshot]


@given(st.lists(st.sampled_from(["HUGEINT", "x", " ", '"', "'", ",", ")", "("]), min_size=1).map("".join))
def test_a_type_is_swapped_but_never_a_name_or_label(text):
    def described(inner):
        type = f"STRUCT({identifier(text)} {inner}[], e_ ENUM({literal(text)}), m_ MAP(VARCHAR, {inner}))"
        return duckdb.sql(f"DESCRIBE SELECT NULL::{type}").fetchall()[0][1]

    assert swap_types(described("HUGEINT"), "HUGEINT", "DOUBLE") == described("DOUBLE")


def test_a_report_of_a_snapshot_says_why_it_cannot_show_a_watch(con, snapshot, tmp_path):
    con.execute("CREATE TABLE t AS SELECT i // 50 AS batch, i % 7 AS x FROM range(400) r(i)")
    dq.watch(con, "t", by="batch")
    dq.publish(con, snapshot)
    with dq.connect(snapshot, read_only=True) as reader:
        assert "use the working database" in dq.report(reader, tmp_path / "r.html").read_text()
