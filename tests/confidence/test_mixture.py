"""Each step of the proofs in docs/explanation/mix-ucrl.md, checked by direct computation."""

import itertools
import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import ucrlopt as uo


def forecast(draws, k, size, named):
    """The probability that an urn of k colours gives to the draws, one draw at a time."""
    seen, chance = {}, 1.0
    for n, draw in enumerate(draws):
        if draw in seen:
            chance *= (seen[draw] + 0.5) / (n + k / 2)
        else:
            chance *= max(k - len(seen), 0) * 0.5 / (n + k / 2) / (size - len(seen) if named else 1)
        seen[draw] = seen.get(draw, 0) + 1
    return chance


def wealth(draws, q, k, named):
    """A term of the mixture, with its weight."""
    weight = (0.0 if named else 0.75) if k == 1 else 0.25 / (k * (k + 1))
    bets = [draw for n, draw in enumerate(draws) if named or draw in draws[:n]]
    return weight * forecast(draws, k, len(q), named) / math.prod(q[draw] for draw in bets)


@pytest.mark.parametrize("q", [(0.5, 0.3, 0.2), (0.98, 0.01, 0.01), (0.4, 0.3, 0.2, 0.1)])
def test_the_mixture_is_a_supermartingale_that_starts_at_most_at_one(q):
    def total(draws):
        return sum(wealth(draws, q, k, named) for k in range(1, len(q) + 1) for named in (False, True))

    assert total(()) <= 1
    for length in range(5):
        for draws in itertools.product(range(len(q)), repeat=length):
            assert sum(p * total((*draws, x)) for x, p in enumerate(q)) <= total(draws) * (1 + 1e-12)


@given(st.integers(3, 40), st.lists(st.integers(0, 2), min_size=2, max_size=60), st.integers(0, 1000))
def test_the_ball_is_a_level_set_of_one_term(size, draws, seed):
    counts = np.bincount(draws, minlength=size)
    ball, k = uo.rule("mix-ucrl")(counts, 0.01), np.count_nonzero(counts)
    edge = ball.maximize(
        np.random.default_rng(seed).random(size) * (counts == 0) + 1e-3 * np.arange(size)
    ).argmax
    with np.errstate(divide="ignore"):  # The edge may lack a state that was seen once.
        terms = [wealth(tuple(draws), edge, k, named) for named in (False, True)]
    assert any(term == pytest.approx(100, rel=1e-6) for term in terms)


def test_a_deterministic_row_pays_nothing_for_the_number_of_states():
    for size in 2, 10_000:
        ball = uo.rule("mix-ucrl")(np.eye(1, size)[0] * 101, 0.01)
        assert ball.radius == pytest.approx(math.log(1 / (0.75 * 0.01)) / 100)
    assert uo.rule("mix-ucrl")([1, 0], 0.01).contains([0, 1])


def portfolio(rewards, mean):
    """The wealth of half a stake in the universal portfolio, and half all in against high means."""

    def held(angle):
        share = math.sin(angle) ** 2
        return math.prod(share * x / mean + (1 - share) * (1 - x) / (1 - mean) for x in rewards)

    # A trigonometric polynomial of this degree, whose mean the midpoint rule gives exactly.
    angles = (np.arange(len(rewards) + 1) + 0.5) * np.pi / (2 * len(rewards) + 2)
    return np.mean([held(angle) for angle in angles]) / 2 + held(0) / 2


@given(st.lists(st.sampled_from([0, 0.005, 0.3, 0.31, 0.9, 1]), min_size=1, max_size=4), st.integers(1, 8))
def test_a_mean_is_excluded_only_where_the_bettor_is_rich(values, repeats):
    rewards = np.tile(values, repeats)
    ends = uo.reward_rule("mix-ucrl")(rewards.mean(), rewards.var(), len(rewards), 0.05)
    assert ends[0] <= rewards.mean() <= ends[1]
    for end in map(float, ends):
        if 1e-9 < end < 1 - 1e-9:
            assert portfolio(rewards.tolist(), end) >= 20 * (1 - 1e-6)


@pytest.mark.parametrize(("wins", "n"), [(3, 10), (1, 1000), (500_000, 10**6), (99, 100)])
def test_bernoulli_rewards_get_the_kl_interval(wins, n):
    p = wins / n
    level = math.log(2 / 0.01) + math.lgamma(0.5) + math.lgamma(n + 1) - math.lgamma(n + 0.5)

    def excess(q):
        return wins * math.log(p / q) + (n - wins) * math.log((1 - p) / (1 - q)) - level

    expected = [optimize.brentq(excess, *ends, xtol=1e-18) for ends in ((1e-300, p), (p, 1 - 1e-16))]
    assert uo.reward_rule("mix-ucrl")(p, p * (1 - p), n, 0.01) == pytest.approx(expected, rel=1e-6)


def test_a_constant_reward_has_an_upper_bound_within_order_one_over_n():
    upper = uo.reward_rule("mix-ucrl")(0.3, 0, 10**6, 0.01)[1]
    assert 1 - upper == pytest.approx(0.7 * (0.01 / 2) ** 1e-6, rel=1e-12)


@pytest.mark.parametrize("counts", [[10**13, 0], [3 * 10**12, 7 * 10**12], [10**13, 2, 999, 1000, 1001]])
def test_the_mixtures_radius_is_accurate_at_the_greatest_horizon(counts):
    with mpmath.workdps(50):
        seen, half = [mpmath.mpf(c) for c in counts if c], mpmath.mpf(1) / 2
        n, k = sum(seen), len(seen)
        urn = sum(mpmath.loggamma(c + half) - mpmath.loggamma(half) for c in seen)
        urn += mpmath.loggamma(k * half) - mpmath.loggamma(n + k * half)
        cost = -mpmath.log(0.01 * (0.75 if k == 1 else 0.25 / (k * (k + 1)))) - urn
        named = cost + mpmath.log(mpmath.binomial(len(counts), k)) + sum(c * mpmath.log(c / n) for c in seen)
        anonymous = cost - mpmath.loggamma(k + 1) + sum((c - 1) * mpmath.log((c - 1) / (n - k)) for c in seen)
        expected = float(min(named / n if k > 1 else mpmath.inf, anonymous / (n - k)))
    assert uo.rule("mix-ucrl")(counts, 0.01).radius == pytest.approx(expected, rel=1e-11, abs=0)


@pytest.mark.parametrize("p", [0.5, 0.01])
def test_the_betting_bounds_are_accurate_at_the_greatest_horizon(p):
    n = 10**13
    with mpmath.workdps(50):
        level = mpmath.log(200 * mpmath.sqrt(mpmath.pi)) + mpmath.loggamma(n + 1) - mpmath.loggamma(n + 0.5)
        mean = mpmath.mpf(p)

        def excess(q):
            return mean * mpmath.log(mean / q) + (1 - mean) * mpmath.log((1 - mean) / (1 - q)) - level / n

        brackets = (p - 1e-5, p), (p, p + 1e-5)
        widths = [
            float(mpmath.findroot(excess, ends, solver="illinois", maxsteps=200) - p) for ends in brackets
        ]
    assert np.subtract(uo.reward_rule("mix-ucrl")(p, p * (1 - p), n, 0.01), p) == pytest.approx(
        widths, rel=1e-7, abs=0
    )
