"""Freeze a small synthetic database of today's format: python -m tests.project.formats.write

Run it once for each new format. The earlier files stay, and every later release must read them.
"""

import lzma
import tempfile
from pathlib import Path

from sklearn.linear_model import LogisticRegression

import dq_plugin as dq
from dq_plugin.catalog.install import FORMAT
from dq_plugin.fixtures import generate, series

RECORD_MODELS = {"card": "loans", "logit": "loans", "odd": "services", "fit": "services"}
QUERIES = {
    **{f"{name}_view": f"SELECT #1, COLUMNS('^dq_') FROM {name}_scored" for name in RECORD_MODELS},
    **{f"{name}_function": f"SELECT #1, {name}(t) FROM {table} t" for name, table in RECORD_MODELS.items()},
    **{f"{name}_drift": f"FROM {name}_drift({table})" for name, table in RECORD_MODELS.items()},
    "reasons": "SELECT service_id, odd_reasons(s), fit_reasons(s) FROM services s",
    "bins": "SELECT feature, bin, points FROM card_scorecard",
    "monitor": "SELECT day::VARCHAR, dq_expected, dq_flag FROM watch_scored",
    "history": "SELECT key, record::VARCHAR, failures FROM dq_failures NATURAL JOIN dq_results",
}
CHECKS = {"checks": {"large": {"query": "FROM services WHERE billed > 9000", "key": "service_id"}}}


def fill(con):
    loans = generate.loans(400)
    con.from_df(loans).create("loans")
    con.from_df(generate.services(200).drop(columns="planted_column")).create("services")
    con.from_arrow(series.daily_claims(60)[:60]).create("claims")
    dq.train(con, "card", dq.Scorecard(), "loans", target="defaulted", features=["debt_ratio"])
    dq.train(con, "card", dq.Scorecard(), "loans", target="defaulted", exclude=["split"])
    dq.register(
        con, "logit", LogisticRegression().fit(loans[["age", "late_payments"]], loans.defaulted), "loans"
    )
    dq.train(con, "odd", dq.Isolation(trees=10), "services")
    dq.train(con, "fit", dq.Bayes(), "services", target="speciality", features=["region", "patient_age"])
    dq.train(con, "watch", dq.Monitor("day"), "claims", target="claims")
    dq.audit(con, CHECKS)
    for name, query in QUERIES.items():
        con.execute(f"CREATE TABLE expected_{name} AS {query}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with dq.connect(path := Path(folder, "stored.duckdb")) as con:
            fill(con)
        with lzma.open(Path(__file__).with_name(f"{FORMAT}.duckdb.xz"), "xb") as frozen:
            frozen.write(path.read_bytes())
