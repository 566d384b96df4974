"""Discounted values, against every choice of the corners of the intervals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ucrlopt as uo
from tests.planning import reference as ref
from tests.planning.reference import SEEDS, some_policy, truth, within


@pytest.mark.parametrize("kind", ["best", "fixed", "random"])
@settings(max_examples=15)
@given(SEEDS, st.booleans(), st.booleans(), st.sampled_from([0, 0.5, 0.99, 0.9999]))
def test_discounted_values_match_every_choice_of_corners(kind, seed, pessimistic, multichain, discount):
    arrays = ref.random_intervals(seed, 3, 2, multichain=multichain, keep_support=seed % 2)
    policy, value = some_policy(kind, seed, (3, 2)), ref.discounted_sum(discount)
    model = uo.PlausibleMDP.from_intervals(*arrays)
    found = uo.discounted(model, discount, pessimistic=pessimistic, policy=policy)
    noise = 1e-14 / (1 - discount) ** 2  # The reference's own.
    assert within(found.bounds, truth(arrays, policy, pessimistic, value), noise)
    assert np.ptp(found.bounds, axis=1).max() <= 1e-6 and found.converged and found.certified
    assert (truth(arrays, found.policy, pessimistic, value) >= found.bounds[:, 0] - noise).all()
    again = uo.discounted(found.extreme_model(), discount, policy=policy)
    assert again.bounds == pytest.approx(found.bounds, abs=2e-6)
