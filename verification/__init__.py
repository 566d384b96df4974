"""Checks that try to refute a lemma, a confidence rule, a set or a run. Each returns a `Report`."""

from ._report import Report

__all__ = ["Report"]
