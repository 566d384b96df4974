"""Which pairs make a log's gain interval wide, and about how many more visits would halve it.

This is a forecast, with no guarantee. Each end of the interval is the gain of an *extreme model*: the worst
or the best plausible one. Let q and h be that model's transitions and bias, and let p̂ be the estimated
transitions. A pair's *contribution* to that end is about

    (its occupancy in the extreme model) × (half the width of its reward interval + |(q − p̂)·h|).

Each round adds hypothetical visits to the pairs that contribute most, and plans both ends again, until the
width has halved. Planning again takes account of any change in the best policy on the way.

The rounds can stall. While the sets are wide, an extreme model can stay in any one poorly known state, so a
round corrects only that state, and the width does not move until all of them are corrected. If the rounds
have not halved the width, the forecast instead raises every pair to one common number of visits.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints, Label, Policy
from .._util.progress import Progress
from .._util.validation import played_pairs
from ..confidence.counts import History
from ..exact.solve import evaluate
from ..io.logs.transition_log import TransitionLog
from ..mdp.model import MDP
from ..planning.plan import Plan
from .confidence_region import ConfidenceRegion, plan_both_ends

_TARGET_SHARE = 0.9
"""Each round adds visits to the fewest pairs that together make this share of all contributions."""
_VISIT_GROWTH = 1.25
"""A round multiplies the visits of those pairs by this, and raises them to at least `_MIN_VISITS`."""
_MIN_VISITS = 10
_MAX_ROUNDS = 200
_MAX_VISITS = 1e12
"""No pair is raised beyond this many visits."""
_MIN_WIDTH = 1e-5
"""An interval as narrow as this, on [0, 1], is not narrowed further."""
_INITIAL_TOLERANCE = 1e-6
"""The tolerance of planning before any visit is added, on [0, 1]."""
_RELATIVE_TOLERANCE = 1e-3
"""The tolerance of planning in the rounds, as a share of the interval's initial width."""


class Bottleneck(NamedTuple):
    """A state-action pair that needs more visits if a gain interval is to become narrower.

    Attributes:
        state: The label of its state in the log.
        action: The label of its action in the log.
        visits: How many times the pair occurs in the log.
        share: The approximate fraction of the interval's width that is due to this pair. It is 0 for a pair
            that matters only after other pairs have had more visits.
        more_visits: About how many more visits it needs. The width is forecast to halve only if all the pairs
            that `GainInterval.bottlenecks` returns get their visits.

    Examples:
        >>> import ucrlopt as uo
        >>> log = uo.TransitionLog([0] * 100, [0] * 100, [0.5] * 100, [0] * 100, states=1, actions=2)
        >>> worst = uo.gain_interval(log, reward_range=(0, 1)).bottlenecks()[0]
        >>> worst.state, worst.action, worst.visits  # The action that was never tried.
        (0, 1, 0)
    """

    state: Label
    action: Label
    visits: int
    share: float
    more_visits: int


def find_bottlenecks(region: ConfidenceRegion, policy: Policy | None) -> tuple[Bottleneck, ...]:
    """Return the pairs that need more visits to halve the interval of ``policy``, or of the optimal gain.

    They are sorted by their shares of the present width, and then by the visits that they need. There are
    none unless the width was seen to halve.
    """
    estimate = _point_estimate(region)
    initial = _width_by_pair(region, region.history, estimate, policy, _INITIAL_TOLERANCE)
    if initial.width <= _MIN_WIDTH:
        return ()
    with Progress("Forecasting visits") as progress:

        def forecast(visits: Floats) -> _WidthByPair:
            history = estimate.expected_history(visits)
            result = _width_by_pair(region, history, estimate, policy, _RELATIVE_TOLERANCE * initial.width)
            progress.show(note=f"the forecast width is {result.width / initial.width:.0%} of the present one")
            return result

        visits = _add_to_largest_contributors(region.history.visits, initial, forecast)
        if visits is None:
            pairs = region.available if policy is None else played_pairs(policy, region.log.n_actions)
            is_relevant = pairs.ravel()
            visits = _raise_to_common_level(region.history.visits, is_relevant, initial.width / 2, forecast)
    if visits is None:
        return ()

    log = region.log
    more_visits = visits - region.history.visits
    shares = initial.contributions / (initial.contributions.sum() or 1)
    return tuple(
        Bottleneck(
            state=log.states[pair // log.n_actions],
            action=log.actions[pair % log.n_actions],
            visits=int(log.visits.flat[pair]),
            share=float(shares[pair]),
            more_visits=int(more_visits[pair]),
        )
        for pair in np.lexsort((-more_visits, -shares))
        if more_visits[pair] > 0
    )


def _add_to_largest_contributors(
    logged: Floats, initial: "_WidthByPair", forecast: Callable[[Floats], "_WidthByPair"]
) -> Floats | None:
    """Return the (S·A,) visits with which the rounds halve the width, or None if they fail to."""
    visits, current = logged.copy(), initial
    for _ in range(_MAX_ROUNDS):
        if not current.contributions.any():
            break
        chosen = _largest_contributors(current.contributions)
        visits[chosen] = np.maximum(np.ceil(_VISIT_GROWTH * visits[chosen]), _MIN_VISITS)
        if visits.max() > _MAX_VISITS:
            break
        current = forecast(visits)
        if current.width <= initial.width / 2:
            return visits
    return None


def _raise_to_common_level(
    logged: Floats, is_relevant: Bools, target_width: float, forecast: Callable[[Floats], "_WidthByPair"]
) -> Floats | None:
    """Return (S·A,) visits that reach ``target_width``, or None if even `_MAX_VISITS` of each pair do not.

    Every relevant pair is raised to the same level, which is found by bisection of its logarithm.
    """

    def visits_at(level: float) -> Floats:
        return np.where(is_relevant, np.maximum(logged, math.ceil(level)), logged)

    too_few, enough = 1.0, _MAX_VISITS
    if forecast(visits_at(enough)).width > target_width:
        return None
    while enough > _VISIT_GROWTH * too_few:
        level = math.sqrt(too_few * enough)
        if forecast(visits_at(level)).width <= target_width:
            enough = level
        else:
            too_few = level
    return visits_at(enough)


def _largest_contributors(contributions: Floats) -> Ints:
    """Return the fewest pairs whose contributions add up to `_TARGET_SHARE` of the total."""
    order = np.argsort(-contributions)
    n_pairs = 1 + np.searchsorted(contributions[order].cumsum(), _TARGET_SHARE * contributions.sum())
    return order[:n_pairs]


class _PointEstimate(NamedTuple):
    """The model from which hypothetical visits are taken to come. The pair (s, a) is at index s·A + a.

    Attributes:
        transitions: (S·A, S) probabilities.
        reward_means: (S·A,) mean rewards, on [0, 1].
        reward_variances: (S·A,) variances of those rewards.
    """

    transitions: sparse.csr_array
    reward_means: Floats
    reward_variances: Floats

    def expected_history(self, visits: Floats) -> History:
        """Return the history to expect from (S·A,) ``visits``. A positive count is rounded to at least 1."""
        counts = sparse.csr_array(sparse.diags_array(visits) @ self.transitions)
        counts.data = np.maximum(counts.data.round(), counts.data > 0)
        return History.from_counts(counts, self.reward_means, self.reward_variances)


def _point_estimate(region: ConfidenceRegion) -> _PointEstimate:
    """Return the log's empirical model, with a guess for each pair that was never tried.

    An untried pair is taken to be uniform on its declared support, or else to move as its state's other
    actions do. Its reward is taken to be Bernoulli, with the mean of the whole log.
    """
    log, history = region.log, region.history
    is_tried = log.visits.ravel() > 0
    guesses = _pooled_counts(log) if region.support is None else region.support
    weights = log.counts + sparse.diags_array(1.0 - is_tried) @ guesses
    transitions = sparse.diags_array(1 / np.maximum(weights.sum(axis=1), 1)) @ weights
    overall_mean = np.average(history.reward_means, weights=history.visits)
    return _PointEstimate(
        transitions=sparse.csr_array(transitions),
        reward_means=np.where(is_tried, history.reward_means, overall_mean),
        reward_variances=np.where(is_tried, history.reward_variances, overall_mean * (1 - overall_mean)),
    )


def _pooled_counts(log: TransitionLog) -> sparse.csr_array:
    """Return (S·A, S) counts, in which each pair has the counts of all the actions of its state.

    A state that was never visited gets one transition, to the most visited state.
    """
    state_of_pair = np.arange(log.visits.size) // log.n_actions
    state_visits = log.visits.sum(axis=1)
    unvisited = np.flatnonzero(state_visits == 0)
    logged = sparse.coo_array(log.counts)
    sources = np.concatenate([state_of_pair[logged.row], unvisited])
    successors = np.concatenate([logged.col, np.full(len(unvisited), state_visits.argmax())])
    counts = np.concatenate([logged.data, np.ones(len(unvisited))])
    by_state = sparse.csr_array((counts, (sources, successors)), (log.n_states, log.n_states))
    return by_state[state_of_pair]


class _WidthByPair(NamedTuple):
    """An interval's width on [0, 1], and the (S·A,) contributions of the pairs to its two ends together."""

    width: float
    contributions: Floats


def _width_by_pair(
    region: ConfidenceRegion, history: History, estimate: _PointEstimate, policy: Policy | None, tol: float
) -> _WidthByPair:
    """Return the width that the interval would have for ``history``, and each pair's contribution to it."""
    model = region.plausible_model(history)
    plans = plan_both_ends(model, policy, tol)
    low = max(plans.pessimistic.state_bounds[:, 0].min(), 0)
    high = min(plans.optimistic.state_bounds[:, 1].max(), 1)
    # Both rewards of an unavailable pair are −∞. Raising them to 0 gives that pair the radius 0.
    reward_radii = (np.maximum(model.rewards, 0) - np.maximum(model.lower_rewards, 0)).ravel() / 2
    to_lower_end = _contributions_to_end(plans.pessimistic, estimate, reward_radii)
    to_upper_end = _contributions_to_end(plans.optimistic, estimate, reward_radii)
    return _WidthByPair(width=high - low, contributions=to_lower_end + to_upper_end)


def _contributions_to_end(plan: Plan, estimate: _PointEstimate, reward_radii: Floats) -> Floats:
    """Return the (S·A,) contributions to the end that ``plan`` bounds, by the module's formula."""
    extreme = plan.extreme_model()
    n_states = len(plan.values)
    # The interval covers every state, so the occupancy is that of a uniform start.
    uniform_start = np.full(n_states, 1 / n_states)
    mdp = MDP(extreme.transitions, extreme.rewards, available=extreme.available, start=uniform_start)
    action_probabilities = plan.policy if plan.policy.ndim == 2 else np.eye(extreme.n_actions)[plan.policy]
    pair_occupancy = (evaluate(mdp, plan.policy).occupancy[:, None] * action_probabilities).ravel()
    transition_errors = abs((extreme.transitions - estimate.transitions) @ plan.values)
    return pair_occupancy * (reward_radii + transition_errors)
