"""Each state's stack of transitions, of which only the part that has been looked at is stored.

An element of a stack is an entry of the model, so it gives both the action and the successor. The top of a
stack consists of *blocks*: groups of consecutive elements whose counts have been drawn, but not their order.
Given its counts, a block is therefore still in uniformly random order. Below the blocks nothing has been
drawn, so the elements there are independent draws from the policy and the model.

A leap *reveals* blocks from the top down: it reads those that exist, and draws new ones below them. It leaves
them all on the stacks. If the leap is accepted, `remove_revealed_blocks` takes them off. If it is rejected,
`keep_revealed_blocks` leaves them to be used again.

Storage
-------
The blocks of one stack form a linked list in a single array of integers, the *pool*. A block at the address
b has three parts:

- ``pool[b + BELOW]``, the address of the next block down, or 0 if there is none;
- ``pool[b + SIZE]``, its number of elements;
- from ``pool[b + COUNTS]`` on, the count of each entry that the state can draw, starting with its first.

The first S elements of the pool hold the address of each state's top block. Since ``BELOW`` is 0, the index
of a state serves as the address of an imaginary block above its stack.
"""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import inline, jit_no_alloc, signed
from ...agents.schedule import Schedule, draw_action
from ..model_tables import ModelTables, draw_transition
from ..random_bits import GeneratorState, next_uniform
from .distributions import draw_binomial, draw_hypergeometric, remove_random_item

BELOW, SIZE, COUNTS = range(3)
"""The offsets of the three parts of a block from its address."""

SINGLE_DRAWS_PER_BINOMIAL = 12
"""One binomial draw costs about as much as drawing this many elements one at a time."""


class TransitionStacks(NamedTuple):
    """The stacks of all states under one policy.

    `reset_stacks` writes the first four arrays, which give the distribution of an element that has not been
    drawn. The last three change with each leap.

    Attributes:
        first_entry: (S,) the first entry that each state can draw.
        entries_per_state: (S,) the number of entries from that one to the last that it can draw.
        probabilities: (entries,) the probability of the entry's action, times that of its successor.
        tail_probabilities: (entries,) the sum of ``probabilities`` over the later entries of the same state.
        pool: The blocks, laid out as the module's docstring describes.
        pool_used: (1,) the first free address in the pool.
        last_revealed: (S,) the address of the lowest block that the current leap has revealed at each state,
            or the state itself if the leap has revealed none there.
    """

    first_entry: Ints
    entries_per_state: Ints
    probabilities: Floats
    tail_probabilities: Floats
    pool: Ints
    pool_used: Ints
    last_revealed: Ints


def allocate_stacks(n_states: int, n_entries: int, free_space: int) -> TransitionStacks:
    """Return stacks with ``free_space`` integers in their pool for blocks. Call `reset_stacks` before use."""
    return TransitionStacks(
        first_entry=np.zeros(n_states, np.int64),
        entries_per_state=np.zeros(n_states, np.int64),
        probabilities=np.zeros(n_entries),
        tail_probabilities=np.zeros(n_entries),
        pool=np.empty(n_states + free_space, np.int64),
        pool_used=np.array([n_states]),
        last_revealed=np.arange(n_states),
    )


@jit_no_alloc
def reset_stacks(
    stacks: TransitionStacks, tables: ModelTables, schedule: Schedule, transition_probabilities: Floats
) -> None:
    """Drop all blocks, and set the stacks to the distribution of the schedule's policy.

    Dropping blocks causes no bias if the moment was fixed in advance or by the path so far. It would if the
    moment depended on what those blocks hold.

    ``transition_probabilities`` holds the probability of each entry, given its pair.
    """
    n_states = len(stacks.first_entry)
    is_random = len(schedule.action_cdf) > 0
    pairs_per_state = schedule.action_cdf.shape[1] if is_random else 1
    stacks.pool_used[0] = n_states
    for state in range(n_states):
        stacks.pool[state] = 0
        first_pair = state * pairs_per_state if is_random else schedule.pairs[state]
        # The state's entries are taken from last to first, so that the tails can be summed on the way.
        tail, last_entry = 0.0, -1
        for offset in range(pairs_per_state - 1, -1, -1):
            action_probability = _action_probability(schedule.action_cdf, state, offset) if is_random else 1.0
            pair_record = tables.pairs[first_pair + offset]
            start, end = signed(pair_record.start), signed(pair_record.start + pair_record.length)
            for entry in range(end - 1, start - 1, -1):
                stacks.probabilities[entry] = action_probability * transition_probabilities[entry]
                stacks.tail_probabilities[entry] = tail
                tail += stacks.probabilities[entry]
                if action_probability:
                    stacks.first_entry[state] = entry
                    last_entry = max(last_entry, entry)
        stacks.entries_per_state[state] = last_entry + 1 - stacks.first_entry[state]


@inline
def _action_probability(action_cdf: Floats, state: int, action: int) -> float:
    return action_cdf[state, action] - (action_cdf[state, action - 1] if action else 0.0)


@inline
def pop_entry(
    stacks: TransitionStacks, tables: ModelTables, schedule: Schedule, state: int, rng: GeneratorState
) -> int:
    """Remove the top element of a state's stack, and return it."""
    pool, block = stacks.pool, stacks.pool[state]
    if not block:
        return _draw_entry(tables, schedule, state, rng)
    counts = pool[block + COUNTS :][: stacks.entries_per_state[state]]
    offset = remove_random_item(rng, counts, pool[block + SIZE])
    pool[block + SIZE] -= 1
    if not pool[block + SIZE]:
        pool[state] = pool[block + BELOW]
    return stacks.first_entry[state] + offset


@inline
def _draw_entry(tables: ModelTables, schedule: Schedule, state: int, rng: GeneratorState) -> int:
    """Return a new element of a state's stack: draw an action from the policy, and then its successor."""
    pair = schedule.pairs[state]
    if len(schedule.action_cdf):
        action = draw_action(schedule.action_cdf, state, next_uniform(rng))
        pair = state * schedule.action_cdf.shape[1] + action
    entry, _ = draw_transition(tables, pair, rng)
    return signed(entry)


@inline
def reveal_block(
    stacks: TransitionStacks,
    tables: ModelTables,
    schedule: Schedule,
    state: int,
    max_size: int,
    rng: GeneratorState,
) -> int:
    """Reveal the next block of a state's stack, and return its address, or 0 if the pool is full.

    If the next block has at most ``max_size`` elements, it is that block. If it is larger, its top
    ``max_size`` elements are split off as a new block. If there is none, a new block of that size is drawn.
    """
    pool, above = stacks.pool, stacks.last_revealed[state]
    block = below = pool[above + BELOW]
    if not below or pool[below + SIZE] > max_size:
        block = stacks.pool_used[0]
        if block + COUNTS + stacks.entries_per_state[state] > len(pool):
            return 0
        stacks.pool_used[0] += COUNTS + stacks.entries_per_state[state]
        pool[above + BELOW] = block
        pool[block + BELOW] = below
        pool[block + SIZE] = max_size
        counts = pool[block + COUNTS :][: stacks.entries_per_state[state]]
        for offset in range(len(counts)):
            counts[offset] = 0
        if below:
            counts_below = pool[below + COUNTS :][: stacks.entries_per_state[state]]
            draw_hypergeometric(rng, counts_below, pool[below + SIZE], counts, max_size)
            pool[below + SIZE] -= max_size
        else:
            _draw_multinomial(stacks, tables, schedule, state, counts, max_size, rng)
    stacks.last_revealed[state] = block
    return block


@inline
def _draw_multinomial(
    stacks: TransitionStacks,
    tables: ModelTables,
    schedule: Schedule,
    state: int,
    counts: Ints,
    size: int,
    rng: GeneratorState,
) -> None:
    """Write the counts of ``size`` new elements of a state's stack to ``counts``, which holds zeros."""
    first = stacks.first_entry[state]
    if size <= SINGLE_DRAWS_PER_BINOMIAL * (len(counts) - 1):
        for _ in range(size):
            counts[_draw_entry(tables, schedule, state, rng) - first] += 1
        return
    # Given the counts of the earlier entries, each count is binomial: this entry against all later ones.
    remaining = size
    for offset in range(len(counts)):
        probability, tail = stacks.probabilities[first + offset], stacks.tail_probabilities[first + offset]
        if remaining and probability:
            counts[offset] = draw_binomial(rng, remaining, probability, tail) if tail else remaining
            remaining -= counts[offset]


@jit_no_alloc
def keep_revealed_blocks(stacks: TransitionStacks) -> None:
    """End a rejected leap. Its blocks stay on the stacks in order, to be used before any new element."""
    for state in range(len(stacks.last_revealed)):
        stacks.last_revealed[state] = state


@jit_no_alloc
def remove_revealed_blocks(stacks: TransitionStacks) -> None:
    """End an accepted leap, by taking its blocks off the stacks. If no block is left, the pool is freed."""
    n_states = len(stacks.last_revealed)
    any_block_left = False
    for state in range(n_states):
        stacks.pool[state] = stacks.pool[stacks.last_revealed[state] + BELOW]
        stacks.last_revealed[state] = state
        any_block_left |= stacks.pool[state] != 0
    if not any_block_left:
        stacks.pool_used[0] = n_states


def compact_stacks(stacks: TransitionStacks, free_space: int) -> TransitionStacks:
    """Return the same stacks in a new pool, which has no removed blocks and ``free_space`` free integers.

    No leap may be under way, and the old stacks must not be used afterwards.
    """
    new_pool = np.empty(stacks.pool_used[0] + free_space, np.int64)
    stacks.pool_used[0] = _copy_blocks(stacks, new_pool)
    return stacks._replace(pool=new_pool[: stacks.pool_used[0] + free_space])


@jit_no_alloc
def _copy_blocks(stacks: TransitionStacks, new_pool: Ints) -> int:
    """Write the blocks that are on the stacks to ``new_pool``, and return its first free address."""
    n_states = len(stacks.entries_per_state)
    free = n_states
    for state in range(n_states):
        block_length = COUNTS + stacks.entries_per_state[state]
        new_above, block = state, stacks.pool[state]
        while block:
            new_pool[new_above + BELOW] = free
            for offset in range(block_length):
                new_pool[free + offset] = stacks.pool[block + offset]
            new_above, block = free, stacks.pool[block + BELOW]
            free += block_length
        new_pool[new_above + BELOW] = 0
    return free
