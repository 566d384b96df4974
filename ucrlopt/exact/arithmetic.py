"""The two kinds of number that the exact solvers work in: float64, and decimals of any length."""

import decimal
from contextlib import AbstractContextManager
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from .._util.arrays import Bools, Floats
from ..mdp.graph import Moves, Numbers, group_sums, moves_of
from ..mdp.layouts import entry_rows
from ..mdp.model import MDP
from .elimination import Elimination
from .linear import FloatSystem, System, cut_width

WANTED = 1e-9
"""An answer with a larger relative error is worked out again in decimals, if that is quick."""
NEEDED = 1e-6
"""An answer with a larger relative error is worked out again even if that is slow, or else refused."""
QUICK = 2e6
SLOW = 1e8
"""What those two may cost, in multiplications of short decimals. Millions take a second."""

_PER_MOVE = 30
"""The multiplications for each move in a round of policy iteration, besides elimination."""


class Float64:
    """Fast arithmetic.

    Attributes:
        rounding: The relative error of one operation.
        noise: Values that differ by less than this share of their size are tied.
    """

    rounding: Any = 2.0**-52
    noise: Any = 1e-13

    def array(self, values: Floats) -> Numbers:
        return values

    def moves(self, mdp: MDP) -> Moves:
        return moves_of(mdp)

    def system(self, moves: Moves, stops: Bools, width: int | None = None) -> System:
        return FloatSystem(moves, stops, cut_width(moves) if width is None else width)


class TooCostly(Exception):
    """Decimals would take more work than was allowed."""


class Decimals:
    """Arithmetic with many digits, which neither overflows nor underflows. Use it inside `context`.

    Half of the digits are taken to be noise, which leaves room for what a slow chain makes of rounding.

    Args:
        digits: How many digits to keep. `sharpen` doubles them.
        allowance: The work after which `TooCostly` is raised.
    """

    def __init__(self, digits: int, allowance: float) -> None:
        self._digits = digits
        self.allowance = allowance

    @property
    def noise(self) -> Any:
        return Decimal(f"1e-{self._digits // 2}")

    rounding = noise

    def sharpen(self) -> None:
        self._digits *= 2

    def context(self) -> AbstractContextManager[Any]:
        context = decimal.Context(
            self._digits, decimal.ROUND_HALF_EVEN, decimal.MIN_EMIN, decimal.MAX_EMAX, traps=[]
        )
        return decimal.localcontext(context)

    def array(self, values: Floats) -> Numbers:
        self._spend(3 * values.size)
        return np.asarray(np.frompyfunc(decimal.getcontext().create_decimal_from_float, 1, 1)(values))

    def moves(self, mdp: MDP) -> Moves:
        """The model's moves, from rows that sum to 1 in all of these digits."""
        self._foresee(_PER_MOVE * mdp.transitions.nnz)
        moves = moves_of(mdp)
        sums = group_sums(entry_rows(mdp.transitions), self.array(mdp.transitions.data), mdp.available.size)
        return moves._replace(probability=self.array(moves.probability) / sums[moves.pair])

    def system(self, moves: Moves, stops: Bools, width: int | None = None) -> System:
        self._foresee((cut_width(moves) if width is None else width) ** 3 / 3)
        self._spend(_PER_MOVE * len(moves.pair) * moves.n_actions)
        return Elimination(moves, stops, self._spend)

    def _foresee(self, multiplications: float) -> float:
        work = multiplications * (1 + (self._digits / 200) ** 2)
        if work > self.allowance:
            raise TooCostly
        return work

    def _spend(self, multiplications: float) -> None:
        self.allowance -= self._foresee(multiplications)


Arithmetic: TypeAlias = Float64 | Decimals


def first_digits(moves: Moves) -> int:
    """Digits enough for the rarest path that a small model can have, and fewer for a large one."""
    rarest = np.ones(moves.n_states)
    np.minimum.at(rarest, moves.source, moves.probability)
    depth = -np.log10(rarest).sum()
    return int(80 + min(4 * depth, 10_000 / np.sqrt(1 + len(moves.pair))))


def worst_ratio(errors: Numbers, sizes: Any) -> float:
    """The largest ``errors / sizes``, where 0/0 is 0 and anything undefined is infinite."""
    ratios = (errors / np.where(errors == 0, 1, sizes)).astype(np.float64)
    return float(np.inf if np.isnan(ratios).any() else np.abs(ratios).max(initial=0))
