"""One line on the terminal that says what a slow command is doing, and for how long it has run.

The line gives way to all that the command prints, and comes back after the next silence. The spinners of
libraries do that by sending standard output through standard error, which would lose it to a pipe.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from itertools import cycle
from typing import IO, Any

SILENCE = 1.0
"""The line appears after so many seconds without output, so a quick command never shows it."""
_FRAME_SECONDS = 0.1
_USUAL_WIDTH = 80

_step = "Working"


def step(text: str) -> None:
    """Say what the command does from now on. An empty text hides the line, so that the user can type."""
    global _step
    _step = text
    if not text:
        print(end="", file=sys.stderr)  # Any write takes the line away at once.


@contextmanager
def on_terminal() -> Iterator[None]:
    """Show the line during the block, if standard error is a terminal, and leave no trace of it."""
    with ExitStack() as stack:
        if os.isatty(2):
            line = _Line()
            stack.callback(line.close)
            stack.enter_context(redirect_stdout(_Output(sys.stdout, line)))
            stack.enter_context(redirect_stderr(_Output(sys.stderr, line)))
        yield


class _Line:
    """It needs only a carriage return, so it works on any terminal and changes none of its modes."""

    def __init__(self) -> None:
        self._started = self._last_output = time.monotonic()
        self._width = 0
        self._lock, self._closed = threading.RLock(), threading.Event()
        threading.Thread(target=self._spin, daemon=True).start()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        with self._lock:
            self._draw("")
            yield
            self._last_output = time.monotonic()

    def close(self) -> None:
        with self.hidden():
            self._closed.set()

    def _spin(self) -> None:
        for frame in cycle("|/-\\"):
            with self._lock:
                if self._closed.is_set():
                    return
                if (now := time.monotonic()) - self._last_output >= SILENCE:
                    self._draw(_step and f"{frame} {now - self._started:.0f} s  {_step}")
            self._closed.wait(_FRAME_SECONDS)

    def _draw(self, text: str) -> None:
        if not (text or self._width):
            return
        with suppress(OSError):  # The terminal may have closed.
            # A step may name a column. In ASCII each character takes one cell, so the line cannot wrap.
            room = (os.get_terminal_size(2).columns or _USUAL_WIDTH) - 1
            text = "".join(x if " " <= x <= "~" else "?" for x in text)
            os.write(2, f"\r{text.ljust(self._width)[:room]}\r".encode())
            self._width = len(text)


class _Output:
    """A stream that takes the line away before each write."""

    def __init__(self, stream: IO[Any], line: _Line) -> None:
        self._stream, self._line = stream, line

    def write(self, content: Any) -> int:
        with self._line.hidden():
            written = self._stream.write(content)
            self._stream.flush()
        return written

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._stream, name)
        return _Output(found, self._line) if name == "buffer" else found
