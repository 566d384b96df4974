"""The KL ball, KL(p‖q) ≤ ε.

The maximiser is qᵢ ∝ pᵢ/(ν − uᵢ), where ν ≥ max u solves F(ν) = Σ pᵢ log(ν − uᵢ) + log Σ pᵢ/(ν − uᵢ) = ε.
If F(max u) < ε already, a best state takes the mass 1 − exp(F − ε). For any ν ≥ max u the maximum is at
most ν − exp(Σ pᵢ log(ν − uᵢ) − ε). See Filippi, Cappé and Garivier (2010).

As written, these cancel badly, so the code works with differences. Let b be the best observed u,
x = ν − b, m = b − p·u and wᵢ = (ν − uᵢ)/(x + m), whose mean under p is 1. With A = Σ pᵢ(wᵢ − 1 − log wᵢ) and
B = Σ pᵢ(wᵢ − 1)²/wᵢ, both sums of non-negative terms, F = log1p(B) − A and the bound is
p·u − (x + m) expm1(−A − ε).
"""

import math
from typing import Any

import numpy as np

from .._arrays import Floats, Ints
from .._jit import hot, inline
from ._ball import Ball
from ._rows import Answers, Ranking, Rows

_LEAST_GAP = 1e-280
"""A smaller x changes no digit of the value, and 1/x could overflow."""
_LAST_STEP = 3e-7
"""A step in log x this small needs no further look: it leaves its cube in F, and its square in the bound."""
_LEAST_MASS = float(np.finfo(float).tiny)
"""An observed state keeps this much, or the divergence would be infinite."""


@inline
def _evaluate(
    rows: Rows, start: int, end: int, u: Floats, best: float, depth: float, x: float
) -> tuple[float, float, float, float]:
    """A, F, and with respect to log x: F′ and F″/F′, from the moments of x/(ν − u) under p."""
    shrink = 1 / (x + depth)
    share = x * shrink
    a = b = second = third = 0.0
    for entry in range(start, end):
        p, w = rows.vectors[0, entry], (x + (best - u[rows.states[entry]])) * shrink
        excess = (w - 1) / w
        a += p * (w - 1 - math.log(w))
        b += p * (w - 1) * excess
        offset = -share * excess
        second += p * offset * offset
        third += p * offset * offset * offset
    shift = share * b
    mean, variance = share + shift, second - shift * shift
    skew = third - shift * (3 * variance + shift * shift)
    return a, math.log1p(b) - a, -variance / mean, 1 - 3 * mean - 2 * skew / variance + variance / mean


@inline
def _root(
    rows: Rows,
    start: int,
    end: int,
    u: Floats,
    best: float,
    depth: float,
    radius: float,
    least: float,
    x: float,
) -> tuple[float, float, float]:
    """Solve F = ε for x ≥ ``least``, from a guess. Returns x, F − ε there, and the dual bound less p·u.

    Halley's method on log F against log x, which is nearly linear at both ends, kept inside a bracket.
    """
    low, high = 0.0, max(1 / math.sqrt(radius), least)  # F ≤ 1/(8x²), since u spans at most 1.
    x = min(x, high) if x > least else least
    noise = 1e-15 * math.sqrt(min(radius, 1.0))
    while True:
        a, f, slope, bend = _evaluate(rows, start, end, u, best, depth, x)
        miss, root = f - radius, x
        if x == least and miss <= 0:
            break
        step = -miss / slope
        if abs(step) <= _LAST_STEP and x * (1 + 2 * step) > least:
            root, miss = x + x * step * (1 + 0.5 * step * (1 - bend)), 0.0
            break
        if abs(miss) <= noise or high - low <= 1e-15 * high:
            miss = 0.0
            break
        low, high = (x, high) if miss > 0 else (low, x)
        step = math.log(radius / f) * f / slope
        x = max(x * math.exp(step / max(1 + 0.5 * step * (bend - slope / f), 0.5)), least)
        if not low < x < high:
            x = math.sqrt(max(low, least)) * math.sqrt(high) if low > 0 or x > high else least
    return root, miss, -(x + depth) * math.expm1(-a - radius)


@hot
def _kernel(rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, _: int) -> None:
    indptr, states, vectors, scalars = rows
    u, mass = ranking.u, answers.mass
    top = u[ranking.order[0]]
    for row in chosen:
        start, end, radius = np.int64(indptr[row]), np.int64(indptr[row + 1]), scalars[0, row]
        best, depth, spread = -1.0, 0.0, 0.0
        for entry in range(start, end):
            best = max(best, u[states[entry]])
        for entry in range(start, end):
            drop = best - u[states[entry]]
            depth += vectors[0, entry] * drop
            spread += vectors[0, entry] * drop * drop
        least = max(top - best, _LEAST_GAP)
        x, miss, rise = 1e100, 0.0, 0.0  # At radius 0, ν is infinite and the bound is p·u.
        if radius > 0:
            # For small ε, x + m is near σ/√(2ε). What that missed by in the last sweep changes slowly.
            scale = math.sqrt(max(spread - depth * depth, 0.0) / (2 * radius))
            guess = scale * scale / (scale + depth)
            x, miss, rise = _root(
                rows, start, end, u, best, depth, radius, least, guess * (1 + answers.memory[row])
            )
            answers.memory[row] = x / guess - 1
        total = 0.0
        for entry in range(start, end):
            mass[entry] = vectors[0, entry] * (x / (x + (best - u[states[entry]])))
            total += mass[entry]
        spill, keep = (-math.expm1(miss), math.exp(miss) / total) if miss < 0 else (0.0, 1 / total)
        value = best + spill * (top - best)
        for entry in range(start, end):
            level = u[states[entry]]
            mass[entry] = max(mass[entry] * keep, _LEAST_MASS)
            value -= mass[entry] * (best - level)
            if level >= top:
                mass[entry] += spill
                spill = 0.0
        answers.value[row], answers.bound[row], answers.spill[row] = value, best - depth + rise, spill


class KLBall(Ball):
    """The distributions q with KL(center‖q) ≤ radius. A state that the centre lacks can take mass."""

    sparse, _kernel = True, _kernel

    def constraints(self, q: Any) -> list[Any]:
        import cvxpy as cp

        if self.radius in (0, np.inf):  # The cone has no interior at 0, which solvers need.
            return [] if self.radius else [q == self.center]
        seen = np.flatnonzero(self.center)
        return [cp.sum(cp.rel_entr(self.center[seen], q[seen])) <= self.radius]

    @staticmethod
    @hot
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        divergence = 0.0
        for state in range(len(q)):
            p = vectors[0, state]
            if p > 0:
                divergence += p * math.log(p / q[state])
        return divergence - scalars[0] if scalars[0] < np.inf else 0.0
