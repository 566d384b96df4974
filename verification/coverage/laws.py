"""Laws of rewards in [0, 1]."""

import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import ucrlopt as uo

from .inputs import distribution, probability, tolerance, too_small_to_see
from .worst import rare_masses


class Law:
    """A Bernoulli mean, a dict from rewards to probabilities, or a frozen SciPy distribution.

    Attributes:
        rewards: Its values, or None if it is SciPy's.
        chances: Their probabilities.
        doubt: Why a miss could go unseen, or None.
    """

    def __init__(self, given: Any) -> None:
        self.given = given
        self.rewards: np.ndarray | None = None
        if isinstance(given, numbers.Real):
            chance = probability(given, "a Bernoulli mean", closed=True)
            given = {0: 1 - chance, 1: chance}
        if isinstance(given, Mapping):
            self.rewards = np.array([probability(reward, "a reward", closed=True) for reward in given])
            self.chances = distribution(list(given.values()), "the law")
            self.mean = min(float(self.rewards @ self.chances), 1)
        else:
            self.mean = _scipy_mean(given)
        sides = np.array([self.mean, 1 - self.mean])
        self.doubt = too_small_to_see(sides)
        self._slack = tolerance(sides)

    def draw(self, size: int, rng: np.random.Generator) -> np.ndarray:
        if self.rewards is None:
            return np.asarray(self.given.rvs(size=size, random_state=rng), float)
        return rng.choice(self.rewards, size, p=self.chances)

    def is_outside(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        return (self.mean < lower - self._slack) | (self.mean > upper + self._slack)

    def __str__(self) -> str:
        if isinstance(self.given, numbers.Real):
            return f"Bernoulli({self.mean:.6g})"
        if self.rewards is None or len(self.rewards) > 6:
            return f"a law of mean {self.mean:.6g}"
        pairs = zip(self.rewards, self.chances, strict=True)
        return "{" + ", ".join(f"{reward:g}: {chance:.6g}" for reward, chance in pairs) + "}"


def _scipy_mean(law: Any) -> float:
    if not all(hasattr(law, method) for method in ("rvs", "mean", "support")):
        kinds = "a Bernoulli mean, a dict from rewards to probabilities, or a frozen SciPy distribution"
        raise uo.InputError(f"law must be {kinds}, not {law!r}")
    try:
        low, high = law.support()
    except TypeError:
        raise uo.InputError("give the law its parameters, as in stats.beta(2, 5)") from None
    if not 0 <= low <= high <= 1:
        raise uo.InputError(f"rewards must lie in [0, 1], but the law reaches from {low} to {high}")
    return float(law.mean())


def candidate_laws(horizon: int) -> Iterator[Law]:
    """Coins, and nearly constant rewards with a rare 0 or 1, which mislead a sample's variance."""
    yield Law(0.5)
    rare = rare_masses(horizon)
    for mass in rare:
        yield from (Law(mass), Law(1 - mass))
    for mass in rare[1::2]:
        yield from (Law({0: mass, 0.7: 1 - mass}), Law({0.3: 1 - mass, 1: mass}))
    yield from (Law({0.3: 1}), Law({0.4: 0.5, 0.6: 0.5}), Law({fifths / 5: 1 / 6 for fifths in range(6)}))
