"""Facial reduction: removing the parts of a cone program that have no interior.

A zero in a set's centre can hold a cone on its boundary, or leave a variable that nothing bounds. Then no
primal point, or no dual vector, lies strictly inside the cones, and none can pass a check that allows for
rounding. Each rule here replaces such a cone by the linear rows to which it is equivalent, or removes a
variable. The rules look only at the signs of the entries of M, so they involve no rounding, and they find
only the faces that signs show.

A row's *direction* is +1 if raising the row's value can never break its constraint, −1 if lowering it never
can, and 0 if both can. So an inequality s ≥ 0 has the direction +1, and an equation has 0.

The cones are defined in `program`. A cone's *bounding rows* are those that it keeps non-negative and that
have the direction +1. Its *two-sided rows* are those of direction 0.

==============  =============  ==============  ===========================
cone            bounding rows  two-sided rows  other rows
==============  =============  ==============  ===========================
second-order    s₀, s₁         s₂, s₃, …
power           s₀, s₁         s₂
exponential     s₂             s₁              s₀ has the direction −1
semidefinite                   all
==============  =============  ==============  ===========================
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from .program import EXPONENTIAL, POWER, SECOND_ORDER, SEMIDEFINITE, Cone, matrix_order

RowSigns: TypeAlias = dict[int, int]
"""A row of M, as the sign ±1 of its entry in each column where that is not 0."""


@dataclass
class FacialReduction:
    """The rows and cones of a program, which `run` reduces in place.

    Attributes:
        signs: Every row of M, including those that are no longer in use.
        n_q_columns: The number of columns of q, which come first. Those of w follow.
        constant_column: The last column, which multiplies 1.
        equations: The rows that must be 0.
        inequalities: For each inequality, +1 if the row must be at least 0, and −1 if at most 0.
        cones: The curved cones. A second-order cone lists its rows in cvxpy's form, t ≥ ‖(x₁, x₂, …)‖.
        rotated_rows: For each second-order cone, the rows s₀ = t + x₁ and s₁ = t − x₁ of its rotated form.
        zero_columns: The columns whose variables have been found to be 0.
    """

    signs: list[RowSigns]
    n_q_columns: int
    constant_column: int
    equations: set[int]
    inequalities: dict[int, int]
    cones: list[Cone]
    rotated_rows: dict[Cone, tuple[int, int]]
    zero_columns: set[int] = field(default_factory=set)

    def run(self) -> None:
        """Apply the rules until none applies. Each returns whether it has changed anything."""
        # The order matters: 0 · log q must be dropped before q = 0 can contradict its domain.
        while (
            self._drop_satisfiable_rows()
            or self._fix_columns_at_zero()
            or self._linearize_degenerate_cones()
            or self._shrink_semidefinite_cones()
        ):
            pass
        self.equations = {row for row in self.equations if self.signs[row]}
        self.inequalities = {
            row: direction
            for row, direction in self.inequalities.items()
            if not self._follows_from_simplex(row, direction)
        }

    def _drop_satisfiable_rows(self) -> bool:
        """Drop the rows that some auxiliary variable can always satisfy, or fix one that is best at 0.

        A variable can satisfy all its rows if one move is safe for them all, or if its only row is an
        equation. Of a cone that loses a row in this way, all that remains is that its other bounding rows,
        and the s₁ of an exponential cone, are at least 0.
        """
        satisfied_rows: set[int] = set()
        best_at_zero: set[int] = set()
        for column, safe_moves in self._safe_moves().items():
            solves_one_equation = len(safe_moves) == 1 and safe_moves.keys() <= self.equations
            if solves_one_equation or set(safe_moves.values()) in ({1}, {-1}):
                satisfied_rows |= safe_moves.keys()
            elif self._is_best_at_zero(safe_moves):
                best_at_zero.add(column)

        self.equations -= satisfied_rows
        self.inequalities = {
            row: direction for row, direction in self.inequalities.items() if row not in satisfied_rows
        }
        remaining_cones = []
        for cone in self.cones:
            if satisfied_rows.isdisjoint(self._one_sided_rows(cone)):
                remaining_cones.append(cone)
                continue
            self.inequalities |= {row: 1 for row in self._bounding_rows(cone) if row not in satisfied_rows}
            if cone.kind == EXPONENTIAL:
                self.inequalities[cone.rows[1]] = 1
        self.cones = remaining_cones
        return bool(satisfied_rows) or self._set_to_zero(best_at_zero)

    def _safe_moves(self) -> dict[int, dict[int, int]]:
        """Return, for each column of w and each of its rows, the *safe* move, which cannot break that row.

        The move is +1 for raising the variable, −1 for lowering it, and 0 if there is no such move.
        """
        directions = dict.fromkeys(self.equations, 0) | self.inequalities
        for cone in self.cones:
            directions |= dict.fromkeys(self._two_sided_rows(cone), 0) | self._one_sided_rows(cone)
        moves: dict[int, dict[int, int]] = {}
        for row, direction in directions.items():
            for column, sign in self.signs[row].items():
                if self._is_auxiliary(column):
                    moves.setdefault(column, {})[row] = direction * sign
        return moves

    def _is_best_at_zero(self, safe_moves: dict[int, int]) -> bool:
        """Return whether a variable has a bound at 0, and moving towards it is safe for its other rows."""
        for row, move in safe_moves.items():
            if row in self.inequalities and len(self.signs[row]) == 1:
                return all(other == -move for other_row, other in safe_moves.items() if other_row != row)
        return False

    def _fix_columns_at_zero(self) -> bool:
        """Find rows that must be at least 0 but whose terms are all at most 0. Each term is then 0."""
        # Each (row, direction) here says that direction · row ≥ 0.
        nonnegative = list(self.inequalities.items())
        for row in self.equations:
            nonnegative += [(row, 1), (row, -1)]
        for cone in self.cones:
            nonnegative += [(row, 1) for row in self._bounding_rows(cone)]
            if cone.kind == SECOND_ORDER:
                nonnegative.append((cone.rows[0], 1))

        # Each (column, sign) here says that sign · variable ≥ 0.
        known_signs = {(column, 1) for column in range(self.n_q_columns)}
        for row, direction in nonnegative:
            if len(self.signs[row]) == 1:
                known_signs |= {(column, direction * sign) for column, sign in self.signs[row].items()}

        forced: set[int] = set()
        for row, direction in nonnegative:
            terms = self.signs[row]
            if self.constant_column in terms:
                continue
            if all((column, -direction * sign) in known_signs for column, sign in terms.items()):
                forced |= terms.keys()
        return self._set_to_zero(forced)

    def _set_to_zero(self, columns: set[int]) -> bool:
        """Remove these columns from every row, and return whether there were any."""
        if not columns:
            return False
        self.zero_columns |= columns
        for terms in self.signs:
            for column in columns.intersection(terms):
                del terms[column]
        return True

    def _linearize_degenerate_cones(self) -> bool:
        """Replace a cone by linear rows if a bounding row is empty, or the s₁ of an exponential cone is.

        The two-sided rows must then be 0, and the others keep only their signs.
        """
        remaining_cones = []
        for cone in self.cones:
            must_be_nonempty = cone.rows[1:] if cone.kind == EXPONENTIAL else self._bounding_rows(cone)
            if cone.kind == SECOND_ORDER and not self.signs[cone.rows[0]]:  # It says that 0 ≥ ‖x‖.
                self.equations.update(cone.rows)
            elif all(self.signs[row] for row in must_be_nonempty):
                remaining_cones.append(cone)
            else:
                self.equations.update(self._two_sided_rows(cone))
                self.inequalities |= self._one_sided_rows(cone)
        changed = len(remaining_cones) < len(self.cones)
        self.cones = remaining_cones
        return changed

    def _shrink_semidefinite_cones(self) -> bool:
        """Use that a semidefinite matrix with a 0 on its diagonal is 0 in that whole row and column."""
        cones = [self._shrink(cone) if cone.kind == SEMIDEFINITE else cone for cone in self.cones]
        changed = cones != self.cones
        self.cones = [cone for cone in cones if cone.rows]
        return changed

    def _shrink(self, cone: Cone) -> Cone:
        """Return a semidefinite cone without the entries that must be 0, and make those equations."""
        order = matrix_order(len(cone.rows))
        positions = [(i, j) for j in range(order) for i in range(j + 1)]
        row_at = dict(zip(positions, cone.rows, strict=True))
        zero_indices = {i for i in range(order) if not self.signs[row_at[i, i]]}
        if not zero_indices:
            return cone
        remaining_rows = []
        for position, row in row_at.items():
            if zero_indices.isdisjoint(position):
                remaining_rows.append(row)
            else:
                self.equations.add(row)
        return Cone(kind=SEMIDEFINITE, rows=tuple(remaining_rows))

    def _follows_from_simplex(self, row: int, direction: int) -> bool:
        """Return whether an inequality follows from q ≥ 0: it has no w, and no term of the wrong sign."""
        terms = self.signs[row].items()
        return all(direction * sign > 0 and not self._is_auxiliary(column) for column, sign in terms)

    def _is_auxiliary(self, column: int) -> bool:
        return self.n_q_columns <= column < self.constant_column

    def _bounding_rows(self, cone: Cone) -> tuple[int, ...]:
        if cone.kind == SECOND_ORDER:
            return self.rotated_rows[cone]
        if cone.kind == POWER:
            return tuple(cone.rows[:-1])
        return (cone.rows[2],) if cone.kind == EXPONENTIAL else ()

    def _two_sided_rows(self, cone: Cone) -> Sequence[int]:
        if cone.kind == SECOND_ORDER:
            return cone.rows[2:]
        if cone.kind == POWER:
            return cone.rows[-1:]
        return cone.rows[1:2] if cone.kind == EXPONENTIAL else cone.rows

    def _one_sided_rows(self, cone: Cone) -> dict[int, int]:
        """Return the direction of each row of a cone whose direction is not 0."""
        directions = dict.fromkeys(self._bounding_rows(cone), 1)
        if cone.kind == EXPONENTIAL:
            directions[cone.rows[0]] = -1
        return directions
