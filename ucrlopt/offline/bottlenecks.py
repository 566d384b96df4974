"""Which pairs make a log's interval wide, and how many more visits would halve it.

At either end, a pair adds to the width about its share of time in the extreme model, times how far its
extreme backup lies from its estimated one. The pairs that add most get imagined visits, and both ends are
planned again, until the width has halved. So a policy that changes on the way is followed.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._util.arrays import Floats, Label
from .._util.progress import Progress
from ..confidence.counts import History
from ..exact.solve import evaluate
from ..mdp.model import MDP
from ..planning.plan import Plan
from .evidence import Evidence, plan_quietly

_GROWTH = 1.25
_FIRST_VISITS = 10
_BLAMED = 0.9
"""In each round, the pairs that together make this share of the width are visited more."""
_MOST_ROUNDS = 200
_TOLERANCE = 1e-3  # Of the width.


class Bottleneck(NamedTuple):
    """A pair that an interval needs more of.

    Attributes:
        state: Its state's label in the log.
        action: Its action's.
        visits: How many the log has.
        share: About how much of the interval's present width it makes. It is 0 for a pair that starts to
            matter only once others are known better.
        more_visits: About how many it needs, along with the other pairs', for half the width.
    """

    state: Label
    action: Label
    visits: int
    share: float
    more_visits: int


def bottlenecks(evidence: Evidence, policy: Any) -> tuple[Bottleneck, ...]:
    guess, log = _Guess(evidence), evidence.log
    visits = evidence.history.visits.copy()
    first_width, first_blame = _blame(evidence, guess, evidence.history, policy, 1e-6)
    width, blame = first_width, first_blame
    with Progress("Imagining visits") as bar:
        for _ in range(_MOST_ROUNDS):
            if width <= max(first_width / 2, 1e-5) or not blame.any():
                break
            order = np.argsort(-blame)
            worst = order[: 1 + np.searchsorted(blame[order].cumsum(), _BLAMED * blame.sum())]
            visits[worst] = np.maximum(np.ceil(_GROWTH * visits[worst]), _FIRST_VISITS)
            width, blame = _blame(evidence, guess, guess.history(visits), policy, _TOLERANCE * first_width)
            bar.show(note=f"the width is down to {width / first_width:.0%}")
    more, shares = visits - evidence.history.visits, first_blame / (first_blame.sum() or 1)
    return tuple(
        Bottleneck(
            state=log.states[pair // log.n_actions],
            action=log.actions[pair % log.n_actions],
            visits=int(log.visits.flat[pair]),
            share=float(shares[pair]),
            more_visits=int(more[pair]),
        )
        for pair in np.lexsort((-more, -shares))
        if more[pair]
    )


class _Guess:
    """Every pair's row and reward, as the log suggests them."""

    def __init__(self, evidence: Evidence) -> None:
        log, self._history = evidence.log, evidence.history
        tried = log.visits.ravel() > 0
        states = np.arange(len(tried)) // log.n_actions
        rows = evidence.support
        if rows is None:  # Its state's other actions, and from an unvisited state a return to the busiest.
            counts, shape = sparse.coo_array(log.counts), (log.n_states, log.n_states)
            idle = np.flatnonzero(log.visits.sum(axis=1) == 0)
            busiest = np.full(len(idle), log.visits.sum(axis=1).argmax())
            places = np.r_[states[counts.row], idle], np.r_[counts.col, busiest]
            rows = sparse.csr_array((np.r_[counts.data, np.ones(len(idle))], places), shape)[states]
        weights = log.counts + sparse.diags_array(1.0 - tried) @ rows
        self.rows = sparse.csr_array(sparse.diags_array(1 / np.maximum(weights.sum(axis=1), 1)) @ weights)
        usual = np.average(self._history.reward_means, weights=self._history.visits)
        self._means = np.where(tried, self._history.reward_means, usual)
        self._variances = np.where(tried, self._history.reward_variances, usual * (1 - usual))

    def history(self, visits: Floats) -> History:
        counts = sparse.csr_array(sparse.diags_array(visits) @ self.rows)
        counts.data = np.maximum(counts.data.round(), counts.data > 0)
        return History.of(counts, self._means, self._variances)


def _blame(
    evidence: Evidence, guess: _Guess, history: History, policy: Any, tol: float
) -> tuple[float, Floats]:
    """The interval's width on [0, 1], and about how much of it each pair makes."""
    model = evidence.plausible(history)
    worst, best = (plan_quietly(model, pessimistic=low, policy=policy, tol=tol) for low in (True, False))
    width = min(best.state_bounds[:, 1].max(), 1) - max(worst.state_bounds[:, 0].min(), 0)
    reward_doubts = (np.maximum(model.rewards, 0) - np.maximum(model.lower_rewards, 0)).ravel() / 2
    return width, _blame_at_end(worst, guess, reward_doubts) + _blame_at_end(best, guess, reward_doubts)


def _blame_at_end(plan: Plan, guess: _Guess, reward_doubts: Floats) -> Floats:
    extreme, size = plan.extreme_model(), len(plan.values)
    from_anywhere = MDP(
        extreme.transitions, extreme.rewards, available=extreme.available, start=np.full(size, 1 / size)
    )
    chances = plan.policy if plan.policy.ndim == 2 else np.eye(extreme.n_actions)[plan.policy]
    times = (evaluate(from_anywhere, plan.policy).occupancy[:, None] * chances).ravel()
    return times * (reward_doubts + abs((extreme.transitions - guess.rows) @ plan.values))
