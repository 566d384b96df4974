"""Sets that have only a statement, each with its true maximum and its definition in mpmath."""

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy.optimize import brentq

import ucrlopt as uo
from tests.sets import reference
from tests.sets.reference import exact, mp
from tests.sets.user_sets import Hellinger, Transport


class Stated(uo.ConvexSet):
    """A set that shows nothing but its constraints."""

    def __init__(self, constraints, size=4):
        self.size, self._state = size, constraints

    def constraints(self, q):
        return self._state(q)


class Example(NamedTuple):
    make: Callable  # (p, radius) -> the set.
    maximum: Callable  # (p, radius, u) -> the truth, for u on [0, 1].
    violation: Callable  # (p, radius, q) -> at most 0 inside.


def _normalised(values):
    masses = exact(values)
    return [mass / sum(masses) for mass in masses]


def _like(shape, constraints=None):
    """A shipped shape, in its own words or in others."""

    def make(p, radius):
        stated = shape(p, radius).constraints if constraints is None else lambda q: constraints(p, radius, q)
        return Stated(stated, len(p))

    return Example(
        make,
        lambda p, radius, u: reference.maximum(shape(p, radius), u),
        lambda p, radius, q: reference.violation(shape(p, radius), q),
    )


def _box(p, radius):
    width = np.sqrt(radius * p * (1 - p)) + radius
    return uo.Box(p - width, p + width)


def _weighted(p, radius):
    return uo.WeightedL1Ball(p, radius, 1 / np.sqrt(p + 0.01))


def _along(path, violation):
    """The maximum from the optimality conditions: ``path`` gives their solution at each price."""

    def maximum(p, radius, u):
        low, high, best = -60.0, 60.0, mp.fdot(_normalised(p), exact(u))
        for _ in range(52):
            middle = (low + high) / 2
            q = path(p, radius, u, np.exp(middle))
            if violation(p, radius, q) <= 0:
                low, best = middle, max(best, mp.fdot(_normalised(q), exact(u)))
            else:
                high = middle
        return best

    return maximum


def _filled(masses, u):
    """``masses(x)`` at the least x > 0 where they sum to at most 1, with the rest on the best state."""
    with np.errstate(all="ignore"):
        if masses(1e-200).sum() > 1:
            return masses(np.exp(brentq(lambda t: masses(np.exp(t)).sum() - 1, -461, 80, xtol=1e-15)))
        q = masses(1e-200)
    return q + (1 - q.sum()) * (np.arange(len(u)) == u.argmax())


def _hellinger_path(p, radius, u, price):
    return _filled(lambda x: p / np.minimum(x + price * (u.max() - u), 1e100).clip(1e-100) ** 2, u)


def _hellinger(p, radius, q):
    return (
        1 - mp.mpf(radius) - sum(mp.sqrt(a * b) for a, b in zip(_normalised(p), _normalised(q), strict=True))
    )


def _jensen_shannon_path(p, radius, u, price):
    return _filled(lambda x: p / np.expm1(x + price * (u.max() - u)), u)


def _jensen_shannon(p, radius, q):
    pairs = list(zip(_normalised(p), _normalised(q), strict=True))
    return sum(x * mp.log(2 * x / (a + b)) for a, b in pairs for x in (a, b) if x) / 2 - radius


def _jensen_shannon_ball(p, radius):
    def constraints(q):
        middle = (p + q) / 2
        return [cp.sum(cp.rel_entr(p, middle) + cp.rel_entr(q, middle)) / 2 <= radius]

    return Stated(constraints, len(p))


def _ellipsoid_ball(p, radius):
    matrix = np.diag(1 / (p + 0.05)) + 1  # The constant adds nothing, since q − p sums to 0.
    return Stated(lambda q: [cp.quad_form(q - p, matrix) <= radius], len(p))


def _ellipsoid(p, radius, q):
    pairs = zip(_normalised(p), _normalised(q), strict=True)
    return sum((b - a) ** 2 / (a + mp.mpf(0.05)) for a, b in pairs) - radius


def _clipped_path(bounds):
    def path(p, radius, u, price):
        lower, upper = bounds(p, radius)
        # The level is measured from each u in turn, so that a huge price loses none of its digits.
        for pivot in np.sort(u)[::-1]:

            def masses(level, pivot=pivot):
                return np.clip(p + (p + 0.05) * (price * (u - pivot) - level), lower, upper)

            if masses(-50).sum() >= 1 - 1e-15 and masses(50).sum() <= 1 + 1e-15:
                low, high = -50.0, 50.0
                for _ in range(62):
                    low, high = (
                        ((low + high) / 2, high)
                        if masses((low + high) / 2).sum() > 1
                        else (low, (low + high) / 2)
                    )
                return masses(high)
        return p

    return path


def _narrow_box(p, radius):
    return uo.Box(p - np.sqrt(radius) / 5, p + np.sqrt(radius) / 5)


def _boxed_ellipsoid(p, radius, q):
    outside = reference.violation(_narrow_box(p, radius), q)
    return max(_ellipsoid(p, radius, q), outside if outside > 0 else -1)


def _wasserstein_ball(p, radius):
    def constraints(q):
        plan = cp.Variable((len(p), len(p)), nonneg=True)
        costs = abs(np.subtract.outer(np.arange(len(p)), np.arange(len(p))))
        return [plan.sum(axis=1) == p, plan.sum(axis=0) == q, cp.sum(cp.multiply(costs, plan)) <= radius]

    return Stated(constraints, len(p))


def _wasserstein_maximum(p, radius, u):
    """The dual is piecewise linear in its price, so its least value is at a kink."""
    masses, levels, states = _normalised(p), exact(u), range(len(p))
    kinks = {abs(a - b) / distance for a in levels for b in levels for distance in states[1:]}
    return min(
        price * radius
        + mp.fdot(masses, [max(levels[j] - price * abs(i - j) for j in states) for i in states])
        for price in kinks | {0}
    )


def _wasserstein(p, radius, q):
    moved = np.cumsum([a - b for a, b in zip(_normalised(p), _normalised(q), strict=True)])
    return sum(map(abs, moved)) - radius


def _support(p):
    return (p > 0) | (np.arange(len(p)) % 2 == 0)


def _restricted(example):
    def maximum(p, radius, u):
        return example.maximum(p[_support(p)], radius, u[_support(p)])

    def violation(p, radius, q):
        return mp.inf if q[~_support(p)].any() else example.violation(p, radius, q)

    return Example(lambda p, radius: example.make(p, radius).restrict(_support(p)), maximum, violation)


def _kl_by_geo_mean(p, radius, q):
    seen = np.flatnonzero(p)
    return [cp.geo_mean(q[seen] / p[seen], p[seen], approx=False) >= np.exp(-radius)]


EXAMPLES = {
    "l1": _like(uo.L1Ball),
    "weighted-l1": _like(_weighted),
    "box": _like(_box),
    "kl": _like(uo.KLBall),
    "kl-with-zeros": _like(uo.KLBall, lambda p, radius, q: [cp.sum(cp.kl_div(p, q)) <= radius]),
    "kl-by-geo-mean": _like(uo.KLBall, _kl_by_geo_mean),
    "reverse-kl": _like(uo.ReverseKLBall, lambda p, radius, q: [cp.sum(cp.rel_entr(q, p)) <= radius]),
    "chi-square": _like(uo.ChiSquareBall),
    "l1-as-a-plan": _like(uo.L1Ball)._replace(make=Transport),
    "wasserstein": Example(_wasserstein_ball, _wasserstein_maximum, _wasserstein),
    "hellinger": Example(Hellinger, _along(_hellinger_path, _hellinger), _hellinger),
    "jensen-shannon": Example(
        _jensen_shannon_ball, _along(_jensen_shannon_path, _jensen_shannon), _jensen_shannon
    ),
    "ellipsoid": Example(
        _ellipsoid_ball, _along(_clipped_path(lambda p, radius: (0, 1)), _ellipsoid), _ellipsoid
    ),
    "ellipsoid-and-box": Example(
        lambda p, radius: _ellipsoid_ball(p, radius) & _narrow_box(p, radius),
        _along(
            _clipped_path(lambda p, r: (_narrow_box(p, r).lower, _narrow_box(p, r).upper)), _boxed_ellipsoid
        ),
        _boxed_ellipsoid,
    ),
}
EXAMPLES |= {f"restricted-{name}": _restricted(EXAMPLES[name]) for name in ("hellinger", "kl-with-zeros")}


def check_against_truth(example, p, radius, u):
    """Check a statement's answer against the truth, and return its gap as a share of u's span."""
    u = (u - u.min()) / (np.ptp(u) or 1)
    best, truth = example.make(p, radius).maximize(u), example.maximum(p, radius, u)
    assert best.upper_bound >= truth - 1e-15
    assert best.value <= truth + 1e-11
    assert best.argmax.min() >= 0 and abs(best.argmax.sum() - 1) <= 1e-14
    assert example.violation(p, radius, best.argmax) <= 1e-13
    return best.upper_bound - best.value
