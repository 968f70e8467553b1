"""The validation document, on synthetic loans."""

import html
import re
import shutil

import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import dq_plugin as dq
from dq_plugin.cli.commands import app
from dq_plugin.reporting.validation.results import fall_status, p_cell
from tests.reporting.conftest import MARKUP
from tests.reporting.pages import inspected, words, written
from tests.support import load_fixture

pytestmark = pytest.mark.xdist_group("validation")
EARLY = "issued < '2025-01-01' AND split = 'train'"
LEARN = {"target": "bad", "features": ["grade", "purpose", "late_payments"]}
GRADES = {"prime": 0.06, MARKUP: 0.15, "weak": 0.999, "empty": 1}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("validation") / "bank.duckdb"
    with dq.connect(path) as con:
        load_fixture(con, "loans")
        con.execute("""
            CREATE OR REPLACE TABLE loans AS SELECT
                * EXCLUDE (defaulted) REPLACE (if(loan_id % 499 = 0, 'SECRET-purpose', purpose) AS purpose),
                CASE WHEN issued < '2025-10-01' THEN defaulted END AS bad,
                'SECRET-' || loan_id AS borrower,
                'SECRET-' || loan_id % 3 AS broker
            FROM loans
        """)
        dq.train(con, "card", dq.Scorecard(), "loans", where=EARLY, **LEARN)
        dq.calibrate(con, "card", grades=GRADES)
        early = con.sql(f"FROM loans WHERE {EARLY}").df()
        fitted = LogisticRegression().fit(early[["age", "late_payments"]], early.bad.astype(bool))
        dq.register(con, MARKUP, fitted, "loans", target="bad", where="issued < '2025-04-01'")
        dq.register(con, "unfiltered", fitted, "loans", target="bad")
        dq.register(con, "aimless", fitted, "loans")
    return path


@pytest.fixture
def con(built, tmp_path):
    with dq.connect(shutil.copy(built, tmp_path / "bank.duckdb")) as connection:
        yield connection


def summary(page):
    """Each test's status and sentence."""
    table = page.partition('id="chapter-1"')[0]
    found = re.findall(r"<th>(.*?)</th><td><span.*?>(.*?)</span></td><td>(.*?)</td>", table)
    return {test: (status, " ".join(html.unescape(text).split())) for test, status, text in found}


def statuses(page):
    return {test: status for test, (status, _) in summary(page).items()}


def test_the_tests_use_the_later_loans_that_have_an_outcome(con, tmp_path):
    page = written(con, tmp_path, model="card", challenger=MARKUP, time="issued", group="age < 28")
    found, rows = summary(page), con.sql("FROM card_scored").df()
    later = rows[rows.issued >= "2025-01-01"]
    judged = later.dropna(subset="bad").astype({"bad": bool})
    assert f"{len(judged):,} out-of-time rows" in found["Test sample"][1]
    assert found["Outcomes"][0] == "attention"
    assert f"{len(later) - len(judged):,} with no outcome yet" in found["Outcomes"][1]
    assert f"AUC is {roc_auc_score(judged.bad, judged.dq_score):.3f}" in found["Score AUC"][1]
    jeffreys = stats.beta.cdf(judged.dq_score.mean(), judged.bad.sum() + 0.5, (~judged.bad).sum() + 0.5)
    assert f"p = {jeffreys:.3f}" in found["Overall level (Jeffreys)"][1]
    assert f"on {len(later):,} out-of-time rows" in found["Score distribution"][1]
    assert f"on {(judged.issued >= '2025-04-01').sum():,} rows that neither" in found["Challenger"][1]
    approved = 1 - later.groupby(later.age < 28).dq_flag.mean()
    assert f"({approved.min() / approved.max():.3f})" in found["Adverse impact"][1]
    assert "not tested" not in statuses(page).values()
    assert "Held-out" in words(page)
    assert "SECRET" not in page
    for seen in inspected(tmp_path):
        assert (seen["overflow"], seen["scrolling"], seen["blank"], seen["foreign"]) == (0, 0, 0, 0)


def test_a_model_that_has_gone_wrong_fails(con, tmp_path):
    con.execute("""
        UPDATE loans
        SET bad = loan_id % 5 < 2, grade = if(age < 28, 'F', 'A'), late_payments = 3 * (age < 28)::INT
        WHERE issued >= '2025-01-01'
    """)
    found = statuses(written(con, tmp_path, model="card", time="issued", group="age < 28"))
    sound = {test for test, status in found.items() if status != "fail"}
    assert sound <= {
        "Test sample",
        "Training rows",
        "Terms (in-sample)",
        "Challenger",
        "Concentration in grades",
    }


@pytest.mark.parametrize("model", ["unfiltered", "card"])
def test_development_rows_never_pass_for_a_test(con, tmp_path, model):
    con.execute(f"UPDATE loans SET bad = NULL WHERE ({EARLY}) IS NOT true AND {model == 'card'}")
    page = written(con, tmp_path, model=model, challenger=MARKUP, time="issued", group="home_owner")
    found = statuses(page)
    assert found.pop("Test sample") == "fail"
    tested = {test for test, status in found.items() if status != "not tested" and "raining rows" not in test}
    needing_no_outcome = {
        "Terms (in-sample)",
        "Score distribution",
        "Inputs",
        "Scores by month",
        "Adverse impact",
    }
    assert tested == (needing_no_outcome if model == "card" else set())
    assert "Backtest on the development rows" in words(page)


def test_what_flatters_a_model_is_said(con, tmp_path):
    con.execute("UPDATE loans SET split = 'test' WHERE loan_id % 50 = 1")
    found = summary(written(con, tmp_path, model="card", challenger="unfiltered"))
    assert found["Training rows"][0] == found["Test sample"][0] == "attention"
    assert found["Challenger"][0] == found["By period"][0] == found["Fairness"][0] == "not tested"
    assert found["Ranking"][0] == "attention"
    assert "the training rows of card have changed" in found["Challenger"][1]


def test_a_challenger_is_tested_only_on_rows_that_it_cannot_have_seen(con, tmp_path):
    dq.train(con, "rival", dq.Scorecard(), "loans", where="broker = 'SECRET-1'", **LEARN)
    dq.train(con, "all", dq.Scorecard(), "loans", **LEARN)
    dq.train(con, "refit", dq.Scorecard(bins_from="all"), "loans", where=EARLY, **LEARN)
    con.execute(f"UPDATE loans SET broker = if({EARLY}, 'SECRET-1', 'SECRET-2')")
    for rival, cause in [
        ("unfiltered", "outside the training filter of unfiltered"),
        ("rival", "rows of rival have changed"),
        ("refit", "lent it bins"),
    ]:
        status, text = summary(written(con, tmp_path, model="card", challenger=rival))["Challenger"]
        assert (status, cause in text) == ("not tested", True)


def test_rows_that_chose_the_bins_are_no_test_of_any_refit(con, tmp_path):
    dq.train(con, "refit", dq.Scorecard(), "loans", where="split = 'train'", **LEARN)
    for _ in range(2):
        dq.train(con, "refit", dq.Scorecard(bins_from="refit"), "loans", where=EARLY, **LEARN)
    ((n,),) = con.sql("SELECT count(bad) FROM loans WHERE split <> 'train'").fetchall()
    status, text = summary(written(con, tmp_path, model="refit"))["Ranking"]
    assert (status, f"on {n:,} held-out rows" in text) == ("pass", True)
    con.execute("CREATE VIEW same AS FROM loans")
    dq.train(con, "moved", dq.Scorecard(bins_from="refit"), "same", where=EARLY, **LEARN)
    assert statuses(written(con, tmp_path, model="moved"))["Ranking"] == "attention"


def test_a_calibration_is_in_sample_only_on_rows_that_had_outcomes(con, tmp_path):
    dq.calibrate(con, "card", rate=0.5, where="split = 'test'")
    page = written(con, tmp_path, model="card", challenger=MARKUP)
    status, text = summary(page)["Overall level (Jeffreys)"]
    assert (status, "is in-sample" in text) == ("attention", True)
    assert "where split = 'test'" in words(page)
    assert "Only Gini is compared" in words(page)

    dq.calibrate(con, "card", rate=0.6, where="issued >= '2025-10-01'")
    con.execute("UPDATE loans SET bad = false WHERE issued >= '2025-10-01'")
    page = written(con, tmp_path, model="card")
    assert statuses(page)["Overall level (Jeffreys)"] == "pass"
    dq.activate(con, "card", 1)
    ((own,),) = con.sql("SELECT avg(dq_score) FROM card_scored WHERE issued >= '2025-10-01'").fetchall()
    assert f"from the model's own {own:.1%} to 60.0%" in words(page)


def test_a_score_of_the_good_outcome_is_not_taken_for_risk(con, tmp_path):
    early = con.sql(f"FROM loans WHERE {EARLY}").df()
    fitted = LogisticRegression().fit(early[["late_payments"]], early.bad.map({True: "bad", False: "good"}))
    with pytest.raises(dq.DqError, match="scores the good outcome"):
        dq.register(con, "good", fitted, "loans", target="bad", where=EARLY)
    dq.register(con, "good", fitted, "loans", target="NOT bad", where=EARLY)
    page = written(con, tmp_path, model="card", challenger="good")
    assert statuses(page)["Challenger"] == "not tested"
    assert "falls as risk rises" in words(page)


def test_fairness_names_protected_inputs_and_needs_declines(con, tmp_path):
    con.execute(
        "CREATE VIEW people AS SELECT *, loan_id % 2 AS sex, bad::INT + loan_id % 9 / 8 AS fee FROM loans"
    )
    early = con.sql(f"FROM people WHERE {EARLY}").df()
    fitted = LogisticRegression().fit(early[["sex", "fee"]], early.bad.astype(bool))
    stored = dq.register(con, "m", fitted, "people", target="bad", where=EARLY, threshold=2)
    assert "reads sex, which lending law" in stored.summary_
    found = statuses(written(con, tmp_path, model="m", group="home_owner"))
    assert found["Protected inputs"] == found["Leaks"] == "attention"
    assert found["Adverse impact"] == "not tested"


def test_only_a_sure_and_material_fall_fails_and_rounding_crosses_no_limit():
    falls = [(1e-9, 0.023), (1e-9, 0.06), (0.03, 0.06), (0.3, 0.01)]
    assert [fall_status(*x) for x in falls] == ["attention", "fail", "attention", "pass"]
    assert [*map(p_cell, (0.00996, 0.0104, 0.0499, 0.0286))] == ["0.009", "0.010", "0.049", "0.029"]


def test_the_totals_do_not_tell_a_small_grades_bads(con, tmp_path):
    tested = f"FROM card_scored WHERE ({EARLY}) IS NOT true AND bad IS NOT NULL"
    method = dq.Scorecard(raw=["debt_ratio"])
    dq.train(con, "card", method, "loans", target="bad", features=["debt_ratio", "grade"], where=EARLY)
    ((bounds,),) = con.sql(f"SELECT quantile_cont(dq_score, [0.8, 0.998]) {tested}").fetchall()
    dq.calibrate(con, "card", grades=dict(zip(("most", "some", "few"), [*bounds, 1], strict=True)))
    page = words(written(con, tmp_path, model="card"))
    hidden = re.findall(r"(most|some|few) \S+ to \S+ [\d,]+ \N{EN DASH}", page)
    assert hidden == ["some", "few"]


def test_a_random_split_is_not_out_of_time_and_weighted_rows_test_no_level(con, tmp_path):
    con.execute("UPDATE loans SET bad = true, issued = '2026-06-01' WHERE loan_id = 106000")
    dq.train(con, "drawn", dq.Scorecard(), "loans", where="split = 'train'", weight="1 + bad::INT", **LEARN)
    page = written(con, tmp_path, model="drawn", time="issued")
    assert "They are weighted by 1 + bad::INT" in words(page)
    found = statuses(page)
    assert (found["Test sample"], found["Ranking"], found["Calibration"]) == (
        "attention",
        "pass",
        "not tested",
    )


@pytest.mark.parametrize(
    "condition", ["borrower <> 'SECRET-100007'", "(age > 0 OR purpose = 'SECRET-purpose')"]
)
def test_only_rows_names_what_may_be_a_person(con, tmp_path, condition):
    method = dq.Scorecard(
        keep=["broker", "purpose"], groups={"broker": [["SECRET-0", "SECRET-1"], ["SECRET-9"]]}
    )
    learn = LEARN | {"features": ["grade", "purpose", "broker"], "where": f"{EARLY} AND {condition}"}
    dq.train(con, "named", method, "loans", **learn)
    assert "SECRET" not in written(con, tmp_path, model="named", group="broker")
    assert condition in words(written(con, tmp_path, model="named", group="broker", rows=1))


def test_a_few_unseen_rows_show_no_outcomes(con, tmp_path):
    con.execute(f"DELETE FROM loans WHERE ({EARLY}) IS NOT true AND loan_id NOT BETWEEN 104001 AND 104005")
    page = written(con, tmp_path, model="card", challenger=MARKUP, time="issued", group="home_owner")
    assert re.search(r"Out-of-time \N{EN DASH} 5 0 0 5 \N{EN DASH} \N{EN DASH}", words(page))
    passed = {test for test, status in statuses(page).items() if status == "pass"}
    assert passed <= {"Training rows", "Terms (in-sample)"}


def test_a_card_is_printed_with_its_pairs_and_raw_terms(con, tmp_path):
    con.execute("UPDATE loans SET bad = NOT bad WHERE home_owner AND late_payments = 0")
    learn = LEARN | {"features": ["home_owner", "late_payments", "debt_ratio"], "where": EARLY}
    dq.train(con, "paired", dq.Scorecard(pairs=1, raw=["debt_ratio"], keep=["debt_ratio"]), "loans", **learn)
    card = words(written(con, tmp_path, model="paired").partition(". Scorecard</h2>")[2])
    assert "Points, with" in card
    assert "debt_ratio Not binned" in card
    for (points,) in con.sql("SELECT points FROM paired_scorecard").fetchall():
        assert f"{abs(points):.2f}" in card


def test_mistakes_are_errors_and_write_nothing(con, tmp_path):
    for options, message in [
        ({"time": "issued"}, "Give --model too"),
        ({"model": "crad"}, 'Did you mean "card"'),
        ({"model": "aimless"}, "Register it with --target"),
        ({"model": "card", "challenger": "CARD"}, "cannot challenge itself"),
        ({"model": "card", "time": "grade"}, "is VARCHAR, not a date"),
        ({"model": "card", "group": "sex"}, 'has no column "sex"'),
        ({"model": "card", "group": "income"}, "more than 60 values"),
    ]:
        with pytest.raises(dq.DqError, match=message):
            written(con, tmp_path, **options)
    assert not (tmp_path / "report.html").exists()


def test_the_command_validates_a_registered_model(built, tmp_path):
    options = ["--model", MARKUP, "--challenger", "card", "--time", "issued", "--group", "age // 30"]
    done = CliRunner().invoke(app, ["report", str(built), str(tmp_path / "v.html"), *options])
    assert done.exit_code == 0, done.exception
    page = (tmp_path / "v.html").read_text()
    assert "<img" not in page
    assert "Calibration by band" in page
    assert statuses(page)["Challenger"] == statuses(page)["Group as an input"] == "attention"
