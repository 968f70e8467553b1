"""A training that cannot finish leaves the file as it was."""

import signal
import subprocess
import sys

import pytest

import dq_plugin as dq
from tests.support import load_fixture

TRAIN = ["m", "--method", "scorecard", "--table", "loans", "--target", "defaulted"]

# The command itself, with Ctrl-C arriving just after the named function's work.
INTERRUPTED = """
import signal, sys
from dq_plugin import catalog, cli
from dq_plugin.methods import base
module = {"profile": base, "insert": catalog.versions, "drop": catalog.objects}[step := sys.argv.pop(1)]
# A job in the background inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
work = getattr(module, step)
setattr(module, step, lambda *a: (work(*a), signal.raise_signal(signal.SIGINT)))
cli.main()
"""

# The kernel's limit on file size fails writes as a full disk does.
FULL_DISK = """
import resource
from dq_plugin import cli
resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
cli.main()
"""


@pytest.fixture
def before(db):
    with dq.connect(db) as con:
        load_fixture(con, "loans")
        dq.train(con, "m", dq.Scorecard(), "loans", target="defaulted", features=["grade"])
    return db.read_bytes()


@pytest.mark.parametrize("step", ["profile", "insert", "drop"])
def test_ctrl_c(db, before, step):
    done = subprocess.run([sys.executable, "-c", INTERRUPTED, step, "train", db, *TRAIN], capture_output=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, b"")
    assert (db.read_bytes(), list(db.parent.iterdir())) == (before, [db])


def test_a_full_disk(db, before):
    done = subprocess.run(
        [sys.executable, "-c", FULL_DISK, "train", db, *TRAIN], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "File too large" in done.stderr and "Traceback" not in done.stderr
    assert db.read_bytes() == before
    with dq.connect(db) as con:
        assert con.execute(
            "SELECT max(dq_version), (SELECT count(*) FROM dq_models) FROM m_scored"
        ).fetchall() == [(1, 1)]
