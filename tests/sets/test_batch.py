"""A batch gives what its sets give one at a time, from dense or sparse rows."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import ucrlopt as uo
from tests.sets.reference import accuracy, assert_certified, maximum
from tests.sets.user_sets import Contaminated, Hellinger, hellinger_coin
from verification.strategies import distributions, objectives, radii

BALLS = [uo.L1Ball, uo.KLBall, uo.ChiSquareBall, uo.ReverseKLBall, Contaminated]


def rows(data, elements, count):
    return np.array(data.draw(st.lists(elements, min_size=count, max_size=count)))


def assert_same_sets(batch, singles, us, points):
    """With an objective a row and with one for all, and likewise for membership."""
    assert len(batch) == len(singles)
    for u, q in ((us, points), (us[0], points[0])):
        best, inside = batch.maximize(u), batch.contains(q)
        for row, single in enumerate(singles):
            own_u, own_q = (table if table.ndim == 1 else table[row] for table in (u, q))
            expected = pytest.approx(single.maximize(own_u).value, rel=0, abs=accuracy(own_u))
            assert best.value[row] == expected
            assert best.upper_bound[row] == expected
            assert batch[row].maximize(own_u).value == expected
            assert single.contains(best.argmax[row])
            assert inside[row] == single.contains(own_q) == batch[row].contains(own_q)
        assert batch.contains(best.argmax).all()


@pytest.mark.slow
@pytest.mark.parametrize("ball", BALLS)
@given(st.data(), st.integers(1, 6), st.integers(1, 4), st.sampled_from([np.array, sparse.csr_array]))
def test_balls(ball, data, size, count, layout):
    centers, points = (rows(data, distributions(size), count) for _ in range(2))
    sizes = rows(data, radii() | st.just(np.inf), count)
    singles = [ball(center, radius) for center, radius in zip(centers, sizes, strict=True)]
    assert_same_sets(ball.batch(layout(centers), sizes), singles, rows(data, objectives(size), count), points)


@pytest.mark.slow
@given(st.data(), st.integers(1, 6), st.integers(1, 4))
def test_boxes(data, size, count):
    centers, points = (rows(data, distributions(size), count) for _ in range(2))
    widths = rows(data, radii(), count)[:, None]
    lower, upper = centers - widths, centers + widths
    singles = [uo.Box(*ends) for ends in zip(lower, upper, strict=True)]
    assert_same_sets(uo.Box.batch(lower, upper), singles, rows(data, objectives(size), count), points)


@pytest.mark.slow
@given(st.data(), st.integers(1, 14), st.integers(1, 3), radii(most=1), radii(most=1))
def test_sparse_boxes_are_the_dense_ones(data, size, count, width, cap):
    tally = st.lists(st.sampled_from([0, 0, 0, 1, 2, 7, 1000]), min_size=size, max_size=size).filter(any)
    counts, us = rows(data, tally, count), rows(data, objectives(size), count)

    def interval(successes, n):
        return successes / n - width, successes / n + np.where(successes > 0, width, cap)

    batch = uo.batch_rule(lambda counts, delta: counts.boxes(interval))(sparse.csr_array(counts), 0.05)
    singles = [uo.Box(*interval(row, row.sum())) for row in counts]
    assert_same_sets(batch, singles, us, rows(data, distributions(size), count))
    best = batch.maximize(us)
    for row, (box, u) in enumerate(zip(singles, us, strict=True)):
        answer = uo.Maximum(best.value[row], best.argmax[row], best.upper_bound[row])
        assert_certified(box, u, answer, maximum(box, u))
        assert (batch[row].upper == box.upper).all()


def test_a_batch_of_mixed_shapes_has_no_bound_if_one_set_has_none():
    class Unbounded(Hellinger):
        def maximize(self, u):
            return uo.oracle.maximize(self, u)

    def rule(counts, delta):
        return (Unbounded if counts.sum() > 2 else uo.L1Ball)(counts / counts.sum(), 0.1)

    batch = uo.rule(rule)([[1, 1], [5, 5]], 0.05)
    best = batch.maximize([0, 1])
    assert best.value == pytest.approx([0.55, hellinger_coin(0.1)], abs=1e-7)
    assert best.upper_bound is None
    assert batch.contains([0.3, 0.7]).tolist() == [False, True]


def test_a_batch_indexes_as_a_list_does_and_can_be_pickled():
    batch = pickle.loads(pickle.dumps(uo.KLBall.batch([[1, 0], [0.5, 0.5]], [0.1, 0.2])))
    assert [ball.radius for ball in batch] == [0.1, 0.2]
    assert batch[-1].center.tolist() == [0.5, 0.5]
    with pytest.raises(IndexError):
        batch[2]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: uo.L1Ball.batch([0.5, 0.5], 1), "one distribution in each row"),
        (lambda: uo.L1Ball.batch([[1, 0], [0.5, 0.4]], 1), "row 1 of centers must sum to 1"),
        (lambda: uo.L1Ball.batch([[1, 0], [np.nan, 1]], 1), "row 1 of centers contains NaN"),
        (lambda: uo.L1Ball.batch([[1, 0], [-1, 2]], 1), "row 1 of centers has a negative"),
        (lambda: uo.L1Ball.batch([[1, 0], [0, 1]], [1, 2, 3]), "one radius for each"),
        (lambda: uo.L1Ball.batch([[1, 0], [0, 1]], [1, np.nan]), "radius is NaN"),
        (lambda: uo.L1Ball.batch([[1, 0]], 1).maximize([1, 2, 3]), "u must have shape"),
        (lambda: uo.L1Ball.batch([[1, 0]], 1).contains([np.nan, 1]), "NaN"),
        (lambda: uo.L1Ball.batch(sparse.eye_array(20_000), 1).maximize(np.zeros(20_000)), "limit"),
    ],
)
def test_a_bad_batch_names_the_cause(call, cause):
    with pytest.raises(uo.InputError, match=cause):
        call()


@pytest.mark.parametrize("column", [-1, 2, 10**9])
@pytest.mark.parametrize(
    "call",
    [
        lambda matrix: uo.L1Ball.batch(matrix, 0.1),
        lambda matrix: uo.Box.batch(matrix, matrix),
        lambda matrix: uo.rule("ucrl2")(matrix, 0.05),
    ],
)
def test_a_sparse_matrix_with_a_column_out_of_range_is_refused(call, column):
    matrix = sparse.csr_array(([1.0], [column], [0, 1]), shape=(1, 2))
    with pytest.raises(uo.InputError, match="ind"):
        call(matrix)
