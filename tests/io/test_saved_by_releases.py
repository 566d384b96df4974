"""Files that each release saved. They are never rewritten."""

from pathlib import Path

import pytest

import ucrlopt as uo

DATA = Path(__file__).parents[1] / "data"
MACHINES = [f"models-0.1.0/machine.{suffix}" for suffix in ("npz", "csv")]
MACHINES += [f"models-0.2.0/machine.{suffix}" for suffix in ("npz", "csv", "drn")]


@pytest.mark.parametrize("name", MACHINES)
def test_a_saved_model_opens_whole(name):
    mdp = uo.load(DATA / name)
    assert (mdp.name, mdp.states, mdp.actions) == ("machine", ("new", "worn"), ("run", "replace"))
    assert mdp.transitions.toarray().tolist() == [[0.75, 0.25], [0, 0], [0, 1], [1, 0]]
    assert mdp.available.tolist() == [[True, False], [True, True]]
    assert mdp.rewards.tolist() == [[9, 0], [2, -15]]
    if not name.endswith(".drn"):
        assert mdp.transition_rewards.tolist() == [10, 6, 2, -15]
    if not name.endswith(".csv"):
        assert (mdp.start.tolist(), mdp.reward_range) == ([0.25, 0.75], (-20, 10))
    # A cycle is four steps of 9 on average, and one of -15.
    assert uo.solve(mdp).gain == pytest.approx((4 * 9 - 15) / 5)


@pytest.mark.parametrize("suffix", ["csv", "drn"])
def test_a_saved_interval_model_opens_whole(suffix):
    robot = uo.load_plausible(DATA / f"models-0.2.0/robot.{suffix}")
    lower, upper = (ends.toarray().tolist() for ends in robot.intervals())
    assert (lower, upper) == ([[0.1, 0.7], [0.4, 0.4]], [[0.3, 0.9], [0.6, 0.6]])
    assert (robot.states, robot.rewards.tolist()) == (("dock", "field"), [[0], [1]])


def test_a_saved_model_keeps_the_rewards_of_impossible_transitions():
    # Every state leads to state 0 and pays 0. The other rewards are (7, 0), (not given, -2) and (0, 0).
    model = uo.PlausibleMDP.around(DATA / "models-0.3.0/impossible.npz", uo.L1Ball, 1.0)
    assert model.rewards.ravel() == pytest.approx([7 / 2, 1 / 2, 0])
    assert model.lower_rewards.ravel() == pytest.approx([0, -2 / 2, 0])


@pytest.mark.parametrize("suffix", ["npz", "csv"])
def test_a_saved_model_keeps_its_outcomes(suffix):
    shop = uo.load(DATA / f"models-0.3.0/shop.{suffix}")
    assert shop.outcomes.labels == ("nobody", "customer", "theft")
    assert shop.outcomes.next_state.tolist() == [[[0, 0, 0], [1, 0, 0]], [[1, 0, 0], [1, 0, 0]]]
    assert shop.outcomes.reward.tolist() == [[[0, 0, 0], [-1, 4, -1]], [[0, 5, 0], [-1, 4, -1]]]
    assert shop.outcomes.groups.tolist() == [[0, 1], [0, 1]]
    assert shop.outcome_probabilities.tolist() == [[0.75, 0.25, 0], [0.5, 0.25, 0.25]]
    assert shop.rewards.tolist() == [[0, 0.25], [1.25, 0.25]]


def test_a_saved_model_keeps_the_ends_of_its_episodes():
    # One step reaches the goal, pays 1 and ends the episode.
    lake = uo.load(DATA / "models-0.3.0/lake.npz")
    assert uo.solve(lake).gain == 1
    assert lake.labels["terminated"].tolist() == [False, True]
    assert uo.finite_horizon(lake, 10).bounds[0] == pytest.approx(1)
