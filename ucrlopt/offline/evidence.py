"""A log, what the user knows beside it, and the models that these leave plausible."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Bools, Floats
from .._util.errors import ConvergenceWarning, InputError
from .._util.validation import as_floats, check_delta
from ..confidence.counts import History
from ..confidence.estimator import estimate
from ..confidence.registry import REWARD_RULES
from ..confidence.support import check_support
from ..io.log_files import load_log
from ..io.log_options import NEEDS, Unstated
from ..io.logs import TransitionLog, unit_rewards
from ..planning.evi import evi
from ..planning.model import PlausibleMDP, assemble
from ..planning.plan import Plan

RuleOrName = str | Callable[..., Any]
_SCALING_ERROR = 2.0**-50


class Evidence:
    """The arguments are those of `gain_interval`. Its models have their rewards mapped onto [0, 1].

    ``of_optimum`` says whether the optimal gain is asked for, which depends on actions that were never seen.

    Attributes:
        available: The (S, A) mask of the pairs that can be played.
        support: A CSR mask with the pair (s, a) in row s·A + a, or None.
        history: The log's counts, and its rewards on [0, 1].
        model: What the history leaves plausible.
    """

    def __init__(
        self,
        log: Any,
        rule: RuleOrName,
        rewards: RuleOrName | None,
        delta: float,
        reward_range: Any,
        available: ArrayLike | None,
        support: Any,
        known_rewards: ArrayLike | None,
        *,
        of_optimum: bool,
    ) -> None:
        is_needed = {
            "states": support is None,
            "actions": of_optimum and support is None and available is None,
            "reward_range": reward_range is None and known_rewards is None,
        }
        self.log = log = _complete(log, is_needed)
        self.delta = check_delta(delta)
        self._rule = rule
        self.support = None if support is None else _support(log, support)
        self.available = _available(log, available, self.support)

        self._known: Floats | None = None
        self._reward_rule = None
        if known_rewards is None:
            namesake = isinstance(rule, str) and rule.partition(":")[0].strip() in REWARD_RULES
            self._reward_rule = rewards or (rule if namesake else "mix-ucrl")
            self.reward_range = self._range_of_log(reward_range)
            self.history = History.of(log.counts, *unit_rewards(log, *self.reward_range))
        elif rewards is not None:
            raise InputError("give known_rewards or a rule for rewards, not both")
        else:
            self.reward_range = self._know(known_rewards)
            self.history = History.of(log.counts)
        self.model = self.plausible(self.history)

    def _range_of_log(self, given: Any) -> tuple[float, float]:
        least, most = self.log.reward_range
        ends = (as_floats(given, "reward_range") + 0.0).tolist()  # Adding 0 turns −0 into 0.
        if np.shape(ends) != (2,) or not (
            ends[0] <= least <= most <= ends[1] and 0 < ends[1] - ends[0] < math.inf
        ):
            raise InputError(
                f"reward_range must be finite (low, high) around the log's rewards, {least!r} to {most!r}"
            )
        return ends[0], ends[1]

    def _know(self, given: ArrayLike) -> tuple[float, float]:
        means, shape = as_floats(given, "known_rewards") + 0.0, self.available.shape
        if means.shape != shape or not (abs(means[self.available]) < 1e300).all():
            raise InputError(
                f"known_rewards must have shape {shape}, and be finite where a pair is available"
            )
        low, high = _widened(float(means[self.available].min()), float(means[self.available].max()))
        self._known = (np.where(self.available, means, low).ravel() - low) / (high - low)
        return low, high

    def plausible(self, history: History) -> PlausibleMDP:
        found = estimate(
            history, self.available, self._rule, self._reward_rule, self.delta, support=self.support
        )
        ends = (found.lower, found.upper) if self._known is None else (self._known, self._known)
        lower, upper = (np.where(self.available.ravel(), end, -np.inf) for end in ends)
        return assemble(found.sets, upper, history.visits, lower, found.caveats)

    def caveats(self) -> list[str]:
        found = list(self.model.caveats)
        if self._known is not None:
            found.append("the mean rewards are taken to be those given")
        if self.support is not None:
            found.append("each pair is taken to lead only into its declared support")
        return found

    def in_own_units(self, lower: Floats, upper: Floats) -> Floats:
        """(S, 2): bounds on [0, 1] as bounds in the rewards' units, rounded outwards."""
        low, high = self.reward_range
        ends = low + (high - low) * np.column_stack([lower - _SCALING_ERROR, upper + _SCALING_ERROR])
        return np.clip(np.nextafter(ends, [-np.inf, np.inf]), low, high) + 0.0

    def indexed(self, policy: Any) -> Any:
        """A mapping between the log's labels as an action's index for each state. Anything else as it is."""
        if not isinstance(policy, Mapping):
            return policy
        chosen = {str(state): str(action) for state, action in policy.items()}
        places = {str(action): place for place, action in enumerate(self.log.actions)}
        for state in map(str, self.log.states):
            if chosen.get(state) not in places:
                fault = f"{chosen[state]!r}, which is no action of the log," if state in chosen else "nothing"
                raise InputError(f"the policy plays {fault} in state {state}")
        return [places[chosen[str(state)]] for state in self.log.states]


def plan_quietly(model: PlausibleMDP, *, pessimistic: bool, policy: ArrayLike | None, tol: float) -> Plan:
    """`evi` without its warning, whose figures would be on [0, 1] and not in the user's units."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return evi(model, pessimistic=pessimistic, policy=policy, tol=tol)


def _complete(given: Any, is_needed: dict[str, bool]) -> TransitionLog:
    """The log, if all that the interval rests on was stated. Otherwise one error lists what was not."""
    try:
        log = given if isinstance(given, TransitionLog) else load_log(given)
    except Unstated as error:
        needs = error.needs | {"reward_range": NEEDS["reward_range"]}
    else:
        needs = {name: NEEDS[name] for name in (*log.undeclared, "reward_range")}
    needs = {name: reason for name, reason in needs.items() if is_needed.get(name, True)}
    if needs:
        unstated = Unstated(needs)
        if of_log := [name for name in needs if name != "reward_range"]:
            unstated.add_note(f"Give {', '.join(of_log)} to load_log or TransitionLog.")
        raise unstated
    return log


def _widened(least: float, most: float) -> tuple[float, float]:
    """A range that is no single point."""
    if least < most:
        return least, most
    return (min(least, 0.0), max(most, 0.0)) if least else (0.0, 1.0)


def _support(log: TransitionLog, given: Any) -> Any:
    try:
        mask = check_support(given, np.zeros(log.visits.shape, bool))
    except InputError as error:
        hint = ". The log has only those that it saw, unless they are declared" if log.undeclared else ""
        raise InputError(f"{error}{hint}") from None
    outside = sparse.coo_array(log.counts.astype(bool) > mask)
    for row, successor in zip(*outside.coords, strict=True):
        state, action = divmod(row, log.n_actions)
        raise InputError(
            f"state {log.states[state]!r}, action {log.actions[action]!r} led to state "
            f"{log.states[successor]!r}, which is outside its declared support"
        )
    return mask


def _available(log: TransitionLog, given: ArrayLike | None, support: Any) -> Bools:
    shape = log.visits.shape
    if given is not None:
        mask = as_floats(given, "available") != 0
    else:
        mask = np.ones(shape, bool) if support is None else np.diff(support.indptr).reshape(shape) > 0
    if mask.shape != shape or log.visits[~mask].any():
        raise InputError(f"available must be a mask of shape {shape} that holds every pair of the log")
    has_action = mask.any(axis=1)
    if not has_action.all():
        raise InputError(f"state {log.states[has_action.argmin()]!r} has no action")
    return mask
