import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import chi2_contingency
from sklearn.model_selection import cross_val_score
from statsmodels.stats.outliers_influence import variance_inflation_factor

import dq_plugin as dq
from dq_plugin.methods.scorecard import selection
from tests.scorecard.cards import card, create_counted, create_drawn, scored, train


def normals(columns, rows=5000):
    return np.random.default_rng(7).normal(size=(columns, rows))


def woe_of(con, feature, values):
    intervals = [row for row in card(con, feature).values() if row["kind"] == "interval"]
    position = np.searchsorted([row["lower"] for row in intervals], values, side="right") - 1
    return np.array([row["woe"] for row in intervals])[position]


@pytest.mark.parametrize(
    ("rows", "kept", "tolerance"),
    [(5000, 10**6, 1e-5), (120_000, 10**6, 2e-3), (120_000, 0, 2e-3)],
    ids=["within the sample", "in memory", "streamed"],
)
def test_the_regression_equals_statsmodels(con, monkeypatch, rows, kept, tolerance):
    monkeypatch.setattr(selection, "_KEPT_CELLS", kept)
    a, b, c = normals(3, rows)
    b, amount = a + b, 50_000 + 10_000 * (c + a)
    create_drawn(con, a + b / 2 + c / 2 - 1, a=a, b=b, amount=amount)
    train(con, raw=["amount"])
    terms = sm.add_constant(np.column_stack([woe_of(con, "a", a), woe_of(con, "b", b), amount]))
    fit = sm.Logit(con.sql("SELECT bad FROM t").fetchnumpy()["bad"], terms).fit(disp=False)

    found = con.sql("FROM m_coefficients").df()
    assert found["term"].tolist() == ["intercept", "woe", "woe", "raw"]
    np.testing.assert_allclose(found["coefficient"], fit.params, rtol=2e-5)
    np.testing.assert_allclose(found["std_error"], fit.bse, rtol=tolerance)
    np.testing.assert_allclose(
        np.log(found["p_value"] + 1e-300), np.log(fit.pvalues + 1e-300), rtol=3 * tolerance
    )
    vif = [variance_inflation_factor(terms, i) for i in (1, 2, 3)]
    np.testing.assert_allclose(found["vif"][1:], vif, rtol=10 * tolerance)
    np.testing.assert_allclose(
        con.sql("SELECT dq_score FROM m_scored").df()["dq_score"], fit.predict(), atol=1e-5
    )


def test_a_raw_term_is_capped_and_scores_missing_special_and_infinite_values(con):
    create_counted(con, {1.0: (90, 10), 2.0: (60, 40), None: (10, 40), math.inf: (6, 4)})
    train(con, raw=["x"], special=[-9])
    values = ("1", "2", "3", "NULL::INT", "'inf'::DOUBLE", "'-inf'::DOUBLE")
    assert [scored(con, x) for x in values] == pytest.approx([0.1, 0.4, 0.4, 0.8, 0.4, 0.1], abs=1e-5)
    row = card(con)["(any value)"]
    assert scored(con, "1.5", "dq_points") == pytest.approx(row["points"] + 1.5 * row["points_per_unit"])


def test_one_wild_raw_value_does_not_flatten_the_slope(con):
    create_counted(con, {1.0: (90, 10), 2.0: (60, 40), 99_999_999.0: (0, 1)})
    train(con, raw=["x"])
    assert [scored(con, x) for x in "12"] == pytest.approx([0.1, 0.4], abs=1e-4)
    con.execute("INSERT INTO t VALUES (1e300, true)")
    with pytest.raises(dq.DqError, match="too large for a raw term"):
        train(con, raw=["x"])


def test_points_follow_the_scale(con):
    create_counted(con, {1: (500, 10), 2: (250, 10), 3: (100, 100)})
    train(con)
    assert [scored(con, x, "dq_points") for x in "12"] == pytest.approx([600, 580], abs=1e-3)
    train(con, base_points=300, base_odds=1, pdo=50)
    assert [scored(con, x, "dq_points") for x in "32"] == pytest.approx(
        [300, 300 + 50 * math.log2(25)], abs=1e-3
    )


def test_useless_and_wrong_signed_features_are_dropped_unless_kept(con):
    a, b, noise = normals(3)
    # Alone, risk rises with the proxy. Beside `a`, it falls.
    columns = {"a": a, "proxy": a + 0.7 * b, "noise": noise}
    create_drawn(con, 2 * a - 0.7 * b, **columns, code=[f"c{i % 500}" for i in range(len(a))])
    model = train(con)
    assert model.feature_names_in_.tolist() == ["a"]
    assert "wrong sign" in model.left_out_["proxy"]
    assert all("not significantly" in model.left_out_[name] for name in ("noise", "code"))
    assert {"proxy", "noise"} < set(train(con, keep=["proxy", "noise"]).feature_names_in_)


def test_a_rare_risky_flag_is_not_called_unrelated(con):
    create_counted(con, {"no": (17000, 3000), "yes": (20, 40)})
    with pytest.raises(dq.DqError, match="fewer rows than min_bin_size"):
        train(con)
    assert train(con, min_bin_size=0.001).feature_names_in_.tolist() == ["x"]


def test_a_copy_of_a_column_is_dropped(con):
    (a,) = normals(1)
    create_drawn(con, a, a=a, copy=a)
    assert len(train(con).feature_names_in_) == 1


def test_min_iv_and_max_p_value(con):
    a, b = normals(2)
    create_drawn(con, 2 * a + b / 3, a=a, b=b)
    assert "b" not in train(con).left_out_
    assert train(con, min_iv=0.5).left_out_["b"] == "IV below 0.5"
    assert "adds nothing" in train(con, max_p_value=1e-100).left_out_["b"]


@pytest.mark.parametrize(
    "settings", [{"max_p_value": 1e-9}, {"min_iv": 1}, {"max_p_value": 1e-9, "raw": ["x"]}]
)
def test_the_last_feature_is_dropped_like_any_other(con, settings):
    create_counted(con, {1: (90, 10), 2: (60, 40)})
    with pytest.raises(dq.DqError, match="No feature is left"):
        train(con, **settings)


def test_a_raw_feature_is_dropped_by_its_p_value_but_not_by_its_sign(con):
    a, b, noise = normals(3)
    create_drawn(con, a - b, a=a, b=b, noise=noise)
    model = train(con, raw=["a", "b", "noise"], max_p_value=0.001)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert "adds nothing" in model.left_out_["noise"]


def test_a_term_that_separates_the_outcomes_is_tested_by_its_likelihood_ratio(con):
    create_counted(con, {1: (80, 20), 2: (0, 8)})
    con.execute("CREATE OR REPLACE TABLE t AS SELECT *, x AS twin FROM t")
    found = train(con).tables_["coefficients"]
    expected = chi2_contingency([[80, 20], [0, 8]], correction=False, lambda_="log-likelihood").pvalue
    assert found["p_value"].tolist()[1:] == pytest.approx([expected], rel=0.01)


def test_with_no_signal_there_is_no_model_unless_a_feature_is_kept(con):
    create_counted(con, {1: (80, 20), 2: (80, 20)})
    with pytest.raises(dq.DqError, match=r'No feature is left.*"x" \(not significantly related'):
        train(con)
    train(con, keep=["x"])
    assert [scored(con, x) for x in ("1", "NULL::INT")] == pytest.approx([0.2, 0.2])


def test_a_feature_is_cut_for_what_it_adds_to_the_others(con):
    a, b = normals(2, 20_000)
    x = (a + b / 2).round(1)
    create_drawn(con, 1.5 * a + 1.5 * (x >= 1.5) - 1, a=a, x=x)
    train(con, max_bins=2, features=["x"])
    assert next(iter(card(con).values()))["upper"] < 1
    train(con, max_bins=2, cuts={"a": np.linspace(-2, 2, 21)})
    assert next(iter(card(con))) == "[-inf, 1.5)"


def test_a_perfect_predictor_that_is_asked_for_stays_and_scores_finitely(con):
    a, b = normals(2)
    create_drawn(con, 1e2 * np.sign(a), a=np.sign(a), b=a + b)
    assert "a" in train(con, features=["a", "b"]).feature_names_in_
    low, high = con.sql("SELECT min(dq_score), max(dq_score) FROM m_scored").fetchall()[0]
    assert 0 < low < 1e-3 < 0.999 < high < 1


def test_it_is_a_scikit_learn_classifier():
    a, b = normals(2, 900)
    frame, bad = pd.DataFrame({"a": a, "kind": np.where(b > 0, "x", "y")}), a + b > 1
    scores = cross_val_score(dq.Scorecard(special=[-9]), frame, bad, cv=2, scoring="roc_auc")
    assert scores.min() > 0.85
