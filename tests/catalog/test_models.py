import json
import shutil

import duckdb
import pandas as pd
import pytest

import dq_plugin as dq
from dq_plugin.catalog import objects
from dq_plugin.db.quoting import identifier, literal
from tests.engines.graphs import Written
from tests.support import ENGINES, agreed_rows, duckdb14, load_fixture

SCORES = "SELECT dq_score, dq_version FROM m_scored ORDER BY x"


def times(factor):
    return Written(lambda g: g.inputs["x"] * factor)


@pytest.fixture
def con(db):
    with dq.connect(db) as connection:
        connection.execute("CREATE TABLE t AS FROM (VALUES (1), (2)) v(x)")
        yield connection


def state(con):
    return set(objects.existing(con)), con.execute("SELECT name, version, active FROM dq_models").fetchall()


def test_every_version_is_kept_and_can_be_activated_again(con):
    dq.train(con, "m", times(1), "t")
    dq.train(con, "M", times(10), "t")
    assert dq.train(con, "m", times(100), "t", activate=False).version_ == 3
    assert con.execute(SCORES).fetchall() == [(10, 2), (20, 2)]
    dq.activate(con, "m", 1)
    assert con.execute(SCORES).fetchall() == [(1, 1), (2, 1)]
    rows = con.execute(
        "SELECT name, version, active, inputs, figures FROM dq_models ORDER BY version"
    ).fetchall()
    assert [row[:3] for row in rows] == [("m", 1, True), ("m", 2, False), ("m", 3, False)]
    assert (json.loads(rows[0][3])[0]["name"], json.loads(rows[0][4])["rows"]) == ("x", 2)
    with pytest.raises(dq.DqError, match=r"no version 4\. Its versions are 1, 2, 3"):
        dq.activate(con, "m", 4)
    with pytest.raises(dq.DqError, match=r'no model "n"\. The models are m'):
        dq.activate(con, "n", 1)


def test_a_clash_found_while_storing_leaves_all_as_it_was(con):
    dq.train(con, "m", times(1), "t")
    con.execute("CREATE OR REPLACE VIEW m_profile AS SELECT 'mine'")
    before = state(con)
    with pytest.raises(dq.DqError, match='view "m_profile" exists already'):
        dq.train(con, "m", times(10), "t")
    assert state(con) == before


def test_training_joins_the_callers_transaction(con):
    before = state(con)
    con.begin()
    dq.train(con, "m", times(1), "t")
    assert con.execute(SCORES).fetchall() == [(1, 1), (2, 1)]
    con.rollback()
    assert state(con) == before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sum", "DuckDB's own"),
        ("dq_x", "kept for the plugin"),
        ("", "printable"),
        ("m_apply", 'belongs to model "m"'),
    ],
)
def test_a_model_takes_no_name_that_is_in_use(con, name, message):
    dq.train(con, "m", times(1), "t")
    with pytest.raises(dq.DqError, match=message):
        dq.train(con, name, times(1), "t")


def test_a_plain_client_inserts_rows_and_sees_them_scored_in_a_renamed_file(con, db):
    dq.train(con, "m", times(10), "t")
    con.close()
    moved = shutil.move(db, db.with_name("moved.duckdb"))
    assert duckdb14(moved, "INSERT INTO t VALUES (3), (NULL)", SCORES)[1] == [
        [10, 1],
        [20, 1],
        [30, 1],
        [None, 1],
    ]


@pytest.mark.parametrize("name", ['a "b".c', "select", "таблица 1", "it's; --", "tbl", "r", "$x {0} \\"])
def test_odd_names_simply_work(db, name):
    quoted = identifier(name)
    with dq.connect(db) as con:
        load_fixture(con, "loans")
        category = f"CASE WHEN grade < 'C' THEN {literal(name)} ELSE grade END"
        con.execute(
            f"CREATE TABLE {quoted} AS SELECT loan_id, defaulted, {category} AS {quoted} FROM loans LIMIT 999"
        )
        dq.train(con, name, dq.Scorecard(), name, target="defaulted")
    scored, reasons, drift = (identifier(f"{name}_{part}") for part in ("scored", "reasons", "drift"))
    query = f"SELECT dq_score, {quoted}(l), {reasons}(l)[1].feature FROM {scored} l ORDER BY 1 DESC LIMIT 1"
    ((by_view, by_function, feature),) = agreed_rows(db, query)
    assert (by_view, feature) == (by_function, name)
    assert agreed_rows(db, f"WITH z AS (FROM {quoted}) SELECT feature, psi FROM {drift}(z)")[0] == (name, 0)


def test_a_table_in_another_schema(con, db):
    con.execute('CREATE SCHEMA risk; CREATE TABLE risk."q 1" AS SELECT x + 4 AS x FROM t')
    for spelling in ("risk.q 1", 'RISK."q 1"', "test.risk.q 1"):
        dq.train(con, "m", times(1), spelling)
    con.close()
    assert agreed_rows(db, SCORES) == [(5, 3), (6, 3)]


def test_a_temporary_table_leaves_no_broken_view_behind(con, db):
    con.register("frame", pd.DataFrame({"x": [4, 5]}))
    dq.train(con, "m", times(1), "frame")
    assert con.execute(SCORES).fetchall() == [(4, 1), (5, 1)]
    con.close()
    with dq.connect(db) as again:
        dq.activate(again, "m", 1)
        assert "m_scored" not in {each.name for each in objects.owned(again)}
        assert again.execute("SELECT m(t) FROM t").fetchall() == [(1,), (2,)]


def test_a_models_columns_replace_those_of_the_same_name(con, db):
    dq.train(con, "m", times(10), "t")
    con.execute("CREATE TABLE old AS SELECT 'stale' AS DQ_SCORE, 3 AS X, 1 AS kept")
    assert con.sql("FROM m_apply(old)").columns[:6] == [
        "X",
        "kept",
        "dq_score",
        "dq_flag",
        "dq_version",
        "dq_unseen",
    ]
    con.close()
    assert agreed_rows(db, "SELECT dq_score FROM m_apply(m_scored) ORDER BY x") == [(10,), (20,)]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_type_may_change_within_its_family_only(con, engine):
    con.execute("CREATE TABLE u AS SELECT x, x::VARCHAR AS s FROM t")
    dq.train(con, "m", Written(lambda g: g.inputs["x"] + g.category("s", ["1", "2"])), "u")
    dq.enable(con, engine=engine)
    for row, score in [("{'x': 1.5, 's': '2'::ENUM('2')}", 2.5), ("{'x': true, 's': NULL::INT}", 3)]:
        assert con.execute(f"SELECT m({row})").fetchall() == [(score,)]
    for row, message in [("{'x': '1', 's': '1'}", '"x" held numbers'), ("{'x': 1, 's': 1}", '"s" held text')]:
        with pytest.raises(duckdb.Error, match=message):
            con.execute(f"SELECT m({row})").fetchall()
        with pytest.raises(duckdb.Error, match=f"^Invalid Input Error: Column {message}"):
            con.execute(f"WITH changed AS (SELECT unnest({row})) FROM m_apply(changed)").fetchall()


def test_a_tampered_definition_runs_no_second_statement(con):
    dq.train(con, "m", times(1), "t")
    con.execute("""UPDATE dq_models SET views = '{"profile": "SELECT 1; DROP TABLE t"}'""")
    with pytest.raises(dq.DqError, match="more than one statement"):
        dq.activate(con, "m", 1)
    assert con.execute(SCORES).fetchall() == [(1, 1), (2, 1)]


def test_export_replaces_only_an_onnx_file(con, db):
    dq.train(con, "m", times(1), "t")
    with pytest.raises(dq.DqError, match=r"is no \.onnx file"):
        dq.export(con, "m", db)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_missing_columns_error_names_the_model(db, engine):
    with dq.connect(db, engine=engine) as con:
        con.execute(
            """CREATE TABLE t AS SELECT i % 3 AS "a (b", i % 5 AS "Av""erage", i % 7 AS age, i % 2 AS y
            FROM range(99) r(i)"""
        )
        dq.train(con, "risk", dq.Bayes(), "t", target="y", features=["a (b", 'Av"erage', "age"])
        assert len(con.execute("SELECT risk(t) FROM t").fetchall()) == 99
        con.execute("ALTER TABLE t DROP age")
        calls = ["FROM risk_scored", "FROM risk_apply('t')", "FROM risk_drift('t')"]
        for call in [
            *calls,
            *(f"SELECT {x} FROM t" for x in ("risk(t)", "risk_reasons(t)", "risk_wald(t, 0, 1)")),
        ]:
            with pytest.raises(duckdb.BinderException) as error:
                con.execute(call)
            message = str(error.value).split("\n\nLINE")[0]
            assert "input of model risk" in message and "age" in message and "_dq" not in message, call


@pytest.mark.parametrize("hider", ["CREATE TEMP TABLE t", "CREATE SCHEMA s; USE s; CREATE TABLE t"])
def test_a_qualified_name_means_that_table_whatever_hides_it(db, hider):
    with dq.connect(db) as con:
        con.execute("CREATE TABLE t AS SELECT i % 3 AS x, i % 2 AS y FROM range(90) r(i)")
        con.execute(f"{hider} AS FROM test.main.t LIMIT 30")
        assert dq.train(con, "m", dq.Bayes(), "test.main.t", target="y").figures_["rows"] == 90
        assert con.execute("SELECT count(*) FROM m_scored").fetchall() == [(90,)]
        assert dq.train(con, "other", dq.Bayes(), "t", target="y").figures_["rows"] == 30


def test_the_views_of_an_attached_file_read_its_own_tables(db, tmp_path):
    with dq.connect(db) as con:
        con.execute("CREATE TABLE t AS SELECT i % 3 AS x, i % 2 AS y FROM range(90) r(i)")
        dq.train(con, "m", dq.Bayes(), "t", target="y")
    setup = f"CREATE OR REPLACE TABLE t AS SELECT 1 AS x; ATTACH '{db}' AS bank (READ_ONLY)"
    counts = "SELECT count(dq_score), (SELECT max(n) > 0 FROM bank.m_profile) FROM bank.m_scored"
    assert duckdb14(tmp_path / "other.duckdb", setup, counts)[1] == [[90, True]]
    with duckdb.connect() as con:
        assert con.execute(setup).execute(counts).fetchall() == [(90, True)]
