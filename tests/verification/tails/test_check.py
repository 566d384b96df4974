import itertools
import json
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import betaincinv

import ucrlopt as uo
import verification as vf


def free_of_m(P_hat, P, n, delta):
    return abs(P_hat - P).sum(axis=-1), np.sqrt(2 * np.log(1 / delta) / n)


def radius(P, n, delta):
    return math.sqrt(2 * math.log((2 ** len(P) - 2) / delta) / n)


def l1_tail(P, n, threshold):
    """The probability that ‖P̂ − P‖₁ exceeds a threshold, in fractions."""
    total = Fraction(0)
    for draws in itertools.combinations_with_replacement(range(len(P)), n):
        counts = [draws.count(point) for point in range(len(P))]
        if sum(abs(Fraction(count, n) - mass) for count, mass in zip(counts, P, strict=True)) > threshold:
            terms = (mass**count / math.factorial(count) for count, mass in zip(counts, P, strict=True))
            total += math.factorial(n) * math.prod(terms)
    return total


@pytest.mark.parametrize("name", vf.TAILS)
def test_the_catalogues_verdicts(name):
    entry = vf.TAILS[name]
    assert vf.check_tail(name, evaluations=80).verdict == ("refuted" if entry.known_false else "not refuted")


@pytest.mark.slow
def test_a_full_search_reaches_256_points():
    report = vf.check_tail("weissman", seed=1)
    assert (report.verdict, report.sizes[0], report.sizes[-1]) == ("not refuted", 2, 256)
    assert 0.3 < report.probability / report.worst.delta <= 1


def test_the_published_probability_of_the_bound_free_of_m():
    report = vf.check_tail(free_of_m, over={"P": [0.2] * 5, "n": 10, "delta": 0.05})
    assert (report.refuted, report.draws) == (True, 0)
    assert report.probability == pytest.approx(0.12822784, abs=1e-8)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(st.integers(0, 5), min_size=2, max_size=4).filter(any), st.integers(1, 8), st.integers(0, 19))
def test_probabilities_are_those_of_exact_fractions_ties_included(weights, n, tenths):
    P = [Fraction(weight, sum(weights)) for weight in weights]
    over = {"P": [float(mass) for mass in P], "n": n, "delta": 0.123}
    report = vf.check_tail(lambda P_hat, P: (abs(P_hat - P).sum(), tenths / 10), over=over, evaluations=10)
    expected = l1_tail(P, n, Fraction(tenths, 10))
    assert report.probability == pytest.approx(float(expected), abs=1e-12)
    assert report.refuted == (expected > 0.123)


def test_a_far_tail_at_a_large_n_is_the_binomial_one():
    over = {"p": 0.3, "n": 10**6, "delta": 1e-25}
    report = vf.check_tail(lambda p_hat, p: (p_hat, 0.304), over=over, evaluations=10)
    assert report.probability == pytest.approx(stats.binom.sf(304_000, 10**6, 0.3), rel=1e-7)


@pytest.mark.parametrize(
    "distance",
    [
        lambda P_hat, P: abs(P_hat - P).sum(),
        lambda P_hat, P: np.linalg.norm(P_hat - P, 1),
        lambda P_hat, P: sum(math.fabs(x - y) for x, y in zip(P_hat, P, strict=True)),
        lambda P_hat, P: abs(P_hat - P).sum(axis=0),
        lambda P_hat, P: abs(P_hat - P).sum(axis=1),
        lambda P_hat, P: abs(P_hat - P).sum(axis=-1) * len(P_hat) / len(P),
        lambda P_hat, P: np.abs(np.subtract(P_hat, P, out=P_hat), out=P).sum(),
    ],
    ids=["no axis", "norm", "math", "first axis", "matrices only", "len of the draw", "in place"],
)
def test_every_habit_of_writing_gives_the_same_probability(distance):
    def bound(P_hat, P, n, delta):
        return distance(P_hat, P), math.sqrt(2 * math.log(1 / delta) / n)

    report = vf.check_tail(bound, over={"P": [0.2] * 5, "n": 10, "delta": 0.05}, evaluations=10)
    assert report.probability == pytest.approx(0.12822784, abs=1e-8)


def test_an_enumerated_witness_is_true_and_round():
    report = vf.check_tail(free_of_m)
    P, n, delta = report.witness
    assert (delta, report.draws) == (0.05, 0)
    threshold = math.sqrt(2 * math.log(1 / delta) / n)
    expected = l1_tail([Fraction(mass).limit_denominator(1000) for mass in P], n, threshold)
    assert report.probability == pytest.approx(float(expected))
    assert report.probability > delta
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["witness"]["n"] == n


@pytest.mark.slow
@pytest.mark.parametrize("law", ["multinomial", "dirichlet"])
def test_a_bound_that_fails_only_on_large_alphabets_has_a_simulated_witness(law):
    def bound(P_hat, P, n, delta):
        return abs(P_hat - P).sum(), math.sqrt(2 * (40 + math.log(1 / delta)) / n)

    report = vf.check_tail(bound, law=law)
    P, n, delta = report.witness
    rng = np.random.default_rng(5)
    draws = rng.dirichlet(n * P, 4000) if law == "dirichlet" else rng.multinomial(n, P, 4000) / n
    share = np.mean([np.greater(*bound(draw, P, n, delta)) for draw in draws])
    assert len(P) > 64
    assert delta < report.interval[0] <= share <= report.interval[1]
    assert "1e-09" in repr(report)


def test_a_dirichlet_probability_is_the_beta_one():
    over = {"p": 0.3, "n": 10, "delta": 0.05}
    report = vf.check_tail(lambda p_hat, p: (p_hat, 0.5), law="dirichlet", over=over, evaluations=10)
    assert 0.05 < report.interval[0] < stats.beta.sf(0.5, 3, 7) < report.interval[1]


def clopper_pearson(p_hat, p, n, delta):
    hits = round(p_hat * n)
    return p, 1 if hits == n else betaincinv(hits + 1, n - hits, 1 - delta)


TRUE = {
    "equal sides": (lambda P_hat, P, n, delta: (abs(P_hat - P).sum(), 2 * (P_hat - P).clip(0).sum()), {}),
    "noise against 0": (lambda P_hat, P, n, delta: (np.sqrt(abs(P_hat.sum() - 1)), 0), {}),
    "lost digits": (
        lambda P_hat, P, n, delta: (abs(P_hat - P).sum() / 2, math.sqrt(1 - math.exp(-vf.kl(P_hat, P)))),
        {"over": {"P": [0.3 + 2e-9, 0.7 - 2e-9], "n": 10, "delta": 0.01}},
    ),
    "a floor": (
        lambda p_hat, p, n, delta: (round(p_hat * n), int(p_hat * n)),
        {"over": {"p": 0.29, "n": 100, "delta": 0.01}},
    ),
    "an overflow": (
        lambda P_hat, P, n, delta: (1, 1e300 / np.exp(n) * np.exp(n / 2)),
        {"over": {"n": (700, 800)}},
    ),
    "a large constant f": (
        lambda P_hat, P, n, delta, f: ((P_hat - P) @ f, np.ptp(f) * np.sqrt(np.log(1 / delta) / (2 * n))),
        {"over": {"f": vf.Vector()}},
    ),
    "an exact quantile": (clopper_pearson, {"over": {"n": (1, 30)}}),
    "an exact Dirichlet quantile": (
        lambda p_hat, p, n, delta: (p_hat, betaincinv(n * p, n * (1 - p), 1 - delta)),
        {"law": "dirichlet", "over": {"p": (0.01, 0.99)}},
    ),
    "a mean, read as one": (lambda p_hat, p, n, delta: (p - p_hat, np.sqrt(np.log(1 / delta) / (2 * n))), {}),
    "counts": (lambda counts, P, n, delta, m: (abs(counts / n - P).sum(), radius(range(m), n, delta)), {}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TRUE)
def test_rounding_and_ties_never_refute_a_true_bound(name):
    bound, options = TRUE[name]
    assert not vf.check_tail(bound, **options, evaluations=100).refuted


def test_entries_must_hold_at_once():
    def entrywise(P_hat, P, n, delta):
        return abs(P_hat - P), np.sqrt(np.log(2 / delta) / (2 * n)) / 2

    over = {"P": [0.25] * 4, "n": 12, "delta": 0.05}
    report = vf.check_tail(entrywise, over=over, evaluations=10)
    by_max = vf.check_tail(lambda P_hat, P: (abs(P_hat - P).max(), math.sqrt(math.log(40) / 96)), over=over)
    assert report.probability == pytest.approx(by_max.probability)
    assert "all entries" in " ".join(repr(report).split())


def test_a_chain_fails_with_either_link():
    over = {"p": 0.5, "n": 4, "delta": 0.05}
    report = vf.check_tail(lambda p_hat, p: (0.25, p_hat, 0.75), over=over, evaluations=10)
    assert report.probability == pytest.approx(2 / 16)


@pytest.mark.slow
@pytest.mark.parametrize(("power", "verdict"), [(1, "not refuted"), (0.3, "refuted")])
def test_delta_may_be_a_function_of_a_threshold(power, verdict):
    def chance(t, m):
        return math.exp(-t) * (math.e * t / (m - 1)) ** (power * (m - 1))

    report = vf.check_tail(
        lambda P_hat, P, n, t: (n * vf.kl(P_hat, P), t),
        over={"t": (0, 60), "delta": chance},
        assume=lambda t, m: t > m - 1,
        evaluations=200,
    )
    assert report.verdict == verdict
    assert report.worst.delta == chance(report.worst.t, len(report.worst.P))


def test_ranges_and_side_conditions_are_kept():
    over = {"n": range(30, 41), "delta": (0.1, 0.2)}
    report = vf.check_tail(free_of_m, over=over, sizes=[7], assume=lambda P, n: P.min() > 0.1 and n % 2)
    P, n, delta = report.witness
    assert (len(P), n % 2) == (7, 1)
    assert 30 <= n <= 40
    assert 0.1 <= delta <= 0.2
    assert P.min() > 0.1


@pytest.mark.parametrize(
    ("bound", "options", "why"),
    [
        (lambda P_hat, P, n, delta: (P_hat.summ(), 1), {}, "AttributeError"),
        (lambda P_hat, P, n, delta: (np.log(P_hat.min() - 0.4), 1), {}, "NaN"),
        (free_of_m, {"assume": lambda n: n < 0}, "side condition"),
        # A nearly deterministic P would have few outcomes, which could be enumerated.
        ("weissman", {"over": {"P": [0.01] * 100, "n": 1000, "delta": 1e-8}}, "simulation"),
    ],
)
def test_no_evidence_is_inconclusive(bound, options, why):
    report = vf.check_tail(bound, **options, evaluations=30)
    assert report.verdict == "inconclusive"
    assert why in " ".join(repr(report).split())
    assert json.dumps(report.to_dict(), allow_nan=False)


def test_the_seed_decides_the_report():
    first, again, other = (repr(vf.check_tail("weissman", evaluations=30, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"claim": "weisman"}, "'weissman'"),
        ({"claim": 3}, "must be a function"),
        ({"claim": lambda P, n, delta: (0, 1)}, "first parameter of a tail bound"),
        ({"claim": lambda P_hat, P, n: (0, 1)}, "no parameter delta"),
        ({"claim": lambda P_hat, P, n, delta, t: (0, 1)}, "'t' has no range"),
        ({"claim": lambda P_hat, P, n, delta: P_hat.max() < 1}, r"\(lhs, rhs\)"),
        ({"law": "gaussian"}, "law must"),
        ({"over": {"x": (0, 1)}}, "no parameter 'x'"),
        ({"over": {"n": 2.5}}, "n must be a whole"),
        ({"over": {"n": (9, 3)}}, "low <= high"),
        ({"over": {"delta": 5}}, "delta must"),
        ({"over": {"P": [0.5, 0.4]}}, "P must sum to 1"),
        ({"over": {"P": [0.5, 0.5]}, "sizes": 3}, "sizes must"),
        ({"assume": lambda P_hat: True}, "assume has the unknown parameter"),
        ({"sizes": []}, "at least one alphabet size"),
        ({"sizes": 10**6}, "a size"),
        ({"evaluations": 0}, "evaluations"),
    ],
)
def test_bad_input_names_its_cause(changes, cause):
    with pytest.raises(uo.InputError, match=cause):
        vf.check_tail(**{"claim": free_of_m} | changes)


@pytest.mark.slow
def test_a_witness_is_given_in_latex_and_plotted():
    report = vf.check_tail(free_of_m, over={"P": [0.2] * 5, "n": 10, "delta": 0.05}, evaluations=10)
    assert "$P$ uniform on 5 points" in report.to_latex()
    assert r"\delta = \frac{1}{20}" in report.to_latex()
    star = report.plot().axes[0].lines[-2]
    assert star.get_xydata()[0] == pytest.approx([10, 0.12822784 / 0.05])


@pytest.mark.parametrize("seed", range(3))
def test_a_bound_that_fails_only_at_one_sample_and_a_large_delta_is_refuted(seed):
    # One draw from the uniform distribution on m points always deviates by 1 − 1/m. That exceeds
    # √(log(6/0.99)/2) = 0.949 from m = 20 on.
    def largest_deviation(P_hat, P, n, delta):
        return abs(P_hat - P).max(axis=-1), np.sqrt(np.log(6 / delta) / (2 * n))

    report = vf.check_tail(largest_deviation, seed=seed)
    assert report.refuted and report.witness.n == 1
