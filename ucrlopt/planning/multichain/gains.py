"""Bounds on the gain from each state, from the gains of the end components and the choice between them.

`bound_state_gains` takes four steps:

1. Find the maximal end components.
2. Bound the gain of staying in each.
3. Bound each state's gain from below and from above, by ε-perturbed optimal stopping. The bounds are apart by
   about ε times the expected time until a play stops, so ε is lowered until they meet.
4. If they do not meet, the sets may be able to keep a play in a cycle that is no end component of the graph.
   Fix the extreme rows, and repeat on that one model, whose graph shows the cycle.

All bounds here leave out the offset of the problem's rewards.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._util.arrays import Bools, Floats, Ints
from ..bellman import shift_bounds
from ..operator import Operator
from ..sweep import Sweeper, SweepProblem
from .component_gains import EndComponentGains, bound_component_gains
from .end_components import ModelGraph, build_model_graph
from .optimal_stopping import STOPS, StoppingProblem, StoppingSolver

_EPSILON_DECAY = 1e-3
"""The factor by which ε falls from one round to the next."""


class UniformBounds(NamedTuple):
    """Bounds on the gain that are the same for all states, as EVI gives them.

    Attributes:
        low: A lower bound on the gain from every state.
        high: An upper bound on the gain from every state.
        policy: (S,) actions that earn ``low``.
        values: (S,) relative values.
    """

    low: float
    high: float
    policy: Ints
    values: Floats


class StateGains(NamedTuple):
    """Bounds on the gain from each state, with what is needed to build the extreme model.

    Attributes:
        bounds: (S, 2) lower and upper bounds.
        tol: How close each state's bounds were asked to be.
        policy: (S,) actions that earn the lower bounds.
        values: (S,) relative values within each end component.
        stopping_values: (S,) solution of an ε-perturbed stopping problem, which is close to the gains. Of two
            rows that lead to equal gains, it favours the one that stops sooner.
        uses_stopping_values: (S·A,) mask of the pairs that play their extreme row for ``stopping_values``.
            They decide which end component a play enters. The others play their extreme row for ``values``.
        duality_gap: The worst of the last sweeps, or NaN if one was not certified.
    """

    bounds: Floats
    tol: float
    policy: Ints
    values: Floats
    stopping_values: Floats
    uses_stopping_values: Bools
    duality_gap: float

    @property
    def max_width(self) -> float:
        """The greatest distance between the two bounds of any state."""
        return float(np.ptp(self.bounds, axis=1).max())

    @property
    def converged(self) -> bool:
        """Whether every state's bounds are within the tolerance."""
        return self.max_width <= self.tol

    @property
    def gains_differ(self) -> bool:
        """Whether the gains of two states are proved to be further apart than the tolerance."""
        return bool(self.bounds[:, 0].max() - self.bounds[:, 1].min() > self.tol)

    def with_offset(self, offset: float) -> "StateGains":
        """Return the bounds for rewards that are all higher by ``offset``."""
        bounds = np.column_stack(shift_bounds(self.bounds[:, 0], self.bounds[:, 1], offset))
        tol = self.tol
        if offset and self.converged:  # The rounding of the sum must not undo convergence.
            tol += 4 * float(np.spacing(np.abs(bounds).max()))
        return self._replace(bounds=bounds, tol=tol)

    def extreme_rows(self, operator: Operator) -> sparse.csr_array:
        """Return the rows of the best, or worst, plausible model, as `Operator._extreme_rows` does."""
        rows_for_stopping = operator._extreme_rows(self.stopping_values, with_rewards=False)
        rows_for_values = operator._extreme_rows(self.values)
        weights = self.uses_stopping_values.astype(float)
        stopping_rows = sparse.diags_array(weights) @ rows_for_stopping
        return stopping_rows + sparse.diags_array(1 - weights) @ rows_for_values


def bound_state_gains(
    operator: Operator, uniform: UniformBounds, tol: float, max_sweeps: int
) -> tuple[StateGains | None, int]:
    """Bound the gain from each state.

    Args:
        operator: An operator without a span limit or support selection.
        uniform: Bounds that hold for all states.
        tol: How close each state's bounds should be.
        max_sweeps: About the most sweeps to spend.

    Returns:
        The bounds, and the number of sweeps that were spent. The bounds are None if the model's graph does
        not split it into parts.
    """
    problem = operator._sweep_problem(tol)
    graph = build_model_graph(operator.model, problem)
    if graph is None:
        return None, 0
    # The end components get a quarter of the tolerance and half of the sweeps. Stopping needs the rest.
    component_gains = bound_component_gains(problem, graph, tol / 4, max(max_sweeps // 2, 1))

    uniform = _tighten_at_zero(uniform, problem, graph.n_states)
    always_enters = graph.always_enters_end_component(problem, max_sweeps)
    lower_problem, upper_problem = _stopping_problems(graph, component_gains, uniform, always_enters)
    solver = StoppingSolver(problem, graph.n_states, max_sweeps - component_gains.sweeps)
    low, high, strategy = _solve_with_falling_epsilon(solver, graph, lower_problem, upper_problem, tol)
    sweeps = component_gains.sweeps + solver.sweeper.sweeps

    # A state that stops earns its stop value either in its own end component, or else by EVI's policy.
    stops = strategy == STOPS
    stays_in_component = stops & (component_gains.low[graph.components.node] >= lower_problem.stop_value)
    stopping_policy = np.where(stays_in_component, component_gains.policy, uniform.policy)
    policy = np.where(stops, stopping_policy, strategy % graph.choices.shape[1])

    # The worst model must keep the gain of every policy low. The best model need only serve this policy.
    if operator.pessimistic:
        stopping_values, uses_stopping_values = high, ~graph.internal_pairs
    else:
        stopping_values = low
        uses_stopping_values = np.repeat(~stays_in_component, operator.given.n_actions)
    stopping_gap = solver.sweeper.greedy_choice().duality_gap if solver.sweeper.sweeps else 0.0
    result = StateGains(
        bounds=np.column_stack([low, high]),
        tol=tol,
        policy=policy,
        values=component_gains.values,
        stopping_values=stopping_values,
        uses_stopping_values=uses_stopping_values,
        duality_gap=float(np.maximum(component_gains.duality_gap, stopping_gap)),  # This keeps a NaN.
    )
    # Rows from a cvxpy solver cannot be held fixed, because a stray mass of 1e-16 in them would decide where
    # a play ends.
    if result.converged or always_enters or problem.has_statements:
        return result, sweeps

    refined, more_sweeps = _refine_with_fixed_rows(operator, graph, result, uniform, max_sweeps - sweeps)
    if refined is not None and refined.max_width < result.max_width:
        result = refined
    return result, sweeps + more_sweeps


def _tighten_at_zero(uniform: UniformBounds, problem: SweepProblem, n_states: int) -> UniformBounds:
    """Return the better of these bounds and those at u = 0. EVI may have paused after a poor step."""
    sweeper = Sweeper(problem, n_states)
    bounds = sweeper.apply(np.zeros(n_states))
    return UniformBounds(
        low=max(uniform.low, bounds.low),
        high=min(uniform.high, bounds.high),
        policy=uniform.policy if uniform.low >= bounds.low else sweeper.greedy_choice().policy,
        values=uniform.values,
    )


def _stopping_problems(
    graph: ModelGraph, component_gains: EndComponentGains, uniform: UniformBounds, always_enters: bool
) -> tuple[StoppingProblem, StoppingProblem]:
    """Return the problem for the lower bound, over states, and that for the upper bound, over nodes.

    If every play ends up in an end component, as ``always_enters`` says, then a state's gain lies between the
    least and the greatest gain of those that it can reach. Otherwise only the uniform bounds are known.
    """
    components, n_states = graph.components, graph.n_states
    own_low, own_high = component_gains.low[components.node], component_gains.high[components.node]
    if always_enters:
        inside = components.in_end_component
        gain_lower_bound = graph.min_reachable(np.where(inside, own_low, np.inf))
        gain_upper_bound = -graph.min_reachable(np.where(inside, -own_high, np.inf))
    else:
        gain_lower_bound, gain_upper_bound = np.full(n_states, uniform.low), np.full(n_states, uniform.high)
    lower_problem = StoppingProblem(
        is_upper=False,
        node=np.arange(n_states),
        choices=graph.choices,
        stop_value=np.maximum(gain_lower_bound, own_low),
        upper_bound=np.full(n_states, np.inf),
    )
    upper_problem = StoppingProblem(
        is_upper=True,
        node=components.node,
        choices=graph.choices & ~components.is_internal.reshape(n_states, -1),
        stop_value=component_gains.high,
        upper_bound=components.max_by_node(gain_upper_bound),
    )
    return lower_problem, upper_problem


def _solve_with_falling_epsilon(
    solver: StoppingSolver,
    graph: ModelGraph,
    lower_problem: StoppingProblem,
    upper_problem: StoppingProblem,
    tol: float,
) -> tuple[Floats, Floats, Ints]:
    """Lower ε until the bounds meet, or until it is down to the error of a sweep.

    Returns:
        The (S,) lower and upper bounds that were verified, and a strategy that earns the lower ones.
    """
    low, high = lower_problem.stop_value, upper_problem.upper_bound[upper_problem.node]
    strategy = np.full(len(low), STOPS)
    # The two iterates, which count as bounds only once they are verified.
    least_stop_value = upper_problem.stop_value[graph.components.is_end_component].min()
    upper_v = np.minimum(np.maximum(upper_problem.stop_value, least_stop_value), upper_problem.upper_bound)
    lower_v = None

    # The small factors below only steer the search for ε. No bound rests on them.
    epsilon = _EPSILON_DECAY * min(tol, float((high - low).max()))
    error_at_failure = 0.0  # The greatest error of a sweep that failed to verify a bound.
    while (high - low).max() > tol / 2 and not solver.is_out_of_sweeps:
        # A strict inequality can be verified only if ε exceeds the error of a sweep, which this one measures.
        solver.q_values(upper_problem, upper_v)
        least_epsilon = 4 * max(solver.sweep_error, error_at_failure)
        epsilon = max(epsilon, least_epsilon)

        upper_v = solver.solve(upper_problem, upper_v, epsilon)
        if solver.verify(upper_problem, upper_v) is not None:
            high = np.minimum(high, upper_v[upper_problem.node])
        else:
            error_at_failure = max(error_at_failure, solver.sweep_error)

        if lower_v is None:
            # Start from the upper bounds. Subtract ε for each step to the best place to stop, so that among
            # equal values the greedy strategy heads there.
            is_best_stop = lower_problem.stop_value == lower_problem.stop_value.max()
            lower_v = high - epsilon * graph.steps_to(is_best_stop)
        lower_v = solver.solve(lower_problem, lower_v, epsilon)
        verified_strategy = solver.verify(lower_problem, lower_v)
        if verified_strategy is not None:
            low, strategy = lower_v, verified_strategy
        else:
            error_at_failure = max(error_at_failure, solver.sweep_error)

        if epsilon < 2 * error_at_failure:
            continue  # The duality gap varies from sweep to sweep. Try again with a larger ε.
        if epsilon <= 2 * least_epsilon:
            break
        epsilon *= _EPSILON_DECAY
    return low, high, strategy


def _refine_with_fixed_rows(
    operator: Operator, graph: ModelGraph, result: StateGains, uniform: UniformBounds, max_sweeps: int
) -> tuple[StateGains | None, int]:
    """Bound the gains of one extreme model, and return the improved result and the sweeps spent.

    Any one plausible model bounds the best case from below, and the worst case from above. The result's
    extreme model is the one that was bounded.
    """
    low, high = result.bounds.T
    if operator.pessimistic:
        # Where the lower bounds differ within an end component, the worst rows split it into parts with
        # different gains. Its internal pairs then also decide where a play ends.
        components = graph.components
        is_split = (components.max_by_node(low) - components.min_by_node(low) > result.tol)[components.node]
        uses_stopping_values = result.uses_stopping_values | np.repeat(is_split, operator.given.n_actions)
        row_choice = result._replace(stopping_values=low, uses_stopping_values=uses_stopping_values)
    else:
        uses_stopping_values = np.zeros_like(result.uses_stopping_values)
        row_choice = result._replace(values=uniform.values, uses_stopping_values=uses_stopping_values)

    rows = row_choice.extreme_rows(operator)
    fixed = Operator(operator._mdp_with_rows(rows), minimize=operator.minimize, policy=operator.policy)
    no_bounds = uniform._replace(low=-np.inf, high=np.inf)
    fixed_gains, sweeps = bound_state_gains(fixed, no_bounds, result.tol, max_sweeps)
    if fixed_gains is None:
        return None, sweeps
    offset_difference = fixed._sweep_problem(result.tol).offset - operator._sweep_problem(result.tol).offset
    fixed_gains = fixed_gains.with_offset(offset_difference)
    if operator.pessimistic:
        high = np.minimum(high, fixed_gains.bounds[:, 1])
        return row_choice._replace(bounds=np.column_stack([low, high])), sweeps
    bounds = np.column_stack([fixed_gains.bounds[:, 0], high])
    return row_choice._replace(bounds=bounds, policy=fixed_gains.policy), sweeps
