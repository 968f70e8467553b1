"""A slow drift, which the forecast follows."""

import pytest

import dq_plugin as dq
from tests.watching.orders import flags, orders

LEAK = "0.99 ** greatest(d - 56, 0)"


def watched(con, *, rows="100", paid="paid", days=147, every="week"):
    select = f"SELECT *, order_id // 10000 AS d FROM ({orders(range(days), rows)})"
    con.execute(f"CREATE TABLE orders AS SELECT day, {paid} AS paid FROM ({select})")
    return dq.watch(con, "orders", by="day", every=every)


@pytest.mark.parametrize(
    ("fault", "metric", "cause"),
    [
        ({"paid": f"paid * {LEAK}"}, "level", "drifted"),
        ({"rows": f"100 * {LEAK}"}, "rows", "last batches were short"),
        ({"rows": f"100 * {LEAK}", "every": "day"}, "rows", "drifted"),
        ({"paid": "if(hash(order_id) % 1000 < d - 56, NULL, paid)"}, "nulls", "drifted"),
    ],
)
def test_a_leak_is_one_incident_until_its_first_batch_is_accepted(con, fault, metric, cause):
    (incident,) = watched(con, **fault).incidents
    assert incident.is_ongoing
    assert cause in incident.note
    assert {x[2] for x in flags(con)} == {metric}
    assert not dq.accept(con, "orders", incident.first).flags


def test_an_incident_ends_when_the_old_level_is_back(con):
    (incident,) = watched(con, paid=f"paid * if(d < 147, {LEAK}, 1)", days=182).incidents
    assert incident.last == "2020-07-20"


@pytest.mark.parametrize(
    "honest",
    [{"rows": f"100 / {LEAK}"}, {"rows": "300 * 0.99 ** d"}, {"paid": "paid * 1.01 ** least(d, 100)"}],
)
def test_growing_rows_and_a_trend_that_was_always_there_are_no_drift(con, honest):
    assert not watched(con, **honest).flags
