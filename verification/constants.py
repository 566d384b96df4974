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
    """Find the least constant for which an inequality holds or, if smaller ones are safer, the greatest.

    Args:
        claim: As for `check_claim` or `check_tail`, with one more parameter, in which it must be monotone.
        constant: That parameter's name.
        between: The finite range in which to look.
        over: What the variables range over, as for `check_claim` or `check_tail`.
        assume: A side condition, as a function of any of the variables.
        sizes: The alphabet sizes to try.
        evaluations: The effort, with the same default as in `check_claim` or `check_tail`.
        seed: The same seed gives the same report.
        law: For a tail bound, as for `check_tail`. A function of ``P_hat`` is a tail bound without it too.

    Returns:
        A `ConstantReport`, or for a tail bound a `TailConstantReport`. The claim is confirmed to fail at its
        ``value``, so the true best constant lies on the safe side of that.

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
