"""Batches that are restricted to supports and masks, against each set's cvxpy statement."""

import numpy as np
import pytest

import ucrlopt as uo
from tests.sets.user_sets import Contaminated
from ucrlopt.sets.batch import simplex_batch, sparse_rows, sweep_inputs
from ucrlopt.sets.batch_edits import replace_sets, restrict_to_mask, restrict_to_supports

CENTERS = np.array([[0.5, 0, 0.5, 0, 0, 0], [0, 0, 0.1, 0.2, 0.7, 0], [0, 1, 0, 0, 0, 0]])

SUPPORTS = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 1, 1, 1, 0], [1, 1, 0, 0, 1, 1]], bool)

LISTS = sparse_rows(SUPPORTS)[:2]

OBJECTIVES = np.random.default_rng(0).random((4, 6))


class Dense(Contaminated):
    sparse = False


def balls(shape):
    return lambda centers: shape.batch(centers, 0.3)


def capped_boxes(centers):
    rule = uo.batch_rule(lambda counts, delta: counts.boxes(lambda c, n: (c / n - 0.15, c / n + 0.1)))
    return rule(10 * centers, 0.05)


def weighted(centers):
    return uo.rule(lambda counts, delta: uo.WeightedL1Ball(counts / 10, 0.3, np.arange(6)))(
        10 * centers, 0.05
    )


MAKERS = {
    **{
        shape.__name__: balls(shape)
        for shape in (uo.L1Ball, uo.KLBall, uo.ChiSquareBall, Contaminated, Dense)
    },
    "box": capped_boxes,
    "weighted": weighted,
    "wasserstein": balls(uo.WassersteinBall),
    "costs": lambda centers: uo.WassersteinBall.batch(
        centers, 0.3, np.random.default_rng(1).random((6, 6)) * (1 - np.eye(6))
    ),
    "band": lambda centers: uo.Band.batch(centers.cumsum(axis=1) - 0.2, centers.cumsum(axis=1) + 0.1),
}


def assert_confined(batch, sets, supports):
    assert sweep_inputs(batch)[0].is_compiled, "the batch should stay compiled"
    for u in OBJECTIVES:
        best = batch.maximize(u)
        expected = [
            uo.oracle.maximize(uo.ConvexSet.restrict(whole, support), u).value
            for whole, support in zip(sets, supports, strict=True)
        ]
        assert best.value == pytest.approx(expected, abs=1e-6)
        assert best.upper_bound == pytest.approx(best.value, abs=1e-11)
        assert best.argmax @ u == pytest.approx(best.value, abs=1e-12)
        assert not best.argmax[~supports].any()
        assert batch.contains(best.argmax).all()
        assert [member.maximize(u).value for member in batch] == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", MAKERS)
def test_every_shape_keeps_to_its_supports(name):
    whole = MAKERS[name](CENTERS)
    batch = restrict_to_supports(whole, LISTS)
    assert_confined(batch, whole, SUPPORTS)
    strays = 0.999 * CENTERS + 0.001 * np.eye(6)[[5, 0, 2]]
    assert not batch.contains(strays).any()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["L1Ball", "box"])
def test_supports_mix_with_unvisited_rows_and_a_mask(name):
    fresh = MAKERS[name](CENTERS[:1])
    blank = simplex_batch(3, 6)
    sets = [fresh[0], blank[1], blank[2]]
    first = np.array([0])
    mask = np.array([1, 0, 1, 1, 0, 0], bool)
    chosen = np.array([True, False, True])
    for batch in (
        restrict_to_supports(replace_sets(blank, first, fresh), LISTS),
        replace_sets(
            restrict_to_supports(blank, LISTS),
            first,
            restrict_to_supports(fresh, sparse_rows(SUPPORTS[:1])[:2]),
        ),
    ):
        assert_confined(batch, sets, SUPPORTS)
        assert_confined(restrict_to_mask(batch, chosen, mask), sets, SUPPORTS & (mask | ~chosen[:, None]))


def test_a_mask_that_misses_a_support():
    batch = restrict_to_supports(simplex_batch(3, 6), LISTS)
    everything, mask = np.ones(3, bool), np.arange(6) < 2
    with pytest.raises(uo.InputError, match="no distribution"):
        restrict_to_mask(batch, everything, mask)
    assert restrict_to_mask(batch, everything, mask, lenient=True).maximize(np.arange(6)).value.tolist() == [
        1,
        1,
        1,
    ]


def test_a_support_that_cuts_the_centre_is_still_honoured():
    batch = restrict_to_supports(
        uo.L1Ball.batch([[0.2, 0.5, 0.3]], 1.2), sparse_rows(np.array([[1, 0, 1]]))[:2]
    )
    assert batch.maximize([3, 9, 2]).argmax[0] == pytest.approx([0.8, 0, 0.2], abs=1e-6)
