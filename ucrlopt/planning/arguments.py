"""A plausible model's arguments, in the forms that users give them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Bools, Floats
from .._util.errors import InputError
from .._util.validation import as_floats
from ..mdp.model import MDP
from ..sets.base import ConvexSet
from ..sets.batch import SetBatch, check_dense, simplex_batch, stack_sets
from ..sets.batch_edits import replace_sets
from ..sets.shapes.ball import Ball, check_radii, sparse_balls
from ..sets.shapes.box import Box
from ..sets.sweep.rows import INDEX


def pair_mask(available: ArrayLike | None, shape: tuple[int, int]) -> Bools:
    mask = np.ones(shape) if available is None else as_floats(available, "available")
    if mask.shape != shape:
        raise InputError(f"available must be a mask with shape {shape}")
    return mask != 0


def padded(sets: Any, rewards: Any) -> tuple[SetBatch, Bools, Any]:
    """Nested lists, which may be ragged, as a batch, a mask of its pairs and rewards of a regular shape."""
    try:
        lengths = [len(own) for own in sets]
        reward_lengths = lengths if sparse.issparse(rewards) else [len(own) for own in rewards]
    except TypeError:
        raise InputError("sets and rewards must each have a list for every state") from None
    size, n_actions = len(lengths), max(lengths + reward_lengths, default=0)
    if not size or len(reward_lengths) != size or any(np.less(reward_lengths, lengths)):
        raise InputError("sets and rewards have unequal lengths: each pair needs a set and a reward")
    if max(lengths) == 1 and n_actions == size > 1 and _pays_beyond_first_action(rewards):
        # The other constructors read a table of this shape as (S·A, S), with a reward for each transition.
        raise InputError(
            f"each state has one set, but {size} rewards. For one reward for each next state, give the shape "
            f"{size, 1, size}. Otherwise give None as the set of each unavailable action"
        )
    members: list[ConvexSet | None] = [None] * (size * n_actions)
    for state, own in enumerate(sets):
        for action, member in enumerate(own):
            if member is None:
                continue
            if not isinstance(member, ConvexSet) or getattr(member, "size", None) != size:
                raise InputError(
                    f"sets[{state}][{action}] must be a ConvexSet of size {size}, not {member!r}"
                )
            members[state * n_actions + action] = member
    has_set = np.array([member is not None for member in members]).reshape(size, n_actions)
    return (
        stack_sets(members, size),
        has_set,
        rewards if sparse.issparse(rewards) else _filled(rewards, has_set),
    )


def _pays_beyond_first_action(rewards: Any) -> bool:
    others = (as_floats(reward, "rewards") for own in rewards for reward in own[1:])
    return any(np.isfinite(reward).any() for reward in others)


def _filled(rewards: Any, has_set: Bools) -> Floats:
    """Nested rewards as an (S, A) table, or as (S, A, S) if some pair has one for each next state."""
    size = len(has_set)
    pairs = np.argwhere(has_set).tolist()
    given = [as_floats(rewards[state][action], "rewards") for state, action in pairs]
    by_transition = any(own.ndim > 0 for own in given)
    table = np.full((*has_set.shape, size) if by_transition else has_set.shape, -np.inf)
    for (state, action), own in zip(pairs, given, strict=True):
        if own.shape not in ((), (size,)):
            raise InputError(
                f"rewards[{state}][{action}] must be a number, or one for each of the {size} next states, "
                f"and has shape {own.shape}"
            )
        table[state, action] = own
    return table


def checked_rewards(table: Floats) -> Floats:
    for state, action in np.argwhere(~(table < np.inf))[:1]:
        raise InputError(f"the reward of state {state}, action {action} is NaN or infinite")
    for state in np.flatnonzero((table == -np.inf).all(axis=1))[:1]:
        raise InputError(f"state {state} has no action")
    return table.ravel()


def checked_visits(visits: ArrayLike | None, shape: tuple[int, ...]) -> Floats:
    table = np.zeros(shape) if visits is None else as_floats(visits, "visits")
    if table.shape != shape or not ((table >= 0) & (table < np.inf)).all():
        raise InputError(f"visits must be counts with shape {shape}")
    return table.ravel()


def balls_around(
    mdp: MDP, shape: Callable[..., ConvexSet], radius: ArrayLike, keep_support: bool
) -> SetBatch:
    """A set around each available row of a model."""
    given = as_floats(radius, "radius")
    if given.shape not in ((), mdp.available.shape):
        raise InputError(f"radius must be one number or have shape {mdp.available.shape}, not {given.shape}")
    pairs = np.flatnonzero(mdp.available)
    radii = check_radii(np.broadcast_to(given, mdp.available.shape)[mdp.available], len(pairs))
    centers = mdp.transitions[pairs]
    if isinstance(shape, type) and issubclass(shape, Ball):
        lists = centers.indptr.astype(INDEX), centers.indices.astype(INDEX)
        sets = sparse_balls(
            shape, mdp.n_states, *lists, centers.data, radii, supports=lists if keep_support else None
        )
    else:
        sets = _one_by_one(shape, centers, radii, keep_support)
    return (
        sets
        if len(pairs) == mdp.available.size
        else replace_sets(simplex_batch(mdp.available.size, mdp.n_states), pairs, sets)
    )


def _one_by_one(shape: Any, centers: Any, radii: Floats, keep_support: bool) -> SetBatch:
    size = centers.shape[1]
    expected = (
        "shape must be a Ball class, such as L1Ball, or a function of (center, radius) that gives a set"
    )
    if not callable(shape) or shape is Box:
        raise InputError(
            f"{expected}. For boxes, use from_intervals" if shape is Box else f"{expected}, not {shape!r}"
        )
    check_dense(len(radii) * size, "sets that are made one by one")
    members = []
    for center, radius in zip(centers.toarray(), radii.tolist(), strict=True):
        member = shape(center, radius)
        if not isinstance(member, ConvexSet) or member.size != size:
            raise InputError(f"{expected} on {size} states, but it gave {member!r}")
        members.append(member.restrict(center > 0) if keep_support else member)
    return stack_sets(members, size)
