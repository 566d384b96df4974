"""Python's own float64 arithmetic refutes nothing in a claim that has no source."""

import math

import pytest

import verification as vf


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
