"""The one place that configures numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

index: Any = np.uint64
"""Marks a subscript as never negative, which spares numba's test for counting from the end."""


def kernel(function: Function) -> Function:
    """Compile at first use, keep the machine code on disk, and run it without the GIL."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
