"""Every interval operation encloses the value that mpmath gives, at points all over its operands."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.verification.arithmetic.reference import box, encloses, kl_term
from verification.arithmetic import intervals as iv
from verification.arithmetic.intervals import IntervalArray, maximum

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


NUMBERS = (
    st.floats(allow_nan=False, allow_infinity=False) | st.floats(-3, 3) | st.sampled_from([0.0, 1.0, -1.0])
)

OPERATIONS = {
    "sum": (IntervalArray.__add__, lambda x, y: x + y),
    "product": (IntervalArray.__mul__, lambda x, y: x * y),
    "kl_term": (iv.kl_term, kl_term),
    "max": (maximum, max),
    "abs": (lambda x, y: abs(x), lambda x, y: abs(x)),
    "floor": (lambda x, y: iv.floor(x), lambda x, y: mp.floor(x)),
    "exp": (lambda x, y: iv.exp(x), lambda x, y: mp.exp(x)),
    "log": (lambda x, y: iv.log(x), lambda x, y: mp.log(x)),
    "tanh": (lambda x, y: iv.tanh(x), lambda x, y: mp.tanh(x)),
    "erf": (lambda x, y: iv.erf(x), lambda x, y: mp.erf(x) if abs(x) < 1e3 else mp.sign(x)),
    "arctan": (lambda x, y: iv.arctan(x), lambda x, y: mp.atan(x)),
    "sin": (lambda x, y: iv.sin(x), lambda x, y: mp.sin(x)),
}
for c in map(Fraction, ("4", "-1/8", "1/3", "0")):
    OPERATIONS[f"times {c}"] = lambda x, y, c=c: x.times(c), lambda x, y, c=c: x * c.numerator / c.denominator
for e in map(Fraction, ("2", "5", "-1", "-2", "1/2", "-3/2", "3/8")):
    OPERATIONS[f"power {e}"] = (
        lambda x, y, e=e: iv.power(x, e),
        lambda x, y, e=e: x ** float(e) if x or e > 0 else None,
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", OPERATIONS)
@given(st.tuples(NUMBERS, NUMBERS, NUMBERS), st.tuples(NUMBERS, NUMBERS, NUMBERS))
def test_each_operation(name, first, second):
    ours, exact = OPERATIONS[name]
    whole, points = box(first, second)
    with mp.workprec(2200 if name in ("sum", "kl_term") else 200):
        for x, y in [*points, (points[0][0], points[2][1]), (points[2][0], points[0][1])]:
            assert encloses(ours(whole[0], whole[1]), exact(x, y))
            assert encloses(
                ours(IntervalArray.point([float(x)]), IntervalArray.point([float(y)])), exact(x, y)
            )


def test_the_logarithm_across_its_whole_table_and_range():
    rng = np.random.default_rng(0)
    points = np.r_[
        np.linspace(0.5, 2, 1537), 1 + rng.normal(size=300) * 1e-9, 2.0 ** rng.uniform(-1074, 1023, 500)
    ]
    found = iv.log(IntervalArray.point(points))
    with mp.workprec(120):
        assert all(encloses(found[place], mp.log(x)) for place, x in enumerate(points.tolist()))
    assert (found.high - found.low <= 1e-14 * np.maximum(found.magnitude, 1)).all()


def test_rounding_to_nearest_would_be_caught():
    with mp.workprec(200):
        assert not encloses(IntervalArray.point(0.1 + 0.2), mp.mpf(0.1) + mp.mpf(0.2))
        assert not encloses(IntervalArray.point(0.0), mp.log(-1))


def test_a_fraction_beyond_float64_is_enclosed():
    found = IntervalArray.from_fraction(Fraction(10**400))
    assert 1e308 < found.low < found.high == np.inf
    assert encloses(IntervalArray.point(1e-300).times(Fraction(-(10**400))), -(mp.mpf(10) ** 100))
