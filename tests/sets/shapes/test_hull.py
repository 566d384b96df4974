"""The convex hull. Its maximiser is tested with the others, in test_accuracy.py."""

import pytest

import ucrlopt as uo


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: uo.Hull([0.5, 0.5]), "one distribution in each row"),
        (lambda: uo.Hull([[0.5, 0.5], [0.5, 0.6]]), "vertex 1 must sum to 1"),
    ],
)
def test_bad_input_names_the_cause(build, cause):
    with pytest.raises(uo.InputError, match=cause):
        build()
