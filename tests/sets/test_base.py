"""Sets that have only a statement, intersections and restrictions."""

import copy
import math
import pickle

import numpy as np
import pytest

import ucrlopt as uo
import verification as vf
from tests.sets.user_sets import Hellinger, Transport, hellinger_coin

P, U, COIN = np.array([0.2, 0.5, 0.3, 0.0]), np.array([3.0, -1.0, 2.0, 4.0]), np.array([0.5, 0.5])

NAN = math.nan


def near(value):
    return pytest.approx(value, abs=1e-6)


def test_a_statement_is_enough():
    ball = Hellinger(COIN, 0.01)
    best = ball.maximize([0, 1])
    assert best.value == near(hellinger_coin(0.01))
    assert 0 <= best.upper_bound - hellinger_coin(0.01) <= 1e-6
    assert ball.contains(best.argmax)
    assert not ball.contains([0.3, 0.7])


def test_a_statement_may_have_variables_of_its_own():
    ball = Transport(P, 0.2)
    assert ball.maximize(U).argmax == near([0.2, 0.4, 0.3, 0.1])
    assert ball.contains([0.2, 0.4, 0.3, 0.1])
    assert not ball.contains([0.2, 0.399, 0.3, 0.101])


@pytest.mark.parametrize("name", vf.SHAPES)
def test_pickling_and_copying_after_solving(name):
    shape = vf.SHAPES[name](P, 0.1)
    both = shape & Hellinger(P, 0.01)
    values = shape.maximize(U).value, both.maximize(U).value
    for twins in (pickle.loads(pickle.dumps((shape, both))), copy.deepcopy((shape, both))):
        assert tuple(twin.maximize(U).value for twin in twins) == near(values)


def test_a_set_changed_after_solving_is_stated_afresh():
    ball = Hellinger(COIN.copy(), 0.01)
    both = ball & uo.L1Ball(COIN, 2)
    for shape in (ball, both):
        shape.maximize([0, 1])
    ball.radius = 0.05
    assert [shape.maximize([0, 1]).value for shape in (ball, both)] == near([hellinger_coin(0.05)] * 2)
    ball.center[:] = 1, 0
    assert [shape.maximize([0, 1]).value for shape in (ball, both)] == near([1 - 0.95**2] * 2)


def test_a_change_inside_a_dict_is_noticed_too():
    class Ceiling(uo.ConvexSet):
        def __init__(self):
            self.size, self.options = 2, {"most": 0.6}

        def constraints(self, q):
            return [q <= self.options["most"]]

    shape = Ceiling()
    assert shape.maximize([0, 1]).value == near(0.6)
    shape.options["most"] = 0.7
    assert shape.maximize([0, 1]).value == near(0.7)


def test_an_intersection():
    both = uo.L1Ball(P, 0.2) & uo.Box(np.zeros(4), [1, 1, 1, 0.04])
    assert both.maximize(U).argmax == near([0.26, 0.4, 0.3, 0.04])
    assert both.contains(P)
    assert not both.contains([0.2, 0.4, 0.3, 0.1])
    assert not both.contains([0.5, 0.2, 0.3, 0])
    assert (both & uo.KLBall(P, 1e-3)).maximize(U).value == near(uo.KLBall(P, 1e-3).maximize(U).value)


@pytest.mark.parametrize("support", [[0, 2], {2, 0}, range(0, 3, 2), np.array([True, False, True, False])])
def test_a_support_that_cuts_the_centre(support):
    ball = uo.L1Ball(P, 1.2).restrict(support)
    assert ball.maximize(U).argmax == near([0.8, 0, 0.2, 0])
    assert not ball.contains(P)


def test_restricting_twice_keeps_both_supports():
    ball = uo.KLBall([1, 0, 0, 0], np.log(2)).restrict([0, 1, 2]).restrict([0, 1, 3])
    best = ball.maximize([0, 1, 2, 3])
    assert best.argmax == near([0.5, 0.5, 0, 0])
    assert best.upper_bound == near(0.5)


@pytest.mark.parametrize("name", vf.SHAPES)
def test_what_is_no_distribution_is_in_no_set(name):
    shape = vf.SHAPES[name](P, 100.0)
    assert shape.contains(P)
    assert not shape.contains(P * 1.001)
    assert not shape.contains([0.21, 0.5, 0.3, -0.01])


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: uo.L1Ball(P, 1).contains([0.5, NAN, 0.5, 0]), "NaN"),
        (lambda: uo.L1Ball(P, 1).contains([1.0]), "length 4"),
        (lambda: uo.L1Ball(P, 1).restrict([]), "empty"),
        (lambda: uo.L1Ball(P, 1).restrict([4]), "states from 0 to 3"),
        (lambda: uo.L1Ball(P, 1) & uo.L1Ball([1], 1), "unequal lengths"),
    ],
)
def test_bad_input_names_the_cause(build, cause):
    with pytest.raises(uo.InputError, match=cause):
        build()


@pytest.mark.parametrize("tol", [NAN, -1e-9, None, "0"])
def test_contains_refuses_a_tolerance_that_is_no_number_of_at_least_zero(tol):
    class Everything(Hellinger):
        def contains(self, q, tol=1e-9):
            return True

    ball, stated = uo.L1Ball(P, 0.1), Hellinger(P, 0.1)
    restricted = [shape.restrict([0, 1, 2]) for shape in (ball, stated, Everything(P, 0.1))]
    for shape in [ball, stated, uo.Hull([P]), ball & stated, *restricted, uo.L1Ball.batch([P], 0.1)]:
        with pytest.raises(uo.InputError, match="tol must be a number of at least 0"):
            shape.contains(P, tol)


@pytest.mark.parametrize("tol", [0, np.float32(1e-6), math.inf])
def test_contains_takes_any_other_tolerance(tol):
    assert uo.L1Ball(COIN, 0.1).contains(COIN, tol)
    assert uo.L1Ball.batch([COIN], 0.1).contains(COIN, tol).all()


def test_a_restricted_set_reads_a_point_as_the_whole_set_does():
    restricted = uo.L1Ball([0.5, 0.5, 0], 0.1).restrict([0, 1])
    assert restricted.contains(["0.5", "0.5", "0"])
    with pytest.raises(uo.InputError, match="NaN"):
        restricted.contains([0.5, 0.5, NAN])
