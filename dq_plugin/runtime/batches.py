"""A batch of a model's inputs, left where DuckDB or Arrow holds them.

A text is a *view* of 16 bytes, as in DuckDB. The first four are its length. A short text follows, padded with
zeros. For a longer one its first four bytes follow, and then its address.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from ctypes import string_at
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dq_plugin.graph.signature import MISSING_TEXT

if TYPE_CHECKING:
    import pyarrow as pa

SHORT = 12


@dataclass(slots=True)
class Batch:
    """Each column is the address of its values, and that of a bit for each row which is 0 for NULL.

    The second address is 0 if no row is NULL. `owners` starts with the columns, if they are Arrow's.
    """

    rows: int
    numbers: NDArray[np.uint64]
    texts: NDArray[np.uint64]
    owners: list[Any] = field(default_factory=list)

    @classmethod
    def of_arrow(cls, rows: int, numbers: Sequence[pa.Array], texts: Sequence[pa.Array]) -> Batch:
        import pyarrow as pa

        # A concatenation starts at the first row of its buffers, even if its part is a slice.
        owners = [pa.concat_arrays([x if x.type == pa.float64() else x.cast("double")]) for x in numbers]
        owners += [pa.concat_arrays([x.cast("string").cast("string_view")]) for x in texts]
        columns = np.zeros((len(owners), 2), np.uint64)
        for i, owner in enumerate(owners[:] if rows else ()):
            validity, values, *buffers = owner.buffers()
            columns[i] = values.address, validity.address if owner.null_count else 0
            if i >= len(numbers):
                owners.append(views := _with_addresses(values, buffers, rows))
                columns[i, 0] = views.ctypes.data
        return cls(rows, columns[: len(numbers)], columns[len(numbers) :], owners)

    def require(self, numbers: int, texts: int) -> None:
        """Any query can call the UDF, and the kernels check no subscript."""
        if (len(self.numbers), len(self.texts)) != (numbers, texts):
            raise TypeError(f"The model's inputs are {numbers} numbers and {texts} texts.")

    def number(self, position: int) -> NDArray[np.float64]:
        """A column as a graph takes it."""
        values, validity = self.numbers[position].tolist()
        return np.where(self._is_valid(validity), np.frombuffer(string_at(values, 8 * self.rows)), np.nan)

    def text(self, position: int) -> NDArray[Any]:
        if self.owners:  # Arrow decodes its own texts several times as fast.
            texts = self.owners[len(self.numbers) + position].to_pylist()
            return np.array([MISSING_TEXT if text is None else text for text in texts], object)
        values, validity = self.texts[position].tolist()
        views = struct.iter_unpack("<I12s", string_at(values, 16 * self.rows))
        cells = zip(views, self._is_valid(validity).tolist(), strict=True)
        return np.array([_decoded(*view) if is_valid else MISSING_TEXT for view, is_valid in cells], object)

    def _is_valid(self, validity: int) -> NDArray[Any]:
        if not validity:
            return np.ones(self.rows, dtype=bool)
        bits = np.frombuffer(string_at(validity, -(-self.rows // 8)), np.uint8)
        return np.unpackbits(bits, count=self.rows, bitorder="little")


def _decoded(length: int, rest: bytes) -> str:
    is_short = length <= SHORT
    return (rest[:length] if is_short else string_at(int.from_bytes(rest[4:], "little"), length)).decode()


def _with_addresses(values: pa.Buffer, buffers: Sequence[pa.Buffer], rows: int) -> NDArray[np.uint64]:
    """Arrow's own views name a buffer and a place in it."""
    views = np.frombuffer(values, np.uint64, 2 * rows).reshape(rows, 2).copy()
    lengths, _, buffer, place = views.view(np.uint32).T
    is_long = lengths > SHORT
    views[is_long, 1] = np.array([x.address for x in buffers], np.uint64)[buffer[is_long]] + place[is_long]
    return views
