"""A proof is about the user's function, so its trace must mean the same."""

import contextlib
import dataclasses
import functools
import math
import numbers
import random
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import verification as vf

UNIT = {"x": (0, 1)}
NARROW = 1e-7  # Random points do not fall so close to 0.


def caught(x):
    try:
        return 0 * math.sqrt(x * x) / x, 1
    except ZeroDivisionError:
        return 2, 1


def inverse_or_minus_one(x):
    try:
        return 1 / x
    except ZeroDivisionError:
        return -1


def suppressed(x):
    lhs = 2
    with contextlib.suppress(ZeroDivisionError):
        lhs = 0 / x
    return lhs, 1


def aliased(x):
    first = np.asarray(x)
    second = first
    second += 2 * (x < NARROW)
    return first, 1.5


def by_dtype(x):

    return 2 * (x < NARROW) * (np.array([x]).dtype == float), 1


def matched(x):
    match x:
        case numbers.Real() if x < NARROW:
            return 2, 1
    return 0, 1


def is_nan(y):
    return y != y


FALSE_NEAR_ZERO = {
    "try": caught,
    "try in a helper": lambda x: (0, inverse_or_minus_one(x)),
    "suppress": suppressed,
    "nan_to_num": lambda x: (np.nan_to_num(np.divide(0 * x, x), nan=2), 1),
    "nan_to_num of infinity": lambda x: (-1e308, -np.nan_to_num(np.log(x), neginf=1.5e308)),
    "less + less": lambda x: (2 * (x < NARROW), np.less(x, NARROW) + np.less(x, 2 * NARROW)),
    "an array of comparisons": lambda x: (2 * (x < NARROW), (np.array([x]) < 1) + (np.array([x]) < NARROW)),
    "a product of masks": lambda x: (2 * (x < NARROW), np.less([x, x], NARROW) @ np.less([x, x], 1)),
    "integer reciprocal": lambda x: (0.5, np.reciprocal(np.where(x < NARROW, 2, 1))),
    "integer overflow": lambda x: (0, np.where(x < NARROW, 2**62, 0) * 3),
    "integer dtype": lambda x: (x, np.array([x]).astype(int) if x < NARROW else x),
    "float32": lambda x: (0, (x + 1) * np.float32(1) - 1 - x if x < NARROW else 1),
    "isinstance": lambda x: (2 * (x < NARROW and isinstance(x, numbers.Real)), 1),
    "type": lambda x: (2 * (x < NARROW and type(x).__name__ == "float"), 1),
    "class": lambda x: (2 * (x < NARROW and x.__class__.__name__ == "float"), 1),
    "match": matched,
    "hasattr": lambda x: (2 * (x < NARROW and hasattr(x, "hex")), 1),
    "isscalar": lambda x: (2 * (x < NARROW and np.isscalar(x)), 1),
    "dtype": by_dtype,
    "is": lambda x: (2 * ((x < NARROW) is True), 1),
    "text": lambda x: (2 * (str(x) == "0.0"), 1),
    "format": lambda x: (2 * (f"{x}" == "0.0"), 1),
    "dict": lambda x: ({0: 2}.get(x, 0), 1),
    "in place": aliased,
    "NaN in a test": lambda x: (0 if x * np.log(x) <= 0.5 else 2, 1),
    "NaN unequal to itself": lambda x: (2 * is_nan(np.divide(x, x)), 1),
    "NaN in fmax": lambda x: (-0.5, np.fmax(np.divide(0 * x, x), -1)),
    "NaN in max": lambda x: (-0.5, max(-1, np.divide(0 * x, x))),
    "NaN in where": lambda x: (np.where(np.log(x) - np.log(x) < 1, 0, 2), 1),
    "infinity against itself": lambda x: (0 if np.divide(2, x) > np.divide(1, x) else 2, 1),
    "the sign of 1/0": lambda x: (np.tanh(1 / np.subtract(0, x)), 0.5),
}


@pytest.mark.parametrize("name", FALSE_NEAR_ZERO)
def test_a_claim_that_its_own_function_violates_is_never_proved(name):
    claim = FALSE_NEAR_ZERO[name]
    with np.errstate(all="ignore"):
        assert any(np.greater(*claim(x)).any() for x in (0.0, 1e-8))
    assert vf.prove(claim, over=UNIT, slack=1e-9, boxes=300).verdict != "proved"


@pytest.mark.parametrize("name", FALSE_NEAR_ZERO)
def test_nor_is_it_where_no_sample_point_falls(name):
    claim = FALSE_NEAR_ZERO[name]
    report = vf.prove(lambda x: claim(abs(x - 0.3125)), over=UNIT, slack=1e-9, boxes=300)
    assert report.verdict != "proved"


@pytest.mark.parametrize(
    ("claim", "assume"),
    [
        (lambda x: (1 / np.log(1 - (x - 0.3) ** 2), 0), None),
        (lambda x: (np.divide(1, x - 0.3), 0), lambda x: x <= 0.3),
        (lambda x: (np.float64(x - 0.3) ** -3, 0), lambda x: x <= 0.3),
        (lambda x: (2 * (np.reciprocal(0 - abs(x - 0.3)) > 0), 1), None),
    ],
)
def test_a_pole_that_is_reached_from_below_is_not_taken_for_its_limit(claim, assume):
    with np.errstate(all="ignore"):
        assert np.greater(*claim(0.3))
    assert vf.prove(claim, over=UNIT, assume=assume, boxes=300, seconds=0.5).verdict != "proved"


def test_a_negative_divisor_that_stays_away_from_zero_does_no_harm():
    assert vf.prove(lambda x: (1 / np.log(x), 0), over={"x": (0, 0.9)}).verdict == "proved"


def test_a_variable_stored_in_an_array_of_integers_gets_advice():
    def claim(x):
        sides = np.ones(2, int)
        sides[0] = x
        return sides

    assert "Build the array from a list" in vf.prove(claim, over=UNIT).reason


def unused_root(x):
    math.sqrt(abs(x - 0.3) - NARROW)
    return x, 2


def guarded(x):
    if abs(x - 0.3) < NARROW:
        raise ValueError("too close")
    return x, 2


@pytest.mark.parametrize(
    "claim",
    [
        unused_root,
        guarded,
        lambda x: (math.sqrt(abs(x - 0.3) - NARROW) ** 0, 2),
        lambda x: (vf.total_variation(x * (1 + NARROW), 0.5), 2),
        lambda x: (0, vf.kl([x, 1 - x + (abs(x - 0.3) < NARROW)], [0.5, 0.5])),
    ],
)
def test_a_claim_that_raises_on_part_of_the_range_is_not_proved(claim):
    assert vf.prove(claim, over=UNIT, slack=1e-9, boxes=1000).verdict == "inconclusive"


def test_a_guard_that_the_side_condition_keeps_away_does_no_harm():
    assert vf.prove(guarded, over=UNIT, assume=lambda x: x > 0.5).verdict == "proved"


def with_state():
    calls = []
    count = 0
    numbers = iter(range(10**6))
    rng = np.random.default_rng(0)
    table = np.zeros(1)

    class Counter:
        calls = 0

        @property
        def next(self):
            self.calls += 1
            return self.calls

    counter = Counter()

    def appends(x):
        calls.append(1)
        return x * (len(calls) > 10**5), 0

    def counts(x):
        nonlocal count
        count += 1
        return x * (count > 10**5), 0

    def writes(x):
        table[0] += 1
        return x * (table[0] > 10**5), 0

    return [
        appends,
        counts,
        writes,
        lambda x: (x * (next(numbers) > 10**5), 0),
        lambda x: (x * (counter.next > 10**5), 0),
        lambda x: (x * (rng.random() < 1e-9), 0),
        lambda x: (x * (random.random() < 1e-9), 0),
        lambda x: (x * (stats.norm.rvs() > 7), 0),
    ]


@pytest.mark.parametrize("claim", with_state())
def test_state_and_randomness_are_not_followed(claim):
    report = vf.prove(claim, over=UNIT)
    assert report.verdict == "inconclusive" and "cannot be evaluated symbolically" in report.reason


WEIGHTS = np.array([0.25, 0.75])
OPTIONS = {"scale": 2, "terms": [1, 2]}


class Pair(NamedTuple):
    lhs: float
    rhs: float


@dataclasses.dataclass
class Radius:
    level: float

    @property
    def doubled(self):
        return 2 * self.level

    def __call__(self, x, shift=None):
        return np.sqrt(self.doubled * x) if shift is None else shift


RADIUS = Radius(2)


@functools.cache
def factorial(k):
    return math.factorial(k)


def masked(x):
    P = np.array([x, 1 - x])
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(P > 0, -P * np.log(P), 0).sum()


def accumulated(x):
    from math import exp

    total = np.zeros_like(np.array([x, x]))
    for k in range(3):
        total += [x**k, exp(-k * x)]
    total[0] *= 0.5
    return total.max()


EXPRESSIONS = {
    "sums of Python's booleans": lambda x: (x < 0.25) + (x < 0.5) - (x > 0.75),
    "sums of NumPy's booleans": lambda x: np.less(x, 0.25) + np.less(x, 0.5) + x,
    "many thresholds": lambda x: sum(x > k / 16 for k in range(16)),
    "a mask as an index": lambda x: np.array([x, 1 - x])[np.array([x, 1 - x]) > 0.25].sum(),
    "a mask as floats": lambda x: (np.array([x, 2 * x]) > 0.5).astype(float) @ [x, 1],
    "masked NaN": masked,
    "in place": accumulated,
    "constant arrays": lambda x: WEIGHTS.dot([x, x * x]) + WEIGHTS @ np.array([1, x]) + WEIGHTS.sum(),
    "a dict of options": lambda x: OPTIONS["scale"] * sum(x**k for k in OPTIONS["terms"]),
    "an object": lambda x: RADIUS(x) + RADIUS.level,
    "a named tuple": lambda x: Pair(x, 2 * x).rhs,
    "a cached helper": lambda x: math.fsum(x**k / factorial(k) for k in range(5)),
    "library constants": lambda x: x * stats.norm.ppf(0.9) + special.gamma(2.5) + Fraction(1, 3) * x,
    "clip": lambda x: np.clip(3 * x - 1, 0, 1) + min(1, 2 * x),
    "clip by keyword": lambda x: np.clip(x, a_min=0.25, a_max=0.5) + np.array([x]).clip(max=0.5)[0],
    "a polynomial": lambda x: np.polyval([2, -3, 1], x) + np.polyval([x, 1], 2),
    "sorting": lambda x: np.sort([x, 0.5, 1 - x])[0] + sorted([x, 0.25])[1],
    "moments": lambda x: np.mean([x, 1]) + np.var([x, 1, 0]) + np.linalg.norm([x, 1]) + np.ptp([x, 0.5]),
    "matrices": lambda x: np.trace(np.outer([x, 1], [1, x]).T @ np.stack([[x, 0], [1, x]])),
    "variance": lambda x: vf.variance([x, 1 - x], [0, 3]) + vf.variance([0.3, 0.7], [x, 1]),
    "variance under weights": lambda x: vf.variance([x, 2], [1, 3]),
    "normalised weights": lambda x: vf.entropy(np.array([1 + x, 2]) / (3 + x)),
    "capped divergence": lambda x: min(1, vf.kl(0.5, x)),
    "joining": lambda x: np.add.reduce(
        np.r_[x, [1, x], np.full(2, x), np.tile([x], 2), np.linspace(1, x, 3)]
    ),
    "averages": lambda x: np.average([1, 2], weights=[x, 1]) + np.einsum("i,i", [x, 1], [1, 2]),
    "made by eval": eval("lambda x: math.exp(x)", {"math": math}),
    "float64": lambda x: np.float64(x).clip(0.25, 0.5) + float(np.exp(x)),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_what_is_allowed_is_proved_just_above_its_maximum_and_refuted_below(name):
    expression = EXPRESSIONS[name]
    top = max(float(expression(x)) for x in np.linspace(0, 1, 257).tolist())
    assert vf.prove(lambda x: (expression(x), top + 0.02), over=UNIT).verdict == "proved"
    assert vf.prove(lambda x: (expression(x), top - 0.02), over=UNIT).refuted


LEAVES = st.sampled_from(["x", "(x - 0.25)", "np.float64(x)", "(0.75 - x)", "0", "1", "2", "0.5"])
UNARY = ["np.log({})", "np.sqrt({})", "math.sqrt({})", "abs({})", "np.tanh({})", "(-{})", "np.square({})"]
BINARY = [f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "/", "<", ">=", "==", "and", "or")]
BINARY += [f"{name}({{}}, {{}})" for name in ("max", "min", "np.fmax", "np.minimum", "np.less", "np.add")]
FORMULAS = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds(str.format, st.sampled_from(UNARY), inner)
        | st.builds(str.format, st.sampled_from(BINARY), inner, inner)
        | st.builds("np.where({}, {}, {})".format, inner, inner, inner)
    ),
    max_leaves=7,
)


@pytest.mark.slow
@settings(max_examples=100)
@given(FORMULAS, st.sampled_from([-1, 1]))
def test_no_random_formula_is_proved_below_a_finite_value_that_it_takes(text, sign):
    formula = eval(f"lambda x: {sign} * ({text})", {"np": np, "math": math})
    values = []
    for x in np.linspace(0, 1, 17).tolist():
        with np.errstate(all="ignore"), contextlib.suppress(ArithmeticError, ValueError, TypeError):
            values.append(float(formula(x)))
    if finite := list(filter(math.isfinite, values)):
        bound = max(finite) - 0.01
        report = vf.prove(lambda x: (formula(x), bound), over=UNIT, boxes=30)
        assert report.verdict != "proved" and "it uses" not in (report.reason or "")
