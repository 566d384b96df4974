"""The two checks on which every certificate rests. They take nothing from the solver on trust.

`is_primal_feasible` tests that M x ∈ K, so that the q in x is a member of the set. `compute_dual_offsets`
tests that z ∈ K* and that Mᵀz = (a, 0, β), so that every member has q·u ≤ max (u + a + β). The package's
docstring derives that bound.

Both allow for rounding. A curved cone must hold with room for the rounding error of its rows. An equation, or
an inequality that needs no margin, counts as met if it holds within the rounding of its own terms. It is then
exact for data that differ from M by a few units in the last place (Oettli and Prager, 1964).

Every comparison is written so that a NaN fails it.
"""

import math

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import jit
from .program import EPS, POWER, SECOND_ORDER, SEMIDEFINITE, ConeProgram, ProgramArrays

SUM_ERROR = 8 * EPS
"""The rounding error that is allowed in a sum, relative to the sum of the magnitudes of its terms."""


@jit
def is_primal_feasible(arrays: ProgramArrays, x: Floats) -> bool:
    """Return whether M x lies in K, for a (columns,) point ``x`` whose last entry is 1."""
    program = ConeProgram(*arrays)
    s, magnitude = compensated_product(
        program.rows, program.columns, program.values, program.magnitudes, x, program.cone_starts[-1]
    )
    for row in range(program.cone_starts[0]):
        rounding = SUM_ERROR * magnitude[row]
        least = EPS * magnitude[row] if program.needs_margin[row] else -rounding
        if not least <= s[row] < np.inf:
            return False
        if row < program.n_equations and s[row] > rounding:  # No equation needs a margin.
            return False
    return _in_curved_cones(program, s, EPS * magnitude, dual=False)


@jit
def compute_dual_offsets(arrays: ProgramArrays, z: Floats, offsets: Floats) -> bool:
    """Return whether ``z`` lies in K* and Mᵀz vanishes on w. If so, ``offsets`` gives a valid bound.

    Args:
        z: (rows,) the dual vector.
        offsets: An entry for each column of q. Written: a + β, rounded upwards.
    """
    program = ConeProgram(*arrays)
    product, magnitude = compensated_product(
        program.columns, program.rows, program.values, program.magnitudes, z, program.n_columns
    )
    is_feasible = _in_curved_cones(program, z, np.zeros(len(z)), dual=True)
    for row in range(program.n_equations, program.cone_starts[0]):
        is_feasible &= z[row] >= 0
    for column in range(program.n_q_columns, program.n_columns - 1):
        is_feasible &= abs(product[column]) <= SUM_ERROR * magnitude[column] < np.inf
    for column in range(program.n_q_columns):
        # The 1 allows for the rounding of u + offsets, since u lies on [−1, 0].
        offsets[column] = product[column] + product[-1] + SUM_ERROR * (1 + magnitude[column] + magnitude[-1])
        is_feasible &= abs(offsets[column]) < np.inf
    return is_feasible


@jit
def compensated_product(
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
    return (2 * mean if dual else mean) >= norm * (1 + (4 + len(s)) * EPS)


@jit
def _in_power_cone(s: Floats, error: Floats, exponents: Floats, dual: bool) -> bool:
    """Test s₀^α s₁^(1−α) ≥ |s₂|. The dual cone is (s₀/α)^α (s₁/(1−α))^(1−α) ≥ |s₂|."""
    mean = 1.0
    for row in range(len(s) - 1):
        base = (s[row] - error[row]) / (exponents[row] if dual else 1.0)
        if not base >= 0:
            return False
        mean *= base ** exponents[row]
    return mean >= (abs(s[-1]) + error[-1]) * (1 + len(s) * SUM_ERROR)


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
    return x <= y * logarithm - (error[1] + 2 * EPS * y) * (1 + abs(logarithm))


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
        shift += error[entry] + SUM_ERROR * abs(s[entry])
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
