"""Sharing a sweep among threads."""

import pytest

import ucrlopt as uo


@pytest.mark.parametrize("rule", ["ucrl-l", "ucrl3", "mix-ucrl"])
@pytest.mark.slow
def test_the_number_of_threads_changes_nothing(rule, monkeypatch):
    mdp = uo.load("garnet:6000,4,5,0")
    model = uo.PlausibleMDP.from_counts((mdp.transitions * 1e7).ceil(), mdp.rewards, rule)
    plans = []
    for threads in 1, 2, 3:
        monkeypatch.setattr("ucrlopt.planning.threads.thread_limit", lambda threads=threads: threads)
        plans.append(uo.evi(model))
    assert len({(plan.gain_bounds, plan.values.tobytes(), plan.policy.tobytes()) for plan in plans}) == 1
