import numpy as np
import pytest

import ucrlopt as uo
import verification as vf


def seen_over(kind, **options):
    """What a true claim is given, over a short search."""
    seen = []

    def claim(x):
        seen.append(x)
        return x.flat[0] / (1 + abs(x).max()), 2

    report = vf.check_claim(claim, over={"x": kind}, evaluations=400, **options)
    assert report.verdict == "not refuted"
    return seen, report


def test_a_kernel_is_stochastic_and_the_report_lists_its_sizes():
    seen, report = seen_over(vf.Kernel())
    assert all(K.min() >= 0 and np.allclose(K.sum(axis=1), 1, atol=1e-14) for K in seen)
    assert {K.shape for K in seen} == {(size, size) for size in report.sizes}
    assert (report.sizes[0], report.sizes[-1]) == (2, 32)


@pytest.mark.parametrize(("low", "high"), [(-np.inf, np.inf), (-1, 1), (-0.1, 5), (0, 2), (0.5, 3)])
def test_a_psd_matrix_is_psd_and_in_range(low, high):
    for A in seen_over(vf.Matrix(3, 3, low, high, psd=True))[0]:
        assert np.allclose(A, A.T, rtol=1e-14, atol=0) and low <= A.min() <= A.max() <= high
        assert np.linalg.eigvalsh(A)[0] >= -1e-13 * abs(A).max()


def test_a_matrix_may_have_one_axis_on_the_alphabet():
    seen, _ = seen_over(vf.Matrix(2, None, 0, 1), sizes=[3, 5])
    assert {X.shape for X in seen} == {(2, 3), (2, 5)}
    witness = vf.check_claim(lambda X: (X.sum(), 7.5), over={"X": vf.Matrix(2, None, 0, 1)}).witness
    assert witness.X.shape == (2, 4)


@pytest.mark.parametrize(("order", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_sequence_keeps_its_order_and_stays_whole(order, sign):
    for z in seen_over(vf.Sequence(1, 50, order=order, whole=True))[0]:
        assert (sign * np.diff(z) >= 0).all() and (z == z.round()).all() and 1 <= z.min() <= z.max() <= 50


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: vf.Matrix(2, 3, psd=True), "square"),
        (lambda: vf.Matrix(2, 2, -2, -1, psd=True), "diagonal"),
        (lambda: vf.claim({"x": (0, 1)}), "as keyword arguments"),
        (lambda: vf.Matrix(0, 2), "rows must be"),
        (lambda: vf.Kernel(size=10**6), "size must be"),
        (lambda: vf.Sequence(order="up"), "order must be"),
        (lambda: vf.Sequence(0.2, 0.8, whole=True), "whole"),
        (lambda: vf.check_claim("dobrushin", sizes=[10**5]), "a size must be"),
        (lambda: vf.check_claim(lambda P, Q: P - Q), "must return two numbers"),
        (lambda: vf.check_claim(lambda P_hat, P, n, delta: (0, 1)), "check_tail"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(uo.InputError, match=message):
        make()
