"""`History`: all that has been observed of every pair."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._util.arrays import Floats, Ints
from .._util.errors import InputError
from .._util.jit import jit
from .._util.validation import as_floats
from ..mdp.checks import checked_csr
from ..sets.batch import sparse_rows
from ..sets.sweep.rows import INDEX
from .counts import Counts


class History(NamedTuple):
    """Every pair's observations, with the pair (s, a) in row s·A + a.

    Rewards are rescaled to [0, 1]. They are kept as means and centred variances, because sums drift and sums
    of squares cancel. A constant reward has its exact value and the variance 0, after any number of visits.
    """

    indptr: Ints  # Where each pair's entries start.
    states: Ints  # By entry: a successor, ascending within its pair.
    tally: Floats  # By entry: how often it followed. An entry at 0 is never shown to an agent or a rule.
    visits: Floats  # By pair.
    reward_means: Floats  # By pair, 0 where unvisited.
    reward_variances: Floats  # By pair, divided by the visits.

    @classmethod
    def of(
        cls, counts: Any, reward_means: Floats | None = None, reward_variances: Floats | None = None
    ) -> "History":
        """The history of a dense or sparse matrix that has one pair's counts a row."""
        table = checked_csr(counts, "counts") if sparse.issparse(counts) else as_floats(counts, "counts")
        indptr, states, tally = sparse_rows(table)
        if not (np.isfinite(tally) & (tally > 0)).all():
            raise InputError("counts must be finite and not negative, with no NaN")
        rows = len(indptr) - 1
        visits = np.bincount(np.repeat(np.arange(rows), np.diff(indptr)), tally, rows).astype(float)
        if ((visits > 0) & (visits < 1)).any():
            raise InputError("a pair's counts sum to less than one visit: give counts, not frequencies")
        means = np.zeros(rows) if reward_means is None else np.array(reward_means, float)
        variances = np.zeros(rows) if reward_variances is None else np.array(reward_variances, float)
        return cls(indptr, states, tally, visits, means, variances)

    def since(self, earlier: Floats, size: int, n_successors: Floats) -> "Sample":
        """The pairs with more visits than ``earlier``. ``n_successors`` is how many each pair may have."""
        pairs, indptr, states, by_entry, by_pair = _gather(self[:], earlier, n_successors)
        counts = Counts(size, indptr, states, by_entry, by_pair[0], by_pair[1])
        return Sample(pairs, counts, by_pair[2], by_pair[3])


class Sample(NamedTuple):
    """What rules are shown of some visited pairs."""

    pairs: Ints  # Their rows in the history.
    counts: Counts
    means: Floats
    variances: Floats


@jit
def _gather(history: Any, earlier: Floats, n_successors: Floats) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """The chosen pairs and their observed entries.

    The floats come in two tables, because each array that is returned costs as much as a small model's work.
    By entry they hold the count, the pair's visits and their quotient. By pair they hold the visits, the
    possible successors, and the rewards' mean and variance.
    """
    starts, listed, tally, visits, means, variances = history
    count = room = 0
    for pair in range(len(earlier)):
        if visits[pair] > earlier[pair]:
            count += 1
            for entry in range(starts[pair], starts[pair + 1]):
                room += tally[entry] > 0
    pairs, indptr, states = np.empty(count, np.int64), np.empty(count + 1, INDEX), np.empty(room, INDEX)
    by_entry, by_pair = np.empty((3, room)), np.empty((4, count))
    indptr[0] = row = filled = 0
    for pair in range(len(earlier)):
        if not visits[pair] > earlier[pair]:
            continue
        for entry in range(starts[pair], starts[pair + 1]):
            if tally[entry] > 0:
                states[filled] = listed[entry]
                by_entry[0, filled] = tally[entry]
                by_entry[1, filled] = visits[pair]
                by_entry[2, filled] = tally[entry] / visits[pair]
                filled += 1
        pairs[row] = pair
        indptr[row + 1] = filled
        by_pair[0, row] = visits[pair]
        by_pair[1, row] = n_successors[pair]
        by_pair[2, row] = mean = min(max(means[pair], 0.0), 1.0)
        by_pair[3, row] = min(variances[pair], mean * (1 - mean))
        row += 1
    return pairs, indptr, states, by_entry, by_pair
