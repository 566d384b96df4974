"""What only the owner of the true model can say about an agent's episodes."""

import numpy as np

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.jit import jit
from ..agents.protocol import Episode
from ..confidence.estimator import Estimates
from ..exact.solve import solve
from ..exact.structure import structure
from ..mdp.model import MDP, group_means, remembered
from ..planning.plan import Plan
from ..sets.batches.batch import holds, sparse_rows

_LOOSEST, _TIGHTEST = 1e-9, 1e-14
"""How far outside a set the truth may seem, by rounding."""


class Referee:
    """Checks each episode's new sets against the truth, and keeps the worst of its plans' certificates.

    Attributes:
        episodes: How many have been judged.
        covered: Whether the truth has been in every set so far. None until an episode brings estimates.
    """

    def __init__(self, mdp: MDP) -> None:
        self._mdp = mdp
        self._rows, self._means = remembered(mdp, _truth)
        self.episodes = 0
        self.covered: bool | None = None
        self._gap = 0.0
        self._stalled = 0
        self._span = np.inf

    def judge(self, episode: Episode, t: int) -> None:
        self.episodes += 1
        self._judge_plan(episode.plan)
        if episode.estimates is not None and self.covered is not False:
            self.covered = self._holds_truth(episode.estimates, t)

    def _judge_plan(self, plan: Plan | None) -> None:
        if plan is None:
            self._gap = np.inf
            return
        self._gap = max(self._gap, np.inf if plan.duality_gap is None else plan.duality_gap)
        self._stalled += not plan.settled
        if plan.span is not None:
            self._span = min(self._span, plan.span)

    def _holds_truth(self, estimates: Estimates, t: int) -> bool:
        pairs, sets, bounds = estimates
        if not len(pairs):
            return True
        # No valid set is much narrower than 1/t, so the tolerance stays far below the sets' own sizes.
        tolerance = max(min(_LOOSEST, 1e-3 / t), _TIGHTEST)
        inside = holds(sets, self._rows, pairs, tolerance)
        return _all_within(inside, *bounds, self._means, pairs, tolerance) if bounds else bool(inside.all())

    @property
    def max_duality_gap(self) -> float | None:
        return self._gap if self.episodes and self._gap < np.inf else None

    @property
    def caveats(self) -> list[str]:
        found = []
        if self._stalled:
            found.append(f"{self._stalled} of {self.episodes} plans ran out of sweeps or of precision")
        if self._span < np.inf and self._span < (span := solve(self._mdp).bias_span) * (1 - 1e-9):
            found.append(
                f"span={self._span:g} is below the optimal bias span, {span:.6g}, so regret can be linear"
            )
        return found


def unmet_assumption(assumes: str | None, mdp: MDP) -> list[str]:
    """A caveat, if the model is not of the kind that an agent's guarantee assumes."""
    match assumes:
        case None:
            return []
        case "ergodic":
            holds = structure(mdp).ergodic
            fault = "is not ergodic"
        case "communicating":
            holds = structure(mdp).kind == "communicating"
            fault = "does not communicate"
        case "weakly communicating":
            holds = structure(mdp).kind_from_start != "multichain"
            fault = "does not communicate, even weakly"
        case _:
            raise InputError(
                f"assumes must be 'ergodic', 'communicating', 'weakly communicating' or None, not {assumes!r}"
            )
    return [] if holds else [f"the model {fault}, and the agent assumes otherwise, so regret can be linear"]


def _truth(mdp: MDP) -> tuple[tuple[Ints, Ints, Floats], Floats]:
    """The model's sparse rows, and each pair's mean reward on [0, 1], or NaN if it is unavailable."""
    low, high = mdp.reward_range
    matrix, playable = mdp.transitions, mdp.available.ravel()
    means = np.full(len(playable), np.nan)
    # Rescaled before they are averaged, because a large offset would round the average.
    paid = (mdp.transition_rewards - low) / (high - low)
    means[playable] = group_means(paid, matrix.data, matrix.indptr[:-1][playable])
    return sparse_rows(matrix), means


@jit
def _all_within(
    rows_inside: Bools, lower: Floats, upper: Floats, means: Floats, pairs: Ints, tolerance: float
) -> bool:
    inside = True
    for row in range(len(pairs)):
        inside &= rows_inside[row]
        inside &= pairs[row] < 0 or lower[row] - tolerance <= means[pairs[row]] <= upper[row] + tolerance
    return inside
