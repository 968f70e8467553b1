"""dq_iv and a scorecard on 50 million synthetic loans, under a 2 GB memory limit."""

import resource
import tempfile
from pathlib import Path

import dq_plugin as dq
from benchmarks.harness import figure, scaled, timed
from benchmarks.scorecard import create_loans


def main() -> None:
    rows = scaled(50_000_000)
    with (
        tempfile.TemporaryDirectory() as folder,
        dq.connect(Path(folder) / "loans.duckdb", config={"memory_limit": "2GB"}) as con,
    ):
        create_loans(con, rows)
        for job, run in {
            "dq_iv": lambda: con.sql("FROM dq_iv('loans', bad)").fetchall(),
            "Scorecard": lambda: dq.train(con, "pd", dq.Scorecard(), "loans", target="bad"),
        }.items():
            seconds, _ = timed(run, 1)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            figure(
                f"{job}, {rows:,} rows and 10 columns in 2 GB",
                f"{seconds:.0f} s; process peak {peak:.1f} GiB",
            )


if __name__ == "__main__":
    main()
