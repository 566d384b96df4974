"""A new kind of check needs only a domain and an evaluator. Two toy kinds show it."""

import math
from fractions import Fraction

import numpy as np
import pytest

import ucrlopt as uo
import verification as vf
from verification.core.best_constant import find_best_constant
from verification.core.calling import suppress_warnings
from verification.core.domain import Domain
from verification.core.evaluator import Confirmation, Evaluator
from verification.core.probability import FailureRate, ProbabilityEvaluator
from verification.core.probability_variables import FailureProbability, ProbabilityDomain, SampleSize
from verification.core.refutation import refute
from verification.core.search import seeded_generator
from verification.core.sides import Sides


class LipschitzEvaluator(Evaluator):
    """The claim that a polynomial is Lipschitz on [0, 1], with the evaluator's constant."""

    def __init__(self, polynomial, constant, seed):
        super().__init__(Domain({"x": vf.Real(0, 1), "y": vf.Real(0, 1)}), seeded_generator(seed), constant)
        self.polynomial = polynomial

    def sides(self, point, number):
        x, y = (number(state[0]) for state in point)
        return abs(self.polynomial(x) - self.polynomial(y)), number(self.constant) * abs(x - y)

    def evaluate(self, point, effort=1):
        return Sides(*self.sides(point, float))

    def confirm(self, point, evaluation):
        lhs, rhs = self.sides(point, Fraction)
        return Confirmation("violated" if lhs > rhs else "rounding", evaluation)


class RandomWalkEvaluator(ProbabilityEvaluator):
    """The claim that, with probability 1 − δ, a random walk stays below radius(t, n, δ) up to time n."""

    def __init__(self, radius, seed):
        variables = {"n": SampleSize((1, 60)), "delta": FailureProbability(None, lambda size, n: True)}
        super().__init__(ProbabilityDomain(variables), seeded_generator(seed))
        self.radius = radius

    def evaluate(self, point, effort=1):
        n, delta = self.domain.values(point).values()
        surviving, crossed = np.ones(1), 0.0
        for t in range(1, n + 1):
            surviving = np.convolve(surviving, [0.5, 0.5])
            is_above = np.arange(-t, t + 1, 2) > self.radius(t, n, delta)
            crossed += surviving[is_above].sum()
            surviving[is_above] = 0
        return FailureRate(delta, crossed, 0, margin_quantile=crossed / delta, draws=0, relative_error=1e-12)

    def confirm_exactly(self, point):
        rate = self.evaluate(point)
        return Confirmation(rate.outcome, rate)

    usual_draws = confirm_by_simulation = None  # The recursion is always exact.


def smoothstep(x):
    """Its greatest slope is 3/2, at x = 1/2."""
    return 3 * x * x - 2 * x * x * x


def run(evaluator, evaluations):
    with suppress_warnings(), uo.Progress("toy") as progress:
        return refute(evaluator, evaluations, progress)


@pytest.mark.parametrize("seed", range(3))
def test_a_new_kind_of_check_gets_the_search_and_the_shrinker(seed):
    evaluator = LipschitzEvaluator(smoothstep, 1.45, seed)
    refutation = run(evaluator, 2000)
    assert refutation.verdict == "refuted"
    assert all(round(x, 1) == x for x in evaluator.domain.values(refutation.witness.point).values())


def test_it_gets_the_rounding_filter_and_a_reason():
    tight = run(LipschitzEvaluator(lambda x: (3 * x + 1) / 3, 1, seed=0), 1000)
    assert tight.verdict == "not refuted" and tight.log.counts["rounding"] > 0
    broken = run(LipschitzEvaluator(lambda x: math.nan, 1, seed=0), 100)
    assert (broken.verdict, broken.reason) == (
        "inconclusive",
        "the claim raised an exception or gave NaN at most of the points",
    )


def test_it_gets_the_best_constant():
    with suppress_warnings(), uo.Progress("toy") as progress:
        best = find_best_constant(
            LipschitzEvaluator(smoothstep, math.nan, seed=0),
            (0, 100),
            search_evaluations=1000,
            check_evaluations=500,
            progress=progress,
        )
    assert (best.verdict, best.direction) == ("not refuted", "least")
    assert 1.499 < best.value <= 1.5 < best.checked


@pytest.mark.parametrize("seed", range(3))
def test_a_claim_about_a_process_needs_little_more(seed):
    def maximal_azuma(t, n, delta):
        return math.sqrt(2 * n * math.log(1 / delta))

    def bound_without_union(t, n, delta):
        return math.sqrt(2 * t * math.log(1 / delta)) * 0.8

    assert run(RandomWalkEvaluator(maximal_azuma, seed), 200).verdict == "not refuted"
    witness = run(RandomWalkEvaluator(bound_without_union, seed), 200).witness
    assert witness.evaluation.probability > witness.evaluation.delta == 0.05
