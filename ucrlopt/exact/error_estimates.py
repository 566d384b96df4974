"""Estimates of how far a computed solution may be from the true one.

A small residual is not enough. The error of an evaluation is its residual times the time that the chain takes
to mix. And an action that rounding has made look tied may in truth be better, by an amount that another
policy could collect again and again. Each of these effects gives an estimate, and the greatest is the result.
"""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._util.arrays import Bools
from .._util.progress import Progress
from ..mdp.graph import Numbers
from .arithmetic import max_relative_error
from .evaluation import PolicyEvaluation
from .policy_iteration import policy_iteration


class ErrorEstimates(NamedTuple):
    """Estimates of a solution's relative error.

    Attributes:
        strict: The error if each state's figures are measured against their own size, however small that is.
        lenient: The same, but forgiving errors that are small beside the least difference between rewards.
        has_ties: Whether an action that differs from the policy's is tied with it.
    """

    strict: float
    lenient: float
    has_ties: bool


class _AbsoluteError(NamedTuple):
    """Estimates of absolute errors, and the sizes against which they are measured."""

    errors: Numbers
    sizes: Numbers


_UNBOUNDED = ErrorEstimates(strict=np.inf, lenient=np.inf, has_ties=False)


def estimate_errors(evaluation: PolicyEvaluation, *, optimal: bool) -> ErrorEstimates:
    """Estimate the error of an evaluation and, if ``optimal``, that of the claim that no policy is better."""
    condition_number = evaluation.chain.condition_number()
    if condition_number is None:
        return _UNBOUNDED
    errors = list(_evaluation_errors(evaluation, condition_number))
    estimates = _relative_estimates(errors, evaluation, has_ties=False)
    if not optimal or not np.isfinite(estimates.lenient):
        return estimates

    keeps_gain = evaluation.no_worse(evaluation.gain_comparison)
    alternatives = keeps_gain & ~_same_as_policy(evaluation)
    bias_ties = alternatives & evaluation.no_worse(evaluation.bias_comparison)
    if bias_ties.any():
        errors.append(_bias_tie_error(evaluation, bias_ties))

    gains = evaluation.gains
    tolerance = evaluation.model.arithmetic.tie_tolerance * evaluation.reward_scale
    is_below_best = (gains.max() - gains > tolerance)[:, None]
    gain_ties = alternatives & is_below_best
    if gain_ties.any():
        gain_tie_error = _gain_tie_error(evaluation, keeps_gain, is_below_best)
        if gain_tie_error is None:
            return _UNBOUNDED._replace(has_ties=True)
        errors.append(gain_tie_error)

    if bias_ties.any() or gain_ties.any():
        return _relative_estimates(errors, evaluation, has_ties=True)
    return estimates


def _relative_estimates(
    errors: list[_AbsoluteError], evaluation: PolicyEvaluation, *, has_ties: bool
) -> ErrorEstimates:
    resolution = evaluation.model.reward_resolution
    return ErrorEstimates(
        strict=max(max_relative_error(error, size) for error, size in errors),
        lenient=max(max_relative_error(error, size + resolution) for error, size in errors),
        has_ties=has_ties,
    )


def _evaluation_errors(evaluation: PolicyEvaluation, condition_number: Numbers) -> Iterator[_AbsoluteError]:
    """Yield the errors that the residuals of the policy's own equations can cause."""
    chain, reward_scale = evaluation.chain, evaluation.reward_scale
    residuals = np.abs(evaluation.residuals) + evaluation.model.arithmetic.rounding * evaluation.term_sizes

    # The residual of a state's equation can recur at every move on the way to an anchor.
    yield _AbsoluteError(residuals * np.where(chain.is_anchor, 1, condition_number), evaluation.term_sizes)
    # The error of the relative values is the expected total of the residuals on that way.
    value_error = np.abs(chain.stopped.expected_cost(residuals)).max(keepdims=True)
    yield _AbsoluteError(value_error, np.ptp(evaluation.relative_values) + reward_scale.max())
    # The residual of g = Pg can recur in the same way.
    gain_term_sizes = chain.moves.sum_by_state(chain.moves.rounding_scales(reward_scale))
    yield _AbsoluteError(np.abs(chain.drift(evaluation.gains)) * condition_number, gain_term_sizes)


def _bias_tie_error(evaluation: PolicyEvaluation, ties: Bools) -> _AbsoluteError:
    """Return what the pairs of an (S, A) mask, which are tied on gain and on bias, could add to the gain.

    An action that may be better by ε can add ε. That holds even if it leads away from its state, because a
    much worse action that is seldom needed may lead back.
    """
    model = evaluation.model
    advantage, term_size = evaluation.bias_comparison
    errors = np.abs(advantage) + model.arithmetic.rounding * term_size
    reward_sizes = np.abs(evaluation.rewards) + evaluation.reward_scale[:, None]
    sizes = reward_sizes + np.minimum(term_size, model.reward_resolution)
    return _AbsoluteError(errors[ties], sizes[ties])


def _gain_tie_error(
    evaluation: PolicyEvaluation, keeps_gain: Bools, is_below_best: Bools
) -> _AbsoluteError | None:
    """Return what the actions that seem to keep the gain could add to it, or None if that is unbounded.

    Such an action may lead to a class of higher gain, with a probability so small that rounding hides it.
    Its *leak* is the most gain that it could add in this way, and a loop can repeat the leak. So take the
    model of these actions in which each pays its leak. The most that any policy collects is the optimal bias
    of that model, provided that its gain is 0.

    Args:
        evaluation: The policy's evaluation.
        keeps_gain: (S, A) mask of the pairs that are no worse than the policy by gain.
        is_below_best: (S, 1) mask of the states whose gain is below the greatest.
    """
    model, reward_scale = evaluation.model, evaluation.reward_scale
    moves = model.moves
    changes, term_sizes = moves.drift_terms(evaluation.gains), moves.rounding_scales(reward_scale)
    reaches_other_gains = moves.sum_by_pair(np.abs(changes) > model.arithmetic.tie_tolerance * term_sizes) > 0
    may_leak = reaches_other_gains & keeps_gain & is_below_best
    rounding = model.arithmetic.rounding * moves.sum_by_pair(term_sizes)
    leaks = (np.abs(moves.sum_by_pair(changes)) + rounding) * may_leak

    is_kept = keeps_gain.ravel()[moves.pair]
    leak_model = dataclasses.replace(
        model,
        moves=moves.select(is_kept),
        float_moves=model.float_moves.select(is_kept),
        available=keeps_gain,
        rewards=leaks,
        reward_remainders=0 * leaks,
        reward_resolution=leaks.ravel().max(keepdims=True),
    )
    hidden_progress = Progress("")  # It is never entered, so it shows nothing.
    most_leaked = policy_iteration(leak_model, evaluation.policy, hidden_progress)
    if (most_leaked.gains + most_leaked.offset != 0).any() or most_leaked.chain.condition_number() is None:
        return None
    return _AbsoluteError(most_leaked.bias, np.where(reward_scale > 0, reward_scale, reward_scale.max()))


def _same_as_policy(evaluation: PolicyEvaluation) -> Bools:
    """Return the (S, A) mask of the pairs that have the same reward and moves as the policy's own action.

    The moves are compared by a random projection. The small power keeps a tiny probability visible in it.
    """
    moves, rewards = evaluation.model.float_moves, evaluation.rewards
    direction = np.random.default_rng(0).random(moves.n_states)
    projections = moves.sum_by_pair(moves.probability**0.01 * direction[moves.target])
    same_moves = projections == evaluation.under_policy(projections)[:, None]
    return same_moves & (rewards == evaluation.under_policy(rewards)[:, None])
