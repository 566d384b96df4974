"""Episodic agents that users write."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import ucrlopt as uo
import verification as vf
from tests.agents.support import AgentWithLearner, ExternalAgent

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_agent.py"


Bonuses = runpy.run_path(str(EXAMPLE))["Bonuses"]


def test_the_example_is_short_and_learns():
    assert len(EXAMPLE.read_text(encoding="utf-8").splitlines()) < 60
    early, late = (uo.run("riverswim:6", Bonuses(), horizon=horizon) for horizon in (1e6, 1e7))
    assert late.gap_regret < 2 * early.gap_regret < 0.2 * early.horizon
    assert (late.agent, late.caveats, late.covered) == ("Bonuses", (), None)
    assert late.max_duality_gap < 1e-12
    assert "below the optimal bias span" in uo.run("riverswim:6", Bonuses(2), horizon=10).caveats[0]


@pytest.mark.slow
def test_the_example_leaps_and_plays_online():
    far = uo.run("riverswim:6", Bonuses(), horizon=1e12)
    assert far.simulation == "leaps" and far.gap_regret < 1e6
    compiled, online = (
        uo.run("riverswim:4", each, horizon=3000) for each in (Bonuses(), ExternalAgent(Bonuses()))
    )
    assert (compiled.regret_curve == online.regret_curve).all()


@pytest.mark.slow
def test_the_examples_run_can_be_audited():
    assert vf.audit(uo.run("riverswim:4", Bonuses(), horizon=2000, record=True)).verdict != "refuted"


def test_an_experience_holds_what_was_seen_and_no_more():
    rng = np.random.default_rng(0)
    mdp = uo.MDP(rng.dirichlet(np.ones(4), (4, 2)), rng.uniform(-5, 20, (4, 2, 4)))
    transition_rewards, checked = mdp.transition_rewards.reshape(8, 4), []

    def answer(seen):
        counts, visits = seen.counts.toarray(), seen.visits.ravel()
        assert seen.counts.data.all() and (counts.sum(axis=1) == visits).all() and visits.sum() == seen.t - 1
        model = seen.empirical_model(seen.reward_means)
        for pair in np.flatnonzero(visits):
            rewards = transition_rewards[pair].repeat(counts[pair])
            assert seen.reward_means.flat[pair] == pytest.approx(rewards.mean())
            assert seen.reward_variances.flat[pair] == pytest.approx(rewards.var())
            row = model.set(*divmod(pair, 2)).maximize(rng.random(4)).argmax
            assert row == pytest.approx(counts[pair] / visits[pair])
            checked.append(pair)
        seen.visits[:] = seen.counts.data[:] = 0
        return uo.Episode(np.full((4, 2), 0.5), length=7)

    run = uo.run(mdp, AgentWithLearner(answer), horizon=140)
    assert (run.episodes, run.max_duality_gap, len(set(checked))) == (20, None, 8)


def test_an_agent_is_told_only_what_it_asks_for():
    class Curious(uo.Agent):
        def learner(self, task):
            tasks.append(task)
            return lambda seen: uo.Episode([0, 0, 0])

    tasks, mdp, asking = [], uo.load("riverswim:3"), Curious()
    asking.known_rewards = asking.known_support = True
    for agent in Curious(), asking:
        uo.run(mdp, agent, horizon=5, seed=4, delta=0.1)
    assert (tasks[0].rewards, tasks[0].support, tasks[0].seed, tasks[0].delta) == (None, None, 4, 0.1)
    assert (tasks[1].rewards == mdp.rewards).all()
    assert (tasks[1].support.toarray() == (mdp.transitions.toarray() > 0)).all()


@pytest.mark.parametrize(
    ("agent", "options", "cause"),
    [
        (uo.Agent(), {}, "must define learner"),
        (AgentWithLearner(None), {}, "must return a function"),
        (AgentWithLearner(lambda seen: [0, 0, 0]), {}, "must return an Episode"),
        (AgentWithLearner(lambda seen: seen.empirical_model([0, 0, 0])), {}, "shape"),
        (ExternalAgent(uo.agent("ucrl2")), {"simulation": "leaps"}, "every step"),
        ("ucrl2", {"simulation": "fast"}, "simulation"),
        ("ucrl2", {"progress": "yes"}, "progress"),
    ],
)
def test_a_bad_agent_names_its_cause(agent, options, cause):
    with pytest.raises(uo.InputError, match=cause):
        uo.run("riverswim:3", agent, horizon=10, **options)
