import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import jensenshannon

from ppfm.tagging.arrays import sparse_arrays
from ppfm.tagging.protections.editing import ClassItems, Member, edit_towards


def as_in_the_paper(shares, uses, held, room, centre, radius, budget):
    """Steps 3 and 4, measuring every distance in full."""
    removable, edits, last = held.copy(), [], []

    def distance(held):
        return jensenshannon(held @ shares, centre, 2) if held.any() else 1

    def helpful(component, sign):
        able = np.flatnonzero((shares[:, component] > 0) & ((room if sign > 0 else removable) > 0))
        weights = sign * shares[:, component]
        item = max(able, key=lambda i: (weights[i] * held[i], weights[i] * uses[i]), default=None)
        if item is None:
            return None
        after = distance(held + sign * (np.arange(len(held)) == item))
        return (item, sign, component, after) if after < distance(held) - 1e-11 else None

    while len(edits) < budget and distance(held) > radius:
        own = held @ shares / max(held.sum(), 1)
        with np.errstate(divide="ignore"):
            gaps = (centre - own) / own
        order = np.lexsort([-centre, -abs(gaps)])
        tries = last + [(component, int(np.sign(gaps[component]))) for component in order]
        if not (edit := next(filter(None, (helpful(*each) for each in tries)), None)):
            break
        item, sign, component, _ = edit
        held[item] += sign
        (room if sign > 0 else removable)[item] -= 1
        edits.append(edit)
        last = [(component, sign)]
    return edits


@given(st.integers(0, 9999), st.booleans(), st.sampled_from([0.05, 0.2]), st.integers(3, 30))
def test_the_kernel_makes_the_papers_edits(seed, shared, radius, budget):
    random = np.random.default_rng(seed)
    shares = np.eye(5)[random.integers(5, size=9)]
    if shared:
        shares = (shares + np.eye(5)[random.integers(5, size=9)]) / 2
    held, room = 1.0 * random.poisson(random.gamma(0.7, 3, 9)), 1.0 * random.integers(4, size=9)
    centre, uses = random.dirichlet(np.ones(5)), random.random(9)
    matrices = map(sparse_arrays, (sparse.csr_array(shares), sparse.csc_array(shares)))
    member = Member(held @ shares, held.copy(), held.copy(), room.copy())
    edits = edit_towards(ClassItems(*matrices, np.arange(9), uses), member, centre, radius, budget)
    expected = as_in_the_paper(shares, uses, held, room, centre, radius, budget)
    assert np.array(edits) == pytest.approx(np.array(expected))
