import math

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import confusion_matrix

from tests.statistics.references import create, records, scored_rows

SEEDS = st.integers(0, 10**6)
few = settings(max_examples=6)


@few
@given(SEEDS)
def test_each_cutoff_approves_the_scores_below_it(con, seed):
    bad, score, amount = scored_rows(seed, n=80, digits=1)
    create(con, bad=bad, score=score, amount=amount)
    found = records(con, "FROM dq_cutoffs('t', bad, score, gain := amount, loss := 4 * amount)")
    assert [row["cutoff"] for row in found] == [*np.unique(score), math.inf]
    for row in found:
        approved = score < row.pop("cutoff")
        assert row == pytest.approx(
            {
                "approved": approved.sum(),
                "bads": bad[approved].sum(),
                "approved_share": approved.mean(),
                "bad_rate": bad[approved].mean() if approved.any() else None,
                "profit": np.where(bad, -4 * amount, amount)[approved].sum(),
            }
        )


def test_cutoffs_skip_unknown_rows_and_never_approve_infinity(con):
    create(con, bad=[0, 1, None, 0, 0], score=[-math.inf, math.inf, 1, math.nan, None])
    found = con.sql("SELECT cutoff, approved_share, profit FROM dq_cutoffs('t', bad, score)").fetchall()
    assert found == [(-math.inf, 0, None), (math.inf, 0.5, None)]


@pytest.mark.parametrize("money", ["gain := 1", "gain := 1, loss := -5", "gain := amount, loss := 1"])
def test_a_profit_is_never_worked_out_from_part_of_the_money(con, money):
    create(con, bad=[0, 1], score=[1, 2], amount=[None, 1.0])
    with pytest.raises(duckdb.Error, match="needs a finite gain"):
        con.sql(f"FROM dq_cutoffs('t', bad, score, {money})").fetchall()


@few
@given(SEEDS)
def test_fairness_compares_each_group_with_the_most_approved(con, seed):
    bad, score, other = scored_rows(seed)
    group, declined = np.digitize(other, [0.25, 0.4]), score > 0.4
    create(con, bad=bad, declined=declined, grp=group)
    found = records(con, "FROM dq_fairness('t', grp, declined, target := bad)")
    best = group == np.argmin([declined[group == each].mean() for each in range(3)])
    for each, row in enumerate(found):
        own = group == each
        rates = confusion_matrix(bad[own], declined[own], normalize="true", labels=[False, True])
        table = [[declined[x].sum(), (~declined[x]).sum()] for x in (own, best)]
        is_reference = (own == best).all()
        assert row == pytest.approx(
            {
                "grp": each,
                "n": own.sum(),
                "approved_share": 1 - declined[own].mean(),
                "impact_ratio": (1 - declined[own].mean()) / (1 - declined[best].mean()),
                "false_positive_rate": rates[0, 1],
                "false_negative_rate": rates[1, 0],
                "p_value": None if is_reference else stats.fisher_exact(table).pvalue,
                "is_reference": is_reference,
            }
        )


def test_neither_a_tiny_group_nor_the_unknown_is_the_reference(con):
    groups = ["f"] * 50 + ["m"] * 50 + ["x"] + [None] * 10 + ["f"]
    create(con, grp=groups, declined=[1] * 30 + [0] * 45 + [1] * 25 + [0] * 11 + [None])
    found = con.sql("SELECT grp, n, impact_ratio, false_positive_rate FROM dq_fairness('t', grp, declined)")
    assert found.fetchall() == [
        ("f", 50, 0.8, None),
        ("m", 50, 1, None),
        ("x", 1, 2, None),
        (None, 10, 2, None),
    ]
    assert con.sql("SELECT max(impact_ratio) FROM dq_fairness('t', grp, true)").fetchall() == [(None,)]
