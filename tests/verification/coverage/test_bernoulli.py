import itertools
import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ucrlopt as uo
import verification as vf

MEANS = [0.05, 0.3, 0.5, 0.9, 0.99]


# From a separate implementation of the recursion, for n up to 1000 and d = 0.05.
TABLE = {
    "laplace": [0.00016603746, 0.012347932, 0.021790803, 0.00079652542, 1.1369524e-6],
    "fixed-n-hoeffding": [0.00067937706, 0.061947644, 0.10315215, 0.0037010933, 0.00010248349],
    "ucrl3-beta": [0.00076258612, 0.0070024935, 0.0099569754, 0.0026465798, 0.00032379961],
    "ucrl3-beta-swapped": [0.00076258612, 0.0070024935, 0.0099569754, 0.035160248, 0.10027699],
    "ucrl3-beta-printed": [0.13229901, 0.68895331, 0.78146187, 0.53515709, 0.39012906],
}


def hoeffding(successes, n, delta=0.05):
    radius = np.sqrt(np.log(2 / delta) / (2 * n))
    return successes / n - radius, successes / n + radius


@pytest.mark.slow
@pytest.mark.parametrize("name", vf.INTERVALS)
def test_the_reference_table_is_reproduced(name):
    assert [vf.miss_probability(name, p, 1000) for p in MEANS] == pytest.approx(TABLE[name], rel=1e-7)


def test_a_users_function_gives_the_same_row():
    found = [vf.miss_probability(hoeffding, p, 1000) for p in MEANS]
    assert found == pytest.approx(TABLE["fixed-n-hoeffding"], rel=1e-7)


@given(st.integers(0, 8), st.sets(st.tuples(st.integers(1, 7), st.integers(0, 7)), max_size=12))
def test_any_pattern_of_misses_matches_a_sum_over_all_paths(eighths, holes):
    def interval(successes, n):
        return np.array([2.0 * ((n, k) in holes) for k in successes]), 1

    p, expected = Fraction(eighths, 8), 0
    for path in itertools.product((0, 1), repeat=7):
        if holes & set(enumerate(itertools.accumulate(path), 1)):
            expected += p ** sum(path) * (1 - p) ** (7 - sum(path))
    assert vf.miss_probability(interval, float(p), 7) == pytest.approx(float(expected), abs=1e-15)


@pytest.mark.slow
def test_a_far_tail_at_a_long_horizon_is_the_binomial_one():
    from scipy.stats import binom

    def interval(successes, n):
        return np.where((n == 5000) & (successes > 2000), 1, 0), 1

    assert vf.miss_probability(interval, 0.3, 5000) == pytest.approx(binom.sf(2000, 5000, 0.3), rel=1e-9)


def test_the_ends_belong_to_the_interval():
    assert vf.miss_probability(lambda successes, n: (0.25, 0.25), 0.25, 50) == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", vf.INTERVALS)
def test_the_search_reaches_every_verdict_and_beats_the_table(name):
    report = vf.check_interval(name)
    assert report.verdict == ("refuted" if vf.INTERVALS[name].known_false else "not refuted")
    assert report.miss >= max(TABLE[name]) * (1 - 1e-7)
    assert report.miss == report.curve[-1] == report.misses.max()
    assert report.miss == pytest.approx(vf.miss_probability(name, report.p, 1000), rel=1e-12)


def test_the_witness_is_where_the_promise_first_breaks():
    report = vf.check_interval(hoeffding, delta=0.1)
    p, n = report.witness
    before, at = (vf.miss_probability(lambda s, m: hoeffding(s, m, 0.1), p, k) for k in (n - 1, n))
    assert before <= 0.1 < at
    assert json.dumps(report.to_dict(), allow_nan=False)
    assert f"n = {n}" in repr(report)


@pytest.mark.parametrize(
    ("interval", "p", "horizon", "cause"),
    [
        (hoeffding, 1.5, 10, "p must be"),
        (hoeffding, np.nan, 10, "p must be"),
        (hoeffding, 0.5, 0, "horizon"),
        (hoeffding, 0.5, 1e9, "horizon"),
        ("laplce", 0.5, 10, "'laplace'"),
        (3, 0.5, 10, "function of"),
        (lambda successes: 0, 0.5, 10, "cannot be called"),
        (lambda successes, n: 0.1, 0.5, 10, "lower, upper"),
        (lambda successes, n: (np.where(successes == 2, np.nan, 0), 1), 0.5, 10, "NaN for 2 successes in 2"),
    ],
)
def test_bad_input_names_its_cause(interval, p, horizon, cause):
    with pytest.raises(ValueError, match=cause):
        vf.miss_probability(interval, p, horizon)


def test_an_end_that_is_rounded_past_the_mean_is_no_miss():
    assert vf.miss_probability(lambda successes, n: (0.1 + 0.2, 1), 0.3, 5) == 0
    assert vf.miss_probability(lambda successes, n: (0, 0), 1e-20, 5) == 1


@pytest.mark.parametrize(
    ("interval", "p", "message"),
    [
        (lambda successes: (0, 1), 0.5, "^the interval cannot be called"),
        (max, 0.5, "^the interval max cannot be called"),
        ("laplace", [0.5, [0.1, 0.2]], "^p must"),
    ],
)
def test_an_unusable_function_or_a_ragged_p_is_refused(interval, p, message):
    with pytest.raises(uo.InputError, match=message):
        vf.check_interval(interval, p, horizon=5)
