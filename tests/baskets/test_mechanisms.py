"""The steps of the proof in docs/publishing.md, each as a property."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import ppfm
from ppfm.baskets import mechanisms
from ppfm.baskets.counters.customers import People
from ppfm.baskets.mechanisms import UNIT, Budget, Curator, clipped, rho_for

WIDTH = 12
ITEMS = st.integers(0, WIDTH - 1)
PERSON = st.lists(st.frozensets(ITEMS), min_size=1, max_size=4)
ITEMSETS = st.integers(1, 3).flatmap(
    lambda size: st.sets(st.frozensets(ITEMS, min_size=size, max_size=size), min_size=1)
)


class Recorder:
    """Stands in for the budget, and keeps the exact values with their stated limits."""

    def __init__(self):
        self.queries = []

    def add_noise(self, values, sensitivity, rho):
        self.queries.append((values, sensitivity, len(values)))
        return values

    def select(self, values, sensitivity, most, rho, delta):
        self.queries.append((values, sensitivity, most))
        return {}


def queries(people, itemsets, bound, known, most):
    rows = [list(range(WIDTH))] + [list(basket) for person in people for basket in person]
    owners = [-1] + [who for who, person in enumerate(people) for _ in person]
    source = ppfm.Baskets(rows, layout="ragged").source
    curator = Curator(People.of(source, np.array(owners)), Recorder())
    curator.count_people(1)
    curator.survey_items(known, 1)
    curator.select_items(known, most, 1, 1)
    curator.survey(itemsets, 1)
    curator.count(itemsets, bound, 1)
    curator.count(itemsets[::2], bound, 1)
    return curator.budget.queries


@given(
    st.lists(PERSON, min_size=1, max_size=5),
    st.integers(0, 4),
    ITEMSETS,
    st.integers(UNIT, 3 * UNIT),
    st.sets(ITEMS, max_size=4),
    st.integers(1, WIDTH),
)
def test_no_person_moves_a_query_by_more_than_its_sensitivity(
    people, who, itemsets, bound, known, most
):
    question = np.array(sorted(map(sorted, itemsets))), bound, np.array([*known], int), most
    others = people[: who % len(people)] + people[who % len(people) + 1 :]
    answers = zip(queries(people, *question), queries(others, *question), strict=True)
    for (values, sensitivity, places), (without, *limits) in answers:
        assert [sensitivity, places] == limits
        assert values.dtype.kind == "i"
        assert ((values - without) ** 2).sum() <= sensitivity**2
        assert np.count_nonzero(values - without) <= places


@given(st.integers(1, 3000), st.integers(1, 100 * UNIT))
def test_a_clipped_weight_is_the_largest_within_the_bound(held, bound):
    (weight,) = clipped(np.array([held]), bound).tolist()
    assert weight**2 * held <= bound**2
    assert weight == UNIT or (weight + 1) ** 2 * held > bound**2


@pytest.mark.parametrize(("epsilon", "delta"), [(1.0, 1e-6), (0.01, 1e-12), (100.0, 1e-3)])
def test_the_budget_converts_to_the_stated_epsilon(epsilon, delta):
    """By Corollary 13 of Canonne, Kamath and Steinke, computed here without OpenDP."""
    rho = rho_for(epsilon, delta)

    def log_delta(log_excess):
        order = 1 + math.exp(log_excess)
        return (order - 1) * (order * rho - epsilon) - log_excess + order * math.log1p(-1 / order)

    best = optimize.minimize_scalar(log_delta, bounds=(-5, 12), method="bounded").fun
    assert math.exp(best) == pytest.approx(delta / 2, rel=1e-3)


@given(st.lists(st.tuples(st.floats(0.01, 0.6), st.integers(1, 10**6)), max_size=6))
def test_the_budget_charges_each_query_and_refuses_to_overspend(asked):
    budget, spent = Budget(1.0, np.random.default_rng(0)), 0.0
    for part, sensitivity in asked:
        if (spent := spent + part) > 1 + 1e-6:
            with pytest.raises(RuntimeError, match="overspent"):
                budget.add_noise(np.zeros(1, int), sensitivity, part * budget.rho)
            return
        budget.add_noise(np.zeros(1, int), sensitivity, part * budget.rho / (1 + 1e-6))
        assert budget.rho_spent / Fraction(budget.rho) == pytest.approx(spent, rel=1e-5)


@pytest.mark.parametrize("seed", [None, 0])
def test_the_noise_is_whole_and_as_large_as_its_cost_says(seed):
    budget = Budget(1.0, None if seed is None else np.random.default_rng(seed))
    noise = budget.add_noise(np.full(4000, 7), 30, 0.005) - 7
    assert np.array_equal(noise, np.rint(noise))
    assert noise.std() == pytest.approx(30 / math.sqrt(2 * 0.005), rel=0.07)  # 6 standard errors


@pytest.mark.parametrize("seed", [None, 0])
def test_selection_names_a_lone_buyers_items_no_more_often_than_delta(seed):
    budget = Budget(100.0, None if seed is None else np.random.default_rng(seed))
    budget.delta = 0.5
    passed = budget.select(np.tile([0, UNIT], 4000), UNIT, 1, 0.5, 0.1)
    assert all(place % 2 for place in passed)
    assert len(passed) == pytest.approx(400, abs=115)  # 6 standard errors
    assert budget.delta_spent == pytest.approx(0.1, rel=0.01)
    with pytest.raises(RuntimeError, match="overspent"):
        budget.select(np.ones(1, int), UNIT, 1, 0.5, 0.45)


@pytest.mark.parametrize(("most", "delta"), [(1, 0.01), (64, 1e-7), (1024, 1e-12 / 8)])
def test_selections_delta_covers_a_value_that_equals_the_threshold(most, delta, monkeypatch):
    made, make = [], mechanisms._threshold
    monkeypatch.setattr(mechanisms, "_threshold", lambda *args: made.append(args) or make(*args))
    budget = Budget(100.0, None)
    budget.delta = delta
    budget.select(np.ones(1, int), 1, most, 2.0, delta)
    scale, threshold = made[-1]
    noise = np.arange(-200, 201)
    chances = stats.norm.pdf(noise, scale=scale) / stats.norm.pdf(noise, scale=scale).sum()
    assert most * chances[1 + noise >= threshold].sum() <= budget.delta_spent <= delta
