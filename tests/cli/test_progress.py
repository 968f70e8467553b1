"""Commands on a real pseudo-terminal. Each stays slow until the test has seen its line, so none is timed."""

import os
import pty
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress

import pytest

import dq_plugin as dq

SCRIPT = """
import signal
from dq_plugin import cli
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(100)
cli.progress.SILENCE = {silence}
cli.main()
"""


class Terminal:
    def __init__(self, screen, process):
        self.screen, self.process, self.sent = screen, process, b""

    def wait_for(self, text):
        while text.encode() not in self.sent:
            self.sent += os.read(self.screen, 4096)

    def finish(self):
        """The exit code, and the lines that are left on the screen."""
        with suppress(OSError):
            while chunk := os.read(self.screen, 4096):
                self.sent += chunk
        lines = []
        for line in self.sent.decode().split("\n"):
            shown = ""
            for part in line.split("\r"):
                shown = part + shown[len(part) :]
            lines.append(shown.rstrip())
        return self.process.wait(), "\n".join(lines)


@contextmanager
def terminal(*arguments, silence=0, width=80, **streams):
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, width))
    command = [sys.executable, "-c", SCRIPT.format(silence=silence), *map(str, arguments)]
    with subprocess.Popen(
        command, **dict.fromkeys(("stdin", "stdout", "stderr"), device) | streams
    ) as process:
        os.close(device)
        yield Terminal(screen, process)
    os.close(screen)


@pytest.mark.parametrize(
    ("query", "form", "code", "left"),
    [
        ("SELECT 1 AS a", "csv", 0, "a\n1\n"),
        ("SELECT 1 AS a", "table", 0, "┌───────┐\n│   a   │\n│ int32 │\n├───────┤\n│     1 │\n└───────┘\n\n"),
        ("SELECT error('No.')", "csv", 2, "Error: No.\n"),
    ],
)
def test_the_line_gives_way_to_results_and_errors(db, query, form, code, left):
    with dq.connect(db) as lock, terminal("sql", db, query, "--format", form, "--wait", 100) as shown:
        shown.wait_for(" s  Opening the database")
        lock.close()
        assert shown.finish() == (code, left)


def test_piped_results_hold_none_of_it(db):
    arguments = ("sql", db, "SELECT 1 AS a", "--format", "csv", "--wait", 100)
    with dq.connect(db) as lock, terminal(*arguments, stdout=subprocess.PIPE) as shown:
        shown.wait_for("Opening the database")
        lock.close()
        assert (shown.finish(), shown.process.stdout.read()) == ((0, ""), b"a\n1\n")


def test_it_fits_a_narrow_terminal_and_ctrl_c_takes_it_away(db):
    dq.connect(db).close()
    with terminal("sql", db, "SELECT sum(hash(range)) FROM range(1_000_000_000_000)", width=14) as shown:
        shown.wait_for(" s  Run")
        shown.process.send_signal(signal.SIGINT)
        assert shown.finish() == (130, "")
    assert max(map(len, shown.sent.split(b"\r"))) < 14


def test_a_quick_command_shows_nothing(db):
    dq.connect(db).close()
    with terminal("sql", db, "SELECT 1 AS a", "--format", "csv", silence=1000) as shown:
        assert (shown.finish()[0], shown.sent) == (0, b"a\r\n1\r\n")


def test_it_keeps_off_a_question(db):
    dq.connect(db).close()
    with terminal("uninstall", db) as shown:
        shown.wait_for("[y/N]: ")
        os.write(shown.screen, b"y\n")
        code, left = shown.finish()
    question, answer = left.splitlines()
    assert code == 0 and question.startswith("Remove the plugin") and question.endswith("[y/N]: y")
    assert answer.startswith("Removed")
