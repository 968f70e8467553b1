"""Wrong times, and rows that change or go: the results are those of the table as it now is."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin import catalog
from dq_plugin.db.quoting import identifier
from dq_plugin.monitoring import span
from dq_plugin.monitoring.calendars import DAY
from tests.monitoring.metrics import assert_same, count_rows, daily, put, scored

# Two series of 150 days, from 2019-01-01 to 2019-05-30.
ROWS = pd.concat([daily(150).assign(s="a"), daily(150, seed=1).assign(s="b")], ignore_index=True)
ROWS["t"] -= pd.Timestamp("2024-01-01") - pd.Timestamp("2019-01-01")
SPIKE = "INSERT INTO metric VALUES ('2019-05-31', 50000, 'a'), ('2019-05-31', 1000, 'b')"


@pytest.fixture(scope="module", params=[False, True], ids=["values", "counts"])
def trained(request):
    with dq.connect() as con:
        put(con, ROWS)
        con.execute("ALTER TABLE metric ALTER t TYPE TIMESTAMP")
        dq.train(con, "m", dq.Monitor("t", "s", counts=request.param, late=20), "metric", target="v")
        yield con


@contextmanager
def undone(con):
    con.begin()
    try:
        yield
    finally:
        con.rollback()


def after(con, *changes):
    """The last refresh's outcome and the views, with a refresh after each change."""
    with undone(con):
        for change in changes:
            con.execute(change)
            done = dq.refresh(con, "m")
        return done, scored(con), con.sql("FROM m_series").fetchall()


def insert(time, series="a"):
    return f"INSERT INTO metric VALUES ('{time}', 777.5, '{series}')"


@pytest.mark.parametrize("time", ["2026-05-31", "2020-02-03", "9999-12-31", "1926-05-31", "0202-05-31"])
def test_a_far_time_is_reported_and_ignored(trained, time):
    done, view, _ = after(trained, insert(time), SPIKE)
    assert_same(view, after(trained, SPIKE)[1])
    assert (done.points, done.flags, done.ignored) == (2, 1, 1)
    assert f"Ignored 1 row dated far from the others: {time}." in str(done)


@pytest.mark.parametrize(
    ("time", "series"),
    [
        ("2019-06-29", "a"),
        ("2018-12-15", "b"),
        ("2019-02-02", "a"),
        ("2019-05-01", "typo"),
        ("2091-01-01", "typo"),
    ],
)
def test_a_wrong_row_that_is_deleted_leaves_no_trace(trained, time, series):
    done, view, listed = after(trained, insert(time, series), f"DELETE FROM metric WHERE v = 777.5; {SPIKE}")
    _, expected, expected_series = after(trained, SPIKE)
    assert_same(view, expected)
    assert (listed, done.warning) == (expected_series, None)


CHANGES = st.builds(
    str.format,
    st.sampled_from(
        [
            "UPDATE metric SET v = v + 1 WHERE t = {day} AND s = '{s}'",
            "UPDATE metric SET t = t + INTERVAL 1 YEAR WHERE t = {day}",
            "UPDATE metric SET t = t - INTERVAL 1 YEAR WHERE t > '2020-01-01'",
            "UPDATE metric SET s = 'c' WHERE t >= {day} AND s = '{s}'",
            "INSERT INTO metric FROM metric WHERE t = {day}",
            "INSERT INTO metric VALUES ({day} + INTERVAL 5 HOUR, 3, '{s}')",
            "DELETE FROM metric WHERE t = {day}",
            "DELETE FROM metric WHERE t > {day}",
        ]
    ),
    day=st.integers(30, 149).map("(DATE '2019-01-01' + {})".format),
    s=st.sampled_from("ab"),
)


@settings(max_examples=8)
@given(changes=st.lists(CHANGES, min_size=1, max_size=3))
def test_any_changes_give_what_one_pass_over_the_final_table_gives(trained, changes):
    with undone(trained):
        trained.execute("; ".join(changes))
        trained.execute(f"DELETE FROM {private('points')}")
        dq.refresh(trained, "m", full=True)
        expected = scored(trained)
    assert_same(after(trained, *changes)[1], expected)


def private(key):
    return identifier(catalog.table_name("m", 1, key))


AS_MIGRATED = f"UPDATE {private('watches')} SET checksum = 0, began = NULL, oldest = NULL"


def test_rows_that_resume_after_a_year_are_taken_in(trained):
    days = [insert(day) for day in pd.date_range("2020-06-01", periods=6)]
    assert after(trained, "; ".join(days[:5]))[0].ignored == 5
    done, view, _ = after(trained, "; ".join(days[:5]), days[5])
    assert (done.warning, (view.v == 777.5).sum()) == (None, 6)


def test_cleared_history_survives_a_wrong_row_and_a_correction(trained):
    clear, correct = (
        "DELETE FROM metric WHERE t < '2019-04-01'",
        "UPDATE metric SET v = 9 WHERE t = '2019-04-09'",
    )
    done, view, _ = after(trained, clear, insert("2019-01-20"), correct)
    assert_same(view, after(trained, correct)[1])
    assert done.ignored == 1


def nights(first, count, series=("a", "b"), value=777.5):
    days = pd.date_range(first, periods=count)
    return "; ".join(f"INSERT INTO metric VALUES ('{t}', {value}, '{s}')" for t in days for s in series)


CORRECT = "DELETE FROM metric WHERE v = 777.5"


@pytest.mark.parametrize("clear", ["2019-01-01", "2019-01-20"])
@pytest.mark.parametrize(("first", "count"), [("2018-05-31", 7), ("2018-12-12", 2), ("2018-12-12", 15)])
def test_nights_dated_in_the_past_leave_no_trace_once_corrected(trained, first, count, clear):
    clear = f"DELETE FROM metric WHERE t < '{clear}'"
    done, view, _ = after(trained, clear, nights(first, count), f"{CORRECT}; {SPIKE}")
    assert_same(view, after(trained, SPIKE)[1])
    assert done.warning is None


def test_nor_do_nights_just_before_the_start_or_among_cleared_days(trained):
    expected, clear = scored(trained), "DELETE FROM metric WHERE t < '2019-04-01'"
    assert_same(after(trained, nights("2018-12-29", 3), CORRECT)[1], expected)
    assert_same(after(trained, clear, nights("2019-03-12", 7), CORRECT)[1], expected)
    assert_same(after(trained, f"{AS_MIGRATED}; {nights('2018-12-12', 15)}", CORRECT)[1], expected)


def test_nor_do_wrong_nights_that_were_there_in_training(con):
    frame = daily(60)
    put(con, pd.concat([frame, frame[:4].assign(t=pd.date_range("2023-12-05", periods=4), v=777.5)]))
    dq.train(con, "m", dq.Monitor("t", counts=True), "metric", target="v")
    assert len(scored(con)) == 87
    assert after(con, CORRECT)[1].v.tolist() == frame.v.tolist()


def test_a_backfill_is_history_and_cleared_rows_can_be_loaded_again(trained):
    backfill = nights("2018-12-20", 12)
    clear = [f"DELETE FROM metric WHERE t < '{day}'" for day in ("2018-12-25", "2019-01-01", "2019-02-01")]
    assert_same(after(trained, backfill, *clear)[1], after(trained, backfill)[1])
    done, view, _ = after(trained, clear[2], nights("2019-01-01", 31))
    assert (done.warning, (view.v == 777.5).sum()) == (None, 62)


@pytest.mark.parametrize("clear", ["2019-01-01", "2019-04-01"])
@pytest.mark.parametrize("lose", ["DELETE FROM metric", "UPDATE metric SET v = NULL"])
def test_a_series_that_a_reload_lacks_has_stopped_and_is_reported(trained, clear, lose):
    clear, night = f"DELETE FROM metric WHERE t < '{clear}'", insert("2019-05-31")
    done, view, _ = after(trained, clear, f"{lose} WHERE s = 'b'", night)
    assert_same(view, after(trained, night)[1])
    assert (view.s == "b").sum() == 151
    assert str(done).endswith("or train again to retire a series. Vanished: b.")


def test_a_new_series_that_vanishes_is_reported_and_keeps_its_results_after_a_fortnight(trained):
    for count, results in ((13, 0), (14, 14)):
        first = pd.Timestamp("2019-05-31") - pd.Timedelta(days=count)
        done, view, _ = after(trained, nights(first, count, "c"), CORRECT)
        assert (done.vanished, (view.s == "c").sum()) == (("c",), results)
        assert "No value is left in 1 " in done.warning


def test_a_stopped_series_whose_rows_are_cleared_away_has_not_vanished(trained):
    stop = "DELETE FROM metric WHERE s = 'b' AND t > '2019-03-01'"
    done, view, _ = after(trained, stop, "DELETE FROM metric WHERE t < '2019-04-01'")
    assert_same(view, after(trained, stop)[1])
    assert done.warning is None


@pytest.mark.parametrize(("value", "before"), [("NULL", "FROM metric"), ("'nan'", "DELETE FROM metric")])
def test_a_newest_night_without_values_is_missing(trained, value, before):
    blank = f"{before}; {nights('2019-05-31', 1, value=value)}; {nights('2062-01-01', 1, value=value)}"
    done, view, _ = after(trained, blank)
    counts = catalog.load(trained, "m").settings["counts"]
    assert (len(view), done.warning) == (302, None)
    night = view[view.t == "2019-05-31"]
    assert (night.v.eq(0) & night.dq_flag if counts else night.dq_missing.eq(1)).tolist() == [True, True]
    assert_same(after(trained, blank, SPIKE)[1], after(trained, SPIKE)[1])


def test_clearing_old_rows_judges_no_history_again(trained, monkeypatch):
    sizes = count_rows(monkeypatch)
    after(trained, SPIKE, "DELETE FROM metric WHERE t < '2019-02-01'")
    assert max(sizes) == 1 + 20 + 1


@pytest.mark.parametrize("grouped", [False, True])
def test_clearing_that_cuts_through_a_step_changes_no_result(con, grouped):
    frame = daily(80)
    put(con, frame, "events")
    select = (
        "SELECT date_trunc('day', t) AS t, sum(v) AS v FROM events GROUP BY 1" if grouped else "FROM events"
    )
    con.execute(f"CREATE VIEW metric AS {select}")
    dq.train(con, "m", dq.Monitor("t", counts=True), "metric", target="v")
    con.execute("INSERT INTO events SELECT t + INTERVAL 6 HOUR, v FROM events")
    dq.refresh(con, "m")
    whole = scored(con)
    for day in ("2024-01-20", "2024-01-21"):
        con.execute(f"DELETE FROM events WHERE t < '{day} 03:00'")
        assert dq.refresh(con, "m").points == 0
    assert_same(scored(con), whole)


def test_training_and_an_audit_report_far_times_and_learn_nothing_from_them(con):
    frame = daily(60)
    dirty = pd.concat([frame, frame[:2].assign(t=pd.to_datetime(["1970-01-01", "2042-01-02"]))])
    clean = dq.Monitor("t", counts=True).fit(frame, "v")
    put(con, dirty)
    monitor = dq.train(con, "m", dq.Monitor("t", counts=True), "metric", target="v")
    assert monitor.watches_ == clean.watches_
    assert "Ignored 2 rows dated far from the others: 1970-01-01, 2042-01-02." in monitor.summary_
    np.testing.assert_array_equal(clean.decision_function(dirty), [*scored(con).dq_score, np.nan, np.nan])
    run = dq.audit(con, {"checks": {"calm": {"query": "FROM m_scored WHERE dq_score > 9"}}})
    assert [(each.check_name, each.status) for each in run.results] == [
        ("refresh of m", "warn"),
        ("calm", "pass"),
    ]
    assert "2042-01-02" in run.results[0].message


@pytest.mark.parametrize("time", ["2026-05-31", "2009-05-31"])
@pytest.mark.parametrize("deleted", [False, True])
def test_a_monitor_that_took_a_far_time_in_before_states_had_versions_recovers(trained, time, deleted):
    expected = after(trained, SPIKE)[1]
    with undone(trained):
        trained.execute(insert(time))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(span, "_NEAR_DAYS", 10**6)
            assert dq.refresh(trained, "m").ignored == 0
        trained.execute(AS_MIGRATED)
        trained.execute(f"DELETE FROM metric WHERE v = 777.5 AND {deleted}; {SPIKE}")
        dq.refresh(trained, "m")
        assert_same(scored(trained), expected)


MINUTES = np.arange(600) / 1440


@pytest.mark.parametrize(
    ("near", "far"),
    [
        (MINUTES, [400, 401]),
        (np.arange(0, 30, 1 / 24), 365 + np.arange(0, 1, 1 / 24)),
        (np.arange(100), 13_000 + np.arange(30)),
        (np.arange(100), np.arange(200, 900, 40)),
        (np.arange(20), [-18_000] * 5000),
        ([*range(100), 130], []),
        ([*range(100), 190, 191, 192], []),
        ([*range(100), *range(2600, 2630)], []),
        ([*range(-400, -380), *range(100)], [-9000]),
        (np.random.default_rng(0).exponential(25, 80).cumsum(), []),
    ],
    ids=[
        "short history",
        "a load",
        "a month",
        "scattered",
        "placeholder",
        "pause",
        "quarter",
        "years",
        "early",
        "rare",
    ],
)
def test_which_days_are_far(near, far):
    days = span.Days.of((np.append(near, far) * DAY).astype(np.int64))
    found = span.find_span(days, none := days.part(np.zeros(0, int)), none, span.Marks())
    assert (found.first, found.last) == (int(min(near) * DAY), int(max(near) * DAY))
    assert found.ignored.rows.sum() == len(far)
