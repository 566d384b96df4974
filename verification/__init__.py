"""Checks that try to refute a lemma, a confidence rule, a set or a run. Each returns a `Report`."""

from .audits import AuditReport, audit
from .catalogue import CLAIMS
from .claims.arrays import Distribution, Sequence, Vector
from .claims.chains import mixing_time, stationary
from .claims.check import check_claim
from .claims.claim import Claim, claim
from .claims.claim_report import ClaimReport, ConstantReport
from .claims.divergences import chi_square, entropy, hellinger, kl, total_variation
from .claims.functions import exp, log, mean, span, sqrt, transport_bound, variance
from .claims.matrices import Kernel, Matrix
from .claims.models import SmallMDP
from .claims.variables import Integer, Real
from .constants import best_constant
from .core.report import Report
from .coverage import (
    BASELINES,
    INTERVALS,
    BernoulliInterval,
    CoverageReport,
    IntervalReport,
    Widths,
    check_agent_coverage,
    check_coverage,
    check_interval,
    check_reward_coverage,
    compare_reward_widths,
    compare_widths,
    coverage_table,
    miss_probability,
    ucrl3_printed,
)
from .proofs.prove import prove
from .proofs.report import ProofReport
from .sets import SHAPES, SetReport, check_set
from .tails.catalogue import TAILS
from .tails.check import check_tail
from .tails.report import TailConstantReport, TailReport

__all__ = [
    "BASELINES",
    "CLAIMS",
    "INTERVALS",
    "SHAPES",
    "TAILS",
    "AuditReport",
    "BernoulliInterval",
    "Claim",
    "ClaimReport",
    "ConstantReport",
    "CoverageReport",
    "Distribution",
    "Integer",
    "IntervalReport",
    "Kernel",
    "Matrix",
    "ProofReport",
    "Real",
    "Report",
    "Sequence",
    "SetReport",
    "SmallMDP",
    "TailConstantReport",
    "TailReport",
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
    "check_tail",
    "chi_square",
    "claim",
    "compare_reward_widths",
    "compare_widths",
    "coverage_table",
    "entropy",
    "exp",
    "hellinger",
    "kl",
    "log",
    "mean",
    "miss_probability",
    "mixing_time",
    "prove",
    "span",
    "sqrt",
    "stationary",
    "total_variation",
    "transport_bound",
    "ucrl3_printed",
    "variance",
]
