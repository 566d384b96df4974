"""A recorded run, checked after the fact against the oracle and the true model."""

from .audit import audit
from .audit_report import AuditReport

__all__ = ["AuditReport", "audit"]
