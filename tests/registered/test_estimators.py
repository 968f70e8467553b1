import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import decomposition, ensemble, linear_model, naive_bayes, neighbors, preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, make_pipeline

import dq_plugin as dq
from dq_plugin.compiler import expressions
from dq_plugin.conversion.cuts import float32_edge
from tests.registered.models import (
    ENCODERS,
    ESTIMATORS,
    NUMBERS,
    SCALERS,
    awkward_rows,
    fit,
    original_scores,
    pipeline,
    rows,
    scores,
    store,
)
from tests.support import agreed_rows, assert_close, duckdb14, exported_scores

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("estimator", ESTIMATORS)
@settings(max_examples=2)
@given(
    scaler=st.sampled_from(list(SCALERS)),
    encoder=st.sampled_from(list(ENCODERS)),
    classes=st.integers(2, 3),
    seed=st.integers(0, 99),
)
def test_engines_equal_each_other_and_scikit_learn(
    tmp_path_factory, installed, estimator, scaler, encoder, classes, seed
):
    folder = tmp_path_factory.mktemp("parity")
    db = shutil.copy(installed, folder)
    model = fit(pipeline(ESTIMATORS[estimator](), scaler, encoder), *rows(seed=seed), classes)
    frame = awkward_rows(seed)
    with dq.connect(db) as con:
        store(con, "t", frame)
        con.execute(
            "INSERT INTO t VALUES ('inf', '-inf', 'nan', 'a', 'inf', 900), (1, 1e300, 'inf', 'a', 1, 901)"
        )
        dq.register(con, "m", model, table="t")
        exported = exported_scores(con, "m", "t", folder)
    found = agreed_rows(db, "SELECT m(t), COLUMNS('^dq_') FROM m_scored t ORDER BY id")

    assert_close([row[0] for row in found], [row[1] for row in found])
    assert_close([None if np.isnan(x) else x for x in exported], [row[1] for row in found])
    assert_close([row[1] for row in found[:-2]], original_scores(model, frame).tolist(), 1e-6)
    assert [row[4] for row in found[112:116]] == [
        ["code"],
        ["code", "branch"],
        ["code", "branch"],
        ["branch"],
    ]


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("scaler", SCALERS)
def test_every_scaler_and_encoder_equals_scikit_learn(con, scaler, encoder):
    model = fit(pipeline(ESTIMATORS["logistic"](), scaler, encoder), *rows())
    store(con, "t", awkward_rows(0))
    dq.register(con, "m", model, table="t")
    np.testing.assert_allclose(scores(con), original_scores(model, awkward_rows(0)), atol=1e-9)


@pytest.mark.parametrize("estimator", ["random forest", "extra trees", "histogram boosting", "isolation"])
def test_trees_route_raw_and_missing_numbers_as_scikit_learn_does(con, estimator):
    frame, signal = rows()
    model = fit(ESTIMATORS[estimator](), frame[NUMBERS], signal)
    store(con, "t", awkward_rows(0))
    dq.register(con, "m", model, table="t")
    np.testing.assert_allclose(scores(con), original_scores(model, awkward_rows(0)[NUMBERS]), atol=1e-9)


@pytest.mark.parametrize("function", [np.log1p, np.expm1, np.log2, np.log10, np.sqrt, np.abs])
def test_a_weighted_union_of_functions_equals_scikit_learn(con, function):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(0.1, 3, (60, 2)), columns=["a", "b"])
    members = [("f", preprocessing.FunctionTransformer(function)), ("same", "passthrough"), ("no", "drop")]
    bagging = ensemble.BaggingRegressor(linear_model.Ridge(), 3, random_state=0)
    model = make_pipeline(FeatureUnion(members, transformer_weights={"f": 3}), bagging)
    model.fit(frame, frame["a"] * frame["b"])
    store(con, "t", frame)
    dq.register(con, "m", model, table="t")
    np.testing.assert_allclose(scores(con), model.predict(frame), atol=1e-9)


@given(st.floats(-1e30, 1e30))
def test_a_float32_edge_is_the_last_double_that_goes_left(threshold):
    edge = float32_edge(threshold)
    assert float(np.float32(edge)) <= threshold < float(np.float32(np.nextafter(edge, np.inf)))


def test_histogram_boosting_splits_on_sets_of_categories(con):
    frame, signal = rows()
    model = ensemble.HistGradientBoostingClassifier(max_iter=10, categorical_features=["code", "branch"])
    store(con, "t", awkward_rows(0))
    dq.register(con, "m", fit(model, frame, signal), table="t")
    np.testing.assert_allclose(scores(con), original_scores(model, awkward_rows(0)), atol=1e-9)


def test_many_classes_give_the_leader_and_all_probabilities(con):
    model = fit(pipeline(ESTIMATORS["random forest"]()), *rows(), classes=3)
    frame = awkward_rows(0)
    store(con, "t", frame)
    dq.register(con, "m", model, table="t", threshold=0.7)
    found = con.execute("SELECT dq_class, dq_probabilities, dq_flag FROM m_scored ORDER BY id").fetchall()
    expected = [
        (label, dict(zip(model.classes_, p.tolist(), strict=True)), p.max() < 0.7)
        for label, p in zip(model.predict(frame), model.predict_proba(frame), strict=True)
    ]
    assert_close(found, expected)


def test_an_outlier_detector_flags_what_it_would_itself(con):
    frame = rows()[0][NUMBERS]
    model = ensemble.IsolationForest(n_estimators=20, contamination=0.1, random_state=0).fit(frame)
    store(con, "t", frame)
    dq.register(con, "m", model, table="t")
    flags = [flag for (flag,) in con.execute("SELECT dq_flag FROM m_scored ORDER BY id").fetchall()]
    assert flags == (model.predict(frame) == -1).tolist()


@pytest.mark.parametrize(
    ("steps", "has_sql"),
    [
        ([decomposition.PCA(2), linear_model.LogisticRegression()], True),
        ([preprocessing.FunctionTransformer(np.abs), linear_model.PoissonRegressor()], True),
        ([GridSearchCV(linear_model.Ridge(), {"alpha": [1, 10]})], True),
        ([preprocessing.KBinsDiscretizer(), linear_model.LogisticRegression()], True),
        ([preprocessing.KBinsDiscretizer(encode="ordinal"), linear_model.Ridge()], True),
        ([neighbors.KNeighborsRegressor()], False),
        ([svm.OneClassSVM(nu=0.05)], True),
        ([preprocessing.PolynomialFeatures(), ensemble.RandomForestClassifier(20, random_state=0)], False),
    ],
    ids=lambda each: type(each[0]).__name__ if isinstance(each, list) else "",
)
def test_other_estimators_convert_through_skl2onnx(db, steps, has_sql):
    frame, signal = rows()
    frame = frame[["rate"]].fillna(0.5).assign(noise=np.random.default_rng(0).normal(size=len(frame)))
    model = fit(make_pipeline(*steps), frame, signal)
    with dq.connect(db) as con:
        store(con, "t", frame)
        summary = dq.register(con, "m", model, table="t").summary_
        np.testing.assert_allclose(scores(con), original_scores(model, frame), atol=1e-5)
    assert ("dq publish" not in summary) == has_sql


def test_skl2onnx_takes_a_classifier_of_true_and_false(con):
    frame, signal = rows()
    frame = frame[["age", "branch"]].fillna(1)
    model = naive_bayes.GaussianNB().fit(frame, signal > np.nanmedian(signal))
    store(con, "t", frame)
    dq.register(con, "m", model, table="t")
    np.testing.assert_allclose(scores(con), original_scores(model, frame), atol=1e-6)


def test_a_model_past_the_sql_limit_runs_in_the_udf_alone(db, monkeypatch):
    monkeypatch.setattr(expressions, "MAX_OPERATIONS", 300)
    model = fit(pipeline(ESTIMATORS["random forest"]()), *rows())
    with dq.connect(db) as con:
        store(con, "t", rows()[0])
        assert "limit of 300 operations" in " ".join(dq.register(con, "m", model, table="t").summary_.split())
        np.testing.assert_allclose(scores(con), original_scores(model, rows()[0]), atol=1e-9)
    assert duckdb14(db, "SELECT count(id) FROM m_scored") == [[[400]]]
    for query in ("SELECT dq_score FROM m_scored", "SELECT m(t) FROM t"):
        with pytest.raises(AssertionError, match=r"dq_plugin.connect, .* store its scores with dq publish"):
            duckdb14(db, query)


def test_columns_that_the_pipeline_drops_need_not_be_in_the_table(con):
    frame, signal = rows()
    columns = make_column_transformer(("passthrough", ["rate"]))
    model = fit(make_pipeline(columns, ESTIMATORS["tree"]()), frame, signal)
    store(con, "t", frame[["rate", "age"]].rename(columns={"rate": "RATE"}))
    assert list(dq.register(con, "m", model, table="t").feature_names_in_) == ["RATE"]
    np.testing.assert_allclose(scores(con), original_scores(model, frame))


def test_a_row_that_scikit_learn_refuses_scores_null(con):
    frame, signal = rows()
    complete = frame[NUMBERS].notna().all(axis=1)
    model = fit(linear_model.Ridge(), frame[NUMBERS][complete].to_numpy(), signal[complete])
    store(con, "t", frame)
    dq.register(con, "m", model, table="t", features=NUMBERS)
    assert (np.isnan(scores(con)) == ~complete).all()


def test_a_model_that_scores_otherwise_than_its_conversion_is_refused(con):
    """As if a later scikit-learn had changed a class, in a way that no row of the table shows."""

    def capped(self, X):
        return np.minimum(linear_model.Ridge.predict(self, X), 100)

    model = fit(pipeline(linear_model.Ridge()), *rows())
    model[-1].__class__ = type(
        "Ridge", (linear_model.Ridge,), {"__module__": "sklearn.later", "predict": capped}
    )
    store(con, "t", rows()[0])
    with pytest.raises(dq.DqError, match=r"does not match the original: .* such as a made-up row where"):
        dq.register(con, "m", model, table="t")
    assert con.execute("FROM dq_models").fetchall() == []


@pytest.mark.parametrize(
    ("model", "query", "message"),
    [
        (linear_model.Ridge, "FROM rows", "Ridge is not fitted"),
        (dict, "FROM rows", "Cannot register a dict"),
        (lambda: fit(pipeline(svm.LinearSVC()), *rows()), "FROM rows", "LinearSVC gives no score"),
        (lambda: linear_model.Ridge().fit([[1, 2]], [1]), "FROM rows", "2 unnamed columns.*--features"),
        (
            lambda: fit(pipeline(linear_model.Ridge()), *rows()),
            "SELECT * EXCLUDE age FROM rows",
            'no column "age"',
        ),
        (
            lambda: fit(pipeline(linear_model.Ridge()), *rows()),
            "SELECT * REPLACE (age::VARCHAR AS age) FROM rows",
            '"age" is text',
        ),
        (
            lambda: fit(pipeline(linear_model.Ridge()), *rows()),
            "SELECT * REPLACE (1 AS code) FROM rows",
            '"code" held text',
        ),
    ],
)
def test_bad_input_names_its_cause(con, model, query, message):
    store(con, "rows", rows()[0])
    con.execute(f"CREATE VIEW t AS {query}")
    with pytest.raises(dq.DqError, match=message):
        dq.register(con, "m", model(), table="t")
