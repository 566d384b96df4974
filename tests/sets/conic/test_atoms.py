"""Every atom and constraint class of cvxpy is refused by name, or gives bounds that hold the true maximum."""

import importlib
import inspect
import pkgutil

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

import ucrlopt as uo
from tests.sets.conic.atom_examples import ANSWERED, REFUSED, SHAPES, Atom, options
from tests.sets.conic.statements import Stated
from ucrlopt.sets.conic import canonicalize

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::DeprecationWarning", "ignore:Reading from a sparse"
)

CENTRE = np.full(3, 1 / 3)
PLANE = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])
NOT_FOR_USERS = {"Wrap", "LogicExpression", "_NaryLogicExpression", "SymbolicQuadForm"}


class Problem:
    """A set on three states, drawn for one atom, whose interior holds the uniform distribution."""

    def __init__(self, name, rng):
        self.example, self.options = ANSWERED[name], options(rng)
        self.shape = SHAPES[self.example.argument]
        self.vertices = self._vertices(rng)
        self.sign = 1
        if isinstance(self.example, Atom):
            self.z = cp.Variable(self.shape)
            self.expression = self.example.expression(self.z, self.options)
            self.weights = rng.uniform(0.5, 1, self.expression.size)
            is_concave = self.expression.is_concave() and not self.expression.is_affine()
            self.sign = (
                -1 if is_concave or name in ("root", "exponent from a parameter", "concave pnorm") else 1
            )
        # The level is a little short of the value halfway to one vertex, so that the constraint binds.
        halfway = [self.value((CENTRE + vertex) / 2) for vertex in np.eye(3)]
        rise = max([value for value in halfway if value < np.inf], default=np.inf) - self.value(CENTRE)
        self.level = self.value(CENTRE) + np.clip(rise, 0.02, 1) * rng.uniform(0.3, 1)

    def _vertices(self, rng):
        """z at each vertex of the simplex. At the centre it is well inside any domain, and may leave it."""
        spread = rng.uniform(-1, 1, (3, *self.shape))
        spread -= spread.mean(axis=0)
        if self.example.argument != "symmetric":
            return rng.uniform(0.5, 1, self.shape) + spread
        rounding = 1 + 2e-16 * rng.integers(-2, 3, spread.shape)
        return (1.5 * np.eye(3) + (spread + spread.swapaxes(1, 2)) / 2) * rounding

    def value(self, q):
        """The convex function that is at most ``level`` on the set. It is infinite outside its domain."""
        z = (q @ self.vertices.reshape(3, -1)).reshape(self.shape)
        if self.example.positive:
            least = np.linalg.eigvalsh(z)[0] if self.example.argument == "symmetric" else z.min()
            if least < 0:
                return np.inf
        with np.errstate(all="ignore"):
            if self.example.formula:
                value = self.example.formula(z, self.options)
            else:
                self.z.save_value(z)
                value = self.expression.value
        if isinstance(self.example, Atom):
            value = self.sign * self.weights @ np.ravel(value, order="F")
        return float(value) if np.isfinite(value) else np.inf

    def constraints(self, q):
        z = cp.reshape(q @ self.vertices.reshape(3, -1), self.shape, order="C")
        if not isinstance(self.example, Atom):
            return self.example.constraints(z, self.options, self.level)
        expression = self.example.expression(z, self.options)
        return [self.sign * self.weights @ cp.vec(expression, order="F") <= self.level]

    def boundary(self, angle):
        """The furthest member on a ray from the centre."""
        direction = np.array([np.cos(angle), np.sin(angle)]) @ PLANE

        def excess(step):
            return min(self.value(CENTRE + step * direction) - self.level, 10.0)

        edge = 1 / 3 / -direction.min()
        step = edge if excess(edge) <= 0 else brentq(excess, 0, edge, xtol=1e-10) - 2e-10
        return CENTRE + step * direction

    def maximum(self, angle):
        """The maximum of the unit objective at an angle, by golden-section search along the boundary."""
        u, ratio = np.array([np.cos(angle), np.sin(angle)]) @ PLANE, (np.sqrt(5) - 1) / 2
        near, far = angle - np.pi / 2, angle + np.pi / 2
        best = near + ratio * (far - near)
        value = u @ self.boundary(best)
        for _ in range(34):
            other = best + (1 - ratio) * (near - best)
            if (other_value := u @ self.boundary(other)) > value:
                far, best, value = best, other, other_value
            else:
                near, far = far, other
        return u, value


@pytest.mark.slow
@pytest.mark.parametrize("name", ANSWERED)
@seed(0)
@settings(max_examples=settings().max_examples // 30, database=None)
@given(st.integers(0, 2**32))
def test_the_bounds_hold_a_maximum_found_by_search(name, entropy):
    rng = np.random.default_rng([entropy, *name.encode()])
    problem = Problem(name, rng)
    u, truth = problem.maximum(rng.uniform(0, 2 * np.pi))
    stated = Stated(problem.constraints, 3)
    with pytest.MonkeyPatch.context() as patch:
        if rng.random() < 0.3:  # cvxpy has a second implementation, for a form that sets cannot share.
            patch.setattr(canonicalize, "_programs", {})
            patch.setattr(canonicalize, "_canonicalize_structure", lambda graph: None)
        best = stated.maximize(u)
    assert truth - 1e-13 <= best.upper_bound <= truth + 2e-6
    assert truth - 2e-6 <= best.value
    assert problem.value(best.argmax + 1e-10 * (CENTRE - best.argmax)) <= problem.level
    assert stated.contains(CENTRE)
    beyond = best.argmax + 1e-3 * (best.argmax - CENTRE)
    assert beyond.min() < 1e-3 or not stated.contains(beyond)
    try:
        assert uo.oracle.maximize(stated, u).value == pytest.approx(truth, abs=2e-6)
    except uo.OracleError as silence:
        assert "no solver gave an answer that passed the checks" in str(silence)


def _refused_statement(name):
    def constraints(q):
        made = REFUSED[name][0](q)
        return [made if isinstance(made, cp.Constraint) else made <= 1]

    return Stated(constraints)


@pytest.mark.parametrize("name", REFUSED)
def test_the_others_are_refused_by_name(name):
    stated, uniform = _refused_statement(name), np.full(4, 0.25)
    for route in (uo.ConvexSet.maximize, uo.ConvexSet.contains, uo.oracle.maximize):
        with pytest.raises(uo.InputError, match=REFUSED[name][1]):
            route(stated, uniform)


def _subclasses(base):
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _classes_in(node):
    yield type(node)
    arguments = [node.objective, *node.constraints] if isinstance(node, cp.Problem) else node.args
    for argument in arguments:
        yield from _classes_in(argument)


def test_every_class_of_cvxpy_has_a_statement():
    for package in (cp.atoms, cp.constraints, cp.transforms):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    listed = {*_subclasses(cp.Expression), *_subclasses(cp.Constraint)}
    listed = {cls for cls in listed if cls.__module__.startswith("cvxpy.") and not inspect.isabstract(cls)}
    rng = np.random.default_rng(0)
    constraints = [c for name in REFUSED for c in _refused_statement(name).constraints(cp.Variable(4))]
    for name in 3 * list(ANSWERED):
        constraints += Problem(name, rng).constraints(cp.Variable(3))
    used = {cls for constraint in constraints for cls in _classes_in(constraint)}
    assert {cls.__name__ for cls in listed - used} == NOT_FOR_USERS


def test_every_function_of_cvxpy_has_a_statement():
    """A function can approximate with no class of its own, as loggamma does."""
    functions = {name for name, item in vars(cp.atoms).items() if inspect.isfunction(item)}
    assert functions - ANSWERED.keys() - REFUSED.keys() == set()


def test_every_attribute_of_a_variable_has_a_statement():
    assert {f"variable {name}" for name in cp.Variable().attributes} <= ANSWERED.keys() | REFUSED.keys()
