"""Readers and sudden death."""

import json
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import duckdb
import pytest

import dq_plugin as dq
from dq_plugin.publishing import parquet as parquet_form
from tests.killing import killed_runs
from tests.support import ROOT

OLD_PYTHON = ROOT / ".envs" / "duckdb14" / "bin" / "python"

# Publish number n has 1,000 * n rows in both tables, each holding n.
READER = """
import duckdb, json, os, sys, time
snapshot, stop, stay = sys.argv[1:]
con, seen = None, []
print(flush=True)
while True:
    last = os.path.exists(stop)
    con = con or duckdb.connect(snapshot, read_only=True)
    whole = "(SELECT min(n), max(n), count(*) FROM {})"
    (found,) = con.execute(f"FROM {whole.format('a')}, {whole.format('b')}").fetchall()
    n, m = found[::3]
    assert found == (n, n, 1000 * n, m, m, 1000 * m), found
    assert abs(n - m) <= (stay == "True"), found
    seen.append(n)
    if stay == "False":
        con = con.close()
    if last:
        break
    time.sleep(0.005)
print(json.dumps(seen))
"""


@pytest.mark.parametrize(
    ("parquet", "python"),
    [(False, OLD_PYTHON), (True, OLD_PYTHON), (True, sys.executable)],
    ids=["reconnecting 1.4 reader", "connected 1.4 reader", "connected reader"],
)
def test_a_reader_sees_each_of_20_publishes_whole_or_not_at_all(
    con, snapshot, tmp_path, monkeypatch, parquet, python
):
    monkeypatch.setattr(parquet_form, "GRACE", 0.5)

    def publish(n):
        con.execute(f"CREATE OR REPLACE TABLE a AS SELECT {n} AS n FROM range({1000 * n})")
        con.execute("CREATE OR REPLACE VIEW b AS FROM a")
        dq.publish(con, snapshot, parquet=parquet)

    publish(1)
    command = [python, "-c", READER, snapshot, tmp_path / "stop", str(parquet)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as reader:
        try:
            reader.stdout.readline()
            for n in range(2, 22):
                publish(n)
        finally:
            (tmp_path / "stop").touch()
        output, errors = reader.communicate()
    assert reader.returncode == 0, errors
    seen = json.loads(output)
    assert seen == sorted(seen)
    assert seen[-1] == 21
    assert len(set(seen)) >= 5


@pytest.fixture
def reader(con, snapshot):
    """Stays connected to a Parquet snapshot of the table `t`."""
    con.execute("CREATE TABLE t AS SELECT 1 AS x, 1::HUGEINT AS total, 'a' AS label")
    dq.publish(con, snapshot, parquet=True)
    with duckdb.connect(snapshot, read_only=True) as connection:
        yield connection


def test_a_reader_sees_each_publish_whatever_the_clock_says(con, snapshot, reader, monkeypatch):
    assert "now()" not in reader.execute("SELECT sql FROM duckdb_views() WHERE view_name = 't'").fetchone()[0]
    reader.execute("PREPARE latest AS SELECT x FROM t")
    for x, hours in enumerate((1000, -1000, 0), 2):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda now=time.time() + 3600 * hours: now)  # noqa: B008
            dq.publish(con.execute(f"UPDATE t SET x = {x}"), snapshot, parquet=True)
        assert reader.execute("SELECT x FROM t").fetchall() == [(x,)]
        assert reader.execute("EXECUTE latest").fetchall() == [(x,)]


@pytest.mark.parametrize("column", ["x", "total"])
def test_a_reader_never_rounds_a_column_to_its_old_type(con, snapshot, reader, column):
    con.execute(f"ALTER TABLE t ALTER {column} TYPE DOUBLE USING 1.4; ALTER TABLE t ADD more INT")
    dq.publish(con, snapshot, parquet=True)
    assert reader.execute("SELECT label FROM t").fetchall() == [("a",)]
    with pytest.raises(duckdb.Error, match=f'"{column}" of "t" has a new type'):
        reader.execute("FROM t").fetchall()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[1]", "[1.6]"),
        ("[1]::INT[1]", "[1.6]"),
        ("{'a': 1}", "{'a': 1.6}"),
        ("{'a': 1}", "{'a': 1, 'b': 2}"),
        ("MAP {'k': [1]}", "MAP {'k': [1.6]}"),
        ("1::DOUBLE", "9007199254740993"),
        ("TIME '10:00'", "TIMESTAMP '2026-01-01 10:00'"),
    ],
)
def test_nor_does_it_round_a_value_of_any_other_type(con, snapshot, old, new):
    dq.publish(con.execute(f"CREATE TABLE t AS SELECT {old} AS x"), snapshot, parquet=True)
    with duckdb.connect(snapshot, read_only=True) as reader:
        assert reader.execute("FROM t").fetchall() == con.execute("FROM t").fetchall()
        dq.publish(con.execute(f"CREATE OR REPLACE TABLE t AS SELECT {new} AS x"), snapshot, parquet=True)
        with pytest.raises(duckdb.Error, match='"x" of "t" has a new type'):
            reader.execute("FROM t").fetchall()


def test_a_query_that_has_chosen_its_files_can_end(con, snapshot, reader, monkeypatch):
    """While the replaced publish waits, its files are in place, and new queries have moved on."""
    (old,) = snapshot.parent.glob("*.parquet/*/t-*")
    seen = []

    def look(_seconds):
        seen.append((old.exists(), *reader.sql("SELECT x FROM t").fetchall()))

    # Only the publisher's clock is replaced: other threads, such as Spark's, sleep too.
    monkeypatch.setattr(parquet_form, "time", SimpleNamespace(sleep=look))
    dq.publish(con.execute("UPDATE t SET x = 2"), snapshot, parquet=True)
    assert (seen, old.exists()) == ([(True, (2,))], False)


def test_a_folder_that_was_numbered_by_a_clock_is_replaced(con, snapshot, reader):
    """Release 0.1.0 kept two publishes, named by the microseconds left until 9e15."""
    (first,) = snapshot.parent.glob("*.parquet/*")
    shutil.copytree(first, first.with_name("7000000000000000"))
    first.rename(first.with_name("6000000000000000"))
    folder = dq.publish(con.execute("UPDATE t SET x = 2"), snapshot, parquet=True).parquet
    assert (reader.sql("SELECT x FROM t").fetchall(), len(list(folder.iterdir()))) == ([(2,)], 1)


def test_a_killed_publish_leaves_a_whole_snapshot(bank, snapshot, parquet):
    def change_every_loan():
        with duckdb.connect(bank) as con:
            con.execute("UPDATE loans SET amount = (SELECT max(amount) + 1 FROM loans)")

    arguments = ("publish", bank, snapshot, *["--parquet"] * parquet)
    for _ in killed_runs(*arguments, prepare=change_every_loan):
        with duckdb.connect(snapshot, read_only=True) as con:
            assert con.execute("""
                SELECT count(dq_score), count(DISTINCT l.amount), count_if(l.amount = s.amount)
                FROM loans l JOIN loan_pd_scored s USING (loan_id), dq_snapshot, dq_models
            """).fetchall() == [(6000, 1, 6000)]
    with dq.connect(bank) as con:
        dq.publish(con, snapshot)
    assert sorted(snapshot.parent.iterdir()) == [bank, snapshot]


def test_a_killed_training_leaves_the_old_model_or_the_new(trained, bank):
    def restore():
        bank.with_suffix(".duckdb.wal").unlink(missing_ok=True)
        shutil.copy(trained, bank)

    def state(path):
        with duckdb.connect(path, read_only=True) as con:
            queries = (
                "SELECT version, active, digest FROM dq_models ORDER BY version",
                "SELECT dq_version, round(sum(dq_score), 6) FROM loan_pd_scored GROUP BY ALL",
                "SELECT round(sum(loan_pd(l)), 6) FROM loans l",
                "FROM loan_pd_profile",
                "SHOW TABLES",
            )
            return [con.execute(query).fetchall() for query in queries]

    arguments = ["train", bank, "loan_pd", "--method", "scorecard", "--table", "loans"]
    runs = killed_runs(*arguments, "--target", "defaulted", "--features", "income", prepare=restore)
    next(runs)
    old, new = state(trained), state(bank)
    assert [version[:2] for version in new[0]] == [(1, False), (2, True)]
    for _ in runs:
        assert state(bank) in (old, new)
