"""A database that an earlier commit wrote opens whole, and scores as it did then."""

import lzma
from pathlib import Path

import pytest

import dq_plugin as dq
from dq_plugin.catalog.install import FORMAT
from tests.project.formats.write import CHECKS, QUERIES
from tests.support import ENGINES, assert_close


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, db):
    db.write_bytes(
        lzma.decompress((Path(__file__).parent / "formats" / f"{request.param}.duckdb.xz").read_bytes())
    )
    return db


def assert_unchanged(con):
    for name, query in QUERIES.items():
        found, expected = (
            con.execute(f"FROM ({each}) ORDER BY #1, #2").fetchall()
            for each in (query, f"FROM expected_{name}")
        )
        assert expected, name
        assert_close(found, expected, 1e-6 if name == "monitor" else 1e-9, name)


@pytest.mark.parametrize("engine", ENGINES)
def test_it_scores_unchanged(stored, engine):
    with dq.connect(stored, read_only=True, engine=engine) as con:
        assert_unchanged(con)


def test_its_models_compile_refresh_and_learn_again(stored):
    with dq.connect(stored) as con:
        for name, version in con.execute("SELECT name, version FROM dq_models ORDER BY ALL").fetchall():
            dq.activate(con, name, version)
        dq.refresh(con, "watch", full=True)
        assert_unchanged(con)
        assert dq.learn(con, "fit", "services").figures_["rows"] == 400
        assert dq.audit(con, CHECKS).run_id == 2
