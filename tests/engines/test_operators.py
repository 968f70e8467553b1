"""Each operator's SQL form against onnxruntime, on the values where SQL and IEEE part ways."""

import functools
import itertools
import math

import numpy as np
import pyarrow as pa
import pytest
from onnx import TensorProto

import dq_plugin as dq
from dq_plugin.compiler.operators import TRANSLATORS
from dq_plugin.graph import Graph
from dq_plugin.graph.signature import Input
from dq_plugin.runtime import operators
from tests.engines.graphs import Written, random_tree
from tests.support import agreed_rows

NUMBERS = [
    None,
    math.nan,
    math.inf,
    -math.inf,
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.1,
    2.5,
    -800.0,
    1e300,
    5e-324,
    2.0**24 + 1,
]
TEXTS = [None, "", "a", "A", "it's", "|", "nul\0", "Ж", "😀", "{0}", "$x", "None", "code 7", "code 2999"]
CODES = [*(f"code {i}" for i in range(3000)), "😀", "|", "nul\0", "\uffff"]
WEIGHTS = np.array([[0.1, -2, 0], [3, 1e-9, 1]])


def trees(g, x):
    rng = np.random.default_rng(0)
    thresholds = [-math.inf, math.inf, 0, 0.1, 1, 2.0**24]
    return g.trees(x, [random_tree(rng, leaves, thresholds, 2, 2) for leaves in (1, 2, 20, 300)], 3)


CASES = {
    "arithmetic": lambda g, x, y, s: [
        x + y,
        x - y,
        x * y,
        x / y,
        -x,
        abs(x),
        1 - x,
        -2 / x,
        g.each("Floor", x),
    ],
    "functions": lambda g, x, y, s: [g.log(x), g.exp(x), g.sqrt(x), g.tanh(x), g.sigmoid(x)],
    "extremes": lambda g, x, y, s: [g.maximum(x, y), g.minimum(x, y), g.clip(x, -1, 1), g.minimum(x, -1)],
    "comparisons": lambda g, x, y, s: [x < y, x <= y, x > y, x >= y, g.equal(x, y), x > 0, x < math.nan],
    "logic": lambda g, x, y, s: [(x > 0) & (y > 0), (x > 0) | ~(y > 0), g.where(x > y, x, 2), g.fill(x, y)],
    "rounding": lambda g, x, y, s: [g.cast(x, TensorProto.FLOAT)],
    "rows": lambda g, x, y, s: [g.sum(both := g.concat([x, y])), both @ WEIGHTS, both @ [0.5, 2], both[::-1]],
    "largest": lambda g, x, y, s: [g.max(both := g.fill(g.concat([x, y]), 0)), g.argmax(both)],
    "bins": lambda g, x, y, s: [
        at := g.bin(x, [0, 0.1]),
        g.take([5, math.inf, -1, 0], at),
        g.take(np.eye(4), at),
    ],
    "look-ups": lambda g, x, y, s: [
        g.lookup(s, TEXTS[1:-3]),
        g.lookup(s, CODES),
        g.category("s", ["a"]),
        g.is_missing(s),
        g.lookup(x, [0, 0.1, math.nan, math.inf]),
        g.lookup(x, [math.nan, *np.arange(-900, 900) / 2]),
    ],
    "trees": lambda g, x, y, s: [trees(g, g.concat([x, y]))],
    "stored sum": lambda g, x, y, s: [g.node("ReduceSum", [g.concat([x, y]), np.array([1])])],
    "long chain": lambda g, x, y, s: [sum([x] * 1200, y)],
}


def write(case):
    return lambda g: g.concat([g.cast(each) for each in CASES[case](g, *g.inputs.values())])


@pytest.mark.parametrize("case", CASES)
def test_engines_agree(db, case):
    x, y = zip(*itertools.product(NUMBERS, repeat=2), strict=True)
    rows = pa.table({"id": range(len(x)), "x": x, "y": y, "s": TEXTS * len(NUMBERS)})
    with dq.connect(db) as con:
        con.register("given", rows)
        con.execute(
            "CREATE TABLE t (id INT, x DOUBLE, y DOUBLE, s VARCHAR COLLATE NOCASE); INSERT INTO t FROM given"
        )
        dq.train(con, "m", Written(write(case)), "t", features=["x", "y", "s"])
    found = agreed_rows(db, "SELECT dq_all, dq_unseen, dq_score, m(t) FROM m_scored AS t ORDER BY id")
    assert [row[2] for row in found] == [row[3] for row in found]


def test_every_operator_has_a_case():
    columns = [Input(name, "", "text" if name == "s" else "number", False) for name in "xys"]
    used = set()
    for case in CASES:
        g = Graph(columns)
        used |= {node.op_type for node in g.model({"all": write(case)(g)}).graph.node}
    assert used == set(TRANSLATORS) == {*operators.TRANSLATORS, "TreeEnsemble"}


@pytest.mark.parametrize("clause", ["ORDER BY dq_score DESC LIMIT 1", "WHERE dq_flag"])
def test_the_optimiser_does_not_copy_steps_into_a_sort_or_filter(db, clause):
    """Each of these 40 steps uses the last one twice, so a copy would have 2**40 terms."""
    with dq.connect(db) as con:
        con.execute("CREATE TABLE t AS SELECT i AS x, 'other' AS y FROM range(2) r(i)")
        doubled = Written(lambda g: functools.reduce(lambda x, _: x + x, range(40), g.inputs["x"]))
        dq.train(con, "m", doubled, "t", features=["x"])
    assert agreed_rows(db, f"SELECT x, y, dq_score FROM m_scored {clause}") == [(1, "other", 2.0**40)]
