"""An expression that is derived from another has the values that it should."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.verification.arithmetic.reference import FORMULAS, encloses, traced
from verification.arithmetic.intervals import IntervalArray
from verification.arithmetic.symbolic.calculus import differentiate, rescale_near_corner
from verification.arithmetic.symbolic.enclosures import IntervalEvaluator
from verification.arithmetic.symbolic.tracing import SymbolicTracer

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMULAS)
@given(st.floats(1e-9, 1), st.floats(1e-3, 0.9), st.floats(1e-3, 0.9), st.sampled_from([0.0, 1.0]))
def test_the_form_near_a_corner(name, t, a, b, corner):
    formula, exact = traced(name)
    y = np.array([a, b]) * (1 - 2 * corner)
    found = IntervalEvaluator(IntervalArray.point(np.r_[y, t][:, None]))(
        rescale_near_corner(formula, (corner, corner))
    )
    with mp.workprec(300):
        assert encloses(found, exact(*(corner + mp.mpf(t) * float(x) for x in y)) + mp.mpf(0))
    assert np.isfinite(found.magnitude).all()


def chosen_logarithm(p, q, z):
    numerator = (p if p * q > 1 else q) + 3 * z
    return numerator**2 * np.log(numerator / (1 + q)), 0


def test_the_derivative_of_a_logarithm_whose_numerator_was_merged_from_two_branches():
    """Merging leaves a numerator whose first weight is 3, and the derivative contains x log(x/y) for it."""
    tracer = SymbolicTracer(IntervalArray(np.full(3, 0.5), np.full(3, 2.0)))
    copy = tracer.substitute(chosen_logarithm)
    expression = tracer.trace(lambda: copy(*tracer.variables)).inequalities[0].lhs
    slope = IntervalEvaluator(IntervalArray.point([2.0, 1.0, 1.0]))(differentiate(expression, 2))
    assert slope.middle == pytest.approx(30 * np.log(2.5) + 15)
