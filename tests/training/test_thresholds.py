import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import dq_plugin as dq
from dq_plugin.training import thresholds

SCORES = st.lists(st.integers(-5, 20).map(lambda x: x / 4), min_size=1, max_size=60).map(np.array)


@given(SCORES, st.sampled_from([0, 0.01, 0.1, 0.5]))
def test_a_rate_flags_as_many_as_it_can_without_passing_it(scores, rate):
    threshold = thresholds.for_rate(scores, rate)
    possible = [(scores > each).sum() for each in scores]
    assert (scores >= threshold).sum() == max(n for n in possible if n <= rate * len(scores))
    assert np.abs(scores - threshold).min() > 1e-9


@given(SCORES, st.integers(0, 99))
def test_labels_give_the_best_f_measure(scores, seed):
    bad = np.random.default_rng(seed).random(len(scores)) < 0.4
    bad[0] = True
    with dq.connect() as con:
        threshold = thresholds.for_best_f1(con, scores, bad)
    assert f1_score(bad, scores >= threshold) == pytest.approx(
        max(f1_score(bad, scores >= x) for x in set(scores))
    )
