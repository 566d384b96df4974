"""A run only counts. Rewards and regrets are worked out from the counts, so no rounding builds up."""

from typing import Any, NamedTuple

from .._util.arrays import Floats, Ints
from .._util.jit import jit_no_alloc
from .layout import Layout


class Totals(NamedTuple):
    """Whole numbers. Floats hold those exactly up to 9e15."""

    tally: Floats  # How often each entry was drawn.
    visits: Floats  # How often each pair was played.
    wins: Ints  # How often each pair's Bernoulli reward was the high one.


@jit_no_alloc
def regrets(layout: Layout, totals: Totals) -> tuple[float, float]:
    """The regret and the gap regret so far."""
    lost = gaps = wins = 0.0
    for pair in range(len(totals.visits)):
        if totals.visits[pair]:
            row = layout.pairs[pair]
            gaps += totals.visits[pair] * row.gap
            wins += totals.wins[pair]
            for entry in range(row.start, row.start + row.length):
                lost += totals.tally[entry] * layout.losses[entry]
    return lost - wins * layout.prize, gaps


@jit_no_alloc
def refresh_rewards(
    layout_fields: Any, totals_fields: Any, known: Floats, means: Floats, variances: Floats
) -> None:
    """Update the moments, on [0, 1], of each pair with more visits than ``known``, and then that too."""
    layout, totals = Layout(*layout_fields), Totals(*totals_fields)
    for pair in range(len(known)):
        visits = totals.visits[pair]
        if visits == known[pair]:
            continue
        known[pair] = visits
        if layout.prize:
            means[pair] = totals.wins[pair] / visits
            variances[pair] = means[pair] * (1 - means[pair])
            continue
        # A running mean, which is exact for a constant reward, and within rounding of the rewards seen.
        row = layout.pairs[pair]
        seen = mean = scatter = 0.0
        for entry in range(row.start, row.start + row.length):
            count = totals.tally[entry]
            if count:
                surprise = layout.slots[entry].reward - mean
                share = count / (seen + count)
                mean += surprise * share
                scatter += surprise * surprise * share * seen
                seen += count
        means[pair] = min(max(mean, 0.0), 1.0)
        variances[pair] = scatter / visits
