import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.statistics.references import create, delong, records, scored_rows


def compare(con, champion="old", challenger="new"):
    return {row["metric"]: row for row in records(con, f"FROM dq_compare(t, bad, {champion}, {challenger})")}


@settings(max_examples=8)
@given(seed=st.integers(0, 10**6), n=st.sampled_from([30, 400]))
def test_the_tests_are_delongs_and_students(con, seed, n):
    bad, *scores = scored_rows(seed, n)
    old, new = np.clip(scores, 0.01, 0.99)
    create(con, bad=bad, old=old, new=new)
    aucs, covariance = delong(bad, old, new)
    z = (aucs[1] - aucs[0]) / np.sqrt([1, -1] @ covariance @ [1, -1])
    expected = {"gini": (*(2 * aucs - 1), 2 * stats.norm.sf(abs(z)))}
    for metric, loss in {
        "mae": np.abs,
        "brier": np.square,
        "log_loss": lambda x: -np.log(1 - abs(x)),
    }.items():
        losses = loss(bad - old), loss(bad - new)
        expected[metric] = (*np.mean(losses, axis=1), stats.ttest_rel(*losses).pvalue)
    found = {key: (x["champion"], x["challenger"], x["p_value"]) for key, x in compare(con).items()}
    assert found == {metric: pytest.approx(figures, rel=1e-8) for metric, figures in expected.items()}


def test_the_better_score_wins_on_either_side(con):
    bad, old, new = scored_rows(0, 5000)
    create(con, bad=bad, old=old, new=new)
    assert {row["winner"] for row in compare(con).values()} == {"challenger"}
    assert {row["winner"] for row in compare(con, "new", "old").values()} == {"champion"}


def test_a_score_ties_with_itself_and_with_its_rounding_noise(con):
    bad, old, _ = scored_rows(0)
    create(con, bad=bad, old=np.clip(old, 0.01, 0.99))
    for challenger in ("old", "old * (1 + 3e-16)"):
        assert {(row["p_value"], row["winner"]) for row in compare(con, "old", challenger).values()} == {
            (1, "tie")
        }


def test_only_rows_with_both_scores_count_and_points_have_no_losses(con):
    create(
        con,
        bad=[0, 1, 0, 1, 1, 0, None],
        old=[0.1, 0.9, 0.2, 0.8, None, 0.99, 0.5],
        new=[1, 9, 2, 8, 0, np.nan, 5.0],
    )
    found = compare(con)
    assert (found["gini"]["n"], found["gini"]["champion"], found["gini"]["challenger"]) == (4, 1, 1)
    brier = found["brier"]
    assert (brier["champion"], brier["challenger"], brier["p_value"], brier["winner"]) == (
        pytest.approx(0.025),
        *[None] * 3,
    )


def test_with_no_true_difference_a_winner_is_named_one_time_in_twenty(con):
    rng, trials, n = np.random.default_rng(0), 1500, 200
    logit = rng.normal(-1, 1, trials * n)
    old, new = 1 / (1 + np.exp(-logit - rng.normal(0, 0.5, (2, trials * n))))
    bad = rng.random(trials * n) < 1 / (1 + np.exp(-logit))
    create(con, trial=np.arange(trials * n) // n, bad=bad, old=old, new=new)
    rates = con.sql("""
        SELECT avg((winner <> 'tie')::DOUBLE)
        FROM dq_compare(t, bad, old, new, segment := trial) GROUP BY metric
    """).fetchall()
    # Three standard errors of a rate over 1,500 trials.
    assert [rate for (rate,) in rates] == pytest.approx([0.05] * 4, abs=0.017)


@given(t=st.floats(-30, 30), freedom=st.sampled_from([1, 2, 7, 100, 10**6, None]))
def test_tail_probabilities_equal_scipy(con, t, freedom):
    ((found,),) = con.execute("SELECT _dq_two_tails(?::DOUBLE, ?::DOUBLE)", [t, freedom]).fetchall()
    distribution = stats.t(freedom) if freedom else stats.norm
    assert found == pytest.approx(2 * distribution.sf(abs(t)), rel=1e-7, abs=1e-300)
