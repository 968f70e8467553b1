"""Registered scikit-learn models through their view, against a fetch and then each peer."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection
from sklearn import ensemble, linear_model, neural_network
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dq_plugin as dq
from benchmarks.harness import THREADS, race, scaled, timed

TRAINING_ROWS = 20_000
SLOW_PEER_SHARE = 20
"""A peer that is far behind the quickest runs on this fraction of the rows, and its time is scaled up."""


def synthetic(rows: int, columns: int, seed: int = 0) -> tuple[pd.DataFrame, Any]:
    """Normal and skewed float32 values, so that float32 peers agree, and an outcome with an interaction."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    outcome = x @ np.linspace(1, 0.2, columns) + x[:, 0] * x[:, 1] + rng.normal(size=rows) > 0
    x[:, ::3] = np.exp(x[:, ::3])
    return pd.DataFrame(x.astype(np.float32), columns=[f"x{i}" for i in range(columns)], dtype=float), outcome


def with_codes(frame: pd.DataFrame) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    counts = {"region": 8, "product": 40, "branch": 300}
    return frame.assign(
        **{
            name: np.char.add(name, rng.integers(n, size=len(frame)).astype(str))
            for name, n in counts.items()
        }
    )


def jobs() -> Iterator[tuple[str, Any, int, float]]:
    """Each job's name, model, number of columns and target ratio."""
    for columns in (10, 40):
        yield "isolation forest", ensemble.IsolationForest(random_state=0), columns, 5
        yield (
            "random forest, depth 8",
            ensemble.RandomForestClassifier(max_depth=8, random_state=0),
            columns,
            5,
        )
        yield "boosting", ensemble.HistGradientBoostingClassifier(early_stopping=False), columns, 5
    yield "random forest, any depth", ensemble.RandomForestClassifier(random_state=0), 10, 4
    for name, model in (
        ("MLP", neural_network.MLPClassifier((32, 16), max_iter=5, random_state=0)),
        ("logistic", linear_model.LogisticRegression()),
    ):
        steps = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), ["region", "product", "branch"]),
            remainder=StandardScaler(),
        )
        yield f"{name} pipeline with 3 categories", make_pipeline(steps, model), 10, 2


def scikit_learn(con: DuckDBPyConnection, model: Any) -> Any:
    frame = con.sql("SELECT * EXCLUDE id FROM t").df()
    with joblib.parallel_config("threading", n_jobs=THREADS):
        return (
            model.predict_proba(frame)[:, 1]
            if hasattr(model, "predict_proba")
            else -model.score_samples(frame)
        )


def onnx_peer(con: DuckDBPyConnection, model: Any, frame: pd.DataFrame) -> Callable[[int], Any]:
    """The model as skl2onnx converts it, in onnxruntime on every core."""
    import onnxruntime
    from skl2onnx import to_onnx

    by_name = hasattr(model, "steps")
    example = frame[:1].astype({name: object if frame[name].dtype != float else np.float32 for name in frame})
    is_classifier = hasattr(model, "predict_proba")
    graph = to_onnx(
        model,
        example if by_name else example.to_numpy(),
        options={"zipmap": False} if is_classifier else None,
        target_opset={"": 17, "ai.onnx.ml": 3},
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    cells = ", ".join(f"{name}::FLOAT AS {name}" if frame[name].dtype == float else name for name in frame)

    def score(rows: int) -> Any:
        columns = con.sql(f"SELECT {cells} FROM t WHERE id < {rows}").fetchnumpy()
        feed = (
            {k: v[:, None] for k, v in columns.items()}
            if by_name
            else {"X": np.column_stack([*columns.values()])}
        )
        result = session.run(None, feed)[1]
        return result[:, 1] if is_classifier else -result[:, 0] - model.offset_

    return score


def compare(folder: Path, name: str, model: Any, columns: int, target: float) -> None:
    rows = scaled(1_000_000)
    frame, outcome = synthetic(max(rows, TRAINING_ROWS), columns)
    frame = with_codes(frame) if "categories" in name else frame
    with joblib.parallel_config("threading", n_jobs=THREADS), warnings.catch_warnings(action="ignore"):
        model.fit(frame[:TRAINING_ROWS], outcome[:TRAINING_ROWS])
    with dq.connect(folder / f"{name} {columns}.duckdb") as con:
        con.register("frame", frame[:rows].assign(id=np.arange(rows)))
        con.execute("CREATE TABLE t AS FROM frame; CHECKPOINT")
        dq.register(con, "m", model, table="t")
        ours, scores = timed(lambda: con.sql("SELECT dq_score FROM m_scored").fetchnumpy()["dq_score"])
        theirs, expected = timed(lambda: scikit_learn(con, model), 2)
        np.testing.assert_allclose(scores, expected, atol=1e-6)

        peer = onnx_peer(con, model, frame)
        share = SLOW_PEER_SHARE if "isolation" in name or "categories" in name else 1
        runtime, rounded = timed(lambda: peer(rows // share), 2)
        # Its float32 thresholds send a few rows down the wrong branch.
        assert np.mean(np.abs(rounded - expected[: len(rounded)]) < 1e-4) > 0.99
        peers = {"scikit-learn": theirs, "onnxruntime": runtime * share}
        race(f"{name}, {rows:,} rows x {columns} numbers", ours, peers, target)

        if name.endswith("depth 8") and columns == 10:
            one_row = "FROM m_scored WHERE id = 5"
            warm, _ = timed(lambda: con.execute(one_row).fetchall())
            dq.enable(con, engine="sql")
            race(
                "one row of that forest",
                warm,
                {"its plain SQL": timed(lambda: con.execute(one_row).fetchall(), 1)[0]},
                10,
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for job in jobs():
            compare(Path(folder), *job)


if __name__ == "__main__":
    main()
