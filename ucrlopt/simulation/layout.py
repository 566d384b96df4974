"""A model laid out for sampling, and for scoring what was played."""

from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.errors import InputError
from .._util.jit import inline, jit, record_dtype, select, signed, unsigned
from ..exact.solve import gains_above, solve
from ..mdp.model import MDP
from ..sets.batches.batch import sparse_rows
from ..sets.sweep.rows import INDEX
from .words import next_word, upper_word

# Records, because with an array for each field the loop of steps runs out of registers.
_PAIR = record_dtype(start=INDEX, length=INDEX, gap=float)
"""Where a pair's entries lie, and the gap regret of playing it."""

_SLOT = record_dtype(threshold=np.uint64, reward=float, state=INDEX, alias=INDEX, flip=INDEX)
"""An entry, for Walker's alias method, which draws a successor with no search and no branch.

A draw that lands on it stays if it is below the threshold, and else takes the alias. Its mean reward is on
[0, 1]. ``flip`` has the bits in which the alias's state differs, which saves a step a load.
"""


class Layout(NamedTuple):
    """What compiled code knows of a model. An entry is one successor of one pair."""

    pairs: Any  # A `_PAIR` for each pair.
    slots: Any  # A `_SLOT` for each entry.
    losses: Floats  # The regret of each entry: the gain less its reward, or less the low Bernoulli reward.
    prize: float  # How much more a Bernoulli reward pays when it is won. 0 for fixed rewards.


def lay_out(mdp: MDP) -> tuple[Layout, tuple[Ints, Ints, Floats]]:
    """A model's layout, and its `sparse_rows`."""
    low, high = mdp.reward_range
    if high - low == np.inf:
        raise InputError(
            f"the range of rewards, {low:g} to {high:g}, is too wide for floats: scale them down"
        )
    solution = solve(mdp)
    # Regret multiplies the gain's rounding by the horizon, and a gain near 1e13 has only three decimals.
    excesses = gains_above(mdp, solution.gain)
    excess = excesses[mdp.start.argmax()]
    excess += mdp.start @ (excesses - excess)
    indptr, states, probabilities = rows = sparse_rows(mdp.transitions)

    pairs = np.empty(len(indptr) - 1, _PAIR)
    pairs["start"] = indptr[:-1]
    pairs["length"] = np.diff(indptr)
    # Where an agent has fallen into a class of lower gain, each step there loses the difference too.
    pairs["gap"] = (solution.gaps + (excess - excesses)[:, None]).ravel()

    slots = np.empty(len(states), _SLOT)
    slots["threshold"], slots["alias"] = _alias(indptr, probabilities)
    slots["state"] = states
    slots["flip"] = states ^ states[slots["alias"]]
    slots["reward"] = (mdp.transition_rewards - low) / (high - low)

    bernoulli = mdp.reward_distribution == "bernoulli"
    paid = np.full(len(states), low) if bernoulli else mdp.transition_rewards
    losses = (solution.gain - paid) + excess
    return Layout(pairs, slots, losses, high - low if bernoulli else 0.0), rows


@jit
def _alias(indptr: Ints, probabilities: Floats) -> tuple[Ints, Ints]:
    """Vose's construction: every entry below the row's mean is topped up from one above it."""
    total = len(probabilities)
    shares, aliases, pending = np.empty(total), np.empty(total, INDEX), np.empty(total, np.int64)
    thresholds = np.zeros(total, np.uint64)
    for pair in range(len(indptr) - 1):
        start, end = signed(indptr[pair]), signed(indptr[pair + 1])
        small, large = start, end  # Two stacks in `pending`, which grow towards each other.
        for entry in range(start, end):
            shares[entry] = probabilities[entry] * (end - start)
            aliases[entry] = entry
            if shares[entry] < 1:
                pending[small], small = entry, small + 1
            else:
                pending[large - 1], large = entry, large - 1
        while small > start and large < end:
            poor, rich = pending[small - 1], pending[large]
            thresholds[poor] = unsigned(shares[poor] * 2.0**64)
            aliases[poor] = rich
            shares[rich] -= 1 - shares[poor]
            if shares[rich] < 1:
                pending[small - 1], large = rich, large + 1
            else:
                small -= 1
    return thresholds, aliases


@inline
def draw_entry(layout: Layout, pair: int, moves: Ints) -> tuple[int, int]:
    """One entry of a pair, and its state. All 64 bits count, so a chance of 1e-15 has four digits right."""
    row, word = layout.pairs[pair], next_word(moves)
    place = row.start + upper_word(word, row.length)
    slot = layout.slots[place]
    stays = word * row.length < slot.threshold
    return select(stays, place, unsigned(slot.alias)), slot.state ^ select(
        stays, unsigned(0), unsigned(slot.flip)
    )
