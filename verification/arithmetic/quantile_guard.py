"""Keeps extreme parameters away from the quantile functions of SciPy's discrete distributions.

``scipy.stats.binom.ppf(0.3, 1e17, 0.5)`` does not return, and some such calls abort the process. A search
over an infinite range would make them. So it runs a copy of the claim in which they raise instead.
"""

import types
from collections.abc import Callable
from typing import Any

import numpy as np

from .rebinding import AttributeProxy, Rebinder, library_of

_QUANTILES = {"ppf", "isf", "interval", "median"}
_LEVELS = {"q", "confidence"}

# How large a parameter may be. SciPy finds the quantiles of most other laws by summing.
_LIMITS = dict.fromkeys(("bernoulli", "binom", "geom", "poisson", "randint"), 1e15) | {"nbinom": 1e12}
_LIMIT_OF_OTHERS = 1e6


def _check(name: str, parameters: list[Any]) -> None:
    sizes = [abs(np.asarray(parameter, dtype=float)) for parameter in parameters]
    largest = max((size.max(initial=1) for size in sizes), default=1)
    if name == "nbinom":  # Its time grows with n/p.
        largest /= min((size.min(initial=1, where=size > 0) for size in sizes), default=1)
    if largest > _LIMITS.get(name, _LIMIT_OF_OTHERS):
        raise OverflowError("SciPy cannot find a quantile of a discrete law with such extreme parameters")


def _is_discrete_law(value: Any) -> bool:
    is_law = library_of(value) == "scipy" and hasattr(value, "freeze") and not isinstance(value, type)
    return is_law and hasattr(value, "pmf")


class _GuardedLaw:
    """A discrete distribution, or a frozen one together with its parameters."""

    def __init__(self, law: Any, parameters: list[Any]) -> None:
        self._law = law
        self._parameters = parameters

    def __call__(self, *args: Any, **named: Any) -> "_GuardedLaw":
        return _GuardedLaw(self._law(*args, **named), [*args, *named.values()])

    def __getattr__(self, name: str) -> Any:
        def quantile(*args: Any, **named: Any) -> Any:
            given = [*(args if name == "median" else args[1:])]
            given += [value for key, value in named.items() if key not in _LEVELS]
            _check(getattr(self._law, "dist", self._law).name, [*self._parameters, *given])
            return getattr(self._law, name)(*args, **named)

        return quantile if name in _QUANTILES else getattr(self._law, name)


class QuantileGuard(Rebinder):
    """Copies plain functions, and leaves all else as it is."""

    asks_for_quantiles = False

    def lift(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType) and value.__name__ in ("scipy", "scipy.stats"):
            return AttributeProxy(value, self)
        if _is_discrete_law(value):
            return _GuardedLaw(value, [])
        if isinstance(value, types.MethodType) and _is_discrete_law(value.__self__):
            self.asks_for_quantiles |= value.__name__ in _QUANTILES
            return getattr(_GuardedLaw(value.__self__, []), value.__name__)
        return super().lift(value)

    def _lift_own(self, value: Any) -> Any:
        return super()._lift_own(value) if isinstance(value, types.FunctionType) else value

    def _code(self, code: types.CodeType) -> types.CodeType:
        self.asks_for_quantiles |= not _QUANTILES.isdisjoint(code.co_names)
        return super()._code(code)


def guard_quantiles(function: Callable[..., Any]) -> Callable[..., Any]:
    """Such a copy if the function, or a helper of it, asks for a quantile. Otherwise the function itself."""
    guard = QuantileGuard()
    copy = guard.lift(function)
    return copy if guard.asks_for_quantiles else function
