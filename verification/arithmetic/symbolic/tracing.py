"""Tracing a claim: running it on symbols along every path, and merging the results into expressions.

The paths form a binary tree, which is explored depth first. A run cannot be resumed after a fork, so each
path starts again from the top of the function with a longer plan. The results of the two sides of a fork are
joined by a "where" expression.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

import ucrlopt as uo

from ..intervals import IntervalArray
from . import expressions as ex
from .allow_list import SymbolicRebinder
from .enclosures import IntervalEvaluator
from .expressions import ONE, ZERO, Expression
from .operations import TracedNumber
from .paths import BranchDecision, ExecutionPath, Fork, ProofObligation, TracingError, current_path
from .symbols import Symbol, float_entries, has_symbol

_Result = TypeVar("_Result")

_MOST_RUNS = 4096
_MOST_DECISIONS = 128  # On one path.


class TracedInequality(NamedTuple):
    """The inequality lhs ≤ rhs."""

    lhs: Expression
    rhs: Expression


class ClaimTrace(NamedTuple):
    """A claim and its side conditions as expressions. They mean the same only if the obligations hold."""

    inequalities: list[TracedInequality]  # One for each link of a chain, and each entry of an array.
    condition: Expression  # 1 where all the side conditions hold, and 0 elsewhere.
    obligations: list[ProofObligation]


class SymbolicTracer:
    """Traces functions of real variables.

    Args:
        domain: (n_variables,) the range of each variable. A trace is valid only within it. An end may be
            infinite, but the variables themselves are finite.
        deadline: The value of ``time.monotonic()`` after which tracing raises a `TracingError`.

    Attributes:
        variables: A symbol for each variable, to pass to the functions.

    Examples:
        >>> tracer = SymbolicTracer(IntervalArray(np.zeros(2), np.ones(2)))
        >>> claim = tracer.substitute(lambda p, q: (p if p > q else q, 1))
        >>> trace = tracer.trace(lambda: claim(*tracer.variables))
        >>> trace.inequalities[0].lhs.op
        'max'
    """

    def __init__(self, domain: IntervalArray, deadline: float = math.inf) -> None:
        self._deadline = deadline
        self._on_domain = IntervalEvaluator(domain)
        self._library_results: dict[Hashable, list[Expression]] = {}
        self._rebinder = SymbolicRebinder()
        self.variables = [Symbol(TracedNumber(ex.variable(i)), "float") for i in range(len(domain.low))]

    def substitute(self, function: Callable[..., _Result]) -> Callable[..., _Result]:
        """Return the copy of a user's function that can be called on symbols."""
        return self._rebinder.substitute(function)

    def trace(
        self, claim: Callable[[], object], conditions: Sequence[Callable[[], object]] = ()
    ) -> ClaimTrace:
        """Trace a claim and its side conditions, each given as a call of a rebound copy on the `variables`.

        Raises:
            TracingError: If one of them does something that cannot be traced.
            InputError: If the claim does not return the sides of an inequality.
        """
        sides, claim_obligations = self._trace_all_paths(lambda: _read_sides(claim()))

        def indicator() -> list[Expression]:
            return [ONE if all(_read_truth(condition()) for condition in conditions) else ZERO]

        (condition,), condition_obligations = self._trace_all_paths(indicator)
        # The claim is called only where the side conditions hold, but they are called everywhere.
        obligations = [obligation._replace(side_condition=condition) for obligation in claim_obligations]
        obligations += condition_obligations
        inequalities = list(map(TracedInequality, sides[::2], sides[1::2]))
        return ClaimTrace(inequalities=inequalities, condition=condition, obligations=obligations)

    def _trace_all_paths(
        self, run: Callable[[], list[Expression]]
    ) -> tuple[list[Expression], list[ProofObligation]]:
        """Return the expressions that ``run`` returns, merged over its paths, and the paths' obligations."""
        run_counter = itertools.count()
        obligations: dict[ProofObligation, None] = {}  # An ordered set, since paths share their beginnings.
        errors: list[str] = []

        def explore(plan: tuple[BranchDecision, ...]) -> list[Expression] | None:
            """Return the merged results of the paths that begin with the plan, or None if all raise."""
            if next(run_counter) > _MOST_RUNS or len(plan) > _MOST_DECISIONS:
                raise TracingError("it has too many branches")
            path = ExecutionPath(plan, self._on_domain, self._library_results, self._deadline)
            token = current_path.set(path)
            try:
                with np.errstate(all="ignore"):
                    return run()
            except Fork as fork:
                test, margin = fork.test, fork.margin
            except _NotAnInequalityError:
                raise
            except Exception as error:
                # An obligation that holds nowhere can only be met by proving that no point takes this path.
                errors.append(f"{type(error).__name__}: {error}")
                path.require_nonnegative(
                    ex.constant(np.nan), f"when evaluated symbolically, the claim may raise {errors[-1]}"
                )
                return None
            finally:
                current_path.reset(token)
                obligations.update(dict.fromkeys(path.obligations))
                self._rebinder.check_unchanged()

            if_passed = explore((*plan, BranchDecision(test, margin, passed=True)))
            if_failed = explore((*plan, BranchDecision(test, margin, passed=False)))
            if if_passed is None:
                return if_failed
            if if_failed is None:
                return if_passed
            if len(if_passed) != len(if_failed):
                raise TracingError("its branches return different numbers of terms")
            return [ex.where(test, margin, a, b) for a, b in zip(if_passed, if_failed, strict=True)]

        merged = explore(())
        if merged is None:
            raise TracingError(f"a call with symbolic arguments raises {errors[0]}")
        return merged, list(obligations)


class _NotAnInequalityError(uo.InputError):
    """The claim returns no inequality. Unlike an error that the claim raises, this reaches the user."""


def _read_sides(result: object) -> list[Expression]:
    """Return lhs, rhs, lhs, rhs, … for a chain of numbers, or of arrays that are compared entry by entry."""
    chain: Sequence[object] = ()
    if isinstance(result, tuple | list):
        chain = result
    elif isinstance(result, np.ndarray | Symbol) and float_entries(result).ndim:
        chain = list(result)
    if len(chain) < 2:
        raise _NotAnInequalityError("a claim must return two numbers (lhs, rhs), to mean lhs <= rhs")
    terms = np.broadcast_arrays(*map(float_entries, chain))
    if not terms[0].size:
        raise TracingError("it returns empty arrays")
    sides = []
    for lower, upper in itertools.pairwise(terms):
        for lhs, rhs in zip(lower.flat, upper.flat, strict=True):
            sides += [lhs.checked_expression(), rhs.checked_expression()]
    return sides


def _read_truth(result: object) -> bool:
    """Return whether every entry of a side condition's result is true on the current path."""
    if has_symbol(result):
        result = Symbol(float_entries(result), "array") != 0
    return bool(np.asarray(result).all())
