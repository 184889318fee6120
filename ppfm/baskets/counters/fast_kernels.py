"""The inner loops of the default counter. Unsigned indexes spare numba a test for negative ones.

Each adds to `counts` for the extensions of the prefixes `low` to `high`. `form` is what
`fast.Conversions` made of some baskets. `lists` holds the candidates' prefixes, starts and last
items, and the first prefix that starts with each rank.
"""

from collections.abc import Iterator

import numpy as np

from ppfm.baskets.counters.simd import LANES, add_sixteen, count_and, store_and, transpose
from ppfm.kernels import kernel, popcount, trailing_zeros

BAND = 64 * LANES  # items whose bits, for one basket, fill a vector
_PROJECTED_WORDS = 64  # of each projected granule at a time
_TILE_WORDS = 64_000  # of whole granules at a time, over all items: half a megabyte

Lists = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@kernel
def _scratch(words: int) -> np.ndarray:
    """Words that start on a cache line, since a split vector load costs double."""
    spare = np.empty(words + LANES, np.uint64)
    return spare[-np.int64(spare.ctypes.data) % 64 // 8 :]


@kernel
def _count_span(
    granules: np.ndarray,
    stride: int,
    words: int,
    slot_of: np.ndarray,
    lists: Lists,
    low: int,
    high: int,
    skip: int,
    path: np.ndarray,
    counts: np.ndarray,
) -> None:
    """AND and count `words` of each granule, leaving out each prefix's first `skip` items."""
    prefixes, starts, last, _ = lists
    size, one = np.uint64(prefixes.shape[1]), np.uint64(1)
    before, is_first = np.uint64(0), True
    for row in range(np.uint64(low), np.uint64(high)):
        if starts[row] == starts[row + one]:
            continue
        shared = np.uint64(skip)
        while not is_first and prefixes[row, shared] == prefixes[before, shared]:
            shared += one
        before, is_first = np.uint64(row), False
        end = np.int64(shared) * words
        for depth in range(shared, size):  # `path` holds the AND of each start of the prefix
            at = slot_of[np.uint32(prefixes[row, depth])] * stride
            if depth == skip:
                store_and(granules, at, granules, at, path, end, words)
            else:
                store_and(granules, at, path, end - words, path, end, words)
            end += words
        for candidate in range(np.uint64(starts[row]), np.uint64(starts[row + one])):
            at = slot_of[np.uint32(last[candidate])] * stride
            counts[candidate] += count_and(granules, at, path, end - words, path, 0, words)


@kernel
def count_whole(form: tuple, lists: Lists, low: int, high: int, counts: np.ndarray) -> None:
    granules, slot_of = form
    (slots, stride), flat = granules.shape, granules.reshape(granules.size)
    tile = min(stride, max(128, _TILE_WORDS // slots // LANES * LANES))
    path, skip = _scratch(lists[0].shape[1] * tile), np.int64(0)
    for first in range(0, stride, tile):
        words = min(tile, stride - first)
        _count_span(flat[first:], stride, words, slot_of, lists, low, high, skip, path, counts)


@kernel
def _list_partners(lists: Lists, low: int, high: int, seat_of: np.ndarray, own: np.ndarray) -> int:
    """Seat the items that these prefixes' candidates have after the first, from seat 1."""
    prefixes, starts, last, _ = lists
    seated, first, size = 0, np.int64(prefixes[low, 0]), prefixes.shape[1]
    if (high - low) * size > 16 * (len(seat_of) - first):  # cheaper than looking
        for item in range(first + 1, len(seat_of)):
            own[seated] = item
            seat_of[item] = seated = seated + 1
        return seated
    for row in range(low, high):
        if starts[row] < starts[row + 1]:
            for at in range(starts[row] + 1 - size, starts[row + 1]):
                item = last[at] if at >= starts[row] else prefixes[row, at - starts[row]]
                if not seat_of[np.uint32(item)]:
                    own[seated] = item
                    seat_of[np.uint32(item)] = seated = seated + 1
    return seated


@kernel
def count_on_records(form: tuple, lists: Lists, low: int, high: int, counts: np.ndarray) -> None:
    """Project by reading the later items of each basket that holds the first."""
    (ranks, mention_starts, mentions), (prefixes, starts, last, groups) = form, lists
    end_mark, size, one = len(groups) - 1, prefixes.shape[1], np.uint64(1)
    seat_of, own = np.zeros(end_mark, np.uint32), np.empty(end_mark, np.uint32)
    granules, path = _scratch(np.int64(0)), _scratch(size * _PROJECTED_WORDS)
    while low < high:
        first = np.int64(prefixes[low, 0])
        stop = min(groups[first + 1], high)
        if starts[low] < starts[stop]:
            seated = _list_partners(lists, low, stop, seat_of, own)
            if len(granules) < (seated + 1) * _PROJECTED_WORDS:  # seat 0 takes every other item
                granules = _scratch(2 * (seated + 1) * _PROJECTED_WORDS)
            end = mention_starts[first + 1]
            for start in range(mention_starts[first], end, 64 * _PROJECTED_WORDS):
                baskets = min(64 * _PROJECTED_WORDS, end - start)
                words = -(-baskets // BAND) * LANES
                for word in range(np.uint64((seated + 1) * words)):
                    granules[word] = 0
                for basket in range(baskets):
                    column, bit = np.uint64(basket >> 6), one << np.uint64(basket & 63)
                    cursor = mentions[np.uint64(start + basket)] + one
                    while ranks[cursor] != end_mark:
                        granules[seat_of[ranks[cursor]] * np.uint64(words) + column] |= bit
                        cursor += one
                if size > 1:
                    skip = np.int64(1)
                    _count_span(
                        granules, words, words, seat_of, lists, low, stop, skip, path, counts
                    )
                    continue
                for pair in range(starts[low], starts[stop]):
                    at = seat_of[last[pair]] * words
                    counts[pair] += count_and(granules, at, granules, at, path, 0, words)
            for at in range(seated):
                seat_of[own[at]] = 0
        low = stop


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
    is_whole: np.ndarray, form: tuple, lists: Lists, low: int, high: int, counts: np.ndarray
) -> None:
    """Project by transposing the bit rows of the baskets that hold the first item, 64 at a time.

    Slots run against the ranks, so the later items are in the bands below the first's slot.
    Pairs need only the sum of those rows. A first item that `is_whole` has too few candidates to
    repay either.
    """
    (granules, slot_of, bit_rows), (prefixes, starts, last, groups) = form, lists
    (slots, stride), size, skip = granules.shape, prefixes.shape[1], np.int64(1)
    seat_of, own = np.zeros(len(slot_of), np.uint32), np.empty(len(slot_of), np.uint32)
    holders, tally = np.empty(64 * stride + 16, np.uint32), np.zeros(slots + BAND, np.int64)
    tile, path = _scratch(slots + BAND), _scratch(size * max(stride, _PROJECTED_WORDS))
    flat = granules.reshape(granules.size)
    projected = _scratch((len(slot_of) + 1) * _PROJECTED_WORDS)
    while low < high:
        first = np.int64(prefixes[low, 0])
        stop = min(groups[first + 1], high)
        if is_whole[first]:
            _count_span(flat, stride, stride, slot_of, lists, low, stop, skip - 1, path, counts)
        elif starts[low] < starts[stop]:
            banded = bit_rows, stride, -(-np.int64(slot_of[first]) // BAND)
            count = _list_holders(granules[slot_of[first]], holders)
            if size == 1:
                _add_rows(banded, holders, count, tile, tally)
                for pair in range(np.uint64(starts[low]), np.uint64(starts[stop])):
                    counts[pair] += tally[slot_of[np.uint32(last[pair])]]
                low = stop
                continue
            seated = _list_partners(lists, low, stop, seat_of, own)
            for start in range(0, count, 64 * _PROJECTED_WORDS):
                words = -(-min(64 * _PROJECTED_WORDS, count - start) // BAND) * LANES
                for column in range(words):
                    group = start + 64 * column
                    _project(banded, holders, group, min(64, count - group), tile)
                    for at in range(seated):
                        place = np.uint64((at + 1) * words + column)
                        projected[place] = tile[slot_of[own[np.uint64(at)]]]
                _count_span(projected, words, words, seat_of, lists, low, stop, skip, path, counts)
            for at in range(seated):
                seat_of[own[at]] = 0
        low = stop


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
        for word in range(np.uint64(max(count, 0) * LANES), np.uint64(BAND)):
            tile[np.uint64(band * BAND) + word] = 0
        if count > 0:
            transpose(tile, band * BAND)


def pairs_in(records: tuple, firsts: range, floor: int) -> Iterator[np.ndarray]:
    """Batches of rows (first rank × width + later rank, count), for pairs that reach `floor`."""
    tally = np.zeros(len(records[1]) - 1, np.uint32)
    room, low = np.empty((len(tally) + 2**16, 2), np.int64), firsts.start
    while low < firsts.stop:
        low, used = _tally_pairs(records, low, firsts.stop, floor, tally, room)
        yield room[:used].copy()


@kernel
def _tally_pairs(
    records: tuple, low: int, high: int, floor: int, tally: np.ndarray, pairs: np.ndarray
) -> tuple[int, int]:
    """List pairs while there is room. Return the next first rank, and how many were listed."""
    ranks, mention_starts, mentions = records
    end_mark, one, used = len(tally), np.uint64(1), 0
    while low < high and used + end_mark <= len(pairs):
        own, listed = mentions[mention_starts[low] : mention_starts[low + 1]], used
        for mention in own:
            cursor = mention + one
            while ranks[cursor] != end_mark:
                rank = ranks[cursor]
                tally[rank] = count = tally[rank] + np.uint32(1)
                if count == floor:
                    pairs[used, 0] = rank
                    used += 1
                cursor += one
        for at in range(listed, used):
            pairs[at, 1] = tally[pairs[at, 0]]
            pairs[at, 0] += low * end_mark
        if end_mark - low < 256 * len(own):
            for rank in range(np.uint64(low), np.uint64(end_mark)):
                tally[rank] = 0
        else:  # of a wide catalogue, clear only what was touched
            for mention in own:
                cursor = mention + one
                while ranks[cursor] != end_mark:
                    tally[ranks[cursor]] = 0
                    cursor += one
        low += 1
    return low, used
