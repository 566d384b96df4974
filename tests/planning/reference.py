"""Small plausible models, and answers for them that share no code with the planner."""

import cvxpy as cp
import numpy as np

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
