"""Markov chains and MDPs, with rewards in [0, 1].

K and L are stochastic matrices, and ε is the largest total variation between a row of K and that row of L.
τ(K) is the largest between two rows of K. v_K = (I − γK)⁻¹r is the discounted value, and π_K is the
stationary law.
"""

import math

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from ..core.vector_variables import Vector
from ..primitives.chains import mixing_time, stationary
from ..primitives.divergences import total_variation
from ..primitives.moments import span, sqrt, variance
from ..primitives.operands import Numeric
from .entry import Chain, entry

# The rewards, the discount and the horizon, which define a value.
_VALUE_RANGES = {"r": Vector(0, 1), "gamma": (0, 0.999), "H": range(1, 13)}
_FEWER_EVALUATIONS = 4000  # For the claims that solve a chain at each evaluation.


def _row_distance(K: Floats, L: Floats) -> Numeric:
    """Return ε, the largest total variation between a row of K and that row of L."""
    return abs(K - L).sum(axis=-1).max() / 2


def _contraction(K: Floats) -> Numeric:
    """Return Dobrushin's coefficient τ(K)."""
    return _row_distance(K[:, None], K)


def _communicates(mdp: "uo.MDP") -> bool:
    """Return whether every state can be reached from every other."""
    moves = mdp.transitions.toarray().reshape(mdp.n_states, -1, mdp.n_states).any(axis=1)
    return bool(np.linalg.matrix_power(moves + np.eye(mdp.n_states), mdp.n_states).all())


def _discounted_value(K: Floats, r: Numeric, gamma: float) -> np.ndarray:
    """Return the discounted value v_K."""
    return np.linalg.solve(np.eye(len(K)) - gamma * K, r)


@entry("max |v_K − v_L| ≤ γε/(1 − γ)²", false_constant=0.98, over=_VALUE_RANGES)
def simulation_lemma(K: Floats, L: Floats, r: Floats, gamma: float, *, c: float = 1) -> Chain:
    error = abs(_discounted_value(K, r, gamma) - _discounted_value(L, r, gamma)).max()
    return error, c * gamma * _row_distance(K, L) / (1 - gamma) ** 2


@entry(
    "max |v_K − v_L| ≤ 1/(1 − γ) − 1/(1 − γ + γε)",
    false_constant=0.98,
    over=_VALUE_RANGES,
    source="Lobel and Parr, 2024, arXiv:2406.16249",
)
def simulation_lemma_sharp(K: Floats, L: Floats, r: Floats, gamma: float, *, c: float = 1) -> Chain:
    error = abs(_discounted_value(K, r, gamma) - _discounted_value(L, r, gamma)).max()
    discounted_error = c * gamma * _row_distance(K, L)
    return error, discounted_error / ((1 - gamma) * (1 - gamma + discounted_error))


@entry(
    "The values of H steps under K and L differ by at most ε H(H − 1)/2",
    false_constant=2.04,
    over=_VALUE_RANGES,
)
def simulation_lemma_finite(K: Floats, L: Floats, r: Floats, H: int, *, c: float = 2) -> Chain:
    first = second = r
    for _ in range(H - 1):
        first, second = r + K.dot(first), r + L.dot(second)
    return abs(first - second).max(), _row_distance(K, L) * H * (H - 1) / c


@entry("max (I − γK)⁻¹ √V(v_K) ≤ √(2/(1 − γ)³), for the variance V at the next state", over=_VALUE_RANGES)
def total_variance(K: Floats, r: Floats, gamma: float) -> Chain:
    standard_deviations = sqrt(variance(K, _discounted_value(K, r, gamma)))
    return _discounted_value(K, standard_deviations, gamma).max(), math.sqrt(2 / (1 - gamma) ** 3)


@entry("TV(PK, QK) ≤ τ(K) TV(P, Q)", false_constant=0.98)
def dobrushin(P: Floats, Q: Floats, K: Floats, *, c: float = 1) -> Chain:
    return abs((P - Q).dot(K)).sum() / 2, c * _contraction(K) * total_variation(P, Q)


@entry(
    "TV(π_K, π_L) ≤ ε/(1 − τ(K))",
    false_constant=0.98,
    assume=lambda K, L: max(_contraction(K), _contraction(L)) < 1 - 1e-9,
    evaluations=_FEWER_EVALUATIONS,
)
def stationary_perturbation(K: Floats, L: Floats, *, c: float = 1) -> Chain:
    return total_variation(stationary(K), stationary(L)), c * _row_distance(K, L) / (1 - _contraction(K))


@entry(
    "The mixing time of K is at most 1 + log 4/(1 − τ(K))",
    false_constant=3.89,
    assume=lambda K: _contraction(K) < 1 - 1e-6,
    evaluations=_FEWER_EVALUATIONS,
)
def mixing_by_contraction(K: Floats, *, c: float = 4) -> Chain:
    return mixing_time(K), 1 + math.log(c) / (1 - _contraction(K))


@entry("sp(v_K) ≤ sp(r)/(1 − γ τ(K))", false_constant=0.98, over=_VALUE_RANGES)
def span_by_contraction(K: Floats, r: Floats, gamma: float, *, c: float = 1) -> Chain:
    return span(_discounted_value(K, r - r.min(), gamma)), c * span(r) / (1 - gamma * _contraction(K))


@entry("sp(h) ≤ D, for the optimal bias h and the diameter D", false_constant=0.98)
def span_diameter(mdp: "uo.MDP", *, c: float = 1) -> Chain:
    return uo.solve(mdp).bias_span, c * uo.diameter(mdp)


@entry("V(s,a) ≤ D², for the variance V of h at the next state")
def variance_diameter(mdp: "uo.MDP") -> Chain:
    return uo.solve(mdp).variances.max(), uo.diameter(mdp) ** 2


@entry(
    "The gains of two communicating MDPs differ by at most max |r − r′| + ε sp(h), for the bias h of either",
    false_constant=0.98,
    assume=lambda mdp, other: _communicates(mdp) and _communicates(other),
    evaluations=300,
)
def gain_perturbation(mdp: "uo.MDP", other: "uo.MDP", *, c: float = 1) -> Chain:
    solution = uo.solve(mdp)
    distance = _row_distance(mdp.transitions.toarray(), other.transitions.toarray())
    bound = abs(mdp.rewards - other.rewards).max() + distance * solution.bias_span
    return abs(solution.gain - uo.solve(other).gain), c * bound
