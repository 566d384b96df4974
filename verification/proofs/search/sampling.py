"""Random points of a domain, and the values of formulas there in float64.

The search uses these to discard false goals and to choose its steps. No proof rests on them. Overflow and
undefined values are expected here, so call these functions with NumPy's warnings turned off.
"""

import functools
import math
from fractions import Fraction

import numpy as np
from scipy import special

from ucrlopt._util.arrays import Bools, Floats

from ..checker import functions
from ..checker.formulas import Formula, Generator
from ..checker.regions import Region
from ..checker.signs import NONZERO, Range, Signs, direction

_CANDIDATES = 1500
_POINTS = 500
_ROUNDING = 1e-14
_HUGE, _TINY = Fraction(10**300), 1e-290  # Beyond these, float64 may overflow or underflow.
_FUNCTIONS = {
    "log": np.log,
    "exp": np.exp,
    "sin": np.sin,
    "cos": np.cos,
    "arctan": np.arctan,
    "erf": special.erf,
}


class Points:
    """Values of some variables, each of shape (n_points,), at which formulas can be evaluated."""

    def __init__(self, coordinates: dict[str, Floats], size: int) -> None:
        self.coordinates = coordinates
        self.size = size
        self._formulas: dict[Formula, tuple[Floats, Floats]] = {}
        self._generators: dict[Generator, tuple[Floats, Floats]] = {}

    def __getitem__(self, mask: Bools) -> "Points":
        return Points({name: values[mask] for name, values in self.coordinates.items()}, int(mask.sum()))

    def values(self, formula: Formula) -> Floats:
        return self._evaluate(formula)[0]

    def clear_signs(self, formula: Formula) -> Floats:
        """Return the sign at each point, or 0 where it is undefined or rounding may hide it."""
        value, error = self._evaluate(formula)
        return np.where(abs(value) > 10 * error + _TINY, np.sign(value), 0)

    def signs(self, formula: Formula) -> Signs:
        """Return which of the signs −1 and 1 the formula clearly has at some point."""
        signs = self.clear_signs(formula)
        return frozenset(sign for sign in NONZERO if (signs == sign).any())

    def may_be_nonnegative(self, formula: Formula) -> bool:
        return -1 not in self.signs(formula)

    def may_be_positive(self, formula: Formula) -> bool:
        """Return False if the formula is clearly negative at a point, or seems to be 0 at a round one."""
        value, error = self._evaluate(formula)
        return (
            self.may_be_nonnegative(formula)
            and not (self._is_round & (abs(value) <= error) & (error < 1e-9)).any()
        )

    @functools.cached_property
    def _is_round(self) -> Bools:
        return np.all(
            [np.ones(self.size), *(8 * values % 1 == 0 for values in self.coordinates.values())], axis=0
        )

    def _evaluate(self, formula: Formula) -> tuple[Floats, Floats]:
        """Return the values, and estimates of their rounding errors."""
        if formula not in self._formulas:
            value, error = self._evaluate_numerator(formula)
            if not formula.is_polynomial:
                divisor, divisor_error = self._evaluate_numerator(formula.denominator)
                value = value / divisor
                error = (error + abs(value) * divisor_error) / abs(divisor)
            self._formulas[formula] = value, error
        return self._formulas[formula]

    def _evaluate_numerator(self, formula: Formula) -> tuple[Floats, Floats]:
        generators = [self._evaluate_generator(generator) for generator in formula.generators]
        total, error = np.zeros(self.size), np.zeros(self.size)
        for exponents, coefficient in formula.terms.items():
            term = np.full(self.size, float(coefficient) if abs(coefficient) < _HUGE else math.nan)
            relative_error = np.full(self.size, _ROUNDING)
            for (value, own_error), exponent in zip(generators, exponents, strict=False):
                if exponent:
                    term = term * (value if exponent == 1 else value**exponent)
                    relative_error = relative_error + exponent * own_error
            total += term
            error += abs(term) * relative_error
        return total, error

    def _evaluate_generator(self, generator: Generator) -> tuple[Floats, Floats]:
        """Return the values, and estimates of their relative errors."""
        if generator not in self._generators:
            atom, order = generator
            if atom.kind == "variable":
                value, error = self.coordinates[atom.name], np.zeros(self.size)
            else:
                u, error = self._evaluate(atom.argument)
                value = u if atom.kind == "radicand" else _FUNCTIONS[atom.kind](u)
                if atom.kind != "exp":
                    error = (error / abs(u) if atom.kind == "log" else error) / abs(value)
                elif (value < _TINY).any():
                    value = np.where(value < _TINY, np.nan, value)  # A later product could undo an underflow.
            self._generators[generator] = (value if order == 1 else value ** (1 / order)), error
        return self._generators[generator]


@functools.lru_cache(512)
def sample(domain: Region, names: frozenset[str]) -> Points:
    """Return some points of a domain, with values for these variables too. There may be none."""
    rng = np.random.default_rng(0)
    names = names.union(*(hypothesis.formula.variables for hypothesis in domain.hypotheses))
    coordinates = {name: _draw(domain.range_of_variable(name), rng) for name in sorted(names)}
    for formula, signs in domain.hypotheses:
        if len(formula.variables) > 1:
            _move_near_boundary(coordinates, formula, signs, domain, rng)
    for name in domain.integers & names:
        coordinates[name] = np.round(coordinates[name])

    points = Points(coordinates, _CANDIDATES)
    is_inside = np.ones(_CANDIDATES, bool)
    for formula, signs in domain.hypotheses:
        is_inside &= np.isin(points.clear_signs(formula), list(signs - {0})) | (
            (0 in signs) & (points.values(formula) == 0)
        )
    return points[is_inside & (np.cumsum(is_inside) <= _POINTS)]


def _draw(box: Range, rng: np.random.Generator) -> Floats:
    """Return numbers in a range. Most are moderate, and the others are round, near an end or large."""
    low = -math.inf if box.low is None else float(max(min(box.low, _HUGE), -_HUGE))
    high = math.inf if box.high is None else float(max(min(box.high, _HUGE), -_HUGE))
    distances = _distances(rng)
    is_from_low = rng.random(_CANDIDATES) < 0.5
    if math.isfinite(high - low):
        offsets = (high - low) / (1 + np.maximum(distances, 1 / distances))
        draws = np.where(is_from_low, low + offsets, high - offsets)
    elif math.isfinite(low) or math.isfinite(high):
        end, inward = (low, 1) if math.isfinite(low) else (high, -1)
        draws = end + inward * distances * np.where(is_from_low, 1, max(1, abs(end)))
    else:
        draws = np.where(is_from_low, distances, -distances)
    round_numbers = [x for x in (low, high, 0, 1, 0.5, 2, -1) if low <= x <= high and math.isfinite(x)]
    is_round = (np.arange(_CANDIDATES) % 10 == 0) | (rng.random(_CANDIDATES) < 0.04)
    return np.where(is_round, rng.choice(round_numbers, _CANDIDATES), draws) if round_numbers else draws


def _distances(rng: np.random.Generator) -> Floats:
    """Return positive numbers whose logarithms have a mixture of small and large variances."""
    return np.exp(rng.normal(size=_CANDIDATES) * rng.choice([1, 2, 6], _CANDIDATES))


def _move_near_boundary(
    coordinates: dict[str, Floats], formula: Formula, signs: Signs, domain: Region, rng: np.random.Generator
) -> None:
    """Move some points to near the boundary of a hypothesis, where goals tend to be tight."""
    for name in sorted(formula.variables, key=lambda name: name not in domain.integers):
        boundary = functions.solve(formula, name, domain.signs)
        if boundary is not None:
            on_boundary = Points(coordinates, _CANDIDATES).values(boundary)
            side = direction(signs) * direction(domain.signs(formula.derivative(name)))
            sides = side or rng.choice([-1, 1], _CANDIDATES)
            moved = on_boundary + sides * (abs(on_boundary) + 1e-3) * _distances(rng) / 30
            is_moved = (rng.random(_CANDIDATES) < 0.25) & np.isfinite(moved)
            coordinates[name] = np.where(is_moved, moved, coordinates[name])
