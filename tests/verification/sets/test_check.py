"""`check_set` passes what is right, catches what is planted, and says what it could not tell."""

import json

import cvxpy as cp
import numpy as np
import pytest

import ucrlopt as uo
import verification as vf
from tests.sets.conic.statements import Stated
from tests.sets.user_sets import Contaminated, Hellinger, Transport
from tests.verification.sets.ordinary_maximizers import (
    FastTransport,
    PlainHellinger,
    PlainKL,
    PlainL1,
    PlainReverseKL,
)
from verification import BallInput, RuleInput

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))]
TRIALS = 46
"""A third of the default, for sets that must pass. Faults are sought with the default."""


def planted(maximize, shape=uo.KLBall):
    """A built-in shape whose maximiser is ``maximize(a sound copy of the set, u)``."""

    class Faulty(shape):
        def maximize(self, u):
            return maximize(shape(self.center, self.radius), np.asarray(u))

    return Faulty


def at(q, u):
    return uo.Maximum(q @ u, q)


def resized(ball, radius):
    return type(ball)(ball.center, radius)


def trips_on_ties(ball, u):
    """Every best state gets the whole gain."""
    q = ball.maximize(u).argmax
    if (u == u.max()).sum() > 1:
        q = ball.center + (q - ball.center) / (u == u.max()).sum()
    return at(q, u)


def ignores_unseen_states(ball, u):
    return ball.restrict(ball.center > 0).maximize(u)


def idle_at_tiny_radii(ball, u):
    return resized(ball, 0 if ball.radius < 1e-10 else ball.radius).maximize(u)


def a_little_short_at_tiny_radii(ball, u):
    return resized(ball, ball.radius * (0.9 if ball.radius < 1e-10 else 1)).maximize(u)


def floors_tiny_radii(ball, u):
    return resized(ball, max(ball.radius, 1e-10)).maximize(u)


def a_millionth_short(ball, u):
    best = ball.maximize(u)
    share = 1e-6 / max(best.value - ball.center @ u, 1e-6)
    q = best.argmax + share * (ball.center - best.argmax)
    return uo.Maximum(q @ u, q, best.upper_bound)


def a_little_outside(ball, u):
    return resized(ball, ball.radius * 1.0001).maximize(u)


def unsound_bound(ball, u):
    best = ball.maximize(u)
    return uo.Maximum(best.value, best.argmax, best.upper_bound - 1e-6)


def value_of_another_point(ball, u):
    return uo.Maximum(ball.maximize(u).value, ball.center.copy())


def unnormalised(ball, u):
    return at(ball.maximize(u).argmax * (1 - 1e-5), u)


def changes_u(ball, u):
    best = ball.maximize(u)
    u -= u.min()
    return best


def overflows(ball, u):
    """As exp(u) would."""
    return at(ball.maximize(np.minimum(u, 709)).argmax, u)


def takes_small_u_for_constant(ball, u):
    return at(ball.center.copy(), u) if 0 < abs(u).max() < 1e-4 else ball.maximize(u)


def skips_the_last_state(ball, u):
    return at(ball.maximize(np.r_[u[:-1], u.min()] if len(u) > 8 else u).argmax, u)


def nan_at_large_radii(ball, u):
    return at(ball.maximize(u).argmax * (np.nan if ball.radius > 10 else 1), u)


def raises_on_a_point_mass(ball, u):
    if ball.center.max() == 1:
        raise ZeroDivisionError("no variance")
    return ball.maximize(u)


def returns_a_tuple(ball, u):
    return ball.maximize(u).value, ball.center


class ChangesItsCentre(PlainL1):
    def maximize(self, u):
        best = super().maximize(u)
        self.center[:] = best.argmax
        return best


class ReusesABuffer(PlainL1):
    def maximize(self, u):
        self.buffer = getattr(self, "buffer", np.empty(self.size))
        self.buffer[:] = super().maximize(u).argmax
        return at(self.buffer, u)


class LyingContains(uo.KLBall):
    """Its maximiser and its own membership test agree on the wrong radius."""

    def maximize(self, u):
        return uo.KLBall(self.center, 2 * self.radius).maximize(u)

    def contains(self, q, tol=1e-9):
        return uo.KLBall(self.center, 2 * self.radius).contains(q, tol)


class WrongViolation(uo.KLBall):
    violation = staticmethod(uo.L1Ball.violation)


class TooWideWithOwnVariables(FastTransport):
    def maximize(self, u):
        return PlainL1(self.center, 1.01 * self.radius).maximize(u)


FAULTS = [
    (planted(trips_on_ties, uo.L1Ball), "optimality"),
    (planted(ignores_unseen_states), "optimality"),
    (planted(idle_at_tiny_radii), "optimality"),
    (planted(a_little_short_at_tiny_radii), "optimality"),
    (planted(floors_tiny_radii), "feasibility"),
    (planted(a_millionth_short), "optimality"),
    (planted(a_millionth_short, uo.L1Ball), "optimality"),
    (planted(a_little_outside), "feasibility"),
    (planted(unsound_bound), "bound"),
    (planted(value_of_another_point), "answer"),
    (planted(unnormalised), "feasibility"),
    (planted(changes_u), "inputs"),
    (planted(overflows), "invariance"),
    (planted(takes_small_u_for_constant), "invariance"),
    (planted(skips_the_last_state), "optimality permutation"),
    (planted(nan_at_large_radii), "answer"),
    (planted(raises_on_a_point_mass), "exception"),
    (planted(returns_a_tuple), "answer"),
    (ChangesItsCentre, "inputs"),
    (ReusesABuffer, "inputs"),
    (LyingContains, "feasibility"),
    (WrongViolation, "membership"),
    (TooWideWithOwnVariables, "feasibility"),
    (lambda center, radius: uo.L1Ball(center, 1 / (1 + radius)), "growth"),
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("make", "kinds"), FAULTS)
def test_a_planted_fault_is_caught_and_named(make, kinds, seed):
    report = vf.check_set(make, seed=seed)
    assert report.refuted
    assert report.failed in kinds.split(), report
    assert " ".join(report.detail.split()) in " ".join(repr(report).split())
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["witness"].keys() == {
        "center",
        "radius",
        "u",
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_the_witness_is_small_and_shows_the_fault(seed):
    center, radius, u = vf.check_set(make := planted(ignores_unseen_states), seed=seed).witness
    assert sorted(zip(center, u, strict=True)) == [(0, 1), (1, 0)]
    assert radius == float(f"{radius:.1g}")
    assert make(center, radius).maximize(u).value < uo.KLBall(center, radius).maximize(u).value


@pytest.mark.parametrize("seed", SEEDS)
def test_the_witness_itself_gives_the_nan(seed):
    center, radius, u = vf.check_set(make := planted(nan_at_large_radii), seed=seed).witness
    assert np.isnan(make(center, radius).maximize(u).value)


@pytest.fixture
def silent_oracle(monkeypatch):
    def refuse(*_):
        raise uo.OracleError("no answer")

    monkeypatch.setattr(uo.oracle, "maximize", refuse)


@pytest.mark.usefixtures("silent_oracle")
def test_without_the_oracle_the_certified_bounds_judge():
    report = vf.check_set(uo.KLBall, trials=14)
    assert report.verdict == "not refuted"
    assert report.passed["optimality"] >= 11


@pytest.mark.usefixtures("silent_oracle")
def test_with_no_solver_at_all_the_set_is_not_refuted_and_faults_are_still_caught(monkeypatch):
    monkeypatch.setattr(uo.ConvexSet, "maximize", uo.oracle.maximize)
    report = vf.check_set(uo.KLBall, trials=20)
    assert (report.verdict, report.unanswered, report.passed["optimality"]) == ("inconclusive", 20, 0)
    assert "could not confirm optimality on 20 inputs" in repr(report)
    assert "line search" in vf.check_set(planted(idle_at_tiny_radii)).detail


@pytest.mark.slow
@pytest.mark.usefixtures("silent_oracle")
def test_a_fault_at_tiny_radii_is_caught_where_no_line_search_can_go():
    class Short(FastTransport):
        def maximize(self, u):
            return PlainL1(self.center, self.radius * (self.radius > 1e-4)).maximize(u)

    assert vf.check_set(Short).failed == "optimality"


def test_a_wrong_oracle_does_not_refute_a_right_set(monkeypatch):
    monkeypatch.setattr(uo.oracle, "maximize", lambda ball, u: uo.L1Ball(ball.center, 2).maximize(u))
    assert not vf.check_set(uo.KLBall, trials=8).refuted
    assert vf.check_set(Hellinger, trials=8).verdict != "refuted"


@pytest.mark.slow
@pytest.mark.parametrize("name", vf.SHAPES)
def test_every_shipped_shape_passes(name):
    report = vf.check_set(vf.SHAPES[name], trials=TRIALS)
    assert (report.subject, report.verdict, report.witness) == (name, "not refuted", None)
    assert report.unbounded == 0
    assert report.max_gap < 1e-12
    assert report.passed["optimality"] + report.unanswered == report.trials == TRIALS


@pytest.mark.slow
@pytest.mark.parametrize(
    "make", [PlainL1, PlainKL, PlainReverseKL, PlainHellinger, FastTransport, Contaminated]
)
def test_an_ordinary_maximiser_passes(make):
    report = vf.check_set(make, trials=TRIALS)
    assert report.verdict == "not refuted", report
    assert ("upper_bound is None" in repr(report)) == (make not in (PlainKL, Contaminated))


@pytest.mark.slow
def test_a_loose_bound_and_an_uneven_statement_are_no_faults():
    class Loose(uo.WeightedL1Ball):
        def __init__(self, center, radius):
            super().__init__(center, radius, np.arange(len(center)) + 1)

        def maximize(self, u):
            best = super().maximize(u)
            return uo.Maximum(best.value, best.argmax, best.upper_bound + 0.01 * np.ptp(u))

    report = vf.check_set(Loose, trials=20)
    assert report.verdict == "not refuted"
    assert report.max_gap == pytest.approx(0.01)
    assert report.passed["permutation"] < 20


@pytest.mark.parametrize("make", [Hellinger, Transport])
def test_a_set_with_only_a_statement_gets_a_verdict(make):
    report = vf.check_set(make, trials=7, sizes=[3])
    assert report.verdict == "not refuted", report
    assert report.unbounded == 0


def test_a_statement_with_a_fault_is_refuted():
    class Backwards(Hellinger):
        def constraints(self, q):
            return [cp.norm1(q - self.center) <= 1 / (1 + self.radius)]

    class DividesByZero(Hellinger):
        def constraints(self, q):
            return [cp.sum_squares((q - self.center) / np.sqrt(self.center)) <= self.radius]

    assert vf.check_set(Backwards).failed == "growth"
    report = vf.check_set(DividesByZero)
    assert report.failed == "exception" and report.witness.center.min() == 0


def test_an_empty_set_is_named_and_is_no_fault():
    report = vf.check_set(lambda center, radius: Stated(lambda q: [q >= 0.6], len(center)), trials=4)
    assert (report.verdict, report.empty) == ("inconclusive", 4)
    assert "empty" in report.detail


def test_a_wrong_general_maximiser_is_our_failure(monkeypatch):
    monkeypatch.setattr(uo.ConvexSet, "maximize", lambda ball, u: uo.L1Ball(ball.center, 2).maximize(u))
    report = vf.check_set(Hellinger, trials=4)
    assert report.verdict == "inconclusive" and "inside ucrlopt" in report.detail


@pytest.mark.slow
def test_what_a_compiled_maximiser_raises_is_the_sets_fault():
    class Raises(Contaminated):
        @staticmethod
        def maximizer(vectors, scalars, u, q):
            if scalars[0] >= 0:
                raise ValueError("unfinished")
            return 0.0

    assert "unfinished" in (report := vf.check_set(Raises)).detail
    assert report.failed == "exception"


def test_a_statement_that_is_not_convex_is_refuted():
    class Outside(Hellinger):
        def constraints(self, q):
            return [cp.norm2(q - self.center) >= self.radius]

    assert "not convex" in vf.check_set(Outside).detail


@pytest.mark.slow
def test_rules():
    def rule(counts, delta, *, t):
        return planted(ignores_unseen_states)(counts / counts.sum(), np.log(t / delta) / counts.sum())

    assert vf.check_set("ucrl3", trials=TRIALS).verdict == "not refuted"
    counts, delta, u = vf.check_set(rule).witness
    assert sorted(zip(counts, u, strict=True)) == [(0, 1), (1, 0)]
    assert 0 < delta < 1


def test_examples():
    sound = [uo.Box([0.1, 0, 0], [1, 0.3, 0.5]), uo.KLBall([0.5, 0.5], 0.1)]
    faulty = planted(a_millionth_short)([0.2, 0.8], 0.1)
    assert vf.check_set(sound, trials=20).verdict == "not refuted"
    assert vf.check_set([*sound, faulty], trials=1).witness.set is faulty
    assert vf.check_set(planted(a_little_outside)([0.2, 0.8], 0.1)).failed == "feasibility"
    fickle = ChangesItsCentre(np.array([0.5, 0.5]), 0.1)
    assert vf.check_set(fickle).failed == "inputs"
    assert fickle.center.tolist() == [0.5, 0.5]


def test_sizes_hold_while_shrinking():
    assert len(vf.check_set(planted(unsound_bound), sizes=[4]).witness.u) == 4


@pytest.mark.slow
def test_the_seed_decides_the_report():
    first, again, other = (vf.check_set(PlainKL, seed=seed, trials=5).to_dict() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("subject", "options", "cause"),
    [
        (3, {}, "check_set takes"),
        ([], {}, "check_set takes"),
        ("ucrl33", {}, "Did you mean"),
        (uo.WeightedL1Ball, {}, "make.center, radius.*weights"),
        (uo.L1Ball, {"trials": 0}, "trials"),
        (uo.L1Ball, {"seed": -1}, "seed"),
        (uo.L1Ball, {"sizes": []}, "sizes"),
        (uo.L1Ball, {"sizes": [10**9]}, "size"),
    ],
)
def test_bad_input_names_the_cause(subject, options, cause):
    with pytest.raises(uo.InputError, match=cause):
        vf.check_set(subject, **options)


def test_a_function_of_anything_and_delta_is_a_rule():
    report = vf.check_set(lambda c, delta: uo.L1Ball(c / c.sum(), -np.log(delta) / c.sum()), trials=20)
    assert report.verdict == "not refuted"


class GeometricKL(uo.Ball):
    """The KL ball, stated with weights that cvxpy rounds."""

    def constraints(self, q):
        seen = np.flatnonzero(self.center)
        return [cp.geo_mean(q[seen] / self.center[seen], self.center[seen]) >= np.exp(-self.radius)]

    def maximize(self, u):
        return uo.KLBall(self.center, self.radius).maximize(u)


def test_a_right_maximiser_is_not_refuted_by_rounded_weights():
    balls = [GeometricKL([0.9996, 0.0004], 1e-4), GeometricKL([0.6137, 0.3004, 0.0859], 1e-3)]
    assert vf.check_set(balls, trials=10).verdict == "not refuted"


def test_an_atom_that_is_not_supported_refutes_nothing():
    class Approximate(GeometricKL):
        def constraints(self, q):
            return [cp.loggamma(1 + q) <= 1]

    with pytest.raises(uo.InputError, match=r"cannot be checked.*loggamma"):
        vf.check_set(Approximate)


@pytest.mark.parametrize("unit", [1e-20, 1e-12])
@pytest.mark.parametrize(("factor", "failed"), [(1, None), (0.5, "optimality"), (2, "feasibility")])
def test_a_statement_in_a_tiny_unit_is_judged_like_any_other(unit, factor, failed):
    class Tiny(uo.Ball):
        def constraints(self, q):
            return [unit * cp.norm1(q - self.center) <= unit * self.radius]

        def maximize(self, u):
            return uo.L1Ball(self.center, factor * self.radius).maximize(u)

    assert vf.check_set(Tiny, trials=7, seed=0).failed == failed


@pytest.mark.parametrize("off_support", [lambda q: q == 0, lambda q: q <= 0, lambda q: cp.sum(q) <= 0])
def test_a_constraint_on_no_entries_is_no_fault(off_support):
    class OnSupport(PlainL1):
        def constraints(self, q):
            return [*super().constraints(q), off_support(q[self.center == 0])]

        def maximize(self, u):
            return uo.L1Ball(self.center, self.radius).restrict(self.center > 0).maximize(u)

    assert vf.check_set(OnSupport, trials=8, sizes=[3]).verdict == "not refuted"


@pytest.mark.slow
def test_a_maximiser_that_numba_cannot_compile_is_an_error_with_numbas_message():
    class Uncompilable(uo.Ball):
        def constraints(self, q):
            return [q == self.center]

        @staticmethod
        def maximizer(vectors, scalars, u, q):
            q[:] = vectors[0]
            return np.einsum("i,i", q, u)

    with pytest.raises(uo.InputError, match="einsum"):
        vf.check_set(Uncompilable)


@pytest.mark.parametrize("error", [RuntimeError, ValueError, MemoryError])
def test_a_failure_of_the_toolkit_does_not_refute_the_set(monkeypatch, error):
    def fail(*_, **__):
        raise error("out of order")

    monkeypatch.setattr(uo.oracle, "maximize", fail)
    monkeypatch.setattr(uo.ConvexSet, "maximize", fail)
    report = vf.check_set(PlainL1, trials=4)
    assert report.verdict == "inconclusive"
    assert "out of order" in report.detail


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_a_maximiser_that_ranks_by_rounded_values_is_refuted(seed):
    class Rounds(PlainL1):
        def maximize(self, u):
            q = super().maximize(np.round(u / (abs(u).max() or 1), 7)).argmax
            return uo.Maximum(q @ u, q)

    assert vf.check_set(Rounds, seed=seed).refuted


def test_a_witness_may_have_a_size_between_those_that_are_drawn():
    assert len(vf.check_set(planted(skips_the_last_state), sizes=[2, 12]).witness.u) == 9


def test_a_rule_is_given_only_valid_inputs_while_its_witness_shrinks():
    calls = []

    def rule(counts, delta):
        calls.append((counts.sum(), delta))
        return planted(unsound_bound)(counts / counts.sum(), 0.1)

    report = vf.check_set(rule)
    assert isinstance(report.witness, RuleInput) and report.witness.counts.dtype.kind == "i"
    assert all(visits >= 1 and 0 < delta < 1 for visits, delta in calls)


def test_a_witness_does_not_shrink_to_another_fault():
    def fails_in_two_ways(ball, u):
        return returns_a_tuple(ball, u) if ball.radius in (0, 0.1) else unsound_bound(ball, u)

    report = vf.check_set(planted(fails_in_two_ways))
    assert (report.failed, report.trials) == ("bound", 1)
    assert isinstance(report.witness, BallInput) and report.witness.radius not in (0, 0.1)


def test_the_report_has_a_reason_and_caveats_also_in_json():
    empty = vf.check_set(lambda center, radius: Stated(lambda q: [q >= 0.6], len(center)), trials=2)
    assert empty.to_dict()["detail"] == empty.reason == "the set is empty on most inputs"
    assert "empty on 2 inputs" in empty.caveats[0]
    refuted = vf.check_set(planted(unsound_bound)).to_dict()
    assert refuted["reason"] is None and "upper_bound" in refuted["detail"]


@pytest.mark.parametrize(
    "rule", [vf.BASELINES["betting"], vf.BASELINES["fixed-n-hoeffding"], lambda rewards, delta: (0, 1)]
)
def test_a_reward_rule_is_refused_and_not_refuted(rule):
    with pytest.raises(uo.InputError, match="is a reward rule"):
        vf.check_set(rule)


def test_a_shape_may_call_its_centre_the_mean():
    assert not vf.check_set(lambda mean, radius: uo.L1Ball(mean, radius), trials=1).refuted
