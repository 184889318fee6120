"""The counters and kernels that only notebooks 2 and 3 use."""

from functools import reduce

import numpy as np
import pytest

import ppfm
from ppfm.baskets.counters.papers import BitmapCounter, HashTreeCounter
from ppfm.baskets.reconstruction import closed_form_weights
from ppfm_studies import inversion, run_times
from ppfm_studies.counters import BitarrayCalls, TextbookTree, TreeForPairsToo


class CollidingTree(TreeForPairsToo):
    fan_out, leaf_size = 3, 2


@pytest.fixture(scope="module")
def baskets():
    return ppfm.quest("T8I4D2KN30", patterns=10)


@pytest.mark.parametrize("counter", [TextbookTree, CollidingTree, BitarrayCalls, BitmapCounter])
@pytest.mark.parametrize("support", [0.02, 0.3])
def test_every_counter_gives_the_same_answer(baskets, counter, support):
    noisy = ppfm.distort(baskets, p=0.8, q=0.95, items=baskets.items, seed=0)
    for each in (baskets, noisy):
        expected = run_times.measure(each, support, HashTreeCounter)
        assert run_times.measure(each, support, counter)["answer"] == expected["answer"]
    assert expected["above_pairs"] > 0


def test_a_scaled_time_multiplies_only_what_grows_with_the_baskets(baskets, monkeypatch):
    clock = [0.0]

    class Ticking(BitmapCounter):
        def count(self, candidates):
            clock[0] += 1e6 + 1e3 * self.source.length
            return super().count(candidates)

    monkeypatch.setattr(run_times.time, "perf_counter", lambda: clock[0])
    whole = run_times.measure(baskets, 0.1, Ticking)["seconds"]
    scaled = run_times.measure_scaled(baskets, 0.1, Ticking, 200)
    assert scaled == {"seconds": pytest.approx(whole, rel=0.01), "scaled": True}


@pytest.mark.parametrize("size", range(1, 7))
def test_every_route_gives_the_closed_form(size):
    weights = closed_form_weights(size, ppfm.Distortion(p=0.5, q=0.97))
    for route in ("MASK", "EMASK"):
        assert inversion.weights(route, size, 0.5, 0.97) == pytest.approx(weights)
    matrix = reduce(np.kron, [np.array([[0.97, 0.5], [0.03, 0.5]])] * size)
    assert inversion.invert(matrix, 1)[-1, 2 ** np.arange(size + 1) - 1] == pytest.approx(weights)
    for shown in range(size + 1):  # one basket that shows the first items
        counts = (np.arange(2**size) < 2**shown).astype(float)
        assert inversion.sum_over_subsets(counts, 2) == pytest.approx(weights[shown])
