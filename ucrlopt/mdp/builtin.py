"""The built-in models, which `load` builds from a spec such as ``"riverswim:6,right=0.3"``.

Each function lists its model's transitions and passes them to `build_model`. Its parameters are the spec's
options, and the first line of its docstring is the description that ``ucrlopt list`` shows. To add a model,
write such a function and enter it in `BUILTIN_MODELS`.
"""

from collections.abc import Callable
from math import comb

import numpy as np
from numpy.typing import ArrayLike

from .._util.errors import InputError
from .._util.validation import check_finite, check_integer
from .checks import MAX_STATES, check_size
from .model import MDP, TransitionGroup, build_model

_DIRECTIONS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
"""The actions of a grid, each with its change of row and of column."""
_GOAL_REWARD = 0.99
_MAX_QUEUE_LINES = 22
"""A queue with more lines has more than `MAX_STATES` states, even if each line holds only one job."""
_MAX_DEMAND = 1000
"""The rarest demand then has the probability 2**-1000, which float64 still holds."""


def riverswim(
    n: int = 6,
    *,
    right: float = 0.4,
    stay: float | None = None,
    left: float = 0.05,
    small: float = 0.005,
    large: float = 1.0,
) -> MDP:
    """A chain with a small reward in its first state, and a large reward in its hard-to-reach last state.

    Swimming left always succeeds. Swimming right may fail.

    Args:
        n: The number of states.
        right: The probability that swimming right moves right.
        stay: The probability that it stays put. By default this is what the other two leave.
        left: The probability that it moves left.
        small: The reward for swimming left in the first state.
        large: The reward for swimming right in the last state.
    """
    n = check_integer(n, "the number of states", least=2, most=MAX_STATES)
    right = check_finite(right, "right", 0, 1)
    left = check_finite(left, "left", 0, 1)
    # The rounding gives the decimal that the user would have typed, such as 0.55 for 1 − 0.4 − 0.05.
    stay = max(0.0, round(1 - right - left, 15)) if stay is None else check_finite(stay, "stay", 0, 1)
    if abs(left + stay + right - 1) > 1e-9:
        raise InputError(f"right, stay and left must sum to 1, not {right:g} + {stay:g} + {left:g}")
    return _river(n, swim_left=[1.0, 0, 0], swim_right=[left, stay, right], small=small, large=large)


def ergodic_riverswim(n: int = 6, *, small: float = 0.05, large: float = 1.0) -> MDP:
    """A RiverSwim in which both actions can fail. Despite its name, it is only unichain.

    It is not ergodic, because always swimming left never leaves the first state. The arguments are those of
    `riverswim`.
    """
    n = check_integer(n, "the number of states", least=2, most=MAX_STATES)
    swim_right = np.tile([0.05, 0.6, 0.35], (n, 1))
    swim_right[0] = [0, 0.4, 0.6]
    swim_right[-1] = [0.4, 0.6, 0]
    return _river(n, swim_left=[0.95, 0.05, 0], swim_right=swim_right, small=small, large=large)


def _river(n: int, *, swim_left: ArrayLike, swim_right: ArrayLike, small: float, large: float) -> MDP:
    """Return a chain of ``n`` states. A move off either end stays put.

    ``swim_left`` and ``swim_right`` give each action's probabilities of moving left, staying and moving
    right. Their shape is (3,), or (n, 3) if the probabilities depend on the state.
    """
    state = np.arange(n)[:, None]
    successor = (state + np.array([-1, 0, 1])).clip(0, n - 1)
    left_reward = check_finite(small, "small") * (state == 0)
    right_reward = check_finite(large, "large") * (state == n - 1)
    groups = [
        TransitionGroup(state, action=0, successor=successor, probability=swim_left, reward=left_reward),
        TransitionGroup(state, action=1, successor=successor, probability=swim_right, reward=right_reward),
    ]
    return build_model((n, 2), groups, pair_rewards=True, actions=("left", "right"))


def three_state(epsilon: float = 0.005) -> MDP:
    """Three states, one of which is entered with probability epsilon. The diameter is about 1/epsilon.

    State 1 is the rare one. An optimal policy goes to state 2 and stays there, for a gain of 2/3.
    """
    rare_then_usual = [check_finite(epsilon, "epsilon", 0, 1), 1 - epsilon]
    groups = [
        TransitionGroup(state=0, action=0, successor=[1, 2], probability=rare_then_usual, reward=0.0),
        TransitionGroup(state=1, action=0, successor=0, probability=1.0, reward=1 / 3),
        TransitionGroup(state=2, action=0, successor=2, probability=1.0, reward=2 / 3),
        TransitionGroup(state=2, action=1, successor=[1, 0], probability=rare_then_usual, reward=2 / 3),
    ]
    return build_model((3, 2), groups, pair_rewards=True, reward_distribution="bernoulli")


def two_room() -> MDP:
    """A slippery grid of 55 cells: two rooms joined by one door."""
    return _grid("""
        S........
        .........
        .........
        ####.####
        .........
        .........
        ........G
    """)


def four_room() -> MDP:
    """A slippery grid of 20 cells in four rooms."""
    return _grid("""
        S....
        ..#..
        .##.#
        .....
        ..#.G
    """)


def _grid(picture: str) -> MDP:
    """Return the grid in a picture, where # is a wall, S is the start and G is the goal.

    The states are the free cells, row by row. A move may slip to either side or fail, and a move into a wall
    stays put. In the goal, every action pays and returns to the start.
    """
    cells = np.pad([list(line) for line in picture.split()], 1, constant_values="#")
    row, column = np.nonzero(cells != "#")
    state = np.arange(len(row))
    state_of_cell = np.zeros(cells.shape, int)
    state_of_cell[row, column] = state
    start = int(state_of_cell[cells == "S"][0])
    is_goal = cells[row, column] == "G"

    groups = []
    for action, (down, right) in enumerate(_DIRECTIONS.values()):
        # The move goes as meant, to one side, to the other side, or nowhere. Swapping the changes of row and
        # of column turns a move through a right angle.
        outcomes = [(down, right, 0.7), (right, down, 0.1), (-right, -down, 0.1), (0, 0, 0.1)]
        for row_change, column_change, probability in outcomes:
            target = row + row_change, column + column_change
            successor = np.where(cells[target] == "#", state, state_of_cell[target])
            groups.append(
                TransitionGroup(state[~is_goal], action, successor[~is_goal], probability, reward=0.0)
            )
        groups.append(TransitionGroup(state[is_goal], action, start, probability=1.0, reward=_GOAL_REWARD))
    shape = len(state), len(_DIRECTIONS)
    return build_model(shape, groups, pair_rewards=True, start=start, actions=list(_DIRECTIONS))


def garnet(states: int, actions: int, successors: int, seed: int = 0) -> MDP:
    """A random model. Each pair has Dirichlet(1) weights on random next states, and a Bernoulli reward.

    The first three arguments are counts, and ``successors`` is the count for each pair.
    """
    n_states = check_integer(states, "states", most=MAX_STATES)
    n_actions = check_integer(actions, "actions")
    n_successors = check_integer(successors, "successors", most=n_states)
    n_pairs = n_states * n_actions
    check_size(n_states, n_actions, n_pairs * n_successors)
    rng = np.random.default_rng(check_integer(seed, "seed", least=0))

    # Drawing with replacement is far faster, and only the rows with a repeat need to be drawn again.
    successor = np.sort(rng.integers(n_states, size=(n_pairs, n_successors)))
    has_repeat = (np.diff(successor) == 0).any(axis=1)
    for pair in np.flatnonzero(has_repeat):
        successor[pair] = rng.choice(n_states, n_successors, replace=False)
    probability = rng.dirichlet(np.ones(n_successors), n_pairs)
    reward = rng.random((n_pairs, 1))

    state, action = np.divmod(np.arange(n_pairs)[:, None], n_actions)
    group = TransitionGroup(state, action, successor, probability, reward)
    return build_model((n_states, n_actions), [group], pair_rewards=True, reward_distribution="bernoulli")


def queue(
    n: int = 10, lines: int = 1, *, arrival: float = 0.5, payment: float = 1.0, holding: float = 0.02
) -> MDP:
    """Admission control. Each job is rejected or sent to a line, which has room for n − 1 jobs.

    In each step either a job arrives, or a line is chosen at random and serves one of its jobs. The action
    says what to do if a job arrives.

    Args:
        n: The number of lengths that a line can have.
        lines: The number of lines.
        arrival: The probability that a job arrives.
        payment: The reward for admitting a job.
        holding: The cost of each waiting job in each step.
    """
    n = check_integer(n, "n", least=2, most=MAX_STATES)
    lines = check_integer(lines, "lines", most=_MAX_QUEUE_LINES)
    arrival = check_finite(arrival, "arrival", 0, 1)
    payment = check_finite(payment, "payment")
    n_states, n_actions = n**lines, lines + 1
    check_size(n_states, n_actions, n_states * n_actions**2)

    # A state's digits in base n are the lengths of the lines, so a job in line i adds stride[i] to it.
    state = np.arange(n_states)[:, None]
    stride = n ** np.arange(lines)[::-1]
    lengths = state // stride % n
    after_service = state - stride * (lengths > 0)
    service = (1 - arrival) / lines
    cost = check_finite(holding, "holding") * lengths.sum(axis=1, keepdims=True)
    reward = 0 - cost  # Unlike a negation, this gives 0 and not −0 for an empty queue.

    groups = [
        TransitionGroup(state, action=0, successor=state, probability=arrival, reward=reward),
        TransitionGroup(state, action=0, successor=after_service, probability=service, reward=reward),
    ]
    for line in range(lines):
        has_room = lengths[:, line] < n - 1
        source, action = state[has_room], line + 1
        groups += [
            TransitionGroup(source, action, source + stride[line], arrival, reward=payment - cost[has_room]),
            TransitionGroup(source, action, after_service[has_room], service, reward=reward[has_room]),
        ]
    admissions = ["admit"] if lines == 1 else [f"admit to {line + 1}" for line in range(lines)]
    return build_model((n_states, n_actions), groups, pair_rewards=False, actions=["reject", *admissions])


def inventory(
    n: int = 4,
    *,
    demand: int = 2,
    largest: int | None = None,
    price: float = 8.0,
    cost: float = 2.0,
    fee: float = 4.0,
    holding: float = 1.0,
) -> MDP:
    """Inventory control with 0 to n − 1 items in stock and binomial demand. Unmet demand is lost.

    The state is the number of items in stock, and the action is the number to order.

    Args:
        n: The number of stock levels.
        demand: The greatest demand. The demand is Binomial(``demand``, 1/2).
        largest: The largest order. By default it is n − 1.
        price: The reward for each item sold.
        cost: The cost of each item ordered.
        fee: The fixed cost of placing an order.
        holding: The cost of each item on the shelf once the order has arrived.
    """
    n = check_integer(n, "n", least=2, most=MAX_STATES)
    demand = check_integer(demand, "demand", most=_MAX_DEMAND)
    largest = n - 1 if largest is None else check_integer(largest, "largest", most=n - 1)
    n_actions = largest + 1
    check_size(n, n_actions, n * n_actions * (demand + 1))

    # The arrays have a row for each order that fits on the shelf, and a column for each demand.
    fits = np.add.outer(np.arange(n), np.arange(n_actions)) < n
    stock, order = (index[:, None] for index in np.nonzero(fits))
    shelf = stock + order
    sold = np.minimum(shelf, np.arange(demand + 1))
    probability = [comb(demand, wanted) / 2**demand for wanted in range(demand + 1)]
    order_cost = check_finite(fee, "fee") * (order > 0) + check_finite(cost, "cost") * order
    profit = check_finite(price, "price") * sold - check_finite(holding, "holding") * shelf - order_cost
    group = TransitionGroup(
        state=stock, action=order, successor=shelf - sold, probability=probability, reward=profit
    )
    return build_model((n, n_actions), [group], pair_rewards=False)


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
