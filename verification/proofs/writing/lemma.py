"""Writing the statement of a claim, and its whole proof."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from fractions import Fraction

from ...arithmetic.symbolic import expressions as ex
from ...arithmetic.symbolic.expressions import Expression
from ..checker.formulas import TooLargeError
from ..checker.regions import Region
from ..checker.replay import CheckedProof
from ..checker.statement import ClaimGoal, ExactRange, FormalClaim
from . import notation as nt
from .expression_printer import ExpressionPrinter
from .formula_printer import FormulaPrinter
from .narrative import Narrative
from .notation import NOTHING, Maths, Text, say

_MOST_OPERATIONS_SHOWN = 400
_MOST_VALUES_SHOWN = 12


def write_outline(variables: Mapping[str, ExactRange], is_conditional: bool, slack: Fraction) -> Text:
    """Return the claim as a sentence that only names the sides. It serves if they cannot be shown."""
    condition = say(" that meet the side condition" if is_conditional else "")
    rhs = nt.total([(1, nt.RHS), (1, nt.number(slack))]) if slack else nt.RHS
    ranges = _write_ranges(variables, set())
    outline = say("For all {}{}, we have {}.", ranges, condition, nt.relation(nt.LHS, "≤", rhs))
    return outline.for_variables(variables)


def write_statement(statement: FormalClaim) -> Text:
    """Return the claim as a sentence, with its ranges and its side condition, or raise a `TooLargeError`."""
    sides = list(itertools.chain(*statement.inequalities))
    if not _is_short([statement.condition, *sides]):
        raise TooLargeError("the claim is too long to write")
    write = ExpressionPrinter(statement.ranges, statement.names)
    open_ends: set[tuple[str, int]] = set()
    indicator = _without_open_ends(statement.condition, statement, open_ends)
    condition = NOTHING if indicator is ex.ONE else say(" such that {}", write.condition(indicator))
    ranges = _write_ranges(statement.variables, open_ends)

    chains: list[list[Expression]] = []
    for lhs, rhs in statement.inequalities:
        if chains and chains[-1][-1] is lhs:
            chains[-1].append(rhs)
        else:
            chains.append([lhs, rhs])
    *first, last = (nt.relation(*[part for x in chain for part in ("≤", write(x))][1:]) for chain in chains)
    others = say("{} and ", nt.listed(first)) if first else NOTHING
    conclusion = nt.ending(last, shortest_displayed=0)
    return say("For all {}{}, we have {}{}", ranges, condition, others, conclusion).for_variables(
        statement.variables
    )


def _without_open_ends(
    indicator: Expression, statement: FormalClaim, open_ends: set[tuple[str, int]]
) -> Expression:
    """Remove each comparison that only excludes an end of a range, and add that end to ``open_ends``."""
    if indicator.op != "where" or ex.ZERO not in indicator.children[1:]:
        return indicator
    margin, if_passed, if_failed = indicator.children
    must_pass = if_failed is ex.ZERO
    rest = _without_open_ends(if_passed if must_pass else if_failed, statement, open_ends)
    if indicator.test == (">" if must_pass else ">="):
        positive = margin if must_pass else ex.negate(margin)
        for x, (name, given) in zip(statement.names, statement.variables.items(), strict=True):
            for end, side in ((given.low, 1), (given.high, -1)):
                if (
                    end is not None
                    and given.values is None
                    and positive is ex.scale(ex.subtract(x, end), side)
                ):
                    open_ends.add((name, side))
                    return rest
    return ex.raw_where(indicator.test, margin, *((rest, ex.ZERO) if must_pass else (ex.ZERO, rest)))


def _write_ranges(variables: Mapping[str, ExactRange], open_ends: set[tuple[str, int]]) -> Text:
    """Return the ranges. An open end is given as the name, with 1 if it is the lower and −1 if the upper."""
    has_integers = any(given.is_integer for given in variables.values())
    parts = []
    for name, given in variables.items():
        is_said_real = given.values is None and (has_integers or not (given.low or given.high))
        kind = "integers " if given.is_integer else "real " if is_said_real else ""
        bounds = _write_range(name, given, (name, 1) in open_ends, (name, -1) in open_ends)
        parts.append(say(kind + "{}", bounds))
    return nt.listed(parts)


def _write_range(name: str, given: ExactRange, low_is_open: bool, high_is_open: bool) -> Text:
    x, write = nt.symbol(name), ExpressionPrinter(Region(), {})
    if given.values is not None:
        if len(given.values) > _MOST_VALUES_SHOWN:
            return say(f"{len(given.values)} listed values of {{}}", x)
        shown = list(map(write, given.values))
        members = Maths(", ".join(m.plain for m in shown), ", ".join(m.latex for m in shown))
        return say("{}", Maths(f"{x.plain} ∈ {{{members.plain}}}", rf"{x.latex} \in \{{{members.latex}\}}"))
    below: list[Maths | str] = ["<" if high_is_open else "≤", write(given.high)] if given.high else []
    if given.low and given.high:
        bounds = nt.relation(write(given.low), "<" if low_is_open else "≤", x, *below)
    elif given.low:
        bounds = nt.relation(x, ">" if low_is_open else "≥", write(given.low))
    else:
        bounds = nt.relation(x, *below)
    return say("{}", bounds)


def _is_short(expressions: Sequence[Expression]) -> bool:
    """Return whether some expressions can be written out. A shared part counts each time that it occurs."""

    @functools.cache
    def operations(x: Expression) -> int:
        return 1 + sum(map(operations, x.children))

    return sum(map(operations, expressions)) <= _MOST_OPERATIONS_SHOWN


def write_proof(statement: FormalClaim, proofs: Sequence[tuple[ClaimGoal, CheckedProof]]) -> list[Text]:
    """Return the steps that prove the inequalities. The proof obligations, about Python, are left out."""
    narrative = Narrative(frozenset(statement.variables))
    try:
        for goal, proof in proofs:
            if goal.link is not None:
                narrative.add(_opening(statement, goal), proof)
    except TooLargeError:
        return [say("The formulas of the proof are too long to write.")]
    return [step.for_variables(statement.variables) for step in narrative.steps]


def _opening(statement: FormalClaim, goal: ClaimGoal) -> Text:
    sentences = []
    if len(statement.inequalities) > 1 and goal.link is not None:
        sentences.append(say(f"Consider inequality {goal.link + 1}."))
    if goal.case:
        sentences.append(say("Let {}.", nt.listed(FormulaPrinter(statement.ranges).comparisons(goal.case))))
    return nt.joined(sentences)
