"""The weighted L1 ball."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ucrlopt as uo
from tests.sets.reference import assert_exact
from verification.strategies import inner_problems

NAN = math.nan


def vectors(elements, size):
    return st.lists(elements, min_size=size, max_size=size).map(np.array)


@pytest.mark.slow
@given(st.data(), inner_problems())
def test_any_weights_match_mpmath(data, problem):
    center, radius, u = problem
    weights = st.integers(0, 3).map(float) | st.floats(-6, 3).map(lambda exponent: 10**exponent)
    assert_exact(uo.WeightedL1Ball(center, radius, data.draw(vectors(weights, len(u)))), u)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: uo.WeightedL1Ball([0.5, 0.5], 1, [1]), "weights must have length 2"),
        (lambda: uo.WeightedL1Ball([0.5, 0.5], 1, [1, -1]), "weights.*-1"),
        (lambda: uo.WeightedL1Ball([0.5, 0.5], 1, [1, NAN]), "weights.*nan"),
        (lambda: uo.WeightedL1Ball([0.5, 0.5], 1, [1, math.inf]), "weights.*inf"),
    ],
)
def test_bad_input_names_the_cause(build, cause):
    with pytest.raises(uo.InputError, match=cause):
        build()
