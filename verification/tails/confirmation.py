"""Redoing a tail bound in high precision, at an exact setting and at each outcome where it seems to fail.

P sums to exactly 1 here, and the frequencies are exact fractions, so a tie is seen as a tie.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ucrlopt._util.arrays import Floats, Ints

from ..arithmetic.high_precision.evaluator import HighPrecisionEvaluator
from ..arithmetic.high_precision.precision import HighPrecisionError, UnsupportedStepError
from ..arithmetic.high_precision.scalars import to_exact, to_real, to_reals
from ..core.calling import NamedCall, NamedValues, is_met
from ..core.domain import Point
from ..core.multinomial import LEAST_FREQUENCY, DrawOutcomes
from ..core.sides import chain_links, confirms_gap
from .bound import TailBound
from .domain import TailDomain

_MOST_FRUITLESS_TRIES = 40  # After so many failures in a row that are not confirmed, the rest are given up.
# A step that high precision does not support will probably recur, so it counts as so many further tries.
_TRIES_PER_UNSUPPORTED_STEP = 10
# Once the bound is refuted, more failures are redone, so that the report's lower bound is nearer the truth.
# On m points, about this number divided by m of them are.
_EXTRA_ENTRIES = 3000


class RedoneFailures(NamedTuple):
    """The probability of the outcomes that fail in float64, split by what high precision says of them.

    Attributes:
        confirmed: That of the outcomes at which the bound truly fails.
        dismissed: That of those at which it holds, or ties.
        unconfirmed: That of those at which a step could not be redone.
        failed_step: The first such step, or None.
    """

    confirmed: float
    dismissed: float
    unconfirmed: float
    failed_step: str | None


class ExactTailBound:
    """A tail bound, its side conditions and its formula for δ, as copies that run in high precision."""

    def __init__(self, bound: TailBound, domain: TailDomain) -> None:
        self._bound = bound
        self._domain = domain
        self._high_precision = HighPrecisionEvaluator()

    def delta_if_admitted(self, point: Point, constant: float) -> float | None:
        """Return the exact δ rounded upwards, or None if the exact setting is not allowed.

        Raises:
            HighPrecisionError: If a step of a side condition, or of the formula for δ, could not be redone.
        """

        def compute() -> float | None:
            values = self._exact_values(point, constant)
            _, delta = to_real(values[self._domain.roles.delta]).nearest_ends()
            if not 0 < delta < 1:
                return None
            values.pop(self._bound.constant_name or "", None)
            return delta if all(is_met(self._call(c, values)) for c in self._domain.conditions) else None

        return self._high_precision.run(compute)

    def redo_failures(
        self,
        point: Point,
        constant: float,
        outcomes: DrawOutcomes,
        failures: Ints,
        gaps: Floats,
        refutes: Callable[[float], bool],
    ) -> RedoneFailures:
        """Redo the failures one by one, for as long as they can still refute the bound.

        Args:
            point: The setting.
            constant: The value of the constant, if the bound has one.
            outcomes: The outcomes of the draw.
            failures: The indices of those that fail in float64, the likeliest first.
            gaps: (outcomes,) values of lhs − rhs in float64.
            refutes: Whether a confirmed probability of failure is enough to refute the bound.
        """
        weights = outcomes.weights[failures]
        tail_sums = weights[::-1].cumsum()[::-1]
        later_weights = np.append(tail_sums[1:], 0)  # The total of the failures after each one.
        confirmed = dismissed = unconfirmed = 0.0
        step = None
        fruitless_tries = extra_entries = 0
        for index, weight, later_weight in zip(failures, weights, later_weights, strict=False):
            fruitless_tries += 1
            try:
                if self._high_precision.run(
                    functools.partial(self._fails, point, constant, outcomes, index, gaps[index])
                ):
                    confirmed += weight
                    fruitless_tries = 0
                else:
                    dismissed += weight
            except HighPrecisionError as error:
                unconfirmed += weight
                step = step or str(error)
                if isinstance(error, UnsupportedStepError) and not confirmed:
                    fruitless_tries += _TRIES_PER_UNSUPPORTED_STEP

            if refutes(confirmed):
                extra_entries += self._domain.size(point)
                if extra_entries > _EXTRA_ENTRIES:
                    break
                continue
            may_still_refute = refutes(confirmed + unconfirmed + later_weight)
            if fruitless_tries >= _MOST_FRUITLESS_TRIES or not may_still_refute:
                if unconfirmed > dismissed:  # The rest are taken to be like most of those so far.
                    unconfirmed += later_weight
                break
        return RedoneFailures(
            confirmed=confirmed, dismissed=dismissed, unconfirmed=unconfirmed, failed_step=step
        )

    def _fails(self, point: Point, constant: float, outcomes: DrawOutcomes, index: int, gap: float) -> bool:
        values = self._exact_values(point, constant)
        values[self._domain.roles.draw] = self._exact_draw(point, outcomes, index)
        return confirms_gap(chain_links(self._call(self._bound.call, values)), gap)

    def _call(self, call: NamedCall, values: NamedValues) -> object:
        return call.caller(self._high_precision.substitute(call.function), values)

    def _exact_values(self, point: Point, constant: float) -> dict[str, object]:
        """Return all that the bound is given but the draw, in high precision."""
        domain, substitute = self._domain, self._high_precision.substitute
        values = {name: substitute(value) for name, value in domain.exact_values(point).items()}
        values[domain.roles.m] = substitute(domain.size(point))
        if domain.delta_formula:
            values[domain.roles.delta] = to_real(np.asarray(self._call(domain.delta_formula, values)).item())
        if self._bound.constant_name:
            values[self._bound.constant_name] = substitute(to_exact(constant))
        return values

    def _exact_draw(self, point: Point, outcomes: DrawOutcomes, index: int) -> object:
        frequencies = outcomes.frequencies[index]
        if outcomes.logarithms is None:
            n = self._domain.n(point)
            counts = np.rint(frequencies * n).astype(np.int64)
            draw = counts if self._domain.roles.draw_is_counts else to_reals(counts) / n
        else:
            # Entries that underflowed are restored from their logarithms, and the largest takes up the rest.
            draw = to_exact(frequencies)
            for tiny in np.flatnonzero(frequencies == LEAST_FREQUENCY):
                draw[tiny] = to_exact(outcomes.logarithms[index, tiny]).exp()
            largest = frequencies.argmax()
            draw[largest] = 1 - np.delete(draw, largest).sum()
        if self._domain.is_bernoulli:
            draw = draw[1]
        return self._high_precision.substitute(np.array([draw]) if self._bound.needs_matrix else draw)
