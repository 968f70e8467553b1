"""Checks judge the batch, and not the rows that the table has already."""

import pytest
from scipy.stats import binom

import dq_plugin as dq
from dq_plugin.auditing.checks import Check
from dq_plugin.db.errors import SettingError


def checks(**queries):
    return {"checks": {x: each if isinstance(each, dict) else {"query": each} for x, each in queries.items()}}


@pytest.fixture
def table(con):
    con.execute(
        "CREATE TABLE t (id INT, mail VARCHAR, amount INT); INSERT INTO t VALUES (1, 'a', -1), (2, 'a', 5)"
    )


def reasons(rows):
    return dict(rows("SELECT id::INT, dq_reasons FROM t_quarantine"))


@pytest.mark.parametrize(
    "check",
    [
        "FROM dq_range('t', amount, low := 0)",
        "SELECT id, -amount AS amount FROM main.t WHERE amount < 0",
        "FROM dq_range('memory.main.t', amount, low := 0)",
        "FROM priced WHERE price < 0",
        "FROM t JOIN (VALUES (0)) AS v(low) ON amount < low",
    ],
)
def test_a_row_check_quarantines_the_rows_of_the_batch(con, table, offer, rows, check):
    con.execute("CREATE VIEW priced AS SELECT id, amount AS price FROM t")
    batch = offer("id,mail,amount\n3,b,1\n4,c,-2\n", key="id", checks=checks(positive=check), max_share=0.5)
    assert (batch.rows, reasons(rows)) == (1, {4: ["fails check positive"]})


@pytest.mark.parametrize(
    "check",
    [
        "FROM dq_unique('t', mail)",
        "FROM dq_unique('t', lower(mail))",
        "FROM dq_duplicates('t', COLUMNS('mail'))",
    ],
)
def test_uniqueness_holds_against_the_table_too(table, offer, rows, check):
    offer("id,mail,amount\n3,a,1\n4,b,1\n5,c,1\n6,c,1\n", checks=checks(once=check), max_share=1)
    assert sorted(reasons(rows)) == [3, 5, 6]


def test_an_update_does_not_repeat_the_row_that_it_replaces(table, offer):
    once = checks(once="FROM dq_unique('t', id)", parent="FROM dq_orphans('t', amount, 't', id)")
    assert offer("id,mail,amount\n2,z,1\n", key="id", update=True, checks=once).replaced == 1


def test_a_key_is_new_and_present_and_remembered(table, offer, rows):
    offer("id,mail,amount\n3,b,1\n", key="id")
    offer(
        "id,mail,amount\n3,c,1\n4,c,-1\n4,d,1\n4,e,1\n,f,1\n",
        checks=checks(c="FROM t WHERE amount < 0"),
        max_share=1,
    )
    assert rows()[3:] == [(4, "d", 1)]
    assert [x for ((x,),) in rows("SELECT dq_reasons FROM t_quarantine")] == [
        "repeats a key in the table", "fails check c",
        "repeats the key of an earlier row of the batch", "has no key",
    ]  # fmt: skip


@pytest.mark.parametrize(
    "check",
    [
        "FROM dq_row_count('t', low := 2)",
        "SELECT avg(amount) FROM t HAVING avg(amount) > 50",
        "SELECT 1 WHERE (SELECT max(id) FROM t) = 3",
        "SELECT id + 100 AS id FROM t",
        "FROM t WHERE mail::INT > 0",
    ],
)
def test_a_check_that_names_no_rows_or_cannot_run_holds_the_batch(table, offer, rows, check):
    batch = offer("id,mail,amount\n3,secret,99\n", key="id", checks=checks(whole=check))
    assert not batch and "whole" in batch.reasons[0] and "secret" not in str(batch)
    assert len(rows()) == 2 and rows("SELECT mail FROM t_held_1") == [("secret",)]


def test_checks_of_other_tables_are_left_to_the_audit(con, table, offer):
    con.execute("CREATE TABLE lines AS SELECT 1 AS id; CREATE VIEW v AS FROM lines")
    others = checks(
        a="FROM dq_orphans('lines', id, 't', id)", b="FROM lines ANTI JOIN t USING (id)", c="FROM v"
    )
    assert offer("id,mail,amount\n3,b,1\n", checks=others).rows == 1


def test_limits_and_warnings(table, offer):
    text, blank = "id,mail,amount\n{},,1\n{},b,1\n".format, "FROM dq_not_null('t', mail)"
    assert offer(text(3, 4), checks=checks(c={"query": blank, "max_share": 0.5})).rows == 2
    assert offer(text(5, 6), checks=checks(c={"query": blank, "max_share": 0.4}), max_share=1).rows == 1
    assert offer(text(7, 8), checks=checks(c={"query": blank, "max_failures": 9}), max_share=1).rows == 1
    warned = offer(text(9, 10), checks=checks(c={"query": blank, "severity": "warn"}))
    assert (warned.rows, warned.warnings) == (2, ["check c found 1 row"])


def test_a_release_runs_the_row_checks_again_unless_told_not_to(con, table, offer):
    large = checks(c="FROM t WHERE amount > $most")
    batch = offer("id,mail,amount\n3,b,10\n4,b,20\n5,b,30\n", checks=large, vars={"most": "10.5"})
    assert dq.release(con, batch.batch_id).rows == 1
    assert dq.release(con, batch.batch_id, vars={"most": 20}).rows == 2
    assert dq.release(con, batch.batch_id, checks=False).rows == 3
    with pytest.raises(dq.DqError, match="no rows to release"):
        dq.release(con, batch.batch_id)


def test_a_table_in_a_schema_with_constraints_and_defaults(con, offer, rows):
    con.execute(
        "CREATE SCHEMA risk; CREATE SEQUENCE s; CREATE TABLE t AS SELECT -1 AS n; CREATE TABLE risk.t ("
        "serial INT DEFAULT nextval('s'), id INT PRIMARY KEY, n INT NOT NULL CHECK (n < 9), "
        "twice AS (2 * n), u INT UNIQUE)"
    )
    given = checks(own="FROM risk.t WHERE twice = 6", other="FROM t WHERE n < 0")
    batch = offer("id,n,u\n1,1,1\n1,2,2\n3,,3\n4,9,4\n5,3,5\n", table="risk.t", checks=given, max_share=1)
    assert (rows("FROM risk.t"), len(rows("FROM risk_t_quarantine"))) == ([(1, 1, 1, 2, 1)], 4)
    assert "refuses" in offer("id,n,u\n6,1,1\n", table="risk.t").reasons[0]
    updated = offer("id,n,u\n1,4,7\n", table="risk.t", update=True)
    assert rows("FROM risk.t") == [(1, 1, 4, 8, 7)]
    dq.withdraw(con, updated.batch_id)
    assert rows("FROM risk.t") == [(1, 1, 1, 2, 1)]
    dq.withdraw(con, batch.batch_id)
    assert rows("FROM risk.t") == []


def test_the_file_that_a_scan_writes_stops_only_what_history_did_not_do(con, offer, rows, tmp_path):
    def lines(start, stop, odd):
        codes = (
            "CASE WHEN i % 47 = 0 THEN 'V' || 100 + i % 899 WHEN i % 5 = 0 THEN 'V' || 1000 + i * 7 % 8999"
        )
        codes += " ELSE (1000 + i * 7919 % 19000)::VARCHAR END"
        cells = f"i, 1000 + i // 3, {codes}, if(i % {odd} = 0, 'x-' || i, (100 + i * 31 % 899)::VARCHAR)"
        found = rows(f"SELECT concat_ws(',', {cells}) FROM range({start}, {stop}) AS r(i)")
        return "id,invoice,code,drg\n" + "".join(f"{x}\n" for (x,) in found)

    offer(lines(0, 1500, 101), key="id", text=["drg", "code"])
    dq.scan(con, "t", key="id", checks=(file := tmp_path / "scan.toml"))
    assert rows("SELECT DISTINCT columns FROM t_rules WHERE violations > 0") == [(["drg"],)]
    assert offer(lines(9000, 9100, 33), checks=file).rows == 100
    assert "17 rows: fails check drg" in str(offer(lines(9100, 9200, 6), checks=file))
    assert dq.audit(con, file).passed
    con.execute("UPDATE t SET drg = 'other' WHERE id % 50 = 0")
    assert not dq.audit(con, file).passed


@pytest.mark.parametrize(("old", "rows"), [(1, 150), (6, 12), (75, 110), (75, 100_000)])
def test_the_usual_number_of_failures_is_close_to_the_exact_tests(old, rows):
    check = Check("c", "", max_failures=old, out_of=3000)
    first = next(n for n in range(1, rows) if not check.is_usual(n, rows))
    before, at = (binom.sf(n - 1, n + old, 2 * rows / (2 * rows + 3000)) for n in (first - 1, first))
    assert at < 0.001 and before > 0.00005


def test_a_check_that_returns_only_keys_does_not_blame_the_wrong_row(offer, rows):
    offer("id,v\n1,-1\n1,2\n", key="id", checks=checks(c="SELECT id FROM t WHERE v < 0"), max_share=1)
    assert reasons(rows) == {1: ["fails check c, or has the key of a row that does"]}


def test_a_column_with_no_values_yet_does_not_break_its_checks(con, offer, rows):
    given = checks(paid="FROM dq_range('t', paid, low := 0)", n="FROM t WHERE n < 0 OR paid > 100")
    assert offer("n,paid\n1,NA\n-1,\n", checks=given, max_share=1).quarantined == 1
    assert offer("n,paid\n2,1.5\n3,-1\n", checks=given, max_share=1).quarantined == 1
    assert rows() == [(1, None), (2, 1.5)]


def test_a_table_remembers_its_checks(con, offer, tmp_path):
    file = tmp_path / "checks.toml"
    file.write_text('[checks.positive]\nquery = "FROM t WHERE n < 0"')
    first = offer("n\n1\n-1\n", checks=file, max_share=1)
    assert dq.release(con, first.batch_id, checks=False).rows == 2
    assert offer("n\n2\n-2\n", checks=False).quarantined == 0
    assert offer("n\n3\n-3\n", max_share=1).quarantined == 1
    file.unlink()
    with pytest.raises(SettingError, match="Give --checks or --no-checks"):
        offer("n\n4\n")
