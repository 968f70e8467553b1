"""Test Gini on real loans: the default scorecard, optbinning's, and gradient boosting."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedKFold

import dq_plugin as dq
from benchmarks.harness import DATA, figure
from benchmarks.scorecard_peers import ask

# A scorecard leaves out protected characteristics, so no model is given them.
SETS = {
    "german": "* EXCLUDE (class, personal_status, foreign_worker), class = 'bad' AS bad",
    "taiwan": "* EXCLUDE (ID, SEX, MARRIAGE, default_payment_next_month), "
    "default_payment_next_month = 1 AS bad",
    "hmeq": "* EXCLUDE (BAD), BAD = 1 AS bad",
}
FOLDS, REPEATS = 5, 3


def main() -> None:
    ginis = {name: _ginis(name) for name in SETS}
    ginis["mean"] = np.mean(list(ginis.values()), axis=0)
    for split, columns in (("fixed split", slice(1)), (f"{REPEATS} x {FOLDS}-fold", slice(1, None))):
        for name, each in ginis.items():
            ours, peer, boosting = each[:, columns].mean(axis=1)
            figure(
                f"Test Gini, {name}, {split}",
                f"ours {ours:.4f}; optbinning {peer:.4f}; boosting {boosting:.4f}",
            )


def _ginis(name: str) -> NDArray[np.float64]:
    """A row per model, and a column per split. The first split is the fixed one."""
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder) / "loans.duckdb"
        with dq.connect(database) as con:
            read = con.read_csv(
                str(DATA / "loans" / f"{name}.csv"), auto_type_candidates=["DOUBLE", "VARCHAR"]
            )
            rows = read.select(SETS[name]).df()
            i = np.arange(len(rows))
            folds = RepeatedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0).split(i)
            tests = np.array([i % 10 >= 7, *(np.isin(i, test) for _, test in folds)])
            con.from_df(rows.assign(tests=tests.T.tolist())).create("loans")
        peer = ask("quality", database)

    bad = rows.pop("bad")
    rows = rows.apply(lambda x: x if pd.api.types.is_numeric_dtype(x) else x.astype("category"))
    ours, boosting = (
        [
            2 * roc_auc_score(bad[test], model.fit(rows[~test], bad[~test]).decision_function(rows[test])) - 1
            for test in tests
        ]
        for model in (dq.Scorecard(), HistGradientBoostingClassifier(random_state=0))
    )
    return np.array([ours, peer, boosting])


if __name__ == "__main__":
    main()
