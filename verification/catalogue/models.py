"""Markov chains and MDPs, with rewards in [0, 1].

K and L are stochastic matrices, and ε is the largest total variation between a row of K and that row of L.
τ(K) is the largest between two rows of K. v_K = (I − γK)⁻¹r is the discounted value, and π_K is the
stationary law.
"""

import math
from typing import Any

import numpy as np

import ucrlopt as uo

from ..claims.arrays import Vector
from ..claims.chains import mixing_time, stationary
from ..claims.divergences import total_variation
from ..claims.functions import span, sqrt, variance
from ..core.inputs import Array
from .entry import Chain, entry

_REWARDED = {"r": Vector(0, 1), "gamma": (0, 0.999), "H": range(1, 13)}
_ELIMINATING = 4000  # Fewer evaluations for the claims that solve a chain at each.


def _distance(K: Array, L: Array) -> Any:
    """ε."""
    return abs(K - L).sum(axis=-1).max() / 2


def _contraction(K: Array) -> Any:
    """τ(K)."""
    return _distance(K[:, None], K)


def _communicates(mdp: "uo.MDP") -> bool:
    moves = mdp.transitions.toarray().reshape(mdp.n_states, -1, mdp.n_states).any(axis=1)
    return bool(np.linalg.matrix_power(moves + np.eye(mdp.n_states), mdp.n_states).all())


def _value(K: Array, r: Array, gamma: float) -> Array:
    return np.linalg.solve(np.eye(len(K)) - gamma * K, r)


@entry("max |v_K − v_L| ≤ γε/(1 − γ)²", bold=0.98, over=_REWARDED)
def simulation_lemma(K: Array, L: Array, r: Array, gamma: float, *, c: float = 1) -> Chain:
    error = abs(_value(K, r, gamma) - _value(L, r, gamma)).max()
    return error, c * gamma * _distance(K, L) / (1 - gamma) ** 2


@entry(
    "max |v_K − v_L| ≤ 1/(1 − γ) − 1/(1 − γ + γε)",
    bold=0.98,
    over=_REWARDED,
    source="Lobel and Parr, 2024, arXiv:2406.16249",
)
def simulation_lemma_sharp(K: Array, L: Array, r: Array, gamma: float, *, c: float = 1) -> Chain:
    error = abs(_value(K, r, gamma) - _value(L, r, gamma)).max()
    leak = c * gamma * _distance(K, L)
    return error, leak / ((1 - gamma) * (1 - gamma + leak))


@entry("The values of H steps under K and L differ by at most ε H(H − 1)/2", bold=2.04, over=_REWARDED)
def simulation_lemma_finite(K: Array, L: Array, r: Array, H: int, *, c: float = 2) -> Chain:
    first = second = r
    for _ in range(H - 1):
        first, second = r + K.dot(first), r + L.dot(second)
    return abs(first - second).max(), _distance(K, L) * H * (H - 1) / c


@entry("max (I − γK)⁻¹ √V(v_K) ≤ √(2/(1 − γ)³), for the variance V at the next state", over=_REWARDED)
def total_variance(K: Array, r: Array, gamma: float) -> Chain:
    deviations = sqrt(variance(K, _value(K, r, gamma)))
    return _value(K, deviations, gamma).max(), math.sqrt(2 / (1 - gamma) ** 3)


@entry("TV(PK, QK) ≤ τ(K) TV(P, Q)", bold=0.98)
def dobrushin(P: Array, Q: Array, K: Array, *, c: float = 1) -> Chain:
    return abs((P - Q).dot(K)).sum() / 2, c * _contraction(K) * total_variation(P, Q)


@entry(
    "TV(π_K, π_L) ≤ ε/(1 − τ(K))",
    bold=0.98,
    assume=lambda K, L: max(_contraction(K), _contraction(L)) < 1 - 1e-9,
    evaluations=_ELIMINATING,
)
def stationary_perturbation(K: Array, L: Array, *, c: float = 1) -> Chain:
    return total_variation(stationary(K), stationary(L)), c * _distance(K, L) / (1 - _contraction(K))


@entry(
    "The mixing time of K is at most 1 + log 4/(1 − τ(K))",
    bold=3.89,
    assume=lambda K: _contraction(K) < 1 - 1e-6,
    evaluations=_ELIMINATING,
)
def mixing_by_contraction(K: Array, *, c: float = 4) -> Chain:
    return mixing_time(K), 1 + math.log(c) / (1 - _contraction(K))


@entry("sp(v_K) ≤ sp(r)/(1 − γ τ(K))", bold=0.98, over=_REWARDED)
def span_by_contraction(K: Array, r: Array, gamma: float, *, c: float = 1) -> Chain:
    return span(_value(K, r - r.min(), gamma)), c * span(r) / (1 - gamma * _contraction(K))


@entry("sp(h) ≤ D, for the optimal bias h and the diameter D", bold=0.98)
def span_diameter(mdp: "uo.MDP", *, c: float = 1) -> Chain:
    return uo.solve(mdp).bias_span, c * uo.diameter(mdp)


@entry("V(s,a) ≤ D², for the variance V of h at the next state")
def variance_diameter(mdp: "uo.MDP") -> Chain:
    return uo.solve(mdp).variances.max(), uo.diameter(mdp) ** 2


@entry(
    "Two communicating MDPs' gains differ by at most max |r − r′| + ε sp(h), for either's bias h",
    bold=0.98,
    assume=lambda mdp, other: _communicates(mdp) and _communicates(other),
    evaluations=300,
)
def gain_perturbation(mdp: "uo.MDP", other: "uo.MDP", *, c: float = 1) -> Chain:
    solution = uo.solve(mdp)
    distance = _distance(mdp.transitions.toarray(), other.transitions.toarray())
    bound = abs(mdp.rewards - other.rewards).max() + distance * solution.bias_span
    return abs(solution.gain - uo.solve(other).gain), c * bound
