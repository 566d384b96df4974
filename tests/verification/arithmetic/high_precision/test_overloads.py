"""Each overload of a function of arrays agrees with the original."""

import math
import statistics

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
from scipy import special, stats

import ucrlopt as uo
import verification as vf
from tests.verification.arithmetic.high_precision.helpers import evaluate
from verification.arithmetic.high_precision.precision import UnsupportedStepError
from verification.arithmetic.high_precision.scalars import to_floats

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
        lambda A, v: [np.linalg.norm(A, name) for name in ("f", "fro", "nuc")],
        lambda A, v: [np.dot(A[0] < 9, A[1] < 9), *np.diff(np.array([True, False, True]))],
        lambda A, v: np.nanmax(np.log(A), axis=1, keepdims=True) + np.nanmin(np.log(A)),
        lambda A, v: [vf.transport_bound([0.2, 0.3, 0.5], v, 0.1), vf.span(np.exp(v)), vf.kl(v[0], 0.5)],
        lambda A, v: [uo.L1Ball([0.2, 0.3, 0.5], v[2]).maximize(v).value, uo.diameter("riverswim:3")],
        lambda A, v: uo.solve(uo.MDP((abs(A) / abs(A).sum(axis=1, keepdims=True))[:, None], v[:, None])).bias,
    ],
)
def test_each_function_of_arrays_agrees_with_its_library(step):
    with np.errstate(invalid="ignore"):
        expected = np.array(step(A, V), dtype=float)
    assert to_floats(evaluate(step, A, V)) == pytest.approx(expected, rel=1e-11)


def test_nanmax_of_only_nans_is_nan():
    assert evaluate(np.nanmax, [np.nan, np.nan]).is_nan


@pytest.mark.parametrize(
    "step",
    [
        lambda: np.quantile([1, 2, 3], -0.5),
        lambda: np.quantile([1, 2], 0.5, weights=[1, 3]),
        lambda: stats.wasserstein_distance([0, 1], [0, 2], [-1, 3]),
        lambda: stats.hmean([-1, -3]),
        lambda: np.linalg.norm(A, "spectral"),
        lambda: np.reciprocal(np.array([1, 2])),
        lambda: np.floor_divide(-1.0, np.inf),
    ],
)
def test_a_call_that_the_library_refuses_or_reads_otherwise_is_refused(step):
    with pytest.raises(UnsupportedStepError):
        evaluate(step)
