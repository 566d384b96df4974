"""Exact solution of a known model: in float64 where that can be confirmed, and else in longer decimals."""

import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats
from .._util.errors import ConvergenceWarning, InputError, PrecisionError
from .._util.progress import Progress
from .._util.validation import as_floats, row_divisors
from ..io.load import ModelLike, load
from ..mdp.graph import moves_of
from ..mdp.model import MDP, cached_result, pair_name
from .arithmetic import NEEDED, QUICK, SLOW, WANTED, Arithmetic, Decimals, Float64, TooCostly, first_digits
from .doubts import Doubts, doubts_about
from .gain_bounds import gain_bounds
from .iteration import iterate
from .solution import Solution, solution_of
from .values import Values, problem_of

_SMALL = 400
"""Up to this many transitions, decimals take milliseconds."""


class _Answer(NamedTuple):
    """A solution, with its gains as ``offset + excess`` in more digits than one float64 holds."""

    solution: Solution
    doubts: Doubts
    offset: float
    excess: Floats


def solve(mdp: ModelLike) -> Solution:
    """The optimal gain from every state, the optimal bias, and a deterministic policy that attains both.

    The model may be periodic or multichain, and its probabilities and rewards of any sizes. The method is
    policy iteration on the first three terms of the discounted value's expansion about discount 1: the third
    breaks ties so that the bias is the largest among gain-optimal policies. The result is remembered with
    the model.

    Raises:
        PrecisionError: Six digits cannot be confirmed. Its ``bounds`` hold the optimal gain from the start.
    """
    mdp = load(mdp)
    return _accepted(mdp, cached_result(mdp, _optimum), optimal=True)


def gains_above(mdp: MDP, base: float) -> Floats:
    """``solve(mdp).gains - base``, with the digits that rounding a gain near a large ``base`` would lose."""
    answer = cached_result(mdp, _optimum)
    return (answer.offset - base) + answer.excess


def evaluate(mdp: ModelLike, policy: ArrayLike) -> Solution:
    """The gain and bias of a policy: an action's index for each state, or (S, A) probabilities.

    Raises:
        PrecisionError: Six digits cannot be confirmed. Its ``bounds`` hold the policy's gain from the start.
    """
    mdp = load(mdp)
    return _accepted(mdp, _best_answer(mdp, _checked_policy(mdp, policy), optimal=False), optimal=False)


def _accepted(mdp: MDP, answer: _Answer, *, optimal: bool) -> Solution:
    """The solution if it is confirmed, and else an error with bounds."""
    solution = answer.solution
    if not answer.doubts.coarse <= NEEDED:
        low, high = gain_bounds(mdp, solution.policy, solution.bias, optimal=optimal)
        subject = repr(mdp.name) if optimal else f"this policy on {mdp.name!r}"
        raise PrecisionError(
            f"the gain and bias of {subject} cannot both be confirmed to six digits: it mixes too slowly for "
            f"float64, and is too large for more digits. Its gain from the start is between {low} and {high}",
            (low, high),
        )
    for caveat in solution.caveats:
        warnings.warn(caveat, ConvergenceWarning, stacklevel=3)
    return solution


def _checked_policy(mdp: MDP, policy: ArrayLike) -> Any:
    given, shape = as_floats(policy, "policy"), mdp.available.shape
    stored: Any
    if given.shape == shape[:1]:
        if (bad := ~np.isin(given, np.arange(mdp.n_actions))).any():
            state, last = mdp.states[int(bad.argmax())], mdp.n_actions - 1
            raise InputError(
                f"policy plays {given[bad][0]:g} in state {state!r}, but actions are 0 to {last}"
            )
        stored = given.astype(np.intp)
        weights = stored[:, None] == np.arange(mdp.n_actions)
    elif given.shape == shape:
        totals = row_divisors(given.sum(axis=1), mdp.n_actions)
        if (bad := np.isnan(totals) | (given < 0).any(axis=1)).any():
            raise InputError(f"policy is not a distribution in state {mdp.states[int(bad.argmax())]!r}")
        stored = weights = given / totals[:, None]
    else:
        raise InputError(f"policy must have shape {shape[:1]} or {shape}, not {given.shape}")
    if (bad := (weights > 0) & ~mdp.available).any():
        raise InputError(f"policy plays {pair_name(mdp, bad.argmax())}, which is unavailable")
    return stored


def _optimum(mdp: MDP) -> _Answer:
    return _best_answer(mdp, None, optimal=True)


def _best_answer(mdp: MDP, policy: Any, *, optimal: bool) -> _Answer:
    """The answer in float64, or if that is in doubt, in ever longer decimals while they can be afforded."""
    with np.errstate(all="ignore"), Progress(f"Solving {mdp.name}") as progress:
        progress.show(note="policies tried")
        answer = _attempt(mdp, Float64(), policy, progress, optimal=optimal)
        if answer.doubts.fine <= WANTED and not _delicate(mdp, answer.doubts):
            return answer
        progress.show(note="policies tried, now with more digits")
        allowance = QUICK if answer.doubts.coarse <= NEEDED else SLOW
        decimals = Decimals(first_digits(moves_of(mdp)) + int(2 * _reward_digits(mdp)), allowance)
        with suppress(TooCostly):
            while True:
                with decimals.context():
                    sharper = _attempt(mdp, decimals, answer.solution.policy, progress, optimal=optimal)
                if sharper.doubts.fine <= Float64.rounding:
                    return sharper
                if sharper.doubts.coarse <= answer.doubts.coarse:
                    answer = sharper
                decimals.sharpen()
        return answer


def _reward_digits(mdp: MDP) -> float:
    """How many orders of magnitude the rewards span."""
    sizes = np.abs(mdp.rewards[mdp.rewards != 0])
    return float(np.log10(sizes.max()) - np.log10(sizes.min())) if sizes.size else 0.0


def _delicate(mdp: MDP, doubts: Doubts) -> bool:
    """Whether a model's scales differ so much that what float64 takes for rounding may be meant."""
    digits = -np.log10(mdp.transitions.data.min())
    if mdp.transitions.nnz > _SMALL:
        return bool(doubts.ties and digits > 9)
    return bool(max(digits, _reward_digits(mdp)) > (3 if doubts.ties else 9))


def _attempt(mdp: MDP, arithmetic: Arithmetic, policy: Any, progress: Progress, *, optimal: bool) -> _Answer:
    """Solve or evaluate in one kind of number."""
    # A power of two, which keeps sums of extreme rewards from overflowing.
    exponent = np.frexp(np.abs(mdp.rewards).max())[1]
    unit = 2.0 ** (exponent - np.clip(exponent, -300, 300)) if isinstance(arithmetic, Float64) else 1
    problem = problem_of(mdp, arithmetic, unit)
    values = iterate(problem, policy, progress) if optimal else Values(problem, policy)
    doubts = doubts_about(values, optimal=optimal)
    offset = float(values.offset)
    rounded_off = values.offset - arithmetic.array(np.array([offset]))[0]
    excess = ((values.gains + rounded_off) * unit).astype(np.float64)
    return _Answer(solution_of(mdp, values, unit, optimal=optimal), doubts, offset * unit, excess)
