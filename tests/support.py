"""What many tests share: the real data, a DuckDB 1.4 client, and the comparison of engines."""

import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import dq_plugin as dq
from dq_plugin.db.fetching import column_types
from dq_plugin.db.quoting import identifier

ROOT = Path(__file__).parent.parent
ENGINES = ("auto", "sql", "onnxruntime")

_OLD_CLIENT = """
import duckdb, json, sys
assert duckdb.__version__.startswith("1.4.")
with duckdb.connect(sys.argv[1]) as con:
    con.execute("SET enable_progress_bar = false")
    print(json.dumps([con.execute(query).fetchall() for query in json.load(sys.stdin)], default=str))
"""


def real_data(relative):
    """The path of a public data set, which is no part of the project. Skips the test if it is absent."""
    path = Path(os.environ.get("DQ_DATA", ROOT.parent / "shared" / "data")) / relative
    if not path.exists():
        pytest.skip(f"{relative} is not under DQ_DATA")
    return path


def duckdb14(db, *queries):
    """Each query's rows, as lists, from a DuckDB 1.4 process that has no plugin."""
    python = ROOT / ".envs" / "duckdb14" / "bin" / "python"
    done = subprocess.run(
        [python, "-c", _OLD_CLIENT, db], input=json.dumps(queries), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_close(actual, expected, tolerance=1e-9, at="result"):
    """Compare nested rows, lists and structs. Floats agree to `tolerance`, and all else exactly."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected), at
        for key in expected:
            assert_close(actual[key], expected[key], tolerance, f"{at}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), f"{at}: {actual} != {expected}"
        for i, pair in enumerate(zip(actual, expected, strict=True)):
            assert_close(*pair, tolerance, f"{at}[{i}]")
    elif isinstance(expected, float) and actual is not None:
        same = math.isclose(actual, expected, rel_tol=tolerance, abs_tol=tolerance)
        assert same or (math.isnan(actual) and math.isnan(expected)), f"{at}: {actual} != {expected}"
    else:
        assert actual == expected, f"{at}: {actual!r} != {expected!r}"


def as_in_a_large_query():
    """A block in which the kernels take over at once. A model keeps them until its connections are gone."""
    return mock.patch("dq_plugin.runtime.job.DIRECT_SECONDS", 0)


def agreed_rows(db, query):
    """The rows of an ordered query on a closed file, after checking that every engine and 1.4 agree."""
    (expected,) = duckdb14(db, query)
    for engine in ENGINES:
        with dq.connect(db, read_only=True, engine=engine) as con:
            rows = con.execute(query).fetchall()
            if engine == "auto":
                with as_in_a_large_query():
                    assert_close(con.execute(query).fetchall(), rows, 0, "kernels")
        assert_close(rows, expected, at=engine)
    return rows


def run_dq(*arguments, **options):
    """Run the command in a process of its own, as a user would."""
    command = [sys.executable, "-m", "dq_plugin", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def git(*arguments, cwd=ROOT):
    """What git prints. Skips the test if there is no git."""
    program = shutil.which("git") or pytest.skip("git is not on PATH")
    return subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True).stdout


def load_fixture(con, name):
    """Create the table `loans` or `services` from the synthetic data."""
    con.execute(f"CREATE TABLE {name} AS FROM read_csv(?)", [str(ROOT / "fixtures" / f"{name}.csv")])


def exported_scores(con, name, table, folder):
    """The scores of a table's rows from the exported file alone, fed as its metadata says."""
    import onnxruntime

    dq.export(con, name, folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    feed, types = {}, column_types(con, table)
    for column in session.get_inputs():
        is_text = column.type == "tensor(string)"
        cell = f"{identifier(column.name)}::{'VARCHAR' if is_text else 'DOUBLE'}"
        if types[column.name].startswith(("DATE", "TIMESTAMP")):
            cell = f"epoch({identifier(column.name)})"
        missing = "\uffff" if is_text else math.nan
        rows = con.execute(f"SELECT {cell} FROM {table}").fetchall()
        feed[column.name] = np.array(
            [[missing if x is None else x] for (x,) in rows], object if is_text else float
        )
    return session.run(["dq_score"], feed)[0].ravel().tolist()
