"""The checks reject a solver's wrong answers."""

import numpy as np
import pytest

from tests.sets.conic.statements import EXAMPLES, check_against_truth
from tests.sets.user_sets import Hellinger
from ucrlopt.sets.conic.certify import BestBounds
from ucrlopt.sets.conic.maximize import maximizer_for
from ucrlopt.sets.conic.solve import ConicSolver, SolveOptions

P, U = np.array([0.2, 0.5, 0.3, 0.0]), np.array([3.0, -1.0, 2.0, 4.0])


@pytest.mark.parametrize("name", ["l1", "kl", "hellinger", "wasserstein"])
def test_a_wrong_dual_vector_is_rejected(name):
    convex_set, u = EXAMPLES[name].make(P, 0.05), (U - 4) / 5
    maximizer = maximizer_for(convex_set)
    program, truth = maximizer.presolved, float(EXAMPLES[name].maximum(P, 0.05, u + 1)) - 1
    z = maximizer.solver.solve(BestBounds(program, u).objective, SolveOptions(1e-10, dual_margin=1e-8))[1]
    assert not BestBounds(program, u).try_dual(-z)
    rng, rejected = np.random.default_rng(0), 0
    for size in np.geomspace(1e-6, 1, 50):
        best = BestBounds(program, u)
        rejected += not best.try_dual(z * (1 + size * rng.normal(size=len(z))))
        assert best.bound >= truth
    assert rejected == 50


@pytest.mark.parametrize("name", ["l1", "kl", "hellinger", "wasserstein"])
@pytest.mark.parametrize("factor", [0.9, 1.1])
def test_a_solver_that_answers_for_another_radius_gets_no_false_certificate(monkeypatch, name, factor):
    solve, other = ConicSolver.solve, maximizer_for(EXAMPLES[name].make(P, 0.05 * factor)).solver
    monkeypatch.setattr(ConicSolver, "solve", lambda _, *given: solve(other, *given))
    gap = check_against_truth(EXAMPLES[name], P, 0.05, U)
    assert (
        gap > 1e-5 or factor > 1
    )  # A point that is outside may be repaired, but one that is short stays so.


def test_with_no_dual_vector_there_is_no_bound(monkeypatch):
    solve = ConicSolver.solve
    monkeypatch.setattr(ConicSolver, "solve", lambda *given: (solve(*given)[0], solve(*given)[1] * np.nan))
    best = Hellinger(P, 0.01).maximize(U)
    assert best.upper_bound is None
    assert Hellinger(P, 0.01).contains(best.argmax)
