"""A signal or a closed pipe ends a command at once, quietly, and with nothing left behind."""

import signal
import subprocess
import sys

import pytest

import dq_plugin as dq
from tests.support import run_dq

# The command, with a signal arranged by `setup`. A job in the background inherits an ignored SIGINT.
SCRIPT = """
import os, signal, sys, threading, time, weakref
from dq_plugin import cli
signal.signal(signal.SIGINT, signal.default_int_handler)
def send(*_):
    os.kill(os.getpid(), {number})
def on_connect(action):
    from dq_plugin.catalog import connection
    enable = connection.enable
    connection.enable = lambda con, **options: (enable(con, **options), action(con))[0]
{setup}
cli.main()
"""
ENDLESS = "CREATE TABLE t AS SELECT sum(hash(range)) FROM range(1_000_000_000_000)"
MOMENTS = {
    "importing typer": (
        "sys.addaudithook(lambda e, a: e == 'import' and a[0] == 'typer' and send())",
        ENDLESS,
    ),
    "importing duckdb": (
        "sys.addaudithook(lambda e, a: e == 'import' and a[0] == 'duckdb' and send())",
        ENDLESS,
    ),
    "a query": ("on_connect(lambda con: threading.Timer(0.2, send).start())", ENDLESS),
    "a callback": ("on_connect(lambda con: weakref.finalize(set(), send))", ENDLESS),
    "a UDF": (
        "on_connect(lambda con: con.create_function('f', send, ['INT8'], 'INT8', null_handling='special'))",
        ENDLESS.replace("hash(range)", "hash(CASE WHEN range = 5 THEN f(range) ELSE range END)"),
    ),
}


@pytest.mark.parametrize(
    ("moment", "number"), [*((moment, signal.SIGINT) for moment in MOMENTS), ("a query", signal.SIGTERM)]
)
def test_a_signal(db, moment, number):
    dq.connect(db).close()
    before = db.read_bytes()
    setup, query = MOMENTS[moment]
    script = SCRIPT.format(number=int(number), setup=setup)
    done = subprocess.run([sys.executable, "-c", script, "sql", db, query], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (128 + number, b"")
    assert (db.read_bytes(), list(db.parent.iterdir())) == (before, [db])


@pytest.mark.parametrize("form", ["table", "csv"])
def test_a_closed_pipe_is_not_taken_for_a_failed_check(db, form):
    dq.connect(db).close()
    command = [sys.executable, "-m", "dq_plugin", "sql", db, "FROM range(100_000)", "--format", form]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 128 + signal.SIGPIPE)


def test_a_usage_error_shows_no_password():
    done = run_dq("models", "a.duckdb", "mysql://ann:sesame@/claims")
    assert done.returncode == 2 and "ann:***@" in done.stderr
