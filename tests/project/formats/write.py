"""Freeze a small synthetic database of today's format: python tests/project/formats/write.py NAME

Run it once for each new format. The earlier files stay, and every later release must read them.
`1-29dd817` was written by the first release, without the scan.
"""

import lzma
import sys
import tempfile
from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import dq_plugin as dq
from dq_plugin.fixtures import generate, series

RECORD_MODELS = {"card": "loans", "logit": "loans", "odd": "services", "fit": "services"}
QUERIES = {
    **{f"{name}_view": f"SELECT #1, COLUMNS('^dq_') FROM {name}_scored" for name in RECORD_MODELS},
    **{f"{name}_function": f"SELECT #1, {name}(t) FROM {table} t" for name, table in RECORD_MODELS.items()},
    **{
        f"{name}_drift": f"SELECT #1, #2, #3, #4, #5, #6 FROM {name}_drift('{table}')"
        for name, table in RECORD_MODELS.items()
    },
    "reasons": "SELECT service_id, odd_reasons(s), fit_reasons(s) FROM services s",
    "bins": "SELECT feature, bin, points FROM card_scorecard",
    "monitor": "SELECT day::VARCHAR, dq_expected, dq_flag FROM watch_scored",
    "history": "SELECT key, record::VARCHAR, failures FROM dq_failures NATURAL JOIN dq_results",
}
MORE_QUERIES = {
    "mismatch": "SELECT service_id, dq_score, dq_flag, mismatch_reasons(s)[1].note FROM mismatch_scored s",
    "classes": "SELECT loan_id, dq_score, dq_class FROM classes_scored",
    "wald": "SELECT #1, fit_wald(s, speciality, (SELECT min(speciality) FROM services)) FROM services s",
    "verdicts": "SELECT check_name, key, verdict, reviewer, note FROM dq_verdicts",
    "runs": "SELECT run_id, check_name, status, failures, cleared FROM dq_results",
    "models": "SELECT name, version, active, method, source, md5(graph), figures::VARCHAR FROM dq_models",
}
"""What the first file lacks."""
LATER_QUERIES = {
    "findings": "SELECT key, column_name, suggestion, note FROM services_findings",
    "check": "SELECT key, column_name, suggestion, note FROM services_check('services')",
    "repaired": "SELECT service_id, region, billed FROM services_repaired",
    "questions": "SELECT service_id, region FROM services_questions",
    "volume": "SELECT day::VARCHAR, dq_expected, dq_flag FROM volume_scored",
    "changes": "SELECT concat(batch, column_name, metric), value, dq_flag, note FROM feed_changes",
    "batches": "SELECT batch_id, status, rows, quarantined, held, reasons FROM dq_batches",
    "quarantine": "SELECT dq_batch, dq_row, paid, dq_reasons FROM feed_quarantine",
    "grades": "SELECT loan_id, dq_score, dq_grade, rated_reasons(l) FROM rated_2026_scored l",
    "activations": "SELECT name, version FROM dq_activations WHERE name = 'rated_2026' ORDER BY ALL LIMIT 1",
}
"""What format 1 lacks."""
CHECKS = {"checks": {"large": {"query": "FROM services WHERE billed > 2000", "key": "service_id"}}}


def night(folder, n, rows=100):
    """The file of a feed's night. The third has one row that does not fit."""
    cells = (
        f"{100 * n + i},2020-01-{n:02},{'?!' if (n, i) == (3, 0) else 20 + i * 37 % 90}" for i in range(rows)
    )
    (path := folder / f"night_{n}.csv").write_text("\n".join(["id,day,paid", *cells, ""]))
    return path


def fill(con, folder):
    loans = generate.loans(400)
    con.from_df(loans).create("loans")
    con.from_df(generate.services(200).drop(columns="planted_column")).create("services")
    con.execute("UPDATE services SET region = upper(region) WHERE rowid = 7")
    con.from_arrow(series.daily_claims(60)[:60]).create("claims")
    dq.train(con, "card", dq.Scorecard(), "loans", target="defaulted", features=["debt_ratio"])
    dq.train(con, "card", dq.Scorecard(), "loans", target="defaulted", exclude=["split"])
    dq.register(
        con, "logit", LogisticRegression().fit(loans[["age", "late_payments"]], loans.defaulted), "loans"
    )
    dq.train(con, "odd", dq.Isolation(trees=10), "services")
    dq.train(con, "fit", dq.Bayes(), "services", target="speciality", features=["region", "patient_age"])
    dq.train(con, "watch", dq.Monitor("day", forecast="lstm"), "claims", target="claims")
    dq.train(con, "mismatch", dq.Mismatch(trees=5), "services", features=["service_code", "billed", "paid"])
    tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(loans[["age", "amount"]], loans.grade)
    dq.register(con, "classes", tree, "loans")
    dq.audit(con, CHECKS)
    (cleared,), (confirmed,) = con.execute("SELECT key FROM dq_failures ORDER BY key LIMIT 2").fetchall()
    (folder / "verdicts.csv").write_text(
        f"check_name,key,verdict,reviewer\nlarge,{cleared},cleared,Ann\nlarge,{confirmed},confirmed,Bo\n"
    )
    dq.import_verdicts(con, folder / "verdicts.csv")
    dq.audit(con, CHECKS)
    dq.scan(con, "services")
    con.execute("CREATE TABLE corrected AS SELECT service_id, 'abroad' AS region FROM services LIMIT 1")
    dq.learn(con, "services", "corrected")
    dq.train(con, "volume", dq.Monitor("day"), "claims", target="claims")
    dq.ingest(con, "feed", [night(folder, n, rows=10 if n == 6 else 100) for n in range(1, 7)], key="id")
    dq.watch(con, "feed", by="day")
    dq.train(con, "rated", dq.Scorecard(), "loans", target="defaulted", features=["debt_ratio"])
    dq.calibrate(con, "rated", rate=0.05, grades={"A": 0.04, "B": 1})
    dq.activate(con, "rated", 2, alias="rated_2026")
    for name, query in (QUERIES | MORE_QUERIES | LATER_QUERIES).items():
        con.execute(f"CREATE TABLE expected_{name} AS {query}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # The first release stored this setting in its macros, and each later write rounded their constants.
        dq.connect(path := Path(folder, "stored.duckdb"), config={"integer_division": True}).close()
        with dq.connect(path) as con:
            fill(con, Path(folder))
        with dq.connect(path) as con:
            con.execute("CREATE VIEW mine AS SELECT loan_id, dq_score FROM card_scored")
        with lzma.open(Path(__file__).with_name(f"{sys.argv[1]}.duckdb.xz"), "xb") as frozen:
            frozen.write(path.read_bytes())
