"""What registering says about a model, and that its advice works."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import dq_plugin as dq

X = pd.DataFrame({"age": np.arange(100.0)})
BAD = (X["age"] < 30).astype(int)


@pytest.fixture
def con(con):
    con.register("frame", X)
    con.execute("CREATE TABLE t AS FROM frame")
    return con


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
