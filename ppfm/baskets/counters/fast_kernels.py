"""The compiled loops of the default counter.

A kernel's `form` is what `FastCounter` made of some baskets. `lists` holds the candidates'
prefixes, starts and last items. The prefixes from `groups[r]` to `groups[r + 1]` start with the
rank r. Unsigned indexes spare numba a test for negative ones.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from ppfm.kernels import intrinsic, kernel, popcount, trailing_zeros

LANES = 8  # granules are padded to a multiple of it
_INT = ir.IntType(64)
_VECTOR = ir.VectorType(_INT, LANES)
BAND = 64 * LANES  # items whose bits, for one basket, fill a vector
_PROJECTED_WORDS = 64  # of each projected granule at a time


@kernel
def _scratch(words: int) -> np.ndarray:
    """Words that start on a cache line, since a split vector load costs double."""
    spare = np.empty(words + LANES, np.uint64)
    return spare[-np.int64(spare.ctypes.data) % 64 // 8 :]


@kernel
def _count_span(view: tuple, lists: tuple, span: tuple, skip: int, counts: np.ndarray) -> None:
    """Count the candidates of a `span` of prefixes, leaving out their first `skip` items."""
    (granules, words, slot_of, path), (prefixes, starts, last) = view, lists
    size, one = np.uint64(prefixes.shape[1]), np.uint64(1)
    before, is_first = np.uint64(0), True
    for row in range(np.uint64(span[0]), np.uint64(span[1])):
        if starts[row] == starts[row + one]:
            continue
        shared = np.uint64(skip)
        while not is_first and prefixes[row, shared] == prefixes[before, shared]:
            shared += one
        before, is_first = np.uint64(row), False
        end = np.int64(shared) * words
        for depth in range(shared, size):  # `path` holds the AND of each start of the prefix
            at = slot_of[np.uint32(prefixes[row, depth])] * words
            if depth == skip:
                store_and(granules, at, granules, at, path, end, words)
            else:
                store_and(granules, at, path, end - words, path, end, words)
            end += words
        for candidate in range(np.uint64(starts[row]), np.uint64(starts[row + one])):
            at = slot_of[np.uint32(last[candidate])] * words
            counts[candidate] += count_and(granules, at, path, end - words, path, 0, words)


@kernel
def count_whole(form: tuple, lists: tuple, groups: np.ndarray, counts: np.ndarray) -> None:
    granules, slot_of = form
    words = granules.shape[1]
    view = granules.reshape(granules.size), words, slot_of, _scratch(lists[0].shape[1] * words)
    _count_span(view, lists, (groups[0], groups[-1]), np.int64(0), counts)


@kernel
def _seat(lists: tuple, low: int, high: int, seat_of: np.ndarray, seated: np.ndarray) -> int:
    """Number from 1 the items of these prefixes' candidates. Only pairs need their first item."""
    prefixes, starts, last = lists
    seats, size = 0, prefixes.shape[1]
    for row in range(low, high):
        if starts[row] < starts[row + 1]:
            for at in range(starts[row] - max(size - 1, 1), starts[row + 1]):
                item = last[at] if at >= starts[row] else prefixes[row, at - starts[row]]
                if not seat_of[np.uint32(item)]:
                    seated[seats] = item
                    seat_of[np.uint32(item)] = seats = seats + 1
    return seats


@kernel
def count_on_records(form: tuple, lists: tuple, groups: np.ndarray, counts: np.ndarray) -> None:
    """Project by reading the later items of each basket that holds the first."""
    (ranks, mention_starts, mentions), (prefixes, starts, _) = form, lists
    width, size, one = len(groups) - 1, prefixes.shape[1], np.uint64(1)
    seat_of, seated = np.zeros(width, np.uint32), np.empty(width, np.uint32)
    projected, path = _scratch((width + 1) * _PROJECTED_WORDS), _scratch(size * _PROJECTED_WORDS)
    for first in range(width):
        low, high = groups[first], groups[first + 1]
        if starts[low] < starts[high]:
            seats = _seat(lists, low, high, seat_of, seated)
            own = mentions[mention_starts[first] : mention_starts[first + 1]]
            for start in range(0, len(own), 64 * _PROJECTED_WORDS):
                places = own[start : start + 64 * _PROJECTED_WORDS]
                words = -(-len(places) // BAND) * LANES
                projected[: (seats + 1) * words] = 0  # seat 0 takes every other item
                for basket, place in enumerate(places):
                    column, bit = np.uint64(basket >> 6), one << np.uint64(basket & 63)
                    cursor = place + np.uint64(size > 1)
                    while ranks[cursor] != width:
                        projected[seat_of[ranks[cursor]] * np.uint64(words) + column] |= bit
                        cursor += one
                view = projected, words, seat_of, path
                _count_span(view, lists, (low, high), np.int64(size > 1), counts)
            for item in seated[:seats]:
                seat_of[item] = 0


@kernel
def turn(granules: np.ndarray, bit_rows: np.ndarray) -> None:
    """Give each basket a row of bits. `bit_rows` has a vector a basket, band after band."""
    slots, stride = granules.shape
    for band in range(-(-slots // BAND)):
        for first in range(0, stride, LANES):
            start = (band * stride + first) * BAND
            for slot in range(band * BAND, min(slots, (band + 1) * BAND)):
                for word in range(LANES):
                    place = np.uint64(start + word * BAND + slot % BAND)
                    bit_rows[place] = granules[np.uint64(slot), np.uint64(first + word)]
            for word in range(LANES):
                transpose(bit_rows, start + word * BAND)


@kernel
def _list_holders(granule: np.ndarray, holders: np.ndarray) -> np.int64:
    count, one = np.uint64(0), np.uint64(1)
    for index in range(len(granule)):
        word = granule[index]
        end = count + np.uint64(popcount(word))
        while True:  # four at a time, needed or not, spares the processor most wrong guesses
            for _ in range(4):
                holders[count] = 64 * index + trailing_zeros(word)
                word &= word - one
                count += one
            if count >= end:
                break
        count = end
    return np.int64(count)


@kernel
def count_on_bit_rows(
    is_whole: np.ndarray, form: tuple, lists: tuple, groups: np.ndarray, counts: np.ndarray
) -> None:
    """Project by transposing the bit rows of the baskets that hold the first item, 64 at a time.

    Slots run against the ranks, so the later items are in the bands below the first's slot.
    Pairs need only the sum of those rows. A first item that `is_whole` has too few candidates to
    repay either.
    """
    (granules, slot_of, bit_rows), (prefixes, starts, last) = form, lists
    (slots, stride), width = granules.shape, len(slot_of)
    seat_of, seated = np.zeros(width, np.uint32), np.empty(width, np.uint32)
    holders, tally = np.empty(64 * stride + 16, np.uint32), np.zeros(slots + BAND, np.int64)
    tile, path = _scratch(slots + BAND), _scratch(prefixes.shape[1] * _PROJECTED_WORDS)
    projected = _scratch((width + 1) * _PROJECTED_WORDS)
    for first in range(width):
        low, high = groups[first], groups[first + 1]
        if starts[low] == starts[high]:
            continue
        if is_whole[first]:
            count_whole((granules, slot_of), lists, groups[first : first + 2], counts)
            continue
        banded = bit_rows, stride, -(-np.int64(slot_of[first]) // BAND)
        count = _list_holders(granules[slot_of[first]], holders)
        if prefixes.shape[1] == 1:
            _add_rows(banded, holders, count, tile, tally)
            for pair in range(np.uint64(starts[low]), np.uint64(starts[high])):
                counts[pair] += tally[slot_of[np.uint32(last[pair])]]
            continue
        seats = _seat(lists, low, high, seat_of, seated)
        for start in range(0, count, 64 * _PROJECTED_WORDS):
            words = -(-min(64 * _PROJECTED_WORDS, count - start) // BAND) * LANES
            for column in range(words):
                group = start + 64 * column
                _project(banded, holders, group, min(64, count - group), tile)
                for at in range(seats):
                    place = np.uint64((at + 1) * words + column)
                    projected[place] = tile[slot_of[seated[np.uint64(at)]]]
            _count_span((projected, words, seat_of, path), lists, (low, high), np.int64(1), counts)
        for item in seated[:seats]:
            seat_of[item] = 0


@kernel
def _add_rows(
    banded: tuple, holders: np.ndarray, count: int, tile: np.ndarray, tally: np.ndarray
) -> None:
    """Make `tally[slot]` the number of the holders that have that slot's item."""
    bit_rows, stride, bands = banded
    tally[: bands * BAND] = 0
    for band in range(bands):
        start, own = band * stride * BAND, tally[band * BAND :]
        holders[count : count + 16] = (len(bit_rows) - start) // LANES - 1  # the empty last row
        for first in range(0, count, 60 * 16):  # a tile takes 4 digits and 60 carries
            tile[:BAND] = 0
            for at in range(0, min(60 * 16, count - first), 16):
                add_sixteen(bit_rows, start, holders, first + at, tile, (4 + at // 16) * LANES)
            transpose(tile, 0)
            for slot in range(BAND):
                digits, carries = tile[slot] & np.uint64(15), tile[slot] >> np.uint64(4)
                own[slot] += np.int64(digits) + 16 * popcount(carries)


@kernel
def _project(banded: tuple, holders: np.ndarray, start: int, count: int, tile: np.ndarray) -> None:
    """Make `tile[slot]` the word that says which of up to 64 holders have that slot's item."""
    bit_rows, stride, bands = banded
    for band in range(bands):
        for basket in range(count):
            at = band * stride * BAND + holders[np.uint64(start + basket)] * LANES
            store_and(bit_rows, at, bit_rows, at, tile, band * BAND + basket * LANES, LANES)
        tile[band * BAND + max(count, 0) * LANES : (band + 1) * BAND] = 0
        if count > 0:
            transpose(tile, band * BAND)


@kernel
def tally_pairs(records: tuple, span: tuple, floor: int, limit: int) -> tuple:
    """The keys (first rank × width + later rank) and counts of the pairs that reach `floor`."""
    ranks, mention_starts, mentions = records
    width, one = len(mention_starts) - 1, np.uint64(1)
    tally, reached = np.zeros(width, mentions.dtype), np.empty(width, np.int64)
    keys, counts = [np.int64(0)][:0], [np.int64(0)][:0]  # typed lists
    for first in range(*span):
        # Each item's tallies start from above all earlier ones, so none has to be cleared.
        zero, listed = mention_starts[first], 0
        for mention in mentions[zero : mention_starts[first + 1]]:
            cursor = mention + one
            while ranks[cursor] != width:
                tally[ranks[cursor]] = count = max(np.int64(tally[ranks[cursor]]), zero) + 1
                if count == zero + floor:
                    reached[listed] = ranks[cursor]
                    listed += 1
                cursor += one
        for later in reached[:listed]:
            keys.append(first * width + later)
            counts.append(np.int64(tally[later]) - zero)
        if len(keys) > limit:
            break
    return np.array(keys), np.array(counts)


# Operations on vectors of eight words are written out in LLVM's portable form. Left to itself, it
# unrolls loops so far that short granules never reach the vector code.


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, value: Any) -> Any:
    kind = ir.FunctionType(result, [_VECTOR])
    function = cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{LANES}i64")
    return builder.call(function, [value])


def _and_loop(writes: bool) -> Any:
    """`f(a, at_a, b, at_b, out, at, words)`: store a AND b in `out`, or count its bits."""

    def define(_: Any, a: Any, at_a: Any, b: Any, at_b: Any, out: Any, at: Any, words: Any) -> Any:
        index = numba.int64
        signature = index(a, index, b, index, out, index, index)

        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            def pointer(which: int, step: Any) -> Any:
                at = builder.add(args[which + 1], step)
                return _pointer(context, builder, signature.args[which], args[which], at)

            total = cgutils.alloca_once_value(builder, _VECTOR(None))
            with cgutils.for_range_slice(builder, _INT(0), args[6], _INT(LANES)) as (step, _):
                both = builder.and_(*(builder.load(pointer(at, step), align=8) for at in (0, 2)))
                if writes:
                    builder.store(both, pointer(4, step), align=8)
                else:
                    bits = _call(builder, "llvm.ctpop", _VECTOR, both)
                    builder.store(builder.add(builder.load(total), bits), total)
            return _call(builder, "llvm.vector.reduce.add", _INT, builder.load(total))

        return signature, generate

    return intrinsic(define)


@intrinsic
def transpose(_: Any, tile: Any, at: Any) -> Any:
    """Transpose eight 64 × 64 bit matrices. Word i of the matrix l is `tile[at + 8 i + l]`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def swap(words: dict[int, Any], low: int, gap: int) -> None:
            """Exchange the upper `gap` bits of each 2 × `gap` with the lower ones, `gap` on."""
            lower = sum(1 << bit for bit in range(64) if not bit & gap)
            mask, shift = _VECTOR([lower] * LANES), _VECTOR([gap] * LANES)
            a, b = words[low], words[low + gap]
            differing = builder.and_(builder.xor(builder.lshr(a, shift), b), mask)
            words[low] = builder.xor(a, builder.shl(differing, shift))
            words[low + gap] = builder.xor(b, differing)

        for step in (1, 8):  # eight vectors at a time stay in registers for three exchanges
            with cgutils.for_range(builder, _INT(8)) as loop:
                start = builder.add(args[1], builder.mul(loop.index, _INT(LANES * 8 // step)))
                first = _pointer(context, builder, tile, args[0], start)
                places = {row: builder.gep(first, [_INT(row)]) for row in range(0, 8 * step, step)}
                words = {row: builder.load(place, align=8) for row, place in places.items()}
                for gap in (step, 2 * step, 4 * step):
                    for row in places:
                        if not row & gap:
                            swap(words, row, gap)
                for row, place in places.items():
                    builder.store(words[row], place, align=8)

    return numba.void(tile, numba.int64), generate


@intrinsic
def add_sixteen(_: Any, rows: Any, start: Any, holders: Any, first: Any, tile: Any, at: Any) -> Any:
    """Add the vectors `rows[start + 8 h]`, for the 16 holders h from `first`, bit by bit.

    The tile's first four vectors are the binary digits of the sums, and the carry goes to `at`.
    These are Harley and Seal's carry-save adders.
    """
    index = numba.int64

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        places = [_pointer(context, builder, tile, args[4], _INT(LANES * at)) for at in range(4)]
        digits = [builder.load(place, align=8) for place in places]
        listed = context.make_array(holders)(context, builder, args[2]).data

        def carry(digit: int, row: int) -> Any:
            if digit < 0:
                holder = builder.load(builder.gep(listed, [builder.add(args[3], _INT(row))]))
                at = builder.add(args[1], builder.mul(builder.zext(holder, _INT), _INT(LANES)))
                return builder.load(_pointer(context, builder, rows, args[0], at), align=8)
            a, b = carry(digit - 1, row), carry(digit - 1, row + 2**digit)
            before, odd = digits[digit], builder.xor(a, b)
            digits[digit] = builder.xor(before, odd)
            return builder.or_(builder.and_(a, b), builder.and_(before, odd))

        builder.store(carry(3, 0), _pointer(context, builder, tile, args[4], args[5]), align=8)
        for digit, place in zip(digits, places, strict=True):
            builder.store(digit, place, align=8)

    return numba.void(rows, index, holders, index, tile, index), generate


store_and, count_and = _and_loop(writes=True), _and_loop(writes=False)
