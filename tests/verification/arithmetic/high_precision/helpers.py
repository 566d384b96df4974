"""Running a function in high precision, and checking an enclosure."""

import mpmath

from verification.arithmetic.high_precision.evaluator import HighPrecisionEvaluator


def evaluate(function, *arguments):
    evaluator = HighPrecisionEvaluator()
    return evaluator.run(
        lambda: evaluator.substitute(function)(*(evaluator.substitute(x) for x in arguments))
    )


def encloses(result, expected):
    """Whether the interval is narrow, and holds a value that is known to 150 digits."""
    low, high = (mpmath.mpf(end) for end in result.ends)
    return low <= expected <= high and high - low <= abs(expected) * mpmath.mpf(10) ** -80
