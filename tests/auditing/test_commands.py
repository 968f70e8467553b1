"""The commands, as whole processes."""

import json
import os
import threading

import duckdb
import pytest

import dq_plugin as dq
from tests.killing import killed_runs
from tests.support import run_dq

CHECKS = """
[checks.too_big]
query = "FROM claims WHERE id >= $limit::INT"
key = "id"

[checks.small]
query = "FROM claims WHERE id < 5"
severity = "warn"
"""


@pytest.fixture
def checks(db, tmp_path):
    with dq.connect(db) as con:
        con.execute("CREATE TABLE claims AS SELECT range AS id FROM range(20000)")
    (tmp_path / "checks.toml").write_text(CHECKS)
    return tmp_path / "checks.toml"


def test_a_night_and_its_review(db, checks, tmp_path):
    failed = run_dq("audit", db, checks, "--var", "limit=19999", "--format", "json")
    assert (failed.returncode, json.loads(failed.stdout)["status"]) == (1, "fail")

    review = tmp_path / "review.csv"
    assert run_dq("failures", db, review, "--only", "too_big").stdout.startswith("Wrote 1 failing row ")
    review.write_bytes(review.read_bytes().replace(b"19999,,", b"19999,cleared,"))
    assert run_dq("verdicts", db, review).stdout == "Imported 1 verdict: 1 cleared, 0 confirmed.\n"

    warned = run_dq("audit", db, checks, "--var", "limit=19999")
    assert (warned.returncode, warned.stdout.splitlines()[0]) == (0, "PASS   too_big  1 cleared")
    assert run_dq("prune", db, "--keep-days", 0).stdout == "Deleted 1 run.\n"

    broken = run_dq("audit", db, checks, "--var", "limit=many", "--format", "junit", "--read-only")
    assert (broken.returncode, broken.stdout.count("<error ")) == (2, 1)
    refused = run_dq("audit", db, checks, "--var", "limit")
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)


def test_an_audit_waits_for_the_lock_and_then_says_who_holds_it(db, checks):
    holder = duckdb.connect(db)
    locked = run_dq("audit", db, checks, "--var", "limit=20000", "--wait", 0.2)
    assert locked.returncode == 2
    assert f"PID {os.getpid()}" in locked.stderr

    threading.Timer(1.5, holder.close).start()
    assert run_dq("audit", db, checks, "--var", "limit=20000").returncode == 0


def test_sigkill_at_50_random_moments_leaves_only_whole_runs(db, checks):
    runs = []
    for _ in killed_runs("audit", db, checks, "--var", "limit=15000"):
        with duckdb.connect(db, read_only=True) as con:
            earlier, runs = runs, con.execute("SELECT run_id FROM dq_runs ORDER BY ALL").fetchall()
            assert runs[: len(earlier)] == earlier
            for table, rows in {"dq_results": 2, "dq_failures": 5005}.items():
                stored = con.execute(f"SELECT run_id, count(*) FROM {table} GROUP BY ALL ORDER BY ALL")
                assert stored.fetchall() == [(run_id, rows) for (run_id,) in runs]
    assert runs
