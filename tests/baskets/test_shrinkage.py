import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppfm
from ppfm.baskets import reconstruction, shrinkage
from ppfm.baskets.accuracy import errors
from ppfm.baskets.prior import shrink_counts
from ppfm_studies.estimation import with_truth


def independent_items(baskets, items, rate, seed, bundle=1):
    """Each item is bought with chance `rate` on its own, but the first `bundle` go together."""
    matrix = np.random.default_rng(seed).random((baskets, items)) < rate
    matrix[:, :bundle] = matrix[:, :1]
    return ppfm.Baskets(matrix)


def trials(plain, support, p, q, seeds=range(5)):
    """The ratio of identity errors, and every itemset that shrinkage reported, with the truth."""
    true, wrong, frames = ppfm.mine(plain, support), np.zeros(2), []
    for seed in seeds:
        noisy = ppfm.distort(plain, p=p, q=q, items=plain.items, seed=seed)
        both = ppfm.mine(noisy, support), ppfm.mine(noisy, support, estimator="unbiased")
        wrong += [errors(true, found).identity["all"] for found in both]
        frames.append(with_truth(plain, both[0]))
    return wrong[0] / max(wrong[1], 1e-9), pd.concat(frames)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    st.lists(st.lists(st.integers(0, 5), max_size=7), min_size=1, max_size=12),
    st.sampled_from([1, 10, 300]),
    st.sampled_from([(0.5, 0.97), (0.6, 0.6), (0.99, 0.999), (0.5, 1), (1, 0.8), (0.05, 0.999)]),
    st.sampled_from([0.01, 0.2, 0.6]),
)
def test_any_rows_give_supports_that_could_be_true(rows, repeats, chances, support):
    noisy = ppfm.Baskets(rows * repeats, ppfm.Distortion(p=chances[0], q=chances[1]))
    support = max(support, noisy.distortion.standard_error(len(noisy)) + 1e-9)
    if support > 1:
        with pytest.raises(ppfm.InputError, match="more baskets"):
            ppfm.mine(noisy, 1)
        return
    found = ppfm.mine(noisy, support)
    frame, supports = found.to_pandas(), found.supports()
    assert frame.eval("0 <= low <= support <= high <= 1").all()
    # A count is whole, so an estimate half a basket below the least frequent count is a toss-up.
    least = next(count for count in range(len(noisy) + 1) if count / len(noisy) >= support)
    margin = frame.support * len(noisy) - (least - 0.5)
    assert (margin * (frame.chance - 0.5) >= 0).all()
    assert (frame.chance[frame.low * len(noisy) > least] > 0.97).all()
    for itemset, own in supports.items():
        assert all(own <= supports[itemset - {item}] for item in itemset if len(itemset) > 1)
    rules = found.rules(0.3)
    assert rules.eval("0 <= confidence_low <= confidence <= confidence_high <= 1").all()
    assert rules.eval("0 <= lift_low <= lift <= lift_high and 0 <= chance <= 1").all()


@pytest.mark.parametrize(("p", "q"), [(0.5, 0.97), (0.85, 0.85), (0.3, 0.99)])
def test_it_errs_less_than_the_unbiased_estimator_and_knows_how_much(p, q):
    ratio, found = trials(ppfm.quest("T8I3D20KN150", patterns=300), 0.01, p, q)
    assert ratio < 0.9
    assert 0.9 <= found.eval("low <= truth <= high").mean() <= 0.99
    assert (1 - found.chance).sum() == pytest.approx((found.truth < 0.01).sum(), rel=0.3)


def test_a_long_pattern_at_the_threshold_survives_an_unlucky_pair():
    ratio, _ = trials(ppfm.quest("T10I4D30KN300", patterns=1000), 0.01, 0.9, 0.9, range(8))
    assert ratio < 0.95


def test_clear_evidence_overrules_the_prior():
    """Among independent items, two rare ones always go together and two common ones never do."""
    random = np.random.default_rng(0)
    matrix = random.random((200_000, 40)) < 0.1
    matrix[:, 0] = matrix[:, 1] = random.random(len(matrix)) < 0.005
    matrix[:, 3] &= ~matrix[:, 2]
    plain = ppfm.Baskets(matrix)
    found = ppfm.mine(ppfm.distort(plain, p=0.95, q=0.99, seed=0), 0.004).supports()
    true, rare = ppfm.mine(plain, 0.004).supports(), frozenset({0, 1})
    assert found == pytest.approx(true, rel=0.1)
    assert found[rare] == pytest.approx(true[rare], rel=0.04)


@pytest.mark.parametrize(("p", "q"), [(0.5, 0.97), (0.9, 0.9)])
def test_intervals_cover_items_that_are_always_bought_together(p, q):
    _, found = trials(
        independent_items(50_000, 100, 0.03, seed=1, bundle=10), 0.02, p, q, range(10)
    )
    bundled = found[found.itemsets.map(len) > 1]
    assert bundled.eval("low <= truth <= high").mean() >= 0.9
    assert bundled.eval("support / truth").mean() == pytest.approx(1, abs=0.05)


def test_the_top_of_independent_items_is_known_to_be_mostly_luck():
    plain = independent_items(20_000, 40, 0.2, seed=1)
    true = ppfm.mine(plain, top=100).supports()
    runs = [ppfm.mine(ppfm.distort(plain, p=0.5, q=0.97, seed=s), top=100) for s in range(10)]
    found = pd.concat([with_truth(plain, run) for run in runs])
    false = sum(itemset not in true for itemset in found.itemsets)
    assert sum(run.expected_false for run in runs) == pytest.approx(false, rel=0.15)
    assert 0.9 <= found.eval("low <= truth <= high").mean() <= 0.99


def test_top_gives_the_head_of_a_threshold_run():
    noisy = ppfm.distort(ppfm.quest("T8I3D20KN50", patterns=40), p=0.9, q=0.97, seed=0)
    top, every = ppfm.mine(noisy, top=60), ppfm.mine(noisy, 0.02).supports()
    assert len(top) == 60
    assert len(top.supports().keys() & list(every)[:60]) >= 58
    chances = top.to_pandas().chance
    assert chances.iloc[0] > 0.999
    assert 0.3 < chances.iloc[-1] < 0.7


@pytest.mark.parametrize("top", [1, 2, 3])
def test_a_clear_lead_leaves_no_doubt_about_the_top(top):
    rows = [["a"]] * 4000 + [["a", "b"]] * 2000 + [["b"]] * 2000 + [["c"]] * 500
    found = ppfm.mine(ppfm.distort(rows, p=0.8, q=0.97, seed=0), top=top)
    assert found.expected_false < 0.01


def test_a_level_too_large_to_estimate_is_refused(monkeypatch):
    monkeypatch.setattr("ppfm.baskets.mining.MAX_ITEMSETS", 0)
    noisy = ppfm.distort([range(30)] * 500, p=0.9, q=0.9, seed=0)
    with pytest.raises(ppfm.InputError, match=r"434 likely itemsets of size 2.*max_itemsets"):
        ppfm.mine(noisy, 0.5, max_size=2, max_itemsets=4 * 434)
    assert len(ppfm.mine(noisy, 0.5, max_size=2, max_itemsets=4 * 435)) == 30 + 435


def test_the_observed_confidence_has_the_mean_and_variance_that_it_claims():
    random, noise = np.random.default_rng(0), ppfm.Distortion(p=0.6, q=0.9)
    plain = random.random((4000, 3)) < np.where(random.random((4000, 1)) < 0.3, 0.9, 0.2)
    shown = random.random((2000, *plain.shape)) < np.where(plain, noise.p, 1 - noise.q)
    pair, triple = (
        np.array([np.bincount(copy[:, :size].sum(1), minlength=size + 1) for copy in shown])
        for size in (2, 3)
    )
    rows, prefix = np.arange(len(shown)), plain[:, :2].all(1).sum()
    weights = reconstruction.closed_form_weights(2, noise)
    counts = np.full(len(rows), float(prefix))
    raw = reconstruction.unbiased(noise)(triple, np.zeros((len(rows), 3)), None)
    seen = shrinkage._observe(raw[:3], (counts, 0 * counts, pair), rows, weights, noise.p, noise.q)
    assert seen["confidence"].mean() == pytest.approx(plain.all(1).sum() / prefix, abs=0.005)
    assert seen["variance"].mean() == pytest.approx(seen["confidence"].var(), rel=0.1)
    assert abs(np.corrcoef(seen["confidence"], pair @ weights)[0, 1]) < 0.1


@given(st.integers(0, 3000), st.floats(0, 1))
def test_the_sample_stands_for_every_candidate_and_no_likely_one_is_lost(count, share):
    is_likely = np.random.default_rng(0).random(count) < share
    rows, weights = shrinkage._sample(is_likely)
    assert set(np.flatnonzero(is_likely)) <= set(rows)
    assert weights[is_likely[rows]].sum() == pytest.approx(is_likely.sum())
    assert weights.sum() == pytest.approx(count)


@pytest.mark.parametrize("is_predicted", [True, False])
def test_counts_with_normal_noise_are_shrunk_almost_as_the_true_prior_would(is_predicted):
    random = np.random.default_rng(0)
    predicted = random.uniform(300, 900, 4000) if is_predicted else None
    centres = 1.2 * predicted if is_predicted else np.full(4000, 600)
    true = random.normal(centres, 0.15 * centres)
    means, variances = shrink_counts(random.normal(true, 80), 80.0**2, 20_000, predicted)
    best = np.sqrt(np.mean(1 / ((0.15 * centres) ** -2 + 80**-2)))  # with the true, normal prior
    assert np.sqrt(np.mean((means - true) ** 2)) < 1.1 * best
    assert 0.92 < np.mean(abs(means - true) < 1.96 * np.sqrt(variances)) < 0.98


def test_real_data_at_the_papers_setting(real_data):
    sets = {"retail.dat": 0.005, "groceries.csv": 0.01, "bms1.txt": 0.0025, "T10I4D100K.dat": 0.005}
    ratios = []
    for name, support in sets.items():
        ratio, found = trials(ppfm.read_baskets(real_data / "baskets" / name), support, 0.5, 0.97)
        assert 0.9 <= found.eval("low <= truth <= high").mean() <= 0.99
        ratios.append(ratio)
    assert np.mean(ratios) <= 0.65
    assert max(ratios) <= 1
