"""`INTERVALS`: confidence intervals for a Bernoulli mean, of which some are known not to cover.

Let p̂ be the frequency of successes in n trials. Each interval keeps the means q with

    p̂ − q ≤ β√v₋(q)   and   q − p̂ ≤ β√v₊(q),

for a radius β(n, δ) and two variance proxies: v₋ for the means below p̂, and v₊ for those above. UCRL3 has
v₊ = g and v₋ = g₋. Here g(q) = (½ − q)/log(1/q − 1) is the best sub-Gaussian variance proxy of a
Bernoulli(q), and g₋ is g below ½ and q(1 − q) from there on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

import ucrlopt as uo
from ucrlopt._util.arrays import Bools, Floats
from ucrlopt._util.validation import as_floats, check_delta

_BISECTIONS = 54  # Enough to narrow [0, 1] to the spacing of float64.


@dataclass(frozen=True, kw_only=True)
class BernoulliInterval:
    """An entry of `INTERVALS`: a confidence interval for a Bernoulli mean.

    Attributes:
        name: Its key in `INTERVALS`.
        statement: Its formula, as text.
        known_false: Whether its probability of miscoverage, over all sample sizes, is known to exceed δ.

    Examples:
        >>> import verification as vf
        >>> lower, upper = vf.INTERVALS["fixed-n-hoeffding"](successes=50, n=100)
        >>> round(float(lower), 3), round(float(upper), 3)
        (0.364, 0.636)
    """

    name: str
    statement: str
    known_false: bool = False
    # β, v₋ and v₊ of the module's docstring.
    _radius: Callable[[Floats, float], Floats] = field(repr=False)
    _proxy_below: Callable[[Floats], Floats] = field(repr=False, default=np.ones_like)
    _proxy_above: Callable[[Floats], Floats] = field(repr=False, default=np.ones_like)

    def __call__(self, successes: ArrayLike, n: ArrayLike, delta: float = 0.05) -> tuple[Floats, Floats]:
        """Return the lower and the upper ends, which are found by bisection and rounded outwards.

        Args:
            successes: The numbers of successes, from 0 to ``n``.
            n: The numbers of trials. They are broadcast with ``successes``, and the ends have that shape.
            delta: The failure probability.
        """
        successes, n, delta = as_floats(successes, "successes"), as_floats(n, "n"), check_delta(delta)
        if not ((successes >= 0) & (successes <= n) & (n > 0) & np.isfinite(n)).all():
            raise uo.InputError("n must be positive and finite, and successes must lie from 0 to n")

        # The two ends are found together: index 0 is for the lower, and index 1 for the upper.
        inside = np.stack([successes / n] * 2)
        outside = np.stack([np.zeros_like(inside[0]), np.ones_like(inside[0])])
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            holds = interval_contains(self, successes, n, middle, delta)
            inside = np.where(holds, middle, inside)
            outside = np.where(holds, outside, middle)
        return outside[0], outside[1]


def interval_contains(
    interval: BernoulliInterval, successes: ArrayLike, n: ArrayLike, q: Floats, delta: float
) -> Bools:
    """Return whether the mean q is in the interval. This needs no search for the ends."""
    excess = np.divide(successes, n) - q
    radius = interval._radius(np.asarray(n), delta)
    is_above_lower_end = excess <= radius * np.sqrt(interval._proxy_below(q))
    is_below_upper_end = -excess <= radius * np.sqrt(interval._proxy_above(q))
    return is_above_lower_end & is_below_upper_end


def _laplace_radius(n: Floats, delta: float) -> Floats:
    """Return the radius of Laplace's method of mixtures, which holds at all n at once."""
    return np.sqrt((1 + 1 / n) * np.log(np.sqrt(n + 1) / delta) / (2 * n))


def _hoeffding_radius(n: Floats, delta: float) -> Floats:
    return np.sqrt(np.log(2 / delta) / (2 * n))


def _ucrl3_beta(n: Floats, delta: float) -> Floats:
    """Return √(2(1 + 1/n) log(2√(n+1)/δ)/n)."""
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
    caveat=(
        "this rule is known to be invalid: its β is half the proved value, its variance proxies are "
        "swapped, and it has no union bound over next states"
    ),
)
"""A confidence rule that is known to be invalid. It uses ``"ucrl3-beta-printed"`` for each next state."""
