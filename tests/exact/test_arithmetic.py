"""The exact solvers against fractions, where probabilities and rewards span 30 orders of magnitude."""

from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ucrlopt as uo
from tests.exact import rational_reference as rational
from ucrlopt.exact import diameter, gain_bounds, solve

SEEDS = [range(12), pytest.param(range(12, 250), marks=pytest.mark.slow)]


def assert_close(found, truth, *, floor=0):
    assert_allclose(found, truth.astype(float), rtol=1e-8, atol=float(floor))


def check_solve(mdp):
    solution = uo.solve(mdp)
    gains, bias = rational.optimum(mdp)
    gaps = (gains + bias)[:, None] - rational.fractions(mdp.rewards) - rational.rows_of(mdp) @ bias
    assert_close(solution.gains, gains)
    assert_close(solution.bias, bias, floor=abs(bias).max() / 10**13)
    assert_close(solution.gaps, gaps, floor=abs(bias).max() / 10**13)


def check_evaluate(mdp):
    solution = uo.evaluate(mdp, np.random.default_rng(0).dirichlet([0.1] * mdp.n_actions, mdp.n_states))
    weights = rational.normalised(solution.policy)
    rows = (weights[:, :, None] * rational.rows_of(mdp)).sum(axis=1)
    gains, bias = rational.long_run(rows, (weights * rational.fractions(mdp.rewards)).sum(axis=1))
    assert_close(solution.gains, gains)
    assert_close(solution.bias, bias, floor=abs(bias).max() / 10**13)
    assert_close(solution.occupancy, rational.limit(rows)[0])


def check_diameter(mdp):
    assert uo.diameter(mdp) == pytest.approx(rational.diameter(mdp), rel=1e-8)


def share_refused(check, seeds):
    """Every answer that is given must be right."""
    refused = 0
    for seed in seeds:
        try:
            check(rational.wild_model(seed, density=[0.25, 0.5, 0.8][seed % 3]))
        except uo.PrecisionError:
            refused += 1
    return refused / len(seeds)


@pytest.mark.parametrize("seeds", SEEDS, ids=str)
@pytest.mark.parametrize("check", [check_solve, check_evaluate, check_diameter])
def test_right_or_refused_and_seldom_refused(check, seeds):
    assert share_refused(check, seeds) < 0.01


@pytest.mark.slow
def test_float64_alone_is_right_or_gives_bounds_that_hold(monkeypatch):
    """As on a model too large for decimals, where the checks are all that stands behind an answer."""

    def check_gain_and_bias(mdp):
        gains, bias = rational.optimum(mdp)
        grain = np.diff(np.unique(mdp.rewards)).min(initial=abs(mdp.rewards).max())
        with bounds_hold(gains[0]):
            solution = uo.solve(mdp)
        assert_allclose(solution.gains, gains.astype(float), rtol=1e-6, atol=1e-6 * grain)
        assert abs(solution.bias - bias).max() <= 1e-6 * (abs(bias).max() + abs(gains).max() + grain)

    def check_longest_trip(mdp):
        with bounds_hold(truth := rational.diameter(mdp)):
            assert uo.diameter(mdp) == pytest.approx(truth, rel=1e-6)

    for module in (solve, diameter):
        monkeypatch.setattr(module, "QUICK_BUDGET", 0)
        monkeypatch.setattr(module, "SLOW_BUDGET", 0)
    monkeypatch.setattr(gain_bounds, "_MAX_SWEEPS", 20)
    assert 0 < share_refused(check_gain_and_bias, range(400)) < 0.5
    assert 0 < share_refused(check_longest_trip, range(200)) < 0.5


@contextmanager
def bounds_hold(truth):
    try:
        yield
    except uo.PrecisionError as error:
        assert error.bounds[0] <= truth <= error.bounds[1]
        raise
