"""The published agents, run by name."""

import pickle

import numpy as np
import pytest

import ucrlopt as uo
from tests.agents.support import (
    EPISODIC_AGENTS,
    SAMPLERS,
    ExternalAgent,
    gap_regrets,
)

SPAN = {"scal": ":span=2", "regal-c": ":span=2"}


AGENTS = [name + SPAN.get(name, "") for name in uo.names("agents")]


@pytest.mark.parametrize(
    ("model", "horizon", "runs", "agent", "mean", "deviation"),
    [
        ("riverswim:6", 1e5, 100, "ucrl2", 37_600, 4000),
        ("riverswim:6", 1e5, 100, "tucrl", 20_100, 2200),
        ("riverswim:6", 1e5, 100, "ucrl2b", 6340, 760),
        ("riverswim:6", 1e5, 100, "kl-ucrl:printed=true", 4640, 460),
        ("riverswim:6", 1e5, 100, "ucrl-b", 3610, 350),
        ("riverswim:6", 1e5, 100, "ucrl-l", 1960, 220),
        ("riverswim:6", 1e5, 100, "ucrl3", 1760, 230),
        ("riverswim:6", 1e5, 100, "psrl:prior=1", 270, 68),
        ("riverswim:25", 1e6, 20, "ucrl-l", 103_000, 11_000),
        ("riverswim:25", 1e6, 20, "ucrl3", 27_300, 3800),
        ("riverswim:25", 1e6, 20, "psrl:prior=1", 19_600, 3700),
    ],
)
@pytest.mark.slow
def test_regret_matches_independent_implementations(model, horizon, runs, agent, mean, deviation):
    # Three standard errors of a difference between two means of this many runs, and never over a tenth.
    allowed = min(3 * deviation * np.sqrt(2 / runs), 0.1 * mean)
    assert gap_regrets(model, agent, horizon, runs).mean() == pytest.approx(mean, abs=allowed)


@pytest.mark.parametrize(
    ("agent", "least", "most"),
    [
        ("ucrl2", 8, 12),
        ("tucrl", 1, 3),
        ("scal:span=2", 1, 3),
        ("regal-c:span=2", 1, 3),
        ("mix-ucrl:truncate=true", 10**0.4, 10**0.6),
    ],
)
@pytest.mark.slow
def test_growth_of_regret_with_an_unreachable_state(agent, least, most):
    early, late = (gap_regrets("three-state:0", agent, horizon, 2).mean() for horizon in (1e6, 1e7))
    assert least <= late / early < most


@pytest.mark.parametrize(
    ("model", "horizon", "most"), [("riverswim:6", 1e5, 450), ("riverswim:25", 1e6, 5500)]
)
@pytest.mark.slow
def test_mix_ucrl_has_low_regret(model, horizon, most):
    assert gap_regrets(model, "mix-ucrl", horizon, 10).mean() <= most


@pytest.mark.parametrize("name", EPISODIC_AGENTS)
def test_every_agent_is_certified_and_indifferent_to_the_rewards_units(name):
    unit = uo.load("garnet:4,2,2,1")
    scaled = uo.MDP(
        unit.transitions, 1024 * unit.rewards - 512, reward_range=(-512, 512), reward_distribution="bernoulli"
    )
    small, large = uo.run(unit, name, horizon=5000), uo.run(scaled, name.replace("=2", "=2048"), horizon=5000)
    assert small.max_duality_gap < 1e-12 and small.covered is (None if name in SAMPLERS else True)
    assert (large.regret, large.gap_regret) == pytest.approx((1024 * small.regret, 1024 * small.gap_regret))


@pytest.mark.parametrize("name", EPISODIC_AGENTS)
def test_no_agent_plays_an_unavailable_action(name):
    mdp = uo.load("three-state:0.1")
    played = sum(record.played for record in uo.run(mdp, name, horizon=3000, record=True).records)
    assert played.sum() == 3000 and not played[~mdp.available].any()


def test_a_run_says_what_voided_its_guarantee():
    for name, cause in ("tucrl:shrink=0.05", "shrink"), ("scal:span=2", "below"), ("opt-psrl:eta=0", "eta"):
        (caveat,) = uo.run("riverswim:6", name, horizon=100).caveats
        assert cause in caveat
    assert uo.run("riverswim:6", "scal:span=13", horizon=100).caveats == ()


@pytest.mark.parametrize("name", ["ucrl2", "ucrl-l", "ucrl3", "kl-ucrl", "mix-ucrl", "tucrl", "opt-psrl"])
def test_the_least_delta_is_refused(name):
    with pytest.raises(uo.InputError, match="delta is too small"):
        uo.run("riverswim:3", name, horizon=100, delta=5e-324)


@pytest.mark.parametrize("name", [*AGENTS, "ucrl2:episodes=vanishing", "tucrl:shrink=0.5"])
@pytest.mark.slow
def test_every_agent_pickles_before_and_during_a_task(name):
    agent = pickle.loads(pickle.dumps(uo.agent(name)))
    assert uo.run("riverswim:3", agent, horizon=300).regret == uo.run("riverswim:3", name, horizon=300).regret

    def actions(player, steps):
        for t in steps:
            action = player.act(t % 3)
            player.observe(t % 3, action, action * (t % 2), (t + 1) % 3)
            yield action

    agent.reset(3, 2, horizon=100)
    list(actions(agent, range(50)))
    copy = pickle.loads(pickle.dumps(agent))
    assert list(actions(copy, range(50, 100))) == list(actions(agent, range(50, 100)))


def with_known_support(name):
    return f"{name}{',' if ':' in name else ':'}known_support=true"


@pytest.mark.parametrize("model", ["riverswim:5", "three-state:0.1"])
@pytest.mark.parametrize("name", EPISODIC_AGENTS)
def test_no_set_leaves_the_support_and_the_truth_is_covered(name, model):
    mdp = uo.load(model)
    run = uo.run(mdp, with_known_support(name), horizon=3000, record=True)
    assert run.covered is (None if name in SAMPLERS else True) and run.max_duality_gap < 1e-12
    impossible = (mdp.transitions.toarray() == 0).reshape(*mdp.available.shape, -1)
    for record in run.records[0], run.records[5], run.records[-1]:
        for pair in map(tuple, np.argwhere(mdp.available)):
            assert not record.model.set(*pair).maximize(impossible[pair]).argmax[impossible[pair]].any()


@pytest.mark.parametrize("name", ["mix-ucrl", "ucrl3", "psrl:prior=1/S"])
def test_an_online_agent_plays_the_same_run(name):
    mdp, online = uo.load("riverswim:5"), ExternalAgent(agent := uo.agent(name))
    mask = mdp.transitions.toarray().reshape(5, 2, 5) > 0
    online.reset = lambda seed: agent.reset(5, 2, seed=seed, support=mask)
    first, second = (uo.run(mdp, each, horizon=1500) for each in (with_known_support(name), online))
    assert (first.regret_curve == second.regret_curve).all()


@pytest.mark.slow
def test_the_support_cuts_mix_ucrls_regret_to_under_a_third():
    blind, told = (
        gap_regrets("riverswim:25", name, 1e6, 5).mean()
        for name in ("mix-ucrl", with_known_support("mix-ucrl"))
    )
    assert told < blind / 3
