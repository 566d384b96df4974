import dataclasses

import numpy as np
import pytest

import ucrlopt as uo
from tests.agents.support import (
    AgentWithLearner,
)

BALL = uo.L1Ball.batch([[1, 0, 0]], 2)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"policy": [0, 0]}, "must have shape"),
        ({"policy": [0.0, 0.5, 0.0]}, "gives 0.5 for state 1"),
        ({"policy": [0, 0, 2]}, "actions are 0 to 1"),
        ({"policy": np.array([0, 0, 2])}, "actions are 0 to 1"),
        ({"policy": [0, 0, -1]}, "actions are 0 to 1"),
        ({"policy": np.array([0, 0, -1])}, "actions are 0 to 1"),
        ({"policy": [1, 0, 0]}, "unavailable"),
        ({"policy": np.array([1, 0, 0])}, "unavailable"),
        ({"policy": {0: 0, 1: 0}}, "no action for state 2"),
        ({"policy": [[1], [1, 0], [1]]}, "array"),
        ({"policy": np.full((3, 2), 0.5)}, "unavailable"),
        ({"policy": [[1, 0], [1, 0], [np.nan, 1]]}, "not a distribution in state 2"),
        ({"policy": np.array([[1, 0], [1, 0], [np.nan, 1]])}, "not a distribution in state 2"),
        ({"policy": np.array([[1, 0], [1, 0], [-0.5, 1.5]])}, "not a distribution in state 2"),
        ({"policy": np.array([[1, 0], [1, 0], [0.5, 0.4]])}, "not a distribution in state 2"),
        ({"policy": np.empty((3, 0))}, "must have shape"),
        ({"policy": ["0", "0", "1"]}, "and not text"),
        ({"policy": [0, 0, "1"]}, "and not text"),
        ({"policy": [["1", "0"]] * 3}, "and not text"),
        ({"plays": [1, 1]}, "shape"),
        ({"plays": -1}, "negative"),
        ({"length": 0}, "length"),
        ({"plan": "mine"}, "Plan"),
        ({"estimates": BALL}, "Estimates"),
        ({"estimates": uo.Estimates([0, 2], BALL)}, "for each set"),
        ({"estimates": uo.Estimates([6], BALL)}, "not available"),
        ({"estimates": uo.Estimates([-2], BALL)}, "not available"),
        ({"estimates": uo.Estimates([1], BALL)}, "not available"),
        ({"estimates": uo.Estimates([0], BALL, ([0, 0], [1, 1]))}, "reward_bounds"),
    ],
)
def test_a_bad_episode_names_its_cause(changes, cause):
    episode = dataclasses.replace(uo.Episode([0, 0, 0]), **changes)
    with pytest.raises(uo.InputError, match=cause):
        uo.run("three-state:0.1", AgentWithLearner(lambda seen: episode), horizon=10)


@pytest.mark.parametrize(
    "policy", [[1.0, 1.0, 1.0], [True] * 3, np.array([[False, True]] * 3), {"0": "1", "1": "1", "2": "1"}]
)
def test_whole_floats_booleans_and_labels_as_text_are_policies(policy):
    mdp = uo.MDP(np.full((3, 2, 3), 1 / 3), np.zeros((3, 2)))
    run = uo.run(mdp, AgentWithLearner(lambda seen: uo.Episode(policy)), horizon=10, record=True)
    assert run.records[0].played.sum(axis=0).tolist() == [0, 10]


@pytest.mark.parametrize(
    "policy",
    [[1, 0], [1.0, 0.0], np.array([1, 0], np.uint8), [[0, 1], [1, 0]], {"old": "stay", "new": "move"}],
)
def test_an_episode_takes_every_form_of_policy(policy):
    rows = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    mdp = uo.MDP(rows, [[0, 0], [1, 0]], states=["new", "old"], actions=["stay", "move"])
    run = uo.run(mdp, AgentWithLearner(lambda seen: uo.Episode(policy)), horizon=10, record=True)
    assert run.records[0].played.tolist() == [[0, 1], [9, 0]]


def test_a_mapping_is_between_indices_where_the_task_has_no_labels():
    agent = AgentWithLearner(lambda seen: uo.Episode({1: 0, 0: 1}))
    agent.reset(2, 2)
    assert (agent.act(0), agent.act(1)) == (1, 0)


def test_an_episodes_arrays_may_have_either_byte_order():
    def run_with(dtype):
        episode = uo.Episode(np.full((3, 2), 0.5, dtype), np.full((3, 2), 4, dtype))
        return uo.run("riverswim:3", AgentWithLearner(lambda experience: episode), horizon=100)

    assert run_with(">f8").regret == run_with("<f8").regret
