import re
import stat

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import dq_plugin as dq
from tests.reporting.conftest import CHECKS, MARKUP
from tests.reporting.pages import inspected, words, written
from tests.support import load_fixture, run_dq

# One test process builds the database for all of them.
pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def page(audited, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    done = run_dq("report", audited, path)
    assert (done.returncode, done.stdout) == (0, f"Wrote {path}.\n"), done.stderr
    return path.read_text(encoding="utf-8")


def test_a_browser_draws_every_plot_and_keeps_text_as_text(audited, tmp_path):
    with dq.connect(audited, read_only=True) as con:
        written(con, tmp_path, rows=500)
    desktop, phone = inspected(tmp_path)
    for seen in (desktop, phone):
        assert (seen["overflow"], seen["blank"], seen["foreign"], seen["brokenNames"]) == (0, 0, 0, 0)
        assert seen["scrolling"] == 0
    plots = {"ROC curve", "Calibration", "Score distribution", "Drift", "WOE of grade", "Sensitivity"}
    assert plots | {"Diagnoses", "claims, region SECRET-north"} <= set(desktop["titles"])
    assert MARKUP in desktop["headings"]
    assert desktop["colour"].startswith("rgb")


def test_nothing_of_a_single_record_shows_by_default(page):
    assert "SECRET" not in page
    assert "100007" not in page
    assert MARKUP in re.search("WOE of purpose.*?Information value.*", words(page))[0]
    assert "Cannot show" not in page


def test_rows_shows_so_many_on_a_private_page(bank, tmp_path):
    page = written(bank, tmp_path, rows=2)
    failing = re.search(r"2 failing rows.*?</details>", page, re.DOTALL)[0]
    assert re.findall(r"SECRET-\d+", failing) == ["SECRET-100001", "SECRET-100002"]
    assert "Could not convert string *** to INT32" in words(page)
    assert "Contains records" in page
    assert stat.S_IMODE((tmp_path / "report.html").stat().st_mode) == 0o600


def test_checks_come_with_their_history(page):
    assert "1 failing 2 could not run 0 warning 1 passing" in words(page)
    assert "Table with name laons does not exist" in words(page)
    history = re.search(r"<strong>large</strong>.*?</tr>", page, re.DOTALL)[0]
    assert re.findall(r'UTC: (.*?)"', history) == ["pass, 0 rows", "fail, 3 rows", "fail, 7 rows"]


def test_a_partial_run_hides_no_failing_check(bank, tmp_path):
    dq.audit(bank, {"checks": CHECKS}, vars={"last": 0}, only="gini_holds")
    bank.execute("UPDATE dq_models SET active = false")
    assert "1 failing 2 could not run" in words(written(bank, tmp_path))


def test_the_roc_curve_is_that_of_the_held_out_rows(audited, page):
    with dq.connect(audited, read_only=True) as con:
        rows = con.execute("SELECT defaulted, dq_score FROM loan_pd_scored WHERE split = 'test'").fetchall()
    auc = roc_auc_score(*zip(*rows, strict=True))
    section = page[page.index("<h2>loan_pd") :]
    assert f"Gini, held-out rows {2 * auc - 1:.3f}" in words(section)
    path = re.search(r'<path class="line first" d="M(.*?)h0"', section)[1]
    x, y = np.array([point.split(",") for point in path.split()], float).T
    assert np.trapezoid((y - y[0]) / (y[-1] - y[0]), (x - x[0]) / (x[-1] - x[0])) == pytest.approx(
        auc, abs=2e-3
    )
    assert re.search(r"^loan_pd drifted .*? PSI NULL Unseen debt_ratio", words(section))


@pytest.mark.parametrize(
    ("damage", "kept", "problem"),
    [
        ("DROP TABLE loans; DROP TABLE daily", "WOE of grade", "Table with name loans does not exist"),
        ("ALTER TABLE loans DROP defaulted", "Score distribution", "Cannot show results against the outcome"),
        ("UPDATE loans SET defaulted = false", "Score distribution", ""),
        ("DELETE FROM loans", "Sensitivity", ""),
        (
            "ALTER TABLE loans ALTER debt_ratio TYPE TEXT USING borrower",
            "WOE of grade",
            "Cannot show the scores",
        ),
    ],
)
def test_a_changed_table_costs_only_its_own_plots(bank, tmp_path, damage, kept, problem):
    bank.execute(damage)
    page = words(written(bank, tmp_path))
    assert kept in page and "claims, series 1 of 3" in page
    assert problem in page if problem else "Cannot show" not in page
    assert "SECRET" not in page


def test_an_empty_database_says_what_to_do(con, tmp_path):
    con.begin()
    page = words(written(con, tmp_path))
    con.commit()
    assert "No audit has run" in page and "No model is active" in page


def test_only_a_page_is_replaced(db, tmp_path):
    with dq.connect(db) as con:
        written(con, tmp_path)
        written(con, tmp_path)
        for path in (db, tmp_path):
            with pytest.raises(dq.DqError, match="is not an HTML page, so it stays"):
                dq.report(con, path)
        with pytest.raises(dq.DqError, match="--rows must be a whole number from 0 to 10,000"):
            written(con, tmp_path, rows=10_001)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", db.name]


@pytest.mark.parametrize(
    "check",
    [
        {"query": "FROM t WHERE n < 0", "source": "FROM t WHERE name = 'Ann Secret' AND n = 7654321"},
        {"query": "FROM t WHERE n < 0", "source": "FROM t WHERE n BETWEEN 7654321 AND 7654322"},
        {"query": "FROM t WHERE name 'Ann Secret' 'Ann Secret'"},
        {"query": 'FROM t WHERE name = "Ann Secret"'},
        {"query": "FROM t WHERE n = 'Ann Secret'"},
        {"query": "FROM 'Ann Secret.csv'"},
        {"query": "FROM t ORDER BY 7654321, 'Ann Secret'"},
    ],
)
def test_no_message_quotes_a_query(con, tmp_path, check):
    con.execute("CREATE TABLE t AS SELECT 1 AS n, 'Bo' AS name")
    assert not dq.audit(con, {"checks": {"c": check}}).passed
    assert not re.search("Secret|7654321", written(con, tmp_path))


def test_a_small_clean_batch_has_not_drifted(con, tmp_path):
    load_fixture(con, "loans")
    dq.train(con, "m", dq.Scorecard(), "loans", target="defaulted", where="loan_id % 200 > 0")
    page = words(written(con, tmp_path))
    assert float(re.search(r"Largest PSI ([\d.]+)", page)[1]) > 0.25
    assert "0 of 1 model drifted" in page


def test_a_personal_feature_that_was_asked_for_is_still_not_named(con, tmp_path):
    con.execute(
        """CREATE TABLE t AS
        SELECT 'SECRET' || i % 12 AS patient_id, hash(i) % 14 < i % 12 AS bad FROM range(2000) r(i)"""
    )
    dq.train(con, "m", dq.Scorecard(), "t", target="bad", features=["patient_id"])
    page = written(con, tmp_path)
    assert "WOE of patient_id" in page and "SECRET" not in page


@pytest.mark.parametrize("column", ["doctor", "seen_by", "broker"])
def test_a_few_people_are_not_named_as_categories(con, tmp_path, column):
    con.execute(
        f"""CREATE TABLE t AS SELECT ['Zoe Kim', 'Yan Wu', 'Vera Low'][1 + i % 3] AS {column},
        hash(i) % 6 <= i % 3 AS bad FROM range(2000) r(i)"""
    )
    dq.train(con, "m", dq.Scorecard(), "t", target="bad", features=[column])
    page = written(con, tmp_path)
    assert f"WOE of {column}" in page and "Zoe" not in page
    assert "Zoe" in written(con, tmp_path, rows=1)


def test_a_table_is_compared_with_its_training_rows_only_once_it_has_changed(con, tmp_path):
    load_fixture(con, "loans")
    dq.train(con, "m", dq.Scorecard(), "loans", target="defaulted", features=["grade"])
    assert "PSI" not in words(written(con, tmp_path))
    con.execute("UPDATE loans SET grade = 'A'")
    assert "PSI NULL Unseen" in words(written(con, tmp_path))
