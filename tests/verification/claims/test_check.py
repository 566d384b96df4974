import json
import math
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure

import ucrlopt as uo
import verification as vf
from tests.verification.claims.examples import FALSE, TRUE, l1, scipy_kl, transport


@pytest.mark.slow
@pytest.mark.parametrize("name", TRUE)
def test_rounding_does_not_refute_a_tight_claim(name):
    claim, over = TRUE[name]
    assert vf.check_claim(claim, over=over, evaluations=1500).verdict == "not refuted"


@pytest.mark.slow
@pytest.mark.parametrize("name", FALSE)
def test_a_subtly_false_claim_is_refuted_by_a_witness_that_violates_it(name):
    claim, over = FALSE[name]
    report = vf.check_claim(claim, over=over)
    assert report.refuted
    lhs, rhs = claim(*report.witness)
    assert np.any(lhs > rhs)


def test_a_witness_is_marked_by_the_arithmetic_that_confirmed_it():
    exact = vf.check_claim(lambda P, Q: (l1(P, Q), vf.sqrt(vf.kl(P, Q))))
    assert exact.precision == "mpmath"
    in_math = vf.check_claim(lambda P, Q: (l1(P, Q), math.sqrt(vf.kl(P, Q))))
    assert in_math.precision == "mpmath"
    solved = vf.check_claim(lambda mdp: (uo.solve(mdp).gain, 0.9), over={"mdp": vf.SmallMDP()})
    assert (solved.precision, solved.caveats) == ("float64", ())
    assert "error bounds" in str(solved)


def test_mpmath_overrules_a_violation_that_is_steady_in_float64():
    report = vf.check_claim(lambda x: (x, (1e30 + x) - 1e30 + 1e-3), over={"x": (1, 2)}, evaluations=300)
    assert report.verdict == "inconclusive"
    assert report.counts["rounding"] == sum(report.counts.values())


def test_the_tightest_ratio_is_found():
    report = vf.check_claim(lambda P, f: (vf.variance(P, f), vf.span(f) ** 2), evaluations=3000)
    assert report.witness is None
    assert report.ratio == pytest.approx(1 / 4, rel=1e-5)
    assert vf.variance(*report.tightest) == report.lhs


@pytest.mark.parametrize(
    ("claim", "assume", "outcome"),
    [
        (lambda P, Q, f: 1 / 0, None, "raised"),
        (lambda P, Q, f: (math.nan, 1), None, "nan"),
        (lambda P, Q, f: ((-1.0) ** 0.5, 1), None, "nan"),
        (lambda P, Q, f: (1, math.inf), None, "infinite"),
        (lambda P, Q, f: (1, 0), lambda P: P[0] > 1, "excluded"),
        (lambda P, Q, f: (1, 0), lambda P: P[1000] > 0, "raised"),
    ],
)
def test_a_claim_that_cannot_be_evaluated_is_inconclusive(claim, assume, outcome):
    report = vf.check_claim(claim, assume=assume, evaluations=500)
    assert (report.verdict, report.refuted, report.witness) == ("inconclusive", False, None)
    assert report.counts[outcome] == sum(report.counts.values())
    assert (report.error is not None) == (outcome == "raised")
    json.dumps(report.to_dict(), allow_nan=False)


def test_a_side_condition_bounds_the_search_and_the_witness():
    def check(limit):
        return vf.check_claim(
            lambda x: (x**2, x), over={"x": (0, 9)}, assume=lambda x: x <= limit, evaluations=1000
        )

    assert check(1).verdict == "not refuted"
    assert 1 < check(1.01).witness.x <= 1.01


@pytest.mark.slow
@pytest.mark.parametrize("kl", [vf.kl, scipy_kl])
def test_a_side_condition_met_only_by_rounding_gives_no_witness(kl):
    report = vf.check_claim(
        lambda P, Q, radius: (l1(P, Q), vf.sqrt(2 * radius)),
        over={"radius": (0, 1)},
        assume=lambda P, Q, radius: kl(P, Q) <= radius,
        evaluations=2000,
    )
    assert report.verdict == "not refuted"


def test_a_claim_that_overwrites_its_arguments_gets_the_same_report():
    def clean(P, Q, f):
        return transport(P, Q, f, 0.3)

    def careless(P, Q, f):
        sides = clean(P, Q, f)
        P[:], Q[:], f[:] = 7, 7, 7
        return sides

    assert vf.check_claim(careless).to_dict() == vf.check_claim(clean).to_dict() | {"subject": "careless"}


def test_every_kind_of_variable_stays_in_its_range():
    over = {"n": range(3, 9), "even": range(0, 9, 2), "x": (-2, 3), "y": vf.Real(1), "word": ["a", "b"]}
    over |= {"v": vf.Vector(0, 1, size=4), "R": vf.Distribution(size=3)}
    seen = []

    def claim(word, n, even, x, y, v, R, P, scale=2):
        seen.append((word, n, even, x, y, v, R, P))
        return x, 4 * scale

    assert vf.check_claim(claim, over=over, sizes=[5, 7], evaluations=1000).verdict == "not refuted"
    word, n, even, x, y, v, R, P = zip(*seen, strict=True)
    assert (set(word), set(n), set(even)) == ({"a", "b"}, set(range(3, 9)), {0, 2, 4, 6, 8})
    assert {type(k) for k in n} == {int}
    assert (min(x), max(x), min(y), np.min(v), np.max(v)) == (-2, 3, 1, 0, 1)
    assert (np.shape(v)[1], np.shape(R)[1], {len(p) for p in P}) == (4, 3, {5, 7})
    assert all(p.min() >= 0 and abs(p.sum() - 1) < 1e-14 for p in P + R)


def test_a_witness_can_be_read_in_every_way():
    def claim(n, *, x):
        return n * x, 5

    witness = pickle.loads(pickle.dumps(vf.check_claim(claim, over={"x": (0, 1), "n": range(9)}))).witness
    n, x = witness
    assert dict(witness) == {"n": witness.n, "x": witness["x"]} == {"n": n, "x": x}
    assert claim(**witness)[0] > 5


def test_the_seed_decides_the_search():
    first, again, other = (vf.check_claim("pinsker", seed=s, evaluations=500).to_dict() for s in (1, 1, 2))
    assert first == again != other


def test_users_text_stays_text():
    def claim(P):
        if P[0] > 0.9:
            raise KeyError("<script>")
        return P[0], 1

    claim.__name__ = r"<b>$\nonsense$"
    report = vf.check_claim(claim, evaluations=500)
    assert "&lt;script&gt;" in report._repr_html_()
    assert "<b>$" not in report._repr_html_()
    assert report.plot()._repr_png_().startswith(b"\x89PNG")


def test_the_plot_shows_the_points_and_the_witness_below_zero():
    report = vf.check_claim("pinsker-fourth-order-twin")
    axes = Figure().subplots(1, 2)[1]
    assert report.plot(ax=axes) is axes.figure
    *clouds, star = axes.lines
    assert (
        0.9 * report.counts["held"] < sum(len(cloud.get_ydata()) for cloud in clouds) <= report.counts["held"]
    )
    assert star.get_ydata()[0] == pytest.approx((report.rhs - report.lhs) / (report.rhs + report.lhs))


@pytest.mark.parametrize(
    ("claim", "options", "message"),
    [
        ("pinkser", {}, "most similar name in verification.CLAIMS is 'pinsker'"),
        (3, {}, "must be a function"),
        (lambda: (0, 1), {}, "no variable"),
        (lambda P, Q, f: True, {}, r"must return two numbers \(lhs, rhs\)"),
        (lambda P, Q, f: (None, 1), {}, "must return two numbers"),
        (lambda x: (x, 1), {}, "'x' has no range"),
        (lambda x: (x, 1), {"over": {"y": (0, 1)}}, "no parameter 'y'"),
        (lambda x: (x, 1), {"over": {"x": (1, 0)}}, "low <= high"),
        (lambda x: (x, 1), {"over": {"x": (0, math.nan)}}, "low <= high"),
        (lambda x: (x, 1), {"over": {"x": []}}, "is empty"),
        (lambda x: (x, 1), {"over": {"x": "real"}}, "must be .low, high."),
        (lambda x: (x, 1), {"over": [(0, 1)]}, "must be a dict"),
        ("pinsker", {"assume": lambda z: True}, "assume has the unknown parameter"),
        ("pinsker", {"sizes": [0]}, "a size must be"),
        ("pinsker", {"sizes": range(1, 10**12)}, "a size must be"),
        ("pinsker", {"sizes": []}, "at least one alphabet size"),
        ("pinsker", {"evaluations": 1e12}, "evaluations must be"),
        ("pinsker", {"seed": -1}, "seed must be"),
    ],
)
def test_bad_input_names_its_cause(claim, options, message):
    with pytest.raises(uo.InputError, match=message):
        vf.check_claim(claim, **options)


@pytest.mark.parametrize("seed", range(3))
def test_inputs_too_small_for_a_hundred_digits_refute_nothing(seed):
    def hoeffding(p, x):
        return vf.log(1 - p + p * vf.exp(x)) - x * p, x * x / 8

    report = vf.check_claim(hoeffding, over={"p": (0, 1), "x": (-10, 10)}, evaluations=1000, seed=seed)
    assert report.verdict == "not refuted"
    tiny = vf.check_claim(hoeffding, over={"p": [1.0], "x": (-1e-120, -1e-130)}, evaluations=100, seed=seed)
    assert not tiny.refuted


def test_the_report_says_how_it_read_the_variables():
    claim = vf.Claim(
        name="mine",
        function=lambda p, x: (x * (1 - x), p[0] + 0.1),
        over={"p": vf.Distribution(), "x": [0, 1]},
    )
    text = repr(vf.check_claim(claim, evaluations=100))
    assert "mine: not refuted" in text and "p: Distribution" in text and "x: one of the 2 values" in text


def test_an_equality_in_a_chain_does_not_hide_a_failure_after_it():
    def chain(P, Q):
        distance = vf.total_variation(P, Q)
        return abs(P - Q).sum() / 2, distance, vf.sqrt(vf.kl(P, Q) / 2.01), np.inf

    report = vf.check_claim(chain)
    assert (report.verdict, report.link) == ("refuted", 1)
    assert chain(*report.witness)[1:3] == (report.lhs, report.rhs)
    assert "term 2 = " in repr(report) and "> term 3 = " in repr(report)


def test_a_true_chain_is_one_claim():
    report = vf.check_claim(lambda x: (x / (1 + x), np.log1p(x), x), over={"x": (0, 9)}, evaluations=300)
    assert report.verdict == "not refuted" and sum(report.counts.values()) > 500


def test_the_tightest_point_is_away_from_p_equal_to_q():
    report = vf.check_claim("pinsker", evaluations=1500)
    assert vf.total_variation(*report.tightest) >= 0.0099
    assert 0.999 < report.ratio <= report.greatest_ratio * (1 + 1e-5) and report.greatest_ratio <= 1
