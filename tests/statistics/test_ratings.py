import math

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

import dq_plugin as dq
from tests.statistics.references import create, delong, records, scored_rows
from tests.support import assert_close, duckdb14

SEEDS = st.integers(0, 10**6)
few = settings(max_examples=6)


def rated(seed, n=300):
    bad, noisy, score = scored_rows(seed, n, digits=2)
    part = np.random.default_rng(seed).choice(["development", "a", "b"], n)
    grade = np.array(["AAA", "AA", "A", "B"])[np.digitize(noisy, [0.15, 0.3, 0.5])]
    return pd.DataFrame({"bad": bad, "score": score, "grade": grade, "part": part})


def jeffreys(bad, score):
    return stats.beta.cdf(score.mean(), bad.sum() + 0.5, (~bad).sum() + 0.5)


@few
@given(SEEDS)
def test_a_backtest_is_jeffreys_test_of_each_grade(con, seed):
    create(con, **(rows := rated(seed)))
    expected = [
        (part, grade, len(x), x.bad.sum(), x.score.mean(), x.bad.mean(), jeffreys(x.bad, x.score))
        for (part, grade), x in rows.groupby(["part", "grade"])
    ]
    found = con.sql("FROM dq_backtest('t', bad, score, grade, segment := part)").fetchall()
    assert_close(found, sorted(expected, key=lambda x: (x[0], x[4])))


def test_the_distributions_hold_at_their_extremes_in_both_versions(db):
    chances = [0, 1e-300, 1e-9, 3e-4, 0.05, 0.5, 0.97, 1 - 1e-12, 1]
    grades = [(k, n, p) for n in (1, 7, 2000) for k in {0, 1, n // 20, n} for p in chances]
    grades += [(k, 30_000_000, p) for k, p in [(0, 1e-8), (9000, 3e-4), (12_000, 3e-4), (15_004_000, 0.5)]]
    pairs = [(0, 0, 5, 5), (5, 10, 5, 5), (0, 5, 5, 5), (1, 1, 1, 1), (0, 400, 500, 500), (3, 900, 4, 10**6)]
    pairs += [(1_000_000, 2_520_000, 2_000_000, 3_000_000), (0, 10**6, 10**6, 10**6)]
    queries = [
        "SELECT _dq_jeffreys_test(k, n, p) FROM grades ORDER BY i",
        "SELECT _dq_fisher_test(k, events, n, m) FROM pairs ORDER BY i",
    ]
    with dq.connect(db) as con:
        create(con, "grades", **pd.DataFrame(grades, columns=["k", "n", "p"]).reset_index(names="i"))
        create(con, "pairs", **pd.DataFrame(pairs, columns=["k", "events", "n", "m"]).reset_index(names="i"))
        found = [con.sql(query).fetchall() for query in queries]
    beta = [stats.beta.cdf(p, k + 0.5, n - k + 0.5) for k, n, p in grades]
    fisher = [stats.fisher_exact([[k, n - k], [e - k, m - e + k]]).pvalue for k, e, n, m in pairs]
    for results in (found, duckdb14(db, *queries)):
        for rows, expected in zip(results, (beta, fisher), strict=True):
            np.testing.assert_allclose(np.ravel(rows), expected, rtol=1e-6, atol=1e-300)


def variation(grades, scale):
    return math.sqrt(len(scale) * sum(((grades == each).mean() - 1 / len(scale)) ** 2 for each in scale))


@few
@given(SEEDS)
def test_rating_tests_equal_their_definitions(con, seed):
    create(con, **(rows := rated(seed)))
    rows["grade_score"] = rows.groupby("grade").score.transform("mean")
    scale, first = rows.grade.unique(), rows[rows.part == "development"]
    k, before = len(scale), variation(first.grade, scale)
    call = "dq_rating_tests('t', bad, score, grade, segment := part, development := part = 'development')"
    found = con.sql(f"FROM {call}").df().set_index(["segment", "test"])
    assert found.index.unique("segment").tolist() == ["a", "b"]
    for part in "ab":
        x = rows[rows.part == part]
        sums = (
            x.assign(good=~x.bad, rest=1 - x.score).groupby("grade")[["bad", "good", "score", "rest"]].sum()
        )
        observed, predicted = sums[["bad", "good"]].values.ravel(), sums[["score", "rest"]].values.ravel()
        cv = variation(x.grade, scale)
        expected = {
            "jeffreys": (x.bad.mean(), jeffreys(x.bad, x.score)),
            "hosmer_lemeshow": tuple(stats.chisquare(observed, predicted, ddof=len(sums) - 1)),
            "herfindahl": (
                (x.grade.value_counts(normalize=True) ** 2).sum(),
                stats.norm.sf(math.sqrt(k - 1) * (cv - before) / math.sqrt(cv**2 * (0.5 + cv**2))),
            ),
        }
        for test, column in (("auc", "score"), ("grade_auc", "grade_score")):
            auc, baseline = (roc_auc_score(each.bad, each[column]) for each in (x, first))
            _, variance = delong(x.bad.values, x[column].values)
            expected[test] = auc, stats.norm.sf((baseline - auc) / math.sqrt(variance))
            assert found.baseline[part, test] == pytest.approx(baseline)
        np.testing.assert_allclose(found.loc[part][["statistic", "p_value"]], [*expected.values()], rtol=1e-8)
        assert found.loc[part].index.tolist() == list(expected)


def results(con, arguments):
    found = con.sql(f"SELECT test, statistic, p_value FROM dq_rating_tests('t', bad, score, {arguments})")
    return {test: figures for test, *figures in found.fetchall()}


def test_what_cannot_be_tested_has_no_p_value(con):
    create(con, bad=[0, 1, 0, 0, None, 1], score=[0.1, 0.4, 0.2, 0.2, 0.5, math.nan], old=[1, 1, 0, 0, 0, 0])
    found = results(con, "NULL, development := old")
    assert found["hosmer_lemeshow"] == pytest.approx([0.5, stats.chi2.sf(0.5, 1)])
    assert (found["herfindahl"], found["auc"], found["grade_auc"]) == ([1, None], [None, None], [None, None])
    assert [p for _, p in results(con, "old").values()][2:] == [None] * 3


def test_a_certainty_that_fails_rejects_the_rating(con):
    create(con, bad=[0, 1, 0, 1], score=[0.0, 0.0, 0.5, 0.5])
    assert results(con, "score")["hosmer_lemeshow"] == [math.inf, 0]
    create(con, bad=[0, 0, 0, 1, 1], score=[0.0, 0.0, 0.5, 0.5, 1.0])
    assert results(con, "score")["hosmer_lemeshow"] == [0, 1]


@pytest.mark.parametrize("macro", ["dq_backtest", "dq_rating_tests"])
@pytest.mark.parametrize("score", [-0.1, 600, math.inf])
def test_a_score_that_is_no_probability_is_an_error(con, macro, score):
    create(con, bad=[0, 1], score=[0.5, score])
    with pytest.raises(duckdb.Error, match="needs a probability"):
        con.sql(f"FROM {macro}('t', bad, score, 1)").fetchall()


def test_a_grade_of_millions_is_tested_exactly(con):
    con.execute("CREATE OR REPLACE VIEW many AS SELECT i % 1000 < 11 AS bad FROM range(2000000) AS r(i)")
    (row,) = records(con, "FROM dq_backtest('many', bad, 0.01, NULL)")
    assert (
        0 < row["jeffreys_p"] == pytest.approx(stats.beta.cdf(0.01, 22_000.5, 1_978_000.5), rel=1e-6, abs=0)
    )


@few
@given(st.lists(st.tuples(*[st.sampled_from(["A", "a", "B", None])] * 2), min_size=1))
def test_migration_is_a_cross_table(con, moves):
    create(con, **(rows := pd.DataFrame(moves, columns=["old", "new"], dtype="string")))
    shares = pd.crosstab(rows.old.fillna("~"), rows.new.fillna("~"), normalize="index").stack()
    found = con.sql("FROM dq_migration('t', old, new)").df().fillna("~").set_index(["old_grade", "new_grade"])
    assert list(found.share.items()) == list(shares[shares > 0].items())
    assert found.n.sum() == len(moves)
