"""Calls of ucrlopt's own solvers inside a high-precision evaluation.

A claim may call `ucrlopt.solve`, `ucrlopt.evi` or a set's ``maximize``. These run in float64, but they bound
their own errors. So `SolverProxy` rounds the arguments to float64, calls the real solver, and offers each
attribute of the result that has an error bound as an interval. It refuses any other attribute that holds
floats. To make another result available to claims, add its bounds to `_enclose_attributes`.
"""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from .arrays import MPArray, promote
from .precision import UnsupportedStepError
from .scalars import MPReal, Reals, interval_between, map_reals, to_exact, to_floats, to_real, to_reals

_SOLVER_ACCURACY = 1e-6  # `uo.solve` and `uo.diameter` confirm six digits.
_INPUT_ROUNDING = 1e-9  # A certified interval is widened by this, since the inputs were rounded to float64.
_WIDEST_INPUT = 1e-11  # An input whose relative width is larger cannot be passed to a solver as one float.
_MOST_TRANSITIONS = 200_000  # A model whose dense matrix would have more entries offers no arrays.


class SolverProxy:
    """The substitute of one of ucrlopt's modules, functions or objects.

    Args:
        target: The original.
        on_call: Called whenever float64 code is run through this proxy, or through one obtained from it.
        attributes: The high-precision values of the target's attributes. By default they are derived from it.
    """

    def __init__(
        self, target: Any, on_call: Callable[[], None], attributes: Mapping[str, object] | None = None
    ) -> None:
        self._target = target
        self._on_call = on_call
        self._attributes = _enclose_attributes(target, []) if attributes is None else attributes

    def __getattr__(self, name: str) -> object:
        if name in self._attributes:
            return promote(self._attributes[name])
        value = getattr(self._target, name)
        if isinstance(value, type) and issubclass(value, BaseException):
            return value
        if callable(value) or _is_ucrlopt_object(value):
            return SolverProxy(value, self._on_call)
        # The sizes, labels and graph structure of a model are discrete, so rounding does not affect them.
        if isinstance(self._target, uo.MDP | uo.Structure) and np.asarray(value).dtype.kind in "biuU":
            return promote(value)
        raise UnsupportedStepError(f"{type(self._target).__name__}.{name}, which has no error bound")

    def __call__(self, *args: object, **options: object) -> object:
        self._on_call()
        name = getattr(self._target, "__name__", "a solver")
        positional = [_to_float64(value) for value in args]
        named = {key: _to_float64(value) for key, value in options.items()}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", uo.ConvergenceWarning)
            result = self._target(*positional, **named)
        if caught:
            raise UnsupportedStepError(f"{name}, which warned: {caught[0].message}")
        if self._target is uo.diameter:
            return _enclose(result, _SOLVER_ACCURACY * result) if math.isfinite(result) else to_real(result)
        if not _is_ucrlopt_object(result):
            raise UnsupportedStepError(f"ucrlopt's {name}, which has no error bound")
        return SolverProxy(result, self._on_call, _enclose_attributes(result, [*positional, *named.values()]))


def exact_model(mdp: uo.MDP, on_call: Callable[[], None]) -> SolverProxy:
    """Return the substitute of an input model, whose rewards are exact and whose rows sum to exactly 1."""
    return SolverProxy(mdp, on_call, _convert_model(mdp, to_exact))


def _is_ucrlopt_object(value: object) -> bool:
    return type(value).__module__.startswith("ucrlopt")


def _to_float64(value: object) -> object:
    """Convert an argument of a solver back from high precision."""
    if isinstance(value, SolverProxy):
        return value._target
    if type(value) is list or type(value) is tuple:
        return type(value)(map(_to_float64, value))
    if isinstance(value, MPReal) or (isinstance(value, np.ndarray) and value.dtype == object):
        low, high = np.array([to_real(x).nearest_ends() for x in np.asarray(value).flat]).T
        if (high - low > _WIDEST_INPUT * abs(high)).any():
            raise UnsupportedStepError("a solver whose input is itself inexact")
        return to_floats(value)[()]
    if isinstance(value, MPArray):
        return np.asarray(value)
    return int(value) if isinstance(value, int) and not isinstance(value, bool) else value


def _enclose_attributes(result: object, arguments: Sequence[object]) -> dict[str, object]:
    """Enclose the attributes of a result that have error bounds, given the solver's arguments."""
    if isinstance(result, uo.MDP):
        return _convert_model(result, to_reals)
    if isinstance(result, uo.Solution):
        return _enclose_solution(result, arguments[0] if arguments else None)

    # Each end of a certified interval is only known to lie in that interval. The two ends are enclosed
    # separately, since one shared enclosure would say that they are equal.
    if isinstance(result, uo.Maximum) and result.upper_bound is not None:
        low, high = result.value, result.upper_bound
        return {name: _enclose_certified(low, high, is_certified=True) for name in ("value", "upper_bound")}
    if isinstance(result, uo.Plan):
        state_bounds = result.state_bounds  # These include any slack, on the side where it belongs.
        low, high = state_bounds[:, 0].min(), state_bounds[:, 1].max()
        ends = [_enclose_certified(low, high, is_certified=result.certified) for _ in range(2)]
        return {"gain_bounds": tuple(ends)}
    if isinstance(result, uo.Values):
        lows, highs = result.bounds.T
        ends = [_enclose_certified(lows, highs, is_certified=result.certified) for _ in range(2)]
        return {"bounds": np.column_stack(ends)}
    return {}


def _enclose_solution(solution: uo.Solution, mdp: object) -> dict[str, object]:
    if not math.isfinite(solution.bias_span):
        raise UnsupportedStepError("a result of ucrlopt.solve whose accuracy was not confirmed")
    reward_scale = np.abs(mdp.rewards).max() if isinstance(mdp, uo.MDP) else 1
    gain_error = _SOLVER_ACCURACY * max(reward_scale, np.abs(solution.gains).max())
    bias_error = gain_error + _SOLVER_ACCURACY * solution.bias_span
    gap_error = 3 * bias_error  # A gap combines the gain and two values of the bias.

    is_deterministic = np.ndim(solution.policy) == 1
    is_chosen = np.zeros(solution.gaps.shape, bool)
    if is_deterministic:
        is_chosen[np.arange(len(is_chosen)), solution.policy] = True
    errors = {
        "gain": gain_error,
        "gains": gain_error,
        "bias": bias_error,
        "bias_span": 2 * bias_error,
        "gaps": np.where(is_chosen, 0.0, gap_error),  # The chosen action's gap is 0 by definition.
        # If the bias is within e, its standard deviation σ is within 2e, and so σ² is within 4e(σ + e).
        "variances": 4 * bias_error * (np.sqrt(solution.variances) + bias_error),
        "occupancy": np.where(solution.occupancy > 0, _SOLVER_ACCURACY, 0.0),
    }
    attributes = {name: _enclose(getattr(solution, name), error) for name, error in errors.items()}
    if is_deterministic and (is_chosen | (abs(solution.gaps) > gap_error)).all():
        attributes["policy"] = solution.policy
    else:  # Rounding may have chosen among tied actions, and the occupancy depends on that choice.
        del attributes["occupancy"]
    return attributes


def _enclose_certified(low: float | Floats, high: float | Floats, *, is_certified: bool) -> Any:
    ends = np.array([low, high])
    if not (is_certified and np.isfinite(ends).all()):
        raise UnsupportedStepError("a solver's result that was not certified")
    rounding = _INPUT_ROUNDING * (1 + np.abs(ends).max())
    return _enclose(low / 2 + high / 2, np.abs(high - low) / 2 + rounding)


def _enclose(values: object, errors: object) -> object:
    """Return the intervals ``values ± errors``. Where the error is 0, the value is exact."""
    centres, radii = to_exact(values), to_exact(errors)
    intervals = map_reals(interval_between, centres - radii, centres + radii)
    return np.where(np.asarray(errors) == 0, centres, intervals)[()]


class _DenseTransitions(MPArray):
    """The substitute of a model's sparse matrix of transitions."""

    def toarray(self) -> MPArray:
        return self.copy().view(MPArray)


def _convert_model(mdp: uo.MDP, convert: Callable[[Floats], Reals]) -> dict[str, object]:
    """Return a model's arrays in high precision, with each distribution normalised."""

    def normalise(rows: Floats) -> Reals:
        totals = convert(rows).sum(axis=-1, keepdims=True)
        is_empty = rows.sum(axis=-1, keepdims=True) == 0  # An unavailable action's row is divided by 1.
        return convert(rows) / (totals + is_empty)

    if math.prod(mdp.transitions.shape) > _MOST_TRANSITIONS:
        return {}
    return {
        "transitions": normalise(mdp.transitions.toarray()).view(_DenseTransitions),
        "start": normalise(mdp.start),
        "rewards": convert(mdp.rewards),
        "reward_range": mdp.reward_range,
    }
