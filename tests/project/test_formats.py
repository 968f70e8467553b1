"""A database that an earlier commit wrote opens whole, scores as it did then, and has its SQL repaired."""

import lzma
from pathlib import Path

import duckdb
import pytest

import dq_plugin as dq
from dq_plugin.catalog import migrations
from tests.project.formats.write import CHECKS, LATER_QUERIES, MORE_QUERIES, QUERIES, night
from tests.support import ENGINES, assert_close, duckdb14

FILES = {path.name.split(".")[0]: path for path in sorted(Path(__file__).parent.glob("formats/*.xz"))}
RELEASED = "1-29dd817"
REPAIRED = [
    "SELECT count(*) FROM card_scored s WHERE abs(card(s) - dq_score) > 1e-9",
    "SELECT count(*) FROM dq_gains('loans', defaulted, amount) WHERE abs(bad_rate * n - bads) > 1e-9",
    "SELECT count(*) FROM card_drift('loans') WHERE dq_flag OR psi > 0 OR p_value < 1",
    "SELECT count(*) FROM dq_gini('card_scored', defaulted, dq_score) WHERE gini < 0",
    "SELECT count(*) FROM card_profile WHERE share <= 0",
]
"""Each counts wrong answers."""


@pytest.fixture
def stored(request, db):
    db.write_bytes(lzma.decompress(FILES[getattr(request, "param", RELEASED)].read_bytes()))
    return db


each_file = pytest.mark.parametrize("stored", FILES, indirect=True)


def assert_unchanged(con):
    tables = {name for (name,) in con.execute("SHOW TABLES").fetchall()}
    later = {name: x for name, x in (MORE_QUERIES | LATER_QUERIES).items() if f"expected_{name}" in tables}
    for name, query in (QUERIES | later).items():
        found, expected = (
            con.execute(f"FROM ({each}) ORDER BY #1 ASC, #2 ASC").fetchall()
            for each in (query, f"FROM expected_{name}")
        )
        assert expected, name
        assert_close(found, expected, 1e-6 if name == "monitor" else 1e-9, name)


def format_of(db):
    with duckdb.connect(db, read_only=True) as con:
        return con.execute("FROM _dq_format").fetchone()[0]


def test_every_format_has_a_file():
    assert {int(name.split("-")[0]) for name in FILES} == set(range(1, migrations.FORMAT + 1))


@each_file
@pytest.mark.parametrize("engine", ENGINES)
def test_read_only_it_scores_unchanged_and_stays_as_it_was(stored, engine):
    before = stored.read_bytes()
    with dq.connect(stored, read_only=True, engine=engine) as con:
        assert_unchanged(dq.enable(con))
    assert stored.read_bytes() == before


@each_file
def test_its_models_compile_refresh_and_learn_again(stored):
    with dq.connect(stored) as con:
        assert_unchanged(con)
        for name, version in con.execute("SELECT name, version FROM dq_models ORDER BY ALL").fetchall():
            dq.activate(con, name, version)
        dq.refresh(con, "watch", full=True)
        assert_unchanged(con)
        assert dq.learn(con, "fit", "services").figures_["rows"] == 400
        (runs,) = con.execute("SELECT count(*) FROM dq_runs").fetchone()
        assert dq.audit(con, CHECKS).run_id == runs + 1
    assert format_of(stored) == migrations.FORMAT


@pytest.mark.parametrize("stored", [name for name in FILES if not name.startswith("1")], indirect=True)
def test_its_feed_goes_on(stored, tmp_path):
    with dq.connect(stored) as con:
        dq.refresh(con, "volume", full=True)
        assert_unchanged(con)
        nights = [night(tmp_path, 2), night(tmp_path, 7), night(tmp_path, 8, rows=10)]
        assert [each.status for each in dq.ingest(con, "feed", nights)] == ["repeated", "loaded", "held"]
        dq.release(con, 6)
        dq.withdraw(con, 1)
        dq.refresh(con, "feed")
        assert con.execute("SELECT count(*), min(id) FROM feed").fetchall() == [(509, 200)]


@pytest.mark.parametrize("read_only", [True, False])
def test_its_sql_is_repaired_and_its_verdicts_hold(stored, read_only):
    with dq.connect(stored, read_only=read_only) as con:
        before = con.execute("SELECT failures, cleared FROM dq_results WHERE run_id = 2").fetchall()
        (result,) = (each for each in dq.audit(con, CHECKS).results if each.check_name == "large")
        assert [(result.failures, result.cleared)] == before
        assert result.cleared == 1
        kinds = con.execute("SELECT name, kind, target FROM dq_models WHERE active ORDER BY name").fetchall()
        con.execute("SET default_order = 'desc'")
        con.execute("SET table_function_identifier_conversion = 'DISABLE_IMPLICIT_STRING'")
        assert [con.execute(query).fetchone()[0] for query in REPAIRED] == [0] * len(REPAIRED)
        assert len(con.execute("FROM mine").fetchall()) == 400
    assert kinds == [
        ("card", "probability", "defaulted"),
        ("classes", "class", None),
        ("fit", "diagnosis", "speciality"),
        ("logit", "probability", None),
        ("mismatch", "anomaly", None),
        ("odd", "anomaly", None),
        ("watch", "series", "claims"),
    ]


def test_duckdb_14_gets_right_answers_once_the_file_has_been_opened_for_writing(stored):
    assert duckdb14(stored, REPAIRED[1]) != [[[0]]]
    for table in ("one", "two"):
        with dq.connect(stored) as con:
            con.execute(f"CREATE TABLE {table} AS SELECT 1")
    assert duckdb14(stored, *REPAIRED) == [[[0]]] * len(REPAIRED)


@pytest.mark.parametrize("parquet", [False, True])
def test_a_snapshot_of_a_file_that_was_only_read_is_repaired(stored, tmp_path, parquet):
    with dq.connect(stored, read_only=True) as con:
        dq.publish(con, snapshot := tmp_path / "snapshot.duckdb", parquet=parquet)
    assert (format_of(stored), format_of(snapshot)) == (1, migrations.FORMAT)
    assert duckdb14(snapshot, *REPAIRED) == [[[0]]] * len(REPAIRED)
    with dq.connect(snapshot, read_only=True) as con:
        assert_unchanged(con)


@pytest.mark.parametrize("read_only", [True, False])
def test_what_a_user_has_broken_or_replaced_keeps_no_file_from_opening(stored, read_only):
    with duckdb.connect(stored) as con:
        con.execute("DROP TABLE services; ALTER TABLE loans DROP debt_ratio; DROP VIEW classes_scored")
        con.execute("CREATE OR REPLACE VIEW logit_scored AS SELECT 'mine' AS x")
    with dq.connect(stored, read_only=read_only) as con:
        assert con.execute("FROM logit_scored").fetchall() == [("mine",)]
        assert con.execute("SELECT count(logit(l)) FROM loans l").fetchall() == [(400,)]


def test_a_migration_that_fails_changes_nothing(stored, monkeypatch):
    def fail(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(migrations, "_rewrite", fail)
        dq.connect(stored)
    assert format_of(stored) == 1
    with dq.connect(stored) as con:
        assert_unchanged(con)


def test_a_connection_can_go_on_to_another_database(stored, tmp_path):
    with dq.connect(tmp_path / "new.duckdb") as con:
        con.execute(f"ATTACH '{stored}' AS earlier (READ_ONLY); USE earlier")
        assert_unchanged(dq.enable(con))
        assert dq.enable(con.execute("USE new")).execute("FROM dq_models").fetchall() == []
