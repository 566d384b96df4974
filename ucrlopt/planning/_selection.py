"""UCRL3's support selection, as a kernel over boxes.

With f = u − min u, let F(X) be the most that q within the intervals, and of total mass at most 1, collects
from f on X. A pair plans on X: its observed successors and its k best unseen states, for the least k at which
X holds a best state and F(the rest) < min(κ, F(X)). κ = 10 sp(u) (observed successors)/(most visits)^(2/3).
Its value min u + F(X) is below the whole box's by at most F(the rest), which is the plan's slack.

Within one plan k only grows, and lives in the row's memory. Chosen afresh, it can cycle for ever.
"""

import numpy as np

from .._arrays import Floats, Ints
from .._errors import InputError
from .._jit import hot, inline
from ..sets._batch import SetBatch
from ..sets._box import CAP, Box, best_unlisted, fill
from ..sets._compiled import Simplex
from ..sets._rows import KERNEL, Answers, Ranking, Rows, address, sort_row
from ..sets._stack import CompiledBatch

_KAPPA, SLACK = 2, 3
"""Two more scalars after a box's own: κ for each observed successor, and what the last sweep left out."""


@inline
def _rest(rows: Rows, row: int, ranking: Ranking, count: int, by_value: Ints, k: int) -> float:
    """F of the unseen states after the k best: as many as one unit of mass can fill, and part of the next."""
    start, end = np.int64(rows.indptr[row]), np.int64(rows.indptr[row + 1])
    cap, floor = rows.scalars[CAP, row], ranking.u[ranking.order[count - 1]]
    remaining = count - (end - start) - k
    filled = int(min(1 / cap, remaining))
    skipped = best_unlisted(rows, start, end, ranking, by_value, k)[0]
    total, following = best_unlisted(rows, start, end, ranking, by_value, k + filled)
    partial = (
        (1 - cap * filled) * (ranking.u[ranking.order[following]] - floor) if filled < remaining else 0.0
    )
    return max(cap * (total - skipped - filled * floor) + partial, 0.0)


@hot
def _kernel(rows: Rows, chosen: Ints, ranking: Ranking, count: int, answers: Answers, _: int) -> None:
    u, by_value = ranking.u, answers.by_value
    top, floor = u[ranking.order[0]], u[ranking.order[count - 1]]
    for row in chosen:
        start, end = np.int64(rows.indptr[row]), np.int64(rows.indptr[row + 1])
        sort_row(by_value, start, end, rows.states, ranking.rank)
        unseen, kappa = count - (end - start), rows.scalars[_KAPPA, row] * (end - start) * (top - floor)
        k = (
            max(int(answers.memory[row]), int(u[rows.states[by_value[start]]] < top))
            if top > floor
            else unseen
        )
        # F(X) grows with k and F(the rest) falls, so bisect: k fails and `enough` passes.
        rest, enough = _rest(rows, row, ranking, count, by_value, k), unseen
        if k < unseen and rest >= kappa:
            while enough - k > 1:
                middle = (k + enough) // 2
                passes = _rest(rows, row, ranking, count, by_value, middle) < kappa
                k, enough = (k, middle) if passes else (middle, enough)
            k, rest, enough = enough, _rest(rows, row, ranking, count, by_value, enough), unseen
        fill(rows, row, ranking, count, answers, k)
        if k < unseen and rest >= answers.value[row] - floor:
            k, rest = _outweigh(rows, row, ranking, count, answers, k, unseen)
        rows.scalars[SLACK, row] = rest
        if top > floor:
            answers.memory[row] = k


@hot
def _outweigh(
    rows: Rows, row: int, ranking: Ranking, count: int, answers: Answers, k: int, enough: int
) -> tuple[int, float]:
    """Raise k until F(X) exceeds F(the rest), and fill the row there."""
    floor = ranking.u[ranking.order[count - 1]]
    while True:
        trial = (k + enough + 1) // 2
        fill(rows, row, ranking, count, answers, trial)
        rest = _rest(rows, row, ranking, count, answers.by_value, trial)
        if trial == enough:
            return trial, rest
        k, enough = (k, trial) if rest < answers.value[row] - floor else (trial, enough)


def selecting(sets: SetBatch, visits: Floats) -> tuple[tuple[int, int, bool], Rows]:
    """The code and the rows for a sweep of boxes with support selection."""
    if not isinstance(sets, CompiledBatch) or sets._shape not in (Box, Simplex):
        raise InputError("support selection needs a rule that gives boxes")
    indptr, states, vectors, own = sets._rows
    scalars = np.zeros((4, len(visits)))
    scalars[: len(own)] = own
    scalars[_KAPPA] = 10 / max(visits[visits.argmax()], 1) ** (2 / 3)
    return (address(_kernel, KERNEL), 0, True), Rows(indptr, states, vectors, scalars)
