"""Models whose scales differ wildly, and their answers in exact fractions, by trying every policy."""

from fractions import Fraction
from itertools import product

import numpy as np

import ucrlopt as uo


def wild_model(seed, *, orders=30, most_states=4, density=0.5):
    """Each probability and reward is either ordinary, or of any size within ``orders`` of magnitude."""
    rng = np.random.default_rng(seed)
    shape = n_states, _ = rng.integers(2, most_states + 1), rng.choice([1, 2, 2, 2])

    def sizes(shape, low, high):
        ordinary = rng.integers(1, 4, shape) if seed % 2 else rng.random(shape)
        return ordinary * 10.0 ** (rng.integers(low, high + 1, shape) * (rng.random(shape) < 0.6))

    rows = sizes((*shape, n_states), -orders, 0) * (rng.random((*shape, n_states)) < density)
    for state, action in np.ndindex(shape):
        rows[state, action, rng.choice([state, rng.integers(n_states)])] = 1
    rewards = sizes(shape, -orders // 2, orders // 2) * rng.choice([-1, 0, 1, 1], shape)
    return uo.MDP(rows / rows.sum(axis=2, keepdims=True), rewards)


def fractions(values):
    return np.frompyfunc(Fraction, 1, 1)(values)


def normalised(values):
    exact = fractions(values)
    return exact / exact.sum(axis=-1, keepdims=True)


def rows_of(mdp):
    return normalised(mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, -1))


def solved(matrix, right):
    """The X with matrix·X = right, by Gauss and Jordan."""
    size = len(matrix)
    table = fractions(np.column_stack([matrix, right]).astype(object))
    for pivot in range(size):
        chosen = pivot + np.flatnonzero(table[pivot:, pivot])[0]
        table[[pivot, chosen]] = table[[chosen, pivot]]
        row = table[pivot] / table[pivot, pivot]
        table -= np.outer(table[:, pivot], row)
        table[pivot] = row
    return table[:, size:]


def paths(rows):
    return np.linalg.matrix_power((rows > 0) | np.eye(len(rows), dtype=bool), len(rows))


def limit(rows):
    """The long-run share of time in each state, from each state."""
    reach, one = paths(rows), np.eye(len(rows), dtype=int).astype(object)
    recurrent = (reach <= reach.T).all(axis=1)
    shares = 0 * one
    for state in np.flatnonzero(recurrent):
        members = np.flatnonzero(reach[state])
        balance = (one - rows)[np.ix_(members, members)].T
        balance[0] = 1
        shares[state, members] = solved(balance, one[0, : len(members)])[:, 0]
    return solved(one - rows * ~recurrent[:, None], shares)


def long_run(rows, rewards):
    """A chain's gains and bias."""
    shares = limit(rows)
    gains = shares @ rewards
    return gains, solved(np.eye(len(rows), dtype=int) - rows + shares, rewards - gains)[:, 0]


def policies(mdp):
    return [
        (np.arange(mdp.n_states), policy) for policy in product(range(mdp.n_actions), repeat=mdp.n_states)
    ]


def optimum(mdp):
    """The best gains, and the best bias of the policies that have them."""
    rows, rewards = rows_of(mdp), fractions(mdp.rewards)
    results = [long_run(rows[played], rewards[played]) for played in policies(mdp)]
    best = np.max([gains for gains, _ in results], axis=0)
    return best, np.max([bias for gains, bias in results if (gains == best).all()], axis=0)


def diameter(mdp):
    rows, longest = rows_of(mdp), 0
    for goal in range(mdp.n_states):
        away = (np.arange(mdp.n_states) != goal).astype(int)
        chains = [rows[played] * away[:, None] for played in policies(mdp) if played[1][goal] == 0]
        arriving = [chain for chain in chains if paths(chain)[:, goal].all()]
        if not arriving:
            return np.inf
        times = [solved(np.eye(len(away), dtype=int) - chain, away) for chain in arriving]
        longest = max(longest, np.min(times, axis=0).max())
    return float(longest)
