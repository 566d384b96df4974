import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

from verification.strategies import inner_problems


@given(inner_problems(max_size=5, least_mass=1e-6, least_radius=1e-4))
def test_problems_are_valid_and_within_the_limits(problem):
    center, radius, u = problem
    assert len(center) == len(u) <= 5
    assert center.sum() == pytest.approx(1, abs=1e-15)
    assert ((center == 0) | (center > 1e-8)).all()
    assert radius == 0 or 0.99e-4 <= radius <= 100
    assert np.isfinite(u).all()


@pytest.mark.parametrize(
    "awkward",
    [
        lambda center, radius, u: 1 < (u == u.max()).sum() < len(u),
        lambda center, radius, u: u[center > 0].max() < u.max(),
        lambda center, radius, u: 0 < center[u.argmax()] < 1e-30,
        lambda center, radius, u: 0 < radius < 1e-12,
        lambda center, radius, u: 0 < np.ptp(u) < 1e-9 * abs(u).max(),
    ],
)
def test_each_awkward_kind_comes_up(awkward):
    search = settings(max_examples=1000, phases=[Phase.generate])
    assert awkward(*find(inner_problems(), lambda problem: awkward(*problem), settings=search))
