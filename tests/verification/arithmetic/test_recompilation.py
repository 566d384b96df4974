"""In-place operators on a bool do not round, whatever their target is."""

import pytest

from tests.verification.arithmetic.high_precision.helpers import evaluate


class Record:
    def __init__(self, share):
        self.share = share


def on_an_item(n):
    shares = [n > 0]
    shares[0] /= n
    return shares[0] * n == 1


def on_an_attribute(n):
    record = Record(n > 0)
    record.share /= n
    return record.share * n == 1


def with_a_power(n):
    share = (n > 0).conjugate() + 48
    share **= -1
    return share * n == 1


def with_an_index_that_has_an_effect(n):
    shares, indices = [True, True], [0, 1]
    shares[indices.pop()] /= n
    return indices == [0] and shares[0] is True and shares[1] * n == 1


@pytest.mark.parametrize("tie", [on_an_item, on_an_attribute, with_a_power, with_an_index_that_has_an_effect])
def test_an_exact_tie_is_a_tie(tie):
    assert not tie(49)
    assert evaluate(tie, 49)
