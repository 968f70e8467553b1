"""How checks are read, refused and judged."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import duckdb
import pytest

import dq_plugin as dq
from dq_plugin.db.errors import DatabaseError, SettingError


def checks(**queries):
    return {"checks": {name: {"query": query} for name, query in queries.items()}}


def test_severity_and_tolerance(judge):
    cases = [
        ({}, "fail"),
        ({"severity": "warn"}, "warn"),
        ({"max_failures": 10}, "pass"),
        ({"max_failures": 9}, "fail"),
        ({"max_share": 0.1}, "pass"),
        ({"max_share": 0.099}, "fail"),
        ({"max_share": 0.1, "max_failures": 9}, "fail"),
        ({"max_share": 0.09, "max_failures": 10}, "fail"),
        ({"max_share": 0.1, "source": "FROM claims WHERE id > 50"}, "fail"),
    ]
    for settings, status in cases:
        result = judge(**settings)
        assert (result.status, result.failures) == (status, 10), settings


def test_a_share_is_of_the_table_that_the_query_names(claims, judge):
    claims.execute("CREATE VIEW late AS FROM claims WHERE id > 50; CREATE TABLE few AS SELECT 1 AS id")
    totals = {
        "FROM dq_range(late, amount, 0)": 50,
        "FROM dq_orphans('claims', id, few, id)": 100,
        "WITH c AS (FROM main.claims) FROM dq_not_null(c, id)": 100,
        "FROM claims WHERE amount < (SELECT avg(amount) FROM Claims)": 100,
    }
    assert {query: judge(query, max_share=0.5).total for query in totals} == totals
    joined = "FROM claims JOIN few USING (id)"
    assert "source =" in judge(joined, max_share=0.5).message
    assert judge(joined, max_share=0.5, source="late").total == 50


def test_an_empty_source_fails_unless_allowed(claims, judge):
    claims.execute("""
        CREATE SCHEMA "a b";
        CREATE TABLE "a b"."My.Feed" AS FROM claims;
        DELETE FROM "a b"."My.Feed";
        CREATE VIEW feed AS FROM "a b"."My.Feed";
        CREATE MACRO hidden() AS TABLE FROM feed;
        CREATE VIEW today AS FROM claims WHERE id > 100;
    """)
    for query in ("FROM feed WHERE amount < 0", "FROM hidden()", "FROM claims JOIN feed USING (id)"):
        result = judge(query)
        assert (result.status, result.failures) == ("fail", 0)
        assert result.message.startswith("empty source: my.feed")
    assert judge("FROM feed", allow_empty=True).status == "pass"
    assert judge("FROM feed", allow_empty=["a b.My.Feed"]).status == "pass"
    assert judge("FROM dq_not_null(feed, id)", allow_empty="feed").status == "pass"
    assert judge("FROM feed", allow_empty=["claims"]).status == "fail"
    assert judge("FROM feed", severity="warn", max_failures=5).status == "warn"
    assert judge("FROM dq_not_null(today, id)").status == "fail"
    assert (
        judge("FROM claims WHERE false", source="FROM claims WHERE id = $id", vars={"id": "0"}).status
        == "fail"
    )
    # A view of offenders, and the plugin's own tables, are empty on a good day.
    assert judge("FROM today").status == "pass"
    assert judge("FROM claims SEMI JOIN dq_verdicts ON key = id::VARCHAR").status == "pass"


def test_variables_are_values_and_never_sql(claims, judge):
    assert judge("FROM claims WHERE id > $Above", vars={"above": "98"}).failures == 2
    assert judge("FROM dq_range($t, amount, $low)", vars={"t": "claims", "low": "-8"}).failures == 2
    assert judge("FROM claims WHERE id::VARCHAR = $id", vars={"id": "1' OR '1' = '1"}).failures == 0
    document = {"vars": {"above": 90}, **checks(a="FROM claims WHERE id > $above", b="SELECT '$5' LIMIT 0")}
    assert dq.audit(claims, document).results[0].failures == 10
    assert dq.audit(claims, document, vars={"above": 99}).results[0].failures == 1
    with pytest.raises(SettingError, match=r'variable "abve"\. Did you mean "above"'):
        dq.audit(claims, document, vars={"abve": 99})
    with pytest.raises(SettingError, match="--var above=VALUE"):
        judge("FROM claims WHERE id > $above")


def test_anything_but_one_select_is_refused_before_any_check_runs(claims, judge, tmp_path):
    for query in (
        "DELETE FROM claims",
        "FROM claims; DROP TABLE claims",
        "FROM claims; FROM claims",
        "WITH gone AS (DELETE FROM claims RETURNING *) FROM gone",
        f"WITH copied AS (COPY claims TO '{tmp_path}/out.csv') FROM copied",
        "PRAGMA version",
        "-- nothing",
    ):
        with pytest.raises(SettingError, match='check "bad" must be a single SELECT'):
            dq.audit(claims, checks(good="FROM claims", bad=query))
    with pytest.raises(SettingError, match="single SELECT"):
        judge(source="FROM claims; DROP TABLE claims")
    tables = [name for (name,) in claims.execute("SHOW TABLES").fetchall()]
    assert tables == ["_dq_format", "claims", "dq_activations", "dq_models"]
    assert not list(tmp_path.iterdir())

    claims.execute("CREATE SEQUENCE numbers")
    assert "read-only" in judge("SELECT nextval('numbers')").message


def test_any_form_of_select_is_taken(judge):
    for query in (
        "/* é; */ SELECT ';' FROM claims LIMIT 2; -- the end",
        "SELECT id, id, (id, amount), NULL, 'nan'::DOUBLE, '\\xFF'::BLOB FROM claims LIMIT 2",
        "VALUES (1), (2)",
        "DESCRIBE claims",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT 2 FROM n) FROM n",
    ):
        result = judge(query)
        assert (result.failures, result.message) == (2, None), query


def test_a_broken_check_hides_no_other(claims):
    run = dq.audit(
        claims,
        checks(
            first="FROM claims WHERE amount < 0",
            syntax="SELEC 1",
            name="FROM claim",
            middle="FROM claims WHERE id < 0",
            runtime="SELECT error('no ' || id) FROM claims",
            last="FROM claims LIMIT 1",
        ),
    )
    assert [(result.status, result.failures) for result in run.results] == [
        *(("fail", 10), ("error", None), ("error", None)),
        *(("pass", 0), ("error", None), ("fail", 1)),
    ]
    assert 'Did you mean "claims"' in run.results[2].message
    assert (run.status, run.exit_code, bool(run)) == ("error", 2, False)
    assert claims.execute("SELECT count(*) FROM dq_failures").fetchall() == [(11,)]
    assert claims.execute("FROM duckdb_tables() WHERE temporary").fetchall() == []
    assert claims.execute("SELECT lower(current_setting('explain_output'))").fetchall() == [
        ("physical_only",)
    ]


@pytest.mark.parametrize("between", ["SELECT 1", "SELECT error('broken')"])
def test_all_checks_see_one_snapshot(claims, between):
    writer = claims.cursor()

    def write(_):
        writer.execute("INSERT INTO claims VALUES (0, 0)")
        return True

    claims.create_function("write", write, ["INTEGER"], "BOOLEAN", side_effects=True)
    queries = checks(before="FROM claims", writes="SELECT write(1)", between=between, after="FROM claims")
    before, _, _, after = dq.audit(claims, queries).results
    assert before.failures == after.failures < claims.execute("SELECT count(*) FROM claims").fetchall()[0][0]


def test_audits_on_plain_cursors_at_once_get_their_own_numbers():
    with duckdb.connect() as con, ThreadPoolExecutor() as pool:
        cursors = [con.cursor() for _ in range(4)]
        runs = pool.map(lambda cursor: dq.audit(cursor, checks(a="FROM range(9000)")), cursors)
        assert sorted(run.run_id for run in runs) == [1, 2, 3, 4]


def test_no_output_holds_a_value_a_constant_or_a_password(claims):
    claims.execute("CREATE TABLE people AS SELECT 'Ann O''Hara' AS name, 123456789012 AS number")
    document = checks(
        row="FROM people WHERE name::INTEGER > 0",
        number="SELECT number::INTEGER FROM people",
        parser="FROM people WHERE name = 'x' 'Bo Lee'",
        binder="SELECT name FROM people GROUP BY name HAVING sum(number) OVER (ORDER BY 'Bo Lee') > 0",
        file="FROM read_csv('/nowhere/' || $db_password)",
        empty="FROM people WHERE 'password=hunter2' = $url",
    )
    document["checks"]["empty"]["source"] = "FROM people WHERE name = 'Bo Lee'"
    run = dq.audit(claims, document, vars={"db_password": "hunter2", "url": "pg://ann:hunter2@/db"})
    assert [result.status for result in run.results] == [*["error"] * 5, "fail"]
    stored = claims.execute("SELECT message, vars FROM dq_results JOIN dq_runs USING (run_id)").fetchall()
    assert not re.findall("Hara|Bo Lee|1234|hunter2", f"{run}{run.to_json()}{run.to_junit()}{stored}")
    assert "hunter2" not in str(claims.execute("SELECT query FROM dq_results").fetchall())


def test_an_open_transaction_is_left_alone(claims, judge):
    claims.execute("BEGIN; DELETE FROM claims")
    with pytest.raises(DatabaseError, match="Commit or roll back"):
        judge()
    assert claims.execute("FROM claims").fetchall() == []


def test_a_faulty_checks_file_is_named(con, tmp_path):
    start = '[checks.a]\nquery = "SELECT 1"\n'
    faults = {
        start + 'severty = "warn"': 'unknown setting "severty". Did you mean "severity"',
        start + 'severity = "warning"': 'severity must be "error" or "warn"',
        start + "max_share = 5": "such as 0.01 for 1%",
        start + "max_share = nan": "max_share must be",
        start + "max_failures = true": "max_failures must be",
        start + "key = [1]": "key must be",
        start + start: "not valid TOML.*line 3",
        start.replace("checks", "check"): 'Did you mean "checks"',
        start.replace("checks.a", "checks"): r"\[checks.NAME\]",
        start.replace("[checks.a]", "[[checks]]"): r"\[checks.NAME\]",
        start.replace("1", r"'\d'"): "backslash between '''",
        "[checks.a]": "has no query",
        "": "has no checks",
        "# \udce9": "not UTF-8",
    }
    for text, complaint in faults.items():
        (tmp_path / "checks.toml").write_text(text, errors="surrogateescape")
        with pytest.raises(SettingError, match=complaint):
            dq.audit(con, tmp_path / "checks.toml")
    (tmp_path / "checks.toml").write_bytes(("\ufeff" + start).replace("\n", "\r\n").encode())
    assert dq.audit(con, tmp_path / "checks.toml", only="a").status == "fail"
    with pytest.raises(SettingError, match='no check "b"'):
        dq.audit(con, tmp_path / "checks.toml", only="b")


def test_the_three_outputs_agree_and_hold_no_rows(claims):
    odd = 'a <b> & "c" \x01'
    document = checks(**{odd: "SELECT 'sec' || 'ret'"}, fine="SELECT 1 LIMIT 0", broken="FROM nowhere")
    document["checks"]["soft"] = {"query": "FROM claims", "severity": "warn", "description": "Just so."}
    run = dq.audit(claims, document)

    assert "WARN   soft" in str(run)
    assert "1 passed, 1 warned, 1 failed, 1 could not run" in str(run)
    parsed = json.loads(run.to_json())
    assert [(r["check_name"], r["status"]) for r in parsed["results"]][:2] == [
        (odd, "fail"),
        ("fine", "pass"),
    ]
    (suite,) = ElementTree.fromstring(run.to_junit())
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert [[child.tag for child in case] for case in suite] == [["failure"], [], ["error"], ["system-out"]]
    assert "secret" not in str(run) + run.to_json() + run.to_junit()
