"""Models whose probabilities and totals have closed forms."""

import numpy as np
from scipy import sparse

import ucrlopt as uo


def walk(size, right, *, can_wait=False):
    """Both ends absorb. Action 0 steps right with this probability, and else left. Each step costs 1."""
    inner = np.arange(1, size - 1)
    n_actions = 1 + can_wait
    rows = sparse.lil_array((size * n_actions, size))
    rows[inner * n_actions, inner + 1] = right
    rows[inner * n_actions, inner - 1] = 1 - right
    rows[[0, (size - 1) * n_actions], [0, size - 1]] = 1
    if can_wait:
        rows[np.arange(size) * 2 + 1, np.arange(size)] = 1
    return uo.MDP(rows.tocsr(), np.ones((size, n_actions)))


def ruin(size, right):
    """The gambler's probability of reaching the right end from each state."""
    odds = (1 - right) / right
    if odds > 1:
        return (
            odds ** (np.arange(size) - size + 1.0) * (1 - odds ** -np.arange(size)) / (1 - odds ** (1 - size))
        )
    return (1 - odds ** np.arange(size)) / (1 - odds ** (size - 1))


def haddad_monmege(n, left):
    """From the middle state n, a play must take n − 1 more steps outwards in a row, or else it returns."""
    rows = np.zeros((2 * n + 1, 1, 2 * n + 1))
    rows[n, 0, [n - 1, n + 1]] = left, 1 - left
    for distance in range(1, n):
        rows[n - distance, 0, [n - distance - 1, n]] = 0.5
        rows[n + distance, 0, [n + distance + 1, n]] = 0.5
    rows[0, 0, 0] = rows[-1, 0, -1] = 1
    return uo.MDP(rows, np.ones((2 * n + 1, 1)))


def grid(side, least_slip, most_slip):
    """A robot with four moves of cost 1. It slips in each other direction with a probability in a range."""
    n_states = side**2
    row, column = np.divmod(np.arange(n_states)[:, None], side)
    down, right = np.array([[-1, 0, 1, 0], [0, 1, 0, -1]])
    neighbour = (row + down).clip(0, side - 1) * side + (column + right).clip(0, side - 1)
    places = np.arange(4 * n_states).repeat(4), np.tile(neighbour, 4).ravel()

    def end(intended, slip):
        return sparse.csr_array((np.tile(np.where(np.eye(4), intended, slip).ravel(), n_states), places))

    lower, upper = end(1 - 3 * most_slip, least_slip), end(1 - 3 * least_slip, most_slip)
    return uo.PlausibleMDP.from_intervals(lower, upper, np.ones((n_states, 4)))


def one_try(first):
    """State 0 has this set, state 1 is absorbing, and so is any other state. Each step costs 1."""
    absorbing = [[uo.Box(row, row)] for row in np.eye(first.size)[1:]]
    return uo.PlausibleMDP([[first], *absorbing], np.ones((first.size, 1)))


def meets(found, expected, tol=1e-6, slack=1e-12):
    """Whether certified bounds hold the expected values, up to the rounding of those, and are within tol."""
    low, high = found.bounds.T
    size = np.abs(expected)
    holds = (low <= expected + slack * size) & (expected - slack * size <= high)
    return found.certified and found.converged and holds.all() and (high - low <= tol * size).all()
