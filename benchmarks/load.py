"""A CSV file of a million rows into a new database: dq load, and DuckDB's bare read_csv.

Both are whole processes. read_csv takes its types from a sample and checks nothing else, so it keeps
`$1,234.50` and a column with `NA` as text.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.harness import DATA, figure, scaled, timed

ROWS = 1_000_000
MOST = 1.6
"""Our time may be this multiple of read_csv's."""

# Synthetic. The first is as a program writes it, and the second as a billing system's report does.
CLAIMS = """
SELECT
    i * 7919 % 10000019 AS claim_id,
    printf('M%08d', hash(i, 1) % 2000000) AS member_id,
    printf('%05d', hash(i, 2) % 99950) AS zip,
    DATE '2026-01-01' + (hash(i, 3) % 365)::INT AS served,
    CASE WHEN hash(i, 4) % 5 > 0 THEN served + (hash(i, 4) % 60)::INT END AS paid_on,
    printf('%03d.%d', hash(i, 5) % 1000, hash(i, 6) % 10) AS diagnosis,
    ['open', 'paid', 'denied'][1 + (hash(i, 7) % 3)::INT] AS status,
    1 + hash(i, 8) % 12 AS units,
    (hash(i, 9) % 1000000 / 100)::DECIMAL(12, 2) AS billed,
    CASE WHEN paid_on IS NOT NULL THEN (billed * 0.8)::DECIMAL(12, 2) END AS paid
FROM range({rows}) AS numbers (i)
"""
REPORT = f"""
SELECT * REPLACE (
    strftime(served, '%m/%d/%Y') AS served,
    strftime(paid_on, '%m/%d/%Y') AS paid_on,
    format('${{{{:,.2f}}}}', billed) AS billed,
    coalesce(paid::VARCHAR, 'NA') AS paid
)
FROM ({CLAIMS})
"""
LOANS = DATA / "loans" / "lending_club.parquet"
BARE = """
import duckdb
with duckdb.connect("new.duckdb") as con:
    con.execute("CREATE TABLE t AS FROM read_csv('rows.csv')")
"""


def main() -> None:
    shapes = {"claims": CLAIMS, "claims with US dates, $ and NA": REPORT}
    if LOANS.exists():
        shapes["real loans, repeated"] = f"SELECT loans.* FROM range(1000), '{LOANS}' AS loans LIMIT {{rows}}"
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        for shape, query in shapes.items():
            duckdb.execute(f"COPY ({query.format(rows=scaled(ROWS))}) TO 'rows.csv'")
            against_read_csv(shape)


def against_read_csv(shape: str) -> None:
    commands = [["-m", "dq_plugin", "load", "new.duckdb", "t", "rows.csv"], ["-c", BARE]]
    ours, bare = map(min, zip(*([_seconds(each) for each in commands] for _ in range(3)), strict=True))
    verdict = f"target at most {MOST}{'' if ours <= MOST * bare else ', MISSED'}"
    figure(shape, f"ours {ours:.3g} s; read_csv {bare:.3g} s; {ours / bare:.2f} times as long ({verdict})")


def _seconds(arguments: list[str]) -> float:
    Path("new.duckdb").unlink(missing_ok=True)
    # As after any installation, both keep their compiled modules.
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": "pyc"}
    command = [sys.executable, *arguments]
    return timed(lambda: subprocess.run(command, check=True, env=settings, stdout=subprocess.DEVNULL), 1)[0]


if __name__ == "__main__":
    main()
