"""Sequences of draws from one distribution, which can be played again for any of the runs."""

import copy
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from .inputs import check_room


class Runs:
    """The draws depend on the generator alone, so any two rules see the same runs.

    Args:
        steps: The sample sizes at which the runs are judged, ascending.

    Attributes:
        first_miss: For each run, the first n at which it was found to miss, or 0.
        example: The counts of the earliest miss found, or None.
    """

    def __init__(self, p: np.ndarray, runs: int, steps: np.ndarray, rng: np.random.Generator) -> None:
        check_room(runs, len(p))
        self._p = p
        self._steps = steps
        self._draws = rng.spawn(1)[0]
        self._labels = rng.integers(2**64, size=len(p), dtype=np.uint64)
        self.first_miss = np.zeros(runs, np.int64)
        self.example: np.ndarray | None = None

    def play(self, chosen: np.ndarray, misses: Callable[[np.ndarray], np.ndarray]) -> None:
        """Follow the ``chosen`` runs until each misses. ``misses`` judges the count vectors at one n."""
        live = np.arange(len(chosen))
        for n, counts, keys in self._walk(chosen):
            if not len(live):
                break
            _, owners, vector_of = np.unique(keys[live], return_index=True, return_inverse=True)
            distinct = counts[live[owners]]
            missed = misses(distinct)
            if missed.any() and (self.example is None or n < self.example.sum()):
                self.example = distinct[missed][0]
            self.first_miss[chosen[live[missed[vector_of]]]] = n
            live = live[~missed[vector_of]]

    def reach_at_most(self, limit: int) -> bool:
        """Whether all the runs together reach no more than ``limit`` distinct count vectors."""
        reached = (len(np.unique(keys)) for _, _, keys in self._walk(np.arange(len(self.first_miss))))
        return all(total <= limit for total in itertools.accumulate(reached))

    def _walk(self, chosen: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """At each step: n, each chosen run's counts, and a hash of them that is far quicker to sort."""
        draws = copy.deepcopy(self._draws)
        runs = len(self.first_miss)
        counts = np.zeros((len(chosen), len(self._p)), np.int64)
        keys = np.zeros(len(chosen), np.uint64)
        for n, stride in zip(self._steps, np.diff(self._steps, prepend=0), strict=True):
            if stride == 1:
                successors = draws.choice(len(self._p), runs, p=self._p)[chosen]
                counts[np.arange(len(chosen)), successors] += 1
                keys += self._labels[successors]
            else:
                counts += draws.multinomial(stride, self._p, runs)[chosen]
                keys = counts.astype(np.uint64) @ self._labels
            yield n, counts, keys

    def misses(self) -> np.ndarray:
        """When each run that missed was first found to, ascending."""
        return np.sort(self.first_miss[self.first_miss > 0])
