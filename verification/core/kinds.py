"""The one place that tells what a user's function is, by its type or else by its parameters."""

import inspect
from collections.abc import Collection
from typing import Any, Literal, TypeAlias

import ucrlopt as uo

Kind: TypeAlias = Literal["claim", "tail", "rule", "reward-rule", "interval", "set", "agent"]

STREAMS = "rewards", "stream", "x", "xs", "samples"
"""What a reward rule that reads the whole stream calls its first parameter."""

_CENTRES = "center", "centre"
_ESTIMATES = "phat", "hatp", "qhat", "hatq", "phatn"


def parameter_names(subject: Any) -> list[str]:
    """The parameters that can be given by position. There are none if ``subject`` is no function."""
    try:
        parameters = inspect.signature(subject).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def is_estimate(name: str) -> bool:
    """Whether a parameter is named as an empirical distribution: ``P_hat``, ``phat``, ``hat_p``."""
    return name.lower().replace("_", "") in _ESTIMATES


def is_tail(function: Any, over: Collection[str] = ()) -> bool:
    """Whether it takes ``n`` and an empirical distribution, to which ``over`` gives no range of its own."""
    names = parameter_names(function)
    if names[1:4] == ["P", "n", "delta"] and names[0] not in ("Q", "f", *over):
        return True
    return "n" in names and any(is_estimate(name) and name not in over for name in names)


def reads_counts(subject: Any) -> bool:
    """Of a function that makes sets: whether it is ``rule(counts, delta)``, not ``make(center, radius)``."""
    match parameter_names(subject):
        case ["counts", *_]:
            return True
        case [first, "delta", *_]:
            return first not in (*_CENTRES, "p") and not isinstance(subject, type)
    return False


def _by_type(subject: Any) -> Kind | None:
    classes: dict[type, Kind] = {uo.Rule: "rule", uo.RewardRule: "reward-rule", uo.Agent: "agent"}
    for cls, kind in classes.items():
        if isinstance(subject, cls):
            return kind
    first = subject[0] if isinstance(subject, list | tuple) and subject else subject
    if isinstance(first, uo.ConvexSet) or (isinstance(subject, type) and issubclass(subject, uo.ConvexSet)):
        return "set"
    return getattr(subject, "_checked_as", None)  # This package's own classes declare it.


def kind_of(subject: Any) -> Kind | None:
    """What ``subject`` is, or None if neither its type nor its parameters show it."""
    if kind := _by_type(subject):
        return kind
    if is_tail(subject):
        return "tail"
    match parameter_names(subject):
        case ["center" | "centre", *_]:
            return "set"
        case [first, "delta", *_] if first in STREAMS:
            return "reward-rule"
        case ["counts", *_] | [_, "delta"]:
            return "rule"
        case ["P", "Q", *_] | ["p", "q", *_]:
            return "claim"
        case [_, _, _, "delta", *_]:
            return "reward-rule"
        case ["successes", *_] | [_, "n"] | [_, "n", "delta"]:
            return "interval"
        case [_, "radius" | "eps" | "epsilon"]:
            return "set"
        case [_, _, _] | ["P", *_]:
            return "claim"
    return None
