import math

import numpy as np
import pytest
import scipy.stats

import ucrlopt as uo
import verification as vf
from tests.verification.claims.examples import (
    at_most_doubles,
    l1,
    naive_transport,
    scipy_kl,
    sum_lemma,
    transport,
)

FROM_ONE = (1, math.inf)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "value", "direction"),
    [
        (transport, 1 / 3, "least"),
        (naive_transport, 1 / 3, "least"),
        (lambda P, Q, c: (l1(P, Q), vf.sqrt(c * vf.kl(P, Q))), 2, "least"),
        (lambda P, Q, c: (c * l1(P, Q) ** 2, scipy_kl(P, Q)), 1 / 2, "greatest"),
        (lambda P, f, c: (vf.variance(P, f), vf.span(f) ** 2 / c), 4, "greatest"),
    ],
)
def test_known_constants(claim, value, direction):
    report = vf.best_constant(claim, evaluations=3000)
    assert (report.verdict, report.direction) == ("not refuted", direction)
    assert float(report) == pytest.approx(value, rel=0.01)
    if direction == "least":
        assert report.side == "below" and report.fails_at <= report.value < min(value, report.holds_at)
    else:
        assert report.side == "above" and report.fails_at >= report.value > max(value, report.holds_at)
    assert float(f"{report.fails_at:.4g}") == report.fails_at and f"fails at {report.fails_at}," in repr(
        report
    )
    lhs, rhs = claim(*report.forced_by, report.value * (0.999 if direction == "least" else 1.001))
    assert lhs > rhs


def test_a_negative_constant_under_another_name():
    report = vf.best_constant(
        lambda k, x: (vf.log(x) - x, k), constant="k", between=(-9, 9), over={"x": (0, 50)}, evaluations=2000
    )
    assert report.value == pytest.approx(-1, rel=1e-4)


def test_no_constant_will_do():
    report = vf.best_constant(lambda P, Q, c: (l1(P, Q), c * vf.kl(P, Q)))
    assert (report.refuted, report.value) == (True, math.inf)
    assert l1(*report.witness) > 1e6 * vf.kl(*report.witness)


def test_any_constant_will_do():
    report = vf.best_constant(lambda P, c: (P[0], 1 + c), between=(2, 3), evaluations=500)
    assert (report.value, report.forced_by) == (2, None)


def test_a_claim_that_always_raises_has_no_value():
    report = vf.best_constant(lambda P, c: 1 / 0, evaluations=500)
    assert report.verdict == "inconclusive"
    assert math.isnan(report.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constant": "k"}, "no parameter 'k'"),
        ({"between": (0, math.inf)}, "finite range"),
        ({"over": {"c": (0, 1)}}, "is the constant"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(uo.InputError, match=message):
        vf.best_constant(transport, **options)


@pytest.mark.slow
def test_a_tail_bound_is_handed_to_the_search_for_tails():
    def hoeffding(P_hat, P, n, delta, c):
        return P_hat[..., 0] - P[0], vf.sqrt(c * vf.log(1 / delta) / n)

    report = vf.best_constant(hoeffding, between=(0, 9), sizes=[2], evaluations=200)
    assert isinstance(report, vf.TailConstantReport)
    assert 0.3 < report.value <= 0.5


@pytest.mark.slow
def test_the_best_constant_of_the_sum_lemma():
    report = vf.best_constant(sum_lemma, over={"z": vf.Vector(0)}, assume=at_most_doubles, evaluations=4000)
    assert 1 + math.sqrt(2) - 1e-3 < report.value <= 1 + math.sqrt(2)


@pytest.mark.parametrize(
    ("claim", "over", "value"),
    [
        (lambda T, c: (math.log(T), c), {"T": FROM_ONE}, 709.78),
        (lambda T, c: (np.log(T), c), {"T": vf.Integer(1)}, 709.78),
        (lambda T, c: (np.log(T * T), c), {"T": FROM_ONE}, 709.78),
        (lambda T, c: (1000 + math.log(math.log(T)), 100 * c), {"T": (3, math.inf)}, 10.07),
        (lambda delta, c: (c, -1 / math.log(delta)), {"delta": (0, 0.5)}, 1 / 744.44),
    ],
)
def test_a_constant_that_changes_where_float64_ends_is_inconclusive(claim, over, value):
    report = vf.best_constant(claim, over=over, evaluations=2000)
    assert report.verdict == "inconclusive" and "at the limits of float64" in report.reason
    assert report.value == pytest.approx(value, rel=0.05) and math.isnan(report.holds_at)


@pytest.mark.parametrize(
    ("claim", "over", "limit"),
    [
        (lambda T, c: (math.log(T), c * math.log(2 * T)), {"T": FROM_ONE}, 1),
        (lambda T, c: (math.log(T), c * (1 + math.log(T))), {"T": vf.Integer(1)}, 1),
        (lambda d, c: (scipy.stats.norm.isf(d), c * math.sqrt(-math.log(d))), {"d": (0, 0.5)}, math.sqrt(2)),
    ],
)
def test_a_limit_that_is_neared_slowly_is_bracketed(claim, over, limit):
    report = vf.best_constant(claim, over=over, evaluations=1000)
    assert report.verdict == "not refuted"
    assert 0.99 * limit < report.value < limit < report.holds_at < 1.01 * limit


def test_a_constant_that_grows_with_the_alphabet_is_inconclusive():
    def claim(P, c):
        return vf.entropy(P), c

    report = vf.best_constant(claim, evaluations=2000)
    assert report.verdict == "inconclusive" and "sizes=" in report.reason
    limited = vf.best_constant(claim, sizes=[2, 5], evaluations=1000)
    assert (limited.verdict, limited.value) == ("not refuted", pytest.approx(math.log(5), rel=1e-3))


@pytest.mark.parametrize(
    ("claim", "high", "value"),
    [(lambda T, c: (T / (1 + T), c), math.inf, 1), (lambda T, c: (math.log10(T), c), 1e100, 100)],
)
def test_a_constant_that_settles_is_found(claim, high, value):
    report = vf.best_constant(claim, over={"T": (1, high)}, evaluations=2000)
    assert (report.verdict, report.value) == ("not refuted", pytest.approx(value, rel=1e-6))


def test_the_claim_may_be_undefined_at_the_safe_end_of_the_range():
    best = vf.best_constant(lambda x, c: (x, 1 / c), over={"x": (0, 2)}, evaluations=200)
    assert (best.verdict, best.direction) == ("not refuted", "greatest")
    assert best.value == pytest.approx(0.5)
