import pytest
from hypothesis import HealthCheck, settings

import dq_plugin as dq

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def con():
    """A plugin connection to an empty database in memory."""
    with dq.connect() as connection:
        yield connection


@pytest.fixture
def db(tmp_path):
    """The path of a database file that does not exist yet."""
    return tmp_path / "test.duckdb"
