"""Floors, ceilings, quotients and remainders are traced as Python and NumPy compute them."""

import numpy as np
import pytest

import verification as vf
from tests.verification.arithmetic.symbolic.helpers import enclose, expression_of, function_of_x, trace
from verification.arithmetic.intervals import IntervalArray
from verification.arithmetic.symbolic import expressions as ex
from verification.arithmetic.symbolic.calculus import differentiate, rescale_near_corner
from verification.arithmetic.symbolic.enclosures import IntervalEvaluator
from verification.arithmetic.symbolic.operations import INTEGER_OPERATIONS, OPERATIONS
from verification.arithmetic.symbolic.paths import TracingError


@pytest.mark.parametrize(
    "text",
    [
        *(
            "math.floor(x)",
            "math.ceil(x)",
            "math.trunc(x)",
            "int(x)",
            "np.floor(x)",
            "np.ceil(x)",
            "np.trunc(x)",
        ),
        *("x // 2", "x // -0.5", "x % 2", "x % -2", "np.mod([x, 1], 2).sum()", "(np.array([x]) // 2)[0]"),
        *("math.floor(x) % 2 == 0", "math.floor(x) / 4", "math.ceil(x) ** 2", "np.exp(math.floor(x))"),
        *("np.maximum(math.floor(x), 0.5)", "np.array([float(math.floor(x)), 1]).sum()"),
    ],
)
def test_the_trace_has_the_values_of_the_function(text):
    function = function_of_x(text)
    found = trace(function, [(-3, 3)])
    assert not found.obligations
    for x in np.arange(-3, 3.25, 0.25).tolist():
        value = enclose(found.inequalities[0].lhs, x)
        assert (value.low, value.high) == pytest.approx((float(function(x)),) * 2, abs=1e-12)


def test_a_ceiling_is_a_negated_floor():
    assert expression_of("math.ceil(x)") is ex.negate(ex.call("floor", ex.negate(ex.variable(0))))


@pytest.mark.parametrize(
    "text", ["np.floor(x)", "np.floor(x) + np.ceil(1 - x)", "np.floor(2 * x) - np.floor(x)", "x * (x % 1)"]
)
def test_the_derivatives_are_undefined_only_at_a_jump(text):
    first = differentiate(expression_of(text), 0)
    for derivative in (first, differentiate(first, 0)):
        assert np.isnan(enclose(derivative, 0.9, 1.1).low) and np.isnan(enclose(derivative, 0.9, 1).low)
        assert np.isfinite(enclose(derivative, 1.1, 1.4).magnitude)


def test_the_form_near_a_corner_keeps_the_scale_inside_a_floor():
    rescaled = rescale_near_corner(expression_of("np.floor(5 * x) / x"), [0.0])
    value = IntervalEvaluator(IntervalArray.point([1.0, 0.5]))(rescaled)  # This is x = 0.5.
    assert value.middle == pytest.approx(4)


@pytest.mark.parametrize(
    "text",
    [
        *("np.reciprocal(N)", "np.array([N, 1])[0]", "np.where(x > 0.5, N, 0)", "np.int64(2) * N"),
        *("np.arange(2) * (N + 1)", "np.arange(2) @ [N, N]", "np.maximum(-N, 1)", "np.full(2, N)[0]"),
        *("np.r_[N, 1][0]", "len(range(N))", "[1, 2][N]", "math.factorial(N)", "math.remainder(x, 2)"),
    ],
)
def test_what_would_act_differently_on_an_integer_is_refused(text):
    with pytest.raises(TracingError):
        expression_of(text.replace("N", "math.floor(3 * x)"))


def test_the_operations_that_keep_integers_are_those_of_numpy():
    ufuncs = {name: getattr(np, name) for name in OPERATIONS if hasattr(np, name)}
    kept = {name for name, ufunc in ufuncs.items() if ufunc(*[2] * ufunc.nin).dtype.kind == "i"}
    assert kept == INTEGER_OPERATIONS


@pytest.mark.parametrize(
    "text",
    [
        "math.floor(np.divide(1, D))",
        "math.ceil(np.log(D))",
        "int(np.divide(0 * D, D))",
        "1 % D",
        "np.floor_divide(1, D)",
        "-D // np.inf",
    ],
)
def test_a_rounding_that_may_raise_or_meet_infinity_is_not_proved(text):
    claim = function_of_x(f"np.tanh({text.replace('D', 'abs(x - 0.3)')}), 2")
    assert vf.prove(claim, over={"x": (0, 1)}, boxes=200).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("sides", "verdict"),
    [
        ("math.floor(3 * x), 3 * x + 0.1", "proved"),
        ("x % 0.3, 0.31", "proved"),
        ("math.ceil(3 * x), 3 * x + 0.9", "refuted"),
        ("np.floor(x + 0.7) - np.floor(x + 0.6999), 0.5", "refuted"),
    ],
)
def test_claims_with_jumps(sides, verdict):
    assert vf.prove(function_of_x(sides), over={"x": (0, 1)}, boxes=20_000).verdict == verdict
