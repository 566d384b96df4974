"""How far a computed solution may be from the true one.

A small residual is not enough: it is multiplied by the time that the chain takes to mix, and a tie that
rounding made is multiplied by how often another policy could repeat it.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Bools
from .._util.progress import Progress
from .arithmetic import worst_ratio
from .iteration import iterate
from .values import Values


class Doubts(NamedTuple):
    """Estimates of a relative error.

    Attributes:
        fine: With each state's figures measured by their own size, however small.
        coarse: The same, but forgiving errors that are small beside the least difference between rewards.
        ties: Whether an action that differs from the policy's is tied with it.
    """

    fine: float
    coarse: float
    ties: bool


def doubts_about(values: Values, *, optimal: bool) -> Doubts:
    """Check a policy's values and, if ``optimal``, the claim that no policy is better."""
    checks = _Checks(values, optimal=optimal)
    return Doubts(checks.fine, checks.coarse, checks.ties)


class _Checks:
    """Each check raises the relative errors to what it finds."""

    def __init__(self, values: Values, *, optimal: bool) -> None:
        self._values = values
        self._rounding = values.problem.arithmetic.rounding
        self.fine = self.coarse = 0.0
        self.ties = False
        self._check_evaluation()
        if optimal and np.isfinite(self.coarse):
            others = values.problem.available & ~_same_as_played(values)
            self._check_bias_ties(others)
            self._check_gain_ties(others)

    def _note(self, errors: Any, sizes: Any) -> None:
        errors = np.atleast_1d(errors)
        self.fine = max(self.fine, worst_ratio(errors, sizes))
        self.coarse = max(self.coarse, worst_ratio(errors, sizes + self._values.problem.grain))

    def _check_evaluation(self) -> None:
        values, chain = self._values, self._values.chain
        jumps = chain.longest_way()
        if jumps is None:
            self.fine = self.coarse = np.inf
            return
        misses = np.abs(values.misses) + self._rounding * values.sizes
        self._note(misses * np.where(chain.anchors, 1, jumps), values.sizes)
        self._note(np.abs(chain.system.cost(misses)).max(), np.ptp(values.heights) + values.scale.max())
        self._note(
            np.abs(chain.drift(values.gains)) * jumps, chain.moves.by_state(chain.moves.sizes(values.scale))
        )

    def _check_bias_ties(self, others: Bools) -> None:
        """An action that may be better by ε can add ε to the gain.

        That holds even if the action leads away, since a much worse one that is seldom needed may lead back.
        """
        values = self._values
        close = values.no_worse(values.by_gain) & values.no_worse(values.by_bias)
        if not (rivals := close & others).any():
            return
        self.ties = True
        advantage, size = values.by_bias
        errors = np.abs(advantage) + self._rounding * size
        stakes = np.abs(values.rewards) + values.scale[:, None] + np.minimum(size, values.problem.grain)
        self._note(errors[rivals], stakes[rivals])

    def _check_gain_ties(self, others: Bools) -> None:
        """Actions that seem to keep the gain may leak to a better class, and a loop can repeat the leak.

        The most that they can add is the most rounding that any policy of such actions can collect, which is
        itself the bias of a model.
        """
        values, problem = self._values, self._values.problem
        gains, noise = values.gains, problem.arithmetic.noise
        close = values.no_worse(values.by_gain)
        below = (gains.max() - gains > noise * values.scale)[:, None]
        if not (close & others & below).any():
            return
        self.ties = True
        moves = problem.moves
        sizes = moves.sizes(values.scale)
        changes = moves.changes(gains)
        sloping = (moves.by_pair(np.abs(changes) > noise * sizes) > 0) & close & below
        slack = (np.abs(moves.by_pair(changes)) + self._rounding * moves.by_pair(sizes)) * sloping
        kept = close.ravel()[moves.pair]
        collecting = replace(
            problem,
            moves=moves.where(kept),
            outline=problem.outline.where(kept),
            available=close,
            rewards=slack,
            remainders=0 * slack,
            grain=slack.max(),
        )
        most = iterate(collecting, values.policy, Progress("ties"))
        if (most.gains + most.offset != 0).any() or most.chain.longest_way() is None:
            self.fine = self.coarse = np.inf
        else:
            self._note(most.bias, np.where(values.scale > 0, values.scale, values.scale.max()))


def _same_as_played(values: Values) -> Bools:
    """The pairs with the reward and the moves of the policy's own, as a random projection shows."""
    moves, rewards = values.problem.outline, values.rewards
    marks = np.random.default_rng(0).random(moves.n_states)
    prints = moves.by_pair(moves.probability**0.01 * marks[moves.target])
    return (prints == values.played(prints)[:, None]) & (rewards == values.played(rewards)[:, None])
