"""LightGBM and XGBoost models score as their libraries do."""

import json
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from typer.testing import CliRunner

import dq_plugin as dq
from dq_plugin.cli.commands import app
from dq_plugin.conversion.estimators import predict
from dq_plugin.conversion.features import Raw
from dq_plugin.conversion.model_files import read_booster, read_model
from dq_plugin.graph import Graph
from dq_plugin.graph.signature import Input
from dq_plugin.methods.registered.rows import as_fed
from dq_plugin.runtime.runner import evaluate
from tests.registered.boosters import (
    LEVELS,
    booster_of,
    extreme,
    later_loans,
    light,
    loans,
    outcome,
    stored,
    typed,
)
from tests.registered.models import original_scores, scores, store

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

FOREST = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
MODELS = {
    "lightgbm rf": light(**FOREST),
    "lightgbm dart, steeper": light(boosting_type="dart", drop_rate=0.5, skip_drop=0, sigmoid=2),
    "lightgbm one against all": light(objective="multiclassova"),
    "lightgbm two softmax classes": light(objective="multiclass", num_class=2),
    "lightgbm no missing": light(use_missing=False),
    "lightgbm no splits": light(min_child_samples=1000),
    "lightgbm square root": light("Regressor", reg_sqrt=True),
    "lightgbm tweedie": light("Regressor", objective="tweedie"),
    "lightgbm entropy": light("Regressor", objective="cross_entropy_lambda"),
    "xgboost dart": extreme(booster="dart", rate_drop=0.5),
    "xgboost forest": extreme("RFClassifier"),
    "xgboost marker": extreme(missing=-1, base_score=0.2),
    "xgboost pruned": extreme("Regressor", tree_method="approx", updater="grow_histmaker,prune", gamma=0.2),
    "xgboost gamma": extreme("Regressor", objective="reg:gamma"),
    "xgboost logistic": extreme("Regressor", objective="reg:logistic"),
    "xgboost raw": extreme("Regressor", objective="binary:logitraw", base_score=0.3),
    "xgboost softmax": extreme(objective="multi:softmax"),
}


def assert_scores(con, expected):
    np.testing.assert_allclose(scores(con, "m_apply('later')"), expected, atol=1e-6)


def assert_converts(model, original):
    """In a graph alone, which takes a tenth of the time that registering does."""
    later = later_loans(0)
    feeds = {name: "text" if dtype.kind == "O" else "number" for name, dtype in later.dtypes.items()}
    g = Graph([Input(name, "DOUBLE", feed, categorical=False) for name, feed in feeds.items()])
    value = predict(model, g, list(map(Raw, feeds))).value
    found = evaluate(g.model({"value": value}), as_fed(later, g.columns))["value"]
    expected = getattr(original, "predict_proba", original.predict)(typed(later)).reshape(len(later), -1)
    np.testing.assert_allclose(found, expected[:, -value.width :], atol=1e-6)


def fitted(model, classes=2):
    frame, signal = loans()
    return model.fit(typed(frame), outcome(model, signal, classes))


@pytest.mark.parametrize("name", MODELS)
def test_each_mode_and_objective(name):
    model = fitted(MODELS[name], 3 if name.endswith(("all", "softmax")) else 2)
    assert_converts(model, model)


@pytest.mark.parametrize("make", [light, extreme])
@pytest.mark.parametrize("classes", [2, 3])
def test_files(tmp_path, make, classes):
    model = fitted(make(), classes)
    booster_of(model).save_model(tmp_path / "m.json")
    assert_converts(read_model(tmp_path / "m.json"), model)
    if make is light:
        (tmp_path / "dump").write_text(json.dumps(model.booster_.dump_model()), encoding="utf-16")
        assert_converts(read_model(tmp_path / "dump"), model)


@pytest.mark.parametrize(("make", "classes"), [(light, 2), (extreme, 3)])
def test_a_booster_is_compared_and_its_file_needs_no_library(con, tmp_path, monkeypatch, make, classes):
    later, model = stored(con)[2], fitted(make(n_estimators=2), classes)
    expected = original_scores(model, later)
    said = {"missing": np.nan} if make is extreme else {}  # The -1 in late could be a code.
    assert dq.register(con, "m", booster_of(model), "t", **said).figures_["rows_compared"] == 400
    booster_of(model).save_model(tmp_path / "m.json")
    for library in ("lightgbm", "xgboost"):
        monkeypatch.setitem(sys.modules, library, None)
    dq.register(con, "m", tmp_path / "m.json", "t", **said)
    assert_scores(con, expected)
    unseen = con.sql("SELECT dq_unseen FROM m_apply('later') WHERE id = 3").fetchall()
    assert unseen == [(["term", "purpose"],)]


def test_early_stopping_ends_where_predict_does(con, tmp_path):
    x, signal, later = stored(con)
    y = signal > 2
    held_out = {"eval_set": [(x[200:], y[200:])]}
    first = light(n_estimators=50, learning_rate=1)
    first.fit(x[:200], y[:200], callbacks=[lightgbm.early_stopping(5, verbose=False)], **held_out)
    second = extreme(n_estimators=50, learning_rate=1, early_stopping_rounds=5, num_parallel_tree=2)
    second.fit(x[:200], y[:200], verbose=False, **held_out).save_model(tmp_path / "m.json")
    for form, model in ((first, first), (second, second), (read_model(tmp_path / "m.json"), second)):
        assert_converts(form, model)
    summary = dq.register(con, "m", second.get_booster(), "t", missing=np.nan).summary_
    assert f"booster[:{second.best_iteration + 1}]" in summary
    assert_scores(con, second.get_booster().inplace_predict(later))


@pytest.mark.parametrize("last", [extreme(), extreme(booster="gblinear", max_depth=None)])
def test_after_a_sparse_encoding_whose_zeros_xgboost_takes_for_missing(con, last):
    stored(con)
    frame, signal = loans()
    steps = (OneHotEncoder(handle_unknown="ignore"), ["purpose", "grade"]), (StandardScaler(), ["late"])
    columns = make_column_transformer(*steps, ("passthrough", ["is_new"]), sparse_threshold=1)
    model = make_pipeline(columns, last).fit(frame, signal > 2)
    dq.register(con, "m", model, "t")
    assert_scores(con, original_scores(model, later_loans(0)))


def test_native_categories_within_a_wrapper(con):
    x, signal, later = stored(con)
    model = CalibratedClassifierCV(extreme(n_estimators=3), cv=2).fit(x, signal > 2)
    dq.register(con, "m", model, "t")
    assert_scores(con, original_scores(model, later))


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_codes_in_an_array(con, library):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(0, 70, 900), rng.normal(size=900)])
    y = (x[:, 0] % 3 == 0) + x[:, 1] / 5
    if library == "lightgbm":
        model = light("Regressor").fit(x, y, categorical_feature=[0])
    else:
        model = extreme("Regressor", feature_types=["c", "q"]).fit(x, y)
    x[:7, 0] = -0.5, -3, 3.7, 1000, np.nan, -0.0, 1e12
    store(con, "later", pd.DataFrame(x, columns=["a", "b"]))
    with pytest.raises(dq.DqError, match="takes 2 unnamed columns"):
        dq.register(con, "m", model, "later")
    dq.register(con, "m", model, "later", features=["a", "b"])
    assert_scores(con, model.predict(x))


@pytest.mark.parametrize("leaves", [30, 300])
def test_the_kernels_of_small_and_large_trees_split_on_sets(con, leaves):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(0, 400, 4000), "b": rng.choice([*"pqrst", None], 4000)})
    x = frame.assign(c=rng.normal(size=4000)).astype({"a": "category", "b": "category"})
    model = light("Regressor", n_estimators=1 + 240 // leaves, num_leaves=leaves, min_child_samples=1)
    model.fit(x, frame.a % 7 * (frame.b > "q") + x.c)
    store(con, "later", frame.assign(c=x.c))
    dq.register(con, "m", model, "later")
    assert_scores(con, model.predict(x))


def test_a_name_that_lightgbm_changed_must_fit_one_column(con):
    x, signal, later = stored(con)
    model = light().fit(x, signal > 2)
    con.execute("ALTER TABLE t ADD loan_amount DOUBLE")
    with pytest.raises(dq.DqError, match='"loan amount" or "loan_amount"'):
        dq.register(con, "m", model, "t")
    dq.register(con, "m", model, "t", features=list(x)[::-1])
    assert_scores(con, original_scores(model, later))


def test_categories_that_a_model_does_not_know_are_asked_for(con, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": rng.choice(2, 200), "b": rng.choice([5, 9], 200), "c": rng.choice([*"Жaé"], 200)}
    )
    store(con, "later", frame)
    x = frame.assign(b=pd.Categorical(frame.b, ordered=True), c=frame.c.astype("category"))
    y = frame.a + frame.b + (frame.c == "é")
    first, second = light("Regressor").fit(x, y), extreme("Regressor").fit(x, y)
    old = json.loads(second.get_booster().save_raw("json"))
    del old["learner"]["gradient_booster"]["model"]["cats"]
    (tmp_path / "old.json").write_text(json.dumps(old))
    for form, model, cause in (
        (first, first, "which columns were pandas categoricals"),
        (second, second, "not ASCII"),
        (tmp_path / "old.json", second, "before 3.1"),
    ):
        with pytest.raises(dq.DqError, match=cause):
            dq.register(con, "m", form, "later")
        dq.register(con, "m", form, "later", categories={"b": [5, 9], "c": [*"aéЖ"]})
        assert_scores(con, model.predict(x))
    with pytest.raises(dq.DqError, match='no such categories for "b"'):
        dq.register(con, "m", second, "later", categories={"b": [9, 5], "c": [*"aéЖ"]})


@pytest.mark.parametrize("make", [light, extreme])
@pytest.mark.parametrize(
    ("change", "message"),
    [("upper(grade) AS grade", "none of the model's categories"), ("term::TEXT AS term", 'Cast (it|"term")')],
)
def test_a_column_of_other_categories_is_refused(con, make, change, message):
    x, signal, _ = stored(con)
    con.execute(f"CREATE VIEW changed AS SELECT * REPLACE ({change}) FROM t")
    with pytest.raises(dq.DqError, match=message):
        dq.register(con, "m", make().fit(x, signal > 2), "changed")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (light(linear_tree=True), "linear models in its leaves"),
        (light(objective=lambda y, raw: (raw - y, np.ones(len(y)))), "gives no probabilities"),
        (extreme(objective="binary:hinge"), "binary:hinge"),
        (extreme("Regressor", objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]), "2 targets"),
    ],
)
def test_what_cannot_be_exact_is_refused(model, message):
    with pytest.raises(dq.DqError, match=message):
        read_booster(fitted(model))


def test_a_damaged_or_binary_file_is_refused(tmp_path):
    text, booster = fitted(light()).booster_.model_to_string(), fitted(extreme()).get_booster()
    looped = json.loads(booster.save_raw("json"))
    looped["learner"]["gradient_booster"]["model"]["trees"][0]["left_children"][1] = 0
    damaged = (
        text[:2000],
        text[:-400],
        text.replace("split_feature=", "split_feature=9"),
        json.dumps(looped),
        "{}",
    )
    for content, message in (
        *((x.encode(), "corrupt") for x in damaged),
        (booster.save_raw(), "binary format"),
    ):
        (tmp_path / "m").write_bytes(content)
        with pytest.raises(dq.DqError, match=message):
            read_model(tmp_path / "m")


def test_a_column_of_the_wrong_type_is_named_and_a_code_in_a_file_s_table_is_asked_about(con, tmp_path):
    con.execute("""
        CREATE TABLE t AS
        SELECT if(i % 5 = 0, -999, i % 7) AS x, (i % 3)::VARCHAR AS code, i % 3 = 0 AS bad
        FROM range(200) AS r(i)
    """)
    con.execute("CREATE VIEW recast AS SELECT x, code::INTEGER AS code FROM t")
    rows = con.sql("FROM t").df().astype({"code": "category"})
    with pytest.raises(dq.DqError, match='Cast "code" in a view'):
        dq.register(con, "m", light().fit(rows[["x", "code"]], rows.bad), "recast")
    for missing in (-999, np.nan):
        model = extreme(missing=missing).fit(rows[["x"]], (rows.x > 3) | (rows.x < 0))
        model.save_model(tmp_path / "m.json")
        for saved in (tmp_path / "m.json", model.get_booster()):
            with pytest.raises(dq.DqError, match="-999 in x"):
                dq.register(con, "m", saved, "t")
            dq.register(con, "m", saved, "t", missing=missing)
            x, scores = np.transpose(con.sql("SELECT x, dq_score FROM m_scored").fetchall())
            assert scores == pytest.approx(model.predict_proba(pd.DataFrame({"x": x}))[:, 1], abs=1e-6)
    with pytest.raises(dq.DqError, match="Only an XGBoost booster or file"):
        dq.register(con, "m", model, "t", missing=-999)
    con.execute("CREATE VIEW rare AS SELECT i, if(i = 7, -999, i % 7) AS x FROM range(20000) AS r(i)")
    with pytest.raises(dq.DqError, match="-999 in x"):
        dq.register(con, "m", saved, "rare", where="i > 100")
    con.execute("CREATE VIEW plain AS FROM t WHERE x >= 0")
    assert "Only NULL is missing" in dq.register(con, "m", saved, "plain").summary_


def test_a_target_gives_the_gini_and_the_report(db, tmp_path):
    with dq.connect(db) as con:
        x, signal, _ = stored(con)
    bad = signal > np.median(signal)
    model = extreme().fit(x[:300], bad[:300])
    model.save_model(tmp_path / "m.json")
    options = ["--table", "t", "--target", "bad", "--where", "id < 300", "--missing", "nan"]
    options += ["--categories", f"grade={json.dumps(LEVELS['grade'])}"]
    done = CliRunner().invoke(app, ["register", str(db), "m", str(tmp_path / "m.json"), *options])
    gini = 2 * roc_auc_score(bad[:300], original_scores(model, x[:300])) - 1
    assert f"train gini {gini:.4g}" in done.output
    with dq.connect(db) as con:
        dq.report(con, tmp_path / "r.html")
        with pytest.raises(dq.DqError, match="scores the good outcome, or the target is reversed"):
            dq.register(con, "m", model, "t", target="NOT bad")
        # A model that says nothing about the target is stored, on whichever side of 0 its Gini falls.
        for unrelated in ("id % 2 = 0", "id % 2 = 1"):
            assert "train gini" in dq.register(con, "m", model, "t", target=unrelated).summary_
        with pytest.raises(dq.DqError, match="more than two classes"):
            dq.register(
                con,
                "m",
                xgboost.XGBClassifier(n_estimators=1).fit(x[["late"]], x.index % 3),
                "t",
                target="bad",
            )
    page = (tmp_path / "r.html").read_text()
    assert "Gini, held-out rows" in page and "Calibration" in page
