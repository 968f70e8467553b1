"""The one place that configures numba."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

index: Any = np.uint64
"""Marks a subscript as never negative, which spares numba's test for counting from the end."""

_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """Compile at first use, keep the machine code on disk, and run it without the GIL."""
    # numba's cache notices changes to a kernel's own file only. Its name makes it notice those it calls into.
    function.__qualname__ += f"_{_SOURCES:08x}"
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
