"""A scan against Raha, with its defaults, on the standard dirty tables. Each gets 20 labelled rows.

Both times run from the files to the last finding, and leave out imports.
"""

import gzip
import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dq_plugin as dq
from benchmarks import scan_pairs as pairs
from benchmarks.harness import ROOT, figure, peer_python, race, timed


def ours(pair: str) -> list[dict[pairs.Cell, str | None]]:
    """The findings before and after the review, so this is two scans."""
    with dq.connect() as con:
        return [pairs.scan(con, pair), pairs.review(con, pair)]


def raha(pair: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        for state in ("dirty", "clean"):
            Path(folder, f"{state}.csv").write_bytes(gzip.decompress(pairs.path(pair, state).read_bytes()))
        command = [
            str(peer_python("raha")),
            "-P",
            str(ROOT / "benchmarks" / "raha_peer.py"),
            str(pairs.REVIEWED),
        ]
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"TMPDIR": folder},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(Path(folder, "result.json").read_text())


def show(job: str, seconds: float, peer_seconds: float, *f1: float) -> None:
    race(f"Scan and learn, {job}", seconds, {"Raha": peer_seconds}, target=20)
    # Raha trims cells and unescapes HTML first, so it has its own idea of which cells differ.
    words = "ours {:.3f} with no labels and {:.3f} with them; Raha {:.3f}, or {:.3f} by its own count"
    figure(f"Cell F1, {job}", words.format(*f1))


def main() -> None:
    results = []
    for pair in pairs.chosen(pairs.STANDARD):
        seconds, found = timed(partial(ours, pair))
        theirs, wrong = raha(pair), pairs.errors(pair)
        names = [name for key, name in pairs.cells(pair, "dirty") if key == "1"]
        cells = [(str(row + 1), names[column]) for row, column in theirs["cells"]]
        f1 = [pairs.f1(each, wrong) for each in (*found, cells)]
        results.append([seconds, theirs["seconds"], *f1, theirs["own_f1"]])
        show(pair, *results[-1])
    if len(results) > 1:
        show(f"mean of {len(results)} pairs", *np.mean(results, axis=0))


if __name__ == "__main__":
    main()
