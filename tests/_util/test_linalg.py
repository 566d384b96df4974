"""The linear solvers, against dense LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ucrlopt._util.linalg import AccurateSolver, ApproximateSolver, elimination_width


def random_chain(size, total):
    """Return the entries and the dense form of a matrix with five entries a row, which sum to ``total``."""
    rng = np.random.default_rng(size)
    rows, columns = np.repeat(np.arange(size), 5), rng.integers(size, size=5 * size)
    values = total * rng.dirichlet(np.ones(5), size).ravel()
    dense = np.zeros((size, size))
    np.add.at(dense, (rows, columns), values)
    return (rows, columns, values), dense


@pytest.mark.parametrize(("size", "width"), [(20, 20), (300, 1), (300, 300)], ids=["dense", "LU", "BiCGSTAB"])
def test_each_accurate_method_solves_both_systems(size, width):
    entries, dense = random_chain(size, 0.9)
    solver, right = AccurateSolver(entries, size, np.arange(size), width), np.arange(size, dtype=float)
    matrix = np.eye(size) - dense
    assert_allclose(solver.solve(right), np.linalg.solve(matrix, right), rtol=1e-10)
    assert_allclose(solver.solve(right, transposed=True), np.linalg.solve(matrix.T, right), rtol=1e-10)


@pytest.mark.parametrize("size", [50, 1200], ids=["LU", "GMRES"])
def test_an_approximate_solution_is_right_up_to_a_constant(size):
    entries, dense = random_chain(size, 1.0)
    right = np.random.default_rng(0).normal(size=size)
    solver = ApproximateSolver(np.arange(0, 5 * size + 1, 5), entries[1])
    solution = solver.solve(entries, 1.001, right, up_to_constant=True)
    assert np.ptp(solution - np.linalg.solve(1.001 * np.eye(size) - dense, right)) < 1e-3


def test_a_singular_system_gives_back_its_right_hand_side():
    solver, states = ApproximateSolver(np.arange(3), np.arange(2)), np.arange(2)
    assert solver.solve((states, states, np.ones(2)), 1.0, np.array([1.0, 2.0])).tolist() == [1, 2]


def test_a_hub_adds_one_to_the_width_of_a_path():
    size = 1000
    states = np.arange(1, size - 1)
    targets = np.column_stack([states - 1, states + 1, np.zeros_like(states)]).ravel()
    assert elimination_width(np.repeat(states, 3), targets, size) == 2
