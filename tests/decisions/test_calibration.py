"""dq.calibrate."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.tree import DecisionTreeClassifier

import dq_plugin as dq
from dq_plugin.db.fetching import first_column, value
from tests.support import agreed_rows, exported_scores, load_fixture

GRADES = {"A": 0.01, "B": 0.04, "C": 1.0}


def scored(con, where="true"):
    return con.sql(f"SELECT *, pd_reasons(l) AS why FROM pd_scored l WHERE {where} ORDER BY loan_id").df()


@settings(max_examples=4)
@given(rate=st.floats(1e-5, 0.99))
def test_the_mean_is_the_rate_and_nothing_else_moves(card, rate):
    dq.activate(card, "pd", 1)
    before = scored(card)
    done = dq.calibrate(card, "pd", rate=rate)
    after = scored(card)
    assert after.dq_score[after.split == "train"].mean() == pytest.approx(rate, rel=1e-9)
    np.testing.assert_allclose(logit(after.dq_score) - logit(before.dq_score), done.shift_, atol=1e-9)
    for column in ("dq_flag", "dq_points"):
        assert after[column].equals(before[column])
    assert [list(x) for x in after.why] == [list(x) for x in before.why]
    threshold = value(card, "SELECT threshold FROM dq_models WHERE active")
    assert after.dq_flag.equals(after.dq_score >= threshold)


def test_the_shift_is_a_logistic_intercept_with_the_old_log_odds_as_offset(card):
    rows = scored(card, "split <> 'train'")
    fit = sm.GLM(
        rows.defaulted.astype(float), np.ones(len(rows)), sm.families.Binomial(), offset=logit(rows.dq_score)
    ).fit()
    done = dq.calibrate(card, "pd", rate=rows.defaulted.mean(), where="split <> 'train'")
    assert done.shift_ == pytest.approx(fit.params.iloc[0], abs=1e-7)


def test_weights_of_training_count_and_rows_without_an_outcome_do_not(card, train):
    card.execute("UPDATE loans SET defaulted = NULL WHERE late_payments > 1 AND rowid % 2 = 0")
    train(card, weight="1 + 4 * (NOT defaulted)::INT")
    dq.calibrate(card, "pd", rate=0.03)
    mean = "SELECT weighted_avg(dq_score, 1 + 4 * (NOT defaulted)::INT) FROM pd_scored WHERE split = 'train'"
    assert value(card, mean) == pytest.approx(0.03)
    done = dq.calibrate(card, "pd", rate=0.02, where="split = 'test' AND defaulted IS NOT NULL")
    assert value(card, mean.replace("train", "test")) == pytest.approx(0.02)
    assert "weighted by" in " ".join(done.summary_.split())


def test_every_engine_gives_the_grades_of_the_master_scale(db, train, tmp_path):
    with dq.connect(db) as con:
        load_fixture(con, "loans")
        train(con)
        dq.calibrate(con, "pd", rate=0.2, grades={"C": 1, "it's A": 0.01, "B": 0.04})
        dq.calibrate(con, "pd", rate=0.03)
        exported = exported_scores(con, "pd", "loans", tmp_path)
        assert list(dq.export(con, "pd", tmp_path / "model.onnx")) == ["purpose"]
        counts = "SELECT dq_grade, count(*) FROM pd_scored WHERE split = 'train' GROUP BY 1"
        assert dict(con.sql("SELECT grade, n FROM pd_grades").fetchall()) == dict(con.sql(counts).fetchall())
    rows = agreed_rows(db, "SELECT dq_score, dq_grade FROM pd_scored ORDER BY loan_id")
    assert exported == pytest.approx([score for score, _ in rows])
    assert [grade for _, grade in rows] == [
        "it's A" if score <= 0.01 else "B" if score <= 0.04 else "C" for score, _ in rows
    ]
    assert len({grade for _, grade in rows}) == 3


def test_drift_is_measured_on_the_new_scale(card):
    def measured():
        ends = "SELECT split_part(bin[:-2], ',', 2)::DOUBLE FROM pd_profile WHERE feature = 'dq_score'"
        drift = "SELECT feature, psi FROM pd_drift('loans')"
        return logit(first_column(card, ends)[:-1]), dict(card.sql(drift).fetchall())

    ends, psi = measured()
    shift = dq.calibrate(card, "pd", rate=0.005).shift_
    assert len(ends) == 9
    assert measured() == (pytest.approx(ends + shift, abs=1e-4), pytest.approx(psi))


def test_a_sure_tree_keeps_its_zeros_and_ones_and_a_bound_belongs_to_its_grade(con):
    con.execute("CREATE TABLE t AS SELECT i // 4 AS x, i % 4 < 2 * x AS bad FROM range(12) r(i)")
    rows = con.sql("FROM t").df()
    dq.register(con, "tree", DecisionTreeClassifier().fit(rows[["x"]], rows.bad), "t")
    reasons = first_column(con, "SELECT tree_reasons(t) FROM t")
    dq.calibrate(con, "tree", grades={"A": 0.5, "B": 1})
    assert first_column(con, "SELECT dq_grade FROM tree_scored GROUP BY x, 1 ORDER BY x") == ["A", "A", "B"]
    dq.calibrate(con, "tree", rate=0.4, threshold=0.1)
    found = con.sql("SELECT DISTINCT dq_score, dq_flag FROM tree_scored ORDER BY 1").fetchall()
    assert found == [(0, False), (pytest.approx(0.2), True), (1, True)]
    assert first_column(con, "SELECT tree_reasons(t) FROM t") == reasons
    with pytest.raises(dq.DqError, match=r"only one from 0\.3333 to 0\.6667"):
        dq.calibrate(con, "tree", rate=0.05)


def test_what_cannot_be_calibrated_is_refused_and_nothing_is_stored(card):
    dq.train(card, "odd", dq.Isolation(trees=2), "loans", features=["amount"])
    for name, options, message in [
        ("pd", {}, "Give a long-run rate"),
        ("pd", {"rate": 5}, "rate must be a number above 0 and below 1"),
        ("pd", {"grades": {"A": 0.1, "B": 0.5}}, "last grade must end at 1"),
        ("pd", {"grades": {"A": 1, "B": 1}}, "of its own"),
        ("pd", {"rate": 0.1, "where": "amount < 0"}, "no row where"),
        ("odd", {"rate": 0.1}, "Only the probability"),
    ]:
        with pytest.raises(dq.DqError, match=message):
            dq.calibrate(card, name, **options)
    assert value(card, "SELECT max(version) FROM dq_models") == 1
