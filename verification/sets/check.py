"""`check_set`: try a set on many awkward inputs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

import ucrlopt as uo
from ucrlopt._util.validation import check_integer

from ..core.search import seeded_generator
from .inputs import family_of
from .report import SetReport

_MAX_SIZE = 1000


def check_set(
    make: Any, *, seed: int = 0, trials: int = 140, sizes: Iterable[int] = (2, 3, 4, 5, 8, 12)
) -> SetReport:
    """Try to catch a set's statement out, or its fast maximiser at odds with that statement.

    The inputs have ties, unseen states and rare ones, and radii from 0 to 100. On each, the statement must be
    convex, raise nothing and grow with the radius. Its certified maximum is held to the oracle's. A fast
    maximiser must be feasible and optimal, with a sound bound. It must follow a shift, scaling or permutation
    of u, and leave its inputs alone. ``contains`` must agree with the statement. Errors under about 1e-8 of u
    pass, and some up to 3e-7.

    Args:
        make: ``make(center, radius) -> ConvexSet``, such as a class. Or a rule: a name, a `Rule`, or a
            function of ``(counts, delta)``, known by those names. Or a set, or a list of sets.
        seed: The same seed gives the same report.
        trials: How many inputs to try. Each example set is tried at least once.
        sizes: The numbers of states to try, up to 1,000.

    Returns:
        A `SetReport`, with a shrunk failing input if it is refuted. It is inconclusive if fewer than a
        quarter of the answers could be confirmed, or if the toolkit itself failed.

    Raises:
        InputError: numba cannot compile the set's code, or its statement has an atom that is not supported.
    """
    from .search import Search  # It loads cvxpy.

    listed: Any = sizes if np.iterable(sizes) else [sizes]
    allowed = sorted(check_integer(size, "each size", most=_MAX_SIZE) for size in listed)
    if not allowed:
        raise uo.InputError("sizes is empty")
    family, rng = family_of(make, allowed), seeded_generator(seed)
    trials = max(check_integer(trials, "trials", most=10**9), family.least_trials)
    search = Search(family, allowed[0])
    # What matters of a division by zero shows in the answer.
    with uo.Progress(f"check_set {family.name}", trials) as bar, np.errstate(all="ignore"):
        for number in range(trials):
            search.try_on(family.draw(rng, number))
            if search.fault:
                break
            bar.advance()
    return search.report()
