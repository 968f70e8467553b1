"""dq.score."""

import json

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

import dq_plugin as dq
from dq_plugin.cli.commands import app
from dq_plugin.db.fetching import first_column, value
from dq_plugin.db.urls import connected
from tests.support import duckdb14, load_fixture

FIRST = "loan_id IN (SELECT loan_id FROM loans ORDER BY 1 LIMIT 30)"


def test_a_row_is_scored_once_and_a_retraining_leaves_the_past(card, train):
    now = "SELECT loan_id, dq_version, dq_score, dq_flag, pd_reasons(l) FROM pd_scored l WHERE {} ORDER BY 1"
    expected = card.sql(now.format(FIRST)).fetchall()
    card.execute("SET TimeZone = 'Asia/Tokyo'")
    assert dq.score(card, "pd", "loans", into="log", key="loan_id", where=FIRST).rows == 30
    train(card, ["age", "income"])
    dq.calibrate(card, "pd", grades={"A": 1})
    expected += card.sql(now.format(f"NOT {FIRST}")).fetchall()
    done = dq.score(card, "PD", "loans", into="LOG", key="Loan_ID")
    assert (done.rows, done.skipped, done.version) == (len(expected) - 30, 30, 3)
    assert dq.score(card, "pd", "loans", into="log", key="loan_id").rows == 0
    logged = "SELECT loan_id, dq_version, dq_score, dq_flag, dq_reasons FROM log ORDER BY 1"
    assert card.sql(logged).fetchall() == expected
    assert first_column(card, "SELECT DISTINCT dq_grade FROM log ORDER BY 1") == ["A", None]
    assert value(card, "SELECT bool_and(epoch(now()) - epoch(dq_scored_at) BETWEEN 0 AND 600) FROM log")
    dq.uninstall(card)
    assert value(card, "SELECT count(*) FROM log") == len(expected)


def test_models_share_a_log_and_logged_inputs_repeat_a_decision(card, train):
    dq.score(card, "pd", "loans", into="log", key=["split", "loan_id"], where=FIRST, inputs=True)
    dq.train(card, "kind", dq.Bayes(), "loans", target="purpose", features=["grade"])
    assert dq.score(card, "kind", "loans", into="log", key=["loan_id", "split"], where=FIRST).rows == 30
    assert value(card, "SELECT count(*) FROM log WHERE dq_model = 'kind' AND dq_points IS NULL") == 30
    card.execute("UPDATE loans SET debt_ratio = 0.9")
    train(card, ["age"])
    dq.activate(card, "pd", 1, alias="was")
    shape = """'{"debt_ratio": "DOUBLE", "late_payments": "INT", "purpose": "VARCHAR"}'"""
    again = f"SELECT bool_and(was(from_json(dq_inputs, {shape})) = dq_score) FROM log WHERE dq_model = 'pd'"
    assert value(card, again)


def test_what_could_log_a_row_twice_or_never_is_refused(card):
    dq.score(card, "pd", "loans", into="log", key="loan_id", where=FIRST)
    card.execute("CREATE VIEW numbered AS SELECT * REPLACE (rowid * 0.5 AS loan_id) FROM loans")
    card.execute("CREATE VIEW gappy AS SELECT * REPLACE (if(rowid = 3, NULL, loan_id) AS loan_id) FROM loans")
    card.execute("CREATE VIEW narrow AS SELECT * EXCLUDE (purpose) FROM loans")
    for table, into, key, message in [
        ("loans", "log", "split", "repeats in"),
        ("gappy", "log", "loan_id", "is NULL in 1 row"),
        ("loans", "log", ["loan_id", "split"], 'key of the log "log" is loan_id'),
        ("numbered", "log", "loan_id", "could be mistaken"),
        ("loans", "loans", "loan_id", "is no log"),
        ("loans", "log.sqlite", "loan_id", "sqlite:///"),
        ("narrow", "log", "loan_id", 'no column "purpose"'),
    ]:
        with pytest.raises(dq.DqError, match=message):
            dq.score(card, "pd", table, into=into, key=key)
    assert value(card, "SELECT count(*) FROM log") == 30


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    return (
        request.getfixturevalue("postgres") if request.param == "postgres" else f"sqlite:///{tmp_path}/log.db"
    )


@pytest.mark.parametrize("key", ["loan_id", ["n", "uid", "issued", "stamp"]])
def test_a_log_at_a_url_holds_the_same(card, url, key):
    more = "rowid::INT AS n, md5(rowid::VARCHAR)::UUID AS uid, to_timestamp(rowid) AS stamp"
    card.execute(f"CREATE TABLE few AS SELECT *, {more} FROM loans LIMIT 50")
    for into in (url, "decisions"):
        assert dq.score(card, "pd", "few", into=into, key=key, where="n < 20").rows == 20
    dq.calibrate(card, "pd", rate=0.02, grades={"A": 0.01, "B": 1})
    card.execute("SET TimeZone = 'America/Lima'")
    for into in (url, "decisions"):
        assert [dq.score(card, "pd", "few", into=into, key=key).rows for _ in range(2)] == [30, 0]
    select = "SELECT dq_version, dq_score, dq_flag, dq_grade, dq_reasons FROM decisions ORDER BY 1, 2"
    with connected(url, read_only=True) as remote:
        found = [(*row, json.loads(reasons)) for *row, reasons in remote.execute(sa.text(select))]
    assert sorted(map(str, (x[4] for x in found))) == sorted(
        map(str, (x[4] for x in card.sql(select).fetchall()))
    )
    assert [x[:4] for x in found] == [x[:4] for x in card.sql(select).fetchall()]


def test_the_commands_leave_a_log_that_an_old_client_reads(db, train):
    with dq.connect(db) as con:
        load_fixture(con, "loans")
        train(con)
    for command, printed in [
        ("calibrate DB pd --rate 0.05 --grades A=0.01,B=1", "to 0.05 on"),
        ("activate DB pd 1 --alias before", "now called before"),
        ("score DB pd loans --into decisions --key loan_id", "by pd version 2"),
    ]:
        done = CliRunner().invoke(app, [str(db) if x == "DB" else x for x in command.split()])
        assert printed in done.output, done.exception
    same = "SELECT bool_and(d.dq_grade = s.dq_grade) FROM decisions d JOIN pd_scored s USING (loan_id)"
    assert duckdb14(db, same) == [[[True]]]
