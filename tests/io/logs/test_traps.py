"""Logs whose interval would be false, or would rest on an assumption in silence."""

import numpy as np
import pytest

import ucrlopt as uo

ZEROS = np.zeros(100_000, int)


@pytest.mark.parametrize("offset", [1e6, -1e9, 1e13])
@pytest.mark.parametrize("rule", ["mix-ucrl", "ucrl3"])
def test_an_offset_of_the_rewards_only_shifts_the_interval(offset, rule):
    for seed in range(3):
        coins = np.random.default_rng(seed).integers(2, size=len(ZEROS))
        plain = uo.gain_interval(
            uo.TransitionLog(ZEROS, ZEROS, coins, ZEROS, states=1, actions=1), rule, reward_range=(0, 1)
        )
        log = uo.TransitionLog(ZEROS, ZEROS, offset + coins, ZEROS, states=1, actions=1)
        found = uo.gain_interval(log, rule, reward_range=(offset, offset + 1))
        assert found.low - offset <= plain.low < 0.5 < plain.high <= found.high - offset
        assert found.high - found.low <= plain.high - plain.low + 4 * np.spacing(abs(offset))
