"""The original sees the table's own types, and has its own rule for ties."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import dq_plugin as dq
from tests.registered.models import assert_same, scores
from tests.support import agreed_rows, real_data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(con, columns):
    """Synthetic rows from expressions of `i`, as a user would fetch them, and a target."""
    con.execute(f"CREATE TABLE source AS SELECT {columns} FROM range(600) AS r(i)")
    return con.sql("FROM source").df(), np.arange(600) % 97 % 3 == 0


@pytest.mark.parametrize("other", ["(i % 7)::SMALLINT", "i % 2 = 0", "(i / 8)::DECIMAL(9, 2)"])
@pytest.mark.parametrize("scaler", [preprocessing.MinMaxScaler, preprocessing.RobustScaler])
def test_bins_of_float_columns_are_cut_in_the_precision_that_scikit_learn_uses(con, scaler, other):
    frame, y = table(con, f"(i % 97 / 10)::FLOAT AS rate, {other} AS other")
    model = make_pipeline(SimpleImputer(), scaler(), preprocessing.KBinsDiscretizer(12), LogisticRegression())
    assert_same(con, model.fit(frame, y), "source", frame, tolerance=1e-5)


@pytest.mark.parametrize("type", ["DOUBLE", "FLOAT"])
def test_a_logarithm_moves_no_row_across_a_cut(con, type):
    frame, y = table(con, f"(i % 97 * 3.7 + 200000)::{type} AS amount, (i % 89 / 7)::{type} AS rate")
    logarithm = preprocessing.FunctionTransformer(np.log1p)
    model = make_pipeline(
        logarithm, preprocessing.StandardScaler(), preprocessing.KBinsDiscretizer(30), LogisticRegression()
    )
    assert_same(con, model.fit(frame, y), "source", frame, tolerance=1e-5)


def test_long_codes_stay_apart_in_every_engine(db):
    with dq.connect(db) as con:
        frame, y = table(
            con, "-9007199254740993 - i % 97 AS card, (i % 3)::VARCHAR::ENUM('0', '1', '2') AS e"
        )
        model = make_pipeline(preprocessing.OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
        assert_same(con, model.fit(frame, y), "source", frame.assign(card=frame.card - 1))
    unseen = agreed_rows(db, "SELECT dq_score, dq_unseen FROM m_apply('later') ORDER BY id")[95:98]
    assert [names for _, names in unseen] == [[], ["card"], []]


def test_imputers_meet_their_markers(con):
    frame, y = table(con, "(i % 97)::FLOAT AS x, chr(65 + (i % 5)::INT) AS grade")
    text = SimpleImputer(missing_values="?", strategy="most_frequent")
    columns = make_column_transformer(
        (SimpleImputer(missing_values=-99.9), ["x"]),
        (make_pipeline(text, preprocessing.OneHotEncoder()), ["grade"]),
    )
    later = pd.DataFrame({"x": np.float32([-99.9, 1]), "grade": ["B", "?"]})
    assert_same(con, make_pipeline(columns, LogisticRegression()).fit(frame, y), "source", later)


def test_a_null_that_the_model_never_saw_is_not_scored_in_silence(con):
    frame, y = table(con, "i % 97 AS x, chr(65 + (i % 5)::INT) AS grade")
    columns = make_column_transformer(
        (preprocessing.KBinsDiscretizer(), ["x"]), (preprocessing.OneHotEncoder(), ["grade"])
    )
    dq.register(con, "m", make_pipeline(columns, LogisticRegression()).fit(frame, y), table="source")
    con.execute("CREATE TABLE later AS FROM (VALUES (0, NULL, 'A'), (1, 5, NULL)) AS v(id, x, grade)")
    assert np.isnan(scores(con, "m_apply('later')")).tolist() == [True, False]
    assert con.sql("SELECT dq_unseen FROM m_apply('later') WHERE id = 1").fetchall() == [(["grade"],)]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("leaf", [1, 3])
def test_tied_votes_go_as_in_scikit_learn(con, classes, leaf):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2300, 2)), columns=["a", "b"])
    model = ensemble.RandomForestClassifier(4, min_samples_leaf=leaf, random_state=0)
    model.fit(frame[:300], rng.integers(0, classes, 300))
    assert np.isclose(*np.sort(model.predict_proba(frame))[:, -2:].T).sum() > 10
    assert_same(con, model, frame, frame)


@pytest.mark.parametrize(
    ("highest", "flagged", "note"), [(60, 60, "10.0% .* marks them all"), (450, 0, "75.0% .* only higher")]
)
def test_a_regressor_flags_its_highest_score_unless_that_is_usual(con, highest, flagged, note):
    frame, _ = table(con, "i AS x")
    model = dq.register(con, "m", DecisionTreeRegressor().fit(frame, 8.0 * (frame.x < highest)), "source")
    assert con.sql("SELECT count_if(dq_flag) FROM m_scored").fetchall() == [(flagged,)]
    assert model.threshold_ == pytest.approx(4 if flagged else 8, rel=1e-5)
    assert re.search(note, model.summary_)


def test_a_score_at_the_offset_is_no_outlier(con):
    frame, _ = table(con, "least(i % 97, 3) AS x, i % 2 AS z")
    model = ensemble.IsolationForest(n_estimators=9, contamination=0.02, random_state=0).fit(frame)
    assert (model.decision_function(frame) == 0).any()
    assert_same(con, model, "source", frame)


def test_a_pipeline_on_real_loans_registers(con):
    con.execute("CREATE TABLE source AS FROM read_csv(?)", [str(real_data("loans/hmeq.csv"))])
    frame = con.sql("FROM source").df()
    columns = make_column_transformer(
        (preprocessing.OneHotEncoder(sparse_output=False), ["JOB", "REASON"]),
        (SimpleImputer(add_indicator=True), ["LOAN", "DEBTINC", "DELINQ", "CLAGE"]),
    )
    model = make_pipeline(columns, ensemble.HistGradientBoostingClassifier(max_iter=20))
    assert_same(con, model.fit(frame, frame.BAD), "source", frame)
