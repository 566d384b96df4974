"""Removing the parts of a conic form that have no interior, as far as the signs of its entries show them.

A zero in a set's centre pins a cone to its boundary, or leaves a variable that nothing holds back. Then no
point, or no dual vector, can pass a check with room to spare. Each rule here replaces such a cone by the
linear rows that it comes to. This is facial reduction, for the faces that need no arithmetic to find.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .checks import EXPONENTIAL, POWER, SECOND_ORDER, SEMIDEFINITE
from .form import Cone

Signs = dict[int, int]
"""A row, as the sign of its entry in each column that has one."""


@dataclass
class Presolve:
    """The rows and cones that are left of a form.

    Attributes:
        signs: Every row. The column ``constant`` multiplies 1, and the first ``n_states`` are those of q.
        sides: For each second-order cone, the extra rows that hold the sum and the difference of its first
            two. In them it reads sum · difference ≥ ‖rest‖², like a power cone.
        inequalities: The sign, by row, with which each row is at least 0.
        zero: The columns that must be 0.
    """

    signs: list[Signs]
    n_states: int
    constant: int
    equations: set[int]
    inequalities: dict[int, int]
    cones: list[Cone]
    sides: dict[Cone, tuple[int, int]]
    zero: set[int] = field(default_factory=set)

    def run(self) -> None:
        """Apply the rules until none applies."""
        # The first rule goes first so that 0 · log q is dropped before q = 0 can contradict it.
        while (
            self._drop_free_columns()
            or self._fix_columns()
            or self._flatten_cones()
            or self._shrink_matrices()
        ):
            pass
        self.equations = {row for row in self.equations if self.signs[row]}
        self.inequalities = {row: sign for row, sign in self.inequalities.items() if self._binds(row, sign)}

    def _binds(self, row: int, sign: int) -> bool:
        """Whether an inequality says more than that q ≥ 0."""
        entries = self.signs[row].items()
        return any(sign * own < 0 or self.n_states <= column < self.constant for column, own in entries)

    def _bases(self, cone: Cone) -> tuple[int, ...]:
        """The rows that a cone keeps at least 0, and whose growth never leaves it."""
        if cone.kind == SECOND_ORDER:
            return self.sides[cone]
        if cone.kind == POWER:
            return tuple(cone.rows[:-1])
        return (cone.rows[2],) if cone.kind == EXPONENTIAL else ()

    def _rest(self, cone: Cone) -> Sequence[int]:
        """The rows that its bases hold in check."""
        if cone.kind == SECOND_ORDER:
            return cone.rows[2:]
        if cone.kind == POWER:
            return cone.rows[-1:]
        return cone.rows[1:2] if cone.kind == EXPONENTIAL else cone.rows

    def _one_sided(self, cone: Cone) -> Iterator[tuple[int, int]]:
        """(row, sign) for each row of a cone that may grow in that direction without end."""
        yield from ((row, 1) for row in self._bases(cone))
        if cone.kind == EXPONENTIAL:
            yield cone.rows[0], -1

    def _pulls(self) -> dict[int, dict[int, int]]:
        """For each column of w, by row: +1 if the row only gains as it grows, −1 if as it falls, else 0."""
        senses = dict.fromkeys(self.equations, 0) | self.inequalities
        for cone in self.cones:
            senses |= dict.fromkeys(self._rest(cone), 0) | dict(self._one_sided(cone))
        pulls: dict[int, dict[int, int]] = {}
        for row, sense in senses.items():
            for column, sign in self.signs[row].items():
                if self.n_states <= column < self.constant:
                    pulls.setdefault(column, {})[row] = sense * sign
        return pulls

    def _drop_free_columns(self) -> bool:
        """A column that every row pulls the same way meets them all. One pulled onto 0 stays there."""
        slack: set[int] = set()
        idle: set[int] = set()
        for column, pulls in self._pulls().items():
            absorbs = len(pulls) == 1 and pulls.keys() <= self.equations
            if absorbs or set(pulls.values()) in ({1}, {-1}):
                slack |= pulls.keys()
            elif self._rests_at_zero(pulls):
                idle.add(column)
        self.equations -= slack
        self.inequalities = {row: sign for row, sign in self.inequalities.items() if row not in slack}
        kept = []
        for cone in self.cones:
            if slack.isdisjoint(row for row, _ in self._one_sided(cone)):
                kept.append(cone)
                continue
            self.inequalities |= {row: 1 for row in self._bases(cone) if row not in slack}
            if cone.kind == EXPONENTIAL:
                self.inequalities[cone.rows[1]] = 1
        self.cones = kept
        return bool(slack) or self._set_to_zero(idle)

    def _rests_at_zero(self, pulls: dict[int, int]) -> bool:
        """Whether a column has a bound at 0, towards which all its other rows pull it."""
        for row, pull in pulls.items():
            if row in self.inequalities and len(self.signs[row]) == 1:
                return all(other == -pull for place, other in pulls.items() if place != row)
        return False

    def _fix_columns(self) -> bool:
        """A sum of terms that are all at most 0 can be at least 0 only if each of them is 0."""
        at_least_zero = list(self.inequalities.items())
        at_least_zero += [(row, sign) for row in self.equations for sign in (1, -1)]
        for cone in self.cones:
            at_least_zero += [(row, 1) for row in self._bases(cone)]
            at_least_zero += [(cone.rows[0], 1)] if cone.kind == SECOND_ORDER else []
        known = {(column, 1) for column in range(self.n_states)}
        for row, sense in at_least_zero:
            if len(self.signs[row]) == 1:
                known |= {(column, sense * sign) for column, sign in self.signs[row].items()}
        forced: set[int] = set()
        for row, sense in at_least_zero:
            terms = self.signs[row]
            if self.constant not in terms and all((j, -sense * sign) in known for j, sign in terms.items()):
                forced |= terms.keys()
        return self._set_to_zero(forced)

    def _set_to_zero(self, columns: set[int]) -> bool:
        self.zero |= columns
        for terms in self.signs if columns else ():
            for column in columns.intersection(terms):
                del terms[column]
        return bool(columns)

    def _flatten_cones(self) -> bool:
        """A cone with a base at 0 holds its other rows at 0, and so does an exponential cone with y = 0."""
        kept = []
        for cone in self.cones:
            pinned = cone.rows[1:] if cone.kind == EXPONENTIAL else self._bases(cone)
            if cone.kind == SECOND_ORDER and not self.signs[cone.rows[0]]:
                self.equations.update(cone.rows)
            elif all(self.signs[row] for row in pinned):
                kept.append(cone)
            else:
                self.equations.update(self._rest(cone))
                self.inequalities |= self._one_sided(cone)
        changed = len(kept) < len(self.cones)
        self.cones = kept
        return changed

    def _shrink_matrices(self) -> bool:
        """A semidefinite matrix with a 0 on its diagonal is 0 in that whole row and column."""
        cones = [self._shrunk(cone) if cone.kind == SEMIDEFINITE else cone for cone in self.cones]
        changed = cones != self.cones
        self.cones = [cone for cone in cones if cone.rows]
        return changed

    def _shrunk(self, cone: Cone) -> Cone:
        """The cone without those rows and columns, which become equations."""
        side = math.isqrt(2 * len(cone.rows))
        row_of = dict(zip([(i, j) for j in range(side) for i in range(j + 1)], cone.rows, strict=True))
        zeros = {i for i in range(side) if not self.signs[row_of[i, i]]}
        if not zeros:
            return cone
        self.equations.update(row for entry, row in row_of.items() if zeros.intersection(entry))
        return Cone(SEMIDEFINITE, tuple(row for entry, row in row_of.items() if zeros.isdisjoint(entry)))
