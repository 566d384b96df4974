"""Formulas, their functions and their derivatives agree with mpmath."""

import mpmath as mp
import pytest
from hypothesis import assume, given

from tests.verification.proofs.reference import (
    HYPOTHESES,
    TEXTS,
    domain_of,
    formula,
    points_of,
    value_of_formula,
    value_of_text,
)
from verification.proofs.checker import functions
from verification.proofs.checker.formulas import StepError, TooLargeError, product


@pytest.fixture(autouse=True, scope="module")
def many_digits():
    with mp.workdps(200):
        yield


def built(text, domain, check):
    try:
        return formula(text, domain, check)
    except StepError:
        assume(False)


@given(TEXTS, HYPOTHESES)
def test_a_formula_has_the_value_of_its_text_wherever_that_is_defined(text, hypotheses):
    f = built(text, domain_of(*hypotheses), check=False)
    constant, factors = f.factorisation
    assert f.is_zero or (constant * product(factors) - f).is_zero
    for point in points_of(hypotheses):
        if (expected := value_of_text(text, point)) is not None:
            assert mp.almosteq(value_of_formula(f, point), expected, 1e-15, 1e-15)


@given(TEXTS)
def test_a_derivative_agrees_with_a_difference_quotient(text):
    point = {"x": mp.mpf(3) / 7, "y": mp.mpf(2) / 11, "n": mp.mpf(3)}
    step = mp.mpf(10) ** -30
    above, below = (value_of_text(text, point | {"x": point["x"] + h}) for h in (step, -step))
    assume(above is not None and below is not None)
    derivative = built(text, domain_of("x > y", "y > 0", "x < 1"), check=False).derivative("x")
    assert mp.almosteq(value_of_formula(derivative, point), (above - below) / (2 * step), 1e-15, 1e-15)


@pytest.mark.parametrize("name", ["erf", "sin", "arctan"])
def test_the_other_functions_have_their_derivatives(name):
    point = {"x": mp.mpf(3) / 7}
    second = formula(f"{name}(-2 * x)").derivative("x").derivative("x")
    expected = mp.diff(lambda x: value_of_text(f"{name}(-2 * x)", {"x": x}), point["x"], 2)
    assert mp.almosteq(value_of_formula(second, point), expected, 1e-30)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("x - 2 * sqrt(x) + 1", "(sqrt(x) - 1) ** 2"),
        ("log(x**2 / (4 * y))", "2 * log(x) - log(y) - 2 * log(2)"),
        ("exp(x / 2 + log(y)) ** 2", "y**2 * exp(x)"),
        ("sqrt(1 + x) ** 3", "(1 + x) * sqrt(1 + x)"),
        ("sqrt(6 * x * y**2)", "sqrt(2) * sqrt(3 * x) * y"),
    ],
)
def test_the_laws_of_logarithms_and_powers_are_applied(a, b):
    domain = domain_of("x > 0", "y > 0")
    assert formula(a, domain) == formula(b, domain)


@pytest.mark.parametrize(
    ("a", "b", "hypotheses"),
    [
        ("sqrt(x**2)", "x", []),
        ("log(x**2)", "2 * log(x)", ["x != 0"]),
        ("sqrt(x * y)", "sqrt(x) * sqrt(y)", ["x >= 0", "x * y >= 0"]),  # At x = 0, y may be negative.
    ],
)
def test_they_are_not_applied_where_a_sign_is_unknown(a, b, hypotheses):
    domain = domain_of(*hypotheses)
    assert formula(a, domain, check=True) != formula(b, domain)


def test_an_equation_is_solved_only_if_it_has_one_solution():
    def solve(text, *hypotheses):
        return functions.solve(formula(text), "x", domain_of(*hypotheses).signs)

    assert solve("y * log(1 + x) - 2", "y > 0") == formula("exp(2 / y) - 1")
    assert solve("x**2 - 4", "x >= 0") == formula("2")
    assert solve("x**2 - 4") is None
    assert solve("y * x - 1", "y >= 0") is None


@pytest.mark.parametrize("text", ["(1 + x + y + z) ** 60", "x ** (10**9)", "q(3, 1) ** (10**9)"])
def test_a_huge_formula_is_refused(text):
    with pytest.raises(TooLargeError):
        formula(text)
