"""`best_constant`, which hands an inequality or a tail bound to the search of its kind."""

from .catalogue import TAILS, look_up_claim
from .claims.check import best_claim_constant
from .claims.report import ConstantReport
from .core.best_constant import check_between
from .core.claim import ClaimFunction, Over, Sizes
from .core.resolver import is_tail_bound, specify
from .tails.check import best_tail_constant
from .tails.report import TailConstantReport


def best_constant(
    claim: ClaimFunction | str,
    *,
    constant: str = "c",
    between: tuple[float, float] = (0, 1e6),
    over: Over | None = None,
    assume: ClaimFunction | None = None,
    sizes: Sizes = None,
    evaluations: int | None = None,
    seed: int = 0,
    law: str | None = None,
) -> ConstantReport | TailConstantReport:
    """Search for the best constant with which an inequality holds.

    This is the least such constant if a larger one makes the claim weaker, and otherwise the greatest.

    Args:
        claim: A claim as for `check_claim` or `check_tail`, with one more parameter for the constant. The
            claim must be monotone in that parameter.
        constant: That parameter's name.
        between: The finite range in which to look.
        over: What the variables range over, as for `check_claim` or `check_tail`.
        assume: A side condition, as a function of any of the variables.
        sizes: The alphabet sizes to try.
        evaluations: How many points to try. The default is the same as in `check_claim` or `check_tail`.
        seed: The same seed gives the same report.
        law: The distribution of ``P_hat`` in a tail bound, as for `check_tail`. A function of ``P_hat`` is
            treated as a tail bound even if this is not given.

    Returns:
        A `ConstantReport`, or for a tail bound a `TailConstantReport`. The claim is confirmed to fail at its
        ``value``, so that value is a lower bound on a least constant, and an upper bound on a greatest one.

    Examples:
        The constant in Popoviciu's inequality is 1/4:

        >>> import verification as vf
        >>> def popoviciu(P, f, c):
        ...     return vf.variance(P, f), c * vf.span(f) ** 2
        >>> round(vf.best_constant(popoviciu, evaluations=500).value, 3)
        0.25
    """
    if isinstance(claim, str):
        claim = TAILS[claim] if claim in TAILS else look_up_claim(claim)
    specification = specify(
        claim, over=over, assume=assume, sizes=sizes, evaluations=evaluations, law=law, constant=constant
    )
    if specification.law or is_tail_bound(specification.function, specification.over):
        return best_tail_constant(specification, check_between(between), seed)
    return best_claim_constant(specification, check_between(between), seed)
