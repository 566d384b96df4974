import math

import cvxpy as cp
import numpy as np
import pytest

import verification as vf


def test_variance_ignores_an_offset():
    assert vf.variance([0.3, 0.7], [1e15, 1e15 + 1]) == pytest.approx(0.21, rel=1e-15)


@pytest.mark.parametrize("divergence", [1e-3, 0.1, 1, 10])
@pytest.mark.parametrize("size", [2, 3, 10])
def test_the_transport_bound_is_cvxpys_maximum_over_the_kl_ball(size, divergence):
    rng = np.random.default_rng(size)
    P, f = rng.dirichlet(np.ones(size)), rng.random(size)
    Q = cp.Variable(size, nonneg=True)
    problem = cp.Problem(cp.Maximize(f @ Q), [cp.sum(Q) == 1, cp.sum(cp.rel_entr(Q, P)) <= divergence])
    problem.solve(solver="CLARABEL")
    assert problem.status == "optimal"
    assert vf.transport_bound(P, f, divergence) == pytest.approx(problem.value - P @ f, abs=1e-6)


def test_the_transport_bound_at_its_edges():
    assert vf.transport_bound([0.5, 0.5], [3, 3], 1) == vf.transport_bound([0.5, 0.5], [0, 1], 0) == 0
    assert vf.transport_bound([0.5, 0.5, 0], [0, 1, 9], math.inf) == 0.5
