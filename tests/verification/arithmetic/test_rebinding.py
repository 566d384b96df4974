"""A rebound copy sees substitutes everywhere, and the original is not changed."""

import functools
import math

import verification as vf
from verification.arithmetic.rebinding import Rebinder, function_of_claim, library_of

SCALE = 2.0


class Negating(Rebinder):
    def substitute(self, value):
        return -value if isinstance(value, float) else super().substitute(value)

    def substitute_constant(self, value):
        return self.substitute(value)


def read_scale(depth):
    return read_scale(depth - 1) if depth else SCALE


def test_globals_helpers_closures_defaults_and_constants_are_substituted():
    enclosed = 3.0

    def function(default=4.0, *, keyword=5.0):
        return read_scale(2), enclosed, default, keyword, (lambda: 6.0)()

    assert Negating().substitute(function)() == (-2, -3, -4, -5, -6)
    assert function() == (2, 3, 4, 5, 6)


def test_a_claim_and_a_partial_are_rebound_through_their_functions():
    claim = vf.claim(read_scale)
    assert function_of_claim(claim) is read_scale and function_of_claim(read_scale) is None
    assert Negating().substitute(claim)(0) == Negating().substitute(functools.partial(read_scale, 1))() == -2


def test_a_library_is_told_from_the_users_code():
    assert [library_of(value) for value in (math, vf.kl, read_scale)] == ["math", "verification", None]
