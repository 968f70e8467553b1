"""Synthetic rows, awkward ones among them, and the pipelines that the tests register."""

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neural_network, preprocessing, tree
from sklearn.base import is_classifier, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import dq_plugin as dq
from tests.support import as_in_a_large_query

NUMBERS, CATEGORIES = ["amount", "age", "rate"], ["code", "branch"]

FEW = {"n_estimators": 8, "random_state": 0}
NETWORK = {"hidden_layer_sizes": (6, 4), "max_iter": 15, "random_state": 0}
ESTIMATORS = {
    "logistic": lambda: linear_model.LogisticRegression(max_iter=30),
    "ridge": linear_model.Ridge,
    "tree": lambda: tree.DecisionTreeClassifier(random_state=0),
    "tree regressor": lambda: tree.DecisionTreeRegressor(max_depth=6, random_state=0),
    "random forest": lambda: ensemble.RandomForestClassifier(**FEW),
    "extra trees": lambda: ensemble.ExtraTreesRegressor(max_depth=6, **FEW),
    "boosting": lambda: ensemble.GradientBoostingClassifier(**FEW),
    "boosting regressor": lambda: ensemble.GradientBoostingRegressor(**FEW),
    "histogram boosting": lambda: ensemble.HistGradientBoostingClassifier(max_iter=20),
    "histogram regressor": lambda: ensemble.HistGradientBoostingRegressor(max_iter=8, loss="poisson"),
    "isolation": lambda: ensemble.IsolationForest(max_features=0.8, **FEW),
    "network": lambda: neural_network.MLPClassifier(**NETWORK),
    "network regressor": lambda: neural_network.MLPRegressor(activation="tanh", **NETWORK),
}
SCALERS = {
    "standard": preprocessing.StandardScaler,
    "robust": preprocessing.RobustScaler,
    "range": lambda: preprocessing.MinMaxScaler(clip=True),
    "largest": preprocessing.MaxAbsScaler,
}
ENCODERS = {
    "one-hot": lambda: preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    "infrequent": lambda: preprocessing.OneHotEncoder(
        handle_unknown="infrequent_if_exist", min_frequency=20, drop="first", sparse_output=False
    ),
    "ordinal": lambda: preprocessing.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    ),
    "imputed": lambda: make_pipeline(
        SimpleImputer(strategy="most_frequent"),
        preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    ),
}


def rows(n=400, seed=0):
    """Amounts lie above 2**24 and differ by cents, which float32 cannot tell apart."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": 2.0**24 + rng.integers(0, 5000, n) / 100,
            "age": rng.integers(9, 40, n) * 2.0,
            "rate": rng.normal(size=n),
            "code": rng.choice(
                ["a", "None", "it's", "Ж|,", "", "nan"], n, p=[0.4, 0.2, 0.2, 0.15, 0.03, 0.02]
            ),
            "branch": rng.choice([1.0, 2.0, 470.0], n),
        }
    )
    signal = frame.rate + (frame.code == "a") + (frame.amount - 2**24) / 25 - frame.age / 40
    return frame.mask(rng.random(frame.shape) < 0.06), (signal + rng.normal(size=n) / 2).to_numpy()


def awkward_rows(seed):
    """Training values, those halfway between (where trees split), missing values and unseen categories."""
    frame = pd.concat([rows(seed=seed)[0][:60], rows(60, seed + 1)[0]], ignore_index=True)
    frame.loc[60:, "age"] += 1
    frame.loc[100:, "amount"] += 0.005
    frame.loc[110:114, "code"] = "never seen"
    frame.loc[113:117, "branch"] = 3
    frame.loc[119, :] = np.nan
    return frame


def fit(model, frame, signal, classes=2):
    edges = np.quantile(signal, np.linspace(0, 1, classes + 1)[1:-1])
    labels = np.array(["fine", "late", "lost"])[np.digitize(signal, edges)]
    return model.fit(frame, labels if is_classifier(model) else np.exp(signal / 3))


def pipeline(estimator, scaler="standard", encoder="one-hot"):
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), SCALERS[scaler]())
    columns = make_column_transformer((numbers, NUMBERS), (ENCODERS[encoder](), CATEGORIES))
    return make_pipeline(columns, estimator)


def original_scores(model, frame):
    if is_classifier(model):
        probabilities = model.predict_proba(frame)
        return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities.max(axis=1)
    return model.predict(frame) if is_regressor(model) else -model.score_samples(frame)


def store(con, name, frame):
    con.register("frame", frame.assign(id=np.arange(len(frame))))
    con.execute(f"CREATE TABLE {name} AS FROM frame")
    con.unregister("frame")


def scores(con, query="m_scored"):
    """They must be the same, bit for bit, in a small query and in a large one."""
    rows = con.sql(f"SELECT dq_score FROM {query} ORDER BY id")
    found = rows.df()["dq_score"].to_numpy()
    with as_in_a_large_query():
        np.testing.assert_array_equal(rows.df()["dq_score"], found)
    return found


def assert_same(con, model, table, later, tolerance=1e-9):
    """Register on one table, or on a frame, and compare scores and decisions on other rows."""
    if not isinstance(table, str):
        store(con, "t", table)
    dq.register(con, "m", model, table=table if isinstance(table, str) else "t")
    store(con, "later", later)
    found = con.sql("FROM m_apply('later') ORDER BY id").df()
    if hasattr(model, "predict_proba") or not is_classifier(model):
        np.testing.assert_allclose(
            scores(con, "m_apply('later')"), original_scores(model, later), atol=tolerance
        )
    predicted = model.predict(later)
    if "dq_class" in found:
        assert found.dq_class.tolist() == list(map(str, predicted))
    elif not is_regressor(model):
        assert found.dq_flag.tolist() == (predicted == getattr(model, "classes_", [1, -1])[1]).tolist()
