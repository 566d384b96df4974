import pickle

import numpy as np
import pytest
from scipy import stats

import ucrlopt as uo
from ucrlopt.agents.streams import MOVES, stream
from ucrlopt.simulation.words import next_word


class Fixed:
    def __init__(self, action=0):
        self.action = action

    def reset(self):
        self.steps = []

    def act(self, state):
        return self.action

    def observe(self, *step):
        self.steps.append(step)


def test_the_same_seed_gives_the_same_run_and_a_longer_run_extends_it():
    first, again, other = (uo.run("riverswim:6", "ucrl3", horizon=40_000, seed=seed) for seed in (1, 1, 2))
    assert (first.regret_curve == again.regret_curve).all() and first.regret != other.regret
    longer = uo.run("riverswim:6", "ucrl3", horizon=80_000, seed=1)
    assert longer.regret_curve[longer.times == 40_000] == first.regret
    assert first.times[-1] == 40_000 and len(first.times) <= 300 and (np.diff(first.times) > 0).all()
    assert pickle.loads(pickle.dumps(first)).gap_regret == first.gap_regret


def test_regrets_follow_their_definitions_in_the_models_units():
    rng = np.random.default_rng(0)
    rows, paid = rng.dirichlet(np.ones(3), (3, 2)), rng.uniform(-20, 10_000, (3, 2, 3))
    mdp, agent = uo.MDP(rows, paid), Fixed(1)
    run, solution = uo.run(mdp, agent, horizon=500), uo.solve(mdp)
    states, actions, rewards, successors = map(np.array, zip(*agent.steps, strict=True))
    assert len(states) == 500 and (states[1:] == successors[:-1]).all()
    assert rewards == pytest.approx(paid[states, actions, successors])
    assert run.regret_curve == pytest.approx(np.cumsum(solution.gain - rewards)[run.times - 1])
    gaps = solution.gain + solution.bias[:, None] - (rows * paid).sum(axis=2) - rows @ solution.bias
    assert run.gap_regret_curve == pytest.approx(np.cumsum(gaps[states, actions])[run.times - 1], abs=1e-6)


def test_successors_rewards_and_starts_have_the_models_laws():
    row = np.array([0.5, 0.25, 0.12, 0.12, 0.009, 0.001, 0])
    mdp = uo.MDP(
        np.tile(row, (7, 1, 1)),
        np.full((7, 1), 3.0),
        start=row,
        reward_range=(0, 10),
        reward_distribution="bernoulli",
    )
    run = uo.run(mdp, "ucrl2", horizon=2e6, record=True)
    seen = run.records[-1].counts.sum(axis=0)
    assert seen[-1] == 0 and stats.chisquare(seen[:-1], seen.sum() * row[:-1]).pvalue > 1e-4
    assert 0 < abs(run.regret) < 4 * 10 * np.sqrt(0.21 * 2e6)
    starts = [uo.run(mdp, "ucrl2", horizon=1, seed=seed, record=True).records[0].state for seed in range(300)]
    assert stats.binomtest(starts.count(0), 300, 0.5).pvalue > 1e-4


def test_regret_ignores_a_rich_state_out_of_reach_and_counts_a_trap():
    apart = uo.MDP([[[1, 0]], [[0, 1]]], [[0.2], [1]])
    run = uo.run(apart, "ucrl3", horizon=1000)
    assert run.regret == pytest.approx(0, abs=1e-9) and run.gap_regret == 0
    trap = uo.MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 0], [0, 0]])
    run = uo.run(trap, Fixed(1), horizon=1000)
    assert (run.regret, run.gap_regret) == pytest.approx((1000, 1000))


def narrow_once(counts, delta, *, t):
    """Too narrow in the episodes that start between steps 300 and 900, whether or not a pair was played."""
    return uo.L1Ball(counts / counts.sum(), 0 if 300 < t < 900 else 2)


@pytest.mark.parametrize(
    "agent",
    [
        uo.OptimisticAgent(lambda counts, delta: uo.KLBall(counts / counts.sum(), 0.1 / counts.sum())),
        uo.OptimisticAgent(lambda counts, delta: uo.Box(np.zeros(len(counts)), counts > 0)),
        uo.OptimisticAgent(narrow_once),
        uo.OptimisticAgent("ucrl2", rewards=lambda mean, variance, n, delta: (mean, mean + 1)),
        "tucrl:shrink=0.0001",
    ],
)
@pytest.mark.filterwarnings("ignore::ucrlopt.ConvergenceWarning")
def test_the_referee_sees_the_truth_leave_a_set(agent):
    assert uo.run("garnet:4,2,3,0", agent, horizon=3000).covered is False


def test_records_add_up():
    run = uo.run("riverswim:6", "kl-ucrl", horizon=5000, record=True)
    assert len(run.records) == run.episodes and run.records[0].t == 1
    visits = np.zeros((6, 2))
    for record in run.records:
        assert record.t == visits.sum() + 1 and (record.counts.sum(axis=1) == visits.ravel()).all()
        assert np.ptp(record.plan.gain_bounds) <= record.t**-0.5
        visits += record.played
    assert run.max_duality_gap == max(record.plan.duality_gap for record in run.records)


def test_progress_is_reported_and_can_stop_a_long_run():
    def stop(steps):
        if steps > 100_000:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        uo.run("riverswim:6", "ucrl2", horizon=1e12, progress=stop)


@pytest.mark.parametrize(
    ("agent", "options", "cause"),
    [
        ("ucrl2", {"horizon": 0}, "horizon"),
        ("ucrl2", {"horizon": 2.5}, "horizon"),
        ("ucrl2", {"horizon": 1e30}, "horizon"),
        ("ucrl2", {"seed": -1}, "seed"),
        ("ucrl2", {"delta": 0}, "delta"),
        (narrow_once, {}, "OptimisticAgent"),
        (Fixed(7), {}, "from 0 to 1"),
        (Fixed(0.0), {}, "from 0 to 1"),
        (Fixed(1), {}, "unavailable"),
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


def test_compiled_steps_draw_the_words_of_numpys_generator():
    generator = stream(7, MOVES).bit_generator
    state = generator.state["state"]["state"]
    assert [next_word(state) for _ in range(1000)] == generator.random_raw(1000).tolist()
