import mpmath
import numpy as np
import pytest
from scipy import stats

from ucrlopt.simulation.leaps.distributions import draw_binomial, draw_hypergeometric, log_mass_ratio
from ucrlopt.simulation.random_bits import generator_state

pytestmark = pytest.mark.slow


DRAWS = 40_000


@pytest.fixture
def rng():
    return generator_state(np.random.Generator(np.random.SFC64(0)))


def p_value(draws, law):
    """The chi-square test's p-value, in at most 40 cells of about equal chance."""
    ends = np.unique(law.ppf(np.linspace(0, 1, 41)[1:-1]))
    ends = ends[ends < law.support()[1]]
    if hasattr(law, "pdf"):
        ends = np.floor(ends) + 0.5
    seen = np.bincount(np.searchsorted(ends, draws), minlength=len(ends) + 1)
    return stats.chisquare(seen, len(draws) * np.diff(np.r_[0, law.cdf(ends), 1])).pvalue


@pytest.mark.parametrize(
    ("trials", "chance", "law"),
    [
        (13, 0.3, stats.binom(13, 0.3)),
        (20, 0.5, stats.binom(20, 0.5)),
        (101, 0.1, stats.binom(101, 0.1)),
        (5000, 0.93, stats.binom(5000, 0.93)),
        # These limits are within 1e-6 of the binomial's law.
        (10**13, 2e-13, stats.poisson(2)),
        (10**13, 3e-12, stats.poisson(30)),
        (10**13, 0.3, stats.norm(3e12, np.sqrt(2.1e12))),
    ],
)
def test_binomial(rng, trials, chance, law):
    assert p_value([draw_binomial(rng, trials, chance, 1 - chance) for _ in range(DRAWS)], law) > 1e-4


def test_a_chance_within_rounding_of_one_keeps_its_failures(rng):
    failures = [10**18 - draw_binomial(rng, 10**18, 1.0, 3e-18) for _ in range(DRAWS)]
    assert p_value(failures, stats.poisson(3)) > 1e-4


@pytest.mark.parametrize(("trials", "chance"), [(40, 0.3), (10**13, 0.37), (10**13, 5e-12)])
def test_the_acceptance_test_keeps_its_digits(trials, chance):
    def log_mass(k):
        p = mpmath.mpf(chance)
        return mpmath.log(mpmath.binomial(trials, k)) + k * mpmath.log(p) + (trials - k) * mpmath.log(1 - p)

    mode = int(trials * chance)
    with mpmath.workdps(50):
        for deviations in (-3, -0.7, 1, 5):
            count = mode + int(deviations * mode**0.5)
            exact = float(log_mass(count) - log_mass(mode))
            assert log_mass_ratio(trials, chance, count, mode) == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize(
    ("urn", "wanted", "laws"),
    [
        ([30, 0, 50, 20], 45, {0: stats.hypergeom(100, 30, 45), 3: stats.hypergeom(100, 20, 45)}),
        ([300, 700], 990, {0: stats.hypergeom(1000, 300, 990)}),
        (
            [4 * 10**12, 6 * 10**12 - 25, 25],
            3 * 10**12,
            {0: stats.norm(1.2e12, np.sqrt(3e12 * 0.4 * 0.6 * 0.7)), 2: stats.binom(25, 0.3)},
        ),
    ],
)
def test_hypergeometric(rng, urn, wanted, laws):
    rests, samples = np.tile(urn, (DRAWS, 1)), np.zeros((DRAWS, len(urn)), np.int64)
    for rest, sample in zip(rests, samples, strict=True):
        draw_hypergeometric(rng, rest, sum(urn), sample, wanted)
    assert (samples.sum(axis=1) == wanted).all() and (rests + samples == urn).all() and rests.min() >= 0
    for kind, law in laws.items():
        assert p_value(samples[:, kind], law) > 1e-4
