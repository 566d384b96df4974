"""A new confidence set, from its cvxpy statement to a regret curve.

Run ``python chi_square.py``. It prints two reports and a table, and saves regret.png.

The set is Neyman's chi-square ball around the frequencies p, Σ (pᵢ − qᵢ)²/qᵢ ≤ ε. Unlike Pearson's, which
divides by p, it lets a state that has not been seen take mass, as a confidence set must.
"""

import cvxpy as cp
import numpy as np
from scipy.special import gammaln, xlogy

import ucrlopt as uo
import verification as vf


class NeymanBall(uo.Ball):
    """The q with Σ pᵢ²/qᵢ ≤ 1 + ε, which is the same set since p and q both sum to 1."""

    sparse = True  # Of the unseen states, only the best is worth any mass.

    def constraints(self, q):
        if self.radius == np.inf:
            return []
        seen = np.flatnonzero(self.center)
        return [self.center[seen] ** 2 @ cp.inv_pos(q[seen]) <= 1 + self.radius]

    @staticmethod
    def maximizer(vectors, scalars, u, q):
        """For ν > max u, let A = Σ pᵢ√(ν − uᵢ). By Cauchy-Schwarz, no q in the set beats ν − A²/(1 + ε).

        Equality needs qᵢ = A pᵢ/((1 + ε)√(ν − uᵢ)). Bisection finds the least ν at which these sum to at
        most 1, and the best state takes what is left.
        """
        p, budget, best = vectors[0], 1 + scalars[0], u.argmax()
        low, high = 1e-40, 1e7  # For ν − max u. The toolkit has scaled u to a span of 1.
        for _ in range(60):
            gap = np.sqrt(low * high)
            roots = np.sqrt(gap + (u[best] - u))
            if (p * roots).sum() * (p / roots).sum() > budget:
                low = gap
            else:
                high = gap
        roots = np.sqrt(high + (u[best] - u))
        a = (p * roots).sum()
        q += a / budget * p / roots
        q[best] += max(1 - q.sum(), 0.0)
        return u[best] + high - a * a / budget

    @staticmethod
    def violation(vectors, scalars, q):
        seen = vectors[0] > 0
        return (vectors[0][seen] ** 2 / q[seen]).sum() - 1 - scalars[0] if scalars[0] < np.inf else 0.0


def neyman(counts, delta):
    """A ball that holds the true distribution q at every n at once, except with probability delta.

    1. The Dirichlet(½) mixture's likelihood over q's is a martingale of mean 1. By Ville's inequality it
       stays under 1/delta, which reads KL(p‖q) ≤ κ.
    2. With rᵢ = pᵢ/qᵢ, KL = Σ qᵢ(rᵢ log rᵢ − rᵢ + 1), and no term is negative. So each is at most κ: for a
       seen state, y − 1 + exp(−y) ≤ x, where y = log rᵢ and x = κ/min pᵢ. For y ≥ 0 the left side is at least
       y²/(2 + y). So every rᵢ is at most R = exp(x + √(2x)).
    3. r log r − r + 1 ≥ 3(r − 1)²/(2(r + 2)), so the chi-square Σ qᵢ(rᵢ − 1)² is at most ⅔(R + 2)κ.

    The textbook radius, a chi-square quantile over n, holds only at one large n, and fails `check_coverage`.
    """
    n, half = counts.sum(), len(counts) / 2
    p = counts / n
    log_mixture = (gammaln(counts + 0.5) - gammaln(0.5)).sum() - gammaln(n + half) + gammaln(half)
    kappa = (np.log(1 / delta) + xlogy(counts, p).sum() - log_mixture) / n
    x = kappa / p[p > 0].min()
    return NeymanBall(p, 2 / 3 * (np.exp(x + np.sqrt(2 * x)) + 2) * kappa if x < 500 else np.inf)


if __name__ == "__main__":
    print(vf.check_set(NeymanBall, seed=0))
    print(vf.check_coverage(neyman, [0.7, 0.25, 0.05], delta=0.05, seed=0))

    agents = ["ucrl2", "ucrl3", uo.OptimisticAgent(neyman)]
    # One process, since any other would have to compile the maximiser again.
    study = uo.compare(uo.load("riverswim:6"), agents, horizon=100_000, runs=5, seed=0, jobs=1)
    print(study)
    study.plot().savefig("regret.png")
