import shutil

import pytest

import dq_plugin as dq
from tests.support import load_fixture


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "bank.duckdb"
    with dq.connect(path) as con:
        load_fixture(con, "loans")
        dq.train(con, "loan_pd", dq.Scorecard(), "loans", target="defaulted", exclude=["split"])
        dq.train(con, "odd_loan", dq.Isolation(), "loans", features=["amount", "income", "purpose"])
    return path


@pytest.fixture
def bank(trained, tmp_path):
    """A file with the table `loans`, the scorecard `loan_pd`, and `odd_loan`, which runs in the UDF."""
    return shutil.copy(trained, tmp_path / "bank.duckdb")
