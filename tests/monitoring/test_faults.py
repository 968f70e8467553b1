"""What users of other tools have hit."""

import numpy as np
import pandas as pd
import pytest

import dq_plugin as dq
from fixtures.series import minute_kpis
from tests.monitoring.metrics import assert_same, daily, flagged, hourly, incidents, put, scored, watch


def test_a_spike_is_flagged_and_so_is_the_same_one_a_week_later(con):
    frame = hourly()
    frame.loc[[900, 900 + 168], "v"] += 80
    view = watch(con, frame)
    assert flagged(view) == [900, 900 + 168]
    assert [kind for kind, *_ in incidents(con)] == ["high", "high"]


def test_a_point_is_no_part_of_its_own_baseline(con):
    frame = hourly()
    calm = watch(con, frame)
    frame.loc[900, "v"] = 1e9
    columns = ["dq_expected", "dq_lower", "dq_upper"]
    spiked = watch(con, frame)
    assert_same(spiked[columns][:901], calm[columns][:901])
    assert flagged(spiked) == [900]


def test_the_largest_double_among_the_training_rows_blinds_nothing(con):
    frame = hourly()
    frame.loc[[300, 900], "v"] = np.finfo(float).max, 300
    assert flagged(watch(con, frame)) == [300, 900]


def test_the_end_of_an_outage_is_no_second_incident(con):
    frame = hourly()
    frame.loc[900:911, "v"] -= 55
    watch(con, frame)
    assert [(kind, started) for kind, started, _ in incidents(con)] == [("low", frame.t[900])]


@pytest.mark.parametrize("level", [0.0, 0.1, 5e12])
def test_a_constant_series_has_no_flag_until_it_changes(con, level):
    frame = daily().assign(v=level)
    frame.loc[250, "v"] = np.nextafter(level, np.inf)
    frame.loc[[300, 307], "v"] = level * 1.001 + 0.001
    view = watch(con, frame)
    assert flagged(view) == [300, 307]
    assert (view.dq_expected[30:250] == level).all()
    assert np.isfinite(view.dq_score[30:]).all()


def test_a_floor_silences_a_tiny_null_rate_but_not_a_large_one(con):
    frame = daily().assign(v=0.0)
    frame.loc[[250, 300], "v"] = 0.001, 0.2
    assert flagged(watch(con, frame)) == [250, 300]
    assert flagged(watch(con, frame, min_change=0.01)) == [300]


@pytest.mark.parametrize(("make", "at", "cycle"), [(daily, 250, 7), (hourly, 900, 24)])
@pytest.mark.parametrize(("factor", "added"), [(2, 0), (0.5, 0), (1, 700)])
def test_a_lasting_level_shift_is_one_short_incident(con, make, at, factor, added, cycle):
    frame = make()
    frame.loc[at:, "v"] = frame.v[at:] * factor + added
    watch(con, frame)
    assert incidents(con) == [("low" if factor < 1 else "high", frame.t[at], cycle)]


@pytest.mark.parametrize("factor", [0.1, 3])
def test_a_wrong_day_during_a_shift_does_not_become_its_weekdays_habit(con, factor):
    frame = daily()
    frame.loc[250:, "v"] *= 1.6
    frame.loc[253, "v"] *= factor
    frame.loc[288, "v"] *= factor
    assert [day for day in flagged(watch(con, frame)) if day % 7 == 253 % 7] == [253, 288]


def test_one_day_at_the_former_level_does_not_undo_a_shift(con):
    frame = daily()
    frame.loc[250:, "v"] *= 2
    frame.loc[270, "v"] /= 2
    assert max(flagged(watch(con, frame))) <= 270


@pytest.mark.parametrize("seed", range(4))
def test_a_weekly_failure_near_the_limit_is_flagged_each_time_after_the_first(con, seed):
    frame = daily(seed=seed)
    frame["v"] = np.random.default_rng(seed).poisson(frame.v * 0.12).astype(float)
    frame.loc[210::7, "v"] //= 2
    mondays = watch(con, frame, counts=True).dq_flag[210::7]
    assert mondays.is_monotonic_increasing
    assert mondays[3:].all()


@pytest.mark.parametrize("step", ["h", "5min"])
def test_the_noise_of_quiet_nights_hides_no_loss_by_day(con, step):
    times = pd.date_range("2024-01-01", "2024-03-01", freq=step)
    usual = 4 + 600 * np.sqrt(
        np.sin(np.pi * (times.hour + times.minute / 60 - 8).to_numpy().clip(0, 10) / 10)
    )
    is_lost = times.isin(pd.to_datetime(["2024-02-13 11:00", "2024-02-22 14:00"]))
    frame = pd.DataFrame({"t": times, "v": np.random.default_rng(0).poisson(usual / (1 + is_lost))})
    assert flagged(watch(con, frame, counts=True)) == np.flatnonzero(is_lost).tolist()


def test_the_cycle_returns_with_the_level_after_a_long_failure(con):
    frame = daily()
    frame.loc[250:263, "v"] = np.random.default_rng(0).poisson(5, 14)
    assert max(flagged(watch(con, frame))) < 264


def test_an_outage_of_weeks_is_one_incident_on_working_days_too(con):
    frame = daily().assign(v=lambda x: x.v * (x.t.dt.day_of_week < 5))
    frame.loc[252:300, "v"] = 0
    watch(con, frame, counts=True)
    assert incidents(con) == [("low", frame.t[252], 35)]


def test_a_leak_in_hourly_traffic_is_flagged_within_a_month(con):
    frame = hourly(days=140)
    frame["v"] *= 0.99 ** np.clip(np.arange(len(frame)) / 24 - 100, 0, None)
    assert 100 * 24 < flagged(watch(con, frame))[0] < 130 * 24


@pytest.mark.parametrize("kpi", ["traffic 1", "errors 1"])
def test_a_leak_at_a_step_of_a_minute_is_flagged_within_three_weeks(con, kpi):
    frame = minute_kpis(3, 49).to_pandas().query("kpi == @kpi and incident == 0")
    days = (frame.minute - frame.minute.min()) / pd.Timedelta(days=1)
    frame = pd.DataFrame({"t": frame.minute, "v": frame.value * 0.99 ** (days - 28).clip(lower=0)})
    watch(con, frame, train=14 * 1440)
    drifts = [started for kind, started, _ in incidents(con) if kind == "drift"]
    assert drifts
    assert min(drifts) > pd.Timestamp("2024-01-29")


def test_a_change_too_small_for_one_point_is_flagged_when_it_lasts_some_minutes(con):
    value = np.random.default_rng(0).normal(100, 1, 8000)
    value[6000] = 104
    value[7000:7012] += 4
    watch(con, pd.DataFrame({"t": pd.date_range("2024-01-01", periods=8000, freq="min"), "v": value}))
    assert [kind for kind, *_ in incidents(con)] == ["high"]
    assert 7000 <= flagged(scored(con))[0] < 7012


def test_the_wild_first_year_of_a_loan_book_hides_no_fault_years_later(con):
    noise = np.random.default_rng(0).normal(size=60) * np.where(np.arange(60) < 15, 0.8, 0.04)
    frame = pd.DataFrame({"t": pd.date_range("2007-06-01", periods=60, freq="MS"), "v": 1e6 * np.exp(noise)})
    frame.loc[55, "v"] /= 2
    assert flagged(watch(con, frame, train=40))[-1] == 55


def test_a_feed_that_stays_at_zero_keeps_alerting_and_its_return_does_not(con):
    frame = daily()
    frame.loc[250:269, "v"] = 0
    assert flagged(watch(con, frame, counts=True)) == list(range(250, 270))


@pytest.mark.parametrize(("make", "first", "last"), [(daily, 250, 285), (hourly, 900, 972)])
def test_an_outage_is_one_incident_that_expects_the_usual_level(con, make, first, last):
    usual, frame = make(), make()
    frame.loc[first : last - 1, "v"] = 0
    view = watch(con, frame, counts=True)
    assert incidents(con) == [("low", frame.t[first], last - first)]
    np.testing.assert_allclose(view.dq_expected[first:last], usual.v[first:last], rtol=0.25)
    [(value, expected)] = con.sql("SELECT peak_value, peak_expected FROM m_incidents").fetchall()
    assert value == 0
    assert usual.v.min() < expected < usual.v.max()


@pytest.mark.parametrize("hours", [24, 72])
def test_small_counts_come_back_from_an_outage_without_an_alert(con, hours):
    frame = pd.concat([hourly().assign(s=s) for s in range(6)]).sort_index()
    frame["v"] = np.random.default_rng(0).poisson(frame.v / 5)
    frame.loc[1034 : 1033 + hours, "v"] = 0
    view = watch(con, frame, series="s", counts=True)
    assert view.s[view.dq_flag].nunique() == 6
    assert (view.v[view.dq_flag] == 0).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_large_errors_on_one_side_hide_no_smaller_one_on_the_other(con, sign):
    rng = np.random.default_rng(0)
    change = rng.normal(0, 20, 365) + (rng.random(365) < 0.15) * rng.uniform(200, 600, 365)
    change[[250, 300]] = -200
    assert flagged(watch(con, daily().assign(v=1000 + sign * change)))[-2:] == [250, 300]


def test_a_weekly_sum_that_often_holds_a_huge_claim_is_flagged_as_soon_as_it_is_zero(con):
    rng = np.random.default_rng(0)
    value = rng.normal(8e6, 5e5, 60) + 1e7 * rng.poisson(0.7, 60)
    value[50:] = 0
    frame = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=60, freq="7D"), "v": value})
    assert flagged(watch(con, frame, train=45)[45:]) == list(range(5, 15))


def test_huge_incidents_do_not_raise_the_limit_for_a_small_one(con):
    frame = hourly()
    frame.loc[700:1200:20, "v"] += 5000
    frame.loc[1250, "v"] += 30
    assert flagged(watch(con, frame)) == [*range(700, 1201, 20), 1250]


def test_a_creep_that_the_forecast_follows_is_flagged(con):
    minutes = pd.date_range("2024-01-01", periods=10_000, freq="min")
    creep = np.clip(np.arange(10_000) - 8000, 0, 600) / 10
    view = watch(
        con, pd.DataFrame({"t": minutes, "v": np.random.default_rng(0).normal(100, 2, 10_000) + creep})
    )
    assert 8000 < flagged(view)[0] < 8200


def test_a_nightly_job_whose_time_wobbles_is_routine(con):
    rng = np.random.default_rng(0)
    value = rng.normal(10, 1, 288 * 14)
    value[288 * np.arange(14) + rng.integers(30, 38, 14)] += 100
    view = watch(
        con, pd.DataFrame({"t": pd.date_range("2024-01-01", periods=len(value), freq="5min"), "v": value})
    )
    assert not view.dq_flag[288 * 2 :].any()


def test_missing_days_are_a_gap_or_zeros(con):
    frame = daily().drop([300, 301])
    view = watch(con, frame)
    assert incidents(con)[-1] == ("gap", frame.t[299] + pd.Timedelta(days=1), 2)
    assert (len(view), view.dq_missing[300], view.dq_flag[300:].any()) == (364, 2, False)
    assert np.isnan(view.v[300])

    view = watch(con, frame, counts=True)
    assert (len(view), view.v[300], flagged(view[300:])) == (365, 0, [0, 1])


@pytest.mark.parametrize(("counts", "kind"), [(False, "gap"), (True, "low")])
def test_a_series_that_falls_silent_is_noticed(con, counts, kind):
    frame = pd.concat([daily().assign(s="a"), daily(363, seed=1).assign(s="b")])
    watch(con, frame, train=200, series="s", counts=counts)
    after_training = con.sql("SELECT s, kind, points FROM m_incidents WHERE started > '2024-07-18'")
    assert after_training.fetchall() == [("b", kind, 2)]


def test_a_long_gap_costs_only_a_warm_up(con):
    frame = hourly(days=120).drop(range(1300, 2300))
    frame.loc[2700, "v"] += 80
    view = watch(con, frame)
    assert view.t[view.dq_flag].tolist() == [frame.t[2700]]
    assert [kind for kind, *_ in incidents(con)] == ["gap", "high"]


@pytest.mark.parametrize(("start", "step"), [("2024-02-10", "h"), ("2024-09-10", "15min")])
def test_a_clock_change_raises_no_alert(con, start, step):
    times = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=63), freq=step, tz="Europe/Berlin")
    at_work = (times.hour >= 9) & (times.hour < 17)
    frame = pd.DataFrame({"t": times, "v": np.random.default_rng(0).normal(100 + 400 * at_work, 5)})
    view = watch(con, frame, timezone="Europe/Berlin", counts=True)
    assert (len(view), incidents(con)) == (len(frame), [])
    watch(con, frame, timezone="UTC")
    assert incidents(con), "the test must be able to fail"


def test_days_of_23_and_25_hours_raise_no_alert(con):
    con.execute("SET TimeZone = 'America/New_York'")
    days = pd.date_range("2023-01-01", periods=731, tz="America/New_York")
    hours = (days[1:] - days[:-1]) / pd.Timedelta(hours=1)
    frame = pd.DataFrame({"t": days[:-1], "v": np.random.default_rng(0).poisson(hours * 50_000)})
    view = watch(con, frame, counts=True)
    assert view.t.tolist() == frame.t.tolist()
    assert not view.dq_flag[hours != 24].any()


@pytest.mark.parametrize("counts", [False, True])
def test_duplicates_nulls_and_row_order(con, counts):
    frame = daily(200)
    extra = frame.iloc[[50, 50, 60, 70, 80]].assign(v=[0.1, 0.7, np.nan, np.inf, 5.0])
    extra.loc[80, "t"] = pd.NaT
    views = []
    for seed in (0, 1):
        put(con, pd.concat([frame, extra]).sample(frac=1, random_state=seed))
        dq.train(con, "m", dq.Monitor("t", counts=counts), "metric", target="v")
        views.append(scored(con))
    assert_same(*views)
    assert views[0].v[50] == pytest.approx((frame.v[50] + 0.8) / (1 if counts else 3))
    assert views[0].v.drop(50).tolist() == frame.v.drop(50).tolist()


def test_times_that_jitter_around_midnight_keep_their_days(con):
    frame = daily(100)
    frame["t"] += pd.to_timedelta(np.random.default_rng(0).integers(-3000, 3000, 100), "s")
    view = watch(con, frame)
    assert (view.t.tolist(), view.dq_missing.sum()) == (frame.t.tolist(), 0)


def test_a_rare_count_is_not_flagged_each_time(con):
    frame = daily(730).assign(v=np.random.default_rng(0).poisson(0.2, 730))
    frame.loc[600, "v"] = 12
    view = watch(con, frame[frame.v > 0], counts=True)
    assert con.sql("SELECT step, period FROM m_series").fetchall() == [(pd.Timedelta(days=1), None)]
    assert frame.t[600] in view.t[view.dq_flag].tolist()
    assert view.dq_flag.sum() <= 8


def test_a_short_history_works_and_says_what_it_lacks(con):
    frame = hourly(days=10)
    frame.loc[200, "v"] += 80
    put(con, frame)
    monitor = dq.train(con, "m", dq.Monitor("t"), "metric", target="v", where="t < '2024-01-06'")
    assert flagged(scored(con)) == [200]
    note = "too short to learn a weekly cycle (14 days), a settled alert limit (200 points)"
    assert con.sql("SELECT period, note FROM m_series").fetchall() == [("day", note)]
    assert "too short to learn a weekly cycle" in monitor.summary_
