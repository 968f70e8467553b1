"""Run the benchmarks that are named, or all of them, each in a process of its own."""

import subprocess
import sys

from benchmarks.harness import ROOT, THREADS

jobs = sys.argv[1:] or [
    path.stem
    for path in sorted((ROOT / "benchmarks").glob("[a-z]*.py"))
    if "def main() -> None" in path.read_text() and "benchmarks.harness" in path.read_text()
]
print(f"{THREADS} threads. A ratio is the quickest peer's time over ours.")
failed = []
for job in jobs:
    print(f"\n# {job}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{job}"], cwd=ROOT).returncode:
        failed.append(job)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
