"""Small tables for scorecard tests, and training in one call."""

import numpy as np
import pyarrow as pa

import dq_plugin as dq


def create_counted(con, counts):
    """The table `t` of `x` and `bad`, from each value's (goods, bads)."""
    rows = [(x, bad) for x, pair in counts.items() for bad in (False, True) for _ in range(pair[bad])]
    con.from_arrow(pa.table({"x": [x for x, _ in rows], "bad": [bad for _, bad in rows]})).create("t")


def create_drawn(con, logit, seed=0, **columns):
    """The table `t` of these columns, and `bad` drawn from the log odds."""
    bad = np.random.default_rng([seed, 1]).random(len(logit)) < 1 / (1 + np.exp(-logit))
    con.from_arrow(pa.table({**columns, "bad": bad})).create("t")


def train(con, *, table="t", weight=None, features=None, categorical=(), **settings):
    """Train the model `m`."""
    roles = {"weight": weight, "features": features, "categorical": categorical}
    return dq.train(con, "m", dq.Scorecard(**settings), table, target="bad", **roles)


def card(con, feature="x"):
    """A feature's rows of the scorecard, by bin."""
    rows = con.sql("FROM m_scorecard WHERE feature = ?", params=[feature]).to_arrow_table().to_pylist()
    return {row["bin"]: row for row in rows}


def bad_rates(con, feature="x"):
    return np.array([row["bad_rate"] for row in card(con, feature).values() if row["kind"] == "interval"])


def scored(con, value, column="dq_score"):
    """A view column for a new row whose `x` is this SQL expression."""
    return con.sql(f"WITH new AS (SELECT {value} AS x) SELECT {column} FROM m_apply(new)").fetchall()[0][0]
