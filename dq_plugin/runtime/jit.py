"""The one place that configures numba."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

index: Any = np.uint64
"""Marks a subscript as never negative, which spares numba's test for counting from the end."""


def kernel(function: Function) -> Function:
    """Compile at first use, keep the machine code on disk, and run it without the GIL."""
    # numba's cache notices changes only to a kernel's own file. The name adds the files beside it.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))
