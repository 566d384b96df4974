"""The plain stopping problem that remains once every row is fixed, and its approximate solution.

The problem is on nodes, which are numbered in the order in which they are swept. A transition within a node
is eliminated, by conditioning on leaving. So a state that stays put for 10¹² steps costs no more than any
other.

It is solved by Gauss-Seidel value iteration, and by linear solves where that is slow. Nothing here is
trusted.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import inline, jit, jit_no_alloc, unsigned
from ..._util.linalg import AccurateSolver, elimination_width
from ...mdp.layouts import join_ranges
from ..bellman import LARGEST_REWARD
from .game import STOPS, StoppingGame
from .rows import Rows

_NEGLIGIBLE_VALUE = 1e-300
"""Smaller values are set to 0, because arithmetic on subnormal floats is slow."""
_LEAK = 4e-15
"""The chance to stop that a linear solve adds to each step, so that its matrix is never singular."""
_MAX_REFINEMENTS = 20
"""The most solves with one factorisation. Each may gain 15 digits, and values may span 300."""
SWEEPS_PER_IMPROVEMENT = 3
"""Only one sweep in this many compares the choices. The others follow those that are selected."""


class NodeProblem(NamedTuple):
    """The equation v = max(stop value, best over the options of [constant + probabilities · v]).

    An *option* is a choice of one of the node's states.

    Attributes:
        option_indptr: (nodes + 1,) offsets of each node's options.
        choices: The flat index of the choice of each option.
        constants: The constant of each option.
        entry_indptr: (options + 1,) offsets of each option's entries.
        targets: The node that each entry leads to.
        probabilities: The discounted probability of each entry.
        stop_values: What each node gets by stopping, or −∞.
    """

    option_indptr: Ints
    choices: Ints
    constants: Floats
    entry_indptr: Ints
    targets: Ints
    probabilities: Floats
    stop_values: Floats

    def closed_classes(self, selected: Ints) -> Ints:
        """Return a number for the closed class of each node under the ``selected`` options, or else −1."""
        chain = self._chain(selected)
        chain.sum_duplicates()
        n_classes, component = csgraph.connected_components(chain, connection="strong")
        sources = component.repeat(np.diff(chain.indptr))
        is_closed = np.ones(n_classes, bool)
        is_closed[sources[sources != component[chain.indices]]] = False
        is_closed[component[selected == STOPS]] = False
        return np.where(is_closed[component], component, -1)

    def evaluate(self, selected: Ints, values: Floats, precision: float, least_scale: float) -> bool:
        """Solve for the ``values`` of the selected options in place, and return whether that succeeded."""
        chain = self._chain(selected)
        size, stops = len(selected), selected == STOPS
        right = np.where(stops, self.stop_values, np.append(self.constants, 0.0)[selected])
        sources = np.arange(size).repeat(np.diff(chain.indptr))
        width = elimination_width(sources, chain.indices, size)
        entries = sources, chain.indices, chain.data * (1 - _LEAK) / np.maximum(chain.sum(axis=1), 1)[sources]
        solver = AccurateSolver(entries, size, np.flatnonzero(stops), width)
        previous_error = np.inf
        for _ in range(_MAX_REFINEMENTS):
            residual = right + chain @ values - values
            # The rounding errors of the large values must not be solved for, or they would hide small ones.
            residual[np.abs(residual) <= precision / 2 * np.maximum(np.abs(values), least_scale)] = 0.0
            error = np.abs(residual).max()
            if not 0 < error < previous_error / 2:
                return bool(error == 0)
            previous_error = error
            values += np.nan_to_num(solver.solve(residual)).clip(-LARGEST_REWARD, LARGEST_REWARD)
        return True

    def _chain(self, selected: Ints) -> sparse.csr_array:
        """Return the matrix of the selected options, with an empty row for a node that stops."""
        starts = self.entry_indptr[selected]
        lengths = np.where(selected == STOPS, 0, self.entry_indptr[selected + 1] - starts)
        indptr, entries = join_ranges(starts, lengths)
        targets = self.targets[entries].astype(np.int32)
        return sparse.csr_array(
            (self.probabilities[entries], targets, indptr.astype(np.int32)), (len(selected),) * 2
        )


def build_node_problem(
    game: StoppingGame,
    rows: Rows,
    choices: Bools,
    node: Ints,
    stop_values: Floats,
    perturbation: Floats,
    discount: float,
) -> NodeProblem:
    """Return the problem with these rows.

    Args:
        game: The game.
        rows: The rows.
        choices: (S, C) mask of the choices to keep.
        node: (S,) node of each state.
        stop_values: What each node gets by stopping.
        perturbation: (2, S, C) What is added to a choice's reward: at every step, and on leaving its node.
        discount: The factor on the value after leaving a node.
    """
    states = np.argsort(node, kind="stable")
    places, own_choices = choices[states].nonzero()
    option_states = states[places]
    flat_choices = option_states * choices.shape[1] + own_choices
    option_indptr = np.concatenate(
        [[0], np.bincount(node[option_states], minlength=len(stop_values)).cumsum()]
    )
    weights = game.players.action_probabilities
    constants, entry_indptr, targets, probabilities = _eliminate_own_nodes(
        rows, weights, game.pairs_per_choice, flat_choices, node, perturbation.reshape(2, -1), discount
    )
    return NodeProblem(
        option_indptr, flat_choices, constants, entry_indptr, targets, probabilities, stop_values
    )


@jit
def _eliminate_own_nodes(
    rows: Rows,
    weights: Floats,
    pairs_per_choice: int,
    choices: Ints,
    node: Ints,
    perturbation: Floats,
    discount: float,
) -> tuple[Floats, Ints, Ints, Floats]:
    """Return the four fields of a `NodeProblem` that start with ``constants``, for these flat choices."""
    n_actions = (len(rows.indptr) - 1) // len(node)
    constants = np.empty(len(choices))
    indptr = np.zeros(len(choices) + 1, np.int64)
    targets = np.empty(len(rows.states) + len(choices), np.uint32)
    probabilities = np.empty(len(targets))
    filled = 0
    for option in range(len(choices)):
        choice = choices[option]
        own_node = node[choice * pairs_per_choice // n_actions]
        reward = leaving = 0.0
        for pair in range(choice * pairs_per_choice, (choice + 1) * pairs_per_choice):
            weight = weights[pair] if len(weights) else 1.0
            for entry in range(unsigned(rows.indptr[pair]), unsigned(rows.indptr[pair + 1])):
                mass = weight * rows.masses[entry]
                reward += mass * rows.rewards[entry]
                target = node[unsigned(rows.states[entry])]
                if mass > 0 and target != own_node:
                    targets[filled] = target
                    probabilities[filled] = mass
                    leaving += mass
                    filled += 1
        if leaving > 0:
            constant = (reward + perturbation[0, choice]) / leaving + perturbation[1, choice]
            constants[option] = min(max(constant, -LARGEST_REWARD), LARGEST_REWARD)
            for entry in range(indptr[option], filled):
                probabilities[entry] = discount * (probabilities[entry] / leaving)
        else:  # The option keeps a loop, so that it shows as a closed class if it is selected.
            constants[option] = reward
            targets[filled] = own_node
            probabilities[filled] = discount
            filled += 1
        indptr[option + 1] = filled
    return constants, indptr, targets, probabilities


@jit_no_alloc
def gauss_seidel(
    problem: NodeProblem,
    sign: float,
    selected: Ints,
    values: Floats,
    precision: float,
    least_scale: float,
    max_sweeps: int,
) -> tuple[int, float]:
    """Sweep until no value changes by more than the relative ``precision``, or ``max_sweeps`` times.

    A node switches its option only for an advantage above that precision. Otherwise a tie could make it
    choose a cycle that never stops.

    Args:
        problem: The problem.
        sign: 1 to take the greatest option, and −1 to take the least.
        selected: The option of each node, or `STOPS`. It is changed in place.
        values: The value of each node. It is changed in place.
        precision: The relative precision.
        least_scale: Smaller values count as being of this size.
        max_sweeps: The most sweeps.

    Returns:
        The number of sweeps, and the greatest relative change in the last, which always compares the options.
    """
    greatest_change = np.inf
    for sweep in range(1, max_sweeps + 1):
        compares = sweep % SWEEPS_PER_IMPROVEMENT == 1 or sweep == max_sweeps or greatest_change <= precision
        greatest_change = 0.0
        for node in range(len(values)):
            current = selected[node]
            value = problem.stop_values[node] if current == STOPS else _option_value(problem, current, values)
            if compares:
                best, best_value = current, value
                if sign > 0 and problem.stop_values[node] > value:
                    best, best_value = STOPS, problem.stop_values[node]
                for option in range(problem.option_indptr[node], problem.option_indptr[node + 1]):
                    if option != current:
                        option_value = _option_value(problem, option, values)
                        if sign * option_value > sign * best_value:
                            best, best_value = option, option_value
                if abs(best_value - value) > precision * max(abs(value), least_scale):
                    selected[node], value = best, best_value
            greatest_change = store_value(values, node, value, least_scale, greatest_change)
        if compares and greatest_change <= precision:
            return sweep, greatest_change
    return max_sweeps, greatest_change


@inline
def store_value(values: Floats, node: int, value: float, least_scale: float, greatest_change: float) -> float:
    """Set a node's value, and return the greatest relative change of the sweep so far."""
    change, scale = abs(value - values[node]), max(abs(value), least_scale)
    values[node] = value if abs(value) > _NEGLIGIBLE_VALUE else 0.0
    return change / scale if change > greatest_change * scale else greatest_change


@inline
def _option_value(problem: NodeProblem, option: int, values: Floats) -> float:
    index = unsigned(option)
    total = problem.constants[index]
    for entry in range(
        unsigned(problem.entry_indptr[index]), unsigned(problem.entry_indptr[index + unsigned(1)])
    ):
        total += problem.probabilities[entry] * values[problem.targets[entry]]
    return total
