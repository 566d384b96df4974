"""The presolve: from cvxpy's conic form to the smaller program that is solved and checked.

It has four steps:

1. Give each state one column, and rotate the second-order cones (`_merge_columns`).
2. Remove the parts that have no interior (`facial_reduction`).
3. Renumber what is left, and add the rows of the simplex (`_presolve_structure`). The states that no row
   mentions are *pooled* into one column. Only the best of them can be worth any mass, so a set with a sparse
   centre is a small problem however many states there are.
4. Fill in the set's numbers, and scale the linear rows (`presolve`).

The first step depends only on which selected states are equal, and the next two only on the signs of the
entries. So they are cached, and most sets need only the last.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..._util.arrays import Bools, Floats, Ints
from ..._util.errors import InputError
from ..._util.jit import jit
from .canonicalize import CanonicalForm, ParametricProgram
from .facial_reduction import FacialReduction, RowSigns
from .program import SECOND_ORDER, Cone, ConeProgram, EmptySetError, ProgramArrays

_INFINITE = 2
"""Signs are coded as −1, 0 or 1 for a finite entry, as this for +∞, and as its negative for −∞ or NaN."""


@dataclass(frozen=True, eq=False)
class PresolvedStructure:
    """The presolved program without its numbers, which all the sets with the same signs share.

    *Merged* entries and columns are those of the program after the first step, a `_MergedProgram`.

    Attributes:
        template: The program, with empty ``values`` and ``magnitudes``.
        kept_q_columns: The merged columns of q that are still columns of their own, in order.
        zero_q_columns: The merged columns of q that must be 0.
        sources: (entries,) the merged entry that gives each entry its value.
        factors: (entries,) the factor ±1 by which that value is multiplied.
        canonical_columns: For each column of the canonical form, an index into (x, 0, NaN). It points at 0
            for a variable that must be 0, and at NaN for one that was dropped.
    """

    template: ConeProgram
    kept_q_columns: Ints
    zero_q_columns: Ints
    sources: Ints
    factors: Floats
    canonical_columns: Ints


@dataclass(frozen=True, eq=False)
class PresolvedProgram:
    """One set's cone program, and how its columns map back to the statement's variables.

    A state that is in neither ``states`` nor ``pooled_states`` can have no mass.

    Attributes:
        program: M and K.
        arrays: The same, as the plain tuple that compiled functions take.
        states: The state of each of the first columns.
        pooled_states: The states that share the one column after those. If there are none, there is no such
            column.
        structure: What the program shares with those of other sets.
        canonical: The program before the presolve.
    """

    program: ConeProgram
    arrays: ProgramArrays
    states: Ints
    pooled_states: Ints
    structure: PresolvedStructure
    canonical: ParametricProgram

    def auxiliary_values(self, x: Floats) -> dict[int, Floats]:
        """Return the statement's auxiliary variables at ``x``, by index, except any that were dropped."""
        if not self.canonical.auxiliary_columns:
            return {}
        canonical_x = np.append(x, [0.0, np.nan])[self.structure.canonical_columns]
        return self.canonical.auxiliary_values(canonical_x)


def presolve(form: CanonicalForm, size: int, name: str) -> PresolvedProgram:
    """Return the presolved program of one set on ``size`` states, which messages call ``name``.

    Raises:
        InputError: An entry of M is NaN, or is infinite where that has no meaning.
        EmptySetError: No state can have any mass.
    """
    column_of_state: dict[int, int] = {}  # The distinct selected states, numbered in order of appearance.
    state_columns = [
        column_of_state.setdefault(state, len(column_of_state)) for state in form.selected_states.tolist()
    ]
    merged = _merge_columns(form.program, tuple(state_columns))
    values = merged.tensor @ form.constants
    has_unselected_states = len(column_of_state) < size
    structure = _presolve_structure(merged, _signs(values).tobytes(), has_unselected_states)
    if structure is None:
        raise InputError(
            f"the constraints of this {name} contain NaN, or an infinity where a finite number is needed"
        )
    if structure.template.n_q_columns == 0:
        raise EmptySetError(name)

    magnitudes = merged.absolute_tensor @ np.abs(form.constants)
    program = structure.template._replace(
        values=values[structure.sources] * structure.factors, magnitudes=magnitudes[structure.sources]
    )
    arrays = program[:]
    _scale_linear_rows(arrays)

    state_of_column = np.array(list(column_of_state), np.int64)
    states = state_of_column[structure.kept_q_columns]
    is_pooled = np.ones(size, bool)
    is_pooled[states] = False
    is_pooled[state_of_column[structure.zero_q_columns]] = False
    return PresolvedProgram(
        program=program,
        arrays=arrays,
        states=states,
        pooled_states=is_pooled.nonzero()[0],
        structure=structure,
        canonical=form.program,
    )


@jit
def _signs(values: Floats) -> NDArray[np.int8]:
    """Return the sign of each finite value, and ±`_INFINITE` for the others."""
    signs = np.empty(len(values), np.int8)
    for entry, value in enumerate(values):
        if abs(value) < np.inf:
            signs[entry] = int(value > 0) - int(value < 0)
        else:
            signs[entry] = _INFINITE if value > 0 else -_INFINITE
    return signs


@jit
def _scale_linear_rows(arrays: ProgramArrays) -> None:
    """Scale each linear row, in place and exactly, by the power of 2 that brings its largest entry near 1.

    In a program with no curved cone, this also puts a floor under the ``magnitudes`` of the constant column,
    which is a quarter of the smallest coefficient. The checks allow each row an error in proportion to its
    magnitudes. Without the floor, they would reject a point for misplacing a mass of 1e-100.
    """
    program = ConeProgram(*arrays)
    constant_column = program.n_columns - 1
    largest_in_row = np.zeros(program.cone_starts[-1])
    for entry, row in enumerate(program.rows):
        largest_in_row[row] = max(largest_in_row[row], abs(program.values[entry]))
    smallest_coefficient = 1.0  # Relative to the largest entry of its row.
    for entry, row in enumerate(program.rows):
        if program.columns[entry] < constant_column and program.values[entry] != 0:
            smallest_coefficient = min(smallest_coefficient, abs(program.values[entry]) / largest_in_row[row])
    for entry, row in enumerate(program.rows):
        if row < program.cone_starts[0] and largest_in_row[row] > 1e-300:
            factor = 2.0 ** -np.rint(np.log2(largest_in_row[row]))
            program.values[entry] *= factor
            program.magnitudes[entry] *= factor
        if len(program.cone_kinds) == 0 and program.columns[entry] == constant_column:
            program.magnitudes[entry] = max(program.magnitudes[entry], smallest_coefficient / 4)


@dataclass(frozen=True, eq=False)
class _MergedProgram:
    """A parametric program with one column for each selected state, and the rows of the rotated cones.

    Attributes:
        canonical: The program that it comes from, whose rows keep their numbers.
        rows: (entries,) the row of each entry.
        columns: (entries,) its column.
        tensor: (entries + 2, constants + 1) the map from the constants to the entries. Its last two rows give
            the numbers 1 and −1, which the rows of the simplex need.
        absolute_tensor: The absolute values of the tensor.
        n_q_columns: The number of columns of q.
        constant_column: The last column, which multiplies 1.
        merged_columns: The column here of each column of ``canonical``.
        rotated_rows: For each second-order cone s₀ ≥ ‖(s₁, s₂, …)‖, the two new rows s₀ + s₁ and s₀ − s₁.
    """

    canonical: ParametricProgram
    rows: Ints
    columns: Ints
    tensor: sparse.csr_array
    absolute_tensor: sparse.csr_array
    n_q_columns: int
    constant_column: int
    merged_columns: Ints
    rotated_rows: dict[Cone, tuple[int, int]]


@functools.lru_cache(maxsize=4096)
def _merge_columns(canonical: ParametricProgram, state_columns: tuple[int, ...]) -> _MergedProgram:
    """Add up the columns that select the same state. ``state_columns`` gives each one its new column."""
    n_q_columns = len(set(state_columns))
    n_other_columns = canonical.n_columns - len(state_columns)
    merged_columns = np.r_[state_columns, n_q_columns + np.arange(n_other_columns)].astype(np.int64)

    # Each row contributes to itself, and perhaps to the two new rows of a rotated cone, with a factor of ±1.
    n_rows = canonical.n_rows
    contributions = {row: [(row, 1)] for row in range(n_rows)}
    rotated_rows = {}
    for cone in canonical.cones:
        if cone.kind == SECOND_ORDER:
            sum_row, difference_row = n_rows, n_rows + 1
            n_rows += 2
            rotated_rows[cone] = sum_row, difference_row
            contributions[cone.rows[0]] += [(sum_row, 1), (difference_row, 1)]
            contributions[cone.rows[1]] += [(sum_row, 1), (difference_row, -1)]
    terms = []
    for entry, row in enumerate(canonical.rows.tolist()):
        terms += [(entry, new_row, factor) for new_row, factor in contributions[row]]
    sources, term_rows, factors = np.array(terms).T

    # The terms that fall on one position of the matrix are added up into one entry.
    term_positions = merged_columns[canonical.columns[sources]] * n_rows + term_rows
    positions, targets = np.unique(term_positions, return_inverse=True)
    add_terms = sparse.csr_array((factors, (targets, sources)), (len(positions), len(canonical.rows)))
    last = canonical.tensor.shape[1] - 1
    plus_and_minus_one = sparse.csr_array(([1.0, -1.0], ([0, 1], [last, last])))
    tensor = sparse.vstack([add_terms @ canonical.tensor, plus_and_minus_one], format="csr")
    tensor.eliminate_zeros()
    columns, rows = np.divmod(positions, n_rows)
    return _MergedProgram(
        canonical=canonical,
        rows=rows,
        columns=columns,
        tensor=tensor,
        absolute_tensor=abs(tensor),
        n_q_columns=n_q_columns,
        constant_column=int(merged_columns[-1]),
        merged_columns=merged_columns,
        rotated_rows=rotated_rows,
    )


@functools.lru_cache(maxsize=4096)
def _presolve_structure(
    merged: _MergedProgram, signs: bytes, has_unselected_states: bool
) -> PresolvedStructure | None:
    """Return the structure for entries with these ``signs``, or None if one is NaN or wrongly infinite."""
    entry_signs = np.frombuffer(signs, np.int8)[: len(merged.rows)].tolist()
    reduced = _reduce(merged, entry_signs)
    if reduced is None:
        return None
    numbering = _renumber(merged, reduced, has_unselected_states)
    columns, rows, sources, factors = _list_entries(merged, reduced, numbering)

    n_q_columns, constant_column = numbering.n_q_columns, numbering.new_column[merged.constant_column]
    n_linear = numbering.n_equations + n_q_columns + len(reduced.inequalities)
    cone_starts = np.cumsum([n_linear, *(len(cone.rows) for cone in reduced.cones)])
    exponents = np.zeros(cone_starts[-1])
    for cone, start in zip(reduced.cones, cone_starts[:-1], strict=True):
        exponents[start : start + len(cone.exponents)] = cone.exponents
    needs_margin = np.zeros(cone_starts[-1], bool)
    if reduced.cones:
        is_auxiliary = (n_q_columns <= columns) & (columns < constant_column)
        needs_margin[rows[is_auxiliary & (rows >= numbering.n_equations)]] = True

    template = ConeProgram(
        rows=rows,
        columns=columns,
        cone_kinds=np.array([cone.kind for cone in reduced.cones], np.int64),
        cone_starts=cone_starts,
        exponents=exponents,
        needs_margin=needs_margin,
        is_nonnegative=_nonnegative_columns(reduced, numbering, constant_column + 1),
        n_equations=numbering.n_equations,
        n_q_columns=n_q_columns,
        n_columns=constant_column + 1,
        values=np.empty(0),
        magnitudes=np.empty(0),
    )
    index_of_zero, index_of_nan = constant_column + 1, constant_column + 2
    index_of = numbering.new_column | dict.fromkeys(reduced.zero_columns, index_of_zero)
    return PresolvedStructure(
        template=template,
        kept_q_columns=np.array(numbering.kept_q_columns, np.int64),
        zero_q_columns=np.array(numbering.zero_q_columns, np.int64),
        sources=sources,
        factors=factors.astype(float),
        canonical_columns=np.array(
            [index_of.get(old, index_of_nan) for old in merged.merged_columns.tolist()]
        ),
    )


def _reduce(merged: _MergedProgram, entry_signs: list[int]) -> FacialReduction | None:
    """Run the facial reduction, or return None if an entry is NaN or wrongly infinite."""
    canonical = merged.canonical
    n_rows = canonical.n_rows + 2 * len(merged.rotated_rows)
    row_signs: list[RowSigns] = [{} for _ in range(n_rows)]
    inequalities = dict.fromkeys(range(canonical.n_equations, canonical.n_linear), 1)
    for row, column, sign in zip(merged.rows.tolist(), merged.columns.tolist(), entry_signs, strict=True):
        if sign == _INFINITE and column == merged.constant_column and row in inequalities:
            del inequalities[row]  # It says that something is at most ∞.
        elif abs(sign) == _INFINITE:
            return None
        elif sign != 0:
            row_signs[row][column] = sign
    reduction = FacialReduction(
        signs=row_signs,
        n_q_columns=merged.n_q_columns,
        constant_column=merged.constant_column,
        equations=set(range(canonical.n_equations)),
        inequalities=inequalities,
        cones=canonical.cones,
        rotated_rows=merged.rotated_rows,
    )
    reduction.run()
    return reduction


class _Numbering(NamedTuple):
    """The places in the presolved program of the merged rows and columns that the reduction has left.

    Attributes:
        new_row: The new index of each such row.
        new_column: The new index of each such column.
        kept_q_columns: As in `PresolvedStructure`.
        zero_q_columns: Likewise.
        n_q_columns: The number of columns of q, with that of the pooled states.
        n_equations: The number of equations, with that of the simplex.
    """

    new_row: dict[int, int]
    new_column: dict[int, int]
    kept_q_columns: list[int]
    zero_q_columns: list[int]
    n_q_columns: int
    n_equations: int


def _renumber(merged: _MergedProgram, reduced: FacialReduction, has_unselected_states: bool) -> _Numbering:
    """Number the rows and columns that are left, with room for the simplex and for the pooled states."""
    equations = sorted(reduced.equations)
    other_rows = sorted(reduced.inequalities)
    for cone in reduced.cones:
        is_rotated = cone.kind == SECOND_ORDER
        other_rows += [*merged.rotated_rows[cone], *cone.rows[2:]] if is_rotated else cone.rows

    used_columns = {merged.constant_column}
    for row in equations + other_rows:
        used_columns.update(reduced.signs[row])
    kept_q_columns = sorted(column for column in used_columns if column < merged.n_q_columns)
    other_columns = sorted(column for column in used_columns if column >= merged.n_q_columns)
    zero_q_columns = sorted(column for column in reduced.zero_columns if column < merged.n_q_columns)
    has_pooled_states = (
        has_unselected_states or len(kept_q_columns) + len(zero_q_columns) < merged.n_q_columns
    )

    n_q_columns = len(kept_q_columns) + int(has_pooled_states)
    n_equations = 1 + len(equations)
    new_column = {old: new for new, old in enumerate(kept_q_columns)}
    new_column |= {old: new for new, old in enumerate(other_columns, start=n_q_columns)}
    new_row = {old: new for new, old in enumerate(equations, start=1)}
    new_row |= {old: new for new, old in enumerate(other_rows, start=n_equations + n_q_columns)}
    return _Numbering(
        new_row=new_row,
        new_column=new_column,
        kept_q_columns=kept_q_columns,
        zero_q_columns=zero_q_columns,
        n_q_columns=n_q_columns,
        n_equations=n_equations,
    )


def _list_entries(merged: _MergedProgram, reduced: FacialReduction, numbering: _Numbering) -> Ints:
    """Return a (4, entries) table, sorted by column, of each entry's column, row, source and factor."""
    new_row, new_column = numbering.new_row, numbering.new_column
    source_of_one, source_of_minus_one = len(merged.rows), len(merged.rows) + 1

    # The simplex: Σq − 1 = 0 in row 0, and q ≥ 0 in the first inequalities.
    entries = [(new_column[merged.constant_column], 0, source_of_minus_one, 1)]
    for column in range(numbering.n_q_columns):
        entries.append((column, 0, source_of_one, 1))
        entries.append((column, numbering.n_equations + column, source_of_one, 1))

    for source, (row, column) in enumerate(zip(merged.rows.tolist(), merged.columns.tolist(), strict=True)):
        if row in new_row and column in reduced.signs[row]:
            factor = reduced.inequalities.get(row, 1)  # A row that must be at most 0 is negated.
            entries.append((new_column[column], new_row[row], source, factor))
    return np.array(sorted(entries)).T.copy()


def _nonnegative_columns(reduced: FacialReduction, numbering: _Numbering, n_columns: int) -> Bools:
    """Return the mask of the columns of q, and of the others that have an inequality x ≥ 0 to themselves."""
    is_nonnegative = np.arange(n_columns) < numbering.n_q_columns
    for row, direction in reduced.inequalities.items():
        if len(reduced.signs[row]) == 1:
            ((column, sign),) = reduced.signs[row].items()
            if sign == direction:
                is_nonnegative[numbering.new_column[column]] = True
    return is_nonnegative
