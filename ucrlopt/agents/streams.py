"""The independent random streams of one seed."""

from typing import Any

import numpy as np

from .._util.validation import check_integer

SAMPLES, COINS, MOVES, PAYMENTS = range(4)
"""Two for the agent, and two for the model."""


def stream(seed: int, purpose: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(purpose,))))


def checked_seed(seed: Any) -> int:
    return check_integer(seed, "seed", least=0, most=2**128)
