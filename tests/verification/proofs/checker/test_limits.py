"""Limits agree with their closed forms, or are refused."""

import pytest

from tests.verification.proofs.reference import domain_of, formula
from verification.proofs.checker.formulas import StepError
from verification.proofs.checker.limits import Infinity, limit


def limit_of(text, point, *hypotheses):
    """Return the limit as x falls to 0, or rises to infinity."""
    f = formula(text, domain_of("x > 0" if point == 0 else "x > 1", *hypotheses))
    arguments = (formula("0"), 1) if point == 0 else (Infinity.PLUS, -1)
    return limit(f, "x", *arguments, domain_of(*hypotheses))


@pytest.mark.parametrize(
    ("text", "point", "expected"),
    [
        ("x * log(x)", 0, "0"),
        ("(log(1 + x) - x) / x**2", 0, "q(-1, 2)"),
        ("(exp(y * x) - 1) / x", 0, "y"),
        ("exp(x * log(x))", 0, "1"),
        ("exp(-1 / x) / x**5", 0, "0"),
        ("1 / x - 1 / (exp(x) - 1)", 0, "q(1, 2)"),
        ("log(x) - log(x - 1) - 1 / x", "∞", "0"),
        ("exp(x * log(1 + 1 / x))", "∞", "exp(1)"),
        ("sqrt(x) * (sqrt(x) - sqrt(x - 1))", "∞", "q(1, 2)"),
        ("log(x) ** 9 / sqrt(x)", "∞", "0"),
        ("erf(-x)", "∞", "-1"),
    ],
)
def test_finite_limits(text, point, expected):
    assert limit_of(text, point) == formula(expected)


def test_infinite_limits():
    assert limit_of("log(x) + 1 / x", 0) is Infinity.PLUS
    assert limit_of("x**9 - exp(x)", "∞") is Infinity.MINUS
    assert limit_of("y * x", "∞", "y > 0") is Infinity.PLUS


@pytest.mark.parametrize(
    ("text", "point", "hypotheses"),
    [
        ("sin(x)", "∞", []),
        ("y * x", "∞", ["y >= 0"]),  # It is 0 for y = 0, and otherwise infinite.
        ("x / (x + y)", 0, ["y >= 0"]),  # It is 1 for y = 0, and otherwise 0.
        ("exp(-y * x)", "∞", ["y >= 0"]),
        ("x * exp(-y * log(x))", "∞", ["y > 0"]),  # This exponential is only a power.
    ],
)
def test_a_limit_that_does_not_exist_or_depends_on_a_case_is_refused(text, point, hypotheses):
    with pytest.raises(StepError):
        limit_of(text, point, *hypotheses)
