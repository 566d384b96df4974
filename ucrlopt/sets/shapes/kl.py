"""The KL ball, KL(p‖q) ≤ ε.

The maximiser is qᵢ ∝ pᵢ/(ν − uᵢ), where ν ≥ max u solves F(ν) = Σ pᵢ log(ν − uᵢ) + log Σ pᵢ/(ν − uᵢ) = ε.
If F(max u) < ε already, a best state takes the mass 1 − exp(F − ε). For any ν ≥ max u the maximum is at
most ν − exp(Σ pᵢ log(ν − uᵢ) − ε). See Filippi, Cappé and Garivier (2010).

As written, these cancel badly, so the code works with differences. Let b be the best observed u,
x = ν − b, m = b − p·u and wᵢ = (ν − uᵢ)/(x + m), whose mean under p is 1. With A = Σ pᵢ(wᵢ − 1 − log wᵢ) and
B = Σ pᵢ(wᵢ − 1)²/wᵢ, both sums of non-negative terms, F = log1p(B) − A and the bound is
p·u − (x + m) expm1(−A − ε).
"""

from typing import Any, NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import ieee_math, inline, jit, jit_no_alloc, select
from ..abilities import Kernel
from ..sweep.rows import Answers, Ranking, Rows, best_state, entries_of
from .ball import Ball

_BLOCK = 64
_LEAST_GAP = 1e-280
"""A smaller x changes no digit of the value, and 1/x could overflow."""
_LAST_STEP = 3e-7
"""A step in log x this small needs no further look: it leaves its cube in F, and its square in the bound."""
_LEAST_MASS = float(np.finfo(float).tiny)
"""An observed state keeps this much, or the divergence would be infinite."""


@inline
def _evaluate(
    rows: Rows, row: int, u: Floats, best: float, depth: float, x: float, w: Floats
) -> tuple[float, float, float, float]:
    """A, F, and with respect to log x: F′ and F″/F′, from the moments of x/(ν − u) under p. Writes ``w``."""
    start, end = entries_of(rows, row)
    shrink = 1 / (x + depth)
    share = x * shrink
    a = b = second = third = 0.0
    for entry in range(start, end):
        p = rows.vectors[0, entry]
        w[entry] = (x + (best - u[rows.states[entry]])) * shrink
        excess = (w[entry] - 1) / w[entry]
        b += p * (w[entry] - 1) * excess
        second += p * (share * excess) ** 2
        third -= p * (share * excess) ** 3
    shift = share * b
    mean = share + shift
    variance = second - shift * shift
    skew = third - shift * (3 * variance + shift * shift)
    slope = -variance / mean
    bend = 1 - 3 * mean - 2 * skew / variance - slope
    # log1p(B), at a third of its cost: the second term gives back what 1 + B rounded away.
    f = ieee_math.log(1 + b) + (b - ((1 + b) - 1)) / (1 + b)
    for entry in range(start, end):
        a += rows.vectors[0, entry] * (w[entry] - 1 - ieee_math.log(w[entry]))
    return a, f - a, slope, bend


@inline
def _rise(z: float) -> float:
    """1 − exp(−z), at a third of the cost of expm1."""
    return (
        z * (1 - z * (1 / 2 - z * (1 / 6 - z * (1 / 24 - z * (1 / 120 - z / 720)))))
        if z < 5e-3
        else 1 - ieee_math.exp(-z)
    )


@inline
def _root(
    rows: Rows, row: int, u: Floats, best: float, depth: float, least: float, x: float, scratch: Floats
) -> tuple[float, float, float]:
    """Solve F = ε for x ≥ ``least``, from a guess. Returns x, ε − F there, and the dual bound less p·u.

    Steps of third order, inside a bracket. The long ones are Halley's on log F against log x, which is nearly
    linear at both ends.
    """
    radius = rows.scalars[0, row]
    low, high = 0.0, max(1 / ieee_math.sqrt(radius), least)  # F ≤ 1/(8x²), since u spans at most 1.
    x = min(x, high) if x > least else least
    while True:
        a, f, slope, bend = _evaluate(rows, row, u, best, depth, x, scratch)
        unused = radius - f
        step = unused / slope
        root = x + x * step * (1 + 0.5 * step * (1 - bend))
        if x == least and unused >= 0:
            return x, unused, (x + depth) * _rise(a + radius)
        if abs(step) <= _LAST_STEP and root >= least:
            break
        if abs(unused) <= 1e-15 * ieee_math.sqrt(min(radius, 1.0)) or high - low <= 1e-15 * high:
            root = x  # F is down to its own rounding.
            break
        low, high = select(unused < 0, x, low), select(unused < 0, high, x)
        if not abs(step) < 0.03:
            step = ieee_math.log(radius / f) * f / slope
            root = x * ieee_math.exp(step / max(1 + 0.5 * step * (bend - slope / f), 0.5))
        x = max(root, least)
        if not low < x < high:
            x = ieee_math.sqrt(max(low, least)) * ieee_math.sqrt(high) if low > 0 or x > high else least
    return root, 0.0, (x + depth) * _rise(a + radius)


class _Block(NamedTuple):
    """What passes from one stage of the kernel to the next, for each row of a block."""

    best: Floats  # b.
    depth: Floats  # m.
    x: Floats  # First a guess, and then the root.
    unused: Floats  # ε − F there, which is above 0 only if a best state takes mass.


@inline
def _guess(rows: Rows, chosen: Ints, u: Floats, block: _Block) -> None:
    """For small ε, x + m is near σ/√(2ε)."""
    for place in range(len(chosen)):
        start, end = entries_of(rows, chosen[place])
        best = -1.0
        for entry in range(start, end):
            best = select(u[rows.states[entry]] > best, u[rows.states[entry]], best)
        depth = second_moment = 0.0
        for entry in range(start, end):
            drop = best - u[rows.states[entry]]
            depth += rows.vectors[0, entry] * drop
            second_moment += rows.vectors[0, entry] * drop * drop
        scale = ieee_math.sqrt(abs(second_moment - depth * depth) / (2 * rows.scalars[0, chosen[place]]))
        block.best[place] = best
        block.depth[place] = depth
        block.x[place] = scale * scale / (scale + depth)


@inline
def _solve(rows: Rows, chosen: Ints, ranking: Ranking, block: _Block, answers: Answers) -> None:
    """Find each root, and write its bound. A row remembers what its guess missed by, which changes slowly."""
    for place in range(len(chosen)):
        row = chosen[place]
        best, depth, guess = block.best[place], block.depth[place], block.x[place]
        x = 1e100  # At radius 0, ν is infinite and the bound is p·u.
        unused = rise = 0.0
        if rows.scalars[0, row] > 0:
            least = max(ranking.u[best_state(rows, row, ranking)] - best, _LEAST_GAP)
            start = guess * (1 + answers.memory[row])
            x, unused, rise = _root(rows, row, ranking.u, best, depth, least, start, answers.mass)
            answers.memory[row] = x / guess - 1 if guess > 0 else 0.0
        block.x[place] = x
        block.unused[place] = unused
        answers.bound[row] = best - depth + rise


@inline
def _write_points(rows: Rows, chosen: Ints, ranking: Ranking, block: _Block, answers: Answers) -> None:
    for place in range(len(chosen)):
        row = chosen[place]
        start, end = entries_of(rows, row)
        best, x, unused = block.best[place], block.x[place], block.unused[place]
        total = loss = 0.0
        for entry in range(start, end):
            drop = best - ranking.u[rows.states[entry]]
            answers.mass[entry] = rows.vectors[0, entry] * (x / (x + drop))
            total += answers.mass[entry]
            loss += answers.mass[entry] * drop
        spill = gain = 0.0
        keep = 1 / total
        if unused > 0:
            spill = _rise(unused)
            keep = ieee_math.exp(-unused) / total
            gain = spill * (ranking.u[best_state(rows, row, ranking)] - best)
        for entry in range(start, end):
            answers.mass[entry] = max(answers.mass[entry] * keep, _LEAST_MASS)
        answers.value[row] = best + gain - keep * loss
        answers.spill[row] = spill


@jit
def _kernel(rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, _: int) -> None:
    """Three passes over the rows, not one: short independent bodies let the processor overlap them."""
    block = _Block(np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK))
    for first in range(0, len(chosen), _BLOCK):
        some = chosen[first : first + _BLOCK]
        _guess(rows, some, ranking.u, block)
        _solve(rows, some, ranking, block, answers)
        _write_points(rows, some, ranking, block, answers)


class KLBall(Ball):
    """The distributions q with KL(center‖q) ≤ radius. A state that the centre lacks can take mass."""

    sparse = True
    _kernel = Kernel(lambda rows: (_kernel, False))

    def constraints(self, q: Any) -> list[Any]:
        import cvxpy as cp

        if self.radius in (0, np.inf):  # The cone has no interior at 0, which solvers need.
            return [] if self.radius else [q == self.center]
        seen = np.flatnonzero(self.center)
        return [cp.sum(cp.rel_entr(self.center[seen], q[seen])) <= self.radius]

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        # With q − p added, which sums to 0, no term is negative. So a tiny divergence keeps its digits.
        divergence = 0.0
        for state in range(len(q)):
            p = vectors[0, state]
            change = q[state] - p
            if abs(change) < 0.5 * p:
                divergence += change - p * ieee_math.log1p(change / p)
            elif p > 0:
                divergence += change + p * ieee_math.log(p / q[state])
            else:
                divergence += change
        return divergence - scalars[0] if scalars[0] < np.inf else 0.0
