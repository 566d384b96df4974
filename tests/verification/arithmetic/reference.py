"""Reference values from mpmath, and the boxes and formulas on which enclosures are held to them."""

import functools

import mpmath as mp
import numpy as np
from hypothesis import strategies as st

import verification as vf
from verification.arithmetic.intervals import IntervalArray
from verification.arithmetic.symbolic.tracing import SymbolicTracer

SHARES = st.floats(0, 1)


def xlogy(x, y):
    return mp.mpf(0) if x == 0 else x * mp.log(y)


def kl_term(p, q):
    return mp.inf if q == 0 and p > 0 else xlogy(p, p) - xlogy(p, q) - p + q if p >= 0 <= q else mp.nan


def encloses(enclosure, value):
    """An undefined value must not be enclosed, and an undefined enclosure promises nothing."""
    low, high = float(np.ravel(enclosure.low)[0]), float(np.ravel(enclosure.high)[0])
    return value is None or np.isnan(low) or (isinstance(value, mp.mpf) and low <= value <= high)


def box(*triples):
    ends = np.sort(triples, axis=1)
    return IntervalArray(ends[:, :1], ends[:, 2:]), [[mp.mpf(float(x)) for x in column] for column in ends.T]


def kl(p, q):
    return kl_term(p, q) + kl_term(1 - p, 1 - q)


FORMULAS = {
    "pinsker": (lambda p, q: vf.kl(p, q) - 2 * (p - q) ** 2, lambda p, q: kl(p, q) - 2 * (p - q) ** 2),
    "by hand": (lambda p, q: p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)), kl),
    "local": (lambda p, q: (p - q) ** 2 / max(p, q), lambda p, q: (p - q) ** 2 / max(p, q)),
    "root": (lambda p, q: np.sqrt(p * q + p) - abs(p - q), lambda p, q: mp.sqrt(p * q + p) - abs(p - q)),
    "jump": (lambda p, q: p * q if p > 2 * q else q**p, lambda p, q: p * q if p > 2 * q else q**p),
    "steps": (
        lambda p, q: np.floor(4 * p) * q + np.ceil(1 - 4 * p) - (p + q) % 0.5,
        lambda p, q: mp.floor(4 * p) * q + mp.ceil(1 - 4 * p) - mp.fmod(p + q, 0.5),
    ),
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
    tracer = SymbolicTracer(IntervalArray(np.full(2, -10.0), np.full(2, 10.0)))
    copy = tracer.substitute(function)
    return tracer.trace(lambda: (copy(*tracer.variables), 0)).inequalities[0].lhs, exact
