"""The laws from which the samplers draw their models.

An *entry* is one possible successor of one pair. Counts, weights and rows are all laid out by entry, so a
known support makes them sparse.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.random import Generator

from .._util.arrays import Floats, Ints
from .._util.errors import InputError
from ..confidence.estimator import pair_share
from ..confidence.history import History
from ..confidence.hoeffding import laplace_rewards
from ..confidence.support import Support
from ..sets.batches.batch import SetBatch, check_dense, full_rows
from ..sets.shapes.hull import sparse_hulls
from .protocol import Task


class Law(ABC):
    """A law of models, given a history. It keeps nothing between draws."""

    def __init__(self, task: Task) -> None:
        self._task = task
        if task.support is None:
            check_dense(task.available.size * task.n_states, "a sampler's rows, with no known support,")
            self._support = Support(*full_rows(np.ones(task.available.size, bool), task.n_states))
        else:
            self._support = Support.of(task.support)
        self._starts = self._support.indptr[:-1].astype(np.intp)
        self._sizes = self._support.sizes.astype(np.intp)

    @abstractmethod
    def _rows(self, rng: Generator, counts: Floats, visits: Floats) -> Floats:
        """Distributions of shape (samples, entries), from counts by entry and visits by pair."""

    @abstractmethod
    def _rewards(self, rng: Generator, history: History) -> Floats:
        """Each pair's reward on [0, 1]."""

    def draw(self, rng: Generator, history: History) -> tuple[SetBatch, Floats | None]:
        """The hull of each pair's drawn rows, and its reward unless that is known."""
        rows = self._rows(rng, self._support.tally(history, self._task.n_actions), history.visits)
        rewards = self._rewards(rng, history) if self._task.rewards is None else None
        return sparse_hulls(self._task.n_states, *self._support, rows), rewards


def _dirichlet(rng: Generator, weights: Floats, sizes: Ints, samples: int) -> Floats:
    """Draws of shape (samples, entries), for rows of the given sizes whose weights lie end to end."""
    starts, shape = sizes.cumsum() - sizes, (samples, len(weights))
    if np.add.reduceat(weights, starts).min() >= 0.1:
        draws = rng.standard_gamma(weights, shape)
    else:
        # All of a row's draws could underflow. Gamma(a) is Gamma(a + 1)·U^(1/a), whose logarithm cannot.
        logs = np.log(rng.standard_gamma(weights + 1, shape)) - rng.standard_exponential(shape) / weights
        draws = np.exp(logs - np.maximum.reduceat(logs, starts, axis=1).repeat(sizes, axis=1))
    np.maximum(draws, 1e-300, out=draws)
    return draws / np.add.reduceat(draws, starts, axis=1).repeat(sizes, axis=1)


class Posterior(Law):
    """Each row from Dirichlet(α + c), and each reward from Beta(1 + Σr, 1 + n − Σr).

    Args:
        prior: α, or None for one over the number of the pair's possible successors.
    """

    def __init__(self, task: Task, prior: float | None) -> None:
        super().__init__(task)
        self._prior = (1 / self._sizes).repeat(self._sizes) if prior is None else prior

    def _rows(self, rng: Generator, counts: Floats, visits: Floats) -> Floats:
        return _dirichlet(rng, self._prior + counts, self._sizes, 1)

    def _rewards(self, rng: Generator, history: History) -> Floats:
        means, visits = history.reward_means, history.visits
        return rng.beta(1 + visits * means, 1 + visits * (1 - means))


class OptimisticPosterior(Law):
    """The best of ψ rows a pair. Agrawal and Jia (2017), with the reward bound of ``ucrl-l``.

    With n ≥ η a row is Dirichlet((c + ω)/κ). Otherwise it is p − min(p, √(3p log(4S)/n) + 3 log(4S)/n), with
    the rest on a random successor. With known supports, S is the size of the largest.
    """

    def __init__(
        self,
        task: Task,
        samples: int | None,
        omega: float | None,
        kappa: float | None,
        eta: float | None,
    ) -> None:
        super().__init__(task)
        if task.horizon is None and None in (omega, kappa, eta):
            raise InputError("opt-psrl's constants depend on the horizon: pass `horizon` to reset")
        size = int(self._sizes.max())
        n_pairs = int(task.available.sum())
        horizon = task.horizon or 1
        level = -math.log(task.delta)
        self._samples = samples or math.ceil(size * (math.log(n_pairs) + level))
        check_dense(self._samples * len(self._support.states), "the rows that opt-psrl samples")
        self._omega = omega or math.log(horizon) + level
        self._kappa = kappa or math.log(horizon) + level
        published_eta = math.sqrt(horizon * size / task.n_actions) + 12 * self._omega * size**4
        self._eta = published_eta if eta is None else eta
        self._level = 3 * math.log(4 * size)
        self._reward_share = pair_share(task.delta / 2, n_pairs)

    def _rows(self, rng: Generator, counts: Floats, visits: Floats) -> Floats:
        n = np.maximum(visits, 1).repeat(self._sizes)
        frequency, level = counts / n, self._level / n
        kept = np.maximum(frequency - np.sqrt(frequency * level) - level, 0)
        rows = np.tile(kept, (self._samples, 1))
        lucky = self._starts + rng.integers(self._sizes, size=(self._samples, len(visits)))
        rows[np.arange(self._samples)[:, None], lucky] += 1 - np.add.reduceat(kept, self._starts)
        if (mature := visits >= self._eta).any():
            entries = mature.repeat(self._sizes)
            weights = (counts[entries] + self._omega) / self._kappa
            rows[:, entries] = _dirichlet(rng, weights, self._sizes[mature], self._samples)
        return rows

    def _rewards(self, rng: Generator, history: History) -> Floats:
        n = np.maximum(history.visits, 1)
        upper = laplace_rewards(history.reward_means, history.reward_variances, n, self._reward_share)[1]
        return np.where(history.visits > 0, np.minimum(upper, 1), 1)
