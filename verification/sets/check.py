"""`check_set`, which tests a set on many awkward inputs."""

from collections.abc import Iterable

import numpy as np

import ucrlopt as uo
from ucrlopt._util.validation import check_integer

from ..core.domain import check_sizes
from ..core.refutation import refute
from ..core.search import seeded_generator
from .inputs import SetSubject, input_domain
from .report import SetReport

_MOST_STATES = 1000


def check_set(
    make: SetSubject, *, seed: int = 0, trials: int = 140, sizes: int | Iterable[int] = (2, 3, 4, 5, 8, 12)
) -> SetReport:
    """Search for an input on which a set's cvxpy constraints, or its own maximiser, are wrong.

    The inputs have ties, states of zero or tiny mass, and radii from 0 to 100. On each of them:

    - The constraints must be convex and raise no exception, and the set must grow with the radius.
    - The maximiser's point must be in the set and optimal, and its dual bound must not be too low.
    - The answer must change correctly when u is shifted, scaled or permuted, and the call must not modify its
      inputs.
    - ``contains`` must agree with the constraints.

    A value may be wrong by about 1e-8 of the size of u. A point may lie 3e-7 outside the set, in total
    variation, so an error of that size may pass too.

    Args:
        make: What to check, in one of three forms. A family of sets is a function or class ``make(center,
            radius) -> ConvexSet``, where ``center`` is an (S,) distribution. A confidence rule is a name, a
            `Rule`, or a function whose parameters are called ``(counts, delta)``. Example sets are given as
            one `ConvexSet` or a list of them.
        seed: The same seed gives the same report.
        trials: How many inputs to try. Each example is tried at least once.
        sizes: The numbers of states to try, up to 1,000. Examples keep their own sizes.

    Returns:
        A `SetReport`. If the verdict is "refuted", its ``witness`` is a simple input on which the set fails.
        The verdict is "inconclusive" if fewer than a quarter of the answers could be confirmed, or if ucrlopt
        itself failed.

    Raises:
        InputError: numba cannot compile the set's code, or its constraints use a cvxpy atom that is not
            supported.

    Examples:
        >>> import ucrlopt as uo
        >>> import verification as vf
        >>> vf.check_set(uo.L1Ball, trials=5).verdict
        'not refuted'

        A ball that shrinks as its radius grows:

        >>> report = vf.check_set(lambda center, radius: uo.L1Ball(center, 1 / (1 + radius)))
        >>> report.verdict, report.failed
        ('refuted', 'growth')
    """
    from .evaluator import SetEvaluator  # It imports cvxpy, which is slow to load.

    domain = input_domain(make, check_sizes(sizes, _MOST_STATES))
    evaluator = SetEvaluator(domain, seeded_generator(seed))
    trials = max(check_integer(trials, "trials", most=10**9), domain.least_trials)
    # NumPy's warnings are silenced, because a division by zero that matters shows in the answer.
    with uo.Progress(f"check_set {domain.subject}", trials) as progress, np.errstate(all="ignore"):
        refutation = refute(evaluator, trials, progress)
    return evaluator.report(refutation)
