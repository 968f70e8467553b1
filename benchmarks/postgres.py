"""Loading a PostgreSQL table of synthetic claims against pandas.read_sql, on a server that the job starts."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psycopg
from sqlalchemy import create_engine

import dq_plugin as dq
from benchmarks.harness import ROOT, figure, race, scaled, timed
from dq_plugin.db.fetching import value
from dq_plugin.db.urls import read_url

CLAIMS = """
    SELECT i::bigint AS id, i % 5000 AS member, lpad((i % 999)::text, 5, '0') AS code,
        'Provider ' || i % 700 AS provider, (i * 7919::bigint % 1000000 / 100.0)::numeric(12, 2) AS billed,
        sin(i) AS score, date '2026-01-01' + i % 365 AS served, i % 3 = 0 AS paid,
        timestamptz '2026-01-01' + i * interval '1 second' AS updated_at
"""
Measured = tuple[float, int, float]
"""Seconds, the sum of the cents billed, and the process's peak in MiB."""


def ours(url: str, table: str, repeats: int) -> Measured:
    with tempfile.TemporaryDirectory() as folder, dq.connect(Path(folder) / "claims.duckdb") as con:
        con.execute("SET enable_progress_bar = false")
        seconds, _ = timed(lambda: dq.load(con, table, url, replace=True), repeats)
        return seconds, int(value(con, f"SELECT sum(billed) * 100 FROM {table}")), peak()


def theirs(url: str, table: str, repeats: int) -> Measured:
    """Only as far as a data frame, while ours also writes the table to a file."""
    import pandas as pd

    engine = create_engine(read_url(url))
    seconds, cents = timed(lambda: pd.read_sql(f"SELECT * FROM {table}", engine).billed.sum() * 100, repeats)
    return seconds, round(cents), peak()


def peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def apart(job: Callable[[str, str, int], Measured], url: str, table: str, repeats: int) -> Measured:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, url, table, repeats).result()


def main(url: str) -> None:
    sizes = {"small": scaled(1_000_000), "large": scaled(5_000_000)}
    with psycopg.connect(url) as server:
        for table, rows in sizes.items():
            server.execute(f"CREATE UNLOGGED TABLE {table} AS {CLAIMS} FROM generate_series(1, {rows}) AS i")
    seconds, cents, memory = apart(ours, url, "small", 2)
    their_seconds, their_cents, their_memory = apart(theirs, url, "small", 2)
    assert cents == their_cents
    job = f"PostgreSQL, {sizes['small']:,} rows and 9 columns"
    race(job, seconds, {"pandas.read_sql": their_seconds}, 3)
    figure(job, f"process peak {memory:.0f} MiB; pandas.read_sql {their_memory:.0f} MiB")
    seconds, _, memory = apart(ours, url, "large", 1)
    figure(f"PostgreSQL, {sizes['large']:,} rows", f"{seconds:.3g} s; process peak {memory:.0f} MiB")


if __name__ == "__main__":
    if sys.argv[1:] == ["served"]:
        main(os.environ["DQ_POSTGRES"])
    else:
        sys.exit(
            subprocess.call([ROOT / ".ci" / "with-postgres", sys.executable, "-m", __spec__.name, "served"])
        )
