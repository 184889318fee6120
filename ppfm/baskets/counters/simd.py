"""Operations on eight words at once, spelt in LLVM's portable vectors.

Left to itself, LLVM unrolls loops so far that short granules never reach the vector code.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8  # granules are padded to a multiple of it

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANES)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, value: Any) -> Any:
    kind = ir.FunctionType(result, [_VECTOR])
    function = cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{LANES}i64")
    return builder.call(function, [value])


def _and_loop(writes: bool) -> Any:
    """`f(a, at_a, b, at_b, out, at_out, words)`: store a AND b in `out`, or count its bits."""

    def define(
        _: Any, a: Any, at_a: Any, b: Any, at_b: Any, out: Any, at_out: Any, words: Any
    ) -> Any:
        index = numba.int64
        signature = index(a, index, b, index, out, index, index)

        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            def pointer(which: int, step: Any) -> Any:
                at = builder.add(args[which + 1], step)
                return _pointer(context, builder, signature.args[which], args[which], at)

            total = cgutils.alloca_once_value(builder, _VECTOR(None))
            with cgutils.for_range_slice(builder, _WORD(0), args[6], _WORD(LANES)) as (step, _):
                both = builder.and_(*(builder.load(pointer(at, step), align=8) for at in (0, 2)))
                if writes:
                    builder.store(both, pointer(4, step), align=8)
                else:
                    bits = _call(builder, "llvm.ctpop", _VECTOR, both)
                    builder.store(builder.add(builder.load(total), bits), total)
            return _call(builder, "llvm.vector.reduce.add", _WORD, builder.load(total))

        return signature, generate

    return intrinsic(define)


def _transpose(_: Any, tile: Any, at: Any) -> Any:
    """Transpose eight 64 × 64 bit matrices. Word i of the matrix l is `tile[at + 8 i + l]`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def swap(words: dict[int, Any], low: int, gap: int) -> None:
            """Exchange the upper `gap` bits of each 2 × `gap` with the lower ones, `gap` on."""
            lower = sum(1 << bit for bit in range(64) if not bit & gap)
            mask, shift = _VECTOR([lower] * LANES), _VECTOR([gap] * LANES)
            a, b = words[low], words[low + gap]
            for place, under, over in [
                (low, a, builder.shl(b, shift)),
                (low + gap, builder.lshr(a, shift), b),
            ]:
                words[place] = builder.or_(
                    builder.and_(under, mask), builder.and_(over, builder.not_(mask))
                )

        for step in (1, 8):  # eight vectors at a time stay in registers for three exchanges
            with cgutils.for_range(builder, _WORD(8)) as loop:
                start = builder.add(args[1], builder.mul(loop.index, _WORD(LANES * 8 // step)))
                first = _pointer(context, builder, tile, args[0], start)
                places = {row: builder.gep(first, [_WORD(row)]) for row in range(0, 8 * step, step)}
                words = {row: builder.load(place, align=8) for row, place in places.items()}
                for gap in (step, 2 * step, 4 * step):
                    for row in places:
                        if not row & gap:
                            swap(words, row, gap)
                for row, place in places.items():
                    builder.store(words[row], place, align=8)

    return numba.void(tile, numba.int64), generate


def _add_sixteen(
    _: Any, rows: Any, start: Any, holders: Any, first: Any, tile: Any, at: Any
) -> Any:
    """Add the vectors `rows[start + 8 h]`, for the 16 holders h from `first`, bit by bit.

    The tile's first four vectors are the binary digits of the sums, and the carry goes to `at`.
    These are Harley and Seal's carry-save adders.
    """
    index = numba.int64

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        places = [_pointer(context, builder, tile, args[4], _WORD(LANES * at)) for at in range(4)]
        digits = [builder.load(place, align=8) for place in places]
        listed = context.make_array(holders)(context, builder, args[2]).data

        def carry(digit: int, row: int) -> Any:
            if digit < 0:
                holder = builder.load(builder.gep(listed, [builder.add(args[3], _WORD(row))]))
                at = builder.add(args[1], builder.mul(builder.zext(holder, _WORD), _WORD(LANES)))
                return builder.load(_pointer(context, builder, rows, args[0], at), align=8)
            a, b = carry(digit - 1, row), carry(digit - 1, row + 2**digit)
            before, odd = digits[digit], builder.xor(a, b)
            digits[digit] = builder.xor(before, odd)
            return builder.or_(builder.and_(a, b), builder.and_(before, odd))

        builder.store(carry(3, 0), _pointer(context, builder, tile, args[4], args[5]), align=8)
        for digit, place in zip(digits, places, strict=True):
            builder.store(digit, place, align=8)

    return numba.void(rows, index, holders, index, tile, index), generate


add_sixteen: Any = intrinsic(_add_sixteen)
store_and: Any = _and_loop(writes=True)
count_and: Any = _and_loop(writes=False)
transpose: Any = intrinsic(_transpose)
