"""Geometry: convex sets of distributions, each with its cvxpy statement beside its fast maximiser."""

from . import oracle as oracle

__all__: list[str] = []
