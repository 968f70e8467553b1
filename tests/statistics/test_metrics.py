import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from tests.statistics.references import create, delong, records, scored_rows

SEEDS = st.integers(0, 10**6)
few = settings(max_examples=8)


@few
@given(SEEDS)
def test_metrics_equal_their_references(con, seed):
    bad, score, _ = scored_rows(seed, digits=1)
    create(con, bad=bad, score=score)
    (auc,), variance = delong(bad, score)
    margin = 2 * stats.norm.ppf(0.975) * np.sqrt(variance)
    (row,) = records(con, "SELECT * EXCLUDE (segment) FROM dq_metrics(t, bad, score)")
    assert row == pytest.approx(
        {
            "n": len(bad),
            "bads": bad.sum(),
            "skipped": 0,
            "auc": metrics.roc_auc_score(bad, score),
            "gini": 2 * auc - 1,
            "gini_low": 2 * auc - 1 - margin,
            "gini_high": 2 * auc - 1 + margin,
            "ks": stats.ks_2samp(score[bad], score[~bad]).statistic,
            "mae": metrics.mean_absolute_error(bad.astype(int), score),
            "brier": metrics.brier_score_loss(bad, score),
            "log_loss": metrics.log_loss(bad, score),
        },
        abs=1e-10,
    )


def test_each_segment_stands_alone(con):
    create(
        con,
        part=["points"] * 3 + ["one class"] * 2 + ["unscored"],
        bad=[0, 1, None, 0, 0, 1],
        score=[0.2, 600, 0.5, 0.1, 0.3, None],
    )
    found = con.sql("SELECT segment, n, skipped, gini, mae FROM dq_metrics(t, bad, score, segment := part)")
    assert found.fetchall() == [
        ("one class", 2, 0, None, pytest.approx(0.2)),
        ("points", 2, 1, 1.0, None),
        ("unscored", 0, 1, None, None),
    ]


@few
@given(SEEDS)
def test_roc_equals_scikit_learn(con, seed):
    bad, score, _ = scored_rows(seed, n=60, digits=1)
    create(con, bad=bad, score=score)
    found = con.sql("FROM dq_roc(t, bad, score)").df()
    fpr, tpr, thresholds = (x[1:] for x in metrics.roc_curve(bad, score, drop_intermediate=False))
    np.testing.assert_allclose(found[["threshold", "fpr", "tpr"]].T, [thresholds, fpr, tpr])
    for row in found.itertuples():
        flagged = score >= row.threshold
        assert [[row.tn, row.fp], [row.fn, row.tp]] == metrics.confusion_matrix(bad, flagged).tolist()
        precision, _, f1, _ = metrics.precision_recall_fscore_support(bad, flagged, average="binary")
        assert (row.precision, row.f1) == pytest.approx((precision, f1))


def test_gains_are_those_of_the_sorted_deciles(con):
    bad, score, _ = scored_rows(0, n=1000, digits=12)
    create(con, bad=bad, score=score)
    found = con.sql("FROM dq_gains(t, bad, score)").df()
    bads, scores = (x[np.argsort(-score)].reshape(10, 100) for x in (bad, score))
    assert found["band"].tolist() == list(range(1, 11))
    np.testing.assert_allclose(found["mean_score"], scores.mean(axis=1))
    np.testing.assert_allclose(found["lift"], bads.mean(axis=1) / bad.mean())
    np.testing.assert_allclose(found["captured"], bads.sum(axis=1).cumsum() / bad.sum())
    np.testing.assert_allclose(found["population"], np.arange(1, 11) / 10)


def test_tied_scores_share_a_band_whatever_their_order(con):
    create(con, bad=[1] * 50 + [0] * 50 + [None], score=[0.5] * 101)
    assert con.sql("SELECT n, lift, captured FROM dq_gains(t, bad, score)").fetchall() == [(100, 1.0, 1.0)]


@pytest.mark.parametrize("n", [50, 60_000])
def test_calibration_is_the_exact_binomial_test(con, n):
    bad, _, score = scored_rows(3, n=n, digits=4)
    create(con, bad=bad, score=score)
    found = records(con, "FROM dq_calibration(t, bad, score)")
    assert len(found) == 10
    for row in found:
        band = (score >= row["min_score"]) & (score <= row["max_score"])
        assert (row["n"], row["bads"]) == (band.sum(), bad[band].sum())
        assert row["expected_bads"] == pytest.approx(score[band].sum())
        test = stats.binomtest(row["bads"], row["n"], score[band].mean())
        assert row["p_value"] == pytest.approx(test.pvalue, rel=1e-7, abs=1e-300)


def test_calibration_of_certainties_and_of_what_is_no_probability(con):
    create(con, bad=[0, 0, 1, 0], score=[0.0, 0.0, 1.0, 1.0])
    assert con.sql("SELECT p_value FROM dq_calibration(t, bad, score)").fetchall() == [(0.0,), (1.0,)]
    found = con.sql("SELECT expected_bads, p_value FROM dq_calibration(t, bad, score * 2)").fetchall()
    assert found == [(None, None)] * 2
