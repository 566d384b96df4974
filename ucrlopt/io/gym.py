"""Gymnasium environments that have a transition table, as models."""

import sys
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.validation import as_floats
from ..mdp.model import MDP, Episodic, from_moves, with_fields

_HARMLESS = (
    "Autoreset HumanRendering OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics RecordVideo "
    "RenderCollection TimeLimit"
)
"""Wrappers that watch, check, restart or cut short, and so leave the table true."""


def import_gymnasium() -> ModuleType:
    """The optional dependency, or an error that says how to get it."""
    try:
        import gymnasium
    except ImportError:
        raise InputError("this needs Gymnasium: pip install gymnasium") from None
    return gymnasium


def gym(id: str, **options: Any) -> MDP:
    """A Gymnasium environment with a table, restarted at terminal transitions. Options go to Gymnasium."""
    gymnasium = import_gymnasium()
    try:
        env = gymnasium.make(str(id), **options)
    except Exception as error:  # An environment's constructor may raise anything at a bad option.
        raise InputError(f"Gymnasium cannot make {id!r}: {type(error).__name__}: {error}") from error
    env.close()
    return from_environment(env)


def is_environment(model: Any) -> bool:
    gymnasium = sys.modules.get("gymnasium")
    return gymnasium is not None and isinstance(model, gymnasium.Env)


def from_environment(wrapped: Any) -> MDP:
    """The model in an environment's table. Labels are its observations and actions, from any start."""
    env = wrapped.unwrapped
    name = env.spec.id if env.spec else type(env).__name__
    _check_unchanged(wrapped, name)
    from .environment_class import Environment

    if isinstance(env, Environment):
        return env.mdp
    if not hasattr(env, "P") or not hasattr(env, "initial_state_distrib"):
        raise InputError(f"{name} has no transition table (unwrapped.P with initial_state_distrib)")
    if getattr(env, "fickle_passenger", False):
        raise InputError(f"with fickle_passenger, the table of {name} is not its whole dynamics")
    states = _members(env.observation_space, f"the observations of {name}")
    actions = _members(env.action_space, f"the actions of {name}")
    start = as_floats(env.initial_state_distrib, "initial_state_distrib")
    if start.shape == (states.stop,) and not start[: max(states.start, 0)].any():  # Indexed by observation.
        start = start[max(states.start, 0) :]
    if start.shape != (len(states),) or not start.any():
        raise InputError(f"the initial_state_distrib of {name} is not {len(states)} probabilities")
    moves = _moves(env.P, states, actions)
    mdp = from_moves(
        (len(states), len(actions)),
        [_restarting(moves, start)],
        pair_rewards=False,
        start=start,
        states=states,
        actions=actions,
        name=f"gym:{name}",
    )
    if not moves.terminated.any():
        return mdp
    return with_fields(mdp, _episodic=_without_restarts(moves, mdp))


def _members(space: Any, what: str) -> range:
    if not isinstance(space, import_gymnasium().spaces.Discrete):
        raise InputError(f"{what} must be Discrete, not {space}")
    return range(int(space.start), int(space.start + space.n))


class _Moves(NamedTuple):
    """The entries of an environment's table, as columns. States and actions are indices."""

    state: Ints
    action: Ints
    successor: Ints
    probability: Floats
    reward: Floats
    terminated: Bools


def _moves(table: Any, states: range, actions: range) -> _Moves:
    rows = []
    for state, action in np.ndindex(len(states), len(actions)):
        try:
            for probability, observation, reward, terminated in table[states[state]][actions[action]]:
                # The last observation of an episode need not be a state. Then it counts as one past the last.
                is_outside = terminated and observation not in states
                successor = len(states) if is_outside else states.index(int(observation))
                rows.append((state, action, successor, float(probability), float(reward), bool(terminated)))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"P[{states[state]}][{actions[action]}] must list (probability, next state, reward, "
                f"terminated), with states in {states}: {type(error).__name__}: {error}"
            ) from None
    if not rows:
        raise InputError("the table P lists no transition")
    return _Moves(*map(np.array, zip(*rows, strict=True)))


def _restarting(moves: _Moves, start: Floats) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """The moves for `from_moves`, with each terminated one replaced by a move to every possible start."""
    starts = np.flatnonzero(start)
    n_restarts = moves.terminated.sum()
    copies = np.where(moves.terminated, len(starts), 1)
    each = _Moves._make(np.repeat(column, copies) for column in moves)
    each.successor[each.terminated] = np.tile(starts, n_restarts)
    each.probability[each.terminated] *= np.tile(start[starts], n_restarts)
    return each.state, each.action, each.successor, each.probability, each.reward


def _without_restarts(moves: _Moves, mdp: MDP) -> Episodic:
    """The task in which each terminated move leads to an end state, which absorbs and pays 0.

    A state that the table already makes so, and that only terminated moves enter, is its own end state. Such
    are FrozenLake's holes and goal. Any other state at which an episode can end gets a copy, after the states
    of ``mdp``.
    """
    absorbs = np.ones(mdp.n_states + 1, bool)
    absorbs[-1] = False
    absorbs[moves.state[~moves.terminated | (moves.successor != moves.state) | (moves.reward != 0)]] = False
    absorbs[moves.successor[~moves.terminated]] = False
    is_redirected = moves.terminated & ~absorbs[moves.successor]
    copied, which_copy = np.unique(moves.successor[is_redirected], return_inverse=True)
    successor = moves.successor.copy()
    successor[is_redirected] = mdp.n_states + which_copy

    ended = np.concatenate([absorbs[:-1], np.ones(len(copied), bool)])
    ends = np.flatnonzero(ended)[:, None]
    in_play = ~ended[moves.state]
    table = moves.state, moves.action, successor, moves.probability, moves.reward
    playing = [column[in_play] for column in table]
    staying = ends, np.arange(mdp.n_actions), ends, 1.0, 0.0
    labels = [f"ended in {mdp.states[state]}" if state < mdp.n_states else "ended" for state in copied]
    episodic = from_moves(
        (len(ended), mdp.n_actions),
        [playing, staying],
        pair_rewards=False,
        start=np.pad(mdp.start, (0, len(copied))),
        states=[*mdp.states, *labels],
        actions=mdp.actions,
        name=mdp.name,
    )
    return Episodic(episodic, ended)


def _check_unchanged(env: Any, name: str) -> None:
    """Refuse a wrapper, a subclass or a replaced method that may not follow the table."""
    gymnasium = import_gymnasium()
    harmless = [gymnasium.Wrapper, *(getattr(gymnasium.wrappers, kind) for kind in _HARMLESS.split())]
    while isinstance(env, gymnasium.Wrapper):
        _check_not_patched(env)
        kind = type(env)
        if not any(kind.step is known.step and kind.reset is known.reset for known in harmless):
            raise InputError(
                f"the wrapper {kind.__name__} may change the rewards or transitions of {name}, and the table "
                "would not show that. If it changes neither, load env.unwrapped"
            )
        env = env.env
    _check_not_patched(env)
    for method, table in [("step", "P"), ("reset", "initial_state_distrib")]:
        owners = [kind for kind in type(env).__mro__ if kind is not gymnasium.Env and method in vars(kind)]
        owners = [kind for kind in owners if not hasattr(vars(kind)[method], "__isabstractmethod__")]
        if len(owners) > 1:
            raise InputError(
                f"{owners[0].__name__} replaces the {method} of {owners[1].__name__}, and the table would "
                f"not show that. Make the change in {table} instead"
            )


def _check_not_patched(env: object) -> None:
    if patched := sorted(vars(env).keys() & {"step", "reset"}):
        raise InputError(
            f"the {patched[0]} of this {type(env).__name__} was replaced, and the table would not show that"
        )
