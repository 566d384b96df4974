from fractions import Fraction

import numpy as np
import pytest

import ucrlopt as uo
from tests.simulation.exact import schedule_of
from ucrlopt.simulation.layout import lay_out
from ucrlopt.simulation.world import World


@pytest.mark.parametrize("row", [[1 - 1e-13, 1e-13], [3e-15, 0.25, 0.75 - 3e-15], [0.1, 0.2, 1e-14, 0.7]])
def test_steps_give_a_rare_successor_its_chance(row):
    size = len(row)
    mdp = uo.MDP(np.tile(row, (size, 1, 1)), np.zeros((size, 1)))
    chances = [Fraction(0)] * size
    for entry, slot in enumerate(lay_out(mdp)[0].slots[:size]):
        stays = Fraction(int(slot.threshold), 2**64)
        chances[entry] += stays / size
        chances[slot.alias] += (1 - stays) / size
    assert list(map(float, chances)) == pytest.approx(mdp.transitions.data[:size], rel=1e-4, abs=0)


def test_reward_moments_are_those_of_the_counts():
    paid = np.array([0.5, 0.5 + 1e-9, 0.5 + 3e-9])
    world = World(uo.MDP(np.full((3, 1, 3), 1 / 3), np.tile(paid, (3, 1, 1))), 1000, 0, None, "steps")
    world.play(schedule_of(np.ones((3, 1)), np.full(3, np.inf)))
    history = world.history
    rewards = np.repeat(paid, history.tally[:3].astype(int))
    assert history.reward_means[0] == pytest.approx(rewards.mean(), abs=1e-15)
    assert history.reward_variances[0] == pytest.approx(rewards.var(), rel=1e-6, abs=0)
