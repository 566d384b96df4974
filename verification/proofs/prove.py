"""`prove`, the entry point for proofs."""

from collections.abc import Callable, Mapping

import ucrlopt as uo
from ucrlopt._util.validation import check_finite, check_integer, check_positive

from ..core.calling import suppress_warnings
from ..core.claim import Claim
from ..core.resolver import specify
from .interval_prover import prove_by_intervals
from .report import ProofReport
from .scalar_claim import ScalarClaim

_MOST_BOXES = 10**8


def prove(
    claim: Callable[..., object] | Claim,
    *,
    over: Mapping[str, object] | None = None,
    assume: Callable[..., object] | None = None,
    slack: float | None = None,
    boxes: float = 4_000_000,
) -> ProofReport:
    """Prove that lhs ≤ rhs on a whole range, including its boundary, or find a point where it fails.

    The claim is evaluated symbolically. The range is then divided into boxes, and the resulting formulas are
    bounded on each box by interval arithmetic. The claim may use arithmetic, ``abs``, ``min``, ``max``,
    branches, the elementary functions of ``math`` and NumPy, and functions such as `kl`. With anything else
    the result is inconclusive.

    Args:
        claim: A function of up to three real variables that returns (lhs, rhs), or a longer chain. It may
            also be a `Claim`, whose own ranges, side condition and slack are then used too.
        over: Each variable's finite range, as in ``{"p": (0, 1)}``, or a list of its values.
        assume: A side condition on the variables, such as ``lambda p, q: p <= q``.
        slack: Prove lhs ≤ rhs + slack instead. Most proofs need a slack if the two sides are equal somewhere.
        boxes: The most boxes to examine, for each inequality of a chain.

    Returns:
        A `ProofReport`, whose verdict is ``"proved"``, ``"refuted"`` or ``"inconclusive"``.

    Examples:
        >>> import verification as vf
        >>> vf.prove(lambda p: (p * (1 - p), 0.25), over={"p": (0, 1)}, slack=1e-9).verdict
        'proved'
        >>> report = vf.prove(lambda p: (p * (1 - p), 0.2), over={"p": (0, 1)})
        >>> report.verdict, report.witness.p
        ('refuted', 0.5)
    """
    specification = specify(claim, over=over, assume=assume)
    if slack is None and isinstance(claim, Claim):
        slack = claim.slack
    slack = 0.0 if slack is None else check_positive(slack, "slack", or_zero=True)
    scalar_claim = ScalarClaim(
        name=specification.name,
        function=specification.function,
        over=specification.over,
        conditions=specification.conditions,
        slack=check_finite(slack, "slack"),
    )
    budget = check_integer(boxes, "boxes", most=_MOST_BOXES)
    with suppress_warnings(), uo.Progress(f"Proving {specification.name}") as progress:
        return prove_by_intervals(scalar_claim, budget, progress)
