import gc
import os
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, settings

import dq_plugin as dq
from dq_plugin.db.connections import open_database
from dq_plugin.db.quoting import literal

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# At Python's 700, searching the objects of the libraries and the collected tests takes 6% of the run.
gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """A database with only the plugin in it. Copying that is four times as quick as installing."""
    dq.connect(path := tmp_path_factory.mktemp("installed") / "installed.duckdb").close()
    return path


@pytest.fixture
def con(installed):
    """A plugin connection to an empty database in memory."""
    with open_database(":memory:") as connection:
        connection.execute(f"ATTACH {literal(str(installed))} (READ_ONLY)")
        connection.execute("COPY FROM DATABASE installed TO memory; DETACH installed")
        yield dq.enable(connection)


@pytest.fixture
def db(tmp_path):
    """The path of a database file that does not exist yet."""
    return tmp_path / "test.duckdb"


@pytest.fixture
def postgres():
    """The URL, with its password, of a new PostgreSQL database. The server is that of .ci/with-postgres."""
    server = os.environ.get("DQ_POSTGRES") or pytest.skip("Needs PostgreSQL: .ci/with-postgres make test")
    import psycopg

    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {(name := f'test_{uuid4().hex}')}")
        yield f"{server.rpartition('/')[0]}/{name}"
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail the run if any test is skipped.")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, which --no-skips forbids.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
