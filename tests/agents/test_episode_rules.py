import itertools

import numpy as np
import pytest

import ucrlopt as uo


@pytest.mark.parametrize(
    ("episodes", "allowed"),
    [
        ("doubling", lambda n, t: n),
        ("growth:0.1", lambda n, t: n // 10),
        ("vanishing", lambda n, t: np.floor(n * np.sqrt(np.log(t) / t))),
        (lambda visits: np.sqrt(visits) // 1 + 1, lambda n, t: np.sqrt(n) // 1 + 1),
    ],
)
def test_an_episode_ends_when_its_next_pair_has_had_its_plays(episodes, allowed):
    agent = uo.OptimisticAgent("ucrl-l", episodes=episodes)
    records = uo.run("riverswim:4", agent, horizon=3000, record=True).records
    for record, following in itertools.pairwise(records):
        plays, pair = (
            np.maximum(allowed(record.model.visits, record.t), 1),
            (following.state, record.plan.policy[following.state]),
        )
        assert (record.played <= plays).all() and record.played[pair] == plays[pair]


def test_ouyangs_episodes_grow_by_at_most_one_step():
    records = uo.run("riverswim:4", "ucrl-l:episodes=ouyang", horizon=3000, record=True).records
    assert np.diff([record.t for record in records], 2).max() == 1


@pytest.mark.parametrize("size", [1, 3])
def test_a_tuple_that_is_not_plays_and_length_is_refused(size):
    agent = uo.OptimisticAgent("ucrl2", episodes=lambda visits: (1,) * size)
    with pytest.raises(uo.InputError, match=r"the tuple \(plays, length\)"):
        uo.run("riverswim:3", agent, horizon=10)
