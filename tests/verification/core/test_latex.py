import pytest

import verification as vf
from verification.core.latex import latex_value


@pytest.mark.parametrize(
    ("value", "latex"),
    [
        (0.1, r"\frac{1}{10}"),
        (-1 / 3, r"-\frac{1}{3}"),
        (0.8999, r"\frac{8999}{10000}"),
        (1000.0, "1000"),
        (2e-9, r"2 \times 10^{-9}"),
        (2**0.5, "1.4142135623730951"),
        ([0.5, float("inf")], r"\left(\frac{1}{2},\ \infty\right)"),
    ],
)
def test_numbers_lose_no_digit(value, latex):
    assert latex_value(value) == latex


def test_a_counterexample_is_given_in_fractions():
    report = vf.check_claim(lambda gamma: (gamma * (1 - gamma), 0.245), over={"gamma": (0, 1)})
    assert r"$\gamma = \frac{1}{2}$" in report.to_latex()
