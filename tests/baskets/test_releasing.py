import math
import pickle
import random
import shutil
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ppfm
from ppfm.baskets import granules
from ppfm.baskets import releasing as distort
from ppfm.baskets.accuracy import errors
from ppfm.baskets.distortion import Origin, choose_noise, is_named
from ppfm.baskets.privacy import mask_privacy
from ppfm.baskets.reading import spool
from ppfm_studies import published

PAPER = {"p": 0.5, "q": 0.97}
ITEMS = 6000


def bits(baskets):
    return np.array([np.frombuffer(baskets.granule(item).unpack(), bool) for item in baskets.items])


@pytest.fixture(scope="module")
def plain():
    return ppfm.Baskets(np.random.default_rng(0).random((70_001, 20)) < 0.3)


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize(("p", "q"), [(0.5, 0.97), (0.9, 0.9), (0.123, 0.999), (1, 0.6), (0.4, 1)])
def test_flip_rates(p, q, seed):
    same = np.tile(np.arange(20) % 3 == 0, (70_001, 1))
    before, after = same.T, bits(ppfm.distort(same, p=p, q=q, items=range(20), seed=seed))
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
    frames = [ppfm.mine(each, 0.05, estimator="unbiased").to_pandas() for each in noisy]
    every = pd.concat(frames)
    for itemset, support in truth.items():
        drawn, low, high = every.loc[every.itemsets == itemset, ["support", "low", "high"]].values.T
        assert len(drawn) == 500
        assert stats.ttest_1samp(drawn.astype(float), support).pvalue > 1e-3
        assert np.mean((low <= support) & (support <= high)) == pytest.approx(0.95, abs=0.035)


def test_unseeded_noise_cannot_be_replayed_through_global_seeds(plain):
    def draw():
        random.seed(0)
        np.random.seed(0)
        return ppfm.distort(plain, p=0.5, q=0.97)

    first = draw()
    assert first.private
    assert first.granule(0) != draw().granule(0)


def test_a_seed_repeats_marks_the_output_and_is_not_stored(plain, tmp_path):
    seed = 987_654_321_987
    noisy = ppfm.distort(plain, p=0.5, q=0.97, seed=seed)
    distort.distort_to_file(plain, tmp_path / "x.ppfm", **PAPER, seed=seed)
    stored = ppfm.read_baskets(tmp_path / "x.ppfm")
    assert np.array_equal(bits(stored), bits(noisy))
    assert not stored.private
    assert "NOT PRIVATE" in repr(stored)
    content = (tmp_path / "x.ppfm").read_bytes()
    assert str(seed).encode() not in content
    assert seed.to_bytes(8, "little") not in content


def test_the_catalogue_is_sorted_wherever_it_comes_from():
    frame = pd.DataFrame(True, range(99), ["z", "10", "a", "9"])
    for items in (None, frame.columns):
        assert ppfm.distort(frame, p=0.5, q=0.97, items=items).items == ("9", "10", "a", "z")


def test_a_public_catalogue_adds_and_withholds_items(caplog):
    noisy = ppfm.distort([["b", "x"]] * 500, p=1, q=0.8, items=["c", "b", "a"], seed=0)
    assert (noisy.items, noisy.withheld, noisy.origin.floor) == (("a", "b", "c"), 1, 0)
    assert noisy.counts().tolist() == [pytest.approx(100, abs=40), 500, pytest.approx(100, abs=40)]
    assert "Withheld 1 of the 2 items" in caplog.text


def named(buyers, **settings):
    """How many of `ITEMS` items, each in so many of 200 baskets, a release names; and it."""
    held = np.ones((200, ITEMS + 1), bool)
    held[buyers:, :ITEMS] = False
    noisy = ppfm.distort(held, **settings)
    return len(noisy.items) - 1, noisy


@pytest.mark.parametrize("count", [1, 12, 14, 15, 16, 19])
@pytest.mark.parametrize("seed", [None, 0])
def test_an_item_is_named_when_its_count_plus_laplace_noise_reaches_15(count, seed):
    passed, noisy = named(count, **PAPER, seed=seed)
    assert stats.binomtest(passed, ITEMS, stats.laplace.sf(15 - count)).pvalue > 1e-8
    assert noisy.withheld == ITEMS - passed


@pytest.mark.parametrize("settings", [{"item_epsilon": 0.5}, {"item_epsilon": 3}, PAPER])
def test_neighbouring_data_sets_name_an_item_as_the_stated_epsilon_allows(settings):
    """Under the floor the loss is at its worst: all that the bits leave of ε, and no more."""
    release = named(1, seed=0, **settings)[1]
    left = release.guarantee.epsilon - release.distortion.epsilon
    fewer, more = (named(release.origin.floor - gap, seed=gap, **settings)[0] for gap in (1, 0))
    assert math.log(more / fewer) == pytest.approx(left, abs=4 * math.sqrt(1 / fewer + 1 / more))


def chances_of_naming(buyers, floor):
    """Exactly, by a binary search for the highest random word at which each item is named."""
    highest = np.zeros(len(buyers), np.uint64)
    for bit in range(63, 10, -1):
        tried = highest | np.uint64(2**bit)
        highest = np.where(is_named(buyers, floor, lambda _, words=tried: words), tried, highest)
    return highest / 2**64


@given(st.floats(0.01, 14), st.integers(1, 10**5))
def test_item_epsilon_is_the_exact_worst_loss_over_catalogue_and_bit(epsilon, baskets):
    noise, floor = choose_noise(baskets, False, item_epsilon=epsilon)
    stated = Origin(noise, floor=floor).guarantee
    assert stated.epsilon == pytest.approx(epsilon)
    assert noise.epsilon >= epsilon / 2 - 1e-9
    chance = chances_of_naming(np.arange(2 * floor), floor)
    # By buyers, the chances that the item is withheld, shown in one basket, and not shown in it.
    without = np.array([1 - chance, chance * (1 - noise.q), chance * noise.q])[:, :-1]
    having = np.array([1 - chance, chance * noise.p, chance * (1 - noise.p)])[:, 1:]
    for one, other in [(having, without), (without, having)]:
        excess = np.maximum(one - math.exp(epsilon) * other, 0).sum(axis=0)
        assert excess.max() <= 1.01 * stated.delta
    assert np.log(having[1, 1:] / without[1, 1:]).max() == pytest.approx(epsilon)


def test_the_stated_guarantee_is_the_total_and_says_what_it_protects(caplog):
    rows = [["tea"]] * 2000
    assert ppfm.distort(rows, **PAPER).guarantee == pytest.approx((3.8134, 4.1576e-7), rel=1e-4)
    assert ppfm.distort(rows, **PAPER, items=["tea"]).guarantee == pytest.approx((2.81341, 0))
    assert "ε = 0.1 and δ = 4.2e-07 for one item" in repr(ppfm.distort(rows, item_epsilon=0.1))
    assert caplog.text.count("not a whole basket or a customer") == 3
    assert ppfm.Baskets(rows).guarantee is None


def test_releases_of_version_0_2_are_described_with_their_total():
    line = "ppfm1:p=0.5:q=0.97:catalogue=3-80a4a8fb37276fc2:floor=15:[tea]"
    stores = map(ppfm.read_baskets, (Path(__file__).parents[1] / "fixtures").glob("*.ppfm"))
    with_floor = [each for each in [ppfm.Baskets([line]), *stores] if each.origin.floor]
    assert len(with_floor) >= 2
    assert all("ε = 3.81 and δ = 4.2e-07" in each.describe() for each in with_floor)


@pytest.mark.parametrize(("p", "q"), [(1, 0.9), (0.5, 1)])
def test_an_infinite_epsilon_is_not_private(p, q):
    noisy = ppfm.distort([["tea"]], p=p, q=q, items=["tea"])
    assert (noisy.private, "NOT PRIVATE" in noisy.describe()) == (False, True)


def test_the_floor_counts_customers_and_no_release_holds_them(tmp_path, monkeypatch):
    monkeypatch.setattr(granules, "BLOCK_SIZE", 64)
    plain = ppfm.Baskets([["habit"]] * 99 + [["unsigned"]] * 99 + [["tea"]] * 99)
    customers = np.array([0] * 99 + [-1] * 99 + [*range(1, 100)], np.int32)
    known = ppfm.Baskets.over(plain.items, plain.source, Origin(customers=customers))
    assert ppfm.distort(plain, **PAPER).items == ("habit", "tea", "unsigned")
    noisy = ppfm.distort(known, **PAPER)
    distort.distort_to_file(known, path := tmp_path / "x.ppfm", **PAPER)
    for release in (noisy, pickle.loads(pickle.dumps(noisy)), ppfm.read_baskets(path)):
        assert (release.items, release.origin.customers) == (("tea",), None)


def test_names_that_the_data_chose_are_refused():
    frame = pd.DataFrame({"basket": range(99), "item": "A1", "name": "tea"})
    with pytest.raises(ppfm.InputError, match="label="):
        ppfm.distort(ppfm.read_baskets(frame, basket="basket", item="item", label="name"), **PAPER)


def test_the_purchase_that_tips_a_spelling_does_not_show(tmp_path):
    for tipping in ("Tea", "tea"):
        (tmp_path / "x.csv").write_text("Tea,jam\ntea\n" * 50 + f"{tipping}\n")
        plain = ppfm.read_baskets(tmp_path / "x.csv", layout="ragged")
        assert tipping in plain.items
        assert ppfm.distort(plain, **PAPER).items == ("jam", "tea")


@pytest.mark.parametrize("first", [7.0, np.int8(7), 7])
def test_the_purchase_that_tips_a_numbers_type_does_not_show(first):
    rows = [[first, (first, "a")]] + [[7, (7, "a")]] * 99
    assert repr(ppfm.distort(rows, **PAPER).items) == "(7, (7, 'a'))"
    assert ppfm.distort(rows, **PAPER, items=["7", "(7, 'a')"]).withheld == 0


def test_a_catalogue_with_two_spellings_is_refused_since_one_purchase_picks_between_them():
    with pytest.raises(ppfm.InputError, match="twice"):
        ppfm.distort([["Tea"]], **PAPER, items=["Tea", "tea"])


@pytest.mark.parametrize("name", ["x.ppfm", "x.txt"])
def test_a_release_is_the_same_whatever_was_withheld_and_wherever_it_came_from(name, tmp_path):
    made = []
    for folder, secrets in [("first", ["zinc"]), ("second", ["zinc", "zip", "zoo"])]:
        (here := tmp_path / folder).mkdir()
        ppfm.Baskets([["tea"]] * 99 + [secrets]).save(here / "plain.ppfm")
        plain = ppfm.read_baskets(here / "plain.ppfm")
        noisy = ppfm.distort(plain, p=0.5, q=0.97, seed=0)
        assert (noisy.items, noisy.withheld, noisy.origin.floor) == (("tea",), len(secrets), 15)
        distort.distort_to_file(plain, here / name, **PAPER, seed=0)
        stored = ppfm.read_baskets(here / name)
        assert (stored.withheld, stored.origin.floor, list(stored)) == (None, 15, list(noisy))
        made.append(((here / name).read_bytes(), pickle.dumps(noisy)))
    assert made[0] == made[1]


@pytest.fixture
def no_noise(monkeypatch):
    monkeypatch.setattr(distort, "randomise", lambda *_: None)


def numbered(count):
    """Baskets that spell their place in binary."""
    return ppfm.Baskets(np.arange(count)[:, None] >> np.arange(12) & 1)


def places(noisy):
    return np.array([sum(2**item for item in basket) for basket in noisy])


@pytest.mark.parametrize("is_stored", [False, True])
def test_distort_shuffles_across_all_blocks(is_stored, no_noise, monkeypatch, tmp_path):
    monkeypatch.setattr(granules, "BLOCK_SIZE", 64)
    numbered(4000).save(tmp_path / "x.ppfm")
    plain = ppfm.read_baskets(tmp_path / "x.ppfm") if is_stored else numbered(4000)
    order = places(ppfm.distort(plain, p=1, q=0.999, seed=0))
    assert sorted(order) == list(range(4000))
    assert abs(stats.spearmanr(order, range(4000)).statistic) < 0.06


@pytest.mark.parametrize("count", [65, 16 * 64 + 1, 4000])
def test_streamed_rows_are_shuffled_in_runs_and_the_last_is_not_left_alone(
    count, no_noise, monkeypatch, tmp_path
):
    monkeypatch.setattr(granules, "BLOCK_SIZE", 64)
    orders = []
    for seed in range(5):
        settings = {"p": 1, "q": 0.999, "items": range(12), "seed": seed}
        distort.distort_to_file(numbered(count), tmp_path / f"{seed}.ppfm", **settings)
        orders.append(places(ppfm.read_baskets(tmp_path / f"{seed}.ppfm")))
    orders = np.array(orders)
    assert (np.sort(orders) == np.arange(count)).all()
    assert np.abs(orders - np.arange(count)).mean() > min(count, 512) / 4
    assert len(set(orders[:, -1])) > 2


def test_the_order_does_not_tell_whether_the_purchases_fitted_in_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(granules, "BLOCK_SIZE", 64)
    (tmp_path / "x.csv").write_text("tea,jam\n" * 1000 + "milk\n" * 1000)
    made = {}
    for room in (spool.MAX_BYTES_IN_MEMORY, 1000):
        monkeypatch.setattr(spool, "MAX_BYTES_IN_MEMORY", room)
        plain = ppfm.read_baskets(tmp_path / "x.csv", layout="ragged")
        distort.distort_to_file(plain, tmp_path / "x.txt", **PAPER, seed=0)
        noisy = ppfm.distort(plain, **PAPER, seed=0)
        made[plain.source.on_disk] = (tmp_path / "x.txt").read_text(), pickle.dumps(noisy)
    assert made[True] == made[False]


def test_every_order_is_as_likely():
    source = ppfm.Baskets([[0], [1], [2]]).source
    orders = Counter(tuple(next(distort.shuffled(source, 1, 64, None)).codes) for _ in range(1200))
    assert len(orders) == 6
    assert stats.chisquare(list(orders.values())).pvalue > 1e-8


def test_a_wide_catalogue_gets_shorter_blocks_and_the_same_baskets(no_noise, monkeypatch, tmp_path):
    monkeypatch.setattr(distort, "_MAX_BYTES_A_BLOCK", 1000)
    ppfm.distort(numbered(4000), p=1, q=0.999, seed=0).save(tmp_path / "x.ppfm")
    stored = ppfm.read_baskets(tmp_path / "x.ppfm")
    assert stored.source.block_size == 512
    assert sorted(places(stored)) == list(range(4000))
    assert len(ppfm.mine(stored, 0.2, estimator="unbiased")) == 12 + 66


@pytest.mark.parametrize("name", ["x.ppfm", "x.txt"])
def test_a_release_too_large_for_the_disk_is_refused_first(name, plain, monkeypatch, tmp_path):
    path = tmp_path / name
    distort.distort_to_file(plain, path, **PAPER)
    before = path.read_bytes()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Mock(free=int(0.97 * len(before))))
    with pytest.raises(ppfm.InputError, match="Limit the catalogue"):
        distort.distort_to_file(plain, path, **PAPER)
    assert path.read_bytes() == before
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Mock(free=int(1.03 * len(before))))
    distort.distort_to_file(plain, path, **PAPER)
    assert path.read_bytes() != before


def test_the_catalogues_spelling_of_a_name_wins():
    assert list(ppfm.distort([["Tea"]], p=1, q=0.9, items=["tea"])) == [("tea",)]
    assert list(ppfm.distort([["7"]], p=1, q=0.9, items=[7])) == [(7,)]
    both = ppfm.distort([["Tea"], ["tea", "TEA"]], p=1, q=0.9, items=["tea"])
    assert list(both) == [("tea",), ("tea",)]


def test_item_epsilon():
    assert ppfm.distort([[1]], item_epsilon=2, items=[1]).distortion.epsilon == pytest.approx(2)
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
        ({"p": 50, "q": 97}, "from 0 to 1"),
        ({"p": math.nan, "q": 0.9}, "from 0 to 1"),
        ({"p": 0.5}, "both p and q"),
        ({"p": 0.5, "q": 0.9, "item_epsilon": 1}, "either"),
        ({"item_epsilon": 0}, "nothing can be recovered"),
        ({"item_epsilon": math.inf}, "nothing is hidden"),
        ({"item_epsilon": 1, "seed": -1}, "whole number"),
        ({"item_epsilon": 1, "items": [2]}, "lacks every item"),
        ({"item_epsilon": 1, "items": []}, "catalogue is empty"),
        ({"item_epsilon": 1, "seed": 0}, "No item has enough buyers"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.distort([[1]], **options)


def test_distorting_twice_or_past_the_limit_is_refused():
    with pytest.raises(ppfm.InputError, match="already distorted"):
        ppfm.distort(ppfm.distort([[1]] * 999, item_epsilon=1), item_epsilon=1)
    with pytest.raises(ppfm.InputError, match="past the limit"):
        ppfm.distort(np.zeros((3_000_000, 1), bool), item_epsilon=1, items=range(25_000))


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
