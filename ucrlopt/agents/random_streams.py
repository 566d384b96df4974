"""The independent random streams into which a run's seed is split.

Each use of randomness has a stream of its own. The number of draws that one of them takes therefore has no
effect on the others. In particular an agent draws the same numbers in `run` as in a user's own loop.
"""

import enum

import numpy as np

from .._util.validation import check_integer


class RandomStream(enum.IntEnum):
    """The uses of randomness in a run. Changing one of these numbers would change every seeded run."""

    POSTERIOR = 0  # The models that a posterior-sampling agent draws.
    ACTIONS = 1  # One uniform number for each step, which picks the action of a random policy.
    TRANSITIONS = 2  # The first state, and the successor at each step.
    REWARDS = 3  # Bernoulli rewards.


def make_generator(seed: int, stream: RandomStream) -> np.random.Generator:
    """Return a generator at the start of one stream of a seed.

    Its algorithm is SFC64, which the simulator can continue in compiled code.
    """
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(int(stream),))))


def check_seed(seed: object) -> int:
    """Return a seed, which is a whole number from 0 to 2¹²⁸, as an int."""
    return check_integer(seed, "seed", least=0, most=2**128)
