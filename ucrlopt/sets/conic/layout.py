"""Where a form's entries go in the problem that is solved. Sets with the same zeros share this too."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from ..._util.arrays import Floats, Ints
from .checks import EXPONENTIAL, POWER, SECOND_ORDER, SEMIDEFINITE
from .form import Cone, Form
from .presolve import Presolve, Signs

UNBOUNDED = 2
"""In place of the sign of an entry that is +∞."""


@dataclass(frozen=True, eq=False)
class Pattern:
    """A form with one column for each state that it picks, and the extra rows that `Presolve` needs.

    Its last two entries are 1 and −1, for the rows of the simplex.
    """

    form: Form
    rows: Ints
    columns: Ints
    tensor: Any
    magnitudes: Any  # The tensor's absolute values.
    n_states: int
    constant: int
    merged: Ints  # The column here of each of the form's columns.
    sides: dict[Cone, tuple[int, int]]


@functools.lru_cache(maxsize=4096)
def pattern_of(form: Form, labels: tuple[int, ...]) -> Pattern:
    """``labels`` numbers the states of the form's picked columns, from 0 in order of appearance."""
    n_states = len(set(labels))
    merged = np.r_[labels, n_states + np.arange(form.n_columns - len(labels))].astype(np.int64)
    height = form.n_rows
    copies = {row: [(row, 1)] for row in range(height)}
    sides = {}
    for cone in form.cones:
        if cone.kind == SECOND_ORDER:
            sides[cone] = height, height + 1
            copies[cone.rows[0]] += [(height, 1), (height + 1, 1)]
            copies[cone.rows[1]] += [(height, 1), (height + 1, -1)]
            height += 2
    spread = [(entry, *copy) for entry, row in enumerate(form.rows.tolist()) for copy in copies[row]]
    sources, rows, factors = np.array(spread).T
    positions, targets = np.unique(merged[form.columns[sources]] * height + rows, return_inverse=True)
    gather = sparse.csr_array((factors, (targets, sources)), (len(positions), len(form.rows)))
    units = sparse.csr_array(([1.0, -1.0], ([0, 1], [form.tensor.shape[1] - 1] * 2)))
    tensor = sparse.vstack([gather @ form.tensor, units], format="csr")
    tensor.eliminate_zeros()
    columns, rows = np.divmod(positions, height)
    return Pattern(form, rows, columns, tensor, abs(tensor), n_states, int(merged[-1]), merged, sides)


@dataclass(frozen=True, eq=False)
class Layout:
    """The presolved problem, but for its numbers.

    Its first columns are the states ``kept``, and then one for all the states that no row mentions, if there
    are any. Of those only the best can be worth any mass, so a sparse set is a small problem.
    """

    kept: Ints
    barred: Ints  # The states that can have no mass.
    sources: Ints  # The pattern's entry for each entry here.
    factors: Floats  # ±1, by entry.
    structure: tuple[Any, ...]  # The fields of `Conic` before its numbers.
    inward: Floats  # By row, as Clarabel sees them: a direction into K, for the rows that have a variable.
    central: Floats  # Likewise, a point well inside K*.
    rotated: bool  # Whether it has a second-order cone.
    cones: list[Any]  # As Clarabel takes them.
    indices: list[int]  # The rows and column starts of M without its constant, as Clarabel takes them.
    indptr: list[int]
    places: Ints  # Each of the form's columns, in (x, 0, NaN). The presolve has set to 0 or dropped some.


@functools.lru_cache(maxsize=4096)
def layout_of(pattern: Pattern, signs: bytes, unpicked: bool) -> Layout | None:
    """The layout for entries with these ``signs``, or None if one is infinite where that has no meaning."""
    left = _presolved(pattern, np.frombuffer(signs, np.int8)[:-2].tolist())
    if left is None:
        return None
    linear = sorted(left.equations) + sorted(left.inequalities)
    listed = linear + [row for cone in left.cones for row in _rotated(cone, pattern)]
    used = sorted({column for row in listed for column in left.signs[row]} | {pattern.constant})
    kept = [column for column in used if column < pattern.n_states]
    barred = [column for column in sorted(left.zero) if column < pattern.n_states]
    n_states = len(kept) + (unpicked or len(kept) + len(barred) < pattern.n_states)
    n_equations = 1 + len(left.equations)
    new_column = {old: new + (n_states - len(kept)) * (new >= len(kept)) for new, old in enumerate(used)}
    new_row = {old: 1 + new + n_states * (1 + new >= n_equations) for new, old in enumerate(listed)}

    one, constant = len(pattern.rows), new_column[pattern.constant]
    entries = [(constant, 0, one + 1, 1)]
    entries += [(state, row, one, 1) for state in range(n_states) for row in (0, n_equations + state)]
    for source, (row, column) in enumerate(zip(pattern.rows.tolist(), pattern.columns.tolist(), strict=True)):
        if row in new_row and column in left.signs[row]:
            entries.append((new_column[column], new_row[row], source, left.inequalities.get(row, 1)))
    columns, rows, sources, factors = np.array(sorted(entries)).T.copy()

    starts = np.cumsum([1 + n_states + len(linear), *(len(cone.rows) for cone in left.cones)])
    height, varying = starts[-1], columns < constant
    exponents, central, strict = np.zeros(height), np.zeros(height), np.zeros(height, bool)
    central[n_equations + n_states : starts[0]] = 1
    inward = central.copy()
    for cone, start in zip(left.cones, starts[:-1], strict=True):
        exponents[start : start + len(cone.exponents)] = cone.exponents
        inward[start : start + len(cone.rows)] = central[start : start + len(cone.rows)] = _centre(cone)
    kinds = np.array([cone.kind for cone in left.cones], np.int64)
    rotated = starts[:-1][kinds == SECOND_ORDER]
    inward[np.setdiff1d(np.arange(height), np.r_[rows[varying], rotated])] = 0
    if left.cones:
        strict[rows[varying & (columns >= n_states) & (rows >= n_equations)]] = True
    unsigned = np.arange(constant + 1) < n_states
    for row, sense in left.inequalities.items():
        if list(left.signs[row].values()) == [sense]:
            unsigned[new_column[next(iter(left.signs[row]))]] = True
    new_column |= dict.fromkeys(left.zero, constant + 1)
    flat = [clarabel.ZeroConeT(n_equations), clarabel.NonnegativeConeT(int(starts[0]) - n_equations)]
    return Layout(
        kept=np.array(kept, np.int64),
        barred=np.array(barred, np.int64),
        sources=sources,
        factors=factors.astype(float),
        structure=(
            rows,
            columns,
            kinds,
            starts,
            exponents,
            strict,
            unsigned,
            n_equations,
            n_states,
            constant + 1,
        ),
        inward=inward,
        central=central,
        rotated=len(rotated) > 0,
        cones=flat + [_for_clarabel(cone) for cone in left.cones],
        indices=rows[varying].tolist(),
        indptr=columns.searchsorted(np.arange(constant + 1)).tolist(),
        places=np.array([new_column.get(column, constant + 2) for column in pattern.merged.tolist()]),
    )


def _presolved(pattern: Pattern, signs: list[int]) -> Presolve | None:
    form = pattern.form
    height = form.n_rows + 2 * len(pattern.sides)
    table: list[Signs] = [{} for _ in range(height)]
    inequalities = dict.fromkeys(range(form.n_equations, form.n_linear), 1)
    for row, column, sign in zip(pattern.rows.tolist(), pattern.columns.tolist(), signs, strict=True):
        if sign == UNBOUNDED and column == pattern.constant and row in inequalities:
            del inequalities[row]
        elif abs(sign) == UNBOUNDED:
            return None
        elif sign:
            table[row][column] = sign
    equations = set(range(form.n_equations))
    left = Presolve(
        table, pattern.n_states, pattern.constant, equations, inequalities, form.cones, pattern.sides
    )
    left.run()
    return left


def _rotated(cone: Cone, pattern: Pattern) -> list[int]:
    return [*pattern.sides[cone], *cone.rows[2:]] if cone.kind == SECOND_ORDER else list(cone.rows)


def _centre(cone: Cone) -> Floats:
    """A point of a cone that lies well inside its dual."""
    if cone.kind == EXPONENTIAL:
        return np.array([-1.0, 0.0, 1.0])
    if cone.kind == SEMIDEFINITE:
        columns, rows = np.tril_indices(_side(cone))
        return (rows == columns).astype(float)
    ones = len(cone.exponents) if cone.kind == POWER else 1
    return (np.arange(len(cone.rows)) < ones).astype(float)


def _side(cone: Cone) -> int:
    return math.isqrt(2 * len(cone.rows))


def _for_clarabel(cone: Cone) -> Any:
    if cone.kind == SECOND_ORDER:
        return clarabel.SecondOrderConeT(len(cone.rows))
    if cone.kind == SEMIDEFINITE:
        return clarabel.PSDTriangleConeT(_side(cone))
    if cone.kind == EXPONENTIAL:
        return clarabel.ExponentialConeT()
    return clarabel.PowerConeT(cone.exponents[0])
