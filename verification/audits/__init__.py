"""A recorded run, checked after the fact against the oracle and the true model."""

from ._audit import audit
from ._audit_report import AuditReport

__all__ = ["AuditReport", "audit"]
