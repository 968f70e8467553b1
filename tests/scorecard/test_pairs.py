"""Two-way tables: which are kept, and that the card still says exactly what the model does."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import dq_plugin as dq
from dq_plugin.methods.scorecard.smoothing import SmoothTable
from tests.scorecard.cards import create_drawn, train
from tests.support import agreed_rows, assert_close, exported_scores

N = 4000


def create_crossed(con, strength=1.0):
    """`x` matters alone, and in a way that depends on `kind`. Two flags matter only together."""
    random = np.random.default_rng(0)
    x, kind = random.normal(size=N), random.choice(["a", "b", "c"], N)
    left, right = random.random((2, N)) < 0.5
    logit = -1 + 0.7 * x + strength * (np.where(kind == "a", -x, x / 2) + np.where(left ^ right, 0.7, -0.7))
    x = np.where(random.random(N) < 0.05, np.nan, x)
    create_drawn(con, logit, x=x, kind=kind, left=left, right=right, noise=random.random(N))


@pytest.fixture(scope="module")
def crossed(tmp_path_factory):
    db = tmp_path_factory.mktemp("pairs") / "crossed.duckdb"
    with dq.connect(db) as con:
        create_crossed(con)
        model = train(con, pairs=5)
        con.execute(
            """CREATE TABLE new AS SELECT row_number() OVER () AS i, * FROM
            (VALUES (-9e0), (-0.3), (0.4), (2), ('inf'), (NULL)) AS a(x),
            (VALUES ('a'), ('b'), ('z'), (NULL)) AS b(kind),
            (VALUES (true), (false), (NULL)) AS c("left"), (VALUES (true), (false)) AS d("right")"""
        )
    return db, model


def holds(line, value, side=""):
    """Whether a bin of the card, or a band of a pair, takes this value."""
    kind = line[f"kind{side}"]
    if pd.isna(value) or value == "z":
        return kind == ("unseen" if value == "z" else "missing")
    if kind == "interval":
        return line[f"lower{side}"] <= min(value, 1e300) < line[f"upper{side}"]
    return kind == "categories" and str(value).lower() in line[f"categories{side}"]


def read_off(model):
    """A function that adds up a row's points by reading the two tables, as a person would."""
    bins = model.tables_["scorecard"].query("kind != 'pair'").to_dict("records")
    cells = model.tables_["pairs"].to_dict("records")
    return lambda row: (
        sum(x["points"] for x in bins if holds(x, row[x["feature"]]))
        + sum(x["points"] for x in cells if all(holds(x, row[x[f"feature{i}"]], i) for i in ("_1", "_2")))
    )


def test_the_planted_pairs_are_kept_and_no_others(crossed):
    _, model = crossed
    assert set(map(tuple, model.tables_["pairs"][["feature_1", "feature_2"]].values)) == {
        ("x", "kind"),
        ("left", "right"),
    }
    assert set(model.left_out_) == {"bad", "noise"}


def test_the_card_lists_every_cell_with_its_rows(crossed):
    card, cells = (crossed[1].tables_[key] for key in ("scorecard", "pairs"))
    assert (card.groupby("feature")["n"].sum() == N).all()
    assert card.query("kind == 'pair'")["points"].tolist() == cells["points"].tolist()
    assert (cells.query("n < 20")["points"] <= 0).all()


def test_points_and_reasons_can_be_read_off_the_tables_in_every_engine(crossed, tmp_path):
    db, model = crossed
    found = agreed_rows(db, "SELECT dq_points, m_reasons(n), dq_score FROM m_apply(new) n ORDER BY i")
    with dq.connect(db) as con:
        rows = con.sql("FROM new ORDER BY i").to_arrow_table().to_pylist()
        assert_close(exported_scores(con, "m", "new", tmp_path), [score for *_, score in found])
    points = read_off(model)
    assert_close([x for x, *_ in found], [points(row) for row in rows])

    edges = {*model.tables_["pairs"]["lower_1"].dropna(), *model.tables_["scorecard"]["lower"].dropna()}
    values = {"x": [*edges, None], "kind": "abc", "left": [True, False], "right": [True, False]}
    for row, (own, reasons, _) in list(zip(rows, found, strict=True))[::5]:
        gains = {name: max(points(row | {name: x}) for x in each) - own for name, each in values.items()}
        expected = sorted((gain for gain in gains.values() if gain > 1e-9), reverse=True)[:3]
        assert_close([each["effect"] for each in reasons], expected)
        assert_close([gains[each["feature"]] for each in reasons], expected)


def test_a_refit_with_no_edit_gives_the_same_pairs(crossed):
    db, model = crossed
    with dq.connect(db) as con:
        again = dq.train(con, "again", dq.Scorecard(pairs=5, bins_from="m"), "t", target="bad")
    pd.testing.assert_frame_equal(again.tables_["pairs"], model.tables_["pairs"])


def test_an_additive_risk_gets_no_pair_however_heavy_the_weights(con):
    create_crossed(con, strength=0)
    model = train(con, pairs=5, weight="1000")
    assert "pairs" not in model.tables_
    assert "No pair helps" in model.summary_


def test_a_feature_with_a_trend_is_in_no_pair(con):
    create_crossed(con)
    assert set(train(con, pairs=5, trend={"x": "ascending"}).tables_["pairs"]["feature_1"]) == {"left"}


def test_a_table_is_the_mode_of_its_posterior():
    random = np.random.default_rng(0)
    cells, logit, weights = random.integers(0, 6, 600), random.normal(size=600), random.random(600)
    bad = random.random(600) < 0.1 + cells / 8
    prior = 0.6 ** abs(np.arange(6)[:, None] - np.arange(6))

    def loss(values):
        fit = weights @ np.logaddexp(0, np.where(bad, -1, 1) * (logit + values[cells]))
        return fit + values @ np.linalg.solve(prior, values) / 2

    found = SmoothTable(cells, prior).fit(logit, bad, weights, 8)
    np.testing.assert_allclose(found, minimize(loss, np.zeros(6)).x, atol=1e-4)
