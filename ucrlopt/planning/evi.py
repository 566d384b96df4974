"""Extended value iteration (EVI), for the best or the worst case of the average reward.

EVI (Jaksch, Ortner and Auer, 2010) is value iteration with the Bellman operator L of a plausible model. Its
iterate u holds *relative values*: only the differences between states matter, so the least entry is kept at
0. Each sweep computes Lu, and proves that the gain from every state lies between min(Lu − u) and
max(Lu − u). The iteration ends when these *gain bounds* are within the tolerance.

The file reads from the top down:

- `evi` checks its arguments.
- `run_evi` runs the iteration and builds the `Plan`. If the bounds do not meet soon, `_finish_iteration`
  asks the `multichain` package whether the gain differs between states.
- `ValueIteration` runs the loop in blocks of sweeps, either compiled or in the interpreter.
- `_iterate` is the loop.
"""

import functools
import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._util.arrays import Bools, Floats, Ints
from .._util.costs import negated, negated_interval
from .._util.display import format_interval
from .._util.errors import ConvergenceWarning
from .._util.jit import jit, jitable
from .._util.progress import Progress
from .._util.text import counted
from .._util.validation import PolicyLike, check_flag, check_integer, check_positive
from ..sets.sweep.kernel import Kernel, SweepCode
from ..sets.sweep.rows import RowMasks, SetRows, SetRowsTuple
from .acceleration import (
    BACKTRACK,
    DAMPING,
    IMPLICIT_STEP,
    STOP,
    WARM_UP_SWEEPS,
    Acceleration,
    SparseImplicitStep,
    choose_move,
    new_control_state,
    solve_implicit_step,
)
from .bellman import OperatorTerms, add_step, back_up, shift_bounds, write_greedy_policy, write_residual
from .multichain.gains import StateGains, UniformBounds, bound_state_gains
from .operator import Operator, PlanningModel, as_operator, check_state_vector
from .plan import Plan, gain_name
from .support_selection import relative_slack
from .sweep import (
    SweepProblem,
    SweepWorkspace,
    new_workspace,
    prepare_for_interpreter,
    solve_inner_problems,
    sweep_failure,
)

_NEGLIGIBLE_GAP = 1e-12
"""A duality gap up to this share of the span of u is only rounding."""
_EXTRA_SWEEPS_FACTOR = 20
"""Once each state's gain is known, EVI goes on to at most this multiple of its sweeps, to find the bias."""
_MAX_DISCOUNTED_SWEEPS = 2000
"""The most sweeps for a discounted problem that only proposes a policy and a model."""
_MAX_SMALL_STATES = 128
"""Up to this many states, the whole loop is compiled and implicit steps are dense."""
_MAX_WARM_UP_STATES = 2000
"""Up to this many states, the warm-up sweeps are compiled. Beyond it, NumPy's faster sort pays."""
_MAX_WARM_UP_NANOSECONDS = 500_000
"""The warm-up is not compiled if one sweep takes this long, because threads then pay."""
_SPARSE_STEP_COST = 60
"""What a sparse implicit step costs, in sweeps with a compiled kernel."""

# The lengths of blocks. A later compiled block has the minimum, plus as many sweeps as fit in the time.
_FIRST_BLOCK_SWEEPS = 200
_INTERPRETED_BLOCK_SWEEPS = 50
_MIN_COMPILED_BLOCK_SWEEPS = 100
_COMPILED_BLOCK_NANOSECONDS = 100_000_000

_HIDDEN_ZEROS_HINT = (
    "If a set is defined only by cvxpy constraints and gives probability 0 to some state j, declare this "
    "with q[j] == 0, restrict or keep_support=True, because a numerical solver cannot distinguish a tiny "
    "probability from 0"
)


class IterationLimits(NamedTuple):
    """How far one call of the loop goes.

    Attributes:
        tol: The loop stops when the gain bounds are this close.
        max_sweeps: It also stops after this many sweeps in all.
        block_sweeps: It pauses after this many sweeps. A later call goes on as if it had not paused.
    """

    tol: float
    max_sweeps: int
    block_sweeps: int


class IterationResult(NamedTuple):
    """What the last sweep of a block found. The bounds leave out the problem's offset.

    Attributes:
        stopped: Whether the iteration has ended. Otherwise it has paused, and u has moved since this sweep.
        sweeps: The sweeps so far.
        low: A lower bound on the gain, which ``policy`` earns. It is NaN if the sweep failed.
        high: An upper bound on the gain.
        width_floor: The part of high − low that more sweeps do not remove.
        duality_gap: As for `Plan`, but NaN if the sweep was not certified.
        value_span: The span of u, times the discount.
        policy: (S,) greedy actions.
    """

    stopped: bool
    sweeps: int
    low: float
    high: float
    width_floor: float
    duality_gap: float
    value_span: float
    policy: Ints

    @property
    def width(self) -> float:
        """The distance between the bounds."""
        return self.high - self.low


def evi(
    model: PlanningModel,
    *,
    minimize: bool = False,
    pessimistic: bool = False,
    policy: PolicyLike | None = None,
    tol: float = 1e-6,
    max_sweeps: int = 100_000,
    span: float | None = None,
    initial: ArrayLike | None = None,
    accelerate: bool = True,
) -> Plan:
    """Bound the best or the worst case of the gain, and find a policy that achieves the lower bound.

    With L u(s) = max over a of [reward + max over the pair's set of q·u], it repeats u ← u + 0.9 (Lu − u).
    At every sweep min(Lu − u) ≤ gain ≤ max(Lu − u). One bound comes from feasible points, and the other from
    dual bounds. Where the gain differs between states, read `Plan.state_bounds`.

    Args:
        model: A `PlausibleMDP` or a plain `MDP`, the name or path of one, or an `Operator`.
        minimize: Treat the rewards as costs, and minimise the average cost. The bounds, the values and
            ``initial`` are then costs, and the policy achieves the upper bound. If the model ``has_costs``,
            those are the costs that it was given.
        pessimistic: Take the worst distribution in each set, which has the least q·u, or with ``minimize``
            the greatest. The action is still the best one. The policy is then robust.
        policy: Bound the gain of this policy. It is (S,) indices of actions, (S, A) probabilities, or a
            mapping from the labels of states to the labels of actions.
        tol: Stop when the bounds are this close, in the rewards' units.
        max_sweeps: After this many sweeps, warn and return the bounds so far. With sets on outcomes, or sets
            that are defined only by cvxpy constraints, that happens sooner if the bounds stop narrowing.
        span: A limit H on the bias span. Lu is then replaced by min(Lu, min Lu + H). This finds the best gain
            among the models whose bias span is at most H, if rewards may be lowered. With ``minimize``, Lu is
            replaced by max(Lu, max Lu − H), and costs may be raised.
        initial: (S,) values for the first u, such as those of an earlier plan.
        accelerate: Replace long runs of sweeps by linear solves. The bounds come from sweeps either way.

    Returns:
        A `Plan` with the bounds, the policy and the last u.

    Examples:
        >>> import ucrlopt as uo
        >>> model = uo.PlausibleMDP.around("riverswim:6", uo.L1Ball, 0.04, keep_support=True)
        >>> plan = uo.evi(model, pessimistic=True)
        >>> [round(bound, 4) for bound in plan.gain_bounds]
        [0.8158, 0.8158]
        >>> plan.policy.tolist()
        [1, 1, 1, 1, 1, 1]
    """
    operator = as_operator(model, pessimistic, policy, minimize)
    if span is not None:
        operator = operator.limit_span(span)
    n_states = operator.given.n_states
    u = np.zeros(n_states) if initial is None else check_state_vector(initial, n_states, "initial")
    if operator.minimize:
        u = negated(u)
    u -= u.min()
    if operator.span is not None:
        u = np.minimum(u, operator.span)
    return run_evi(
        operator,
        u,
        tol=check_positive(tol, "tol", or_zero=True),
        max_sweeps=check_integer(max_sweeps, "max_sweeps"),
        accelerate=check_flag(accelerate, "accelerate"),
    )


def run_evi(
    operator: Operator, u: Floats, tol: float, max_sweeps: int = 100_000, accelerate: bool = True
) -> Plan:
    """Run `evi` on arguments that are already checked, as agents do in every episode.

    ``u`` is in maximising form, and its least entry must be 0. The array is changed in place, and may become
    the plan's values.
    """
    problem = operator._sweep_problem(tol)
    iteration = ValueIteration(problem, u, tol, max_sweeps, accelerate)
    result = iteration.try_first_block()
    state_gains = None
    if result is None or not (result.stopped and result.width <= tol):
        result, state_gains = _finish_iteration(operator, iteration, result)
        if math.isnan(result.low):
            raise sweep_failure(problem.terms, u)

    low, high = result.low, result.high
    if problem.offset:
        low, high = map(float, shift_bounds(low, high, problem.offset))
        if state_gains is not None:
            state_gains = state_gains.with_offset(problem.offset)
    values = u if state_gains is None else state_gains.values
    if operator.minimize:
        low, high = negated_interval(low, high)
        values = values.max() - values

    certified = not math.isnan(result.duality_gap)
    caveats = operator._caveats(certified=certified)
    if result.width <= tol:
        converged = True
    elif state_gains is not None and state_gains.converged:
        converged = True
        caveats += (
            f"the {gain_name(operator.minimize)} differs between states, so the two gain_bounds cannot meet "
            "(state_bounds has the bounds for each state)",
        )
    else:
        converged = False
        caveats += (_nonconvergence_warning(operator, problem, result, (low, high), state_gains),)
        warnings.warn(caveats[-1], ConvergenceWarning, stacklevel=3)

    # Bounds by state are found over the whole sets, so support selection leaves nothing out of them.
    has_slack = operator.selects_support and state_gains is None
    return Plan(
        gain_bounds=(low, high),
        policy=result.policy if operator.policy is None else operator.policy,
        values=values,
        sweeps=result.sweeps,
        converged=converged,
        certified=certified,
        duality_gap=result.duality_gap if certified else None,
        slack=relative_slack(problem.rows) * result.value_span if has_slack else 0.0,
        span=operator.span,
        operator=operator,
        caveats=caveats,
        _state_gains=state_gains,
    )


def _finish_iteration(
    operator: Operator, iteration: "ValueIteration", result: IterationResult | None
) -> tuple[IterationResult, StateGains | None]:
    """Continue an iteration that its first block did not finish.

    The gain bounds can never meet if the gain differs between states. So before spending more sweeps, this
    tries to bound the gain of each state from the model's end components.

    Returns:
        The final result, and the bounds by state if the result is taken from them.
    """
    tol, max_sweeps = iteration.tol, iteration.max_sweeps
    state_gains = None
    with Progress("Planning") as progress:
        if result is None:
            result = iteration.run_block()
        if _should_bound_each_state(operator, iteration, result):
            uniform = UniformBounds(
                low=result.low,
                # With support selection, the upper bound does not hold for the whole sets.
                high=math.inf if operator.selects_support else result.high,
                policy=result.policy,
                values=iteration.u.copy(),
            )
            whole_sets = operator._replace(selects_support=False)
            half_of_the_rest = (max_sweeps - result.sweeps) // 2
            state_gains, sweeps = bound_state_gains(
                whole_sets,
                uniform,
                tol,
                half_of_the_rest,
                functools.partial(_discounted_values, whole_sets, tol),
            )
            iteration.other_sweeps += sweeps
            result = result._replace(sweeps=result.sweeps + sweeps)

        if state_gains is not None and state_gains.gains_differ:
            sweep_limit = 0  # No number of sweeps can make the gain bounds meet.
        elif state_gains is not None and state_gains.converged:
            sweep_limit = _EXTRA_SWEEPS_FACTOR * result.sweeps
        else:
            sweep_limit = max_sweeps
        while not result.stopped and result.sweeps < sweep_limit:
            result = iteration.run_block()
            progress.show(note=f"{counted(result.sweeps, 'sweep')}, bounds {result.width:.1e} apart")

    # Keep the iteration's own result if it ended with bounds that are no wider than those by state.
    if state_gains is None or (result.stopped and result.width <= max(tol, state_gains.max_width)):
        return result, None
    over_all_states = result._replace(
        low=float(state_gains.bounds[:, 0].min()),
        high=float(state_gains.bounds[:, 1].max()),
        width_floor=0.0,
        duality_gap=state_gains.duality_gap,
        policy=state_gains.policy,
    )
    return over_all_states, state_gains


def _discounted_values(
    operator: Operator, tol: float, discount: float, u: Floats, max_sweeps: int
) -> tuple[Floats, int]:
    """Return the relative values of a discounted problem, starting from u, and the sweeps that they took."""
    problem = operator._sweep_problem(tol, discount)
    iteration = ValueIteration(
        problem, u.copy(), tol / 8, min(max_sweeps, _MAX_DISCOUNTED_SWEEPS), accelerate=True
    )
    result = iteration.run_block()
    while not result.stopped:
        result = iteration.run_block()
    return iteration.u, result.sweeps


def _should_bound_each_state(
    operator: Operator, iteration: "ValueIteration", result: IterationResult
) -> bool:
    """Return whether bounds on each state's gain may reach the tolerance that the gain bounds have not."""
    if iteration.tol == 0 or operator.span is not None:  # A span limit asks for one gain in all states.
        return False
    is_out_of_sweeps = result.sweeps == iteration.max_sweeps
    if result.stopped and (is_out_of_sweeps or result.duality_gap > _NEGLIGIBLE_GAP):
        return False  # The same limit on sweeps, or the same duality gaps, would stop those bounds too.
    return result.width > iteration.tol


def _nonconvergence_warning(
    operator: Operator,
    problem: SweepProblem,
    result: IterationResult,
    gain_bounds: tuple[float, float],
    state_gains: StateGains | None,
) -> str:
    """Return the warning for a plan that did not converge."""
    gain = gain_name(operator.minimize)
    message = f"{describe_nonconvergence('EVI', result)}: the {gain} is {format_interval(*gain_bounds)}"
    if state_gains is not None:
        message += f", and the bounds on the {gain} of some state are {state_gains.max_width:.3g} apart"
    if problem.has_statements:
        message += f". {_HIDDEN_ZEROS_HINT}"
    return message


def describe_nonconvergence(method: str, result: IterationResult) -> str:
    """Say that an iteration stopped short of its tolerance, and why if the width is at its floor."""
    message = f"{method} did not converge in {counted(result.sweeps, 'sweep')}"
    if 2 * result.width_floor < result.width:
        return message
    cause = "the sets' duality gap" if result.duality_gap > _NEGLIGIBLE_GAP else "rounding"
    return f"{message}, because {cause} prevents narrower bounds"


class ValueIteration:
    """Runs `_iterate` in the way that suits the model's size and sets.

    It runs in short blocks of sweeps, between which Ctrl-C takes effect and progress can be shown. A small
    model with a compiled kernel runs each block in one compiled call. For any other model the interpreter
    runs the loop, and calls compiled code for each part of a sweep.

    Attributes:
        u: (S,) relative values, which are changed in place.
        tol: The width of the gain bounds at which to stop.
        max_sweeps: The most sweeps in all.
        other_sweeps: The sweeps that were made outside the blocks of `run_block`, to warm up or to bound each
            state's gain. They count towards ``max_sweeps``.
    """

    def __init__(
        self, problem: SweepProblem, u: Floats, tol: float, max_sweeps: int, accelerate: bool
    ) -> None:
        self.u = u
        self.tol = tol
        self.max_sweeps = max_sweeps
        self.other_sweeps = 0
        self._problem = problem
        self._accelerate = accelerate
        self._control = new_control_state()
        self._best_u = np.empty(len(u))
        # A sweep takes roughly 10 ns for each transition and for each pair.
        self._sweep_nanoseconds = 10 * (len(problem.rows.states) + len(problem.terms.rewards))
        is_small = len(u) <= _MAX_SMALL_STATES
        self._is_fully_compiled = is_small and problem.is_compilable
        # Shortest paths beat the greedy policy only without a warm start. Only a large model uses them.
        self._is_large_and_starts_at_zero = not is_small and not np.count_nonzero(u)

    def try_first_block(self) -> IterationResult | None:
        """Run a first block that is sure to be quick, if the model allows one.

        Most plans of an agent end here, and so never pay for a progress line or the interpreter's set-up.

        Returns:
            The block's result. It is None if no block was run, or if a model that is not small did not finish
            in its warm-up sweeps.
        """
        if self._is_fully_compiled:
            return self._run_compiled(self.max_sweeps, _FIRST_BLOCK_SWEEPS, self._accelerate)
        is_quick = len(self.u) <= _MAX_WARM_UP_STATES and self._sweep_nanoseconds < _MAX_WARM_UP_NANOSECONDS
        if not (is_quick and self._problem.is_compilable):
            return None
        # An agent starts from its last plan's values, so the warm-up sweeps are often enough.
        result = self._run_compiled(min(self.max_sweeps, WARM_UP_SWEEPS), WARM_UP_SWEEPS, accelerate=False)
        if result.sweeps == self.max_sweeps or result.width <= self.tol or math.isnan(result.width):
            return result
        self.other_sweeps += result.sweeps
        self._control = new_control_state()  # The warm-up forbade implicit steps, so start afresh.
        return None

    def run_block(self) -> IterationResult:
        """Run the next block of sweeps."""
        max_sweeps = self.max_sweeps - self.other_sweeps
        if self._is_fully_compiled:
            block_sweeps = _MIN_COMPILED_BLOCK_SWEEPS + _COMPILED_BLOCK_NANOSECONDS // self._sweep_nanoseconds
            result = self._run_compiled(max_sweeps, block_sweeps, self._accelerate)
        else:
            result = self._run_interpreted(IterationLimits(self.tol, max_sweeps, _INTERPRETED_BLOCK_SWEEPS))
            # No iteration stalls in its first block, so most plans need not compute the limit.
            if self._accelerate and not result.stopped and result.sweeps == _INTERPRETED_BLOCK_SWEEPS:
                self._control["stall_limit"] = self._problem.stall_limit(len(self.u))
        return result._replace(sweeps=self.other_sweeps + int(result.sweeps))

    def _run_compiled(self, max_sweeps: int, block_sweeps: int, accelerate: bool) -> IterationResult:
        code, rows, masks, terms, _, _ = self._problem
        # A dense step takes about three sweeps to set up, and S³/20 ns to solve.
        step_cost = 3 + len(self.u) ** 3 // (20 * self._sweep_nanoseconds) if accelerate else 0
        limits = self.tol, max_sweeps, block_sweeps
        # Slicing a named tuple gives the plain tuple of its fields.
        fields = _iterate_compiled(
            code[:], rows[:], masks[:], terms[:], limits, self._control, self._best_u, step_cost, self.u
        )
        return IterationResult._make(fields)

    @functools.cached_property
    def _run_interpreted(self) -> Callable[[IterationLimits], IterationResult]:
        """`_iterate`, with the workspace and the acceleration that are kept from block to block."""
        problem, n_states = self._problem, len(self.u)
        code, workspace = prepare_for_interpreter(problem, n_states)
        sparse_step = None
        if n_states > _MAX_SMALL_STATES:
            terms = problem.terms
            plays_best_action = terms.span_limit == np.inf and not len(terms.action_probabilities)
            sparse_step = SparseImplicitStep(
                problem.linear_solver(n_states),
                start_by_shortest_paths=self._is_large_and_starts_at_zero and plays_best_action,
            )
        # A sweep of sets in Python costs as much as any linear solve. So does a sweep of sets on outcomes,
        # which calls the kernel once for each pair.
        is_sweep_cheap = problem.code.is_compiled and not problem.has_outcomes
        step_cost = _SPARSE_STEP_COST if is_sweep_cheap else 1
        acceleration = Acceleration(
            control=self._control,
            best_u=self._best_u,
            step_cost=step_cost if self._accelerate else 0,
            sparse_step=sparse_step,
        )
        return functools.partial(_iterate, code, workspace, problem.terms, acceleration, self.u)


@jit
def _iterate_compiled(
    code_fields: tuple[Kernel, int, bool],
    row_fields: SetRowsTuple,
    mask_fields: tuple[Bools, Ints],
    term_fields: tuple[Floats, Floats, Floats, float, float, float],
    limit_fields: tuple[float, int, int],
    control: NDArray[np.void],
    best_u: Floats,
    step_cost: int,
    u: Floats,
) -> tuple[object, ...]:
    """Run the compiled form of `_iterate` from Python.

    Named tuples go in and out as plain tuples of their fields, which numba converts several times faster.
    """
    workspace = new_workspace(SetRows(*row_fields), RowMasks(*mask_fields), len(u))
    acceleration = Acceleration(control, best_u, step_cost, None)
    limits = IterationLimits(*limit_fields)
    code, terms = SweepCode(*code_fields), OperatorTerms(*term_fields)
    result = _iterate(code, workspace, terms, acceleration, u, limits)
    return result[:]


@jitable
def _iterate(
    code: SweepCode,
    workspace: SweepWorkspace,
    terms: OperatorTerms,
    acceleration: Acceleration,
    u: Floats,
    limits: IterationLimits,
) -> IterationResult:
    """Run one block of value iteration, which moves u towards a solution of Lu = u + gain.

    The (S,) vector u, the workspace and the acceleration are all changed in place.
    """
    control, best_u, step_cost, _ = acceleration
    step = np.empty(len(u))
    sweeps_in_block = 0
    while True:
        scale = solve_inner_problems(code, workspace, terms, u)
        bounds = back_up(
            terms,
            workspace.solutions,
            scale,
            workspace.relative_error,
            u,
            workspace.lu_lower,
            workspace.lu_upper,
        )
        move = choose_move(control, best_u, step_cost, bounds, limits.tol, limits.max_sweeps, u)
        if move != STOP and move != BACKTRACK:
            write_residual(terms.span_limit, u, workspace.lu_lower, step)
            if move == IMPLICIT_STEP:
                solve_implicit_step(acceleration, code.needs_sort, workspace, terms, scale.factor, step)
            add_step(terms.span_limit, u, step, 1.0 if move == IMPLICIT_STEP else DAMPING)
        sweeps_in_block += 1
        if move == STOP or sweeps_in_block == limits.block_sweeps:
            break

    # Actions within half of the unused tolerance may count as tied. The policy must earn the lower bound,
    # so lower that bound by what breaking the ties has lost.
    unused_tol = limits.tol - (bounds.high - bounds.low)
    tie_allowance = 0.5 * unused_tol if unused_tol >= 0 else 0.0
    policy = np.empty(len(u), np.int64)
    tie_loss, duality_gap = write_greedy_policy(
        terms, workspace.solutions, scale.factor, tie_allowance, policy
    )
    return IterationResult(
        stopped=move == STOP,
        sweeps=control[0]["sweeps"],
        low=bounds.low - tie_loss,
        high=bounds.high,
        width_floor=bounds.width_floor,
        duality_gap=duality_gap,
        value_span=abs(scale.factor),
        policy=policy,
    )
