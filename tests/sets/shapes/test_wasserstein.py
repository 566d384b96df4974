"""The Wasserstein ball, against exact answers and linear programs."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import ucrlopt as uo
import verification as vf
from tests.sets.reference import assert_exact, transport_cost
from verification.strategies import distributions, inner_problems, objectives, radii

COSTS = st.sampled_from([0.0, 1.0, 1.0, 2.0, np.inf]) | st.floats(-3, 1).map(lambda exponent: 10**exponent)


def arrays(elements, *shape):
    count = int(np.prod(shape))
    return st.lists(elements, min_size=count, max_size=count).map(lambda values: np.reshape(values, shape))


def random_costs(size, seed=0):
    return np.random.default_rng(seed).integers(1, 9, (size, size)) * (1.0 - np.eye(size))


def test_a_worked_example():
    best = uo.WassersteinBall([1, 0, 0], 0.5).maximize([0, 1, 3])
    assert best.argmax.tolist() == [0.75, 0, 0.25]
    assert best.value == best.upper_bound == 0.75


@pytest.mark.slow
@given(inner_problems())
def test_a_ball_on_the_line_matches_mpmath(problem):
    center, radius, u = problem
    assert_exact(uo.WassersteinBall(center, radius), u)


@pytest.mark.slow
@given(st.data(), st.integers(1, 6))
def test_any_costs_match_mpmath(data, size):
    costs = data.draw(arrays(COSTS, size, size))
    np.fill_diagonal(costs, 0)
    ball = uo.WassersteinBall(data.draw(distributions(size)), data.draw(radii()), costs)
    u = data.draw(objectives(size))
    assert_exact(ball, u)
    assert ball.contains(ball.maximize(u).argmax)


@pytest.mark.parametrize("seed", range(30))
def test_membership_turns_at_the_linear_programs_cost(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 15)
    p, q = rng.multinomial(40, rng.dirichlet(np.ones(size)), 2) / 40
    costs = random_costs(size, seed) * rng.choice([1, np.pi])
    cost = transport_cost(p, q, costs)
    assert uo.WassersteinBall(p, cost + 1e-8, costs).contains(q)
    assert cost == 0 or not uo.WassersteinBall(p, cost - 1e-8, costs).contains(q)


def test_an_infinite_cost_forbids_a_move_and_staying_may_cost():
    ball = uo.WassersteinBall([0.5, 0.5], 10, [[0, np.inf], [1, 0]])
    assert ball.maximize([0, 1]).value == 0.5
    assert ball.contains([1, 0])
    assert not ball.contains([0.4, 0.6])
    assert uo.oracle.maximize(ball, [0, 1]).value == pytest.approx(0.5, abs=1e-7)
    best = uo.WassersteinBall([1, 0], 1.5, [[1, 3], [0, 0]]).maximize([0, 1])
    assert best.value == best.upper_bound == 0.25


def test_balls_keep_one_copy_of_their_costs_and_batch_only_with_their_like():
    first, second = (uo.WassersteinBall(center, 0.1, random_costs(3)) for center in np.eye(3)[:2])
    assert np.shares_memory(first.costs, second.costs)
    dearer = uo.WassersteinBall([0, 1, 0], 0.1, 2 * random_costs(3))
    u = np.array([0.0, 1.0, 2.0])
    for pair in ([first, second], [first, dearer]):
        waiting = iter(pair)
        batch = uo.rule(lambda counts, delta, waiting=waiting: next(waiting))(np.ones((2, 3)), 0.05)
        assert batch.maximize(u).value == pytest.approx([ball.maximize(u).value for ball in pair])
    batch = uo.WassersteinBall.batch(sparse.eye_array(3), 0.1, random_costs(3))
    assert repr(pickle.loads(pickle.dumps(batch))[1]) == repr(second)


@pytest.mark.slow
def test_check_set_finds_no_fault_with_any_costs():
    def make(center, radius):
        return uo.WassersteinBall(center, radius, random_costs(len(center)))

    assert vf.check_set(make, trials=20).verdict == "not refuted"


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: uo.WassersteinBall([1, 0], 1, [0, 1]), "costs must have shape"),
        (lambda: uo.WassersteinBall([1, 0], 1, [[0, -1], [1, 0]]), r"costs\[0, 1\] is -1"),
        (lambda: uo.WassersteinBall([1, 0], 1, [[0, 1], [np.nan, 0]]), "NaN"),
        (lambda: uo.WassersteinBall([1, 0], 1, [[2, 3], [1, 0]]), "no distribution"),
        (lambda: uo.WassersteinBall.batch(np.eye(2), 1, [[0, 3], [2, 2]]), "no distribution"),
    ],
)
def test_bad_input_names_the_cause(build, cause):
    with pytest.raises(uo.InputError, match=cause):
        build()
