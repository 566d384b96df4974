"""Natural enclosures, derivatives and Taylor bounds are valid at points all over their box."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given

from tests.verification.arithmetic.reference import FORMULAS, NEAR, box, encloses, traced
from verification.arithmetic.intervals import IntervalArray
from verification.arithmetic.symbolic.calculus import differentiate
from verification.arithmetic.symbolic.enclosures import IntervalEvaluator
from verification.proofs.intervals.taylor import TaylorExpander, taylor_lower_bound

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMULAS)
@given(NEAR, NEAR)
def test_plain_and_taylor_bounds_and_derivatives(name, first, second):
    (formula, exact), (whole, points) = traced(name), box(first, second)
    centre = IntervalArray.point(whole.middle)
    expansion = TaylorExpander(formula, 2).expand(
        IntervalEvaluator(centre), IntervalEvaluator(whole), (whole - centre).magnitude
    )
    bound = taylor_lower_bound(expansion).bound[0]
    with mp.workprec(300):
        for p, q in [*points, (points[0][0], points[2][1]), (points[2][0], points[0][1])]:
            assert encloses(IntervalEvaluator(whole)(formula), exact(p, q) + mp.mpf(0))
            assert not bound > exact(p, q)
        p, q = points[1]
        if p not in (q, 2 * q):
            slope = mp.diff(lambda x: exact(p, x), q)
            found = IntervalEvaluator(whole)(differentiate(formula, 1))
            assert encloses(found + IntervalArray(np.array(-1e-30), np.array(1e-30)), slope)
