"""dq_peers against the same sums in pandas, on synthetic claims in a DuckDB file."""

import tempfile
from pathlib import Path

import numpy as np

import dq_plugin as dq
from benchmarks.harness import figure, race, scaled, timed
from benchmarks.peers_pandas import peers

# 5,000 providers of unequal size. Each uses 100 of 1,000 codes, some far more than others.
CLAIMS = """
CREATE TABLE claims AS
WITH draws AS (
    SELECT
        i,
        floor(5000 * (hash(i, 'who') / 2 ** 64) ** 2)::INT AS who,
        (who * 37 + floor(100 * (hash(i, 'what') / 2 ** 64) ** 3)::INT) % 1000 AS what
    FROM range($rows) AS numbers (i)
)
SELECT
    printf('PRV%05d', who) AS entity,
    printf('C%03d', what) AS code,
    round((50 + hash(what) % 900) * (1 + hash(who) % 20 / 100) * exp(hash(i + 1) / 2 ** 64), 2) AS amount,
    DATE '2026-01-01' + (hash(i * 7 + 3) % 365)::INT AS day
FROM draws
"""
OURS = "FROM dq_peers('claims', entity, amount := amount, code := code, day := day)"


def main() -> None:
    rows = scaled(10_000_000)
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder) / "peers.duckdb"
        with dq.connect(database) as con:
            con.execute(CLAIMS, {"rows": rows})
        with dq.connect(database, read_only=True) as con:
            ours, found = timed(lambda: con.sql(OURS).df())
            # By way of Arrow, text arrives several times faster than from df().
            fetch, claims = timed(
                lambda: con.sql("FROM claims").to_arrow_table().to_pandas(date_as_object=False)
            )
    sums, expected = timed(lambda: peers(claims))
    found = found.set_index(["measure", "entity"])
    assert len(found) == len(expected)
    np.testing.assert_allclose(found.loc[expected.index, expected.columns], expected, rtol=1e-6, atol=1e-6)
    race(f"dq_peers, {rows:,} rows", ours, {"pandas": fetch + sums}, target=2)
    figure("pandas without the fetch", f"{sums:.3g} s")


if __name__ == "__main__":
    main()
