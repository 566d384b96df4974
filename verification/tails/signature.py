"""Which parameter of a tail bound is the draw, which are P, n and δ, and which range over something else."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import ucrlopt as uo

from ..arithmetic.quantile_guard import guard_quantiles

COUNTED = ("counts", "count", "successes")
"""A draw with one of these names is given as counts, and not as frequencies."""

_SPELLINGS = {
    "P": ("P", "p"),
    "n": ("n", "N"),
    "delta": ("delta", "δ", "d", "alpha"),
    "m": ("m", "S"),
}


class Names(NamedTuple):
    """What a bound calls each of its variables."""

    draw: str
    P: str
    n: str
    delta: str
    m: str
    others: tuple[str, ...]


def parameters(function: Any, role: str) -> Mapping[str, inspect.Parameter]:
    try:
        found = inspect.signature(function).parameters
    except (TypeError, ValueError):
        raise uo.InputError(f"{role} must be a function, not {function!r}") from None
    return {name: p for name, p in found.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def _estimated_by(name: str) -> str | None:
    """``mu`` for ``mu_hat``, ``muhat`` or ``hat_mu``."""
    stem = name.removesuffix("hat").removeprefix("hat").strip("_")
    return stem if "hat" in name and stem != name else None


def read_names(claim: Any, over: Mapping[str, Any], constant: str | None) -> Names:
    """Roles go by name. A variable whose kind was guessed could refute a true bound."""
    declared = parameters(claim, "a tail bound")
    if constant is not None and (constant not in declared or constant in over):
        raise uo.InputError(f"the constant {constant!r} must be a parameter of the bound, and not in over")
    free = [name for name in declared if name != constant]
    roles = {
        role: next((name for name in spellings if name in free), spellings[0])
        for role, spellings in _SPELLINGS.items()
    }
    if "p" in over and "P" not in free:
        roles["P"] = "p"
    if "delta" in over and roles["delta"] in over:  # Then `d` or `alpha` is something else.
        roles["delta"] = "delta"
    if free[2:4] == [roles["n"], roles["delta"]] and not {roles["P"], *over} & set(free[:2]):
        roles["P"] = free[1]
    estimated = [name for name in free if any(_estimated_by(other) == name for other in free)]
    if estimated and roles["P"] not in free:
        roles["P"] = estimated[0]
    rest = [name for name in free if name not in roles.values()]
    draws = [name for name in rest if "hat" in name.lower()] or [name for name in free[:1] if name in rest]
    if not draws or draws[0] in over:
        raise uo.InputError("a tail bound takes the random draw first, as in bound(P_hat, P, n, delta)")
    if roles["m"] in over:
        raise uo.InputError(f"{roles['m']!r} is the number of points, so give sizes= in place of over")
    if roles["delta"] not in free and "delta" not in over:
        raise uo.InputError(
            "the bound has no parameter delta. Add one, or say how often it may fail: "
            "over={'delta': 0.05}, or a function of its other variables"
        )
    others = tuple(name for name in over if name not in (*roles.values(), "P", "n", "delta"))
    for name in others:
        if name not in free:
            raise uo.InputError(f"the bound has no parameter {name!r}; it takes {', '.join(declared)}")
    is_unrelated = roles["P"] not in free and not {"p", "P"} & {*over, _estimated_by(draws[0])}
    if is_unrelated and free[1:2] and free[1] in others:
        raise uo.InputError(
            f"cannot tell whether {draws[0]!r} is drawn from {free[1]!r}. If so, call them p_hat and p, or "
            "P_hat and P. If not, add a parameter P"
        )
    for name in rest:
        if name not in (draws[0], *others) and declared[name].default is inspect.Parameter.empty:
            raise uo.InputError(
                f"say what {name!r} ranges over, as in over={{{name!r}: (0, 1)}}. "
                "Only P_hat, P, n, delta and m are known by name"
            )
    return Names(draw=draws[0], others=others, **roles)


class NamedCall:
    """Calls a function with those of the ``offered`` values that it names."""

    def __init__(self, function: Any, offered: Collection[str], role: str) -> None:
        declared = parameters(function, role)
        for name, parameter in declared.items():
            if name not in offered and parameter.default is parameter.empty:
                raise uo.InputError(f"{role} must take its arguments from {', '.join(offered)}, not {name!r}")
        self._function = function
        self._in_float64 = guard_quantiles(function)
        self._placed = [
            name for name, p in declared.items() if name in offered and p.kind is p.POSITIONAL_ONLY
        ]
        self._named = [name for name in declared if name in offered and name not in self._placed]

    def __call__(self, values: Mapping[str, Any], lift: Callable[[Any], Any] | None = None) -> Any:
        """With ``lift``, it calls the copy that ``lift`` makes of the function."""
        function = lift(self._function) if lift else self._in_float64
        return function(
            *[values[name] for name in self._placed], **{name: values[name] for name in self._named}
        )
