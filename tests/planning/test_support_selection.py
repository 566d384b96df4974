import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ucrlopt as uo
from tests.planning.reference import observed, occupancy_gain


def collected(box, f, states):
    """F(X): a fractional knapsack, filled from the best state down."""
    left, total = 1 - box.lower[states].sum(), box.lower[states] @ f[states]
    for state in sorted(states, key=lambda state: -f[state]):
        taken = min(left, box.upper[state] - box.lower[state])
        left, total = left - taken, total + taken * f[state]
    return total


def literal(box, counts, u, most_visits, k=0):
    """The definition, one state at a time. Returns the pair's value, F(the rest) and k."""
    f, seen = u - u.min(), list(np.flatnonzero(counts))
    unseen = sorted(np.flatnonzero(counts == 0), key=lambda state: -f[state])
    kappa = 10 * f.max() * len(seen) / most_visits ** (2 / 3)
    while True:
        kept, rest = collected(box, f, seen + unseen[:k]), collected(box, f, unseen[k:])
        if k == len(unseen) or (f[seen + unseen[:k]].max() == f.max() and rest < min(kappa, kept)):
            return u.min() + kept, rest, k
        k += 1


@given(st.integers(0, 10**6), st.integers(2, 30), st.sampled_from([5, 300, 10**4, 10**7]))
@pytest.mark.slow
def test_sweeps_follow_the_definition_and_supports_only_grow(seed, size, visits):
    counts, rewards, u = observed(seed, size, visits)
    model = uo.PlausibleMDP.from_counts(counts, rewards, "ucrl3")
    boxes, start, kept = [model.set(state, 0) for state in range(size)], u, np.zeros(size, int)
    for sweeps in 1, 2, 3:
        found = [literal(boxes[s], counts[s, 0], u, counts.sum(axis=2).max(), kept[s]) for s in range(size)]
        values, rests, kept = map(np.array, zip(*found, strict=True))
        with warnings.catch_warnings(action="ignore", category=uo.ConvergenceWarning):
            plan = uo.evi(model.operator().select_support(), tol=0, max_sweeps=sweeps, initial=start)
        change = rewards[:, 0] + values - u
        assert plan.gain_bounds == pytest.approx((change.min(), change.max()), abs=1e-11)
        assert plan.slack == pytest.approx(rests.max(), abs=1e-11) and plan.duality_gap < 1e-12
        u = u + 0.9 * change


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.slow
def test_the_whole_boxes_gain_is_within_the_slack(seed):
    counts, rewards, _ = observed(seed, 15, 2000)
    model = uo.PlausibleMDP.from_counts(counts, rewards, "ucrl3")
    plan = uo.evi(model.operator().select_support(), tol=1e-9)
    gain = occupancy_gain([[model.set(state, 0)] for state in range(15)], rewards)
    assert plan.slack > 0 and plan.gain_bounds[0] - 1e-7 <= gain <= plan.gain_bounds[1] + plan.slack + 1e-7


def test_only_boxes_can_select():
    with pytest.raises(ValueError, match="boxes"):
        uo.run("riverswim:3", uo.OptimisticAgent("ucrl2", planner="support-selection"), horizon=100)
