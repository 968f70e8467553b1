"""What registering says about a model, and that its advice works."""

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import pytest
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.linear_model import LogisticRegression, Ridge

import dq_plugin as dq

X = pd.DataFrame({"age": np.arange(100.0)})
BAD = (X["age"] < 30).astype(int)


@pytest.fixture
def con(con):
    con.register("frame", X)
    con.execute("CREATE TABLE t AS FROM frame")
    return con


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_booster_is_sent_to_the_converter_that_works(con, library):
    kind = lightgbm.LGBMClassifier if library == "lightgbm" else xgboost.XGBClassifier
    model = kind(n_estimators=3, n_jobs=1).fit(X, BAD)
    with pytest.raises(dq.DqError, match=rf"within it.\nConvert it with onnxmltools.convert_{library}"):
        dq.register(con, "m", model, table="t")
    expected = model.predict_proba(X)[:, 1]
    if library == "xgboost":
        model.get_booster().feature_names = None
    convert = getattr(onnxmltools, f"convert_{library}")
    graph = convert(model, initial_types=[("x", FloatTensorType([None, 1]))])
    dq.register(con, "m", graph, table="t", features=["age"])
    scores = con.sql("SELECT dq_score FROM m_scored ORDER BY age").df()["dq_score"]
    np.testing.assert_allclose(scores, expected, atol=1e-6)


def test_a_model_without_steps_is_not_told_to_replace_them(con):
    changed = type(
        "Ridge", (Ridge,), {"__module__": "sklearn.later", "predict": lambda _, X: np.ones(len(X))}
    )
    with pytest.raises(dq.DqError, match=r"Nothing was stored.\nConvert it"):
        dq.register(con, "m", changed().fit(X, BAD), table="t")


def test_the_summary_names_the_class_that_is_scored(con):
    model = LogisticRegression().fit(X, np.where(BAD, "bad", "good"))
    summary = dq.register(con, "m", model, table="t").summary_
    assert "\n  Score     dq_score is the probability of 'good'" in summary
    assert con.sql("SELECT dq_flag FROM m_scored WHERE age = 99").fetchall() == [(True,)]
