import numpy as np
import pytest

import ucrlopt as uo
from tests.agents.support import RecordingAgent

pytestmark = pytest.mark.slow


def test_optimistic_q_follows_its_recursion():
    watched = RecordingAgent(uo.agent("optimistic-q:discount=0.9,bonus=0.5"))
    uo.run("riverswim:4", watched, horizon=2000)
    reach = 0.9 / (1 - 0.9)
    (values, lowest), visits = np.full((2, 4, 2), reach), np.zeros((4, 2))
    for state, action, reward, successor in watched.steps:
        assert action == lowest[state].argmax()
        visits[state, action] += 1
        n = visits[state, action]
        target = reward + 0.9 * lowest[successor].max() + 0.5 * np.sqrt(reach / n)
        values[state, action] += (reach + 1) / (reach + n) * (target - values[state, action])
        lowest = np.minimum(lowest, values)
    assert visits.min() > 0
