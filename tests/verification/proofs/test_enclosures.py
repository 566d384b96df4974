"""Every kind of enclosure holds the value that mpmath gives, at points all over its box."""

import functools
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import verification as vf
from verification.proofs import elementary as iv
from verification.proofs.calculus import derivative, near_corner
from verification.proofs.enclosures import Enclosures
from verification.proofs.intervals import Interval, maximum
from verification.proofs.taylor import Derivatives, lower_bound
from verification.proofs.tracing import Tracer

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NUMBERS = (
    st.floats(allow_nan=False, allow_infinity=False) | st.floats(-3, 3) | st.sampled_from([0.0, 1.0, -1.0])
)
SHARES = st.floats(0, 1)


def xlogy(x, y):
    return mp.mpf(0) if x == 0 else x * mp.log(y)


def kl_term(p, q):
    return mp.inf if q == 0 and p > 0 else xlogy(p, p) - xlogy(p, q) - p + q if p >= 0 <= q else mp.nan


OPERATIONS = {
    "sum": (Interval.__add__, lambda x, y: x + y),
    "product": (Interval.__mul__, lambda x, y: x * y),
    "kl_term": (iv.kl_term, kl_term),
    "max": (maximum, max),
    "abs": (lambda x, y: abs(x), lambda x, y: abs(x)),
    "exp": (lambda x, y: iv.exp(x), lambda x, y: mp.exp(x)),
    "log": (lambda x, y: iv.log(x), lambda x, y: mp.log(x)),
    "tanh": (lambda x, y: iv.tanh(x), lambda x, y: mp.tanh(x)),
    "erf": (lambda x, y: iv.erf(x), lambda x, y: mp.erf(x) if abs(x) < 1e3 else mp.sign(x)),
    "arctan": (lambda x, y: iv.arctan(x), lambda x, y: mp.atan(x)),
    "sin": (lambda x, y: iv.wave("sin", x), lambda x, y: mp.sin(x)),
}
for c in map(Fraction, ("4", "-1/8", "1/3", "0")):
    OPERATIONS[f"times {c}"] = lambda x, y, c=c: x.times(c), lambda x, y, c=c: x * c.numerator / c.denominator
for e in map(Fraction, ("2", "5", "-1", "-2", "1/2", "-3/2", "3/8")):
    OPERATIONS[f"power {e}"] = (
        lambda x, y, e=e: iv.power(x, e),
        lambda x, y, e=e: x ** float(e) if x or e > 0 else None,
    )


def holds(enclosure, value):
    """An undefined value must not be enclosed, and an undefined enclosure promises nothing."""
    low, high = float(np.ravel(enclosure.low)[0]), float(np.ravel(enclosure.high)[0])
    return value is None or np.isnan(low) or (isinstance(value, mp.mpf) and low <= value <= high)


def box(*triples):
    ends = np.sort(triples, axis=1)
    return Interval(ends[:, :1], ends[:, 2:]), [[mp.mpf(float(x)) for x in column] for column in ends.T]


@pytest.mark.slow
@pytest.mark.parametrize("name", OPERATIONS)
@given(st.tuples(NUMBERS, NUMBERS, NUMBERS), st.tuples(NUMBERS, NUMBERS, NUMBERS))
def test_each_operation(name, first, second):
    ours, exact = OPERATIONS[name]
    whole, points = box(first, second)
    with mp.workprec(2200 if name in ("sum", "kl_term") else 200):
        for x, y in [*points, (points[0][0], points[2][1]), (points[2][0], points[0][1])]:
            assert holds(ours(whole[0], whole[1]), exact(x, y))
            assert holds(ours(Interval.point([float(x)]), Interval.point([float(y)])), exact(x, y))


def test_the_logarithm_across_its_whole_table_and_range():
    rng = np.random.default_rng(0)
    points = np.r_[
        np.linspace(0.5, 2, 1537), 1 + rng.normal(size=300) * 1e-9, 2.0 ** rng.uniform(-1074, 1023, 500)
    ]
    found = iv.log(Interval.point(points))
    with mp.workprec(120):
        assert all(holds(found[place], mp.log(x)) for place, x in enumerate(points.tolist()))
    assert (found.high - found.low <= 1e-14 * np.maximum(found.magnitude, 1)).all()


def test_rounding_to_nearest_would_be_caught():
    with mp.workprec(200):
        assert not holds(Interval.point(0.1 + 0.2), mp.mpf(0.1) + mp.mpf(0.2))
        assert not holds(Interval.point(0.0), mp.log(-1))


def kl(p, q):
    return kl_term(p, q) + kl_term(1 - p, 1 - q)


FORMULAS = {
    "pinsker": (lambda p, q: vf.kl(p, q) - 2 * (p - q) ** 2, lambda p, q: kl(p, q) - 2 * (p - q) ** 2),
    "by hand": (lambda p, q: p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)), kl),
    "local": (lambda p, q: (p - q) ** 2 / max(p, q), lambda p, q: (p - q) ** 2 / max(p, q)),
    "root": (lambda p, q: np.sqrt(p * q + p) - abs(p - q), lambda p, q: mp.sqrt(p * q + p) - abs(p - q)),
    "jump": (lambda p, q: p * q if p > 2 * q else q**p, lambda p, q: p * q if p > 2 * q else q**p),
    "waves": (
        lambda p, q: np.tanh(p) * np.cos(3 * q) - np.arctan(p * q) + np.sin(p - q),
        lambda p, q: mp.tanh(p) * mp.cos(3 * q) - mp.atan(p * q) + mp.sin(p - q),
    ),
}
NEAR = st.builds(
    lambda start, scale, a, b: (
        start,
        start + (0.999 - start) * scale * a,
        start + (0.999 - start) * scale * b,
    ),
    st.floats(1e-6, 0.99),
    st.sampled_from([1, 0.1, 1e-3, 1e-6]),
    SHARES,
    SHARES,
)


@functools.cache
def traced(name):
    function, exact = FORMULAS[name]
    tracer = Tracer(["p", "q"], Interval(np.full(2, -10.0), np.full(2, 10.0)))
    return tracer.trace(lambda p, q: (function(p, q), 0), []).inequalities[0][0], exact


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMULAS)
@given(NEAR, NEAR)
def test_plain_and_taylor_bounds_and_derivatives(name, first, second):
    (formula, exact), (whole, points) = traced(name), box(first, second)
    centre = Interval.point(whole.middle)
    expansion = Derivatives(formula, 2).expansion(
        Enclosures(centre), Enclosures(whole), (whole - centre).magnitude
    )
    bound = lower_bound(expansion)[0][0]
    with mp.workprec(300):
        for p, q in [*points, (points[0][0], points[2][1]), (points[2][0], points[0][1])]:
            assert holds(Enclosures(whole)(formula), exact(p, q) + mp.mpf(0))
            assert not bound > exact(p, q)
        p, q = points[1]
        if p not in (q, 2 * q):
            slope = mp.diff(lambda x: exact(p, x), q)
            found = Enclosures(whole)(derivative(formula, 1))
            assert holds(found + Interval(np.array(-1e-30), np.array(1e-30)), slope)


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMULAS)
@given(st.floats(1e-9, 1), st.floats(1e-3, 0.9), st.floats(1e-3, 0.9), st.sampled_from([0.0, 1.0]))
def test_the_form_near_a_corner(name, t, a, b, corner):
    formula, exact = traced(name)
    y = np.array([a, b]) * (1 - 2 * corner)
    found = Enclosures(Interval.point(np.r_[y, t][:, None]))(near_corner(formula, (corner, corner)))
    with mp.workprec(300):
        assert holds(found, exact(*(corner + mp.mpf(t) * float(x) for x in y)) + mp.mpf(0))
    assert np.isfinite(found.magnitude).all()
