"""What a load may and may not do to the database."""

import os
import subprocess
import sys

import duckdb
import pytest

import dq_plugin as dq
from dq_plugin.db.errors import DatabaseError, DataError
from tests.support import duckdb14, run_dq


@pytest.fixture
def good(tmp_path):
    (tmp_path / "good.csv").write_text("a;b\n1;x\n")
    return tmp_path / "good.csv"


@pytest.fixture
def bad(tmp_path):
    (tmp_path / "bad.csv").write_text("a;b\n1,234;x\n")
    return tmp_path / "bad.csv"


def test_a_table_is_replaced_only_when_told_and_only_by_a_good_file(con, good, bad):
    con.execute("CREATE TABLE Loans AS SELECT 42")
    before = con.execute("SHOW ALL TABLES").fetchall()
    with pytest.raises(DatabaseError, match="--replace"):
        dq.load(con, "LOANS", good)
    with pytest.raises(DataError):
        dq.load(con, "loans", bad, replace=True)
    assert con.execute("FROM loans").fetchall() == [(42,)]
    assert con.execute("SHOW ALL TABLES").fetchall() == before

    dq.load(con, "loans", good, replace=True)
    assert con.execute("FROM loans").fetchall() == [(1, "x")]


@pytest.mark.parametrize("name", ["dq_models", "main.DQ_MODELS", "_dq_format", "dq_runs", "dq_verdicts", "v"])
def test_views_and_the_plugins_tables_are_never_replaced(con, good, name):
    con.execute("CREATE VIEW v AS SELECT 1")
    with pytest.raises(DatabaseError, match=r"belongs to the plugin|is a view"):
        dq.load(con, name, good, replace=True)


@pytest.mark.parametrize(
    ("name", "sql"),
    [
        ('it\'s "a" $table', '"it\'s ""a"" $table"'),
        ("2026.q1", '"2026.q1"'),
        ("Risk.кредиты", "risk.кредиты"),
    ],
)
def test_names(con, good, name, sql):
    con.execute("CREATE SCHEMA risk")
    dq.load(con, name, good)
    assert con.execute(f"FROM {sql}").fetchall() == [(1, "x")]


def test_a_load_joins_the_callers_transaction(con, good):
    con.begin()
    dq.load(con, "t", good)
    con.rollback()
    assert ("t",) not in con.execute("SHOW TABLES").fetchall()


def test_the_command(db, good, bad):
    failed = run_dq("load", db, "t", bad)
    assert (failed.returncode, len(failed.stderr.splitlines())) == (2, 2)
    assert not db.exists()

    assert run_dq("load", db, "t", bad, "--decimal", ",").stdout.startswith('Loaded 1 row into "t".')
    assert run_dq("load", db, "t", good).returncode == 2
    good.with_suffix(".json").write_text('[{"a": 1}]')
    assert run_dq("load", db, "j", good.with_suffix(".json")).returncode == 0
    assert duckdb14(db, "FROM t", "FROM j", "FROM dq_not_null(t, a)") == [[[1.234, "x"]], [[1]], []]


def test_a_failed_command_does_not_even_install_the_plugin(db, bad):
    duckdb.connect(db).close()
    before = db.read_bytes()
    assert run_dq("load", db, "t", bad).returncode == 2
    assert db.read_bytes() == before


# The command, which does something else just after it has made its copy of the file, or the table.
DISTURBED = """
import os, subprocess, sys
from dq_plugin import cli
from dq_plugin.loading import cells, tables
module, step = {{"copy": (cells, "find_layout"), "table": (tables, "Loaded")}}["{moment}"]
work = getattr(module, step)
def disturbed(*arguments):
    setattr(module, step, work)
    {action}
    return work(*arguments)
setattr(module, step, disturbed)
cli.main()
"""


def disturbed_load(moment, action, db, file):
    command = [sys.executable, "-c", DISTURBED.format(moment=moment, action=action), "load", db, "t", file]
    return subprocess.run(
        command, env=os.environ | {"TMPDIR": str(db.parent)}, capture_output=True
    ).returncode


@pytest.mark.parametrize("moment", ["copy", "table"])
def test_a_killed_load_leaves_nothing(db, good, moment):
    assert disturbed_load(moment, "os.kill(os.getpid(), 9)", db, good) == -9
    assert list(db.parent.iterdir()) == [good]


def test_two_loads_can_create_one_database(db, good):
    other = "subprocess.run([sys.executable, '-m', 'dq_plugin', 'load', sys.argv[2], 'u', sys.argv[4]])"
    assert disturbed_load("table", other, db, good) == 0
    assert duckdb14(db, "FROM t", "FROM u") == [[[1, "x"]]] * 2
    assert (set(db.parent.iterdir()), db.stat().st_mode) == ({db, good}, good.stat().st_mode)
