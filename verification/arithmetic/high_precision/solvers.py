"""ucrlopt's own solvers inside a high-precision evaluation.

They run in float64, but their errors are bounded. So each figure that has a bound becomes an interval, and
any other figure is refused.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import ucrlopt as uo

from .arrays import MPArray, promote
from .scalars import MPReal, UnsupportedStepError, interval_between, to_exact, to_floats, to_real, to_reals

_ACCURACY = 1e-6  # `uo.solve` and `uo.diameter` confirm six digits.
_ROUNDING = 1e-9  # Added to a certified interval, since the inputs were rounded to float64.
_WIDEST_INPUT = 1e-11
_MOST_ENTRIES = 200_000  # Of a model's transitions, as a dense matrix.

_between: Any = np.frompyfunc(lambda low, high: interval_between(to_real(low), to_real(high)), 2, 1)


def _within(values: Any, errors: Any) -> Any:
    """Intervals round some floats. Where the error is 0, the value is exact."""
    centres, radii = to_exact(values), to_exact(errors)
    return np.where(np.asarray(errors) == 0, centres, _between(centres - radii, centres + radii))[()]


def _certified(low: Any, high: Any, *, is_certified: bool) -> Any:
    if not (is_certified and np.isfinite([low, high]).all()):
        raise UnsupportedStepError("a solver's result that was not certified")
    return _within(low / 2 + high / 2, abs(high - low) / 2 + _ROUNDING * (1 + np.abs([low, high]).max()))


def _solution_figures(solution: uo.Solution, mdp: Any) -> dict[str, Any]:
    if solution.caveats:
        raise UnsupportedStepError("a solution whose digits were not confirmed")
    reward_size = np.abs(mdp.rewards).max() if isinstance(mdp, uo.MDP) else 1
    gain_error = _ACCURACY * max(reward_size, np.abs(solution.gains).max())
    bias_error = gain_error + _ACCURACY * solution.bias_span
    is_played = np.zeros(solution.gaps.shape, bool)
    if np.ndim(solution.policy) == 1:
        is_played[np.arange(len(is_played)), solution.policy] = True
    errors = {
        "gain": gain_error,
        "gains": gain_error,
        "bias": bias_error,
        "bias_span": 2 * bias_error,
        "gaps": 3 * bias_error * ~is_played,
        "variances": 4 * bias_error * (np.sqrt(solution.variances) + bias_error),
        "occupancy": _ACCURACY * (solution.occupancy > 0),
    }
    figures = {name: _within(getattr(solution, name), error) for name, error in errors.items()}
    if np.ndim(solution.policy) == 1 and (is_played | (abs(solution.gaps) > 3 * bias_error)).all():
        figures["policy"] = solution.policy
    else:  # Rounding may have chosen among the actions.
        del figures["occupancy"]
    return figures


class _Transitions(MPArray):
    """Stands for a model's sparse matrix of transitions."""

    def toarray(self) -> Any:
        return self.copy().view(MPArray)


def _model_figures(mdp: uo.MDP, read: Callable[[Any], Any]) -> dict[str, Any]:
    def summing_to_one(rows: Any) -> Any:
        totals = read(rows).sum(axis=-1, keepdims=True)
        return read(rows) / (totals + (rows.sum(axis=-1, keepdims=True) == 0))

    if math.prod(mdp.transitions.shape) > _MOST_ENTRIES:
        return {}
    return {
        "transitions": summing_to_one(mdp.transitions.toarray()).view(_Transitions),
        "start": summing_to_one(mdp.start),
        "rewards": read(mdp.rewards),
        "reward_range": mdp.reward_range,
    }


def _figures(result: Any, arguments: list[Any]) -> dict[str, Any]:
    """The attributes of a result that hold floats and have error bounds."""
    if isinstance(result, uo.MDP):
        return _model_figures(result, to_reals)
    if isinstance(result, uo.Solution):
        return _solution_figures(result, arguments[0] if arguments else None)
    # Each end of a certified interval stands for any number in it, and the two need not be equal.
    if isinstance(result, uo.Maximum) and result.upper_bound is not None:
        ends = result.value, result.upper_bound
        return {name: _certified(*ends, is_certified=True) for name in ("value", "upper_bound")}
    if isinstance(result, uo.Plan):
        ends = result.gain_bounds[0], result.gain_bounds[1] + result.slack
        return {"gain_bounds": tuple(_certified(*ends, is_certified=result.certified) for _ in range(2))}
    if isinstance(result, uo.Values):
        columns = [_certified(*result.bounds.T, is_certified=result.certified) for _ in range(2)]
        return {"bounds": np.column_stack(columns)}
    return {}


class Bounded:
    """Stands for one of ucrlopt's modules, functions or objects. ``on_call`` is told of each float64 call."""

    def __init__(
        self, target: Any, on_call: Callable[[], None], figures: dict[str, Any] | None = None
    ) -> None:
        self._target = target
        self._on_call = on_call
        self._figures = _figures(target, []) if figures is None else figures

    def __getattr__(self, name: str) -> Any:
        if name in self._figures:
            return promote(self._figures[name])
        value = getattr(self._target, name)
        if isinstance(value, type) and issubclass(value, BaseException):
            return value
        if callable(value) or type(value).__module__.startswith("ucrlopt"):
            return Bounded(value, self._on_call)
        if isinstance(self._target, uo.MDP | uo.Structure) and np.asarray(value).dtype.kind in "biuU":
            return promote(value)
        raise UnsupportedStepError(f"{type(self._target).__name__}.{name}, which has no error bound")

    def __call__(self, *args: Any, **options: Any) -> Any:
        self._on_call()
        name = getattr(self._target, "__name__", "a solver")
        arguments = [_in_float64(value) for value in args]
        named = {key: _in_float64(value) for key, value in options.items()}
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always", uo.ConvergenceWarning)
            result = self._target(*arguments, **named)
        if warned:
            raise UnsupportedStepError(f"{name}, which warned: {warned[0].message}")
        if self._target is uo.diameter:
            return _within(result, _ACCURACY * result) if math.isfinite(result) else to_real(result)
        if not type(result).__module__.startswith("ucrlopt"):
            raise UnsupportedStepError(f"ucrlopt's {name}, which has no error bound")
        return Bounded(result, self._on_call, _figures(result, [*arguments, *named.values()]))


def exact_model(mdp: uo.MDP, on_call: Callable[[], None]) -> Bounded:
    """A model whose rewards are exact, and whose rows sum to exactly 1."""
    return Bounded(mdp, on_call, _model_figures(mdp, to_exact))


def _in_float64(value: Any) -> Any:
    if isinstance(value, Bounded):
        return value._target
    if type(value) in (list, tuple):
        return type(value)(map(_in_float64, value))
    if isinstance(value, MPReal) or (isinstance(value, np.ndarray) and value.dtype == object):
        low, high = np.array([to_real(x).bounds() for x in np.asarray(value).flat]).T
        if (high - low > _WIDEST_INPUT * abs(high)).any():
            raise UnsupportedStepError("a solver whose input is itself inexact")
        return to_floats(np.asarray(value))[()]
    if isinstance(value, MPArray):
        return np.asarray(value)
    return int(value) if isinstance(value, int) and not isinstance(value, bool) else value
