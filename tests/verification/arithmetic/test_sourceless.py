"""Python's own float64 arithmetic refutes nothing in a claim that has no source."""

import math
import operator

import pytest

import verification as vf
from tests.verification.arithmetic.high_precision.helpers import evaluate
from verification.arithmetic import sourceless


def check(sides, **names):
    claim = eval(f"lambda x: ({sides})", {"math": math, **names})
    return vf.check_claim(claim, over={"x": (1, 2)}, evaluations=300)


@pytest.mark.parametrize(
    "sides",
    [
        "x * (1 - 0.999999), x * 1e-6",
        "1 - 0.999999, 1e-6",
        "x * 1e6, x * (1 / (1 - 0.999999))",
        "x * 1e-17, x * (1 - (1 - 1e-17))",
        "1, x * (1 + 1e-17) > x",
        "3 * x, x * (0.3 // 0.1)",
        "x * (1+1e-15)**1e15, x * math.e",
        "1, math.floor((x > 0) / 49 * 49)",
        "1, math.floor(True / 49 * 49)",
    ],
)
def test_a_true_claim_that_fails_in_float64_is_not_refuted(sides):
    report = check(sides)
    assert report.counts["rounding"] > 100 and not report.refuted


def test_a_difference_that_was_computed_beforehand_is_not_trusted_to_12_digits():
    assert not check("x * gap, x * 1e-6", gap=1 - 0.999999).refuted


@pytest.mark.parametrize(
    "sides",
    [
        "x * (1 / (1 - 0.99)), 99.9 * x",
        "x * (1 - 0.999999), x * 0.99e-6",
        "x * x, 2**0.5 * x + 1 / 12",
        "x * x, 1.4142135623730951 * x",
        "sum(c * x for c in (0.1, 0.25, 1 / 3)), 0.68 * x",
        "(x >= 2.0) / 3, 0.3",
    ],
)
def test_a_false_claim_is_refuted(sides):
    assert check(sides).refuted


def test_a_failure_that_a_folded_constant_may_explain_is_inconclusive():
    report = check("x * (1 / (1 - 0.9999999999)), 9.9e9 * x")
    assert report.verdict == "inconclusive" and "source cannot be found" in report.reason


@pytest.mark.parametrize(
    "source",
    [
        "def tie(n): return (n > 0) / n * n == 1",
        "def tie(n): return ((n > 0) + (n > 1)) / ((n > 0) * n) * n == 2 and 2 / 3 * n * 3 == 98",
        "def tie(n): return all([(k < n) / n * n == 1 for k in range(3)]) and 0.1 * n == 4.9",
        "def tie(n):\n try:\n  b = n > 0\n  b /= n\n finally:\n  b *= n\n return b == 1",
        "def tie(n):\n" + " x = (n > 0) / n\n" * 200 + " return x * n == 1",
    ],
    ids=range(5),
)
def test_an_exact_tie_is_a_tie_without_the_source(source):
    names = {}
    exec(source, names)
    assert evaluate(names["tie"], 49)


def with_source(x):
    share = x > 0
    share /= 3
    return x, share


def test_an_unchecked_version_of_python_refuses_only_functions_without_source(monkeypatch):
    monkeypatch.setattr(sourceless, "_CHECKED_VERSIONS", set())
    report = check("x, 1 / x")
    assert report.verdict == "inconclusive" and "this version of Python" in report.reason
    assert vf.check_claim(with_source, over={"x": (1, 2)}, evaluations=300).refuted


def with_small_integers(x):
    return (2 if math.exp(pow(200, -200)) == 1 else 0), x / 2


def test_small_integers_have_high_precision_too():
    """Python 3.14 keeps them out of a function's constants."""
    assert not vf.check_claim(with_small_integers, over={"x": (1, 2)}, evaluations=300).refuted
    assert not vf.prove(with_small_integers, over={"x": (1, 2)}).refuted
    assert not check("(2 if math.exp(pow(200, -200)) == 1 else 0), x / 2").refuted
    assert check("truediv(7, 3), x", truediv=operator.truediv).refuted
