"""A user's tail bound, called on many draws.

What a bound means is what it returns for one draw. It is given many at once only while that is seen to agree
with single calls, so a missing ``axis`` costs time and changes no result.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo

from ..core.inputs import Array
from .signature import COUNTED, NamedCall, Names

_TIE = 1e-9
"""Sides that agree to this relative accuracy are equal: a quantile or a root is seldom more accurate."""
_DUST = 1e-12
"""So are sides that differ by less than this share of their usual size, or of 1 if that is smaller."""
_TRIAL_ROWS = 7


class Sides(NamedTuple):
    """lhs ≤ rhs at each draw. Both are NaN where the bound raised."""

    lhs: Array
    rhs: Array
    noise: float = _DUST  # A gap up to this size is a tie.

    def margins(self) -> Array:
        """(lhs − rhs)/(|lhs| + |rhs|): positive where the bound fails, and NaN where it is undefined.

        A tie counts as −1, so that it neither refutes a bound nor attracts the search.
        """
        gaps = np.where(self.lhs == self.rhs, 0, self.lhs - self.rhs)
        margins = np.where(np.isinf(gaps), np.sign(gaps), gaps / (abs(self.lhs) + abs(self.rhs)))
        return np.where((abs(gaps) <= self.noise) | (abs(margins) <= _TIE), -1, margins)


class Bound:
    """The function, and what has been learnt about how to call it.

    Attributes:
        fixed: The value of a constant under study.
        batched: Whether it takes many draws at once. None until that is known.
        needs_rows: Whether it takes nothing but a matrix of draws.
        entrywise: Whether it has returned several inequalities for one draw.
        errors: How often it raised each exception.
    """

    def __init__(self, function: Callable[..., Any], names: Names, constant: str | None) -> None:
        offered = [
            names.draw,
            names.P,
            names.n,
            names.delta,
            names.m,
            *names.others,
            *filter(None, [constant]),
        ]
        self.call = NamedCall(function, offered, "the bound")
        self._names = names
        self.fixed: dict[str, float] = {}
        self.batched: bool | None = None
        self.needs_rows = False
        self.entrywise = False
        self.errors: Counter[str] = Counter()
        self._noise = _DUST

    def learn_scale(self, samples: list[Sides]) -> None:
        """Tell ties by the sides' usual sizes, so that a bound on very small numbers can fail too."""
        sizes = abs(np.hstack([(sample.lhs, sample.rhs) for sample in samples]))
        largest = sizes.max(axis=1, initial=0, where=np.isfinite(sizes))
        self._noise = _DUST * min([1, *filter(None, largest)])

    def sides(self, values: Mapping[str, Any], frequencies: Array) -> Sides:
        """The sides at each row of ``frequencies``, by the quickest way that is right."""
        if self.batched is None and len(frequencies) > _TRIAL_ROWS:
            self._checked_batch(values, frequencies[:_TRIAL_ROWS])  # A wrong one could fill the memory.
        if self.batched and len(frequencies) > 3 and (found := self._checked_batch(values, frequencies)):
            return found
        return self.one_by_one(values, frequencies)

    def one_by_one(self, values: Mapping[str, Any], frequencies: Array) -> Sides:
        draws = self._draws(values, frequencies)
        results = [self._result(values, draw) for draw in (draws[:, None] if self.needs_rows else draws)]
        try:
            table = np.array(results)
        except ValueError:  # The sides differ in shape.
            table = np.empty(0)
        if table.dtype == float and table.shape == (len(results), 2):
            return Sides(table[:, 0], table[:, 1], self._noise)
        entries = [_entries(result) for result in results]
        self.entrywise |= any(entry[0].size > 1 for entry in entries)
        lhs, rhs = np.hstack([_worst(entry.reshape(len(entry), 1, -1), self._noise) for entry in entries])
        return Sides(lhs, rhs, self._noise)

    def _draws(self, values: Mapping[str, Any], frequencies: Array) -> Array:
        draws = frequencies.copy() if np.ndim(values[self._names.P]) else frequencies[:, 1].copy()
        if self._names.draw in COUNTED:
            return np.rint(draws * values[self._names.n]).astype(np.int64)
        return draws

    def _result(self, values: Mapping[str, Any], draws: Any) -> Any:
        own = {name: value.copy() if type(value) is np.ndarray else value for name, value in values.items()}
        own[self._names.draw] = draws
        try:
            return self.call(own | self.fixed)
        except Exception as error:
            self.errors[f"{type(error).__name__}: {error}"] += 1
            return np.nan, np.nan

    def _checked_batch(self, values: Mapping[str, Any], frequencies: Array) -> Sides | None:
        """The sides from one call, or None if single calls at the extremes contradict them."""
        count, size = frequencies.shape
        errors = self.errors.copy()  # What it raises on a batch says nothing of the bound.
        # A square batch would let a vector over the points pass for one over the draws.
        padded = np.vstack([frequencies, frequencies[:1]]) if count == size else frequencies
        result = self._result(values, self._draws(values, padded))
        self.errors = errors
        found = _by_draw(result, len(padded), self._noise)[:, :count]
        gaps = found[0] - found[1]
        probes = [gaps.argmax(), gaps.argmin(), count // 2]
        expected = np.array(self.one_by_one(values, frequencies[probes])[:2])
        agree = np.allclose(found[:, probes], expected, rtol=1e-10, atol=self._noise / 10, equal_nan=True)
        if not agree or (self.batched is None and len(set(gaps[np.isfinite(gaps)])) > 2):
            self.batched = agree
        return Sides(found[0], found[1], self._noise) if agree else None


def _entries(result: Any) -> Array:
    """The terms of a chain a ≤ b ≤ …, broadcast and stacked."""
    try:
        if not isinstance(result, tuple | list) or len(result) < 2 or any(term is None for term in result):
            raise TypeError
        terms = np.array(np.broadcast_arrays(*result))
        return (
            np.where(terms.imag == 0, terms.real, np.nan) if np.iscomplexobj(terms) else terms.astype(float)
        )
    except OverflowError:
        return np.full(2, np.nan)
    except (TypeError, ValueError):
        raise uo.InputError(
            f"a tail bound must return (lhs, rhs), to mean lhs <= rhs, not {result!r}"
        ) from None


def _by_draw(result: Any, count: int, noise: float) -> Array:
    """The sides of a batch of ``count`` draws, as (2, count). NaN if the result is not shaped for that."""
    try:
        terms = _entries(result)
    except uo.InputError:
        return np.full((2, count), np.nan)
    if terms.shape[1:2] != (count,):
        return np.full((2, count), np.nan)
    return _worst(terms.reshape(len(terms), count, -1), noise)


def _worst(terms: Array, noise: float) -> Array:
    """From (terms, draws, entries), the two sides of each draw's worst inequality, as (2, draws)."""
    if terms.shape[0] == 2 and terms.shape[2] == 1:
        return terms[:, :, 0]
    lhs, rhs = (np.hstack(side) for side in zip(*itertools.pairwise(terms), strict=True))
    # A failing entry outranks a NaN, and a NaN outranks an entry that holds.
    worst = np.nan_to_num(Sides(lhs, rhs, noise).margins(), nan=0).argmax(axis=1)
    return np.array([lhs, rhs])[:, np.arange(len(worst)), worst]
