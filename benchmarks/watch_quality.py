"""How many planted faults a watch finds, in the right column, and how many clean batches it flags.

The last part changes each constant by a quarter, and judges the same tallies again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from unittest.mock import patch

from duckdb import DuckDBPyConnection

import dq_plugin as dq
from benchmarks.harness import DATA, figure
from benchmarks.watch_faults import Fault, plant, targets
from dq_plugin.monitoring.watching import judging, metrics
from dq_plugin.monitoring.watching.columns import Column
from dq_plugin.monitoring.watching.measuring import Tallies, Tally
from dq_plugin.monitoring.watching.registry import load_watch
from dq_plugin.monitoring.watching.store import Store

TABLES = {
    # The extract has only the stays that ended in 2009, so its weeks are whole by their end.
    "claims by week": "SELECT date_trunc('week', ended)::DATE AS batch, * EXCLUDE (planted), "
    "hash(claim_id) AS dq_row FROM '{}/medical/claims_planted.parquet' "
    "WHERE ended BETWEEN '2009-01-05' AND '2009-12-27'",
    "hospital charges in 40 random batches": "SELECT (hash(id) % 40)::INT AS batch, "
    "* EXCLUDE (id, planted, planted_column), hash(id, 1) AS dq_row "
    "FROM '{}/medical/inpatient_planted.parquet'",
}
SEEDS = {None: range(300, 304), 50: range(300, 308)}
"""By the rows of a batch. Small batches are drawn by the seed, so their figures need more seeds."""
CONSTANTS = {
    judging: ("WINDOW", "CHANCE", "FEWEST_BATCHES"),
    metrics: ("SHARE_MATTERS", "MIX_MATTERS", "RATIO_MATTERS", "SPREADS_MATTER", "USUAL_SHARE"),
}

Flags = Mapping[str, set[str | None]]
Trial = tuple[dict[str, Fault], dict[str, Column], dict[str, Tallies]]


def score(faults: Mapping[str, Fault], flags: Flags) -> Counter[str]:
    """A fault of a column is found only if that column is flagged."""
    counts: Counter[str] = Counter()
    for batch in list(flags)[4:]:
        if fault := faults.get(batch):
            is_found = bool(flags[batch] & set(fault.columns or [None]))
            missed = f"missed {fault.kind} ({', '.join(fault.columns)})"
            counts.update(["faults", "found" if is_found else missed])
        else:
            counts.update(["clean", *["flagged"] * bool(flags[batch])])
    return counts


def run(con: DuckDBPyConnection, faults: dict[str, Fault]) -> tuple[Counter[str], Trial]:
    dq.watch(con, "feed", by="batch")
    flags = con.execute(
        "SELECT batch::VARCHAR, list(column_name) FILTER (dq_flag) FROM feed_changes "
        "GROUP BY batch ORDER BY batch"
    ).fetchall()
    store = Store(con, watch := load_watch(con, "feed"))
    tallies = {each.label: store.tallies(position) for position, each in store.batches().items()}
    dq.unwatch(con, "feed")
    columns = {name: each for name, each in watch.state.columns.items() if name != "batch"}
    return score(faults, {batch: set(each or ()) for batch, each in flags}), (faults, columns, tallies)


def again(trials: Iterable[Trial]) -> tuple[float, float]:
    counts: Counter[str] = Counter()
    for faults, columns, batches in trials:
        baseline: defaultdict[str, list[Tally]] = defaultdict(list)
        flags = {}
        for batch, tallies in batches.items():
            changes = judging.judge(columns, baseline, tallies, judging.Occasion(seasons=()))
            flags[batch] = {each.column for each in changes if each.is_flagged}
            for name in (name for name in tallies if (name or None) not in flags[batch]):
                baseline[name] = [*baseline[name], tallies[name]][-judging.WINDOW :]
        counts += score(faults, flags)
    return counts["found"] / counts["faults"], counts["flagged"] / counts["clean"]


def sensitivity(trials: list[Trial]) -> None:
    usual, moves = again(trials), {}
    for module, names in CONSTANTS.items():
        for name, factor in ((name, factor) for name in names for factor in (0.75, 1.25)):
            was = getattr(module, name)
            changed = was**factor if name == "RATIO_MATTERS" else type(was)(was * factor)
            with patch.object(module, name, changed):
                moves[f"{name} x {factor}"] = max(
                    abs(a - b) for a, b in zip(again(trials), usual, strict=True)
                )
    worst = max(moves, key=moves.__getitem__)
    figure(
        "Largest move of a figure when a constant changes by a quarter",
        f"{moves[worst]:.3f} ({worst}; target 0.05)",
    )


def main() -> None:
    trials = []
    for title, select in TABLES.items():
        with dq.connect() as con:
            con.execute(f"CREATE TABLE clean AS {select.format(DATA)}")
            places = targets(con)
            for rows, seeds in SEEDS.items():
                results = [run(con, plant(con, places, rows, seed)) for seed in seeds]
                counts = sum((each for each, _ in results), Counter[str]())
                missed = "; ".join(
                    f"{x.removeprefix('missed ')} x {n}" for x, n in counts.items() if "missed" in x
                )
                figure(
                    f"Watch, {title}" + f", {rows} rows each" * bool(rows),
                    f"found {counts['found']} of {counts['faults']} faults (target 95%), "
                    f"flagged {counts['flagged']} of {counts['clean']} clean batches (target 2%). "
                    f"Missed: {missed or 'none'}",
                )
                trials += [each for _, each in results[: 1 + bool(rows)]] * title.startswith("claims")
    sensitivity(trials)


if __name__ == "__main__":
    main()
