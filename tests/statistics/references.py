"""Plain implementations of the statistics, for the macros to be compared with."""

import math

import numpy as np
import pyarrow as pa


def create(con, name="t", **columns):
    """Make a table from lists or arrays. None is NULL, and NaN stays NaN."""
    con.execute(f"DROP TABLE IF EXISTS {name}")
    con.from_arrow(pa.table(columns)).create(name)


def records(con, query):
    return con.sql(query).to_arrow_table().to_pylist()


def woe(goods, bads):
    """Each bin's (woe, iv)."""
    found = []
    for good, bad in zip(goods, bads, strict=True):
        half = 0.5 if 0 in (good, bad) else 0
        good_share, bad_share = (good + half) / sum(goods), (bad + half) / sum(bads)
        found.append(
            (math.log(good_share / bad_share), (good_share - bad_share) * math.log(good_share / bad_share))
        )
    return found


def delong(bad, *scores):
    """Each score's AUC, and their covariance matrix, from every pair of a bad and a good."""
    wins = np.array([(np.sign(score[bad][:, None] - score[~bad]) + 1) / 2 for score in scores])
    covariance = np.cov(wins.mean(axis=2)) / bad.sum() + np.cov(wins.mean(axis=1)) / (~bad).sum()
    return wins.mean(axis=(1, 2)), covariance


def scored_rows(seed, n=400, digits=2):
    """Outcomes, and two probabilities of them with ties."""
    rng = np.random.default_rng(seed)
    logit = rng.normal(-1, 1, n)
    bad = rng.random(n) < 1 / (1 + np.exp(-logit))
    return bad, *((1 / (1 + np.exp(-logit - rng.normal(0, noise, n)))).round(digits) for noise in (1, 0.6))
