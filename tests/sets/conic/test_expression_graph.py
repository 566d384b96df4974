"""An answer is for the constraints as they are now, whatever they read."""

import sys

import cvxpy as cp
import numpy as np
import pytest

import ucrlopt as uo
from tests.sets.conic.statements import Stated

P, U = np.array([0.5, 0.3, 0.2]), np.array([0.0, 1, 2])
RADIUS = 0.1


def ball(radius):
    """The L1 ball around P whose radius is ``radius()``."""
    return Stated(lambda q: [cp.norm1(q - P) <= radius()], 3)


def from_a_global(monkeypatch):
    return ball(lambda: RADIUS), lambda: monkeypatch.setattr(sys.modules[__name__], "RADIUS", 0.5)


def from_a_class_attribute(monkeypatch):
    class Ball(uo.ConvexSet):
        size, radius = 3, 0.1

        def constraints(self, q):
            return [cp.norm1(q - P) <= self.radius]

    return Ball(), lambda: setattr(Ball, "radius", 0.5)


def from_an_array_in_a_closure(monkeypatch):
    radius = np.array([0.1])
    return ball(lambda: radius), lambda: radius.fill(0.5)


def from_a_parameter_changed_in_place(monkeypatch):
    radius = cp.Parameter(1, value=np.array([0.1]))
    return ball(lambda: radius), lambda: radius.value.fill(0.5)


def from_the_bound_of_a_variable(monkeypatch):
    radius = cp.Parameter(value=0.1)
    return ball(lambda: cp.Variable(bounds=[0, radius])), lambda: setattr(radius, "value", 0.5)


@pytest.fixture(
    params=[
        from_a_global,
        from_a_class_attribute,
        from_an_array_in_a_closure,
        from_a_parameter_changed_in_place,
        from_the_bound_of_a_variable,
    ]
)
def widening(request, monkeypatch):
    """A ball of radius 0.1, and a function that makes it 0.5."""
    return request.param(monkeypatch)


@pytest.mark.parametrize("maximize", [uo.ConvexSet.maximize, uo.oracle.maximize])
def test_a_maximum_follows_the_radius(widening, maximize):
    stated, widen = widening
    assert maximize(stated, U).value == pytest.approx(0.8)
    widen()
    assert maximize(stated, U).value == pytest.approx(1.2)


def test_membership_follows_the_radius(widening):
    stated, widen = widening
    assert not stated.contains([0.3, 0.3, 0.4])
    widen()
    assert stated.contains([0.3, 0.3, 0.4])


def test_a_batch_follows_the_radius(monkeypatch):
    class Ball(uo.Ball):
        def constraints(self, q):
            return [cp.norm1(q - self.center) <= self.radius * RADIUS]

    batch, point = Ball.batch([P, P], [1, 2]), [0.3, 0.3, 0.4]
    assert batch.maximize(U).value == pytest.approx([0.8, 0.9])
    assert not batch.contains(point).any()
    monkeypatch.setattr(sys.modules[__name__], "RADIUS", 0.5)
    assert batch.maximize(U).value == pytest.approx([1.2, 1.7])
    assert batch.contains(point).all()


def test_a_model_that_is_planned_twice_follows_the_radius(widening):
    """Every state has the same row, so the gain is that row's mean reward."""
    stated, widen = widening
    model = uo.PlausibleMDP([[stated]] * 3, U[:, None])
    assert uo.evi(model).gain_bounds == pytest.approx([0.8, 0.8], abs=1e-5)
    widen()
    assert uo.evi(model).gain_bounds == pytest.approx([1.2, 1.2], abs=1e-5)


def test_a_model_with_rewards_on_transitions_follows_the_radius(widening):
    stated, widen = widening
    model = uo.PlausibleMDP([[stated]] * 3, np.tile(U, (3, 1, 1)))
    assert uo.evi(model).gain_bounds == pytest.approx([0.8, 0.8], abs=1e-5)
    widen()
    assert uo.evi(model).gain_bounds == pytest.approx([1.2, 1.2], abs=1e-5)


def test_an_operator_that_is_kept_follows_the_radius(widening):
    stated, widen = widening
    operator = uo.PlausibleMDP([[stated]] * 3, np.zeros((3, 1))).operator()
    assert operator(U).upper == pytest.approx(np.full((3, 1), 0.8))
    widen()
    assert operator(U).upper == pytest.approx(np.full((3, 1), 1.2))


@pytest.mark.parametrize("maximize", [uo.ConvexSet.maximize, uo.oracle.maximize])
def test_a_parameter_among_the_exponents_of_a_power_cone(maximize):
    """The set is q₀^α ≥ ½."""
    alpha = cp.Parameter(2, value=np.array([0.5, 0.5]))
    stated = Stated(lambda q: [cp.PowConeND(cp.hstack([q[0], 1]), cp.Constant(0.5), alpha)], 2)
    assert maximize(stated, [0, 1]).value == pytest.approx(1 - 0.5**2)
    alpha.value = np.array([0.25, 0.75])
    assert maximize(stated, [0, 1]).value == pytest.approx(1 - 0.5**4)


def _tied_sets():
    shared = cp.Variable()
    return Stated(lambda q: [q[0] == shared], 2), Stated(lambda q: [q[1] == shared], 2)


def test_a_variable_in_the_sets_of_two_pairs_is_refused():
    first, second = _tied_sets()
    with pytest.raises(uo.InputError, match=r"two pairs share .* chosen independently"):
        uo.evi(uo.PlausibleMDP([[first], [second]], [[0], [1]]))


def test_a_variable_in_both_sets_of_an_intersection_is_refused():
    first, second = _tied_sets()
    with pytest.raises(uo.InputError, match="both sets of an intersection"):
        (first & second).maximize([0, 1])


def _wide(self, q):
    return [cp.norm1(q - P) <= 0.5]


class _ByHand(uo.L1Ball):
    def maximize(self, u):
        return uo.L1Ball(self.center, self.radius).maximize(u)

    def contains(self, q, tol=1e-9):
        return uo.L1Ball(self.center, self.radius).contains(q, tol)


@pytest.mark.parametrize("parent", [uo.L1Ball, _ByHand])
def test_constraints_that_are_assigned_to_a_class_after_its_first_use(parent):
    class Middle(parent):
        pass

    class Child(Middle):
        pass

    def answers():
        gain = uo.evi(uo.PlausibleMDP([[Child(P, 0.1)]] * 3, U[:, None])).gain_bounds[0]
        return [stated.maximize(U).value, gain, float(stated.contains([0.3, 0.3, 0.4]))]

    stated = Child(P, 0.1)
    assert answers() == pytest.approx([0.8, 0.8, 0], abs=1e-5)
    Middle.constraints = _wide
    assert answers() == pytest.approx([1.2, 1.2, 1], abs=1e-5)
    del Middle.constraints
    assert answers() == pytest.approx([0.8, 0.8, 0], abs=1e-5)
    assert Child.maximize is parent.maximize


def test_a_model_that_was_compiled_for_earlier_constraints_is_refused():
    class Ball(uo.L1Ball):
        pass

    model = uo.PlausibleMDP([[Ball(P, 0.1)]] * 3, U[:, None])
    operator = model.operator()
    operator(U)
    Ball.constraints = _wide
    for use in (lambda: uo.evi(model), lambda: operator(U)):
        with pytest.raises(uo.InputError, match="assigned after"):
            use()


def test_constraints_for_one_instance_of_a_compiled_shape_are_refused():
    with pytest.raises(uo.InputError, match="in a subclass"):
        uo.L1Ball(P, 0.1).constraints = lambda q: []


def test_an_operator_that_is_kept_follows_a_compiled_maximiser(monkeypatch):
    class Point(uo.Ball):
        def constraints(self, q):
            return [q == [1 - RADIUS, 0, RADIUS]]

        @staticmethod
        def maximizer(vectors, scalars, u, q):
            def mass():  # The global is named in an inner function alone.
                return RADIUS

            q[0], q[2] = 1 - mass(), mass()
            return q[0] * u[0] + q[2] * u[2]

    operator = uo.PlausibleMDP([[Point(P, 0)]] * 3, np.zeros((3, 1))).operator()
    assert operator(U).upper == pytest.approx(np.full((3, 1), 0.2))
    monkeypatch.setattr(sys.modules[__name__], "RADIUS", 0.5)
    assert operator(U).upper == pytest.approx(np.full((3, 1), 1.0))


def test_a_plan_reads_a_set_once_however_many_pairs_share_it():
    readings = []
    stated = ball(lambda: readings.append(1) or 0.1)
    model = uo.PlausibleMDP([[stated]] * 3, U[:, None])
    readings.clear()
    assert uo.evi(model).gain_bounds == pytest.approx([0.8, 0.8], abs=1e-5)
    assert len(readings) == 1


def test_a_variable_in_one_set_that_two_pairs_share_is_refused():
    stated, _ = _tied_sets()
    with pytest.raises(uo.InputError, match="two pairs share"):
        uo.evi(uo.PlausibleMDP([[stated], [stated]], [[0], [1]]))
