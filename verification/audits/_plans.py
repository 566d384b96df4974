"""A plan's gain bounds, derived again from its values, one set at a time.

A record holds the sets before any restriction by the planner. A span bound and support selection's slack are
stated in the plan. TUCRL's truncation is not, so it is rebuilt here from the visits.
"""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

import ucrlopt as uo

from .._inputs import Array

_SWEEPS = 300


def tolerance(record: "uo.EpisodeRecord") -> float:
    """What rounding, or the oracle's error in an uncertified plan, can do to a gain bound."""
    rewards = record.model.rewards[record.model.available]
    rounding = 1e-9 * np.abs(rewards).max()
    return float(rounding + (1e-9 if record.plan.certified else 1e-6) * np.ptp(record.plan.values))


def reached(record: "uo.EpisodeRecord") -> Array:
    """The mask of the states visited before the episode, and its first."""
    return record.model.visits.any(axis=1) | (np.arange(record.model.n_states) == record.state)


def confined(record: "uo.EpisodeRecord") -> Array:
    """The pairs that TUCRL keeps from unreached states: those with max(1, n − 1) > √(t/SA).

    If that is every pair of the reached states, it plans on these states alone, and all pairs lead there.
    """
    available = record.model.available
    own = reached(record)[:, None] & available
    old = own & (np.maximum(1, record.model.visits - 1) > np.sqrt(record.t / available.sum()))
    return available if (old == own).all() else old


def truncated(record: "uo.EpisodeRecord", pairs: Array) -> "uo.PlausibleMDP":
    """The episode's model with ``pairs`` confined to the reached states, if its sets allow that."""
    if record.covered is not None and not (support := reached(record)).all():
        with suppress(uo.InputError):
            return record.model.restrict(pairs, support)
    return record.model


def follows(plan: "uo.Plan", model: "uo.PlausibleMDP", allowed: float) -> bool:
    """Whether one sweep of ``model`` from the plan's values u proves its bounds.

    That takes low ≤ min(Lu − u) under the plan's own policy, and max(Lu − u) ≤ high + slack.
    """
    u, worth = plan.values, model.rewards
    try:
        for state, action in np.argwhere(model.available).tolist():
            worth[state, action] += model.set(state, action).maximize(u).value
    except (uo.OracleError, uo.InputError):  # As for a set that a truncation has emptied.
        return False
    best, own = worth.max(axis=1), (np.where(model.available, worth, 0) * _chances(plan, model)).sum(axis=1)
    ceiling = np.inf if plan.span is None else best.min() + plan.span
    low, high = plan.gain_bounds
    return bool(
        low <= (np.minimum(own, ceiling) - u).min() + allowed
        and (np.minimum(best, ceiling) - u).max() <= high + plan.slack + allowed
    )


def contradiction(record: "uo.EpisodeRecord") -> str | None:
    """Proof, from plans made afresh, that the bounds are false however the unreached states were treated."""
    model, plan, allowed = record.model, record.plan, tolerance(record)
    (low, high), played = plan.gain_bounds, _chances(plan, model) > 0
    least = _gain_bounds(truncated(record, model.available), plan.span, allowed)[0]
    if not high + plan.slack >= least - allowed:
        return f"the plan's upper bound is {high + plan.slack:.6g}, and a plausible model gains {least:.6g}"
    sets = [[model.set(s, a) if on else None for a, on in enumerate(row)] for s, row in enumerate(played)]
    most = _gain_bounds(uo.PlausibleMDP(sets, model.rewards), None, allowed)[1]
    if not low <= most + allowed:
        return f"the plan's lower bound is {low:.6g}, and its policy gains at most {most:.6g} in any model"
    return None


def _gain_bounds(model: "uo.PlausibleMDP", span: float | None, tol: float) -> tuple[float, float]:
    with warnings.catch_warnings(), suppress(uo.OracleError, uo.InputError):
        warnings.simplefilter("ignore", uo.ConvergenceWarning)  # The bounds hold at every sweep.
        return uo.evi(model, tol=100 * tol, max_sweeps=_SWEEPS, span=span).gain_bounds
    return -np.inf, np.inf


def _chances(plan: "uo.Plan", model: "uo.PlausibleMDP") -> Any:
    policy = np.asarray(plan.policy)
    return policy if policy.ndim == 2 else policy[:, None] == np.arange(model.n_actions)
