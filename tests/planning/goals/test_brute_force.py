"""`reach`, `total` and the gain of each state, against brute force in exact fractions."""

import pytest
from hypothesis import given, settings

from tests.planning.goals.cases import failures, random_case
from tests.planning.reference import SEEDS

DIRECTIONS = {
    "maximise, optimistic": 0,
    "minimise, optimistic": 1,
    "maximise, pessimistic": 2,
    "minimise, pessimistic": 3,
}
"""A case takes its direction from the remainder of its seed after division by 4."""


@pytest.mark.parametrize("direction", DIRECTIONS.values(), ids=DIRECTIONS)
@pytest.mark.parametrize("planner", ["reach", "total", "evi"])
@settings(max_examples=settings().max_examples // 3)
@given(seed=SEEDS)
def test_small_models_match_brute_force(planner, direction, seed):
    case = random_case(planner, 4 * seed + direction)
    assert failures(case) == [], f"seed {4 * seed + direction}: {case}"
