"""LightGBM and XGBoost models score as their libraries do."""

import json
import subprocess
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
from tests.registered.boosters import LEVELS, booster_of, extreme, later_loans, light, loans, outcome, stored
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


@pytest.mark.parametrize("name", MODELS)
def test_each_mode_and_objective(con, name):
    x, signal, later = stored(con)
    model = MODELS[name]
    model.fit(x, outcome(model, signal, 3 if name.endswith(("all", "softmax")) else 2))
    assert dq.register(con, "m", model, "t").figures_["rows_compared"] > 300
    assert_scores(con, original_scores(model, later))


@pytest.mark.parametrize("make", [light, extreme])
@pytest.mark.parametrize("classes", [2, 3])
def test_boosters_and_their_files(con, tmp_path, make, classes):
    x, signal, later = stored(con)
    model = make(n_estimators=3).fit(x, outcome(make(), signal, classes))
    booster_of(model).save_model(tmp_path / "m.json")
    forms = [booster_of(model), tmp_path / "m.json"]
    if make is light:
        forms.append(tmp_path / "dump")
        forms[-1].write_text(json.dumps(model.booster_.dump_model()))
    for form in forms:
        dq.register(con, "m", form, "t")
        assert_scores(con, original_scores(model, later))
    assert con.sql("SELECT dq_unseen FROM m_apply('later') WHERE id = 3").fetchall() == [
        (["term", "purpose"],)
    ]


def test_early_stopping_ends_where_predict_does(con, tmp_path):
    x, signal, later = stored(con)
    y = signal > 2
    held_out = {"eval_set": [(x[200:], y[200:])]}
    first = light(n_estimators=50, learning_rate=1)
    first.fit(x[:200], y[:200], callbacks=[lightgbm.early_stopping(5, verbose=False)], **held_out)
    second = extreme(n_estimators=50, learning_rate=1, early_stopping_rounds=5, num_parallel_tree=2)
    second.fit(x[:200], y[:200], verbose=False, **held_out).save_model(tmp_path / "m.json")
    for form, model in ((first, first), (second, second), (tmp_path / "m.json", second)):
        dq.register(con, "m", form, "t")
        assert_scores(con, original_scores(model, later))
    summary = dq.register(con, "m", second.get_booster(), "t").summary_
    assert f"booster[:{second.best_iteration + 1}]" in summary
    assert_scores(con, second.get_booster().inplace_predict(later))


@pytest.mark.parametrize("last", [light(), extreme(), extreme(booster="gblinear", max_depth=None)])
def test_after_a_sparse_encoding_whose_zeros_xgboost_takes_for_missing(con, last):
    stored(con)
    frame, signal = loans()
    steps = (OneHotEncoder(handle_unknown="ignore"), ["purpose", "grade"]), (StandardScaler(), ["late"])
    columns = make_column_transformer(*steps, ("passthrough", ["is_new"]), sparse_threshold=1)
    model = make_pipeline(columns, last).fit(frame, signal > 2)
    dq.register(con, "m", model, "t")
    assert_scores(con, original_scores(model, later_loans(0)))


@pytest.mark.parametrize("make", [light, extreme])
def test_native_categories_within_a_wrapper(con, make):
    x, signal, later = stored(con)
    model = CalibratedClassifierCV(make(n_estimators=3), cv=2).fit(x, signal > 2)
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
    model = light("Regressor", n_estimators=8, num_leaves=leaves, min_child_samples=1, cat_l2=0)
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
    [("upper(grade) AS grade", "none of the model's categories"), ("term::TEXT AS term", "Cast it")],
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
def test_what_cannot_be_exact_is_refused(con, model, message):
    x, signal, _ = stored(con)
    with pytest.raises(dq.DqError, match=message):
        dq.register(con, "m", model.fit(x, signal > 2), "t")


def test_a_damaged_or_binary_file_is_refused(con, tmp_path):
    x, signal, _ = stored(con)
    text = light().fit(x, signal > 2).booster_.model_to_string()
    booster = extreme().fit(x, signal > 2).get_booster()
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
            dq.register(con, "m", tmp_path / "m", "t")


def test_reading_a_file_needs_neither_library(tmp_path):
    frame, signal = loans()
    for make in (light, extreme):
        booster_of(make().fit(frame[["rate"]], signal > 2)).save_model(tmp_path / f"{make.__name__}.json")
    code = (
        "import sys; sys.modules.update(lightgbm=None, xgboost=None); import dq_plugin as dq\n"
        "con = dq.connect(); con.execute('CREATE TABLE t AS SELECT range / 9 AS rate FROM range(9)')\n"
        "for name in ('light', 'extreme'): dq.register(con, name, name + '.json', 't')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_target_gives_the_gini_and_the_report(db, tmp_path):
    with dq.connect(db) as con:
        x, signal, _ = stored(con)
    bad = signal > np.median(signal)
    model = extreme().fit(x[:300], bad[:300])
    model.save_model(tmp_path / "m.json")
    options = ["--table", "t", "--target", "bad", "--where", "id < 300"]
    options += ["--categories", f"grade={json.dumps(LEVELS['grade'])}"]
    done = CliRunner().invoke(app, ["register", str(db), "m", str(tmp_path / "m.json"), *options])
    gini = 2 * roc_auc_score(bad[:300], original_scores(model, x[:300])) - 1
    assert f"train gini {gini:.4g}" in done.output
    with dq.connect(db) as con:
        dq.report(con, tmp_path / "r.html")
        assert "Gini is negative" in dq.register(con, "m", model, "t", target="NOT bad").summary_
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
