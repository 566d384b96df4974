"""The kinds of variable that a claim ranges over, and how an adversary picks each.

Whatever its kind, the search holds a variable as a float array, its *state*.
"""

import copy
import math
import numbers
import reprlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import ucrlopt as uo

from ..arithmetic.high_precision.scalars import ROUNDING_TOLERANCE, intended_fraction, to_exact, to_real
from ..core.inputs import count
from .functions import span

State: TypeAlias = NDArray[np.float64]
Earlier: TypeAlias = Sequence[tuple["Variable", State]]

MODERATE = 1e12
"""The usual search keeps below this size. A number above it, or below its reciprocal, is *extreme*."""

LARGEST, SMALLEST = sys.float_info.max, math.ulp(0)
_LARGEST_EXPONENT = 2**16  # Of a power of ints, in a range without an end.


def decades(rng: Generator, low: float, high: float) -> float:
    return 10 ** (low + (high - low) * rng.random())


def sign(rng: Generator) -> int:
    return 1 if rng.random() < 0.5 else -1


def pick(rng: Generator, choices: int) -> int:
    """``rng.integers(choices)``, in a tenth of the time."""
    return int(choices * rng.random())


def clipped(state: State, low: float, high: float) -> State:
    """``state.clip(low, high)``, in half the time."""
    return np.minimum(np.maximum(state, low), high)


def is_extreme(state: State) -> NDArray[np.bool_]:
    sizes = abs(state)
    return (sizes > MODERATE) | ((sizes > 0) & (sizes < 1 / MODERATE))


def stretched(state: State, power: float) -> State:
    """The state with the sizes of its extreme entries raised to a power, as far as float64 reaches."""
    return np.where(
        is_extreme(state), np.sign(state) * clipped(abs(state) ** power, SMALLEST, LARGEST), state
    )


class Variable:
    """A kind of variable. The methods' defaults suit numbers between ``low`` and ``high``."""

    low: float
    high: float
    _continuous: ClassVar[bool] = True
    _sums_to_one: ClassVar[bool] = False
    _most_points: ClassVar[int] = 256  # Of the alphabet, unless the caller asks for more.

    def __post_init__(self) -> None:
        ends = self.low, self.high
        if not all(isinstance(end, numbers.Real) for end in ends) or not self.low <= self.high:
            raise uo.InputError(f"a range needs two numbers with low <= high, not {ends}")
        if self.low == math.inf or self.high == -math.inf:
            raise uo.InputError(f"the range {ends} holds no number")

    @property
    def _on_alphabet(self) -> bool:
        """Whether it has one entry for each point of the alphabet, whose size the search chooses."""
        return False

    def _points(self, state: State) -> int:
        """The alphabet's size, for a variable that is on it."""
        return len(state)

    def _without(self, state: State, dropped: range, heir: int | None) -> State:
        """The state on an alphabet without some points. Any mass goes to the ``heir``, or else is shared."""
        return self._project(np.delete(state, dropped))

    def _draw(self, rng: Generator, size: int, earlier: Earlier) -> State:
        """A fresh state, often related to those of the ``earlier`` variables."""
        raise NotImplementedError

    def _extremes(self) -> list[float]:
        """The extreme numbers that the range reaches: its largest and its nearest to 0, of either sign."""
        extremes = []
        for side, low, high in ((1, self.low, self.high), (-1, -self.high, -self.low)):
            if high > MODERATE:
                extremes.append(side * min(high, LARGEST))
            if self._continuous and low < 1 / MODERATE and high > 0:
                extremes.append(side * max(low, SMALLEST))
        return extremes

    def _extreme_number(self, rng: Generator, depth: float) -> float:
        """A number on the way to one of the `_extremes`, from 1e±9 at ``depth`` 0 to the end at 1."""
        extremes = self._extremes()
        end = extremes[pick(rng, len(extremes))]
        if depth >= 1:
            return end
        exponent = math.log10(abs(end))
        return math.copysign(10 ** (exponent * (9 / abs(exponent)) ** (1 - depth)), end)

    def _draw_extreme(self, rng: Generator, size: int, earlier: Earlier, depth: float) -> State:
        """A fresh state in which all entries, or only one, have the size of an `_extreme_number`."""
        state, extreme = self._draw(rng, size, earlier), self._extreme_number(rng, depth)
        if state.size > 1 and rng.random() < 0.6:
            return self._project(state / (abs(state).max() or 1) * extreme)
        state.flat[pick(rng, state.size)] = extreme
        return self._project(state)

    def _project(self, state: State) -> State:
        """A valid state near ``state``."""
        return state if self.low == -math.inf == -self.high else clipped(state, self.low, self.high)

    def _tidy(self, state: State) -> State:
        """Like `_project`, but round numbers stay round."""
        return self._project(state)

    def _move(self, state: State, step: State, style: float) -> State:
        """A neighbour. ``style``, uniform on [0, 1), picks the sense in which it is ``step`` away."""
        if style < 0.5:  # On a logarithmic scale from the nearest landmark, to reach any distance from it.
            x = state.flat[0]
            origin = min((0, self.low, self.high), key=lambda landmark: abs(x - landmark))
            moved = origin + (state - origin) * np.exp(step.flat[0] if style < 0.25 else step)
        else:
            moved = state + step * (span(state) or min(self.high - self.low, max(1, abs(state).max())))
        return self._bounded(moved, state)

    def _slide(self, state: State, step: State) -> State:
        """A neighbour that is smooth in ``step``. Each entry's unit is its distance from a landmark."""
        unit = np.minimum(abs(state), np.minimum(state - self.low, self.high - state))
        return self._bounded(state + step * np.minimum(unit, span(state) or math.inf), state)

    def _bounded(self, moved: State, origin: State) -> State:
        """A valid state near ``moved``. It is of moderate size, unless the ``origin`` of the move is not."""
        if abs(moved).max() <= MODERATE:
            return self._project(moved)
        limit = MODERATE if abs(origin).max() <= MODERATE else LARGEST
        return self._project(clipped(np.nan_to_num(moved), -limit, limit))

    def _written(self, state: State) -> list[float]:
        """The numbers that a reader must take in."""
        return state.ravel().tolist()

    def _smaller(self, state: State) -> Iterator[State]:
        """States with fewer entries, other than by a smaller alphabet."""
        return iter(())

    def _value(self, state: State) -> Any:
        """What the state stands for. It shares no memory with the state."""
        return state.copy()

    def _argument(self, state: State) -> Any:
        """The value, as the claim receives it during the search."""
        return self._value(state)

    def _precise(self, state: State) -> Any:
        """The value for a high-precision evaluation: exact, and exactly within the range."""
        values = np.array(to_exact(state))
        for end in (self.low, self.high):
            # An end such as √2 was rounded, so a float next to it may lie outside the range that is meant.
            if math.isfinite(end) and intended_fraction(float(end)) is None:
                values[abs(state - end) <= ROUNDING_TOLERANCE * abs(end)] = to_real(end)
        return values

    def _number(self, rng: Generator) -> float:
        """An end, a point close to an end or to zero, or a point anywhere between."""
        style = rng.random()
        width = self.high - self.low
        if style < 0.4 and width < math.inf:
            return self.low + width * (rng.random() if style > 0.04 else pick(rng, 5) / 4)
        landmarks = [x for x in (self.low, self.high) if math.isfinite(x)]
        landmarks += [0] * (self.low < 0 < self.high)
        origin = landmarks[pick(rng, len(landmarks))]
        if style > 0.94:
            return origin
        top = math.log10(width) if 0 < width < math.inf else 9 if style > 0.5 else 2
        bottom = min(top, 0) - (12 if style > 0.75 else 3) if self._continuous else 0
        inward = 1 if origin == self.low else -1 if origin == self.high else sign(rng)
        return origin + inward * decades(rng, bottom, top)


@dataclass(frozen=True)
class Real(Variable):
    """A float from ``low`` to ``high``, ends included or infinite. Short form: ``(low, high)``."""

    low: float = -math.inf
    high: float = math.inf

    def _draw(self, rng: Generator, size: int, earlier: Earlier) -> State:
        peers = [state for kind, state in earlier if type(kind) is type(self)]
        if peers and rng.random() < 0.2:
            return self._project(peers[-1] * (1 + (pick(rng, 3) - 1) * decades(rng, -9, 0)))
        return self._project(np.array([self._number(rng)], dtype=float))

    def _value(self, state: State) -> Any:
        return float(state[0])

    def _precise(self, state: State) -> Any:
        return super()._precise(state)[0]


class _LargeInt(int):
    """An int that refuses to be the exponent of an int, since Python would fill the memory with the power."""

    def __rpow__(self, base: Any, modulus: Any = None) -> Any:
        if isinstance(base, int) and abs(base) > 1 and self > _LARGEST_EXPONENT and modulus is None:
            raise OverflowError("a power is too large for a float")
        return pow(base, int(self), modulus) if isinstance(base, int) else NotImplemented

    def __pow__(self, exponent: Any, modulus: Any = None) -> Any:
        return pow(int(self), exponent, modulus) if isinstance(exponent, int) else NotImplemented


def _staying_large(name: str) -> Callable[..., Any]:
    def method(self: int, other: Any) -> Any:
        result = getattr(int, name)(self, other)
        return result if result is NotImplemented else _LargeInt(result)

    return method


for _name in ("__add__", "__radd__", "__sub__", "__rsub__", "__mul__", "__rmul__", "__floordiv__"):
    setattr(_LargeInt, _name, _staying_large(_name))


@dataclass(frozen=True)
class Integer(Real):
    """An int from ``low`` to ``high``, both included. Short form: ``range(low, high + 1)``."""

    _continuous = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for end in filter(math.isfinite, (self.low, self.high)):
            count(end, "an end of an Integer", -(2**53), 2**53)

    def _project(self, state: State) -> State:
        return super()._project(state.round())

    def _value(self, state: State) -> Any:
        return int(state[0])

    def _argument(self, state: State) -> Any:
        value = self._value(state)
        return _LargeInt(value) if self.high == math.inf and value > _LARGEST_EXPONENT else value

    def _precise(self, state: State) -> Any:
        return self._value(state)


class Choice(Integer):
    """One of a sequence of values, held as its index."""

    def __init__(self, values: Sequence[Any]) -> None:
        super().__init__(0, len(values) - 1)
        self._values = values

    def __repr__(self) -> str:
        return f"one of the {len(self._values):,} values {reprlib.repr(self._values)}"

    def _extremes(self) -> list[float]:
        return []

    def _value(self, state: State) -> Any:
        return copy.deepcopy(self._values[int(state[0])])


def variable(name: str, given: Any) -> Variable:
    """The kind that ``given`` stands for. Errors call it ``name``."""
    if isinstance(given, type) and issubclass(given, Variable):
        return given()
    if isinstance(given, Variable):
        return given
    if isinstance(given, tuple) and len(given) == 2 and all(isinstance(x, numbers.Real) for x in given):
        try:
            return Real(*given)
        except uo.InputError as error:
            raise uo.InputError(f"{name}: {error}") from None
    if isinstance(given, numbers.Real):
        return Choice([given])
    if isinstance(given, range | list | tuple | np.ndarray):
        if len(given) == 0:
            raise uo.InputError(f"{name} holds no value")
        if isinstance(given, range) and given.step == 1:
            return Integer(given[0], given[-1])
        return Choice(list(given) if isinstance(given, np.ndarray) else given)
    raise uo.InputError(
        f"{name} must be (low, high), a range, a list of choices, or a variable such as Real, Integer, "
        f"Vector, Sequence, Matrix, Distribution, Kernel or SmallMDP, not {given!r}"
    )
