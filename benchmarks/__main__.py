"""Run the benchmarks that are named, or all of them, each in a process of its own."""

import subprocess
import sys

from benchmarks.harness import DATA, ROOT, THREADS

SPEED = (
    "registered", "boosters", "plain_sql", "scorecard", "gini", "scorecard_memory", "bayes", "anomalies",
    "audit", "peers", "monitor", "everywhere", "latency", "scan_scale", "reasons", "load", "postgres",
    "ingest", "watch", "features",
)  # fmt: skip
QUALITY = (
    "scorecard_quality",
    "scorecard_pairs",
    "scorecard_ebm",
    "anomalies_quality",
    "monitor_quality",
    "watch_quality",
    "scan_quality",
    "scan_raha",
)
GROUPS = {"scan": ("scan_quality", "scan_raha", "scan_scale")}

failed = []
print(f"{THREADS} threads. A ratio is the quickest peer's time over ours.")
for job in [job for name in sys.argv[1:] for job in GROUPS.get(name, [name])] or SPEED + QUALITY:
    print(f"\n# {job}", flush=True)
    if job in (*QUALITY, "boosters") and not DATA.is_dir():
        print("Skipped: set DQ_DATA to a folder of the public data sets.")
    elif subprocess.run([sys.executable, "-m", f"benchmarks.{job}"], cwd=ROOT).returncode:
        failed.append(job)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
