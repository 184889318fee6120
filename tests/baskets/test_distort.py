import math
import random

import numpy as np
import pytest
from scipy import stats

import ppfm
from ppfm.baskets import distort, published, reconstruction
from ppfm.baskets.accuracy import errors
from ppfm.baskets.privacy import mask_privacy


def bits(baskets):
    return np.array([np.frombuffer(baskets.granule(item).unpack(), bool) for item in baskets.items])


@pytest.fixture(scope="module")
def plain():
    return ppfm.Baskets(np.random.default_rng(0).random((70_001, 20)) < 0.3)


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize(("p", "q"), [(0.5, 0.97), (0.9, 0.9), (0.123, 0.999), (1, 0.6), (0.4, 1)])
def test_flip_rates(plain, p, q, seed):
    before, after = bits(plain), bits(ppfm.distort(plain, p=p, q=q, seed=seed))
    for stayed, rate in [(after[before], p), (~after[~before], q)]:
        assert stats.binomtest(int(stayed.sum()), len(stayed), rate).pvalue > 1e-8


@pytest.mark.parametrize("seed", [None, 0])
def test_noise_is_independent_across_baskets_items_blocks_and_tasks(seed):
    noise = bits(ppfm.distort([[]] * 67_000, p=0.9, q=0.7, items=range(300), seed=seed))
    for one, other in [
        (noise[:, 1:], noise[:, :-1]),
        (noise[:, 64:], noise[:, :-64]),
        (noise[:, 65_536:], noise[:, : 67_000 - 65_536]),
        (noise[1:], noise[:-1]),
        (noise[256:], noise[:44]),
    ]:
        assert (one & other).mean() == pytest.approx(0.09, abs=0.003)


def test_the_estimator_is_unbiased_and_its_interval_covers():
    rows = [[1, 2, 3]] * 900 + [[1, 2]] * 300 + [[2, 3]] * 200 + [[1]] * 100 + [[]] * 500
    baskets = ppfm.Baskets(rows)
    truth = ppfm.mine(baskets, 0.1).supports()
    noisy = (ppfm.distort(baskets, p=0.5, q=0.9, seed=seed) for seed in range(500))
    frames = [ppfm.mine(each, 0.01).to_pandas() for each in noisy]
    for itemset, support in truth.items():
        drawn, _, low, high = np.array(
            [f.to_numpy()[list(f.itemsets).index(itemset)] for f in frames]
        ).T
        assert stats.ttest_1samp(drawn.astype(float), support).pvalue > 1e-3
        assert np.mean((low <= support) & (support <= high)) == pytest.approx(0.95, abs=0.035)


@pytest.mark.parametrize("size", range(1, 7))
def test_every_route_gives_the_same_weights(size):
    noise = ppfm.Distortion(p=0.6, q=0.95)
    weights = reconstruction.closed_form_weights(size, noise)
    assert reconstruction.mask_weights(size, noise) == pytest.approx(weights)
    assert reconstruction.emask_weights(size, noise) == pytest.approx(weights)
    for shown in range(size + 1):  # one basket that shows the first items
        counts = (np.arange(2**size) < 2**shown).astype(int)
        assert reconstruction.subset_sum_estimate(counts, noise) == pytest.approx(weights[shown])


def test_unseeded_noise_cannot_be_replayed_through_global_seeds(plain):
    def draw():
        random.seed(0)
        np.random.seed(0)
        return ppfm.distort(plain, p=0.5, q=0.97)

    first = draw()
    assert first.private
    assert first.granule(0) != draw().granule(0)


def test_a_seed_repeats_marks_the_output_and_is_not_stored(plain, tmp_path):
    seed, noise = 987_654_321_987, ppfm.Distortion(p=0.5, q=0.97)
    noisy = ppfm.distort(plain, p=0.5, q=0.97, seed=seed)
    distort.distort_to_file(plain, tmp_path / "x.ppfm", noise, seed=seed)
    stored = ppfm.read_baskets(tmp_path / "x.ppfm")
    assert np.array_equal(bits(stored), bits(noisy))
    assert not stored.private
    assert "NOT PRIVATE" in repr(stored)
    content = (tmp_path / "x.ppfm").read_bytes()
    assert str(seed).encode() not in content
    assert seed.to_bytes(8, "little") not in content


def test_the_catalogue_does_not_betray_the_first_basket():
    assert ppfm.distort([["z"], ["10", "a"], ["9"]], p=0.5, q=0.97).items == ("9", "10", "a", "z")


def test_a_public_catalogue_is_used_as_given():
    noisy = ppfm.distort([["b"]] * 500, p=1, q=0.8, items=["c", "b", "a"], seed=0)
    assert noisy.items == ("c", "b", "a")
    assert noisy.counts().tolist() == [pytest.approx(100, abs=40), 500, pytest.approx(100, abs=40)]


def test_the_catalogues_spelling_of_a_name_wins():
    assert list(ppfm.distort([["Tea"]], p=1, q=0.9, items=["tea"])) == [("tea",)]
    with pytest.raises(ppfm.InputError, match="another spelling"):
        ppfm.distort([["Tea"], ["tea"]], p=1, q=0.9, items=["tea"])


def test_item_epsilon():
    assert ppfm.distort([[1]], item_epsilon=2).distortion.epsilon == pytest.approx(2)
    assert ppfm.Distortion(p=0.5, q=1).epsilon == math.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": 0.5, "q": 0.5}, "nothing can be recovered"),
        ({"p": 0.03, "q": 0.97}, "nothing can be recovered"),
        ({"p": 0.1, "q": 0.2}, "nothing can be recovered"),
        ({"p": 1, "q": 1}, "nothing is hidden"),
        ({"p": 1, "q": 0.9999999}, "nothing is hidden"),
        ({"item_epsilon": 1, "items": 5}, "as a list"),
        ({"p": 50, "q": 97}, "between 0 and 1"),
        ({"p": math.nan, "q": 0.9}, "between 0 and 1"),
        ({"p": 0.5}, "both p and q"),
        ({"p": 0.5, "q": 0.9, "item_epsilon": 1}, "either"),
        ({"item_epsilon": 0}, "nothing can be recovered"),
        ({"item_epsilon": math.inf}, "nothing is hidden"),
        ({"item_epsilon": 1, "seed": -1}, "whole number"),
        ({"item_epsilon": 1, "items": [2]}, "lacks 1"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.distort([[1]], **options)


def test_distorting_twice_or_past_the_limit_is_refused():
    with pytest.raises(ppfm.InputError, match="already distorted"):
        ppfm.distort(ppfm.distort([[1]], item_epsilon=1), item_epsilon=1)
    with pytest.raises(ppfm.InputError, match="past the limit"):
        ppfm.distort([[]] * 300_000, item_epsilon=1, items=range(300_000))


def test_masks_published_privacy():
    for p, privacy in published.MASK_PRIVACY.items():
        assert int(mask_privacy(0.01, p=p, q=p)) == privacy
    assert mask_privacy([0.1, 0, 1], p=1, q=1) == pytest.approx(0)


def test_masks_published_privacy_on_bms1(real_data):
    baskets = ppfm.read_baskets(real_data / "baskets/bms1.txt")
    for p, privacy in published.MASK_PRIVACY_OF_ONES_ON_BMS1.items():
        measured = mask_privacy(baskets.counts() / len(baskets), p=p, q=p, weight=1)
        assert measured == pytest.approx(privacy, abs=1)


def test_errors_by_size():
    true = ppfm.mine([["a", "b"], ["a", "b"], ["a"], ["a"]], 0.5)
    found = ppfm.mine([["a", "c"], ["a", "d"], ["a", "c"], ["d"]], 0.5)
    table = errors(true, found)[["sigma_plus", "sigma_minus", "rho"]]
    assert table.loc[1].tolist() == [1, 0.5, 0.25]
    assert table.loc[2].tolist() == pytest.approx([1, 1, math.nan], nan_ok=True)
    assert table.loc["all"].tolist() == pytest.approx([1, 2 / 3, 0.25])
