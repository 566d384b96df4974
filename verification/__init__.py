"""Checks that try to refute a lemma, a confidence rule, a set or a run. Each returns a `Report`."""

from ._report import Report
from .audits import AuditReport, audit
from .claims._arrays import Distribution, SmallMDP, Vector
from .claims._catalogue import CLAIMS, Claim
from .claims._check import check_claim
from .claims._claim_report import ClaimReport, ConstantReport
from .claims._constant import best_constant
from .claims._functions import exp, kl, log, mean, span, sqrt, transport_bound, variance
from .claims._variables import Integer, Real
from .coverage import (
    INTERVALS,
    BernoulliInterval,
    CoverageReport,
    IntervalReport,
    Widths,
    check_agent_coverage,
    check_coverage,
    check_interval,
    check_reward_coverage,
    compare_widths,
    miss_probability,
    ucrl3_printed,
)
from .sets import SHAPES, SetReport, check_set

__all__ = [
    "CLAIMS",
    "INTERVALS",
    "SHAPES",
    "AuditReport",
    "BernoulliInterval",
    "Claim",
    "ClaimReport",
    "ConstantReport",
    "CoverageReport",
    "Distribution",
    "Integer",
    "IntervalReport",
    "Real",
    "Report",
    "SetReport",
    "SmallMDP",
    "Vector",
    "Widths",
    "audit",
    "best_constant",
    "check_agent_coverage",
    "check_claim",
    "check_coverage",
    "check_interval",
    "check_reward_coverage",
    "check_set",
    "compare_widths",
    "exp",
    "kl",
    "log",
    "mean",
    "miss_probability",
    "span",
    "sqrt",
    "transport_bound",
    "ucrl3_printed",
    "variance",
]
