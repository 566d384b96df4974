"""A plan's gain bounds, derived again from its values, one set at a time and outside the compiled loop."""

import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo

_SWEEPS = 300


class Planned(NamedTuple):
    """An episode's plan, beside the sets that the planner was given and those that it planned on."""

    plan: "uo.Plan"
    given: "uo.PlausibleMDP"
    solved: "uo.PlausibleMDP"
    is_stated: bool  # Whether the plan told its problem. If not, ``solved`` is ``given``.
    reached: np.ndarray  # The mask of the states visited before the episode, and its first.

    @property
    def allowed(self) -> float:
        """What rounding, or a solver's error, can do to a gain bound."""
        rewards = self.given.rewards[self.given.available]
        rounding = 1e-9 * np.ptp(rewards) + 1e-14 * (np.abs(rewards).max() + np.abs(self.plan.values).max())
        return float(rounding + self.accuracy * np.ptp(self.plan.values))

    @property
    def accuracy(self) -> float:
        """The error of an inner problem's answer, as a share of the span of its objective."""
        is_exact = self.plan.duality_gap is not None and self.plan.duality_gap < 1e-12
        return 1e-9 if is_exact else 1e-6

    def inner_problem(self, state: int, action: int) -> tuple[float, np.ndarray]:
        """A constant and an objective f, such that a row q of the pair has the Q-value constant + q·f."""
        rewards = self.given.successor_rewards(state, action)
        return float(rewards.max()), self.plan.values + (rewards - rewards.max())


def planned(record: "uo.EpisodeRecord") -> Planned:
    """A planner may change the sets. A plan for other rewards, or the worst case, is not the episode's."""
    model, plan = record.model, record.plan
    if model is None or plan is None:
        raise uo.InputError("this agent's episodes have no plans: give each Episode its `plan` and `model`")
    operator = plan.operator
    reached = model.visits.any(axis=1) | (np.arange(model.n_states) == record.state)
    if operator is None or operator.pessimistic or operator.policy is not None:
        return Planned(plan, model, model, False, reached)
    is_stated = operator.given is model or np.array_equal(operator.given.rewards, model.rewards)
    return Planned(plan, model, operator.model if is_stated else model, is_stated, reached)


def follows(episode: Planned) -> bool:
    """Whether one sweep from the plan's values u proves its bounds.

    That takes low ≤ min(Lu − u) under the plan's own policy, and max(Lu − u) ≤ high + slack.
    """
    plan, model = episode.plan, episode.solved
    u, worth = plan.values, np.full(model.available.shape, -np.inf)
    widest = np.ptp(u)  # Of the inner objectives, which rewards that depend on the next state can stretch.
    try:
        for state, action in np.argwhere(model.available).tolist():
            constant, objective = episode.inner_problem(state, action)
            worth[state, action] = constant + model.set(state, action).maximize(objective).value
            widest = max(widest, np.ptp(objective))
    except (uo.OracleError, uo.InputError):
        return False
    best = worth.max(axis=1)
    own = (np.where(model.available, worth, 0) * _chances(plan, model)).sum(axis=1)
    ceiling = np.inf if plan.span is None else best.min() + plan.span
    low, high = plan.gain_bounds
    allowed = episode.allowed + episode.accuracy * (widest - np.ptp(u))
    return bool(
        low <= (np.minimum(own, ceiling) - u).min() + allowed
        and (np.minimum(best, ceiling) - u).max() <= high + plan.slack + allowed
    )


def contradiction(episode: Planned) -> str | None:
    """Proof, from plans made afresh, that the bounds are false.

    A plan that does not tell its problem may have been made on the reached states alone, so that must not
    count against it.
    """
    plan, model, allowed = episode.plan, episode.solved, episode.allowed
    low, high = plan.gain_bounds[0], plan.gain_bounds[1] + plan.slack
    narrowest = model
    if not episode.is_stated:
        with suppress(uo.InputError):
            narrowest = model.restrict(model.available, episode.reached)
    least = _gain_bounds(narrowest, plan.span, allowed)[0]
    if not high >= least - allowed:
        return f"the plan's upper bound is {high:.6g}, and a plausible model gains {least:.6g}"
    most = _gain_bounds(_as_played(episode), None, allowed)[1]
    if not low <= most + allowed:
        return f"the plan's lower bound is {low:.6g}, and its policy gains at most {most:.6g} in any model"
    return None


def forbids_truth(episode: Planned, mdp: "uo.MDP") -> bool:
    """Whether the planner cut, or may have cut, a real move from a reached state to an unreached one."""
    outside = 1.0 * ~episode.reached
    leaving = np.argwhere(
        (mdp.transitions @ outside > 0).reshape(len(outside), -1) & episode.reached[:, None]
    )
    if episode.solved is episode.given:
        return len(leaving) > 0 and not episode.is_stated and not follows(episode)
    return any(episode.solved.set(*pair).maximize(outside).value <= 1e-9 for pair in leaving.tolist())


def _as_played(episode: Planned) -> "uo.PlausibleMDP":
    """The planned sets and the given rewards, with only the actions that the plan's policy plays."""
    sets, rewards = [], []
    for state, chances in enumerate(_chances(episode.plan, episode.solved)):
        actions = np.flatnonzero(chances).tolist()
        sets.append([episode.solved.set(state, action) for action in actions])
        paid = (episode.given.successor_rewards(state, action) for action in actions)
        rewards.append([vector if np.ptp(vector) else vector[0] for vector in paid])
    return uo.PlausibleMDP(sets, rewards)


def _gain_bounds(model: "uo.PlausibleMDP", span: float | None, tol: float) -> tuple[float, float]:
    with warnings.catch_warnings(), suppress(uo.OracleError, uo.InputError):
        warnings.simplefilter("ignore", uo.ConvergenceWarning)  # The bounds hold at every sweep.
        return uo.evi(model.operator(), tol=100 * tol, max_sweeps=_SWEEPS, span=span).gain_bounds
    return -np.inf, np.inf


def _chances(plan: "uo.Plan", model: "uo.PlausibleMDP") -> Any:
    policy = np.asarray(plan.policy)
    return policy if policy.ndim == 2 else policy[:, None] == np.arange(model.n_actions)
