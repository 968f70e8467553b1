import csv
from itertools import zip_longest

import pytest

import dq_plugin as dq


@pytest.fixture(scope="session")
def shared():
    """One connection for all, as each test replaces the same table."""
    with dq.connect() as connection:
        yield connection


@pytest.fixture
def read(shared):
    """Load a file, and give each column's values by its name, and the notes."""

    def read(path, **options):
        loaded = dq.load(shared, "t", path, replace=True, **options)
        columns = zip(*shared.execute("FROM t").fetchall(), strict=True)
        return dict(zip(loaded.columns, map(list, columns), strict=True)), loaded.notes

    return read


@pytest.fixture
def table(read, tmp_path):
    """The same for columns of text, which are written as a CSV file first."""

    def table(columns, **options):
        with (tmp_path / "table.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([list(columns), *zip_longest(*columns.values())])
        found, notes = read(tmp_path / "table.csv", **options)
        return {name: values[: len(columns[name])] for name, values in found.items()}, notes

    return table
