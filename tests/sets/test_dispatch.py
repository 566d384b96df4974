"""A maximiser is used only for the constraints that it was written for."""

import types

import numpy as np
import pytest

import ucrlopt as uo

P, U = np.array([0.2, 0.5, 0.3, 0.0]), np.array([3.0, -1.0, 2.0, 4.0])


def near(value):
    return pytest.approx(value, abs=1e-6)


class Capped(uo.L1Ball):
    def constraints(self, q):
        return [*super().constraints(q), q[3] <= 0.04]


def test_restated_constraints_drop_the_inherited_maximiser():
    expected = [0.26, 0.4, 0.3, 0.04]
    assert Capped(P, 0.2).maximize(U).argmax == near(expected)
    assert not Capped(P, 0.2).contains([0.2, 0.4, 0.3, 0.1])
    assert Capped(P, 0.2).restrict([0, 1, 2, 3]).maximize(U).argmax == near(expected)
    assert Capped.batch([P, P], 0.2).maximize(U).argmax[1] == near(expected)
    assert not Capped.batch([P, P], 0.2).contains([0.2, 0.4, 0.3, 0.1]).any()


def test_constraints_restated_by_a_mixin_drop_the_inherited_maximiser():
    class Cap:
        def constraints(self, q):
            return [*super().constraints(q), q[3] <= 0.04]

    class Mixed(Cap, uo.L1Ball):
        pass

    assert Mixed(P, 0.2).maximize(U).argmax == near([0.26, 0.4, 0.3, 0.04])
    assert not Mixed(P, 0.2).contains([0.2, 0.4, 0.3, 0.1])


def test_a_subclass_that_restates_nothing_stays_certified():
    class Doubled(uo.L1Ball):
        def __init__(self, center, radius):
            super().__init__(center, 2 * radius)

    assert Doubled(P, 0.1).maximize(U).upper_bound == near(1.2)
    assert Doubled.batch([P], 0.1).maximize(U).upper_bound == near([1.2])


def test_a_method_written_by_hand_is_dropped_with_the_constraints_it_was_for():
    class ByHand(uo.L1Ball):
        def maximize(self, u):
            return super().maximize(u)

    class Restated(ByHand):
        def constraints(self, q):
            return [*super().constraints(q), q[3] <= 0.04]

    class Wrapping(Capped):
        def maximize(self, u):
            return super().maximize(u)

    class Building(Restated):
        def maximize(self, u):
            return super().maximize(u)

    assert ByHand(P, 0.2).maximize(U).argmax == near([0.2, 0.4, 0.3, 0.1])
    for shape in Restated, Wrapping, Building:
        assert shape(P, 0.2).maximize(U).argmax == near([0.26, 0.4, 0.3, 0.04])


def test_a_method_written_by_hand_may_build_on_its_parents_maximiser():
    class Adjusted(uo.L1Ball):
        def constraints(self, q):
            return [*super().constraints(q), q[3] <= 0.04]

        def maximize(self, u):
            return super().maximize(u)

    assert Adjusted(P, 0.2).maximize(U).argmax == near([0.2, 0.4, 0.3, 0.1])


def test_a_class_that_is_filled_by_assignment_follows_the_same_rule():
    """A study copies a user's class in this way."""

    class ByHand(uo.L1Ball):
        def maximize(self, u):
            return uo.L1Ball(self.center, self.radius).maximize(u)

    copied = types.new_class("Copied", (ByHand,))
    copied.constraints = lambda self, q: [*uo.L1Ball.constraints(self, q), q[3] <= 0.04]
    assert copied.maximize is uo.ConvexSet.maximize
    assert copied(P, 0.2).maximize(U).argmax == near([0.26, 0.4, 0.3, 0.04])
