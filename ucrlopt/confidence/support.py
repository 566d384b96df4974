"""`Support`: the successors that each pair is known to be confined to."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.jit import jit, signed
from ..mdp.checks import checked_csr, pair_rows
from ..sets.sweep.rows import INDEX
from .history import History


class Support(NamedTuple):
    """Each pair's possible successors, as sparse rows in ascending order. No row is empty."""

    indptr: Ints
    states: Ints

    @classmethod
    def of(cls, matrix: Any) -> "Support":
        """From a canonical CSR array. An empty row, which is an unavailable pair's, gets the first state."""
        empty = np.diff(matrix.indptr) == 0
        indptr = matrix.indptr + np.r_[0, empty.cumsum()]
        states = np.insert(matrix.indices, matrix.indptr[:-1][empty], 0)
        return cls(indptr.astype(INDEX), states.astype(INDEX))

    @property
    def sizes(self) -> Floats:
        """How many successors each pair may have."""
        return np.diff(self.indptr).astype(float)

    def take(self, pairs: Ints) -> "Support":
        """The rows of some pairs."""
        return Support(*_take(self.indptr, self.states, pairs))

    def tally(self, history: History, n_actions: int | None) -> Floats:
        """The history's count of each entry. Without ``n_actions``, an error names a row and not a pair."""
        tally, row, successor = _align(self.indptr, self.states, *history[:3])
        if row >= 0:
            raise outside_support(row, successor, n_actions)
        return tally


def outside_support(row: int, successor: int, n_actions: int | None) -> InputError:
    source = f"state {row // n_actions}, action {row % n_actions}" if n_actions else f"row {row} of counts"
    return InputError(f"{source} led to state {successor}, which is outside its declared support")


def mask_rows(values: Any) -> Any:
    """A dense or sparse matrix as a canonical CSR mask. Probabilities serve as one."""
    matrix = checked_csr(values, "support")
    if not (matrix.data > 0).all():
        raise InputError("support must be a mask, with no negative number or NaN")
    return sparse.csr_array(matrix, dtype=bool)


def checked_support(values: Any, available: Bools) -> Any:
    """A user's mask, shaped as a model's transitions, as a CSR array with the pair (s, a) in row s·A + a."""
    size, n_actions = available.shape
    flat = (size * n_actions, size)
    is_flat = not sparse.issparse(values) and getattr(values, "shape", None) == flat
    matrix = mask_rows(values if is_flat else pair_rows(values, "support"))
    if matrix.shape != flat:
        raise InputError(
            f"support must be a mask for {size} states and {n_actions} actions, "
            f"of shape {size, n_actions, size} or {flat}"
        )
    for row in np.flatnonzero(available.ravel() & (np.diff(matrix.indptr) == 0))[:1]:
        raise InputError(f"support leaves state {row // n_actions}, action {row % n_actions} no successor")
    return matrix


@jit
def _take(starts: Ints, listed: Ints, pairs: Ints) -> tuple[Ints, Ints]:
    indptr = np.zeros(len(pairs) + 1, INDEX)
    for row in range(len(pairs)):
        indptr[row + 1] = indptr[row] + starts[pairs[row] + 1] - starts[pairs[row]]
    states = np.empty(indptr[-1], INDEX)
    for row in range(len(pairs)):
        for place in range(signed(indptr[row + 1] - indptr[row])):
            states[signed(indptr[row]) + place] = listed[signed(starts[pairs[row]]) + place]
    return indptr, states


@jit
def _align(indptr: Ints, states: Ints, starts: Ints, listed: Ints, counts: Floats) -> tuple[Floats, int, int]:
    """Counts by entry of the support, and the first row and successor seen outside it, or −1 for both."""
    tally = np.zeros(len(states))
    for row in range(len(indptr) - 1):
        place, last = signed(indptr[row]), signed(indptr[row + 1]) - 1
        for entry in range(starts[row], starts[row + 1]):
            if counts[entry] == 0:
                continue
            while place < last and states[place] < listed[entry]:
                place += 1
            if states[place] != listed[entry]:
                return tally, row, signed(listed[entry])
            tally[place] = counts[entry]
    return tally, -1, -1
