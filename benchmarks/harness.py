"""What every benchmark shares: sizes, timing, peers' environments and the printed result."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("DQ_DATA", ROOT.parent / "shared" / "data"))
THREADS = os.cpu_count() or 1

Result = TypeVar("Result")


def scaled(rows: int) -> int:
    """A job's size, which `DQ_BENCH_SCALE=0.01` shrinks for a trial run."""
    return int(rows * float(os.environ.get("DQ_BENCH_SCALE", 1)))


def peer_python(group: str) -> Path:
    """The interpreter of a peer that needs its own environment: a dependency group in pyproject.toml."""
    return ROOT / ".envs" / group / "bin" / "python"


def timed(job: Callable[[], Result], repeats: int = 3) -> tuple[float, Result]:
    """The best time of a few runs, in seconds, and the job's result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - start)
    return best, result


def race(job: str, ours: float, peers: Mapping[str, float], target: float | None = None) -> None:
    """Print our seconds beside the peers', and the ratio to the quickest of them."""
    ratio = min(peers.values()) / ours
    times = ", ".join(f"{peer} {seconds:.3g} s" for peer, seconds in peers.items())
    verdict = "" if target is None else f" (target {target:g}x{'' if ratio >= target else ', MISSED'})"
    figure(job, f"ours {ours:.3g} s; {times}; {ratio:.1f}x{verdict}")


def figure(job: str, result: str) -> None:
    """Print one measured result."""
    print(f"{job}: {result}", flush=True)
