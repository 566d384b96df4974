"""The checks that turn a solver's answer into a certificate. They take nothing from the solver on trust.

`is_primal_feasible` tests that M x ∈ K, so that the q in x is a member of the set. `compute_dual_offsets`
tests that z ∈ K* and that Mᵀz = (a, 0, β), so that every member has u·q ≤ max (u + a + β). The package's
docstring derives that bound.

Both allow for rounding. A curved cone must hold with room for the rounding error of its rows. An equation, or
an inequality that needs no margin, counts as met if it holds within the rounding of its own terms. It is then
exact for data that differ from M by a few units in the last place (Oettli and Prager, 1964).

A solver meets its equations only to its tolerance, so `project_primal` and `project_dual` first move its
answer onto them. Their results are checked like any other, so a fault there cannot make a false certificate.

The file has four parts: certificates, the two checks, membership of a cone, and the projections.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import jit
from .presolve import PresolvedProgram
from .program import POWER, SECOND_ORDER, SEMIDEFINITE, ConeProgram, ProgramArrays

_TARGET_GAP = 2e-8
"""The duality gap, as a share of the span of u, at which no further solve is tried."""

_EPS = float(np.finfo(float).eps)

_ROUNDING = 8 * _EPS
"""The error that is allowed in a sum, relative to the sum of the magnitudes of its terms."""

_DAMPING = 1e-11
"""The regularisation of a projection. Redundant equations disagree by rounding, and this leaves the
disagreement with the one that has the largest terms."""


class ConicCertificate(NamedTuple):
    """What one solve has proved about a set. It bounds the maximum of every other objective too.

    Attributes:
        point: (S,) a member of the set.
        dual_offsets: (S,) a + β, so that every member has u·q ≤ max (u + dual_offsets) for any u. It is −∞ at
            a state that can have no mass. It is None if nothing was certified.
    """

    point: Floats
    dual_offsets: Floats | None


@jit
def check_answer(
    arrays: ProgramArrays, column_states: Ints, pooled_states: Ints, u: Floats, x: Floats, z: Floats
) -> tuple[bool, Floats, Floats]:
    """Project and check a solver's answer in one compiled call, which is all that most objectives need.

    Args:
        arrays: The program.
        column_states: What `choose_column_states` returns.
        pooled_states: The states that share the last column of q.
        u: (S,) the objective.
        x: (columns,) the solver's primal point. Written: it is projected.
        z: (rows,) its dual vector. Written likewise.

    Returns:
        Whether both are feasible and their gap is small, and if so the two fields of a `ConicCertificate`.
    """
    offsets = np.empty(len(column_states))
    project_dual(arrays, z, 0.0, 1)
    primal_is_feasible = project_primal(arrays, x, 0.0)
    dual_is_feasible = compute_dual_offsets(arrays, z, offsets)
    point = _distribution(x, column_states, len(u))
    value, bound = 0.0, -np.inf
    for column, state in enumerate(column_states):
        value += point[state] * u[state]
        bound = max(bound, u[state] + offsets[column])
    passed = primal_is_feasible and dual_is_feasible and 0 <= bound - value <= _TARGET_GAP
    return passed, point, _offsets_by_state(offsets, column_states, pooled_states, len(u))


class BestBounds:
    """The best member and the best dual bound that several solves have given, for one set and objective.

    Attributes:
        objective: u, on the columns of q.
        point: The best member, or None if there is none yet.
        x: The primal point that it comes from, or None if it comes from elsewhere.
        value: Its u·q, which is a lower bound on the maximum.
        bound: The least upper bound so far.
        proves_empty: Whether a bound has been below every entry of u, so that the set has no member.
    """

    def __init__(self, program: PresolvedProgram, u: Floats) -> None:
        self._program = program
        self._u = u
        self._column_states = choose_column_states(program.states, program.pooled_states, u)
        self.objective = u[self._column_states]
        self.point: Floats | None = None
        self.x: Floats | None = None
        self.value = -np.inf
        self.proves_empty = False
        # Start from z = 0, whose bound max u holds for the whole simplex.
        self.bound = self.objective.max()
        self._offsets = np.zeros(len(self._column_states))
        self._has_nonzero_dual = False

    @property
    def is_tight(self) -> bool:
        """Whether the gap is small enough to stop."""
        return bool(self.bound - self.value <= _TARGET_GAP)

    def distribution(self, x: Floats) -> Floats:
        """Return the (S,) distribution in the first entries of ``x``."""
        return _distribution(x, self._column_states, len(self._u))

    def add_member(self, member: Floats, x: Floats | None = None) -> None:
        """Keep a distribution if it is the best so far. The caller has checked that it is a member."""
        value = float(member @ self._u)
        if value > self.value:
            self.point = member
            self.x = x
            self.value = value

    def try_dual(self, z: Floats) -> bool:
        """Return whether ``z`` is dual feasible, and keep its bound if that is the best so far."""
        offsets = np.empty(len(self._column_states))
        if not compute_dual_offsets(self._program.arrays, z, offsets):
            return False
        self._has_nonzero_dual |= bool(z.any())
        bound = (self.objective + offsets).max()
        if bound < self.bound:
            self._offsets = offsets
            self.bound = bound
        self.proves_empty |= bound < self.objective.min()
        return True

    def certificate(self) -> ConicCertificate:
        """Return the best member and bound. There must be a member.

        No bound is reported if the only one is the simplex's and it is loose, or if it is below the value,
        since one of the two is then wrong.
        """
        assert self.point is not None
        has_bound = self._has_nonzero_dual or self.is_tight
        if not has_bound or self.bound < self.value - 1e-9:
            return ConicCertificate(point=self.point, dual_offsets=None)
        pooled_states = self._program.pooled_states
        offsets = _offsets_by_state(self._offsets, self._column_states, pooled_states, len(self._u))
        return ConicCertificate(point=self.point, dual_offsets=offsets)


@jit
def choose_column_states(states: Ints, pooled_states: Ints, u: Floats) -> Ints:
    """Return the state of each column of q. The pooled state with the greatest u stands for them all."""
    column_states = np.empty(len(states) + (len(pooled_states) > 0), np.int64)
    for column, state in enumerate(states):
        column_states[column] = state
    for index, state in enumerate(pooled_states):
        if index == 0 or u[state] > u[column_states[-1]]:
            column_states[-1] = state
    return column_states


@jit
def _distribution(x: Floats, column_states: Ints, n_states: int) -> Floats:
    """Return the q in ``x`` as an (S,) vector, without negative entries and normalised."""
    total = 0.0
    for column in range(len(column_states)):
        total += max(x[column], 0.0)
    point = np.zeros(n_states)
    for column, state in enumerate(column_states):
        point[state] = max(x[column], 0.0) / total
    return point


@jit
def _offsets_by_state(by_column: Floats, column_states: Ints, pooled_states: Ints, n_states: int) -> Floats:
    """Return (S,) dual offsets from those of the columns of q. A state that has no column gets −∞."""
    offsets = np.full(n_states, -np.inf)
    for state in pooled_states:
        offsets[state] = by_column[-1]
    for column, state in enumerate(column_states):
        offsets[state] = by_column[column]
    return offsets


# The two checks. Every comparison is written so that a NaN fails it.


@jit
def is_primal_feasible(arrays: ProgramArrays, x: Floats) -> bool:
    """Return whether M x lies in K, for a (columns,) point ``x`` whose last entry is 1."""
    program = ConeProgram(*arrays)
    s, magnitude = _multiply(
        program.rows, program.columns, program.values, program.magnitudes, x, program.cone_starts[-1]
    )
    for row in range(program.cone_starts[0]):
        least = _EPS * magnitude[row] if program.needs_margin[row] else -_ROUNDING * magnitude[row]
        if not least <= s[row] < np.inf:
            return False
        if row < program.n_equations and s[row] > -least:
            return False
    return _in_curved_cones(program, s, _EPS * magnitude, False)


@jit
def compute_dual_offsets(arrays: ProgramArrays, z: Floats, offsets: Floats) -> bool:
    """Return whether ``z`` lies in K* and Mᵀz vanishes on w. If so, ``offsets`` gives a valid bound.

    Args:
        arrays: The program.
        z: (rows,) the dual vector.
        offsets: An entry for each column of q. Written: a + β, rounded upwards.
    """
    program = ConeProgram(*arrays)
    product, magnitude = _multiply(
        program.columns, program.rows, program.values, program.magnitudes, z, program.n_columns
    )
    is_feasible = _in_curved_cones(program, z, np.zeros(len(z)), True)
    for row in range(program.n_equations, program.cone_starts[0]):
        is_feasible &= z[row] >= 0
    for column in range(program.n_states, program.n_columns - 1):
        is_feasible &= abs(product[column]) <= _ROUNDING * magnitude[column] < np.inf
    for column in range(program.n_states):
        # The 1 allows for the rounding of u + offsets, since u lies on [−1, 0].
        offsets[column] = product[column] + product[-1] + _ROUNDING * (1 + magnitude[column] + magnitude[-1])
        is_feasible &= abs(offsets[column]) < np.inf
    return is_feasible


@jit
def _multiply(
    rows: Ints, columns: Ints, values: Floats, magnitudes: Floats, v: Floats, n_rows: int
) -> tuple[Floats, Floats]:
    """Return M v, and for each of its entries the sum of the magnitudes of its terms.

    The first four arrays list the entries of M, so exchanging the first two gives Mᵀv. The sums are
    compensated (Knuth's two-sum), so their rounding error does not grow with their length.
    """
    total, compensation, magnitude = np.zeros(n_rows), np.zeros(n_rows), np.zeros(n_rows)
    for entry in range(len(values)):
        row = rows[entry]
        term = values[entry] * v[columns[entry]]
        new_total = total[row] + term
        added = new_total - total[row]
        compensation[row] += (total[row] - (new_total - added)) + (term - added)
        total[row] = new_total
        magnitude[row] += magnitudes[entry] * abs(v[columns[entry]])
    for row in range(n_rows):
        total[row] += compensation[row]
    return total, magnitude


# Membership of a cone. Each test takes the cone's rows ``s`` and a bound ``error`` on the error of each, and
# passes only if the cone holds s with room for those errors and for the test's own rounding. With ``dual``
# it tests the dual cone, and the errors are 0, since z is given and not computed.


@jit
def _in_curved_cones(program: ConeProgram, s: Floats, error: Floats, dual: bool) -> bool:
    """Return whether every curved cone holds its part of the (rows,) vector ``s``."""
    for cone in range(len(program.cone_kinds)):
        kind = program.cone_kinds[cone]
        rows = slice(program.cone_starts[cone], program.cone_starts[cone + 1])
        if kind == SECOND_ORDER:
            is_inside = _in_rotated_cone(s[rows], error[rows], dual)
        elif kind == SEMIDEFINITE:
            is_inside = _in_semidefinite_cone(s[rows], error[rows])
        elif kind == POWER:
            is_inside = _in_power_cone(s[rows], error[rows], program.exponents[rows], dual)
        else:
            is_inside = _in_exponential_cone(s[rows], error[rows], dual)
        if not is_inside:
            return False
    return True


@jit
def _in_rotated_cone(s: Floats, error: Floats, dual: bool) -> bool:
    """Test √(s₀ s₁) ≥ ‖rest‖. The dual cone is 2√(s₀ s₁) ≥ ‖rest‖."""
    norm = 0.0
    for row in range(2, len(s)):
        norm = math.hypot(norm, abs(s[row]) + error[row])
    if not (s[0] >= error[0] and s[1] >= error[1]):
        return False
    mean = math.sqrt(s[0] - error[0]) * math.sqrt(s[1] - error[1])
    return (2 * mean if dual else mean) >= norm * (1 + (4 + len(s)) * _EPS)


@jit
def _in_power_cone(s: Floats, error: Floats, exponents: Floats, dual: bool) -> bool:
    """Test s₀^α s₁^(1−α) ≥ |s₂|. The dual cone is (s₀/α)^α (s₁/(1−α))^(1−α) ≥ |s₂|."""
    mean = 1.0
    for row in range(len(s) - 1):
        base = (s[row] - error[row]) / (exponents[row] if dual else 1.0)
        if not base >= 0:
            return False
        mean *= base ** exponents[row]
    return mean >= (abs(s[-1]) + error[-1]) * (1 + len(s) * _ROUNDING)


@jit
def _in_exponential_cone(s: Floats, error: Floats, dual: bool) -> bool:
    """Test x ≤ y log(z/y) for (x, y, z) = s. The dual cone is the same for (s₀ − s₁, −s₀, s₂)."""
    if dual:
        x, y, z = s[0] - s[1], -s[0], s[2]
    else:
        x, y, z = s[0] + error[0], s[1], s[2] - error[2]
    if not (y > 0 and z > 0):
        return y == 0 and z >= 0 and x <= 0  # The face that closes the cone.
    # The logarithm of the quotient is the more accurate, unless the quotient overflows or underflows.
    logarithm = math.log(z / y) if 1e-300 < z / y < 1e300 else math.log(z) - math.log(y)
    return x <= y * logarithm - (error[1] + 2 * _EPS * y) * (1 + abs(logarithm))


@jit
def _in_semidefinite_cone(s: Floats, error: Floats) -> bool:
    """Test a packed matrix X as it is, or else as D X D with a diagonal near 1. The cone is its own dual.

    After that scaling, the rounding error of a large entry cannot hide a small one.
    """
    scales = _unit_diagonal_scales(s)
    return _passes_cholesky(s, error) or _passes_cholesky(scales * s, scales * error)


@jit
def _passes_cholesky(s: Floats, error: Floats) -> bool:
    """Return whether a packed matrix is exactly 0, or has a Cholesky factor once its diagonal is lowered.

    The diagonal is lowered by the sum of the entries' errors, which bounds the error of every eigenvalue.
    """
    order = int(math.sqrt(2 * len(s)))
    shift = 0.0
    for entry in range(len(s)):
        shift += error[entry] + _ROUNDING * abs(s[entry])
    factor = np.zeros((order, order))
    for column in range(order):
        for row in range(column + 1):
            packed = s[column * (column + 1) // 2 + row]
            remainder = packed - shift if row == column else packed / math.sqrt(2)
            for k in range(row):
                remainder -= factor[k, row] * factor[k, column]
            if row == column and not remainder > 0:
                return shift == 0  # Only the zero matrix has no shift.
            factor[row, column] = math.sqrt(remainder) if row == column else remainder / factor[row, row]
    return True


@jit
def _unit_diagonal_scales(s: Floats) -> Floats:
    """Return the factor of each packed entry of X in a D X D whose diagonal is near 1.

    The factors are powers of 2, so multiplying by them is exact.
    """
    order = int(math.sqrt(2 * len(s)))
    scales, diagonal = np.empty(len(s)), np.empty(order)
    for column in range(order):
        start = column * (column + 1) // 2
        binary_exponent = math.frexp(s[start + column])[1]
        diagonal[column] = 2.0 ** -(binary_exponent // 2)
        for row in range(column + 1):
            scales[start + row] = diagonal[row] * diagonal[column]
    return scales


# The projections. Each entry moves in proportion to its weight, which grows with its size, so that a small
# entry is not pushed out of its cone.

_MAX_ACTIVE_SET_ROUNDS = 8
_MAX_REFINEMENTS = 4

_CANCELLATION = 1e-7
"""An entry that a projection shrinks to this share of itself, or less, is taken to be 0."""


@jit
def project_primal(arrays: ProgramArrays, x: Floats, least_weight: float) -> bool:
    """Move ``x`` onto the equations and any inequalities that it breaks, and return whether it is feasible.

    Args:
        arrays: The program.
        x: (columns,) the primal point. Written.
        least_weight: What is added to the size of each entry to give its weight. With 0, a zero stays 0.
    """
    program = ConeProgram(*arrays)
    is_active = np.zeros(program.cone_starts[-1], np.bool_)
    is_active[: program.n_equations] = True
    weights = np.zeros(len(x))  # The last stays 0, so the constant 1 never moves.
    for _ in range(_MAX_ACTIVE_SET_ROUNDS):
        for column in range(len(x) - 1):
            if program.is_nonnegative[column] and x[column] <= 0:
                x[column] = weights[column] = 0.0
            else:
                weights[column] = abs(x[column]) + least_weight
        _project(program.rows, program.columns, program.values, program.magnitudes, is_active, weights, x)
        if is_primal_feasible(arrays, x):
            return True

        s, magnitude = _multiply(
            program.rows, program.columns, program.values, program.magnitudes, x, len(is_active)
        )
        any_is_broken = False
        for row in range(program.n_equations, program.cone_starts[0]):
            if s[row] < -_ROUNDING * magnitude[row] and not program.needs_margin[row]:
                is_active[row] = True
                any_is_broken = True
        if not any_is_broken:
            break
    return False


@jit
def project_dual(arrays: ProgramArrays, z: Floats, least_weight: float, power: int) -> None:
    """Move ``z`` so that Mᵀz vanishes on w.

    The rows of the simplex get the multiplier 0, since the maximum in the bound accounts for them.

    Args:
        arrays: The program.
        z: (rows,) the dual vector. Written.
        least_weight: What is added to the weight of each entry.
        power: The weight of an entry is this power of its size. With 2, the move does not depend on the units
            of the rows.
    """
    program = ConeProgram(*arrays)
    is_auxiliary = np.zeros(program.n_columns, np.bool_)
    is_auxiliary[program.n_states : -1] = True
    z[0] = 0.0
    z[program.n_equations : program.n_equations + program.n_states] = 0.0
    weights = np.empty(len(z))
    for row in range(len(z)):
        weights[row] = abs(z[row]) ** power + least_weight
    _project(program.columns, program.rows, program.values, program.magnitudes, is_auxiliary, weights, z)


@jit
def _project(
    rows: Ints,
    columns: Ints,
    values: Floats,
    magnitudes: Floats,
    is_active: Bools,
    weights: Floats,
    v: Floats,
) -> None:
    """Move ``v`` in place so that the active rows of M v are 0 within rounding, by iterative refinement.

    The first four arrays list the entries of M, as for `_multiply`. ``is_active`` has an entry for each row,
    and ``weights`` and ``v`` one for each column.
    """
    for _ in range(_MAX_REFINEMENTS):
        residual, tolerance = _multiply(rows, columns, values, magnitudes, v, len(is_active))
        all_are_met = True
        for row in range(len(is_active)):
            tolerance[row] = _ROUNDING * tolerance[row] if is_active[row] else np.inf
            all_are_met &= abs(residual[row]) <= tolerance[row]
        if all_are_met:
            return
        change = _least_norm_correction(rows, columns, values, weights, residual, tolerance)
        for column in range(len(v)):
            moved = v[column] + change[column]
            v[column] = moved if abs(moved) > _CANCELLATION * abs(v[column]) else 0.0


@jit
def _least_norm_correction(
    rows: Ints, columns: Ints, values: Floats, weights: Floats, residual: Floats, tolerance: Floats
) -> Floats:
    """Return the change d with M d = −residual that has the least Σ d²/weights.

    With W = diag(weights), it is d = −W Mᵀy where M W Mᵀy = residual. That system is solved by conjugate
    gradients, preconditioned by its diagonal.

    Args:
        rows: (entries,) the row of each entry of M.
        columns: (entries,) its column.
        values: (entries,) its value.
        weights: (columns,) how freely each variable moves.
        residual: (rows,) what is to be cancelled. Written: it ends as what is left.
        tolerance: (rows,) how much may be left. A row whose tolerance is infinite is ignored.
    """
    n_rows = len(residual)
    preconditioner = np.zeros(n_rows)  # 1 over the diagonal of M W Mᵀ, or 0 for a row that is ignored.
    for entry in range(len(values)):
        preconditioner[rows[entry]] += values[entry] ** 2 * weights[columns[entry]]
    for row in range(n_rows):
        is_used = tolerance[row] < np.inf and preconditioner[row] > 1e-300
        preconditioner[row] = 1 / preconditioner[row] if is_used else 0.0

    direction = np.zeros(n_rows)  # The search direction for y.
    move = np.zeros(len(weights))  # W Mᵀ direction.
    image = np.zeros(n_rows)  # M move, with the damping.
    change = np.zeros(len(weights))
    previous_norm = np.inf
    for _ in range(min(20 + 4 * n_rows, 500)):  # Exact arithmetic would need at most n_rows iterations.
        norm, is_done = 0.0, True
        for row in range(n_rows):
            norm += preconditioner[row] * residual[row] ** 2
            is_done &= preconditioner[row] == 0 or abs(residual[row]) <= tolerance[row] / 2
        if is_done:
            break
        for row in range(n_rows):
            direction[row] = preconditioner[row] * residual[row] + norm / previous_norm * direction[row]
            image[row] = _DAMPING * direction[row] / preconditioner[row] if preconditioner[row] else 0.0
        move[:] = 0.0
        for entry in range(len(values)):
            move[columns[entry]] += values[entry] * direction[rows[entry]] * weights[columns[entry]]
        for entry in range(len(values)):
            image[rows[entry]] += values[entry] * move[columns[entry]]
        curvature = 0.0
        for row in range(n_rows):
            curvature += direction[row] * image[row]
        if not curvature > 0:
            break
        step = norm / curvature
        for row in range(n_rows):
            residual[row] -= step * image[row]
        for column in range(len(change)):
            change[column] -= step * move[column]
        previous_norm = norm
    return change
