"""The stationary law and the mixing time of a Markov chain.

The stationary law comes from the elimination of Grassmann, Taksar and Heyman (1985). That never subtracts, so
tiny transition probabilities keep their digits. The mixing time comes from repeated squaring and bisection.

Entries are zeroed by ``*= 0``, which keeps a high-precision number in its type.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from .operands import Numeric, as_numbers, check_distributions, overridable

_MOST_SQUARINGS = 1100  # 2¹¹⁰⁰ steps outlast the smallest float.


@overridable
def stationary(K: ArrayLike) -> Floats:
    """Return the stationary distribution π, with πK = π. A chain that has several raises an `InputError`.

    Args:
        K: (..., m, m) stochastic matrices.

    Returns:
        (..., m) distributions.

    Examples:
        >>> import verification as vf
        >>> vf.stationary([[0.9, 0.1], [0.3, 0.7]])
        array([0.75, 0.25])
    """
    kernel = _as_kernel(K, "stationary")
    if kernel.ndim > 2:
        return np.array([stationary(one) for one in kernel])
    law = _unique_stationary_law(kernel)
    if law is None:
        raise uo.InputError("the chain has more than one stationary distribution")
    return law


@overridable
def mixing_time(K: ArrayLike, epsilon: float = 0.25) -> Numeric:
    """Return the least t at which every row of Kᵗ is within ``epsilon`` of the stationary distribution.

    Args:
        K: (..., m, m) stochastic matrices.
        epsilon: The distance, in total variation.

    Returns:
        An int, or infinity if the chain is periodic or has several stationary distributions. For several
        matrices, the result is an array.

    Examples:
        >>> import verification as vf
        >>> vf.mixing_time([[0.9, 0.1], [0.1, 0.9]]), vf.mixing_time([[0, 1], [1, 0]])
        (4, inf)
    """
    kernel = _as_kernel(K, "mixing_time")
    if not 0 < epsilon < 1:
        raise uo.InputError(f"epsilon must be strictly between 0 and 1, not {epsilon}")
    if kernel.ndim > 2:
        return np.array([mixing_time(one, epsilon) for one in kernel])
    law = _unique_stationary_law(kernel)
    if law is None:
        return math.inf
    if 1 - law.min() <= epsilon:
        return 0

    def is_mixed(power: Floats) -> bool:
        return abs(power - law).sum(axis=1).max() <= 2 * epsilon

    powers = [kernel]  # K, K², K⁴, and so on.
    while not is_mixed(powers[-1]):
        powers.append(_stochastic_product(powers[-1], powers[-1]))
        if len(powers) > _MOST_SQUARINGS or _is_periodic(powers, law):
            return math.inf
    # Build the greatest t at which Kᵗ has not mixed, from its highest binary digit down.
    steps, unmixed = 0, None
    for digit in reversed(range(len(powers) - 1)):
        later = powers[digit] if unmixed is None else _stochastic_product(unmixed, powers[digit])
        if not is_mixed(later):
            steps, unmixed = steps + 2**digit, later
    return steps + 1


def _as_kernel(K: ArrayLike, primitive: str) -> Floats:
    kernel = as_numbers(K)
    if kernel.ndim < 2 or kernel.shape[-1] != kernel.shape[-2] or not kernel.size:
        raise uo.InputError(
            f"{primitive} takes a square stochastic matrix, not an array of shape {kernel.shape}"
        )
    check_distributions(kernel, primitive)
    return kernel


def _unique_stationary_law(kernel: Floats) -> Floats | None:
    """Return the stationary law, or None if there are several."""
    moves = kernel.copy()  # The transitions between distinct states, of the chain on the states that remain.
    eliminated = []
    for _ in range(len(kernel) - 1):
        moves.flat[:: len(moves) + 1] *= 0
        outflow = moves.sum(axis=1)
        state = outflow.argmax()
        if outflow[state] == 0:  # Two or more states remain, and none leads to another.
            return None
        # The flows into and out of the state are equal, so π(state) = Σᵢ π(i) balance(i).
        balance = moves[:, state] / outflow[state]
        eliminated.append((state, balance))
        moves += balance[:, None] * moves[state]
        moves[state] *= 0
        moves[:, state] *= 0

    # The last state gets the weight 1, and the others follow by back substitution.
    law = kernel[0] * 0 + 1
    law[[state for state, _ in eliminated]] *= 0
    for state, balance in reversed(eliminated):
        law[state] = law.dot(balance)
    return law / law.sum()


def _stochastic_product(first: Floats, second: Floats) -> Floats:
    """Return the product with its rows normalised, so that rounding errors do not grow with each squaring."""
    product = first.dot(second)
    return product / product.sum(axis=1, keepdims=True)


def _is_periodic(powers: list[Floats], law: Floats) -> bool:
    """Return whether the last power shows a period.

    Without one, m² steps lead from every recurrent state to every other (Wielandt, 1950).
    """
    steps = 2 ** (len(powers) - 1)
    is_recurrent = law > 0
    return steps >= len(law) ** 2 and bool((powers[-1][is_recurrent][:, is_recurrent] == 0).any())
