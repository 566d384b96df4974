"""The matrix exponential claims no more than it knows."""

import numpy as np
import pytest
import scipy.linalg

from tests.verification.arithmetic.high_precision.helpers import evaluate
from verification.arithmetic.high_precision import linear_algebra
from verification.arithmetic.high_precision.precision import UndecidedError, UnsupportedStepError
from verification.arithmetic.high_precision.scalars import to_real


def test_entries_of_expm_do_not_share_one_remainder():
    # One shared remainder r would make both entries off the diagonal the very same number, since the Taylor
    # sums of the zero matrix are exact and equal steps are cached. Their difference would be exactly 0.
    result = evaluate(lambda A: scipy.linalg.expm(A), np.zeros((2, 2)))
    assert len({id(entry.value) for entry in result.flat}) == 4
    with pytest.raises(UndecidedError):
        evaluate(lambda A: (E := scipy.linalg.expm(A))[0, 1] == E[1, 0], np.zeros((2, 2)))


def test_expm_refuses_a_norm_beyond_float64():
    with pytest.raises(UnsupportedStepError, match="norm is beyond float64"):
        linear_algebra.expm([[to_real(-(10**400))]])
