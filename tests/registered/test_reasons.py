"""A registered model's reasons are SHAP values for trees, and terms against the mean for linear models."""

import itertools
import math

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.special import logit
from sklearn import ensemble, linear_model, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dq_plugin as dq
from tests.registered import models
from tests.registered.boosters import extreme, later_loans, light, loans, outcome, own_contributions, stored
from tests.registered.models import original_scores, store
from tests.support import agreed_rows, duckdb14

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def contributions(con, table="later", name="m"):
    return con.sql(f"SELECT unnest({name}_contributions(r)) FROM {table} r ORDER BY r.id").df()


def assert_strongest_are_reasons(con):
    expected = contributions(con)
    found = con.sql("SELECT m_reasons(r) FROM later r ORDER BY id").fetchall()
    for (reasons,), (_, row) in zip(found, expected.iterrows(), strict=True):
        strongest = row[row.round(9) > 0].round(9).sort_values(ascending=False, kind="stable")[:3]
        assert [(x["feature"], x["effect"]) for x in reasons] == list(row[strongest.index].items())


@pytest.mark.parametrize("make", [light, extreme])
@settings(max_examples=3, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    seed=st.integers(0, 999), depth=st.integers(2, 9), classes=st.sampled_from([2, 3, 0]), odd=st.booleans()
)
def test_scores_and_contributions_equal_the_library_s_own(db, make, seed, depth, classes, odd):
    peculiar = (
        {"zero_as_missing": odd, "num_leaves": 40} if make is light else {"max_cat_to_onehot": 1 + 9 * odd}
    )
    model = make("Classifier" if classes else "Regressor", max_depth=depth, n_estimators=4, **peculiar)
    with dq.connect(db) as con:
        x, signal, later = stored(con, seed)
        dq.register(con, "m", model.fit(x, outcome(model, signal, classes)), "t")
        leading = model.predict(later) if classes > 2 else 0
        expected = own_contributions(model, later)[np.arange(len(later)), leading]
        np.testing.assert_allclose(contributions(con)[list(x)], expected, atol=1e-6)
        assert_strongest_are_reasons(con)
    found = np.ravel(agreed_rows(db, "SELECT dq_score FROM m_apply('later') ORDER BY id"))
    np.testing.assert_allclose(found, original_scores(model, later), atol=1e-6)


@pytest.mark.parametrize("make", [light, extreme])
def test_a_pipeline_s_features_are_summed_back_to_the_columns(con, make):
    stored(con)
    frame, signal = loans()
    steps = (OneHotEncoder(handle_unknown="ignore"), ["purpose"]), (StandardScaler(), ["late", "rate"])
    model = make_pipeline(make_column_transformer(*steps, sparse_threshold=1), make()).fit(frame, signal > 2)
    dq.register(con, "m", model, "t")
    x = model[0].transform(later_loans(0))
    own = own_contributions(model[1], x.toarray() if make is light else x)[:, 0]
    expected = np.column_stack([own[:, :-2].sum(axis=1), own[:, -2:]])
    np.testing.assert_allclose(contributions(con)[["purpose", "late", "rate"]], expected, atol=1e-6)


def by_definition(member, values, row):
    """Shapley's sum over all sets of known features. An unknown one splits a row as training did."""
    t, n = member.tree_, len(row)

    def mean(known, node=0):
        children, weights = (t.children_left[node], t.children_right[node]), t.weighted_n_node_samples
        if children[0] < 0:
            return values[node]
        if (i := t.feature[node]) not in known:
            return sum(mean(known, child) * weights[child] for child in children) / weights[node]
        is_left = t.missing_go_to_left[node] if np.isnan(row[i]) else np.float32(row[i]) <= t.threshold[node]
        return mean(known, children[not is_left])

    found = np.zeros(n)
    for i, size in itertools.product(range(n), repeat=2):
        for known in itertools.combinations(set(range(n)) - {i}, size):
            found[i] += (mean({*known, i}) - mean(known)) / (n * math.comb(n - 1, size))
    return found


def test_a_forest_of_any_depth_follows_the_definition(con):
    frame, signal = models.rows(150)
    frame = frame[["age", "rate", "branch"]]
    model = ensemble.RandomForestClassifier(3, random_state=0).fit(frame, signal > 1)
    store(con, "later", frame)
    dq.register(con, "m", model, "later")
    rows = frame.to_numpy()[:12]
    expected = np.mean(
        [[by_definition(x, x.tree_.value[:, 0, 1], row) for row in rows] for x in model], axis=0
    )
    np.testing.assert_allclose(contributions(con)[:12], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("estimator", "scale"),
    [
        (ensemble.GradientBoostingClassifier(n_estimators=4, loss="exponential"), logit),
        (ensemble.HistGradientBoostingClassifier(max_iter=4, categorical_features=[6]), logit),
        (ensemble.AdaBoostClassifier(n_estimators=4), logit),
        (ensemble.BaggingRegressor(n_estimators=3, max_features=0.7), np.asarray),
        (ensemble.IsolationForest(n_estimators=4, max_features=0.7), np.log),
        (linear_model.PoissonRegressor(), np.log),
    ],
)
def test_contributions_add_up_to_the_score_less_a_constant(con, estimator, scale):
    frame, signal = models.rows()
    model = models.fit(models.pipeline(estimator, encoder="ordinal"), frame, signal)
    store(con, "later", frame)
    dq.register(con, "m", model, "later")
    assert np.ptp(scale(original_scores(model, frame)) - contributions(con).sum(axis=1)) < 1e-9


def test_a_tree_with_hundreds_of_features_on_a_path(con):
    frame = pd.DataFrame({"code": [f"c{i}" for i in range(300)]})
    y = np.arange(300.0) ** 8 / 300**8
    model = make_pipeline(OneHotEncoder(), tree.DecisionTreeRegressor()).fit(frame, y)
    assert model[-1].get_depth() > 200
    store(con, "later", frame)
    dq.register(con, "m", model, "later")
    np.testing.assert_allclose(contributions(con).code, model.predict(frame) - y.mean(), atol=1e-10)


def test_linear_terms_are_set_against_the_mean_of_the_training_rows_in_any_client(db):
    frame, signal = models.rows()
    frame["amount"] -= 2**24
    steps = (make_pipeline(StandardScaler(), PCA(1)), ["amount", "age"]), ("passthrough", ["rate"])
    columns = make_column_transformer(*steps, (OneHotEncoder(handle_unknown="ignore"), ["code"]))
    frame = frame.fillna({"amount": 0, "age": 30, "rate": 0})
    model = make_pipeline(columns, linear_model.LogisticRegression()).fit(frame[:200], signal[:200] > 1)
    with dq.connect(db) as con:
        store(con, "later", frame.assign(rate=frame.rate.mask(frame.index == 399)))
        dq.register(con, "m", model, "later", where="id < 200")
        found = contributions(con)
        assert_strongest_are_reasons(con)
    for name in found:
        others = [
            model.decision_function(frame[:200].assign(**{name: x}).astype(frame.dtypes)).mean()
            for x in frame[name][390:399]
        ]
        np.testing.assert_allclose(found[name][390:399], others - model.decision_function(frame[:200]).mean())
    last = agreed_rows(db, "SELECT m_reasons(r), m_contributions(r) FROM later r ORDER BY id DESC LIMIT 9")[0]
    assert last == ([], dict.fromkeys(found))


def test_a_calibrated_model_has_the_reasons_of_the_model_within(con):
    x, signal, later = stored(con)
    inner = light().fit(x, signal > 2)
    dq.register(con, "m", CalibratedClassifierCV(FrozenEstimator(inner)).fit(x, signal > 2), "t")
    dq.calibrate(con, "m", rate=0.05)
    np.testing.assert_allclose(contributions(con)[list(x)], own_contributions(inner, later)[:, 0], atol=1e-9)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([PCA(2), tree.DecisionTreeRegressor(max_depth=3)], "mixes several columns"),
        ([models.ESTIMATORS["network regressor"]()], "neither a linear model nor"),
    ],
)
def test_the_summary_says_why_a_model_has_no_reasons(con, steps, cause):
    frame = models.rows()[0][["age", "rate"]].dropna()
    store(con, "t", frame)
    assert cause in dq.register(con, "m", make_pipeline(*steps).fit(frame, frame.rate), "t").summary_


def test_other_clients_get_the_reasons_of_trees_from_a_snapshot_or_an_export(db, tmp_path):
    with dq.connect(db) as con:
        x, signal, _ = stored(con)
        dq.register(con, "m", light().fit(x, signal > 2), "t")
        con.execute(
            "CREATE VIEW declines AS SELECT id, m_reasons(s) AS reasons FROM m_scored s WHERE dq_flag"
        )
        expected = con.sql("FROM declines ORDER BY id").fetchall()
        dq.publish(con, tmp_path / "snapshot.duckdb")
        dq.export(con, "m", tmp_path / "m.onnx")
        dq.register(con, "again", tmp_path / "m.onnx", "t")
        pd.testing.assert_frame_equal(contributions(con, name="again"), contributions(con))
    assert duckdb14(tmp_path / "snapshot.duckdb", "FROM declines ORDER BY id") == [list(map(list, expected))]
    outputs = onnxruntime.InferenceSession(tmp_path / "m.onnx").get_outputs()
    assert {each.name for each in outputs} == {"dq_score", "dq_flag", "dq_unseen"}
    with dq.connect(db, engine="onnxruntime") as con:
        assert con.sql("FROM declines ORDER BY id").fetchall() == expected
    with duckdb.connect(db) as plain:
        assert plain.sql("SELECT count(*) FROM m_scored WHERE dq_flag").fetchall() == [(len(expected),)]
        for query in ("FROM declines", "SELECT m_contributions(t) FROM t"):
            with pytest.raises(duckdb.Error, match="no SQL form for its reasons"):
                plain.sql(query).fetchall()


def test_a_connection_is_told_how_to_get_the_reasons_of_a_newer_version(db):
    with dq.connect(db) as con, dq.connect(db) as other:
        x, signal, _ = stored(con)
        dq.register(con, "m", light().fit(x, signal > 2), "t")
        dq.register(other, "m", light().fit(x, signal > 1), "t")
        query = "SELECT m_reasons(t) FROM t ORDER BY id"
        with pytest.raises(duckdb.Error, match=r"dq\.enable\(con\)"):
            con.sql(query).fetchall()
        dq.enable(con)
        assert con.sql(query).fetchall() == other.sql(query).fetchall()
