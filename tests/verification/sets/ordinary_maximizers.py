"""Correct maximisers of ordinary accuracy, on raw u, as a user would first write them."""

import cvxpy as cp
import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, rel_entr, softmax

import ucrlopt as uo
from tests.sets.user_sets import Hellinger, Transport


class PlainL1(uo.ConvexSet):
    def __init__(self, center, radius):
        self.size, self.center, self.radius = len(center), center, radius

    def constraints(self, q):
        return [cp.norm1(q - self.center) <= self.radius]

    def maximize(self, u):
        q, best = self.center.copy(), u.argmax()
        left = min(self.radius / 2, 1 - q[best])
        q[best] += left
        for state in np.argsort(u):
            if state != best:
                left, q[state] = max(left - q[state], 0), max(q[state] - left, 0)
        return uo.Maximum(q @ u, q)


class FastTransport(Transport):
    maximize = PlainL1.maximize

    def contains(self, q, tol=1e-9):
        return abs(q - self.center).sum() <= self.radius + tol


class PlainKL(PlainL1):
    """Bisection on ν itself, with formulas that cancel."""

    def constraints(self, q):
        return [cp.sum(cp.kl_div(self.center, q)) <= self.radius]

    def contains(self, q, tol=1e-9):
        return rel_entr(self.center, q).sum() <= self.radius + tol

    def maximize(self, u):
        p = self.center

        def divergence(nu):
            return p @ np.log(nu - u) + np.log(p @ (1 / (nu - u)))

        if self.radius == 0:
            return uo.Maximum(p @ u, p.copy(), p @ u)
        low = np.nextafter(u.max() + 1e-30, np.inf)
        high = low + np.ptp(u) / np.sqrt(self.radius)
        for _ in range(90):
            middle = (low + high) / 2
            low, high = (middle, high) if divergence(middle) > self.radius else (low, middle)
        q = p / (high - u)
        q *= (
            min(np.exp(divergence(high) - self.radius), 1) / q.sum() if high - u.max() < 1e-9 else 1 / q.sum()
        )
        q[u.argmax()] += 1 - q.sum()
        return uo.Maximum(q @ u, q, high - np.exp(p @ np.log(high - u) - self.radius))


class PlainReverseKL(PlainL1):
    """A root finder stopped at 1e-9, on either side of the boundary."""

    constraints = uo.ReverseKLBall.constraints

    def maximize(self, u):
        logs, v = np.log(self.center), (u - u.max()) / (np.ptp(u) or 1)

        def miss(rate):
            tilted = logs + rate * v
            return rel_entr(np.exp(tilted - logsumexp(tilted)), self.center).sum() - self.radius

        rate = (
            0 if miss(0) >= 0 else 1e8 if miss(1e8) <= 1e-7 else brentq(miss, 0, 1e8, xtol=1e-9, maxiter=500)
        )
        q = softmax(logs + rate * v)
        return uo.Maximum(q @ u, q)


class PlainHellinger(Hellinger):
    """A statement whose sides are both near 1, so that it cannot see a distance of 1e-8."""

    def maximize(self, u):
        p, best, floor = self.center, u.argmax(), max(1 - self.radius, 0)
        low, high = 1e-30, 1e9 * np.ptp(u) + 1

        def point(gap):
            weights = p / (gap + (u[best] - u))
            return p * (floor / weights.sum() / (gap + (u[best] - u))) ** 2

        for _ in range(50):
            middle = np.sqrt(low * high)
            low, high = (middle, high) if point(middle).sum() > 1 else (low, middle)
        q = point(high)
        q[best] += 1 - q.sum()
        return uo.Maximum(q @ u, q)
