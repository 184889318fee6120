import numpy as np
import pytest

from ppfm.tagging.attacks.base import top_k_hits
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
