"""An iterative solver, for chains on which LU would fill in.

The two fail on opposite chains. LU fills in on a graph with no small cuts. Such a chain mixes fast, and there
an iteration needs few steps.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from .._util.arrays import Floats, Ints

_MOST_STEPS = 3000
_PASSES = 6


class Krylov:
    """Solves with I − Q, for a substochastic Q, in the manner of SciPy's ``SuperLU``.

    A Gauss-Seidel sweep against the flow is the preconditioner. Without it, a chain that drifts makes the
    residual grow by many orders of magnitude before it falls.

    Args:
        jumps: Q, in CSR form.
        ends: The states from which the chain can stop at once.
        affordable: After this many steps for one system, LU would have been cheaper.
    """

    def __init__(self, jumps: Any, ends: Ints, affordable: float) -> None:
        lengths = jumps.T.tocsr()
        lengths.data = 1 / np.maximum(lengths.data, 1e-9)
        self._order = np.argsort(csgraph.dijkstra(lengths, indices=ends, min_only=True), kind="stable")
        self._jumps = jumps[self._order][:, self._order]
        self._backward = sparse.triu(self._jumps, format="csr")
        forward = sparse.eye_array(jumps.shape[0], format="csc") - sparse.tril(self._jumps, format="csc")
        self._sweep = linalg.splu(forward, "NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1).solve
        self._most_steps = int(min(affordable, _MOST_STEPS))

    def solve(self, right: Floats, transposed: str) -> Floats | None:
        """The solution to rounding level, or None if the iteration stalls."""
        jumps = self._jumps.T if transposed == "T" else self._jumps
        backward = self._backward.T if transposed == "T" else self._backward

        def swept(vector: Floats) -> Floats:
            return vector - self._sweep(backward @ vector, transposed)

        unit = np.abs(right).max()
        if not np.isfinite(unit):
            return np.full_like(right, np.nan)
        right = residual = right[self._order] / unit
        answer = np.zeros_like(right)
        for attempt in range(_PASSES):
            correction = _bicgstab(
                swept, self._sweep(residual, transposed), answer, self._most_steps, seed=attempt
            )
            if correction is None:
                return None
            answer += correction
            residual = right - answer + jumps @ answer
            if np.abs(residual).max() <= 1e-14 * np.abs(answer).max():
                answer[self._order] = answer * unit
                return answer
        return None


def _bicgstab(
    apply: Callable[[Floats], Floats], right: Floats, known: Floats, most_steps: int, *, seed: int
) -> Floats | None:
    """A correction to ``known``, by the method of van der Vorst (1992), or None if the steps run out.

    SciPy's version takes ``right`` as the shadow residual, and so breaks down when that is one state's mass.
    """
    shadow = np.random.default_rng(seed).random(len(right))
    answer = np.zeros_like(right)
    residual = right.copy()
    direction = right.copy()
    overlap = shadow @ residual
    floor = np.linalg.norm(known)
    for _ in range(most_steps):
        image = apply(direction)
        length = overlap / (shadow @ image)
        if not np.isfinite(length):
            return answer
        answer += length * direction
        residual -= length * image
        if np.linalg.norm(residual) <= 2e-16 * (floor + np.linalg.norm(answer)):
            return answer
        bent = apply(residual)
        smoothing = (bent @ residual) / (bent @ bent)
        answer += smoothing * residual
        residual -= smoothing * bent
        previous, overlap = overlap, shadow @ residual
        direction -= smoothing * image
        direction *= overlap / previous * length / smoothing
        direction += residual
    return None
