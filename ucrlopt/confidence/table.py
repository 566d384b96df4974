"""The named rules."""

import functools
from collections.abc import Callable
from typing import Any

from .._util.names import build_from_spec
from .._util.validation import check_flag, check_positive
from . import bernstein, hoeffding, kl_radii, mixture, ordered, ucrl3
from .rule import RewardRule, Rule

_PRINTED = "printed=true gives the published radii, which are not proved at all sample sizes at once"


def _entry(kind: Callable[..., Any], name: str, function: Callable[..., Any], **traits: Any) -> Any:
    """A table entry: a function of the rule's options, whose docstring describes the rule."""

    def plain() -> Any:
        return built_in(function, name)

    def with_shrink(*, shrink: float = 1) -> Any:
        if check_positive(shrink, "shrink") == 1:
            return plain()
        caveat = f"shrink={shrink} narrows the intervals below their proved width" if shrink < 1 else None
        return built_in(functools.partial(function, shrink=shrink), f"{name}:shrink={shrink}", caveat)

    def with_printed(*, printed: bool = False) -> Any:
        if not check_flag(printed, "printed"):
            return plain()
        return built_in(functools.partial(function, printed=True), f"{name}:printed=true", _PRINTED)

    def built_in(configured: Callable[..., Any], full_name: str, caveat: str | None = None) -> Any:
        built = kind(configured, name=full_name, caveat=caveat, **traits)
        built._built_in = True
        return built

    options = function.__kwdefaults__ or {}
    entry: Callable[..., Any] = plain
    if "shrink" in options:
        entry = with_shrink
    elif "printed" in options:
        entry = with_printed
    entry.__doc__ = function.__doc__
    return entry


_FAMILIES: dict[str, tuple[Callable[..., Any], Callable[..., Any] | None]] = {
    "ucrl2": (hoeffding.ucrl2, hoeffding.ucrl2_rewards),
    "ucrl-l": (hoeffding.laplace, hoeffding.laplace_rewards),
    "ucrl-b": (bernstein.peeled, bernstein.peeled_rewards),
    "ucrl2b": (bernstein.ucrl2b, bernstein.ucrl2b_rewards),
    "kl-ucrl": (kl_radii.kl_ucrl, kl_radii.kl_ucrl_rewards),
    "ucrl3": (ucrl3.ucrl3, ucrl3.ucrl3_rewards),
    "tucrl": (bernstein.tucrl, bernstein.tucrl_rewards),
    "scal": (bernstein.scal, bernstein.tucrl_rewards),
    "regal-c": (hoeffding.ucrl2, hoeffding.ucrl2_rewards),
    "mix-ucrl": (mixture.mixture, mixture.mixture_rewards),
    "jonsson": (kl_radii.jonsson, None),
    "band": (ordered.band, None),
    "wasserstein": (ordered.wasserstein, None),
}
RULES = {name: _entry(Rule, name, function, batched=True) for name, (function, _) in _FAMILIES.items()}
REWARD_RULES = {
    name: _entry(RewardRule, name, function) for name, (_, function) in _FAMILIES.items() if function
}


def rule(name: str | Callable[..., Any]) -> Rule:
    """A published agent's rule for transitions, such as ``"ucrl3"``, or a user's function as a `Rule`."""
    if isinstance(name, str):
        return build_from_spec(name, RULES, "rule")
    return name if isinstance(name, Rule) else Rule(name)


def reward_rule(name: str | Callable[..., Any]) -> RewardRule:
    """A published agent's rule for rewards, or a user's function as a `RewardRule`."""
    if isinstance(name, str):
        return build_from_spec(name, REWARD_RULES, "reward rule")
    return name if isinstance(name, RewardRule) else RewardRule(name)
