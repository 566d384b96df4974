"""The built-in models. A function's first docstring line is what ``ucrlopt list`` shows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._util.errors import InputError
from .._util.validation import check_finite, check_integer
from .checks import MAX_STATES, check_size
from .model import MDP, from_moves
from .operations import inventory, queue


def _river(n: int, drift: Any, swim: Any, small: float, large: float) -> MDP:
    """A chain on which two actions move (left, nowhere, right) with the probabilities in their rows."""
    state = np.arange(n)[:, None]
    landing = (state + np.array([-1, 0, 1])).clip(0, n - 1)
    moves = [
        (state, 0, landing, drift, check_finite(small, "small") * (state == 0)),
        (state, 1, landing, swim, check_finite(large, "large") * (state == n - 1)),
    ]
    return from_moves((n, 2), moves, pair_rewards=True, actions=("left", "right"))


def riverswim(
    n: int = 6,
    *,
    right: float = 0.4,
    stay: float | None = None,
    left: float = 0.05,
    small: float = 0.005,
    large: float = 1.0,
) -> MDP:
    """A chain with a small reward at its start, and a large one at its far end, against the current."""
    n = check_integer(n, "the number of states", least=2, most=MAX_STATES)
    right, left = check_finite(right, "right", 0, 1), check_finite(left, "left", 0, 1)
    stay = max(0.0, round(1 - right - left, 15)) if stay is None else check_finite(stay, "stay", 0, 1)
    if abs(left + stay + right - 1) > 1e-9:
        raise InputError(f"right, stay and left must sum to 1, not {right:g} + {stay:g} + {left:g}")
    return _river(n, [1.0, 0, 0], [left, stay, right], small, large)


def ergodic_riverswim(n: int = 6, *, small: float = 0.05, large: float = 1.0) -> MDP:
    """A RiverSwim in which both actions can fail. Despite its name, it is only unichain."""
    n = check_integer(n, "the number of states", least=2, most=MAX_STATES)
    swim = np.tile([0.05, 0.6, 0.35], (n, 1))
    swim[0], swim[-1] = [0, 0.4, 0.6], [0.4, 0.6, 0]
    return _river(n, [0.95, 0.05, 0], swim, small, large)


def three_state(epsilon: float = 0.005) -> MDP:
    """Three states, one of them entered with probability epsilon: the diameter is about 1/epsilon."""
    chances = [check_finite(epsilon, "epsilon", 0, 1), 1 - epsilon]
    moves = [
        (0, 0, [1, 2], chances, 0.0),
        (1, 0, 0, 1.0, 1 / 3),
        (2, 0, 2, 1.0, 2 / 3),
        (2, 1, [1, 0], chances, 2 / 3),
    ]
    return from_moves((3, 2), moves, pair_rewards=True, reward_distribution="bernoulli")


def _grid(picture: str) -> MDP:
    """A slippery grid whose states are the free cells, row by row. The goal G pays and returns to S."""
    cells = np.pad([list(row) for row in picture.split()], 1, constant_values="#")
    y, x = np.nonzero(cells != "#")
    state = np.arange(len(y))
    index = np.zeros(cells.shape, int)
    index[y, x] = state
    start, goal = int(index[cells == "S"][0]), cells[y, x] == "G"
    headings = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
    moves = []
    for action, (dy, dx) in enumerate(headings.values()):
        for down, across, chance in [(dy, dx, 0.7), (dx, dy, 0.1), (-dx, -dy, 0.1), (0, 0, 0.1)]:
            landing = np.where(cells[y + down, x + across] == "#", state, index[y + down, x + across])
            moves.append((state[~goal], action, landing[~goal], chance, 0.0))
        moves.append((state[goal], action, start, 1.0, 0.99))
    return from_moves((len(state), 4), moves, pair_rewards=True, start=start, actions=headings)


def two_room() -> MDP:
    """A slippery grid of 55 cells: two rooms joined by one door."""
    return _grid("S........ ......... ......... ####.#### ......... ......... ........G")


def four_room() -> MDP:
    """A slippery grid of 20 cells in four rooms."""
    return _grid("S.... ..#.. .##.# ..... ..#.G")


def garnet(states: int, actions: int, successors: int, seed: int = 0) -> MDP:
    """A random model: each pair has Dirichlet(1) weights on random successors, and a Bernoulli reward."""
    states, actions = check_integer(states, "states", most=MAX_STATES), check_integer(actions, "actions")
    successors = check_integer(successors, "successors", most=states)
    check_size(states, actions, states * actions * successors)
    rng = np.random.default_rng(check_integer(seed, "seed", least=0))
    pair = np.arange(states * actions)[:, None]
    landing = np.sort(rng.integers(states, size=(len(pair), successors)))
    # Drawing with replacement is far faster, and only the rows with a repeat need drawing again.
    for row in np.flatnonzero((np.diff(landing) == 0).any(axis=1)):
        landing[row] = rng.choice(states, successors, replace=False)
    weights, means = rng.dirichlet(np.ones(successors), len(pair)), rng.random(pair.shape)
    moves = [(pair // actions, pair % actions, landing, weights, means)]
    return from_moves((states, actions), moves, pair_rewards=True, reward_distribution="bernoulli")


BUILTIN_MODELS: dict[str, Callable[..., MDP]] = {
    "riverswim": riverswim,
    "ergodic-riverswim": ergodic_riverswim,
    "three-state": three_state,
    "two-room": two_room,
    "four-room": four_room,
    "garnet": garnet,
    "queue": queue,
    "inventory": inventory,
}
