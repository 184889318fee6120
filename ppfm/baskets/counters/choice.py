"""Which counter each algorithm is."""

from typing import Any

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.counters.cluster import ClusterCounter
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.counters.fast import FastCounter
from ppfm.baskets.counters.papers import BitmapCounter, HashTreeCounter, PartialMatchCounter
from ppfm.errors import InputError, one_of

COUNTERS: dict[str, type[Counter]] = {
    "fast": FastCounter,
    "bemask": BitmapCounter,
    "emask": HashTreeCounter,
    "mask": PartialMatchCounter,
    "apriori": HashTreeCounter,
}


def make_counter(
    baskets: Baskets, algorithm: str, per: str, threads: int | None, client: Any, max_itemsets: int
) -> Counter:
    one_of(algorithm, "algorithm", COUNTERS)
    source, is_plain, max_candidates = baskets.source, not baskets.distortion, 5 * max_itemsets // 2
    if algorithm == "apriori" and not is_plain:
        raise InputError("Apriori would count the noise of the distortion. Use 'emask' or 'fast'.")
    if one_of(per, "per", ["basket", "customer"]) == "customer":
        from ppfm.baskets.counters.customers import CustomerCounter  # scipy is slow to import

        customers = baskets.origin.customers
        if customers is None or customers.max() < 0:
            raise InputError("These baskets have no customers. Read them with customer=COLUMN.")
        if algorithm != "fast" or client is not None:
            raise InputError("Counting by customer needs the default algorithm and no cluster.")
        return CustomerCounter(source, customers, max_candidates)
    if client is None:
        return COUNTERS[algorithm](source, is_plain, threads, max_candidates)
    if algorithm != "fast":
        raise InputError(f"A cluster needs 'fast'. {algorithm!r} uses one thread, as in its paper.")
    return ClusterCounter(client, source, is_plain, threads, max_candidates)
