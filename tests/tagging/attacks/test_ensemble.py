import numpy as np
import pytest

from ppfm.tagging.attacks.stbui import learn_weights


def test_the_weights_that_chose_the_answers_are_recovered():
    random = np.random.default_rng(0)
    distances = random.random((4, 3000, 30))
    distances[3, ::2] = np.nan
    answers = (
        random.gumbel(size=(3000, 30)) - 6 * distances[0] - 2 * distances[1] + distances[2]
    ).argmax(1)
    weights = learn_weights([distances], [answers])
    assert weights == pytest.approx([0.75, 0.25, 0, 0], abs=0.03)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
