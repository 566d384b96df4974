"""One sweep: the solution of every pair's inner problem at a vector u.

The sets supply a *kernel*, a function that solves the inner problems of many rows in one call. It is either
compiled, and then known by its address, or a `ListKernel`, which asks each set in Python. This module
rescales u for the kernel, calls it, and keeps its solutions in a `SweepWorkspace`, from which the next sweep
starts.

`solve_inner_problems` is the sweep itself. It runs inside the compiled loop of `evi`, and in the interpreter.
`Sweeper` wraps it for all other callers, which apply L to one vector at a time.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.jit import compiled_as, inline, jit, jitable
from .._util.linalg import ApproximateSolver, MatrixEntries
from ..sets.batch import check_dense
from ..sets.list_kernel import ListKernel
from ..sets.maximum import normalise_objective
from ..sets.sweep.kernel import InnerSolutions, StateRanking, SweepCode, new_ranking, new_solutions
from ..sets.sweep.rewards import RowRewards, collect_points_with_rewards, dense_objectives, sweep_with_rewards
from ..sets.sweep.rows import RowMasks, SetRows, longest_row
from ..sets.sweep.sweep import RowGroups, collect_points, group_rows, sweep
from .bellman import (
    EPSILON,
    LARGEST_REWARD,
    REWARD_TOO_LARGE,
    OperatorTerms,
    SolutionScale,
    SweepBounds,
    back_up,
    write_greedy_policy,
    write_q_values,
)
from .threads import run_on_threads, thread_count, threaded_kernel
from .transition_rewards import RewardDifferences

MAXIMISER_FAILED = "a set's maximiser failed, or gave a point that is not a distribution"

_STATEMENT_ERROR = 1e-12
"""The relative error allowed for a solver's point, which meets a cvxpy statement only up to rounding."""
_MAX_STATES_FOR_ONE_CALL = 300
"""Up to this many states a `Sweeper` makes one compiled call. Beyond it, NumPy's faster sort pays."""


class SweepProblem(NamedTuple):
    """An `Operator`, laid out as the arrays that the loops work on.

    Attributes:
        code: The sets' kernel, the maximiser that it calls, and whether it needs the states sorted by u.
        rows: The sets, one for each pair.
        masks: The states to which each set is confined.
        terms: The rest of the operator. Its rewards are the true ones less ``offset``.
        offset: A constant that was taken off every reward, so that it does not swallow their last digits.
        reward_differences: By how much the rewards of transitions differ from those of their pairs in
            ``terms``. With None, the rewards in ``terms`` are the only ones. If the sets are on outcomes, it
            also says where each outcome leads.
    """

    code: SweepCode
    rows: SetRows
    masks: RowMasks
    terms: OperatorTerms
    offset: float
    reward_differences: RewardDifferences | None

    @property
    def is_compilable(self) -> bool:
        """Whether compiled code can run a whole sweep. Only the interpreter adds rewards on transitions."""
        return self.code.is_compiled and self.reward_differences is None

    @property
    def has_statements(self) -> bool:
        """Whether some set has no maximiser of its own, and is solved from its cvxpy statement."""
        kernel = self.code.kernel
        return isinstance(kernel, ListKernel) and kernel.has_statements

    @property
    def has_outcomes(self) -> bool:
        """Whether the sets are on outcomes."""
        return self.reward_differences is not None and self.reward_differences.next_states is not None

    @property
    def playable(self) -> Bools:
        """The (S·A,) mask of the available pairs, less any that the operator's policy never plays."""
        return self.terms.rewards > -np.inf

    def without_reward_differences(self) -> "SweepProblem":
        """Return the problem in which the rewards in ``terms`` are the only ones."""
        differences = self.reward_differences
        return self._replace(reward_differences=None if differences is None else differences.zeroed())

    def stall_limit(self, n_states: int) -> int:
        """Return the ``stall_limit`` for `new_control_state`, which is 0 unless sweeps are slow.

        The bounds may never meet if a cvxpy statement hides that a state is absorbing, or if a set on
        outcomes can leave out the only way to leave some states. The limit grows with the length of a path
        between two states, since a sweep carries a value only one step.
        """
        if self.terms.discount < 1 or not (self.has_statements or self.has_outcomes):
            return 0
        path_length = n_states
        if self.has_outcomes:
            graph = self.linear_solver(n_states).graph
            through_state_0 = sum(
                csgraph.dijkstra(edges, indices=0, unweighted=True).max() for edges in (graph, graph.T)
            )
            path_length = int(min(through_state_0, n_states))
        return 200 + 10 * path_length

    def linear_solver(self, n_states: int) -> ApproximateSolver:
        """Return a solver for the linear systems of this model's policies."""
        n_actions = len(self.terms.rewards) // n_states
        differences = self.reward_differences
        if differences is not None and differences.next_states is not None:
            return ApproximateSolver(differences.indptr[::n_actions], differences.next_states.ravel())
        return ApproximateSolver(self.rows.indptr[::n_actions], self.rows.states)


class SweepWorkspace(NamedTuple):
    """The sets, and the arrays that each sweep overwrites.

    Attributes:
        rows: The sets, one for each pair.
        groups: The pairs, grouped by the states to which they are confined.
        ranking: The rescaled u of the last sweep, and the states in order of it.
        solutions: The feasible point, value and dual bound of each inner problem.
        lu_lower: (S,) lower end of Lu.
        lu_upper: (S,) upper end of Lu.
        relative_error: The allowance for rounding in a sum over the longest row.
        solve_every_pair: Whether each pair needs an accurate solution. Otherwise only each state's best does.
        reward_differences: As for `SweepProblem`.
        row_rewards: With those differences, the objective of each pair in the last sweep.
        next_states: If the sets are on outcomes, the (S·A, E) state to which each outcome leads.
    """

    rows: SetRows
    groups: RowGroups
    ranking: StateRanking
    solutions: InnerSolutions
    lu_lower: Floats
    lu_upper: Floats
    relative_error: float
    solve_every_pair: bool
    reward_differences: RewardDifferences | None
    row_rewards: RowRewards | None
    next_states: Ints | None


class GreedyChoice(NamedTuple):
    """A greedy policy, with the two results of `write_greedy_policy`."""

    policy: Ints
    tie_loss: float
    duality_gap: float


class Sweeper:
    """Applies the L of a problem, without its offset, to one vector at a time.

    Args:
        problem: The operator's arrays.
        n_states: S.
        solve_every_pair: As for `SweepWorkspace`.

    Attributes:
        terms: The operator's terms. They may be replaced between sweeps.
        workspace: What the last sweep left.
        scale: The scale of the last sweep's solutions.
        sweeps: How many sweeps have been made.
    """

    scale: SolutionScale

    def __init__(self, problem: SweepProblem, n_states: int, *, solve_every_pair: bool = False) -> None:
        self.problem = problem
        self.n_states = n_states
        self.terms = problem.terms
        self.sweeps = 0
        self._threaded_code, workspace = prepare_for_interpreter(problem, n_states)
        self._code = self._threaded_code
        self.workspace = workspace._replace(solve_every_pair=solve_every_pair)
        self._solve = solve_inner_problems
        if problem.is_compilable and n_states <= _MAX_STATES_FOR_ONE_CALL:
            self._code = problem.code
            self._solve = _solve_in_one_call

    def solve(self, u: Floats) -> SolutionScale:
        """Solve the inner problems at u, leave their solutions in the workspace, and return their scale."""
        self.sweeps += 1
        self.scale = self._solve(self._code, self.workspace, self.terms, u)
        return self.scale

    def maximise(self, objective: Floats | RowRewards) -> None:
        """Solve every pair for an objective in [−1, 0], which is one (S,) vector or differs between pairs."""
        if isinstance(objective, RowRewards):
            self.workspace = self.workspace._replace(row_rewards=objective)
            _run_kernel(self.problem.code, self.workspace)
        else:
            self.workspace = self.workspace._replace(row_rewards=None)
            self.workspace.ranking.u[:] = objective
            _run_kernel(self._threaded_code, self.workspace)

    def apply(self, u: Floats) -> SweepBounds:
        """Solve the inner problems at u, leave both ends of Lu in the workspace, and return the bounds."""
        scale = self.solve(u)
        space = self.workspace
        bounds = back_up(
            self.terms, space.solutions, scale, space.relative_error, u, space.lu_lower, space.lu_upper
        )
        if math.isnan(bounds.low):
            raise sweep_failure(self.terms, u)
        return bounds

    def greedy_choice(self, tie_allowance: float = 0.0) -> GreedyChoice:
        """Return the greedy policy of the last sweep."""
        policy = np.empty(self.n_states, np.int64)
        solutions = self.workspace.solutions
        tie_loss, gap = write_greedy_policy(self.terms, solutions, self.scale.factor, tie_allowance, policy)
        return GreedyChoice(policy=policy, tie_loss=tie_loss, duality_gap=gap)

    def q_values(self) -> Floats:
        """Return (2, S, A) lower and upper bounds on the Q-values of the last sweep."""
        bounds = np.empty((2, len(self.terms.rewards) // self.n_states, self.n_states))
        workspace = self.workspace
        write_q_values(self.terms, workspace.solutions, self.scale, workspace.relative_error, bounds)
        return bounds.transpose(0, 2, 1)

    def extreme_rows(self, pairs: Bools) -> sparse.csr_array:
        """Return the last sweep's rows of some pairs in full. The shape is (S·A, S), or (S·A, E)."""
        next_states = self.workspace.next_states
        size = self.n_states if next_states is None else next_states.shape[1]
        # A row puts the mass `extra_mass` on states that its set does not list, and at most `cap` on each.
        # It fills some of them to the cap, and one more in part.
        solutions = self.workspace.solutions
        uses_unlisted = pairs & (solutions.extra_mass > 0)
        n_states_at_cap = solutions.extra_mass[uses_unlisted] / solutions.cap[uses_unlisted]
        max_unlisted = int(min(n_states_at_cap.max(initial=0) + 1, size))
        check_dense(max_unlisted * int(pairs.sum()), "the maximising distributions of these sets")
        entry_pairs, coordinates, masses = extreme_row_entries(
            self._code.needs_sort, self.workspace, self.workspace.row_rewards, pairs, max_unlisted
        )
        masses = masses.clip(min=0)  # Rounding can leave a mass just below 0.
        rows = sparse.csr_array((masses, (entry_pairs, coordinates)), shape=(len(pairs), size))
        rows.eliminate_zeros()
        return rows


def sweep_failure(terms: OperatorTerms, u: Floats) -> InputError:
    """Return the error that explains why a sweep at the (S,) vector u gave NaN."""
    if len(terms.action_probabilities):
        unavoidable_rewards = terms.rewards[terms.action_probabilities > 0]
    else:
        unavoidable_rewards = terms.rewards.reshape(len(u), -1).max(axis=1)
    if unavoidable_rewards.min() < -LARGEST_REWARD:
        return InputError(REWARD_TOO_LARGE)
    if np.abs(u).max() > LARGEST_REWARD:
        return InputError(
            f"the values of some states exceed {LARGEST_REWARD:g} in absolute value. Rescale them"
        )
    return InputError(MAXIMISER_FAILED)


@jitable
def new_workspace(rows: SetRows, masks: RowMasks, n_states: int) -> SweepWorkspace:
    """Return the workspace before the first sweep, for rewards that do not depend on the next state."""
    return SweepWorkspace(
        rows=rows,
        groups=group_rows(rows.indptr, masks.masks, masks.mask_of),
        ranking=new_ranking(n_states),
        solutions=new_solutions(len(rows.indptr) - 1, len(rows.states)),
        lu_lower=np.empty(n_states),
        lu_upper=np.empty(n_states),
        relative_error=_relative_error(rows.indptr),
        solve_every_pair=False,
        reward_differences=None,
        row_rewards=None,
        next_states=None,
    )


@jit
def _relative_error(indptr: Ints) -> float:
    """Allow for a few operations, and for the longest sum, whose rounding errors add like a random walk."""
    return EPSILON * (4 + math.sqrt(longest_row(indptr)))


def prepare_for_interpreter(problem: SweepProblem, n_states: int) -> tuple[SweepCode, SweepWorkspace]:
    """Return the code and the workspace with which Python calls `solve_inner_problems`."""
    workspace = new_workspace(problem.rows, problem.masks, n_states)
    if problem.has_statements:
        workspace = workspace._replace(relative_error=max(workspace.relative_error, _STATEMENT_ERROR))
    differences = problem.reward_differences
    if differences is not None:
        return problem.code, workspace._replace(
            reward_differences=differences,
            row_rewards=differences.new_row_rewards(n_states),
            next_states=differences.next_states,
        )
    if not problem.code.is_compiled:
        return problem.code, workspace
    kernel = threaded_kernel(problem.code.kernel, len(problem.rows.states))
    return problem.code._replace(kernel=kernel), workspace


@jitable
def solve_inner_problems(
    code: SweepCode, workspace: SweepWorkspace, terms: OperatorTerms, u: Floats
) -> SolutionScale:
    """Solve every inner problem at the (S,) vector u into ``workspace.solutions``, and return the scale."""
    # `top` is the maximum of sign · u. The span comes halved, because the whole of it could overflow.
    top, half_span = normalise_objective(u, terms.sign, workspace.ranking.u)
    multiplier = terms.sign * terms.discount
    scale = SolutionScale(
        shift=multiplier * top, factor=multiplier * 2 * half_span, magnitude=max(abs(top), 2 * half_span)
    )
    return _call_kernel(code, workspace, terms, scale)


@jit
def _solve_in_one_call(
    code: SweepCode, workspace: SweepWorkspace, terms: OperatorTerms, u: Floats
) -> SolutionScale:
    """Run the compiled form of `solve_inner_problems` from Python."""
    return solve_inner_problems(code, workspace, terms, u)


@inline
def _call_kernel_compiled(
    code: SweepCode, workspace: SweepWorkspace, terms: OperatorTerms, scale: SolutionScale
) -> SolutionScale:
    """Stand for `_call_kernel` in compiled code, which meets only problems that are ``is_compilable``."""
    sweep(code, workspace.rows, workspace.groups, workspace.ranking, workspace.solutions)
    return scale


@compiled_as(_call_kernel_compiled)
def _call_kernel(
    code: SweepCode, workspace: SweepWorkspace, terms: OperatorTerms, scale: SolutionScale
) -> SolutionScale:
    """Solve every row for ``workspace.ranking.u``, which has this scale, and return the solutions' scale.

    The two scales differ if rewards depend on the next state, since those are added to the objective first.
    """
    kernel = code.kernel
    u, row_rewards = workspace.ranking.u, workspace.row_rewards
    if workspace.reward_differences is not None and row_rewards is not None:
        scale = workspace.reward_differences.write_objectives(u, row_rewards, scale, terms.sign)

    only_best_pairs_matter = not workspace.solve_every_pair and not len(terms.action_probabilities)
    if isinstance(kernel, ListKernel) and only_best_pairs_matter:
        # Action elimination: given the rewards, the kernel can skip pairs that cannot be their state's best.
        kernel.allow_elimination(terms.rewards.reshape(len(u), -1), scale.factor)
    _run_kernel(code, workspace)
    return scale


def _run_kernel(code: SweepCode, workspace: SweepWorkspace) -> None:
    """Solve every row for ``workspace.row_rewards``, or for ``workspace.ranking.u`` if there are none."""
    if workspace.row_rewards is None:
        sweep(code, workspace.rows, workspace.groups, workspace.ranking, workspace.solutions)
    elif isinstance(code.kernel, ListKernel):
        _sweep_with_rewards_in_python(code.kernel, workspace, workspace.row_rewards)
    else:
        _sweep_with_rewards_on_threads(code, workspace, workspace.row_rewards)


def _sweep_with_rewards_on_threads(code: SweepCode, workspace: SweepWorkspace, rewards: RowRewards) -> None:
    """Solve each row for u plus its own rewards, with a compiled kernel."""
    n_threads = thread_count(len(workspace.rows.states))
    sweep_part = functools.partial(
        sweep_with_rewards,
        code,
        workspace.rows,
        workspace.groups,
        rewards,
        workspace.solutions,
        rewards.u.argsort(),
    )
    run_on_threads([functools.partial(sweep_part, part, n_threads) for part in range(n_threads)])


def _sweep_with_rewards_in_python(kernel: ListKernel, workspace: SweepWorkspace, rewards: RowRewards) -> None:
    """Solve each row for u plus its own rewards, with a `ListKernel`, which takes a table of objectives."""
    rows, solutions = workspace.rows, workspace.solutions
    objectives = dense_objectives(rewards)
    # A row that lists no state stands for the whole simplex. It puts all its mass on the best state.
    is_simplex = np.diff(rows.indptr) == 0
    solutions.value[is_simplex] = solutions.bound[is_simplex] = objectives[is_simplex].max(axis=1)
    solutions.extra_mass[is_simplex] = 1.0
    ranking = workspace.ranking._replace(u=objectives)
    n_ranked, maximizer = 1, 0  # Only compiled kernels read these.
    kernel(rows, np.flatnonzero(~is_simplex), ranking, n_ranked, solutions, maximizer)


@jit
def extreme_row_entries(
    needs_sort: bool,
    workspace: SweepWorkspace,
    row_rewards: RowRewards | None,
    pairs: Bools,
    max_unlisted: int,
) -> MatrixEntries:
    """Return the last sweep's extreme rows as arrays of pairs, coordinates and probabilities.

    A coordinate is a next state, or an outcome if the sets are on outcomes.

    Args:
        needs_sort: Whether the kernel needs the states sorted by u.
        workspace: What the sweep left.
        row_rewards: ``workspace.row_rewards``. Its type as an argument lets numba compile one branch only.
        pairs: (S·A,) mask of the pairs that are wanted.
        max_unlisted: The most entries that a row may have for states that its set does not list. If it needs
            more, two states stand for them all, in the proportion that keeps q·u.
    """
    rows, groups = workspace.rows, workspace.groups
    ranking, solutions = workspace.ranking, workspace.solutions
    if row_rewards is None:
        return collect_points(needs_sort, rows, groups, ranking, solutions, pairs, max_unlisted)
    return collect_points_with_rewards(needs_sort, rows, groups, row_rewards, solutions, pairs, max_unlisted)


@jit
def successors_of(pairs: Ints, coordinates: Ints, next_states: Ints | None) -> Ints:
    """Return the state for which each coordinate of a pair's set stands. That is itself, without outcomes.

    ``next_states`` is that of the `SweepWorkspace`. Its type lets numba compile one branch only.
    """
    if next_states is None:
        return coordinates
    successors = np.empty_like(coordinates)
    for entry in range(len(coordinates)):
        successors[entry] = next_states[pairs[entry], coordinates[entry]]
    return successors
