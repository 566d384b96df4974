"""Optimistic agents that are composed of users' parts."""

import numpy as np
import pytest

import ucrlopt as uo


def test_known_rewards_are_used_and_double_the_share_of_delta():
    mdp, shares = uo.load("riverswim:6"), set()

    def rule(counts, delta):
        shares.add(delta)
        return uo.L1Ball(counts / counts.sum(), 0.5)

    run = uo.run(mdp, uo.OptimisticAgent(rule, rewards="known"), horizon=500, delta=0.12, record=True)
    assert all((record.model.rewards == mdp.rewards).all() for record in run.records)
    assert list(shares) == pytest.approx([0.01])
    for share, expected in (0.5, 0.005), (0.25, 0.0075):
        shares.clear()
        uo.run(mdp, uo.OptimisticAgent(rule, reward_share=share), horizon=500, delta=0.12)
        assert list(shares) == pytest.approx([expected])


def test_a_users_parts_equal_the_built_in_ones_and_only_changed_pairs_are_resized():
    calls = []

    def rule(counts, delta):
        n, size = counts.sum(), len(counts)
        calls.append(n)
        return uo.L1Ball(
            counts / n, np.sqrt(2 * (1 + 1 / n) * np.log(np.sqrt(n + 1) * (2**size - 2) / delta) / n)
        )

    def rewards(mean, variance, n, delta):
        radius = np.sqrt((1 + 1 / n) * np.log(2 * np.sqrt(n + 1) / delta) / (2 * n))
        return mean - radius, mean + radius

    agent = uo.OptimisticAgent(
        rule, rewards=rewards, planner=uo.evi, episodes=lambda visits: np.maximum(visits, 1)
    )
    own, built_in = (uo.run("riverswim:6", each, horizon=20_000, record=True) for each in (agent, "ucrl-l"))
    assert own.agent == "rule" and own.covered and (own.gap_regret_curve == built_in.gap_regret_curve).all()
    assert len(calls) == sum(np.count_nonzero(record.played) for record in own.records[:-1])


@pytest.mark.slow
def test_a_set_with_only_constraints_runs_as_its_compiled_equivalent():
    class Contaminated(uo.ConvexSet):
        def __init__(self, center, radius):
            self.size, self.floor = len(center), max(1 - radius, 0) * center

        def constraints(self, q):
            return [q >= self.floor]

    def rule(make):
        return lambda counts, delta: make(counts / counts.sum(), 3 / np.sqrt(counts.sum()))

    as_box = rule(lambda center, radius: uo.Box(max(1 - radius, 0) * center, np.ones(3)))
    slow, fast = (
        uo.run("riverswim:3", uo.OptimisticAgent(each), horizon=600) for each in (rule(Contaminated), as_box)
    )
    assert (
        slow.max_duality_gap < 1e-6
        and slow.covered == fast.covered
        and slow.gap_regret == pytest.approx(fast.gap_regret, rel=0.2)
    )


def test_a_users_rules_count_the_possible_successors():
    def level(n, k, delta):
        return np.log(np.sqrt(n + 1) * np.maximum(2.0**k - 2, 2) / delta)

    def single(counts, delta, *, n_successors):
        n = counts.sum()
        return uo.L1Ball(counts / n, np.sqrt(2 * (1 + 1 / n) * level(n, n_successors, delta) / n))

    @uo.batch_rule
    def batch(counts, delta):
        n = counts.visits
        return counts.balls(uo.L1Ball, np.sqrt(2 * (1 + 1 / n) * level(n, counts.n_successors, delta) / n))

    expected = uo.run("riverswim:6", "ucrl-l:known_support=true", horizon=5000).gap_regret
    for rule in single, batch:
        run = uo.run("riverswim:6", uo.OptimisticAgent(rule, known_support=True), horizon=5000)
        assert run.covered and run.gap_regret == expected


@pytest.mark.slow
def test_a_set_that_is_only_stated_is_confined_too():
    class Stated(uo.Ball):
        def constraints(self, q):
            return [q <= self.center + self.radius, q >= self.center - self.radius]

    def rule(counts, delta):
        return Stated(counts / counts.sum(), 2 / np.sqrt(counts.sum()))

    mdp, u = uo.load("riverswim:3"), np.array([0, 0.4, 1])
    run = uo.run(mdp, uo.OptimisticAgent(rule, known_support=True), horizon=100, record=True)
    last, possible = run.records[-1], mdp.transitions.toarray() > 0
    assert run.covered
    for pair in np.flatnonzero(last.model.visits):
        ball = rule(last.counts.toarray()[pair], None)
        box = uo.Box(ball.center - ball.radius, (ball.center + ball.radius) * possible[pair])
        best = last.model.set(*divmod(pair, 2)).maximize(u)
        assert best.value == pytest.approx(box.maximize(u).value, abs=1e-7)


def agent_with(**parts):
    return lambda: uo.run("three-state:0.1", uo.OptimisticAgent(**{"rule": "ucrl2"} | parts), horizon=50)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: uo.agent("ucrl4"), "Did you mean"),
        (lambda: uo.agent("scal"), "span"),
        (lambda: uo.agent("scal:spam=2"), "Did you mean 'span'"),
        (lambda: uo.agent("scal:span=wide"), "span must be a number"),
        (lambda: uo.agent("tucrl:shrink=0"), "shrink"),
        (lambda: uo.agent("ucrl2:known_rewards=no"), "true or false"),
        (agent_with(rule=lambda counts: None), "counts, delta"),
        (agent_with(rule=lambda counts, delta, *, horizon: None), "horizon"),
        (agent_with(rule=lambda counts, delta: 0.1), "must return a ConvexSet"),
        (agent_with(rule=lambda counts, delta: uo.L1Ball([1], 0)), "size 3"),
        (agent_with(rewards=lambda mean, variance, n, delta: mean), "lower, upper"),
        (agent_with(rewards=lambda mean, variance, n, delta: (mean, mean * np.nan)), "NaN"),
        (agent_with(planner=lambda model: [0, 0, 0]), "must return a Plan"),
        (
            agent_with(planner=lambda model: uo.Plan((0, 1), [1, 1, 1], np.zeros(3), 1, True, False)),
            "unavailable",
        ),
        (agent_with(episodes=lambda visits: visits[0]), "shape"),
        (agent_with(episodes=lambda visits: visits * np.nan), "NaN"),
        (lambda: uo.run("riverswim:2000", "opt-psrl"), "limit"),
    ],
)
def test_bad_agents_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("rule", ["mix-ucrl", uo.rule("mix-ucrl")])
def test_a_composed_agent_is_not_reported_under_a_built_in_agents_name(rule):
    study = uo.compare("riverswim:3", ["mix-ucrl", uo.OptimisticAgent(rule)], horizon=10, runs=1)
    assert study.agents == ("mix-ucrl", "mix-ucrl (composed)")
    assert uo.OptimisticAgent(rule, name="mine").name == "mine"
