"""Which counter each algorithm is."""

from typing import Any

from ppfm.baskets.counters.bemask import BitmapCounter
from ppfm.baskets.counters.cluster import ClusterCounter
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.counters.emask import HashTreeCounter
from ppfm.baskets.counters.fast import FastCounter
from ppfm.baskets.counters.mask import PartialMatchCounter
from ppfm.baskets.granules import Source
from ppfm.errors import InputError, one_of

COUNTERS: dict[str, type[Counter]] = {
    "fast": FastCounter,
    "bemask": BitmapCounter,
    "emask": HashTreeCounter,
    "mask": PartialMatchCounter,
    "apriori": HashTreeCounter,
}


def make_counter(
    algorithm: str,
    source: Source,
    *,
    is_plain: bool,
    threads: int | None,
    client: Any,
    max_candidates: int,
) -> Counter:
    one_of(algorithm, "algorithm", COUNTERS)
    if client is None:
        return COUNTERS[algorithm](source, is_plain, threads, max_candidates)
    if algorithm != "fast":
        raise InputError(
            f"{algorithm!r} runs on one thread, as in its paper. A cluster needs 'fast'."
        )
    return ClusterCounter(source, is_plain, threads, max_candidates, client)
