import numpy as np
import pytest
from scipy import stats

import ucrlopt as uo
from tests.simulation.exact import exact_law, fit, leapt
from ucrlopt.simulation.leaps import advance, leaper

NO = np.inf
CHAINS = {
    "limits": (
        [[[0.5, 0.4, 0.1]], [[0.7, 0, 0.3]], [[1, 0, 0]]],
        [[1], [1], [1]],
        [[NO], [5], [2.5]],
        22,
    ),
    "random policy": (
        [[[0.6, 0.4], [0, 1]], [[1, 0], [0, 1]]],
        [[0.8, 0.2], [0.9, 0.1]],
        [[NO, 3], [NO, 1]],
        20,
    ),
    "periodic": (
        [[[0, 0.7, 0.3]], [[1, 0, 0]], [[1, 0, 0]]],
        [[1], [1], [1]],
        [[NO], [NO], [60]],
        401,
    ),
    "rare escape to an absorbing state": (
        [[[0.97, 0.02, 0.01]], [[1, 0, 0]], [[0, 0, 1]]],
        [[1], [1], [1]],
        [[NO], [3], [NO]],
        150,
    ),
    "large blocks": ([[[0.6, 0.4]], [[0.8, 0.2]]], [[1], [1]], [[NO], [36]], 110),
}


def chain(name):
    rows, *rest = CHAINS[name]
    return uo.MDP(rows, np.zeros(np.shape(rows)[:2])), *rest


@pytest.mark.slow
@pytest.mark.parametrize("name", CHAINS)
def test_counts_and_last_state_have_the_exact_law(name):
    runs = 6000
    outcomes, notes = leapt(*chain(name), runs)
    assert notes.leaps > runs and notes.put_back > runs / 5
    assert fit(outcomes, exact_law(*chain(name))) > 1e-4


@pytest.mark.slow
def test_drawing_afresh_after_a_failed_leap_is_caught(monkeypatch):
    def forget(decks):
        decks.dealt[:] = range(len(decks.dealt))
        decks.pool[: len(decks.dealt)] = 0

    monkeypatch.setattr(advance, "put_back", forget)
    monkeypatch.setattr(leaper, "advance", advance.advance.py_func)
    assert fit(leapt(*chain("limits"), 3000)[0], exact_law(*chain("limits"))) < 1e-9


@pytest.mark.slow
def test_a_cramped_pool_changes_the_work_and_not_the_law(monkeypatch):
    monkeypatch.setattr(leaper, "_LEAST_ROOM", 8)
    monkeypatch.setattr(leaper, "_MOST_ROOM", 24)
    assert fit(leapt(*chain("limits"), 5000)[0], exact_law(*chain("limits"))) > 1e-4


class Scripted(uo.Agent):
    """Plays its episodes in turn, and the last for ever. It keeps the counts that it is shown."""

    def __init__(self, *episodes):
        self.episodes = episodes

    def learner(self, task):
        self.seen = []

        def next_episode(experience):
            self.seen.append((experience.t, experience.visits, experience.reward_means))
            return self.episodes[min(len(self.seen), len(self.episodes)) - 1]

        return next_episode


@pytest.mark.slow
@pytest.mark.parametrize("simulation", ["steps", "leaps"])
def test_the_coin_that_ends_an_episode_starts_the_next(simulation):
    # The first episode ends on a coin above 0.9, so the second starts with action 1, and else 2, evenly.
    agent = Scripted(
        uo.Episode([[0.9, 0.1, 0]], [[NO, 30, NO]]),
        uo.Episode([[0.5, 0.45, 0.05]], length=1),
        uo.Episode([0]),
    )
    mdp, played = uo.MDP(np.ones((1, 3, 1)), np.zeros((1, 3))), np.zeros(3, int)
    for seed in range(60):
        uo.run(mdp, agent, horizon=1e4, seed=seed, simulation=simulation)
        played += (agent.seen[2][1] - agent.seen[1][1])[0].astype(int)
    assert played[0] == 0 and stats.binomtest(played[1], 60).pvalue > 1e-4


@pytest.mark.slow
def test_a_trillion_steps_have_the_central_limits_mean_and_variance():
    # The share of time in state 1 tends to a/(a + b), with variance ab(2 − a − b)/(a + b)³ a step.
    a, b = 0.3, 0.1
    mdp = uo.MDP([[[1 - a, a]], [[b, 1 - b]]], [[0.2], [0.7]], reward_distribution="bernoulli")
    variance = 0.5**2 * a * b * (2 - a - b) / (a + b) ** 3 + 0.25 * 0.2 * 0.8 + 0.75 * 0.7 * 0.3
    scores = []
    for seed in range(8):
        run = uo.run(mdp, Scripted(uo.Episode([0, 0])), horizon=1e13, seed=seed, simulation="leaps")
        lengths = np.diff(run.times)
        scores += list((np.diff(run.regret_curve) / np.sqrt(variance * lengths))[lengths > 1e6])
    assert len(scores) > 1500 and stats.kstest(scores, "norm").pvalue > 1e-4


@pytest.mark.slow
def test_escapes_between_wells_come_at_their_rate():
    # Two cycles of two states, each left with chance 1e-11 a turn. The episode counts the crossings.
    e = 1e-11
    rows = [[[0, 1 - e, e, 0]], [[1, 0, 0, 0]], [[e, 0, 0, 1 - e]], [[0, 0, 1, 0]]]
    paid = np.zeros((4, 1, 4))
    paid[0, 0, 2] = paid[2, 0, 0] = 1
    mdp, agent = uo.MDP(rows, paid), Scripted(uo.Episode([0] * 4))
    runs = [uo.run(mdp, agent, horizon=1e13, seed=seed, simulation="leaps") for seed in range(6)]
    crossings = sum(50 - run.regret for run in runs)
    assert crossings == pytest.approx(round(crossings), abs=1e-6) and abs(crossings - 300) < 4 * 300**0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "agent"),
    [
        ("riverswim:3", "ucrl-l"),
        ("three-state:0.05", "scal:span=0.5,shrink=0.05"),
        ("three-state:0", "tucrl:shrink=0.05"),
        ("garnet:3,2,2,0", "psrl"),
    ],
)
def test_whole_runs_agree_in_law_with_steps(model, agent):
    mdp = uo.load(model)

    def figures(simulation, seeds):
        runs = [uo.run(mdp, agent, horizon=5e4, seed=seed, simulation=simulation) for seed in seeds]
        assert {run.simulation for run in runs} == {simulation}
        return [(run.regret, run.gap_regret, run.gap_regret_curve[150], run.episodes) for run in runs]

    samples = figures("steps", range(30)), figures("leaps", range(30, 60))
    assert stats.ks_2samp(*np.round(samples, 6), method="asymp").pvalue.min() > 1e-4


@pytest.mark.slow
def test_auto_steps_through_the_first_ten_million_and_then_leaps():
    short, stepped = (
        uo.run("riverswim:6", "ucrl2", horizon=1e7, simulation=way) for way in ("auto", "steps")
    )
    assert short.simulation == "steps" and (short.regret_curve == stepped.regret_curve).all()
    long, again = (uo.run("riverswim:6", "ucrl2", horizon=1e13, record=True) for _ in range(2))
    assert long.simulation == "leaps" and (long.regret_curve == again.regret_curve).all()
    assert long.covered and long.max_duality_gap < 1e-9
    assert sum(record.played.sum() for record in long.records) == 1e13
    for record in long.records:
        assert (record.played.ravel() <= np.maximum(record.counts.sum(axis=1), 1)).all()


@pytest.mark.slow
def test_progress_rises_through_leaps_and_can_stop_them():
    seen = []

    def watch(steps):
        seen.append(steps)
        if steps > 1e11:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        uo.run("riverswim:6", "ucrl2", horizon=1e13, progress=watch)
    assert seen == sorted(seen) and seen[-1] < 2e11
