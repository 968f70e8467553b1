"""Readers and sudden death."""

import json
import shutil
import subprocess
import sys

import duckdb
import pytest

import dq_plugin as dq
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
    (found,) = con.execute("FROM (SELECT min(n), max(n), count(*) FROM a), (SELECT sum(n) FROM b)").fetchall()
    n = found[0]
    assert found == (n, n, 1000 * n, 1000 * n * n), found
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
def test_a_reader_sees_each_of_20_publishes_whole_or_not_at_all(con, snapshot, tmp_path, parquet, python):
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


def test_a_transaction_keeps_its_edition(con, snapshot):
    con.execute("CREATE TABLE t AS SELECT 1 AS x")
    dq.publish(con, snapshot, parquet=True)
    with duckdb.connect(snapshot, read_only=True) as reader:
        assert reader.execute("BEGIN; FROM t").fetchall() == [(1,)]
        con.execute("UPDATE t SET x = 2")
        dq.publish(con, snapshot, parquet=True)
        assert reader.execute("FROM t").fetchall() == [(1,)]
        assert reader.execute("COMMIT; FROM t").fetchall() == [(2,)]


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
