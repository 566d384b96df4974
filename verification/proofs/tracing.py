"""A user's function as formulas: it is run on symbols, once down each of its branches."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo

from ..claims.parameters import caller
from . import nodes as n
from .allowed import SymbolicCopier
from .branches import Branch, CannotFollowError, Decision, ForkError, Requirement, current_branch
from .enclosures import Enclosures
from .intervals import Interval
from .nodes import ONE, ZERO, Node
from .symbols import Symbol, has_symbol, values_of
from .values import Value

_MOST_RUNS = 4096
_MOST_DECISIONS = 128


class Trace(NamedTuple):
    """A claim and its side conditions, as formulas."""

    inequalities: list[tuple[Node, Node]]  # Each lhs ≤ rhs.
    condition: Node  # 1 where all the side conditions hold, and else 0.
    requirements: list[tuple[Requirement, Node]]  # Each with the condition under which it must be met.


class Tracer:
    """Traces functions of the named variables on their ``whole`` range."""

    def __init__(self, names: Sequence[str], whole: Interval) -> None:
        self._names = names
        self._over = Enclosures(whole)
        self._copier = SymbolicCopier()

    def trace(self, claim: Callable[..., Any], conditions: Sequence[Callable[..., Any]]) -> Trace:
        on_symbols = self._on_symbols(claim)
        sides, of_claim = self._every_branch(lambda: _sides(on_symbols()))
        tests = [self._on_symbols(condition) for condition in conditions]
        (condition,), of_condition = self._every_branch(
            lambda: [ONE if all(_holds(test()) for test in tests) else ZERO]
        )
        requirements = [(requirement, requirement.condition(condition)) for requirement in of_claim]
        requirements += [(requirement, requirement.condition(ONE)) for requirement in of_condition]
        return Trace(list(zip(sides[::2], sides[1::2], strict=True)), condition, requirements)

    def _on_symbols(self, function: Callable[..., Any]) -> Callable[[], object]:
        call = caller(function, self._names, "claim")
        copy = self._copier.lift(function)
        variables = {
            name: Symbol(Value(n.node("variable", data=index)), "float")
            for index, name in enumerate(self._names)
        }
        return lambda: call(copy, variables)

    def _every_branch(self, run: Callable[[], list[Node]]) -> tuple[list[Node], list[Requirement]]:
        """The formulas that ``run`` returns, merged over its branches, and what they require."""
        runs = itertools.count()
        requirements: dict[Requirement, None] = {}
        errors: list[str] = []

        def follow(planned: tuple[Decision, ...]) -> list[Node] | None:
            """None if it raises on every branch that starts so."""
            if next(runs) > _MOST_RUNS or len(planned) > _MOST_DECISIONS:
                raise CannotFollowError("it has too many branches")
            branch = Branch(planned, self._over)
            token = current_branch.set(branch)
            try:
                return run()
            except ForkError as fork:
                test, margin = fork.args
            except _ResultError:
                raise
            except Exception as error:
                errors.append(f"{type(error).__name__}: {error}")
                branch.require(n.constant(np.nan), f"on symbols it may raise there, with {errors[-1]}")
                return None
            finally:
                current_branch.reset(token)
                requirements.update(dict.fromkeys(branch.requirements))
                self._copier.check_unchanged()
            passed, failed = (follow((*planned, Decision(test, margin, way))) for way in (True, False))
            if passed is None or failed is None:
                return failed if passed is None else passed
            if len(passed) != len(failed):
                raise CannotFollowError("its branches return different numbers of sides")
            return [n.where(test, margin, a, b) for a, b in zip(passed, failed, strict=True)]

        if (formulas := follow(())) is None:
            raise CannotFollowError(f"on symbols it raises {errors[0]}")
        return formulas, list(requirements)


class _ResultError(uo.InputError):
    """The claim returns no inequality."""


def _sides(result: Any) -> list[Node]:
    """lhs, rhs, lhs, rhs, … for a chain of numbers, or of arrays that are compared entry by entry."""
    is_array = isinstance(result, np.ndarray | Symbol) and values_of(result).ndim
    if not (is_array or isinstance(result, tuple | list)) or len(result) < 2:
        raise _ResultError("a claim must return two numbers (lhs, rhs), to mean lhs <= rhs")
    terms = np.broadcast_arrays(*map(values_of, result))
    if not terms[0].size:
        raise CannotFollowError("it returns empty arrays")
    pairs = (pair for a, b in itertools.pairwise(terms) for pair in zip(a.flat, b.flat, strict=True))
    return [side.as_result() for pair in pairs for side in pair]


def _holds(result: Any) -> bool:
    if has_symbol(result):
        result = Symbol(values_of(result), "array") != 0
    return bool(np.all(result))
