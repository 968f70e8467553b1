"""Each test gets a copy of one empty database, as installing the macros takes a third of a typical test."""

import shutil

import pytest

import dq_plugin as dq


@pytest.fixture
def db(installed, tmp_path):
    return shutil.copy(installed, tmp_path / "test.duckdb")


@pytest.fixture
def con(db):
    with dq.connect(db) as connection:
        yield connection
