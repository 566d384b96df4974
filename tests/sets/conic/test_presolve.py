"""The presolve removes what constrains nothing, and what has no interior."""

import cvxpy as cp
import numpy as np
import pytest

import ucrlopt as uo
from tests.sets.conic.statements import Stated
from ucrlopt.sets.conic.maximize import maximizer_for

ROUTES = [uo.oracle.maximize, uo.ConvexSet.maximize]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "constraints",
    [
        lambda q: [q <= [np.inf, 0.4]],
        lambda q: [q >= [0.6, -np.inf]],
        lambda q: [q[1] <= 0.4, cp.norm2(q) <= np.inf],
        lambda q: [q[1] <= 0.4, cp.sum(cp.entr(q)) >= -np.inf],
    ],
)
def test_an_infinite_limit_limits_nothing(route, constraints):
    assert route(Stated(constraints, 2), [0, 1]).value == pytest.approx(0.4, abs=1e-7)


def test_the_states_that_no_constraint_mentions_share_one_column():
    convex_set = Stated(lambda q: [q[3] >= 0.5, q[7] == 0], 1000)
    presolved = maximizer_for(convex_set).presolved
    assert presolved.states.tolist() == [3]
    assert len(presolved.pooled_states) == 998 and 7 not in presolved.pooled_states
    assert presolved.program.n_q_columns == 2


def test_a_zero_in_the_centre_of_a_kl_ball_leaves_no_cone():
    center = np.array([0.5, 0.5, 0.0])
    convex_set = Stated(lambda q: [cp.sum(cp.rel_entr(center, q)) <= 0.1], 3)
    assert len(maximizer_for(convex_set).presolved.program.cone_kinds) == 2
