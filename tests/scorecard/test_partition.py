import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard import partition as module
from dq_plugin.methods.scorecard.edges import PREBINS, rounded, written
from dq_plugin.methods.scorecard.partition import SHAPES, Limits, follows, partition
from dq_plugin.training.bins import equal_cuts

COUNTS = st.lists(st.tuples(st.integers(0, 200), st.integers(0, 200)).filter(any), min_size=1, max_size=7)


def worth(counts, starts, trend, smallest):
    """What a partition is worth by its definition, or minus infinity if it is not allowed."""
    bins = np.add.reduceat(counts, starts)
    sizes = bins.sum(axis=1)
    rates = bins[:, 1] / sizes
    moves = np.sign(np.diff(rates))
    total = sum(x * math.log(x / size) for pair, size in zip(bins, sizes, strict=True) for x in pair if x)
    if len(bins) > 1 and sizes.min() < smallest:
        return -math.inf
    if trend == "none":
        return total - module.FREE_BIN_PRICE * len(bins)
    if not (moves.all() and follows(rates, trend)):
        return -math.inf
    for turn in np.flatnonzero(np.diff(moves)) + 1:
        total -= module.TURN_PRICE * ((trend == "auto") + math.log(sizes.sum() / sizes[turn]))
    return total - module.BIN_PRICE * len(bins)


@settings(max_examples=120)
@given(counts=COUNTS, trend=st.sampled_from(list(SHAPES)), smallest=st.sampled_from([0, 100, 300]))
def test_the_partition_is_the_best_of_all(counts, trend, smallest):
    counts, cuts = np.array(counts, dtype=float), range(1, len(counts))
    every = ([0, *some] for k in range(len(counts)) for some in itertools.combinations(cuts, k))
    best = max(worth(counts, starts, trend, smallest) for starts in every)
    found = partition(counts, Limits(trend, smallest, most=10))
    assert worth(counts, found.starts, trend, smallest) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize(
    ("rates", "trends"),
    [
        ([1, 1], set(SHAPES)),
        ([1, 2, 2, 3], set(SHAPES) - {"descending"}),
        ([1, 3, 3, 2], {"auto", "peak", "none"}),
        ([3, 1, 2], {"auto", "valley", "none"}),
        ([1, 3, 2, 4], {"none"}),
    ],
)
def test_which_trends_bad_rates_follow(rates, trends):
    assert {trend for trend in SHAPES if follows(np.array(rates), trend)} == trends


@pytest.fixture(scope="module")
def candidate_cuts():
    with dq.connect() as con:

        def cuts(column, x, weights):
            distinct, positions = np.unique(x, return_inverse=True)
            return rounded(
                column, equal_cuts(con, [x], PREBINS)[0], distinct, np.bincount(positions, weights)
            )

        yield cuts


@settings(max_examples=20)
@given(values=st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=PREBINS))
def test_few_values_are_each_parted_from_the_next(candidate_cuts, values):
    column = Input("x", "DOUBLE", "number", categorical=False)
    cuts = candidate_cuts(column, np.array(values), np.ones(len(values)))
    distinct = np.unique(values)
    assert np.searchsorted(cuts, distinct, side="right").tolist() == list(range(len(distinct)))
    assert [float(written(column, cut)) for cut in cuts] == cuts


def test_cuts_are_round_and_stay_beside_a_common_value(candidate_cuts):
    values = np.r_[np.zeros(5000), np.random.default_rng(0).uniform(1, 100_000, 5000)]
    column = Input("x", "DOUBLE", "number", categorical=False)
    first, *others = candidate_cuts(column, values, np.ones(len(values)))
    assert 0 < first <= values[values > 0].min()
    assert len(others) > 40
    assert all(cut % 100 == 0 for cut in others)
