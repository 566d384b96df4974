"""The matrix exponential claims no more than it knows."""

import numpy as np
import pytest

from verification.arithmetic.high_precision import linear_algebra
from verification.arithmetic.high_precision.precision import UnsupportedStepError
from verification.arithmetic.high_precision.scalars import to_real, to_reals


def test_entries_of_expm_do_not_share_one_remainder():
    # Squaring makes new intervals and would hide a shared one, so look at the series. Its sums are exact
    # here, and two entries that shared a remainder would be known to be equal.
    series = linear_algebra._expm_by_series(to_reals(np.zeros((2, 2))), 2**11)
    assert series[0, 1].is_below(series[1, 0], or_equal=True) is None
    assert series[0, 0].is_below(series[1, 1], or_equal=True) is None


def test_expm_refuses_a_norm_beyond_float64():
    with pytest.raises(UnsupportedStepError, match="norm is too large for float64"):
        linear_algebra.expm([[to_real(-(10**400))]])
