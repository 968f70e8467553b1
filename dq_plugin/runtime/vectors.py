"""The sweep's inner loop, written on LLVM's portable vectors so that the leaves stay in registers."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 256
"""The rows that are swept together: four AVX-512 registers, eight of AVX2, or sixteen of NEON."""

_BYTES, _WORDS = ir.VectorType(ir.IntType(8), BLOCK), ir.VectorType(ir.IntType(32), BLOCK // 4)


@intrinsic  # type: ignore[untyped-decorator]
def follow_splits(typing: Any, cells: Any, splits: Any, first: Any, count: Any, leaves: Any) -> Any:
    """For each of BLOCK rows, do what this does:

    leaf = 0
    for lane, limit, skip, shift in splits[first : first + count]:
        if cells.flat[lane + row] > limit:
            leaf = max(leaf, skip)
        leaf = (leaf - shift) % 256
    leaves[row] = leaf
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cells, splits, leaves = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in (0, 1, 4)
        )
        first, count = arguments[2:4]

        def spread(word: Any) -> Any:
            single = builder.insert_element(_WORDS(None), word, ir.IntType(32)(0))
            return builder.bitcast(builder.shuffle_vector(single, single, _WORDS(None)), _BYTES)

        leaf = cgutils.alloca_once(builder, _BYTES)
        builder.store(_BYTES(None), leaf)
        with cgutils.for_range(builder, count) as loop:
            start = builder.mul(builder.add(first, loop.index), first.type(4))
            lane, limit, skip, shift = (
                builder.load(builder.gep(splits, [builder.add(start, first.type(field))]))
                for field in range(4)
            )
            address = builder.gep(cells, [builder.zext(lane, first.type)])
            cell = builder.load(builder.bitcast(address, _BYTES.as_pointer()), align=1)
            now, right = builder.load(leaf), spread(skip)
            moved = builder.select(builder.icmp_unsigned(">", now, right), now, right)
            moved = builder.select(builder.icmp_unsigned(">", cell, spread(limit)), moved, now)
            builder.store(builder.sub(moved, spread(shift)), leaf)
        builder.store(builder.load(leaf), builder.bitcast(leaves, _BYTES.as_pointer()), align=1)

    return numba.void(cells, splits, numba.intp, numba.intp, leaves), generate
