"""A solver's result is available only where it has an error bound."""

import pytest

import ucrlopt as uo
from tests.verification.arithmetic.high_precision.helpers import evaluate
from verification.arithmetic.high_precision.precision import (
    UnsupportedStepError,
)


def test_a_policy_is_read_only_where_no_actions_tie():
    def policy(reward):
        return uo.solve(uo.MDP([[[1], [1]]], [[0.5, reward]])).policy[0]

    assert evaluate(policy, 0.6) == 1
    with pytest.raises(UnsupportedStepError, match="policy"):
        evaluate(policy, 0.5)
