"""The `dq` command: a thin layer on the library.

This module imports nothing slow, so that `main` is in charge of Ctrl-C from the first moment.
"""

import gc
import os
import signal
import sys
from _thread import interrupt_main, start_new_thread
from contextlib import suppress
from types import FrameType
from typing import Any

from dq_plugin.cli import progress

_STOPS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_SIGNALLED = 128  # A shell adds this to the number of the signal that ended a program.
_SIGPIPE = 13
_NEW_OBJECTS = 100_000
"""Garbage is collected after so many. At Python's 700, searching what imports make takes 0.06 s."""


def main() -> None:
    """Exit with 0 for success, 1 when a check failed, and 2 when the command could not run.

    A signal or a closed pipe ends it quietly, once it has cleaned up, with the code that a shell would give.
    """
    received: list[int] = []
    gc.set_threshold(_NEW_OBJECTS)
    try:
        try:
            _interrupt_on_signals(received)
            with progress.on_terminal():
                from dq_plugin.cli.commands import app

                app()
        finally:
            sys.stdout.flush()
            gc.freeze()  # Python would take another 0.1 s to collect the modules as it exits.
    except BaseException as error:
        for each in _STOPS:
            signal.signal(each, signal.SIG_IGN)
        # DuckDB and other libraries turn an interruption into errors of their own, so its type tells nothing.
        sys.exit(_SIGNALLED + received[0] if received else _report(error))


def _interrupt_on_signals(received: list[int]) -> None:
    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        _cancel_queries(frame)
        raise KeyboardInterrupt

    def unraisable(found: Any) -> None:
        # Python would print an interruption of a destructor or a callback, and go on. So send it again.
        if received:
            start_new_thread(interrupt_main, (signal.Signals(received[0]),))
        else:
            sys.__unraisablehook__(found)

    sys.unraisablehook = unraisable
    for each in _STOPS:
        # nohup and background jobs ignore a signal on purpose.
        if signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, interrupt)


def _cancel_queries(frame: FrameType | None) -> None:
    """Interrupt each connection and cursor on the stack.

    DuckDB's threads go on with a query that Python has left, and closing the connection would wait for them.
    """
    while frame:
        for each in list(frame.f_locals.values()):
            if type(each).__name__ == "DuckDBPyConnection":
                with suppress(Exception):  # It may be closed.
                    each.interrupt()
        frame = frame.f_back


def _report(error: BaseException) -> int | str | None:
    """Tell the user what ended the command, and give the exit code."""
    if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _SIGNALLED + _SIGPIPE
    if isinstance(error, SystemExit):
        return error.code

    import traceback

    import duckdb

    from dq_plugin.db.errors import DqError
    from dq_plugin.db.wording import cause, without_secrets

    if isinstance(error, DqError):
        message = f"Error: {error}"
    elif isinstance(error, duckdb.Error):
        message = f"Error: {cause(error)}"
    elif isinstance(error, OSError):
        message = f'Error: {error.strerror}: "{error.filename}".' if error.filename else f"Error: {error}"
    else:
        # A fault of ours. Python would exit with 1, which a scheduler would take for a failed check.
        message = "".join(traceback.format_exception(error)).rstrip()
    print(without_secrets(message), file=sys.stderr)
    return 2
