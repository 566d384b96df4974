"""Redoing a tail bound in high precision, at an exact setting and at each outcome where it seems to fail."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arithmetic.high_precision.arrays import to_mp_array
from ..arithmetic.high_precision.evaluator import HighPrecisionEvaluator
from ..arithmetic.high_precision.precision import HighPrecisionError, UnsupportedStepError
from ..arithmetic.high_precision.scalars import exact_distribution, to_exact, to_real, to_reals
from ..claims.problem import agrees
from ..claims.sides import links
from ..core.inputs import Array
from .bound import Bound
from .outcomes import LEAST_FREQUENCY, Outcomes
from .signature import COUNTED
from .space import Setting, Space

_MOST_MISSES_IN_A_ROW = 40
_EXTRA_ENTRIES = 3000
"""Once a violation is confirmed, more outcomes are redone until they have so many entries in all."""


class Recount(NamedTuple):
    """The probability of the outcomes that fail in float64, by what high precision says of them."""

    confirmed: float
    dismissed: float  # They hold, or tie.
    unconfirmed: float  # A step could not be redone.
    step: str | None  # The first such step.


class Confirmer:
    """P sums to exactly 1 here, and the frequencies are exact fractions, so a tie is seen as a tie."""

    def __init__(self, bound: Bound, space: Space) -> None:
        self._bound = bound
        self._space = space
        self._lifter = HighPrecisionEvaluator()

    def exact_setting(self, setting: Setting) -> Setting | None:
        """The setting with δ rounded from its exact value. None if it is then not allowed.

        Raises:
            Unconfirmed: If a step of a side condition, or of the formula for δ, could not be redone.
        """

        def task() -> Setting | None:
            values = self._values(setting)
            delta = values[self._space.names.delta].bounds()[1]
            met = (condition(values, self._lifter.lift) for condition in self._space.conditions)
            if not (0 < delta < 1 and all(map(np.all, met))):
                return None
            return setting._replace(delta=delta)

        return self._lifter.run(task)

    def recount(
        self,
        setting: Setting,
        outcomes: Outcomes,
        suspects: Array,
        gaps: Array,
        is_enough: Callable[[float], bool],
    ) -> Recount:
        """Redo the ``suspects``, the likeliest first, for as long as they can still refute the bound.

        Args:
            gaps: lhs − rhs in float64, at each outcome.
            is_enough: Whether a probability of failure refutes the bound.
        """
        weights = outcomes.weights
        suspects = suspects[np.argsort(-weights[suspects], kind="stable")]
        later = np.r_[weights[suspects][::-1].cumsum()[-2::-1], 0]
        confirmed = dismissed = unconfirmed = 0.0
        step = None
        misses_in_a_row = extra_entries = 0
        for place, rest in zip(suspects, later, strict=False):
            misses_in_a_row += 1
            try:
                if self._lifter.run(functools.partial(self._fails, setting, outcomes, place, gaps[place])):
                    confirmed += weights[place]
                    misses_in_a_row = 0
                else:
                    dismissed += weights[place]
            except HighPrecisionError as error:
                unconfirmed += weights[place]
                step = step or str(error)
                if isinstance(error, UnsupportedStepError) and not confirmed:
                    misses_in_a_row += _MOST_MISSES_IN_A_ROW // 4  # It will probably recur.
            if is_enough(confirmed):
                extra_entries += len(setting.P)
                if extra_entries > _EXTRA_ENTRIES:
                    break
            elif misses_in_a_row >= _MOST_MISSES_IN_A_ROW or not is_enough(confirmed + unconfirmed + rest):
                unconfirmed += rest if unconfirmed > dismissed else 0
                break
        return Recount(confirmed, dismissed, unconfirmed, step)

    def _law(self, setting: Setting) -> Array:
        if self._space.means:
            mean = to_exact(setting.P[1])
            return np.array([1 - mean, mean])
        return exact_distribution(setting.P)

    def _values(self, setting: Setting) -> dict[str, Any]:
        """As `Space.values`, in high precision."""
        space, names = self._space, self._space.names
        law = self._law(setting)
        others = (kind._precise(state) for kind, state in zip(space.kinds, setting.others, strict=True))
        plain = {
            names.P: law[1] if space.means else law,
            names.n: setting.n,
            names.delta: to_exact(setting.delta),
            names.m: len(law),
            **dict(zip(names.others, others, strict=True)),
            **{name: to_exact(value) for name, value in self._bound.fixed.items()},
        }
        values = {name: self._lifter.lift(value) for name, value in plain.items()}
        if space.delta_of:
            values[names.delta] = to_real(np.asarray(space.delta_of(values, self._lifter.lift)).item())
        return values

    def _draw(self, setting: Setting, outcomes: Outcomes, place: int) -> Any:
        frequencies = outcomes.frequencies[place]
        if outcomes.logarithms is None:
            counts = np.rint(frequencies * setting.n).astype(np.int64)
            draw = counts if self._space.names.draw in COUNTED else to_reals(counts) / setting.n
        else:
            draw = to_exact(frequencies)
            for point in np.flatnonzero(frequencies == LEAST_FREQUENCY):
                draw[point] = to_exact(outcomes.logarithms[place, point]).exp()
            largest = frequencies.argmax()
            draw[largest] = 1 - np.delete(draw, largest).sum()
        draw = draw[1] if self._space.means else draw
        return self._lifter.lift(np.array([draw]) if self._bound.needs_rows else draw)

    def _fails(self, setting: Setting, outcomes: Outcomes, place: int, gap: float) -> bool:
        values = self._values(setting) | {self._space.names.draw: self._draw(setting, outcomes, place)}
        result = self._bound.call(values, self._lifter.lift)
        gaps = [np.asarray(to_mp_array(lhs) - to_mp_array(rhs)) for lhs, rhs in links(result)]
        return agrees(np.concatenate(gaps, axis=None), gap)
