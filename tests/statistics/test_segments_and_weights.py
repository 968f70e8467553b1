import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

import dq_plugin as dq
from tests.statistics.references import create, records, scored_rows
from tests.support import assert_close, duckdb14, load_fixture

SEEDS = st.integers(0, 10**6)
few = settings(max_examples=6)


def test_a_segment_gives_what_its_rows_give_alone_and_adds_the_only_new_column(db):
    calls = [
        "dq_calibration({}, defaulted, debt_ratio, 4{})",
        *(f"dq_psi('earlier', {{}}, {x}{{}})" for x in ("income", "late_payments", "age::VARCHAR")),
        "card_drift({}{})",
    ]
    segmented = ["FROM " + call.format("'later'", ", segment := part") for call in calls]
    whole = ["FROM " + call.format("'later'", "") for call in calls]
    with dq.connect(db) as con:
        load_fixture(con, "loans")
        con.execute("""
            CREATE TABLE earlier AS FROM loans LIMIT 1500;
            CREATE TABLE later AS
            SELECT *, CASE WHEN grade < 'C' THEN 'a' WHEN grade < 'F' THEN 'A' END AS part
            FROM loans OFFSET 5000
        """)
        dq.train(con, "card", dq.Scorecard(), "earlier", target="defaulted", features=["grade", "income"])
        for call, query in zip(calls, segmented, strict=True):
            expected = []
            for part in ("'A'", "'a'", "NULL"):
                rows = f"WITH one AS (FROM later WHERE part IS NOT DISTINCT FROM {part})"
                expected += records(con, f"{rows} SELECT {part} AS segment, * FROM {call.format('one', '')}")
            assert_close(records(con, query), expected)
        expected = [con.sql(query).fetchall() for query in segmented + whole]
    assert_close(duckdb14(db, *segmented, *whole), expected)


def weighted(seed):
    bad, score, _ = scored_rows(seed, n=120, digits=1)
    return bad, score, np.random.default_rng(seed).integers(0, 5, len(bad))


def variance_of_mean(values, weights):
    """The sandwich estimate, with Bessel's correction for Kish's effective number of rows."""
    rows = weights.sum() ** 2 / (weights @ weights)
    fitted = sm.WLS(values[weights > 0], np.ones((weights > 0).sum()), weights[weights > 0]).fit(
        cov_type="HC0"
    )
    return fitted.bse[0] ** 2 * rows / (rows - 1)


@few
@given(SEEDS, st.sampled_from([1e-6, 1, 12_345.6]))
def test_weighted_metrics_equal_their_references_at_any_scale(con, seed, scale):
    bad, score, w = weighted(seed)
    create(con, bad=[*bad, True], score=[*score, 9.0], w=[*w * scale, None])
    wins = (np.sign(score[bad][:, None] - score[~bad]) + 1) / 2
    variance = variance_of_mean(np.average(wins, 1, w[~bad]), w[bad])
    variance += variance_of_mean(np.average(wins, 0, w[bad]), w[~bad])
    auc, margin = metrics.roc_auc_score(bad, score, sample_weight=w), stats.norm.ppf(0.975) * variance**0.5
    (row,) = records(con, "SELECT * EXCLUDE (segment, gini) FROM dq_metrics('t', bad, score, weight := w)")
    assert row == pytest.approx(
        {
            "n": len(bad),
            "bads": bad.sum(),
            "skipped": 1,
            "auc": auc,
            "gini_low": 2 * (auc - margin) - 1,
            "gini_high": 2 * (auc + margin) - 1,
            "ks": stats.ks_2samp(score[bad].repeat(w[bad]), score[~bad].repeat(w[~bad])).statistic,
            "mae": metrics.mean_absolute_error(bad.astype(int), score, sample_weight=w),
            "brier": metrics.brier_score_loss(bad, score, sample_weight=w),
            "log_loss": metrics.log_loss(bad, score, sample_weight=w),
        },
        abs=1e-10,
    )


@few
@given(SEEDS, st.integers(1, 12))
def test_weighted_gains_are_those_of_repeated_rows(con, seed, bins):
    bad, score, w = weighted(seed)
    create(con, bad=bad, score=score, w=w)
    create(con, "repeated", bad=bad.repeat(w), score=score.repeat(w))
    found = con.sql(f"FROM dq_gains('t', bad, score, {bins}, weight := w)").df()
    expected = con.sql(f"SELECT * EXCLUDE (n, bads) FROM dq_gains('repeated', bad, score, {bins})").df()
    np.testing.assert_allclose(found[expected.columns], expected)
    assert (found.n.sum(), found.bads.sum()) == ((w > 0).sum(), bad[w > 0].sum())


def test_weights_of_nothing_give_no_figures(con):
    create(con, bad=[0, 1], score=[0.1, 0.2])
    assert con.sql("SELECT gini, brier FROM dq_metrics('t', bad, score, weight := 0)").fetchall() == [
        (None, None)
    ]
    assert con.sql("FROM dq_gains('t', bad, score, weight := 0)").fetchall() == []
