"""Whether confidence sets hold the truth at all sample sizes at once, and how wide they are."""

from .agents import check_agent_coverage
from .baselines import BASELINES
from .exact import IntervalReport, check_interval, miss_probability
from .intervals import INTERVALS, BernoulliInterval, ucrl3_printed
from .report import CoverageReport, coverage_table
from .rewards import check_reward_coverage
from .transitions import check_coverage
from .widths import compare_reward_widths, compare_widths
from .widths_report import Widths

__all__ = [
    "BASELINES",
    "INTERVALS",
    "BernoulliInterval",
    "CoverageReport",
    "IntervalReport",
    "Widths",
    "check_agent_coverage",
    "check_coverage",
    "check_interval",
    "check_reward_coverage",
    "compare_reward_widths",
    "compare_widths",
    "coverage_table",
    "miss_probability",
    "ucrl3_printed",
]
