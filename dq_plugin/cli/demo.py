"""A tour of the product on synthetic data: scan a table, train each method, ingest, audit and report."""

from __future__ import annotations

import shutil
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import dq_plugin as dq
from dq_plugin.cli.common import command_line
from dq_plugin.db.errors import SettingError
from dq_plugin.db.sqlfiles import query

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FIXTURES = Path(import_module("dq_plugin.fixtures").__path__[0])
_COPIED = ("loans.csv", "services.csv", "checks.toml")
_NIGHTS = [f"night_{number}.csv" for number in range(1, 8)]
_WRITTEN = (*_COPIED, *_NIGHTS, "visits.csv", "demo.duckdb", "demo.duckdb.wal", "report.html")
_TRAINING = "split = 'train'"


def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder for the demo's files.")] = Path(
        "dq-demo"
    ),
    replace: Annotated[bool, Option("--replace", help="Replace the files of an earlier demo.")] = False,
) -> None:
    """Create synthetic data, and show what the plugin does with it."""
    for path in (folder / name for name in _WRITTEN):
        if path.exists() and not replace:
            raise SettingError(f'"{path}" exists already. Give another folder, or pass --replace.')
        path.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    for name in _COPIED:
        shutil.copyfile(_FIXTURES / name, folder / name)

    with dq.connect(folder / "demo.duckdb") as con:
        loaded = [dq.load(con, table, folder / f"{table}.csv") for table in ("loans", "services")]
        _heading("Scan synthetic medical visits with planted errors, given no rules and no labels")
        con.execute(query("demo/visits")).table("visits").write_csv(str(folder / "visits.csv"))
        print(dq.scan(con, "visits"))
        _heading("Load synthetic loans and medical services")
        print(*loaded, sep="\n")
        for step in (_scorecard, _challenger, _boosting, _mismatch, _reviews, _bayes, _monitor):
            _heading(str(step.__doc__))
            step(con)
        _heading("Load seven nights of a synthetic feed, and keep its bad rows and a bad night out")
        for number, name in enumerate(_NIGHTS, start=1):
            con.sql(query("demo/nights", night=number)).write_csv(str(folder / name))
            print(dq.ingest(con, "nightly_services", folder / name, key="service_id"))
        _heading("Audit a feed with planted faults")
        con.execute(query("demo/feed"))
        print(dq.audit(con, folder / "checks.toml"))
        dq.report(con, folder / "report.html")
    _heading("Next")
    print(f"Open {folder / 'report.html'}, or ask your own question:")
    print(f"  {command_line('sql', folder / 'demo.duckdb', 'FROM visits_findings WHERE dq_flag')}")
    print("To scan a CSV file or a workbook of your own, name it in place of this one:")
    print(f"  {command_line('scan', folder / 'visits.csv')}")


def _scorecard(con: DuckDBPyConnection) -> None:
    """Train a scorecard, and score loans in place"""
    model = dq.train(con, "loan_pd", dq.Scorecard(), "loans", target="defaulted", where=_TRAINING)
    print(model.summary_, end="\n\n")
    _show(con, query("demo/riskiest_loans"))
    gini = "dq_gini('loan_pd_scored', defaulted, dq_score, segment := split)"
    _show(con, f"SELECT segment, n, bads, round(gini, 3) AS gini\nFROM {gini}")


def _challenger(con: DuckDBPyConnection) -> None:
    """Does one more factor help? The same scorecard without purpose is the champion"""
    method = dq.Scorecard()
    dq.train(con, "loan_champion", method, "loans", target="defaulted", where=_TRAINING, exclude=["purpose"])
    _show(con, query("demo/compare"))


def _boosting(con: DuckDBPyConnection) -> None:
    """Make a scikit-learn model a SQL function"""
    from sklearn.ensemble import HistGradientBoostingClassifier

    loans = con.sql(f"FROM loans WHERE {_TRAINING}").df()
    features = loans[["grade", "purpose", "age", "income", "debt_ratio", "late_payments"]]
    model = HistGradientBoostingClassifier(
        max_iter=60, max_depth=3, categorical_features=["grade", "purpose"]
    )
    dq.register(con, "loan_gbm", model.fit(features, loans["defaulted"]), table="loans", where=_TRAINING)
    scores = "round(loan_gbm(l), 3) AS boosting, round(loan_pd(l), 3) AS scorecard"
    _show(con, f"SELECT loan_id, {scores} FROM loans AS l LIMIT 3")


def _mismatch(con: DuckDBPyConnection) -> None:
    """Find services whose fields do not fit together"""
    dq.train(con, "service_check", dq.Mismatch(), "services", exclude=["planted_column"])
    _show(con, query("demo/mismatches"))


def _reviews(con: DuckDBPyConnection) -> None:
    """Learn from reviewers' verdicts which inputs matter"""
    con.execute(query("demo/review"))
    method = dq.ForestNet()
    dq.train(con, "service_net", method, "reviewed_services", target="confirmed", exclude=["planted_column"])
    columns = "input, round(importance, 2) AS importance, kept"
    _show(con, f"SELECT {columns} FROM service_net_sensitivity ORDER BY 2 DESC LIMIT 5")


def _bayes(con: DuckDBPyConnection) -> None:
    """Find recorded specialities that the signs contradict"""
    signs = ["service_code", "patient_age"]
    dq.train(con, "speciality_check", dq.Bayes(), "services", target="speciality", features=signs)
    _show(con, query("demo/contradictions"))


def _monitor(con: DuckDBPyConnection) -> None:
    """Watch daily claim counts, with no thresholds to set"""
    con.from_arrow(import_module("dq_plugin.fixtures.series").daily_claims(days=365)).create("daily_claims")
    method = dq.Monitor(time="day", series="region", counts=True)
    dq.train(con, "claims_watch", method, "daily_claims", target="claims")
    _show(con, query("demo/incidents"))


def _heading(text: str) -> None:
    print(f"\n== {text}\n", flush=True)


def _show(con: DuckDBPyConnection, text: str) -> None:
    from dq_plugin.cli.printing import print_result

    print(f"{text};")
    print_result(con, text)
