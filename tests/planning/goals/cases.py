"""Small random calls of `reach`, `total` and `evi`, and the comparison of their results with brute force.

A seed decides everything, so ``failures(random_case(planner, seed))`` works in a plain loop as in a test.

The models have end components, lower ends of 0, rewards of 0, unavailable actions, rewards on transitions and
intervals of rewards. Probabilities are in eighths, which floats hold exactly, or in tenths, which the
reference takes as exact decimals.
"""

import math
import warnings
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

import ucrlopt as uo
from tests.exact.rational_reference import fractions
from tests.planning.goals import reference as ref

TOL = 1e-6
ROUNDING = Fraction(1, 10**12)
"""The allowance for the rounding of tenths to floats, and for that of an extreme model's entries."""


class Failure(NamedTuple):
    kind: str
    detail: str = ""


@dataclass(frozen=True)
class Case:
    """One call of a planner.

    Attributes:
        planner: "reach", "total" or "evi".
        problem: The exact problem.
        model: The same model for the planner.
        denominator: 8 or 10.
        goal: (S,) mask, which is empty for `evi`.
        avoid: (S,) mask, which is empty except for `reach`.
        steps: The limit on the steps of `reach`, or None.
        policy: None, (S,) actions, (S, A) probabilities as floats, or (steps, S) actions.
        state_form: How the planner is given the goal and the states to avoid: "mask", "list" or "label".
    """

    planner: str
    problem: ref.Problem
    model: uo.MDP | uo.PlausibleMDP
    denominator: int
    goal: np.ndarray
    avoid: np.ndarray
    steps: int | None
    policy: np.ndarray | None
    state_form: str

    def plan(self):
        """Call the planner."""
        options = {"minimize": self.problem.minimize, "pessimistic": self.problem.pessimistic}
        if self.planner == "reach":
            options["avoid"] = self._states("avoid", self.avoid) if self.avoid.any() else None
            options["steps"] = self.steps
        goal = [] if self.planner == "evi" else [self._states("goal", self.goal)]
        return getattr(uo, self.planner)(self.model, *goal, policy=self.policy, tol=TOL, **options)

    def _states(self, label, mask):
        return {"mask": mask, "list": np.flatnonzero(mask).tolist(), "label": label}[self.state_form]

    @cached_property
    def miss(self):
        """The total of a chain that may miss the goal, or None if totals are undefined."""
        try:
            return ref.total_of_a_miss(self.problem, self.goal, self.policy)
        except ref.UndefinedTotal:
            return None

    @cached_property
    def values(self):
        """The exact answer."""
        return self.values_of(self.policy)

    def values_of(self, policy, problems=None):
        """The exact values of a policy, in this case's problem or in others, one for each step."""
        if self.steps is not None:
            is_by_step = policy is None or (policy.ndim == 2 and policy.dtype.kind != "f")
            step_policies = policy if is_by_step else [policy] * self.steps
            return ref.reach_within(
                problems or [self.problem] * self.steps, self.goal, self.avoid, step_policies
            )
        problem = problems[0] if problems else self.problem
        if self.planner == "reach":
            return ref.reach(problem, self.goal, self.avoid, policy)
        if self.planner == "total":
            return ref.total(problem, self.goal, policy, miss=self.miss)
        return ref.gains(problem, policy)

    def __str__(self):
        problem = self.problem
        lines = [
            f"{self.planner} on {self.model!r}, has_costs={self.model.has_costs}",
            f"minimize={problem.minimize}, pessimistic={problem.pessimistic}, steps={self.steps}",
            f"goal={np.flatnonzero(self.goal).tolist()}, avoid={np.flatnonzero(self.avoid).tolist()}",
            f"policy={None if self.policy is None else self.policy.tolist()}",
        ]
        for state, action in np.argwhere(problem.available):
            lower, upper, rewards = (array[state, action].astype(float) for array in problem[:3])
            moves = [
                f"to {to} in [{lower[to]:g}, {upper[to]:g}] pays {rewards[to]:g}"
                for to in np.flatnonzero(upper)
            ]
            lines.append(f"state {state}, action {action}: {'; '.join(moves)}")
        return "\n".join(lines)


# The generator


def random_case(planner, seed, *, max_states=5, max_chains=100):
    """Return a case whose brute force solves at most ``max_chains`` Markov chains, or one for each policy."""
    rng = np.random.default_rng(seed)
    minimize, pessimistic = bool(seed % 2), bool(seed // 2 % 2)
    n_states = int(rng.integers(2, max_states + 1) if rng.random() < 0.3 else max_states - rng.integers(2))
    shape = n_states, int(rng.choice([1, 2, 2, 2, 3]))
    denominator = int(rng.choice([8, 10]))
    is_plain = rng.random() < (0.1 if planner == "evi" else 0.25)

    available = rng.random(shape) < 0.7
    available[np.arange(n_states), rng.integers(shape[1], size=n_states)] = True
    goal, avoid = _random_goal(rng, planner, n_states)
    steps = int(rng.integers(7)) if planner == "reach" and rng.random() < 0.25 else None
    policy = _random_policy(rng, available, steps)

    lower, centre, upper = _random_intervals(rng, planner, shape, denominator, goal)
    if is_plain:
        lower = upper = centre
    elif steps is None:
        _narrow(
            rng,
            lower,
            centre,
            upper,
            _played(available, policy) & ~(goal | avoid)[:, None],
            policy,
            max_chains,
        )

    least, most = _random_rewards(rng, available & ~goal[:, None], minimize, has_intervals=not is_plain)
    rewards = most if minimize == pessimistic else least
    problem = ref.Problem(
        lower=lower,
        upper=upper,
        rewards=fractions(np.broadcast_to(rewards.reshape(*shape, -1), lower.shape)),
        available=available,
        minimize=minimize,
        pessimistic=pessimistic,
    )

    has_costs = minimize and rng.random() < 0.3
    if has_costs:
        least, most = -most, -least
    options = {"available": available, "has_costs": has_costs, "labels": {"goal": goal, "avoid": avoid}}
    if is_plain:
        model = uo.MDP(centre.astype(float), most, **options)
    else:
        ends = lower.astype(float), upper.astype(float)
        model = uo.PlausibleMDP.from_intervals(*ends, most, lower_rewards=least, **options)
    state_form = str(rng.choice(["mask", "list", "label"]))
    return Case(planner, problem, model, denominator, goal, avoid, steps, policy, state_form)


def _random_goal(rng, planner, n_states):
    """Return the masks of the goal and of the states to avoid. Neither need be absorbing."""
    goal, avoid = np.zeros((2, n_states), bool)
    states = rng.permutation(n_states)
    if planner != "evi":
        goal[states[: 2 if n_states > 3 and rng.random() < 0.15 else 1]] = True
    if planner == "reach" and n_states > 2:
        avoid[states[-1]] = rng.random() < 0.7
    return goal, avoid


def _random_policy(rng, available, steps):
    """Return None, actions, probabilities in quarters, or actions for each step."""

    def actions():
        return [rng.choice(np.flatnonzero(own)) for own in available]

    kind = rng.choice(["best", "fixed", "random"], p=[0.6, 0.2, 0.2])
    if kind == "best":
        return None
    if kind == "random":
        return np.array([rng.multinomial(4, own / own.sum()) for own in available]) / 4
    # Actions for each step could be taken for probabilities if the two had the same shape.
    if steps and (steps, len(available)) != available.shape and rng.random() < 0.7:
        return np.array([actions() for _ in range(steps)])
    return np.array(actions())


def _random_intervals(rng, planner, shape, denominator, goal):
    """Return the (S, A, S) lower ends, one distribution between the ends, and the upper ends."""
    n_states = shape[0]
    lower, centre, upper = np.zeros((3, *shape, n_states), int)
    is_absorbing = rng.random(n_states) < {"reach": 0.1, "total": 0.03, "evi": 0.25}[planner]
    # A total is finite only if the goal is certain, so some models lead there more often.
    weights = 1 + rng.choice([0, 4]) * goal if planner == "total" else np.ones(n_states)
    share_of_zeros = rng.choice([0.2, 0.5, 0.8])
    for state, action in np.ndindex(shape):
        if is_absorbing[state] or rng.random() < 0.08:
            successors = [state]
        else:
            n_successors = min(rng.choice([1, 2, 2, 2, 3, 3, 4]), n_states)
            successors = rng.choice(n_states, n_successors, replace=False, p=weights / weights.sum())
        size = len(successors)
        counts = rng.multinomial(denominator, rng.dirichlet(np.full(size, 2.0)))
        least = np.maximum(counts - rng.integers(3, size=size), np.minimum(counts, 1))
        most = np.minimum(counts + rng.choice([0, 1, 2, 3, denominator], size), denominator)
        centre[state, action, successors] = counts
        lower[state, action, successors] = least * (rng.random(size) >= share_of_zeros)
        upper[state, action, successors] = most
    return fractions(np.array([lower, centre, upper]).astype(object)) / denominator


def _played(available, policy):
    if policy is None:
        return available
    return ref.action_probabilities(policy, available.shape[1]) > 0


def _narrow(rng, lower, centre, upper, played, policy, max_chains):
    """Fix one probability after another at its centre, in place, until there are few enough chains."""
    n_vertices = np.ones(played.shape, int)
    for pair in map(tuple, np.argwhere(played)):
        n_vertices[pair] = len(ref.vertices(lower[pair], upper[pair]))

    def n_chains():
        if policy is None:
            return np.maximum((n_vertices * played).sum(axis=1), 1).prod()
        return n_vertices.prod()

    while n_chains() > max_chains and n_vertices.max() > 1:
        pair = tuple(rng.choice(np.argwhere(n_vertices == n_vertices.max())))
        entry = *pair, rng.choice(np.flatnonzero(lower[pair] < upper[pair]))
        lower[entry] = upper[entry] = centre[entry]
        n_vertices[pair] = len(ref.vertices(lower[pair], upper[pair]))


def _random_rewards(rng, counted, minimize, *, has_intervals):
    """Return the lower and the upper rewards, in halves, of shape (S, A) or (S, A, S).

    The (S, A) mask ``counted`` has the pairs that decide the sign. The other pairs get rewards of any sign.
    Each sign that occurs is that of some pair at both ends and for every next state. So the sign of the model
    does not depend on whether it is judged by pairs or by transitions, or at which end of the intervals.
    """
    shape = (*counted.shape, len(counted)) if rng.random() < 0.35 else counted.shape
    sizes = rng.integers(1, 7, shape) / 2
    widths = rng.integers(3, size=shape) / 2 * (has_intervals and rng.random() < 0.35)
    bad = 1 if minimize else -1
    model_signs = [[], [bad], [-bad], [bad, -bad]][rng.choice(4, p=[0.04, 0.4, 0.21, 0.35])]

    if len(model_signs) == 2:  # Most rewards are bad, or else most totals would be undefined.
        signs = rng.choice([bad, 0, -bad], shape, p=[0.8, 0.1, 0.1])
    else:
        signs = sum(model_signs) * (rng.random(shape) < rng.choice([0.3, 0.6, 1]))
    signs[~counted] = rng.integers(-1, 2, signs[~counted].shape)
    for sign, pair in zip(model_signs, rng.permutation(np.argwhere(counted)), strict=False):
        signs[tuple(pair)] = sign

    near, far = signs * sizes, signs * (sizes + widths)
    if len(model_signs) == 1:  # An interval may also start at 0.
        far = np.where(signs == 0, model_signs[0] * widths, far)
    return np.minimum(near, far) + 0.0, np.maximum(near, far) + 0.0


# The comparison


def failures(case):
    """Call the planner, and return all that is wrong with what it does."""
    is_undefined = case.planner == "total" and case.miss is None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            warnings.simplefilter("ignore", uo.ConvergenceWarning)  # This is reported as "not converged".
            found = case.plan()
    except uo.InputError as error:
        return [] if is_undefined else [Failure("refused", str(error))]
    return [Failure("not refused")] if is_undefined else compare(case, found)


def compare(case, found):
    """Return all that is wrong with a planner's result."""
    bounds = found.state_bounds if case.planner == "evi" else found.bounds
    if bounds.shape != (len(case.goal), 2) or np.isnan(bounds).any():
        return [Failure("malformed bounds", str(bounds))]
    wrong = [*_check_bounds(case, bounds)]
    if not found.certified:
        wrong.append(Failure("not certified"))
    if not found.converged:
        wrong.append(Failure("not converged"))
    if not _is_valid_policy(case, found.policy):
        return [*wrong, Failure("malformed policy", str(found.policy.tolist()))]
    return [*wrong, *_check_policy(case, found.policy, bounds), *_check_extreme_model(case, found)]


def _check_bounds(case, bounds):
    for state, (value, (low, high)) in enumerate(zip(case.values, bounds.tolist(), strict=True)):
        detail = f"state {state} has the value {value} and the bounds [{low!r}, {high!r}]"
        allowance = _input_rounding(case, value)
        if not (low <= value + allowance and value - allowance <= high):
            yield Failure("false bounds", detail)
        elif _is_settled_by_graph(case, state, value):
            if low != high:
                yield Failure("inexact bounds", detail)
        elif math.isinf(high - low) or high - low > _tolerance(case, max(abs(low), abs(high))):
            yield Failure("wide bounds", detail)


def _is_settled_by_graph(case, state, value):
    if case.planner == "reach":
        return value == 0 or (value == 1 and (case.steps is None or case.goal[state]))
    return case.planner == "total" and (case.goal[state] or math.isinf(value))


def _input_rounding(case, value):
    return 0 if case.denominator == 8 or math.isinf(value) else ROUNDING * max(1, abs(value))


def _tolerance(case, size):
    """Rewards of both signs can cancel, and bounds around a total of 0 can meet no relative tolerance."""
    if case.planner == "evi":
        return TOL
    can_cancel = case.planner == "total" and len(ref.reward_signs(case.problem, case.goal)) == 2
    return max(TOL * size, ROUNDING) if can_cancel else TOL * size


def _is_valid_policy(case, policy):
    if case.policy is not None:
        return np.array_equal(policy, case.policy)
    n_states, n_actions = case.problem.available.shape
    if policy.shape != ((n_states,) if case.steps is None else (case.steps, n_states)):
        return False
    is_action = policy.dtype.kind in "iu" and np.isin(policy, range(n_actions)).all()
    return is_action and case.problem.available[np.arange(n_states), policy].all()


def _check_policy(case, policy, bounds):
    """The policy must attain the lower bounds on a reward, and the upper bounds on a cost."""
    if case.policy is not None:
        return  # Its values are the exact answer, which the bounds were compared with.
    for state, (value, (low, high)) in enumerate(zip(case.values_of(policy), bounds.tolist(), strict=True)):
        allowance = _input_rounding(case, value)
        if not (value - allowance <= high if case.problem.minimize else low <= value + allowance):
            detail = f"{policy.tolist()} has the value {value} in state {state}, outside [{low!r}, {high!r}]"
            yield Failure("poor policy", detail)


def _check_extreme_model(case, found):
    """The extreme model must be plausible, and the policy must have the exact answer as its value there."""
    if case.steps is None:
        models = [found.extreme_model()]
    else:
        models = [found.extreme_model(step) for step in range(case.steps)]
    problems = [_exact_problem(mdp, case.problem) for mdp in models]
    for problem in problems:
        is_inside = (case.problem.lower - ROUNDING <= problem.lower) & (
            problem.lower <= case.problem.upper + ROUNDING
        )
        if (problem.available != case.problem.available).any() or not is_inside[problem.available].all():
            yield Failure("implausible extreme model", str(problem.lower.astype(float).tolist()))
            return
    attained_values = case.values_of(found.policy, problems)
    for state, (attained, value) in enumerate(zip(attained_values, case.values, strict=True)):
        if math.isinf(value) or math.isinf(attained):
            is_close = attained == value
        else:
            is_close = abs(attained - value) <= _tolerance(case, abs(value)) + ROUNDING
        if not is_close:
            yield Failure("poor extreme model", f"state {state} has the value {float(attained)}, not {value}")


def _exact_problem(mdp, like):
    """Return the problem of a plain model, in the direction of another. Even a mass of 1e-17 is kept."""
    rows = fractions(mdp.transitions.toarray().reshape(like.lower.shape))
    rows[mdp.available] /= rows[mdp.available].sum(axis=1, keepdims=True)
    rewards = fractions(-mdp.rewards if mdp.has_costs else mdp.rewards)
    by_transition = np.broadcast_to(rewards[..., None], rows.shape)
    return like._replace(lower=rows, upper=rows, rewards=by_transition, available=mdp.available)
