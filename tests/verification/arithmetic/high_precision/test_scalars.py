"""Arithmetic is exact on fractions, and otherwise encloses the true value."""

import math
import operator
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.verification.arithmetic.high_precision.helpers import encloses, evaluate
from verification.arithmetic.high_precision.precision import (
    NaNComparisonError,
)
from verification.arithmetic.high_precision.scalars import to_exact, to_real, to_reals

fractions = st.fractions(-100, 100, max_denominator=1000)


@given(fractions, fractions.filter(bool))
def test_arithmetic_on_fractions_is_exact(x, y):
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod"):
        assert getattr(operator, name)(to_real(x), to_real(y)).fraction == getattr(operator, name)(x, y)
    assert (to_real(x * x).sqrt().fraction, (to_real(abs(x) ** 3) ** (1 / 3)).fraction) == (abs(x), abs(x))


@given(fractions.filter(lambda x: x > 0))
def test_an_interval_holds_the_true_value(x):
    result = evaluate(lambda x: math.exp(-math.sqrt(x + 1)) * math.log1p(x) / math.pi + x**1.5, to_real(x))
    with mpmath.workdps(150):
        x = mpmath.mpf(x.numerator) / x.denominator
        assert encloses(result, mpmath.exp(-mpmath.sqrt(x + 1)) * mpmath.log1p(x) / mpmath.pi + x**1.5)


def test_a_chosen_float_is_exact_and_a_computed_constant_is_not():
    assert [to_exact(x).fraction for x in (0.1, 1 / 3, 1e23, 2.0**109)] == [
        Fraction(1, 10),
        Fraction(1, 3),
        10**23,
        2**109,
    ]
    low, high = to_reals(math.sqrt(2)).nearest_ends()
    assert Fraction(low) ** 2 < 2 < Fraction(high) ** 2


def test_a_maximum_needs_no_decision():
    assert evaluate(lambda x: max(math.sqrt(x) ** 2, x) + np.min([math.sqrt(x) ** 2, x]), 2.0).estimate() == 4


def test_a_comparison_with_nan_is_refused():
    with pytest.raises(NaNComparisonError):
        evaluate(lambda x: (np.zeros(2) / x <= 1).sum(), 0.0)


@pytest.mark.parametrize("extreme", [np.minimum, np.maximum])
def test_an_extreme_of_nan_is_nan(extreme):
    assert evaluate(lambda x: extreme(np.sqrt(x), 1), -1.0).is_nan
    assert evaluate(lambda x: extreme(1, np.sqrt(x)), -1.0).is_nan
