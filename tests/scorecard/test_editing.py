"""Groups, refits, and what a card makes of its columns unasked: order, codes and protected names."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import dq_plugin as dq
from dq_plugin.cli.commands import app
from tests.scorecard.cards import card, create_counted, create_drawn, scored, train

N = 5000
YEARS = ["< 1 year", "1 year", "2 years", "3 years", "9 years", "10+ years"]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    db = tmp_path_factory.mktemp("editing") / "first.duckdb"
    random = np.random.default_rng(0)
    years, purpose, late = random.integers(0, 7, N), random.integers(0, 5, N), random.poisson(1, N)
    income, sex, owner = random.normal(size=N), random.random(N) < 0.5, random.random(N) < 0.5
    coded = random.random(N) < 0.05
    logit = -1 - 0.2 * years + 0.3 * purpose + np.where(coded, -1, late / 2) - income / 2 + sex - owner
    with dq.connect(db) as con:
        create_drawn(
            con,
            logit,
            years=np.array([*YEARS, "retired"])[years],
            purpose=np.where(
                np.arange(N) < 5, "moon", np.array(["car", "boat", "house", "trip", "debt"])[purpose]
            ),
            late=np.where(coded, random.choice([-7, 98], N), late),
            income=income.astype(np.float32),
            savings=income + random.normal(size=N),
            SEX=sex,
            owner=owner,
            noise=random.random(N),
        )
        return db, train(con, raw=["savings"], keep=["savings"])


def bins(model):
    return model.tables_["scorecard"].groupby("feature")["bin"].agg(set).to_dict()


def test_levels_in_words_keep_their_order_and_others_stand_apart(first):
    found = first[1].tables_["scorecard"].query("feature == 'years' and kind == 'categories'")["categories"]
    assert [level for group in found for level in group] == [*YEARS, "retired"]
    assert list(found.iloc[-1]) == ["retired"]


def test_codes_get_bins_of_their_own_and_the_summary_says_so(first):
    assert {"-7 (special)", "98 (special)"} < bins(first[1])["late"]
    assert "Special values found in late: -7, 98." in first[1].summary_


def test_empty_settings_turn_both_off(con):
    create_counted(con, {0: (300, 30), 1: (200, 40), 2: (100, 40), 98: (50, 50)})
    assert "special" not in set(train(con, special={"x": []}).tables_["scorecard"]["kind"])
    con.execute("CREATE VIEW worded AS SELECT (x * 2 % 3) || ' years' AS x, bad FROM t")
    train(con, table="worded", order={"x": []})
    assert list(card(con))[:3] == ["0 years", "2 years", "1 years"]


def test_a_protected_column_is_used_only_on_request(first):
    db, model = first
    assert model.left_out_["SEX"].startswith("a protected characteristic")
    with dq.connect(db) as con:
        rows = con.sql("SELECT SEX, owner, bad FROM t").df()
    for asked in (
        dq.Scorecard(keep="sex").fit(rows[["SEX", "owner"]], rows["bad"]),
        dq.Scorecard().fit(rows, rows["bad"], features=["SEX"]),
    ):
        assert "SEX" in asked.feature_names_in_
        assert "SEX" in asked.figures_["notes"][0]


def test_a_refit_with_no_edit_gives_the_same_card(first):
    db, model = first
    with dq.connect(db) as con:
        again = dq.train(con, "again", dq.Scorecard(keep="savings", bins_from=("m", 1)), "t", target="bad")
    before, after = (
        x.tables_["scorecard"].set_index(["feature", "bin"]).sort_index() for x in (model, again)
    )
    pd.testing.assert_frame_equal(before, after)
    assert again.left_out_ == model.left_out_


def test_a_code_that_is_new_at_a_refit_gets_a_bin_unless_the_search_is_off(con):
    create_counted(con, {0: (300, 30), 1: (200, 40), 2: (100, 40), 3: (50, 50), None: (90, 10)})
    con.execute("CREATE VIEW coded AS SELECT coalesce(x, 9999) AS x, bad FROM t")
    for special, new in [(None, {"9999 (special)"}), ([], set())]:
        before = bins(train(con, special=special))["x"]
        for _ in range(2):
            assert bins(train(con, table="coded", bins_from="m"))["x"] == before | new


def test_a_raw_value_is_held_within_its_training_range_and_reported(con):
    create_counted(con, {0.37: (300, 30), 1: (200, 40), 2: (100, 40), 3.14: (50, 50), -7: (90, 10)})
    train(con, raw=["x"])
    raw = card(con)["(any value)"]
    assert (raw["lower"], raw["upper"]) == (0.3, 3.2)
    for x, held in [(9999, 3.2), (-5, 0.3), (3.14, 3.14)]:
        assert scored(con, x, "dq_points") == pytest.approx(raw["points"] + raw["points_per_unit"] * held)
    assert [scored(con, x, "dq_unseen") for x in (9999, -5, 3.14, -7)] == [["x"], ["x"], [], []]


def test_categories_without_an_order_have_no_trend(first):
    trends = first[1].tables_["coefficients"].set_index("feature")["trend"]
    assert pd.isna(trends["purpose"])
    assert trends["years"] == "descending"


def test_an_edit_on_other_rows_changes_no_other_bins(first):
    db, model = first
    groups = '{"purpose": [["car", "debt"], ["boat", "yacht"]]}'
    settings = ["bins_from=m", f"groups={groups}", 'raw=["savings"]', "keep=savings"]
    command = f"train {db} edited --method scorecard --table t --target bad --where noise<0.6".split()
    done = CliRunner().invoke(app, [*command, *(f"--set={each}" for each in settings)])
    assert "m version 1, except for purpose." in done.output
    assert "'yacht', which no training row holds" in done.output
    with dq.connect(db) as con:
        found = dict(con.sql("SELECT feature, list(bin) FROM edited_scorecard GROUP BY 1").fetchall())
        given = con.sql("SELECT n FROM edited_scorecard WHERE bin = 'car, debt'").fetchall()
        assert (
            given
            == con.sql("SELECT count(*) FROM t WHERE noise < 0.6 AND purpose IN ('car', 'debt')").fetchall()
        )
    assert {"boat, yacht", "house", "trip"} < {x.removesuffix(", moon") for x in found.pop("purpose")}
    assert {name: set(each) for name, each in found.items()} == {
        name: each for name, each in bins(model).items() if name != "purpose"
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": {"purpose": ["car", "boat"]}}, "groups must be lists of levels"),
        ({"groups": {"purpose": [["car"], ["car", "boat"]]}}, "'car' twice"),
        ({"groups": {"income": [[1]]}}, "holds numbers"),
        ({"groups": {"years": [YEARS]}, "order": {"years": YEARS}}, "both an order and groups"),
        ({"bins_from": ("m", 9)}, "has no version 9"),
        ({"bins_from": 3}, "bins_from must be"),
        ({"bins_from": "m", "categorical": ["late"]}, "cannot take those bins"),
        ({"pairs": -1}, "pairs must be"),
    ],
)
def test_settings_that_cannot_hold_are_refused(first, settings, message):
    with dq.connect(first[0]) as con, pytest.raises(dq.DqError, match=message):
        train(con, **settings)
