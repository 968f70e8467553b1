"""Every record method through each interface, on few rows and on many, and on awkward shapes."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

import dq_plugin as dq
from benchmarks.harness import figure, scaled, timed

METHODS = {
    "scorecard": (dq.Scorecard, "bad"),
    "bayes": (dq.Bayes, "bad"),
    "isolation": (dq.Isolation, None),
    "cade": (dq.Cade, None),
    "mismatch": (dq.Mismatch, None),
    "forest_net": (dq.ForestNet, "bad"),
}


def create(con: DuckDBPyConnection, rows: int, numbers: int = 8, codes: int = 200) -> None:
    """A synthetic table `t` with skewed numbers, two text columns, and an outcome that depends on both."""
    uniform = "((hash(i, {}) % 99991 + 1) / 99992)".format
    columns = ", ".join(f"round(-100 * ln({uniform(j)}), 2) AS x{j}" for j in range(numbers))
    codes_sql = f"'c' || (hash(i, -1) % {codes}) AS code, 'r' || (hash(i, -2) % 6) AS region"
    bad = f"{uniform(-3)} < 0.03 + x0 / 2000 + 0.05 * (hash(code) % 3) AS bad"
    con.execute(f"CREATE TABLE t AS SELECT {columns}, {codes_sql}, {bad} FROM range({rows}) r(i); CHECKPOINT")


def train(con: DuckDBPyConnection, name: str, model: str = "") -> None:
    method, target = METHODS[name]
    dq.train(con, model or f"m_{name}", method(), "t", target=target, exclude=[] if target else ["bad"])


def fetch(con: DuckDBPyConnection, query: str) -> Any:
    return con.execute(query).fetchall()


def process(*arguments: object) -> str:
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)


def shape(path: Path, rows: int, numbers: int, codes: int) -> None:
    """Each method's seconds to train, and to score by its view, its function and its reasons."""
    with dq.connect(path) as con:
        create(con, rows, numbers, codes)
        explained = min(rows, 100_000)
        for name in METHODS:
            jobs = {
                "train": partial(train, con, name),
                "view": partial(fetch, con, f"SELECT sum(dq_score) FROM m_{name}_scored"),
                "function": partial(fetch, con, f"SELECT sum(m_{name}(t)) FROM t"),
                f"{explained:,} reasons": partial(
                    fetch, con, f"SELECT sum(len(m_{name}_reasons(s))) FROM (FROM t LIMIT {explained}) s"
                ),
            }
            times = (f"{job} {timed(run, 1)[0]:.2f} s" for job, run in jobs.items())
            figure(f"{name}, {rows:,} rows x {numbers + 2} columns, {codes:,} codes", ", ".join(times))


def interfaces(path: Path, size: str) -> None:
    """The same query from each client. The command's time is a whole process's."""
    for name in ("scorecard", "isolation"):
        query = f"SELECT sum(dq_score) FROM m_{name}_scored"
        with dq.connect(path, read_only=True) as con:
            python, _ = timed(partial(fetch, con, query), 2)
        engine = dq.create_engine(f"duckdb:///{path}")
        with engine.connect() as connection:
            alchemy, _ = timed(lambda: connection.exec_driver_sql(query).all(), 2)  # noqa: B023
        engine.dispose()
        command, _ = timed(partial(process, "-m", "dq_plugin", "sql", path, query), 2)
        figure(
            f"{name} view, {size}",
            f"Python {python:.2f} s, SQLAlchemy {alchemy:.2f} s, dq sql {command:.2f} s",
        )


def first_row(path: Path, job: str) -> None:
    bare = f"import duckdb; duckdb.connect({str(path)!r}).execute('FROM t LIMIT 1').fetchall()"
    ours = (
        f"import dq_plugin; dq_plugin.connect({str(path)!r}).execute('FROM card_scored LIMIT 1').fetchall()"
    )
    theirs, seconds = (timed(partial(process, "-c", code), 15)[0] for code in (bare, ours))
    figure(
        job,
        f"{seconds:.3f} s, a bare DuckDB process {theirs:.3f} s; {seconds / theirs:.2f}x (target: under 2x)",
    )


def start_up(path: Path) -> None:
    with dq.connect(path) as con:
        create(con, 2000)
        train(con, "scorecard", "card")
    first_row(path, "a process that connects and scores one row with a scorecard")
    with dq.connect(path) as con:
        for i in range(29):
            train(con, "isolation" if i % 3 == 0 else "scorecard", f"other_{i}")
    first_row(path, "the same with 30 models in the file, 10 of them forests")


def memory(path: Path) -> None:
    """The rows are generated as they are read, so DuckDB buffers none."""
    cells = ", ".join(f"hash(i, {j}) % 500 AS x{j}" for j in range(8))
    for rows in (scaled(2_000_000), scaled(20_000_000)):
        source = f"SELECT {cells}, 'c' || i % 300 AS code, 'r1' AS region FROM range({rows}) r(i)"
        query = f"WITH s AS ({source}) SELECT sum(dq_score) FROM m_isolation_apply(s)"
        code = f"import dq_plugin; dq_plugin.connect({str(path)!r}).execute({query!r}).fetchall()"
        status = process("-c", f"{code}; print(open('/proc/self/status').read())")
        figure(
            f"peak memory, a forest on {rows:,} rows",
            f"{int(status.split('VmHWM:')[1].split()[0]) >> 10} MiB",
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for rows in (1000, scaled(10_000_000)):
            shape(folder / f"{rows}.duckdb", rows, 8, 200)
            interfaces(folder / f"{rows}.duckdb", f"{rows:,} rows")
        shape(folder / "wide.duckdb", scaled(200_000), 198, 200)
        shape(folder / "codes.duckdb", scaled(1_000_000), 8, 50_000)
        start_up(folder / "models.duckdb")
        memory(folder / "1000.duckdb")


if __name__ == "__main__":
    main()
