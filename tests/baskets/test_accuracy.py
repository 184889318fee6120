import pytest

import ppfm
from ppfm.baskets.accuracy import errors


def test_errors_of_a_case_worked_by_hand_whatever_the_letter_case():
    true = ppfm.mine([["Tea", "Milk"]] * 2 + [["Tea"]] * 2, 0.5)
    found = ppfm.mine([["tea", "jam"]] * 2 + [["tea", "milk"], ["milk"]], 0.5)
    overall = errors(true, found).loc["all"]
    assert overall.tolist() == pytest.approx([3, 4, 2 / 3, 1 / 3, 1, 0.125])


def test_an_error_with_nothing_to_divide_by_is_nan():
    nothing, tea = (ppfm.mine([["tea"], []], support) for support in (1, 0.5))
    assert errors(nothing, nothing).fillna(-1).to_numpy().tolist() == [[0, 0, -1, -1, -1, -1]]
    assert errors(nothing, tea).fillna(-1).loc[1].tolist() == [0, 1, -1, -1, -1, -1]
    assert errors(tea, nothing).fillna(-1).loc[1].tolist() == [1, 0, 0, 1, 1, -1]
