import dataclasses
import pickle
import tracemalloc

import numpy as np
import pytest

import ucrlopt as uo


class Watched(uo.Agent):
    """Another agent's episodes, which a record then keeps whole."""

    def __init__(self, inner):
        self.inner, self.known_support, self.counts = inner, inner.known_support, []

    def learner(self, task):
        answer = self.inner.learner(task)
        return lambda seen: self.counts.append(seen.counts.toarray()) or answer(seen)


def jittered(**options):
    """A rule that never gives the same set twice."""
    rng = np.random.default_rng(0)

    def rule(counts, delta):
        return uo.L1Ball(counts / counts.sum(), rng.uniform(2, 3) / np.sqrt(counts.sum()))

    return uo.OptimisticAgent(rule, episodes="growth", **options)


@pytest.mark.parametrize(
    "make",
    [
        *(
            lambda name=name: uo.agent(name)
            for name in ("ucrl2", "ucrl3", "tucrl", "scal:span=0.3", "mix-ucrl:known_support=true", "psrl")
        ),
        jittered,
        lambda: jittered(known_support=True),
        lambda: jittered(rewards="ucrl2"),
    ],
)
def test_what_a_record_makes_again_is_what_the_agent_used(make):
    watched, rng = Watched(make()), np.random.default_rng(0)
    small, whole = (uo.run("garnet:4,2,3,0", each, horizon=1500, record=True) for each in (make(), watched))
    assert len(small.records) == len(whole.records) > 20
    for index in rng.permutation(len(small.records))[:30]:
        made, kept = small.records[index], whole.records[index]
        assert (made.counts.toarray() == watched.counts[index]).all()
        assert (made.model.rewards == kept.model.rewards).all()
        u = rng.random(4)
        assert (made.model.operator()(u).upper == kept.model.operator()(u).upper).all()
        assert (made.plan.operator(u).upper == kept.plan.operator(u).upper).all()
        assert (
            made.plan.policy == kept.plan.policy
        ).all() and made.plan.policy.dtype == kept.plan.policy.dtype


def test_records_pickle_and_can_be_edited_as_dataclasses():
    run = uo.run("riverswim:3", "ucrl3", horizon=200, record=True)
    record = dataclasses.replace(pickle.loads(pickle.dumps(run)).records[-1], covered=False)
    assert record.covered is False and (record.played == run.records[-1].played).all()
    assert not hasattr(record, "steps")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ucrl2", "psrl:known_support=true"])
def test_an_episode_takes_little_more_than_its_plans_values(name):
    mdp = uo.load("garnet:500,4,5,0")
    uo.run(mdp, name, horizon=1000, record=True)  # So that nothing is compiled or loaded below.
    tracemalloc.start()
    run = uo.run(mdp, name, horizon=1000, record=True)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1e6 + run.episodes * 2 * 8 * mdp.n_states


def test_records_add_up():
    run = uo.run("riverswim:6", "kl-ucrl", horizon=5000, record=True)
    assert len(run.records) == run.episodes and run.records[0].t == 1
    visits = np.zeros((6, 2))
    for record in run.records:
        assert record.t == visits.sum() + 1 and (record.counts.sum(axis=1) == visits.ravel()).all()
        assert np.ptp(record.plan.gain_bounds) <= record.t**-0.5
        visits += record.played
    assert run.max_duality_gap == max(record.plan.duality_gap for record in run.records)
