"""Names, settings, bad input, DataFrames, and how well it does."""

import numpy as np
import pandas as pd
import pytest

import dq_plugin as dq
from benchmarks import monitor_quality as quality
from benchmarks.monitor_incidents import planted_minutes
from dq_plugin.db.errors import DatabaseError, DataError, ModelError, SettingError
from fixtures.series import daily_claims
from tests.monitoring.metrics import daily, flagged, hourly, put, watch
from tests.support import real_data


def test_nab_under_the_protocol():
    real_data("series/nab.parquet")
    frame = quality.judged(quality.nab())
    assert quality.f1(quality.pooled(frame)) >= 0.6
    assert frame.flag.mean() < 0.02


def test_incidents_planted_in_real_noise_are_found_better_than_by_a_plain_tail_limit():
    real_data("series/nab.parquet")
    nab = quality.nab()
    frame = planted_minutes(nab[nab.series.str.contains("taxi|realTraffic")], seed=7)
    ours = quality.f1(quality.pooled(quality.judged(frame)))
    assert ours >= max(0.65, quality.f1(quality.pooled(quality.judged_plainly(frame, 1e-4))))


def test_repeated_incidents_in_synthetic_minute_kpis():
    frame = quality.judged(quality.kpis(4, 14))
    assert quality.f1(quality.pooled(frame)) >= 0.8


@pytest.mark.parametrize("seed", [2, 3])
def test_two_years_of_daily_counts(con, seed):
    con.register("claims", daily_claims(seed=seed))
    dq.train(
        con,
        "m",
        dq.Monitor("day", "region", counts=True),
        "claims",
        target="claims",
        where="day < '2024-08-01'",
    )
    found = "SELECT avg(dq_flag::INT) FROM m_scored JOIN claims USING (region, day) WHERE planted"
    false = "FROM m_incidents i JOIN claims c ON i.region = c.region AND day = peak_time WHERE NOT planted"
    assert con.sql(found).fetchall()[0][0] >= 0.9
    assert len(con.sql(false)) <= 3, "a false incident a quarter would be 24"


def test_odd_names_and_series_of_different_steps(con):
    frames = [
        hourly(20).assign(s="it's"),
        daily(60).assign(s="IT'S"),
        daily(60).assign(s=None),
        daily(3).assign(s="new"),
    ]
    put(con, pd.concat(frames).rename(columns={"t": "select", "v": 'a "$b".c', "s": "время"}), '"my table"')
    con.execute('ALTER TABLE "my table" ALTER "время" TYPE VARCHAR COLLATE NOCASE')
    monitor = dq.train(con, "a b", dq.Monitor("SELECT", "время"), "my table", target='a "$b".c')
    assert con.sql('FROM "a b_scored"').columns[:3] == ["время", "select", 'a "$b".c']
    steps = dict(con.sql('SELECT "время", epoch(step) FROM "a b_series"').fetchall())
    assert steps == {"it's": 3600, "IT'S": 86400, None: 86400, "new": 86400}
    assert "1 series too short to train on" in monitor.summary_
    assert dq.refresh(con, "A B").points == 0


def test_a_null_rate_from_a_grouped_view_of_dates(con):
    con.execute(
        "CREATE TABLE feed AS SELECT DATE '2024-01-01' + (i // 500)::INT AS day, "
        "CASE WHEN hash(i) % 100 >= CASE WHEN i // 500 = 150 THEN 30 ELSE 5 END "
        "THEN 'x' END AS code FROM range(100000) t(i)"
    )
    dq.train(con, "m", dq.Monitor("day"), "feed", target="code IS NULL")
    view = con.sql("FROM m_scored")
    assert (view.columns[1], str(view.types[0])) == ("value", "DATE")
    assert flagged(view.df()) == [150]


def test_a_dataframe_continues_from_its_training_rows(con):
    frame = hourly()
    frame.loc[675, "v"] += 80
    view = watch(con, frame, train=672)
    monitor = dq.Monitor("t").fit(frame[:672], "v")
    later = frame[672:].sample(frac=1, random_state=0)
    np.testing.assert_array_equal(monitor.decision_function(later), view.dq_score[later.index])
    assert later.index[monitor.predict(later[["t"]], later.v) == 1].tolist() == [675]


@pytest.mark.parametrize(
    ("settings", "arguments", "error", "words"),
    [
        ({"time": None}, {}, SettingError, "--time"),
        ({}, {"target": None}, SettingError, "--target"),
        ({}, {"features": ["v"]}, SettingError, "reads only"),
        ({"time": "tt"}, {}, DataError, 'Did you mean "t"'),
        ({"time": "label"}, {}, DataError, "not a date or timestamp"),
        ({}, {"target": "label"}, DataError, "watches a number"),
        ({"series": "t"}, {}, SettingError, "three different columns"),
        ({"series": "id"}, {}, DataError, "names a group and not a row"),
        ({"rule": "loud"}, {}, SettingError, "one of quiet, paper"),
        ({"votes": 5}, {}, SettingError, "from 1 to 4"),
        ({"min_change": -1}, {}, SettingError, "0 or more"),
        ({"late": 0}, {}, SettingError, "1 or more"),
        ({"timezone": "UTC"}, {}, SettingError, "needs a TIMESTAMPTZ"),
        ({"time": "zoned", "timezone": "Mars/Base"}, {}, SettingError, "no time zone"),
        ({}, {"where": "id < 5"}, DataError, "8 different times"),
        ({}, {"where": "false"}, DataError, "8 different times"),
        ({"time": "second"}, {}, DataError, "0:00:01 apart"),
        ({"time": "yearly"}, {"where": "id < 20"}, DataError, "from a minute to a quarter"),
        ({"forecast": "lstm"}, {"where": "id % 5760 = 0"}, DataError, "with the LSTM to a day"),
        ({"holidays": "Atlantis"}, {}, SettingError, "No holidays are known"),
        ({"holidays": "US", "votes": 3}, {}, SettingError, "knows no holidays"),
        ({"time": "resumed", "counts": True}, {}, DataError, "after the long pause"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(con, settings, arguments, error, words):
    con.execute(
        "CREATE TABLE metric AS SELECT id, TIMESTAMP '2024-01-01' + to_minutes(id) AS t, "
        "t::TIMESTAMPTZ AS zoned, "
        "make_timestamp(id * 1000000) AS second, t + to_years(10 * (id > 50000)::INT) AS resumed, "
        "DATE '2000-01-01' + to_years(id % 20) AS yearly, "
        "'x' AS label, 1 AS v FROM range(100000) numbers(id)"
    )
    tables = con.sql("SHOW TABLES").fetchall()
    with pytest.raises(error, match=words):
        dq.train(con, "m", dq.Monitor(**{"time": "t"} | settings), "metric", **{"target": "v"} | arguments)
    assert con.sql("SHOW TABLES").fetchall() == tables


def test_a_refresh_that_cannot_run_says_why(db):
    with dq.connect(db) as con:
        watch(con, daily(60))
        dq.train(con, "other", dq.Isolation(), "metric")
        with pytest.raises(ModelError, match="is not a monitor"):
            dq.refresh(con, "other")
        con.execute("ALTER TABLE metric ALTER t TYPE TIMESTAMPTZ")
        with pytest.raises(DataError, match="gained or lost its zone"):
            dq.refresh(con, "m")
    with dq.connect(db, read_only=True) as con, pytest.raises(DatabaseError, match="read-only"):
        dq.refresh(con, "m")
