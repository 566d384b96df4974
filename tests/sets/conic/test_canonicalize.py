"""Sets of one form share cvxpy's work, and sets of different forms never do."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import ucrlopt as uo
from tests.sets.conic.statements import EXAMPLES, Stated
from tests.sets.user_sets import Hellinger
from ucrlopt.sets.conic import canonicalize

P, U = np.array([0.2, 0.5, 0.3, 0.0]), np.array([3.0, -1.0, 2.0, 4.0])


@pytest.fixture
def canonicalised(monkeypatch):
    calls, original = [], cp.Problem.get_problem_data
    monkeypatch.setattr(canonicalize, "_programs", {})
    monkeypatch.setattr(cp.Problem, "get_problem_data", lambda *a, **k: calls.append(1) or original(*a, **k))
    return calls


@pytest.mark.parametrize("name", ["kl", "chi-square", "hellinger", "wasserstein", "restricted-hellinger"])
def test_a_form_is_canonicalised_once_whatever_its_numbers_and_states(canonicalised, name):
    rng = np.random.default_rng(0)
    for unseen in (1, 3, 1, 3):
        center = np.insert(rng.dirichlet(np.ones(3)), unseen, 0)
        EXAMPLES[name].make(center, rng.uniform(0.01, 0.5)).maximize(U)
    assert len(canonicalised) == 1


def _twice(shared):
    first = cp.Variable()
    second = first if shared else cp.Variable()
    return lambda q: [q[3] <= first, second <= 0.1, first <= 0.3]


def _grid(q, order="F"):
    return cp.reshape(q, (2, 2), order=order)


LOOKALIKES = {
    "norm": [lambda q, p=p: [cp.pnorm(q - P, p) <= 0.2] for p in (1, 2, 3, 4, "inf")],
    "exponent": [lambda q, p=p: [cp.sum(cp.power(q, p)) <= 0.3] for p in (2, 3, 4)],
    "option": [lambda q, m=m: [cp.sum(cp.huber(q - P, m)) <= 0.02] for m in (0.03, 0.06)],
    "count": [lambda q, k=k: [cp.sum_largest(q, k) <= 0.8] for k in (1, 2, 3)],
    "state": [lambda q, k=k: [q[k] >= 0.4] for k in range(4)],
    "inner index": [lambda q, k=k: [(q - P)[k] >= 0.1] for k in ([0], [1], [2], slice(0, 2), slice(1, 3))],
    "overlap": [lambda q, k=k: [q[[0, 3]] <= 0.4, q[k] >= 0.3] for k in ([0, 1], [1, 2], [2, 2])],
    "axis": [lambda q, axis=axis: [cp.sum(cp.abs(_grid(q - P)), axis=axis) <= [0.1, 0.4]] for axis in (0, 1)],
    "order": [lambda q, order=order: [_grid(q, order)[0, 1] >= 0.5] for order in "CF"],
    "relation": [lambda q: [q[1] <= 0.3], lambda q: [q[1] >= 0.3], lambda q: [q[3] == 0.3]],
    "arguments": [
        lambda q: [cp.sum(cp.kl_div(P + 0.01, q)) <= 0.1],
        lambda q: [cp.sum(cp.kl_div(q, P + 0.01)) <= 0.1],
    ],
    "sharing": [_twice(True), _twice(False)],
    "attribute": [lambda q, on=on: [q[3] + cp.Variable(nonneg=on) <= 0.3] for on in (True, False)],
    "bounds": [lambda q, top=top: [q[3] <= cp.Variable(bounds=[0, top])] for top in (0.1, 0.2)],
    "sign": [lambda q, c=c: [c * (q[3] - 0.3) <= 0.1] for c in (1.0, -1.0, 0.5)],
    "zeros": [lambda q, w=w: [np.array(w) @ cp.abs(q - P) <= 0.1] for w in ([1, 1, 1, 1.0], [1, 0, 1, 0.0])],
    "weights": [lambda q, w=w: [cp.geo_mean(q, w) >= 0.2] for w in ([1, 1, 1, 1], [1, 2, 1, 4])],
    "matrix": [
        lambda q, m=m: [m @ q <= 0.6]
        for m in (np.tri(4)[:3], np.tri(4).T[1:], 2 * sparse.eye_array(3, 4, k=1))
    ],
}


@pytest.mark.parametrize("difference", LOOKALIKES)
def test_lookalikes_each_get_their_own_answer(difference):
    statements = LOOKALIKES[difference]
    truths = [uo.oracle.maximize(Stated(statement), U).value for statement in statements]
    assert all(abs(a - b) > 1e-4 for a, b in itertools.combinations(truths, 2))
    for statement, truth in 2 * list(zip(statements, truths, strict=True)):
        best = Stated(statement).maximize(U)
        assert [best.value, best.upper_bound] == pytest.approx([truth, truth], abs=2e-6)


class Branching(uo.Ball):
    """One class whose data choose among four shipped shapes."""

    def shipped(self):
        kinds = [uo.L1Ball, uo.KLBall, uo.ReverseKLBall, uo.ChiSquareBall]
        return kinds[(self.radius > 0.1) + 2 * int(self.center[0] > 0.25)](self.center, self.radius)

    def constraints(self, q):
        return self.shipped().constraints(q)


def test_a_statement_that_branches_on_its_data():
    rng = np.random.default_rng(0)
    centers = rng.multinomial(6, np.full(4, 0.25), 40) / 6
    batch = Branching.batch(centers, rng.choice([0, 0.02, 0.3, np.inf], 40))
    truths = [ball.shipped().maximize(U).value for ball in batch]
    best = batch.maximize(U)
    assert best.value == pytest.approx(truths, abs=1e-6)
    assert best.upper_bound == pytest.approx(truths, abs=1e-6)


def test_a_set_that_is_changed_in_place_is_stated_afresh():
    ball = Hellinger(P.copy(), 0.01)
    ball.maximize(U)
    ball.center[:] = P[::-1]
    assert ball.maximize(U).value == Hellinger(P[::-1], 0.01).maximize(U).value


def test_a_parameter_is_followed():
    cap = cp.Parameter(value=0.3)
    capped = Stated(lambda q: [q[3] <= cap])
    assert capped.maximize([0, 0, 0, 1]).value == pytest.approx(0.3)
    cap.value = 0.6
    assert capped.maximize([0, 0, 0, 1]).value == pytest.approx(0.6)


def test_membership_in_bulk_agrees_with_the_shipped_shapes():
    rng = np.random.default_rng(0)
    centers, points = rng.multinomial(6, np.full(4, 0.25), 200) / 6, rng.dirichlet(np.full(4, 9), 200)
    batch = Branching.batch(centers, rng.choice([0.08, 0.3], 200))
    truths = [ball.shipped().contains(point) for ball, point in zip(batch, points, strict=True)]
    assert batch.contains(points).tolist() == truths
    assert 20 < sum(truths) < 180
