"""Whether a point refutes a claim: the user's own function is redone there in high precision."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arithmetic.high_precision.arrays import to_mp_array
from ..arithmetic.high_precision.evaluator import HighPrecisionEvaluator
from ..arithmetic.high_precision.scalars import (
    ROUNDING_TOLERANCE,
    HighPrecisionError,
    MPReal,
    to_exact,
    to_real,
)
from ..claims.parameters import caller
from ..claims.sides import links
from ..core.inputs import Array
from .proof_report import Ranges


class Confirmer:
    """A constant or an end of the range that was rounded, such as √2, stands for every number near it.

    Attributes:
        step: The step that the last call of `excess` could not redo, or None.
    """

    def __init__(
        self, claim: Callable[..., Any], conditions: Sequence[Callable[..., Any]], over: Ranges, slack: float
    ) -> None:
        self._claim = claim
        self._conditions = conditions
        self._over = over
        self._slack = slack
        self._lifter = HighPrecisionEvaluator()
        self.step: str | None = None

    def excess(self, point: Array) -> float | None:
        """lhs − rhs if it surely exceeds the slack, and the side conditions hold. It may underflow to 0."""
        self.step = None
        try:
            return self._lifter.run(lambda: self._excess(point))
        except HighPrecisionError as error:
            self.step = str(error)
            return None

    def _excess(self, point: Array) -> float | None:
        if not all(np.all(self._call(condition, point)) for condition in self._conditions):
            return None
        gaps = [
            np.asarray(to_mp_array(lhs) - to_mp_array(rhs))
            for lhs, rhs in links(self._call(self._claim, point))
        ]
        slack = to_exact(self._slack)
        entries = [to_real(gap) for gap in np.concatenate(gaps, axis=None)]
        failures = [gap for gap in entries if not gap.is_nan and slack.is_below(gap, or_equal=False)]
        if not failures:
            # Where the digits do not decide, `>` raises, and the lifter tries again with more.
            failures = [gap for gap in entries if not gap.is_nan and gap > slack]
        return max((gap.estimate() for gap in failures), default=None)

    def _call(self, function: Callable[..., Any], point: Array) -> Any:
        values = {name: self._value(name, x) for name, x in zip(self._over, point.tolist(), strict=True)}
        return caller(function, list(self._over), "claim")(self._lifter.lift(function), values)

    def _value(self, name: str, x: float) -> MPReal:
        is_given = any(math.isclose(x, given, rel_tol=ROUNDING_TOLERANCE) for given in self._over[name])
        return to_real(x) if is_given else to_exact(x)
