"""The inner loops of the default counter. Unsigned indexes spare numba a test for negative ones."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from ppfm.compiled import kernel

LANES = 8  # words that are handled at once; granules are padded to a multiple of it
PROJECTED_WORDS = 64


def _vector_loop(writes: bool) -> Any:
    """`f(a, at_a, b, at_b, out, at_out, words)`: store a AND b in `out`, or count its bits.

    Left to itself, LLVM unrolls so far that short granules never reach the vector loop.
    """

    def define(
        _: Any, a: Any, at_a: Any, b: Any, at_b: Any, out: Any, at_out: Any, words: Any
    ) -> Any:
        index = numba.int64
        signature = index(a, index, b, index, out, index, index)

        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            word = ir.IntType(64)
            vector = ir.VectorType(word, LANES)

            def pointer(which: int, step: Any) -> Any:
                data = context.make_array(signature.args[which])(context, builder, args[which]).data
                at = builder.add(args[which + 1], step)
                return builder.bitcast(builder.gep(data, [at]), vector.as_pointer())

            def call(name: str, result: Any, value: Any) -> Any:
                kind = ir.FunctionType(result, [vector])
                function = cgutils.get_or_insert_function(
                    builder.module, kind, f"{name}.v{LANES}i64"
                )
                return builder.call(function, [value])

            total = cgutils.alloca_once_value(builder, vector(None))
            with cgutils.for_range_slice(builder, word(0), args[6], word(LANES)) as (step, _):
                both = builder.and_(
                    *(builder.load(pointer(which, step), align=8) for which in (0, 2))
                )
                if writes:
                    builder.store(both, pointer(4, step), align=8)
                else:
                    builder.store(
                        builder.add(builder.load(total), call("llvm.ctpop", vector, both)), total
                    )
            return call("llvm.vector.reduce.add", word, builder.load(total))

        return signature, generate

    return intrinsic(define)


_store_and, _count_and = _vector_loop(writes=True), _vector_loop(writes=False)


@kernel
def _count_span(
    granules: np.ndarray,
    stride: int,
    first_word: int,
    words: int,
    granule_of: np.ndarray,
    prefixes: np.ndarray,
    starts: np.ndarray,
    last: np.ndarray,
    low: int,
    high: int,
    skip: int,
    path: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count the extensions of prefixes `low` to `high`, leaving out their first `skip` items."""
    size, step = prefixes.shape[1], path.shape[1]
    before = -1
    for row in range(low, high):
        if starts[row] == starts[row + 1]:
            continue
        shared = skip
        while before >= 0 and prefixes[row, shared] == prefixes[before, shared]:
            shared += 1
        before = row
        for depth in range(shared, size):  # `path` holds the AND of each start of the prefix
            at = granule_of[np.uint32(prefixes[row, depth])] * stride + first_word
            if depth == skip:
                _store_and(granules, at, granules, at, path, depth * step, words)
            else:
                _store_and(granules, at, path, (depth - 1) * step, path, depth * step, words)
        for candidate in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            at = granule_of[np.uint32(last[candidate])] * stride + first_word
            counts[candidate] += _count_and(granules, at, path, (size - 1) * step, path, 0, words)


@kernel
def count_whole(
    granules: np.ndarray,
    granule_of: np.ndarray,
    prefixes: np.ndarray,
    starts: np.ndarray,
    last: np.ndarray,
    spans: np.ndarray,
    path: np.ndarray,
    counts: np.ndarray,
) -> None:
    stride, tile = granules.shape[1], path.shape[1]
    flat, skip = granules.reshape(granules.size), np.int64(0)
    for first_word in range(0, stride, tile):
        words = min(tile, stride - first_word)
        for span in range(len(spans)):
            low, high = spans[span, 0], spans[span, 1]
            _count_span(
                flat,
                stride,
                first_word,
                words,
                granule_of,
                prefixes,
                starts,
                last,
                low,
                high,
                skip,
                path,
                counts,
            )


@kernel
def list_partners(
    prefixes: np.ndarray,
    starts: np.ndarray,
    last: np.ndarray,
    groups: np.ndarray,
    firsts: np.ndarray,
    width: int,
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `firsts`, the other items of the candidates that start with it."""
    seen_with = np.zeros(width, np.int64)
    partner_starts = np.zeros(len(firsts) + 1, np.int64)
    partners = np.empty(prefixes.size + len(last), np.int32)
    count = 0
    for turn, first in enumerate(firsts):
        for row in range(groups[first], groups[first + 1]):
            if starts[row] < starts[row + 1]:
                for at in range(starts[row] + 1 - prefixes.shape[1], starts[row + 1]):
                    item = last[at] if at >= starts[row] else prefixes[row, at - starts[row]]
                    if seen_with[item] <= turn:
                        seen_with[item] = turn + 1
                        partners[count] = item
                        count += 1
        partner_starts[turn + 1] = count
    return partner_starts, partners[:count]


@kernel
def count_projected(
    ranks: np.ndarray,
    mention_starts: np.ndarray,
    mentions: np.ndarray,
    prefixes: np.ndarray,
    starts: np.ndarray,
    last: np.ndarray,
    groups: np.ndarray,
    firsts: np.ndarray,
    partner_starts: np.ndarray,
    partners: np.ndarray,
    granules: np.ndarray,
    path: np.ndarray,
    counts: np.ndarray,
) -> None:
    end_mark, one = len(mention_starts) - 1, np.uint64(1)
    granule_of = np.zeros(end_mark, np.uint32)  # granule 0 takes the bits of every other item
    zero, skip = np.int64(0), np.int64(1)
    for turn, first in enumerate(firsts):
        own = partners[partner_starts[turn] : partner_starts[turn + 1]]
        for at, item in enumerate(own):
            granule_of[item] = at + 1
        for start in range(mention_starts[first], mention_starts[first + 1], 64 * PROJECTED_WORDS):
            baskets = min(64 * PROJECTED_WORDS, mention_starts[first + 1] - start)
            words = -(-baskets // (64 * LANES)) * LANES
            for word in range((len(own) + 1) * words):
                granules[word] = 0
            for basket in range(baskets):
                column, bit = np.uint64(basket >> 6), one << np.uint64(basket & 63)
                cursor = mentions[np.uint64(start + basket)] + one
                while ranks[cursor] != end_mark:
                    granules[granule_of[ranks[cursor]] * np.uint64(words) + column] |= bit
                    cursor += one
            low, high = groups[first], groups[first + 1]
            _count_span(
                granules,
                words,
                zero,
                words,
                granule_of,
                prefixes,
                starts,
                last,
                low,
                high,
                skip,
                path,
                counts,
            )
        for item in own:
            granule_of[item] = 0


@kernel
def tally_pairs(
    ranks: np.ndarray,
    mention_starts: np.ndarray,
    mentions: np.ndarray,
    low: int,
    floor: int,
    tallies: np.ndarray,
    pairs: np.ndarray,
    used: int,
) -> int:
    """Row r of `tallies` counts what follows rank `low` + r. Pairs are listed at `floor`."""
    end_mark, one = len(mention_starts) - 1, np.uint64(1)
    for first in range(low, min(low + len(tallies), end_mark)):
        tally = tallies[first - low]
        for at in range(np.uint64(mention_starts[first]), np.uint64(mention_starts[first + 1])):
            cursor = mentions[at] + one
            while ranks[cursor] != end_mark:
                rank = ranks[cursor]
                count = tally[rank] + np.uint32(1)
                tally[rank] = count
                if count == floor:
                    pairs[used, 0], pairs[used, 1] = first, rank
                    used += 1
                cursor += one
    return used


@kernel
def collect_pairs(low: int, tallies: np.ndarray, pairs: np.ndarray) -> None:
    for at in range(len(pairs)):
        pairs[at, 2] = tallies[pairs[at, 0] - low, pairs[at, 1]]
    for row in range(len(tallies)):
        for rank in range(np.uint64(low), np.uint64(tallies.shape[1])):
            tallies[row, rank] = 0
