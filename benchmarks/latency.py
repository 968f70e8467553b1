"""How soon `dq sql` answers for one row, and what a light model's function costs beside its view."""

import compileall
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dq_plugin as dq
from benchmarks.everywhere import fetch, process
from benchmarks.harness import ROOT, figure, scaled, timed

_COLUMNS = ["amount", "income", "age", "late_payments", "grade", "purpose"]


def register(estimator: Any, con: DuckDBPyConnection) -> None:
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    loans = con.sql("FROM loans").df()
    dq.register(con, "m", make_pipeline(columns, estimator).fit(loans[_COLUMNS], loans.defaulted), "loans")


def train(method: Any, target: str | None, con: DuckDBPyConnection) -> None:
    dq.train(con, "m", method, "loans", target=target, exclude=[] if target else ["defaulted"])


HEAVY = {
    "Isolation": partial(train, dq.Isolation(), None),
    "Mismatch": partial(train, dq.Mismatch(), None),
    "LightGBM": partial(register, LGBMClassifier(verbose=-1)),
    "a random forest of depth 10": partial(register, RandomForestClassifier(max_depth=10, random_state=0)),
}
LIGHT = {
    "Scorecard": partial(train, dq.Scorecard(), "defaulted"),
    "Bayes": partial(train, dq.Bayes(), "defaulted"),
    "a logistic pipeline": partial(register, LogisticRegression()),
}


def build(path: Path, make: Callable[[DuckDBPyConnection], None], rows: int) -> None:
    """A model `m` of synthetic loans, whose table then grows to about so many rows."""
    with dq.connect(path) as con:
        (loans := con.read_csv(str(ROOT / "fixtures" / "loans.csv"))).create("loans")
        make(con)
        copies = f"loans, range(1, {max(rows // len(loans), 1)}) r(i)"
        con.execute(f"INSERT INTO loans SELECT loans.* REPLACE (loan_id + i * 1e6 AS loan_id) FROM {copies}")


def multiple(job: str, runs: Mapping[str, Callable[[], Any]], most: float) -> None:
    """Print the first run's best time as a multiple of the second's. They take turns."""
    rounds = [[timed(run, 1)[0] for run in runs.values()] for _ in range(7)]
    ours, base = best = [min(times) for times in zip(*rounds, strict=True)]
    times = ", ".join(f"{name} {seconds:.3f} s" for name, seconds in zip(runs, best, strict=True))
    figure(job, f"{times}; {ours / base:.2f}x (target: at most {most}x{', MISSED' * (ours > most * base)})")


def one_row(name: str, path: Path) -> None:
    query = "FROM {} WHERE loan_id = 100007".format
    bare = "import duckdb, sys; duckdb.connect(sys.argv[1], read_only=True).sql(sys.argv[2]).show()"
    runs = {
        "dq sql": partial(process, "-m", "dq_plugin", "sql", path, query("m_scored")),
        "a bare DuckDB process": partial(process, "-c", bare, path, query("loans")),
    }
    multiple(f"one row of {name}", runs, 5)


def function(name: str, path: Path, rows: int) -> None:
    with dq.connect(path, read_only=True) as con:
        runs = {
            "function": partial(fetch, con, "SELECT sum(m(l)) FROM loans l"),
            "view": partial(fetch, con, "SELECT sum(dq_score) FROM m_scored"),
        }
        multiple(f"{name}, {rows:,} rows", runs, 2)


def main() -> None:
    # pip does this for an installed package, but not for an editable one.
    compileall.compile_dir(ROOT / "dq_plugin", quiet=1)
    rows = scaled(1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, make) in enumerate((HEAVY | LIGHT).items()):
            build(path := Path(folder, f"models_{number}.duckdb"), make, rows)
            if name in HEAVY:
                one_row(name, path)
            else:
                function(name, path, rows)


if __name__ == "__main__":
    main()
