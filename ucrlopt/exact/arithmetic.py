"""The two arithmetics in which the exact solvers work: float64, and decimals of any length.

The solvers are written once, on NumPy arrays that hold either floats or `Decimal` objects. An arithmetic
converts the model to its kind of number, says what counts as rounding, and supplies the linear solver.

Decimals are slow, so their work is counted against a budget. The unit is one multiplication of short
decimals, and a few million of those take a second.
"""

import decimal
from contextlib import AbstractContextManager
from decimal import Decimal
from typing import TypeAlias

import numpy as np

from .._util.arrays import Bools, Floats
from .._util.linalg import elimination_width
from ..mdp.graph import Moves, Numbers, group_sums, moves_of
from ..mdp.layouts import entry_rows
from ..mdp.model import MDP
from .stopped_chain import DecimalStoppedChain, FloatStoppedChain, StoppedChain

TARGET_ERROR = 1e-9
"""An answer with a larger relative error is computed again in decimals, within the budget `QUICK_BUDGET`."""
MAX_ERROR = 1e-6
"""An answer with a larger relative error is computed again within the budget `SLOW_BUDGET`, or is refused."""
QUICK_BUDGET = 2e6
"""The budget for improving an answer that is acceptable already."""
SLOW_BUDGET = 1e8
"""The budget for an answer that would otherwise be refused."""

_WORK_PER_MOVE = 30
"""The work for each move in a round of policy iteration, apart from elimination."""
_WORK_PER_CONVERSION = 3
"""The work of turning one float into a decimal."""
_SHORT_DIGITS = 200
"""A multiplication with d digits costs 1 + (d / _SHORT_DIGITS)² units."""


class FloatArithmetic:
    """Arithmetic in float64.

    Attributes:
        rounding: The relative error of one operation.
        tie_tolerance: Two values are tied if they differ by less than this share of their terms' size.
    """

    rounding = 2.0**-52
    tie_tolerance = 1e-13

    def convert(self, values: Floats) -> Numbers:
        """Return floats as numbers of this arithmetic."""
        return values

    def model_moves(self, mdp: MDP) -> Moves:
        """Return a model's moves, with probabilities in this arithmetic."""
        return moves_of(mdp)

    def stopped_chain(self, moves: Moves, stops: Bools, width: int | None = None) -> StoppedChain:
        """Factorise the chain that makes ``moves`` until it reaches a state of the mask ``stops``.

        ``width`` is the chain's `chain_width`, if the caller knows it or a bound on it.
        """
        return FloatStoppedChain(moves, stops, chain_width(moves) if width is None else width)


class BudgetExceeded(Exception):
    """Decimal arithmetic would take more work than its budget allows."""


class DecimalArithmetic:
    """Arithmetic with many digits, which neither overflows nor underflows. Use it inside its `context`.

    It has the attributes and methods of `FloatArithmetic`. Only half of the digits are trusted, which leaves
    room for a slowly mixing chain to amplify the rounding errors.

    Args:
        digits: How many digits to keep.
        budget: The work after which `BudgetExceeded` is raised. The attribute holds what is left of it.
    """

    def __init__(self, digits: int, budget: float) -> None:
        self._digits = digits
        self.budget = budget

    @property
    def rounding(self) -> Decimal:
        return Decimal(f"1e-{self._digits // 2}")

    @property
    def tie_tolerance(self) -> Decimal:
        return self.rounding

    def double_digits(self) -> None:
        """Keep twice as many digits from the next `context` on."""
        self._digits *= 2

    def context(self) -> AbstractContextManager[decimal.Context]:
        """Return the context in which decimals have these digits, and give NaN or infinity as floats do."""
        context = decimal.Context(
            self._digits, decimal.ROUND_HALF_EVEN, decimal.MIN_EMIN, decimal.MAX_EMAX, traps=[]
        )
        return decimal.localcontext(context)

    def convert(self, values: Floats) -> Numbers:
        self._spend(_WORK_PER_CONVERSION * values.size)
        to_decimal = np.frompyfunc(decimal.getcontext().create_decimal_from_float, 1, 1)
        return np.asarray(to_decimal(values))

    def model_moves(self, mdp: MDP) -> Moves:
        """Return a model's moves, from rows that are normalised to sum to 1 in all of these digits."""
        self._check_affordable(_WORK_PER_MOVE * mdp.transitions.nnz)
        moves = moves_of(mdp)
        row_sums = group_sums(
            entry_rows(mdp.transitions), self.convert(mdp.transitions.data), mdp.available.size
        )
        return moves._replace(probability=self.convert(moves.probability) / row_sums[moves.pair])

    def stopped_chain(self, moves: Moves, stops: Bools, width: int | None = None) -> StoppedChain:
        if width is None:
            width = chain_width(moves)
        self._check_affordable(width**3 / 3)  # This is the elimination of the largest dense block.
        self._spend(_WORK_PER_MOVE * len(moves.pair) * moves.n_actions)
        return DecimalStoppedChain(moves, stops, self._spend)

    def _check_affordable(self, multiplications: float) -> float:
        """Return the work of some multiplications at this length, or raise if it exceeds the budget."""
        work = multiplications * (1 + (self._digits / _SHORT_DIGITS) ** 2)
        if work > self.budget:
            raise BudgetExceeded
        return work

    def _spend(self, multiplications: float) -> None:
        self.budget -= self._check_affordable(multiplications)


Arithmetic: TypeAlias = FloatArithmetic | DecimalArithmetic
Scalar: TypeAlias = float | Decimal
"""One number of either arithmetic."""


def chain_width(moves: Moves) -> int:
    """Estimate the size of the largest dense block that elimination fills on the graph of some moves."""
    return elimination_width(moves.source, moves.target, moves.n_states)


def initial_digits(moves: Moves) -> int:
    """Return how many digits to try first.

    The rarest path takes the least likely move of every state. A small model gets four times the digits of
    that path's probability, on top of 80. A large model gets fewer, because each digit costs it more.
    """
    least_likely = np.ones(moves.n_states)
    np.minimum.at(least_likely, moves.source, moves.probability)
    rarest_path_digits = -np.log10(least_likely).sum()
    return int(80 + min(4 * rarest_path_digits, 10_000 / np.sqrt(1 + len(moves.pair))))


def max_relative_error(errors: Numbers, sizes: Numbers | Scalar) -> float:
    """Return the greatest ``|errors / sizes|``, where 0/0 is 0 and anything else undefined is infinite."""
    ratios = (errors / np.where(errors == 0, 1, np.asarray(sizes))).astype(np.float64)
    return float(np.inf if np.isnan(ratios).any() else np.abs(ratios).max(initial=0))
