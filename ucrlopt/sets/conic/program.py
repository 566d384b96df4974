"""The cone program M x ∈ K, and the other types that every step of the pipeline shares.

The rows of M come in the order of K: the equations, then the inequalities, then each curved cone in turn. On
its rows s, a curved cone is one of these:

==============  ========================================================================================
SECOND_ORDER    s₀ s₁ ≥ ‖(s₂, s₃, …)‖², with s₀, s₁ ≥ 0. In this *rotated* form 1/q and q² lose no digits.
                cvxpy and Clarabel use the form s₀ ≥ ‖(s₁, s₂, …)‖, and the presolve converts from it.
SEMIDEFINITE    s is a positive semidefinite matrix, *packed* as Clarabel packs it: the upper triangle by
                columns, with the entries off the diagonal multiplied by √2.
EXPONENTIAL     s₁ exp(s₀/s₁) ≤ s₂ with s₁ > 0, and the closure of that set.
POWER           s₀^α s₁^(1−α) ≥ |s₂|, with s₀, s₁ ≥ 0.
==============  ========================================================================================
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from ..._util.arrays import Bools, Floats, Ints
from ..._util.errors import InputError, OracleError

if TYPE_CHECKING:
    import cvxpy as cp

SECOND_ORDER, SEMIDEFINITE, EXPONENTIAL, POWER = range(4)

EPS = float(np.finfo(float).eps)
"""The spacing of floats at 1."""


class HasStatement(Protocol):
    """What this package needs of a `ConvexSet`: its number of states, and its constraints on q."""

    size: int

    def constraints(self, q: "cp.Expression") -> "list[cp.Constraint]": ...


class EmptySetError(InputError, OracleError):
    """A set holds no distribution. The argument is the name of its class."""

    def __str__(self) -> str:
        return f"this {self.args[0]} is empty: its constraints are infeasible for every distribution"


class Cone(NamedTuple):
    """One curved cone.

    Attributes:
        kind: `SECOND_ORDER`, `SEMIDEFINITE`, `EXPONENTIAL` or `POWER`.
        rows: Its rows of M.
        exponents: (α, 1 − α) for a power cone.
    """

    kind: int
    rows: Sequence[int]
    exponents: tuple[float, ...] = ()


ProgramArrays: TypeAlias = tuple[Ints, Ints, Ints, Ints, Floats, Bools, Bools, int, int, int, Floats, Floats]
"""The fields of a `ConeProgram` as a plain tuple, which numba takes from Python faster than a named one."""


class ConeProgram(NamedTuple):
    """One set's M and K after the presolve, in the form that compiled code reads.

    M is a list of entries, sorted by column. Its columns are those of q, then those of w, and last the
    constant 1. Row 0 says that q sums to 1, and the first ``n_q_columns`` inequalities say that q ≥ 0.

    Attributes:
        rows: (entries,) the row of each entry.
        columns: (entries,) its column.
        cone_kinds: (cones,) the kind of each curved cone.
        cone_starts: (cones + 1,) the first row of each curved cone, followed by the number of rows. So the
            first element is the number of linear rows, and the last is the number of all rows.
        exponents: (rows,) α and 1 − α on the first two rows of each power cone.
        needs_margin: (rows,) the inequalities that must hold by more than rounding. They are those on w in a
            program with curved cones, where an error of ε can change the maximum by √ε.
        is_nonnegative: (columns,) whether some row says by itself that the variable is at least 0.
        n_equations: The number of equations.
        n_q_columns: The number of columns of q. The presolve drops or pools states, so this may be under S.
        n_columns: The number of all columns.
        values: (entries,) the entries of M.
        magnitudes: (entries,) the sum of the absolute values of the terms that make up each entry. Bounds on
            rounding error use these, because the terms may have cancelled.
    """

    rows: Ints
    columns: Ints
    cone_kinds: Ints
    cone_starts: Ints
    exponents: Floats
    needs_margin: Bools
    is_nonnegative: Bools
    n_equations: int
    n_q_columns: int
    n_columns: int
    values: Floats
    magnitudes: Floats


def constraint_matrix(program: ConeProgram) -> sparse.csc_array:
    """Return M as a sparse array."""
    shape = program.cone_starts[-1], program.n_columns
    return sparse.csc_array((program.values, (program.rows, program.columns)), shape)


def matrix_order(n_packed: int) -> int:
    """Return the n of an n × n symmetric matrix, from the number n(n + 1)/2 of its packed entries."""
    return math.isqrt(2 * n_packed)
