import re
import subprocess
import sys
import time

import duckdb
import pytest

import dq_plugin as dq
from dq_plugin.catalog import objects
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db import sqlfiles
from tests.engines.graphs import forest
from tests.support import duckdb14

GINI = "WITH t AS (SELECT i > 1 AS bad, i FROM range(4) r(i)) SELECT gini FROM dq_gini(t, bad, i)"


def names(con):
    return sorted(each.name for each in objects.existing(con) if each.database != "system")


def test_a_new_file_opens_in_duckdb_14_and_beside_a_plain_connection(db):
    with dq.connect(db), duckdb.connect(db) as plain:
        assert plain.execute(GINI).fetchall() == [(1,)]
    assert duckdb14(db, GINI) == [[[1]]]


def test_connecting_again_writes_nothing(db):
    dq.connect(db).close()
    before = db.read_bytes(), db.stat().st_mtime_ns
    with dq.connect(db) as con:
        dq.enable(con)
    assert (db.read_bytes(), db.stat().st_mtime_ns) == before


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize(
    "damage",
    [
        "DROP MACRO TABLE dq_gini",
        "CREATE OR REPLACE MACRO dq_gini(a, b, c) AS TABLE SELECT 0 AS gini;"
        "COMMENT ON MACRO TABLE dq_gini IS 'An earlier release. (0) [dq-plugin]'",
    ],
)
def test_a_missing_or_outdated_macro_is_mended(db, damage, read_only):
    with dq.connect(db) as con:
        con.execute(damage)
    with dq.connect(db, read_only=read_only) as con:
        assert con.execute(GINI).fetchall() == [(1,)]


def test_read_only_works_on_a_file_that_never_had_the_plugin(db):
    duckdb.connect(db).execute("CREATE TABLE t AS SELECT 1 AS x").close()
    before = db.read_bytes()
    with dq.connect(db, read_only=True) as con:
        assert dq.enable(con).execute(GINI).fetchall() == [(1,)]
        assert con.execute("FROM dq_models").fetchall() == []
        with pytest.raises(dq.DqError, match="read-only"):
            dq.train(con, "m", forest(0), "t")
    assert db.read_bytes() == before


@pytest.mark.parametrize(
    "own", ["MACRO dq_gini(x) AS 7", "TABLE dq_models (mine INT)", "VIEW DQ_MODELS AS SELECT 1"]
)
def test_a_users_object_of_one_of_our_names_is_never_replaced(db, own):
    with duckdb.connect(db) as con:
        con.execute(f"CREATE {own}")
        before = names(con)
        with pytest.raises(dq.DqError, match=r"exists already and is not the plugin's"):
            dq.enable(con)
        assert names(con) == before


def test_uninstall_removes_only_our_own(db):
    with dq.connect(db) as con:
        con.execute("CREATE TABLE t AS SELECT i AS x FROM range(9) r(i); CREATE MACRO dq_mine() AS 1")
        dq.train(con, "m", forest(0), "t")
        con.execute("CREATE OR REPLACE VIEW m_scored AS SELECT 'mine now'")
        assert "dq_models" in dq.uninstall(con)
        assert names(con) == ["dq_mine", "m_scored", "t"]


def test_a_newer_format_is_refused_untouched(db):
    with dq.connect(db) as con:
        con.execute("UPDATE _dq_format SET format = 99")
    before = db.read_bytes()
    with pytest.raises(dq.DqError, match=r"newer dq-plugin \(format 99.*Upgrade"):
        dq.connect(db)
    assert db.read_bytes() == before


@pytest.mark.parametrize("keep", [0, 100, 20_000])
def test_a_corrupt_file_is_named_and_left(db, keep):
    dq.connect(db).close()
    db.write_bytes(damaged := db.read_bytes()[:keep] + b"rubbish" * 99)
    with pytest.raises(dq.DqError, match=rf'Cannot open database "{db}"'):
        dq.connect(db)
    assert db.read_bytes() == damaged


def test_a_locked_file_is_waited_for_and_its_holder_named(db):
    hold = "import duckdb, sys; con = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", hold, db], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        start = time.monotonic()
        with pytest.raises(dq.DqError, match=rf"locked by .*python.*PID {holder.pid}.*wait of 0.3 s"):
            dq.connect(db, wait=0.3)
        assert time.monotonic() - start >= 0.3
        holder.stdin.write(b"\n")
        holder.stdin.flush()
        dq.connect(db, wait=30).close()


def test_an_unknown_engine_is_refused_before_a_file_is_made(db):
    with pytest.raises(dq.DqError, match="auto, sql, onnxruntime"):
        dq.connect(db, engine="fast")
    assert not db.exists()


def test_no_macro_relies_on_a_hint_that_storage_forgets():
    """Read back from a file, a CTE that is NOT MATERIALIZED and used twice is copied whole."""
    code = [re.sub("--.*", "", macro.definition) for macro in sqlfiles.macros()]
    assert [each for each in code if "NOT MATERIALIZED" in each] == []


def test_enabling_again_mends_a_macro(con):
    con.execute("DROP MACRO TABLE dq_gini")
    assert dq.enable(con).execute(GINI).fetchall() == [(1,)]


def test_a_function_lists_the_macros_again_only_for_another_installation(con, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(objects, "existing")
        ensure_enabled(con)
    con.execute("ATTACH ':memory:' AS other; USE other; BEGIN")
    ensure_enabled(con).rollback()
    assert ensure_enabled(con).execute(GINI).fetchall() == [(1,)]
    dq.uninstall(con)
    assert ensure_enabled(con).execute(GINI).fetchall() == [(1,)]
