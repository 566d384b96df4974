"""`check_reward_coverage`: how often a reward rule's bounds ever lose the true mean."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo

from .._inputs import Array, generator
from ._inputs import MOST_STEPS, Clock, distribution, probability, time_at
from ._tally import CoverageReport, Tally

_ROUNDING = 1e-9


class MissedMean(NamedTuple):
    """A sample's statistics, and its bounds, which do not hold the true mean."""

    n: int
    mean: float
    variance: float
    lower: float
    upper: float

    def __str__(self) -> str:
        sample = f"mean {self.mean:.6g} and variance {self.variance:.6g}"
        return f"at n = {self.n:,}, {sample} give the bounds {self.lower:.6g} and {self.upper:.6g}"


def check_reward_coverage(
    rule: Callable[..., Any] | str,
    law: Any,
    *,
    delta: float = 0.05,
    horizon: int = 1000,
    runs: int = 2000,
    seed: int = 0,
    t: Clock = None,
    pair: tuple[int, int] = (0, 0),
    n_states: int = 1,
    n_actions: int = 1,
    n_pairs: int = 1,
    confidence: float = 0.95,
) -> CoverageReport:
    """`check_coverage` for a reward rule, with every run judged at every n. A miss on either side counts.

    Args:
        rule: ``rule(mean, variance, n, delta) -> (lower, upper)`` on arrays, or a name.
        law: Of rewards in [0, 1]. A number is a Bernoulli mean. A dict maps rewards to probabilities, so
            ``{0.3: 1}`` is a fixed reward. A SciPy distribution, like ``stats.beta(2, 5)``, serves too.

    Returns:
        A report whose witness has the fields ``n``, ``mean``, ``variance``, ``lower`` and ``upper``.
    """
    sizer, rng, (truth, draw) = uo.reward_rule(rule), generator(seed), _sampler(law)
    tally = Tally(delta, horizon, runs, confidence, MOST_STEPS)
    told: dict[str, Any] = {"pair": pair, "n_states": n_states, "n_actions": n_actions, "n_pairs": n_pairs}
    live, totals = np.arange(tally.runs), np.zeros(tally.runs, complex)
    for n in range(1, tally.horizon + 1):
        rewards = draw(tally.runs, rng)
        totals += rewards + 1j * rewards**2  # One number for both sums, so that equal runs share a call.
        distinct, sample_of = np.unique(totals[live], return_inverse=True)
        means = np.clip(distinct.real / n, 0, 1)
        variances = np.clip(distinct.imag / n - means**2, 0, means * (1 - means))
        lower, upper = sizer(means, variances, n, tally.delta, t=time_at(t, n), **told)
        missed = (truth < lower - _ROUNDING) | (truth > upper + _ROUNDING)
        if tally.witness is None and missed.any():
            tally.witness = MissedMean(n, *(float(x[missed][0]) for x in (means, variances, lower, upper)))
        tally.first_misses += [n] * int(missed[sample_of].sum())
        if not len(live := live[~missed[sample_of]]):
            break
    checked = f"every run at every n up to {tally.horizon:,}, against the mean {truth:.6g}"
    return tally.report(sizer.name, checked, sizer.caveat)


def _sampler(law: Any) -> tuple[float, Callable[[int, np.random.Generator], Array]]:
    """A law's mean, and a way to draw from it."""
    if isinstance(law, numbers.Real):
        chance = probability(law, "a Bernoulli mean", closed=True)
        law = {0: 1 - chance, 1: chance}
    if isinstance(law, Mapping):
        rewards = np.array([probability(reward, "a reward", closed=True) for reward in law])
        chances = distribution(list(law.values()), "the law")
        return float(rewards @ chances), lambda size, rng: rng.choice(rewards, size, p=chances)
    if not all(hasattr(law, method) for method in ("rvs", "mean", "support")):
        kinds = "a Bernoulli mean, a dict from rewards to probabilities, or a frozen SciPy distribution"
        raise uo.InputError(f"law must be {kinds}, not {law!r}")
    low, high = law.support()
    if not 0 <= low <= high <= 1:
        raise uo.InputError(f"rewards must lie in [0, 1], but the law reaches from {low} to {high}")
    return float(law.mean()), lambda size, rng: law.rvs(size=size, random_state=rng)
