"""Implicit steps save sweeps, and change no answer."""

import numpy as np
import pytest
from scipy import sparse

import ucrlopt as uo
from tests.planning.reference import around, gain_bounds_met, holds


@pytest.mark.parametrize("rule", ["ucrl-l", "ucrl-b", "mix-ucrl", "ucrl3"])
@pytest.mark.parametrize("name", ["garnet:9,2,3,0", "ergodic-riverswim:200", "garnet:1500,2,3,0"])
@pytest.mark.slow
def test_implicit_steps_find_an_unreachable_rich_state_that_sweeps_would_take_millions_to(name, rule):
    mdp = uo.load(name)
    counts = sparse.block_diag([(mdp.transitions * 1e9).ceil(), np.zeros((mdp.n_actions, 1))], format="csr")
    rewards = np.vstack([mdp.rewards, np.full(mdp.n_actions, 2.0)])
    plan = uo.evi(uo.PlausibleMDP.from_counts(counts, rewards, rule), tol=1e-4, max_sweeps=3000)
    assert gain_bounds_met(plan) and holds(plan, 2.0)


def test_implicit_steps_leave_the_answer_alone():
    model = around(uo.load("ergodic-riverswim:200"), uo.L1Ball, 1e-4)
    plain, fast = uo.evi(model, tol=1e-8, accelerate=False), uo.evi(model, tol=1e-8)
    assert fast.gain_bounds == pytest.approx(plain.gain_bounds, abs=1e-8)
    assert fast.sweeps * 20 < plain.sweeps


@pytest.mark.parametrize("size", [30, 200])
def test_implicit_steps_respect_the_span(size):
    model = around(uo.load(f"ergodic-riverswim:{size}"), uo.KLBall, 1e-3)
    plain, fast = (uo.evi(model, tol=1e-8, span=size / 2, accelerate=flag) for flag in (False, True))
    assert fast.gain_bounds == pytest.approx(plain.gain_bounds, abs=1e-8) and np.ptp(fast.values) <= size / 2


def test_implicit_steps_never_take_an_unavailable_action():
    # Two lines of up to 11, on a grid. Action 0 serves the longer, and the others would head for (0, 0).
    rows = np.zeros((144, 3, 144))
    for first, second in np.ndindex(12, 12):
        state = 12 * first + second
        served = state - 12 * (first >= max(second, 1)) - (second > first)
        for target, chance in (
            (state + 12 * (first < 11), 0.24),
            (state + (second < 11), 0.24),
            (served, 0.52),
        ):
            rows[state, 0, target] += chance
        rows[state, 1:, 0] = 1
    rewards = np.full((144, 3), -np.inf)
    rewards[:, 0] = -(np.arange(144) // 12 + np.arange(144) % 12)
    rows = rows.reshape(-1, 144)
    model = uo.PlausibleMDP(uo.Box.batch(rows - 0.02 * (rows > 0), rows + 0.02 * (rows > 0)), rewards)
    fast, plain = uo.evi(model), uo.evi(model, accelerate=False)
    assert gain_bounds_met(fast) and fast.gain_bounds == pytest.approx(plain.gain_bounds, abs=1e-6)
