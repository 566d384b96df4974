"""The bounds that a refusal gives, against exact fractions."""

import numpy as np
import pytest

from tests.exact import rational_reference as rational
from ucrlopt.exact import gain_bounds


@pytest.mark.parametrize("seed", range(40))
def test_gain_bounds_hold_for_any_policy_and_any_bias(monkeypatch, seed):
    monkeypatch.setattr(gain_bounds, "_MAX_SWEEPS", seed)
    mdp, rng = rational.wild_model(seed, orders=[2, 30][seed // 20], density=0.3), np.random.default_rng(seed)
    policy = rng.integers(mdp.n_actions, size=mdp.n_states)
    played = np.arange(mdp.n_states), policy
    truths = {
        True: rational.optimum(mdp),
        False: rational.long_run(rational.rows_of(mdp)[played], rational.fractions(mdp.rewards)[played]),
    }
    for optimal, (gains, bias) in truths.items():
        for guess in (bias.astype(float), rng.normal(size=mdp.n_states), np.full(mdp.n_states, np.inf)):
            low, high = gain_bounds.gain_bounds(mdp, policy, guess, optimal=optimal)
            assert low <= gains[0] <= high
