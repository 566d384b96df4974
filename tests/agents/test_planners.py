import numpy as np
import pytest

import ucrlopt as uo


def test_scal_randomises_to_keep_the_span():
    records = uo.run("three-state:0.3", "scal:span=0.3,shrink=0.1", horizon=30_000, record=True).records
    mixed = [record for record in records if ((record.plan.policy > 0) & (record.plan.policy < 1)).any()]
    assert mixed
    for record in mixed:
        model, u, policy = record.model, record.plan.values, record.plan.policy
        sets = {pair: model.set(*pair) for pair in zip(*np.nonzero(model.available), strict=True)}
        best, worst = np.full((3, 2), -np.inf), np.full((3, 2), np.inf)
        for pair, member in sets.items():
            best[pair], worst[pair] = (
                model.rewards[pair] + member.maximize(u).value,
                -member.maximize(-u).value,
            )
        # The greedy action at its best and the other at its worst earn min Lu + H together.
        chance = policy[2, worst[2].argmin()]
        earned = chance * worst[2].min() + (1 - chance) * best[2].max()
        assert earned == pytest.approx(best.max(axis=1).min() + 0.3)


def test_tucrl_stops_at_a_new_state_and_truncates_the_pairs_with_many_visits():
    records = uo.run("riverswim:12", "tucrl", horizon=20_000, record=True).records
    for record in records:
        reached = record.model.visits.any(axis=1) | (np.arange(12) == record.state)
        assert not record.played[~reached].any()
        for state, action in np.argwhere(record.model.visits):
            assert isinstance(record.model.set(state, action), uo.Box if reached.all() else uo.L1Ball)
    last = uo.run("three-state:0", "tucrl", horizon=1e6, record=True).records[-1]
    assert last.plan.gain_bounds[1] < 0.75 and uo.evi(last.model).gain_bounds[0] > 0.99
