"""`OptimisticAgent`: four parts, composed."""

import functools
from collections.abc import Callable

import numpy as np

from .._util.errors import InputError
from .._util.validation import check_flag
from ..confidence.estimator import Estimator, Memento
from ..confidence.history import History
from ..confidence.pairing import Rules
from ..planning.model import PlausibleMDP
from .agent import Agent
from .learner import PartOrName, Planning, Rebuilding, episodes_part, planner_part
from .planners import reached
from .protocol import Episode, Experience, Learner, Task

_COPE_WITH_UNREACHABLE_STATES = ("span", "truncated")


class OptimisticAgent(Agent):
    """An agent that plays the best policy of the best plausible model. Each part is a name or a function.

    Args:
        rule: ``rule(counts, delta) -> ConvexSet`` for one pair's successor counts, or a `batch_rule`. It may
            declare ``t``, ``pair``, ``n_states``, ``n_actions``, ``n_pairs``, ``n_reached`` and
            ``n_successors``, the number of successors that the pair may have.
        rewards: ``rewards(mean, variance, n, delta) -> (lower, upper)`` on arrays, for rewards rescaled to
            [0, 1], with the same keywords. Or ``"known"``.
        planner: ``planner(model) -> Plan``. It may declare ``tol``, ``initial``, ``state``, ``t`` and
            ``reward_range``.
        episodes: ``episodes(visits)``, which returns how many more times each pair may be played, or that
            (S, A) array and a number of steps. It may declare ``t``, ``state`` and ``previous``.
        reward_share: The part of δ for reward bounds, unless rewards are known. Transitions get the rest.
        known_support: Tell it each pair's possible successors. The rule's sets are confined to them, and
            ``n_successors`` counts them.
        name: What reports call it. By default, the rule's name.
    """

    def __init__(
        self,
        rule: PartOrName,
        *,
        rewards: PartOrName = "ucrl-l",
        planner: PartOrName = "evi",
        episodes: PartOrName = "doubling",
        reward_share: float = 0.5,
        known_support: bool = False,
        name: str | None = None,
    ) -> None:
        if rewards is None:
            raise InputError('rewards must be a reward rule, or "known"')
        self.known_rewards = isinstance(rewards, str) and rewards == "known"
        self.known_support = check_flag(known_support, "known_support")
        self._rules = Rules(rule, None if self.known_rewards else rewards, reward_share)
        self._planner = planner_part(planner)
        self._episodes = episodes_part(episodes)
        self.name = self._rules.rule.name if name is None else str(name)
        self.caveats = self._rules.caveats
        copes = isinstance(planner, str) and planner.strip().startswith(_COPE_WITH_UNREACHABLE_STATES)
        self.assumes = "weakly communicating" if copes else "communicating"

    def learner(self, task: Task) -> Learner:
        estimator = Estimator(self._rules, task.available, task.delta, task.support)
        return _Optimist(estimator, Planning(task, self._planner, self._episodes))


class _Optimist(Rebuilding):
    def __init__(self, estimator: Estimator, planning: Planning) -> None:
        self._estimator = estimator
        self._planning = planning
        self._memento: Memento | None = None

    def __call__(self, seen: Experience) -> Episode:
        estimator = self._estimator
        n_reached = np.count_nonzero(reached(seen.visits, seen.state)) if estimator.needs_reached else 0
        self._latest = estimator.update(seen._history, seen.t, int(n_reached))
        return self._planning.episode(seen, estimator.sets, estimator.upper, self._latest)

    def recipe(self) -> Callable[[History], PlausibleMDP]:
        self._memento = self._estimator.memento(self._latest, self._memento)
        return functools.partial(self._planning.units.rebuilt, self._memento)
