"""What is flagged, what the note says, and how a change becomes normal."""

import json
import re
from datetime import date

import numpy as np
import pytest
from scipy import stats

import dq_plugin as dq
from dq_plugin.monitoring.watching.feeds import Feed
from dq_plugin.monitoring.watching.shares import arcsine, share_bounds
from tests.watching.orders import add, day, flags, make, notes, orders

FIFTH = "order_id % 5 = 0"
FAULTS = [
    (
        "UPDATE orders SET paid = paid * 100 WHERE region = 'west' AND",
        "paid",
        "paid is 100 times its usual level, in rows with region = west",
    ),
    ("DELETE FROM orders WHERE order_id % 10 > 0 AND", None, "the batch has 20 rows, against about 200"),
    (
        "INSERT INTO orders SELECT * REPLACE (order_id + 500 AS order_id) "
        "FROM orders WHERE order_id % 4 = 0 AND",
        None,
        "20% of the rows repeat another",
    ),
    ("UPDATE orders SET paid = paid / 100 WHERE", "paid", "paid is 1/100 of its usual level"),
    (
        f"UPDATE orders SET paid = 0 WHERE {FIFTH} AND",
        "paid",
        "paid is 0 in 20% of the rows, against the usual 0%",
    ),
    (f"UPDATE orders SET paid = 'NaN' WHERE {FIFTH} AND", "paid", "paid is NULL in 20% of the rows"),
    ("UPDATE orders SET paid = -paid WHERE", "paid", "paid is negative in 100% of the rows"),
    (f"UPDATE orders SET product = 'n/a' WHERE {FIFTH} AND", "product", "n/a"),
    ("UPDATE orders SET product = NULL WHERE region = 'east' AND", "product", "in rows with region = east"),
    (
        "UPDATE orders SET email = upper(email) WHERE",
        "email",
        "email has an unusual shape in 100% of the rows",
    ),
    (
        f"UPDATE orders SET email = 'user1234@example.org' WHERE {FIFTH} AND",
        "email",
        "the commonest value of email is in 20%",
    ),
    (
        f"UPDATE orders SET shipped = '1970-01-01' WHERE {FIFTH} AND",
        "shipped",
        "the time from day to shipped",
    ),
    ("DELETE FROM orders WHERE region IN ('west') AND", "region", "region is west in 0% of the rows"),
    ("DELETE FROM orders WHERE", None, "the batch is missing"),
]


def test_each_fault_is_named_from_the_fifth_batch_on_and_no_clean_batch_is_flagged(con):
    make(con, 50, 200)
    days = [day(x) for x in (4, *range(8, 47, 3))]
    for when, (statement, *_) in zip(days, FAULTS, strict=True):
        con.execute(f"{statement} day = '{when}'")
    found = dq.watch(con, "orders", by="day")
    assert [each.first for each in found.incidents] == list(map(str, days))
    for when, (_, column, words) in zip(days, FAULTS, strict=True):
        select = "SELECT column_name, note FROM orders_changes WHERE is_main AND batch = ?"
        assert any(x == column and words in note for x, note in con.execute(select, [when]).fetchall()), words
    stored = con.execute("FROM _dq_watch_orders_tallies").fetchall() + notes(con)
    assert "example" not in str(stored).lower()


def test_a_partial_or_faulty_first_batch_hides_nothing(con):
    make(con, 5, "CASE d WHEN 0 THEN 10 WHEN 4 THEN 100 ELSE 200 END")
    con.execute(f"UPDATE orders SET paid = paid * 100 WHERE day IN ('{day(1)}', '{day(4)}')")
    dq.watch(con, "orders", by="day")
    assert flags(con) == [(day(4), None, "rows"), (day(4), "paid", "level")]


def test_two_faulty_first_batches_hide_nothing(con):
    make(con, 6, 200)
    con.execute(f"UPDATE orders SET paid = paid * 100, product = NULL WHERE day < '{day(2)}'")
    con.execute(
        f"UPDATE orders SET paid = paid * 100, product = if({FIFTH}, NULL, product) WHERE day = '{day(5)}'"
    )
    dq.watch(con, "orders", by="day")
    assert flags(con) == [(day(5), "paid", "level"), (day(5), "product", "nulls")]


@pytest.mark.parametrize("factor", [0.6, 2])
def test_growth_neither_widens_the_limits_nor_makes_last_year_a_precedent(con, factor):
    rows = f"1000 * 1.07 ** greatest(d - 5, 0) * if(d = 13, {factor}, 1)"
    month = "DATE '2010-07-01' + to_months((order_id // 10000)::INT) AS day"
    con.execute(f"CREATE TABLE orders AS SELECT {month}, order_id AS paid FROM ({orders(range(15), rows)})")
    dq.watch(con, "orders", by="day", exclude=["paid"])
    assert flags(con) == [(date(2011, 8, 1), None, "rows")]


def test_each_batch_has_its_own_segment(con):
    make(con, 10, 200)
    for n, region in ((7, "east"), (9, "west")):
        con.execute(f"UPDATE orders SET paid = NULL WHERE region = '{region}' AND day = '{day(n)}'")
    dq.watch(con, "orders", by="day")
    assert [x.split("in rows with ")[-1] for x in notes(con)] == ["region = east", "region = west"]


def test_a_note_has_the_segments_own_ratio_and_leads_with_the_largest_change(con):
    make(con, 9, 1000)
    con.execute(
        f"UPDATE orders SET paid = paid * if(product = 'SKU-101', 10000, 1.04) WHERE day = '{day(7)}'"
    )
    few = "region = 'west' AND order_id % 1000 < 50"
    con.execute(f"UPDATE orders SET paid = if({few}, NULL, paid / 7) WHERE day = '{day(8)}'")
    first, second = dq.watch(con, "orders", by="day").incidents[0].note, flags(con)[-1]
    assert first == "paid is 10,000 times its usual level, in rows with product = SKU-101"
    assert second == (day(8), "paid", "level")


@pytest.mark.parametrize(
    ("fault", "note"),
    [
        ("paid * 0.5", r"paid is (1/2|1/2.1|5\d%) of its usual level"),
        (
            "paid * if(region = 'west', 100, 1)",
            "paid is 100 times its usual level, in rows with region = west",
        ),
        ("if(region = 'east', NULL, paid)", "paid is NULL .* in rows with region = east"),
    ],
)
def test_a_segment_is_compared_with_its_own_past(con, fault, note):
    make(con, 9, 1000)
    con.execute(
        "UPDATE orders SET paid = CASE region WHEN 'north' THEN NULL WHEN 'west' THEN paid / 20 ELSE paid END"
    )
    for n in range(8):
        Feed(con, "orders").accept(n, Feed(con, "orders").judge(f"(FROM orders WHERE day = '{day(n)}')"))
    con.execute(f"UPDATE orders SET paid = {fault} WHERE day = '{day(8)}'")
    new, earlier = (f"(FROM orders WHERE day {x} '{day(8)}')" for x in "=<")
    assert re.fullmatch(note, Feed(con, "orders").judge(new, earlier).flagged[0].note)
    assert re.fullmatch(note, dq.watch(con, "orders", by="day").incidents[0].note)


def test_a_level_without_earlier_rows_names_no_segment(con):
    make(con, 8, 400)
    dq.watch(con, "orders", by="day")
    con.execute("DELETE FROM orders")
    add(con, 8, 9, 400)
    con.execute("UPDATE orders SET paid = paid * 100 WHERE region = 'west'")
    dq.refresh(con, "orders")
    assert notes(con)[1].endswith("times its usual level")


def test_a_few_rows_name_no_segment(con):
    make(con, 20)
    few = f"SELECT order_id FROM orders WHERE day = '{day(19)}' AND region = 'west' ORDER BY 1 LIMIT 3"
    con.execute(f"UPDATE orders SET paid = NULL WHERE order_id IN ({few})")
    dq.watch(con, "orders", by="day", exclude=["email", "shipped", "product"])
    assert notes(con) == ["paid is NULL in 3.0% of the rows, against the usual 0%"]


@pytest.mark.parametrize("sql_type", ["DATE", "VARCHAR"])
def test_dates_of_birth_are_judged_by_ages_and_not_stored(con, sql_type):
    born = f"DATE '1930-01-01' + (hash(order_id) % 9000)::INT + to_years(if(day = '{day(6)}', 100, 0))"
    select = orders(range(7), "if(d = 0, 1, 100)")
    con.execute(f"CREATE TABLE orders AS SELECT day, ({born})::DATE::{sql_type} AS born FROM ({select})")
    (incident,) = dq.watch(con, "orders", by="day").incidents
    assert incident.note.startswith("the time from born to day is negative in 100%")
    stored = con.execute(
        "SELECT tally FROM _dq_watch_orders_tallies WHERE column_name = 'born' ORDER BY position"
    )
    tallies = [json.loads(x) for (x,) in stored.fetchall()]
    assert not any(x["values"] or x["span"] for x in tallies)
    assert not (tallies[0]["logs"] or tallies[0]["sizes"])


def test_a_rare_value_is_not_named(con):
    make(con, 8, 50)
    con.execute(f"UPDATE orders SET region = 'Ann' WHERE order_id % 4 = 0 AND day = '{day(7)}'")
    assert dq.watch(con, "orders", by="day").flags
    assert "Ann" not in str(notes(con))


def test_a_lasting_change_is_one_incident_until_its_first_batch_is_accepted(con):
    make(con, 22)
    con.execute(f"UPDATE orders SET paid = paid * 100 WHERE day >= '{day(8)}'")
    (incident,) = dq.watch(con, "orders", by="day").incidents
    assert (incident.first, incident.last, incident.is_ongoing) == (str(day(8)), str(day(21)), True)
    assert not dq.accept(con, "orders", day(8)).flags
    # The step has not widened the limit, and the old level is now the wrong one.
    add(con, 22, 23)
    assert dq.refresh(con, "orders").judged == 1
    assert flags(con) == [(day(22), "paid", "level")]
    assert dq.watch(con, "orders", by="day", exclude=["email"]).flags
    assert flags(con) == [(day(22), "paid", "level")]
    with pytest.raises(dq.DqError, match="no flagged change"):
        dq.accept(con, "orders", day(3))


def test_a_change_too_small_to_matter_is_not_flagged_however_many_rows_show_it(con):
    make(con, 6, 5000)
    con.execute(f"UPDATE orders SET paid = paid * 1.15 WHERE day = '{day(5)}'")
    con.execute(f"UPDATE orders SET product = NULL WHERE day = '{day(5)}' AND order_id % 500 = 0")
    assert not dq.watch(con, "orders", by="day").flags


def test_growing_ids_and_labels_of_the_batch_are_no_change(con):
    labels = "'C' || (order_id // 10000 * 100 + order_id % 100 + 8000) AS claim_id, "
    labels += "monthname(day) AS month, 'f' || day AS file"
    con.execute(
        f"CREATE TABLE orders AS SELECT * EXCLUDE (order_id), {labels} FROM ({orders(range(16, 36))})"
    )
    assert not dq.watch(con, "orders", by="day").flags


def test_ids_of_several_lengths_are_no_change(con):
    member = "'B-' || hash(order_id, 'member') % 500000 AS member_id"
    con.execute(f"CREATE TABLE orders AS SELECT day, paid, {member} FROM ({orders(range(20), 700)})")
    assert not dq.watch(con, "orders", by="day").flags


def test_odd_names_and_types(con):
    con.execute(
        """CREATE TABLE "a ""b" AS SELECT
            day AS "the 'day'", paid AS x, region::ENUM('north', 'east', 'south', 'west') AS text,
            product COLLATE nocase AS "n $1", [order_id] AS place, {'a': paid} AS y, 'inf'::DOUBLE AS bytes,
            NULL AS nothing, email::BLOB AS blob, INTERVAL (order_id % 9) DAY AS size,
            (order_id % 77)::HUGEINT * 1e30::HUGEINT AS huge, 'infinity'::DATE AS never,
            chr(0) || region AS "名", paid::VARCHAR AS price, (paid > 50)::VARIANT AS either """
        f"FROM ({orders(range(8))})"
    )
    con.execute(
        f"""UPDATE "a ""b" SET "n $1" = lower("n $1"), x = x * 9, place = NULL
        WHERE "the 'day'" = '{day(7)}'"""
    )
    (incident,) = dq.watch(con, 'a "b', by="the 'day'").incidents
    assert incident.columns == ["n $1", "place", "x"]


def test_a_feed_holds_a_batch_until_it_is_accepted_and_can_forget_it(con):
    def judged(n, paid="paid"):
        return Feed(con, "orders").judge(
            f"(SELECT * REPLACE ({paid} AS paid) FROM ({orders(range(n, n + 1))}))"
        )

    for n in range(4):
        Feed(con, "orders").accept(n, judged(n))
    assert not judged(4).flagged
    assert [(x.column, x.metric) for x in judged(3).flagged] == [("day", "stale"), ("shipped", "stale")]
    assert [x.note for x in judged(4, "paid * 100").flagged] == ["paid is 100 times its usual level"]
    Feed(con, "orders").accept(4, judged(4, "paid * 100"))
    assert not judged(5, "paid * 100").flagged
    Feed(con, "orders").forget(4)
    assert judged(5, "paid * 100").flagged
    assert [x.metric for x in Feed(con, "orders").judge(f"({orders(range(0))})").flagged] == ["rows"]


@pytest.mark.parametrize(("share", "n"), [(0, 50), (0.03, 50), (0.5, 800), (1, 200)])
def test_a_shares_bounds_are_those_of_the_g_test(share, n):
    one = np.ones(1)
    low, high = share_bounds(share * one[None], 1000 * one[None], share * one, n * one, 4 * one)
    for hits in range(1, n):
        table = [[hits, n - hits], [1000 * share, 1000 * (1 - share)]]
        g = (
            stats.chi2_contingency(table, correction=False, lambda_=0).statistic
            if hits % (n // 50) == 0
            else None
        )
        assert g is None or (g < 16) == (low <= arcsine(hits, n) <= high)
