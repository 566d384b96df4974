"""`best_constant`, for claims and for tail bounds."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .claims.check import named_claim
from .claims.claim import Claim
from .claims.constant import claim_constant
from .core.kinds import is_tail, kind_of
from .tails.catalogue import TAILS
from .tails.constant import tail_constant


def best_constant(
    claim: Callable[..., Any] | str,
    *,
    constant: str = "c",
    between: tuple[float, float] = (0, 1e6),
    over: Mapping[str, Any] | None = None,
    assume: Callable[..., Any] | None = None,
    sizes: int | Iterable[int] | None = None,
    evaluations: int | None = None,
    seed: int = 0,
    law: str | None = None,
) -> Any:
    """The least constant for which an inequality holds or, if smaller ones are safer, the greatest.

    Args:
        claim: As for `check_claim` or `check_tail`, with one more parameter, in which it must be monotone.
        constant: That parameter's name.
        between: The finite range in which to look.
        law: For a tail bound, as for `check_tail`. A function of ``P_hat`` and ``n`` is one without it too.

    The other options are those of `check_claim`.

    Returns:
        A `ConstantReport`, or for a tail bound a `TailConstantReport`.
    """
    options: dict[str, Any] = {
        "constant": constant,
        "between": between,
        "over": over,
        "assume": assume,
        "sizes": sizes,
        "evaluations": evaluations,
        "seed": seed,
    }
    subject = (TAILS[claim] if claim in TAILS else named_claim(claim)) if isinstance(claim, str) else claim
    ranged = over if isinstance(over, Mapping) else ()
    reads_as_tail = kind_of(subject) == "tail" if isinstance(subject, Claim) else is_tail(subject, ranged)
    if law is not None or reads_as_tail:
        return tail_constant(subject, law=law, **options)
    return claim_constant(subject, **options)
