"""How a scan's time and memory grow with rows, columns and distinct spellings, on synthetic tables."""

import resource
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import duckdb

import dq_plugin as dq
from benchmarks.harness import figure, scaled, timed

# Twenty mixed columns, with an error of each of six kinds in about one row of 2,000. A member has four stays,
# which do not overlap.
CLAIMS = """
WITH draws AS (
    SELECT
        i, hash(i, 'fault') % 2000 AS fault, i % ({rows} // 4) AS member,
        floor(5000 * (hash(i, 'who') / 2 ** 64) ** 2)::INT AS who,
        floor(800 * (hash(i, 'what') / 2 ** 64) ** 3)::INT AS what,
        DATE '2023-01-01' + (250 * (i // ({rows} // 4)) + hash(i, 'day') % 235)::INT AS day,
        (hash(i, 'stay') % 12)::INT AS stay,
        round((50 + hash(what) % 900) * exp(hash(i, 'price') / 2 ** 64), 2) AS price,
        round(price * (0.6 + hash(i, 'share') % 30 / 100), 2) AS allowed,
        5 * (hash(i, 'own') % 5)::INT AS copay,
        ['paid', 'paid', 'paid', 'pending', 'denied'][1 + (hash(i, 'state') % 5)::INT] AS status
    FROM range({rows}) AS numbers (i)
)
SELECT
    printf('C%09d', i) AS claim_id,
    printf('M%08d', member) AS member_id,
    DATE '1935-01-01' + (hash(member) % 30000)::INT AS birth_date,
    ['F', 'M'][1 + (member % 2)::INT] AS sex,
    printf(CASE WHEN fault = 0 THEN 'prv%05d' ELSE 'PRV%05d' END, who) AS provider,
    'Region ' || chr(65 + who % 26) AS region,
    printf('%05d', 10000 + who * 17) AS zip,
    printf('%c%02d.%d', 65 + what % 20, what // 8, what % 8)
        || CASE WHEN fault = 1 THEN ' ?' ELSE '' END AS diagnosis,
    printf('%05d', 20000 + what * 13) AS procedure_code,
    day AS admitted,
    day + CASE WHEN fault = 2 THEN -1 - stay ELSE stay END AS discharged,
    day + stay + INTERVAL (1440 + hash(i, 'late') % 40000) MINUTE AS received_at,
    1 + (hash(i, 'units') % 4)::INT AS units,
    CASE WHEN fault = 3 THEN 9999999 WHEN fault = 4 THEN 100 * price ELSE price END AS billed,
    allowed,
    copay,
    round(allowed - copay + CASE WHEN fault = 5 THEN 10 ELSE 0 END, 2) AS paid,
    status,
    CASE WHEN status = 'denied' THEN 'R' || hash(i, 'why') % 9 END AS denial_reason,
    hash(i, 'urgent') % 10 = 0 AS is_emergency
FROM draws
"""
LIMIT = "500MB"
_QUIET = "SET enable_progress_bar = false"
_CELLS = (
    "round(100 * exp(3 * (hash(i, {n}) / 2 ** 64)), 2) AS amount_{n}",
    "'K' || hash(i, {n}) % (5 + {n}) AS code_{n}",
    "DATE '2023-01-01' + (hash(i, {n}) % 1000)::INT AS date_{n}",
    "CASE WHEN hash(i, {n}) % 3 > 0 THEN (hash(i, {n}, 1) % 20)::INT END AS count_{n}",
)
# Nine names in ten are right, and have eight rows each. The tenth is a slip of its neighbour, in one row.
SPELLINGS = """
WITH names AS (
    SELECT n, translate(left(md5((n - (n % 10 = 9)::INT)::VARCHAR), 12), '0123456789', 'ilmnoprstu') AS word
    FROM range({spellings}) AS numbers (n)
)
SELECT row_number() OVER () AS claim_id,
    CASE WHEN n % 10 = 9 THEN word[:5] || word[7:] ELSE word END AS drug_name
FROM names, range(8) AS copies (copy)
WHERE n % 10 < 9 OR copy = 0
"""


class Run(NamedTuple):
    seconds: float
    gibibytes: float
    findings: int

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, process peak {self.gibibytes:.2f} GiB, {self.findings:,} findings"


def wide(columns: int) -> str:
    cells = ", ".join(_CELLS[n % len(_CELLS)].format(n=n) for n in range(columns))
    return f"SELECT {cells} FROM range({scaled(100_000)}) AS numbers (i)"


def create(database: Path, select: str) -> None:
    with dq.connect(database).execute(_QUIET) as con:
        con.execute(f"CREATE TABLE given AS {select}")


def scan(database: Path, **config: str) -> Run:
    with dq.connect(database, config=dict(config)).execute(_QUIET) as con:
        # Libraries load on the first scan.
        con.execute("CREATE TEMP TABLE few AS FROM given LIMIT 200")
        dq.scan(con, "few", exclude=con.table("few").columns[20:])
        seconds, found = timed(lambda: dq.scan(con, "given"), 1)
    return Run(seconds, _peak(), found.findings)


def summarize(database: Path) -> Run:
    with duckdb.connect(database).execute(_QUIET) as con:
        seconds, _ = timed(lambda: con.sql("SUMMARIZE given").fetchall())
    return Run(seconds, _peak(), 0)


def measure(select: str, *jobs: Callable[[Path], Run]) -> list[Run]:
    """Each step has a new process, so that its peak memory is its own."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(create, database := Path(folder, "scale.duckdb"), select).result()
        return [pool.submit(job, database).result() for job in jobs]


def growth(job: str, times: int, small: Run, large: Run) -> None:
    time, memory = large.seconds / small.seconds, large.gibibytes / small.gibibytes
    figure(f"Scan, {times} times the {job}", f"{time:.1f} times the time, {memory:.1f} times the memory")


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    runs = []
    for rows in (scaled(1_000_000), scaled(10_000_000)):
        theirs, ours, limited = measure(
            CLAIMS.format(rows=rows), summarize, scan, partial(scan, memory_limit=LIMIT)
        )
        ratio = ours.seconds / theirs.seconds
        figure(
            f"Scan, {rows:,} rows of 20 columns",
            f"{ours}; SUMMARIZE {theirs.seconds:.3g} s and {theirs.gibibytes:.2f} GiB; "
            f"{ratio:.1f} times as long (target 20{'' if ratio < 20 else ', MISSED'})",
        )
        figure(f"The same under a memory_limit of {LIMIT}", str(limited))
        runs.append(ours)
    growth("rows", 10, *runs)
    for job, tables in {
        "columns": {n: wide(n) for n in (50, 200)},
        "distinct spellings": {n: SPELLINGS.format(spellings=n) for n in (scaled(125_000), scaled(500_000))},
    }.items():
        runs = []
        for size, select in tables.items():
            runs += measure(select, scan)
            figure(f"Scan, {size:,} {job}", str(runs[-1]))
        growth(job, 4, *runs)


if __name__ == "__main__":
    main()
