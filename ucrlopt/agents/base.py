"""`Agent`, the base class of all agents, and its methods for playing one step at a time.

An agent is used in one of two ways. `ucrlopt.run` asks it for a learner, and plays the learner's episodes in
compiled code. Or a user's own loop calls ``reset``, ``act`` and ``observe``. Those three methods check their
arguments and pass them to an `online.OnlinePlayer`, which keeps the counts and calls the same learner.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Bools, Floats
from .._util.errors import InputError
from .._util.validation import as_floats, check_delta, check_integer, check_reward_range
from ..confidence.support import check_support, outside_support_error
from ..mdp.checks import check_size
from .online import EpisodicPlayer, OnlinePlayer
from .protocol import Learner, Task
from .random_streams import check_seed

ONLINE_METHODS = ("reset", "act", "observe")


class Agent:
    """An agent that acts in episodes. A subclass defines `learner`, and inherits the other methods.

    `run` simulates the episodes in compiled code, and does not change the agent. Given the same transitions
    and the same seed, `act` returns the actions that the agent takes in `run` with ``simulation="steps"``.

    Attributes:
        name: The name of the agent in reports. By default it is the name of its class.
        caveats: The reasons, if any, why its regret guarantee does not hold with the options chosen.
        assumes: The kind of model that its guarantee assumes: ``"ergodic"``, ``"communicating"``,
            ``"weakly communicating"`` or None. A run in any other kind of model has a caveat.
        known_rewards: Whether the agent knows the mean rewards.
        known_support: Whether the agent knows the possible next states of each state-action pair.

    Examples:
        An agent that plans in the empirical model every 100 steps:

        >>> import ucrlopt as uo
        >>> class Greedy(uo.Agent):
        ...     def learner(self, task):
        ...         def next_episode(experience):
        ...             model = experience.empirical_model(experience.reward_means)
        ...             return uo.Episode(uo.evi(model).policy, length=100)
        ...         return next_episode
        >>> uo.run("riverswim:3", Greedy(), horizon=500).episodes
        5

        The same agent in a loop of your own:

        >>> agent = Greedy()
        >>> agent.reset(n_states=3, n_actions=2)
        >>> action = agent.act(0)
        >>> agent.observe(0, action, reward=0.5, next_state=1)
    """

    name: str = "Agent"
    caveats: tuple[str, ...] = ()
    assumes: str | None = None
    known_rewards: bool = False
    known_support: bool = False
    _online_player: OnlinePlayer | None = None  # Each `reset` makes a new one.

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        # A name that someone chose is inherited. One that is just a base class's own name is replaced.
        inherits_default_name = any(cls.name == base.__name__ for base in cls.__mro__[1:])
        if inherits_default_name:
            cls.name = cls.__name__

    def learner(self, task: Task) -> Learner:
        """Return a new function that maps the `Experience` so far to the next `Episode`.

        Keep whatever is learnt in that function and not in the agent, so that one agent can be used for many
        runs.

        Args:
            task: The information that the agent has before its first step.
        """
        raise InputError(f"{type(self).__name__} must define learner(task), or reset, act and observe")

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
        support: ArrayLike | sparse.sparray | None = None,
    ) -> None:
        """Forget everything, and start on a new task. States and actions are numbered from 0.

        Args:
            n_states: The number of states, S.
            n_actions: The number of actions, A.
            available: (S, A) mask of the available state-action pairs. By default all pairs are available.
            reward_range: The least and the greatest possible reward.
            delta: The allowed probability that the agent's confidence sets ever fail to contain the true
                model.
            horizon: The number of steps. Of the built-in agents, only ``opt-psrl`` needs it.
            seed: The seed for the agent's own randomness.
            rewards: (S, A) mean rewards, for an agent with ``known_rewards``.
            support: A mask of the possible transitions, of shape (S, A, S), or sparse with the pair (s, a) in
                row s·A + a. `observe` then rejects any other transition.
        """
        n_states = check_integer(n_states, "n_states")
        n_actions = check_integer(n_actions, "n_actions")
        mask = _check_available(available, n_states, n_actions)
        if self.known_support and support is None:
            raise InputError("this agent has known_support, so pass the possible transitions as `support`")
        task = Task(
            available=mask,
            reward_range=check_reward_range(reward_range),
            delta=check_delta(delta),
            horizon=None if horizon is None else check_integer(horizon, "horizon"),
            seed=check_seed(seed),
            rewards=_check_known_rewards(rewards, mask) if self.known_rewards else None,
            support=None if support is None else check_support(support, mask),
        )
        self._online_player = self._make_online_player(task)

    def act(self, state: int) -> int:
        """Return the action to take, after planning a new episode if the last one has ended.

        Args:
            state: The current state.
        """
        player = self._current_player()
        return player.act(check_integer(state, "state", least=0, most=player.task.n_states - 1))

    def observe(self, state: int, action: int, reward: float, next_state: int) -> None:
        """Learn from one transition.

        Args:
            state: The state in which the action was taken.
            action: The action.
            reward: The reward, which must lie in the ``reward_range`` that `reset` was given.
            next_state: The state that followed. If the environment restarted, give its new first state.
        """
        player = self._current_player()
        task = player.task
        n_states, n_actions = task.available.shape
        state = check_integer(state, "state", least=0, most=n_states - 1)
        action = check_integer(action, "action", least=0, most=n_actions - 1)
        next_state = check_integer(next_state, "next_state", least=0, most=n_states - 1)
        if not task.available[state, action]:
            raise InputError(f"action {action} is unavailable in state {state}")
        if task.support is not None:
            pair = state * n_actions + action
            successors = task.support.indices[task.support.indptr[pair] : task.support.indptr[pair + 1]]
            if next_state not in successors:
                raise outside_support_error(pair, next_state, n_actions)
        player.observe(state, action, _rescale_reward(reward, *task.reward_range), next_state)

    def _make_online_player(self, task: Task) -> OnlinePlayer:
        return EpisodicPlayer(task, self.learner(task))

    def _current_player(self) -> OnlinePlayer:
        if self._online_player is None:
            raise InputError("call reset(n_states, n_actions) before act or observe")
        return self._online_player

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


def overrides_online_methods(agent: Agent) -> bool:
    """Return whether ``reset``, ``act`` or ``observe`` was replaced, in a subclass or on the object itself.

    Compiled code cannot stand in for such methods, so `run` must call them at every step.
    """
    for name in ONLINE_METHODS:
        function = getattr(getattr(agent, name), "__func__", None)
        if function is not getattr(Agent, name):
            return True
    return False


def _check_available(available: ArrayLike | None, n_states: int, n_actions: int) -> Bools:
    check_size(n_states, n_actions)
    shape = n_states, n_actions
    mask = np.ones(shape, bool) if available is None else as_floats(available, "available") != 0
    if mask.shape != shape or not mask.any(axis=1).all():
        raise InputError(
            f"available must be a mask of shape {shape} with at least one available action in every state"
        )
    return mask


def _check_known_rewards(rewards: ArrayLike | None, available: Bools) -> Floats:
    means = None if rewards is None else as_floats(rewards, "rewards")
    if means is None or means.shape != available.shape or not np.isfinite(means[available]).all():
        raise InputError(
            f"this agent has known_rewards, so pass the mean rewards as `rewards`, of shape {available.shape}"
        )
    return means


def _rescale_reward(reward: float, low: float, high: float) -> float:
    """Map a reward from [low, high] to [0, 1], after checking that it is one number in that range."""
    try:
        in_range = bool(low <= reward <= high)
        value = float(reward)
    except (TypeError, ValueError):
        raise InputError(f"a reward must be one number, not {reward!r}") from None
    if not in_range:
        raise InputError(f"the reward {reward} is outside the reward_range {low, high} that reset was given")
    # A float32 that compares equal to an end of the range can lie just beyond it as a float64.
    return min(max((value - low) / (high - low), 0.0), 1.0)
