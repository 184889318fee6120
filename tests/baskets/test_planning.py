import math
import tracemalloc

import numpy as np
import pytest

import ppfm
from ppfm.baskets import granules
from ppfm.baskets.accuracy import errors
from ppfm.baskets.planning import _as_baskets, _Forecast, _made_up, _sample
from ppfm.baskets.privacy import found_again

NOISE = ppfm.Distortion(p=0.6, q=0.95)


def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def shop():
    return _as_baskets(_made_up(5000, 60, 5, random()))


@pytest.fixture(scope="module")
def made(shop):
    return ppfm.plan(shop, 0.02, p=NOISE.p, q=NOISE.q, item_epsilon=[0.1, 4], max_error=0.15)


def measured(baskets, runs):
    truth = ppfm.mine(baskets, 0.02)
    noisy = (ppfm.distort(baskets, p=NOISE.p, q=NOISE.q, seed=seed) for seed in range(runs))
    return np.mean([errors(truth, ppfm.mine(each, 0.02)).identity["all"] for each in noisy])


def test_the_forecast_error_is_what_mining_then_makes(shop, made):
    assert made.to_pandas().error[1] == pytest.approx(measured(shop, 6), rel=0.25)


def test_the_baskets_needed_give_the_wanted_error(shop, made):
    copies = round(made.to_pandas().baskets_needed[1] / len(shop))
    assert measured(ppfm.Baskets(list(shop) * copies), 4) == pytest.approx(0.15, rel=0.3)


def test_a_setting_is_shown_as_refused_just_where_mining_refuses_it(shop, made):
    row = made.to_pandas().iloc[0]
    assert math.isnan(row.error)
    assert "refused" in repr(made)
    noisy = ppfm.distort(shop, item_epsilon=0.1, items=shop.items, seed=0)
    with pytest.raises(ppfm.InputError):
        ppfm.mine(noisy, 0.99 * row.lowest_support, max_size=1)
    assert len(ppfm.mine(noisy, 1.01 * row.lowest_support, max_size=1))


def test_less_noise_gives_less_error_and_less_privacy(made):
    table = made.to_pandas()
    assert table.item_epsilon.is_monotonic_increasing
    assert table.found_again.is_monotonic_increasing
    assert table.baskets_needed.is_monotonic_decreasing
    assert (table.found_again_long > table.found_again)[1:].all()


def test_the_standard_errors_are_those_of_the_unbiased_estimate():
    rows = [[0, 1, 2]] * 500 + [[0, 1]] * 200 + [[2]] * 200 + [[]] * 100
    forecast = _Forecast(ppfm.Baskets(rows).source, 0.4, None, random())
    # The oracle: for every basket, the spread of a product of independent unbiased bits.
    d = NOISE.p + NOISE.q - 1
    held, lacked = (
        (c * NOISE.q**2 + (1 - c) * (1 - NOISE.q) ** 2) / d**2 for c in (NOISE.p, 1 - NOISE.q)
    )
    expected = [
        np.mean(
            [math.prod(held if i in row else lacked for i in s) - (s <= {*row}) for row in rows]
        )
        for s in ppfm.mine(rows, 0.4).supports()
    ]
    *up_to_pairs, triple = sorted(forecast.variances(NOISE))
    assert up_to_pairs == pytest.approx(sorted(expected)[:-1])
    assert triple == pytest.approx(max(expected), rel=0.05)


def test_without_noise_a_basket_is_found_unless_it_has_twins():
    rows = ppfm.Baskets([[0], [0, 1], [0, 1], [0, 1, 2], [], [0, 1]]).source
    hits = found_again(rows, np.arange(6), ppfm.Distortion(p=0.999999, q=0.999997), random())
    assert hits == pytest.approx([1, 1 / 3, 1 / 3, 1, 1, 1 / 3])


def test_a_huge_basket_is_found_without_a_byte_for_each_of_its_items_in_each_row():
    rows = ppfm.Baskets([range(4096), range(255), *[[0]] * 20_000]).source
    noise = ppfm.Distortion(p=0.9, q=0.99)
    found_again(rows, np.arange(1, 2), noise, random())  # compiling takes memory too
    tracemalloc.start()
    hits = found_again(rows, np.arange(2), noise, random())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert hits.tolist() == [1, 1]
    assert peak < 4096 * 20_000 / 2


def test_under_the_heaviest_noise_finding_a_basket_is_luck(shop):
    noise = ppfm.Distortion.choose(item_epsilon=0.01)
    assert found_again(shop.source, np.arange(500), noise, random()).mean() < 0.005


@pytest.mark.parametrize(("width", "size"), [(40, 15), (3000, 8), (100, 0.5)])
def test_made_up_baskets_have_the_mean_size_asked_for(width, size):
    made = _made_up(4000, width, size, random())
    assert made.counts().sum() / 4000 == pytest.approx(size, rel=0.06)


def test_a_sample_comes_from_all_over(monkeypatch):
    monkeypatch.setattr(granules, "BLOCK_SIZE", 64)
    sampled = _sample(ppfm.Baskets([["a"]] * 4800 + [["b"]] * 1600), 800, random())
    assert sampled.counts().tolist() == pytest.approx([600, 200], rel=0.1)


def test_a_plan_without_baskets_is_near_one_on_such_baskets(made):
    blind = ppfm.plan(None, 0.02, n_baskets=5000, n_items=60, mean_size=5, p=NOISE.p, q=NOISE.q)
    assert "made-up" in blind._repr_html_()
    columns = ["error", "found_again", "lowest_support"]
    seen = made.to_pandas().loc[1, columns].tolist()
    assert blind.to_pandas().loc[0, columns].tolist() == pytest.approx(seen, rel=0.25)


@pytest.mark.parametrize("rows", [[["tea"]], [["tea"], []] * 20])
def test_tiny_data_and_a_setting_without_epsilon_get_a_plan(rows):
    tiny = ppfm.plan(rows, 0.4, p=[0.9, 1], q=0.9)
    assert tiny.to_pandas().item_epsilon.tolist() == pytest.approx([math.log(9), math.inf])
    assert tiny.plot().get_ylabel()


def test_item_epsilon_picks_the_least_variance_within_that_epsilon():
    chosen = ppfm.Distortion.choose(item_epsilon=2)
    grid = np.linspace(0.01, 0.999, 150)
    rivals = [ppfm.Distortion(p=p, q=q) for p in grid for q in grid if p + q > 1.001]
    least = min(rival.standard_error(1) for rival in rivals if rival.epsilon <= 2)
    assert chosen.standard_error(1) <= least < 1.05 * chosen.standard_error(1)


@pytest.mark.parametrize(
    ("baskets", "options", "message"),
    [
        ([[1]], {"min_support": 0}, "share above 0"),
        ([[1]], {"max_error": 10}, "wanted error"),
        ([[1]], {"p": 0.5}, "both p and q"),
        ([[1]], {"item_epsilon": "two"}, "item epsilon"),
        ([[1]], {"n_items": 5}, "Leave those out"),
        ([[1], []], {"min_support": 0.9}, "No item reaches"),
        ([[]], {}, "No item reaches"),
        (ppfm.Baskets([[1]], NOISE), {}, "already distorted"),
        (None, {"n_baskets": 0, "n_items": 9, "mean_size": 2}, "whole number"),
        (None, {"n_baskets": 9, "n_items": 9, "mean_size": 20}, "mean basket size"),
        (None, {"n_baskets": 9, "n_items": 10**9, "mean_size": 2}, "past the limit"),
    ],
)
def test_bad_input_is_refused(baskets, options, message):
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.plan(baskets, **options)
