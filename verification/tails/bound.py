"""Calling a user's tail bound on many draws.

What a bound means is what it returns for one draw. It is given a *batch*, a matrix with one draw in each row,
only while the results are seen to agree with single calls. So a missing ``axis`` costs time, and changes no
result.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ucrlopt._util.arrays import Floats, Ints

from ..core.calling import NamedCall, NamedValues, describe_error
from ..core.claim import ClaimFunction
from ..core.resolver import TailRoles
from ..core.sides import stack_terms, wrong_result_error

_RELATIVE_TIE = 1e-9  # Sides that agree to nine digits are equal. A quantile is seldom more accurate.
_ABSOLUTE_TIE = 1e-12  # So are sides that differ by this share of their usual size, or of 1 if that is less.
_TRIAL_BATCH = 7  # The first batch is small, because a bound that misreads it could fill the memory.
_LEAST_BATCH = 4  # Three draws of each batch are checked by single calls, so a smaller one saves nothing.


class SidesByDraw(NamedTuple):
    """The worst inequality of a bound, at each of several draws.

    Attributes:
        lhs: (draws,) left sides, which are NaN where the bound raised.
        rhs: (draws,) right sides, likewise.
        tie: A gap up to this size counts as equality.
        error: The first exception that the bound raised, or None.
    """

    lhs: Floats
    rhs: Floats
    tie: float
    error: str | None = None

    @property
    def gaps(self) -> Floats:
        """lhs − rhs."""
        return self.lhs - self.rhs

    def margins(self) -> Floats:
        """Return (lhs − rhs)/(|lhs| + |rhs|): positive where the bound fails, and NaN where it is undefined.

        A tie counts as −1, so that it neither refutes a bound nor attracts the search.
        """
        gaps = np.where(self.lhs == self.rhs, 0, self.gaps)  # Equal infinities are a tie too.
        margins = np.where(np.isinf(gaps), np.sign(gaps), gaps / (abs(self.lhs) + abs(self.rhs)))
        return np.where((abs(gaps) <= self.tie) | (abs(margins) <= _RELATIVE_TIE), -1, margins)


class TailBound:
    """The user's function, and what has been learnt about how to call it.

    Its methods take ``values``, all its arguments but the draw, and ``frequencies``, a (draws, points) array.

    Attributes:
        call: Calls the function.
        constant_name: The parameter whose best value is sought, or None.
        takes_batches: Whether it takes many draws at once, or None while that is unknown.
        needs_matrix: Whether it takes nothing but a batch, so that a single draw must be a matrix of one row.
        is_entrywise: Whether it has returned several inequalities for one draw.
    """

    def __init__(self, function: ClaimFunction, roles: TailRoles, constant_name: str | None) -> None:
        names = [roles.draw, roles.truth, roles.n, roles.delta, roles.m, *roles.others]
        self.call = NamedCall(function, [*names, constant_name] if constant_name else names, "the bound")
        self.constant_name = constant_name
        self.takes_batches: bool | None = None
        self.needs_matrix = False
        self.is_entrywise = False
        self._roles = roles
        self._tie = _ABSOLUTE_TIE

    def learn_scale(self, samples: Sequence[SidesByDraw]) -> None:
        """Set the size of a tie from the sides' usual sizes, so that a bound on tiny numbers can fail too."""
        sizes = abs(np.hstack([(sample.lhs, sample.rhs) for sample in samples]))
        largest_of_each_side = sizes.max(axis=1, initial=0, where=np.isfinite(sizes))
        self._tie = _ABSOLUTE_TIE * min([1, *filter(None, largest_of_each_side)])

    def sides(self, values: NamedValues, frequencies: Floats) -> SidesByDraw:
        """Return the sides at each draw, by the quickest way that is right."""
        if self.takes_batches is None and len(frequencies) > _TRIAL_BATCH:
            self._sides_of_batch(values, frequencies[:_TRIAL_BATCH])
        if self.takes_batches and len(frequencies) >= _LEAST_BATCH:
            sides = self._sides_of_batch(values, frequencies)
            if sides is not None:
                return sides
        return self.sides_one_by_one(values, frequencies)

    def sides_one_by_one(self, values: NamedValues, frequencies: Floats) -> SidesByDraw:
        """Return the sides at each draw, from one call for each."""
        draws = self._as_draws(values, frequencies)
        results = []
        first_error = None
        for draw in draws[:, None] if self.needs_matrix else draws:
            try:
                results.append(self._call_on(values, draw))
            except Exception as error:
                results.append((np.nan, np.nan))
                first_error = first_error or describe_error(error)

        pairs = _as_float_pairs(results)
        if pairs is not None:  # The usual case, in its fastest form.
            return SidesByDraw(pairs[:, 0], pairs[:, 1], self._tie, first_error)
        chains = [_stack_chain(result) for result in results]
        self.is_entrywise |= any(chain[0].size > 1 for chain in chains)
        lhs, rhs = np.hstack([self._worst_entries(chain.reshape(len(chain), 1, -1)) for chain in chains])
        return SidesByDraw(lhs, rhs, self._tie, first_error)

    def _sides_of_batch(self, values: NamedValues, frequencies: Floats) -> SidesByDraw | None:
        """Return the sides from one call, or None if single calls contradict them. Set `takes_batches`."""
        count, size = frequencies.shape
        # With a square batch, a vector over the points could pass for one over the draws. So a row is added.
        padded = np.vstack([frequencies, frequencies[:1]]) if count == size else frequencies
        lhs, rhs = self._call_on_batch(values, padded)[:, :count]
        gaps = lhs - rhs

        checked = [gaps.argmax(), gaps.argmin(), count // 2]
        singly = self.sides_one_by_one(values, frequencies[checked])
        agrees = np.allclose(
            [lhs[checked], rhs[checked]],
            [singly.lhs, singly.rhs],
            rtol=1e-10,
            atol=self._tie / 10,
            equal_nan=True,
        )
        if not agrees:
            self.takes_batches = False
            return None
        if self.takes_batches is None and len(set(gaps[np.isfinite(gaps)])) > 2:  # Equal gaps prove little.
            self.takes_batches = True
        return SidesByDraw(lhs, rhs, self._tie, singly.error)

    def _call_on_batch(self, values: NamedValues, frequencies: Floats) -> Floats:
        """Return the (2, draws) sides of a batch. They are NaN if the bound raises, or misreads the batch."""
        count = len(frequencies)
        try:
            terms = _stack_chain(self._call_on(values, self._as_draws(values, frequencies)))
        except Exception:  # What it raises on a batch says nothing about the bound.
            return np.full((2, count), np.nan)
        if terms.shape[1:2] != (count,):
            return np.full((2, count), np.nan)
        return self._worst_entries(terms.reshape(len(terms), count, -1))

    def _as_draws(self, values: NamedValues, frequencies: Floats) -> Floats | Ints:
        """Return a copy of the draws in the bound's form: vectors or Bernoulli means, or counts."""
        # A Bernoulli mean p is held as the distribution (1 − p, p).
        is_vector = isinstance(values[self._roles.truth], np.ndarray)
        draws = frequencies.copy() if is_vector else frequencies[:, 1].copy()
        if self._roles.draw_is_counts:
            return np.rint(draws * np.asarray(values[self._roles.n])).astype(np.int64)
        return draws

    def _call_on(self, values: NamedValues, draw: object) -> object:
        # Arrays are copied, since the bound may overwrite them.
        copies = {
            name: value.copy() if type(value) is np.ndarray else value for name, value in values.items()
        }
        copies[self._roles.draw] = draw
        return self.call(copies)

    def _worst_entries(self, terms: Floats) -> Floats:
        """Return the (2, draws) sides of each draw's worst inequality, from (terms, draws, entries)."""
        if terms.shape[0] == 2 and terms.shape[2] == 1:
            return terms[:, :, 0]
        links = list(itertools.pairwise(terms))
        lhs = np.hstack([left for left, _ in links])
        rhs = np.hstack([right for _, right in links])
        # A failure is worse than a NaN, which is worse than a pass.
        worst = np.nan_to_num(SidesByDraw(lhs, rhs, self._tie).margins(), nan=0).argmax(axis=1)
        return np.array([lhs, rhs])[:, np.arange(len(worst)), worst]


def _as_float_pairs(results: list[object]) -> Floats | None:
    """Return the results as a (draws, 2) array, or None unless each is a pair of floats."""
    try:
        table = np.array(results)
    except ValueError:  # The sides differ in shape.
        return None
    return table if table.dtype == float and table.shape == (len(results), 2) else None


def _stack_chain(result: object) -> Floats:
    """Return the terms that a bound returned, broadcast and stacked on a new first axis."""
    if not isinstance(result, tuple | list) or len(result) < 2:
        raise wrong_result_error(result)
    try:
        return stack_terms(result)
    except OverflowError:
        return np.full(2, np.nan)
