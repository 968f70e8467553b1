"""Estimators made of other estimators: scores and flags equal scikit-learn's, NULLs included."""

import numpy as np
import pytest
from sklearn import ensemble, linear_model, multiclass, naive_bayes, svm, tree
from sklearn.calibration import CalibratedClassifierCV as Calibrated
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dq_plugin as dq
from tests.registered.models import NUMBERS, assert_same, awkward_rows, fit, pipeline, rows, scores, store
from tests.support import agreed_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def forest():
    return ensemble.RandomForestClassifier(4, max_depth=5, random_state=0)


def members():
    return [("a", forest()), ("b", "drop"), ("c", ensemble.HistGradientBoostingClassifier(max_iter=3))]


TAKE_NULL = {
    "sigmoid": lambda: Calibrated(forest(), cv=2),
    "isotonic": lambda: Calibrated(make_pipeline(StandardScaler(), forest()), cv=2, method="isotonic"),
    "temperature": lambda: make_pipeline(StandardScaler(), Calibrated(forest(), cv=2, method="temperature")),
    "soft votes": lambda: ensemble.VotingClassifier(members(), voting="soft", weights=[1, 5, 2]),
    "hard votes": lambda: ensemble.VotingClassifier(members()),
    "bagged trees": lambda: ensemble.BaggingClassifier(n_estimators=4, max_features=2, random_state=0),
    "bagged forests": lambda: ensemble.BaggingClassifier(forest(), 2, max_features=2, random_state=0),
    "stack": lambda: ensemble.StackingClassifier(members(), forest(), cv=2, passthrough=True),
    "one versus rest": lambda: multiclass.OneVsRestClassifier(forest()),
}
AFTER_IMPUTING = {
    "calibrated margins": lambda: Calibrated(svm.LinearSVC(), cv=2, method="isotonic"),
    "calibrated kernel": lambda: Calibrated(svm.SVC(), cv=2, method="temperature"),
    "ada boost": lambda: ensemble.AdaBoostClassifier(n_estimators=4, random_state=0),
    "weighted median": lambda: ensemble.AdaBoostRegressor(n_estimators=4, random_state=0),
    "mean": lambda: ensemble.VotingRegressor([("a", linear_model.Ridge()), ("b", tree.ExtraTreeRegressor())]),
}


@pytest.mark.parametrize("name", TAKE_NULL)
def test_a_wrapper_of_trees_fitted_with_nulls_equals_scikit_learn(con, name):
    frame, signal = rows()
    classes = 3 if name in ("sigmoid", "hard votes", "bagged forests", "one versus rest") else 2
    # Being NULL is a signal, so some splits part NULL from every number.
    model = fit(TAKE_NULL[name](), frame[NUMBERS], signal + 3 * frame.rate.isna(), classes)
    assert_same(con, model, frame[NUMBERS].dropna(), awkward_rows(0)[NUMBERS])


@pytest.mark.parametrize("name", AFTER_IMPUTING)
def test_a_wrapper_within_a_pipeline_equals_scikit_learn(con, name):
    assert_same(con, fit(pipeline(AFTER_IMPUTING[name]()), *rows()), rows()[0], awkward_rows(0))


def test_a_calibrated_frozen_forest_scores_alike_in_every_engine(db):
    model = fit(pipeline(forest()), *rows())
    model = fit(Calibrated(FrozenEstimator(model), method="isotonic"), *rows(seed=1))
    with dq.connect(db) as con:
        assert_same(con, model, rows()[0], awkward_rows(0))
    agreed_rows(db, "SELECT dq_score, dq_flag FROM m_apply('later') ORDER BY id")


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(forest().set_params(max_depth=None), threshold=0.25),
        FixedThresholdClassifier(forest().set_params(max_depth=None), threshold=0.25, pos_label="fine"),
        FixedThresholdClassifier(
            linear_model.LogisticRegression(), threshold=1, response_method="decision_function"
        ),
        TunedThresholdClassifierCV(forest(), cv=2, thresholds=5),
    ],
)
def test_flags_follow_a_threshold_wrapper(con, model):
    assert_same(con, fit(pipeline(model), *rows()), rows()[0], awkward_rows(0))


def test_a_fixed_threshold_needs_no_fit_of_its_own(con):
    model = FixedThresholdClassifier(fit(pipeline(forest()), *rows()), threshold=0.3)
    assert_same(con, model, rows()[0], awkward_rows(0))


def test_trees_that_take_null_never_reach_skl2onnx(con):
    frame, signal = rows()
    model = MultiOutputRegressor(tree.DecisionTreeRegressor())
    model.fit(frame[NUMBERS], (signal + 9 * frame.rate.isna()).to_frame())
    store(con, "t", frame.dropna())
    with pytest.raises(dq.DqError, match="whose trees do not follow"):
        dq.register(con, "m", model, table="t")


def test_onnxruntime_makes_up_no_score_for_a_row_that_the_original_refuses(con):
    frame, signal = rows()
    frame = frame[["age", "rate"]]
    store(con, "t", frame)
    dq.register(con, "m", fit(naive_bayes.BernoulliNB(), frame.fillna(0), signal), table="t")
    assert (np.isnan(scores(con)) == frame.isna().any(axis=1)).all()


def test_a_subclass_is_converted_only_if_it_predicts_as_its_parent(con):
    class Weighted(linear_model.Ridge):
        def fit(self, X, y):
            return super().fit(X, y, sample_weight=y)

    class Clipped(StandardScaler):
        def transform(self, X):
            return super().transform(X).clip(-1e9, 1e9)

    frame, signal = rows()
    frame = frame[NUMBERS].fillna(0)
    assert_same(con, fit(Weighted(), frame, signal), frame, frame)
    model = fit(ensemble.BaggingRegressor(make_pipeline(Clipped(), linear_model.Ridge()), 2), frame, signal)
    with pytest.raises(dq.DqError, match=r"Clipped overrides StandardScaler\.transform"):
        dq.register(con, "m", model, table="t")
