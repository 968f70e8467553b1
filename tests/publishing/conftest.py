import shutil

import pytest

import dq_plugin as dq
from dq_plugin.publishing import parquet as parquet_form
from tests.support import load_fixture


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "bank.duckdb"
    with dq.connect(path) as con:
        load_fixture(con, "loans")
        dq.train(
            con, "loan_pd", dq.Scorecard(), "loans", target="defaulted", features=["grade", "purpose", "age"]
        )
    return path


@pytest.fixture
def bank(trained, tmp_path):
    """A file with the table `loans` and the scorecard `loan_pd`."""
    return shutil.copy(trained, tmp_path / "bank.duckdb")


@pytest.fixture(autouse=True)
def no_grace(monkeypatch):
    monkeypatch.setattr(parquet_form, "GRACE", 0)


@pytest.fixture
def snapshot(tmp_path):
    return tmp_path / "snapshot.duckdb"


@pytest.fixture(params=[False, True], ids=["tables", "parquet"])
def parquet(request):
    return request.param
