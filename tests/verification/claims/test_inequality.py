"""A witness is exact, and what cannot be redone in high precision refutes nothing."""

import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.integrate
import scipy.stats

import ucrlopt as uo
import verification as vf
from tests.verification.claims.discontinuous_theorems import FALSE_AT_A_TIE, THEOREMS, chebyshev


@pytest.mark.parametrize("seed", range(2))
def test_chebyshevs_inequality_is_not_refuted(seed):
    assert vf.check_claim(chebyshev, over={"k": (1, 10)}, seed=seed).verdict == "not refuted"


@pytest.mark.slow
@pytest.mark.parametrize("name", THEOREMS)
def test_a_theorem_with_jumps_is_never_refuted(name):
    """``benchmarks/claims.py discontinuous --seeds 10`` gives these the full search."""
    claim, over = THEOREMS[name]
    for seed in range(10):
        report = vf.check_claim(claim, over=over, evaluations=400, seed=seed)
        assert not report.refuted
        assert report.counts["held"] > 0
        assert report.verdict == "not refuted" or "within rounding" in report.reason


@pytest.mark.parametrize("name", FALSE_AT_A_TIE)
def test_an_exact_tie_refutes_a_false_claim(name):
    claim, over = FALSE_AT_A_TIE[name]
    report = vf.check_claim(claim, over=over)
    assert (report.verdict, report.precision) == ("refuted", "mpmath")
    lhs, rhs = claim(*report.witness)
    assert lhs > rhs


def test_a_witness_is_a_distribution_in_fractions():
    P, _, _ = vf.check_claim("transport-1-sharp-twin").witness
    assert sum(Fraction(repr(p)) for p in P.tolist()) == 1


def test_a_side_condition_that_only_rounding_meets_gives_no_witness():
    report = vf.check_claim(
        lambda x: (1, 0), over={"x": (1, 2)}, assume=lambda x: math.sqrt(x) ** 2 > x, evaluations=300
    )
    assert report.verdict == "inconclusive"


def test_a_side_condition_that_an_exact_tie_meets_gives_a_witness():
    report = vf.check_claim(lambda P: (P[0], 0.4), assume=lambda P: P.max() == P.min())
    assert report.witness.P.tolist() == [0.5, 0.5]


def ranks(A):
    return np.linalg.matrix_rank(A), np.linalg.matrix_rank(A.T @ A)


def total_mass(mean):
    def density(x):
        return math.exp(-((x - mean) ** 2) / 2) / math.sqrt(2 * math.pi)

    return 0.99, scipy.integrate.quad(density, -math.inf, math.inf)[0]


def total_mass_of_constants(x):
    return x, total_mass(40)[1]


def total_mass_or_zero(mean):
    try:
        return total_mass(mean)
    except Exception:
        return 0.99, 0


@pytest.mark.parametrize(
    ("claim", "over", "step"),
    [
        (ranks, {"A": vf.Matrix(2, 2)}, "numpy.linalg.matrix_rank"),
        (total_mass, {"mean": (0, 40)}, "scipy.integrate.quad"),
        (total_mass_of_constants, {"x": (0, 1)}, "scipy.integrate.quad"),
        (total_mass_or_zero, {"mean": [40]}, "scipy.integrate.quad"),
        (lambda n: (n, float(np.float16(n))), {"n": range(2049, 2060)}, "numpy.float16"),
    ],
)
def test_a_step_in_float64_gives_the_point_and_the_step(claim, over, step, capfd):
    report = vf.check_claim(claim, over=over, evaluations=2000)
    assert (report.verdict, report.witness, report.caveats) == ("inconclusive", None, ())
    assert step in report.reason
    lhs, rhs = claim(*report.tightest)
    assert lhs > rhs
    assert "seems to fail at" in repr(report) and "seems to fail at" in report.to_latex()
    assert capfd.readouterr() == ("", "")


def test_a_side_condition_in_float64_gives_no_witness():
    report = vf.check_claim(
        lambda mean: (mean, 5),
        over={"mean": (0, 40)},
        assume=lambda mean: total_mass(mean)[1] < 0.5,
        evaluations=300,
    )
    assert report.verdict == "inconclusive" and "quad" in report.reason


def test_a_constant_is_not_forced_by_a_step_in_float64():
    report = vf.best_constant(
        lambda mean, c: (1 - total_mass(mean)[1], c), over={"mean": (0, 40)}, between=(0, 2), evaluations=300
    )
    assert (report.verdict, report.forced_by) == ("inconclusive", None)


@pytest.mark.parametrize(
    ("claim", "over"),
    [
        (lambda n, p: (scipy.stats.binom.ppf(0.5, n, p), n * p), {"n": range(1, 50), "p": (0, 1)}),
        (lambda k: (scipy.stats.chi2(k).isf(0.05), 2 * k), {"k": range(1, 50)}),
        (lambda mu: (scipy.stats.poisson.sf(mu, mu), 0.5), {"mu": (0, 50)}),
        (lambda n: (scipy.stats.t.ppf(0.975, n), 2.5), {"n": range(1, 50)}),
    ],
)
def test_a_distribution_function_may_refute(claim, over):
    report = vf.check_claim(claim, over=over, evaluations=500)
    assert (report.verdict, report.precision, report.caveats) == ("refuted", "mpmath", ())


def test_a_solver_refutes_only_beyond_its_error_bound():
    def check(margin):
        def claim(mdp):
            return uo.solve(mdp).gain, mdp.rewards.max() * (1 - margin)

        return vf.check_claim(claim, over={"mdp": vf.SmallMDP(states=2, actions=1)}, evaluations=100)

    clear = check(1e-3)
    assert (clear.verdict, clear.caveats) == ("refuted", ())
    assert not check(5e-7).refuted
