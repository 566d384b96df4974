"""An evident sign is the true sign, and what is verified to be defined is defined."""

import mpmath as mp
import pytest
from hypothesis import assume, given, settings

from tests.verification.proofs.reference import (
    HYPOTHESES,
    TEXTS,
    domain_of,
    formula,
    points_of,
    value_of_formula,
)
from verification.proofs.checker.formulas import StepError


@settings(max_examples=5 * settings.default.max_examples)
@given(TEXTS, TEXTS, HYPOTHESES)
def test_every_sign_that_occurs_is_listed(first, second, hypotheses):
    domain = domain_of(*hypotheses)
    try:
        f = domain.simplify(formula(f"{first} - {second}", domain))
    except StepError:
        assume(False)
    with mp.workdps(300):
        for point in points_of(hypotheses):
            value = value_of_formula(f, point)  # It raises if `simplify` was wrong to accept the formula.
            assert not domain.is_empty
            assert (int(mp.sign(value)) if abs(value) > 1e-40 else 0) in domain.signs(f)


@pytest.mark.parametrize(
    ("text", "hypotheses", "expected"),
    [
        ("1 - y + y * exp(x)", ["y >= 0", "y <= 1"], {1}),
        ("x * (1 - x)", ["x >= 0", "x < 1"], {0, 1}),
        ("x**2 - x + 1", [], {1}),
        ("x**2 - 2", ["x <= q(7, 5)", "x >= 0"], {-1}),
        ("x**2 - 2", ["x <= q(3, 2)", "x >= 0"], {-1, 0, 1}),
        ("x**2 + y**2", [], {0, 1}),
        ("log(x) - 1", ["x >= 3"], {1}),
        ("log(x) - 1", ["x >= exp(1)"], {0, 1}),
        ("sqrt(x) - sqrt(y)", ["y >= 0", "x > y"], {1}),
        ("z - x", ["x <= y", "y <= z"], {0, 1}),
        ("n - 2", ["n > 1"], {0, 1}),
        ("x - 2", ["x > 1"], {-1, 0, 1}),
        ("exp(1) - 2 - log(2)", [], {1}),
    ],
)
def test_these_signs_are_evident(text, hypotheses, expected):
    domain = domain_of(*hypotheses)
    assert domain.signs(formula(text, domain)) == expected


def test_a_bound_on_an_integer_is_rounded_only_once():
    domain = domain_of("n >= 10**20", "n**2 + n > 0")
    assert domain.signs(formula("n**2 + n - 1")) == {1}


@pytest.mark.parametrize(
    ("hypotheses", "is_empty"),
    [(["n > 0", "n < 1"], True), (["x > 0", "x < 1"], False), (["x >= y", "x <= y", "x > y"], True)],
)
def test_emptiness(hypotheses, is_empty):
    assert domain_of(*hypotheses).is_empty == is_empty
