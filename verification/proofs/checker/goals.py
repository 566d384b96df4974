"""Goals: the statements that a proof is made of."""

import dataclasses
from collections.abc import Mapping
from typing import TypeAlias

from ...arithmetic.symbolic.expressions import Expression
from .formulas import ONE, Formula
from .regions import Region
from .signs import NONNEGATIVE, POSITIVE, Signs
from .translation import Translator


@dataclasses.dataclass(frozen=True)
class ExpressionGoal:
    """lhs ≤ rhs, and both are defined, at each point of ``domain`` where the indicator ``condition`` is 1.

    The fields ``whole`` and ``names`` are as for a `Translator`.
    """

    domain: Region
    condition: Expression
    lhs: Expression
    rhs: Expression
    whole: Region
    names: Mapping[Expression, Formula]

    def translator(self) -> Translator:
        return Translator(self.domain, self.whole, self.names)

    def translated(self) -> Translator:
        """Return a translator that has found the values of both sides."""
        translator = self.translator()
        translator.value(self.lhs)
        translator.value(self.rhs)
        return translator


@dataclasses.dataclass(frozen=True)
class FormulaGoal:
    """``formula`` ≥ 0, or > 0 if ``strict``, at each point of ``domain``. Build one with `on`.

    Invariant: the formula is defined on the whole domain.
    """

    domain: Region
    formula: Formula
    strict: bool

    @classmethod
    def on(cls, domain: Region, formula: Formula, strict: bool = False) -> "FormulaGoal":
        """Return the goal, after verifying that the formula is defined."""
        return cls(domain, ONE if domain.is_empty else domain.simplify(formula), strict)

    @property
    def wanted(self) -> Signs:
        return POSITIVE if self.strict else NONNEGATIVE

    @property
    def is_evident(self) -> bool:
        return self.domain.signs(self.formula) <= self.wanted


Goal: TypeAlias = ExpressionGoal | FormulaGoal
