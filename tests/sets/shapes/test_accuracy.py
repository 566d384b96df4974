"""Every maximiser against mpmath, to 1e-12 of u's span, and against the oracle."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import ucrlopt as uo
import verification as vf
from tests.sets.reference import accuracy, assert_certified, assert_exact, maximum
from verification.strategies import inner_problems

P, U = np.array([0.2, 0.5, 0.3, 0.0]), np.array([3.0, -1.0, 2.0, 4.0])

BALLS = ["l1", "kl", "chi-square", "reverse-kl"]

WHOLE = [name for name in vf.SHAPES if not name.startswith("restricted")]

PROBLEMS = json.loads((Path(__file__).parents[2] / "data" / "inner_problems.json").read_text())


def vectors(elements, size):
    return st.lists(elements, min_size=size, max_size=size).map(np.array)


@pytest.mark.slow
@pytest.mark.parametrize("name", WHOLE)
@given(inner_problems())
def test_maximiser_matches_mpmath(name, problem):
    center, radius, u = problem
    shape = vf.SHAPES[name](center, radius)
    assert_exact(shape, u)
    assert shape.contains(shape.maximize(u).argmax)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*BALLS, "weighted-l1"])
@given(inner_problems())
def test_an_infinite_radius_gives_the_best_state(name, problem):
    center, _, u = problem
    shape = vf.SHAPES[name](center, np.inf)
    assert_certified(shape, u, shape.maximize(u), u.max())
    assert all(shape.contains(corner) for corner in np.eye(len(u)))


@pytest.mark.slow
@pytest.mark.parametrize("name", BALLS)
@given(st.data(), inner_problems())
def test_a_restricted_ball_matches_mpmath(name, data, problem):
    center, radius, u = problem
    ball, support = vf.SHAPES[name](center, radius), (center > 0) | data.draw(vectors(st.booleans(), len(u)))
    best = ball.restrict(support).maximize(u)
    assert not best.argmax[~support].any()
    assert_certified(ball, u, best, maximum(ball, u, support))


@pytest.mark.parametrize("name", [name for name in WHOLE if name != "hull"])
@pytest.mark.parametrize(("radius", "concentration"), [(1e-11, 1), (1e-3, 0.02), (0.3, 1), (5, 0.2)])
def test_a_long_row_matches_mpmath(name, radius, concentration):
    rng = np.random.default_rng(0)
    size = 20 if name in ("wasserstein", "band") else 300  # Their references are by brute force.
    center = rng.dirichlet(np.full(size, concentration)) * (rng.random(size) < 0.8)
    assert_exact(vf.SHAPES[name](center / center.sum(), radius), rng.random(size).round(3))


@pytest.mark.parametrize("name", [name for name in WHOLE if name != "hull"])
@pytest.mark.parametrize("radius", [0, 1e-12, 1e-5, 0.5])
def test_a_very_long_row_closes_its_duality_gap(name, radius):
    rng = np.random.default_rng(0)
    shape, u = vf.SHAPES[name](rng.dirichlet(np.ones(100_000)), radius), rng.random(100_000)
    best = shape.maximize(u)
    assert best.upper_bound == pytest.approx(best.argmax @ u, abs=accuracy(u))
    assert best.value == pytest.approx(best.argmax @ u, abs=accuracy(u))
    assert shape.contains(best.argmax, tol=1e-12)


@pytest.mark.parametrize("name", WHOLE)
@pytest.mark.parametrize(
    "u", [[-1.7e308, 1.7e308, 0], [0, 5e-324, 1e-323], [1, 1 + 2e-16, 1], [0, 1e-300, -1]]
)
def test_u_at_the_ends_of_the_floats(name, u):
    shape, u = vf.SHAPES[name](np.array([0.5, 0.25, 0.25]), 0.1), np.array(u, float)
    best, truth = shape.maximize(u), maximum(shape, u)
    tolerance = 2 * accuracy(u / 2) if u.max() > 1e300 else accuracy(u)
    assert abs(best.value - truth) <= tolerance
    assert abs(best.upper_bound - truth) <= tolerance


@pytest.mark.parametrize("name", BALLS)
@pytest.mark.parametrize("radius", [5e-324, 1e-30, 1, 100])
@pytest.mark.parametrize("rare", [5e-324, 1e-310, 1e-300, 1e-17])
@pytest.mark.slow
def test_the_best_state_is_as_rare_as_floats_allow(name, radius, rare):
    assert_exact(vf.SHAPES[name](np.array([0.3, 0.7, rare]), radius), [0, 0.5, 1])


@pytest.mark.slow
def test_the_stored_problems():
    assert len(PROBLEMS) == 200
    for problem in PROBLEMS:
        shape, u = getattr(uo, problem["set"])(**problem["args"]), np.array(problem["u"])
        assert_certified(shape, u, shape.maximize(u), problem["value"])


@pytest.mark.slow
def test_the_reference_agrees_with_the_stored_problems():
    for problem in PROBLEMS[::4]:
        shape, u = getattr(uo, problem["set"])(**problem["args"]), np.array(problem["u"])
        assert abs(maximum(shape, u) - problem["value"]) <= accuracy(u) / 4


@pytest.mark.slow
@pytest.mark.parametrize("name", vf.SHAPES)
@given(inner_problems(least_mass=1e-6, least_radius=1e-6))
def test_maximiser_matches_the_oracle(name, problem):
    center, radius, u = problem
    shape = vf.SHAPES[name](center, radius)
    try:
        slow = uo.oracle.maximize(shape, u)
    except uo.OracleError:
        assume(False)  # Hypothesis fails the test if this is common.
    assert shape.maximize(u).value == pytest.approx(slow.value, rel=0, abs=2e-7 * np.ptp(u) + accuracy(u))


@pytest.mark.parametrize("name", WHOLE)
@pytest.mark.parametrize("error", [1e-9, -1e-9])
def test_the_reference_notices_a_radius_that_is_slightly_off(name, error):
    center, u = np.array([0.2, 0.5, 0.3]), np.array([3.0, -1.0, 2.0])
    shape, other = (vf.SHAPES[name](center, radius) for radius in (0.01, 0.01 + error))
    with pytest.raises(AssertionError):
        assert_certified(shape, u, other.maximize(u), maximum(shape, u))


def near(value):
    return pytest.approx(value, rel=0, abs=1e-12)


@pytest.mark.parametrize("name", vf.SHAPES)
def test_constant_u_and_radius_zero_and_one_state(name):
    make = vf.SHAPES[name]
    for shape, u, expected in [
        (make(P, 0.3), np.full(4, -7.25), -7.25),
        (make(P, 0.0), U, P @ U),
        (make(np.ones(1), 0.3), [2.5], 2.5),
    ]:
        best = shape.maximize(u)
        assert (best.value, best.upper_bound) == near((expected, expected))
        assert shape.contains(best.argmax)
