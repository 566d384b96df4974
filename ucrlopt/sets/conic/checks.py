"""The checks that turn a solver's answer into a certificate. They take nothing from the solver on trust.

The set is {q in the simplex: M x lies in K, for some x = (q, w, 1)}. For any z in the dual cone K* with
Mᵀz = (a, 0, β), every member has z·Mx = a·q + β ≥ 0, and so u·q ≤ max (u + a + β).

An equation counts as met if it holds within the rounding of its own terms. It is then exact for data that
differ from M by a few units in the last place (Oettli and Prager, 1964).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import jit

SECOND_ORDER, SEMIDEFINITE, EXPONENTIAL, POWER = range(4)
"""A second-order cone is held rotated, as s₀ s₁ ≥ ‖the rest‖², in which 1/q and q² lose no digits."""
_EPS = float(np.finfo(float).eps)
_ROUNDING = 8 * _EPS
_DAMPING = 1e-11
"""Equations that repeat each other disagree by rounding. This leaves that with the largest of them."""


class Conic(NamedTuple):
    """One set's M and K. Row 0 says that q sums to 1, and the first inequalities that q ≥ 0."""

    rows: Ints
    columns: Ints  # Ascending.
    kinds: Ints  # Of each curved cone.
    starts: Ints  # The first row of each curved cone, and last the number of rows.
    exponents: Floats  # By row, for the power cones.
    strict: Bools  # By row: an inequality that feeds a curved cone, where rounding may be worth its root.
    unsigned: Bools  # By column: a row says that it is at least 0.
    n_equations: int
    n_states: int  # The columns of q.
    n_columns: int
    values: Floats
    sizes: Floats  # What each entry would be if none of its terms had cancelled.


@jit
def _product(outer: Ints, inner: Ints, values: Floats, sizes: Floats, v: Floats, count: int) -> Any:
    """M v, or with the indices swapped Mᵀv, and the sum of the sizes of each entry's terms.

    The sums are compensated, so their rounding does not grow with their length.
    """
    total, lost, size = np.zeros(count), np.zeros(count), np.zeros(count)
    for entry in range(len(values)):
        place, term = outer[entry], values[entry] * v[inner[entry]]
        after = total[place] + term
        added = after - total[place]
        lost[place] += (total[place] - (after - added)) + (term - added)
        total[place] = after
        size[place] += sizes[entry] * abs(v[inner[entry]])
    for place in range(count):
        total[place] += lost[place]
    return total, size


@jit
def _correction(
    outer: Ints, inner: Ints, values: Floats, weights: Floats, residual: Floats, allowed: Floats
) -> Floats:
    """The least change, in the metric of ``weights``, that cancels ``residual``: by conjugate gradients.

    An equation whose ``allowed`` error is infinite is left out.
    """
    count = len(residual)
    scaling, direction, image = np.zeros(count), np.zeros(count), np.zeros(count)
    change, move = np.zeros(len(weights)), np.zeros(len(weights))
    for entry in range(len(values)):
        scaling[outer[entry]] += values[entry] ** 2 * weights[inner[entry]]
    for place in range(count):
        scaling[place] = 1 / scaling[place] if allowed[place] < np.inf and scaling[place] > 1e-300 else 0.0
    previous = np.inf
    for _ in range(min(20 + 4 * count, 500)):
        norm, done = 0.0, True
        for place in range(count):
            norm += scaling[place] * residual[place] ** 2
            done &= scaling[place] == 0 or abs(residual[place]) <= allowed[place] / 2
        if done:
            break
        for place in range(count):
            direction[place] = scaling[place] * residual[place] + norm / previous * direction[place]
            image[place] = _DAMPING * direction[place] / scaling[place] if scaling[place] else 0.0
        move[:] = 0.0
        for entry in range(len(values)):
            move[inner[entry]] += values[entry] * direction[outer[entry]] * weights[inner[entry]]
        for entry in range(len(values)):
            image[outer[entry]] += values[entry] * move[inner[entry]]
        curvature = 0.0
        for place in range(count):
            curvature += direction[place] * image[place]
        if not curvature > 0:
            break
        for place in range(count):
            residual[place] -= norm / curvature * image[place]
        for place in range(len(change)):
            change[place] -= norm / curvature * move[place]
        previous = norm
    return change


@jit
def _settle(
    outer: Ints, inner: Ints, values: Floats, sizes: Floats, active: Bools, weights: Floats, v: Floats
) -> None:
    """Move ``v`` onto the ``active`` equations."""
    for _ in range(4):
        residual, allowed = _product(outer, inner, values, sizes, v, len(active))
        met = True
        for place in range(len(active)):
            allowed[place] = _ROUNDING * allowed[place] if active[place] else np.inf
            met &= abs(residual[place]) <= allowed[place]
        if met:
            return
        change = _correction(outer, inner, values, weights, residual, allowed)
        for place in range(len(v)):
            moved = v[place] + change[place]
            v[place] = moved if abs(moved) > 1e-7 * abs(v[place]) else 0.0  # What nearly cancels is 0.


@jit
def _definite(s: Floats, error: Floats) -> bool:
    """Whether Cholesky's method succeeds on a symmetric matrix, packed as Clarabel packs it."""
    side = int(math.sqrt(2 * len(s)))
    factor, doubt = np.zeros((side, side)), 0.0
    for entry in range(len(s)):
        doubt += error[entry] + _ROUNDING * abs(s[entry])
    for column in range(side):
        for row in range(column + 1):
            left = s[column * (column + 1) // 2 + row]
            left = left - doubt if row == column else left / math.sqrt(2)
            for k in range(row):
                left -= factor[k, row] * factor[k, column]
            if row == column and not left > 0:
                return doubt == 0
            factor[row, column] = math.sqrt(left) if row == column else left / factor[row, row]
    return True


@jit
def _diagonal_scales(s: Floats) -> Floats:
    """For each entry of a packed matrix X, its factor in a D X D whose diagonal is near 1.

    They are powers of 2, so the product is exact. In it, the rounding of a large entry hides no small one.
    """
    side = int(math.sqrt(2 * len(s)))
    scales, diagonal = np.empty(len(s)), np.empty(side)
    for column in range(side):
        top = column * (column + 1) // 2
        diagonal[column] = 2.0 ** -(math.frexp(s[top + column])[1] // 2)
        for row in range(column + 1):
            scales[top + row] = diagonal[row] * diagonal[column]
    return scales


@jit
def _in_cone(kind: int, s: Floats, error: Floats, exponents: Floats, dual: bool) -> bool:
    """Whether a curved cone, or its dual, holds ``s`` with room for ``error`` and for rounding."""
    if kind == SEMIDEFINITE:
        scales = _diagonal_scales(s)
        return _definite(s, error) or _definite(scales * s, scales * error)
    if kind == SECOND_ORDER:
        norm = 0.0
        for row in range(2, len(s)):
            norm = math.hypot(norm, abs(s[row]) + error[row])
        if not (s[0] >= error[0] and s[1] >= error[1]):
            return False
        mean = math.sqrt(s[0] - error[0]) * math.sqrt(s[1] - error[1])
        return (2 * mean if dual else mean) >= norm * (1 + (4 + len(s)) * _EPS)
    if kind == POWER:
        mean = 1.0
        for row in range(len(s) - 1):
            base = (s[row] - error[row]) / (exponents[row] if dual else 1.0)
            mean *= base ** exponents[row] if base >= 0 else np.nan
        return mean >= (abs(s[-1]) + error[-1]) * (1 + len(s) * _ROUNDING)
    x, y, z = (s[0] - s[1], -s[0], s[2]) if dual else (s[0] + error[0], s[1], s[2] - error[2])
    if not (y > 0 and z > 0):
        return y == 0 and z >= 0 and x <= 0
    logarithm = math.log(z / y) if 1e-300 < z / y < 1e300 else math.log(z) - math.log(y)
    return x <= y * logarithm - (error[1] + 2 * _EPS * y) * (1 + abs(logarithm))


@jit
def _in_cones(conic: Conic, s: Floats, error: Floats, dual: bool) -> bool:
    for cone in range(len(conic.kinds)):
        rows = slice(conic.starts[cone], conic.starts[cone + 1])
        if not _in_cone(conic.kinds[cone], s[rows], error[rows], conic.exponents[rows], dual):
            return False
    return True


@jit
def is_member(arrays: Any, x: Floats) -> bool:
    """Whether M x lies in K."""
    conic = Conic(*arrays)
    s, error = _product(conic.rows, conic.columns, conic.values, conic.sizes, x, conic.starts[-1])
    for row in range(conic.starts[0]):
        least = _EPS * error[row] if conic.strict[row] else -_ROUNDING * error[row]
        if not least <= s[row] < np.inf or (row < conic.n_equations and s[row] > -least):
            return False
    return _in_cones(conic, s, _EPS * error, False)


@jit
def settle_point(arrays: Any, x: Floats, floor: float) -> bool:
    """Move ``x`` onto the equations and any inequalities that it breaks, and say whether it is a member.

    Each entry moves in proportion to its size plus ``floor``.
    """
    conic = Conic(*arrays)
    active, weights = np.zeros(conic.starts[-1], np.bool_), np.zeros(len(x))
    active[: conic.n_equations] = True
    for _ in range(8):
        for column in range(len(x) - 1):
            clipped = conic.unsigned[column] and x[column] <= 0
            x[column] = 0.0 if clipped else x[column]
            weights[column] = 0.0 if clipped else abs(x[column]) + floor
        _settle(conic.rows, conic.columns, conic.values, conic.sizes, active, weights, x)
        if is_member(arrays, x):
            return True
        s, size = _product(conic.rows, conic.columns, conic.values, conic.sizes, x, len(active))
        broken = False
        for row in range(conic.n_equations, conic.starts[0]):
            if s[row] < -_ROUNDING * size[row] and not conic.strict[row]:
                active[row] = broken = True
        if not broken:
            break
    return False


@jit
def settle_dual(arrays: Any, z: Floats, floor: float, power: int) -> None:
    """Move ``z`` so that Mᵀz vanishes on w. The simplex's own rows get 0, since the bound allows for them.

    Each entry moves in proportion to a ``power`` of its size, plus ``floor``. With a power of 2, the move
    does not depend on the units of the rows.
    """
    conic = Conic(*arrays)
    active, weights = np.zeros(conic.n_columns, np.bool_), np.empty(len(z))
    active[conic.n_states : -1] = True
    z[0] = 0.0
    z[conic.n_equations : conic.n_equations + conic.n_states] = 0.0
    for row in range(len(z)):
        weights[row] = abs(z[row]) ** power + floor
    _settle(conic.columns, conic.rows, conic.values, conic.sizes, active, weights, z)


@jit
def ceiling_of(arrays: Any, z: Floats, out: Floats) -> bool:
    """Write a + β, rounded upwards, if ``z`` lies in K* and Mᵀz vanishes on w. Say whether it does."""
    conic = Conic(*arrays)
    image, size = _product(conic.columns, conic.rows, conic.values, conic.sizes, z, conic.n_columns)
    valid = _in_cones(conic, z, np.zeros(len(z)), True)
    for row in range(conic.n_equations, conic.starts[0]):
        valid &= z[row] >= 0
    for column in range(conic.n_states, conic.n_columns - 1):
        valid &= abs(image[column]) <= _ROUNDING * size[column] < np.inf
    for column in range(conic.n_states):
        out[column] = image[column] + image[-1] + _ROUNDING * (1 + size[column] + size[-1])
        valid &= abs(out[column]) < np.inf
    return valid
