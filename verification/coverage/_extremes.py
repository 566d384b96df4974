"""Which count vectors to try, when a rule is too slow to try them all.

A set loses the truth first where the frequencies are furthest from it, by the set's own measure. So the
vectors that are furthest by each usual measure are tried. One that misses ends its runs and lets the next in
line move up, until all at the front hold. That costs a few calls for each n and one for each miss. If the
quota reaches every measure, it finds every miss of a box with one interval for each state's count, and of a
ball of one of these measures whose radius depends on n alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._inputs import Array


class Findings(NamedTuple):
    missed: Array  # For each count vector.
    tried: int
    surprised: bool  # A vector missed that was not extreme.


def find_misses(
    holds: Callable[[Array], Array], counts: Array, p: Array, quota: int, spot_checks: Array
) -> Findings:
    """Try about ``quota`` of the rows of ``counts``, ``spot_checks`` among them, and more while some miss."""
    missed, untried = np.zeros(len(counts), bool), np.ones(len(counts), bool)

    def misses_among(rows: Array) -> bool:
        rows = np.unique(rows[untried[rows]])
        if len(rows):
            missed[rows], untried[rows] = ~holds(counts[rows]), False
        return bool(missed[rows].any())

    scores, depth = _distances(counts, p), quota - len(spot_checks)
    while misses_among(_front(scores, missed, depth)):
        depth += depth // 8  # So that a collapse of all runs takes few rounds.
    # A miss behind the front shows that these measures do not order this rule's sets.
    if surprised := misses_among(spot_checks):
        misses_among(np.arange(len(counts)))
    return Findings(missed, int((~untried).sum()), surprised)


def _distances(counts: Array, p: Array) -> Array:
    """One row a measure of how far each vector's frequencies are from p."""
    truth, n = p[p > 0, None], counts[0].sum()
    frequencies = np.ascontiguousarray(counts.T[p > 0]) / n
    error, floored = frequencies - truth, np.maximum(frequencies, 0.01 / n)
    logs, squares, standard = np.log(floored / truth), error**2, error / np.sqrt(truth * (1 - truth) + 1e-300)
    overall = [
        (frequencies * logs).sum(axis=0),  # KL(p̂‖p)
        np.abs(error).sum(axis=0),
        (squares / floored).sum(axis=0),  # Neyman's chi-square
        (squares / truth).sum(axis=0),  # Pearson's
        -(truth * logs).sum(axis=0),  # KL(p‖p̂)
        -np.sqrt(frequencies * truth).sum(axis=0),  # Hellinger
        squares.sum(axis=0),
        squares.max(axis=0),
        standard.max(axis=0),
        -standard.min(axis=0),
    ]
    # Where the quota does not reach every state, the states take turns.
    return np.vstack([overall, np.roll(np.vstack([error, -error]), n, axis=0)])


def _front(scores: Array, missed: Array, depth: int) -> Array:
    """Up to ``depth`` vectors that have not missed: each measure's furthest, then its second, and so on."""
    standing = np.flatnonzero(~missed)
    if len(standing) <= depth:
        return standing
    nearness, each = -scores[:, standing], min(depth, 1 + 3 * depth // len(scores))
    furthest = np.argpartition(nearness, each, axis=1)[:, :each]
    in_line = np.take_along_axis(furthest, np.take_along_axis(nearness, furthest, 1).argsort(), 1).T.ravel()
    return standing[in_line[np.sort(np.unique(in_line, return_index=True)[1])[:depth]]]
