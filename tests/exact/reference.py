"""Small random models, and answers for them by enumerating policies in 150-digit arithmetic."""

from fractions import Fraction
from itertools import product

import mpmath
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import ucrlopt as uo

mp = mpmath.mp.clone()
mp.dps = 150


@st.composite
def small_models(draw, weights=(0, 0, 0, 1, 1, 3), most_states=4):
    """Sparse rows and few reward levels make ties, periods and several classes common."""
    shape = n_states, _ = draw(st.integers(1, most_states)), draw(st.integers(1, 2))
    rows = draw(arrays(float, (*shape, n_states), elements=st.sampled_from(weights), fill=st.nothing()))
    for state, action in np.ndindex(shape):
        rows[state, action, draw(st.integers(0, n_states - 1))] += 1
    rewards = draw(arrays(float, shape, elements=st.sampled_from([-2, -1, 0, 0, 1]), fill=st.nothing()))
    available = draw(
        arrays(bool, shape, elements=st.sampled_from([True, True, True, False]), fill=st.nothing())
    )
    available[~available.any(axis=1)] = True
    return uo.MDP(rows / rows.sum(axis=2, keepdims=True), rewards, available=available)


def dense(mdp):
    return mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states)


def policies(mdp):
    return product(*map(np.flatnonzero, mdp.available))


def _meant(p):
    """The simple fraction that a float rounds, if any. Taken literally, floats break exact ties in gain."""
    simple = Fraction(p).limit_denominator(10**5)
    return mp.mpf(simple.numerator) / simple.denominator if abs(simple - p) <= 1e-15 * p else mp.mpf(p)


def _discounted(rows, rewards, rate):
    exact = [list(map(_meant, row)) for row in rows.tolist()]
    matrix = mp.matrix([[p / mp.fsum(row) if p else 0 for p in row] for row in exact])
    return np.array(list(mp.lu_solve(mp.eye(len(rows)) - (1 - rate) * matrix, list(rewards))))


def gain_and_bias(chains):
    """Of the best of some (rows, rewards) chains, from the discounted value g/rate + h + O(rate)."""
    rate = mp.mpf(10) ** -50
    near, far = (np.max([_discounted(*chain, r) for chain in chains], axis=0) for r in (rate, 2 * rate))
    return ((near - far) * (2 * rate)).astype(float), (2 * far - near).astype(float)


def optimum(mdp):
    states = np.arange(mdp.n_states)
    return gain_and_bias(
        [(dense(mdp)[states, policy], mdp.rewards[states, policy]) for policy in policies(mdp)]
    )


def diameter(mdp):
    states, longest = np.arange(mdp.n_states), 0
    for goal in states:
        away = (states != goal).astype(float)
        chains = [dense(mdp)[states, policy] * away[:, None] for policy in policies(mdp)]
        longest = max(
            longest, *np.min([_discounted(rows, away, mp.mpf(10) ** -60) for rows in chains], axis=0)
        )
    return float(longest) if longest < 1e50 else np.inf


def assert_same_model(one, other):
    for field in ("states", "actions", "reward_range", "reward_distribution"):
        assert getattr(one, field) == getattr(other, field), field
    for field in ("rewards", "transition_rewards", "available", "start"):
        np.testing.assert_array_equal(getattr(one, field), getattr(other, field), err_msg=field)
    assert (one.transitions != other.transitions).nnz == 0
