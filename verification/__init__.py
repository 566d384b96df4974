"""Checks that try to refute a lemma, a confidence rule, a set or a run. Each returns a `Report`."""

from ._report import Report
from .claims._arrays import Distribution, SmallMDP, Vector
from .claims._catalogue import CLAIMS, Claim
from .claims._check import check_claim
from .claims._claim_report import ClaimReport, ConstantReport
from .claims._constant import best_constant
from .claims._functions import exp, kl, log, mean, span, sqrt, transport_bound, variance
from .claims._variables import Integer, Real

__all__ = [
    "CLAIMS",
    "Claim",
    "ClaimReport",
    "ConstantReport",
    "Distribution",
    "Integer",
    "Real",
    "Report",
    "SmallMDP",
    "Vector",
    "best_constant",
    "check_claim",
    "exp",
    "kl",
    "log",
    "mean",
    "span",
    "sqrt",
    "transport_bound",
    "variance",
]
