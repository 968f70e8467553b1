import itertools

import pytest

import dq_plugin as dq


@pytest.fixture
def offer(con, tmp_path, monkeypatch):
    """Ingest some text as a new file into the table `t`, and check that the books balance."""
    # The judge takes longer than all the rest, and has test_nights.py.
    for module in ("offering", "releasing"):
        monkeypatch.setattr(f"dq_plugin.ingesting.{module}.judge", lambda *_: None)
    numbers = itertools.count(1)

    def run(content, suffix=".csv", table="t", **settings):
        path = tmp_path / f"night{next(numbers)}{suffix}"
        path.write_text(content, encoding="utf-8")
        batch = dq.ingest(con, table, path, **settings)
        assert batch.received == batch.rows + batch.quarantined + batch.held + batch.discarded
        assert con.sql("FROM duckdb_tables() WHERE temporary").fetchall() == []
        return batch

    return run


@pytest.fixture
def rows(con):
    return lambda query="FROM t": con.sql(query).fetchall()
