"""Bayes on text signs, against a fetch, encoding and scikit-learn's CategoricalNB."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from sklearn.naive_bayes import CategoricalNB

import dq_plugin as dq
from benchmarks.harness import DATA, figure, race, scaled, timed

SIGNS = [f"s{j}" for j in range(20)]


def encoded(con: DuckDBPyConnection, levels: dict[str, Any]) -> Any:
    """Fetch and encode in Arrow, which is several times quicker than pandas and OrdinalEncoder."""
    table = con.sql(f"SELECT {', '.join(SIGNS)} FROM t").to_arrow_table()
    for name in SIGNS:
        if name not in levels:
            levels[name] = pc.unique(table[name])
    return np.array([pc.index_in(table[name], levels[name]).to_numpy() for name in SIGNS]).T


def speed(con: DuckDBPyConnection) -> None:
    rows = scaled(5_000_000)
    signs = ", ".join(
        f"'level ' || least(hash(i, {j}) % 5, (hash(i) + {j}) % 6 + 1) AS {name}"
        for j, name in enumerate(SIGNS)
    )
    con.execute(
        f"CREATE TABLE t AS SELECT (hash(i) % 6)::INT AS d, {signs} FROM range({rows}) r(i); CHECKPOINT"
    )
    levels: dict[str, Any] = {}
    ours, _ = timed(lambda: dq.train(con, "m", dq.Bayes(), "t", target="d"), 2)
    theirs, peer = timed(
        lambda: CategoricalNB().fit(encoded(con, levels), con.sql("SELECT d FROM t").fetchnumpy()["d"]), 1
    )
    race(f"Bayes training, {rows:,} rows x 20 text signs", ours, {"CategoricalNB": theirs}, 2)

    ours, scores = timed(lambda: con.sql("SELECT dq_score FROM m_scored").fetchnumpy()["dq_score"], 2)
    theirs, expected = timed(lambda: peer.predict_proba(encoded(con, levels)).max(axis=1), 1)
    np.testing.assert_allclose(scores, expected, atol=1e-9)
    race(f"Bayes scoring, {rows:,} rows x 20 text signs", ours, {"CategoricalNB": theirs}, 2)


def planning(con: DuckDBPyConnection) -> None:
    signs = ", ".join(f"'v' || hash(i, {j}) % 3 AS s{j}" for j in range(80))
    con.execute(f"CREATE TABLE wide AS SELECT i % 24 AS d, {signs} FROM range(2400) r(i)")
    dq.train(con, "w", dq.Bayes(), "wide", target="d")
    dq.enable(con, engine="sql")
    seconds, _ = timed(lambda: con.execute("FROM w_scored LIMIT 1").fetchall(), 2)
    figure("Bayes in plain SQL, 24 diagnoses x 80 signs, first row", f"{seconds:.2f} s")


def dermatology(con: DuckDBPyConnection) -> None:
    if (path := DATA / "diagnosis" / "dermatology.csv").exists():
        con.execute(
            "CREATE TABLE skin AS SELECT *, row_number() OVER () - 1 AS i FROM read_csv(?)", [str(path)]
        )
        dq.train(con, "skin_diagnosis", dq.Bayes(recognition=0), "skin", target="class", where="i % 10 < 7")
        right = (
            "SELECT avg((dq_diagnosis = class::VARCHAR)::INT) FROM skin_diagnosis_scored WHERE i % 10 >= 7"
        )
        figure("Bayes on dermatology, test accuracy", f"{con.execute(right).fetchall()[0][0]:.3f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, dq.connect(Path(folder, "bayes.duckdb")) as con:
        speed(con)
        planning(con)
        dermatology(con)


if __name__ == "__main__":
    main()
