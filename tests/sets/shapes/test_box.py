"""The box, alone and in batches."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import ucrlopt as uo
from tests.sets.reference import assert_certified, assert_exact, maximum
from ucrlopt.sets.batch import listed_states, sparse_rows, sweep_inputs
from ucrlopt.sets.batch_edits import restrict_to_supports
from verification.strategies import distributions, objectives, radii

NAN = math.nan


def near(value):
    return pytest.approx(value, abs=1e-6)


def vectors(elements, size):
    return st.lists(elements, min_size=size, max_size=size).map(np.array)


@pytest.mark.slow
@given(st.data(), st.integers(1, 8))
def test_any_box_matches_mpmath(data, size):
    inside = data.draw(distributions(size))
    below, above = (data.draw(vectors(radii(), size)) for _ in range(2))
    assert_exact(uo.Box(inside - below, inside + above), data.draw(objectives(size)))


def test_two_boxes_meet_in_a_box():
    both = uo.Box([0.1, 0.2], [0.9, 0.7]) & uo.Box([0.4, 0], [1, 1])
    assert both.maximize([0, 1]).upper_bound == pytest.approx(0.6, abs=1e-15)
    with pytest.raises(uo.InputError, match="no distribution"):
        both & uo.Box([0, 0.8], [1, 1])


def test_a_restricted_box():
    box = uo.Box([0.1, 0, 0], [1, 0.3, 0.5]).restrict([0, 1])
    assert box.maximize([0, 1, 2]).argmax == near([0.7, 0.3, 0])
    with pytest.raises(uo.InputError, match="no distribution"):
        box.restrict([1, 2])


@pytest.mark.parametrize("values", [[0.1, 0.2, 0.7], [0.1] * 10, [1 / 3] * 3])
def test_a_distribution_in_single_precision_is_a_box(values):
    p = np.array(values, np.float32)
    u = np.arange(len(p))
    for box in uo.Box(p, p), uo.Box.batch([p], [p])[0]:
        best = box.maximize(u)
        assert best.argmax.sum() == pytest.approx(1, abs=1e-15)
        assert best.value == pytest.approx(np.dot(values, u), abs=1e-6)
        assert best.upper_bound == pytest.approx(best.value, abs=1e-14)
        assert box.contains(p)


def test_a_batch_of_a_restated_box_keeps_its_constraints():
    class Capped(uo.Box):
        def constraints(self, q):
            return [*super().constraints(q), q[1] <= 0.25]

    assert Capped.batch([[0, 0]], [[1, 1]]).maximize([0, 1]).value == pytest.approx([0.25], abs=1e-6)


def test_a_batch_of_a_subclass_calls_its_constructor():
    class Widened(uo.Box):
        def __init__(self, lower, upper):
            super().__init__(np.subtract(lower, 0.1), np.add(upper, 0.1))

    ends = [0.5, 0.5]
    assert Widened(ends, ends).maximize([0, 1]).upper_bound == near(0.6)
    assert Widened.batch([ends], [ends]).maximize([0, 1]).upper_bound == near([0.6])


@pytest.mark.parametrize("cap", [0, 1e-9, 1e-4, 0.003, 0.2, 1])
def test_a_sparse_box_spreads_over_many_unseen_states(cap):
    rng = np.random.default_rng(0)
    counts, u = rng.integers(1, 9, 2000) * (rng.random(2000) < 0.02), rng.random(2000).round(2)

    def interval(successes, n):
        return successes / n / 2, np.where(successes > 0, 1.5 * successes / n, cap)

    box = uo.batch_rule(lambda counts, delta: counts.boxes(interval))(counts, 0.05)
    dense = uo.Box(*interval(counts, counts.sum()))
    assert_certified(dense, u, box.maximize(u), maximum(dense, u))
    assert uo.oracle.maximize(box, u).value == pytest.approx(box.maximize(u).value, abs=1e-7)


def test_sparse_boxes_may_differ_in_pattern_and_need_no_sort():
    lower = sparse.csr_array([[0.5, 0, -1, 0], [0, 0, 0, 0]])
    upper = sparse.coo_array([[0.9, 0.3, 0, 0], [0, 0.4, 0.4, 0.4]])
    batch = uo.Box.batch(lower, upper)
    assert batch.maximize([0, 1, 2, 3]).argmax == pytest.approx(
        np.array([[0.7, 0.3, 0, 0], [0, 0.2, 0.4, 0.4]])
    )
    assert not sweep_inputs(batch)[0].needs_sort
    assert listed_states(batch).closed.all()
    with pytest.raises(uo.InputError, match=r"below its lower end.*row 1"):
        uo.Box.batch(sparse.csr_array([[0.5, 0, 0, 0], [0.1, 0, 0, 0]]), upper)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: uo.Box([0, NAN], [1, 1]), "NaN"),
        (lambda: uo.Box([0, 0], [1, NAN]), "NaN"),
        (lambda: uo.Box([0, 0], [1, 1, 1]), "unequal lengths"),
        (lambda: uo.Box([0.6, 0.6], [1, 1]), "no distribution.*lower ends"),
        (lambda: uo.Box([0, 0], [0.4, 0.4]), "no distribution.*upper ends"),
        (lambda: uo.Box([0.5, 0], [0.4, 1]), "no distribution.*below"),
    ],
)
def test_bad_input_names_the_cause(build, cause):
    with pytest.raises(uo.InputError, match=cause):
        build()


@pytest.mark.parametrize("restricted", [False, True])
def test_an_upper_end_of_zero_is_kept_beside_a_positive_cap(restricted):
    """The rule bars a successor that was seen once, and gives each unseen one up to 0.3."""

    def interval(successes, n):
        return 0 * successes, np.select([successes == 0, successes == 1], [0.3, 0.0], 1.0)

    rule = uo.batch_rule(lambda counts, delta: counts.boxes(interval))
    batch = rule([[1, 5, 0], [0, 2, 2]], 0.05)
    if restricted:
        batch = restrict_to_supports(batch, sparse_rows(np.ones((2, 3)))[:2])
    assert batch.contains([0.2, 0.8, 0]).tolist() == [False, True]
    assert batch.maximize([2, 0, 1]).upper_bound == near([0.3, 1.3])
