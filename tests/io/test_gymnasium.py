import subprocess
import sys
import types

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.utils.env_checker import check_env

import ucrlopt as uo
from tests.exact.reference import dense
from ucrlopt.mdp.model import episodic_task


@pytest.mark.parametrize(
    ("spec", "gain"),
    [
        ("gym:FrozenLake-v1", 11 / 612),
        ("gym:Taxi-v4", 793 / 1307),
        ("gym:FrozenLake-v1,is_slippery=false", 1 / 6),
        ("gym:FrozenLake-v1,map_name=8x8,is_slippery=false", 1 / 14),
    ],
)
def test_gains(spec, gain):
    assert uo.solve(uo.load(spec)).gain == pytest.approx(gain, abs=1e-13)


def test_an_environment_loads_as_an_object():
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("FrozenLake-v1"))
    assert uo.solve(env).gain == pytest.approx(11 / 612, abs=1e-13)
    river = uo.load("riverswim:6")
    assert uo.load(uo.to_gymnasium(river)) is river
    del env.unwrapped.P[3][1]
    with pytest.raises(uo.InputError, match=r"P\[3\]\[1\] must list"):
        uo.load(env)


@pytest.mark.slow
def test_taxi_communicates_from_its_start():
    mdp = uo.load("gym:Taxi-v4")
    found = uo.structure(mdp)
    assert (found.kind, found.kind_from_start) == ("multichain", "communicating")
    assert (len(found.communicating), len(found.unreachable), found.max_successors) == (400, 100, 300)
    assert (uo.diameter(mdp), mdp.reward_range) == (np.inf, (-10, 20))

    part = found.communicating
    rows, times = mdp.transitions[(6 * part[:, None] + np.arange(6)).ravel()][:, part], np.zeros((400, 400))
    previous = times - 1
    while (times - previous).max() > 1e-10:
        previous, times = times, 1 + (rows @ times).reshape(400, 6, 400).min(axis=1)
        np.fill_diagonal(times, 0)
    assert found.diameter == pytest.approx(times.max(), rel=1e-9)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("gym:Blackjack-v1", "no transition table"),
        ("gym:Taxi-v4,fickle_passenger=true", "not describe all of its dynamics"),
        ("gym:Taxy-v4", "cannot make"),
        ("gym:Taxi-v4,rain=true", "rain"),
        ("gym", "missing"),
    ],
)
def test_refusals(spec, cause):
    with pytest.raises(uo.InputError, match=cause):
        uo.load(spec)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spec", ["riverswim:6", "three-state", "four-room", "garnet:5,2,3", "gym:Taxi-v4"])
def test_environments_pass_the_checker(spec):
    check_env(uo.to_gymnasium(uo.load(spec)))


@pytest.mark.slow
def test_an_environment_samples_its_model():
    mdp = uo.load("three-state:0.3", reward_range=(-1, 2))
    env = uo.to_gymnasium(mdp)
    env.action_space.seed(0)
    (state, info), steps = env.reset(seed=0), []
    for _ in range(10_000):
        action = env.action_space.sample(info["action_mask"])
        successor, reward, _, _, info = env.step(action)
        steps.append((state, action, reward, successor))
        state = successor
    log = uo.TransitionLog(*zip(*steps, strict=True))
    assert ((log.visits > 0) == mdp.available).all()
    assert {step[2] for step in steps} == {-1, 2}
    # Four standard deviations of a sum of draws from an interval of length 1, then of length 3.
    visits, slack = log.visits, 2 * np.sqrt(log.visits)
    assert (
        abs(log.counts.toarray().reshape(3, 2, 3) - visits[..., None] * dense(mdp)).max(axis=2) <= slack
    ).all()
    assert (abs(visits * log.mean_rewards - visits * mdp.rewards) <= 3 * slack).all()


def test_unavailable_and_invalid_actions():
    env = uo.to_gymnasium(uo.load("three-state"))
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 0]
    assert env.step(1)[:2] == (0, 0)
    with pytest.raises(uo.InputError, match="from 0 to 1"):
        env.step(2)


@pytest.mark.slow
def test_without_gymnasium_only_its_users_fail():
    script = """
import sys; sys.modules["gymnasium"] = None
import ucrlopt as uo
model, convert = uo.load("riverswim:6"), uo.to_gymnasium
print("loaded")
convert(model)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "loaded\n"
    assert "pip install gymnasium" in result.stderr


def start_elsewhere(self, *, seed=None, options=None):
    self.s = 14
    return self.s, {}


def patched(env):
    env.reset = types.MethodType(start_elsewhere, env)
    return env


def test_an_environment_whose_reset_was_changed_is_refused():
    own = type("Own", (gymnasium.Env,), {"reset": FrozenLakeEnv.reset, "step": FrozenLakeEnv.step})
    river = uo.to_gymnasium("riverswim:20")
    for parent, arguments in (FrozenLakeEnv, ()), (type(river), (river.mdp,)), (own, ()):
        env = type("Moved", (parent,), {"reset": start_elsewhere})(*arguments)
        if parent is own:
            vars(env).update(vars(FrozenLakeEnv()))
        with pytest.raises(uo.InputError, match=f"Moved replaces the reset method of {parent.__name__}"):
            uo.load(gymnasium.wrappers.TimeLimit(env, 10))
    for env in patched(FrozenLakeEnv()), patched(gymnasium.make("FrozenLake-v1")):
        with pytest.raises(uo.InputError, match=r"the reset method of this \w+ was replaced"):
            uo.load(env)


def test_a_subclass_may_change_the_table_itself():
    env = type("Moved", (FrozenLakeEnv,), {"mdp": uo.load("riverswim:6")})(is_slippery=False)
    env.initial_state_distrib = np.eye(16)[14]
    assert uo.solve(env).gain == pytest.approx(1)


class Swap(gymnasium.Env):
    """States 1 and 2 take turns, and the one action is called 5."""

    def __init__(self, start=(0, 1)):
        self.observation_space = gymnasium.spaces.Discrete(2, start=1)
        self.action_space = gymnasium.spaces.Discrete(1, start=5)
        self.P = {1: {5: [(1.0, 2, 1.0, False)]}, 2: {5: [(1.0, 1, 0.0, False)]}}
        self.initial_state_distrib = start


def registered(monkeypatch, make):
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", gymnasium.envs.registration.EnvSpec("Mine-v0", make))
    return "gym:Mine-v0"


def test_spaces_that_start_elsewhere(monkeypatch):
    for model in (registered(monkeypatch, Swap), Swap(), Swap(start=(0, 0, 1))):
        mdp = uo.load(model)
        assert (mdp.states, mdp.actions, mdp.start.tolist()) == ((1, 2), (5,), [0, 1])
        assert uo.solve(mdp).gain == 0.5


class Taxed(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 1, *rest


@pytest.mark.parametrize(
    ("make", "culprit"),
    [
        (lambda: gymnasium.wrappers.TransformReward(FrozenLakeEnv(), lambda r: -r), "TransformReward"),
        (lambda: gymnasium.wrappers.StickyAction(FrozenLakeEnv(), 0.5), "StickyAction"),
        (Taxed, "Taxed"),
    ],
)
def test_an_environment_that_departs_from_its_table_is_refused(monkeypatch, make, culprit):
    for model in (registered(monkeypatch, make), gymnasium.wrappers.TimeLimit(make(), 10)):
        with pytest.raises(uo.InputError, match=culprit):
            uo.load(model)


def test_an_environment_shows_the_outcome_of_each_step():
    env = uo.to_gymnasium(uo.MDP.from_outcomes([[[0, 0, 0]]], [[[5, 6, 7]]], [0.25, 0, 0.75]))
    env.reset(seed=0)
    steps = [env.step(0) for _ in range(400)]
    assert {(reward, info["outcome"]) for _, reward, _, _, info in steps} == {(5, 0), (7, 2)}
    assert abs(sum(info["outcome"] == 0 for *_, info in steps) - 100) < 4 * 75**0.5


def test_the_holes_and_the_goal_of_a_lake_are_labelled_terminated():
    lake = uo.load("gym:FrozenLake-v1")
    assert np.flatnonzero(lake.labels["terminated"]).tolist() == [5, 7, 11, 12, 15]
    assert episodic_task(lake).mdp.labels == lake.labels


def test_added_end_states_are_labelled_and_lead_back_to_the_states_that_they_copy(tmp_path):
    uo.save("gym:Taxi-v4", tmp_path / "taxi.npz")
    taxi = uo.load(tmp_path / "taxi.npz")
    assert not taxi.labels["terminated"].any()
    for model in uo.load_plausible(taxi), uo.PlausibleMDP.around(taxi, uo.L1Ball, 0.1, keep_support=True):
        task, _ = model._without_restarts()
        assert np.flatnonzero(task.labels["terminated"]).tolist() == [500, 501, 502, 503]
        assert task._original_states.tolist() == [*range(500), 0, 85, 410, 475]
