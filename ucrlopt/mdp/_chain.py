"""Gain and bias of a Markov chain, periodic or not, with any number of recurrent classes."""

import numpy as np

from .._arrays import Floats
from ._graph import Moves, components
from ._linear import factor, laplacian


class Chain:
    """The chain that makes ``moves``, factored once for any number of reward vectors.

    In a recurrent class, g + (I − P)h = r fixes h only up to a constant. So h is pinned to 0 at one state,
    whose column then carries the unknown g. That system is well conditioned however seldom the state is seen.
    """

    def __init__(self, moves: Moves) -> None:
        self.moves = moves
        label, self.recurrent = components(moves)
        _, self._pins, member = np.unique(label[self.recurrent], return_index=True, return_inverse=True)
        self._pin = self._pins[member]
        size = len(member)
        row, column, value = laplacian(moves, self.recurrent)
        free = self._pin[column] != column
        self._solve_recurrent = factor(
            size,
            np.concatenate([row[free], np.arange(size)]),
            np.concatenate([column[free], self._pin]),
            np.concatenate([value[free], np.ones(size)]),
        )
        self._transient = ~self.recurrent
        self._solve_transient = None
        if size < moves.n_states:
            self._solve_transient = factor(moves.n_states - size, *laplacian(moves, self._transient))

    def gains(self, rewards: Floats) -> Floats:
        """The long-run mean reward from each state."""
        gains = self._solve_recurrent(rewards[self.recurrent])[self._pin]
        # Measured from one class's gain, a constant gain extends exactly, however slow the transients are.
        return gains[0] + self._extend(gains - gains[0], np.zeros_like(rewards))

    def bias(self, excess: Floats) -> Floats:
        """The h with (I − P)h = ``excess`` and long-run mean 0, for an ``excess`` of long-run mean 0."""
        bias = self._solve_recurrent(excess[self.recurrent])
        bias[self._pins] = 0
        return self._extend(bias - self._solve_recurrent(bias)[self._pin], excess)

    def _extend(self, known: Floats, right: Floats) -> Floats:
        """The v that is ``known`` on recurrent states, and has (I − P)v = ``right`` on the others."""
        if self._solve_transient is None:
            return known
        moves, values = self.moves, np.zeros_like(right)
        values[self.recurrent] = known
        right = right + np.bincount(moves.source, moves.probability * values[moves.target], moves.n_states)
        if right[self._transient].any():
            values[self._transient] = self._solve_transient(right[self._transient])
        return values
