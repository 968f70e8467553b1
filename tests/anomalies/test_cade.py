import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dq_plugin as dq
from dq_plugin.graph import Graph
from dq_plugin.graph.signature import Input
from dq_plugin.methods.anomalies.ellipse import FREEDOM, Ellipse
from dq_plugin.runtime.runner import evaluate
from tests.support import agreed_rows, real_data


def clusters(*specs):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        np.vstack([random.normal(*spec[:2], (spec[2], 2)) for spec in specs]), columns=["x", "y"]
    )


@pytest.mark.parametrize(
    "method",
    [dq.Cade(), dq.Cade(base="uniform", classifier=RandomForestClassifier(max_depth=3))],
    ids=["default", "article"],
)
def test_the_articles_far_cluster_ranks_first(method):
    rows = clusters((0, 1, 5000), (5, 1, 3000), ([15, -8], 2, 100))
    scores = method.fit(rows).decision_function(rows)
    assert roc_auc_score(rows.index >= 8000, scores) > 0.99


@pytest.mark.parametrize(
    ("base", "artificial"), [("student", 1.0), ("normal", 3), ("marginal", 9000), ("uniform", 1.0)]
)
def test_the_density_integrates_to_one_and_is_the_true_one(base, artificial):
    rows = clusters((0, 1, 2500), (5, 1, 1500)) * [1, 100]
    method = dq.Cade(base=base, artificial=artificial).fit(rows)
    x, y = (each.ravel() for each in np.meshgrid(np.arange(-10, 15, 0.2), np.arange(-10, 15, 0.2)))
    mass = method.density(pd.DataFrame({"x": x, "y": y * 100})) * 0.2 * 20
    true = sum(
        share * stats.norm.pdf(x, at) * stats.norm.pdf(y, at) for share, at in ((5 / 8, 0), (3 / 8, 5))
    )
    assert mass.sum() == pytest.approx(1, abs=0.1)
    assert abs(mass - true * 0.2**2).sum() < 0.3


def test_the_density_follows_the_unit_however_small():
    rows = clusters((0, 1, 200))
    plain, tiny = (dq.Cade().fit(x).decision_function(x) for x in (rows, rows * 2.0**-700))
    np.testing.assert_allclose(tiny, plain - 2 * 700 * np.log(2), atol=1e-6)


def test_with_categories_and_nulls_the_density_gives_their_probabilities():
    random = np.random.default_rng(0)
    kind = random.choice(["a", "b"], 4000, p=[0.8, 0.2])
    x = np.where((kind == "b") & (random.random(4000) < 0.5), np.nan, random.normal(size=4000))
    method = dq.Cade(artificial=10).fit(pd.DataFrame({"kind": kind, "x": x}))
    found = method.density(pd.DataFrame({"kind": ["a", "b"], "x": np.nan}))
    assert found == pytest.approx([0, 0.1], abs=0.015)


def test_the_base_densities_are_scipys_also_with_a_number_missing():
    centre, covariance = np.array([1.0, 2, 3]), np.array([[2, 1.2, 0.3], [1.2, 1, 0.1], [0.3, 0.1, 3]])
    g = Graph([Input(name, "DOUBLE", "number", categorical=False) for name in "abc"])
    misfit = Ellipse(centre, covariance, gappy=True).misfit(g.concat(list(g.inputs.values())))
    model = g.model({"normal": misfit.normal_surprise(), "student": misfit.student_surprise()})
    found = evaluate(model, pa.table({"a": [4.0, np.nan], "b": [-1.0, -1.0], "c": [0.5, 0.5]}))
    for row, has in enumerate((slice(0, 3), slice(1, 3))):
        x, shape = np.array([4, -1, 0.5])[has], (centre[has], covariance[has, has])
        assert found["normal"][row, 0] == pytest.approx(-stats.multivariate_normal(*shape).logpdf(x))
        assert found["student"][row, 0] == pytest.approx(-stats.multivariate_t(*shape, df=FREEDOM).logpdf(x))


@pytest.mark.parametrize(
    ("base", "classifier"),
    [
        ("marginal", "forest"),
        ("uniform", "neighbours"),
        ("normal", make_pipeline(StandardScaler(), LogisticRegression())),
    ],
)
def test_any_base_and_classifier_names_the_strange_column(con, base, classifier):
    rows = clusters((0, 1, 400))
    con.from_df(rows).create("t")
    dq.train(con, "m", dq.Cade(base=base, classifier=classifier), "t")
    ((flag, reason),) = con.sql(
        "WITH n AS (SELECT 0.1 AS x, 9 AS y) SELECT dq_flag, m_reasons(r)[1] FROM m_apply(n) r"
    ).fetchall()
    assert flag
    assert (reason["feature"], reason["expected"]) == ("y", pytest.approx(rows["y"].median()))


def test_the_articles_setting_runs_in_every_client(db):
    with dq.connect(db) as con:
        con.from_df(clusters((0, 1, 200)).round(1)).create("t")
        dq.train(con, "m", dq.Cade(base="uniform", classifier="forest"), "t")
    assert len(agreed_rows(db, "SELECT dq_score, m_reasons(r) FROM m_scored r ORDER BY x, y")) == 200


def test_mean_auc_on_adbench():
    found = []
    for path in real_data("adbench").glob("*.parquet"):
        rows = pd.read_parquet(path)
        bad = rows.pop("label")
        found.append(roc_auc_score(bad, dq.Cade().fit(rows).decision_function(rows)))
    assert np.mean(found) >= 0.82
