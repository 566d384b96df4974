import numpy as np
import pytest

import ucrlopt as uo
import verification as vf
from tests.verification.coverage.example_rules import ROW, hoeffding_last, hoeffding_sequence


def test_a_declared_support_is_told_to_the_rule_and_checked():
    def rule(counts, delta, *, n_successors):
        n = counts.sum()
        return uo.L1Ball(counts / n, 2 if n_successors > 2 else 0.1)

    p = [0.5, 0, 0.5, 0]
    assert vf.check_coverage(rule, p, horizon=5, runs=100).miss == 0
    assert vf.check_coverage(rule, p, horizon=5, runs=100, support=True).miss == 1
    searched = vf.check_coverage(rule, horizon=5, runs=100, support=[True, False, False, True])
    assert (searched.refuted, np.flatnonzero(searched.p).tolist()) == (True, [0, 3])


def test_a_support_narrows_a_shipped_rule_that_still_covers():
    p = [0.7, 0.3, *[0] * 20]
    assert vf.check_coverage("ucrl-l", p, horizon=100, support=True).verdict == "not refuted"
    free, told = (vf.compare_widths(["ucrl-l"], p, support=s).widths["ucrl-l"][-1] for s in (None, True))
    assert told < free / 2


def test_a_rule_that_gives_only_its_last_bounds_is_asked_at_every_n():
    options = {"delta": 0.5, "horizon": 30, "runs": 100}
    each, last = (
        vf.check_reward_coverage(rule, 0.5, **options) for rule in (hoeffding_sequence, hoeffding_last)
    )
    assert len(each.first_misses) > 5
    assert each.first_misses.tolist() == last.first_misses.tolist()


def test_a_rule_that_peeks_at_later_rewards_is_refused():
    def peeking(rewards, delta):
        return np.full(len(rewards), rewards.mean() - 0.1), 1

    with pytest.raises(uo.InputError, match="later rewards"):
        vf.check_reward_coverage(peeking, 0.5)
    with pytest.raises(uo.InputError, match="later rewards"):
        vf.compare_reward_widths([peeking], 0.5)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda rewards, delta: 0.1, "lower, upper"),
        (lambda rewards, delta: (rewards[1:], rewards[1:]), "one entry per reward"),
        (lambda rewards, delta: (np.nan if len(rewards) == 3 else 0, 1), "NaN at n = 3"),
        (lambda counts, delta: None, "check_coverage"),
    ],
)
def test_a_bad_rule_names_its_cause(rule, cause):
    with pytest.raises(uo.InputError, match=cause):
        vf.check_reward_coverage(rule, 0.5, horizon=5)


def test_a_rule_is_told_what_it_declares():
    seen = []

    def rule(counts, delta, *, t, pair, n_actions, n_pairs):
        seen.append((counts.sum(), delta, t, pair, n_actions, n_pairs))
        return uo.L1Ball(counts / counts.sum(), 2)

    vf.check_coverage(rule, ROW, horizon=3, runs=5)
    assert seen[-1] == (3, 0.05, 3, (0, 0), 1, 1)
    vf.check_coverage(rule, ROW, horizon=3, runs=5, delta=0.1, t=99, pair=(2, 1), n_actions=2, n_pairs=6)
    assert seen[-1] == (3, 0.1, 99, (2, 1), 2, 6)
    vf.check_coverage(rule, ROW, horizon=3, runs=5, t=lambda n: n * n)
    assert seen[-1][2] == 9


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda rewards, delta: 0.1, "^the reward rule must return"),
        (lambda rewards, delta: (np.nan, 1), "^the reward rule returned NaN"),
        (
            lambda rewards, delta: (np.full(len(rewards), rewards[-1]), 1),
            "^the bounds of the reward rule after",
        ),
    ],
)
def test_an_error_gives_a_lambda_no_name(rule, message):
    with pytest.raises(uo.InputError, match=message):
        vf.check_reward_coverage(rule, 0.5, horizon=5)
