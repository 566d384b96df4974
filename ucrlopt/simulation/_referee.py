"""What only the owner of the true model can say about an agent's episodes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import Bools, Floats, Ints
from .._jit import jit
from ..agents._protocol import Episode, Estimates
from ..mdp._model import MDP
from ..mdp._solve import solve
from ..planning._evi import Plan
from ..planning._model import PlausibleMDP
from ._world import World

_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class EpisodeRecord:
    """One episode of a run with ``record=True``.

    Attributes:
        t: The step at which it starts, from 1.
        state: Where it starts.
        counts: The successor counts before it, SciPy sparse with the pair (s, a) in row s·A + a.
        played: The (S, A) plays within it.
        model: The sets and upper rewards that the planner was given, before any restriction of its own.
        plan: What the planner returned.
        covered: Whether the true model has been inside every set so far. None for a sampler.
    """

    t: int
    state: int
    counts: Any = field(repr=False)
    played: Floats = field(repr=False)
    model: PlausibleMDP = field(repr=False)
    plan: Plan = field(repr=False)
    covered: bool | None


class Referee:
    """Checks each episode's new sets against the truth, and keeps the worst of its plans' certificates."""

    def __init__(self, mdp: MDP, world: World, judges_coverage: bool) -> None:
        self._mdp, self._world = mdp, world
        low, high = mdp.reward_range
        self._means = (mdp.rewards.ravel() - low) / (high - low)
        self.covered: bool | None = True if judges_coverage else None
        self.episodes, self._gap, self._stalled, self._span = 0, 0.0, 0, np.inf

    def judge(self, plan: Plan, estimates: Estimates | None) -> None:
        self.episodes += 1
        self._gap = max(self._gap, np.inf if plan.duality_gap is None else plan.duality_gap)
        self._stalled += not plan.converged
        if plan.span is not None:
            self._span = min(self._span, plan.span)
        if self.covered and estimates:
            pairs, sets, bounds = estimates
            inside = sets._contain(self._world.rows, pairs, _TOLERANCE)
            self.covered = _all_within(inside, *bounds, self._means, pairs) if bounds else bool(inside.all())

    def record(self, episode: Episode) -> EpisodeRecord:
        """The record of an episode that is about to be played. Its ``played`` is left for `close`."""
        assert episode.model and episode.plan
        world, (indptr, states, tally) = self._world, self._world.history[:3]
        arrays = tally.astype(np.int64), states.astype(np.int32), indptr.astype(np.int32)
        counts = sparse.csr_array(arrays, self._mdp.transitions.shape)
        counts.eliminate_zeros()
        played = -episode.model.visits
        return EpisodeRecord(
            world.t + 1, world.state, counts, played, episode.model, episode.plan, self.covered
        )

    def close(self, record: EpisodeRecord) -> None:
        record.played[:] += self._world.history.visits.reshape(record.played.shape)

    @property
    def max_duality_gap(self) -> float | None:
        return self._gap if self.episodes and self._gap < np.inf else None

    @property
    def caveats(self) -> list[str]:
        found, span = [], solve(self._mdp).bias_span
        if self._stalled:
            found.append(f"{self._stalled} of {self.episodes} plans ran out of sweeps")
        if self._span < span * (1 - _TOLERANCE):
            found.append(
                f"span={self._span:g} is below the optimal bias span, {span:.6g}, so regret can be linear"
            )
        return found


@jit
def _all_within(rows_inside: Bools, lower: Floats, upper: Floats, means: Floats, pairs: Ints) -> bool:
    inside = True
    for row in range(len(pairs)):
        inside &= rows_inside[row]
        inside &= pairs[row] < 0 or lower[row] - _TOLERANCE <= means[pairs[row]] <= upper[row] + _TOLERANCE
    return inside
