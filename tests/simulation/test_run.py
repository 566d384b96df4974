import pickle

import numpy as np
import pytest

import ucrlopt as uo
from tests.simulation.support import FixedAction


def test_the_same_seed_gives_the_same_run_and_a_longer_run_extends_it():
    first, again, other = (uo.run("riverswim:6", "ucrl3", horizon=40_000, seed=seed) for seed in (1, 1, 2))
    assert (first.regret_curve == again.regret_curve).all() and first.regret != other.regret
    longer = uo.run("riverswim:6", "ucrl3", horizon=80_000, seed=1)
    assert longer.regret_curve[longer.times == 40_000] == first.regret
    assert first.times[-1] == 40_000 and len(first.times) <= 300 and (np.diff(first.times) > 0).all()
    assert pickle.loads(pickle.dumps(first)).gap_regret == first.gap_regret


def test_regrets_follow_their_definitions_in_the_models_units():
    rng = np.random.default_rng(0)
    rows, transition_rewards = rng.dirichlet(np.ones(3), (3, 2)), rng.uniform(-20, 10_000, (3, 2, 3))
    mdp, agent = uo.MDP(rows, transition_rewards), FixedAction(1)
    run, solution = uo.run(mdp, agent, horizon=500), uo.solve(mdp)
    states, actions, rewards, successors = map(np.array, zip(*agent.steps, strict=True))
    assert len(states) == 500 and (states[1:] == successors[:-1]).all()
    assert rewards == pytest.approx(transition_rewards[states, actions, successors])
    assert run.regret_curve == pytest.approx(np.cumsum(solution.gain - rewards)[run.times - 1])
    gaps = (
        solution.gain
        + solution.bias[:, None]
        - (rows * transition_rewards).sum(axis=2)
        - rows @ solution.bias
    )
    assert run.gap_regret_curve == pytest.approx(np.cumsum(gaps[states, actions])[run.times - 1], abs=1e-6)


def test_regret_ignores_a_rich_state_out_of_reach_and_counts_a_trap():
    apart = uo.MDP([[[1, 0]], [[0, 1]]], [[0.2], [1]])
    run = uo.run(apart, "ucrl3", horizon=1000)
    assert run.regret == pytest.approx(0, abs=1e-9) and run.gap_regret == 0
    trap = uo.MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 0], [0, 0]])
    run = uo.run(trap, FixedAction(1), horizon=1000)
    assert (run.regret, run.gap_regret) == pytest.approx((1000, 1000))


def test_progress_is_reported_and_can_stop_a_long_run():
    def stop(steps):
        if steps > 100_000:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        uo.run("riverswim:6", "ucrl2", horizon=1e12, progress=stop)


def test_progress_may_be_true():
    assert uo.run("riverswim:3", "ucrl2", horizon=10, progress=True).horizon == 10


@pytest.mark.parametrize(
    ("agent", "options", "cause"),
    [
        ("ucrl2", {"horizon": 0}, "horizon"),
        ("ucrl2", {"horizon": 2.5}, "horizon"),
        ("ucrl2", {"horizon": 1e30}, "horizon"),
        ("ucrl2", {"seed": -1}, "seed"),
        ("ucrl2", {"delta": 0}, "delta"),
        (lambda counts, delta: None, {}, "OptimisticAgent"),
        (FixedAction(7), {}, "from 0 to 1"),
        (FixedAction(0.0), {}, "from 0 to 1"),
        (FixedAction(1), {}, "unavailable"),
    ],
)
def test_bad_input_names_its_cause(agent, options, cause):
    with pytest.raises(ValueError, match=cause):
        uo.run("three-state:0", agent, **options)


@pytest.mark.parametrize(
    ("cause", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (KeyError, SystemError)]
)
def test_an_interrupt_that_numba_has_wrapped_is_still_one(cause, raised):
    def planner(model):
        raise SystemError("returned a result with an exception set") from cause()

    with pytest.raises(raised):
        uo.run("riverswim:3", uo.OptimisticAgent("ucrl2", planner=planner))
