"""Evaluation in float64 that keeps extreme parameters from SciPy's quantiles of discrete distributions.

``scipy.stats.binom.ppf(0.3, 1e17, 0.5)`` does not return, and some such calls abort the process. A search
over an infinite range would make them. So it runs a rebound copy of the claim, in which these calls raise an
`OverflowError` instead.
"""

import types
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from .rebinding import AttributeProxy, Rebinder, is_scipy_distribution

_Result = TypeVar("_Result")

_QUANTILE_METHODS = {"ppf", "isf", "interval", "median"}
_LEVEL_KEYWORDS = {"q", "confidence"}  # These arguments are probabilities, and not parameters.

# How large a parameter may be.
_PARAMETER_LIMITS = dict.fromkeys(("bernoulli", "binom", "geom", "poisson", "randint"), 1e15)
_PARAMETER_LIMITS["nbinom"] = 1e12
_DEFAULT_PARAMETER_LIMIT = 1e6  # SciPy finds the quantiles of most other families by summing the masses.


def guard_quantiles(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Return a guarded copy if the function or a helper of it asks for a quantile, and else the function."""
    guard = QuantileGuard()
    copy = guard.substitute(function)
    return copy if guard.asks_for_quantiles else function


class QuantileGuard(Rebinder):
    """Substitutes SciPy's discrete distributions in plain functions, and leaves everything else as it is.

    Attributes:
        asks_for_quantiles: Whether any function that has been copied names a quantile method.
    """

    asks_for_quantiles = False

    def substitute(self, value: object) -> Any:
        if isinstance(value, types.ModuleType) and value.__name__ in ("scipy", "scipy.stats"):
            return AttributeProxy(value, self)
        if _is_discrete_distribution(value):
            return _GuardedDistribution(value, [])
        if isinstance(value, types.MethodType) and _is_discrete_distribution(value.__self__):
            self.asks_for_quantiles |= value.__name__ in _QUANTILE_METHODS
            return getattr(_GuardedDistribution(value.__self__, []), value.__name__)
        return super().substitute(value)

    def rewrite_code(self, code: types.CodeType) -> types.CodeType:
        self.asks_for_quantiles |= not _QUANTILE_METHODS.isdisjoint(code.co_names)
        return code


def _is_discrete_distribution(value: object) -> bool:
    return is_scipy_distribution(value) and hasattr(value, "pmf")


class _GuardedDistribution:
    """The substitute of a discrete family, or of a frozen distribution together with its parameters."""

    def __init__(self, distribution: Any, frozen_parameters: Sequence[object]) -> None:
        self._distribution = distribution
        self._frozen_parameters = frozen_parameters

    def __call__(self, *args: object, **named: object) -> "_GuardedDistribution":
        """Freeze the distribution, as in ``binom(10, 0.5)``."""
        return _GuardedDistribution(self._distribution(*args, **named), [*args, *named.values()])

    def __getattr__(self, name: str) -> object:
        if name not in _QUANTILE_METHODS:
            return getattr(self._distribution, name)

        def quantile(*args: object, **named: object) -> object:
            positional = args if name == "median" else args[1:]  # The other methods take the level first.
            by_keyword = [value for key, value in named.items() if key not in _LEVEL_KEYWORDS]
            family = getattr(self._distribution, "dist", self._distribution)  # A frozen one has `dist`.
            _check_parameters(family.name, [*self._frozen_parameters, *positional, *by_keyword])
            return getattr(self._distribution, name)(*args, **named)

        return quantile


def _check_parameters(family: str, parameters: Sequence[object]) -> None:
    """Raise an `OverflowError` if SciPy might not finish a quantile of this family."""
    sizes = [abs(np.asarray(parameter, dtype=float)) for parameter in parameters]
    largest = max((size.max(initial=1) for size in sizes), default=1)
    if family == "nbinom":  # Its time grows with n/p, the largest parameter over the smallest.
        largest /= min((size.min(initial=1, where=size > 0) for size in sizes), default=1)
    if largest > _PARAMETER_LIMITS.get(family, _DEFAULT_PARAMETER_LIMIT):
        raise OverflowError("the parameters are too extreme for SciPy to compute a discrete quantile")
