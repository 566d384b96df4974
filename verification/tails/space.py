"""The settings at which a tail bound is tried, and how a search draws, moves and simplifies them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import ucrlopt as uo

from ..arithmetic.high_precision.scalars import to_exact
from ..claims.arrays import Distribution
from ..claims.variables import MODERATE, variable
from ..core.inputs import Array
from . import ranges
from .rows import draw_row, move_row, resized_row, rounded_row
from .signature import NamedCall, Names

_EXTREME_SHARE = 0.1
"""The share of draws that take a variable with a vast range towards the ends of float64."""
_ROUND_DELTAS = (0.05, 0.1, 0.01)
_ROUND_NS = (10, 20, 50, 100, 200, 500, 1000, 10_000, 100_000)


class Setting(NamedTuple):
    """Everything in a tail bound but the random draw."""

    P: Array
    n: int
    delta: float
    others: tuple[Array, ...]  # The states of the variables in `over`.

    def key(self) -> tuple[Any, ...]:
        return self.P.tobytes(), self.n, self.delta, *(state.tobytes() for state in self.others)


class Space:
    """The settings that ``over``, ``sizes`` and the side conditions allow.

    Args:
        means: The range of a Bernoulli mean, if the bound takes two numbers in place of two vectors.
    """

    def __init__(
        self,
        names: Names,
        over: Mapping[str, Any],
        conditions: Sequence[Callable[..., Any]],
        sizes: Any,
        means: ranges.Range | None,
    ) -> None:
        self.names = names
        self.means = means
        given = over.get(names.P, over.get("P"))
        self._listed = [] if means else ranges.listed_rows(given)
        fixed = {2} if means else {len(row) for row in self._listed}
        if isinstance(given, Distribution) and given.size:
            fixed = {given.size}
        self.sizes = ranges.alphabets(sizes, fixed or ranges.SIZES)
        if fixed and not fixed >= set(self.sizes):
            raise uo.InputError(f"sizes must be among {sorted(fixed)}, to agree with over[{names.P!r}]")
        self._ns, self.n_is_unbounded = ranges.sample_sizes(over.get(names.n, over.get("n")))
        self.kinds = [variable(f"over[{name!r}]", over[name]) for name in names.others]

        known = [names.P, names.n, names.m, *names.others]
        delta = over.get(names.delta, over.get("delta"))
        self.delta_of = NamedCall(delta, known, "over['delta']") if callable(delta) else None
        self._deltas = ranges.deltas(None if callable(delta) else delta)
        self.conditions = [NamedCall(condition, [*known, names.delta], "assume") for condition in conditions]

    def keep_n_usual(self) -> None:
        """End an unbounded range of n at about a million."""
        self._ns = self._ns._replace(high=min(self._ns.high, max(ranges.USUAL_N, 100 * self._ns.low)))
        self.n_is_unbounded = False

    def values(self, setting: Setting) -> dict[str, Any]:
        """What the user's functions are given, by their own names."""
        names = self.names
        # With a huge int, 2**n and range(n) would never end. With a float, they raise.
        is_huge = self.n_is_unbounded and setting.n > ranges.USUAL_N
        others = (kind._argument(state) for kind, state in zip(self.kinds, setting.others, strict=True))
        return {
            names.P: setting.P[1] if self.means else setting.P.copy(),
            names.n: float(setting.n) if is_huge else setting.n,
            names.delta: setting.delta,
            names.m: len(setting.P),
            **dict(zip(names.others, others, strict=True)),
        }

    def admitted(self, setting: Setting) -> Setting | None:
        """The setting with its δ worked out, or None if it breaks a side condition or claims nothing."""
        if self.delta_of:
            try:
                setting = setting._replace(delta=float(self.delta_of(self.values(setting))))
            except (ArithmeticError, ValueError):
                return None
            if not 1e-300 < setting.delta < 1:
                return None
        return setting if all(np.all(met(self.values(setting))) for met in self.conditions) else None

    def draw(self, rng: Generator, exact: bool, usual_delta: bool) -> Setting:
        """A fresh setting. Where outcomes cannot be enumerated, δ is large enough for simulation to see."""
        share = rng.random()  # Small alphabets are cheap and exact, so they get most of the draws.
        size = self.sizes[int(len(self.sizes) * share**2.2)]
        top = rng.choice([10 * size, 30 * size, 1000, self._ns.high])
        n = round(self._ns.spread(size / 4, top, rng))
        P = self._row(size, n, rng)
        few = exact and (size <= 3 or math.comb(n + size - 1, size - 1) < 3000)
        style = rng.random()
        if usual_delta:
            delta = self._deltas.nearest(0.05)
        elif style < 0.5 or not few:
            delta = self._deltas.spread(0.02, 1, rng)
        else:
            delta = self._deltas.spread(1e-6 if style < 0.85 else 0, 0.02, rng)
        return Setting(P, n, delta, self._others(P, rng))

    def _row(self, size: int, n: int, rng: Generator) -> Array:
        if rows := [row for row in self._listed if len(row) == size]:
            return rows[rng.integers(len(rows))]
        if self.means and rng.random() < 0.4:
            return self._inside(np.array([0, rng.uniform(self.means.low, self.means.high)]))
        return self._inside(draw_row(size, n, rng))

    def _inside(self, P: Array) -> Array:
        if not self.means:
            return P
        mean = self.means.nearest(P[1])
        return np.array(
            [(1 - to_exact(mean)).estimate(), mean]
        )  # For 0.999, the first is 0.001 to 16 digits.

    def _others(self, P: Array, rng: Generator) -> tuple[Array, ...]:
        drawn: list[Any] = [(Distribution(), P)]
        for kind in self.kinds:
            is_vast = any(abs(end) > MODERATE for end in kind._extremes())
            if is_vast and rng.random() < _EXTREME_SHARE:
                depth = min(1.2 * rng.random(), 1)  # A sixth of these draws are at the very end.
                drawn.append((kind, kind._draw_extreme(rng, len(P), drawn, depth)))
            else:
                drawn.append((kind, kind._draw(rng, len(P), drawn)))
        return tuple(state for _, state in drawn[1:])

    def move(self, setting: Setting, rng: Generator) -> Setting:
        """A neighbour, at a distance of any scale, in one variable or a few."""
        stride = 10 ** rng.uniform(-2.5, 0.3)
        while True:
            setting = self._move_one(setting, stride, rng)
            if rng.random() < 0.6:
                return setting

    def _move_one(self, setting: Setting, stride: float, rng: Generator) -> Setting:
        factor = math.exp(stride * rng.standard_normal())
        which = rng.integers(7 + 3 * len(self.kinds))
        if which < 2 and not self._listed:
            return setting._replace(P=self._inside(move_row(setting.P, stride, rng)))
        if which < 4:
            n = round(setting.n * factor) + int(rng.integers(-1, 2))
            return setting._replace(n=round(self._ns.nearest(max(n, 1))))
        if which < 6:
            return setting._replace(delta=self._deltas.nearest((setting.delta / 2) ** factor * 2))
        if which == 6:
            place = self.sizes.index(len(setting.P)) + rng.choice([-1, 1])
            return self._resized(setting, self.sizes[min(max(place, 0), len(self.sizes) - 1)], rng)
        states = list(setting.others)
        place = (which - 7) // 3
        step = stride * rng.standard_normal(states[place].shape)
        states[place] = self.kinds[place]._move(states[place], step, rng.random())
        return setting._replace(others=tuple(states))

    def _resized(self, setting: Setting, size: int, rng: Generator) -> Setting:
        if size == len(setting.P):
            return setting
        P = self._row(size, setting.n, rng) if self._listed else resized_row(setting.P, size)
        triples = zip(self.kinds, setting.others, self._others(P, rng), strict=True)
        return setting._replace(
            P=P, others=tuple(new if kind._on_alphabet else old for kind, old, new in triples)
        )

    def simpler(self, setting: Setting, aspect: str, rng: Generator) -> Iterator[Setting]:
        """Settings that are simpler in one aspect, the simplest first."""
        size = len(setting.P)
        if aspect == "size":
            yield from (self._resized(setting, fewer, rng) for fewer in self.sizes if fewer < size)
        elif aspect == "P" and not self._listed:
            rows = [np.full(size, 1 / size), *(rounded_row(setting.P, digits) for digits in (1, 2, 3, 4))]
            yield from (setting._replace(P=self._inside(row)) for row in rows)
        elif aspect == "delta":
            deltas = [*_ROUND_DELTAS, *(float(f"{setting.delta:.{digits}g}") for digits in (1, 2, 3, 4))]
            yield from (setting._replace(delta=self._deltas.nearest(delta)) for delta in deltas)
        elif aspect == "n":
            ns = [
                *(n for n in _ROUND_NS if n < setting.n),
                float(f"{setting.n:.1g}"),
                float(f"{setting.n:.2g}"),
            ]
            yield from (setting._replace(n=round(self._ns.nearest(n))) for n in ns if setting.n > 10)
        elif aspect == "others" and self.kinds:
            for digits in (0, 1, 2, 3):
                pairs = zip(self.kinds, setting.others, strict=True)
                yield setting._replace(
                    others=tuple(kind._tidy(_rounded(state, digits)) for kind, state in pairs)
                )


def _rounded(state: Array, digits: int) -> Array:
    """To so many decimal places. NumPy's rounding would overflow at the largest floats."""
    return np.where(abs(state) < MODERATE, state.round(digits), state)
