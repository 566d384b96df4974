"""How often a bound fails at one setting: roughly for the search, and beyond doubt for a verdict."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from ..arithmetic.high_precision.precision import HighPrecisionError
from ..core.inputs import Array
from .bound import Bound, Sides
from .confirmation import Confirmer
from .outcomes import Outcomes, enumerated, least_chance, mass_error, most_chance, sampled
from .rounding import fails_steadily
from .space import Setting, Space

RISK = 1e-9
"""The probability that any simulated witness of one search is false."""

_DOUBT = 1e-3
_LOOKS = (1, 4, 16, 64, 256)
"""The sizes of the fresh samples on which a witness is tested, in units of the search's own."""

Standing: TypeAlias = Literal["held", "violated", "rounding", "unconfirmed", "undefined", "unresolved"]


class Measure(NamedTuple):
    """How a bound fares at one setting."""

    setting: Setting
    probability: float  # That it fails.
    undefined: float  # The probability that it raises or gives NaN.
    quantile: float  # The margin that is exceeded with probability δ.
    draws: int  # 0 if the probabilities are exact.
    risk: float = _DOUBT  # With which each end of the interval is wrong.
    confirmed: float | None = None  # The part of `probability` that was redone in high precision.
    step: str | None = None  # One that could not be redone.

    def interval(self) -> tuple[float, float]:
        sure = self.probability if self.confirmed is None else self.confirmed
        if not self.draws:
            return sure, min(self.probability + self.undefined, 1)
        fails = round(self.probability * self.draws)
        unknown = round(self.undefined * self.draws)
        high = most_chance(fails + unknown, self.draws, self.risk)
        return float(least_chance(round(sure * self.draws), self.draws, self.risk)), float(high)

    def ratio(self) -> float:
        """The probability over δ, less two standard errors if it is simulated, so that luck does not lead."""
        noise = math.sqrt(self.probability / self.draws) if self.draws else 0
        return max(self.probability - 2 * noise, 0) / self.setting.delta

    def standing(self) -> Standing:
        low, high = self.interval()
        limit = allowance(self.setting, in_float64=self.confirmed is None)
        if low > limit:
            return "violated"
        if high <= limit:
            return "held"
        return "undefined" if self.undefined > self.setting.delta / 10 or not self.draws else "unresolved"


def allowance(setting: Setting, *, in_float64: bool = True) -> float:
    """δ, and what rounding can add. In float64, a bound that computes 1 − δ works with a different δ."""
    rounded = 1.01 * min(setting.delta, 1e-13) if in_float64 else 0
    return setting.delta * (1 + 1e-6 + mass_error(setting.n)) + rounded


class Judge:
    """Measures a bound. Its limits rest on how it can be called, not on a clock, so reports repeat."""

    def __init__(self, bound: Bound, space: Space, law: str, rng: Generator) -> None:
        self.bound = bound
        self.space = space
        self.law = law
        self._rng = rng
        self._tests = 0
        self._confirmer = Confirmer(bound, space)

    def _draws(self, setting: Setting) -> int:
        return max(min(1500, 30_000 // len(setting.P)), 200) if self.bound.batched else 200

    def _enumerated(self, setting: Setting, neglected: float, limit: int) -> Outcomes | None:
        if self.law != "multinomial":
            return None
        return enumerated(setting.P, setting.n, neglected * setting.delta, limit)

    def outcomes(self, setting: Setting, effort: int = 1) -> Outcomes:
        """The likely outcomes if they are few, and otherwise a sample."""
        draws = effort * self._draws(setting)
        found = self._enumerated(setting, 1e-5, 2 * draws)
        return found or sampled(self.law, setting.P, setting.n, draws, self._rng)

    def measure(self, setting: Setting, outcomes: Outcomes) -> Measure:
        return _summary(setting, outcomes, self._margins(setting, outcomes))

    def _margins(self, setting: Setting, outcomes: Outcomes) -> Array:
        return self._margins_of(self.bound.sides(self.space.values(setting), outcomes.frequencies))

    def _margins_of(self, sides: Sides) -> Array:
        if self.law == "dirichlet":  # An infinite gap there comes from a draw that was rounded to 0 or 1.
            return np.where(sides.lhs - sides.rhs == np.inf, np.nan, sides.margins())
        return sides.margins()

    def settle(self, setting: Setting) -> tuple[Measure, Standing]:
        """The last word on a setting, by full enumeration or on fresh draws. "Violated" refutes the bound."""
        limit = min(200_000, 2_000_000 // len(setting.P)) if self.bound.batched else 30_000
        if outcomes := self._enumerated(setting, 1e-16, limit):
            return self._confirmed(setting, outcomes, _DOUBT)
        self._tests += 1
        risk = RISK / (self._tests * (self._tests + 1) * len(_LOOKS))  # These sum to RISK.
        for effort in _LOOKS:
            outcomes = sampled(self.law, setting.P, setting.n, effort * self._draws(setting), self._rng)
            measure, standing = self._confirmed(setting, outcomes, risk)
            if standing != "unresolved" or not self._within_reach(measure):
                break
        if standing == "unresolved" and measure._replace(risk=_DOUBT).standing() == "held":
            return measure, "held"
        return measure, standing

    def _within_reach(self, measure: Measure) -> bool:
        """Whether the largest sample might still prove a violation."""
        most = _LOOKS[-1] * self._draws(measure.setting)
        hopeful = measure.probability + 2 * math.sqrt(measure.probability / measure.draws)
        return measure._replace(probability=min(hopeful, 1), undefined=0, draws=most).standing() == "violated"

    def _confirmed(self, setting: Setting, outcomes: Outcomes, risk: float) -> tuple[Measure, Standing]:
        """A measure and its standing, which is "violated" only on failures that high precision confirms."""
        sides = self.bound.sides(self.space.values(setting), outcomes.frequencies)
        margins = self._margins_of(sides)
        measure = _summary(setting, outcomes, margins)._replace(risk=risk)
        standing = measure.standing()
        if measure._replace(confirmed=measure.probability).standing() != "violated":
            return measure, standing

        def unconfirmed(step: str | None) -> tuple[Measure, Standing]:
            """An excess that the rounding of 1 − δ can explain casts no doubt on the bound."""
            if standing != "violated":
                return measure, "rounding"
            return measure._replace(step=step), "unconfirmed"

        try:
            exact = self._confirmer.exact_setting(setting)
        except HighPrecisionError as error:
            return unconfirmed(str(error))
        if exact is None:
            return measure, "rounding"

        def is_enough(probability: float) -> bool:
            return measure._replace(setting=exact, confirmed=probability).standing() == "violated"

        suspects = np.flatnonzero(margins > 0)
        found = self._confirmer.recount(setting, outcomes, suspects, sides.lhs - sides.rhs, is_enough)
        if is_enough(found.confirmed):
            rest = measure.probability - found.dismissed - found.unconfirmed
            return measure._replace(
                probability=max(rest, found.confirmed), confirmed=found.confirmed
            ), "violated"
        if is_enough(found.confirmed + found.unconfirmed):
            return unconfirmed(found.step)
        return measure, "rounding"

    def screened(self, setting: Setting, outcomes: Outcomes) -> tuple[Measure, Standing]:
        """A measure and its standing in float64, which is "violated" only if the failures are steady."""
        margins = self._margins(setting, outcomes)
        measure = _summary(setting, outcomes, margins)
        if (standing := measure.standing()) != "violated":
            return measure, standing
        suspects = np.flatnonzero(margins > 0)
        suspects = suspects[np.argsort(-outcomes.weights[suspects], kind="stable")]
        values = self.space.values(setting)
        proved = 0.0
        for some in np.array_split(suspects, len(suspects) // 500 + 1):
            fails = fails_steadily(
                self.bound, self.space.names, values, outcomes.frequencies[some], self._rng
            )
            proved += outcomes.weights[some][fails].sum()
            if measure._replace(probability=proved).standing() == "violated":
                return measure, "violated"
        return measure, "rounding"


def _summary(setting: Setting, outcomes: Outcomes, margins: Array) -> Measure:
    weights = outcomes.weights
    order = np.argsort(-margins)  # NaN comes last.
    beyond = weights[order].cumsum().searchsorted(setting.delta, side="right")
    quantile = margins[order[min(int(beyond), len(order) - 1)]]
    return Measure(
        setting=setting,
        probability=min(float(weights[margins > 0].sum()), 1),
        undefined=min(float(weights[np.isnan(margins)].sum()), 1),
        quantile=-math.inf if np.isnan(quantile) else float(quantile),
        draws=outcomes.draws,
    )
