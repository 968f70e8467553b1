"""The one place that configures numba."""

import os
import stat
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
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
    """Compile at first use, and run without the GIL. The machine code is kept on disk, if that is safe."""
    # numba's cache notices changes only to a kernel's own file. The name adds the files beside it.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
    compiled = partial(numba.njit, function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # numba finds no folder that it can write.
        cached = compiled(cache=True)
        if _is_private(Path(cached.stats.cache_path)):
            return cast(Function, cached)
    return cast(Function, compiled())


@cache
def _is_private(folder: Path) -> bool:
    """Whether nobody could put code there but this user, and those who can change the plugin itself."""
    if os.name != "posix" or folder.is_relative_to(Path(__file__).parent.parent):
        return True
    folder = folder.resolve()
    for path in (folder, *folder.parents):
        found = path.stat()
        # Many systems give each user a group of their own, with the same number.
        others = stat.S_IWOTH | (0 if found.st_gid == os.geteuid() else stat.S_IWGRP)
        # In a sticky folder, such as the temporary one, only an entry's owner can replace it.
        is_sticky = path != folder and found.st_mode & stat.S_ISVTX
        if found.st_uid not in (0, os.geteuid()) or (found.st_mode & others and not is_sticky):
            return False
    return True


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))
