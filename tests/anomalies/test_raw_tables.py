"""What all four methods promise: raw tables in, and the same scores and reasons in every client."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import dq_plugin as dq
from dq_plugin.db.errors import DataError, SettingError
from tests.support import agreed_rows, assert_close, exported_scores

SMALL = {
    "isolation": lambda **more: dq.Isolation(**{"trees": 10, **more}),
    "cade": dq.Cade,
    "mismatch": lambda **more: dq.Mismatch(**{"trees": 15, **more}),
    "forest-net": lambda **more: dq.ForestNet(**{"trees": 10, "hidden": 4, "folds": 2, **more}),
}
every_method = pytest.mark.parametrize("make", SMALL.values(), ids=SMALL)


def raw(n=600, seed=0):
    random = np.random.default_rng(seed)
    code = random.zipf(1.4, n) % 300
    amount = np.exp(code % 5 + random.normal(0, 0.3, n))
    rows = pd.DataFrame(
        {
            'service "code"': pd.Series(code).map("it's {}".format).mask(random.random(n) < 0.03),
            "select": code % 7,
            "金額.円": np.where(random.random(n) < 0.05, np.nan, amount),
            "paid": amount * random.uniform(0.7, 0.9, n) * (random.random(n) > 0.1),
            "balance": random.normal(0, 100, n),
            "urgent": random.random(n) < 0.2,
            "constant": 1.0,
            "empty": np.nan,
        }
    )
    return rows.assign(bad=(rows["balance"] > 120) | (amount > 70))


def train(con, method, **options):
    features = list(raw(10).columns.drop("bad"))
    return dq.train(con, "m", method, "t", target="bad", features=features, categorical=["select"], **options)


@every_method
def test_every_client_agrees_on_rows_seen_and_strange(db, tmp_path, make):
    rows = raw()
    strange = rows.head(6).assign(
        **{
            'service "code"': ["new", None, "", "it's 1", "it's 1", "it's 2"],
            "select": [99, 1, 1, None, 1, 2],
            "金額.円": [1, None, -5, np.inf, 0, 1e300],
            "paid": [1, None, 1e-300, 2, -np.inf, 1e300],
            "constant": [1, None, 1, 1, 1, 7],
            "empty": [None, None, 3, None, None, None],
        }
    )
    with dq.connect(db) as con:
        con.from_df(rows).create("t")
        con.from_df(pd.concat([strange, rows.head(150)]).assign(i=range(156))).create("later")
        method = train(con, make())
        exported = exported_scores(con, "m", "later", tmp_path)
    found = agreed_rows(
        db, "SELECT dq_score, dq_flag, m_reasons(r), dq_unseen FROM m_apply(later) r ORDER BY i"
    )
    scores = [row[0] for row in found]
    assert np.isfinite(scores).all()
    assert len(set(scores)) > 100
    assert_close(exported, scores)
    assert_close(method.decision_function(rows.head(150)).tolist(), scores[6:])
    assert found[0][3] == [name for name in ('service "code"', "select") if name in method.feature_names_in_]
    assert {reason["feature"] for row in found for reason in row[2]} <= set(rows.columns)


@every_method
def test_the_same_rows_and_seed_give_the_same_model(make):
    def graph(rows, **more):
        return make(**more).fit(rows.drop(columns="bad"), rows["bad"]).graph_

    rows = raw(300)
    assert graph(rows) == graph(rows.sample(frac=1, random_state=1))
    assert graph(rows, sample=200) == graph(rows, sample=200) != graph(rows, sample=200, seed=1)


@every_method
@pytest.mark.parametrize("columns", [["balance"], ['service "code"'], ["constant", "empty"]])
def test_one_kind_of_column_is_enough(make, columns):
    rows = raw(200)
    scores = make().fit(rows[columns], rows["bad"], features=columns).decision_function(rows)
    assert np.isfinite(scores).all()


_NUMBERS = st.one_of(st.floats(), st.sampled_from([0.0, 1.0, np.nan]), st.integers(-3, 3).map(float))


@every_method
@settings(max_examples=6)
@given(
    st.lists(st.tuples(_NUMBERS, _NUMBERS, st.sampled_from(["a", "b", "", None])), min_size=10, max_size=30)
)
def test_any_small_table_gets_finite_scores(make, cells):
    rows = pd.DataFrame(cells, columns=["x", "y", "code"]).astype({"code": "str"})
    method = make().fit(rows, np.arange(len(rows)) % 2, features=list(rows))
    assert np.isfinite(method.decision_function(rows)).all()


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (dq.Isolation(trees=0), "trees must be a whole number from 1 to 1,000, not 0"),
        (dq.Isolation(sample=0.5), "sample must be a whole number"),
        (dq.Cade(base="cauchy"), "base must be one of student, normal, marginal, uniform"),
        (dq.Cade(classifier=object()), "classifier must be .* or a classifier with predict_proba"),
        (dq.Cade(artificial=0), "artificial must be a number"),
        (dq.Mismatch(errors=["typo"]), "errors must be one of borrowed"),
        (dq.Mismatch(contamination="a few"), "contamination must be a number"),
        (dq.ForestNet(seed=None), "seed must be a whole number"),
    ],
)
def test_a_wrong_setting_is_named(method, message):
    rows = raw(100)
    with pytest.raises(SettingError, match=message):
        method.fit(rows[["paid"]], rows["bad"])


def test_too_few_rows_are_refused():
    with pytest.raises(DataError, match="has 3 rows to learn from"):
        dq.Mismatch().fit(pd.DataFrame({"x": [1.5, 2, 3]}))


@every_method
@pytest.mark.parametrize("kind", [np.int16, float])
def test_whole_settings_may_be_of_any_number_type(make, kind):
    rows = raw(200)
    plain = make(sample=150, seed=3)
    other = clone(plain).set_params(**{k: kind(v) for k, v in plain.get_params().items() if type(v) is int})
    columns = rows[["paid"]]
    plain, other = (each.fit(columns, rows["bad"]).decision_function(columns) for each in (plain, other))
    assert np.array_equal(plain, other)
