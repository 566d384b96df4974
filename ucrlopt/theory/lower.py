"""The problem-dependent lower bound on regret."""

import numpy as np

from .._util.arrays import Floats
from .._util.errors import InputError
from ..exact.solve import solve
from ..exact.structure import structure
from ..io.load import ModelLike, load
from ..sets.shapes.kl import KLBall

_LARGEST_RADIUS = 100.0
"""By here a KL ball's maximum is within rounding of max u."""


def burnetas_katehakis(mdp: ModelLike) -> float:
    """The constant C of an ergodic model in liminf E[regret] / log T ≥ C (Burnetas and Katehakis, 1997).

    The bound holds for any agent that is consistent on all ergodic models with these rewards and unknown
    supports. C = Σ gap(s, a) / K(s, a), where K is the least KL(p(s, a) ‖ q) over the rows q that would make
    the action look optimal: r(s, a) + q·h ≥ g + h(s). Suboptimal pairs that have such a q count. C is in the
    model's reward units. A model that is not ergodic is refused.
    """
    mdp = load(mdp)
    if not structure(mdp).ergodic:
        raise InputError(f"this bound needs an ergodic model, and in {mdp.name!r} some policy avoids a state")
    solution, rows = solve(mdp), mdp.transitions
    best, total = solution.bias.argmax(), 0.0
    for pair in np.flatnonzero(solution.gaps > 0):
        entries = slice(*rows.indptr[pair : pair + 2])
        # Of the states outside the support, only the best can be worth any mass.
        center, values = (
            np.append(rows.data[entries], 0),
            solution.bias[np.append(rows.indices[entries], best)],
        )
        gap = solution.gaps.flat[pair]
        total += gap / _least_divergence(center, values - center @ values, gap)
    return float(total)


def _least_divergence(center: Floats, values: Floats, level: float) -> float:
    """The least radius at which the KL ball's maximum of q·values reaches ``level``, from 0 at the center."""
    from scipy.optimize import brentq

    def shortfall(log_radius: float) -> float:
        return level - KLBall(center, np.exp(log_radius)).maximize(values).value

    span = np.ptp(values)
    if level >= values.max() - 1e-12 * span:
        return np.inf
    least = 2 * np.log(level / span)  # By Pinsker's inequality, the radius is at least twice this.
    return np.exp(brentq(shortfall, least, np.log(_LARGEST_RADIUS), xtol=1e-13))
