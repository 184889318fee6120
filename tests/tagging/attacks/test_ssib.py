import math
from collections import Counter

import numpy as np
import pytest

import ppfm
from ppfm.tagging.attacks.base import reciprocal_rank, top_k_hits
from ppfm.tagging.attacks.ssib import SSIB, Parameters
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protocol import draw, restrict


def bags(tags):
    return [Counter(rows) for _, rows in tags.to_pandas().groupby("user", sort=False)["tag"]]


def idf(tag, site):
    having = sum(tag in bag for bag in site)
    return math.log(1 + (len(site) - having + 0.5) / (having + 0.5))


@pytest.mark.parametrize(
    "parameters",
    [Parameters(), Parameters(4, 1, 0, 1), Parameters(cosine=True), Parameters(dice=True)],
)
def test_scores_equal_the_formula(parameters):
    k1, b, k3, power, cosine, dice = parameters
    trial = draw(generate_tags("flickr", 12), targets=3, seed=0).test
    known, released = bags(trial.known), bags(trial.released)
    average = np.mean([bag.total() for bag in released])

    def weights(bag):
        damping = k1 * (1 - b + b * bag.total() / average)
        return {t: math.sqrt(idf(t, released)) * n / (n + damping) for t, n in bag.items()}

    def score(query, bag):
        if dice:
            q, d = weights(query), weights(bag)
            squares = sum(w * w for w in [*q.values(), *d.values()])
            return 2 * sum(q[t] * d.get(t, 0) for t in q) / squares
        q = {t: n / (n + k3) * idf(t, known) ** power for t, n in query.items()}
        damping = k1 * (1 - b + b * bag.total() / average)
        d = {t: idf(t, released) * n / (n + damping) for t, n in bag.items()}
        lengths = math.hypot(*q.values()) * math.hypot(*d.values())
        most = lengths if cosine else sum(q[t] * idf(t, released) for t in q)
        return sum(q[t] * d.get(t, 0) for t in q) / most

    expected = [[score(query, bag) for bag in released] for query in known]
    found = SSIB(parameters).scores(trial.known, trial.released)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_tuning_improves_the_training_ranks():
    trial = draw(generate_tags("flickr", 200), targets=2, seed=0).training
    plain, tuned = (
        reciprocal_rank(attack.scores(trial.known, trial.released).to_numpy(), trial.answers)
        for attack in (SSIB(), SSIB().fit(trial))
    )
    assert tuned > plain


@pytest.mark.parametrize(
    ("name", "how", "reference", "draws"),
    [
        ("delicious.csv.gz", "overlap", 1.0, 2),
        ("delicious.csv.gz", "disjoint", 0.85, 4),
        ("lastfm", "temporal", 0.71, 4),
    ],
)
def test_the_baseline_is_strong_on_real_users(real_data, name, how, reference, draws):
    tags = ppfm.read_tags(real_data / "tagging" / name)
    assert hit_rates(tags, how, draws)[1] >= reference - 0.02


def test_the_baseline_finds_flickrs_most_active_users(real_data):
    tags = ppfm.read_tags(real_data / "tagging/flickr.csv.gz")
    busiest = tags.to_pandas()["user"].value_counts().index[:3000]
    assert hit_rates(restrict(tags, busiest), "overlap", 2)[1] >= 0.98


def test_tuning_gains_on_plain_bm25_in_flickrs_temporal_split(real_data):
    """The reference is 88% against 83%. Ten draws have a standard error of about one point."""
    tags = ppfm.read_tags(real_data / "tagging/flickr.csv.gz")
    plain, tuned = hit_rates(tags, "temporal", 10)
    assert tuned >= 0.86
    assert tuned >= plain + 0.03


def hit_rates(tags, how, draws):
    """The mean hit rates of plain BM25 and of the tuned baseline."""
    rates = []
    for seed in range(draws):
        training, test = draw(tags, how, seed=seed)
        scores = (each.scores(test.known, test.released) for each in (SSIB(), SSIB().fit(training)))
        rates.append([top_k_hits(each.to_numpy(), test.answers, 1).mean() for each in scores])
    return np.mean(rates, axis=0)
