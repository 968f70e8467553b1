"""Dates enter `Mismatch` and `ForestNet` as the gaps between them."""

import duckdb
import numpy as np
import onnx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import numpy_helper

import dq_plugin as dq
from dq_plugin.db.errors import DataError
from dq_plugin.graph import Graph
from dq_plugin.graph.gaps import read_dates
from dq_plugin.graph.signature import Gap, Input
from dq_plugin.methods.frames import read_inputs
from dq_plugin.runtime.runner import evaluate
from dq_plugin.training import gaps
from tests.anomalies.stays import STAYS
from tests.support import ENGINES, agreed_rows, assert_close, duckdb14, exported_scores

CHANGES = {
    '"left\'s day" + 3650 AS "left\'s day"': "left's day 3,65",
    'admitted - 1 AS "left\'s day"': "left's day 1 day before admitted; typical for ward w0 is 2 days after",
    "DATE '1800-01-01' AS born": " years before admitted; typical is 5",
    "treated + INTERVAL 9 HOUR AS treated": " minutes after seen; typical is 3",
    "NULL AS born": "born NULL; typical is 5",
    "'infinity'::DATE AS born": "born NULL; typical is 5",
    "NULL AS admitted": " without admitted; typical",
}


@pytest.fixture(scope="module")
def stays(tmp_path_factory):
    """A closed file with the model `m` and the table `later`: a row for each change, then some real rows."""
    db = tmp_path_factory.mktemp("dates") / "stays.duckdb"
    with dq.connect(db) as con:
        con.execute(f"SET TimeZone = 'Asia/Kathmandu'; CREATE TABLE t AS {STAYS}")
        method = dq.train(con, "m", dq.Mismatch(trees=50), "t", where="admitted < '2024-12-01'")
        changed = (
            f"SELECT * REPLACE ({i - 99} AS id, {x}) FROM t WHERE id = 0" for i, x in enumerate(CHANGES)
        )
        con.execute(f"CREATE TABLE later AS {' UNION ALL '.join(changed)} UNION ALL FROM t WHERE id < 40")
    return db, method


def test_each_date_is_measured_from_the_one_that_it_follows(stays):
    _, method = stays
    assert [column.title for column in method.signature_.features] == [
        "ward",
        "days from admitted to left's day",
        "days from admitted to seen",
        "minutes from seen to treated",
        "years from born to admitted",
    ]
    assert method.left_out_["loaded"] == "a date or time with no other to measure it from"


def test_every_client_agrees_in_every_time_zone(stays, tmp_path):
    db, method = stays
    query = "SELECT dq_score, dq_flag, m_reasons(r), dq_unseen, m(r) FROM m_apply('later') r ORDER BY id"
    rows = agreed_rows(db, query)
    for (_, flag, reasons, *_), note in zip(rows, CHANGES.values(), strict=False):
        assert flag
        assert note in reasons[0]["note"]
    assert rows[len(CHANGES) - 1][3] == ["admitted"]
    scores, scoring = [row[0] for row in rows], "SELECT list(dq_score ORDER BY id) FROM m_apply('later')"
    assert_close(duckdb14(db, "SET TimeZone = 'Pacific/Apia'", scoring)[1][0][0], scores)
    for engine, zone in zip(ENGINES, ["Pacific/Kiritimati", "America/Adak", "Europe/London"], strict=True):
        with dq.connect(db, read_only=True, engine=engine) as con:
            con.execute(f"SET TimeZone = '{zone}'")
            assert_close(con.sql(scoring).fetchall()[0][0], scores, at=zone)
    with dq.connect(db, read_only=True) as con:
        assert_close(exported_scores(con, "m", "(FROM later ORDER BY id)", tmp_path), scores)
        frame = con.sql("FROM later WHERE id >= 0 ORDER BY id").df()
        assert_close(method.decision_function(frame).tolist(), scores[len(CHANGES) :])


def test_the_calendar_has_no_say_in_scores_or_drift(stays):
    with dq.connect(stays[0], read_only=True) as con:
        moved = ", ".join(f'"{x}" + to_hours(24 * 5000) AS "{x}"' for x in stays[1].feature_names_in_[1:])
        con.execute(f"CREATE TEMP VIEW moved AS SELECT * REPLACE ({moved}) FROM t")
        before, after = (con.sql(f"SELECT m(r) FROM {x} r ORDER BY id").fetchall() for x in ("t", "moved"))
        assert before == after
        drift = dict(con.sql("SELECT feature, dq_flag FROM m_drift('moved')").fetchall())
        assert "years from born to admitted" in drift
        assert not any(drift.values())
        con.execute("CREATE TEMP VIEW slow AS SELECT * REPLACE (treated + INTERVAL 1 HOUR AS treated) FROM t")
        flagged = con.sql("SELECT feature FROM m_drift('slow') WHERE dq_flag").fetchall()
        assert flagged == [("minutes from seen to treated",), ("dq_score",)]


def test_a_model_holds_no_date_of_birth(con):
    """Other birthdays that give the same ages give the same model, so it cannot hold either."""
    stored = []
    for days in (30, 200):
        born = f"(admitted - to_years(20 + id % 60) - to_days({days} + id % 99))::DATE"
        con.execute(f"CREATE OR REPLACE TABLE t AS SELECT ward, admitted, {born} AS born FROM ({STAYS})")
        method = dq.train(con, "m", dq.Mismatch(trees=5), "t")
        profile = con.sql(f"SELECT t::VARCHAR FROM _dq_m_v{method.version_}_profile t").fetchall()
        stored.append((method.graph_, profile))
    assert stored[0] == stored[1]
    constants = onnx.load_from_string(method.graph_).graph.initializer
    assert "born" in method.feature_names_in_
    assert not any(((x > 1e8) & (x < 1e10)).any() for x in (abs(numpy_helper.to_array(c)) for c in constants))


@settings(max_examples=4)
@given(st.lists(st.tuples(st.datetimes(), st.datetimes()), min_size=1, max_size=20))
def test_gaps_are_those_of_the_calendar(pairs):
    pairs = [tuple(each.replace(microsecond=0) for each in pair) for pair in pairs]
    # Years average 365.25 days from 1901 to 2099.
    years = [(1904 + a.year % 90, b.year % 100, a.month, min(a.day, 28)) for a, b in pairs]
    rows = [
        f"('{a}'::TIMESTAMP, '{b}'::TIMESTAMP, '{b}'::DATE, '{y}-{m}-{d}'::DATE, '{y + age}-{m}-{d}'::DATE)"
        for (a, b), (y, age, m, d) in zip(pairs, years, strict=True)
    ]
    g = Graph(
        [
            Input("time", "TIMESTAMP", "date", False, Gap("start", "TIMESTAMP", "hour", is_earlier=False)),
            Input("day", "DATE", "date", False, Gap("start", "TIMESTAMP", "day", is_earlier=False)),
            Input("born", "DATE", "date", False, Gap("birthday", "DATE", "year", is_earlier=True)),
        ]
    )
    g.output("dq_score", g.concat(list(g.inputs.values())))
    measured = ", ".join(column.measured(lambda x: x.fed(x.name)) for column in g.columns)
    read_dates(g)
    with dq.connect() as con:
        con.execute(f"CREATE TABLE t AS FROM (VALUES {', '.join(rows)}) v(start, time, day, born, birthday)")
        in_graph = evaluate(g.model(), read_inputs(con, "t", g.columns))["dq_score"]
        in_sql = con.sql(f"SELECT {measured} FROM t").fetchall()
    expected = [
        ((b - a).total_seconds() / 3600, (b.date() - a.date()).days, age)
        for (a, b), (_, age, _, _) in zip(pairs, years, strict=True)
    ]
    assert list(map(tuple, in_graph.tolist())) == in_sql == expected


def test_many_dates_take_linear_work(monkeypatch):
    tried, spread = [], gaps._gap_spread
    monkeypatch.setattr(gaps, "_gap_spread", lambda *dates: tried.append(1) or spread(*dates))
    random = np.random.default_rng(0)
    days = random.integers(365, size=(100, 1)) + random.integers(1, 5, (100, 40)).cumsum(axis=1)
    rows = pd.DataFrame(days.astype("datetime64[D]")).add_prefix("step")
    features = dq.Mismatch(trees=2).fit(rows).signature_.features
    assert [x.title for x in features] == [f"days from step{i} to step{i + 1}" for i in range(39)]
    assert len(tried) < 10 * 40


def test_forest_net_learns_from_a_gap_and_reads_only_its_dates(con):
    con.execute(f"CREATE TABLE t AS SELECT *, epoch(treated) - epoch(seen) > 2400 AS slow FROM ({STAYS})")
    method = dq.train(con, "m", dq.ForestNet(trees=10, hidden=4, folds=2), "t", target="slow")
    assert con.sql("SELECT input FROM m_sensitivity WHERE kept").fetchall() == [
        ("minutes from seen to treated",)
    ]
    assert {"seen", "treated"} <= set(method.feature_names_in_) - set(method.left_out_)
    assert "born" in method.left_out_
    assert con.sql("SELECT avg((dq_flag = slow)::INT) FROM m_scored").fetchall()[0][0] > 0.98


def test_a_date_without_a_partner_or_of_another_type_is_named(stays):
    with dq.connect(stays[0], read_only=True) as con:
        with pytest.raises(DataError, match='"admitted" is a date or time, with no other'):
            dq.Mismatch().fit(con.sql("FROM t").df(), features=["ward", "admitted"])
        with pytest.raises(duckdb.Error, match='"born" held dates when the model was trained'):
            con.sql("SELECT m(r) FROM (SELECT * REPLACE (year(born) AS born) FROM t) r").fetchall()


def test_the_suggested_query_shows_reasons(stays):
    with dq.connect(stays[0], read_only=True) as con:
        rows = con.sql(stays[1].summary_.partition("  Try  ")[2]).df()
    assert len(rows) == 10
    assert rows["reason"].str.contains("typical|unusual").all()
    assert rows["dq_score"].is_monotonic_decreasing
