import pickle

import numpy as np
import pytest
from scipy import sparse

import ucrlopt as uo
from tests.agents.support import (
    ExternalAgent,
)


@pytest.mark.parametrize("name", ["ucrl2", "ucrl3", "mix-ucrl", "scal:span=13", "psrl"])
def test_an_offset_of_the_rewards_changes_nothing_that_an_agent_does(name):
    river = uo.load("riverswim:6")
    rewards = np.where(river.rewards == 1, 1, np.where(river.rewards > 0, 2.0**-7, 0))
    near, far = (
        uo.run(uo.MDP(river.transitions, rewards + low, reward_range=(low, low + 1)), name, horizon=20_000)
        for low in (0, 1e13)
    )
    assert (far.episodes, far.covered, far.caveats) == (near.episodes, near.covered, ())
    assert far.gap_regret == pytest.approx(near.gap_regret)


@pytest.mark.parametrize("online", [False, True])
def test_a_planner_is_given_the_counts_as_its_own_copy(online):
    given = []

    def planner(model, *, counts, t):
        assert isinstance(counts, sparse.csr_array) and counts.data.all() and counts.sum() == t - 1
        assert (counts.sum(axis=1) == model.visits.ravel()).all()
        given.append(counts.toarray())
        counts.data[:] = 0
        return uo.evi(model)

    agent = uo.OptimisticAgent("ucrl2", planner=planner)
    run = uo.run("riverswim:4", ExternalAgent(agent) if online else agent, horizon=300)
    plain = uo.run("riverswim:4", uo.OptimisticAgent("ucrl2", planner=uo.evi), horizon=300, record=True)
    assert run.regret == plain.regret
    for counts, record in zip(given, plain.records, strict=True):
        assert (counts == record.counts.toarray()).all()


def test_the_counts_are_not_built_for_a_planner_that_does_not_ask(monkeypatch):
    monkeypatch.setattr(uo.Experience, "counts", property(lambda self: pytest.fail("the counts were built")))
    uo.run("riverswim:3", uo.OptimisticAgent("ucrl2", planner=uo.evi), horizon=50)


def plan_with_kl_balls(model, *, counts):
    """Plan in a model that is made from the counts, and not in the agent's."""
    return uo.evi(uo.PlausibleMDP.from_counts(counts, model.rewards, "kl-ucrl"))


def test_records_keep_the_model_that_a_planner_made_from_the_counts():
    agent = uo.OptimisticAgent("ucrl2", planner=plan_with_kl_balls)
    run = uo.run("riverswim:4", agent, horizon=300, record=True)
    u = np.arange(4.0)
    for record in reversed(pickle.loads(pickle.dumps(run)).records[1:]):
        again = plan_with_kl_balls(record.model, counts=record.counts)
        assert record.plan.gain_bounds == again.gain_bounds
        assert (record.plan.operator(u).upper == again.operator(u).upper).all()
        assert isinstance(record.model.set(*np.argwhere(record.model.visits)[0]), uo.L1Ball)


def test_with_an_offset_a_plan_of_another_model_does_not_claim_the_agents():
    river = uo.load("riverswim:4")
    far = uo.MDP(river.transitions, river.rewards + 1e9, reward_range=(1e9, 1e9 + 1))
    for planner, is_stated in (uo.evi, True), (plan_with_kl_balls, False):
        agent = uo.OptimisticAgent("ucrl2", planner=planner)
        plan = uo.run(far, agent, horizon=100, record=True).records[-1].plan
        assert (plan.operator is not None) == is_stated and plan.gain_bounds[0] > 1e9
