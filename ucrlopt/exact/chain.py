"""The long run of a Markov chain, periodic or not, with any number of recurrent classes."""

import numpy as np

from .._util.arrays import Floats
from ..mdp.graph import Moves, Numbers, argmax_by_group, group_sums, strong_components
from .arithmetic import Arithmetic, worst_ratio

_ANCHOR_TRIES = 3


class Chain:
    """The chain that makes ``moves``, factored once for any number of reward vectors.

    Each recurrent class has an anchor, and everything follows from the chain that stops at the anchors. That
    is as well conditioned as the way to an anchor is short, so an anchor is a state that is often entered.

    Attributes:
        recurrent: A mask of the recurrent states.
        anchors: A mask of one state in each class.
        rates: Each state's chance to move.
        shares: For each recurrent state, its share of the time spent in its class.
        system: The chain that stops at the anchors.
    """

    def __init__(self, moves: Moves, arithmetic: Arithmetic) -> None:
        self.moves = moves
        label, self.recurrent = strong_components(moves)
        classes, self._member = np.unique(label[self.recurrent], return_inverse=True)
        self.n_classes = len(classes)
        self.rates = moves.by_state(moves.probability)
        traffic = _guess_traffic(moves, self.rates)[self.recurrent]
        for _ in range(_ANCHOR_TRIES):
            busiest = argmax_by_group(traffic, self._member)
            self._anchor = np.flatnonzero(self.recurrent)[busiest]
            self.anchors = np.zeros(moves.n_states, bool)
            self.anchors[self._anchor] = True
            self.system = arithmetic.system(moves, self.anchors)
            visits = self._visits_between_returns()
            traffic = np.abs(visits * self.rates[self.recurrent])
            if (traffic <= 100 * traffic[busiest][self._member]).all():
                break
        self.shares = visits / group_sums(self._member, visits, self.n_classes)[self._member]

    def _visits_between_returns(self) -> Numbers:
        """The steps in each recurrent state, from leaving its anchor until leaving it again."""
        leaving = self.moves.where(self.anchors[self.moves.source])
        jumps = leaving.probability / self.rates[leaving.source]
        visits = self.system.visits(group_sums(leaving.target, jumps, self.moves.n_states))
        rates = self.rates[self._anchor]
        visits[self._anchor] = 1 / np.where(rates > 0, rates, rates + 1)
        return np.abs(visits[self.recurrent])

    def class_means(self, values: Numbers) -> Numbers:
        """The long-run mean of some values in each class. That of a constant is exact."""
        base = values[self._anchor]
        deviations = values[self.recurrent] - base[self._member]
        varies = group_sums(self._member, np.abs(deviations), self.n_classes) != 0
        return np.where(
            varies, group_sums(self._member, self.shares * values[self.recurrent], len(base)), base
        )

    def extend(self, by_class: Numbers) -> Numbers:
        """For each state, the mean of a value of the class that it ends in."""
        if (by_class == by_class[0]).all():
            return np.full(self.moves.n_states, by_class[0])
        values = np.zeros_like(self.rates)
        values[self.recurrent] = by_class[self._member]
        for _ in range(2):  # The second pass corrects the rounding of the first.
            values += self.system.cost(self.drift(values)) * ~self.recurrent
        return values

    def means(self, values: Numbers) -> Numbers:
        """The long-run mean of some values from each state."""
        return self.extend(self.class_means(values))

    def drift(self, values: Numbers) -> Numbers:
        """Pv − v."""
        return self.moves.by_state(self.moves.changes(values))

    def centred(self, values: Numbers) -> Numbers:
        """``values`` less their long-run mean. With one class that is a constant, and is left in."""
        return values if self.n_classes == 1 else values - self.means(values)

    def occupancy(self, start: Numbers) -> Numbers:
        """The long-run share of time in each state, from the distribution ``start``."""
        shares = np.zeros_like(self.rates)
        shares[self.recurrent] = self.shares
        if self.n_classes > 1:
            moves = self.moves
            flow = self.system.visits(start * ~self.recurrent)[moves.source] * moves.probability
            arriving = start + group_sums(moves.target, flow * ~self.recurrent[moves.source], moves.n_states)
            chances = np.abs(group_sums(self._member, arriving[self.recurrent], self.n_classes))
            shares[self.recurrent] *= chances[self._member] / chances.sum()
        return shares

    def longest_way(self) -> Numbers | None:
        """The most jumps that are expected before an anchor, or None if the solver cannot find that.

        This is the system's condition number. A solution counts only if it falls by about 1 at each jump.
        """
        jumps = self.system.cost(self.rates)
        going = ~self.anchors
        miss = worst_ratio((self.drift(jumps) + self.rates)[going], self.rates[going])
        return jumps.max() if miss < 0.5 else None


def _guess_traffic(moves: Moves, rates: Numbers) -> Floats:
    """Roughly how often each state is entered, from a few jumps."""
    jumps = (moves.probability / rates[moves.source]).astype(np.float64)
    traffic = group_sums(moves.target, jumps, moves.n_states)
    if moves.n_states > 1000:
        forward = moves.graph(jumps).T
        for _ in range(30):
            traffic = traffic / 4 + forward @ traffic
    return traffic
