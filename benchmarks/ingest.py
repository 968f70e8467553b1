"""A nightly file of synthetic claims with ten checks: dq ingest, and DuckDB's load followed by Soda Core.

Both are whole processes, and start from a database with the earlier nights. Soda checks the whole table, as
it must to find a key that was there before. It only counts the failing rows, which are in the table by then.
"""

import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from string import Template
from tempfile import TemporaryDirectory

import duckdb

import dq_plugin as dq
from benchmarks.audit import CODE, OURS, REGIONS, STATUSES, TABLES
from benchmarks.harness import figure, peer_python, race, scaled

NIGHT = 100_000
CHECKS = "".join(f'[checks.{name}]\nquery = "FROM {rule}"\n' for name, rule in OURS.items())

CONTRACT = f"""
dataset: bench/night/main/claims
columns:
  - {{name: claim_id, checks: [duplicate: ]}}
  - {{name: patient_id, checks: [missing: ]}}
  - {{name: served, checks: [missing: ]}}
  - {{name: billed, checks: [missing: , invalid: {{valid_min: 0, valid_max: 10000}}]}}
  - {{name: age, checks: [invalid: {{valid_min: 0, valid_max: 120}}]}}
  - {{name: status, checks: [invalid: {{valid_values: {STATUSES}}}]}}
  - {{name: region, checks: [invalid: {{valid_values: {REGIONS}}}]}}
  - {{name: code, checks: [invalid: {{valid_format: {{name: code, regex: '{CODE}'}}}}]}}
  - name: provider_id
    checks:
      - invalid: {{valid_reference_data: {{dataset: bench/night/main/providers, column: provider_id}}}}
"""
SODA = """
import duckdb
from soda_core.contracts import verify_contract_locally
with duckdb.connect("night.duckdb") as con:
    con.execute("INSERT INTO claims FROM read_csv('night.csv')")
run = verify_contract_locally(data_source_file_path="source.yml", contract_file_path="contract.yml")
assert not run.has_errors and run.number_of_checks == 10 and run.number_of_checks_failed, run.get_errors_str()
"""


def main() -> None:
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("checks.toml").write_text(CHECKS)
        Path("contract.yml").write_text(CONTRACT)
        Path("source.yml").write_text("type: duckdb\nname: bench\nconnection: {database: night.duckdb}\n")
        for nights in (9, 99):
            against_soda(scaled(NIGHT), nights)
        for key in ("rising", "random"):
            as_batches_pile_up(key)


def against_soda(rows: int, nights: int) -> None:
    """Of the earlier nights, the last five are batches, so that the judge has a baseline."""
    with dq.connect(f"{nights}.duckdb") as con:
        con.execute(Template(TABLES).substitute(rows=rows * (nights + 1)))
        ends = [rows * (nights - each) for each in range(5, -1, -1)]
        for number, start in enumerate(ends):
            part = f"FROM claims WHERE rowid >= {start} AND rowid < {start + rows}"
            con.execute(f"COPY ({part}) TO '{'night' if start == ends[-1] else number}.csv'")
        con.execute(f"DELETE FROM claims WHERE rowid >= {ends[0]}")
        assert all(dq.ingest(con, "claims", [f"{each}.csv" for each in range(5)], key="claim_id"))
    ours = [sys.executable, "-m", "dq_plugin", "ingest", "night.duckdb", "claims", "night.csv"]
    run = partial(_seconds, f"{nights}.duckdb")
    race(
        f"night {nights + 1} of {rows:,} rows",
        run([*ours, "--checks", "checks.toml"]),
        {"DuckDB and Soda Core": run([str(peer_python("soda")), "-c", SODA])},
        target=2,
    )


def as_batches_pile_up(key: str, rows: int = 1_000, real: int = 10) -> None:
    """What the first batches stored is copied up to a thousand, as so many ingests would take minutes."""
    claim_id = "range" if key == "rising" else "md5(range::VARCHAR)"
    checks = {"checks": {"once": {"query": "FROM dq_unique('claims', claim_id)"}}}

    def made(start: int, end: int) -> str:
        return f"SELECT {claim_id} AS claim_id, hash(range) % 9999 / 100 AS billed FROM range({start}, {end})"

    def nights(first: int) -> float:
        seconds = []
        for night in range(first, first + real):
            con.execute(f"COPY ({made(night * rows, (night + 1) * rows)}) TO 'small.csv'")
            start = time.perf_counter()
            assert dq.ingest(con, "claims", "small.csv", key="claim_id", checks=checks).rows == rows
            seconds.append(time.perf_counter() - start)
        return median(seconds)

    with dq.connect(f"{key}.duckdb") as con:
        nights(0)
        early = nights(real)
        con.execute(f"INSERT INTO claims {made(2 * real * rows, 1000 * rows)}")
        _copy_batches(con, 2 * real, 1000)
        con.execute("CHECKPOINT")
        late = nights(1000)
    result = f"{early:.3f} s after 10 batches, {late:.3f} s after 1,000; {late / early:.2f}x"
    figure(f"a night of {rows:,} rows with {key} keys", result)


def _copy_batches(con: duckdb.DuckDBPyConnection, have: int, want: int) -> None:
    numbered = "column_name IN ('batch_id', 'dq_batch', 'position')"
    tables = f"FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid) WHERE {numbered}"
    for table, column in con.execute(f"SELECT table_name, column_name {tables}").fetchall():
        copies = f"{table} AS t, range({have}, {want}, {have}) AS r"
        con.execute(
            f'INSERT INTO {table} SELECT t.* REPLACE ("{column}" + r.range AS "{column}") FROM {copies}'
        )


def _seconds(start: str, command: list[str]) -> float:
    """The best of three runs, each on a fresh copy of a database."""
    # As after any installation, both keep their compiled modules.
    settings = {
        "SODA_CORE_TELEMETRY_ENABLED": "false",
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": "pyc",
    }
    seconds = []
    for _ in range(3):
        shutil.copyfile(start, "night.duckdb")
        began = time.perf_counter()
        subprocess.run(command, check=True, env=os.environ | settings, stdout=subprocess.DEVNULL)
        seconds.append(time.perf_counter() - began)
    return min(seconds)


if __name__ == "__main__":
    main()
