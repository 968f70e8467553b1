"""Training a scorecard with ten pairs against an explainable boosting machine, on the HMEQ loans."""

import tempfile
from pathlib import Path

import numpy as np

import dq_plugin as dq
from benchmarks.harness import figure, race, timed
from benchmarks.scorecard_pairs import PAIRS, read
from benchmarks.scorecard_peers import ask
from dq_plugin.db.fetching import value


def main() -> None:
    rows = read("hmeq")
    with tempfile.TemporaryDirectory() as folder, dq.connect() as con:
        file = Path(folder) / "loans.parquet"
        con.from_df(rows.assign(test=np.arange(len(rows)) % 10 >= 7)).create("loans")
        con.table("loans").to_parquet(str(file))
        peer = ask("explainable_boosting", file, PAIRS, group="interpret")
        card = dq.Scorecard(pairs=PAIRS)
        ours, _ = timed(lambda: dq.train(con, "pd", card, "loans", target="bad", where="NOT test"), 2)
        gini = value(
            con, "SELECT gini FROM dq_gini('pd_scored', bad, dq_score, segment := test) WHERE segment"
        )
    job = f"Scorecard with {PAIRS} pairs, HMEQ"
    race(f"{job}, training", ours, {"explainable boosting with 2 bags": peer["training"]}, 2)
    figure(
        f"{job}, test Gini on the fixed split", f"ours {gini:.4f}; explainable boosting {peer['gini']:.4f}"
    )


if __name__ == "__main__":
    main()
