import mpmath
import numpy as np
import pytest

import ucrlopt as uo
import verification as vf


def test_mpmath_numbers_keep_their_digits():
    with mpmath.workdps(60):
        third, tiny = mpmath.mpf(1) / 3, mpmath.mpf(10) ** -55
        P, f = [third, 1 - third], [0, third]
        assert abs(vf.kl(P, [0.5, 0.5]) - (5 * third * mpmath.log(2) - mpmath.log(3))) < tiny
        assert abs(vf.kl(third, 0.5) - vf.kl(P, [0.5, 0.5])) < tiny
        assert abs(81 * vf.variance(P, f) - 2) < tiny
        assert abs(9 * vf.mean(P, f) - 2) < tiny
        assert abs(vf.exp(2 * vf.log(vf.sqrt(vf.span(f)))) - third) < tiny
        assert abs(vf.transport_bound(P, f, mpmath.mpf(5)) - third**2) < tiny
        in_float64 = vf.transport_bound([1 / 3, 2 / 3], [0, 1 / 3], 1 / 27)
        assert vf.transport_bound(P, f, third / 9).nearest_ends() == pytest.approx(
            (in_float64,) * 2, abs=1e-14
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vf.kl([1], [0.5, 0.5]), "the same length"),
        (lambda: vf.kl(1.5, 0.5), "negative"),
        (lambda: vf.transport_bound([1], [1], -1), "at least 0"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(uo.InputError, match=message):
        call()


@pytest.mark.parametrize(
    "primitive", [vf.kl, vf.total_variation, vf.hellinger, vf.chi_square, vf.mean, vf.variance]
)
def test_a_batch_gives_what_its_rows_give(primitive):
    rows = np.array([[0.2, 0.3, 0.5], [1, 0, 0], [0, 0.5, 0.5]])
    assert primitive(rows[:, None], rows) == pytest.approx(
        np.array([[primitive(a, b) for b in rows] for a in rows])
    )
    assert primitive(rows, rows[0]) == pytest.approx([primitive(row, rows[0]) for row in rows])


def test_another_kind_of_number_takes_a_primitive_over():
    class Symbol:
        def _claim_function_(self, name, args):
            return name, len(args)

    assert vf.kl([0.5, 0.5], Q=[Symbol(), 0.5]) == ("kl", 2)
    assert vf.sqrt(Symbol()) == ("sqrt", 1)
