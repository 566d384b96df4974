"""A claim bound to its variables: the one place that calls the user's code."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo

from ._arrays import Distribution, Vector
from ._precise import digits_for, rounded
from ._variables import State, Variable, variable

Point: TypeAlias = tuple[State, ...]
Inequality: TypeAlias = Callable[..., tuple[Any, Any]]

_USUAL: dict[str, Variable] = {"P": Distribution(), "Q": Distribution(), "f": Vector()}
_BY_NAME = {**_USUAL, "p": Distribution(), "q": Distribution()}


class Arguments(tuple[Any, ...]):
    """A claim's arguments. They unpack in its order, with ``*`` or ``**``, and can be read by name."""

    def keys(self) -> Iterable[str]:
        """The variables' names."""
        return vars(self).keys()

    def __getitem__(self, key: Any) -> Any:
        return vars(self)[key] if isinstance(key, str) else super().__getitem__(key)

    def _asdict(self) -> dict[str, Any]:
        return {name: _spelled_out(value) for name, value in vars(self).items()}

    def _brief(self) -> str:
        """For reading rather than for copying: fewer digits, and long arrays cut short."""
        with np.printoptions(precision=10, threshold=12, linewidth=100):
            shown = {
                k: v if isinstance(v, np.ndarray) else repr(_spelled_out(v)) for k, v in vars(self).items()
            }
            return "\n".join(f"{name} = {value}" for name, value in shown.items())

    def __repr__(self) -> str:
        return "\n".join(f"{name} = {value!r}" for name, value in self._asdict().items())


def _spelled_out(value: Any) -> Any:
    if isinstance(value, uo.MDP):
        shape = value.n_states, value.n_actions, value.n_states
        rows = value.transitions.toarray().reshape(shape)
        return {"transitions": rows.tolist(), "rewards": value.rewards.tolist()}
    return value.tolist() if isinstance(value, np.ndarray) else value


class Sides(NamedTuple):
    """One evaluation of lhs ≤ rhs."""

    lhs: float
    rhs: float
    error: str | None = None

    @property
    def gap(self) -> float:
        """Positive where the claim fails."""
        return self.lhs - self.rhs

    @property
    def size(self) -> float:
        return abs(self.lhs) + abs(self.rhs)

    @property
    def relative_gap(self) -> float:
        """The gap on a scale from −1 to 1."""
        return math.copysign(1, self.gap) if math.isinf(self.gap) else self.gap / (self.size or 1)


@contextmanager
def quietly() -> Iterator[None]:
    """The search provokes overflows and divisions by zero on purpose, and counts them instead."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _parameters(function: Any, role: str) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        raise uo.InputError(f"{role} must be a function, not {function!r}") from None


def _required(parameters: Mapping[str, inspect.Parameter]) -> list[str]:
    starred = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    return [name for name, p in parameters.items() if p.default is p.empty and p.kind not in starred]


def _kinds(claim: Any, over: Mapping[str, Any], constant: str | None) -> dict[str, Variable]:
    """The claim's variables, in the order of its parameters."""
    parameters = _parameters(claim, "claim")
    if constant in over:
        raise uo.InputError(f"{constant!r} is the constant, so it cannot be in over; use between=")
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for name in [*over, *filter(None, [constant])]:
            if name not in parameters:
                raise uo.InputError(f"the claim has no parameter {name!r}; it takes {', '.join(parameters)}")
    kinds = {name: variable(f"over[{name!r}]", given) for name, given in over.items()}
    rest = [name for name in _required(parameters) if name not in kinds and name != constant]
    if unknown := [name for name in rest if name not in _BY_NAME]:
        if kinds or len(rest) != len(_USUAL):
            raise uo.InputError(
                f"say what {unknown[0]!r} ranges over: give over={{{unknown[0]!r}: (0, 1)}} or the like, "
                "to check_claim or to a verification.Claim"
            )
        return dict(zip(rest, _USUAL.values(), strict=True))
    kinds |= {name: _BY_NAME[name] for name in rest}
    if not kinds and not any(p.kind is p.VAR_POSITIONAL for p in parameters.values()):
        raise uo.InputError("the claim has no variable to search over")
    return {name: kinds[name] for name in [*parameters, *kinds] if name in kinds} or _USUAL


def _caller(function: Any, names: Sequence[str], role: str) -> Callable[[dict[str, Any]], Any]:
    """Call ``function`` with the variables that it names, or else with all of them in order."""
    parameters = _parameters(function, role)
    styles = {p.kind for p in parameters.values()}
    if inspect.Parameter.VAR_KEYWORD in styles and set(_required(parameters)) <= set(names):
        return lambda values: function(**values)
    by_position = styles & {inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.VAR_POSITIONAL}
    if not by_position and set(_required(parameters)) <= set(names):
        named = [name for name in parameters if name in names]
        return lambda values: function(**{name: values[name] for name in named})
    try:
        inspect.signature(function).bind(*names)
    except TypeError:
        raise uo.InputError(f"{role} must take its arguments from {', '.join(names)}") from None
    return lambda values: function(*values.values())


def _read(result: Any) -> Sides:
    """The two sides as floats. Of arrays, which are compared entry by entry, the worst entry."""
    try:
        lhs, rhs = result
        if isinstance(lhs, float) and isinstance(rhs, float):
            return Sides(float(lhs), float(rhs))
        if lhs is None or rhs is None:
            raise TypeError
        both = np.array(np.broadcast_arrays(lhs, rhs)).reshape(2, -1)
        both = np.where(both.imag == 0, both.real, np.nan) if np.iscomplexobj(both) else both.astype(float)
    except OverflowError:
        return Sides(math.nan, math.nan, "OverflowError: a side is too large for a float")
    except (TypeError, ValueError):
        raise uo.InputError(
            f"a claim must return two numbers (lhs, rhs), to mean lhs <= rhs, not {result!r}"
        ) from None
    entries = [Sides(*pair) for pair in both.T.tolist()] or [Sides(math.nan, math.nan)]
    # A failing entry outranks a NaN, and a NaN outranks an entry that holds.
    return max(entries, key=lambda sides: (sides.gap > 0, math.isnan(sides.gap), sides.relative_gap))


class Problem:
    """A claim, its variables and its side condition. ``fixed`` holds the value of a constant under study."""

    def __init__(
        self,
        claim: Inequality,
        over: Mapping[str, Any],
        conditions: Sequence[Callable[..., Any]],
        constant: str | None = None,
    ) -> None:
        kinds = _kinds(claim, over, constant)
        self.names, self.kinds = list(kinds), list(kinds.values())
        self.fixed: dict[str, float] = {}
        self._claim = _caller(claim, [*self.names, *filter(None, [constant])], "claim")
        self._conditions = [_caller(condition, self.names, "assume") for condition in conditions]

    def reading(self) -> str:
        """What each variable ranges over, unless it is as its name says."""
        named = zip(self.names, self.kinds, strict=True)
        return "\n".join(f"{name}: {kind!r}" for name, kind in named if _USUAL.get(name) != kind)

    def _values(self, point: Point) -> dict[str, Any]:
        return {n: kind._value(state) for n, kind, state in zip(self.names, self.kinds, point, strict=True)}

    def arguments(self, point: Point) -> Arguments:
        values = self._values(point)
        arguments = Arguments(values.values())
        vars(arguments).update(values)
        return arguments

    def alphabet(self, point: Point) -> int:
        """The alphabet's size, or 0 if no variable lives on it."""
        return next((len(s) for kind, s in zip(self.kinds, point, strict=True) if kind._on_alphabet), 0)

    def sides(self, point: Point) -> Sides:
        """The claim in float64, whether or not the side condition holds."""
        values = self._values(point) | self.fixed
        try:
            result = self._claim(values)
        except Exception as error:
            return Sides(math.nan, math.nan, f"{type(error).__name__}: {error}")
        return _read(result)

    def admitted(self, point: Point) -> Sides | None:
        """The claim in float64, or None outside the side condition."""
        try:
            for condition in self._conditions:
                if (met := condition(self._values(point))) is not True and not np.all(met):
                    return None
        except Exception as error:
            return Sides(math.nan, math.nan, f"{type(error).__name__} in assume: {error}")
        return self.sides(point)

    def _precise_values(self, point: Point) -> dict[str, Any]:
        return {n: kind._precise(state) for n, kind, state in zip(self.names, self.kinds, point, strict=True)}

    def precisely_admits(self, point: Point) -> bool | None:
        """The side condition in high precision, or None if some step of it needs floats."""
        try:
            with digits_for(np.concatenate(point, axis=None)):
                return all(np.all(condition(self._precise_values(point))) for condition in self._conditions)
        except Exception:
            return None

    def precise_gap(self, point: Point, scales: ArrayLike = ()) -> float | None:
        """The largest lhs − rhs with the `digits_for` some numbers, or None if a step needs floats."""
        try:
            with digits_for(scales):
                lhs, rhs = self._claim(self._precise_values(point) | self.fixed)
                gap = np.asarray(lhs - rhs)
            return float(rounded(gap).max()) if gap.dtype == object else None
        except Exception:
            return None
