"""Gymnasium environments that have a transition table, as models."""

from types import ModuleType
from typing import Any

import numpy as np

from .._errors import InputError
from ._model import MDP, from_moves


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
        env = gymnasium.make(str(id), **options).unwrapped
    except Exception as error:  # An environment's constructor may raise anything at a bad option.
        raise InputError(f"Gymnasium cannot make {id!r}: {type(error).__name__}: {error}") from error
    env.close()
    if not hasattr(env, "P") or not hasattr(env, "initial_state_distrib"):
        raise InputError(f"{id} has no transition table (unwrapped.P with initial_state_distrib)")
    if getattr(env, "fickle_passenger", False):
        raise InputError(f"with fickle_passenger, the table of {id} is not its whole dynamics")
    start = np.asarray(env.initial_state_distrib, dtype=np.float64)
    restarts = [(int(state), start[state]) for state in np.flatnonzero(start)]
    shape = int(env.observation_space.n), int(env.action_space.n)
    rows = [
        (state, action, landing, probability * share, float(reward))
        for state in range(shape[0])
        for action in range(shape[1])
        for probability, successor, reward, terminal in env.P[state][action]
        for landing, share in (restarts if terminal else [(successor, 1.0)])
    ]
    return from_moves(shape, [list(zip(*rows, strict=True))], start=start)
