"""The search for the truth at which a rule misses most often."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

import ucrlopt as uo

from ..core.variables import round_significant
from ..tails.domain import without_tiny_masses

SIZES = (2, 3, 5, 10, 30, 100, 256)
_FINALISTS = 4
_HOPELESS = 0.99

Truth = TypeVar("Truth")


class Finding(NamedTuple, Generic[Truth]):
    truth: Truth
    estimate: float  # Of its miss probability, from below.
    searched: str


def worst(
    candidates: Sequence[Truth],
    estimate: Callable[[Truth, int], float],
    bar: uo.Progress,
    neighbour: Callable[[Truth], Truth] | None = None,
    moves: int = 0,
) -> Finding[Truth]:
    """The worst truth found. Of equals, the earlier candidate wins.

    Args:
        estimate: Of the miss probability at a truth, with a given multiple of the usual effort.
        moves: How many neighbours of the leaders to try.
    """
    truths = list(candidates)
    scores: list[float] = []

    def leaders() -> list[int]:
        return [int(place) for place in np.argsort(np.negative(scores), kind="stable")[:_FINALISTS]]

    while len(scores) < len(candidates) + moves and max(scores, default=0) < _HOPELESS:
        if len(scores) == len(truths):
            if not (neighbour and any(scores)):
                break
            truths.append(neighbour(truths[leaders()[len(scores) % min(2, len(scores))]]))
        scores.append(estimate(truths[len(scores)], 1))
        bar.show(note=f"searching, {len(scores)} of {len(candidates) + moves}")
    searched = f"{len(scores)} truths by a quick estimate"
    if not any(scores):
        return Finding(truths[0], 0, f"{searched}; none missed, so the first is checked")
    finalists = {place: scores[place] for place in leaders() if scores[place] > max(scores) / 2}
    if len(finalists) > 1:
        finalists = {place: estimate(truths[place], 4) for place in finalists}
    best = max(finalists, key=finalists.__getitem__)
    return Finding(truths[best], finalists[best], f"{searched}; the worst is checked afresh")


def rare_masses(horizon: int) -> list[float]:
    """Round masses from 0.3 down to one that ``horizon`` draws seldom see."""
    masses = [float(f"{digit}e-{power}") for power in range(1, 11) for digit in (3, 1)]
    return [mass for mass in masses if mass * horizon >= 0.3 or mass >= 0.01]


def candidate_rows(size: int, horizon: int) -> Iterator[np.ndarray]:
    """Flat rows, rare successors at either end, one likely successor, and few successors of many states."""
    yield np.full(size, 1 / size)
    rare = rare_masses(horizon)
    if size == 2:
        yield from (np.array(row) for mass in rare for row in ([1 - mass, mass], [mass, 1 - mass]))
    if size <= 2:
        return
    for mass in rare[2::2] if size <= 10 else rare[-2:-1]:
        yield (
            np.r_[np.full(size - 1, (1 - mass) / (size - 1)), mass] if mass < 1 / size else _tail(size, mass)
        )
    for mass in rare[0:5:2] if size <= 10 else rare[1:2]:
        yield _tail(size, mass)
    if size <= 30:
        yield rounded_row(without_tiny_masses(np.power(0.5, np.arange(size))), 2)
    yield np.r_[0.5, np.zeros(size - 2), 0.5]


def rounded_row(row: np.ndarray, digits: int) -> np.ndarray:
    """Return the row to a few significant digits, with its largest mass taking up the rest."""
    rounded = round_significant(row, digits)
    rounded[row.argmax()] = 0
    rounded[row.argmax()] = round(1 - rounded.sum(), 15)
    return rounded if rounded.min() >= 0 else row


def _tail(size: int, mass: float) -> np.ndarray:
    return np.r_[1 - mass, np.full(size - 1, mass / (size - 1))]
