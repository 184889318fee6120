import numpy as np
import pytest

from ppfm.tagging.attacks.base import fit_logit, top_k_hits
from ppfm.tagging.linking import identify
from ppfm_studies.evaluation import within_hits

ROW = np.array([0.9, 0.5, 0.5, 0.5, 0.3, 0.1])


@pytest.mark.parametrize(
    ("top", "within", "chances"),
    [
        (2, None, [1, 1 / 3, 1 / 3, 1 / 3, 0, 0]),
        (9, None, [1] * 6),
        (2, 0.8, [0.4] * 5 + [0]),
        (2, 0.5, [1, 0, 0, 0, 0, 0]),
        (2, 0.05, [0] * 6),
    ],
)
def test_suspects_are_drawn_with_the_chances_that_the_evaluation_counts(top, within, chances):
    scores = np.tile(ROW, (4000, 1))
    rows, ranks, columns = identify(scores, top, within, np.random.default_rng(0))
    assert np.bincount(columns, minlength=6) / 4000 == pytest.approx(chances, abs=0.03)
    assert ranks[rows == 7].tolist() == list(range(1, round(sum(chances)) + 1))
    assert (np.diff(ROW[columns])[np.diff(rows) == 0] <= 0).all()

    case = scores[:6], np.arange(6), top
    exact = top_k_hits(*case) if within is None else within_hits(*case, within)
    assert exact == pytest.approx(chances)


def test_a_logit_recovers_each_scenarios_weights_unless_pulled_to_the_prior():
    random, truth = np.random.default_rng(0), np.array([[2.0, 0], [0, -2.0]])
    features = random.normal(size=(2, 4000, 6))
    utility = np.tensordot(truth, features, 1) + random.gumbel(size=(2, 4000, 6))
    scenarios, answers = np.divmod(np.hstack(utility).argmax(axis=1), 6)
    cases = [(features[:, scenarios == n], answers[scenarios == n], n) for n in range(2)]
    prior = np.ones((2, 2))
    np.testing.assert_allclose(fit_logit(cases, prior, ridge=0), truth, atol=0.15)
    np.testing.assert_allclose(fit_logit(cases, prior, ridge=1e7), prior, atol=0.01)
