import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import approx_fprime
from sklearn.metrics import average_precision_score, roc_auc_score
from statsmodels.robust.norms import TukeyBiweight, estimate_location

import dq_plugin as dq
from benchmarks.anomalies_quality import next_errors
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.methods.anomalies.network import Network
from dq_plugin.methods.anomalies.sensitivity import factor_loads, tukey_mean
from tests.support import agreed_rows

seeds = st.integers(0, 10_000)


def network(random, steepness):
    return Network(
        random.normal(0, steepness, (5, 8)),
        random.normal(size=8),
        random.normal(size=8),
        0.3,
        random.random(5),
    )


@given(seeds, st.sampled_from([0.01, 0.5, 3, 10]))
def test_the_loads_satisfy_lagranges_identity(seed, steepness):
    random = np.random.default_rng(seed)
    net, rows = network(random, steepness), random.normal(size=(200, 5))
    rows[1] = rows[0]
    explained = (factor_loads(net, rows) * np.diff(rows, axis=0)).sum(axis=1)
    np.testing.assert_allclose(explained, np.diff(net.log_odds(rows)), atol=1e-6)


def test_the_loads_are_the_derivatives_at_a_point_between_the_rows():
    net = Network(np.array([[1.0], [2.0]]), np.zeros(1), np.ones(1), 0, np.zeros(2))
    # Along the step the function is tanh(3 * alpha), whose slope at the point is tanh(3).
    np.testing.assert_allclose(
        factor_loads(net, np.array([[0.0, 0], [1, 1]])), [np.tanh(3) / 3 * np.array([1, 2])]
    )
    net, x = network(np.random.default_rng(0), 1), np.linspace(-1, 1, 5)
    np.testing.assert_allclose(net.gradient(x), approx_fprime(x, net.log_odds), atol=1e-5)


@given(seeds, st.integers(3, 300))
def test_the_tukey_mean_is_that_of_statsmodels(seed, n):
    values = np.random.default_rng(seed).lognormal(size=n)
    scale = stats.median_abs_deviation(values) + 0.0001 / 5
    expected = estimate_location(values, scale, TukeyBiweight(c=5), maxiter=1000, tol=1e-11)
    assert tukey_mean(values[:, None]).mean[0] == pytest.approx(expected, abs=1e-6)


def test_the_interval_covers_the_true_mean_19_times_in_20_despite_outliers():
    values = np.random.default_rng(0).normal(3, 1, (60, 2000))
    values[:3] = 1000
    found = tukey_mean(values)
    assert ((found.lower < 3) & (found.upper > 3)).mean() == pytest.approx(0.95, abs=0.02)


@pytest.fixture(scope="module")
def reviewed():
    """Synthetic claims that are wrong when they are dear for their code, or carry a rare mark."""
    random, n = np.random.default_rng(0), 6000
    code, markup = random.integers(30, size=n), random.normal(0, 0.3, n)
    rows = pd.DataFrame(random.normal(size=(n, 8))).add_prefix("noise")
    rows["ward"] = random.choice(list("abcdef"), n)
    rows["code"], rows["amount"] = [f"c{each}" for each in code], np.exp(code / 5 + markup)
    rows["mark"] = random.random(n) < 0.03
    rows["truth"] = (markup + random.normal(0, 0.05, n) > 0.4) | rows["mark"]
    rows["confirmed"] = rows["truth"].astype("boolean").mask(np.arange(n) >= 3000)
    with dq.connect() as con:
        con.from_df(rows).create("t")
        dq.train(con, "m", dq.ForestNet(trees=30), "t", target="confirmed", exclude=["truth"])
        yield con


def test_it_keeps_the_inputs_that_matter(reviewed):
    table = reviewed.sql("FROM m_sensitivity").df().set_index("input")
    assert len(table) == 13
    assert set(table.index[:2]) == {"amount", "mark"}
    assert table["kept"][:2].all()
    assert table["kept"][2:].drop("dq_forest").sum() <= 1
    assert (table["lower"] <= table["importance"]).all()
    assert (table["importance"] <= table["upper"]).all()
    assert table["stability"][table["kept"]].min() > 0.95


def test_its_figures_hold_on_rows_that_nobody_reviewed(reviewed):
    (figures,) = reviewed.sql("FROM m_quality").to_arrow_table().to_pylist()
    rows = reviewed.sql("FROM m_scored WHERE confirmed IS NULL").df()
    assert figures["reviewed"] == 3000
    assert average_precision_score(rows["truth"], rows["dq_score"]) > 0.95
    assert rows["dq_flag"].equals(rows["dq_score"] >= figures["threshold"])
    assert rows["truth"][rows["dq_flag"]].mean() == pytest.approx(figures["precision"], abs=0.05)
    assert rows["dq_flag"][rows["truth"]].mean() == pytest.approx(figures["recall"], abs=0.05)
    assert reviewed.sql("SELECT max(f1) FROM m_roc").fetchall() == [(pytest.approx(figures["f1"]),)]


def test_reasons_name_the_cause(reviewed):
    notes = reviewed.sql(
        "SELECT m_reasons(r)[1].note FROM m_scored r WHERE dq_score > 0.9 AND NOT mark"
    ).fetchall()
    assert len(notes) > 100
    assert all(note.startswith("amount ") and "typical for code c" in note for (note,) in notes)


def test_verdicts_that_are_noise_do_not_look_learnable():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(300, 40))).add_prefix("x")
    assert dq.ForestNet(trees=10).fit(rows, random.random(300) < 0.3).figures_["auc"] < 0.6


def test_the_forest_is_kept_where_reviewers_confirm_whatever_is_extreme(con):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(600, 10))).add_prefix("x")
    con.from_df(rows.assign(confirmed=(rows**2).sum(axis=1) > 16)).create("t")
    dq.train(con, "m", dq.ForestNet(), "t", target="confirmed")
    assert con.sql("SELECT input, kept FROM m_sensitivity LIMIT 1").fetchall() == [("dq_forest", True)]
    strange = "(SELECT * REPLACE (5 AS x3) FROM t WHERE NOT confirmed)"
    assert con.sql(f"SELECT mode(m_reasons(r)[1].feature) FROM {strange} r").fetchall() == [("x3",)]


def test_too_few_verdicts_are_refused():
    with pytest.raises(DataError, match="2 confirmed and 48 cleared rows"):
        dq.ForestNet().fit(pd.DataFrame({"x": np.linspace(0, 1, 50)}), np.arange(50) < 2)


QUICK = {"seed": 0, "trees": 10, "hidden": 4, "folds": 3}


def scored_claims(cleared):
    """Synthetic rows, the errors among them, and a score that also ranks a `cleared` share of them high.

    The errors with the highest scores are large amounts. Those that come next show in no column.
    """
    random, n = np.random.default_rng(0), 10_000
    kind = random.choice(["large", "hidden", "honest", ""], n, p=[0.008, 0.012, cleared, 0.98 - cleared])
    rows = pd.DataFrame({"ward": random.choice(list("abcdef"), n), "age": random.normal(60, 9, n)})
    rows["paid"] = random.lognormal(np.select([kind == "large", kind == "honest"], [9, 3], 6), 0.5)
    given = random.normal(np.select([kind == "large", kind == "hidden", kind == "honest"], [7, 4, 5.5], 0))
    return rows, np.isin(kind, ["large", "hidden"]), given


def test_it_keeps_the_order_of_a_given_score_that_it_cannot_improve():
    rows, bad, given = scored_claims(cleared=0)
    theirs, ours, method = next_errors(rows, bad, given, 100, **QUICK)
    assert ours == theirs > 50
    assert list(method.feature_names_in_) == ["mismatch"]
    assert (np.diff(method.decision_function(pd.DataFrame({"mismatch": np.linspace(-9, 30, 99)}))) > 0).all()
    (figures,) = method.tables_["quality"].to_dict("records")
    assert figures["start"] == "mismatch"
    assert figures["precision"] == pytest.approx(figures["start_precision"])


@pytest.mark.parametrize("top", [150, 500])
def test_it_lowers_a_kind_that_gets_cleared_and_spares_kinds_that_nobody_saw(top):
    rows, bad, given = scored_claims(cleared=0.07)
    theirs, ours, method = next_errors(rows, bad, given, top, **QUICK)
    assert ours > 2 * theirs
    assert set(method.tables_["sensitivity"].query("kept")["input"]) == {"mismatch", "paid"}
    assert any("review a random slice" in note for note in method.figures_["notes"]) == (top == 500)


def test_a_corrected_score_is_the_same_in_every_client(db):
    rows, bad, given = scored_claims(cleared=0.07)
    with dq.connect(db) as con:
        con.from_df(rows.assign(given=given, bad=bad)[:3000].reset_index()).create("t")
        con.execute("""
            CREATE VIEW judged AS SELECT t.* EXCLUDE (bad), dq_pick, q.bad AS confirmed
            FROM t LEFT JOIN dq_review_queue('t', given, 150, random_rows := 150) AS q USING (index)
        """)
        method = dq.train(con, "m", dq.ForestNet(start="GIVEN", **QUICK), "judged", target="confirmed")
        assert method.figures_["correction"] == "discounts"
        assert method.figures_["covered"] == pytest.approx(1)
        with pytest.raises(SettingError, match='start "ward" is no number'):
            dq.train(con, "m", dq.ForestNet(start="ward", **QUICK), "judged", target="confirmed")
    agreed_rows(db, "SELECT dq_score, dq_flag, m_reasons(r) FROM m_scored r WHERE index < 50 ORDER BY index")


@pytest.mark.parametrize("has_picks", [True, False])
def test_weighted_verdicts_give_the_figures_of_the_whole_table(con, has_picks):
    random, n = np.random.default_rng(0), 20_000
    given = random.normal(size=n)
    bad = random.random(n) < 1 / (1 + np.exp(4 - 2 * given))
    pick = np.select([given > 2, random.random(n) < 0.15], ["top", "random"], "")
    rows = pd.DataFrame({"given": given, "confirmed": pd.Series(bad, dtype="boolean").mask(pick == "")})
    con.from_df(rows.assign(dq_pick=pick) if has_picks else rows).create("t")
    method = dq.train(con, "m", dq.ForestNet(sample=5000, **QUICK), "t", target="confirmed")
    flagged, figures = method.predict(rows) == 1, method.figures_
    assert figures["precision"] == pytest.approx(bad[flagged].mean(), abs=0.05)
    assert figures["recall"] == pytest.approx(flagged[bad].mean(), abs=0.06)
    assert figures["recall_lower"] < flagged[bad].mean() < flagged[bad & (pick != "")].mean() - 0.15
    assert figures["auc"] == pytest.approx(roc_auc_score(bad, given), abs=0.02)
    for name in ("precision", "recall", "f1", "auc"):
        assert figures[name] == pytest.approx(figures[f"start_{name}"])
    assert con.sql("SELECT max(tp + fp) FROM m_roc").fetchall() == [(pytest.approx(n, rel=0.01),)]


def judged_claims(con, large, hidden, random_rows):
    """Train on synthetic rows, where `paid` sorts the top of the queue and is blind to `hidden` errors."""
    random, n = np.random.default_rng(0), 10_000
    kind = random.choice(["large", "hidden", "honest", ""], n, p=[large, hidden, 0.01, 0.99 - large - hidden])
    paid = random.lognormal(np.where(kind == "large", 11, 6), 0.5)
    given = random.normal(np.select([kind == "large", kind == "hidden", kind == "honest"], [7, 3, 7], 0), 0.7)
    rows = pd.DataFrame({"paid": paid, "given": given, "bad": np.isin(kind, ["large", "hidden"])})
    con.from_df(rows.reset_index()).create("t")
    con.execute(f"""
        CREATE TABLE judged AS SELECT t.* EXCLUDE (bad), dq_pick, q.bad AS confirmed
        FROM t LEFT JOIN dq_review_queue('t', given, 150, random_rows := {random_rows}) AS q USING (index)
    """)
    return dq.train(con, "m", dq.ForestNet(**QUICK), "judged", target="confirmed")


def test_top_rows_and_a_thin_slice_neither_replace_the_queues_score_nor_show_a_recall(con, tmp_path):
    method = judged_claims(con, large=0.006, hidden=0.002, random_rows=100)
    rest = con.sql("SELECT bad, dq_score FROM m_scored JOIN t USING (index) WHERE confirmed IS NULL").df()
    assert roc_auc_score(rest["bad"], rest["dq_score"]) > 0.95
    (figures,) = con.sql("FROM m_quality").to_arrow_table().to_pylist()
    assert figures["start"] == "given"
    assert {figures[each + name] for name in ("recall", "f1", "auc") for each in ("", "start_")} == {None}
    assert con.sql("SELECT recall, start_auc FROM m_quality").types == ["DOUBLE"] * 2
    assert figures["recall_lower"] < 0.5
    assert any("AUC are unknown" in note for note in method.figures_["notes"])
    dq.report(con, tmp_path / "page.html")
    assert "held out while training" not in (tmp_path / "page.html").read_text()


def test_a_column_that_wins_on_the_random_slice_replaces_the_queues_score():
    random, n = np.random.default_rng(0), 3000
    rows = pd.DataFrame(random.normal(size=(n, 2)), columns=["given", "better"])
    reviewed = (rows["given"] > 1.6) | (random.random(n) < 0.1)
    method = dq.ForestNet(**QUICK).fit(rows, np.where(reviewed, rows["better"] > 1.3, np.array(None)))
    assert method.figures_["start"] == "better"
    assert method.figures_["auc"] > 0.95
