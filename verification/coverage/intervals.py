"""Intervals for a Bernoulli mean, true and false, with p̂ the frequency of successes in n trials.

UCRL3 keeps the q with p̂ − q ≤ β√g₋(q) and q − p̂ ≤ β√g(q), where g(q) = (½ − q)/log(1/q − 1) is the best
sub-Gaussian variance proxy of a Bernoulli(q), and g₋ is g below ½ and q(1−q) from there on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

import ucrlopt as uo

_Proxy = Callable[[np.ndarray], Any]
_HALVINGS = 54


@dataclass(frozen=True, kw_only=True)
class BernoulliInterval:
    """An entry of `INTERVALS`. ``entry(successes, n, delta=0.05)`` gives (lower, upper).

    Attributes:
        name: Its key in `INTERVALS`.
        statement: The formula, as text.
        known_false: Whether it is known to miss more often than ``delta``.
    """

    name: str
    statement: str
    known_false: bool = False
    _radius: Callable[[Any, float], Any] = field(repr=False)
    _below: _Proxy = field(repr=False, default=np.ones_like)
    _above: _Proxy = field(repr=False, default=np.ones_like)

    def __call__(
        self, successes: ArrayLike, n: ArrayLike, delta: float = 0.05
    ) -> tuple[np.ndarray, np.ndarray]:
        inside = np.stack([np.divide(successes, n)] * 2)
        outside = np.stack([np.zeros_like(inside[0]), np.ones_like(inside[0])])
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            holds = self._holds(successes, n, middle, delta)
            inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
        return outside[0], outside[1]

    def _holds(self, successes: Any, n: Any, q: np.ndarray, delta: float) -> np.ndarray:
        """Whether q is in the interval, which needs no search for its ends."""
        excess, radius = np.divide(successes, n) - q, self._radius(np.asarray(n), delta)
        return (excess <= radius * np.sqrt(self._below(q))) & (-excess <= radius * np.sqrt(self._above(q)))


def _laplace(n: np.ndarray, d: float) -> np.ndarray:
    return np.sqrt((1 + 1 / n) * np.log(np.sqrt(n + 1) / d) / (2 * n))


def _hoeffding(n: np.ndarray, d: float) -> np.ndarray:
    return np.sqrt(np.log(2 / d) / (2 * n))


def _beta(n: np.ndarray, d: float) -> np.ndarray:
    return 2 * _laplace(n, d / 2)


def _g(q: np.ndarray) -> np.ndarray:
    return np.divide(q - 0.5, logit(q), out=np.full(np.shape(q), 0.25), where=q != 0.5)


def _g_minus(q: np.ndarray) -> np.ndarray:
    return np.where(q < 0.5, _g(q), q * (1 - q))


_ENTRIES = (
    BernoulliInterval(name="laplace", statement="p̂ ± √((1 + 1/n) log(√(n+1)/δ)/(2n))", _radius=_laplace),
    BernoulliInterval(
        name="fixed-n-hoeffding", statement="p̂ ± √(log(2/δ)/(2n))", known_false=True, _radius=_hoeffding
    ),
    BernoulliInterval(
        name="ucrl3-beta",
        statement="p̂ − q ≤ β√g₋(q), q − p̂ ≤ β√g(q), with β = √(2(1 + 1/n) log(2√(n+1)/δ)/n)",
        _radius=_beta,
        _below=_g_minus,
        _above=_g,
    ),
    BernoulliInterval(
        name="ucrl3-beta-swapped",
        statement="p̂ − q ≤ β√g(q), q − p̂ ≤ β√g₋(q), with β = √(2(1 + 1/n) log(2√(n+1)/δ)/n)",
        known_false=True,
        _radius=_beta,
        _below=_g,
        _above=_g_minus,
    ),
    BernoulliInterval(
        name="ucrl3-beta-printed",
        statement="p̂ − q ≤ β√g(q), q − p̂ ≤ β√g₋(q), with β = √((1 + 1/n) log(√(n+1)/δ)/(2n))",
        known_false=True,
        _radius=_laplace,
        _below=_g,
        _above=_g_minus,
    ),
)

INTERVALS: Mapping[str, BernoulliInterval] = MappingProxyType({entry.name: entry for entry in _ENTRIES})
"""Intervals for a Bernoulli mean, by name. `miss_probability` and `check_interval` take either."""


def _printed_boxes(counts: uo.Counts, delta: float) -> uo.SetBatch:
    def interval(successes: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distinct, back = np.unique(successes + 1j * n, return_inverse=True)
        lower, upper = INTERVALS["ucrl3-beta-printed"](distinct.real, distinct.imag, delta)
        return lower[back], upper[back]

    return counts.boxes(interval)


ucrl3_printed = uo.Rule(
    _printed_boxes,
    batched=True,
    name="ucrl3-printed",
    caveat="known false: half the proved beta, variance proxies swapped, and no union over successors",
)
"""A rule that is known to be false: UCRL3's β inequalities for each successor, as they were first printed."""
