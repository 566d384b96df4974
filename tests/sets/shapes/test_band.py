"""The band, against exact answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ucrlopt as uo
from tests.sets.reference import assert_exact
from verification.strategies import distributions, objectives, radii


def arrays(elements, *shape):
    count = int(np.prod(shape))
    return st.lists(elements, min_size=count, max_size=count).map(lambda values: np.reshape(values, shape))


def test_a_worked_example():
    best = uo.Band([0.25, 0.5, 1], [0.5, 0.75, 1]).maximize([1, 0, 2])
    assert best.argmax.tolist() == [0.5, 0, 0.5]
    assert best.value == best.upper_bound == 1.5


@pytest.mark.slow
@given(st.data(), st.integers(1, 8))
def test_any_band_matches_mpmath(data, size):
    inside = data.draw(distributions(size)).cumsum()
    below, above = (data.draw(arrays(radii(), size)) for _ in range(2))
    band, u = uo.Band(inside - below, inside + above), data.draw(objectives(size))
    assert_exact(band, u)
    sums = band.maximize(u).argmax.cumsum()
    assert (sums >= inside - below - 1e-12).all()
    assert (sums <= inside + above + 1e-12).all()


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: uo.Band([0, 0], [0.5, 0.9]), "last cumulative sum is 1"),
        (lambda: uo.Band([0.6, 0, 0], [1, 0.5, 1]), "earlier lower end"),
        (lambda: uo.Band([0, np.nan], [1, 1]), "NaN"),
        (lambda: uo.Band([0, 0], [1, 1, 1]), "unequal lengths"),
    ],
)
def test_bad_input_names_the_cause(build, cause):
    with pytest.raises(uo.InputError, match=cause):
        build()
