"""The least average cost, against closed forms and every policy in exact fractions."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ucrlopt as uo
from tests.exact import rational_reference as exact

ROWS = [[[0.75, 0.25], [0, 0]], [[0, 1], [1, 0]]]
COSTS = np.array([[1, 0], [6, 11]])
AVAILABLE = [[True, False], [True, True]]


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_the_least_average_cost_is_that_of_the_cheapest_policy(seed):
    mdp = exact.wild_model(seed, orders=2)
    rows, costs = exact.rows_of(mdp), exact.fractions(mdp.rewards)
    gains = [exact.long_run(rows[played], costs[played])[0] for played in exact.policies(mdp)]
    assert uo.solve(mdp, minimize=True).gains == pytest.approx(np.min(gains, axis=0).astype(float))
    assert uo.solve(mdp).gains == pytest.approx(np.max(gains, axis=0).astype(float))


@pytest.mark.parametrize("has_costs", [False, True])
def test_a_machine_is_replaced_when_it_is_worn(has_costs):
    # It is new for 4/5 of the time. So the average cost is 3, and a worn machine costs 11 − 3 more.
    mdp = uo.MDP(ROWS, -COSTS if has_costs else COSTS, available=AVAILABLE, has_costs=has_costs)
    best = pickle.loads(pickle.dumps(uo.solve(mdp, minimize=True)))
    assert best.gain == pytest.approx(3) and best.policy.tolist() == [0, 1] and not best.caveats
    assert best.bias == pytest.approx([-1.6, 6.4]) and best.gaps[1] == pytest.approx([3, 0])
    assert "average cost" in str(best) and "gain" not in str(best)

    kept = uo.evaluate(mdp, [0, 0], minimize=True)
    assert kept.gains == pytest.approx([6, 6]) and kept.bias == pytest.approx([-20, 0])
    assert kept.gaps[1] == pytest.approx([0, -15])
    assert not kept.gains.flags.writeable and not kept.bias.flags.writeable


def test_maximising_a_model_with_costs_says_that_they_are_negated():
    solution = uo.solve(uo.MDP(ROWS, -COSTS, available=AVAILABLE, has_costs=True))
    assert solution.gain == pytest.approx(-3) and "negated costs" in solution.caveats[0]
    assert "accurate to six digits" in str(solution)
