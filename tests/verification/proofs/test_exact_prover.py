"""With no slack, `prove` proves true lemmas exactly, and never a false claim."""

import json
import math
import pickle
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import exp, inf, log, sqrt

import verification as vf
from tests.verification.proofs.false_claims import false_claim, is_proved_without_samples
from tests.verification.proofs.lemmas import HELD_OUT, NOT_PROVED, SEEN, STANDARD
from verification.proofs.checker import rules
from verification.proofs.checker.replay import Proof
from verification.proofs.search.best_first import Search

NO_HURRY = 120  # In seconds, so that no verdict depends on the speed of the machine.
POSITIVE, REAL = (0, inf), (-inf, inf)


@pytest.mark.parametrize("lemma", STANDARD, ids=lambda lemma: lemma.name)
def test_a_standard_lemma_is_proved_in_a_few_steps(lemma):
    report = vf.prove(lemma, seconds=NO_HURRY)
    assert (report.verdict, report.slack, report.boxes) == ("proved", 0, 0)
    assert 1 <= len(report.steps) <= 4


@pytest.mark.slow
@pytest.mark.parametrize("change", [1e-1, 1e-30])
@pytest.mark.parametrize("lemma", STANDARD, ids=lambda lemma: lemma.name)
def test_a_slightly_false_version_is_not(lemma, change):
    def function(**values):
        return lemma(**values, c=1 + change)

    report = vf.prove(function, over=lemma.over, assume=lemma.assume, seconds=1)
    assert report.verdict != "proved"
    assert report.refuted or change < 1e-1


@pytest.mark.slow
@pytest.mark.parametrize(
    "lemma",
    [lemma for lemma in SEEN + HELD_OUT if lemma.name not in NOT_PROVED],
    ids=lambda lemma: lemma.name,
)
def test_a_lemma_from_a_paper_is_proved(lemma):
    assert vf.prove(lemma, seconds=NO_HURRY).verdict == "proved"


@pytest.mark.slow
@given(st.integers(0, 10**9))
def test_no_random_false_claim_is_proved_even_by_a_search_that_cannot_see_samples(seed):
    assert not is_proved_without_samples(false_claim(seed))


@pytest.mark.parametrize(
    ("claim", "over", "assume"),
    [
        (lambda a, b: (abs(sqrt(a) - sqrt(b)), sqrt(abs(a - b))), dict.fromkeys("ab", POSITIVE), None),
        (lambda x: (min(1, x), 2 * log(1 + x)), {"x": POSITIVE}, None),
        (lambda x: (x / 2, math.floor(x), math.ceil(x), 2 * x), {"x": (1, inf)}, None),
        (lambda n, k: (n, k * math.ceil(n / k), n + k - 1), dict.fromkeys("nk", vf.Integer(1, inf)), None),
        (lambda n: (0, n % 3, 2), {"n": range(10**12)}, None),
        (lambda n: (n * (n + 1) / 2, n * n), {"n": vf.Integer(0, inf)}, None),
        (lambda n: (n * n, 2**n), {"n": vf.Integer(4, inf)}, None),
        (lambda H: ((1 + 1 / H) ** H, math.e), {"H": vf.Integer(1, inf)}, None),
        (lambda x, y: (x * y, 1 / 4), dict.fromkeys("xy", POSITIVE), lambda x, y: x + y == 1),
        (lambda x: (1, x * x), {"x": REAL}, lambda x: x >= 1 or x <= -1),
        (
            lambda a, b, c, d: (sqrt(a * b) + sqrt(c * d), sqrt((a + c) * (b + d))),
            dict.fromkeys("abcd", POSITIVE),
            None,
        ),
        (
            lambda x, a, b, c, d: (x, 2 * (a + b) ** 2 * c + 2 * d),
            dict.fromkeys("xabcd", POSITIVE),
            lambda x, a, b, c, d: x <= a * sqrt(c * x) + b * sqrt(c * x) + d,
        ),
        (
            lambda n, eps, delta: (2 * exp(-2 * n * eps**2), delta),
            {"n": vf.Integer(1, inf), "eps": POSITIVE, "delta": (0, 1)},
            lambda n, eps, delta: eps > 0 and delta > 0 and n >= log(2 / delta) / (2 * eps**2),
        ),
        (lambda x: (math.erfc(x), exp(-x * x)), {"x": POSITIVE}, None),
        (lambda d: (log(1 / (2.4 * d)), vf.kl(d, 1 - d)), {"d": (0, 1)}, lambda d: 0 < d < 1),
    ],
)
def test_roots_branches_floors_integers_and_side_conditions(claim, over, assume):
    assert vf.prove(claim, over=over, assume=assume, seconds=NO_HURRY).verdict == "proved"


def test_homogeneity_removes_a_variable():
    def claim(x, y):
        return 2.7 * x**3 * y**4, x**5 + x * y**8 + y**10

    report = vf.prove(claim, over=dict.fromkeys("xy", POSITIVE), assume=lambda y: y > 0, seconds=NO_HURRY)
    assert report.verdict == "proved" and "With t = x/y²" in report.steps[0]


@pytest.mark.parametrize(
    ("claim", "ends"),
    [
        (lambda x: (x, 3 * (x * (1 / 3)), 1 / 49 * 49 * x, x), REAL),
        (lambda x: (0.1 * x + 0.2 * x, 0.3 * x), POSITIVE),
        (lambda x: (math.sqrt(2) * x * math.sqrt(2), 2 * x), REAL),
        (lambda x: (0, math.sqrt(1 - 3 * x)), (0, 1 / 3)),
        (lambda x: (1, log(x)), (math.e, inf)),
        (lambda x: (1, log(1 / x)), (0, 1 / math.e)),
        (lambda x: (x * x, 2), (-math.sqrt(2), math.sqrt(2))),
    ],
)
def test_constants_and_ends_mean_what_was_written(claim, ends):
    assert vf.prove(claim, over={"x": ends}).verdict == "proved"


@pytest.mark.parametrize("slack", [None, 1e-30])
def test_an_end_is_not_rounded_into_the_range(slack):
    report = vf.prove(
        lambda x: (3 * x, 1 - 1e-20), over={"x": (0, 1 / 3)}, slack=slack, seconds=0.5, boxes=300
    )
    assert report.verdict != "proved"


ROOT = math.sqrt(3)


def test_a_constant_from_outside_stands_for_every_number_near_it():
    report = vf.prove(lambda x: (ROOT**2 * x, 3.001 * x), over={"x": POSITIVE})
    assert report.verdict == "proved" and "c1 stands for a constant" in report.caveats[0]
    assert (
        vf.prove(lambda x: (3 * x, ROOT**2 * x), over={"x": POSITIVE}, seconds=0.5).verdict == "inconclusive"
    )


@pytest.mark.parametrize(
    ("claim", "over", "witness"),
    [
        (lambda n: (n * n, 2**n), {"n": vf.Integer(1, inf)}, lambda n: n == 3 and isinstance(n, int)),
        (lambda n: (5 if n == 123457 else 0, 0), {"n": vf.Integer(1, inf)}, lambda n: n == 123457),
        (lambda x: (exp(-x), 0), {"x": (1000, inf)}, lambda x: x >= 1000),
        (lambda x: (x**1.01, 1e3 + 2 * x), {"x": POSITIVE}, lambda x: x > 1e30),
    ],
)
def test_a_claim_on_an_infinite_range_is_refuted(claim, over, witness):
    report = vf.prove(claim, over=over)
    assert report.refuted and witness(*report.witness)


@pytest.mark.parametrize(
    ("claim", "over", "assume"),
    [
        (lambda x: (1 / (x - 1), 0), {"x": (0, 1)}, lambda x: x >= 1),
        (lambda x, y: (1 / (1 - x) + y, -5), {"x": [1, 2], "y": (0, 100)}, lambda x, y: x == 1 and y == 0.3),
        (lambda x: (x * (1 / x + log(-1 - x * x)), 0), {"x": (-1, 2)}, lambda x: x == 0),
        (lambda x: (np.where(~(x > 1), 0, 5), 0), {"x": (0, 2)}, None),
        (eval("lambda x: (x * (1e20 + 5 - 1e20), 2)"), {"x": (0, 1)}, None),
        (
            lambda **k: (log(k["x"]), np.floor(log(k["x"]))),
            {"x": (1, inf), "": range(5)},
            lambda **k: k["x"] > 100,
        ),
        (lambda x: (x, 1), {"x": (0, 1)}, lambda x: x > 2),
        (lambda n: (1, 0), {"n": vf.Integer(1, inf)}, lambda n: n * n == 2),
    ],
)
def test_a_claim_that_is_undefined_empty_or_misread_is_not_proved(claim, over, assume):
    report = vf.prove(claim, over=over, assume=assume, seconds=1, boxes=300)
    assert report.verdict != "proved" and "√2" not in (report.reason or "")


def test_a_degree_that_is_too_high_is_named():
    report = vf.prove(lambda x: (x**1.37, x), over={"x": (0, 1)}, boxes=300, seconds=NO_HURRY)
    assert "a degree above 120" in report.reason and "seconds" not in report.reason


@pytest.mark.parametrize(
    ("claim", "ends"), [(lambda x: (0.5**20000 * x, 1), (0, 1)), (lambda x: (x, 1e308), (-1e308, 1e308))]
)
def test_huge_numbers_do_not_spoil_a_proof(claim, ends):
    report = vf.prove(claim, over={"x": ends})
    assert report.verdict == "proved" and len(report.to_latex()) < 2000


def test_a_long_trace_stops_at_the_time_limit():
    report = vf.prove(lambda g: (sum(g**t for t in range(10**6)), 10**6), over={"g": (0, 1)}, seconds=0.1)
    assert "the time limit was reached" in report.reason


def test_an_end_whose_exact_value_is_unknown_is_named():
    report = vf.prove(lambda x: (x, 2), over={"x": (0, ROOT)})
    assert "≤ 1.7320508075688772" in report.statement and "state it in assume=" in report.caveats[0]


def test_a_slack_on_an_infinite_range_is_part_of_the_statement():
    def claim(x):
        return 1 / (1 + x * x), 0.999

    assert vf.prove(claim, over={"x": REAL}, slack=0.001).verdict == "proved"
    assert vf.prove(claim, over={"x": REAL}, slack=0.0009).refuted


def test_an_inconclusive_report_says_which_cases_are_proved_and_what_to_try():
    report = vf.prove(lambda x, y: (2, x / y + y / x), over=dict.fromkeys("xy", POSITIVE), seconds=NO_HURRY)
    assert report.verdict == "inconclusive" and "where y = 0 and x = 0" in report.reason
    assert "assume=" in report.reason and "(x − y)²/(x y) ≥ 0" in report.steps[0]
    assert "Partial proof" in report.to_latex() and "Lemma" not in report.to_latex()


def test_the_search_stops_at_its_time_limit(monkeypatch):
    clock = iter(np.arange(0, 1e6, 0.01))
    monkeypatch.setattr(time, "monotonic", lambda: float(next(clock)))
    report = vf.prove(next(lemma for lemma in SEEN if lemma.name == "iterated-log-inversion"), seconds=3)
    assert report.verdict == "inconclusive" and "Try more seconds" in report.reason
    assert next(clock) < 4


def test_only_the_checker_can_say_proved(monkeypatch):
    monkeypatch.setattr(Search, "run", lambda *arguments: True)
    monkeypatch.setattr(
        Search, "proof", lambda *arguments: Proof(rules.Subtract(), (Proof(rules.Evident()),))
    )
    report = vf.prove(lambda x: (log(1 + x), x), over={"x": POSITIVE})
    assert report.verdict == "inconclusive" and "the checker refused" in report.reason


def test_a_report_can_be_stored():
    report = vf.prove(STANDARD[0])
    assert pickle.loads(pickle.dumps(report)).to_latex() == report.to_latex()
    assert json.loads(json.dumps(report.to_dict()))["steps"] == list(report.steps)
