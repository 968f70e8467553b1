"""Find text among known keys, in Arrow's own buffers and without the GIL."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dq_plugin.runtime.jit import Array, index, kernel

_Texts = tuple[Array, Array]
"""Where each text starts, and all their bytes."""


class TextLookups:
    """Several look-ups, each of one column's text in its own keys, by hashing with linear probing."""

    def __init__(self, lookups: Sequence[tuple[int, Sequence[str]]]) -> None:
        encoded = [key.encode() for _, keys in lookups for key in keys]
        starts = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
        self._keys = starts, np.frombuffer(b"".join(encoded), np.uint8)
        # A row for each look-up: its column, first key, number of keys, first slot and number of slots.
        read, sizes = np.array([(column, len(keys)) for column, keys in lookups]).T
        slots = np.array([4 << len(keys).bit_length() for _, keys in lookups])
        self._plan = np.column_stack([read, sizes.cumsum() - sizes, sizes, slots.cumsum() - slots, slots])
        self._slots = np.full(slots.sum(), -1, dtype=np.int32)
        _fill(self._plan, self._slots, self._keys)

    def __call__(self, texts: pa.Array, registers: Array, targets: Array, rows: int) -> None:
        """Write each look-up's positions to its register. A text that is no key gets their count."""
        _search(self._plan, self._slots, self._keys, _buffers(texts), registers, targets, rows)


def _buffers(texts: pa.Array) -> _Texts:
    # A connection's settings can make DuckDB hand over other kinds of string array.
    texts = texts if texts.type == pa.string() else texts.cast(pa.string())
    _, starts, data = texts.buffers()
    arrays = np.frombuffer(starts, np.int32)[texts.offset :], np.frombuffer(data or b"", np.uint8)
    for array in arrays:
        # One kind of array, so that numba compiles once.
        array.flags.writeable = False
    return arrays


@kernel
def _slot(data: Array, start: int, end: int, slots: int) -> int:
    """FNV-1a, with the well-mixed high half folded into the low one."""
    code = np.uint64(0xCBF29CE484222325)
    for i in range(start, end):
        code = (code ^ data[index(i)]) * np.uint64(0x100000001B3)
    return int(np.int64(code ^ (code >> np.uint64(32))) & (slots - 1))


@kernel
def _fill(plan: Array, table: Array, known: _Texts) -> None:
    key_starts, key_data = known
    for _, first_key, keys, first_slot, slots in plan:
        for key in range(first_key, first_key + keys):
            slot = _slot(key_data, key_starts[key], key_starts[key + 1], slots)
            while table[first_slot + slot] >= 0:
                slot = (slot + 1) & (slots - 1)
            table[first_slot + slot] = key


@kernel
def _search(
    plan: Array, table: Array, known: _Texts, texts: _Texts, found: Array, targets: Array, rows: int
) -> None:
    (key_starts, key_data), (starts, data) = known, texts
    for lookup in range(len(plan)):
        column, first_key, keys, first_slot, slots = plan[lookup]
        target = targets[lookup]
        for row in range(rows):
            cell = column * rows + row
            start, end = starts[index(cell)], starts[index(cell + 1)]
            slot = _slot(data, start, end, slots)
            found[target, row] = keys
            while table[index(first_slot + slot)] >= 0:
                key = table[index(first_slot + slot)]
                key_start = key_starts[index(key)]
                if key_starts[index(key + 1)] - key_start == end - start:
                    same = 0
                    while (
                        same < end - start and data[index(start + same)] == key_data[index(key_start + same)]
                    ):
                        same += 1
                    if same == end - start:
                        found[target, row] = key - first_key
                        break
                slot = (slot + 1) & (slots - 1)
