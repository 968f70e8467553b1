"""NULL scores as the missing value that a pipeline was fitted on."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

import dq_plugin as dq
from tests.registered.models import scores

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = """
    SELECT i AS id, ['a', 'a', 'b', 'c', NULL][i % 5 + 1] AS job, ['x', NULL, NULL, 'y'][i % 4 + 1] AS sparse,
        ['p', 'p', 'q'][i % 3 + 1] AS whole, [true, true, false, NULL][i % 7 % 4 + 1] AS owns,
        nullif(i % 6, 0) AS code, (nullif(i % 6, 0) / 10)::DECIMAL(2, 1) AS rate, i % 4 AS term
    FROM range(210) AS r(i)
"""
BAD = np.random.default_rng(0).random(210) < 0.3


def fetched(con, null, table="t"):
    """Python's own objects, as a database's cursor gives them."""
    rows = con.sql(f"FROM {table} ORDER BY id")
    frame = pd.DataFrame(rows.fetchall(), columns=rows.columns, dtype=object)
    return frame.where(frame.notna(), null)


def fitted(frame, columns, *steps):
    encoding = make_column_transformer((make_pipeline(*steps), columns))
    return make_pipeline(encoding, LogisticRegression()).fit(frame, BAD)


def assert_scores(con, model, frame, table="t"):
    dq.register(con, "m", model, "t")
    np.testing.assert_allclose(scores(con, f"m_apply('{table}')"), model.predict_proba(frame)[:, 1])


@pytest.fixture(autouse=True)
def _table(con):
    con.execute(f"CREATE TABLE t AS {ROWS}")


@pytest.mark.parametrize(
    "encoder", [OneHotEncoder, partial(OrdinalEncoder, encoded_missing_value=-1), TargetEncoder]
)
@pytest.mark.parametrize(
    ("null", "imputer"),
    [
        (None, None),
        (None, {"strategy": "most_frequent"}),
        (None, {"strategy": "constant", "fill_value": 0, "missing_values": None}),
        (np.nan, None),
        (np.nan, {"strategy": "most_frequent", "add_indicator": True}),
        (pd.NA, {"strategy": "most_frequent", "missing_values": pd.NA}),
    ],
)
def test_null_is_the_missing_value_of_fitting(con, null, imputer, encoder):
    frame, columns = fetched(con, null), ["owns", "code", "rate"]
    columns += [] if imputer and "fill_value" in imputer else ["job", "sparse"]
    steps = [SimpleImputer(**imputer), encoder()] if imputer else [encoder()]
    assert_scores(con, fitted(frame, columns, *steps), frame)


def test_each_column_has_its_own_missing_value(con):
    frame = fetched(con, None).assign(job=fetched(con, np.nan).job)
    model = fitted(frame, ["job", "sparse"], SimpleImputer(strategy="constant"), OneHotEncoder())
    assert_scores(con, model, frame)


@pytest.mark.parametrize("null", [None, np.nan])
def test_text_that_was_never_missing_is_like_the_other_text(con, null):
    steps = SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    # pandas keeps None among booleans, whatever it does with text.
    owns = fetched(con, None).owns
    model = fitted(fetched(con, null).assign(owns=owns), ["job", "whole", "owns"], *steps)
    con.execute("CREATE TABLE later AS SELECT * REPLACE (nullif(whole, 'q') AS whole) FROM t")
    assert_scores(con, model, fetched(con, null, "later").assign(owns=owns), "later")


def test_nullable_types_of_pandas(con):
    frame = con.sql("FROM t").df().convert_dtypes()
    assert_scores(con, fitted(frame, ["owns", "code"], OneHotEncoder()), frame)
    assert_scores(con, fitted(frame, ["term"], SimpleImputer(strategy="constant"), OneHotEncoder()), frame)


@pytest.mark.parametrize("imputers", [[], [SimpleImputer(strategy="most_frequent", add_indicator=True)]])
def test_a_model_that_tells_none_from_nan_is_refused(con, imputers):
    frame = pd.concat([fetched(con, None)[:100], fetched(con, np.nan)[100:]])
    with pytest.raises(dq.DqError, match='tells None from NaN in "job"'):
        dq.register(con, "m", fitted(frame, ["job"], *imputers, OneHotEncoder()), "t")


def test_a_null_is_unseen_unless_the_rows_or_the_model_had_one(con):
    columns = make_column_transformer(
        (SimpleImputer(), ["id", "code"]),
        (SimpleImputer(add_indicator=True), ["rate"]),
        (make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder()), ["whole"]),
        (OneHotEncoder(), ["job"]),
    )
    model = make_pipeline(columns, LogisticRegression()).fit(con.sql("FROM t").df(), BAD)
    con.execute("CREATE TABLE blank AS SELECT nullif(COLUMNS(*), COLUMNS(*)) FROM t LIMIT 1")
    for where, unseen in [(None, ["id", "whole"]), ("rate > 0 AND job > ''", ["id", "whole", "code"])]:
        dq.register(con, "m", model, "t", where=where)
        assert con.sql("SELECT dq_unseen FROM m_apply('blank')").fetchall() == [(unseen,)]
