"""Small plausible models, and answers for them that share no code with the planner."""

import itertools

import cvxpy as cp
import numpy as np
from hypothesis import strategies as st

import ucrlopt as uo

SHAPES = {
    "l1": uo.L1Ball,
    "kl": uo.KLBall,
    "box": lambda p, radius: uo.Box(p - radius / 2, p + radius / 2),
}


class Stated(uo.ConvexSet):
    """A set with its cvxpy statement alone."""

    def __init__(self, fast):
        self.size, self.fast, self.statements = fast.size, fast, []

    def constraints(self, q):
        self.statements.append(None)
        return self.fast.constraints(q)


def random_sets(shape, seed, size=4, n_actions=2, radius=0.1):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(6, rng.dirichlet(np.ones(size)), (size, n_actions))
    sets = [[SHAPES[shape](c / 6, radius * rng.uniform(0.2, 1)) for c in own] for own in counts]
    return sets, rng.random((size, n_actions))


def around(mdp, shape, radius):
    """Balls around every row of a model."""
    return uo.PlausibleMDP(shape.batch(mdp.transitions, radius), mdp.rewards)


def occupancy_gain(sets, rewards):
    """The optimistic gain as one convex programme in the stationary flows x(s, a, s′)."""
    size, n_actions = rewards.shape
    flows = cp.Variable((size * n_actions, size), nonneg=True)
    uses = cp.sum(flows, axis=1)
    leaving = cp.sum(cp.reshape(uses, (size, n_actions), order="C"), axis=1)
    constraints = [cp.sum(uses) == 1, leaving == cp.sum(flows, axis=0)]
    for pair, own in enumerate(member for row in sets for member in row):
        x, n = flows[pair], uses[pair]
        if isinstance(own, uo.Box):
            constraints += [x >= n * own.lower, x <= n * own.upper]
        elif isinstance(own, uo.L1Ball):
            constraints.append(cp.norm1(x - n * own.center) <= n * own.radius)
        else:
            seen = np.flatnonzero(own.center)
            constraints.append(cp.sum(cp.rel_entr(n * own.center[seen], x[seen])) <= n * own.radius)
    problem = cp.Problem(cp.Maximize(rewards.ravel() @ uses), constraints)
    problem.solve(solver="CLARABEL")
    assert problem.status == "optimal"
    return problem.value


def observed(seed, size, visits):
    """Sparse counts with one action, rewards, and an objective."""
    rng = np.random.default_rng(seed)
    counts = np.zeros((size, 1, size))
    for state in range(size):
        successors = rng.choice(size, rng.integers(1, min(size, 12) + 1), replace=False)
        n = rng.integers(1, visits + 1)
        counts[state, 0, successors] = rng.multinomial(n, rng.dirichlet(np.ones(len(successors))))
    return counts, rng.random((size, 1)), rng.random(size) ** rng.choice([1, 8])


def loosened(mdp, by):
    lower, upper = mdp.transitions.copy(), mdp.transitions.copy()
    free = mdp.transitions.data < 1
    lower.data, upper.data = lower.data - by * free, upper.data + by * free
    return uo.PlausibleMDP.from_intervals(lower, upper, mdp.rewards, available=mdp.available)


def random_intervals(seed, size, n_actions, *, multichain=False, keep_support=True):
    """(lower, upper, rewards) with up to three successors a pair. A multichain one has closed parts."""
    rng = np.random.default_rng(seed)
    lower, upper = np.zeros((2, size, n_actions, size))
    for state, action in np.ndindex(size, n_actions):
        choices = size
        if multichain:
            choices = [state] if state < 2 or rng.random() < 0.15 else size
        successors = np.unique(rng.choice(choices, rng.integers(1, 4)))
        if not multichain:
            successors = np.union1d(successors[:2], [0])
        center = rng.dirichlet(np.full(len(successors), 2.0))
        least = rng.uniform(0.3, 1, len(center))
        if not keep_support:
            least *= rng.random(len(center)) < 0.5
        lower[state, action, successors] = center * least
        upper[state, action, successors] = np.minimum(
            center + rng.uniform(0, 0.4, len(center)) * (2 - keep_support), 1
        )
    return lower, upper, rng.random((size, n_actions)).round(1)


def vertices(lower, upper):
    """Every corner of a box within the simplex: each order of the successors fills it once."""
    found = set()
    for order in itertools.permutations(np.flatnonzero(upper)):
        q = lower.copy()
        for state in order:
            q[state] += min(upper[state] - q[state], max(1 - q.sum(), 0))
        found.add(tuple(np.where(q < 1e-13, 0, q).round(15)))
    return np.array(sorted(found))


def long_run(chains, rewards):
    """The gain from each state of a stack of chains, by squaring them 60 times."""
    limit = (chains + np.eye(chains.shape[-1])) / 2
    for _ in range(60):
        limit = limit @ limit
        limit /= limit.sum(axis=-1, keepdims=True)
    return limit @ rewards


def discounted_sum(discount):
    return lambda chains, rewards: np.linalg.inv(np.eye(chains.shape[-1]) - discount * chains) @ rewards


def policy_value(lower, upper, rewards, policy, pessimistic, value):
    """A policy's extreme ``value`` from each state, over every choice of corners."""
    chances = policy if np.ndim(policy) == 2 else np.eye(rewards.shape[1])[list(policy)]
    paid = rewards if rewards.ndim == 3 else np.broadcast_to(rewards[..., None], lower.shape)
    rows = []  # Each with its mean reward at the end.
    for state, own in enumerate(chances):
        corners = {a: vertices(lower[state, a], upper[state, a]) for a in np.flatnonzero(own)}
        weighted = [own[a] * np.c_[q, q @ paid[state, a]] for a, q in corners.items()]
        rows.append([sum(choice) for choice in itertools.product(*weighted)])
    models = np.array(list(itertools.product(*rows)))
    values = value(models[..., :-1], models[..., -1:])[..., 0]
    return values.min(axis=0) if pessimistic else values.max(axis=0)


def best_value(lower, upper, rewards, pessimistic, value):
    """The same for the best of all deterministic policies."""
    policies = itertools.product(range(rewards.shape[1]), repeat=len(rewards))
    return np.max([policy_value(lower, upper, rewards, p, pessimistic, value) for p in policies], axis=0)


def backwards(extreme, rewards, steps, terminal, policies=None):
    """Backward induction, from ``extreme(state, action, u)``. ``policies`` are (S, A) chances by step."""
    u = np.array(terminal, float)
    for step in reversed(range(steps)):
        q_values = rewards + np.reshape(
            [extreme(*pair, u) for pair in np.ndindex(rewards.shape)], rewards.shape
        )
        u = q_values.max(axis=1) if policies is None else (policies[step] * q_values).sum(axis=1)
    return u


def within(bounds, truth, slack=1e-12):
    return bool((bounds[:, 0] - slack <= truth).all() and (truth <= bounds[:, 1] + slack).all())


def gain_bounds_met(plan):
    """Whether a plan converged to one gain for all states, and not only state by state."""
    return plan.converged and not any("differs between states" in caveat for caveat in plan.caveats)


def truncated_model(model, pairs, support):
    return model.operator().truncate(pairs, support, strict=True).model


SEEDS = st.integers(0, 10**6)


def some_policy(kind, seed, shape):
    """None, an action for each state, or probabilities that mix in the first two states."""
    rng = np.random.default_rng(seed)
    actions = rng.integers(shape[1], size=shape[0])
    chances = np.eye(shape[1])[actions]
    chances[-2:] = rng.dirichlet(np.ones(shape[1]), 2)
    return {"best": None, "fixed": actions, "random": chances}[kind]


def truth(arrays, policy, pessimistic, value):
    if policy is None:
        return best_value(*arrays, pessimistic, value)
    return policy_value(*arrays, policy, pessimistic, value)


def nominal_gains(mdp, policy):
    return (uo.solve(mdp) if policy is None else uo.evaluate(mdp, policy)).gains


def single_row(*row):
    """The set that holds one row."""
    return uo.L1Ball(row, 0)


def holds(plan, gain, slack=0.0):
    return plan.gain_bounds[0] - slack <= gain <= plan.gain_bounds[1] + slack
