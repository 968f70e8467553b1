"""How rows become batches, on a calendar, and what an update reads again."""

from datetime import date, datetime, time

import pytest

import dq_plugin as dq
from dq_plugin.monitoring.watching.api import update
from dq_plugin.monitoring.watching.periods import Periods, choose_periods
from dq_plugin.monitoring.watching.registry import load_watch
from tests.watching.orders import add, day, flags, make, notes, orders


def narrow(con, days, rows=100, by="day"):
    """Few columns are quick to judge."""
    con.execute(f"CREATE TABLE orders AS SELECT {by} AS day, paid FROM ({orders(range(days), rows)})")


def at(con, n, hour=6):
    return update(con, load_watch(con, "orders"), now=datetime.combine(day(n), time(hour)))


@pytest.mark.parametrize(
    ("days", "rows", "grain"),
    [
        (range(100), 100, "day"),
        ([x for x in range(100) if x % 7 < 5], 100, "day"),
        (range(100), 5, "week"),
        (range(20), 5, "day"),
        (range(0, 200, 7), 5, "week"),
        ([round(30.44 * x) + 14 for x in range(30)], 100, "month"),
        ([round(91.3 * x) + 40 for x in range(9)], 100, "quarter"),
        ([], 0, "day"),
    ],
)
def test_the_period_fits_the_dates(days, rows, grain):
    assert choose_periods(dict.fromkeys(days, rows), None, may_merge=True).grain == grain


@pytest.mark.parametrize("grain", ["hour", "day", "week", "month", "quarter", "year"])
def test_periods_are_those_of_date_trunc(con, grain):
    periods, times = (
        Periods(grain),
        "range(TIMESTAMP '1968-01-01', TIMESTAMP '1972-01-01', INTERVAL 1999 HOUR)",
    )
    select = (
        f"SELECT epoch_us(range), {periods.sql('range')}, epoch_us(date_trunc('{grain}', range)) FROM {times}"
    )
    for moment, number, start in con.execute(select).fetchall():
        assert (periods.holding(moment), periods.start(number)) == (number, start)


def test_weekends_holidays_and_month_ends_are_normal_but_a_missing_workday_is_not(con):
    today = f"(DATE '{day(0)}' + d::INT)"
    rows = f"CASE WHEN d % 7 > 4 OR {today} IN ('2020-05-25', '2020-07-03') THEN 0 WHEN d = 100 THEN 0"
    narrow(con, 130, f"{rows} WHEN {today} = last_day({today}) THEN 300 ELSE 95 + hash(d) % 10 END")
    dq.watch(con, "orders", by="day", holidays="US")
    assert flags(con) == [(day(100), None, "rows")]


def test_the_last_working_day_of_each_month_may_be_busy(con):
    ends = "'2020-03-31', '2020-04-30', '2020-05-29', '2020-06-30', '2020-07-31'"
    rows = f"CASE WHEN d % 7 > 4 THEN 0 WHEN DATE '{day(0)}' + d::INT IN ({ends}) THEN 300 ELSE 100 END"
    narrow(con, 159, rows)
    assert not dq.watch(con, "orders", by="day").flags


def test_holidays_are_guessed_unless_there_are_none(con):
    days_off = "'2020-05-25', '2020-07-03', '2020-09-07', '2020-10-12', '2020-11-11', '2020-11-26'"
    rows = f"CASE WHEN d % 7 > 4 THEN 0 WHEN DATE '{day(0)}' + d::INT IN ({days_off}) THEN 5"
    narrow(con, 278, f"{rows} ELSE 48 + hash(d) % 5 END")
    watch = dq.watch(con, "orders", by="day", exclude="paid")
    assert not watch.flags
    assert "holidays of US" in watch.warning
    assert dq.watch(con, "orders", by="day", exclude="paid", holidays="none").flags == 6


def test_a_young_watch_learns_the_weekend_as_it_comes(con):
    rows = "if(d % 7 > 4, 20, if(d = 16, 50, 100))"
    narrow(con, 1, rows)
    dq.watch(con, "orders", by="day")
    for first in range(1, 19, 3):
        con.execute(f"INSERT INTO orders SELECT day, paid FROM ({orders(range(first, first + 3), rows)})")
        dq.refresh(con, "orders")
    assert flags(con) == [(day(16), None, "rows")]


def test_nights_are_normal_by_the_hour(con):
    narrow(con, 4, 400, "day + INTERVAL (9 + order_id % 8) HOUR")
    con.execute(f"DELETE FROM orders WHERE day = '{day(3)} 11:00'")
    dq.watch(con, "orders", by="day", every="hour")
    assert flags(con) == [(datetime.combine(day(3), time(11)), None, "rows")]


def test_a_week_is_unfinished_until_its_rows_are_overdue_but_its_cents_are_flagged(con):
    narrow(con, 44)
    dq.watch(con, "orders", by="day", every="week")
    assert flags(con) == [(day(42), None, "rows")]
    assert "end early in the week" in notes(con)[0]
    assert not at(con, 44).flags
    con.execute(f"UPDATE orders SET paid = paid * 100 WHERE day >= '{day(42)}'")
    at(con, 52)
    assert flags(con) == [(day(42), "paid", "level")]
    at(con, 56)
    assert (day(42), None, "rows") in flags(con)
    dq.watch(con, "orders", by="day", every="week", unfinished=1)
    assert (day(42), None, "rows") not in flags(con)


def test_todays_batch_is_unfinished_until_loads_have_come_whole(con):
    make(con, 8)
    dq.watch(con, "orders", by="day")
    add(con, 8, 9)
    assert "may still be coming" in at(con, 8).warning
    add(con, 9, 10, 10)
    at(con, 9)
    assert flags(con) == [(day(9), None, "rows")]


def test_a_feed_that_stops_is_late_after_two_working_days(con):
    narrow(con, 19, "if(d % 7 > 4, 0, 100)")
    watch = dq.watch(con, "orders", by="day")
    assert not watch.flags  # An archive.
    con.execute(f"INSERT INTO orders SELECT day, paid FROM ({orders(range(21, 25))})")
    assert not any(at(con, n).flags for n in (25, 28))
    assert at(con, 29).flags
    assert notes(con) == [f"no rows have arrived for {day(25)} or any later batch"]


def test_a_new_watch_sees_that_a_feed_has_stopped(con):
    narrow(con, 20, by=f"day + (current_date - DATE '{day(25)}')::INT")
    dq.watch(con, "orders", by="day")
    assert [x[2] for x in flags(con)] == ["freshness"]
    assert not dq.accept(con, "orders").flags


def test_rows_without_a_usable_time_make_no_batches_and_are_flagged_when_they_grow(con):
    narrow(con, 10)
    con.execute(f"INSERT INTO orders VALUES (NULL, 1), ('infinity', 1), ('{day(40)}', 1), ('0001-01-01', 1)")
    found = dq.watch(con, "orders", by="day")
    assert (found.batches, found.flags) == (10, 0)
    assert "4 rows" in found.warning
    con.execute("INSERT INTO orders SELECT '9999-12-31', 1 FROM range(300)")
    assert dq.refresh(con, "orders").batches == 10
    assert flags(con) == [(day(9), None, "undated")]
    assert not dq.accept(con, "orders", day(9)).flags


def test_late_mended_and_deleted_rows_count_as_if_they_had_always_been_so(con):
    make(con, 20)
    con.execute(f"CREATE TABLE late AS FROM orders WHERE day = '{day(4)}' AND order_id % 4 > 0")
    con.execute("DELETE FROM orders WHERE order_id IN (SELECT order_id FROM late)")
    con.execute(f"UPDATE orders SET paid = paid * 100 WHERE day = '{day(8)}'")
    dq.watch(con, "orders", by="day")
    assert flags(con) == [(day(4), None, "rows"), (day(8), "paid", "level")]
    con.execute(
        f"INSERT INTO orders FROM late; UPDATE orders SET paid = round(paid / 100, 2) WHERE day = '{day(8)}'"
    )
    con.execute(f"DELETE FROM orders WHERE day = '{day(10)}'")
    dq.refresh(con, "orders")
    assert flags(con) == [(day(10), None, "rows")]
    con.execute("CREATE TABLE shuffled AS FROM orders ORDER BY hash(order_id)")
    dq.watch(con, "shuffled", by="day")
    assert con.execute("FROM orders_changes").fetchall() == con.execute("FROM shuffled_changes").fetchall()


def test_an_update_reads_only_the_new_batch_and_outlives_the_oldest_rows(con):
    make(con, 12)
    dq.watch(con, "orders", by="day")
    con.execute("DELETE FROM orders WHERE order_id < 40000")
    assert dq.refresh(con, "orders").flags
    assert not dq.accept(con, "orders").flags
    con.execute("DELETE FROM orders WHERE order_id < 50080")
    add(con, 12, 13)
    found = dq.refresh(con, "orders")
    assert (found.batches, found.judged, found.flags) == (13, 1, 0)
    con.execute("DELETE FROM orders")
    dq.refresh(con, "orders")
    assert notes(con) == ["the table has no rows"]


@pytest.mark.parametrize(
    ("days", "gone", "note"),
    [
        (12, "true", f"12 batches, from {day(0)} on, have lost 1,200 of 1,200 rows"),
        (3, "true", f"3 batches, from {day(0)} on, have lost 300 of 300 rows"),
        (12, "order_id % 2 = 0", f"12 batches, from {day(0)} on, have lost 600 of 1,200 rows"),
        (12, f"day = '{day(11)}'", f"the batch {day(11)} has lost 100 of 100 rows"),
    ],
)
def test_lost_history_is_flagged_until_it_is_restored(con, days, gone, note):
    make(con, days)
    dq.watch(con, "orders", by="day")
    con.execute(f"CREATE TABLE gone AS FROM orders WHERE {gone}; DELETE FROM orders WHERE {gone}")
    if gone == "true":
        add(con, days, days + 1)
    for full in (False, True, False):
        dq.refresh(con, "orders", full=full)
        assert notes(con) == [note]
    con.execute("INSERT INTO orders FROM gone")
    assert not dq.refresh(con, "orders").flags


def test_one_accepted_loss_does_not_excuse_the_next_and_a_few_deleted_rows_are_none(con):
    make(con, 8)
    dq.watch(con, "orders", by="day")
    for n in (8, 13):
        con.execute("DELETE FROM orders")
        add(con, n, n + 1)
        dq.refresh(con, "orders")
        assert flags(con) == [(day(n), None, "history")]
        dq.accept(con, "orders")
        add(con, n + 1, n + 5)
        dq.refresh(con, "orders")
        con.execute("DELETE FROM orders WHERE order_id % 20 = 0")
        assert not dq.refresh(con, "orders").flags


def test_a_changed_schema_is_flagged_until_each_column_is_accepted(con):
    make(con, 6)
    dq.watch(con, "orders", by="day")
    con.execute(
        "CREATE OR REPLACE TABLE orders AS "
        "SELECT * EXCLUDE (region) REPLACE (paid::FLOAT AS paid), 1 AS fee FROM orders"
    )
    assert len(dq.refresh(con, "orders").incidents) == 1
    assert notes(con) == [
        "the column region is gone",
        "the column paid has changed from DOUBLE to FLOAT",
        "the column fee is new",
    ]
    con.execute(f"INSERT INTO orders SELECT * EXCLUDE (region), 1 FROM ({orders(range(6, 8))})")
    (incident,) = dq.refresh(con, "orders").incidents
    assert (incident.first, incident.last, incident.is_ongoing) == (str(day(5)), str(day(7)), True)
    assert dq.accept(con, "orders", day(5), column="region").flags == 2
    assert not dq.accept(con, "orders").flags


@pytest.mark.parametrize(
    ("by", "label"),
    [
        ("order_id // 10000 + 5", 13),
        ("'load ' || (order_id // 10000 + 5)", "load 13"),
        ("day::VARCHAR", day(8)),
        ("strftime(day, '%Y%m%d')::INT", day(8)),
        ("strftime(day, '%m/%d/%Y')", day(8)),
        ("strftime(day, '%d.%m.%Y %H:%M')", day(8)),
        ("timezone('Asia/Tokyo', day + INTERVAL (order_id % 24) HOUR)", day(8)),
        ("DATE '2021-01-03' + 7 * (order_id // 10000)::INT", date(2021, 2, 28)),
    ],
)
def test_any_column_can_name_the_batch(con, by, label):
    narrow(con, 12, "if(d = 8, 10, 100)", by)
    con.execute("SET TimeZone = 'Asia/Tokyo'")
    try:
        dq.watch(con, "orders", by="day")
    finally:
        con.execute("RESET TimeZone")
    assert dq.refresh(con, "orders").judged == 0
    assert flags(con) == [(label, None, "rows")]


def test_a_watch_can_start_on_an_empty_table_and_find_its_period_later(con):
    narrow(con, 0)
    assert dq.watch(con, "orders", by="day").batches == 0
    con.execute(f"INSERT INTO orders SELECT day, paid FROM ({orders(range(70), '100 * (d % 7 = 0)::INT')})")
    found = dq.refresh(con, "orders")
    assert (found.every, found.batches, found.flags) == ("week", 10, 0)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"by": "dya"}, 'Did you mean "day"'),
        ({"by": "order_id"}, "differs from row to row"),
        ({"by": "strftime(least(day, '2020-03-12'), '%m/%d/%Y')"}, "day or the month first"),
        ({"by": "region", "every": "day"}, "holds no dates"),
        ({"by": "day", "every": "fortnight"}, "every"),
        ({"by": "day", "holidays": "Atlantis"}, "No holidays"),
        ({"by": "day", "exclude": ["payd"]}, 'Did you mean "paid"'),
    ],
)
def test_mistakes_are_explained(con, settings, words):
    make(con, 30)
    with pytest.raises(dq.DqError, match=words):
        dq.watch(con, "orders", **settings)
