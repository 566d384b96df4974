"""The words for Markov chains."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import ucrlopt as uo

from .words import check_laws, numbers, word

_MOST_SQUARINGS = 1100  # 2¹¹⁰⁰ steps outlast the smallest float.


def _kernel(K: ArrayLike, name: str) -> NDArray[Any]:
    kernel = numbers(K)
    if kernel.ndim < 2 or kernel.shape[-1] != kernel.shape[-2] or not kernel.size:
        raise uo.InputError(f"{name} takes a square stochastic matrix, not the shape {kernel.shape}")
    check_laws(kernel, name)
    return kernel


def _stationary(kernel: NDArray[Any]) -> NDArray[Any] | None:
    """By elimination without subtraction (Grassmann, Taksar and Heyman, 1985), or None if there are many."""
    moves = kernel.copy()  # Between distinct states, of the chain watched on the states that remain.
    removed = []
    for _ in range(len(kernel) - 1):
        moves.flat[:: len(moves) + 1] *= 0
        outflow = moves.sum(axis=1)
        state = outflow.argmax()
        if outflow[state] == 0:
            return None
        inflow = moves[:, state] / outflow[state]
        removed.append((state, inflow))
        moves += inflow[:, None] * moves[state]
        moves[state] *= 0
        moves[:, state] *= 0
    law = kernel[0] * 0 + 1
    law[[state for state, _ in removed]] *= 0
    for state, inflow in reversed(removed):
        law[state] = law.dot(inflow)
    return law / law.sum()


@word
def stationary(K: ArrayLike) -> Any:
    """The law π with πK = π, for a stochastic matrix K or a batch. A chain that has several is refused."""
    kernel = _kernel(K, "stationary")
    if kernel.ndim > 2:
        return np.array([stationary(one) for one in kernel])
    if (law := _stationary(kernel)) is None:
        raise uo.InputError("the chain has more than one stationary law")
    return law


def _product(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    product = first.dot(second)
    return product / product.sum(axis=1, keepdims=True)


@word
def mixing_time(K: ArrayLike, epsilon: float = 0.25) -> Any:
    """The least t at which every row of Kᵗ is within ``epsilon`` of the stationary law, in total variation.

    It is an int, or infinite if the chain is periodic or has several stationary laws. K may be a batch.
    """
    kernel = _kernel(K, "mixing_time")
    if not 0 < epsilon < 1:
        raise uo.InputError(f"epsilon must be strictly between 0 and 1, not {epsilon}")
    if kernel.ndim > 2:
        return np.array([mixing_time(one, epsilon) for one in kernel])
    if (law := _stationary(kernel)) is None:
        return math.inf

    def is_mixed(power: NDArray[Any]) -> bool:
        return abs(power - law).sum(axis=1).max() <= 2 * epsilon

    if 1 - law.min() <= epsilon:
        return 0
    powers = [kernel]  # K, K², K⁴, ...
    while not is_mixed(powers[-1]):
        powers.append(_product(powers[-1], powers[-1]))
        if len(powers) > _MOST_SQUARINGS or _is_periodic(powers, law):
            return math.inf
    steps, unmixed = 0, None
    for level in reversed(range(len(powers) - 1)):
        later = powers[level] if unmixed is None else _product(unmixed, powers[level])
        if not is_mixed(later):
            steps, unmixed = steps + 2**level, later
    return steps + 1


def _is_periodic(powers: list[NDArray[Any]], law: NDArray[Any]) -> bool:
    """Without a period, m² steps lead from every recurrent state to every other (Wielandt, 1950)."""
    return 2 ** (len(powers) - 1) >= len(law) ** 2 and bool((powers[-1][law > 0][:, law > 0] == 0).any())
