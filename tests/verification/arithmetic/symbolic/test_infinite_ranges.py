"""A trace on an infinite range has the function's values everywhere, and is made without warnings."""

import math

import numpy as np
import pytest

from tests.verification.arithmetic.symbolic.helpers import enclose, function_of_x, trace
from verification.arithmetic.intervals import IntervalArray
from verification.arithmetic.symbolic import expressions as ex
from verification.arithmetic.symbolic.enclosures import IntervalEvaluator

pytestmark = pytest.mark.filterwarnings("error")

POINTS = [-1e100, -40.5, -1.0, 0.0, 0.25, 1.0, 4.0, 40.5, 1e100]


@pytest.mark.parametrize("ends", [(0, np.inf), (1, np.inf), (-np.inf, -1), (-np.inf, np.inf)])
@pytest.mark.parametrize(
    "text",
    [
        *("x > 1e50", "x * x - x > 1", "math.sin(x) > 0", "np.cos(x) < 0", "np.exp(-abs(x)) > 1e-9"),
        *("1 / (1 + x * x) > 0", "np.arctan(x) > 1.5", "np.tanh(x) > 0.5", "math.erf(x) < -0.5"),
        *("np.log1p(abs(x)) > 100", "np.sqrt(abs(x)) > 3", "math.floor(x) > 3", "x**3 < -1", "0 * x == 0"),
        *("max(x, 2 * x - 1)", "special.entr(1 + abs(x)) < -1"),
    ],
)
def test_the_trace_has_the_values_of_the_function(text, ends):
    function = function_of_x(text)
    expression = trace(function, [ends]).inequalities[0].lhs
    for x in POINTS:
        if ends[0] <= x <= ends[1]:
            value = enclose(expression, x)
            assert value.low <= float(function(x)) <= value.high


def test_a_step_that_is_undefined_far_away_has_an_obligation():
    (obligation,) = trace(lambda x: math.sqrt(1e200 - x), [(0, np.inf)]).obligations
    assert np.isnan(enclose(obligation.expression, 1e201).low)


def test_a_variable_is_known_to_be_finite_and_to_have_its_sign():
    found = trace(lambda x: math.floor(x * x) if x >= 0 else -1, [(0, np.inf)])
    assert found.inequalities[0].lhs is ex.floor(ex.power(ex.variable(0), 2)) and not found.obligations


def test_eight_variables():
    found = trace(lambda *xs: np.max(xs) - sum(xs) + (xs[0] > xs[7]), [(-np.inf, np.inf)] * 8)
    value = IntervalEvaluator(IntervalArray.point(np.arange(8.0)[::-1]))(found.inequalities[0].lhs)
    assert value.low == value.high == 7 - 28 + 1
