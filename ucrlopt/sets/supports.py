"""Which states a set can give the probability 0, for the shapes where that has a closed form.

Whether a goal is reached for sure depends only on which probabilities are positive. A solver cannot tell
that, because the least probability in a KL ball may be e⁻¹⁰⁰. But for five shapes the answer has one form.
Each state has a *weight* and each set has a *budget*. The set holds a distribution with no mass on the states
B exactly if their weights sum to at most the budget, and some state outside B can have mass.

With p the centre of a ball and ε its radius:

====================  =========================================  =====================
Shape                 Weight                                     Budget
====================  =========================================  =====================
Box                   Its upper end, or ∞ if its lower is not 0  Σ upper − 1
L1 ball               p                                          ε/2
KL ball               p                                          0
Reverse KL ball       p                                          1 − exp(−ε)
Chi-square ball       p                                          ε/(1 + ε)
====================  =========================================  =====================

For the last two, the nearest distribution with no mass on B is p conditioned on avoiding B. Its divergences
are −log(1 − p(B)) and p(B)/(1 − p(B)).

Users write 0.1, 0.2 and 0.7 for numbers that sum to 1, though their floats do not. So a sum that misses its
budget only by rounding counts as meeting it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Ints
from .batch import CompiledBatch, SetBatch
from .shapes.chi_square import ChiSquareBall
from .shapes.kl import KLBall
from .shapes.l1 import L1Ball
from .shapes.reverse_kl import ReverseKLBall

ROUNDING_PER_TERM = 2.3e-16
"""A sum of k probabilities may be wrong by k times this."""
_LEAST_RESOLVED_MASS = 1e-9
"""A mass that is found as 1 less a sum has too few digits if it is smaller than this."""


class _BallRule(NamedTuple):
    """A shape's budget as a function of a finite radius, and whether it can go beyond its centre's states."""

    budget: Callable[[Floats], Floats]
    adds_states: bool


_BALL_RULES: dict[type, _BallRule] = {
    L1Ball: _BallRule(budget=lambda radius: radius / 2, adds_states=True),
    KLBall: _BallRule(budget=np.zeros_like, adds_states=True),
    ReverseKLBall: _BallRule(budget=lambda radius: -np.expm1(-radius), adds_states=False),
    ChiSquareBall: _BallRule(budget=lambda radius: radius / (1 + radius), adds_states=False),
}


class BallBudgets(NamedTuple):
    """The budgets of n balls, whose weights are their centres.

    Attributes:
        budgets: (n,) The budget of each ball.
        adds_states: (n,) Whether the ball can give mass to states at which its centre is 0.
    """

    budgets: Floats
    adds_states: Bools


def ball_budgets(batch: SetBatch) -> BallBudgets | None:
    """Return the budgets of a batch of balls, or None if the table cannot decide their supports."""
    rule = _BALL_RULES.get(batch._shape) if isinstance(batch, CompiledBatch) else None
    if rule is None:
        return None
    lengths = np.diff(batch._rows.indptr)
    radii = batch._rows.scalars[0]
    is_simplex = (lengths == 0) | (radii == np.inf)
    budgets = rule.budget(np.where(is_simplex, 0.0, radii)) * (1 + ROUNDING_PER_TERM * (lengths + 1))
    # Whether a huge ball can keep to a state of tiny mass depends on 1 − budget, which rounding has lost.
    is_huge = ~is_simplex & (budgets > 1 - _LEAST_RESOLVED_MASS)
    if (is_huge.repeat(lengths) & (batch._rows.vectors[0] < _LEAST_RESOLVED_MASS)).any():
        return None
    return BallBudgets(
        budgets=np.where(is_simplex, np.inf, budgets),
        adds_states=is_simplex | (rule.adds_states & (radii > 0)),
    )


def box_budgets(row_of_entry: Ints, lower: Floats, upper: Floats, n_rows: int) -> tuple[Floats, Floats]:
    """Return the weight of each entry and the budget of each row, for boxes that list all their states."""
    lengths = np.bincount(row_of_entry, minlength=n_rows)
    budgets = np.bincount(row_of_entry, upper, n_rows) - 1 + ROUNDING_PER_TERM * lengths
    return np.where(lower > 0, np.inf, upper), budgets
