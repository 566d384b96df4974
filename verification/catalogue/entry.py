"""How a claim enters the catalogue."""

import dataclasses
import functools
from collections.abc import Callable
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from ..claims.arrays import Distribution, Vector
from ..claims.claim import Claim
from ..claims.matrices import Kernel
from ..claims.models import SmallMDP
from ..claims.variables import Real
from ..core.inputs import Array
from ..core.kinds import parameter_names

Chain: TypeAlias = tuple[Any, ...]

_KINDS = {
    **dict.fromkeys(("P", "Q", "R"), Distribution()),
    **dict.fromkeys(("f", "g"), Vector()),
    **dict.fromkeys(("p", "q"), Real(0, 1)),
    **dict.fromkeys(("K", "L"), Kernel()),
    **dict.fromkeys(("mdp", "other"), SmallMDP()),
}


def entry(
    statement: str,
    *,
    bold: float | None = None,
    over: dict[str, Any] | None = None,
    evaluations: int | None = None,
    **fields: Any,
) -> Callable[[Callable[..., Chain]], Claim]:
    """Make a function a `Claim`. Its twin has ``bold`` for ``c``, and ``over`` adds to the usual kinds."""

    def enter(function: Callable[..., Chain]) -> Claim:
        function.__qualname__ += ".function"  # Where pickle finds it, once the claim has taken its name.
        kinds = _KINDS | (over or {})
        claim = Claim(
            name=function.__name__.replace("_", "-"),
            function=function,
            statement=statement,
            over=MappingProxyType({name: kinds[name] for name in parameter_names(function)}),
            _evaluations=evaluations,
            **fields,
        )
        if bold is None:
            return claim
        usual = (function.__kwdefaults__ or {})["c"]
        change = f"a factor of {bold:.4g}" if usual == 1 else f"{bold:.4g} for {usual:.4g}"
        twin = dataclasses.replace(
            claim,
            name=f"{claim.name}-twin",
            function=functools.partial(function, c=bold),
            statement=f"{statement}, but with {change}",
            known_false=True,
            source="",
        )
        return dataclasses.replace(claim, twin=twin)

    return enter


def pq_is_finite(P: Array, Q: Array) -> bool:
    """Whether KL(P‖Q) is finite."""
    return np.count_nonzero(Q) == len(Q) or np.count_nonzero(Q[P > 0]) == np.count_nonzero(P)


def qp_is_finite(P: Array, Q: Array) -> bool:
    return pq_is_finite(Q, P)
