"""`solve` and `evaluate`: the gain and bias of a known model, confirmed to six digits or refused.

Both work in float64 first, and estimate the error of the result. If that is too large, they repeat the work
in decimals, and double the digits until the error is negligible or the budget is spent. The result is then
rounded to a `Solution`. To minimise costs they maximise the negated costs, and negate the result.
"""

import copy
import math
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._util.arrays import Floats, Policy
from .._util.costs import NEGATED_COSTS_CAVEAT, negated, negated_interval
from .._util.display import Display, Displayable, Labels, Status, caveat_rows, format_upper, state_table
from .._util.errors import ConvergenceWarning, PrecisionError
from .._util.immutable import freeze_fields
from .._util.progress import Progress
from .._util.validation import PolicyLike, check_flag, check_policy
from ..io.load import ModelLike, load
from ..mdp.graph import Numbers, moves_of
from ..mdp.layouts import entry_rows
from ..mdp.model import MDP, cached_result
from .arithmetic import (
    MAX_ERROR,
    QUICK_BUDGET,
    SLOW_BUDGET,
    TARGET_ERROR,
    Arithmetic,
    BudgetExceeded,
    DecimalArithmetic,
    FloatArithmetic,
    initial_digits,
)
from .error_estimates import ErrorEstimates, estimate_errors
from .evaluation import PolicyEvaluation, WorkingModel
from .gain_bounds import gain_bounds
from .policy_iteration import policy_iteration

_MAX_SMALL_TRANSITIONS = 400
"""Up to this many transitions, decimals take only milliseconds."""
_EXTREME_ORDERS = 9
"""Probabilities or rewards that span more than this many orders of magnitude are extreme."""
_EXTREME_ORDERS_WITH_TIES = 3
"""The same for a small model in which some actions seem tied."""
_MAX_REWARD_EXPONENT = 300
"""In float64, rewards are rescaled if the largest lies outside 2^±300, so that sums cannot overflow."""


@dataclass(frozen=True, eq=False)
class Solution(Displayable):
    """A policy's long-run performance, in the model's reward units. It prints as a short table.

    Its arrays are read-only. With ``minimize``, the gains and the bias are costs, and a gap is the extra cost
    c(s, a) + p(s, a)·h − g(s) − h(s).

    Attributes:
        gain: The long-run mean reward from the model's start.
        gains: (S,) long-run mean reward g from each state.
        bias: (S,) bias h, which is the expected sum of reward minus gain from each state. It is normalised so
            that its long-run mean is 0.
        policy: (S,) indices of actions, or the (S, A) probabilities that `evaluate` was given.
        bias_span: max h − min h.
        variances: (S, A) variance of h at the next state. It is 0 where a pair is unavailable.
        gaps: (S, A) suboptimality gaps g(s) + h(s) − r(s, a) − p(s, a)·h. A gap is given as 0 if its
            state-action pair is unavailable, or if it differs from 0 only by rounding error.
        residual: The largest error in the equations that define g and h, before they are rounded to float64.
            For `solve` these are the optimality equations. If g is the same in all states, it differs from
            the true gain by at most the residual.
        occupancy: (S,) long-run share of time in each state, from the model's start.
        caveats: Usually empty. There is a caveat if the bias is too large for float64, and one if the
            rewards are a model's negated costs.

    Examples:
        >>> import ucrlopt as uo
        >>> solution = uo.solve(uo.MDP([[[0, 1]], [[1, 0]]], [[0], [1]]))  # Two states that swap.
        >>> solution.gain, solution.bias.tolist(), solution.occupancy.tolist()
        (0.5, [-0.25, 0.25], [0.5, 0.5])
    """

    gain: float
    gains: Floats = field(repr=False)
    bias: Floats = field(repr=False)
    policy: NDArray[Any] = field(repr=False)  # With the type `Policy`, users could not index by it.
    bias_span: float
    variances: Floats = field(repr=False)
    gaps: Floats = field(repr=False)
    residual: float
    occupancy: Floats = field(repr=False, default_factory=lambda: np.empty(0))
    caveats: tuple[str, ...] = ()
    _labels: "Labels | None" = field(default=None, repr=False)
    _is_optimal: bool = field(default=False, repr=False)
    _is_cost: bool = field(default=False, repr=False)

    def _display(self) -> Display:
        gain = "average cost" if self._is_cost else "gain"
        rows = [
            (f"{gain} from the start", f"{self.gain:.6g}"),
            ("bias span", f"{self.bias_span:.6g}"),
            ("residual", format_upper(self.residual, 2)),
            *caveat_rows(self.caveats),
        ]
        columns = {gain: self.gains, "bias": self.bias}
        if len(self.occupancy):
            columns["occupancy"] = self.occupancy
        table = state_table(
            len(self.gains),
            self._labels,
            {"action": self.policy},
            list(columns),
            lambda state: [f"{column[state]:.6g}" for column in columns.values()],
        )
        title = "Optimal policy" if self._is_optimal else "Evaluation of a policy"
        is_confirmed = math.isfinite(self.bias_span)
        status = Status("estimated to be accurate to six digits", "green") if is_confirmed else None
        return Display(title, status, rows, table)


class _Candidate(NamedTuple):
    """A solution that has not been accepted yet.

    Attributes:
        solution: The result, rounded to float64.
        errors: The estimates of its error.
        gain_offset: A number near the gains.
        gains_less_offset: (S,) gains less that number. Together they hold more digits than one float64 does.
    """

    solution: Solution
    errors: ErrorEstimates
    gain_offset: float
    gains_less_offset: Floats


def solve(mdp: ModelLike, *, minimize: bool = False) -> Solution:
    """Find the optimal gain from every state, the optimal bias, and a deterministic policy that attains both.

    The model may be periodic or multichain, and its probabilities and rewards may be of any sizes. The method
    is policy iteration on the first three terms of the discounted value's expansion about discount 1. The
    third term breaks ties, so that the bias is the greatest among gain-optimal policies. The result is cached
    with the model.

    Args:
        mdp: A model, or anything that `load` takes.
        minimize: Treat the rewards as costs, and find the least average cost and the least bias. If the model
            ``has_costs``, those are the costs that it was given.

    Returns:
        The `Solution` of an optimal policy.

    Raises:
        PrecisionError: Six digits cannot be confirmed. The error's ``bounds`` attribute is an interval that
            contains the optimal gain from the start.

    Examples:
        >>> import ucrlopt as uo
        >>> solution = uo.solve("riverswim:6")
        >>> round(solution.gain, 6), solution.policy.tolist()
        (0.875003, [1, 1, 1, 1, 1, 1])
    """
    minimize = check_flag(minimize, "minimize")
    mdp = _maximising_form(load(mdp), minimize)
    return _accept(mdp, cached_result(mdp, _most_accurate_candidate), optimal=True, minimize=minimize)


def evaluate(mdp: ModelLike, policy: PolicyLike, *, minimize: bool = False) -> Solution:
    """Find the gain and the bias of a given policy, as accurately as `solve` does.

    Args:
        mdp: A model, or anything that `load` takes.
        policy: (S,) indices of actions, (S, A) probabilities, or a mapping from the labels of states to the
            labels of actions.
        minimize: Treat the rewards as costs, as `solve` does. A positive gap then marks an action that costs
            more than the policy's.

    Returns:
        The policy's `Solution`.

    Raises:
        PrecisionError: Six digits cannot be confirmed. The error's ``bounds`` attribute is an interval that
            contains the policy's gain from the start.

    Examples:
        >>> import ucrlopt as uo
        >>> round(uo.evaluate("riverswim:3", {0: "left", 1: "left", 2: "right"}).gain, 6)
        0.005
    """
    minimize = check_flag(minimize, "minimize")
    mdp = _maximising_form(load(mdp), minimize)
    checked = check_policy(policy, mdp.available, mdp.states, mdp.actions)
    return _accept(mdp, _most_accurate_candidate(mdp, checked), optimal=False, minimize=minimize)


def gains_above(mdp: MDP, base: float) -> Floats:
    """Return ``solve(mdp).gains - base``, with the digits that a large gain loses in float64."""
    candidate = cached_result(mdp, _most_accurate_candidate)
    return (candidate.gain_offset - base) + candidate.gains_less_offset


def _maximising_form(mdp: MDP, minimize: bool) -> MDP:
    """Return the model whose rewards are to be maximised."""
    return cached_result(mdp, _with_negated_rewards) if minimize and not mdp.has_costs else mdp


def _with_negated_rewards(mdp: MDP) -> MDP:
    """Return a copy for this package alone, since only the rewards that it reads are negated."""
    changed = copy.copy(mdp)
    freeze_fields(changed, rewards=negated(mdp.rewards), transition_rewards=negated(mdp.transition_rewards))
    return changed


def _as_costs(solution: Solution) -> Solution:
    """Return the solution in terms of costs, given that for the negated costs."""
    gains, bias = negated(solution.gains), negated(solution.bias)
    gains.flags.writeable = bias.flags.writeable = False
    return replace(solution, gain=negated(solution.gain), gains=gains, bias=bias, _is_cost=True)


def _accept(mdp: MDP, candidate: _Candidate, *, optimal: bool, minimize: bool) -> Solution:
    """Return the solution if its error is small enough, or raise an error that carries bounds on the gain.

    The model and the candidate are in maximising form. With ``minimize``, the result is in terms of costs.
    """
    solution = candidate.solution
    if candidate.errors.lenient > MAX_ERROR:
        low, high = gain_bounds(mdp, solution.policy, solution.bias, optimal=optimal)
        if minimize:
            low, high = negated_interval(low, high)
        gain = "average cost" if minimize else "gain"
        subject = repr(mdp.name) if optimal else f"this policy on {mdp.name!r}"
        raise PrecisionError(
            f"the {gain} and bias of {subject} cannot both be confirmed to six digits. The model mixes too "
            "slowly for float64, and is too large to be solved in higher precision. "
            f"The {gain} from the start is between {low} and {high}",
            (low, high),
        )
    for caveat in solution.caveats:
        warnings.warn(caveat, ConvergenceWarning, stacklevel=3)
    if minimize:
        return _as_costs(solution)
    if mdp.has_costs:
        return replace(solution, caveats=(*solution.caveats, NEGATED_COSTS_CAVEAT))
    return solution


def _most_accurate_candidate(mdp: MDP, policy: Policy | None = None) -> _Candidate:
    """Evaluate a policy, or without one solve the model.

    This works in float64, and if that is not accurate enough, in ever longer decimals while the budget lasts.
    """
    optimal = policy is None
    with np.errstate(all="ignore"), Progress(f"Solving {mdp.name}") as progress:
        progress.show(note="policies tried")
        best = _compute_candidate(mdp, FloatArithmetic(), policy, progress, optimal=optimal)
        if best.errors.strict <= TARGET_ERROR and not _has_extreme_scales(mdp, best.errors.has_ties):
            return best

        progress.show(note="policies tried, now in higher precision")
        # Only half of the digits are trusted, so each order of magnitude among the rewards takes two.
        decimals = DecimalArithmetic(
            digits=initial_digits(moves_of(mdp)) + int(2 * _reward_orders_of_magnitude(mdp)),
            budget=QUICK_BUDGET if best.errors.lenient <= MAX_ERROR else SLOW_BUDGET,
        )
        with suppress(BudgetExceeded):
            while True:
                with decimals.context():
                    candidate = _compute_candidate(
                        mdp, decimals, best.solution.policy, progress, optimal=optimal
                    )
                if candidate.errors.strict <= FloatArithmetic.rounding:
                    return candidate
                if candidate.errors.lenient <= best.errors.lenient:
                    best = candidate
                decimals.double_digits()
        return best


def _has_extreme_scales(mdp: MDP, has_ties: bool) -> bool:
    """Return whether a model's scales differ so much that float64 may mistake a real effect for rounding.

    A small model is cheap to check in decimals, so less is enough to make it suspect.
    """
    probability_orders = -np.log10(mdp.transitions.data.min())
    if mdp.transitions.nnz > _MAX_SMALL_TRANSITIONS:
        return bool(has_ties and probability_orders > _EXTREME_ORDERS)
    orders = max(probability_orders, _reward_orders_of_magnitude(mdp))
    return bool(orders > (_EXTREME_ORDERS_WITH_TIES if has_ties else _EXTREME_ORDERS))


def _reward_orders_of_magnitude(mdp: MDP) -> float:
    """Return how many powers of ten lie between the least and the greatest size of a reward other than 0."""
    sizes = np.abs(mdp.rewards[mdp.rewards != 0])
    return float(np.log10(sizes.max()) - np.log10(sizes.min())) if sizes.size else 0.0


def _compute_candidate(
    mdp: MDP, arithmetic: Arithmetic, policy: Policy | None, progress: Progress, *, optimal: bool
) -> _Candidate:
    """Solve the model, starting from ``policy``, or if not ``optimal`` evaluate that, in one arithmetic."""
    reward_unit: float = 1  # Decimals cannot overflow, and can be multiplied by an int but not by a float.
    if isinstance(arithmetic, FloatArithmetic):
        _, exponent = np.frexp(np.abs(mdp.rewards).max())
        reward_unit = 2.0 ** (exponent - np.clip(exponent, -_MAX_REWARD_EXPONENT, _MAX_REWARD_EXPONENT))
    model = WorkingModel.from_mdp(mdp, arithmetic, reward_unit)
    if optimal:
        evaluation = policy_iteration(model, policy, progress)
    else:
        assert policy is not None
        evaluation = PolicyEvaluation(model, policy)
    errors = estimate_errors(evaluation, optimal=optimal)

    offset = float(evaluation.offset)
    offset_remainder = evaluation.offset - arithmetic.convert(np.array([offset]))[0]
    return _Candidate(
        solution=_round_to_solution(mdp, evaluation, reward_unit, optimal=optimal),
        errors=errors,
        gain_offset=offset * reward_unit,
        gains_less_offset=((evaluation.gains + offset_remainder) * reward_unit).astype(np.float64),
    )


def _round_to_solution(
    mdp: MDP, evaluation: PolicyEvaluation, reward_unit: float, *, optimal: bool
) -> Solution:
    """Return the `Solution` of an evaluation whose rewards are in multiples of ``reward_unit``."""

    def to_floats(numbers: Numbers) -> Floats:
        return np.asarray(numbers * reward_unit).astype(np.float64)

    # A mean cannot lie outside the range of its terms, though rounding might put it there.
    played_rewards = mdp.rewards[evaluation.action_probabilities > 0]
    gains = np.nan_to_num(to_floats(evaluation.gains + evaluation.offset))
    gains = gains.clip(played_rewards.min(), played_rewards.max())
    start_gains = gains[mdp.start > 0]

    bias_span = float(to_floats(np.ptp(evaluation.relative_values)))
    overflow = f"{mdp.name!r} mixes so slowly, or has such large rewards, that its bias overflows float64"
    start = evaluation.model.arithmetic.convert(mdp.start)
    solution = Solution(
        gain=float(np.clip(mdp.start @ gains, start_gains.min(), start_gains.max())),
        gains=gains,
        bias=to_floats(evaluation.bias),
        policy=evaluation.policy,
        bias_span=bias_span,
        variances=to_floats(_bias_variances(mdp, evaluation) * reward_unit),  # They have the unit squared.
        gaps=to_floats(_suboptimality_gaps(evaluation)),
        residual=float(to_floats(_max_residual(evaluation, optimal=optimal))),
        occupancy=evaluation.chain.occupancy(start).astype(np.float64),
        caveats=() if np.isfinite(bias_span) else (overflow,),
        _labels=(mdp.states, mdp.actions),
        _is_optimal=optimal,
    )
    for value in vars(solution).values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    return solution


def _suboptimality_gaps(evaluation: PolicyEvaluation) -> Numbers:
    """Return what each action loses against the policy, or exactly 0 if rounding could explain the loss."""
    advantage, term_size = evaluation.bias_comparison
    # Even in decimals, the rewards that were given have only the 15 digits of float64.
    reward_rounding = (np.abs(evaluation.rewards) + evaluation.reward_scale[:, None]) / 10**15
    tolerance = np.maximum(evaluation.model.arithmetic.tie_tolerance * term_size, reward_rounding)
    is_tied = np.abs(advantage) <= tolerance
    return np.where(evaluation.model.available & ~is_tied, -advantage, 0)


def _bias_variances(mdp: MDP, evaluation: PolicyEvaluation) -> Numbers:
    """Return the (S, A) variance of the bias at the next state.

    It is computed from the changes of the bias along each move, which stay small where the bias is huge.
    """
    moves, values = evaluation.model.moves, evaluation.relative_values
    mean_change = moves.sum_by_pair(moves.drift_terms(values))
    deviations = values[moves.target] - values[moves.source] - mean_change.ravel()[moves.pair]
    from_moves = moves.sum_by_pair(moves.probability * deviations**2)

    # A step that stays in place changes the bias by 0, and so deviates by the mean change.
    pairs = entry_rows(mdp.transitions)
    is_loop = mdp.transitions.indices == pairs // mdp.n_actions
    stay_probability = np.zeros(mdp.available.shape)
    stay_probability.flat[pairs[is_loop]] = mdp.transitions.data[is_loop]
    from_staying = evaluation.model.arithmetic.convert(stay_probability) * mean_change**2
    return from_moves + np.where(stay_probability > 0, from_staying, 0)


def _max_residual(evaluation: PolicyEvaluation, *, optimal: bool) -> Numbers:
    """Return the most by which an equation of the policy, or if ``optimal`` of optimality, is missed."""
    residuals = [np.abs(evaluation.residuals).max(), np.abs(evaluation.chain.drift(evaluation.gains)).max()]
    if optimal:
        # No action may raise the gain, and none that keeps the gain may have r + p·h above g + h.
        residuals.append(evaluation.gain_comparison.advantage[evaluation.model.available].max())
        excess = evaluation.bias_comparison.advantage + evaluation.residuals[:, None]
        residuals.append(excess[evaluation.no_worse(evaluation.gain_comparison)].max(initial=0))
    return np.max(residuals)
