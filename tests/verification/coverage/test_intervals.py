import numpy as np
import pytest

import ucrlopt as uo
import verification as vf

MEANS = [0.05, 0.3, 0.5, 0.9, 0.99]


@pytest.mark.parametrize("name", vf.INTERVALS)
def test_an_entrys_ends_agree_with_its_inequalities(name):
    by_ends = vf.check_interval(lambda successes, n: vf.INTERVALS[name](successes, n), MEANS, horizon=60)
    assert by_ends.misses == pytest.approx(vf.check_interval(name, MEANS, horizon=60).misses, rel=1e-12)


@pytest.mark.parametrize(
    "arguments", [(11, 10), (-1, 10), (0, 0), (np.nan, 10), (3, np.inf), (3, 10, 0), (3, 10, 50)]
)
def test_an_entry_refuses_impossible_arguments(arguments):
    with pytest.raises(uo.InputError):
        vf.INTERVALS["laplace"](*arguments)
