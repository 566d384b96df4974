"""Checks of a set's fast maximiser against its cvxpy statement."""

from ._check import SetReport, check_set
from ._shapes import SHAPES

__all__ = ["SHAPES", "SetReport", "check_set"]
