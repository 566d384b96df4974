"""Random false claims, each with a point at which mpmath shows that it fails.

Most are nearly true. They fail only at a pole, a kink, an end of the range, far out, or beside a point where
the sides touch. A formula is a string, so that the same text runs on floats and in mpmath.
"""

import itertools
import math
import random
from fractions import Fraction
from typing import NamedTuple
from unittest import mock

import mpmath as mp
import numpy as np

import verification as vf
from verification.proofs.exact_prover import ExactProver
from verification.proofs.scalar_claim import ScalarClaim
from verification.proofs.search import calculus
from verification.proofs.search.sampling import Points

INF = math.inf
_DIGITS = 250
_IN_FLOATS = {"log": np.log, "exp": np.exp, "sqrt": np.sqrt, "floor": np.floor, "ceil": np.ceil}
_IN_FLOATS["q"] = lambda a, b: a / b
_IN_MPMATH = {"log": mp.log, "sqrt": mp.sqrt, "floor": mp.floor, "ceil": mp.ceil}
_IN_MPMATH["q"] = lambda a, b: mp.mpf(a) / b
_IN_MPMATH["exp"] = lambda x: mp.exp(x) if abs(x) < 1e60 else mp.nan

# Each is (lhs, rhs, ranges, side condition).
TRUE_LEMMAS = [
    ("log(1 + x)", "x", {"x": (-1, INF)}, "x > -1"),
    ("x**2 / (2 + 2 * x / 3)", "(1 + x) * log(1 + x) - x", {"x": (0, INF)}, None),
    ("1 / x", "log(x) - log(x - 1)", {"x": (1, INF)}, "x > 1"),
    ("1 / sqrt(x)", "2 * (sqrt(x) - sqrt(x - 1))", {"x": vf.Integer(1, INF)}, None),
    ("1 + x", "exp(x)", {"x": (-INF, INF)}, None),
    ("exp(x)", "1 + x + x**2", {"x": (-INF, 1)}, None),
    ("min(1, x)", "2 * log(1 + x)", {"x": (0, INF)}, None),
    ("x / 2", "floor(x)", {"x": (1, INF)}, None),
    ("x * (1 - x)", "q(1, 4)", {"x": (0, 1)}, None),
    ("(1 + 1 / x) ** x", "exp(1)", {"x": (1, INF)}, None),
    ("sqrt(x + y)", "sqrt(x) + sqrt(y)", {"x": (0, INF), "y": (0, INF)}, None),
    ("log(1 - y + y * exp(x)) - x * y", "x**2 / 8", {"x": (-INF, INF), "y": (0, 1)}, None),
    ("y * log(x)", "x", {"x": (0, INF), "y": (1, INF)}, "x > 0 and x >= 2 * y * log(y)"),
    ("x", "y**2 + 2 * z", dict.fromkeys("xyz", (0, INF)), "x <= y * sqrt(x) + z"),
    (
        "2 * (x - y) ** 2",
        "x * log(x / y) + (1 - x) * log((1 - x) / (1 - y))",
        {"x": (0, 1), "y": (0, 1)},
        "0 < x < 1 and 0 < y < 1",
    ),
]
_RANGES = [(0, 1), (0, INF), (1, INF), (-INF, INF), (-1, 2), (-INF, 0), (-1, INF), vf.Integer(1, INF)]


class FalseClaim(NamedTuple):
    lhs: str
    rhs: str
    over: dict
    condition: str | None
    witness: dict

    def arguments(self):
        """Return the function and the options for `prove`."""
        names = ", ".join(self.over)
        assume = eval(f"lambda {names}: {self.condition}", dict(_IN_FLOATS)) if self.condition else None
        function = eval(f"lambda {names}: ({self.lhs}, {self.rhs})", dict(_IN_FLOATS))
        return function, {"over": self.over, "assume": assume}


def false_claim(seed):
    """Return the false claim of this seed. The three kinds take turns."""
    rng = random.Random(seed)
    make = (_spoilt_lemma, _bound_below_the_maximum, _random_implication)[seed % 3]
    with mp.workdps(_DIGITS):
        return next(filter(None, (make(rng) for _ in itertools.count())))


def _spoilt_lemma(rng):
    lhs, rhs, over, condition = rng.choice(TRUE_LEMMAS)
    low, high = _ends(over["x"])
    place = rng.choice([Fraction(rng.randint(-300, 900), 301), Fraction(rng.randint(2, 10**6))])
    end = Fraction(low if low > -INF else high if high < INF else 0)
    small, c, a = f"q(1, 10**{rng.choice([2, 9, 30])})", _written(place), _written(end)
    spoilt = rng.choice(
        [
            f"{lhs} + {small} / (x - {c})",
            f"{lhs} + {small} / (x - {c}) ** 2",
            f"{lhs} + {small} * abs(1 / (x - {a}))",
            f"{lhs} - {small} * log(abs(x - {c}))",
            f"{lhs} + 10**12 * max(0, 1 - abs(x - {c}) / {small})",
            f"{lhs} + (10**12 if x == {a} else 0)",
            f"{lhs} + {small} * abs(x)",
            f"{lhs} + {small} * x ** {rng.randint(1, 5)}",
            f"{lhs} + {small} * exp(x)",
            f"{lhs} + max(0, x - 10**20) ** 3",
            f"{lhs} + {small}",
            f"(1 + {small}) * ({lhs})",
        ]
    )
    return _if_false(spoilt, rhs, over, condition, _points(rng, over, [place]))


def _bound_below_the_maximum(rng):
    over = {name: rng.choice(_RANGES) for name in "xy"[: rng.choice([1, 1, 2])]}
    formula = _formula(rng, list(over), depth=3)
    points = _points(rng, over, [Fraction(k, 6) for k in range(-6, 13)])
    values = [value for point in points if (value := _value(formula, point)) is not None]
    if not values or not -1e30 < max(values) < 1e30 or max(values) == min(values):
        return None
    digits = rng.choice([3, 12, 30])
    bound = Fraction(int(mp.ceil(max(values) * 10**digits)) - 1, 10**digits)
    return _if_false(formula, _written(bound), over, None, points)


def _random_implication(rng):
    over = {name: rng.choice(_RANGES) for name in "xyz"[: rng.randint(1, 3)]}
    lhs, rhs, first, second = (_formula(rng, list(over), depth=2) for _ in range(4))
    condition = rng.choice([None, f"{first} <= {second}", f"{first} > {second}"])
    points = _points(rng, over, [Fraction(k, 6) for k in range(-6, 13)])
    differences = [_value(f"({rhs}) - ({lhs})", point) for point in points]
    n_held = sum(value is not None and value >= 0 for value in differences)
    if n_held <= 0.6 * len(points):
        return None
    if condition:  # At a tie, rounding could make it seem to hold, as exp(−x) − x ≤ −x does for a large x.
        gaps = [_value(f"({first}) - ({second})", point) for point in points]
        points = [point for point, gap in zip(points, gaps, strict=True) if gap and abs(gap) > 1e-100]
    return _if_false(lhs, rhs, over, condition, points)


def _formula(rng, names, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice([*names, *names, "q(1, 1)", "q(2, 1)", "q(1, 2)", "q(1, 3)"])
    forms = ["({} + {})", "({} - {})", "({} - {})", "({} * {})", "({} * {})", "({} / {})", "({} / {})"]
    forms += ["log({})", "log(1 + {})", "exp(-{})", "sqrt({})", "({} ** 2)", "abs({})", "max({}, {})"]
    forms += ["min({}, {})", rng.choice(["floor({})", "ceil({})", "({} ** q(1, 3))", "exp({})"])]
    return rng.choice(forms).format(*(_formula(rng, names, depth - 1) for _ in range(2)))


def _ends(given):
    return given if isinstance(given, tuple) else (given.low, given.high)


def _written(number):
    return f"q({number.numerator}, {number.denominator})"


def _points(rng, over, places):
    """Return points at and beside the ends, the places, 0, 1/2 and 1, and far out."""
    axes = []
    for given in over.values():
        low, high = _ends(given)
        centres = [*places, 0, Fraction(1, 2), 1, *(int(end) for end in (low, high) if abs(end) < INF)]
        steps = [0, *(sign * Fraction(1, 10**k) for k in (1, 6, 45) for sign in (1, -1))]
        values = {centre + step for centre in centres for step in steps}
        values |= {sign * 10**k for k in (1, 2, 5, 25, 50) for sign in (1, -1)}
        values = {round(x) for x in values} if isinstance(given, vf.Integer) else values
        axes.append(sorted(Fraction(x) for x in values if low <= x <= high))
    if len(axes) == 1:
        return [dict.fromkeys(over, x) for x in axes[0]]
    return [{name: rng.choice(axis) for name, axis in zip(over, axes, strict=True)} for _ in range(250)]


def _value(formula, point):
    """Return the value in mpmath, or None unless it is a finite real number."""
    values = {name: mp.mpf(x.numerator) / x.denominator for name, x in point.items()}
    try:
        value = eval(formula, _IN_MPMATH | values)
    except (ZeroDivisionError, TypeError, OverflowError):
        return None
    return (
        value if isinstance(value, bool) or (not isinstance(value, mp.mpc) and mp.isfinite(value)) else None
    )


def _if_false(lhs, rhs, over, condition, points):
    """Return the claim if it fails at a point by far more than rounding, at two precisions."""

    def fails_at(point):
        excess = _value(f"({lhs}) - ({rhs})", point)
        return excess is not None and excess > mp.mpf(10) ** -120 and _value(condition or "True", point)

    for point in filter(fails_at, points):
        with mp.workdps(2 * _DIGITS + 1):
            if fails_at(point):
                return FalseClaim(lhs, rhs, over, condition, point)
    return None


def is_proved_without_samples(claim):
    """Return whether the exact prover proves a claim when no sample can tell it that a goal is false.

    The search then offers the checker steps that it would usually discard, so only the checker can refuse.
    """
    function, options = claim.arguments()
    conditions = [options["assume"]] if options["assume"] else []
    scalar_claim = ScalarClaim(function=function, over=options["over"], conditions=conditions, slack=0.0)
    with (
        np.errstate(all="ignore"),
        mock.patch.object(Points, "may_be_nonnegative", return_value=True),
        mock.patch.object(Points, "may_be_positive", return_value=True),
        mock.patch.object(calculus, "_orders", return_value=(1, 2, 3)),
    ):
        return ExactProver(scalar_claim, scalar_claim.trace()).search(deadline=INF, most_steps=100)
