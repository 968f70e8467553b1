import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import dq_plugin as dq
from tests.statistics.references import create, records

ROWS = st.lists(
    st.tuples(
        st.sampled_from([True, False, False, None]),
        st.sampled_from([-math.inf, -0.0, 0.0, 0.5, 0.5, 1e300, math.inf, math.nan, None]) | st.floats(-2, 2),
        st.sampled_from(["a", "b", None]),
        st.sampled_from([0.0, 0.25, 1.0, 7.0, None]),
    ),
    min_size=1,
    max_size=80,
)


def expected(bad, score, weight):
    """The figures of dq_gini, by scikit-learn. Missing values are NaN."""
    used = ~np.isnan(bad + score + weight)
    bad, ranks, weight = bad[used], np.unique(score[used], return_inverse=True)[1], weight[used]
    has_both = weight[bad == 1].sum() and weight[bad == 0].sum()
    auc = roc_auc_score(bad, ranks, sample_weight=weight) if has_both else None
    gini = 2 * auc - 1 if has_both else None
    counts = {"n": used.sum(), "bads": bad.sum(), "skipped": (~used).sum()}
    return {**counts, "auc": pytest.approx(auc, abs=1e-12), "gini": pytest.approx(gini, abs=1e-12)}


@given(rows=ROWS, weighted=st.booleans())
def test_gini_equals_scikit_learn_with_ties_weights_and_segments(con, rows, weighted):
    types = pa.bool_(), pa.float64(), pa.string(), pa.float64()
    bad, score, segment, weight = map(pa.array, zip(*rows, strict=True), types)
    create(con, bad=bad, score=score, segment=segment, weight=weight)
    found = records(con, f"FROM dq_gini(t, bad, score, segment := segment{', weight := weight' * weighted})")

    assert [row["segment"] for row in found] == [x for x in ("a", "b", None) if x in segment.to_pylist()]
    for row in found:
        name = row.pop("segment")
        part = np.array([(b, s, w if weighted else 1) for b, s, g, w in rows if g == name], dtype=float)
        assert row == expected(*part.T)


@pytest.mark.parametrize("segment", ["NULL", "part"])
@given(seed=st.integers(0, 10**6))
def test_scores_that_start_distinct_may_go_on_to_tie_or_be_missing(con, segment, seed):
    """The first rows make dq_gini rank the scores instead of grouping them."""
    rng = np.random.default_rng(seed)
    odd = rng.choice([0.0, -0.0, 0.5, math.inf, -math.inf, math.nan], 2000)
    score = np.r_[rng.normal(size=8200), odd]
    bad = rng.choice([0, 1, math.nan], len(score), p=[0.7, 0.25, 0.05])
    part = rng.integers(0, 2, len(score))
    create(con, bad=pa.array(bad, from_pandas=True), score=score, part=part)
    for row in records(con, f"FROM dq_gini(t, bad, score, segment := {segment})"):
        rows = part >= 0 if (name := row.pop("segment")) is None else part == name
        assert row == expected(bad[rows], score[rows], np.ones(rows.sum()))


@pytest.mark.parametrize(("digits", "weighted"), [(15, False), (3, False), (5, True)])
def test_gini_is_exact_on_a_million_rows_with_several_threads(digits, weighted):
    rng = np.random.default_rng(1)
    score = rng.random(1_000_000).round(digits)
    bad, weight = rng.random(len(score)) < score**3, rng.random(len(score)) if weighted else None
    with dq.connect(config={"threads": 4}) as con:
        create(con, bad=bad, score=score, **({"w": weight} if weighted else {}))
        (row,) = records(con, f"FROM dq_gini(t, bad, score{', weight := w' * weighted})")
    assert row["auc"] == pytest.approx(roc_auc_score(bad, score, sample_weight=weight), abs=1e-12)


def test_all_scores_tied_give_a_gini_of_zero(con):
    create(con, bad=[0, 1, 0, 1, 0], score=[0.3] * 5)
    assert records(con, "SELECT auc, gini FROM dq_gini(t, bad, score)") == [{"auc": 0.5, "gini": 0.0}]


def test_one_class_has_no_gini_also_among_distinct_scores(con):
    con.execute("CREATE TABLE t AS SELECT i % 2 = 0 AS bad, i AS score FROM range(9000) AS r(i)")
    found = con.sql("SELECT n, bads, gini FROM dq_gini(t, bad, score, segment := bad)").fetchall()
    assert found == [(4500, 0, None), (4500, 4500, None)]
