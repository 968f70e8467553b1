"""What numba cannot say, written in LLVM's portable instructions."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 256
"""The rows that are swept together: four AVX-512 registers, eight of AVX2, or sixteen of NEON."""

FEW_LEAVES = 32
"""The values that four such registers hold."""

_BYTES, _WORDS = ir.VectorType(ir.IntType(8), BLOCK), ir.VectorType(ir.IntType(32), BLOCK // 4)


@intrinsic  # type: ignore[untyped-decorator]
def follow_splits(
    typing: Any, cells: Any, splits: Any, first: Any, count: Any, leaves: Any, place: Any
) -> Any:
    """The sweep's inner loop, whose leaves stay in registers. For each of BLOCK rows it does this:

    leaf = 0
    for lane, mask, limit, skip, shift in splits[first : first + count]:
        if cells.flat[lane + row] & mask > limit:
            leaf = max(leaf, skip)
        leaf = (leaf - shift) % 256
    leaves.flat[place + row] = leaf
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
            start = builder.mul(builder.add(first, loop.index), first.type(5))
            lane, mask, limit, skip, shift = (
                builder.load(builder.gep(splits, [builder.add(start, first.type(field))]))
                for field in range(5)
            )
            address = builder.gep(cells, [builder.zext(lane, first.type)])
            cell = builder.load(builder.bitcast(address, _BYTES.as_pointer()), align=1)
            cell = builder.and_(cell, spread(mask))
            now, right = builder.load(leaf), spread(skip)
            moved = builder.select(builder.icmp_unsigned(">", now, right), now, right)
            moved = builder.select(builder.icmp_unsigned(">", cell, spread(limit)), moved, now)
            builder.store(builder.sub(moved, spread(shift)), leaf)
        leaves = builder.gep(leaves, [arguments[5]])
        builder.store(builder.load(leaf), builder.bitcast(leaves, _BYTES.as_pointer()), align=1)

    return numba.void(cells, splits, numba.intp, numba.intp, leaves, numba.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def multiply_add(typing: Any, x: Any, y: Any, z: Any) -> Any:
    """`x * y + z`, rounded once if the processor can do that, as in onnxruntime's matrix product."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        function = builder.module.declare_intrinsic(
            "llvm.fmuladd", [double], ir.FunctionType(double, [double] * 3)
        )
        return builder.call(function, arguments)

    return numba.float64(numba.float64, numba.float64, numba.float64), generate


@intrinsic  # type: ignore[untyped-decorator]
def word_at(typing: Any, address: Any) -> Any:
    """The eight bytes at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(numba.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def pointer(typing: Any, address: Any) -> Any:
    """An address as `numba.carray` takes it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return numba.types.voidptr(numba.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Start to read an element into the second cache. A position past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        type = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], type),
            [address, word(0), word(2), word(1)],
        )

    return numba.void(array, numba.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_few_leaves(typing: Any, values: Any, first: Any, leaves: Any, tree: Any, totals: Any) -> Any:
    """`totals += values[first + leaves[tree]]` for BLOCK rows, from a table of FEW_LEAVES held in registers.

    That takes AVX-512, and totals that lie side by side. Otherwise it does nothing, and returns false.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if "+avx512f" not in context.codegen().magic_tuple()[2].split(",") or signature.args[4].layout != "C":
            return cgutils.false_bit
        values, leaves, totals = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in (0, 2, 4)
        )
        first, tree = arguments[1], arguments[3]
        doubles, longs, bytes = (ir.VectorType(x, 8) for x in (ir.DoubleType(), first.type, ir.IntType(8)))
        type = ir.FunctionType(doubles, [doubles, longs, doubles])
        pick = cgutils.get_or_insert_function(builder.module, type, "llvm.x86.avx512.vpermi2var.pd.512")

        def at(data: Any, start: Any, offset: int, type: Any) -> Any:
            return builder.bitcast(
                builder.gep(data, [builder.add(start, start.type(offset))]), type.as_pointer()
            )

        a, b, c, d = (builder.load(at(values, first, i, doubles), align=8) for i in range(0, FEW_LEAVES, 8))
        for i in range(0, BLOCK, 8):
            leaf = builder.load(at(leaves, builder.mul(tree, tree.type(BLOCK)), i, bytes), align=1)
            leaf, total = builder.zext(leaf, longs), at(totals, first.type(0), i, doubles)
            low, high = builder.call(pick, [a, leaf, b]), builder.call(pick, [c, leaf, d])
            value = builder.select(builder.icmp_unsigned("<", leaf, longs([16] * 8)), low, high)
            builder.store(builder.fadd(builder.load(total, align=8), value), total, align=8)
        return cgutils.true_bit

    return numba.boolean(values, numba.intp, leaves, numba.intp, totals), generate
