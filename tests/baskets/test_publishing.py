import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppfm
from ppfm.baskets import accuracy, mechanisms
from ppfm_studies.estimation import with_truth
from ppfm_studies.publishing import audited_epsilon, planted_neighbours

SHOP = [["tea", "milk"], ["tea"], ["jam"], []] * 500


def owned(rows, customers):
    baskets = ppfm.Baskets(rows)
    baskets.origin = replace(baskets.origin, customers=np.array(customers, np.int32))
    return baskets


@pytest.fixture(scope="module")
def quest():
    return ppfm.quest("T6I3D20KN150", patterns=200, seed=11)


def test_it_finds_the_frequent_itemsets_with_honest_intervals(quest):
    true = ppfm.mine(quest, 0.01)
    draws = [ppfm.publish(quest, 0.01, seed=seed) for seed in range(3)]
    assert np.mean([accuracy.errors(true, each).identity["all"] for each in draws]) < 0.23
    frames = [with_truth(quest, each) for each in draws]
    assert 0.9 < np.mean([each.truth.between(each.low, each.high).mean() for each in frames]) < 0.99


def test_with_little_noise_it_agrees_with_exact_mining_by_customer(quest):
    baskets = owned(quest, (np.arange(len(quest)) // 3 - 100).clip(min=-1))
    true = ppfm.mine(baskets, 0.04, per="customer")
    found = ppfm.publish(baskets, 0.04, epsilon=100, seed=0)
    assert found.guarantee.unit == found.unit == "customer"
    assert found.baskets == pytest.approx(true.baskets, abs=5)
    errors = accuracy.errors(true, found).loc["all"]
    assert errors.identity < 0.03
    assert errors.rho < 0.02


def test_an_unseeded_run_uses_opendp_and_states_its_guarantee(monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", None)
    found = ppfm.publish(SHOP * 4, 0.15)
    assert set(found.supports()) == set(ppfm.mine(SHOP, 0.15).supports())
    assert found.guarantee == mechanisms.Guarantee(1.0, 1e-6, "basket", private=True)
    assert "Repeated releases" in str(found.guarantee)
    rules = found.rules(0.8)
    assert rules.antecedents.tolist() == [{"milk"}]
    assert {"confidence_low", "chance"} <= {*rules}


@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_a_seeded_run_repeats_and_says_that_it_is_not_private(suffix, tmp_path):
    found = ppfm.publish(SHOP, 0.15, seed=1)
    assert found.supports() == ppfm.publish(SHOP, 0.15, seed=1).supports()
    found.save(tmp_path / f"sets{suffix}")
    found.save_rules(tmp_path / f"rules{suffix}")
    texts = [path.read_text() for path in tmp_path.iterdir()]
    assert all("NOT PRIVATE" in text for text in [*texts, repr(pickle.loads(pickle.dumps(found)))])


@settings(max_examples=12)
@given(
    st.sampled_from([0.3, 1.0, 8.0, 100.0]),
    st.sampled_from([None, 1e-12, 1e-4]),
    st.sampled_from([None, range(9)]),
    st.sampled_from([None, 1, 2]),
    st.lists(st.sets(st.integers(2, 8)), min_size=1, max_size=4),
)
def test_the_budget_spent_never_exceeds_the_guarantee(epsilon, delta, items, max_size, rows):
    """The costs are added up here from the noise that was drawn, apart from the budget's books."""
    rhos, deltas = [], []

    def counting(make):
        def made(scale, *threshold):
            measurement = make(scale, *threshold)

            class Spy:
                def map(self, distance):
                    self.distance = distance
                    return measurement.map(distance)

                def __call__(self, values):
                    rhos.append((np.max(self.distance[1:]) if threshold else self.distance) ** 2)
                    rhos[-1] /= 2 * scale**2
                    deltas.append(measurement.map(self.distance)[1] if threshold else 0)
                    return measurement(values)

            return Spy()

        return made

    for each in 1e-12, delta or 1e-6:
        allowed = mechanisms.rho_for(epsilon, each)
    with pytest.MonkeyPatch.context() as patch:
        for name in "_gaussian", "_threshold":
            patch.setattr(mechanisms, name, counting(getattr(mechanisms, name)))
        options = {"epsilon": epsilon, "delta": delta, "items": items, "max_size": max_size}
        found = ppfm.publish(rows * (4000 // len(rows)), 0.2, **options)
    assert found.guarantee.delta == (delta or 1e-6)
    assert 0 < sum(rhos) <= allowed
    assert sum(deltas) <= found.guarantee.delta / 2


def test_the_audit_finds_no_excess_and_catches_a_version_without_clipping(monkeypatch):
    neighbours = planted_neighbours()
    assert audited_epsilon(*neighbours, epsilon=1.0, runs=30, seed=0) <= 1
    monkeypatch.setattr(mechanisms, "clipped", lambda held, bound: (held > 0) * mechanisms.UNIT)
    assert audited_epsilon(*neighbours, epsilon=1.0, runs=30, seed=0) > 1


def test_one_customers_own_items_are_never_named():
    rows = SHOP + [["secret", "tea"]] * 3000
    baskets = owned(rows, [*range(len(SHOP)), *[len(SHOP)] * 3000])
    assert b"secret" not in pickle.dumps(ppfm.publish(baskets, 0.15))
    assert "secret" in ppfm.publish(rows, 0.15).items


def test_spellings_and_their_order_leave_no_trace():
    def published(tea, seven, **options):
        rows = [[seven, "jam"], [tea, "jam"], ["tea"], [7]] * 500
        found = ppfm.publish(rows[:: options.pop("step", 1)], 0.2, seed=0, **options)
        return repr(found.items), found.supports()

    assert published("Tea", 7.0) == published("tea", 7) == published("TEA", np.int8(7), step=-1)
    catalogue = ["TEA", "7", "unsold"]
    assert published("Tea", 7.0, items=catalogue) == published("tea", 7, items=catalogue)
    assert set(published("Tea", 7, items=catalogue)[1]) == {frozenset(["TEA"]), frozenset(["7"])}


def test_the_result_rests_on_nothing_but_the_noisy_answers(monkeypatch, tmp_path):
    """Other baskets, given the same answers, make the same result to the last byte."""
    answers, add_noise = [], mechanisms.Budget.add_noise

    def record(*arguments):
        answers.append(add_noise(*arguments))
        return answers[-1]

    def replay(*arguments):
        add_noise(*arguments)
        return answers.pop(0)

    pickles = []
    for stand_in, rows in (record, SHOP), (replay, [["Tea", "gin"], ["gin"]] * 9):
        monkeypatch.setattr(mechanisms.Budget, "add_noise", stand_in)
        ppfm.Baskets(rows).save(path := tmp_path / f"{len(rows)}.ppfm")
        found = ppfm.publish(ppfm.read_baskets(path), 0.15, items=["tea", "milk", "jam"], seed=0)
        pickles.append(pickle.dumps(found))
    assert len(found) == 4
    assert pickles[0] == pickles[1]


def test_one_odd_basket_neither_names_the_padding_nor_stops_the_run():
    rows = [["tea", ""], ["tea", "jam"]] * 1000
    for odd in [], [["tea"]], [[b"tea", (1, None)]]:
        assert ppfm.publish(rows + odd, 0.2, seed=0).items == ("jam", "tea")


def test_items_whose_buyers_have_large_baskets_are_named():
    random = np.random.default_rng(5)
    rows = random.random((50_000, 100)) < 0.03
    rows[:, :10] = random.random((len(rows), 1)) < 0.03
    baskets = ppfm.Baskets(rows)
    assert {len(ppfm.publish(baskets, 0.02, max_size=1, seed=at).items) for at in range(4)} == {100}


def test_the_advised_support_allows_for_naming_the_items():
    baskets = ppfm.Baskets(np.random.default_rng(0).random((4000, 600)) < 0.2)
    with pytest.raises(ppfm.InputError, match="too few baskets") as refusal:
        ppfm.publish(baskets, 0.001, seed=0)
    advised = float(re.search(r"support of ([\d.]+),", str(refusal.value))[1])
    at_advised = np.random.default_rng(0).random((4000, 600)) < 0.2
    at_advised[:, :100] = np.random.default_rng(1).random((4000, 100)) < 1.3 * advised
    assert len(ppfm.publish(at_advised, advised, max_size=1, seed=0).items) > 580


def test_a_delta_above_one_in_the_number_of_people_is_warned_of(caplog):
    ppfm.publish(SHOP, 0.15, delta=1e-5, seed=0)
    assert not caplog.text
    ppfm.publish(SHOP, 0.15, delta=1e-3, seed=0)
    assert "may expose" in caplog.text


def test_delta_falls_on_large_data():
    assert ppfm.publish([[1]] * 220_000, 0.5, seed=0).guarantee.delta == 4e-7


def test_too_little_data_is_refused_with_a_support_that_will_do():
    with pytest.raises(ppfm.InputError, match="too few baskets") as refusal:
        ppfm.publish(SHOP, 0.01, seed=0)
    advised = float(re.search(r"support of ([\d.]+),", str(refusal.value))[1])
    assert len(ppfm.publish(SHOP, advised, seed=1)) == 4
    with pytest.raises(ppfm.InputError, match="Collect more data"):
        ppfm.publish(SHOP[:4], 0.5, epsilon=5, seed=4)


def test_items_that_cannot_be_named_are_warned_of(caplog):
    rows = np.random.default_rng(0).random((2000, 600)) < 0.1
    assert len(ppfm.publish(rows, 0.08, max_size=1, seed=0)) < 50
    assert "may be missing" in caplog.text


@pytest.mark.parametrize("rows", [[[]] * 3000, [[at] for at in range(3000)]])
def test_nothing_frequent_gives_an_empty_result(rows, tmp_path):
    found = ppfm.publish(rows, 0.2)
    found.save(tmp_path / "x.csv")
    assert len(found) == len(found.rules()) == len(found.items) == 0


def test_baskets_without_a_customer_are_left_out_and_counted(caplog):
    baskets = owned(SHOP + [["gin"]] * 999, [*range(len(SHOP)), *[-1] * 999])
    assert "gin" not in ppfm.publish(baskets, 0.15, seed=0).items
    assert "999 baskets" in caplog.text
    with pytest.raises(ppfm.InputError, match="too few customers"):
        ppfm.publish(owned(SHOP, [-1] * len(SHOP)), 0.15, seed=0)


def test_names_that_the_data_chose_are_refused_also_from_a_store(tmp_path):
    baskets = ppfm.Baskets(SHOP)
    baskets.origin = replace(baskets.origin, renamed=True)
    baskets.save(tmp_path / "x.ppfm")
    with pytest.raises(ppfm.InputError, match="renamed"):
        ppfm.publish(ppfm.read_baskets(tmp_path / "x.ppfm"), 0.2)


@pytest.mark.parametrize(
    "options",
    [
        *({"epsilon": value} for value in (0, -1, float("inf"), float("nan"), "1", True, None)),
        *({"delta": value} for value in (0, 0.5, float("nan"))),
        *({"items": value} for value in ([], "tea", ["Tea", "tea"])),
        {"min_support": 0},
        {"max_size": 0},
        {"baskets": ppfm.Baskets(SHOP, ppfm.Distortion(p=0.5, q=0.97))},
    ],
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(ppfm.InputError):
        ppfm.publish(**{"baskets": SHOP, "min_support": 0.2} | options)
