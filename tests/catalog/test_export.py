"""What an exported file is said to hold."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVR

import dq_plugin as dq
from tests.support import run_dq

random = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "dx": random.choice(["flu", "gout"], 200),
        "ward_id": random.integers(1, 5, 200),
        "paid": random.normal(size=200),
    }
)
BAD = ROWS["paid"] + random.normal(size=200) > 0


@pytest.fixture
def con(db):
    with dq.connect(db) as connection:
        connection.from_df(ROWS).create("t")
        yield connection


@pytest.mark.parametrize(
    ("method", "target", "held"),
    [
        (dq.Isolation(trees=5), None, {"dx": "categories", "ward_id": "categories"}),
        (dq.Bayes(), "dx", {"ward_id": "categories", "dx": "categories"}),
        (dq.Cade(classifier="neighbours"), None, dict.fromkeys(ROWS, "rows")),
    ],
)
def test_trained_models(con, tmp_path, method, target, held):
    dq.train(con, "m", method, "t", target=target)
    assert dq.export(con, "m", tmp_path / "m.onnx") == held


@pytest.mark.parametrize(
    ("last", "held"),
    [
        (LogisticRegression(), {"ward_id": "categories"}),
        (KNeighborsClassifier(), {"ward_id": "rows", "paid": "rows"}),
        (SVR(), {"ward_id": "rows", "paid": "rows"}),
    ],
)
def test_registered_models(con, tmp_path, last, held):
    columns = make_column_transformer((OneHotEncoder(), ["ward_id"]), ("passthrough", ["paid"]))
    dq.register(con, "m", make_pipeline(columns, last).fit(ROWS[["ward_id", "paid"]], BAD * 1), table="t")
    assert dq.export(con, "m", tmp_path / "m.onnx") == held


def test_the_command_says_it(con, db, tmp_path):
    dq.train(con, "m", dq.Isolation(trees=5), "t")
    con.close()
    assert (
        "It holds the distinct values of: dx, ward_id."
        in run_dq("export", db, "m", tmp_path / "m.onnx").stdout
    )
