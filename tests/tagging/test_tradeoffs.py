import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protections.base import Draft
from ppfm.tagging.protections.ctupps import CTUPPS
from ppfm.tagging.protections.rivals import Suppression
from ppfm_studies import class_study, tradeoffs


@pytest.fixture(scope="module")
def experiment():
    return tradeoffs.Experiment(generate_tags("delicious", 40), "overlap", 0, targets=8)


def test_no_protection_costs_nothing(experiment):
    means = pd.DataFrame(experiment.measure(experiment.protect(None))).mean(numeric_only=True)
    assert means[["precision", "recall", "STBUI top", "changed"]].tolist() == [1, 1, 1, 0]


def test_deleting_is_counted_and_shortens_the_lists(experiment):
    draft = experiment.protect(Suppression(sigma=0.9))
    means = pd.DataFrame(experiment.measure(draft, retrain="disjoint")).mean(numeric_only=True)
    assert means["changed"] == pytest.approx(1 - len(draft.rows) / len(experiment.test.released))
    assert means["recall"] < means["precision"] < 1


def test_a_target_who_was_withheld_is_not_found(experiment):
    rows = experiment.test.released.to_pandas()
    measured = pd.DataFrame(
        experiment.measure(Draft(rows[~rows["user"].isin(experiment.test.truth)]))
    )
    assert not measured.filter(regex="top|within").any(axis=None)


def test_a_blurred_resource_is_asked_for_by_its_published_name(experiment):
    rows = experiment.test.released.to_pandas()
    draft = Draft(rows, resources="renamed " + rows["resource"])
    assert pd.DataFrame(experiment.measure(draft))[["precision", "recall"]].min(axis=None) == 1


def test_the_context_attacker_reads_no_tags(experiment):
    rows = experiment.test.released.to_pandas()
    plain, garbled = (
        pd.DataFrame(experiment.measure(Draft(each))) for each in (rows, rows.assign(tag="zzqx"))
    )
    assert garbled["context top"].equals(plain["context top"])
    assert garbled["context top"].mean() > 0.9 > garbled["feature top"].mean()


def test_the_attacker_on_tags_reads_nothing_else(experiment):
    rows = experiment.test.released.to_pandas()
    moved = rows.assign(resource=rows["resource"] + "x", time=rows["time"].iloc[0])
    plain, blurred, garbled = (
        pd.DataFrame(experiment.measure(Draft(each)))
        for each in (rows, moved, rows.assign(tag=rows["tag"].to_numpy()[::-1]))
    )
    assert set(experiment.attackers[0].on_tags.weights.index) == {"emotion", "classes", "trees"}
    assert blurred.filter(like="tags").equals(plain.filter(like="tags"))
    assert plain["tags top"].mean() > 0.9 > garbled["tags top"].mean()


def test_a_shared_account_is_a_hit_for_each_of_its_people(experiment):
    rows = experiment.test.released.to_pandas()
    alone, pooled = (
        pd.DataFrame(experiment.measure(Draft(rows, groups=groups)))
        for groups in (rows["user"].to_numpy(), pd.factorize(rows["user"])[0] % 3)
    )
    assert alone[["precision", "SSIB top"]].min(axis=None) == 1
    assert pooled.filter(like="top").min(axis=None) == 1  # three guesses, and three accounts


def test_each_draw_trains_anew_without_the_targets(experiment, monkeypatch):
    trainings = []
    attackers = tradeoffs.Attackers
    monkeypatch.setattr(
        tradeoffs, "Attackers", lambda t, *f: trainings.append(t) or attackers(t, *f)
    )
    again = tradeoffs.Experiment(generate_tags("delicious", 40), "overlap", 0, 2, targets=8)
    targets = set(again.test.origin[again.test.truth])
    assert all(set(each.origin) == set(again.test.origin) - targets for each in trainings)
    assert again.attackers[0].radii != again.attackers[1].radii
    first, both = (pd.DataFrame(each.measure(each.protect(None))) for each in (experiment, again))
    assert both["draw"].tolist() == [1] * 8 + [2] * 8
    assert both.head(8).equals(first)


def test_a_fall_is_paired_by_target():
    hits = {"a": [0.9, 0.3, 0.6], "b": [0.7, 0.2, 0.3]}
    rows = [(0, n, "x", at, hit) for at in hits for n, hit in enumerate(hits[at])]
    results = pd.DataFrame(rows, columns=["draw", "target", "line", "strength", "hit"])
    found = tradeoffs.fall(
        results.assign(site="s", changed=0), "hit", ("x", "a"), ("x", "b"), "site"
    )
    expected = stats.ttest_rel(hits["a"], hits["b"]).confidence_interval()
    assert found.loc["s"].tolist() == pytest.approx([0.2, *expected, 0.6, 0.4, 0, 0])


def test_hit_rates_get_a_binomial_interval():
    results = pd.DataFrame(
        {"x": 0, "A top": 1.0, "B top": [1, 0] * 10, "precision": 1, "recall": 1}
    )
    summary = tradeoffs.summarise(results, ["x"]).set_index("measure")[["low", "high"]]
    for measure, hits in (("A top", 20), ("B top", 10)):
        expected = stats.binomtest(hits, 20).proportion_ci(method="exact")
        assert summary.loc[measure].tolist() == pytest.approx(expected, abs=1e-4)


def test_methods_are_compared_along_their_best_line():
    points = [
        ("none", "none", 1.0, 1.0),
        ("a, steep", "1", 0.0, 0.0),
        ("a, flat", "300", 0.8, 1.0),
        ("a, flat", "10", 0.4, 0.8),
        ("b", "1", 0.5, 0.6),
    ]
    results = pd.DataFrame(points, columns=["line", "strength", "hit", "kept"])
    equal = tradeoffs.at_equal_hits(results.assign(draw=0, target=0), "hit", "kept", [0.6, 0.2])
    expected = np.array([[0.9, 0.68], [0.2, np.nan]])
    assert equal.xs(0, level="resample").to_numpy() == pytest.approx(expected, nan_ok=True)
    lead = tradeoffs.leads(equal, "a", ["b"])
    assert lead["value"].tolist() == pytest.approx([0.22, 0.2])
    assert tradeoffs.leads_in_words(lead, "a") == (
        "a's lead over b is +22 to +22 percentage points. In 1 of 2 cases, the rival cannot hide "
        "enough people."
    )


def test_the_study_sees_no_change_when_no_edit_is_allowed(experiment):
    found = class_study.study(experiment.test, CTUPPS(alpha=0, members=5, feature="classes"), 0)
    assert found["added"] == found["deleted"] == found["users edited"] == 0
    assert found["hits at d"] == found["hits at d, before"] > 0
    assert found["hits at own d"] == found["hits at own d, before"] > 0
    assert found["Top-K hits"] == 1


def test_algorithm_2_never_beats_the_optimum():
    cases = pd.DataFrame(class_study.against_the_optimum(20, seed=0)).query("arrived")
    assert (cases["edits"] >= cases["fewest"]).all()
    assert (cases["edits"] == cases["fewest"]).any()
