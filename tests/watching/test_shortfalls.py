"""A loss of rows that lasts or comes back, in a table too noisy to show it in one batch."""

import numpy as np
import pytest

import dq_plugin as dq
from tests.watching.orders import FIRST, day, flags, notes

DAYS = np.arange(140)


def short_days(con, share, seed):
    """The flagged days of a watch that began after ten weeks. The rows vary by 6% beyond chance."""
    random = np.random.default_rng(seed)
    rows = random.poisson(400 * share * random.lognormal(0, 0.06, len(DAYS))).tolist()
    select = (
        f"SELECT DATE '{FIRST}' + d::INT AS day FROM range(?, ?) AS t (d), unnest(range(({rows})[d + 1]))"
    )
    con.execute(f"CREATE TABLE orders AS {select}", [0, 70])
    dq.watch(con, "orders", by="day")
    con.execute(f"INSERT INTO orders {select}", [70, len(DAYS)])
    dq.refresh(con, "orders")
    return {batch for batch, _, _ in flags(con) if batch >= day(70)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "is_short",
    [DAYS >= 90, (DAYS >= 90) & (DAYS < 120), (DAYS >= 80) & (DAYS % 7 == 0)],
    ids=["lasts", "ends", "weekly"],
)
def test_a_loss_of_a_third_stays_flagged_while_it_lasts(con, is_short, seed):
    short = {day(x) for x in DAYS[is_short].tolist()}
    flagged = short_days(con, np.where(is_short, 2 / 3, 1), seed)
    assert len(flagged & short) >= 0.75 * len(short)
    assert len(flagged - short) <= 1


@pytest.mark.parametrize("share", [1, 1 + np.sin(DAYS / 58) / 4], ids=["steady", "seasonal"])
def test_noise_and_seasons_are_no_loss(con, share):
    assert len(short_days(con, share, 0)) <= 1  # Chance may flag one batch in a hundred by itself.
    assert not any("short" in x for x in notes(con))
