"""The units in which a constraint is written change neither the set nor its certificate."""

from types import SimpleNamespace

import clarabel
import cvxpy as cp
import numpy as np
import pytest
from scipy import optimize

import ucrlopt as uo
from tests.sets.conic.statements import Stated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

P, U = np.array([0.5, 0.3, 0.2]), np.array([0.0, 1, 2])
L2 = 0.7 + 0.1 * np.sqrt(2)
"""The maximum over the Euclidean ball of radius 0.1: P·U + 0.1 ‖U − its mean‖."""

IN_UNITS = {
    "norm1": (lambda q, s: [cp.norm1(s * (q - P)) <= 0.1 * s], 0.8),
    "norm2": (lambda q, s: [cp.norm(s * (q - P)) <= 0.1 * s], L2),
    "two units": (lambda q, s: [cp.abs(cp.multiply([1, s, s], q - P)) <= [1, 0.1 * s, 0.1 * s]], 1.0),
    "quad_form": (lambda q, s: [cp.quad_form(q - P, s * np.eye(3)) <= 0.01 * s], L2),
    "matrix_frac": (lambda q, s: [cp.matrix_frac(q - P, cp.Constant(s * np.eye(3))) <= 0.01 / s], L2),
    "semidefinite": (lambda q, s: [s * cp.diag(q) << 0.4 * s * np.eye(3)], 1.2),
    "lambda_max": (lambda q, s: [cp.lambda_max(s * cp.diag(q)) <= 0.4 * s], 1.2),
    "power": (lambda q, s: [cp.power(s * q[2], 1.37) <= (0.1 * s) ** 1.37], 1.1),
}


def assert_certified(constraints, u, truth):
    best = Stated(constraints, len(u)).maximize(u)
    assert truth - 1e-6 <= best.value <= truth + 1e-12
    assert truth - 1e-14 <= best.upper_bound <= truth + 1e-6


@pytest.mark.parametrize("unit", [1e-20, 1e-12, 1e-8, 1e8, 1e12, 1e20])
@pytest.mark.parametrize("name", IN_UNITS)
def test_a_constraint_in_any_unit(name, unit):
    constraints, truth = IN_UNITS[name]
    assert_certified(lambda q: constraints(q, unit), U, truth)


@pytest.mark.parametrize("unit", [1e-20, 1e-12])
def test_an_empty_set_in_a_tiny_unit(unit):
    with pytest.raises(uo.InputError, match="is empty"):
        Stated(lambda q: [cp.norm(unit * (q - 2 * P)) <= 0.1 * unit], 3).maximize(U)


def test_a_tiny_coefficient_beside_an_ordinary_one():
    """It holds q₁ to 0.1, so the state at which it fails by only 1e-20 is no member."""
    best = Stated(lambda q: [q[0] + 1e-20 * q[1] <= 1e-21], 3).maximize([0, 1, 0])
    assert best.value <= 0.1 + 1e-12
    assert best.upper_bound is None or best.upper_bound >= 0.1


@pytest.mark.parametrize(("power", "radius"), [(7, 0.001), (10, 0.01), (20, 0.05)])
def test_a_norm_ball_written_without_its_root(power, radius):
    assert_certified(lambda q: [cp.sum(cp.abs(q - 0.5) ** power) <= 2 * radius**power], [0, 1], 0.5 + radius)


@pytest.mark.parametrize("order", [6, 7.3])
def test_a_renyi_ball_around_a_rare_state(order):
    p, level = np.array([1 - 2.0**-20, 2.0**-20]), np.exp((order - 1) * 0.05)
    weights = p ** (1 - order)
    truth = optimize.brentq(lambda x: weights @ np.array([1 - x, x]) ** order - level, p[1], 1e-4, xtol=1e-18)
    assert_certified(lambda q: [weights @ cp.power(q, order) <= level], [0, 1], truth)


@pytest.mark.parametrize("diagonal", [[1e17, -1, 1], [1e12, -1e-4, 1e-4]])
def test_a_large_eigenvalue_does_not_hide_a_negative_one(diagonal):
    stated = Stated(lambda q: [cp.quad_form(q, np.diag(diagonal)) <= 0.2 * diagonal[2]], 3)
    with pytest.raises(uo.InputError, match="not convex"):
        stated.maximize(U)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_a_matrix_with_a_zero_on_its_diagonal(unit):
    """It is the chi-square ball, in which q₁ rises by √(ε p₀ p₁) and the third state gets nothing."""
    p = np.array([0.6, 0.4, 0])
    matrix = cp.Constant(np.diag(unit * p))
    assert_certified(lambda q: [cp.matrix_frac(q - p, matrix) <= 0.01 / unit], U, 0.4 + np.sqrt(0.01 * 0.24))


def test_a_panic_in_the_solver_is_followed_by_another_attempt(monkeypatch):
    """Clarabel panics on some badly scaled matrices. Which ones depends on the platform's LAPACK."""

    class PanicException(BaseException):
        pass

    def panic():
        raise PanicException("Eigval error")

    solvers = [SimpleNamespace(update=lambda q: None, solve=panic)]
    build = clarabel.DefaultSolver
    monkeypatch.setattr(clarabel, "DefaultSolver", lambda *data: solvers.pop() if solvers else build(*data))
    assert_certified(lambda q: [cp.norm(q - P) <= 0.1], U, L2)
    assert not solvers
