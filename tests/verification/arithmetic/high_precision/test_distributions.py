"""Each distribution agrees with SciPy's, and keeps its digits in the tails."""

import itertools
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy import special, stats

from tests.verification.arithmetic.high_precision.helpers import encloses, evaluate
from verification.arithmetic.high_precision.distributions import _FAMILIES
from verification.arithmetic.high_precision.precision import HighPrecisionError
from verification.arithmetic.high_precision.scalars import to_floats

DISTRIBUTIONS = [
    stats.norm(1, 2),
    stats.t(3.5),
    stats.laplace(),
    stats.logistic(),
    stats.cauchy(),
    stats.uniform(-1, 4),
    stats.expon(scale=3),
    stats.gamma(2.5, scale=2),
    stats.chi2(df=3),
    stats.beta(1.5, 400),
    stats.beta(2, 3),
    stats.f(3, 7),
    stats.lognorm(0.7),
    stats.halfnorm(),
    stats.rayleigh(scale=2),
    stats.chi(3),
    stats.invgamma(3.5),
    stats.weibull_min(1.5),
    stats.pareto(2.5),
    stats.gumbel_r(),
    stats.randint(-1, 6),
    stats.bernoulli(0.35),
    stats.binom(12, 0.3),
    stats.binom(10**4, 0.3),
    stats.poisson(2.5),
    stats.poisson(1e4),
    stats.geom(0.2),
    stats.nbinom(2.5, 0.4),
    stats.hypergeom(20, 7, 12),
]


@pytest.mark.parametrize("law", DISTRIBUTIONS, ids=lambda law: f"{law.dist.name}{law.args}")
def test_each_distribution_agrees_with_scipy(law):
    levels = np.array([0, 1e-9, 0.01, 0.31, 0.9, 1])
    points = np.array([-3, 0, 2, *(float(f"{x:.6g}") for x in law.ppf([0.01, 0.6]))])
    density = "pmf" if hasattr(law.dist, "pmf") else "pdf"
    for method, where in {"cdf": points, "sf": points, density: points, "ppf": levels, "isf": levels}.items():
        result = to_floats(evaluate(getattr(law, method), where))
        assert result == pytest.approx(getattr(law, method)(where), rel=1e-7, abs=1e-300), method
    moments = to_floats(evaluate(lambda: [law.mean(), law.std()]))
    assert moments == pytest.approx([law.mean(), law.std()], nan_ok=True)


def test_distribution_functions_keep_their_digits():
    with mpmath.workdps(150):
        assert encloses(evaluate(lambda: 1 - stats.norm.cdf(3)), mpmath.ncdf(-3))
        assert encloses(evaluate(lambda: stats.norm.sf(50)), mpmath.ncdf(-50))
        assert encloses(evaluate(lambda: stats.beta.cdf(0.25, 2.5, 7)), mpmath.betainc(2.5, 7, 0, 0.25, True))
        for a, x in [(2.5, 1), (2.5, 30), (2.5, 400), (300.5, 290), (300.5, 310)]:
            assert encloses(evaluate(stats.gamma.sf, x, a), mpmath.gammainc(a, x, regularized=True))
        tail = sum(math.comb(1000, k) * 3 ** (1000 - k) for k in range(301, 1001)) / mpmath.mpf(4) ** 1000
        assert encloses(evaluate(lambda: stats.binom.sf(300, 1000, p=0.25)), tail)


def test_a_quantile_at_a_level_that_float64_rounds_to_1():
    quantile = evaluate(lambda delta: stats.binom.ppf(1 - delta, 100, 0.5), 7e-18)
    tails = [Fraction(sum(math.comb(100, j) for j in range(k + 1, 101)), 2**100) for k in range(101)]
    assert quantile.fraction == min(k for k, tail in enumerate(tails) if tail <= Fraction(7, 10**18))


def gives_a_number(function, *arguments):
    try:
        return not np.isnan(to_floats(evaluate(function, *arguments))).all()
    except HighPrecisionError:
        return False


@pytest.mark.parametrize("name", _FAMILIES)
def test_no_method_gives_a_number_for_invalid_parameters(name):
    family = getattr(stats, name)
    is_discrete = hasattr(family, "pmf")
    candidates = list(itertools.product([-1, 0, 0.5, 2, 3, np.nan], repeat=family.numargs))
    if not is_discrete:
        candidates += [(*[2] * family.numargs, 0, scale) for scale in (-1, 0, np.nan)]
    invalid = [parameters for parameters in candidates if np.isnan(family.support(*parameters)).all()]
    assert invalid
    density = "pmf" if is_discrete else "pdf"
    methods = density, f"log{density}", "cdf", "logcdf", "sf", "logsf", "ppf", "isf", "interval"
    for parameters in invalid:
        for method in methods:
            assert not gives_a_number(getattr(family, method), [0, 0.5, 1], *parameters), (method, parameters)
        for method in ("mean", "var", "std", "median", "entropy"):
            assert not gives_a_number(getattr(family, method), *parameters), (method, parameters)


DISTRIBUTION_UFUNCS = """
    gammainc gammaincc gammaincinv gammainccinv betainc betaincc betaincinv betainccinv bdtr bdtrc pdtr pdtrc
    chdtr chdtrc chdtri stdtr stdtrit ndtr log_ndtr ndtri erfinv erfcinv
"""


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("name", DISTRIBUTION_UFUNCS.split())
def test_no_ufunc_gives_a_number_where_scipy_gives_nan(name):
    ufunc = getattr(special, name)
    for arguments in itertools.product([-1.0, 0.0, 0.5, 1.0, 3.0, np.inf, np.nan], repeat=ufunc.nin):
        if np.isnan(ufunc(*arguments)):
            assert not gives_a_number(ufunc, *arguments), arguments


@pytest.mark.parametrize(
    "call",
    [
        lambda: stats.norm.interval(-0.5),
        lambda: stats.binom.cdf(1, 3, 0.5, scale=2),
        lambda: stats.norm(0, 1).pmf(0),
        lambda: stats.f.cdf(1, 2, np.inf),
    ],
)
def test_other_invalid_calls_are_refused(call):
    with pytest.raises(HighPrecisionError):
        evaluate(call)


@pytest.mark.parametrize("df", [0.5, 1, 1.5, 2, 3])
def test_students_moments_follow_scipy_where_they_are_not_finite(df):
    moments = to_floats(evaluate(lambda: [stats.t.mean(df), stats.t.var(df)]))
    assert moments == pytest.approx([stats.t.mean(df), stats.t.var(df)], nan_ok=True)
