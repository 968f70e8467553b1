import math

import numpy as np
import pytest

import dq_plugin as dq
from tests.scorecard.cards import bad_rates, card, create_counted, create_drawn, scored, train

RISING = {1: (90, 10), 2: (60, 40)}
X = np.random.default_rng(5).uniform(-1, 1, 6000)


@pytest.mark.parametrize(
    ("value", "sql", "label"), [(None, "NULL::INT", "(missing)"), (-9, "-9", "-9 (special)")]
)
def test_missing_and_special_values_are_scored_with_their_own_bins(con, value, sql, label):
    create_counted(con, {**RISING, value: (10, 40)})
    train(con, special=[-9])
    assert card(con)[label]["woe"] == pytest.approx(-1.9617, abs=5e-5)
    assert [scored(con, x) for x in ("1", "2", sql)] == pytest.approx([0.1, 0.4, 0.8], abs=1e-6)


def test_a_special_zero_is_apart_from_null_and_from_small_values(con):
    create_counted(con, {0.0: (90, 10), None: (60, 40), 0.05: (10, 40)})
    train(con, special={"x": [0]})
    counts = {label: (row["goods"], row["bads"]) for label, row in card(con).items()}
    assert counts == {"[-inf, inf)": (10, 40), "0 (special)": (90, 10), "(missing)": (60, 40)}
    assert [scored(con, x) for x in ("0", "-0e0", "0.05")] == pytest.approx([0.1, 0.1, 0.8], abs=1e-6)


@pytest.mark.parametrize("values", [(1, 2), ("a", "b")])
def test_a_bin_without_goods_has_a_bad_rate_of_one_and_a_finite_woe(con, values):
    create_counted(con, dict(zip(values, [(80, 20), (0, 20)], strict=True)))
    train(con)
    pure = list(card(con).values())[1]
    assert (pure["goods"], pure["bads"], pure["bad_rate"]) == (0, 20, 1)
    assert pure["woe"] == pytest.approx(math.log((0.5 / 80) / (20.5 / 40)))
    assert 0.99 < scored(con, repr(values[1])) < 1


def test_infinities_fall_in_the_outer_bins(con):
    create_counted(con, {-math.inf: (9, 1), 1.0: (90, 10), 2.0: (60, 40), math.inf: (6, 4)})
    train(con)
    assert [(label, row["n"]) for label, row in card(con).items()][:2] == [
        ("[-inf, 2)", 110),
        ("[2, inf)", 110),
    ]
    assert [scored(con, f"'{x}'::DOUBLE") for x in ("-inf", "inf")] == pytest.approx([0.1, 0.4], abs=1e-6)


@pytest.mark.parametrize("type", ["DOUBLE", "FLOAT", "DECIMAL(5, 3)"])
@pytest.mark.parametrize("cuts", [None, {"x": [0.013, 0.012]}])
def test_labels_show_the_true_edges(con, type, cuts):
    create_counted(con, {0.011: (90, 10), 0.012: (60, 40), 0.013: (10, 40)})
    con.execute(f"ALTER TABLE t ALTER x TYPE {type}")
    train(con, cuts=cuts)
    assert list(card(con)) == ["[-inf, 0.012)", "[0.012, 0.013)", "[0.013, inf)", "(missing)"]
    assert scored(con, f"0.013::{type}") == pytest.approx(0.8, abs=1e-6)


def test_manual_cuts_stand_unless_they_break_the_trend(con):
    create_counted(con, {1: (90, 10), 2: (60, 40), 3: (80, 20)})
    for trend in ("auto", "peak"):
        train(con, cuts={"x": [2, 3, 50]}, trend=trend, min_bin_size=0.5)
        assert [row["n"] for row in card(con).values()] == [100, 100, 100, 0, 0]
    with pytest.raises(
        dq.DqError, match=r'"x" give bad rates of 10.0%, 40.0%, 20.0%, which break .*"ascending"'
    ):
        train(con, cuts={"x": [2, 3]}, trend="ascending")


@pytest.mark.parametrize(
    ("logit", "shape", "headings"),
    [
        (X, "ascending", [1]),
        (-X, "descending", [-1]),
        (-3 * X**2, "peak", [1, -1]),
        (3 * X**2 - 2, "valley", [-1, 1]),
    ],
)
def test_the_trend_is_found(con, logit, shape, headings):
    create_drawn(con, logit, x=X)
    model = train(con)
    moves = np.sign(np.diff(bad_rates(con)))
    assert moves[np.diff(moves, prepend=0) != 0].tolist() == headings
    assert model.tables_["coefficients"]["trend"][1] == shape


def test_a_trend_a_size_and_a_count_are_obeyed(con):
    create_drawn(con, 3 * (X + 0.3) ** 2 - 2, x=X)
    train(con, trend={"X": "ascending"}, min_bin_size=0.15, max_bins=3)
    assert (np.diff(bad_rates(con)) > 0).tolist() == [True, True]
    assert min(row["n"] for row in card(con).values() if row["n"]) >= 900


def test_categories_of_like_risk_are_grouped_and_an_unseen_one_is_neutral(con):
    create_counted(con, {"a": (180, 20), "b": (120, 80), "c": (90, 10), None: (5, 5)})
    train(con)
    bins = card(con)
    assert list(bins) == ["a, c", "b", "(missing)", "(unseen)"]
    assert bins["(unseen)"]["woe"] == 0
    assert scored(con, "'z'", "dq_points") == pytest.approx(bins["(unseen)"]["points"])
    assert [scored(con, x, "dq_unseen") for x in ("'z'", "'a'", "NULL::VARCHAR")] == [["x"], [], []]


def test_rare_categories_are_pooled_and_not_sorted_by_their_luck(con):
    rare = {f"rare {i}": (1, 0) if i % 4 else (0, 1) for i in range(200)}
    create_counted(con, {"a": (900, 100), "b": (600, 400), **rare})
    train(con)
    assert [row["n"] for row in card(con).values()] == [1000, 200, 1000, 0, 0]


def test_grades_join_only_their_neighbours(con):
    create_counted(con, {"AA": (95, 5), "A": (70, 30), "B": (80, 20), "D": (40, 60), "none": (50, 50)})
    train(con, order={"x": ["AA", "A", "B", "D"]}, special={"x": ["none"]}, trend="ascending")
    assert list(card(con)) == ["AA", "A, B", "D", "none (special)", "(missing)", "(unseen)"]
    with pytest.raises(dq.DqError, match="holds 'none', which its order lacks"):
        train(con, order={"x": ["AA", "A", "B", "D"]})


def test_a_category_that_is_all_special_or_missing(con):
    create_counted(con, {"n/a": (90, 10), None: (60, 40)})
    train(con, special={"x": ["n/a"]})
    assert [scored(con, x) for x in ("'n/a'", "NULL::VARCHAR")] == pytest.approx([0.1, 0.4], abs=1e-6)


def test_equal_weights_change_nothing_even_in_a_pure_bin(con):
    create_counted(con, {**RISING, 3: (0, 20)})
    plain, weighted = (train(con, weight=weight).tables_["scorecard"] for weight in (None, "0.25"))
    np.testing.assert_allclose(weighted[["woe", "points"]], plain[["woe", "points"]])
    assert weighted["n"].tolist() == (plain["n"] / 4).tolist()


def test_whole_weights_equal_repeated_rows(con):
    rng = np.random.default_rng(0)
    kind = rng.choice(list("abcd"), len(X))
    create_drawn(con, X + (kind < "b"), x=X, kind=kind, w=rng.integers(0, 4, len(X)))
    con.execute("CREATE TABLE repeated AS SELECT x, kind, bad FROM t, range(w)")
    weighted, repeated = train(con, weight="w").tables_, train(con, table="repeated").tables_
    assert weighted["scorecard"]["bin"].tolist() == repeated["scorecard"]["bin"].tolist()
    np.testing.assert_allclose(weighted["scorecard"]["points"], repeated["scorecard"]["points"])
    np.testing.assert_allclose(weighted["coefficients"]["std_error"], repeated["coefficients"]["std_error"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trend": "up"}, "trend must be one of auto, .*not 'up'"),
        ({"trend": {"kind": "peak"}}, "holds categories, which have no trend"),
        ({"min_bin_size": 50}, "min_bin_size must be a number from 0 to 0.5"),
        ({"max_bins": 1}, "max_bins must be a whole number"),
        ({"pdo": "20"}, "pdo must be a number above 0"),
        ({"cuts": [1, 2]}, "cuts must be finite numbers for each column"),
        ({"cuts": {"y": [1]}}, 'column "y", which is not among the features'),
        ({"cuts": {"x": ["a"]}}, "must be finite numbers"),
        ({"cuts": {"x": range(1000)}}, "over the limit of 200"),
        ({"cuts": {"x": [1]}, "raw": ["x"]}, "both raw and cut"),
        ({"raw": "kind"}, "holds categories, so it cannot be raw"),
        ({"order": {"x": [1, 2]}}, "holds numbers, which have no order"),
        ({"keep": ["bad"]}, r"is left out \(the target\)"),
        ({"weight": "bad::INT"}, "every bad row has a weight of 0"),
    ],
)
def test_a_bad_setting_is_named(con, settings, message):
    create_drawn(con, X[:50], x=X[:50], kind=["a", "b"] * 25)
    with pytest.raises(dq.DqError, match=message):
        train(con, **settings)


def test_many_small_categories_do_not_add_up_to_a_riskless_bin(con):
    rng = np.random.default_rng(0)
    code = rng.integers(0, 2000, 20_000)
    create_drawn(con, rng.normal(-2, 1.2, 2000)[code], x=code)
    train(con, categorical=["x"])
    assert min(row["bad_rate"] for row in card(con).values() if row["n"]) > 0.05
