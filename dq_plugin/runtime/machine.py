"""Run instructions on registers, each of which holds one column of a batch.

An instruction is one short loop, which the compiler turns into vector code. So a single kernel, compiled
once, serves every model. True and false are 1 and 0. Every result is rounded as onnxruntime rounds it.
"""

from enum import IntEnum, auto
from typing import Any

import numba
import numpy as np

from dq_plugin.runtime.jit import Array, index, kernel
from dq_plugin.runtime.vectors import BLOCK, multiply_add, pointer

_FREE = -0.0
"""Marks a free slot in a hash table. No key is this, as zeros lose their sign."""

_SLOTS_PER_KEY = 4
"""At least so many, so that a search seldom goes on to a second slot."""


class Op(IntEnum):
    """What an instruction does with its registers `a`, `b` and `c`, and with its constants."""

    FILL = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    ADD_WEIGHTED = auto()
    MAX = auto()
    MIN = auto()
    LESS = auto()
    AT_MOST = auto()
    EQUAL = auto()
    WHERE = auto()
    ABS = auto()
    FLOOR = auto()
    SQRT = auto()
    SIGMOID = auto()
    TO_FLOAT = auto()
    TAKE = auto()
    FIND = auto()


@kernel
def execute(code: Array, constants: Array, r: Array, rows: int) -> None:
    """Each row of `code` is an `Op`, its result, three operands, and the start and count of its constants."""
    for start in range(0, rows, BLOCK):
        block = range(index(start), index(min(start + BLOCK, rows)))
        for line in range(len(code)):
            op, out, a, b, c = code[line, 0], code[line, 1], code[line, 2], code[line, 3], code[line, 4]
            first, count = code[line, 5], code[line, 6]
            constant = constants[first]
            if op == Op.FILL:
                for i in block:
                    r[out, i] = constant
            elif op == Op.ADD:
                for i in block:
                    r[out, i] = r[a, i] + r[b, i]
            elif op == Op.SUBTRACT:
                for i in block:
                    r[out, i] = r[a, i] - r[b, i]
            elif op == Op.MULTIPLY:
                for i in block:
                    r[out, i] = r[a, i] * r[b, i]
            elif op == Op.DIVIDE:
                for i in block:
                    r[out, i] = r[a, i] / r[b, i]
            elif op == Op.ADD_WEIGHTED:
                for i in block:
                    r[out, i] = multiply_add(r[b, i], constant, r[a, i])
            elif op == Op.MAX:
                for i in block:
                    x, y = r[a, i], r[b, i]
                    r[out, i] = x if (x >= y) | np.isnan(x) else y
            elif op == Op.MIN:
                for i in block:
                    x, y = r[a, i], r[b, i]
                    r[out, i] = x if (x <= y) | np.isnan(x) else y
            elif op == Op.LESS:
                for i in block:
                    r[out, i] = r[a, i] < r[b, i]
            elif op == Op.AT_MOST:
                for i in block:
                    r[out, i] = r[a, i] <= r[b, i]
            elif op == Op.EQUAL:
                for i in block:
                    r[out, i] = r[a, i] == r[b, i]
            elif op == Op.WHERE:
                for i in block:
                    x, y = r[b, i], r[c, i]
                    r[out, i] = x if r[a, i] else y
            elif op == Op.ABS:
                for i in block:
                    r[out, i] = abs(r[a, i])
            elif op == Op.FLOOR:
                for i in block:
                    r[out, i] = np.floor(r[a, i])
            elif op == Op.SQRT:
                for i in block:
                    r[out, i] = np.sqrt(r[a, i])
            elif op == Op.SIGMOID:
                for i in block:
                    r[out, i] = _sigmoid(r[a, i])
            elif op == Op.TO_FLOAT:
                for i in block:
                    r[out, i] = np.float32(r[a, i])
            elif op == Op.TAKE:
                for i in block:
                    r[out, i] = constants[first + min(index(np.int64(r[a, i])), index(count - 1))]
            else:
                for i in block:
                    r[out, i] = constants[first + _place(constants, first, count, r[a, i]) + index(1)]


@kernel
def _sigmoid(x: float) -> Any:
    """With Cephes' rational form of `exp`, which has no branch, and which onnxruntime uses too."""
    # From here on, 1 + exp(y) is 1.
    y = -abs(x) if abs(x) < 40 else -40.0
    n = np.floor(y * 1.4426950408889634 + 0.5)
    y = y - n * 0.693145751953125 - n * 1.4286068203094173e-6
    z = y * y
    p = ((1.2617719307481058e-4 * z + 3.0299440770744195e-2) * z + 1) * y
    q = ((3.0019850513866446e-6 * z + 2.524483403496841e-3) * z + 2.2726554820815503e-1) * z + 2
    power = np.int64((np.int64(n) + 1023) << 52).view(np.float64)
    high = 1 / (1 + (2 * (p / (q - p)) + 1) * power)
    return high if x >= 0 else 1 - high if x < 0 else x


def hashed(keys: Array) -> Array:
    """The constants of a FIND, which gives a number's position among the keys, or else their count.

    Each slot is a key and its position, or `_FREE` and the count.
    """
    table = np.tile([_FREE, float(len(keys))], _SLOTS_PER_KEY << len(keys).bit_length())
    _insert(table, np.array(keys, dtype=np.float64))
    return table


@kernel
def _insert(table: Array, keys: Array) -> None:
    for position, key in enumerate(keys):
        place = _place(table, np.uint32(0), np.uint32(len(table)), key)
        table[place], table[place + index(1)] = _canonical(key), position


@kernel
def _place(table: Array, first: Any, count: Any, x: float) -> Any:
    """Where a number is in a table, or belongs, by Fibonacci hashing with linear probing."""
    bits = np.float64(_canonical(x)).view(np.uint64)
    place = (bits ^ (bits >> index(32))) * index(0x9E3779B97F4A7C15) >> index(32)
    while True:
        place &= index(count - 2)
        found = np.float64(table[first + place]).view(np.uint64)
        if (found == bits) | (found == np.float64(_FREE).view(np.uint64)):
            return place
        place += index(2)


@kernel
def _canonical(x: float) -> float:
    """The one NaN, and the one zero."""
    return np.nan if np.isnan(x) else x + 0.0


@kernel
def load(columns: Array, r: Array, rows: int) -> None:
    """Copy a `Batch`'s numbers to the first registers, with NaN for NULL."""
    for column in range(len(columns)):
        values = numba.carray(pointer(columns[column, 0]), rows, np.float64)
        for i in range(rows):
            r[column, i] = values[i]
        if columns[column, 1]:
            validity = numba.carray(pointer(columns[column, 1]), (rows + 7) // 8, np.uint8)
            for byte in range(len(validity)):
                bits = validity[byte]
                if bits != 255:
                    for bit in range(8):
                        i = index(8 * byte + bit)
                        r[column, i] = r[column, i] if bits & (1 << bit) else np.nan


@kernel
def by_row(r: Array, columns: Array, rows: int) -> Array:
    """Some registers as the columns of a matrix."""
    matrix = np.empty((rows, len(columns)))
    for start in range(0, rows, BLOCK):
        for j in range(len(columns)):
            column = columns[j]
            for i in range(index(start), index(min(start + BLOCK, rows))):
                matrix[i, j] = r[column, i]
    return matrix
