"""`ListBatch`: a batch of any sets, which the interpreter asks one by one."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.errors import InputError
from ..abilities import Route, abilities
from ..base import ConvexSet
from ..code import no_distribution
from ..conic.contest import Contest, Stakes
from ..conic.entry import stated_members
from ..maximum import Maximum
from ..sweep.rows import Answers, Ranking, Rows
from ..sweep.sweep import Code, Restriction, unrestricted
from .batch import SetBatch, full_rows

Members = Sequence[ConvexSet | None]


class ListBatch(SetBatch):
    """Any sets, each asked in turn by the interpreter."""

    def __init__(self, members: Members, size: int) -> None:
        self.size, self._members = size, members
        indptr, states = full_rows(np.array([member is not None for member in members]), size)
        self._rows = Rows(indptr, states, np.empty((0, len(states))), np.empty((0, len(members))))

    def _member(self, row: int) -> ConvexSet | None:
        return self._members[row]

    def _maximize(self, objectives: Floats) -> Maximum:
        found = [_ask(self[row], objectives[row % len(objectives)]) for row in range(len(self))]
        values, points, bounds = zip(
            *((best.value, best.argmax, best.upper_bound) for best in found), strict=True
        )
        return Maximum(np.array(values), np.array(points), None if None in bounds else np.array(bounds))

    def _sweepable(self) -> tuple[tuple[Any, int, bool], Rows, Restriction]:
        return (
            (ListKernel(self._members, self.size), 0, False),
            self._rows,
            unrestricted(len(self), self.size),
        )

    def _is_current(self, code: Code) -> bool:
        return False  # A kernel reads each statement once.

    def _contain(self, points: tuple[Ints, Ints, Floats], chosen: Ints, tol: float) -> Bools:
        tested = [row for row in np.flatnonzero(chosen >= 0).tolist() if self._members[row] is not None]
        dense = _dense_rows(points, chosen[tested], self.size)
        members = [self[row] for row in tested]
        stated = np.array([abilities(type(member)).contains is Route.STATEMENT for member in members], bool)
        held = np.empty(len(tested), bool)
        if stated.any():
            held[stated] = stated_members(list(itertools.compress(members, stated)), dense[stated], tol)
        for place in np.flatnonzero(~stated):
            held[place] = members[place].contains(dense[place], tol)
        inside = np.ones(len(self), bool)
        inside[tested] = held
        return inside


def _dense_rows(points: tuple[Ints, Ints, Floats], wanted: Ints, size: int) -> Floats:
    indptr, states, masses = points
    dense = np.zeros((len(wanted), size))
    for place, point in enumerate(wanted.tolist()):
        entries = slice(indptr[point], indptr[point + 1])
        dense[place, states[entries]] = masses[entries]
    return dense


class ListKernel:
    """Answers a sweep for every member of a `ListBatch`. Its u is one objective, or a table of one a row."""

    def __init__(self, members: Members, size: int) -> None:
        listed = {row: member for row, member in enumerate(members) if member is not None}
        stated = {row: one for row, one in listed.items() if abilities(type(one)).maximize is Route.STATEMENT}
        self._others = {row: member for row, member in listed.items() if row not in stated}
        self._stakes: Stakes | None = None
        self._contest = Contest(stated, size) if stated else None

    def aim(self, rewards: Floats, scale: float) -> None:
        """Say that the next sweep needs only each state's best pair. The others may get looser bounds."""
        self._stakes = Stakes(rewards, scale)

    @property
    def has_statements(self) -> bool:
        """Whether some set is solved from its statement alone."""
        return self._contest is not None

    def stated_successors(self) -> tuple[Ints, Bools]:
        """The rows that have only a statement, and a mask of the states that each may reach.

        A state is ruled out only by an exact proof. No solver can tell a tiny probability from 0.
        """
        if self._contest is None:
            return np.empty(0, np.int64), np.empty((0, 0), bool)
        return self._contest.rows, ~self._contest.barred

    def __call__(
        self, rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, _: int
    ) -> None:
        stakes, self._stakes = self._stakes, None
        objectives = np.atleast_2d(ranking.u)
        for row, member in self._others.items():
            objective = objectives[row % len(objectives)]
            best = _ask(member, objective)
            answers.mass[rows.indptr[row] : rows.indptr[row + 1]] = best.argmax
            answers.value[row] = objective @ best.argmax
            answers.bound[row] = np.nan if best.upper_bound is None else best.upper_bound
        if contest := self._contest:
            contest.answer(objectives[contest.rows % len(objectives)], answers.value, answers.bound, stakes)
            size = objectives.shape[1]
            answers.mass.reshape(-1, size)[rows.indptr[contest.rows] // size] = contest.points


def _ask(member: ConvexSet, u: Floats) -> Maximum:
    best = member.maximize(u.copy())
    if not isinstance(best, Maximum):
        raise InputError(f"{type(member).__name__}.maximize must return a Maximum, not {type(best).__name__}")
    q = np.asarray(best.argmax)
    if q.shape != u.shape or not (abs(q.sum() - 1) <= 1e-6 and q.min() >= -1e-6):
        raise no_distribution(type(member))
    return best
