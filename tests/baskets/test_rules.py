import json

import numpy as np
import oracles
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlxtend.frequent_patterns import association_rules
from scipy.stats import fisher_exact

import ppfm
from ppfm_studies.estimation import rule_errors

some_rows = st.lists(st.lists(st.integers(0, 4), max_size=6), min_size=1, max_size=20)


def by_rule(frame):
    return frame.set_index(
        [frame.antecedents.map(sorted).map(str), frame.consequents.map(sorted).map(str)]
    ).sort_index()


@given(some_rows, st.sampled_from([0, 0.3, 0.6, 2 / 3, 1]), st.sampled_from([None, 12]))
def test_rules_are_every_split_that_is_confident_enough(rows, least, top):
    found = ppfm.mine(rows, top=top) if top else ppfm.mine(rows, min_count=2)
    expected = {
        (given, whole - given): oracles.count(rows, whole) / oracles.count(rows, given)
        for whole in found.supports()
        for given in oracles.subsets(whole)[1:-1]
    }
    frame = found.rules(least)
    rules = dict(
        zip(zip(frame.antecedents, frame.consequents, strict=True), frame.confidence, strict=True)
    )
    assert rules == {rule: value for rule, value in expected.items() if value >= least}
    assert len(frame) == len(rules)
    assert frame.confidence.is_monotonic_decreasing


@pytest.mark.filterwarnings("ignore:invalid value")  # mlxtend's, for an item in every basket
@pytest.mark.parametrize("estimator", [None, "shrinkage", "unbiased"])
def test_columns_and_values_equal_mlxtends(estimator, monkeypatch):
    monkeypatch.setattr("ppfm.baskets.rules._CHUNK", 50)
    baskets = [(*row, -1) for row in ppfm.quest("T6I3D800N20", patterns=10)]
    if estimator:  # unbiased counts can exceed their subsets', and confidences 1
        baskets = ppfm.distort(baskets, p=0.7, q=0.9, seed=0)
    found = ppfm.mine(baskets, 0.12, estimator=estimator or "shrinkage")
    theirs = association_rules(found.to_pandas(), min_threshold=0.7123)
    ours = found.rules(0.7123)
    assert len(ours) > 100
    assert estimator or (list(ours) == [*theirs, "count"] and ours.confidence.max() == 1)
    pd.testing.assert_frame_equal(by_rule(ours[list(theirs)]), by_rule(theirs), atol=1e-9)


def test_groceries_has_fifteen_rules_and_shrinkage_invents_few_more(real_data):
    plain = ppfm.read_baskets(real_data / "baskets/groceries.csv")
    true = ppfm.mine(plain, 0.01).rules(0.5)
    assert len(true) == 15
    copies = [ppfm.distort(plain, p=0.5, q=0.97, items=plain.items, seed=s) for s in range(10)]
    scores = {
        estimator: pd.DataFrame(
            rule_errors(plain, true, ppfm.mine(each, 0.01, estimator=estimator).rules(0.5))
            for each in copies
        ).mean()
        for estimator in ("shrinkage", "unbiased")
    }
    assert scores["shrinkage"].reported < 30 < 90 < scores["unbiased"].reported
    assert scores["shrinkage"].precision > 3 * scores["unbiased"].precision
    assert scores["shrinkage"][["confidence_covered", "lift_covered"]].min() > 0.9


@pytest.mark.parametrize("estimator", ["shrinkage", "unbiased"])
def test_intervals_hold_where_rare_items_go_together(estimator):
    """Most of a rare antecedent's error is from false purchases, which its rule does not share."""
    random = np.random.default_rng(0)
    matrix = random.random((60_000, 80)) < 0.01
    matrix[:, 40:] |= matrix[:, :40] & (random.random((60_000, 40)) < random.uniform(0.4, 0.8, 40))
    plain = ppfm.Baskets(matrix)
    true = ppfm.mine(plain, 0.003).rules(0.2)
    copies = (ppfm.distort(plain, p=0.9, q=0.95, seed=seed) for seed in range(5))
    scores = pd.DataFrame(
        rule_errors(plain, true, ppfm.mine(each, 0.003, estimator=estimator).rules(0.2))
        for each in copies
    ).mean()
    assert scores[["confidence_covered", "lift_covered"]].between(0.9, 0.995).all()


@pytest.mark.parametrize("least", [-0.1, 50, float("nan"), "0.5", True])
def test_a_bad_confidence_is_refused(least):
    with pytest.raises(ppfm.InputError, match="from 0 to 1"):
        ppfm.mine([[1, 2]], 1).rules(least)


def test_too_many_rules_are_refused():
    found, rules = ppfm.mine([range(6)], 1), 3**6 - 2 * 2**6 + 1
    assert len(found.rules(max_rules=rules)) == rules
    with pytest.raises(ppfm.InputError, match="max_rules"):
        found.rules(max_rules=rules - 1)


def pairs(frame):
    return set(zip(frame.antecedents, frame.consequents, strict=True))


some_items = st.none() | st.sets(st.integers(0, 4), min_size=1, max_size=2)


@given(some_rows, some_items, some_items, some_items, st.sampled_from([0, 1, 1.21]))
def test_choosing_rules_equals_filtering_them_afterwards(rows, left, right, anywhere, min_lift):
    found = ppfm.mine([*rows, range(5)], min_count=1)
    every = found.rules(0.3)
    expected = {
        (given, then)
        for given, then in pairs(every[every.lift.round(9) >= min_lift])
        if given & (left or given)
        and then & (right or then)
        and (given | then) & (anywhere or then)
    }
    options = {"left": left, "right": right, "anywhere": anywhere, "min_lift": min_lift}
    assert pairs(found.rules(0.3, max_rules=max(len(expected), 1), **options)) == expected


@given(some_rows, st.sampled_from([0, 0.5, 1]))
def test_a_rule_is_redundant_if_a_more_general_one_is_as_confident(rows, least):
    found = ppfm.mine([*rows, range(5)], min_count=1)
    every = list(found.rules(least).itertuples())
    expected = {
        (rule.antecedents, rule.consequents)
        for rule in every
        if not any(
            other.consequents == rule.consequents
            and other.antecedents < rule.antecedents
            and other.confidence >= rule.confidence
            for other in every
        )
    }
    assert pairs(found.rules(least, drop_redundant=True)) == expected


def test_p_values_are_fishers_and_no_filter_changes_their_correction():
    found = ppfm.mine(ppfm.quest("T4I3D300N12", patterns=6), 0.1)
    every = found.rules(0, p_values=True, sort_by="p_value")
    assert every.p_value.is_monotonic_increasing
    assert every.p_adjusted.tolist() == pytest.approx((every.p_value * len(every)).clip(upper=1))
    for _, rule in every.iloc[::7].iterrows():
        both = rule["count"]
        given, then = (
            round(300 * rule[f"{side} support"]) for side in ("antecedent", "consequent")
        )
        table = [[both, given - both], [then - both, 300 - given - then + both]]
        assert rule.p_value == pytest.approx(fisher_exact(table, alternative="greater").pvalue)
    assert set(found.rules(0.8, p_values=True).p_adjusted) < set(every.p_adjusted)


def test_items_are_found_as_people_type_them_and_a_misspelt_one_is_refused():
    found = ppfm.mine([["Tea", 7, ("a", "b")]], 1)
    for typed, item in [("tea", "Tea"), ("7", 7), (("a", "b"), ("a", "b"))]:
        assert pairs(found.rules(right=typed)) == pairs(found.rules(right=[item])) != set()
    with pytest.raises(ppfm.InputError, match="'tee' is not among"):
        found.rules(left="tee")


def test_a_tuple_is_one_item_or_several_beside_numpy_integers():
    found = ppfm.mine([[np.int64(7), ("a", 2), "b"]] * 2, min_count=2)
    for right, named in ((("a", 2), [("a", 2)]), ((7, "b"), [7, "b"])):
        expected = [side for side in found.rules()["consequents"] if side & set(named)]
        assert set(found.rules(right=right)["consequents"]) == set(expected) != set()


def test_json_keeps_a_whole_number_of_any_size(tmp_path):
    ppfm.mine([[2**70, 1]] * 2, min_count=2).save_rules(tmp_path / "x.json")
    rules = json.loads((tmp_path / "x.json").read_text())
    assert sorted(rule["consequents"] for rule in rules) == [[1], [2**70]]
