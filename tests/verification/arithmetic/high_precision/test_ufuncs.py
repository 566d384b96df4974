"""Each overload of a ufunc agrees with the original."""

import numpy as np
import pytest
from scipy import special

from tests.verification.arithmetic.high_precision.helpers import evaluate
from verification.arithmetic.high_precision.scalars import to_floats
from verification.arithmetic.high_precision.ufuncs import UFUNCS


@pytest.mark.filterwarnings("ignore:non-integer arg n")
@pytest.mark.parametrize("name", sorted(UFUNCS.keys() - {"clip", "real"}))  # Their ufuncs are private.
def test_each_ufunc_agrees_with_its_library(name):
    ufunc = getattr(np, name) if isinstance(getattr(np, name, None), np.ufunc) else getattr(special, name)
    compared = 0
    for arguments in [(0.3, 0.7, 0.6), (2.0, 5.0, 0.25), (3.5, 0.4, 0.9), (-0.5, 2.0, 0.5), (0.0, 3.0, 1.0)]:
        if (name.startswith("bdtr") and arguments[1] % 1) or (name == "expn" and arguments[0] % 1):
            continue
        with np.errstate(all="ignore"):
            expected = ufunc(*arguments[: ufunc.nin])
        if np.isfinite(expected) and (arguments[0] > 0 or hasattr(np, name)):
            assert to_floats(evaluate(ufunc, *arguments[: ufunc.nin])) == pytest.approx(
                float(expected), rel=1e-10
            )
            compared += 1
    assert compared
