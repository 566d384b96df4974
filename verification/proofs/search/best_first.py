"""Best-first search for a proof, in the graph of goals and of the steps that reduce them.

A goal is proved if, for one of its steps, every premise is proved, so the graph is an AND/OR graph. Each goal
has an estimate of the cost of proving it. Each round of the search follows the steps of least estimate down
from the top, proposes more steps at the goal that it reaches, and revises the estimates on the way back.
"""

import dataclasses
import math
import time
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from ..checker.formulas import ONE, Formula, StepError
from ..checker.functions import UnknownSignError
from ..checker.goals import ExpressionGoal, FormulaGoal, Goal
from ..checker.replay import Proof
from ..checker.rules import Evident, IncreasingFunction, Lemma, Step, Substitution, Sum, Tangent
from . import algebra, calculus, cases
from .proposals import Proposal, Subject, size, undecided_part
from .sampling import sample

_COST_OF_EXPRESSIONS = 3.0
_DEEPEST = 60

_Proposer = Callable[[Subject], Iterable[Proposal]]
_STAGES: tuple[tuple[float, tuple[_Proposer, ...]], ...] = (
    (
        0,
        (
            cases.by_factors,
            cases.if_empty,
            calculus.by_derivatives,
            algebra.with_fewer_variables,
            algebra.by_powers,
        ),
    ),
    (1, (algebra.by_increasing_functions, algebra.by_hypotheses, algebra.by_log_bounds)),
    (2, (calculus.by_derivatives_of_quotients, algebra.with_new_variables, cases.for_unknown_signs)),
    (2.5, (cases.by_splitting, cases.by_contradiction)),
    (3, (calculus.by_intervals,)),
)
"""Steps are proposed in stages. Each stage waits until the goal's estimate has risen by its number."""


class _Option(NamedTuple):
    """A proposal whose step the checker has accepted."""

    proposal: Proposal
    premises: tuple["_Node", ...]

    @property
    def estimate(self) -> float:
        return self.proposal.cost + sum(premise.estimate for premise in self.premises)

    @property
    def total_cost(self) -> float:
        return self.proposal.cost + sum(premise.total_cost for premise in self.premises)


@dataclasses.dataclass(eq=False)
class _Node:
    """A goal. Goals that differ by a factor of evident sign share one node."""

    goal: Goal
    subject: Subject | None  # It is None unless steps are to be proposed for a formula.
    first_estimate: float
    estimate: float = 0.0  # It is 0 once the goal is proved, and infinite once there is no hope of that.
    options: list[_Option] = dataclasses.field(default_factory=list)
    stages_done: int = 0
    solution: _Option | None = None
    total_cost: float = math.inf  # That of the solution.

    @property
    def estimate_of_next_stage(self) -> float:
        if self.subject is None:
            return math.inf if self.stages_done else self.first_estimate
        return (
            self.first_estimate + _STAGES[self.stages_done][0]
            if self.stages_done < len(_STAGES)
            else math.inf
        )

    def revise(self, path: "set[_Node]") -> _Option | None:
        """Revise the estimate, and return the best option, or None if it is best to propose more."""
        solved = [option for option in self.options if all(node.solution for node in option.premises)]
        if solved and not self.solution:
            self.solution = min(solved, key=lambda option: option.total_cost)
            self.total_cost = self.solution.total_cost
        if self.solution:
            self.estimate = 0.0
            return self.solution
        acyclic = [option for option in self.options if path.isdisjoint(option.premises)]
        best = min(acyclic, key=lambda option: option.estimate, default=None)
        self.estimate = min(self.estimate_of_next_stage, best.estimate if best else math.inf)
        return best if best and best.estimate < self.estimate_of_next_stage else None


class Search:
    """A search for proofs of the goals of one claim. It can be stopped and resumed.

    Args:
        taken_names: The names that a new variable must not have.

    Attributes:
        steps_tried: How many steps have been proposed so far, plus the number of rounds.
    """

    def __init__(self, taken_names: frozenset[str]) -> None:
        self.steps_tried = 0
        self._taken_names = taken_names
        self._nodes: dict[Hashable, _Node] = {}
        self._deadline = math.inf

    def run(self, goal: ExpressionGoal, deadline: float, most_steps: float = math.inf) -> bool:
        """Search until the goal is proved, there is no step left to try, or a limit is reached.

        Args:
            goal: The goal.
            deadline: The last value of ``time.monotonic()`` at which a step is tried.
            most_steps: About how many steps may be tried in this call.

        Returns:
            Whether the goal is proved.
        """
        self._deadline = deadline
        return self._solve(self._node_of(goal), most_steps)

    def is_hopeless(self, goal: ExpressionGoal) -> bool:
        """Return whether there is no step left to try."""
        return self._node_of(goal).estimate == math.inf

    def _solve(self, node: _Node, most_steps: float) -> bool:
        last_step = self.steps_tried + most_steps
        while 0 < node.estimate < math.inf and self.steps_tried < last_step and not self._is_late():
            self.steps_tried += 1  # A round that only revises estimates counts too.
            self._advance(node, set())
        return node.solution is not None

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _advance(self, node: _Node, path: set[_Node]) -> None:
        """Make one round of the search below a node. ``path`` has the nodes above it."""
        path = path | {node}
        best = node.revise(path)
        if len(path) > _DEEPEST and not node.solution:
            node.estimate = math.inf
            return
        if best is None and node.estimate < math.inf:
            self._propose(node)
        elif best is not None and not node.solution:
            self._advance(max(best.premises, key=lambda premise: premise.estimate), path)
        node.revise(path)

    def _propose(self, node: _Node) -> None:
        """Add the options of the next stage."""
        if isinstance(node.goal, ExpressionGoal):
            proposals = cases.for_expressions(node.goal, self._taken_names)
            node.options += filter(None, (self._try(node, proposal) for proposal in proposals))
        elif node.subject is not None:
            for proposer in _STAGES[node.stages_done][1]:
                try:
                    for proposal in proposer(node.subject):
                        if self._is_late():
                            return  # The stage is proposed again if the search is resumed.
                        node.options += filter(None, [self._try(node, proposal)])
                except StepError:  # A formula grew too large.
                    continue
        node.stages_done += 1

    def _try(self, node: _Node, proposal: Proposal) -> _Option | None:
        """Return the option for a proposal, or None if its step is refused or a premise seems false."""
        self.steps_tried += 1
        try:
            premises = proposal.step.premises(_goal_of(proposal, node.goal))
            nodes = []
            for premise in premises:
                nodes.append(self._node_of(premise))
                is_optional = isinstance(node.goal, FormulaGoal) or isinstance(proposal.step, Lemma)
                if nodes[-1].estimate == math.inf and is_optional:
                    return None
        except UnknownSignError as error:
            if node.subject is not None:
                node.subject.unknown_signs[error.formula] = error.wanted
            return None
        except StepError:
            return None
        return _Option(proposal, tuple(nodes))

    def _node_of(self, goal: Goal) -> _Node:
        if goal.domain.is_empty or (isinstance(goal, FormulaGoal) and goal.is_evident):
            cost = size(goal.formula) / 20 if isinstance(goal, FormulaGoal) else 0
            return _Node(goal, None, 0, solution=_Option(Proposal(Evident(), cost), ()), total_cost=cost)
        if isinstance(goal, FormulaGoal):
            return self._node_of_formula(goal)
        domain = goal.domain
        context = domain.hypotheses, domain.integers, *domain.values.items(), goal.whole.hypotheses
        key = context, goal.condition, goal.lhs, goal.rhs, *goal.names.items()
        return self._nodes.setdefault(key, _Node(goal, None, _COST_OF_EXPRESSIONS, _COST_OF_EXPRESSIONS))

    def _node_of_formula(self, goal: FormulaGoal) -> _Node:
        points = sample(goal.domain, goal.formula.variables)
        may_hold = points.may_be_positive if goal.strict else points.may_be_nonnegative
        formula = undecided_part(goal)
        if not may_hold(formula):  # It may fail only where a factor that was divided out is 0.
            formula = undecided_part(dataclasses.replace(goal, strict=True))
        if not may_hold(formula) or (points.size and not formula.variables):
            return _Node(goal, None, math.inf, math.inf, stages_done=1)
        key = goal.domain.hypotheses, goal.domain.integers, formula, goal.strict
        subject = Subject(goal, formula, points, self._taken_names)
        return self._nodes.setdefault(key, _Node(goal, subject, size(formula), size(formula)))

    # From the graph to a proof.

    def proof(self, goal: Goal) -> Proof | None:
        """Return the proof of a goal, or else its cases with the proofs of those that have one."""
        node = self._node_of(goal)
        option = node.solution
        if option is None and isinstance(goal, ExpressionGoal) and node.options:
            option = node.options[-1]  # This one does not depend on a lemma or on continuity.
        if option is None:
            return None
        step = option.proposal.step
        if isinstance(goal, FormulaGoal) and option.proposal.formula is not None:
            factor = goal.formula / option.proposal.formula
            step = _scaled(step, factor) or Sum(((factor, option.proposal.formula),))
            if isinstance(step, Sum) and not isinstance(option.proposal.step, Sum):
                (premise,) = step.premises(goal)
                return Proof(step, (self._proof_from(option.proposal.step, premise),))
        return self._proof_from(step, goal)

    def _proof_from(self, step: Step, goal: Goal) -> Proof:
        return Proof(step, tuple(map(self.proof, step.premises(goal))))

    def try_other_cases(self, goal: Goal, deadline: float, most_steps: float) -> None:
        """Spend a few steps on each case of an unproved goal, so that a report can say which hold."""
        self._deadline = deadline
        node = self._node_of(goal)
        if not self._solve(node, most_steps) and isinstance(goal, ExpressionGoal) and node.options:
            for premise in node.options[-1].premises:
                self.try_other_cases(premise.goal, deadline, most_steps)


def _goal_of(proposal: Proposal, goal: Goal) -> Goal:
    """Return the goal to which the step of a proposal applies."""
    if isinstance(goal, FormulaGoal) and proposal.formula is not None:
        goal.domain.require(goal.domain.simplify(goal.formula / proposal.formula), goal.wanted)
        return FormulaGoal.on(goal.domain, proposal.formula, goal.strict)
    return goal


def _scaled(step: Step, factor: Formula) -> Step | None:
    """Return the step for factor × g that does what this step does for g, or None if there is none."""
    if isinstance(step, Sum | Tangent) and (isinstance(step, Sum) or factor.rational):
        return dataclasses.replace(step, terms=tuple((factor * m, h) for m, h in step.terms))
    if factor == ONE:
        return step
    if factor.rational is None or isinstance(step, Substitution):
        return None
    if isinstance(step, IncreasingFunction):
        return None if step.function == "exp" else dataclasses.replace(step, larger=factor * step.larger)
    return step
