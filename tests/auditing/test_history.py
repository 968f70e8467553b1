"""What an audit stores, and for how long."""

import json

import duckdb
import pytest

import dq_plugin as dq
from dq_plugin.db.errors import DatabaseError, SettingError
from tests.support import duckdb14, load_fixture

NEGATIVE = {
    "checks": {"negative": {"query": "FROM claims WHERE amount < $limit", "key": "id"}},
    "vars": {"limit": 0},
}


def count(con, table):
    return con.execute(f"SELECT count(*) FROM {table}").fetchall()[0][0]


def test_an_old_client_reads_the_history(db):
    with dq.connect(db) as con:
        con.execute("CREATE TABLE claims AS FROM (VALUES (1, -5), (2, 5)) AS rows (id, amount)")
        assert [dq.audit(con, NEGATIVE, vars={"limit": limit}).run_id for limit in (-9, 0)] == [1, 2]
    assert duckdb14(
        db,
        "SELECT run_id, status, vars FROM dq_runs",
        "SELECT run_id, check_name, status, failures FROM dq_results",
        "SELECT run_id, check_name, key, record.amount::INT FROM dq_failures",
    ) == [
        [[1, "pass", {"limit": "-9"}], [2, "fail", {"limit": "0"}]],
        [[1, "negative", "pass", 0], [2, "negative", "fail", 1]],
        [[2, "negative", "1", -5]],
    ]


@pytest.mark.parametrize("rows", [99_999, 100_000, 400_000])
def test_rows_are_capped_in_the_querys_order_and_the_count_is_exact(claims, judge, rows):
    assert judge(f"FROM range({rows}) ORDER BY range DESC", key="range").failures == rows
    stored = claims.execute("SELECT count(*), min(key::INT), max(key::INT) FROM dq_failures").fetchall()
    assert stored == [(min(rows, 100_000), max(rows - 100_000, 0), rows - 1)]
    assert claims.execute("SELECT key::INT FROM dq_failures LIMIT 2").fetchall() == [(rows - 1,), (rows - 2,)]


def test_counts_are_exact_on_many_threads(claims, judge):
    claims.execute("SET threads = 4; CREATE TABLE big AS SELECT range AS i FROM range(1000000)")
    counts = {
        "FROM big WHERE i % 1000 = 999": 1000,
        "FROM big WHERE i % 5 = 0": 200_000,
        "FROM big a JOIN claims ON i = id WHERE amount < 0": 10,
        "FROM big WHERE i < 3 UNION ALL FROM big WHERE i > 999997": 5,
        "SELECT DISTINCT i % 7 FROM big": 7,
        "FROM big ORDER BY -i LIMIT 12": 12,
    }
    assert {query: judge(query).failures for query in counts} == counts


def test_cleared_rows_take_no_room_under_the_cap(claims, judge):
    judge()
    claims.execute("INSERT INTO dq_verdicts (check_name, key, verdict) VALUES ('check', '0', 'cleared')")
    result = judge("SELECT range // 60000 AS batch FROM range(200000)", key="batch")
    assert (result.failures, result.cleared) == (140_000, 60_000)
    assert count(claims, "dq_failures WHERE run_id = 2 AND key <> '0'") == 100_000


def test_a_run_is_stored_whole_or_not_at_all(claims, judge):
    judge()
    claims.execute("DELETE FROM dq_failures")
    claims.execute("ALTER TABLE dq_failures ALTER key SET NOT NULL")
    with pytest.raises(duckdb.ConstraintException):
        judge()
    assert [count(claims, table) for table in ("dq_runs", "dq_results", "dq_failures")] == [1, 1, 0]


def test_a_users_table_of_the_same_name_is_not_touched(claims, judge):
    claims.execute("CREATE TABLE dq_results AS SELECT 1")
    with pytest.raises(DatabaseError, match="dq_results"):
        judge()
    assert claims.execute("FROM dq_results").fetchall() == [(1,)]


def test_a_read_only_audit_stores_nothing(db):
    with duckdb.connect(db) as con:
        con.execute("CREATE TABLE claims AS SELECT 1 AS id, -1 AS amount")
    with dq.connect(db, read_only=True) as con:
        run = dq.audit(con, NEGATIVE)
    assert (run.run_id, run.results[0].failures) == (None, 1)


def test_pruning_keeps_recent_runs_the_latest_and_verdicts(claims, judge):
    assert dq.prune(claims, 0) == 0
    for _ in range(3):
        judge()
    claims.execute("UPDATE dq_runs SET started_at = now() - INTERVAL (40 - 10 * run_id) DAYS")
    claims.execute("INSERT INTO dq_verdicts (check_name, key, verdict) VALUES ('check', '1', 'cleared')")
    assert dq.prune(claims, 25) == 1
    assert [count(claims, table) for table in ("dq_runs", "dq_results", "dq_failures")] == [2, 2, 20]
    assert dq.prune(claims, 0) == 1
    judge()
    assert claims.execute("SELECT run_id FROM dq_runs ORDER BY ALL").fetchall() == [(3,), (4,)]
    assert count(claims, "dq_verdicts") == 1
    with pytest.raises(SettingError):
        dq.prune(claims, -1)


def test_results_name_the_model_versions_of_their_time(con):
    load_fixture(con, "loans")
    query = "FROM dq_gini(pd_scored, defaulted, dq_score) WHERE gini IS NULL OR gini < 0.1"
    for _ in range(2):
        dq.train(con, "pd", dq.Scorecard(), "loans", target="defaulted", features=["grade"])
        run = dq.audit(con, {"checks": {"gini_holds": {"query": query}}})
    assert con.execute("SELECT status, models FROM dq_results").fetchall() == [
        ("pass", {"pd": 1}),
        ("pass", {"pd": 2}),
    ]
    assert json.loads(run.to_json())["models"] == {"pd": 2}
