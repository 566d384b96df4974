import math

import numpy as np
import pytest

import ucrlopt as uo
import verification as vf


def test_the_stationary_law_keeps_tiny_probabilities_and_transient_states():
    leaky = [[1, 1e-17, 0], [3e-17, 1, 0], [0.5, 0.25, 0.25]]
    assert vf.stationary(leaky) == pytest.approx([0.75, 0.25, 0], rel=1e-15)
    with pytest.raises(uo.InputError, match="more than one"):
        vf.stationary(np.eye(2))


@pytest.mark.parametrize("flip", [0.4, 0.1, 1e-3, 1e-7])
def test_the_mixing_time_of_two_states(flip):
    kernel = [[1 - flip, flip], [flip, 1 - flip]]  # After t steps, the distance is ½(1 − 2 flip)ᵗ.
    assert vf.mixing_time(kernel, 0.01) == math.ceil(math.log(0.02) / math.log1p(-2 * flip))


def test_a_periodic_or_split_chain_never_mixes():
    assert vf.mixing_time([[0, 1], [1, 0]]) == vf.mixing_time(np.eye(3)) == math.inf
