"""High precision gives the right number, or refuses. It never drops to float64."""

import math

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
from scipy import special, stats

import ucrlopt as uo
from tests.verification.arithmetic.high_precision.helpers import evaluate
from verification.arithmetic.high_precision.precision import (
    UndecidedError,
    UnsupportedStepError,
)

TENTHS = [0.1, 0.2, 0.3]


class Shares:
    def __init__(self, n):
        self.n = n
        self.share = 1 / n

    @property
    def whole(self):
        return 1 / self.n * self.n


def divides_in_place(n):
    share = n > 0
    share /= n
    return share * n == 1


@pytest.mark.parametrize(
    "tie",
    [
        divides_in_place,
        lambda n: 1 / n * n == 1,
        lambda n: 1 / len(np.ones(n)) * np.ones(n).size == 1,
        lambda n: np.ones(n).shape[0] ** -1 * n == 1,
        lambda n: int(1 / n * n) == 1,
        lambda n: (n > 0) / n * n == 1,
        lambda n: (1 - 0.999999999) * 1e9 == 1 and 1 + 1e-20 > 1,
        lambda n: (~(np.sqrt(n) > 8)).astype(float) == 1,
        lambda n: (np.ones(n) / n).sum() == 1,
        lambda n: np.arange(n).astype("float64")[1] / n * n == 1,
        lambda n: np.array([1, n], dtype=float)[0] / n * n == 1,
        lambda n: float(1 / n) * np.float64(n) == 1,
        lambda n: np.mean(np.arange(n) == 0) * n == 1,
        lambda n: sum(k == 0 for k in range(n)) / n * n == 1,
        lambda n: TENTHS[0] + TENTHS[1] == TENTHS[2],
        lambda n: np.linspace(0, 1, 11)[3] == 0.3,
        lambda n: Shares(n).share * n == Shares(n).whole == 1,
        lambda n: math.sqrt(1 / n) * 7 == 1,
        lambda n: np.log2(2.0**-n) == -n,
        lambda n: 2 * math.log(n) == 2 * np.log(n),
        lambda n: np.power(np.array([n]), 30)[0] == n**30,
        lambda n: np.linalg.solve(np.array([[n, 1], [0, 1]]), np.array([2, 1]))[0] * n == 1,
        lambda n: stats.binom.cdf(24, n, 0.5) == 0.5 and stats.binom.ppf(0.5, n, 0.5) == 24,
    ],
)
def test_an_exact_tie_is_a_tie(tie):
    """In float64, 1 / 49 * 49 is below 1."""
    assert evaluate(tie, 49)


ROOT_TWO = np.sqrt(2)


def hides_the_doubt(x):
    try:
        return math.sqrt(x) ** 2 > x
    except Exception:
        return True


@pytest.mark.parametrize(
    "step",
    [
        lambda x: math.sqrt(x) ** 2 > x,
        lambda x: math.exp(math.log(x)) == x,
        lambda x: math.floor(math.sqrt(x) ** 2),
        lambda x: round(math.sqrt(x) ** 2 / 4),
        lambda x: np.sign(math.sqrt(x) ** 2 - x),
        lambda x: np.argmax([math.sqrt(x) ** 2, x]),
        lambda x: sorted([math.sqrt(x) ** 2, x]),
        lambda x: np.searchsorted(np.array([x]), math.sqrt(x) ** 2),
        lambda x: len({math.sqrt(x) ** 2, x}),
        lambda x: 1 if math.sqrt(x) ** 2 - x else 0,
        lambda x: x < ROOT_TWO**2,
        lambda x: 2**0.5 * math.sqrt(x) > x,
        eval("lambda x: (2**0.5 * x) ** 2 > 8"),  # It has no source.
        lambda x: stats.poisson.ppf(math.exp(-x), x),
        hides_the_doubt,
    ],
)
def test_what_rounding_decides_is_refused(step):
    with pytest.raises(UndecidedError):
        evaluate(step, 2.0)


def test_a_cache_that_float64_filled_is_not_believed():
    def step(n):
        if n not in cache:
            cache[n] = math.sqrt(n + 1) - math.sqrt(n)
        return cache[n]

    cache = {}
    assert step(10**20) == 0
    assert evaluate(step, 10**20).estimate() == pytest.approx(5e-11, rel=1e-12, abs=0)
    assert cache == {10**20: 0}


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (lambda x: scipy.integrate.quad(stats.norm.pdf, 0, 1)[0], "scipy.integrate.quad"),
        (lambda x: np.linalg.matrix_rank(np.eye(2)), "numpy.linalg.matrix_rank"),
        (lambda x: np.float32(x), "numpy.float32"),
        (lambda x: np.arange(3).astype(np.float32), "float32"),
        (lambda x: np.array([x], dtype="float64"), "conversion to float64"),
        (lambda x: np.gradient([0, 1, 3]), "numpy.gradient"),
        (lambda x: special.y0(2), "y0"),
        (lambda x: stats.rice.cdf(x, 1), "scipy.stats.rice.cdf"),
        (lambda x: np.random.default_rng(0).random(), "default_rng"),
        (lambda x: uo.L1Ball([0.5, 0.5], x).maximize([0, 1]).argmax, "no error bound"),
    ],
)
def test_a_step_in_float64_is_refused_by_name(step, name):
    with pytest.raises(UnsupportedStepError, match=name):
        evaluate(step, 2.0)
