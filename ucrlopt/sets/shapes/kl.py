"""The KL ball: the distributions q with KL(p‖q) = Σ pᵢ log(pᵢ/qᵢ) ≤ ε.

The method is that of Filippi, Cappé and Garivier (2010). Sums run over the states where p has mass, which are
the listed states. Other states can take mass too, and max u includes them.

Maximiser. For ν ≥ max u, the distribution qᵢ ∝ pᵢ/(ν − uᵢ) has the divergence

    F(ν) = Σ pᵢ log(ν − uᵢ) + log Σ pᵢ/(ν − uᵢ),

which decreases in ν. The best point is that q, at the root of F(ν) = ε. If F(max u) < ε there is no root.
Then ν = max u, the point is scaled by exp(F − ε), and the best state takes the rest of the mass.

Dual bound. Take any ν ≥ max u. For q in the ball, ν − q·u ≥ Σ pᵢ (qᵢ/pᵢ)(ν − uᵢ). This arithmetic mean is at
least the geometric mean, exp(Σ pᵢ log(ν − uᵢ) − KL(p‖q)). So

    q·u ≤ ν − exp(Σ pᵢ log(ν − uᵢ) − ε).

Numerics. As written, both formulas lose their digits to cancellation when ε is small. So the code uses

    b = the greatest u at a listed state                (``best_u``)
    x = ν − b, the unknown                              (``x``)
    m = b − p·u                                         (``mean_drop``)
    wᵢ = (ν − uᵢ)/(x + m), whose mean under p is 1      (``w``)
    A = Σ pᵢ (wᵢ − 1 − log wᵢ) = −Σ pᵢ log wᵢ           (``log_sum``)
    B = Σ pᵢ (wᵢ − 1)²/wᵢ = Σ pᵢ/wᵢ − 1                 (``inverse_sum``)

The code sums the first of the two forms of A and of B, in which no term is negative. Then

    F = log(1 + B) − A,  and the dual bound is  p·u + (x + m)(1 − exp(−A − ε)).

Warm start. Each root is sought from a closed-form guess. The ratio of the root to that guess changes slowly
between sweeps, so a row's ``warm_start`` holds that ratio less 1, and corrects the next guess.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import ieee_math, inline, jit, jit_no_alloc, select
from ..dispatch import KernelSpec
from ..sweep.kernel import Address, InnerSolutions, StateRanking, best_state, compile_kernel
from ..sweep.rows import SetRows, row_entries
from .ball import Ball

if TYPE_CHECKING:
    from cvxpy import Constraint, Expression

_BLOCK_ROWS = 64
"""How many rows pass through each stage of the kernel together."""
_LEAST_X = 1e-280
"""A smaller x would change no digit of the value, and 1/x could overflow."""
_HUGE_X = 1e100
"""Stands for the infinite ν of a ball of radius 0. It gives q = p."""
_FINAL_STEP = 3e-7
"""After a step in log x this small, F is off by about its cube and the bound by about its square."""
_SHORT_STEP = 0.03
"""A step in log x below this is taken by a series, which needs no logarithm or exponential."""
_ROUNDING = 1e-15
"""The relative width at which a bracket is closed. The rounding error of F is about this times √min(ε, 1)."""
_SERIES_LIMIT = 5e-3
"""Below this, six terms of the series of 1 − exp(−z) reach full precision."""
_LEAST_MASS = float(np.finfo(float).tiny)
"""A listed state keeps at least this mass, since with none the divergence would be infinite."""


class KLBall(Ball):
    """The distributions q with KL(center‖q) ≤ radius. A state where the centre is 0 can take mass.

    Args:
        center: (S,) A distribution. A sum within 1e-5 of 1 is normalised.
        radius: A number from 0 to infinity, in nats.
        shared: Not used by this shape.

    Examples:
        >>> import ucrlopt as uo
        >>> ball = uo.KLBall([0.5, 0.5, 0], 0.1)
        >>> ball.maximize([0, 1, 2]).argmax.round(4).tolist()
        [0.3199, 0.6398, 0.0403]
    """

    sparse = True
    _kernel_spec = KernelSpec(code=lambda rows: compile_kernel(_kl_kernel))

    def constraints(self, q: Expression) -> list[Constraint]:
        import cvxpy as cp

        if self.radius == np.inf:
            return []
        if self.radius == 0:  # The conic form would have no interior, which solvers need.
            return [q == self.center]
        support = np.flatnonzero(self.center)
        return [cp.sum(cp.rel_entr(self.center[support], q[support])) <= self.radius]

    @staticmethod
    @jit_no_alloc
    def violation(vectors: Floats, scalars: Floats, q: Floats) -> float:
        """Return KL(p‖q) for the centre p = ``vectors[0]``, minus the radius ``scalars[0]``."""
        # Adding qᵢ − pᵢ, which sums to 0, leaves no term negative. So a tiny divergence keeps its digits.
        divergence = 0.0
        for state in range(len(q)):
            p = vectors[0, state]
            change = q[state] - p
            if abs(change) < 0.5 * p:  # Near q = p, only ``log1p`` is accurate.
                divergence += change - p * ieee_math.log1p(change / p)
            elif p > 0:
                divergence += change + p * ieee_math.log(p / q[state])
            else:
                divergence += change
        return divergence - scalars[0] if scalars[0] < np.inf else 0.0


class _RowBlock(NamedTuple):
    """What passes between the stages of the kernel. Each array has one number for each row of a block.

    Attributes:
        best_u: b.
        mean_drop: m.
        x: First the guess at x, and then the root.
        slack: ε − F at that root. It is above 0 only if ν = max u, so that the best state takes extra mass.
    """

    best_u: Floats
    mean_drop: Floats
    x: Floats
    slack: Floats


@jit
def _kl_kernel(
    rows: SetRows,
    chosen: Ints,
    ranking: StateRanking,
    n_ranked: int,
    solutions: InnerSolutions,
    maximizer: Address,
) -> None:
    """Solve the chosen balls. The arguments are those of `KernelFunction`.

    ``rows.vectors[0]`` holds the centres and ``rows.scalars[0]`` the radii. The work is done in three loops
    over a block of rows, because the processor can overlap the iterations of a loop with a short body.
    """
    block = _RowBlock(
        best_u=np.empty(_BLOCK_ROWS),
        mean_drop=np.empty(_BLOCK_ROWS),
        x=np.empty(_BLOCK_ROWS),
        slack=np.empty(_BLOCK_ROWS),
    )
    for first in range(0, len(chosen), _BLOCK_ROWS):
        block_rows = chosen[first : first + _BLOCK_ROWS]
        _guess_roots(rows, block_rows, ranking.u, block)
        _find_roots(rows, block_rows, ranking, block, solutions)
        _write_points(rows, block_rows, ranking, block, solutions)


@inline
def _guess_roots(rows: SetRows, chosen: Ints, u: Floats, block: _RowBlock) -> None:
    """Write each row's ``best_u`` and ``mean_drop`` in the block, and a guess at its ``x``.

    For small ε, x + m is near s = σ/√(2ε), where σ² is the variance of u under p. The guess s²/(s + m) is
    then near s − m, and unlike that it is never negative.
    """
    for index in range(len(chosen)):
        start, end = row_entries(rows, chosen[index])
        best_u = -1.0  # No u is less.
        for entry in range(start, end):
            best_u = select(u[rows.states[entry]] > best_u, u[rows.states[entry]], best_u)
        mean_drop = second_moment = 0.0
        for entry in range(start, end):
            drop = best_u - u[rows.states[entry]]
            mean_drop += rows.vectors[0, entry] * drop
            second_moment += rows.vectors[0, entry] * drop * drop
        variance = abs(second_moment - mean_drop * mean_drop)
        s = ieee_math.sqrt(variance / (2 * rows.scalars[0, chosen[index]]))
        block.best_u[index] = best_u
        block.mean_drop[index] = mean_drop
        block.x[index] = s * s / (s + mean_drop)


@inline
def _find_roots(
    rows: SetRows, chosen: Ints, ranking: StateRanking, block: _RowBlock, solutions: InnerSolutions
) -> None:
    """Write each row's ``x`` and ``slack`` in the block, and its ``bound`` and ``warm_start``.

    ``solutions.mass`` serves as scratch space, until the next stage writes the points there.
    """
    for index in range(len(chosen)):
        row = chosen[index]
        best_u, mean_drop, guess = block.best_u[index], block.mean_drop[index], block.x[index]
        x = _HUGE_X
        slack = bound_less_mean = 0.0
        if rows.scalars[0, row] > 0:
            least_x = max(ranking.u[best_state(rows, row, ranking)] - best_u, _LEAST_X)  # So ν ≥ max u.
            first_x = guess * (1 + solutions.warm_start[row])
            x, slack, bound_less_mean = _find_root(
                rows, row, ranking.u, best_u, mean_drop, least_x, first_x, solutions.mass
            )
            solutions.warm_start[row] = x / guess - 1 if guess > 0 else 0.0
        block.x[index] = x
        block.slack[index] = slack
        solutions.bound[row] = best_u - mean_drop + bound_less_mean


@inline
def _find_root(
    rows: SetRows, row: int, u: Floats, best_u: float, mean_drop: float, least_x: float, x: float, w: Floats
) -> tuple[float, float, float]:
    """Solve F = ε for x ≥ ``least_x``, by steps in log x that use F″ as well as F′, inside a bracket.

    Args:
        least_x: The x at which ν = max u.
        x: Where to start. NaN is allowed.
        w: (entries,) Scratch space. The row's part is written.

    Returns:
        The root, or ``least_x`` if there is none; ε − F there; and the dual bound less p·u. The bound is that
        of the last x at which F was evaluated, so it is valid however accurate the root is.
    """
    radius = rows.scalars[0, row]
    low = 0.0
    high = max(1 / ieee_math.sqrt(radius), least_x)  # F ≤ 1/(8x²), since u spans at most 1.
    x = min(x, high) if x > least_x else least_x
    while True:
        log_sum, divergence, slope, curvature = _evaluate_divergence(rows, row, u, best_u, mean_drop, x, w)
        slack = radius - divergence
        step = slack / slope  # Newton's step in log x.
        root = x + x * step * (1 + 0.5 * step * (1 - curvature))  # That step, corrected for F″.
        if x == least_x and slack >= 0:
            return x, slack, (x + mean_drop) * _one_minus_exp(log_sum + radius)
        if abs(step) <= _FINAL_STEP and root >= least_x:
            break
        if abs(slack) <= _ROUNDING * ieee_math.sqrt(min(radius, 1.0)) or high - low <= _ROUNDING * high:
            root = x  # Further steps would only follow the rounding error of F.
            break
        low, high = select(slack < 0, x, low), select(slack < 0, high, x)
        if not abs(step) < _SHORT_STEP:
            # Halley's method on log F against log x, which is nearly linear at both ends. The correction may
            # at most double Newton's step.
            step = ieee_math.log(radius / divergence) * divergence / slope
            root = x * ieee_math.exp(step / max(1 + 0.5 * step * (curvature - slope / divergence), 0.5))
        x = max(root, least_x)
        if not low < x < high:
            # Bisect in log x, unless the step points down and ``least_x`` has still to be tried.
            bisects = low > 0 or x > high
            x = ieee_math.sqrt(max(low, least_x)) * ieee_math.sqrt(high) if bisects else least_x
    return root, 0.0, (x + mean_drop) * _one_minus_exp(log_sum + radius)


@inline
def _evaluate_divergence(
    rows: SetRows, row: int, u: Floats, best_u: float, mean_drop: float, x: float, w: Floats
) -> tuple[float, float, float, float]:
    """Return A, F, F′ and F″/F′ at x, with derivatives in log x. The row's part of ``w`` is written.

    The derivatives come from the moments under p of tᵢ = x/(ν − uᵢ). With its mean μ, variance V and third
    central moment T, F′ = −V/μ and F″/F′ = 1 − 3μ − 2T/V − F′.
    """
    start, end = row_entries(rows, row)
    inverse_scale = 1 / (x + mean_drop)
    # The moments are first taken about the t of a state with w = 1, which lies near their mean.
    origin = x * inverse_scale
    log_sum = inverse_sum = second_moment = third_moment = 0.0
    for entry in range(start, end):
        p = rows.vectors[0, entry]
        w[entry] = (x + (best_u - u[rows.states[entry]])) * inverse_scale
        deviation = (w[entry] - 1) / w[entry]  # tᵢ = origin (1 − deviation).
        inverse_sum += p * (w[entry] - 1) * deviation
        second_moment += p * (origin * deviation) ** 2
        third_moment -= p * (origin * deviation) ** 3
    shift = origin * inverse_sum
    mean = origin + shift
    variance = second_moment - shift * shift
    third_central_moment = third_moment - shift * (3 * variance + shift * shift)
    slope = -variance / mean
    curvature = 1 - 3 * mean - 2 * third_central_moment / variance - slope

    # This is log1p(B), at a third of its cost. The second term restores what 1 + B lost to rounding.
    rounded = 1 + inverse_sum
    log1p_inverse_sum = ieee_math.log(rounded) + (inverse_sum - (rounded - 1)) / rounded
    for entry in range(start, end):
        log_sum += rows.vectors[0, entry] * (w[entry] - 1 - ieee_math.log(w[entry]))
    return log_sum, log1p_inverse_sum - log_sum, slope, curvature


@inline
def _write_points(
    rows: SetRows, chosen: Ints, ranking: StateRanking, block: _RowBlock, solutions: InnerSolutions
) -> None:
    """Write each row's ``mass``, ``extra_mass`` and ``value``, from its root in the block."""
    for index in range(len(chosen)):
        row = chosen[index]
        start, end = row_entries(rows, row)
        best_u, x, slack = block.best_u[index], block.x[index], block.slack[index]
        total = total_drop = 0.0
        for entry in range(start, end):
            drop = best_u - ranking.u[rows.states[entry]]
            solutions.mass[entry] = rows.vectors[0, entry] * (x / (x + drop))  # ∝ pᵢ/(ν − uᵢ).
            total += solutions.mass[entry]
            total_drop += solutions.mass[entry] * drop
        extra_mass = extra_gain = 0.0
        factor = 1 / total
        if slack > 0:
            extra_mass = _one_minus_exp(slack)
            factor = ieee_math.exp(-slack) / total
            extra_gain = extra_mass * (ranking.u[best_state(rows, row, ranking)] - best_u)
        for entry in range(start, end):
            solutions.mass[entry] = max(solutions.mass[entry] * factor, _LEAST_MASS)
        solutions.value[row] = best_u + extra_gain - factor * total_drop
        solutions.extra_mass[row] = extra_mass


@inline
def _one_minus_exp(z: float) -> float:
    """Return 1 − exp(−z) for z ≥ 0, at a third of the cost of ``expm1``."""
    if z < _SERIES_LIMIT:
        return z * (1 - z * (1 / 2 - z * (1 / 6 - z * (1 / 24 - z * (1 / 120 - z / 720)))))
    return 1 - ieee_math.exp(-z)
