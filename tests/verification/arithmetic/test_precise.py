"""High precision gives the right number, or refuses. It never drops to float64."""

import math
import operator
import statistics
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import ucrlopt as uo
import verification as vf
from verification.arithmetic.high_precision.evaluator import HighPrecisionEvaluator
from verification.arithmetic.high_precision.scalars import (
    NaNComparisonError,
    UndecidedError,
    UnsupportedStepError,
    to_exact,
    to_floats,
    to_real,
    to_reals,
)
from verification.arithmetic.high_precision.ufuncs import UFUNCS


def redo(function, *arguments):
    lifter = HighPrecisionEvaluator()
    return lifter.run(lambda: lifter.lift(function)(*(lifter.lift(x) for x in arguments)))


def holds(result, expected):
    """Whether the interval is narrow, and holds a value that is known to 150 digits."""
    low, high = (mpmath.mpf(end) for end in result.ends)
    return low <= expected <= high and high - low <= abs(expected) * mpmath.mpf(10) ** -80


fractions = st.fractions(-100, 100, max_denominator=1000)


@given(fractions, fractions.filter(bool))
def test_arithmetic_on_fractions_is_exact(x, y):
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod"):
        assert getattr(operator, name)(to_real(x), to_real(y)).fraction == getattr(operator, name)(x, y)
    assert (to_real(x * x).sqrt().fraction, (to_real(abs(x) ** 3) ** (1 / 3)).fraction) == (abs(x), abs(x))


@given(fractions.filter(lambda x: x > 0))
def test_an_interval_holds_the_true_value(x):
    result = redo(lambda x: math.exp(-math.sqrt(x + 1)) * math.log1p(x) / math.pi + x**1.5, to_real(x))
    with mpmath.workdps(150):
        x = mpmath.mpf(x.numerator) / x.denominator
        assert holds(result, mpmath.exp(-mpmath.sqrt(x + 1)) * mpmath.log1p(x) / mpmath.pi + x**1.5)


def test_a_chosen_float_is_exact_and_a_computed_constant_is_not():
    assert [to_exact(x).fraction for x in (0.1, 1 / 3, 1e23, 2.0**109)] == [
        Fraction(1, 10),
        Fraction(1, 3),
        10**23,
        2**109,
    ]
    low, high = to_reals(math.sqrt(2)).bounds()
    assert Fraction(low) ** 2 < 2 < Fraction(high) ** 2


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
    assert redo(tie, 49)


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
    assert redo(names["tie"], 49)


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
        redo(step, 2.0)


def test_a_cache_that_float64_filled_is_not_believed():
    def step(n):
        if n not in cache:
            cache[n] = math.sqrt(n + 1) - math.sqrt(n)
        return cache[n]

    cache = {}
    assert step(10**20) == 0
    assert redo(step, 10**20).estimate() == pytest.approx(5e-11, rel=1e-12, abs=0)
    assert cache == {10**20: 0}


def test_a_policy_is_read_only_where_no_actions_tie():
    def policy(reward):
        return uo.solve(uo.MDP([[[1], [1]]], [[0.5, reward]])).policy[0]

    assert redo(policy, 0.6) == 1
    with pytest.raises(UnsupportedStepError, match="policy"):
        redo(policy, 0.5)


def test_a_maximum_needs_no_decision():
    assert redo(lambda x: max(math.sqrt(x) ** 2, x) + np.min([math.sqrt(x) ** 2, x]), 2.0).estimate() == 4


def test_a_comparison_with_nan_is_refused():
    with pytest.raises(NaNComparisonError):
        redo(lambda x: (np.zeros(2) / x <= 1).sum(), 0.0)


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
        redo(step, 2.0)


@pytest.mark.filterwarnings("ignore:non-integer arg n")
@pytest.mark.parametrize("name", sorted(UFUNCS.keys() - {"clip", "real"}))  # Their ufuncs are private.
def test_each_ufunc_agrees_with_its_library(name):
    ufunc = getattr(np, name) if isinstance(getattr(np, name, None), np.ufunc) else getattr(special, name)
    compared = 0
    for arguments in [(0.3, 0.7, 0.6), (2.0, 5.0, 0.25), (3.5, 0.4, 0.9), (-0.5, 2.0, 0.5), (0.0, 3.0, 1.0)]:
        if (name.startswith("bdtr") and arguments[1] % 1) or (name == "expn" and arguments[0] % 1):
            continue
        with np.errstate(all="ignore"):
            expected = ufunc(*arguments[: ufunc.nin])
        if np.isfinite(expected) and (arguments[0] > 0 or hasattr(np, name)):
            assert to_floats(redo(ufunc, *arguments[: ufunc.nin])) == pytest.approx(
                float(expected), rel=1e-10
            )
            compared += 1
    assert compared


LAWS = [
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


@pytest.mark.parametrize("law", LAWS, ids=lambda law: f"{law.dist.name}{law.args}")
def test_each_distribution_agrees_with_scipy(law):
    levels = np.array([0, 1e-9, 0.01, 0.31, 0.9, 1])
    points = np.array([-3, 0, 2, *(float(f"{x:.6g}") for x in law.ppf([0.01, 0.6]))])
    density = "pmf" if hasattr(law.dist, "pmf") else "pdf"
    for method, where in {"cdf": points, "sf": points, density: points, "ppf": levels, "isf": levels}.items():
        result = to_floats(redo(getattr(law, method), where))
        assert result == pytest.approx(getattr(law, method)(where), rel=1e-7, abs=1e-300), method
    moments = to_floats(redo(lambda: [law.mean(), law.std()]))
    assert moments == pytest.approx([law.mean(), law.std()], nan_ok=True)


def test_distribution_functions_keep_their_digits():
    with mpmath.workdps(150):
        assert holds(redo(lambda: 1 - stats.norm.cdf(3)), mpmath.ncdf(-3))
        assert holds(redo(lambda: stats.norm.sf(50)), mpmath.ncdf(-50))
        assert holds(redo(lambda: stats.beta.cdf(0.25, 2.5, 7)), mpmath.betainc(2.5, 7, 0, 0.25, True))
        for a, x in [(2.5, 1), (2.5, 30), (2.5, 400), (300.5, 290), (300.5, 310)]:
            assert holds(redo(stats.gamma.sf, x, a), mpmath.gammainc(a, x, regularized=True))
        tail = sum(math.comb(1000, k) * 3 ** (1000 - k) for k in range(301, 1001)) / mpmath.mpf(4) ** 1000
        assert holds(redo(lambda: stats.binom.sf(300, 1000, p=0.25)), tail)


def test_a_quantile_at_a_level_that_float64_rounds_to_1():
    quantile = redo(lambda delta: stats.binom.ppf(1 - delta, 100, 0.5), 7e-18)
    tails = [Fraction(sum(math.comb(100, j) for j in range(k + 1, 101)), 2**100) for k in range(101)]
    assert quantile.fraction == min(k for k, tail in enumerate(tails) if tail <= Fraction(7, 10**18))


A = np.array([[2, 0.5, -1], [0.5, 3, 0.25], [-1, 0.25, 4]])
V = np.array([0.7, -0.2, 0.4])


@pytest.mark.parametrize(
    "step",
    [
        lambda A, v: np.linalg.solve(A, v),
        lambda A, v: scipy.linalg.inv(A[::-1]),
        lambda A, v: [np.linalg.det(A[::-1]), *np.linalg.slogdet(A[::-1])],
        lambda A, v: np.linalg.eigvalsh(A),
        lambda A, v: np.linalg.svd(A[:2], compute_uv=False),
        lambda A, v: np.linalg.matrix_power(A, -2),
        lambda A, v: [np.linalg.norm(A[:2], order) for order in (None, 1, 2, np.inf, "fro", "nuc")],
        lambda A, v: [np.linalg.norm(v, order) for order in (None, 1, 3, np.inf)],
        lambda A, v: np.linalg.norm(A, axis=1),
        lambda A, v: [
            A.mean(),
            A.var(ddof=1),
            np.std(v),
            np.ptp(A),
            np.trace(A),
            np.average(v, weights=A[1]),
        ],
        lambda A, v: np.average(A, axis=0, weights=abs(v)) + np.var(A, axis=1) + A.max(axis=0),
        lambda A, v: [
            np.quantile(A, 0.3, method=m) for m in ("linear", "lower", "higher", "midpoint", "nearest")
        ],
        lambda A, v: np.quantile(v, [0.2, 0.9], method="inverted_cdf", weights=A[1]),
        lambda A, v: np.median(A, axis=0) + np.percentile(v, 30),
        lambda A, v: np.einsum("i,ij->j", v, A) + np.outer(v, v)[0] + np.diff(A, axis=0)[0],
        lambda A, v: np.divide(v, A[0] - 2, out=np.zeros(3), where=A[0] != 2),
        lambda A, v: np.nan_to_num(np.log(v)) + np.nansum(np.log(v)) + np.nanmax(np.log(v)),
        lambda A, v: np.clip(v, 0, 0.5) + np.round(v / 3, 1) + np.maximum.accumulate(v) + v.clip(0),
        lambda A, v: np.arange(0, 0.75, 0.25) + np.isclose(v, 0.4) + np.less(v, 0.5) * 2,
        lambda A, v: np.less(v, 0.5) + np.less(v, 0.6),
        lambda A, v: np.triu(A) + np.tri(3) + np.roll(A, 1, axis=0) + np.repeat(v[:1], len(v)),
        lambda A, v: np.apply_along_axis(np.sum, 0, A) + np.quantile(A, [0.2, 0.7], axis=1),
        lambda A, v: np.vectorize(lambda x: math.exp(x) if x > 0 else 0.0)(v),
        lambda A, v: special.softmax(v) + special.logsumexp(A, axis=0) + stats.entropy(abs(v), A[1], base=2),
        lambda A, v: [special.comb(7, 3), special.factorial(4), special.zeta(2.5), math.comb(9, 2)],
        lambda A, v: [special.lambertw(-0.2, -1).real, special.lambertw(v[0]).real],
        lambda A, v: (
            np.cov(A) + np.cov(v, A[0])[0, 1] + np.cov(v) + np.pad(v[:1], 1) + np.bincount([0, 2, 2])
        ),
        lambda A, v: [statistics.mean(v), statistics.median(v), statistics.stdev(v), statistics.pvariance(v)],
        lambda A, v: np.corrcoef(A) + np.corrcoef(v, A[0])[0, 1] + np.sinc(v) + np.i0(v),
        lambda A, v: np.interp(A, [0, 1, 3], v) + np.trapezoid(A) + np.trapezoid(v, A[0]),
        lambda A, v: np.logspace(-1, 2, 4) + np.geomspace(2, 5, 4),
        lambda A, v: np.linalg.cholesky(A) + np.linalg.multi_dot([A, A, v]) + scipy.linalg.expm(A[::-1]),
        lambda A, v: np.sort(np.linalg.eigvals(A).real),  # NumPy 2.5 gives complex numbers.
        lambda A, v: np.sort(np.linalg.eigvals(abs(A[:2, 1:])).real),
        lambda A, v: [stats.gmean(A[1]), stats.hmean(A[1], weights=abs(v)), stats.moment(v, 3)],
        lambda A, v: stats.skew(A) + stats.kurtosis(A, axis=1),
        lambda A, v: [stats.rankdata(A, method) for method in ("average", "min", "max", "dense", "ordinal")],
        lambda A, v: [
            stats.wasserstein_distance(v, A[0], A[1]),
            special.perm(7, 3),
            special.polygamma(2, v[0]),
        ],
        lambda A, v: [
            stats.bernoulli.entropy(v[0]),
            stats.binom(9, v[0]).entropy(),
            stats.norm(1, 3).entropy(),
        ],
        lambda A, v: stats.binom.interval(0.9, 30, v[0]),
        lambda A, v: [vf.transport_bound([0.2, 0.3, 0.5], v, 0.1), vf.span(np.exp(v)), vf.kl(v[0], 0.5)],
        lambda A, v: [uo.L1Ball([0.2, 0.3, 0.5], v[2]).maximize(v).value, uo.diameter("riverswim:3")],
        lambda A, v: uo.solve(uo.MDP((abs(A) / abs(A).sum(axis=1, keepdims=True))[:, None], v[:, None])).bias,
    ],
)
def test_each_function_of_arrays_agrees_with_its_library(step):
    with np.errstate(invalid="ignore"):
        expected = np.array(step(A, V), dtype=float)
    assert to_floats(redo(step, A, V)) == pytest.approx(expected, rel=1e-11)
