"""Gymnasium environments as models, and models as Gymnasium environments.

An environment can be read if it has a *transition table*, as Gymnasium's toy-text environments do. Then
``P[observation][action]`` lists entries (probability, next observation, reward, terminated), and
``initial_state_distrib`` is the distribution of the first observation.

A gain needs a task that goes on for ever. So in the model, a terminated entry leads to a new start, and time
limits are ignored. The model also carries an `EpisodicTask`, in which such an entry ends play.

Gymnasium is an optional dependency and is slow to import, so other modules import this one only on demand.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.text import counted
from .._util.validation import as_floats
from ..mdp.model import MDP, EpisodicTask, TransitionArrays, added_end_state, build_model, with_episodic_task

try:
    import gymnasium
except ImportError:
    raise InputError(
        "this needs Gymnasium, which is not installed. Install it with: pip install gymnasium"
    ) from None

_AnyEnvironment: TypeAlias = gymnasium.Env[Any, Any]
_TransitionTable: TypeAlias = Mapping[int, Mapping[int, Sequence[tuple[float, int, float, bool]]]]

_HARMLESS_WRAPPERS = (
    gymnasium.Wrapper,
    gymnasium.wrappers.Autoreset,
    gymnasium.wrappers.HumanRendering,
    gymnasium.wrappers.OrderEnforcing,
    gymnasium.wrappers.PassiveEnvChecker,
    gymnasium.wrappers.RecordEpisodeStatistics,
    gymnasium.wrappers.RecordVideo,
    gymnasium.wrappers.RenderCollection,
    gymnasium.wrappers.TimeLimit,
)
"""These only record, check, restart or truncate, so the environment still follows its table."""


@runtime_checkable
class _HasTransitionTable(Protocol):
    P: _TransitionTable
    initial_state_distrib: ArrayLike


class _TableEntries(NamedTuple):
    """The entries of a transition table, as arrays of one length. States and actions are indices.

    The last observation of an episode need not lie in the observation space. Its index is then S.
    """

    state: Ints
    action: Ints
    successor: Ints
    probability: Floats
    reward: Floats
    terminated: Bools


def read_registered_environment(env_id: str, options: dict[str, Any]) -> MDP:
    """Return the model of the environment that ``gymnasium.make(env_id, **options)`` gives."""
    try:
        env = gymnasium.make(env_id, **options)
    except Exception as error:  # An environment's constructor may raise anything at a bad option.
        raise InputError(f"Gymnasium cannot make {env_id!r}: {type(error).__name__}: {error}") from error
    env.close()
    return read_environment(env)


def read_environment(outermost: _AnyEnvironment) -> MDP:
    """Return the model in an environment's table. Its labels are the observations and the actions."""
    env = outermost.unwrapped
    name = env.spec.id if env.spec else type(env).__name__
    _check_follows_table(outermost, name)
    if isinstance(env, MDPEnvironment):
        return env.mdp
    if not isinstance(env, _HasTransitionTable):
        raise InputError(f"{name} has no transition table (unwrapped.P with initial_state_distrib)")
    # With this option, Taxi's ``step`` changes the destination in a way that its table does not show.
    if getattr(env, "fickle_passenger", False):
        raise InputError(
            f"with fickle_passenger, the transition table of {name} does not describe all of its dynamics, "
            "so it cannot be loaded"
        )

    states = _discrete_values(env.observation_space, f"the observations of {name}")
    actions = _discrete_values(env.action_space, f"the actions of {name}")
    start = _read_start(env.initial_state_distrib, states, name)
    entries = _read_entries(env.P, states, actions)
    mdp = build_model(
        (len(states), len(actions)),
        [_restart_after_termination(entries, start)],
        pair_rewards=False,
        start=start,
        states=states,
        actions=actions,
        name=f"gym:{name}",
    )
    if not entries.terminated.any():
        return mdp
    return with_episodic_task(mdp, _build_episodic_task(entries, mdp))


def _discrete_values(space: object, description: str) -> range:
    """Return the values of a ``Discrete`` space, which need not begin at 0."""
    if not isinstance(space, gymnasium.spaces.Discrete):
        raise InputError(f"{description} must be Discrete, not {space}")
    return range(int(space.start), int(space.start + space.n))


def _read_start(distribution: ArrayLike, states: range, name: str) -> Floats:
    """Return the (S,) distribution of the first state."""
    start = as_floats(distribution, "initial_state_distrib")
    # If the observations begin above 0, the array may be indexed by observation, with zeros in front.
    n_leading_zeros = max(states.start, 0)
    if start.shape == (states.stop,) and not start[:n_leading_zeros].any():
        start = start[n_leading_zeros:]
    if start.shape != (len(states),) or not start.any():
        raise InputError(
            f"the initial_state_distrib of {name} must be a vector of "
            f"{counted(len(states), 'probability', 'probabilities')}, one for each state"
        )
    return start


def _read_entries(table: _TransitionTable, states: range, actions: range) -> _TableEntries:
    rows = []
    for state, action in np.ndindex(len(states), len(actions)):
        try:
            for probability, observation, reward, terminated in table[states[state]][actions[action]]:
                ends_outside = terminated and observation not in states
                successor = len(states) if ends_outside else states.index(int(observation))
                rows.append((state, action, successor, float(probability), float(reward), bool(terminated)))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"P[{states[state]}][{actions[action]}] must list (probability, next state, reward, "
                f"terminated), with states in {states}: {type(error).__name__}: {error}"
            ) from None
    if not rows:
        raise InputError("the table P lists no transition")
    return _TableEntries._make(np.array(column) for column in zip(*rows, strict=True))


def _restart_after_termination(entries: _TableEntries, start: Floats) -> TransitionArrays:
    """Return the transitions, with each terminated entry replaced by one to each possible start."""
    start_states = np.flatnonzero(start)
    n_terminated = entries.terminated.sum()
    n_repeats = np.where(entries.terminated, len(start_states), 1)
    repeated = _TableEntries._make(np.repeat(column, n_repeats) for column in entries)
    state, action, successor, probability, reward, terminated = repeated
    successor[terminated] = np.tile(start_states, n_terminated)
    probability[terminated] *= np.tile(start[start_states], n_terminated)
    return TransitionArrays(state, action, successor, probability, reward)


def _build_episodic_task(entries: _TableEntries, mdp: MDP) -> EpisodicTask:
    """Return the task in which each terminated entry leads to an end state, which absorbs and pays 0.

    A state of ``mdp`` is an end state if the table makes it absorb and pay 0, and only terminated entries
    lead to it. FrozenLake's holes and goal are such states. For any other state in which an episode can end,
    a copy is added after the states of ``mdp``, and serves as the end state.
    """
    n_states = mdp.n_states
    is_terminal_loop = entries.terminated & (entries.successor == entries.state) & (entries.reward == 0)
    is_end_state = np.ones(n_states + 1, bool)
    is_end_state[n_states] = False  # This index stands for the observations outside the space.
    is_end_state[entries.state[~is_terminal_loop]] = False
    is_end_state[entries.successor[~entries.terminated]] = False

    leads_to_copy = entries.terminated & ~is_end_state[entries.successor]
    copied_states, copy_index = np.unique(entries.successor[leads_to_copy], return_inverse=True)
    successor = entries.successor.copy()
    successor[leads_to_copy] = n_states + copy_index
    ended = np.concatenate([is_end_state[:n_states], np.ones(len(copied_states), bool)])
    copy_labels = [
        added_end_state(mdp.states[state]) if state < n_states else "ended" for state in copied_states
    ]

    in_play = ~ended[entries.state]
    playing = TransitionArrays(
        state=entries.state[in_play],
        action=entries.action[in_play],
        successor=successor[in_play],
        probability=entries.probability[in_play],
        reward=entries.reward[in_play],
    )
    end_states = np.flatnonzero(ended)[:, None]
    absorbing = TransitionArrays(
        state=end_states, action=np.arange(mdp.n_actions), successor=end_states, probability=1.0, reward=0.0
    )
    task_mdp = build_model(
        (len(ended), mdp.n_actions),
        [playing, absorbing],
        pair_rewards=False,
        start=np.pad(mdp.start, (0, len(copied_states))),
        states=[*mdp.states, *copy_labels],
        actions=mdp.actions,
        name=mdp.name,
    )
    return EpisodicTask(mdp=task_mdp, ended=ended)


def _check_follows_table(env: _AnyEnvironment, name: str) -> None:
    """Refuse an environment whose ``step`` or ``reset`` may do something else than its table says.

    Either method can be changed by a wrapper, by a subclass, or by an assignment to the object.
    """
    while isinstance(env, gymnasium.Wrapper):
        _check_methods_not_assigned(env)
        wrapper = type(env)
        if not any(
            wrapper.step is known.step and wrapper.reset is known.reset for known in _HARMLESS_WRAPPERS
        ):
            raise InputError(
                f"the wrapper {wrapper.__name__} may change the rewards or transitions of {name}, and the "
                "transition table would not include that change. If it changes neither, load env.unwrapped"
            )
        env = env.env

    _check_methods_not_assigned(env)
    for method, attribute in [("step", "P"), ("reset", "initial_state_distrib")]:
        implementers = [cls for cls in type(env).__mro__ if _implements(cls, method)]
        if len(implementers) > 1:
            subclass, parent = implementers[:2]
            raise InputError(
                f"{subclass.__name__} replaces the {method} method of {parent.__name__}, so the transition "
                f"table may not describe the environment. Make the change in {attribute} instead"
            )


def _implements(cls: type, method: str) -> bool:
    """Return whether a class itself defines a method, other than as a placeholder for its subclasses."""
    if cls is gymnasium.Env or method not in vars(cls):
        return False
    return not hasattr(vars(cls)[method], "__isabstractmethod__")


def _check_methods_not_assigned(env: _AnyEnvironment) -> None:
    for method in "reset", "step":
        if method in vars(env):
            raise InputError(
                f"the {method} method of this {type(env).__name__} was replaced, so the transition table "
                "may not describe the environment"
            )


class MDPEnvironment(_AnyEnvironment):
    """An environment that samples a model's transitions and rewards. `to_gymnasium` describes it."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self._state: int | None = None
        self.observation_space = gymnasium.spaces.Discrete(mdp.n_states)
        self.action_space = gymnasium.spaces.Discrete(mdp.n_actions)
        # Gymnasium's checker uses the spec to make further instances.
        entry_point = f"{__name__}:{MDPEnvironment.__name__}"
        self.spec = gymnasium.envs.registration.EnvSpec("ucrlopt/MDP-v0", entry_point, kwargs={"mdp": mdp})

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[int, dict[str, object]]:
        """Draw a state from the model's start, and return (state, info). ``options`` is ignored."""
        super().reset(seed=seed)
        self._state = int(self.np_random.choice(self.mdp.n_states, p=self.mdp.start))
        return self._state, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, object]]:
        """Play the action with this index, and return (state, reward, terminated, truncated, info)."""
        mdp = self.mdp
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        if not self.action_space.contains(action):
            raise InputError(f"action must be an integer from 0 to {mdp.n_actions - 1}, not {action!r}")

        outcome = None
        if not mdp.available[self._state, int(action)]:
            reward = mdp.reward_range[0]
        elif mdp.outcomes is None:
            entry = self._draw_transition(self._state * mdp.n_actions + int(action))
            self._state = int(mdp.transitions.indices[entry])
            reward = self._draw_reward(float(mdp.transition_rewards[entry]))
        else:
            pair = self._state, int(action)
            outcome = self._draw_outcome(mdp.outcomes.groups[pair])
            self._state = int(mdp.outcomes.next_state[pair][outcome])
            reward = self._draw_reward(float(mdp.outcomes.reward[pair][outcome]))
        info = self._info() if mdp.outcomes is None else self._info() | {"outcome": outcome}
        return self._state, reward, False, False, info

    def _draw_outcome(self, group: int) -> int:
        assert self.mdp.outcome_probabilities is not None
        probabilities = self.mdp.outcome_probabilities[group]
        return int(self.np_random.choice(len(probabilities), p=probabilities))

    def _draw_transition(self, pair: int) -> int:
        """Return the index in ``transitions.data`` of a random transition of an available pair."""
        transitions = self.mdp.transitions
        first, end = transitions.indptr[pair : pair + 2]
        # The last cumulative sum is left out, so that rounding cannot push a draw past the end of the row.
        cumulative = transitions.data[first : end - 1].cumsum()
        return first + cumulative.searchsorted(self.np_random.random())

    def _draw_reward(self, mean: float) -> float:
        if self.mdp.reward_distribution != "bernoulli":
            return mean
        low, high = self.mdp.reward_range
        return high if self.np_random.random() < (mean - low) / (high - low) else low

    def _info(self) -> dict[str, object]:
        return {"action_mask": self.mdp.available[self._state].astype("int8")}
