"""The check of a bound must reject planted faults, and so must keep a faulty iteration harmless."""

import numpy as np
import pytest

import ucrlopt as uo
from tests.planning.goals.models import grid, ruin, walk
from ucrlopt.planning.goals.problem import game_until
from ucrlopt.planning.stopping import strategy_iteration
from ucrlopt.planning.stopping.certificate import LOWER, UPPER, Certificate
from ucrlopt.planning.stopping.game import STOPS, StoppingGame, Strategies


def gambler(size):
    """The game of reaching the right end of a fair walk, in which a player may also wait."""
    ends = np.isin(np.arange(size), [0, size - 1])
    game = game_until(uo.Operator(walk(size, 0.5, can_wait=True)), ends, with_rewards=False, maximises=True)
    is_goal = (np.arange(size) == size - 1).astype(float)
    return StoppingGame(
        sets=game.sets,
        playable=game.playable,
        players=game.players,
        stop_values=np.where(ends, is_goal, -np.inf)[:, None].repeat(2, axis=1),
        known_bounds=np.column_stack([is_goal, np.where(ends, is_goal, 1)]),
        least_scale=1e-280,
    )


def proved(side, values, action=0):
    game = gambler(len(values))
    choices = np.where(game.choices.any(axis=1), action, STOPS)
    certificate = Certificate(game, Strategies(choices, game.extreme_rows(np.zeros(len(values))).rows), side)
    return certificate.proved_bound(
        certificate.check(np.array(values, float), np.arange(len(values)))
    ).tolist()


def test_true_bounds_pass():
    assert proved(LOWER, [0, 0.2, 0.45, 0.72, 1]) == [0, 0.2, 0.45, 0.72, 1]
    assert proved(UPPER, [0, 0.3, 0.55, 0.78, 1]) == [0, 0.3, 0.55, 0.78, 1]


def test_a_bound_that_is_false_in_one_state_is_withdrawn_wherever_it_matters():
    assert proved(LOWER, [0, 0.2, 0.5 + 1e-12, 0.72, 1]) == [0, 0, 0, 0, 1]
    assert proved(UPPER, [0, 0.3, 0.5 - 1e-12, 0.78, 1]) == [0, 1, 1, 1, 1]


def test_a_policy_that_waits_for_ever_proves_nothing():
    # Every advantage of waiting is exactly 0, whatever the values are.
    assert proved(LOWER, [0, 0.9, 0.9, 0.9, 1], action=1) == [0, 0, 0, 0, 1]


@pytest.mark.filterwarnings("ignore::ucrlopt.ConvergenceWarning")
@pytest.mark.parametrize("error", [1e-3, -1e-3, 1e-9, -1e-9])
@pytest.mark.parametrize("minimize", [False, True])
def test_a_faulty_iteration_gives_no_false_bound(error, minimize, monkeypatch):
    def faulty(problem, sign, selected, values, *limits):
        result = gauss_seidel(problem, sign, selected, values, *limits)
        values *= 1 + error
        return result

    gauss_seidel = strategy_iteration.gauss_seidel
    monkeypatch.setattr(strategy_iteration, "gauss_seidel", faulty)
    monkeypatch.setattr(strategy_iteration, "_MAX_BLOCKS", 20)
    low, high = uo.reach(walk(12, 0.4), [11], minimize=minimize).bounds.T
    expected = ruin(12, 0.4)
    assert (low <= expected * (1 + 1e-14)).all() and (expected * (1 - 1e-14) <= high).all()


@pytest.mark.parametrize("maximise", [False, True])
def test_the_rows_of_intervals_are_those_of_the_box_kernel(maximise):
    model = grid(4, 0, 0.1)
    values = np.random.default_rng(0).random(16)
    game = game_until(uo.Operator(model), np.zeros(16, bool), with_rewards=True, maximises=True)
    extreme = game.sets.solve(values, game.playable, maximise=maximise)
    backup = model.operator(pessimistic=not maximise)(values)
    assert extreme.bound == pytest.approx((backup.lower - values[:, None]).ravel(), abs=1e-14)
