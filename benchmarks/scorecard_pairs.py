"""What ten pairs add to a scorecard's test Gini on real loans."""

import duckdb
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

import dq_plugin as dq
from benchmarks.harness import DATA, figure
from benchmarks.scorecard_quality import SETS

PAIRS, FOLDS = 10, 5
SEED = 7
"""The method was developed on the folds of seeds 0 and 1, and without Lending Club."""

_KNOWN_IN_TIME = (
    "COLUMNS(lambda c: NOT regexp_matches(c, '^total_(pymnt|rec)|recover|_d$|cr_line|settle|loan_status')), "
    "loan_status LIKE '%Charged Off' AS bad"
)


def read(name: str) -> pd.DataFrame:
    if name == "lending_club":
        return duckdb.read_parquet(str(DATA / "loans" / f"{name}.parquet")).select(_KNOWN_IN_TIME).df()
    return duckdb.read_csv(str(DATA / "loans" / f"{name}.csv")).select(SETS[name]).df()


def main() -> None:
    for name in (*SETS, "lending_club"):
        rows = read(name)
        bad = rows.pop("bad").to_numpy()
        ginis = np.zeros(2)
        for train, test in KFold(FOLDS, shuffle=True, random_state=SEED).split(rows):
            for i, pairs in enumerate((0, PAIRS)):
                card = dq.Scorecard(pairs=pairs).fit(rows.iloc[train], bad[train])
                ginis[i] += (
                    2 * roc_auc_score(bad[test], card.decision_function(rows.iloc[test])) - 1
                ) / FOLDS
        figure(f"Test Gini, {name}, {FOLDS}-fold", f"additive {ginis[0]:.4f}; {PAIRS} pairs {ginis[1]:.4f}")


if __name__ == "__main__":
    main()
