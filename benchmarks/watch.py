"""Watching one new batch, against an Evidently drift report on it.

Both times leave out imports. Ours includes storing the results, and Evidently's no reading of rows.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import dq_plugin as dq
from benchmarks.harness import DATA, ROOT, peer_python, race, scaled

BATCHES = 12
REFERENCE = 4
"""Evidently gets only so many batches to compare with, as its time grows with them."""
REPEATS = 3


def compare(title: str, rows: int, folder: Path) -> None:
    with dq.connect() as con:
        con.execute(f"CREATE TABLE claims AS FROM '{DATA}/medical/claims_planted.parquet'")
        con.execute(
            f"""CREATE TABLE feed AS
            SELECT i // {rows} AS batch,
                claims.* EXCLUDE (planted) REPLACE ('C' || (10000000 + i) AS claim_id)
            FROM range({rows * (BATCHES + REPEATS)}) AS t (i)
            JOIN claims ON claims.rowid = hash(hash(i)) % 40000
            ORDER BY i"""
        )
        con.execute(f"CREATE TABLE watched AS FROM feed WHERE batch < {BATCHES}")
        dq.watch(con, "watched", by="batch")
        times = []
        for batch in range(BATCHES, BATCHES + REPEATS):
            con.execute(f"INSERT INTO watched FROM feed WHERE batch = {batch}")
            start = time.perf_counter()
            dq.refresh(con, "watched")
            times.append(time.perf_counter() - start)
        # Evidently would test identifiers as categories with thousands of values, which takes it far longer.
        columns = "SELECT * EXCLUDE (batch, claim_id, patient, doctor, provider) FROM feed"
        for name, which in {"reference": f"< {REFERENCE}", "current": f"= {BATCHES}"}.items():
            con.execute(f"COPY ({columns} WHERE batch {which}) TO '{folder / name}.parquet'")
    done = subprocess.run(
        [peer_python("evidently"), "-P", ROOT / "benchmarks" / "evidently_peer.py"],
        cwd=folder,
        env=os.environ | {"DO_NOT_TRACK": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    race(f"Watch {title} of {rows:,} claims", min(times), {"Evidently": json.loads(done.stdout)}, target=3)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        compare("a week", 800, Path(folder))
        compare("a batch", scaled(30_000), Path(folder))


if __name__ == "__main__":
    main()
