import pytest

import dq_plugin as dq


@pytest.fixture(scope="session")
def _database():
    with dq.connect(config={"threads": 1}) as con:
        yield con


@pytest.fixture
def con(_database):
    """Installing the macros takes longer than most of these tests, so they share them and roll back."""
    _database.begin()
    yield _database
    _database.rollback()
