import pytest

import dq_plugin as dq
from tests.support import load_fixture


@pytest.fixture
def train():
    """Stores a version of the scorecard `pd`, on the synthetic loans."""

    def train(con, features=("debt_ratio", "late_payments", "purpose"), **options):
        options = {"target": "defaulted", "where": "split = 'train'"} | options
        return dq.train(con, "pd", dq.Scorecard(), "loans", features=features, **options)

    return train


@pytest.fixture
def card(con, train):
    load_fixture(con, "loans")
    train(con)
    return con
