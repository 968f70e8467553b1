"""A table must hold some of a model's categories."""

import numpy as np
import pytest
import skl2onnx
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

import dq_plugin as dq

ROWS = "SELECT ['a', 'b', 'c'][i % 3 + 1] AS grade, i % 4 AS term FROM range(300) AS r(i)"
BAD = np.random.default_rng(0).random(300) < 0.3


def linear(*steps):
    return make_pipeline(*steps, LogisticRegression())


@pytest.fixture
def frame(con):
    con.execute(f"CREATE TABLE t AS {ROWS}")
    return con.sql("FROM t").df()


def assert_refused(con, model):
    for change, message in [
        (
            "upper(grade) AS grade",
            "\"grade\" holds none of the model's categories, such as '[abc]', but .* 'A'",
        ),
        ("term + 10 AS term", '"term" holds none'),
        ("term::TEXT AS term", "Cast it in a view"),
        ("ascii(grade) AS grade", "Cast it in a view"),
    ]:
        con.execute(f"CREATE OR REPLACE VIEW changed AS SELECT * REPLACE ({change}) FROM t")
        with pytest.raises(dq.DqError, match=message):
            dq.register(con, "m", model, "changed")


@pytest.mark.parametrize(
    "model",
    [
        linear(OneHotEncoder(handle_unknown="ignore")),
        linear(SimpleImputer(strategy="most_frequent"), OneHotEncoder()),
        linear(TargetEncoder()),
        HistGradientBoostingClassifier(max_iter=2, categorical_features=["grade", "term"]),
    ],
)
def test_an_estimator_is_refused(con, frame, model):
    assert_refused(con, model.fit(frame, BAD))


def test_onnx_files_are_refused(con, frame, tmp_path):
    model = linear(OneHotEncoder(handle_unknown="ignore")).fit(frame, BAD)
    dq.register(con, "m", model, "t")
    dq.export(con, "m", tmp_path / "m.onnx")
    assert_refused(con, tmp_path / "m.onnx")
    graph = skl2onnx.to_onnx(model.fit(frame[["grade"]], BAD * 1), frame[["grade"]].astype(object))
    con.execute("UPDATE t SET grade = upper(grade)")
    with pytest.raises(dq.DqError, match="holds none"):
        dq.register(con, "m", graph, "t")


def test_a_category_that_the_sample_lacks_is_enough(con, frame):
    model = linear(OneHotEncoder(handle_unknown="ignore")).fit(frame[["grade"]], BAD)
    con.execute("CREATE VIEW rare AS SELECT if(i = 7, 'a', 'other') AS grade FROM range(200000) AS r(i)")
    dq.register(con, "m", model, "rare")


@pytest.mark.parametrize(
    ("value", "message"),
    [("DATE '2025-01-01' + term::INT", '"x" is a date or time'), ("md5(grade)::UUID", "of type UUID")],
)
def test_categories_that_are_neither_text_nor_numbers_are_refused(con, frame, value, message):
    con.execute(f"CREATE VIEW v AS SELECT {value} AS x FROM t")
    with pytest.raises(dq.DqError, match=message):
        dq.register(con, "m", linear(OneHotEncoder()).fit(con.sql("FROM v").df(), BAD), "v")
