"""Writing the statement of a claim, and its whole proof."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from fractions import Fraction

from ...arithmetic.symbolic import expressions as ex
from ...arithmetic.symbolic.expressions import Expression
from ..checker.goals import CheckedProof
from ..checker.statement import ClaimGoal, ExactRange, Statement
from . import notation as nt
from .expression_printer import ExpressionPrinter
from .formula_printer import FormulaPrinter
from .narrative import Narrative
from .notation import Maths, Text, say

_MOST_OPERATIONS_SHOWN = 400
_MOST_VALUES_SHOWN = 12


def write_outline(variables: Mapping[str, ExactRange], is_conditional: bool, slack: Fraction) -> Text:
    """Return the claim as a sentence that only names the sides, for a claim whose formulas cannot be shown."""
    condition = say(" that meet the side condition" if is_conditional else "")
    rhs = nt.total([(1, nt.RHS), (1, nt.number(slack))]) if slack else nt.RHS
    return say("For all {}{}, we have {}.", _write_ranges(variables), condition, nt.relation(nt.LHS, "≤", rhs))


def write_statement(statement: Statement) -> Text | None:
    """Return the claim as a sentence, with its ranges and its side condition, or None if that is too long."""
    if statement.condition is ex.ZERO or not _is_short([statement.condition, *itertools.chain(*statement.inequalities)]):
        return None
    write = ExpressionPrinter(statement.ranges, statement.names)
    ranges = _write_ranges(statement.variables)
    condition = say("") if statement.condition is ex.ONE else say(" such that {}", write.condition(statement.condition))
    chains: list[list[Expression]] = []
    for lhs, rhs in statement.inequalities:
        if chains and chains[-1][-1] is lhs:
            chains[-1].append(rhs)
        else:
            chains.append([lhs, rhs])
    *first, last = (nt.relation(*[part for x in chain for part in ("≤", write(x))][1:]) for chain in chains)
    others = say("{} and ", nt.listed(first)) if first else say("")
    return say("For all {}{}, we have {}{}", ranges, condition, others, nt.ending(last, shortest_displayed=0))


def _write_ranges(variables: Mapping[str, ExactRange]) -> Text:
    return nt.listed([_write_range(name, given) for name, given in variables.items()])


def _write_range(name: str, given: ExactRange) -> Text:
    x = nt.symbol(name)
    low, high = (None if end is None else nt.number(end) for end in (given.low, given.high))
    if given.values is not None:
        shown = [nt.number(value) for value in given.values]
        if len(shown) > _MOST_VALUES_SHOWN:
            return say(f"the {len(shown)} listed values of {{}}", x)
        members = Maths(", ".join(m.plain for m in shown), ", ".join(m.latex for m in shown))
        return say("{}", Maths(f"{x.plain} ∈ {{{members.plain}}}", rf"{x.latex} \in \{{{members.latex}\}}"))
    if low and high:
        bounds = nt.relation(low, "≤", x, "≤", high)
    else:
        bounds = nt.relation(x, "≥", low) if low else nt.relation(x, "≤", high) if high else x
    return say("integers {}" if given.is_integer else "{}" if low or high else "real {}", bounds)


def _is_short(expressions: Sequence[Expression]) -> bool:
    """Return whether some expressions can be written out. A shared part counts each time that it occurs."""

    @functools.cache
    def operations(x: Expression) -> int:
        return 1 + sum(map(operations, x.children))

    return sum(map(operations, expressions)) <= _MOST_OPERATIONS_SHOWN


def write_proof(statement: Statement, proofs: Sequence[tuple[ClaimGoal, CheckedProof]]) -> list[Text]:
    """Return the steps that prove the inequalities. The proof obligations are about Python, and are left out."""
    narrative = Narrative(frozenset(statement.variables))
    for goal, proof in proofs:
        if goal.link is not None:
            narrative.add(_opening(statement, goal), proof)
    return narrative.steps


def _opening(statement: Statement, goal: ClaimGoal) -> Text:
    sentences = []
    if len(statement.inequalities) > 1 and goal.link is not None:
        sentences.append(say(f"Consider inequality {goal.link + 1}."))
    if goal.case:
        sentences.append(say("Let {}.", nt.listed(FormulaPrinter(statement.ranges).comparisons(goal.case))))
    return nt.joined(sentences)
