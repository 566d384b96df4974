"""The oracle gives a checked answer or none."""

import importlib
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.reductions.solvers.solving_chain import SolvingChain

import ucrlopt as uo
from tests.sets.conic.statements import Stated
from tests.sets.reference import maximum
from tests.sets.user_sets import Hellinger, hellinger_coin

P, U = np.array([0.2, 0.5, 0.3, 0.0]), np.array([3.0, -1.0, 2.0, 4.0])
SOLVERS = uo.oracle.solvers()


def test_the_solvers_that_every_platform_has():
    assert {"CLARABEL", "HIGHS", "SCS"} <= set(SOLVERS)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e7)])
def test_each_solver_at_any_scale(solver, scale, shift):
    shapes = [uo.L1Ball(P, 0.3), uo.Box(P - 0.1, P + 0.1)]
    shapes += [] if solver == "HIGHS" else [uo.KLBall(P, 0.3), uo.ChiSquareBall(P, 0.3)]
    for shape in shapes:
        best = uo.oracle.maximize(shape, u := scale * U + shift, solver=solver.lower())
        assert abs(best.value - maximum(shape, u)) <= 1e-7 * np.ptp(u)
        assert shape.contains(best.argmax, tol=1e-7)
        assert best.upper_bound is None


@pytest.mark.slow
@pytest.mark.parametrize("ball", [uo.KLBall, uo.ReverseKLBall, uo.ChiSquareBall])
def test_at_tiny_radii_it_is_right_or_silent(ball):
    rng, answered = np.random.default_rng(0), 0
    for radius in np.geomspace(1e-15, 1e-4, 30):
        shape, u = ball(rng.dirichlet(np.ones(4)), radius), rng.random(4)
        try:
            value = uo.oracle.maximize(shape, u).value
        except uo.OracleError:
            continue
        answered += 1
        assert abs(value - shape.maximize(u).value) <= 2e-7 * np.ptp(u)
    assert answered > 0


def plant(monkeypatch, key, change, calls=np.inf):
    """Make the solvers solve a slightly different problem, and report it as optimal."""
    solve, made = SolvingChain.solve_via_data, []

    def faulty(self, problem, data, **options):
        made.append(problem)
        wrong = {**data, key: change(data[key])} if len(made) <= calls else data
        return solve(self, problem, wrong, **options)

    monkeypatch.setattr(SolvingChain, "solve_via_data", faulty)
    return made


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("factor", [1 - 1e-4, 1 + 1e-4])
def test_a_point_that_is_short_or_outside_is_rejected(monkeypatch, solver, factor):
    plant(monkeypatch, "h" if solver == "ECOS" else "b", lambda b: np.where(b == 0.123, b * factor, b))
    with pytest.raises(uo.OracleError, match=r"no solver gave .* passed the checks.*(duality gap|violation)"):
        uo.oracle.maximize(uo.L1Ball(P, 0.123), U, solver=solver)


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_answer_to_another_objective_is_rejected(monkeypatch, solver):
    plant(monkeypatch, "c", np.negative)
    with pytest.raises(uo.OracleError, match="duality gap"):
        uo.oracle.maximize(uo.L1Ball(P, 0.2), U, solver=solver)


def test_after_a_wrong_answer_the_next_solver_is_asked(monkeypatch):
    made = plant(monkeypatch, "c", np.negative, calls=1)
    assert uo.oracle.maximize(uo.L1Ball(P, 0.2), U).value == pytest.approx(1.2, abs=1e-6)
    assert len(made) == 2


def test_a_crash_does_not_bring_back_the_last_answer(monkeypatch):
    ball = uo.KLBall(P, 0.2)
    uo.oracle.maximize(ball, U)

    def crash(_):
        raise cp.SolverError("crashed")

    plant(monkeypatch, "c", crash)
    with pytest.raises(uo.OracleError, match="crashed"):
        uo.oracle.maximize(ball, -U)


@pytest.mark.parametrize(
    ("shape", "solver", "error", "cause"),
    [
        (uo.KLBall(P, 0.1), "HIGHS", uo.OracleError, "only linear"),
        (uo.KLBall(P, 0.1), "abacus", uo.InputError, "abacus.*CLARABEL"),
        (uo.L1Ball([1, 0, 0, 0], 0.1) & uo.L1Ball(P, 0.1), None, uo.OracleError, "infeasible"),
        (Stated(lambda q: [cp.norm2(q) >= 0.9]), None, uo.InputError, "not convex"),
        (Stated(lambda q: q <= 0.9), None, uo.InputError, "list of cvxpy constraints"),
        (Stated(lambda q: [], size=None), None, uo.InputError, "size"),
    ],
)
def test_refusals(shape, solver, error, cause):
    with pytest.raises(error, match=cause):
        uo.oracle.maximize(shape, U, solver=solver)


def test_a_statement_is_read_at_every_call_and_compiled_once(monkeypatch):
    built, compiled, apply = [], [], SolvingChain.apply
    monkeypatch.setattr(SolvingChain, "apply", lambda *given: compiled.append(1) or apply(*given))
    shape = Stated(lambda q: built.append(1) or [q <= 0.4])
    for u in np.eye(4):
        assert uo.oracle.maximize(shape, u).value == pytest.approx(0.4)
    assert (len(built), len(compiled)) == (4, 1)


@pytest.mark.parametrize("route", [uo.oracle.maximize, uo.ConvexSet.maximize])
@pytest.mark.slow
def test_threads_may_share_a_set(route):
    ball, signs = Hellinger(np.array([0.5, 0.5]), 0.01), [1, -1] * 20
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda sign: route(ball, [0, sign]).argmax[1], signs))
    assert found == pytest.approx([0.5 + sign * (hellinger_coin(0.01) - 0.5) for sign in signs], abs=1e-6)


def test_it_can_be_imported_as_a_module():
    assert importlib.import_module("ucrlopt.oracle") is uo.oracle


@pytest.mark.parametrize("route", [uo.oracle.maximize, uo.ConvexSet.maximize])
def test_a_problem_on_which_highs_gives_up(route):
    center = np.array([1 - 5e-16, 5e-16])
    best = route(Stated(lambda q: [cp.abs(q / center - 1) <= 0.1], 2), [0, 1])
    assert best.value == pytest.approx(5.5e-16, abs=1e-7)


def test_the_oracle_on_two_threads_leaves_the_warning_filters_alone(monkeypatch):
    """The first thread to start a solve is made the first to finish, while the second is still in its own."""
    solve = SolvingChain.solve_via_data
    started, overlapped, finished = threading.Event(), threading.Event(), threading.Event()

    def in_turn(*given, **options):
        if started.is_set():
            overlapped.set()
            finished.wait(10)
        else:
            started.set()
            overlapped.wait(10)
        return solve(*given, **options)

    balls = [uo.L1Ball([0.5, 0.5], radius) for radius in (0.1, 0.2)]
    uo.oracle.maximize(balls[0], [0, 1])  # Its imports may add filters of their own.
    monkeypatch.setattr(SolvingChain, "solve_via_data", in_turn)
    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(uo.oracle.maximize, balls[0], [0, 1])
        started.wait(10)
        second = pool.submit(uo.oracle.maximize, balls[1], [0, 1])
        first.result()
        finished.set()
        second.result()
    assert warnings.filters == before


def test_a_batch_is_refused_but_its_sets_are_solved():
    batch = uo.L1Ball.batch([P, P], 0.3)
    with pytest.raises(uo.InputError, match="one set, not a SetBatch"):
        uo.oracle.maximize(batch, U)
    assert uo.oracle.maximize(batch[0], U).value == pytest.approx(batch.maximize(U).value[0])
