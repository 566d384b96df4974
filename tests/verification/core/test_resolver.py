import math
from fractions import Fraction

import numpy as np
import pytest

import ucrlopt as uo
import verification as vf
from verification.core.resolver import kind_of


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda P, Q, f: 0, "claim"),
        (lambda P_hat, P, n, delta: 0, "tail"),
        (vf.claim(lambda P_hat, n: 0, over={"P_hat": vf.Distribution(), "n": [1]}), "claim"),
        (lambda counts, delta: 0, "rule"),
        (lambda mean, variance, n, delta: 0, "reward-rule"),
        (lambda rewards, delta: 0, "reward-rule"),
        (lambda successes, n: 0, "interval"),
        (lambda center, delta: 0, "set"),
        (lambda counts, p, n, delta: 0, "tail"),
        (lambda mu_hat, mu, n, delta: 0, "tail"),
        (lambda what, n: 0, None),
        (lambda a, b, c: 0, None),
        (lambda x, n: 0, None),
        (lambda a, b: 0, None),
        (3, None),
    ],
)
def test_a_functions_kind_is_read_from_its_parameters(function, kind):
    assert kind_of(function) == kind


@pytest.mark.parametrize(
    ("claim", "name"),
    [
        (lambda P, Q, R: (vf.kl(P, R) - vf.kl(P, Q), vf.log(Q / R).max()), "R"),
        (lambda p, q: (vf.kl(p, q), (p - q) ** 2 / (q * (1 - q))), "p"),
        (lambda P, Q, R: (P @ R, 1), "R"),
        (lambda P, Q, weight: (vf.total_variation(P, Q) * weight, 1), "weight"),
        (lambda a, b, c: (3 * a * b * c, a**3 + b**3 + c**3), "a"),
    ],
)
def test_a_range_that_the_name_does_not_give_is_asked_for(claim, name):
    with pytest.raises(uo.InputError, match=f"'{name}' has no range.*over="):
        vf.check_claim(claim)


def test_the_search_for_a_constant_asks_too():
    with pytest.raises(uo.InputError, match="over="):
        vf.best_constant(lambda p, q, c: (vf.kl(p, q), c * (p - q) ** 2 / q / (1 - q)))


def test_parameters_of_any_names_can_be_two_distributions_and_a_function():
    over = {"mu": vf.Distribution(), "nu": vf.Distribution(), "g": vf.Vector()}
    report = vf.check_claim(lambda mu, nu, g: (nu @ g - mu @ g, abs(mu - nu).sum()), over=over)
    assert report.refuted and not report.caveats
    assert report.witness.mu.sum() == report.witness.nu.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "claim",
    [
        lambda x, y, /: (x, y),
        lambda x, /, y: (x, y),
        lambda **values: (values["x"], values["y"]),
    ],
)
def test_every_style_of_parameter_gets_its_own_variable(claim):
    assert vf.check_claim(claim, over={"x": (0, 1), "y": (2, 3)}, evaluations=100).verdict == "not refuted"


def test_a_side_condition_is_matched_by_name_and_not_by_its_number_of_parameters():
    with pytest.raises(uo.InputError, match=r"unknown parameter 'b'.*among: x, y"):
        vf.check_claim(lambda x, y: (x, y), over={"x": (0, 1), "y": (0, 1)}, assume=lambda b, a: a <= b)


def test_the_draw_of_a_tail_bound_is_known_by_its_name():
    with pytest.raises(uo.InputError, match="call them P_hat and P"):
        vf.check_tail(lambda x, P, n, delta: (x[0], 1))


def test_two_models_have_one_shape():
    def claim(first, second):
        shapes.add((first.rewards.shape, second.rewards.shape))
        return abs(first.rewards - second.rewards).max(), 1

    shapes = set()
    report = vf.check_claim(
        claim, over={"first": vf.SmallMDP(), "second": vf.SmallMDP(states=4)}, evaluations=200
    )
    assert len(shapes) > 3
    assert all(first == second for first, second in shapes)
    assert (report.verdict, report.counts["raised"]) == ("not refuted", 0)


def test_a_list_that_sums_to_one_means_its_items():
    report = vf.check_claim(lambda p: (p, 0.5), over={"p": [0.3, 0.7]})
    assert report.witness.p == 0.7


@pytest.mark.parametrize("listed", [[0.3, 0.7], np.array([0.3, 0.7]), [[0.3, 0.7]], [[0.5, 0.5], [0.3, 0.7]]])
def test_a_list_for_a_distribution_fixes_it_and_the_alphabet(listed):
    report = vf.check_claim(lambda P, f: (P @ f, 0.6 * f.sum()), over={"P": listed, "f": vf.Vector(0, 1)})
    assert report.witness.P.tolist() == [0.3, 0.7]
    assert report.counts["raised"] == 0


def test_a_listed_distribution_sums_to_exactly_one():
    over = {"P": [0.7, 0.2, 0.1]}  # In float64 their sum is below 1.
    assert not vf.check_claim(lambda P: (1, math.floor(P.sum())), over=over, evaluations=100).refuted


def test_a_list_for_a_distribution_must_be_one():
    with pytest.raises(uo.InputError, match="sum to 1"):
        vf.check_claim(lambda P: (P, 1), over={"P": [0.1, 0.2]})


_TWO_LENGTHS = [[0.1, 0.2, 0.7], [0.5, 0.5]]


@pytest.mark.parametrize("over", [{"P": _TWO_LENGTHS}, {"P": _TWO_LENGTHS, "Q": _TWO_LENGTHS}])
def test_listed_distributions_of_two_lengths_stay_on_one_alphabet(over):
    report = vf.check_claim(lambda P, Q: (P.min(), 1 / len(Q)), over=over, evaluations=200)
    assert report.verdict == "not refuted"
    report = vf.check_claim(lambda P, Q: (len(P) + len(Q), 5), over=over, evaluations=200)
    assert len(report.witness.P) == len(report.witness.Q) == 3


def test_sizes_select_among_listed_distributions():
    report = vf.check_claim(lambda P: (len(P), 2), over={"P": _TWO_LENGTHS}, sizes=2, evaluations=200)
    assert report.verdict == "not refuted"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": {"P": [0.5, 0.5]}, "sizes": 3}, r"sizes must be among \[2\]"),
        ({"over": {"P": [0.5, 0.5], "Q": [0.1, 0.2, 0.7]}}, "the same length"),
    ],
)
def test_lengths_that_cannot_agree_are_refused(options, message):
    with pytest.raises(uo.InputError, match=message):
        vf.check_claim(lambda P, Q: (len(P), len(Q)), **options)


def _hoeffding_radius(n, delta):
    return math.sqrt(math.log(1 / delta) / (2 * n))


@pytest.mark.parametrize(
    ("bound", "over"),
    [
        (
            lambda Q_hat, Q, P, n, delta: ((Q_hat - Q) @ P, _hoeffding_radius(n, delta)),
            {"Q": vf.Distribution(), "P": vf.Distribution()},
        ),
        (lambda Q_hat, Q, P, n, delta: ((Q_hat - Q)[..., 0], P * _hoeffding_radius(n, delta)), {"P": (1, 2)}),
        (lambda mu_hat, mu, n, delta, p=2: (mu_hat - mu, _hoeffding_radius(n, delta)), {"mu": (0, 1)}),
        (
            lambda p_hat, p, n, alpha=2: (p_hat - p, alpha * _hoeffding_radius(n, 0.05)),
            {"p": (0, 1), "delta": 0.05},
        ),
        (lambda p_hat, p, n, delta: (abs(p_hat - p), 0), {"p": range(2)}),
    ],
)
def test_a_true_tail_bound_is_not_refuted_by_a_misread_variable(bound, over):
    assert vf.check_tail(bound, over=over, evaluations=40).verdict == "not refuted"


def test_a_side_condition_may_be_a_generator():
    report = vf.check_claim(
        lambda u: (u.max(), 1), over={"u": vf.Vector(0, 2)}, assume=lambda u: (x <= 1 for x in u), sizes=2
    )
    assert report.verdict == "not refuted"


def test_a_side_condition_that_returns_sides_is_not_taken_for_true():
    report = vf.check_claim(lambda x: (x, 1), over={"x": (0, 2)}, assume=lambda x: (x, 1), evaluations=100)
    assert report.verdict == "inconclusive"
    assert "must return True or False" in report.error


def test_a_set_is_no_pair_of_sides():
    with pytest.raises(uo.InputError, match="must return two numbers"):
        vf.check_claim(lambda x: {x, 3}, over={"x": (0, 2)})


def test_a_range_may_end_at_a_fraction():
    report = vf.check_claim(lambda x: (3 * x, 1), over={"x": (0, Fraction(1, 3))}, evaluations=200)
    assert report.verdict == "not refuted"


def test_every_item_of_a_long_list_is_tried():
    tried = set()
    vf.check_claim(lambda k: (tried.add(k) or 0, 1), over={"k": list(range(0, 200, 2))}, evaluations=4000)
    assert len(tried) == 100


def test_a_fixed_size_of_p_holds_for_q_and_f_too():
    def lengths_agree(P, Q, f):
        return len(Q) + len(f), 2 * len(P)

    report = vf.check_claim(lengths_agree, over={"P": vf.Distribution(size=2)}, evaluations=200)
    assert report.verdict == "not refuted"


def test_a_default_for_the_number_of_points_is_not_overwritten():
    def bound(P_hat, P, n, delta, m=10):
        return abs(P_hat - P).sum(), m

    with pytest.raises(uo.InputError, match="whether 'm' is the alphabet size"):
        vf.check_tail(bound)


def test_an_array_without_axes_is_one_value():
    over = {"x": np.array(2.0), "y": (0, 1)}
    assert vf.check_claim(lambda x, y: (x, y), over=over, evaluations=100).witness.x == 2
    assert vf.prove(lambda x, y: (y, x), over=over).verdict == "proved"
