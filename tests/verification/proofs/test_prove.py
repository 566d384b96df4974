"""`prove` gives the right verdict on true, false and awkward claims."""

import json
import math
from math import log, sqrt

import mpmath as mp
import numpy as np
import pytest
from scipy import special

import ucrlopt as uo
import verification as vf

UNIT, SQUARE = {"x": (0, 1)}, {"p": (0, 1), "q": (0, 1)}


def pinsker(p, q, c=2):
    return c * (p - q) ** 2, vf.kl(p, q)


def local_pinsker(p, q, c=0.5):
    P, Q = np.array([p, 1 - p]), np.array([q, 1 - q])
    return c * ((P - Q) ** 2 / np.maximum(P, Q)).sum(), vf.kl(P, Q)


def transport(p, q, c=2):
    P, Q, f = [1 - p, p], [1 - q, q], [0, 1]
    divergence = vf.kl(Q, P)
    return vf.mean(Q, f) - vf.mean(P, f), vf.sqrt(c * vf.variance(P, f) * divergence) + 2 / 3 * divergence


LEMMAS = {
    "pinsker": (pinsker, SQUARE, 1e-9, 2.04),
    "local pinsker": (local_pinsker, SQUARE, 1e-6, 0.53),
    "transport": (transport, {"p": (0.01, 0.99), "q": (0, 1)}, 1e-4, 1.7),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LEMMAS)
def test_the_lemmas_are_proved(name):
    claim, over, slack, _ = LEMMAS[name]
    report = vf.prove(claim, over=over, slack=slack)
    assert (report.verdict, report.excess) == ("proved", None)
    assert report.slack == slack and report.boxes > 1


@pytest.mark.parametrize("name", LEMMAS)
def test_they_are_refuted_with_a_constant_that_is_too_bold(name):
    claim, over, slack, bold = LEMMAS[name]
    report = vf.prove(lambda p, q: claim(p, q, bold), over=over, slack=slack)
    lhs, rhs = claim(*report.witness, bold)
    assert report.refuted and lhs > rhs + slack


def kl_by_hand(p, q):
    if p == 0:
        return -math.log(1 - q)
    return p * log(p / q) + (0 if p == 1 else (1 - p) * log((1 - p) / (1 - q)))


TRUE = [
    (lambda x: (1 + x, math.exp(x)), {"x": (-5, 5)}, None),
    (lambda x: (x / (1 + x), np.log1p(x), x), {"x": (-0.9, 100)}, None),
    (lambda x: (np.cosh(x), np.exp(x * x / 2)), {"x": (-3, 3)}, None),
    (lambda x: (4 * x * (1 - x) * math.log(2), vf.entropy(x)), UNIT, None),
    (lambda x: (special.entr(x), float(sqrt(x * (1 - x)))), UNIT, None),
    (lambda x: (2 * x / math.pi, math.sin(x)), {"x": (0, 1.5)}, None),
    (lambda x: (special.erfc(x), np.exp(-(x**2))), {"x": (0, 6)}, None),
    (lambda x: (x**x, 1), UNIT, None),
    (lambda x: (np.array([x, x * x]), np.where(x > 0.5, 1, 0.5)), UNIT, None),
    (lambda p, q: (2 * (p - q) ** 2, kl_by_hand(p, q)), SQUARE, None),
    (
        lambda p, q: (2 * vf.total_variation(p, q) ** 2, special.rel_entr([p, 1 - p], [q, 1 - q]).sum()),
        SQUARE,
        None,
    ),
    (lambda p, q: (p * p, q * q), SQUARE, lambda p, q: p <= q),
    (lambda p, q: (sqrt(q - p), 1), SQUARE, lambda p, q: 0.1 < p < q and q < 0.9),
    (lambda p, q: (p * q, 0.25), SQUARE, lambda p, q: (p + q <= 1) & (p >= 0)),
    (lambda x, y, z: (x * y + y * z + z * x, x * x + y * y + z * z), dict.fromkeys("xyz", (-1, 1)), None),
    (lambda p, s: (log(1 - p + p * np.exp(s)), p * s + s * s / 8), {"p": (0, 1), "s": (-4, 4)}, None),
]


@pytest.mark.slow
@pytest.mark.parametrize(("claim", "over", "assume"), TRUE)
def test_claims_as_users_write_them(claim, over, assume):
    assert vf.prove(claim, over=over, assume=assume, slack=1e-5).verdict == "proved"


@pytest.mark.slow
@pytest.mark.parametrize("place", [0.0, 1 / 3, 0.7310585, 1.0])
@pytest.mark.parametrize(
    "bump",
    [
        lambda d: np.exp(-((d / 5e-10) ** 2)),
        lambda d: max(0, 1 - abs(d) / 5e-10),
        lambda d: 1 if abs(d) < 5e-10 else 0,
    ],
    ids=["smooth", "tent", "step"],
)
def test_a_violation_in_a_region_a_billionth_wide_is_found(bump, place):
    report = vf.prove(lambda x: (bump(x - place) + x, np.exp(x) - 1 + 0.5 * x * (1 - x)), over=UNIT)
    assert report.refuted and abs(report.witness.x - place) < 2e-9


@pytest.mark.slow
@pytest.mark.parametrize("distance", [lambda p, q: abs(p - 0.3), lambda p, q: abs(p - 0.3) + abs(q - 0.6)])
def test_one_planted_in_pinskers_inequality_is_found(distance):
    def planted(p, q):
        return 2 * (p - q) ** 2 + max(0, 1 - distance(p, q) / 5e-10), vf.kl(p, q)

    assert vf.prove(planted, over=SQUARE).refuted


def test_a_failure_at_one_edge_or_one_point_is_never_proved():
    assert vf.prove(lambda x: (x == 1, 0), over=UNIT).witness == (1.0,)
    assert vf.prove(lambda x: (x == 1 / 3, 0), over=UNIT, boxes=1000).verdict != "proved"
    assert vf.prove(lambda p, q: (vf.kl(p, q), 1e6), over=SQUARE).refuted


def test_a_witness_fails_in_mpmath_and_meets_the_side_condition():
    report = vf.prove(lambda p, q: (np.exp(p), 1 + q + q * q / 2), over=SQUARE, assume=lambda p, q: p < q)
    p, q = map(mp.mpf, report.witness)
    assert p < q and mp.exp(p) > 1 + q + q * q / 2


def sly(x):
    return (x if hasattr(x, "real") else 0), 0.5


@pytest.mark.parametrize(
    ("claim", "options", "reason"),
    [
        (lambda x: (special.gamma(x + 1), 1), {}, "calls gamma"),
        (lambda x: (round(x), 1), {}, "cannot be evaluated symbolically"),
        (lambda x: (x in {0.25}, 0), {}, "cannot be evaluated symbolically"),
        (sly, {}, "uses hasattr"),
        (lambda x: (0 * np.sqrt(x - 0.5), 1), {"boxes": 1000, "slack": 1e-9}, "may be undefined"),
        (lambda x: (0 * np.sqrt(x - 0.5), 1), {"boxes": 1000}, "negative number where x < 1/2"),
        (lambda x: (2, x), {"assume": lambda x: x > 2}, "holds nowhere"),
        (
            lambda x: (2 * np.sin(x) * np.cos(x), np.sin(2 * x)),
            {"boxes": 20, "slack": 1e-9},
            "limit of 20 boxes",
        ),
        (
            lambda x: (2 * np.sin(x) * np.cos(x), np.sin(2 * x)),
            {"seconds": 1e-9, "slack": 1e-9},
            "time limit",
        ),
        (lambda x: (0.8, np.sin(x) / x), {"slack": 1e-9}, "smallest boxes are undecided"),
        (lambda x: (0.8, np.sin(x) / x), {"boxes": 20}, "seems to fail where x = 0"),
    ],
)
def test_what_cannot_be_settled_is_inconclusive(claim, options, reason):
    report = vf.prove(claim, over=UNIT, **options)
    assert report.verdict == "inconclusive" and reason in report.reason
    assert json.dumps(report.to_dict()) and "Lemma" not in report.to_latex()


def test_the_region_that_is_left_holds_the_trouble():
    report = vf.prove(lambda x: (np.sqrt(x - 0.25), 1), over=UNIT, boxes=1000)
    assert report.left["x"][0] == 0 and 0.25 <= report.left["x"][1] < 0.26
    assert report.share_left == pytest.approx(0.25, abs=0.01)


def test_a_claim_that_needs_its_slack_is_told_so():
    report = vf.prove(vf.claim(lambda x: (x * (1 - x), 0.2499), over=UNIT, slack=1e-3))
    assert report.verdict == "proved" and report.excess == pytest.approx(1e-4)


@pytest.mark.parametrize(
    ("claim", "options", "message"),
    [
        (pinsker, {}, "'p' has no range"),
        (lambda P: (P[0], 1), {}, "needs P to be one number"),
        (lambda x: (x, 1), {"over": {"x": [0, np.inf]}}, "an infinite value"),
        (lambda **values: (0, 1), {"over": dict.fromkeys("abcdeghij", (0, 1))}, "at most 8"),
        (lambda x: (x, 1), {"over": UNIT, "seconds": 0}, "seconds must"),
        (lambda x: x <= 1, {"over": UNIT}, "two numbers"),
        (lambda x: (x, 1), {"over": UNIT, "slack": -1}, "slack must"),
    ],
)
def test_bad_input(claim, options, message):
    with pytest.raises(uo.InputError, match=message):
        vf.prove(claim, **options)


@pytest.mark.parametrize(
    ("claim", "over"),
    [
        (lambda n: (2 / n**2, 1 / n**2), {"n": (1e5, 1e9)}),
        (lambda x: (np.exp(-x), np.exp(-2 * x)), {"x": (30, 40)}),
        (lambda x: (1 + x / 2**43, 1), UNIT),
        (lambda x: (1e-200 * x, 0), UNIT),
        (lambda p, q: (2.04 * (p - q) ** 2, vf.kl(p, q)), dict.fromkeys("pq", (0.5, 0.50001))),
    ],
)
def test_no_slack_hides_a_small_violation(claim, over):
    report = vf.prove(claim, over=over)
    assert (report.verdict, report.slack) == ("refuted", 0)
    assert np.greater(*claim(*report.witness))


@pytest.mark.parametrize(
    ("claim", "over"),
    [
        (lambda n: (1 / n**2, 2 / n**2), {"n": (1e5, 1e9)}),
        (lambda x: (np.exp(-2 * x), np.exp(-x)), {"x": (30, 40)}),
        (lambda x: (x, 1), UNIT),
        (lambda p, q: (0, vf.kl(p, q)), SQUARE),
    ],
)
def test_a_proof_with_no_slack_is_exact(claim, over):
    report = vf.prove(claim, over=over)
    assert (report.verdict, report.slack) == ("proved", 0)


@pytest.mark.slow
def test_sides_that_touch_and_have_no_exact_proof_get_advice_to_give_a_slack():
    report = vf.prove(lambda x: (2 * np.sin(x) * np.cos(x), np.sin(2 * x)), over=UNIT, seconds=2)
    assert report.verdict == "inconclusive" and "slack=1e-9" in report.reason


@pytest.mark.parametrize(
    ("claim", "over"),
    [
        (lambda x: (x / 10 - 0.7 * x * (1 / 7), 0), UNIT),
        (lambda x: (0.1 * x + 0.2 * x - 0.3 * x, 0), UNIT),
        (lambda x: (x * x - 2, 0), {"x": (0, math.sqrt(2))}),
        (lambda x: (math.sqrt(2) * x * math.sqrt(2) - 2 * x, 0), UNIT),
    ],
)
def test_a_rounded_constant_refutes_nothing(claim, over):
    assert not vf.prove(claim, over=over, boxes=300).refuted


@pytest.mark.parametrize(
    ("claim", "ends", "exact_gap"),
    [
        (lambda x: (np.exp(-x), np.exp(-2 * x)), (800, 900), lambda x: mp.exp(-x) - mp.exp(-2 * x)),
        (lambda x: (np.exp(2 * x), np.exp(x)), (800, 900), lambda x: mp.exp(2 * x) - mp.exp(x)),
        (lambda x: (np.exp(x), 1 + x), (0, 1e-9), lambda x: mp.exp(x) - 1 - x),
        (lambda x: (x, np.log1p(x)), (0, 1e-9), lambda x: x - mp.log1p(x)),
        (lambda x: (math.erfc(x), 0), (10, 20), mp.erfc),
        (lambda x: (1 + 1 / x, 1), (1e20, 1e30), lambda x: 1 / x),
        (lambda x: (np.log(x), 700), (1, 1e308), lambda x: mp.log(x) - 700),
    ],
)
def test_a_violation_at_the_limits_of_float64_is_refuted(claim, ends, exact_gap):
    report = vf.prove(claim, over={"x": ends}, boxes=20)
    assert report.refuted and ends[0] <= report.witness.x <= ends[1]
    with mp.workdps(100), np.errstate(all="ignore"):
        assert report.excess == pytest.approx(float(exact_gap(mp.mpf(report.witness.x))), rel=1e-6, abs=0)
        assert ("not visible in float64" in repr(report)) != np.greater(*claim(report.witness.x))


@pytest.mark.parametrize(
    ("claim", "ends"),
    [
        (lambda x: (np.exp(-x), np.exp(-800)), (800, 900)),  # The constant is 0 in float64.
        (lambda x: (np.log(1 + 1e-10) * x, 1e-10 * x), (0, 1)),  # It is off in its eighth digit.
        (lambda x: (np.arctan(np.divide(1, -x)), 0), (0, 1)),  # 1/−0 is −∞.
    ],
)
def test_nor_does_one_that_lost_more_than_its_last_digits(claim, ends):
    assert not vf.prove(claim, over={"x": ends}, boxes=20).refuted


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        (lambda x: (x, np.array([2])[0] ** 64 * 1.0), "but not in high precision"),  # The int wraps to 0.
        (lambda x: (x, special.y0(1)), "could not be re-evaluated in high precision: the function y0"),
    ],
)
def test_a_failure_that_only_float64_shows_is_named(claim, reason):
    report = vf.prove(claim, over=UNIT, boxes=20)
    assert report.verdict == "inconclusive" and reason in report.reason


def test_sides_that_underflow_are_compared_exactly():
    assert vf.prove(lambda x: (np.exp(-2 * x), np.exp(-x)), over={"x": (800, 900)}).verdict == "proved"


def test_a_range_of_integers_means_its_items():
    def claim(n):
        return 0, (n - 2) * (n - 3)

    assert vf.prove(claim, over={"n": range(1, 6)}).verdict == "proved"
    assert vf.prove(claim, over={"n": (1, 5)}).refuted
    with pytest.raises(uo.InputError, match="more than 1,000 values"):
        vf.prove(claim, over={"n": range(0, 10**12, 2)})


def test_an_integer_that_no_float_holds_is_refused():
    with pytest.raises(uo.InputError, match="contains 9007199254740993"):
        vf.prove(lambda n: (n, 2**53), over={"n": [2**53 + 1]})


def test_a_list_means_its_items():
    def claim(x, c):
        return c * x * (1 - x), 0.1

    report = vf.prove(claim, over={"x": [0, 0.01, 1], "c": (0, 5)})
    assert report.verdict == "proved" and "x ∈ {0, 0.01, 1} and 0 ≤ c ≤ 5" in repr(report)
    assert r"\{" in report.to_latex()
    assert vf.prove(claim, over={"x": [0, 0.3, 1], "c": 0.5}).witness == (0.3, 0.5)


@pytest.mark.parametrize("over", [{"x": [0.1, 0.7]}, {"x": (0.1, 0.7)}])
def test_with_a_slack_too_an_end_or_an_item_means_its_decimal(over):
    assert vf.prove(lambda x: (sqrt(x - 0.1) + sqrt(0.7 - x), 2), over=over, slack=1e-9).verdict == "proved"
    assert vf.prove(lambda x: (x, 0.69), over=over, slack=1e-9).witness == (0.7,)


def steps(x):
    return (2, 1) if abs(x - 0.3) < 0.01 else (0, 0)


def tent(x):
    low, middle, high = (abs(x - a) - np.maximum(x - a, 0) for a in (0.125, 0.25, 0.375))
    return low - 2 * middle + high, 0.1


@pytest.mark.parametrize("claim", [steps, tent])
def test_two_jumps_or_kinks_at_one_place_do_not_cancel(claim):
    assert vf.prove(claim, over=UNIT, slack=1e-9).refuted


def test_a_subnormal_value_is_not_expanded_about_zero():
    def claim(x, y):
        return (1e-8 - (y - 0.3137) ** 2 if x > 0 else -1.0), 0

    assert vf.prove(claim, over={"x": [0, 5e-324], "y": (0, 1)}, slack=1e-12).refuted


def test_a_listed_nan_is_refused():
    with pytest.raises(uo.InputError, match="contains NaN"):
        vf.prove(lambda x: (x, 9), over={"x": [0, math.nan, 1, 8]})
