"""Exact solution of a known model, by multichain policy iteration."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Bools, Floats, Ints, floats
from .._errors import ConvergenceWarning, InputError
from ._chain import Chain
from ._checks import normalisers
from ._graph import components, head_for, moves_of
from ._model import MDP, entry_rows

_NOISE = 1e-13
"""Values that differ by less than this share of their size are tied."""


@dataclass(frozen=True, eq=False)
class Solution:
    """A policy's long-run performance, in the model's reward units. Its arrays are read-only.

    Attributes:
        gain: The long-run mean reward from the model's start.
        gains: The same from each state, g.
        bias: The expected total of reward less gain from each state, h. Its long-run mean is 0.
        policy: An action's index for each state, or the (S, A) probabilities that `evaluate` was given.
        bias_span: max h − min h.
        variances: The (S, A) variance of h at the next state; 0 where unavailable.
        gaps: The (S, A) array g(s) + h(s) − r(s, a) − p(s, a)·h; 0 where unavailable or within rounding of 0.
        residual: The certificate: by how much g and h miss their defining equations, which for `solve` are
            the optimality equations. Where g is constant, the true gain is within this of it.
    """

    gain: float
    gains: Floats = field(repr=False)
    bias: Floats = field(repr=False)
    policy: Any = field(repr=False)
    bias_span: float
    variances: Floats = field(repr=False)
    gaps: Floats = field(repr=False)
    residual: float


def solve(mdp: MDP) -> Solution:
    """The optimal gain from every state, the optimal bias, and a deterministic policy that attains both.

    The model may be periodic or multichain. The method is policy iteration on the first three terms of the
    discounted value's expansion about discount 1: the third breaks ties so that the bias is the largest
    among gain-optimal policies. The result is remembered with the model.
    """
    return mdp._once(_solve)


def evaluate(mdp: MDP, policy: ArrayLike) -> Solution:
    """The gain and bias of a policy: an action's index for each state, or (S, A) probabilities."""
    given, shape = floats(policy, "policy"), mdp.available.shape
    stored: Any
    if given.shape == shape[:1]:
        if (bad := ~np.isin(given, np.arange(mdp.n_actions))).any():
            state, last = mdp.states[bad.argmax()], mdp.n_actions - 1
            raise InputError(
                f"policy plays {given[bad][0]:g} in state {state!r}, but actions are 0 to {last}"
            )
        stored = given.astype(np.intp)
        weights = _one_hot(mdp, stored)
    elif given.shape == shape:
        totals = normalisers(given.sum(axis=1), mdp.n_actions)
        if (bad := np.isnan(totals) | (given < 0).any(axis=1)).any():
            raise InputError(f"policy is not a distribution in state {mdp.states[bad.argmax()]!r}")
        stored = weights = given / totals[:, None]
    else:
        raise InputError(f"policy must have shape {shape[:1]} or {shape}, not {given.shape}")
    if (bad := (weights > 0) & ~mdp.available).any():
        raise InputError(f"policy plays {mdp._pair(bad.argmax())}, which is unavailable")
    _, gains, bias = _values(mdp, weights)
    return _solution(mdp, stored, weights, gains, bias, optimal=False)


def _one_hot(mdp: MDP, policy: Ints) -> Floats:
    return (policy[:, None] == np.arange(mdp.n_actions)).astype(np.float64)


def _values(mdp: MDP, weights: Floats) -> tuple[Chain, Floats, Floats]:
    """A policy's chain, gains and bias."""
    moves = moves_of(mdp)
    probability = moves.probability * weights.ravel()[moves.pair]
    chain = Chain(moves._replace(probability=probability).where(probability > 0))
    rewards = (weights * mdp.rewards).sum(axis=1)
    gains = chain.gains(rewards)
    return chain, gains, chain.bias(rewards - gains)


def _solve(mdp: MDP) -> Solution:
    rewards = np.where(mdp.available, mdp.rewards, -np.inf)
    scale = np.abs(mdp.rewards).max()
    region, closed = components(moves_of(mdp))
    policy = _regroup(mdp, rewards.argmax(axis=1), region, closed, rewards.max(axis=1), _NOISE * scale)
    seen: set[int] = set()
    with np.errstate(all="ignore"):  # Whatever overflows shows in the residual.
        while True:
            seen.add(hash(policy.tobytes()))
            weights = _one_hot(mdp, policy)
            chain, gains, bias = _values(mdp, weights)
            improved = _improve(mdp, policy, chain, gains, bias)
            if hash(improved.tobytes()) in seen:  # No change, or rounding makes tied policies take turns.
                return _solution(mdp, policy, weights, gains, bias, optimal=True)
            policy = improved


def _regroup(mdp: MDP, policy: Ints, region: Ints, closed: Bools, worth: Floats, noise: float) -> Ints:
    best = np.full(mdp.n_states, -np.inf)
    np.maximum.at(best, region, worth)
    goals = np.flatnonzero(closed & (worth >= best[region] - noise))
    return head_for(moves_of(mdp), goals, np.arange(mdp.n_states) * mdp.n_actions + policy) % mdp.n_actions


def _drift(mdp: MDP, values: Floats, floor: float) -> tuple[Floats, Floats]:
    """p(s, a)·v − v(s) for every pair, and how much of that may be rounding in values of size |v| + floor."""
    moves, shape = moves_of(mdp), mdp.available.shape
    here, there = values[moves.source], values[moves.target]
    noise = _NOISE * (np.abs(here) + np.abs(there) + floor) * (here != there)
    drift, error = (
        np.bincount(moves.pair, moves.probability * x, mdp.rewards.size) for x in (there - here, noise)
    )
    return drift.reshape(shape), error.reshape(shape)


def _improve(mdp: MDP, policy: Ints, chain: Chain, gains: Floats, bias: Floats) -> Ints:
    """A policy that is better at the first of the three terms at which one is, or else the same policy."""
    scale, states = float(np.abs(mdp.rewards).max()), np.arange(mdp.n_states)
    tied = mdp.available
    for term in range(3):
        if term == 0:
            score, noise = _drift(mdp, gains, scale)
        elif term == 1:
            score, noise = _drift(mdp, bias, scale)
            score, noise = score + mdp.rewards, noise + _NOISE * scale
        else:
            score, noise = _drift(mdp, chain.bias(-bias), scale)
        advantage = score - score[states, policy][:, None]
        noise = noise + noise[states, policy][:, None]
        better = tied & (advantage > noise)
        if better.any():
            return np.where(better.any(axis=1), np.where(better, advantage, -np.inf).argmax(axis=1), policy)
        tied = tied & (advantage >= -noise)
        if tied.sum() == mdp.n_states:
            break
    return policy


def _solution(
    mdp: MDP, policy: Any, weights: Floats, gains: Floats, bias: Floats, *, optimal: bool
) -> Solution:
    """The result, with its residual computed afresh from the model's own rows."""
    scale = float(np.abs(mdp.rewards).max())
    rise, rise_noise = _drift(mdp, gains, scale)
    drift, noise = _drift(mdp, bias, scale)
    gaps = (gains[:, None] - mdp.rewards - drift) * mdp.available
    misses = [np.abs((weights * x).sum(axis=1)).max() for x in (rise, gaps)]
    if optimal:
        misses += [rise.max(), -gaps[rise >= -rise_noise].min(initial=0)]
    residual = float(np.max(misses))
    if not residual <= 1e-6 * scale:
        message = f"{mdp.name!r} mixes too slowly for float64: its solution's residual is {residual:.3g}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    gaps[np.abs(gaps) <= noise + _NOISE * scale] = 0
    rows = entry_rows(mdp.transitions)
    deviation = bias[mdp.transitions.indices] - bias[rows // mdp.n_actions] - drift.ravel()[rows]
    variances = np.bincount(rows, mdp.transitions.data * deviation**2, gaps.size).reshape(gaps.shape)
    for array in (gains, bias, policy, variances, gaps):
        array.flags.writeable = False
    first = gains[mdp.start.argmax()]
    gain = float(first + mdp.start @ (gains - first))
    return Solution(gain, gains, bias, policy, float(np.ptp(bias)), variances, gaps, residual)
