"""The pipelines that we and orbital both write as SQL. Run in its environment, this prints orbital's."""

import sys
from typing import Any

import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

PIPELINES = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "100 boosted trees of depth 3": make_pipeline(GradientBoostingClassifier(random_state=0)),
    "20 random trees of depth 6": make_pipeline(RandomForestClassifier(20, max_depth=6, random_state=0)),
}


def fitted(name: str, training: str) -> Any:
    rows = pd.read_parquet(training)
    return PIPELINES[name].fit(rows.drop(columns="bad"), rows["bad"].astype(int))


if __name__ == "__main__":
    import orbital
    from orbital.types import DoubleColumnType

    pipeline = fitted(*sys.argv[1:])
    parsed = orbital.parse_pipeline(pipeline, dict.fromkeys(pipeline.feature_names_in_, DoubleColumnType()))
    print(orbital.export_sql("t", parsed, dialect="duckdb"))
