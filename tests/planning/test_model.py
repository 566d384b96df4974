"""The constructors of a plausible model."""

import numpy as np
import pytest
from scipy import sparse

import ucrlopt as uo
from tests.planning import reference as ref


def test_interval_rewards_pay_their_lower_end_in_the_worst_case():
    one = np.ones((1, 2, 1))
    model = uo.PlausibleMDP.from_intervals(one, one, [[5, 3]], lower_rewards=[[1, 2]])
    worst, best = uo.evi(model, pessimistic=True), uo.evi(model)
    assert (worst.policy[0], best.policy[0]) == (1, 0)
    assert (*worst.gain_bounds, *best.gain_bounds) == pytest.approx((2, 2, 5, 5))


def test_intervals_come_back_and_stay_sparse():
    mdp = uo.load("queue:20000")
    lower, upper = ref.loosened(mdp, 1e-3).intervals()
    assert sparse.issparse(lower) and lower.nnz == upper.nnz == mdp.transitions.nnz
    assert abs((lower + upper) / 2 - mdp.transitions).max() < 1e-15
    counts = np.array([[[50, 0, 0]], [[0, 0, 0]], [[9, 9, 0]]])
    model = uo.PlausibleMDP.from_counts(counts, np.zeros((3, 1)), "ucrl-b")
    lower, upper = (ends.toarray() for ends in model.intervals())
    assert upper[0].tolist() == model.set(0, 0).upper.tolist() and upper[1].tolist() == [1, 1, 1]
    assert lower[2].tolist() == model.set(2, 0).lower.tolist()


def test_around_takes_a_radius_for_each_pair_and_skips_unavailable_ones():
    mdp = uo.load("three-state:0.1")
    radii = np.where(mdp.available, [[0.1], [0.2], [0.3]], np.nan)
    for shape in uo.L1Ball, lambda center, radius: uo.L1Ball(center, radius):
        model = uo.PlausibleMDP.around(mdp, shape, radii)
        assert (model.available == mdp.available).all() and model.set(2, 1).radius == 0.3
        kept = uo.PlausibleMDP.around(mdp, shape, radii, keep_support=True)
        assert (model.set(1, 0).maximize([0, 1, 0]).value, kept.set(1, 0).maximize([0, 1, 0]).value) == (
            pytest.approx(0.1),
            0,
        )


def test_from_counts_shares_delta_and_supplies_what_a_rule_declares():
    counts, calls = np.array([[[3, 1], [0, 0]], [[0, 2], [4, 4]]]), []

    def rule(counts, delta, *, t, pair, n_actions, n_pairs):
        calls.append((counts.tolist(), delta, t, pair, n_actions, n_pairs))
        return uo.L1Ball(counts / counts.sum(), 0.1)

    for table in counts, sparse.csr_array(counts.reshape(4, 2)):
        calls.clear()
        model = uo.PlausibleMDP.from_counts(table, np.zeros((2, 2)), rule, delta=0.2)
        expected = [([3, 1], (0, 0)), ([0, 2], (1, 0)), ([4, 4], (1, 1))]
        assert calls == [(row, 0.05, 14, pair, 2, 4) for row, pair in expected]
        assert model.set(0, 0).center.tolist() == [0.75, 0.25]
        assert model.set(0, 1).maximize([0, 1]).value == 1 and model.set(0, 1).contains([1, 0])
