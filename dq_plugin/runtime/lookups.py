"""Find text among known keys, in DuckDB's own memory and without the GIL."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

from dq_plugin.graph.signature import MISSING_TEXT
from dq_plugin.runtime.batches import SHORT, Batch
from dq_plugin.runtime.jit import Array, index, kernel
from dq_plugin.runtime.vectors import pointer, word_at


class TextLookups:
    """Several look-ups, each of one column's text in its own keys, by hashing with linear probing."""

    def __init__(self, lookups: Sequence[tuple[int, Sequence[str]]]) -> None:
        encoded = [key.encode() for _, keys in lookups for key in keys]
        self._owner = np.frombuffer(b"".join(encoded), np.uint8)
        lengths = np.array([*map(len, encoded)], dtype=np.uint32)
        views = np.rec.fromarrays([lengths, np.array(encoded, f"S{SHORT}")]).view(np.uint64, np.ndarray)
        self._keys = views.reshape(-1, 2)
        addresses = self._owner.ctypes.data + lengths.cumsum() - lengths
        self._keys[lengths > SHORT, 1] = addresses[lengths > SHORT]
        # A row for each look-up: its column, first key, number of keys, first slot, number of slots,
        # and position for NULL.
        read, sizes = np.array([(column, len(keys)) for column, keys in lookups]).T
        slots = np.array([4 << len(keys).bit_length() for _, keys in lookups])
        nulls = [[*keys, MISSING_TEXT].index(MISSING_TEXT) for _, keys in lookups]
        plan = np.column_stack([read, sizes.cumsum() - sizes, sizes, slots.cumsum() - slots, slots, nulls])
        self._plan = plan.astype(np.uint32)
        self._slots = np.full(slots.sum(), -1, dtype=np.int32)
        _fill(self._plan, self._slots, self._keys)

    def __call__(self, batch: Batch, registers: Array, targets: Array) -> None:
        """Write each look-up's positions to its register. A text that is no key gets their count."""
        _search(self._plan, self._slots, self._keys, batch.texts, batch.rows, registers, targets)


@kernel
def _mixed(code: Any, word: Any) -> Any:
    """Fibonacci hashing, with the well-mixed high half folded into the low one."""
    code = (code ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return code ^ (code >> np.uint64(32))


@kernel
def _hash(head: Any, tail: Any) -> Any:
    length, code = np.int64(np.uint32(head)), _mixed(np.uint64(0), head)
    if length <= SHORT:
        return _mixed(_mixed(code, tail), head)
    for start in range(4, length, 8):
        code = _mixed(code, word_at(tail + index(min(start, length - 8))))
    return _mixed(code, head)


@kernel
def _is_same(head: Any, tail: Any, other_head: Any, other_tail: Any) -> Any:
    length = np.int64(np.uint32(head))
    if (length <= SHORT) | (head != other_head):
        return (head == other_head) & (tail == other_tail)
    difference = np.uint64(0)
    for start in range(4, length, 8):
        place = index(min(start, length - 8))
        difference |= word_at(tail + place) ^ word_at(other_tail + place)
    return difference == 0


@kernel
def _fill(plan: Array, table: Array, known: Array) -> None:
    for _, first_key, keys, first_slot, slots, _ in plan:
        for key in range(first_key, first_key + keys):
            slot = _hash(known[key, 0], known[key, 1])
            while table[first_slot + (slot & index(slots - 1))] >= 0:
                slot += index(1)
            table[first_slot + (slot & index(slots - 1))] = key


@kernel
def _search(
    plan: Array, table: Array, known: Array, columns: Array, rows: int, found: Array, targets: Array
) -> None:
    for lookup in range(len(plan)):
        column, first_key, keys, first_slot, slots, null = plan[lookup]
        views = numba.carray(pointer(columns[column, 0]), (rows, 2), np.uint64)
        validity = numba.carray(pointer(columns[column, 1]), (rows + 7) // 8, np.uint8)
        target, has_nulls = targets[lookup], columns[column, 1] != 0
        for row in range(rows):
            if has_nulls and not validity[index(row >> 3)] & (1 << (row & 7)):
                found[target, row] = null
                continue
            head, tail = views[row, 0], views[row, 1]
            slot = _hash(head, tail)
            while True:
                key = table[first_slot + (slot & index(slots - 1))]
                if key < 0 or _is_same(head, tail, known[index(key), 0], known[index(key), 1]):
                    break
                slot += index(1)
            found[target, row] = key - first_key if key >= 0 else keys
