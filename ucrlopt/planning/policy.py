"""A policy that is given, and not sought."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats
from .._util.errors import InputError
from .._util.validation import as_floats, row_divisors


def checked_policy(policy: ArrayLike, model: Any) -> Any:
    """A read-only copy of an action's index for each state, or of (S, A) probabilities."""
    given, shape = as_floats(policy, "policy"), (model.n_states, model.n_actions)
    checked: Any
    if given.shape == shape[:1]:
        for state in np.flatnonzero(~np.isin(given, np.arange(model.n_actions)))[:1]:
            where = f"{given[state]:g} in state {model.states[state]!r}"
            raise InputError(f"policy plays {where}, but actions are 0 to {model.n_actions - 1}")
        checked = given.astype(np.int64)
        played = checked[:, None] == np.arange(model.n_actions)
    elif given.shape == shape:
        totals = row_divisors(given.sum(axis=1), model.n_actions)
        for state in np.flatnonzero(np.isnan(totals) | (given < 0).any(axis=1))[:1]:
            raise InputError(f"policy is not a distribution in state {model.states[state]!r}")
        checked = given / totals[:, None]
        played = checked > 0
    else:
        raise InputError(f"policy must have shape {shape[:1]} or {shape}, not {given.shape}")
    for state, action in np.argwhere(played & ~model.available)[:1]:
        where = f"action {model.actions[action]!r} in state {model.states[state]!r}"
        raise InputError(f"policy plays {where}, which is unavailable")
    checked.flags.writeable = False
    return checked


def by_step(policy: ArrayLike, model: Any, steps: int) -> Any:
    """A checked policy for each step, or None if ``policy`` is one policy for all."""
    given, size = as_floats(policy, "policy"), model.n_states
    if given.shape not in ((steps, size), (steps, size, model.n_actions)):
        return None
    if given.shape == (size, model.n_actions):  # The two readings have one shape.
        if np.asarray(policy).dtype.kind == "f":
            return None
        if (given.sum(axis=1) == 1).all():
            raise InputError(
                "policy may be probabilities, or actions for each step: give probabilities as floats, "
                "or give (S, A) probabilities for each step"
            )
    return np.array([checked_policy(own, model) for own in given]) if steps else given


def under(policy: Any, rewards: Floats) -> tuple[Floats, Floats]:
    """A `Goal`'s rewards and shares for a checked policy."""
    if policy.ndim == 2:
        return np.where(policy.ravel() > 0, rewards, -np.inf), policy.flatten()
    played = policy[:, None] == np.arange(len(rewards) // len(policy))
    return np.where(played.ravel(), rewards, -np.inf), np.empty(0)
