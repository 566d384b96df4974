"""Gauss-Seidel value iteration for a policy that maximises against intervals that minimise.

Against fixed rows, a policy soon learns to exploit them. Here each row answers the latest values, so values
that start below the solution rise to it. Few rows change from one sweep to the next. So each is stored in
order of its last objective, and is filled again only if that order no longer holds. Nothing here is trusted.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import inline, jit_no_alloc, unsigned
from ...mdp.layouts import join_ranges
from ...sets.shapes.box_kernels import LOWER, UPPER
from .fixed_rows import SWEEPS_PER_IMPROVEMENT, store_value
from .game import STOPS, StoppingGame


class IntervalProblem(NamedTuple):
    """A game of boxes, whose states are numbered as nodes in the order in which they are swept.

    Attributes:
        indptr: (S·A + 1,) offsets of the entries of each node's pairs. A pair that is not playable has none.
        targets: The node that each entry leads to.
        rewards: Its reward.
        lower: The lower end of its probability.
        widths: The width of its interval.
        masses: Its probability in the last row.
        stop_values: What each node gets by stopping, or −∞.
    """

    indptr: Ints
    targets: Ints
    rewards: Floats
    lower: Floats
    widths: Floats
    masses: Floats
    stop_values: Floats


def build_interval_problem(game: StoppingGame, node: Ints, stop_values: Floats) -> IntervalProblem:
    """Return a game of boxes with a deterministic policy, given a node of its own for each state."""
    successors = game.sets.successors
    ends, n_actions = successors.box_ends, successors.n_actions
    assert ends is not None
    pairs = (node.argsort()[:, None] * n_actions + np.arange(n_actions)).ravel()
    lengths = (np.diff(successors.indptr) * game.playable)[pairs]
    indptr, entries = join_ranges(successors.indptr[pairs], lengths)
    lower = ends[LOWER][entries]
    problem = IntervalProblem(
        indptr=indptr,
        targets=node[successors.states[entries]].astype(np.uint32),
        rewards=game.sets.rewards.listed[entries],
        lower=lower,
        widths=ends[UPPER][entries] - lower,
        masses=np.empty(len(entries)),
        stop_values=stop_values,
    )
    _fill_all_rows(problem)
    return problem


@jit_no_alloc
def sweep_intervals(
    problem: IntervalProblem,
    discount: float,
    actions: Ints,
    values: Floats,
    precision: float,
    least_scale: float,
    max_sweeps: int,
) -> tuple[int, float]:
    """Do what `gauss_seidel` does, with the action of each node, or `STOPS`, in place of its option."""
    n_actions = (len(problem.indptr) - 1) // len(values)
    greatest_change = np.inf
    for sweep in range(1, max_sweeps + 1):
        compares = sweep % SWEEPS_PER_IMPROVEMENT == 1 or sweep == max_sweeps or greatest_change <= precision
        greatest_change = 0.0
        for node in range(len(values)):
            current, first_pair = actions[node], node * n_actions
            value = problem.stop_values[node]
            if current != STOPS:
                value = _least_value(problem, first_pair + current, node, discount, values, -np.inf)
            if compares:
                threshold = value + precision * max(abs(value), least_scale)
                if problem.stop_values[node] > threshold:
                    actions[node] = STOPS
                    threshold = value = problem.stop_values[node]
                for action in range(n_actions):
                    pair = first_pair + action
                    if action != current and problem.indptr[pair] < problem.indptr[pair + 1]:
                        other_value = _least_value(problem, pair, node, discount, values, threshold)
                        if other_value > threshold:
                            actions[node] = action
                            threshold = value = other_value
            greatest_change = store_value(values, node, value, least_scale, greatest_change)
        if compares and greatest_change <= precision:
            return sweep, greatest_change
    return max_sweeps, greatest_change


@inline
def _least_value(
    problem: IntervalProblem, pair: int, node: int, discount: float, values: Floats, threshold: float
) -> float:
    """Return a pair's least Q-value, or that of its last row if even that is not above the threshold."""
    start, end = unsigned(problem.indptr[unsigned(pair)]), unsigned(problem.indptr[unsigned(pair + 1)])
    while True:
        total, previous, is_sorted = 0.0, -np.inf, True
        for entry in range(start, end):
            target = problem.targets[entry]
            term = problem.rewards[entry] + values[target]
            is_sorted &= previous <= term
            previous = term
            # As in a `NodeProblem`, only a step that leaves the node is discounted.
            total += problem.masses[entry] * (term if target == node else discount * term)
        if is_sorted or not total > threshold:
            return total
        _sort_row(problem, start, end, values)
        _fill_row(problem, start, end)


@jit_no_alloc
def _sort_row(problem: IntervalProblem, start: int, end: int, values: Floats) -> None:
    """Put a row's entries in ascending order of reward plus value, by insertion."""
    _, targets, rewards, lower, widths, _, _ = problem
    for first_unsorted in range(start + unsigned(1), end):
        entry = first_unsorted
        while entry > start:
            before = entry - unsigned(1)
            if rewards[before] + values[targets[before]] <= rewards[entry] + values[targets[entry]]:
                break
            targets[before], targets[entry] = targets[entry], targets[before]
            rewards[before], rewards[entry] = rewards[entry], rewards[before]
            lower[before], lower[entry] = lower[entry], lower[before]
            widths[before], widths[entry] = widths[entry], widths[before]
            entry = before


@jit_no_alloc
def _fill_row(problem: IntervalProblem, start: int, end: int) -> None:
    """Raise a row's entries from their lower ends in order, until the mass is 1."""
    remaining = 1.0
    for entry in range(start, end):
        remaining -= problem.lower[entry]
    for entry in range(start, end):
        problem.masses[entry] = problem.lower[entry] + min(max(remaining, 0.0), problem.widths[entry])
        remaining -= problem.widths[entry]


@jit_no_alloc
def _fill_all_rows(problem: IntervalProblem) -> None:
    for pair in range(len(problem.indptr) - 1):
        _fill_row(problem, unsigned(problem.indptr[pair]), unsigned(problem.indptr[pair + 1]))
