"""Business figures: holidays, month ends, working days, long steps, and faults that are easy to miss."""

import holidays
import numpy as np
import pandas as pd
import pytest

import dq_plugin as dq
from tests.monitoring.metrics import assert_same, daily, flagged, incidents, put, scored, watch

seeds = pytest.mark.parametrize("seed", range(3))
DAYS = pd.date_range("2021-01-01", "2024-12-31")
LAST_YEAR = DAYS.get_loc("2024-01-01")
IS_HOLIDAY = DAYS.isin(pd.to_datetime(list(holidays.US(years=range(2021, 2025)))))
IS_WORKED = (DAYS.day_of_week < 5) & ~IS_HOLIDAY
WORKED = DAYS[IS_WORKED].to_series()


def claims(seed, off=0.2, month_end=DAYS.is_month_end):
    """Four years of counts that grow, with quiet weekends and holidays, and busy Mondays and month ends."""
    rng = np.random.default_rng(seed)
    usual = 1000 * np.where(IS_WORKED, 1 + 0.2 * (DAYS.day_of_week == 0), off) * (1 + 0.6 * month_end)
    usual *= np.linspace(1, 1.3, len(DAYS)) * rng.lognormal(0, 0.04, len(DAYS))
    return pd.DataFrame({"t": DAYS, "v": rng.poisson(usual).astype(float)})


def days(frame, first, last=None):
    return frame.t.between(first, last or first)


def judge(con, frame, **settings):
    """Train on the years before 2024. Gives that year's flagged days, and its incidents."""
    view = watch(con, frame, train=(frame.t < "2024").sum(), **settings)
    found = [each for each in incidents(con) if each[1].year == 2024]
    return view.t[view.dq_flag & (view.t >= "2024")].dt.strftime("%m-%d").tolist(), found


@seeds
@pytest.mark.parametrize("named", ["US", None])
def test_holidays_and_month_ends_are_expected_but_a_fault_on_one_is_not(con, seed, named):
    frame = claims(seed)
    frame.loc[days(frame, "2024-07-04"), "v"] = 0
    frame.loc[days(frame, "2024-09-30"), "v"] /= 1.6
    frame.loc[days(frame, "2024-11-11"), "v"] *= 5  # A holiday that is worked.
    flags, found = judge(con, frame, holidays=named, counts=True)
    assert {"07-04", "09-30"} <= set(flags)
    assert len(found) <= 2 + 2
    assert "11-11" not in flags


def test_the_summary_names_what_was_learned_and_a_guess_can_be_refused(con):
    put(con, claims(0))
    summary = dq.train(con, "m", dq.Monitor("t"), "metric", target="v").summary_
    assert "US, guessed from the quiet days" in summary
    assert "effects of month end" in summary
    assert {"07-04", "12-25"} <= set(judge(con, claims(0), holidays="none")[0])


@seeds
@pytest.mark.parametrize("counts", [False, True])
def test_a_series_of_working_days_lacks_only_working_days(con, seed, counts):
    frame = claims(seed, month_end=DAYS.isin(WORKED.groupby(WORKED.dt.to_period("M")).max()))[IS_WORKED]
    _, found = judge(con, frame[~days(frame, "2024-03-13")], holidays="US", counts=counts)
    assert ("low" if counts else "gap", pd.Timestamp("2024-03-13"), 1) in found
    assert len(found) <= 1 + 2


BUSY_DAYS = {
    "month end": DAYS.is_month_end,
    "working quarter end": DAYS.isin(WORKED.groupby(WORKED.dt.to_period("Q")).max()),
    "day after a holiday": DAYS.isin(DAYS[IS_HOLIDAY & (DAYS.day_of_week < 5)] + pd.offsets.BDay()),
    "day of the month": DAYS.day == 15,
}


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("effect", BUSY_DAYS)
def test_the_busy_days_of_a_feed_that_has_only_working_days_are_learned(con, effect, counts):
    frame = claims(0, month_end=BUSY_DAYS[effect])
    frame.loc[days(frame, "2024-08-21"), "v"] *= 1.6
    assert judge(con, frame[IS_WORKED], counts=counts)[0] == ["08-21"]
    summary = dq.train(con, "m", dq.Monitor("t", counts=counts), "metric", target="v").summary_
    assert f"effects of {effect}\n" in summary


def test_a_firm_that_keeps_only_some_holidays_has_no_gap_on_them(con):
    is_kept = IS_HOLIDAY & DAYS.month.isin([5, 7, 9, 12])
    frame = claims(0, off=1)[(DAYS.day_of_week < 5) & ~is_kept]
    _, found = judge(con, frame[~days(frame, "2024-03-13")], holidays="US")
    assert found == [("gap", pd.Timestamp("2024-03-13"), 1)]


@pytest.mark.parametrize("counts", [False, True])
def test_a_holiday_on_a_weekend_is_closed_though_other_holidays_are_worked(con, counts):
    _, found = judge(con, claims(0)[DAYS.day_of_week < 5], holidays="US", counts=counts)
    assert [each for each in incidents(con) if each[1].weekday() > 4] == []
    assert len(found) <= 2


@pytest.mark.parametrize("swing", [0, 0.6])
def test_weekends_that_are_lower_from_midnight_are_a_weekly_cycle_at_short_steps(con, swing):
    times = pd.date_range("2024-01-01", periods=288 * 36, freq="5min")
    cycle = 1 + swing * np.sin(2 * np.pi * (np.arange(len(times)) / 288 - 1 / 3))
    value = np.where(times.day_of_week > 4, 700, 1000) * cycle
    frame = pd.DataFrame({"t": times, "v": np.random.default_rng(0).normal(value, 0.04 * value)})
    watch(con, frame, train=288 * 22)
    assert (con.sql("SELECT period FROM m_series").fetchall(), incidents(con)) == ([("week",)], [])


def test_a_gap_over_a_weekend_counts_its_working_days(con):
    frame = claims(0)[IS_WORKED]
    watch(con, frame[~days(frame, "2024-03-15", "2024-03-18")], holidays="US")
    gaps = con.sql(
        "SELECT started::DATE::TEXT, ended::DATE::TEXT, points FROM m_incidents WHERE kind = 'gap'"
    )
    assert gaps.fetchall() == [("2024-03-15", "2024-03-18", 2)]


@seeds
def test_a_stuck_value(con, seed):
    frame = claims(seed)[IS_WORKED]
    frame.loc[days(frame, "2024-03-06", "2024-03-22"), "v"] = frame.v[days(frame, "2024-03-05")].item()
    flags, found = judge(con, frame, holidays="US")
    assert {"03-12", "03-22"} <= set(flags)
    assert "stuck" in [kind for kind, *_ in found]
    assert len([day for day in flags if not "03-06" <= day <= "03-22"]) <= 2


@seeds
def test_a_leak_of_one_percent_a_day(con, seed):
    frame = claims(seed)
    frame["v"] *= 0.99 ** np.clip(np.arange(len(frame)) - LAST_YEAR - 60, 0, 60)
    _, found = judge(con, frame, holidays="US")
    assert any(pd.Timestamp("2024-03-01") < started < pd.Timestamp("2024-03-29") for _, started, _ in found)
    assert sum(not 3 <= started.month <= 5 for _, started, _ in found) <= 2


@seeds
def test_a_day_of_no_rows_soon_after_other_incidents(con, seed):
    frame = claims(seed)
    frame.loc[days(frame, "2024-03-05", "2024-03-07"), "v"] *= 10
    frame.loc[days(frame, "2024-03-11"), "v"] *= 0.02
    flags, _ = judge(con, frame[~days(frame, "2024-03-13")], holidays="US", counts=True)
    assert [day for day in flags if day[:2] == "03"] == ["03-05", "03-06", "03-07", "03-11", "03-13"]


@seeds
@pytest.mark.parametrize("left", [0, 0.5])
def test_a_feed_that_fails_every_monday_alerts_every_monday(con, seed, left):
    frame = claims(seed)
    fails = (frame.t >= "2024-03-01") & (frame.t.dt.day_of_week == 0) & IS_WORKED
    frame.loc[fails, "v"] *= left
    flags, found = judge(con, frame, holidays="US", counts=True)
    assert set(frame.t[fails].dt.strftime("%m-%d")) <= set(flags)
    assert len(found) <= fails.sum() + 2


def test_what_training_saw_every_monday_is_normal(con):
    frame = daily()
    frame.loc[::7, "v"] = 0
    assert flagged(watch(con, frame)) == []


@pytest.mark.parametrize(("view", "key"), [("m_scored WHERE dq_flag", "t"), ("m_incidents", "started")])
def test_a_cleared_failure_may_repeat_until_it_has_stopped(con, tmp_path, view, key):
    frame = daily()
    frame.loc[[280, 287, 294, 308], "v"] /= 2
    watch(con, frame[:281], train=200, late=3)
    checks = {"checks": {"calm": {"query": f"FROM {view}", "key": key}}}
    assert dq.audit(con, checks).results[0].failures == 1

    def review(verdict):
        (tmp_path / "v.csv").write_text(f"check_name,key,verdict\ncalm,{frame.t[280]},{verdict}\n")
        dq.import_verdicts(con, tmp_path / "v.csv")
        put(con, frame)
        return dq.audit(con, checks).results[0].failures, flagged(scored(con))

    assert review("cleared") == (1, [280, 308])
    assert review("confirmed") == (4, [280, 287, 294, 308])
    review("cleared")
    dq.prune(con, 0)
    dq.refresh(con, "m", full=True)
    assert flagged(scored(con)) == [280, 308]


@seeds
@pytest.mark.parametrize(
    ("step", "year", "shown"),
    [
        ("W-FRI", 52, "7 days"),
        ("MS", 12, "1 month"),
        ("ME", 12, "1 month"),
        ("BME", 12, "1 month"),
        ("QE", 4, "3 months"),
    ],
)
def test_a_growing_loan_book_by_week_month_or_quarter(con, seed, step, year, shown):
    count = 8 * year
    book = 1e8 * 1.15 ** (np.arange(count) / year) * np.random.default_rng(seed).lognormal(0, 0.005, count)
    frame = pd.DataFrame({"t": pd.date_range("2017-01-01", periods=count, freq=step), "v": book})
    frame.loc[count - 2, "v"] *= 0.92
    watch(con, frame.drop(count - 6))
    assert con.sql("SELECT step::TEXT FROM m_series").fetchall() == [(shown,)]
    *false, gap, low = incidents(con)
    assert (gap[0], gap[2], low) == ("gap", 1, ("low", frame.t[count - 2], 1))
    assert abs(gap[1] - frame.t[count - 6]).days <= 3 * (step == "BME")
    assert len(false) <= 1


def test_months_have_their_season_and_arrive_one_by_one(con):
    times = pd.date_range("2019-01-01", periods=72, freq="ME", tz="Europe/Berlin")
    sales = np.random.default_rng(0).normal(1000, 20, 72) * (1 + 0.5 * (times.month == 12))
    frame = pd.DataFrame({"t": times, "v": sales})
    frame.loc[71, "v"] = 1000
    options = {"train": 48, "timezone": "Europe/Berlin", "late": 2, "counts": True}
    whole = watch(con, frame, **options)
    assert flagged(whole) == [71]
    watch(con, frame[:68], **options)
    for last in range(69, 73):
        put(con, frame[:last])
        assert dq.refresh(con, "m").points == 1
    assert_same(scored(con), whole)
