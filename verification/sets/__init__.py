"""Checks of a set: its cvxpy statement, and any fast maximiser against that."""

from .check import check_set
from .report import SetReport
from .shapes import SHAPES

__all__ = ["SHAPES", "SetReport", "check_set"]
