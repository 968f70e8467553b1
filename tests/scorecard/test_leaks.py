"""Columns that were filled in after the outcome stop training, and honest strong ones do not."""

import re
import shlex

import numpy as np
import pytest

import dq_plugin as dq
from dq_plugin.cli.common import column_list
from tests.scorecard.cards import create_counted, create_drawn, train
from tests.support import real_data

A, U = np.random.default_rng(3).normal(size=6000), np.random.default_rng(4).random(6000)

LEAKS = {
    "penalty": "CASE WHEN bad AND u < 0.25 THEN 1 + a * a ELSE 0 END",
    "waived": "CASE WHEN u < 0.002 OR bad AND u < 0.3 THEN 1 ELSE 0 END",
    "blanked": "CASE WHEN NOT (bad AND u > 0.8) THEN a END",
    "filled": "CASE WHEN bad AND u > 0.8 THEN a END",
    "marker": "CASE WHEN bad AND u < 0.25 THEN 0 ELSE a END",
    "desk, or agency": "CASE WHEN bad AND u < 0.3 THEN 'agency ' || floor(u * 30) ELSE 'branch' END",
    "prepaid": "NOT bad AND u < 0.2",
    "recovered": "bad::INT * (1 + a * a)",
}


def advised(error):
    return column_list(shlex.split(re.search("--exclude (.*)", str(error.value))[1]))


@pytest.mark.parametrize("weight", [None, "CASE WHEN bad THEN 1 ELSE 3 END"])
def test_every_leak_is_named_at_once_and_the_advice_works(con, weight):
    create_drawn(con, A - 2, a=A, u=U)
    leaks = ", ".join(f'{sql} AS "{name}"' for name, sql in LEAKS.items())
    con.execute(f"CREATE OR REPLACE TABLE t AS SELECT a, bad, {leaks} FROM t")
    with pytest.raises(dq.DqError, match='"recovered" alone has a Gini') as error:
        train(con, weight=weight)
    assert advised(error) == list(LEAKS)
    assert con.sql("FROM dq_models").fetchall() == []
    model = dq.train(con, "m", dq.Scorecard(), "t", target="bad", exclude=advised(error))
    assert model.feature_names_in_.tolist() == ["a"]


def test_a_target_that_misses_some_bads_hides_no_leak(con):
    create_drawn(con, A - 2, a=A, u=U)
    leaks = ", ".join(f"{LEAKS[name]} AS {name}" for name in ("penalty", "filled", "recovered"))
    con.execute(f"CREATE OR REPLACE TABLE t AS SELECT a, bad AND hash(a) % 7 > 0 AS bad, {leaks} FROM t")
    with pytest.raises(dq.DqError, match="filled in after") as error:
        train(con)
    assert advised(error) == ["penalty", "filled", "recovered"]


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({1: (2000, 300), 2: (3, 247)}, r"250 rows in \[2, inf\), of which 247 are bad"),
        ({1: (300, 50), None: (0, 210)}, "210 rows where it is missing, of which 210 are bad"),
        ({"a": (5000, 60), "b": (0, 40)}, "40 rows in b, of which 40 are bad"),
        ({1: (4000, 400), 2: (30, 170), 3: (0, 300)}, r"300 rows in \[3, inf\), of which 300 are bad"),
        ({1: (300, 2000), 2: (250, 1)}, r"251 rows in \[2, inf\), of which 250 are good"),
    ],
)
def test_a_pure_region_stops_training_unless_its_column_is_named(con, counts, message):
    create_counted(con, counts)
    with pytest.raises(dq.DqError, match=message):
        train(con)
    train(con, **({"keep": ["x"]} if 1 in counts else {"features": ["x"]}))


@pytest.mark.parametrize(
    "counts",
    [
        {1: (4000, 600), 2: (50, 450)},
        {1: (4000, 1000), 2: (0, 60)},
        {1: (3000, 15), 2: (3000, 900)},
        {1: (3000, 0), 2: (3000, 30)},
        {1: (10, 990), 2: (100, 900)},
    ],
)
def test_an_honest_segment_trains(con, counts):
    create_counted(con, counts)
    train(con)


@pytest.mark.parametrize("logit", [2 * A, 3 * A, 2.5 * A - 2, 3 * A - 6])
def test_a_strong_predictor_whose_tails_become_pure_gradually_trains(con, logit):
    create_drawn(con, logit, a=A)
    assert train(con).figures_["train_gini"] > 0.65


@pytest.mark.parametrize("target", ["loan_status LIKE '%Charged Off'", "loan_status = 'Charged Off'"])
def test_on_lending_club_the_advice_gives_an_honest_model(con, target):
    con.read_parquet(str(real_data("loans/lending_club.parquet"))).create("t")
    with pytest.raises(dq.DqError) as error:
        dq.train(con, "m", dq.Scorecard(), "t", target=target)
    columns = con.table("t").columns
    later = set(columns[columns.index("total_pymnt") :]) - {"last_pymnt_d", "loan_status"}
    assert set(advised(error)) == later
    dq.train(con, "m", dq.Scorecard(), "t", target=target, exclude=advised(error))
    blank = "SELECT n, woe FROM m_scorecard WHERE feature = 'annual_inc' AND kind = 'missing'"
    assert con.sql(blank).fetchall() == [(4, 0)]
