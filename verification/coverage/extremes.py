"""Which count vectors to try, when a rule is too slow to try them all.

A set loses the truth first where the frequencies are furthest from it, by the set's own measure. So the
vectors that are furthest by each usual measure are tried. One that misses ends its runs and lets the next in
line move up, until all at the front hold. That costs a few calls for each n and one for each miss. If the
quota reaches every measure, it finds every miss of a box with one interval for each state's count, and of a
ball of one of these measures whose radius depends on n alone.
"""

from collections.abc import Callable

import numpy as np

_MOST_STATES = 10


def screen(
    misses: Callable[[np.ndarray], np.ndarray], counts: np.ndarray, p: np.ndarray, quota: int
) -> np.ndarray:
    """Which rows of ``counts`` are found to miss, by trying ``quota`` of them, and more while some miss."""
    missed = np.zeros(len(counts), bool)
    tried = np.zeros(len(counts), bool)
    scores = _distances(counts, p)
    while len(rows := (front := _front(scores, missed, quota))[~tried[front]]):
        missed[rows] = misses(counts[rows])
        tried[rows] = True
        if not missed[rows].any():
            break
        quota += max(quota // 8, missed[rows].sum() // 2)  # So that a collapse of all runs takes few rounds.
    return missed


def _distances(counts: np.ndarray, p: np.ndarray) -> np.ndarray:
    """One row a measure of how far each vector's frequencies are from p."""
    truth = np.maximum(p[p > 0, None], 1e-30).astype(np.float32)  # Single precision is enough to rank.
    n = int(counts[0].sum())
    frequencies = counts.T[p > 0].astype(np.float32, order="C") / n
    floored = np.maximum(frequencies, 0.01 / n)
    logs = np.log(floored / truth)
    error = frequencies - truth
    squares = error**2
    standard = error / np.sqrt(truth * (1 - truth) + 1e-30)
    cumulative = np.abs(error.cumsum(axis=0))
    overall = [
        (frequencies * logs).sum(axis=0),  # KL(p̂‖p)
        np.abs(error).sum(axis=0),
        cumulative.max(axis=0),  # Kolmogorov's
        (squares / floored).sum(axis=0),  # Neyman's chi-square
        (squares / truth).sum(axis=0),  # Pearson's
        -(truth * logs).sum(axis=0),  # KL(p‖p̂)
        -np.sqrt(frequencies * truth).sum(axis=0),  # Hellinger
        cumulative.sum(axis=0),  # Wasserstein's
        squares.sum(axis=0),
        squares.max(axis=0),
        standard.max(axis=0),
        -standard.min(axis=0),
    ]
    # Where the quota does not reach every state, the states take turns.
    turns = np.roll(error, n, axis=0)[:_MOST_STATES]
    return np.vstack([overall, turns, -turns])


def _front(scores: np.ndarray, missed: np.ndarray, depth: int) -> np.ndarray:
    """Up to ``depth`` vectors that have not missed: each measure's furthest, then its second, and so on."""
    standing = np.flatnonzero(~missed)
    if len(standing) <= depth:
        return standing
    nearness = -scores[:, standing]
    each = min(depth, 1 + 3 * depth // len(scores))
    furthest = np.argpartition(nearness, each, axis=1)[:, :each]
    in_line = np.take_along_axis(furthest, np.take_along_axis(nearness, furthest, 1).argsort(), 1).T.ravel()
    return standing[in_line[np.sort(np.unique(in_line, return_index=True)[1])[:depth]]]
