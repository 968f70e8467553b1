import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import dq_plugin as dq
from benchmarks import planted
from dq_plugin.methods.anomalies import pairs
from dq_plugin.methods.anomalies.wild import beyond
from tests.support import agreed_rows, real_data


def claims(n, codes=40, seed=0):
    """Synthetic claims. A code has one speciality and a price, and a tenth of them are not paid."""
    random = np.random.default_rng(seed)
    code, units = random.integers(codes, size=n), 1 + random.poisson(2, n)
    billed = np.geomspace(20, 20_000, codes)[code] * units * random.lognormal(0, 0.1, n)
    return pd.DataFrame(
        {
            "code": [f"c{each}" for each in code],
            "speciality": [f"s{each % 8}" for each in code],
            "units": units.astype(float),
            "billed": billed.round(2),
            "paid": (billed * random.uniform(0.6, 0.8, n) * (random.random(n) > 0.1)).round(2),
        }
    )


@pytest.fixture(scope="module")
def trained():
    with dq.connect() as con:
        con.from_df(claims(4000)).create("claims")
        dq.train(con, "m", dq.Mismatch(), "claims")
        yield con


def judge(con, **changes):
    """The flag and reasons of an ordinary claim for code c20, with some cells changed."""
    row = {"code": "c20", "speciality": "s4", "units": 3.0, "billed": 2070.0, "paid": 1450.0} | changes
    con.register("one", pd.DataFrame([row]))
    return con.sql("SELECT dq_flag, m_reasons(r) FROM m_apply(one) r").fetchall()[0]


@pytest.mark.parametrize("changes", [{}, {"paid": 0.0}, {"units": 6.0, "billed": 4140.0, "paid": 2900.0}])
def test_claims_that_fit_pass(trained, changes):
    assert not judge(trained, **changes)[0]


@pytest.mark.parametrize(
    ("changes", "blamed"),
    [
        ({"billed": 20_700.0}, {"billed"}),
        ({"paid": 14.5}, {"paid"}),
        ({"paid": -1450.0}, {"paid"}),
        ({"units": 30.0}, {"units"}),
        ({"billed": None}, {"billed"}),
        ({"code": "c4"}, {"code"}),
        ({"code": "c2O"}, {"code"}),
        ({"speciality": "s5"}, {"speciality", "code"}),
        ({"billed": 1450.0, "paid": 2070.0}, {"billed", "paid"}),
        ({"billed": 20_700.0, "paid": 14_500.0}, {"billed", "paid", "code", "units"}),
    ],
)
def test_each_kind_of_error_is_flagged_and_blamed(trained, changes, blamed):
    flag, reasons = judge(trained, **changes)
    assert flag
    assert reasons[0]["feature"] in blamed


def test_reasons_say_what_was_expected(trained):
    ((median,),) = trained.sql("SELECT median(billed) FROM claims WHERE code = 'c20'").fetchall()
    assert (
        judge(trained, billed=84_210.0)[1][0]["note"]
        == f"billed 84,210; typical for code c20 is {median:,.0f}"
    )
    notes = [reason["note"] for reason in judge(trained, speciality="s5")[1]]
    assert "speciality s5; unusual for code c20" in notes
    paid = next(each for each in judge(trained, paid=2400.0)[1] if each["feature"] == "paid")
    assert "typical for billed 2070" in paid["note"]
    assert paid["expected"] == pytest.approx(0.7 * 2070, rel=0.1)


def test_a_row_does_not_vouch_for_itself():
    rows = claims(2000)[["code", "speciality"]]
    rows.loc[0] = ["c20", "s5"]
    method = dq.Mismatch(trees=50, contamination=0).fit(rows)
    seen, never_seen = method.decision_function(pd.DataFrame({"code": "c20", "speciality": ["s5", "s6"]}))
    assert seen == pytest.approx(never_seen, abs=0.5)
    assert seen > method.decision_function(rows[1:]).max() + 2


def test_a_lone_row_does_vouch_for_later_ones(db):
    rows = claims(2000)
    rows.loc[0] = ["c20", "s5", 3, 2070, 1450]
    with dq.connect(db) as con:
        con.from_df(rows).create("t")
        con.execute(
            "CREATE TABLE two AS SELECT * REPLACE (billed + i AS billed) FROM (FROM t LIMIT 1), range(2) r(i)"
        )
        dq.train(con, "m", dq.Mismatch(trees=50), "t")
    (itself,), (later,) = agreed_rows(db, "SELECT dq_score FROM m_apply(two) ORDER BY billed")
    assert itself > later + 2


def test_one_of_two_rows_of_a_code_does_not_set_its_price():
    rows = claims(3000, codes=600)
    rows.loc[:1, ["code", "speciality", "units", "billed", "paid"]] = [
        ["rare", "s1", 3, 200, 140],
        ["rare", "s1", 3, 20_000, 140],
    ]
    method = dq.Mismatch(trees=50).fit(rows)
    right, wrong = method.decision_function(rows.head(2))
    assert wrong > max(right + 1, method.threshold_)


def test_codes_outside_the_sample_get_their_counts_and_medians_from_all_rows():
    rows = claims(40_000, codes=2000)
    method = dq.Mismatch(sample=3000, trees=60).fit(rows)
    later = claims(4000, codes=2000, seed=1)
    later.loc[:39, ["billed", "paid"]] *= 10
    later.loc[40:79, "speciality"] = [f"s{(int(each[1]) + 1) % 8}" for each in later["speciality"][40:80]]
    assert method.figures_["sampled_rows"] == 3000
    assert average_precision_score(later.index < 80, method.decision_function(later)) > 0.95


def test_wild_values_rank_first_though_many_training_rows_have_them():
    rows = (
        claims(4000)
        .drop(columns=["units", "paid"])
        .assign(billed=lambda x: x["billed"] / claims(4000)["units"])
    )
    rows.loc[:19, "billed"] *= -1
    scores = dq.Mismatch(trees=60).fit(rows).decision_function(rows)
    assert scores[:20].min() > scores[20:].max()


def test_numbers_alone():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"t": random.normal(0, 10, 3000), "noise": random.normal(size=3000)})
    rows["line"] = 100 - 2 * rows["t"] + random.normal(0, 0.3, 3000)
    rows.loc[:29, "line"] += random.choice([-8, 8], 30)
    assert (
        average_precision_score(rows.index < 30, dq.Mismatch(trees=60).fit(rows).decision_function(rows))
        > 0.9
    )


def test_a_wide_table_gets_a_bounded_model_that_still_watches_every_column():
    random = np.random.default_rng(0)
    codes = random.integers(12, size=(1500, 25))
    rows = pd.DataFrame(np.hstack([codes, codes // 2])).astype(str).radd("v").add_prefix("c")
    numbers = np.exp(random.normal(size=(1500, 1)) + random.normal(0, 0.1, (1500, 40)))
    rows = rows.join(pd.DataFrame(numbers).add_prefix("x"))
    method = dq.Mismatch(trees=40).fit(rows)
    spoilt = rows.head(65).copy()
    for i in range(25):
        spoilt.loc[i, f"c{25 + i}"] = f"v{(codes[i, i] // 2 + 1) % 6}"
    for i in range(40):
        spoilt.loc[25 + i, f"x{i}"] *= 10
    assert method.decision_function(spoilt).min() > np.quantile(method.decision_function(rows), 0.98)
    assert len(method.graph_) < 300_000


def test_values_past_the_limit_on_combinations_are_not_suspected(monkeypatch):
    monkeypatch.setattr(pairs, "_MAX_CELLS", 20)
    rows = claims(3000)[["code", "speciality"]]
    method = dq.Mismatch(trees=50).fit(rows)
    wrong = rows[rows["code"] == rows["code"].mode()[0]].assign(
        speciality=lambda x: "s" + str((int(x["code"].iloc[0][1:]) + 1) % 8)
    )
    assert method.decision_function(wrong).min() > method.decision_function(rows).max() + 1


def test_planted_errors_in_real_inpatient_charges(con):
    con.read_parquet(str(real_data("medical/inpatient_planted.parquet"))).create("t")
    dq.train(con, "m", dq.Mismatch(), "t", exclude=["planted", "planted_column"], where="id % 10 < 7")
    rows = con.sql("SELECT *, m_reasons(r)[1].feature AS blamed FROM m_scored r").df()
    for _, part in rows.groupby(rows["id"] % 10 < 7):
        assert roc_auc_score(part["planted"], part["dq_score"]) > 0.95
        assert average_precision_score(part["planted"], part["dq_score"]) > 0.8
    amounts = rows[rows["dq_flag"] & rows["planted_column"].str.endswith(("charges", "payments"))]
    assert len(amounts) > 90
    assert (amounts["blamed"] == amounts["planted_column"]).mean() > 0.9


@pytest.mark.parametrize(("column", "value"), [("discharged", 3650), ("paid", 9_999_999)])
def test_a_few_wild_values_do_not_become_the_norm(column, value):
    rows, wild = planted.with_wild_values(planted.synthetic_stays(3000, 0), column, value, 20, 0)
    assert dq.Mismatch(trees=50).fit(rows).predict(rows)[wild].mean() >= 0.95


def test_a_rare_and_dear_code_is_not_wild():
    rows = claims(3000)
    rows.loc[:19, ["code", "speciality"]] = ["transplant", "s1"]
    rows.loc[:19, "billed"] = rows["units"][:20] * np.random.default_rng(0).lognormal(16, 0.1, 20)
    rows.loc[:19, "paid"] = rows["billed"][:20] * 0.7
    assert dq.Mismatch(trees=50).fit(rows).figures_["wild_rows"] == 0


@pytest.mark.parametrize("draw", ["normal", "exponential", "laplace", "logistic"])
def test_honest_tails_seldom_have_wild_values_and_a_far_group_always_is(draw):
    values = getattr(np.random.default_rng(0), draw)(size=(2000, 200))
    assert beyond(values, 0.03, np.zeros(200)).any(axis=0).mean() <= 0.05
    values[:50] = values.max(axis=0) + 5
    assert (beyond(values, 0.03, np.zeros(200))[:50] == 1).all()


def test_rare_flags_and_counts_do_not_crowd_out_errors(con):
    rows, wild = planted.with_wild_values(planted.synthetic_appointments(4000, 0), "age", 400, 10, 0)
    con.from_df(rows.assign(wild=wild)).create("t")
    dq.train(con, "m", dq.Mismatch(trees=50), "t", exclude=["wild"])
    top = con.sql(
        "SELECT wild, m_reasons(r)[1].note AS note FROM (FROM m_scored ORDER BY dq_score DESC LIMIT 30) r"
    ).df()
    assert top["wild"].sum() == 10
    assert not top["note"].str.match(r"(alcoholism|stroke|diabetes|handicaps) 1; typical").any()


def test_a_reason_never_cites_a_null_as_its_context(con):
    rows = planted.synthetic_stays(2000, 0)
    rows["theatre"] = rows["procedure"].str[-1].radd("t")
    con.from_df(rows).create("t")
    dq.train(con, "m", dq.Mismatch(trees=5), "t")

    def notes(changes, condition):
        rows = f"SELECT * REPLACE ({changes}) FROM t WHERE {condition} LIMIT 100"
        found = con.sql(f"SELECT unnest(m_reasons(r)).note AS note FROM ({rows}) r").df()["note"]
        assert not found.str.contains(r"for \w+ NULL").any()
        return found

    for condition, context in (("procedure IS NOT NULL", "procedure p"), ("procedure IS NULL", "ward w")):
        assert (
            notes("paid * 1000 AS paid", condition).str.match(f"paid .* typical for {context}").sum() == 100
        )
    assert (
        notes("NULL AS theatre", "procedure > ''").str.match("theatre NULL; unusual for procedure").sum() > 90
    )


def test_a_wild_value_does_not_taint_the_other_row_of_its_rare_code():
    random, n = np.random.default_rng(0), 2000
    ward, procedure = random.integers(3, size=n), random.integers(30, size=n)
    days = random.lognormal(ward + procedure / 20, 0.3)
    rows = pd.DataFrame({"ward": [f"w{x}" for x in ward], "procedure": [f"p{x}" for x in procedure]})
    rows["days"] = days
    rows.loc[[0, 1]] = [["w0", "rare", 2.0], ["w0", "rare", 3e6]]
    assert dq.Mismatch(trees=30).fit(rows).predict(rows[:2]).tolist() == [0, 1]
