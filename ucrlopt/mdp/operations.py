"""Built-in models from operations research, with costs and few successors."""

from math import comb

import numpy as np

from .._util.validation import check_finite, check_integer
from .checks import MAX_STATES, check_size
from .model import MDP, from_moves


def queue(
    n: int = 10, lines: int = 1, *, arrival: float = 0.5, payment: float = 1.0, holding: float = 0.02
) -> MDP:
    """Admission control: reject each job, or send it to one of some lines that hold 0 to n − 1 jobs."""
    n = check_integer(n, "n", least=2, most=MAX_STATES)
    lines = check_integer(lines, "lines", most=22)
    arrival = check_finite(arrival, "arrival", 0, 1)
    payment = check_finite(payment, "payment")
    n_states = n**lines
    n_actions = lines + 1
    check_size(n_states, n_actions, n_states * n_actions**2)
    state = np.arange(n_states)
    stride = n ** np.arange(lines)[::-1]
    jobs = state[:, None] // stride % n
    cost = check_finite(holding, "holding") * jobs.sum(axis=1)
    served = state[:, None] - stride * (jobs > 0)
    service = (1 - arrival) / lines
    moves = [(state, 0, state, arrival, 0 - cost), (state[:, None], 0, served, service, 0 - cost[:, None])]
    for line in range(lines):
        room = np.flatnonzero(jobs[:, line] < n - 1)
        moves.append((room, line + 1, room + stride[line], arrival, payment - cost[room]))
        moves.append((room[:, None], line + 1, served[room], service, 0 - cost[room, None]))
    admissions = ["admit"] if lines == 1 else [f"admit to {line + 1}" for line in range(lines)]
    return from_moves((n_states, n_actions), moves, pair_rewards=False, actions=["reject", *admissions])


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
    """A shop with 0 to n − 1 items orders more, then meets a binomial demand. Unmet demand is lost."""
    n = check_integer(n, "n", least=2, most=MAX_STATES)
    demand = check_integer(demand, "demand", most=1000)
    largest = n - 1 if largest is None else check_integer(largest, "largest", most=n - 1)
    check_size(n, largest + 1, n * (largest + 1) * (demand + 1))
    stock, order = np.nonzero(np.add.outer(np.arange(n), np.arange(largest + 1)) < n)
    shelf = (stock + order)[:, None]
    sold = np.minimum(shelf, np.arange(demand + 1))
    chances = [comb(demand, wanted) / 2**demand for wanted in range(demand + 1)]
    bill = check_finite(fee, "fee") * (order > 0) + check_finite(cost, "cost") * order
    profit = check_finite(price, "price") * sold - check_finite(holding, "holding") * shelf - bill[:, None]
    moves = [(stock[:, None], order[:, None], shelf - sold, chances, profit)]
    return from_moves((n, largest + 1), moves, pair_rewards=False)
