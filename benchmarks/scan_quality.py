"""How well a scan finds wrong cells in the public dirty tables, and the errors planted in claims."""

from typing import NamedTuple

import numpy as np

import dq_plugin as dq
from benchmarks import scan_pairs as pairs
from benchmarks.harness import DATA, figure

# A finding on a whole row counts for it. The source has overlapping stays and blanks of its own.
BY_KIND = """
WITH found AS (
    SELECT key AS claim_id, bool_and(kind IN ('overlap', 'blank')) AS is_aside
    FROM claims_findings WHERE dq_flag GROUP BY key
)
SELECT nullif(planted, ''), count(*), count(is_aside), count(*) FILTER (NOT is_aside)
FROM claims LEFT JOIN found USING (claim_id)
GROUP BY ALL
ORDER BY 1 NULLS LAST
"""


class Quality(NamedTuple):
    unlabelled: float
    reviewed: float
    right_suggestions: int
    suggestions: int
    clean_flagged: int
    clean_cells: int


def measure(pair: str) -> Quality:
    wrong = pairs.errors(pair)
    with dq.connect() as con:
        found = pairs.scan(con, pair)
        reviewed = pairs.review(con, pair)
    with dq.connect() as con:
        false = pairs.scan(con, pair, "clean")
    # A suggestion for a cell that was right is a wrong one.
    right = [wrong.get(cell) == text for cell, text in found.items() if text is not None]
    size = len(pairs.cells(pair, "clean"))
    return Quality(
        pairs.f1(found, wrong), pairs.f1(reviewed, wrong), sum(right), len(right), len(false), size
    )


def show(job: str, found: list[Quality]) -> None:
    """F1 is the mean over the pairs, and the shares are of all their cells."""
    unlabelled, reviewed = np.mean([each[:2] for each in found], axis=0)
    right, suggested, flagged, cells = np.sum([each[2:] for each in found], axis=0)
    figure(
        job,
        f"cell F1 {unlabelled:.3f} with no labels, {reviewed:.3f} after {pairs.REVIEWED} rows; "
        f"{right / max(suggested, 1):.1%} of {suggested:,} suggestions right; "
        f"{flagged / cells:.2%} of clean cells flagged",
    )


def planted() -> None:
    with dq.connect() as con:
        file = DATA / "medical" / "claims_planted.parquet"
        con.execute("CREATE TABLE claims AS FROM read_parquet(?)", [str(file)])
        dq.scan(con, "claims", key="claim_id", exclude=["planted"])
        for kind, n, flagged, without_aside in con.execute(BY_KIND).fetchall():
            if kind:
                figure(f"Planted in claims, {kind}", f"{flagged} of {n} rows flagged ({flagged / n:.0%})")
            else:
                aside = f"{without_aside / n:.2%} with blanks and overlaps aside"
                figure("Other claims", f"{flagged / n:.2%} of {n:,} rows flagged, {aside}")


def main() -> None:
    found = {}
    for pair in pairs.chosen(pairs.PAIRS):
        found[pair] = measure(pair)
        show(pair, [found[pair]])
    for group, names in {
        "standard": pairs.STANDARD,
        "first held out": pairs.HELD_OUT,
        "all": pairs.PAIRS,
    }.items():
        if ran := [found[each] for each in names if each in found]:
            show(f"Pairs, {group} ({len(ran)} of {len(names)})", ran)
    planted()


if __name__ == "__main__":
    main()
