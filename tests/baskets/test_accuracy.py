import pytest

import ppfm
from ppfm.baskets.accuracy import errors


def test_errors_of_a_case_worked_by_hand_whatever_the_letter_case():
    true = ppfm.mine([["Tea", "Milk"]] * 2 + [["Tea"]] * 2, 0.5)
    found = ppfm.mine([["tea", "jam"]] * 2 + [["tea", "milk"], ["milk"]], 0.5)
    overall = errors(true, found).loc["all"]
    assert overall.tolist() == pytest.approx([3, 4, 2 / 3, 1 / 3, 1, 0.125])
