import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.statistics.references import create, records, woe
from tests.support import assert_close


def create_counted(con, counts):
    """A table from each value's (goods, bads)."""
    rows = [(x, bad) for x, pair in counts.items() for bad in (0, 1) for _ in range(pair[bad])]
    create(con, x=[x for x, _ in rows], bad=[bad for _, bad in rows])


def test_the_worked_example(con):
    create_counted(con, {"a": (90, 10), "b": (60, 40)})
    found = con.sql("FROM dq_woe(t, bad, x)").fetchall()
    assert [row[:5] for row in found] == [("a", 100, 90, 10, 0.1), ("b", 100, 60, 40, 0.4)]
    assert [row[5] for row in found] == pytest.approx([1.098612, -0.693147], abs=1e-6)
    assert sum(row[6] for row in found) == pytest.approx(0.716704, abs=1e-6)


@pytest.mark.parametrize("macro", ["dq_woe", "dq_woe_binned"])
def test_null_and_nan_are_one_bin(con, macro):
    create_counted(con, {1.0: (90, 10), 2.0: (60, 40), None: (5, 20), math.nan: (5, 20)})
    *_, last = records(con, f"FROM {macro}(t, bad, x)")
    assert (last["bin"], last["n"], round(last["woe"], 4)) == (None, 50, -1.9617)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)).filter(any), min_size=1, max_size=6))
def test_woe_equals_the_formula_with_pure_bins_and_weights(con, counts):
    goods, bads = zip(*counts, strict=True)
    assume(sum(goods) and sum(bads))
    create_counted(con, dict(enumerate(counts)))
    con.execute("CREATE OR REPLACE VIEW summed AS SELECT x, bad, count(*) AS n FROM t GROUP BY ALL")
    for call in ("t, bad, x", "t, bad, x, weight := 0.25", "summed, bad, x, weight := n"):
        assert_close(con.sql(f"SELECT woe, iv FROM dq_woe({call})").fetchall(), woe(goods, bads))


def test_a_bin_without_goods_shows_its_true_counts_and_a_finite_woe(con):
    create_counted(con, {1: (80, 20), 2: (0, 20)})
    _, pure = records(con, "FROM dq_woe(t, bad, x)")
    assert (pure["goods"], pure["bads"], pure["bad_rate"]) == (0, 20, 1.0)
    assert pure["woe"] == pytest.approx(math.log((0.5 / 80) / (20.5 / 40)))


def test_one_class_has_no_woe(con):
    create_counted(con, {1: (5, 0), 2: (3, 0)})
    assert con.sql("SELECT woe, iv FROM dq_woe(t, bad, x)").fetchall() == [(None, None)] * 2


@given(
    values=st.lists(st.floats(allow_nan=False) | st.integers(0, 3).map(float), min_size=1, max_size=60),
    bins=st.integers(1, 12),
)
def test_intervals_tile_the_line_and_hold_their_own_rows(con, values, bins):
    create(con, x=values, bad=[i % 3 == 0 for i in range(len(values))])
    found = records(con, f"FROM dq_woe_binned(t, bad, x, bins := {bins})")
    edges = [found[0]["lower"], *(row["upper"] for row in found)]
    assert (edges[0], edges[-1]) == (-math.inf, math.inf)
    assert [row["lower"] for row in found] == edges[:-1]
    assert len({row["bin"] for row in found}) == len(found) <= bins
    counts = Counter(np.searchsorted(edges[1:-1], values, side="right").tolist())
    assert [row["n"] for row in found] == [counts[i] for i in range(len(found))]


def test_distinct_values_are_cut_into_equal_bins(con):
    create(con, x=np.arange(1000) ** 2, bad=np.arange(1000) % 2)
    assert con.sql("SELECT n FROM dq_woe_binned(t, bad, x)").fetchall() == [(100,)] * 10


def test_a_very_common_value_does_not_swallow_the_rest(con):
    create(con, x=[0] * 960 + list(range(1, 41)), bad=[0] * 960 + [1] * 40)
    assert con.sql("SELECT bin, bads FROM dq_woe_binned(t, bad, x)").fetchall() == [
        ("[-inf, 1)", 0),
        ("[1, inf)", 40),
    ]


def test_labels_show_the_true_edges(con):
    create_counted(con, {0.011: (9, 1), 0.012: (5, 5), 0.013: (1, 9)})
    labels = [row["bin"] for row in records(con, "FROM dq_woe_binned(t, bad, x)")]
    assert labels == ["[-inf, 0.012)", "[0.012, 0.013)", "[0.013, inf)"]


def test_given_cuts_are_sorted_and_an_empty_interval_is_no_evidence(con):
    create_counted(con, {-math.inf: (1, 0), 1.0: (8, 1), 5.0: (4, 4), math.inf: (0, 1)})
    found = con.sql("SELECT bin, n, woe = 0 FROM dq_woe_binned(t, bad, x, cuts := [5, 2, 2])").fetchall()
    assert found == [("[-inf, 2)", 10, False), ("[2, 5)", 0, True), ("[5, inf)", 9, False)]


@pytest.mark.parametrize("type", ["FLOAT", "DOUBLE", "DECIMAL(4, 2)"])
def test_a_value_on_a_given_cut_starts_its_interval_in_every_type(con, type):
    con.execute(f"CREATE TABLE t AS SELECT unnest([0.6, 0.7, 0.7])::{type} AS x, true AS bad")
    found = con.sql("SELECT bin, n FROM dq_woe_binned(t, bad, x, cuts := [0.7])").fetchall()
    assert found == [("[-inf, 0.7)", 1), ("[0.7, inf)", 2)]
