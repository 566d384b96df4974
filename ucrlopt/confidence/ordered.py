"""The rules ``band`` and ``wasserstein``, for states that have an order.

Let F be the cumulative distribution function of a pair's successor. For each state i, the event that the
successor is at most i is a Bernoulli variable with the mean F(i). With K possible successors, at most K − 1
of these variables are distinct and not constant. Each gets the KL interval

    n · kl(F̂, F) ≤ log(2√n (K − 1) / delta)

around the empirical F̂. It holds at all n by Ville's inequality for a Beta(½, ½) mixture, which is at least
the greatest likelihood divided by 2√n (Willems, Shtarkov and Tjalkens, 1995).
docs/explanation/coverage-proofs.md has the proof.

The package's docstring defines the notation.
"""

import math
from typing import NamedTuple

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.jit import ieee_math, jit, signed
from ..sets.batch import SetBatch, check_dense
from ..sets.shapes.band import Band
from ..sets.shapes.wasserstein import WassersteinBall
from .counts import Counts
from .mixture import betting_lower_bound


def band_sets(counts: Counts, delta: float) -> SetBatch:
    """Return the bands of the distributions whose F lies in its KL interval at every state."""
    shape = len(counts.visits), counts.size
    check_dense(2 * math.prod(shape), "these bands")
    pieces = _cdf_pieces(counts, delta)
    lower = pieces.lower.repeat(pieces.lengths).reshape(shape)
    upper = pieces.upper.repeat(pieces.lengths).reshape(shape)
    return Band.batch(lower, upper)


def wasserstein_sets(counts: Counts, delta: float) -> SetBatch:
    """Return Wasserstein balls, with the costs |i − j|, that contain the bands of `band_sets`.

    With those costs the distance is Σ |F̂ − F| over the states. So the radius is the sum over the states of
    the greatest deviation from F̂ that the band allows.
    """
    pieces = _cdf_pieces(counts, delta)
    piece_indptr = counts._indptr.astype(np.int64) + np.arange(len(counts._indptr))
    last_pieces = piece_indptr[1:] - 1
    pieces.lengths[last_pieces] -= 1  # The last state does not count, since every F is 1 there.
    deviations = np.maximum(pieces.upper - pieces.cdf, pieces.cdf - pieces.lower)
    radii = np.add.reduceat(pieces.lengths * deviations, piece_indptr[:-1])
    return counts.balls(WassersteinBall, radii)


class _CdfPieces(NamedTuple):
    """The intervals of states on which F̂ is constant, pair by pair.

    A pair has one piece before its first observed successor, and one that starts at each observed
    successor. So each array has the shape (entries + pairs,).

    Attributes:
        lengths: The number of states in each piece.
        cdf: F̂ on it.
        lower: The lower end of the interval for F.
        upper: The upper end.
    """

    lengths: Ints
    cdf: Floats
    lower: Floats
    upper: Floats


def _cdf_pieces(counts: Counts, delta: float) -> _CdfPieces:
    log_terms = np.log(np.maximum(counts.n_successors - 1, 1)) - math.log(delta)
    arrays = _piece_arrays(
        counts._indptr, counts._states, counts.successes, counts.visits, log_terms, counts.size
    )
    return _CdfPieces(*arrays)


@jit
def _piece_arrays(
    indptr: Ints, states: Ints, successes: Floats, visits: Floats, log_terms: Floats, n_states: int
) -> tuple[Ints, Floats, Floats, Floats]:
    """Return the fields of `_CdfPieces`.

    Args:
        indptr: (pairs + 1,) where each pair's entries start.
        states: (entries,) the observed successors.
        successes: (entries,) their counts.
        visits: (pairs,) n.
        log_terms: (pairs,) log((K − 1)/delta).
        n_states: S.
    """
    n_pieces = len(states) + len(visits)
    lengths = np.empty(n_pieces, np.int64)
    cdf, lower, upper = np.empty(n_pieces), np.empty(n_pieces), np.empty(n_pieces)
    for row in range(len(visits)):
        n = visits[row]
        radius = (log_terms[row] + ieee_math.log(2 * ieee_math.sqrt(n))) / n
        end = signed(indptr[row + 1])
        cumulative_count = 0.0
        first_state = 0
        # Each entry ends the piece before it, and one more iteration ends the last piece.
        for entry in range(signed(indptr[row]), end + 1):
            piece = entry + row
            next_state = signed(states[entry]) if entry < end else n_states
            frequency = min(cumulative_count / n, 1.0) if entry < end else 1.0
            variance = frequency * (1 - frequency)  # With this variance, the betting bound is KL's.
            lengths[piece] = next_state - first_state
            cdf[piece] = frequency
            lower[piece] = betting_lower_bound(frequency, variance, radius)
            upper[piece] = 1 - betting_lower_bound(1 - frequency, variance, radius)
            first_state = next_state
            cumulative_count += successes[entry] if entry < end else 0.0
    return lengths, cdf, lower, upper
