"""Each feature's time in Python, in plain SQL and on the command line, on synthetic loans.

python -m benchmarks.features --rows 1000 1000000 --only scan dq_peers
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb
import openpyxl
from duckdb import DuckDBPyConnection

import dq_plugin as dq
from benchmarks.harness import figure, scaled, timed

# The key is a number, the rows are in no order, and about one row in 500 has a fault.
LOANS = """
CREATE TEMP MACRO draw(i, salt) AS (hash(hash(i), salt) % 1000003 + 0.5) / 1000003;
CREATE TABLE loans AS
WITH draws AS (
    SELECT
        i, hash(hash(i), 'fault') % 2000 AS fault, floor(300 * draw(i, 'branch') ** 2)::INT AS office,
        DATE '2021-01-01' + floor(1400 * draw(i, 'day'))::INT AS issued,
        18 + floor(60 * draw(i, 'age'))::INT AS age, round(exp(9.5 + 2 * draw(i, 'income'))) AS income,
        round(draw(i, 'debt'), 3) AS debt_ratio, floor(6 * draw(i, 'late') ** 4)::INT AS late_payments,
        round(exp(7 + 3 * draw(i, 'amount')), 2) AS amount, round(10 + 90 * draw(i, 'fee'), 2) AS fee,
        2 * debt_ratio * (age < 40)::INT + late_payments / 2 + draw(i, 'rest') AS risk,
        1 / (1 + exp(ln(income) - 7 - risk)) AS pd
    FROM range({rows}) AS numbers (i)
)
SELECT
    i AS loan_id, 'B-' || floor({rows} / 2 * draw(i, 'who'))::INT AS borrower_id,
    (4000000000000000 + hash(i) % 1000000000000000)::VARCHAR AS card,
    printf(CASE WHEN fault = 0 THEN 'br %03d' ELSE 'BR%03d' END, office) AS branch,
    ['Leeds', 'Porto', 'Lyon', 'Graz', 'Turku', 'Ghent'][1 + (office + (fault = 1)::INT) % 6] AS city,
    ['car', 'house', 'study', 'travel', 'other'][1 + floor(5 * draw(i, 'why') ** 2)::INT] AS purpose,
    ['F', 'M'][1 + (hash(i) % 2)::INT] AS sex, issued,
    issued + CASE WHEN fault = 2 THEN -30 ELSE 30 + floor(300 * draw(i, 'term'))::INT END AS repaid,
    age, CASE WHEN draw(i, 'told') < 0.9 THEN income END AS income, debt_ratio, late_payments, amount, fee,
    round(amount + fee + 50 * (fault = 3)::INT, 2) AS total, pd,
    chr(65 + least(floor(20 * pd), 6)::INT) AS grade, draw(i, 'outcome') < pd AS bad
FROM draws ORDER BY hash(i);
CREATE VIEW corrected AS FROM loans WHERE loan_id < 20
"""
CHECKS = """
checks.one_row = {query = "FROM dq_unique('loans', loan_id)", key = "loan_id"}
checks.young = {query = "FROM dq_range('loans', age, low := 19)", key = "loan_id"}
checks.card = {query = "FROM dq_not_null('loans', card)", key = "loan_id"}
"""
DATABASE, INPUTS = (
    "loans.duckdb",
    ["age", "income", "debt_ratio", "late_payments", "amount", "purpose", "branch"],
)
_QUIET = "SET enable_progress_bar = false"


class Feature(NamedTuple):
    """`command` is what follows `dq`, without the database. `needs` names the features that come before."""

    command: str
    call: Callable[[DuckDBPyConnection], object]
    needs: str = ""


def sql(rows: str, needs: str = "") -> Feature:
    text = f"CREATE TEMP TABLE result AS FROM {rows}"
    return Feature(shlex.join(["sql", text]), lambda con: con.execute(text), needs)


def train(con: DuckDBPyConnection, pairs: int = 0) -> object:
    method = dq.Scorecard(pairs=pairs)
    return dq.train(con, "risk", method, "loans", target="bad", features=INPUTS, where="loan_id % 10 < 7")


def review(con: DuckDBPyConnection) -> None:
    """Write the workbook, and confirm every finding in it."""
    dq.export_failures(con, "reviewed.xlsx", scan="loans", questions=0, limit=50_000)
    book = openpyxl.load_workbook("reviewed.xlsx")
    for (verdict,) in book.worksheets[0].iter_rows(min_row=4, min_col=2, max_col=2):
        verdict.value = "confirmed"
    book.save("../reviewed.xlsx")


_TRAIN = (
    "train risk --method scorecard --table loans --target bad "
    f"--features {','.join(INPUTS)} --where 'loan_id % 10 < 7'"
)
FEATURES = {
    "scan": Feature("scan loans", lambda con: dq.scan(con, "loans")),
    "NAME_findings": sql("loans_findings WHERE dq_flag", "scan"),
    "NAME_check": sql("loans_check('loans')", "scan"),
    "NAME_repaired": sql("loans_repaired", "scan"),
    "learn": Feature("learn loans corrected", lambda con: dq.learn(con, "loans", "corrected"), "scan"),
    "failures": Feature(
        "failures out.xlsx --scan loans --limit 50000",
        lambda con: dq.export_failures(con, "out.xlsx", scan="loans", limit=50_000),
        "scan",
    ),
    "verdicts": Feature(
        "verdicts ../reviewed.xlsx", lambda con: dq.import_verdicts(con, "../reviewed.xlsx"), "scan review"
    ),
    "dq_profile": sql("dq_profile('loans')"),
    "dq_duplicates": sql("dq_duplicates('loans', (borrower_id, purpose), day := issued, within := '9 days')"),
    "dq_overlaps": sql("dq_overlaps('loans', borrower_id, issued, repaid)"),
    "dq_check_digit": sql("dq_check_digit('loans', card, 'luhn')"),
    "dq_peers": sql("dq_peers('loans', branch, amount := amount, code := purpose, day := issued)"),
    "dq_backtest": sql("dq_backtest('loans', bad, pd, grade, segment := city)"),
    "dq_rating_tests": sql("dq_rating_tests('loans', bad, pd, grade, development := loan_id % 10 < 7)"),
    "dq_migration": sql("dq_migration('loans', grade, CASE WHEN bad THEN 'default' ELSE grade END)"),
    "dq_cutoffs": sql("dq_cutoffs('loans', bad, pd, gain := fee, loss := amount)"),
    "dq_fairness": sql("dq_fairness('loans', sex, pd > 0.2, target := bad)"),
    "watch": Feature("watch loans --by issued", lambda con: dq.watch(con, "loans", by="issued")),
    "audit": Feature("audit ../checks.toml", lambda con: dq.audit(con, "../checks.toml")),
    "train": Feature(_TRAIN, train),
    "pairs": Feature(f"{_TRAIN} --set pairs=5", partial(train, pairs=5)),
    "calibrate": Feature(
        "calibrate risk --rate 0.05", lambda con: dq.calibrate(con, "risk", rate=0.05), "train"
    ),
    "score": Feature(
        "score risk loans --into log --key loan_id",
        lambda con: dq.score(con, "risk", "loans", into="log", key="loan_id"),
        "train",
    ),
    "validation": Feature(
        "report out.html --model risk --time issued --group sex",
        lambda con: dq.report(con, "out.html", model="risk", time="issued", group="sex"),
        "train",
    ),
    "report": Feature("report out.html", lambda con: dq.report(con, "out.html"), "scan train audit"),
    "publish": Feature("publish out.duckdb", lambda con: dq.publish(con, "out.duckdb"), "scan train audit"),
}
_STEPS = {name: each.call for name, each in FEATURES.items()} | {"review": review}


def in_process(connect: Callable[[str], DuckDBPyConnection], feature: Feature) -> float:
    with connect(DATABASE).execute(_QUIET) as con:
        return timed(lambda: feature.call(con), 1)[0]


def as_command(feature: Feature) -> float:
    name, *arguments = shlex.split(feature.command)
    command = [sys.executable, "-m", "dq_plugin", name, DATABASE, *arguments]
    seconds, done = timed(lambda: subprocess.run(command, stdout=subprocess.DEVNULL), 1)
    assert done.returncode == (name == "audit"), command  # One check fails.
    return seconds


@contextmanager
def in_new_folder(parent: Path | None = Path()) -> Iterator[None]:
    with tempfile.TemporaryDirectory(dir=parent and parent.resolve()) as folder, chdir(folder):
        yield


def on_a_copy(way: Callable[[], float]) -> float:
    """Each run starts from the same database."""
    with in_new_folder():
        shutil.copy(Path("..", DATABASE), DATABASE)
        return way()


def measure(rows: int, names: list[str]) -> None:
    Path("checks.toml").write_text(CHECKS)
    with dq.connect(DATABASE).execute(_QUIET) as con:
        con.execute(LOANS.format(rows=rows))
    done: set[str] = set()
    # What others need is timed before it is in the database.
    for name in sorted(names, key=lambda name: bool(FEATURES[name].needs)):
        feature = FEATURES[name]
        for need in [each for each in feature.needs.split() if each not in done]:
            with dq.connect(DATABASE).execute(_QUIET) as con, in_new_folder():
                _STEPS[need](con)
            done.add(need)
        ways = {"Python": partial(in_process, dq.connect, feature), "command": partial(as_command, feature)}
        if feature.command.startswith("sql"):
            ways["plain SQL"] = partial(in_process, duckdb.connect, feature)
        if rows < 100_000:  # The first call loads libraries.
            on_a_copy(ways["Python"])
        figure(
            f"{name}, {rows:,} rows", ", ".join(f"{way} {on_a_copy(run):.3g} s" for way, run in ways.items())
        )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[1_000, scaled(10_000_000)])
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES))
    given = parser.parse_args()
    for rows in given.rows:
        with in_new_folder(None):
            measure(rows, given.only)


if __name__ == "__main__":
    main()
