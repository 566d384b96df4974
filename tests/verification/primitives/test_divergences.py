import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import ucrlopt as uo
import verification as vf

laws = st.lists(st.floats(1e-12, 1), min_size=3, max_size=3).map(lambda w: np.array(w) / sum(w))


@given(laws, laws)
def test_kl_agrees_with_scipy(P, Q):
    assert vf.kl(P, Q) == pytest.approx(special.rel_entr(P, Q).sum(), rel=1e-12, abs=1e-15)


def test_kl_keeps_its_digits_when_q_is_near_p():
    step = 2.0**-30
    expected = -math.log1p(-4 * step**2) / 2
    assert vf.kl([0.5, 0.5], [0.5 + step, 0.5 - step]) == pytest.approx(expected, rel=1e-6, abs=0)
    assert vf.kl(0.5, 0.5 + step) == pytest.approx(expected, rel=1e-6, abs=0)


def test_kl_on_faces():
    assert vf.kl([1, 0], [0.5, 0.5]) == pytest.approx(math.log(2))
    assert vf.kl([0.5, 0.5], [1, 0]) == vf.kl(0.5, 0) == math.inf
    assert vf.kl([1, 0], [1, 0]) == 0


@given(laws, laws)
def test_the_other_divergences_agree_with_their_definitions(P, Q):
    assert vf.total_variation(P, Q) == pytest.approx(np.maximum(P - Q, 0).sum(), abs=1e-15)
    assert vf.hellinger(P, Q) ** 2 == pytest.approx(1 - np.sqrt(P * Q).sum(), abs=1e-15)
    assert vf.chi_square(P, Q) == pytest.approx((P**2 / Q).sum() - 1, rel=1e-12, abs=1e-14)
    assert vf.entropy(P) == pytest.approx(special.entr(P).sum(), abs=1e-15)


def test_an_array_beside_a_number_holds_bernoulli_means():
    assert vf.kl([0, 0.5, 1], 0.5) == pytest.approx([math.log(2), 0, math.log(2)])


@pytest.mark.parametrize("Q", [[0.5, 0.7], [2, 3], [0.1, 0.2], [[0.5, 0.5], [0.5, 0.6]]])
def test_kl_refuses_what_is_no_distribution(Q):
    with pytest.raises(uo.InputError, match="sum to 1"):
        vf.kl([0.5, 0.5], Q)
