"""Whether confidence sets hold the truth at all sample sizes at once, and how wide they are."""

from ._agents import check_agent_coverage
from ._exact import IntervalReport, check_interval, miss_probability
from ._intervals import INTERVALS, BernoulliInterval, ucrl3_printed
from ._rewards import check_reward_coverage
from ._tally import CoverageReport
from ._transitions import check_coverage
from ._widths import Widths, compare_widths

__all__ = [
    "INTERVALS",
    "BernoulliInterval",
    "CoverageReport",
    "IntervalReport",
    "Widths",
    "check_agent_coverage",
    "check_coverage",
    "check_interval",
    "check_reward_coverage",
    "compare_widths",
    "miss_probability",
    "ucrl3_printed",
]
