"""The rules that the coverage checks know by name, beside the agents' own.

`BASELINES` holds two kinds of rule to compare with. The *fixed-n* rules are proved at each sample size alone,
and need not cover. Beside them one sees how much wider a set must be to hold at all n at once. The two rules
that read the stream of rewards do cover. They follow Waudby-Smith and Ramdas (2024), "Estimating means of
bounded random variables by betting". A gambler starts with a *capital* of 1, and bets a share λ of it on each
reward's difference from a supposed mean. At the true mean the capital is a martingale, and so is unlikely
ever to grow large.
"""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from ..catalogue.tails import agrawal_level, maurer_pontil_radius, weissman_radius
from ..core.resolver import kind_of, takes_reward_stream
from .rules import RuleOrName, StreamRule

_FIXED_N_CAVEAT = "this baseline is valid at each fixed sample size, but it is not time-uniform"
_LARGEST_BET = 0.5  # The share of the capital that one bet may lose.
_MEANS_ON_GRID = 64  # The betting rule tests this many means at a time.
_REWARDS_ON_FIRST_GRID = 16


def resolve_transition_rule(rule: RuleOrName) -> uo.Rule:
    """Return a rule for transitions, as `ucrlopt.rule` does. The name of a baseline is accepted too."""
    rule = BASELINES.get(rule, rule) if isinstance(rule, str) else rule
    if kind_of(rule) == "reward-rule":
        raise uo.InputError("this is a reward rule, so use check_reward_coverage or compare_reward_widths")
    return uo.rule(rule)


def resolve_reward_rule(rule: RuleOrName) -> uo.RewardRule | StreamRule:
    """Return a rule for rewards, as `ucrlopt.reward_rule` does, or else a baseline or a stream rule."""
    rule = BASELINES.get(rule, rule) if isinstance(rule, str) else rule
    if kind_of(rule) == "rule":
        raise uo.InputError(
            "this is a confidence rule for transitions, so use check_coverage or compare_widths"
        )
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
    # Each side gets half of δ. The bound needs n ≥ 2, so n = 1 takes the radius of n = 2, which exceeds 1.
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
    grid = np.linspace(0, 1, _MEANS_ON_GRID + 1)
    done = 0  # How many rewards have their bound.
    while done < len(rewards):
        seen = rewards[: max(2 * done, _REWARDS_ON_FIRST_GRID)]
        means = grid[1:, None]  # The first point of the grid is the bound so far.
        capped_bets = np.minimum(bets[: len(seen)], _LARGEST_BET / means)
        log_capital = np.log1p(capped_bets * (seen - means)).cumsum(axis=1)
        n_ruled_out = np.maximum.accumulate((log_capital >= log_target).sum(axis=0))
        lower[done : len(seen)] = grid[n_ruled_out[done:]]
        done = len(seen)

        # The next bounds should lie between the last one and the sample's mean, or just beyond that.
        bound = lower[done - 1]
        grid = np.linspace(bound, min(bound + abs(seen.mean() - bound) + 1 / done, 1), _MEANS_ON_GRID + 1)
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
"""Baseline confidence rules and reward rules. The checks of coverage and of width accept their names."""
