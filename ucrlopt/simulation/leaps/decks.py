"""Each state's endless deck of cards, which say in turn what the policy plays there and where that leads.

A card is an entry of the model. Cards are drawn in blocks, of which only the counts are looked at, so every
block is still in uniformly random order. A block that was drawn and not played stays on top of its deck.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import inline, jit_no_alloc, signed
from ...agents.draw import draw_action
from ...agents.schedule import Schedule
from ..layout import Layout, draw_entry
from ..words import uniform
from .draws import binomial, hypergeometric, take_one

NEXT, SIZE, COUNTS = range(3)
"""A block in the pool: where the one below it starts or 0, its number of cards, and their counts by kind."""

SINGLES = 12
"""A binomial draw costs about as much as this many single cards."""


class Decks(NamedTuple):
    """The cards that have been looked at, and the law of the rest."""

    first: Ints  # Each state's first entry. Its kinds of card are the entries from there on.
    kinds: Ints  # How many those are.
    chances: Floats  # Each entry's chance under the policy.
    later: Floats  # The total chance of the state's later entries.
    pool: Ints  # Place s points to the top block of state s. Blocks follow.
    used: Ints  # One number: how much of the pool is taken.
    dealt: Ints  # Each state's last block in the leap under way, or the state itself.


def new_decks(size: int, entries: int, room: int) -> Decks:
    first, kinds = np.zeros((2, size), np.int64)
    chances, later = np.zeros((2, entries))
    return Decks(
        first, kinds, chances, later, np.empty(size + room, np.int64), np.array([size]), np.arange(size)
    )


@jit_no_alloc
def shuffle(decks: Decks, layout: Layout, schedule: Schedule, probabilities: Floats) -> None:
    """Start fresh decks for a policy. This is sound at any time that the path alone has determined."""
    size, n_actions = len(decks.first), schedule.cumulative.shape[1]
    decks.used[0] = size
    for state in range(size):
        decks.pool[state] = 0
        lowest = state * n_actions if n_actions else schedule.pairs[state]
        total, last = 0.0, -1
        for action in range(max(n_actions, 1) - 1, -1, -1):
            share = action_chance(schedule, state, action) if n_actions else 1.0
            row = layout.pairs[lowest + action]
            for entry in range(signed(row.start + row.length) - 1, signed(row.start) - 1, -1):
                decks.chances[entry] = share * probabilities[entry]
                decks.later[entry] = total
                total += decks.chances[entry]
                if share:
                    decks.first[state] = entry
                    last = max(last, entry)
        decks.kinds[state] = last + 1 - decks.first[state]


@inline
def action_chance(schedule: Schedule, state: int, action: int) -> float:
    return schedule.cumulative[state, action] - (schedule.cumulative[state, action - 1] if action else 0.0)


@inline
def _fresh_card(layout: Layout, schedule: Schedule, state: int, random: Ints) -> int:
    pair = schedule.pairs[state]
    if len(schedule.cumulative):
        pair = state * schedule.cumulative.shape[1] + draw_action(schedule.cumulative, state, uniform(random))
    return signed(draw_entry(layout, pair, random)[0])


@inline
def top_card(decks: Decks, layout: Layout, schedule: Schedule, state: int, random: Ints) -> int:
    """Take one card off a deck for good."""
    pool, block = decks.pool, decks.pool[state]
    if not block:
        return _fresh_card(layout, schedule, state, random)
    kind = take_one(random, pool[block + COUNTS :][: decks.kinds[state]], pool[block + SIZE])
    pool[block + SIZE] -= 1
    if not pool[block + SIZE]:
        pool[state] = pool[block + NEXT]
    return decks.first[state] + kind


@inline
def deal(decks: Decks, layout: Layout, schedule: Schedule, state: int, most: int, random: Ints) -> int:
    """The state's next block, cut to ``most`` cards, or 0 if the pool is full. It stays in the deck."""
    pool, above = decks.pool, decks.dealt[state]
    block = below = pool[above + NEXT]
    if not below or pool[below + SIZE] > most:
        block = decks.used[0]
        if block + COUNTS + decks.kinds[state] > len(pool):
            return 0
        decks.used[0] += COUNTS + decks.kinds[state]
        pool[above + NEXT] = block
        pool[block + NEXT] = below
        pool[block + SIZE] = most
        hand = pool[block + COUNTS :][: decks.kinds[state]]
        for kind in range(len(hand)):
            hand[kind] = 0
        if below:
            hypergeometric(
                random, pool[below + COUNTS :][: decks.kinds[state]], pool[below + SIZE], hand, most
            )
            pool[below + SIZE] -= most
        else:
            _fresh_hand(decks, layout, schedule, state, hand, most, random)
    decks.dealt[state] = block
    return block


@inline
def _fresh_hand(
    decks: Decks, layout: Layout, schedule: Schedule, state: int, hand: Ints, size: int, random: Ints
) -> None:
    """A multinomial draw."""
    first = decks.first[state]
    if size <= SINGLES * (len(hand) - 1):
        for _ in range(size):
            hand[_fresh_card(layout, schedule, state, random) - first] += 1
        return
    for kind in range(len(hand)):
        chance, later = decks.chances[first + kind], decks.later[first + kind]
        if size and chance:
            hand[kind] = binomial(random, size, chance, later) if later else size
            size -= hand[kind]


@jit_no_alloc
def put_back(decks: Decks) -> None:
    """Leave the blocks that were dealt on their decks, in order, to be played before any fresh card."""
    for state in range(len(decks.dealt)):
        decks.dealt[state] = state


@jit_no_alloc
def discard(decks: Decks) -> None:
    """Take the blocks that were dealt off their decks, as played."""
    waiting = False
    for state in range(len(decks.dealt)):
        decks.pool[state] = decks.pool[decks.dealt[state] + NEXT]
        decks.dealt[state] = state
        waiting |= decks.pool[state] != 0
    if not waiting:
        decks.used[0] = len(decks.dealt)


def with_room(decks: Decks, room: int) -> Decks:
    """The same decks in a new pool, with no played blocks and ``room`` to spare."""
    pool = np.empty(decks.used[0] + room, np.int64)
    decks.used[0] = _pack(decks, pool)
    return decks._replace(pool=pool[: decks.used[0] + room])


@jit_no_alloc
def _pack(decks: Decks, pool: Ints) -> int:
    used = len(decks.kinds)
    for state in range(len(decks.kinds)):
        above, block = state, decks.pool[state]
        while block:
            pool[above + NEXT] = used
            for place in range(COUNTS + decks.kinds[state]):
                pool[used + place] = decks.pool[block + place]
            above, block = used, decks.pool[block + NEXT]
            used += COUNTS + decks.kinds[state]
        pool[above + NEXT] = 0
    return used
