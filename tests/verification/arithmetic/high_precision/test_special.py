"""Special functions enclose their values, and refuse arguments that SciPy reads otherwise."""

import mpmath
import pytest
import scipy.special

from tests.verification.arithmetic.high_precision.helpers import evaluate
from verification.arithmetic.high_precision import special
from verification.arithmetic.high_precision.precision import UnsupportedStepError
from verification.arithmetic.high_precision.scalars import interval_between, to_real


def test_zeta_encloses_a_minimum_inside_the_interval():
    low, high = special.zeta(interval_between(to_real(1.25), to_real(4)), to_real(0.5)).nearest_ends()
    assert low <= mpmath.zeta(2, 0.5) <= high


@pytest.mark.parametrize("function", [scipy.special.bdtr, scipy.special.bdtrc])
def test_a_binomial_tail_refuses_a_fractional_number_of_trials(function):
    with pytest.raises(UnsupportedStepError, match="out of range"):
        evaluate(lambda n: function(1, n, 0.5), 2.5)
