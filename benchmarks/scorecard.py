"""Training and scoring a scorecard against optbinning, on synthetic loans in a DuckDB file."""

import tempfile
from pathlib import Path

from duckdb import DuckDBPyConnection

import dq_plugin as dq
from benchmarks.harness import figure, race, scaled, timed
from benchmarks.scorecard_peers import ask
from dq_plugin.db.fetching import value


def create_loans(con: DuckDBPyConnection, rows: int) -> None:
    """Ten inputs and `bad`: skewed, whole, missing and text values, with a risk that some of them drive."""
    draws = ", ".join(f"(hash(11 * i + {k}) + 1e0) / 2 ** 64 AS u{k}" for k in range(11))
    inputs = {
        "income": "round(20000 / sqrt(u0), 2)",
        "amount": "round(1000 + 30000 * u1 * u1)",
        "age": "(18 + 60 * u2)::INTEGER",
        "debt_ratio": "CASE WHEN u3 < 0.9 THEN u3 END",
        "late_payments": "floor(-ln(u4))::INTEGER",
        "utilisation": "u5",
        "months_on_book": "(240 * u6)::INTEGER",
        "balance": "round(-5000 * ln(u7), 2)",
        "grade": "chr(65 + (6 * u8)::INTEGER)",
        "region": "'region ' || (30 * u9)::INTEGER",
    }
    logit = (
        "-4.4 + u0 + 0.6 * u1 + 3 * (u2 - 0.6) ** 2 + u3 - 0.4 * ln(u4) + u5 - u6 + 0.3 * u7 + 1.5 * u8 "
        "+ 0.3 * sin(9 * u9)"
    )
    columns = ", ".join(f"{sql} AS {name}" for name, sql in inputs.items())
    con.execute(
        f"CREATE TABLE loans AS SELECT {columns}, u10 < 1 / (1 + exp(-({logit}))) AS bad "
        f"FROM (SELECT {draws} FROM range({rows}) AS numbers(i))"
    )


def main() -> None:
    scorecard = dq.Scorecard()
    for rows, targets in ((1000, (None, None)), (scaled(1_000_000), (2, 3))):
        with tempfile.TemporaryDirectory() as folder:
            _race(scorecard, Path(folder) / "loans.duckdb", rows, *targets)


def _race(
    scorecard: dq.Scorecard, database: Path, rows: int, to_train: int | None, to_score: int | None
) -> None:
    with dq.connect(database) as con:
        create_loans(con, rows)
    peer = ask("speed", database)
    with dq.connect(database) as con:
        training, _ = timed(lambda: dq.train(con, "pd", scorecard, "loans", target="bad"), 2)
        scoring, _ = timed(lambda: con.sql("SELECT dq_score FROM pd_scored").fetchnumpy())
        gini = value(con, "SELECT gini FROM dq_gini('pd_scored', bad, dq_score)")
    job = f"Scorecard, {rows:,} rows and 10 columns"
    race(f"{job}, training", training, {"optbinning": peer["training"]}, to_train)
    race(f"{job}, scoring", scoring, {"optbinning": peer["scoring"]}, to_score)
    if to_train:
        figure(f"{job}, training Gini", f"ours {gini:.4f}; optbinning {peer['gini']:.4f}")


if __name__ == "__main__":
    main()
