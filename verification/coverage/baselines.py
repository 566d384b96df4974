"""The rules and intervals that the coverage checks know by name, beside the agents' own.

`BASELINES` holds two kinds of rule to compare with. The *fixed-n* rules are proved at each sample size alone,
so they show what it costs to cover at all n at once. The two rules that read the stream of rewards do cover.
They follow Waudby-Smith and Ramdas (2024), "Estimating means of bounded random variables by betting".

`INTERVALS` holds intervals for a Bernoulli mean, true and false ones. With p̂ the frequency of successes in n
trials, UCRL3 keeps the means q with p̂ − q ≤ β√g₋(q) and q − p̂ ≤ β√g(q). Here g(q) = (½ − q)/log(1/q − 1) is
the best sub-Gaussian variance proxy of a Bernoulli(q), and g₋ is g below ½ and q(1 − q) from there on.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

import ucrlopt as uo
from ucrlopt._util.arrays import Bools, Floats

from ..catalogue.tails import agrawal_level, maurer_pontil_radius, weissman_radius
from ..core.resolver import kind_of, takes_reward_stream
from .rules import RuleOrName, StreamRule

_FIXED_N_CAVEAT = "a baseline that is proved at each n alone, and not at all n at once"
_LARGEST_BET = 0.5  # The share of the capital that one bet may lose.
_GRID_CELLS = 64
_FIRST_BLOCK = 16
_BISECTIONS = 54  # Enough to narrow [0, 1] to the spacing of float64.


def resolve_transition_rule(rule: RuleOrName) -> uo.Rule:
    """Return a rule for transitions, as `ucrlopt.rule` does. The name of a baseline is accepted too."""
    rule = BASELINES.get(rule, rule) if isinstance(rule, str) else rule
    if kind_of(rule) == "reward-rule":
        raise uo.InputError("this is a rule for rewards: use check_reward_coverage or compare_reward_widths")
    return uo.rule(rule)


def resolve_reward_rule(rule: RuleOrName) -> uo.RewardRule | StreamRule:
    """Return a rule for rewards, as `ucrlopt.reward_rule` does, or else a baseline or a stream rule."""
    rule = BASELINES.get(rule, rule) if isinstance(rule, str) else rule
    if kind_of(rule) == "rule":
        raise uo.InputError("this is a rule for transitions: use check_coverage or compare_widths")
    if isinstance(rule, StreamRule):
        return rule
    if callable(rule) and takes_reward_stream(rule):
        return StreamRule(rule)
    return uo.reward_rule(rule)


# Rules that hold at one sample size.


def _weissman_balls(counts: uo.Counts, delta: float) -> uo.SetBatch:
    radii_at_one_visit = _for_each_pair(lambda size: weissman_radius(size, 1, delta), counts)
    return counts.balls(uo.L1Ball, radii_at_one_visit / np.sqrt(counts.visits))


def _agrawal_balls(counts: uo.Counts, delta: float) -> uo.SetBatch:
    levels = _for_each_pair(lambda size: agrawal_level(size, delta), counts)
    return counts.balls(uo.KLBall, levels / counts.visits)


def _for_each_pair(function: Callable[[int], float], counts: uo.Counts) -> Floats:
    """Return the function of each pair's number of possible successors. It is called once for each number."""
    sizes, size_index = np.unique(counts.n_successors, return_inverse=True)
    return np.array([function(int(size)) for size in sizes])[size_index]


def _hoeffding_bounds(mean: Floats, variance: Floats, n: Floats, delta: float) -> tuple[Floats, Floats]:
    radius = np.sqrt(math.log(2 / delta) / (2 * n))
    return mean - radius, mean + radius


def _maurer_pontil_bounds(mean: Floats, variance: Floats, n: Floats, delta: float) -> tuple[Floats, Floats]:
    # Each side gets half of δ. The bound needs two rewards, so one gets the radius of two, which exceeds 1.
    radius = maurer_pontil_radius(variance, np.maximum(n, 2), delta / 2)
    return mean - radius, mean + radius


# Rules that read the stream of rewards.


def _predictable_mixture_bounds(rewards: Floats, delta: float) -> tuple[Floats, Floats]:
    """Return the predictable plug-in empirical Bernstein bounds after each reward."""
    predictions, bets = _predictions_and_bets(rewards, delta)
    bets = np.minimum(bets, _LARGEST_BET)
    penalties = (rewards - predictions) ** 2 * (-np.log1p(-bets) - bets)
    center = (bets * rewards).cumsum() / bets.cumsum()
    radius = (math.log(2 / delta) + penalties.cumsum()) / bets.cumsum()
    # The bounds hold at all n at once, so each may be intersected with those before it.
    return np.maximum.accumulate(center - radius), np.minimum.accumulate(center + radius)


def _betting_bounds(rewards: Floats, delta: float) -> tuple[Floats, Floats]:
    """Return the hedged-capital bounds after each reward.

    A mean is ruled out once the bets against it have multiplied the capital by 2/δ.
    """
    _, bets = _predictions_and_bets(rewards, delta)
    log_target = math.log(2 / delta)
    lower = _betting_lower_bounds(rewards, bets, log_target)
    upper = 1 - _betting_lower_bounds(1 - rewards, bets, log_target)
    return lower, upper


def _predictions_and_bets(rewards: Floats, delta: float) -> tuple[Floats, Floats]:
    """Return a prediction of each reward and the size λ of a bet on it, both from the rewards before it."""
    n = np.arange(1, len(rewards) + 1)
    # Both estimates start from one imagined reward, of mean ½ and variance ¼.
    means = np.r_[0.5, (0.5 + rewards.cumsum()) / (n + 1)]
    variances = np.r_[0.25, (0.25 + ((rewards - means[1:]) ** 2).cumsum()) / (n + 1)]
    return means[:-1], np.sqrt(2 * math.log(2 / delta) / (variances[:-1] * n * np.log1p(n)))


def _betting_lower_bounds(rewards: Floats, bets: Floats, log_target: float) -> Floats:
    """Return, after each reward, the greatest mean on a grid that has been ruled out as too low.

    The capital from betting that the rewards exceed m is Π (1 + λ(reward − m)). It falls as m rises, so any
    grid of means gives a valid bound. Each time the stream doubles in length, the grid is narrowed.
    """
    lower = np.zeros(len(rewards))
    grid = np.linspace(0, 1, _GRID_CELLS + 1)
    done = 0
    while done < len(rewards):
        seen = rewards[: max(2 * done, _FIRST_BLOCK)]
        means = grid[1:, None]  # The first point of the grid is the bound so far.
        capped_bets = np.minimum(bets[: len(seen)], _LARGEST_BET / means)
        log_capital = np.log1p(capped_bets * (seen - means)).cumsum(axis=1)
        n_ruled_out = np.maximum.accumulate((log_capital >= log_target).sum(axis=0))
        lower[done : len(seen)] = grid[n_ruled_out[done:]]
        done = len(seen)

        bound = lower[done - 1]
        grid = np.linspace(bound, min(bound + abs(seen.mean() - bound) + 1 / done, 1), _GRID_CELLS + 1)
    return lower


_BASELINE_RULES: tuple[uo.Rule | uo.RewardRule | StreamRule, ...] = (
    uo.Rule(_weissman_balls, batched=True, name="fixed-n-weissman", caveat=_FIXED_N_CAVEAT),
    uo.Rule(_agrawal_balls, batched=True, name="fixed-n-agrawal", caveat=_FIXED_N_CAVEAT),
    uo.RewardRule(_hoeffding_bounds, name="fixed-n-hoeffding", caveat=_FIXED_N_CAVEAT),
    uo.RewardRule(_maurer_pontil_bounds, name="fixed-n-maurer-pontil", caveat=_FIXED_N_CAVEAT),
    StreamRule(_predictable_mixture_bounds, "predictable-mixture"),
    StreamRule(_betting_bounds, "betting"),
)

BASELINES: Mapping[str, uo.Rule | uo.RewardRule | StreamRule] = MappingProxyType(
    {rule.name: rule for rule in _BASELINE_RULES}
)
"""Rules to compare with. The coverage checks and the comparisons of width also take them by name."""


# Intervals for a Bernoulli mean.


@dataclass(frozen=True, kw_only=True)
class BernoulliInterval:
    """An entry of `INTERVALS`: a confidence interval for a Bernoulli mean.

    Attributes:
        name: Its key in `INTERVALS`.
        statement: Its formula, as text.
        known_false: Whether it is known to miss with a probability above δ.

    Examples:
        >>> import verification as vf
        >>> lower, upper = vf.INTERVALS["fixed-n-hoeffding"](successes=50, n=100)
        >>> round(float(lower), 3), round(float(upper), 3)
        (0.364, 0.636)
    """

    name: str
    statement: str
    known_false: bool = False
    # It holds the q with p̂ − q ≤ radius(n, δ)·√(proxy_below(q)) and q − p̂ ≤ radius(n, δ)·√(proxy_above(q)).
    _radius: Callable[[Floats, float], Floats] = field(repr=False)
    _proxy_below: Callable[[Floats], Floats] = field(repr=False, default=np.ones_like)
    _proxy_above: Callable[[Floats], Floats] = field(repr=False, default=np.ones_like)

    def __call__(self, successes: ArrayLike, n: ArrayLike, delta: float = 0.05) -> tuple[Floats, Floats]:
        """Return the lower and the upper ends, which are found by bisection and rounded outwards.

        Args:
            successes: The numbers of successes.
            n: The numbers of trials. They are broadcast with ``successes``, and the ends have that shape.
            delta: The failure probability.
        """
        inside = np.stack([np.divide(successes, n)] * 2)
        outside = np.stack([np.zeros_like(inside[0]), np.ones_like(inside[0])])
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            holds = self._contains(successes, n, middle, delta)
            inside = np.where(holds, middle, inside)
            outside = np.where(holds, outside, middle)
        return outside[0], outside[1]

    def _contains(self, successes: ArrayLike, n: ArrayLike, q: Floats, delta: float) -> Bools:
        """Return whether the mean q is in the interval. This needs no search for the ends."""
        excess = np.divide(successes, n) - q
        radius = self._radius(np.asarray(n), delta)
        is_above_lower_end = excess <= radius * np.sqrt(self._proxy_below(q))
        is_below_upper_end = -excess <= radius * np.sqrt(self._proxy_above(q))
        return is_above_lower_end & is_below_upper_end


def _laplace_radius(n: Floats, delta: float) -> Floats:
    return np.sqrt((1 + 1 / n) * np.log(np.sqrt(n + 1) / delta) / (2 * n))


def _hoeffding_radius(n: Floats, delta: float) -> Floats:
    return np.sqrt(np.log(2 / delta) / (2 * n))


def _ucrl3_beta(n: Floats, delta: float) -> Floats:
    return 2 * _laplace_radius(n, delta / 2)


def _g(q: Floats) -> Floats:
    """Return the variance proxy g of the module's docstring. Its limit at ½ is ¼."""
    return np.divide(q - 0.5, logit(q), out=np.full(np.shape(q), 0.25), where=q != 0.5)


def _g_minus(q: Floats) -> Floats:
    return np.where(q < 0.5, _g(q), q * (1 - q))


_BERNOULLI_INTERVALS = (
    BernoulliInterval(
        name="laplace", statement="p̂ ± √((1 + 1/n) log(√(n+1)/δ)/(2n))", _radius=_laplace_radius
    ),
    BernoulliInterval(
        name="fixed-n-hoeffding",
        statement="p̂ ± √(log(2/δ)/(2n))",
        known_false=True,
        _radius=_hoeffding_radius,
    ),
    BernoulliInterval(
        name="ucrl3-beta",
        statement="p̂ − q ≤ β√g₋(q), q − p̂ ≤ β√g(q), with β = √(2(1 + 1/n) log(2√(n+1)/δ)/n)",
        _radius=_ucrl3_beta,
        _proxy_below=_g_minus,
        _proxy_above=_g,
    ),
    BernoulliInterval(
        name="ucrl3-beta-swapped",
        statement="p̂ − q ≤ β√g(q), q − p̂ ≤ β√g₋(q), with β = √(2(1 + 1/n) log(2√(n+1)/δ)/n)",
        known_false=True,
        _radius=_ucrl3_beta,
        _proxy_below=_g,
        _proxy_above=_g_minus,
    ),
    BernoulliInterval(
        name="ucrl3-beta-printed",
        statement="p̂ − q ≤ β√g(q), q − p̂ ≤ β√g₋(q), with β = √((1 + 1/n) log(√(n+1)/δ)/(2n))",
        known_false=True,
        _radius=_laplace_radius,
        _proxy_below=_g,
        _proxy_above=_g_minus,
    ),
)

INTERVALS: Mapping[str, BernoulliInterval] = MappingProxyType(
    {interval.name: interval for interval in _BERNOULLI_INTERVALS}
)
"""Intervals for a Bernoulli mean. `miss_probability` and `check_interval` take an entry or its name."""


def _ucrl3_printed_boxes(counts: uo.Counts, delta: float) -> uo.SetBatch:
    def interval(successes: Floats, n: Floats) -> tuple[Floats, Floats]:
        # Bisection is slow, so it is done once for each distinct (successes, n), held as a complex number.
        distinct, index = np.unique(successes + 1j * n, return_inverse=True)
        lower, upper = INTERVALS["ucrl3-beta-printed"](distinct.real, distinct.imag, delta)
        return lower[index], upper[index]

    return counts.boxes(interval)


ucrl3_printed = uo.Rule(
    _ucrl3_printed_boxes,
    batched=True,
    name="ucrl3-printed",
    caveat="known false: half the proved beta, variance proxies swapped, and no union over successors",
)
"""A rule that is known to be false: UCRL3's β inequalities for each successor, as they were first printed."""
