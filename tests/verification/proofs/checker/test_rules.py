"""The checker accepts right proofs, and rejects each planted wrong step."""

import dataclasses
import math
import time
from fractions import Fraction

import numpy as np
import pytest

import verification as vf
from tests.verification.proofs.reference import domain_of, formula
from verification.proofs.checker import rules, signs
from verification.proofs.checker.formulas import StepError
from verification.proofs.checker.goals import FormulaGoal
from verification.proofs.checker.limits import Infinity
from verification.proofs.checker.regions import Hypothesis
from verification.proofs.checker.replay import Proof, check
from verification.proofs.checker.statement import FormalClaim
from verification.proofs.scalar_claim import ScalarClaim
from verification.proofs.search.best_first import Search

EVIDENT = Proof(rules.Evident())
f = formula


@pytest.fixture(autouse=True)
def without_warnings():
    with np.errstate(all="ignore"):
        yield


def goal_of(text, *hypotheses, strict=False):
    domain = domain_of(*hypotheses)
    return FormulaGoal.on(domain, formula(text, domain), strict)


def is_accepted(goal, step):
    """Return whether a step proves a goal, given that its premises must be evident."""
    try:
        return check(goal, Proof(step, (EVIDENT,) * len(step.premises(goal)))).is_complete
    except StepError:
        return False


def minimum(point, order=1, name="x"):
    return rules.Monotonicity(name, point if isinstance(point, Infinity) else f(point), order)


def endpoints(low, high, weight="1"):
    return rules.Concavity("x", f(low), f(high), f(weight))


def instance(definition, text, *hypotheses):
    stated = tuple(Hypothesis(f(h), signs.NONNEGATIVE) for h in hypotheses)
    return rules.Substitution((("t", f(definition)),), f(text), stated)


RIGHT = {
    "a minimum": (goal_of("x - log(1 + x)", "x > -1"), minimum("0")),
    "Taylor": (goal_of("exp(x) - 1 - x"), minimum("0", 2)),
    "a limit": (goal_of("log(x) - log(x - 1) - 1 / x", "x > 1"), minimum(Infinity.PLUS)),
    "a strict goal": (goal_of("x - log(1 + x)", "x > 0", strict=True), minimum("0")),
    "concavity": (goal_of("2 * log(1 + x) - x", "x >= 0", "x <= 1"), endpoints("0", "1")),
    "squaring": (goal_of("1 + x / 2 - sqrt(1 + x)", "x >= 0"), rules.IncreasingFunction(f("1 + x / 2"), 2)),
    "cases": (goal_of("(n - 2) * (n - 3)"), rules.Cases(f("n - 2"), (signs.POSITIVE, signs.NONPOSITIVE))),
    "a sum": (
        goal_of("x**2 - 2 * x * y + 2 * y**2"),
        rules.Sum(((f("1"), f("(x - y) ** 2")), (f("1"), f("y**2")))),
    ),
    "an instance": (goal_of("x**2 + x**4"), instance("x**2", "t + t**2", "t")),
    "a tangent": (goal_of("x - log(x)", "x > 0"), rules.Tangent(((f("1"), f("x")),))),
    "intervals": (goal_of("x - 2 * log(x)", "x >= 1", "x <= 3"), rules.Intervals()),
}

# Every goal here is false.
WRONG = {
    "a sign that is not evident": (goal_of("x - 1", "x >= 0"), rules.Evident()),
    "a zero in a strict goal": (goal_of("x**2", strict=True), rules.Evident()),
    "a missing case": (goal_of("x"), rules.Cases(f("x"), (signs.POSITIVE, signs.IS_ZERO))),
    "cases of an undefined formula": (goal_of("x - 1"), rules.Cases(f("sqrt(x - 1)"), (signs.NONNEGATIVE,))),
    "a lemma that is undefined": (goal_of("x - 1"), rules.Lemma(f("sqrt(x - 1)"), strict=False)),
    "a false identity": (goal_of("x**2 - q(1, 10**40)"), rules.Sum(((f("1"), f("x**2")),))),
    "a negative multiplier": (goal_of("-(x**2)"), rules.Sum(((f("-1"), f("x**2")),))),
    "a multiplier with a pole": (goal_of("x - 1", "x >= 0"), rules.Sum(((f("(x - 1) / x"), f("x")),))),
    "a multiplier that may be 0": (goal_of("x**2", strict=True), rules.Sum(((f("x**2"), f("1")),))),
    "squaring a negative side": (goal_of("x - 1", "x <= -1"), rules.IncreasingFunction(f("x"), 2)),
    "a decreasing power": (goal_of("x - 1", "x > 0", "x < 1"), rules.IncreasingFunction(f("x"), -1)),
    "a tangent in the wrong direction": (
        goal_of("log(x) - x + 1", "x > 0"),
        rules.Tangent(((f("-1"), f("x")),)),
    ),
    "an instance outside the hypotheses": (goal_of("x + x**2"), instance("x", "t + t**2", "t")),
    "an instance of something else": (goal_of("x**2 - 1"), instance("x**2", "t", "t")),
    "a real variable taken for an integer": (
        goal_of("x - 1", "x > 0"),
        rules.Substitution((("n", f("x")),), f("n - 1"), (Hypothesis(f("n"), signs.POSITIVE),)),
    ),
    "a hypothesis that is not there": (
        goal_of("x"),
        rules.Contradiction(Hypothesis(f("-1 - x**2"), signs.POSITIVE), denies_goal=False),
    ),
    "a hypothesis that is no inequality": (
        goal_of("x - y", "x != y", "x <= 0", "y >= 0"),
        rules.Contradiction(Hypothesis(f("x - y"), signs.NONZERO), denies_goal=False),
    ),
    "an empty sum": (goal_of("0", strict=True), rules.Sum(())),
    "a pole on the segment": (goal_of("1 / (1 - x)", "x > 1"), minimum("0")),
    "a squared pole in the derivative": (goal_of("1 / (1 - x)", "x >= 0", "x != 1"), minimum("0")),
    "a jump that the derivative hides": (goal_of("sqrt(x**2) / x", "x != 0"), minimum("1")),
    "a divisor of 0 that the derivative hides": (
        goal_of("arctan(1 / x) + arctan(x)", "x != 0"),
        minimum("1"),
    ),
    "the order 0": (goal_of("x"), minimum("0", 0)),
    "a kink on the segment": (goal_of("1 - x - sqrt((x - 1) ** 2)", "x >= 0"), minimum("0", 2)),
    "a derivative that is not 0": (goal_of("x**2 - x"), minimum("0", 2)),
    "an odd order on both sides": (goal_of("x**3"), minimum("0", 3)),
    "a hypothesis that fails on the segment": (goal_of("x**2 - 2 * x", "x >= 1"), minimum("0")),
    "the segment between two integers": (goal_of("n**3 - 3 * n**2 + n", "n >= 0"), minimum("0", name="n")),
    "the wrong infinity": (goal_of("-exp(-x)"), minimum(Infinity.MINUS)),
    "a point that depends on the variable": (goal_of("x - 1"), minimum("x**2 + 1")),
    "a strict goal at its minimum": (goal_of("x", "x >= 0", strict=True), minimum("0")),
    "a limit of minus infinity": (goal_of("log(x)", "x > 0", "x <= 1"), endpoints("0", "1")),
    "jumps between the ends": (
        goal_of("sqrt((x**2 - 2) ** 2) / (x**2 - 2)", "x >= -2", "x <= 2", "x**2 != 2"),
        endpoints("-2", "2"),
    ),
    "a convex function": (goal_of("x**2 - x", "x >= 0", "x <= 1"), endpoints("0", "1")),
    "a negative weight": (goal_of("x**2 - x", "x >= 0", "x <= 1"), endpoints("0", "1", "-1")),
    "a variable beyond the ends": (goal_of("x - x**2", "x >= 0"), endpoints("0", "1")),
    "a pole between the ends": (
        goal_of("-1 / x**2 + 1", "x >= -1", "x <= 1", "x != 0"),
        endpoints("-1", "1"),
    ),
    "intervals on an infinite range": (goal_of("10**9 - x", "x >= 0"), rules.Intervals()),
    "intervals on a narrow violation": (
        goal_of("(3 * x - 1) ** 2 - q(1, 10**40)", "x >= 0", "x <= 1"),
        rules.Intervals(),
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_step_is_accepted(name):
    assert is_accepted(*RIGHT[name])


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_step_is_rejected(name):
    assert not is_accepted(*WRONG[name])


def test_a_premise_cannot_be_left_out():
    goal, step = goal_of("x - 2", "x >= 1"), minimum("1")
    with pytest.raises(StepError, match="2 premises"):
        check(goal, Proof(step, (EVIDENT,)))
    assert not check(goal, Proof(step, (None, EVIDENT))).is_complete


def test_only_the_rules_are_steps():
    class Forged(rules.Evident):
        def premises(self, goal):
            return []

    with pytest.raises(StepError, match="not one of the rules"):
        check(goal_of("-1"), Proof(Forged()))


def goal_of_claim(function, over, assume=None):
    claim = ScalarClaim(function=function, over=over, conditions=[assume] if assume else [], slack=0.0)
    return next(FormalClaim(claim.trace(), claim.variables, claim.exact_slack).goals()).goal


@pytest.mark.parametrize(
    ("claim", "is_true"),
    [
        (lambda x: (x * np.log(x), 0), True),
        (lambda x: (1, (x + x * x) / x), False),  # At 0 the right side is 0/0 = 0, and its limit is 1.
        (lambda x: (x == 0, 0), False),
    ],
)
def test_an_end_is_left_out_only_if_the_claim_is_continuous_there(claim, is_true):
    assert is_accepted(goal_of_claim(claim, {"x": (0, 1)}), rules.Continuity("x", (Fraction(0),))) == is_true


@pytest.mark.parametrize(
    ("over", "assume", "end", "message"),
    [
        ({"x": vf.Integer(0, 5), "y": (0, 1)}, None, 0, "cannot vary"),
        ({"x": (-1, 1), "y": (0, 1)}, None, 0, "not an end"),
        ({"x": (0, 1), "y": (0, 1)}, lambda x, y: x <= y, 0, "isolated"),  # At y = 0, x cannot leave 0.
        ({"x": (0, 1), "y": (0, 1)}, lambda x, y: x * x <= y, 0, "not linear"),
    ],
)
def test_an_end_must_be_approached_from_within_the_domain(over, assume, end, message):
    goal = goal_of_claim(lambda x, y: (x, y), over, assume)
    (goal,) = rules.Assume().premises(goal) if assume else [goal]
    with pytest.raises(StepError, match=message):
        rules.Continuity("x", (Fraction(end),)).premises(goal)


def test_the_name_of_a_floor_must_be_new():
    goal = goal_of_claim(lambda x, y: (y, np.floor(x)), {"x": (0, 1), "y": (-np.inf, np.inf)})
    with pytest.raises(StepError, match="not new"):
        rules.NameFloor(goal.rhs, "y", as_ceiling=False).premises(goal)


def local_pinsker(c):
    return lambda p, q: ((p - q) ** 2 / (c * max(p, q)), vf.kl(p, q))


@pytest.mark.parametrize(
    ("make_claim", "right", "wrong", "over", "assume"),
    [
        (local_pinsker, 2, 1.999, {"p": (0, 1), "q": (0, 1)}, None),
        (
            lambda c: lambda z: (np.exp(z), 1 + z + (math.e - c) * z**2),
            2,
            2 + 1e-9,
            {"z": (-np.inf, 1)},
            None,
        ),
        (
            lambda c: lambda x, a, b: (x, a * a + c * b),
            2,
            1.999,
            dict.fromkeys("xab", (0, np.inf)),
            lambda x, a, b: x <= a * np.sqrt(x) + b,
        ),
    ],
)
def test_a_found_proof_is_rejected_for_a_false_claim_and_without_any_step(
    make_claim, right, wrong, over, assume
):
    goal, search = goal_of_claim(make_claim(right), over, assume), Search(frozenset(over))
    assert search.run(goal, deadline=time.monotonic() + 600)
    proof = search.proof(goal)
    assert check(goal, proof).is_complete
    with pytest.raises(StepError):
        check(goal_of_claim(make_claim(wrong), over, assume), proof)
    for spoilt in with_one_wrong_step(proof):
        with pytest.raises(StepError):
            check(goal, spoilt)


def with_one_wrong_step(proof):
    """Yield the proof with a step called evident, a case left out, or a minimum put in the wrong place."""
    step, subproofs = proof
    if subproofs and not isinstance(step, rules.Assume | rules.Subtract):
        yield EVIDENT
    if isinstance(step, rules.Cases):
        yield Proof(dataclasses.replace(step, cases=step.cases[1:]), subproofs[1:])
    if isinstance(step, rules.Monotonicity):
        yield Proof(dataclasses.replace(step, point=step.point - Fraction(1, 10**9)), subproofs)
    for i, subproof in enumerate(subproofs):
        for spoilt in with_one_wrong_step(subproof):
            yield Proof(step, (*subproofs[:i], spoilt, *subproofs[i + 1 :]))
