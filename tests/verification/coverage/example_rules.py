"""Rules, true and false, that several of the coverage tests use."""

import math

import numpy as np

import ucrlopt as uo

ROW = [0.5, 0.3, 0.2]


def ball_rule(shape, radius):
    return lambda counts, delta: shape(counts / counts.sum(), radius(counts.sum()))


def fixed_n_box(counts, delta):
    """Hoeffding's box, which on two states is valid_l1_rule at each n alone."""
    n = counts.sum()
    radius = np.sqrt(np.log(2 / delta) / (2 * n))
    return uo.Box(counts / n - radius, counts / n + radius)


def laplace_radius(n, subsets, delta):
    return math.sqrt(2 * (1 + 1 / n) * math.log(math.sqrt(n + 1) * subsets / delta) / n)


def valid_l1_rule(counts, delta):
    n = counts.sum()
    return uo.L1Ball(counts / n, laplace_radius(n, 2 ** len(counts) - 2, delta))


def hoeffding_sequence(rewards, delta):
    n = np.arange(1, len(rewards) + 1)
    radius = np.sqrt(np.log(2 / delta) / (2 * n))
    return rewards.cumsum() / n - radius, rewards.cumsum() / n + radius


def hoeffding_last(rewards, delta):
    radius = np.sqrt(np.log(2 / delta) / (2 * len(rewards)))
    return np.mean(rewards) - radius, np.mean(rewards) + radius
