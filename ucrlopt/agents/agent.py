"""`Agent`: a learner of episodes, which also serves ``reset``, ``act`` and ``observe``."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Bools, Floats
from .._util.errors import InputError
from .._util.validation import as_floats, check_delta, check_integer
from ..confidence.support import checked_support, outside_support
from ..mdp.checks import check_size
from .live import Live, LiveEpisodes
from .protocol import Learner, Task
from .streams import checked_seed

STEP_METHODS = ("reset", "act", "observe")


class Agent:
    """An agent that plays in episodes. A subclass defines `learner`, and gets the other methods.

    `run` plays its episodes in compiled code, and leaves the object untouched. Fed the same transitions and
    seed, `act` returns the actions that `run` plays by steps.

    Attributes:
        name: What reports call it. By default its class's name.
        caveats: Why its guarantee is void, if an option has made it so.
        assumes: What its guarantee needs of a model: ``"ergodic"``, ``"communicating"``,
            ``"weakly communicating"`` or None. A run in any other model has a caveat.
        known_rewards: Whether it is told the mean rewards.
        known_support: Whether it is told each pair's possible successors.
    """

    name: str = "Agent"
    caveats: tuple[str, ...] = ()
    assumes: str | None = None
    known_rewards: bool = False
    known_support: bool = False
    _session: tuple[Task, Live] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.name in (base.__name__ for base in cls.__mro__[1:]):
            cls.name = cls.__name__

    def learner(self, task: Task) -> Learner:
        """A function that starts afresh on ``task``, and answers each `Experience` with an `Episode`.

        Whatever it remembers between episodes must be its own, so that one agent can play many runs.
        """
        raise InputError(f"{type(self).__name__} must define learner(task), or reset, act and observe")

    def _go_live(self, task: Task) -> Live:
        return LiveEpisodes(task, self.learner(task))

    def reset(
        self,
        n_states: int,
        n_actions: int,
        *,
        available: ArrayLike | None = None,
        reward_range: tuple[float, float] = (0.0, 1.0),
        delta: float = 0.05,
        horizon: int | None = None,
        seed: int = 0,
        rewards: ArrayLike | None = None,
        support: Any = None,
    ) -> None:
        """Forget everything, and start on a new task. States and actions are numbered from 0.

        Args:
            available: An (S, A) mask of the pairs that can be played.
            horizon: Needed by ``opt-psrl`` alone.
            rewards: The (S, A) mean rewards, for an agent that takes them as known.
            support: A mask of the possible transitions: (S, A, S), or SciPy sparse with the pair (s, a) in
                row s·A + a. `observe` refuses any other transition.
        """
        mask = _checked_available(
            available, check_integer(n_states, "n_states"), check_integer(n_actions, "n_actions")
        )
        if self.known_support and support is None:
            raise InputError("this agent takes supports as known: pass the possible transitions as `support`")
        task = Task(
            available=mask,
            reward_range=_checked_range(reward_range),
            delta=check_delta(delta),
            horizon=None if horizon is None else check_integer(horizon, "horizon"),
            seed=checked_seed(seed),
            rewards=_checked_rewards(rewards, mask) if self.known_rewards else None,
            support=None if support is None else checked_support(support, mask),
        )
        self._session = task, self._go_live(task)

    def act(self, state: int) -> int:
        """The action to play in ``state``. It plans anew when an episode has ended."""
        task, live = self._started()
        return live.act(check_integer(state, "state", least=0, most=task.n_states - 1))

    def observe(self, state: int, action: int, reward: float, next_state: int) -> None:
        """Learn from one transition. Where an environment restarts, ``next_state`` is its new first state."""
        task, live = self._started()
        size, n_actions = task.available.shape
        state = check_integer(state, "state", least=0, most=size - 1)
        action = check_integer(action, "action", least=0, most=n_actions - 1)
        next_state = check_integer(next_state, "next_state", least=0, most=size - 1)
        if not task.available[state, action]:
            raise InputError(f"action {action} is unavailable in state {state}")
        if (support := task.support) is not None:
            pair = state * n_actions + action
            if next_state not in support.indices[support.indptr[pair] : support.indptr[pair + 1]]:
                raise outside_support(pair, next_state, n_actions)
        live.observe(state, action, _rescaled(reward, *task.reward_range), next_state)

    def _started(self) -> tuple[Task, Live]:
        if self._session is None:
            raise InputError("call reset(n_states, n_actions) before act or observe")
        return self._session

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


def plays_itself(agent: Any) -> bool:
    """Whether the agent has step methods of its own, for which compiled code cannot stand in."""
    return not isinstance(agent, Agent) or any(
        getattr(getattr(agent, name), "__func__", None) is not getattr(Agent, name) for name in STEP_METHODS
    )


def _checked_available(available: ArrayLike | None, *shape: int) -> Bools:
    check_size(*shape)
    mask = np.ones(shape, bool) if available is None else as_floats(available, "available") != 0
    if mask.shape != shape or not mask.any(axis=1).all():
        raise InputError(f"available must be a mask of shape {shape} that leaves every state an action")
    return mask


def _checked_range(reward_range: Any) -> tuple[float, float]:
    ends = as_floats(reward_range, "reward_range")
    low, high = ends.tolist() if ends.shape == (2,) else (math.nan, math.nan)
    if not 0 < high - low < math.inf:
        raise InputError(
            f"reward_range must be (low, high) with low < high and a finite width, not {reward_range!r}"
        )
    return low, high


def _checked_rewards(rewards: ArrayLike | None, available: Bools) -> Floats:
    means = as_floats(np.nan if rewards is None else rewards, "rewards")
    if means.shape != available.shape or not np.isfinite(means[available]).all():
        raise InputError(
            f"this agent takes rewards as known: pass their means as `rewards`, of shape {available.shape}"
        )
    return means


def _rescaled(reward: Any, low: float, high: float) -> float:
    try:
        inside = bool(low <= reward <= high)
        value = float(reward)
    except (TypeError, ValueError):
        raise InputError(f"a reward must be one number, not {reward!r}") from None
    if not inside:
        raise InputError(f"the reward {reward} is outside the reward_range {low, high} that reset was given")
    # A float32 at an end of the range can round to just beyond it.
    return min(max((value - low) / (high - low), 0.0), 1.0)
