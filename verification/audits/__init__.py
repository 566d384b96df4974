"""A recorded run, checked after the fact against the oracle and the true model."""

from ._audit import AuditReport, audit

__all__ = ["AuditReport", "audit"]
