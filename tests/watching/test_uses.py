"""A watch in audits, commands, reports and snapshots."""

import shutil

import pytest
from typer.testing import CliRunner

import dq_plugin as dq
from dq_plugin.auditing.alerts_delivery import Destination
from dq_plugin.cli.commands import app
from tests.support import duckdb14
from tests.watching.orders import add, day, flags, make

CHECKS = {"watch": {"orders": {"by": "day"}}}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("watch") / "shop.duckdb"
    with dq.connect(path) as con:
        make(con, 10)
        con.execute(f"UPDATE orders SET paid = paid * 100 WHERE day >= '{day(8)}'")
        dq.watch(con, "orders", by="day")
    return path


@pytest.fixture
def db(made, tmp_path):
    return shutil.copy(made, tmp_path / "shop.duckdb")


def test_a_flagged_change_fails_the_audit_until_a_reviewer_clears_it(db, tmp_path):
    with dq.connect(db) as con:
        dq.unwatch(con, "orders")
        (result,) = dq.audit(con, CHECKS).results
        assert (result.check_name, result.status, result.failures) == ("changes in orders", "fail", 2)
        review = tmp_path / "review.csv"
        review.write_text(
            f'check_name,key,verdict\nchanges in orders,"[""{day(8)}"",""paid"",""level""]",cleared\n'
        )
        dq.import_verdicts(con, review)
        assert [x.status for x in dq.audit(con, CHECKS).results] == ["pass"]
        add(con, 10, 11, 10)
        assert [
            x.status for x in dq.audit(con, {"checks": {"other": {"query": "FROM orders LIMIT 0"}}}).results
        ] == ["pass"]
        assert (day(10), None, "rows") in flags(con)
        con.execute("DROP TABLE orders")
        assert dq.audit(con, CHECKS).results[0].status == "error"
        with pytest.raises(dq.DqError, match='Did you mean "every"'):
            dq.audit(con, {"watch": {"orders": {"by": "day", "evry": "day"}}})


def test_a_new_fault_during_an_incident_is_news(db, monkeypatch):
    sent = []
    monkeypatch.setattr(Destination, "verify", lambda _: None)
    monkeypatch.setattr(Destination, "send", lambda _, title, body, kind: sent.append(body.split(";")[0]))
    checks = {**CHECKS, "alerts": {"team": {"url": "json://127.0.0.1/unused"}}}
    with dq.connect(db) as con:
        for n in range(10, 15):
            add(con, n, n + 1, 30 if n == 14 else 100)
            con.execute(
                f"UPDATE orders SET paid = if({n} >= 12 AND order_id % 5 = 0, NULL, paid * 100), "
                f"product = if({n} = 13, NULL, product) WHERE day = '{day(n)}'"
            )
            dq.audit(con, checks)
        found = dq.refresh(con, "orders").incidents
        assert [x.first for x in found] == [str(day(n)) for n in (8, 12, 13, 14)]
        assert found[1].note.startswith("paid is NULL in 20%")
        assert {(day(12), "paid", "nulls"), (day(12), "paid", "level")} <= set(flags(con))
    news = ["level of paid, range of paid", "nulls of paid", "nulls of product", "rows"]
    assert sent == [f"FAIL changes in orders: new: {x}" for x in news]


def test_the_commands(db):
    def run(*words):
        done = CliRunner().invoke(app, [words[0], str(db), *words[1:]], catch_exceptions=False)
        return done.output

    assert f"{day(8)} to {day(9)}: paid is 100 times" in run("watch", "orders", "--by", "day")
    assert "0 new or revised, 1 incident" in run("refresh")
    assert "no incident" in run("accept", "orders", str(day(8)))
    assert "Removed" in run("unwatch", "orders")


def test_results_are_read_by_an_old_client_from_a_snapshot_and_leave_with_the_plugin(db, tmp_path):
    with dq.connect(db) as con:
        dq.publish(con, tmp_path / "snapshot.duckdb")
    queries = "SELECT batch, column_name FROM orders_changes WHERE is_main", "FROM orders_incidents"
    for path in (db, tmp_path / "snapshot.duckdb"):
        changes, incidents = duckdb14(str(path), "SET default_order = 'DESC'", *queries)[1:]
        assert changes == [[str(day(8)), "paid"], [str(day(9)), "paid"]]
        assert [x[:3] + x[4:] for x in incidents] == [
            [str(day(8)), str(day(9)), 2, ["paid"], "paid is 100 times its usual level", True]
        ]
    with dq.connect(db) as con:
        dq.uninstall(con)
        assert con.execute("SHOW TABLES").fetchall() == [("orders",)]


def test_the_report_has_the_grid_and_a_plot_for_the_change(db, tmp_path):
    with dq.connect(db) as con:
        con.execute(f"UPDATE orders SET region = 'east' WHERE region = 'west' AND day = '{day(9)}'")
        dq.refresh(con, "orders")
        page = dq.report(con, tmp_path / "report.html").read_text()
    assert page.count('<td class="bad"') == 3
    assert f"paid, {day(8)} to {day(9)}" in page
    assert page.count("<svg") == 2
    assert "Cannot show" not in page
    assert "example.org" not in page
