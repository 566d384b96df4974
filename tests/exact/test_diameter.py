"""The diameter, against every policy and against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

import ucrlopt as uo
from tests.exact import reference


@given(reference.small_models(weights=(0, 0, 0.01, 1, 3)))
def test_diameter_is_that_of_the_fastest_policies(mdp):
    assert uo.diameter(mdp) == pytest.approx(reference.diameter(mdp), rel=1e-8)


def test_a_listed_zero_connects_nothing():
    rows = sparse.coo_array(([1, 0, 0, 1], ([0, 0, 1, 1], [0, 1, 0, 1])))
    assert uo.diameter(uo.MDP(rows, [[0], [1]])) == np.inf


def test_a_rare_move_keeps_its_digits():
    assert uo.diameter(uo.load("three-state:1e-9")) == pytest.approx(1e9, rel=1e-6)
    assert uo.diameter(uo.MDP([[[1, 1e-30]], [[1, 0]]], [[0], [0]])) == pytest.approx(1e30, rel=1e-12)


def test_a_likelier_step_forward_is_not_taken_against_the_current():
    n = 200
    rows, state = np.zeros((n, 3, n)), np.arange(n)
    for action, chances in enumerate([(0.6, 0, 0.4), (0, 0.75, 0.25), (1, 0, 0)]):
        for step, chance in zip((-1, 0, 1), chances, strict=True):
            rows[state, action, (state + step).clip(0, n - 1)] += chance
    assert uo.diameter(uo.MDP(rows, np.zeros((n, 3)))) == pytest.approx(2.5 + 4 * (n - 2))


@pytest.mark.slow
def test_a_diameter_beyond_float64_is_not_guessed():
    with pytest.raises(uo.InputError, match="at least") as refusal:
        uo.diameter("riverswim:400,right=0.05,left=0.4")
    assert refusal.value.bounds[0] > 1 and refusal.value.bounds[1] == np.inf
