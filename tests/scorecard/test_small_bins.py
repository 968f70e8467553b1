"""A bin that is too small to trust earns no credit."""

import math

import pytest

from tests.scorecard.cards import card, create_counted, scored, train

NUMBERS = {1: (900, 100), 2: (800, 200), 3: (700, 300)}
LEVELS = dict(zip("abc", NUMBERS.values(), strict=True))

LUCKY = {
    "missing": (NUMBERS, None, {}),
    "special": (NUMBERS, -9, {"special": [-9]}),
    "cut": (NUMBERS, 0, {"cuts": {"x": [1, 2, 3]}}),
    "category": (LEVELS, "z", {}),
    "special category": (LEVELS, "z", {"special": {"x": ["z"]}}),
    "raw missing": (NUMBERS, None, {"raw": ["x"]}),
}


def sql(value):
    return "NULL::INT" if value is None else repr(value)


@pytest.mark.parametrize(("rows", "weight"), [(25, 1), (4, 250)])
@pytest.mark.parametrize("kind", LUCKY)
def test_lucky_rows_score_as_average_and_are_not_the_best_bin(con, kind, rows, weight):
    usual, lucky, settings = LUCKY[kind]
    create_counted(con, {**usual, lucky: (rows, 0)})
    weights = f"CASE WHEN x IS NOT DISTINCT FROM {sql(lucky)} THEN {weight} ELSE 1 END"
    train(con, weight=weights, features=["x"], **settings)
    (own,) = (row for row in card(con).values() if row["goods"] == rows * weight)
    assert own["woe"] <= own["iv"] == 0
    assert scored(con, sql(lucky)) == pytest.approx(scored(con, sql(list(usual)[1])), abs=0.015)
    assert con.sql(f"SELECT m_reasons({{'x': {sql(next(iter(usual)))}}})").fetchall() == [([],)]


def test_a_lucky_tail_joins_its_neighbour(con):
    create_counted(con, {0: (25, 0), **NUMBERS})
    train(con)
    assert next(iter(card(con).values()))["n"] == 1025


def test_a_small_or_empty_interval_is_no_safer_than_its_risky_neighbour(con):
    create_counted(con, {**NUMBERS, 4: (5, 0)})
    train(con, cuts={"x": [2, 3, 4, 5]})
    assert scored(con, "4") == scored(con, "5") == scored(con, "3") > 0.28


@pytest.mark.parametrize(("counts", "is_believed"), [((0, 1), False), ((1, 6), True), ((95, 2), True)])
def test_a_missing_bin_keeps_its_woe_if_it_is_large_or_surely_risky(con, counts, is_believed):
    create_counted(con, {**NUMBERS, None: counts})
    train(con)
    goods, bads = counts
    expected = math.log(goods / (2400 + goods) / (bads / (600 + bads))) if is_believed else 0
    assert card(con)["(missing)"]["woe"] == pytest.approx(expected)


def test_the_regression_does_not_magnify_a_lucky_bin_of_a_useless_feature(con):
    create_counted(con, {1: (800, 200), None: (10, 0)})
    train(con, keep=["x"])
    assert scored(con, "NULL::INT") == scored(con, "1")


def test_a_raw_features_unseen_null_is_average_although_its_median_is_the_safest_value(con):
    create_counted(con, {0: (900, 100), 1: (140, 60), 2: (40, 60)})
    train(con, raw=["x"])
    assert scored(con, "NULL::INT") == pytest.approx(220 / 1300, abs=0.02)
    assert scored(con, "NULL::INT", "dq_unseen") == ["x"]
