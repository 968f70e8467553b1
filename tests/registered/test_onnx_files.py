import pickle

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import xgboost
from onnx import TensorProto, helper, numpy_helper
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import dq_plugin as dq
from dq_plugin.conversion.model_files import MAX_FILE_BYTES
from tests.registered.models import (
    ESTIMATORS,
    awkward_rows,
    fit,
    original_scores,
    pipeline,
    rows,
    scores,
    store,
)
from tests.support import agreed_rows, run_dq

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FEATURES = ["age", "rate", "branch"]


def graph_of(nodes, constants=(), rows=None):
    """A graph from the matrix `x`, of two columns, to `y`."""
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [rows, 2])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [rows, 1])
    tensors = [numpy_helper.from_array(np.float32(values), name) for name, values in dict(constants).items()]
    graph = helper.make_graph(nodes, "test", [x], [y], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


@pytest.mark.parametrize(
    ("library", "kind", "classes"),
    [
        (lib, kind, n)
        for lib in ("lightgbm", "xgboost")
        for kind, n in [("Classifier", 2), ("Classifier", 3), ("Regressor", 0)]
    ],
)
def test_boosting_libraries_get_a_sql_form(db, library, kind, classes):
    frame, signal = rows()
    x = frame[FEATURES].fillna({"branch": 1}).to_numpy(np.float32)
    y = np.digitize(signal, np.quantile(signal, np.linspace(0, 1, classes + 1)[1:-1])) if classes else signal
    types = [("x", FloatTensorType([None, 3]))]
    if library == "lightgbm":
        y = y + (x[:, 2] == 2) * (not classes)
        model = getattr(lightgbm, f"LGBM{kind}")(n_estimators=20, verbose=-1, n_jobs=1, min_data_per_group=5)
        graph = onnxmltools.convert_lightgbm(model.fit(x, y, categorical_feature=[2]), initial_types=types)
    else:
        model = getattr(xgboost, f"XGB{kind}")(n_estimators=10, n_jobs=1)
        graph = onnxmltools.convert_xgboost(model.fit(x, y), initial_types=types)
    table = awkward_rows(0)[FEATURES].fillna({"branch": 1})
    with dq.connect(db) as con:
        store(con, "t", table)
        dq.register(con, "m", graph, table="t", features=FEATURES)
    found = np.ravel(agreed_rows(db, "SELECT dq_score FROM m_scored ORDER BY id"))
    np.testing.assert_allclose(found, original_scores(model, table.to_numpy(np.float32)), atol=1e-5)


@pytest.mark.parametrize("estimator", ["logistic", "ridge", "random forest", "boosting", "network"])
def test_a_pipeline_from_skl2onnx_matches_columns_by_name_and_gets_a_sql_form(db, tmp_path, estimator):
    frame, signal = rows()
    frame = (
        frame[["code", "age", "rate"]]
        .fillna({"code": "a"})
        .astype({"code": object, "age": "f4", "rate": "f4"})
    )
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), preprocessing.StandardScaler()), ["age", "rate"]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["code"]),
    )
    model = fit(make_pipeline(columns, ESTIMATORS[estimator]()), frame, signal)
    onnx.save(skl2onnx.to_onnx(model, frame[:1]), tmp_path / "m.onnx")
    with dq.connect(db) as con:
        store(con, "t", frame)
        dq.register(con, "m", tmp_path / "m.onnx", table="t")
    found = np.ravel(agreed_rows(db, "SELECT dq_score FROM m_scored ORDER BY id"))
    # The file is the model here. Its float32 scaler can put a row across a split from scikit-learn's.
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    expected = session.run(None, {name: frame[[name]].to_numpy() for name in frame})[-1]
    expected = np.ravel(expected) if estimator == "ridge" else [each["late"] for each in expected]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_an_isolation_forest_from_skl2onnx_scores_outliers_high(con):
    frame = rows()[0][FEATURES].dropna().astype("f4")
    model = ESTIMATORS["isolation"]().set_params(max_features=1.0).fit(frame.to_numpy())
    graph = skl2onnx.to_onnx(model, frame.to_numpy(), target_opset={"": 17, "ai.onnx.ml": 3})
    store(con, "t", frame)
    dq.register(con, "m", graph, table="t", features=FEATURES)
    np.testing.assert_allclose(scores(con), -model.decision_function(frame.to_numpy()), atol=1e-5)


def test_an_exported_model_registers_again_with_its_sql_form(con, tmp_path):
    store(con, "t", awkward_rows(0))
    dq.register(con, "m", fit(pipeline(ESTIMATORS["random forest"]()), *rows()), table="t")
    dq.export(con, "m", tmp_path / "m.onnx")
    dq.register(con, "again", tmp_path / "m.onnx", table="t")
    np.testing.assert_allclose(scores(dq.enable(con, engine="sql"), "again_scored"), scores(con), atol=1e-12)


def test_the_command_runs_any_other_graph_in_onnxruntime_and_says_so(db, tmp_path):
    nodes = [helper.make_node("Erf", ["x"], ["e"]), helper.make_node("MatMul", ["e", "w"], ["y"])]
    onnx.save(graph_of(nodes, {"w": [[1], [2]]}, rows=1), tmp_path / "m.onnx")
    with dq.connect(db) as con:
        con.execute("CREATE TABLE t AS FROM (VALUES (0, 0, 9), (1, 9, -9)) v(id, a, b)")
    done = run_dq("register", db, "m", tmp_path / "m.onnx", "--table", "t", "--features", "a,b")
    assert "Erf" in done.stdout and "dq publish" in " ".join(done.stdout.split())
    with dq.connect(db) as con:
        assert scores(con).tolist() == pytest.approx([2, -1])


def test_a_graph_whose_scores_depend_on_other_rows_is_refused(con):
    nodes = [helper.make_node("Softmax", ["x"], ["s"], axis=0), helper.make_node("MatMul", ["s", "w"], ["y"])]
    store(con, "t", rows()[0].dropna())
    with pytest.raises(dq.DqError, match="does not match the original"):
        dq.register(con, "m", graph_of(nodes, {"w": [[1], [2]]}), table="t", features=["rate", "age"])


def write_external(path):
    model = graph_of([helper.make_node("MatMul", ["x", "w"], ["y"])], {"w": [[1], [2]]})
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)


def write_huge(path):
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + (1 << 20))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "There is no file"),
        (lambda path: path.write_bytes(b""), "empty or corrupt"),
        (lambda path: path.write_bytes(pickle.dumps({"a": 1})), "is a pickle"),
        (lambda path: path.write_text("age,rate"), "corrupt, or is not a model file"),
        (lambda path: onnx.save(graph_of([helper.make_node("Nonsense", ["x"], ["y"])]), path), "cannot load"),
        (write_external, "external data"),
        (write_huge, "513 MB, over the limit of 512 MB"),
        (
            lambda path: onnx.save(graph_of([helper.make_node("Relu", ["x"], ["y"])]), path),
            "not class probabilities",
        ),
    ],
)
def test_a_bad_file_is_refused(con, tmp_path, write, message):
    write(tmp_path / "m.onnx")
    store(con, "t", rows()[0])
    with pytest.raises(dq.DqError, match=message):
        dq.register(con, "m", tmp_path / "m.onnx", table="t", features=["rate", "age"])


def flags(con, name="m"):
    return [flag for (flag,) in con.execute(f"SELECT dq_flag FROM {name}_scored ORDER BY id").fetchall()]


def test_lightgbm_splits_on_sets_of_categories_have_a_sql_form(db):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(0, 30, 900), rng.integers(0, 9, 900)]).astype(np.float32)
    model = lightgbm.LGBMRegressor(n_estimators=8, verbose=-1, n_jobs=1, min_data_per_group=5, cat_smooth=1)
    model.fit(x, x[:, 0] % 4 * (x[:, 1] % 2), categorical_feature=[0, 1])
    graph = onnxmltools.convert_lightgbm(model, initial_types=[("x", FloatTensorType([None, 2]))])
    x[:2, 0] = np.nan, 77
    with dq.connect(db) as con:
        store(con, "t", pd.DataFrame(x, columns=["a", "b"]))
        dq.register(con, "m", graph, table="t", features=["a", "b"])
    found = np.ravel(agreed_rows(db, "SELECT dq_score FROM m_scored ORDER BY id"))
    np.testing.assert_allclose(found, model.predict(x), atol=1e-5)


@pytest.mark.parametrize("trees", [10, 30])
def test_flags_equal_the_label_where_float32_votes_tie(con, trees):
    frame = rows()[0][FEATURES].dropna().astype("f4")
    model = ESTIMATORS["random forest"]().set_params(n_estimators=trees)
    graph = skl2onnx.to_onnx(model.fit(frame.to_numpy()[:60], np.arange(60) % 2), frame.to_numpy())
    store(con, "t", frame)
    dq.register(con, "m", graph, table="t", features=FEATURES)
    label, _ = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": frame.to_numpy()})
    assert flags(con) == (label == 1).tolist()


def test_flags_equal_a_label_with_a_threshold_of_its_own(con):
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["z"]),
        helper.make_node("Sigmoid", ["z"], ["y"]),
        helper.make_node("Greater", ["y", "cut"], ["declined"]),
    ]
    graph = graph_of(nodes, {"w": [[1], [0]], "cut": 0.2})
    graph.graph.output.append(helper.make_tensor_value_info("declined", TensorProto.BOOL, None))
    frame = rows()[0].dropna()
    store(con, "t", frame)
    dq.register(con, "m", graph, table="t", features=["rate", "age"])
    assert flags(con) == (frame.rate > np.log(0.25)).tolist()


def test_a_marker_is_compared_in_float32(con):
    impute = {"domain": "ai.onnx.ml", "replaced_value_float": -0.1, "imputed_value_floats": [5.0]}
    nodes = [
        helper.make_node("Imputer", ["x"], ["i"], **impute),
        helper.make_node("MatMul", ["i", "w"], ["y"]),
    ]
    graph = graph_of(nodes, {"w": [[1], [2]]})
    graph.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    con.execute("CREATE TABLE t AS SELECT 0 AS id, 1e0 AS a, 2e0 AS b")
    dq.register(con, "m", graph, table="t", features=["a", "b"])
    con.execute("UPDATE t SET a = -0.1")
    assert scores(dq.enable(con, engine="sql")).tolist() == [9]


def test_a_row_that_fails_in_onnxruntime_gets_a_plain_error(con):
    nodes = [
        helper.make_node("Cast", ["x"], ["i"], to=TensorProto.INT64),
        helper.make_node("Gather", ["table", "i"], ["g"]),
        helper.make_node("Erf", ["g"], ["e"]),
        helper.make_node("MatMul", ["e", "w"], ["y"]),
    ]
    graph = graph_of(nodes, {"table": [0, 1, 2], "w": [[1], [2]]})
    con.execute("CREATE TABLE t AS SELECT 0 AS id, 1 AS a, 2 AS b")
    dq.register(con, "m", graph, table="t", features=["a", "b"])
    con.execute("UPDATE t SET a = 7")
    for action in (lambda: scores(con), lambda: dq.register(con, "m", graph, table="t", features=["a", "b"])):
        with pytest.raises(Exception, match=r"cannot score a row: Gather node.*idx=7") as raised:
            action()
        assert "ONNXRuntimeError" not in str(raised.value) and "onnxruntime::" not in str(raised.value)


@pytest.mark.parametrize("method", [dq.Scorecard(), dq.Isolation(trees=10), None])
def test_an_exported_model_keeps_its_threshold_and_columns(con, tmp_path, method):
    frame, signal = rows()
    store(con, "t", frame.assign(bad=signal > 0))
    if method:
        trained = dq.train(con, "m", method, "t", target="bad", features=["rate", "age", "code"])
    else:
        model = fit(pipeline(ESTIMATORS["logistic"]()), frame, signal, classes=3)
        trained = dq.register(con, "m", model, table="t", threshold=0.6)
    dq.export(con, "m", tmp_path / "m.onnx")
    assert dq.register(con, "again", tmp_path / "m.onnx", table="t").threshold_ == trained.threshold_
    con.execute("UPDATE t SET code = 'new' WHERE id = 0")
    first, again = (con.sql(f"FROM {name}_scored ORDER BY id").fetchall() for name in ("m", "again"))
    assert again == first
    dq.register(con, "again", tmp_path / "m.onnx", table="t", threshold=0.0)
    assert set(flags(con, "again")) == {bool(method)}
