"""The built-in rules by name, and `rule` and `reward_rule`, which look a name up.

To add a rule, write its function in the module of its inequality, and list it in `_TRANSITION_FUNCTIONS`, or
in `_REWARD_FUNCTIONS`. A function for transitions takes `Counts`, as a `batch_rule` does. Its result must
depend on its arguments alone, and must not shrink as t grows, because the estimator relies on both.
"""

import functools
import inspect
from collections.abc import Callable
from typing import TypeAlias, TypeVar

from .._util.names import build_from_spec
from .._util.validation import check_flag, check_positive
from . import bernstein, hoeffding, kl, mixture, ordered, ucrl3
from .rule import RewardRule, Rule

RuleLike: TypeAlias = str | Callable[..., object]
"""A built-in rule's name with any options, a user's function, or a `Rule` or `RewardRule`."""

_AnyRule = TypeVar("_AnyRule", Rule, RewardRule)
_PRINTED_CAVEAT = (
    "printed=true gives the published radii, which are not proved to hold at all sample sizes simultaneously"
)


def rule(name: RuleLike) -> Rule:
    """Return a built-in confidence rule for transitions, or a user's function as a `Rule`.

    Args:
        name: One of ``names("rules")``, with any options, as in ``"ucrl3"`` or ``"scal:shrink=0.5"``. It may
            also be a function ``f(counts, delta)`` that takes one pair's (S,) counts and returns a
            `ConvexSet`. A `Rule` is returned as it is.

    Examples:
        >>> import ucrlopt as uo
        >>> ball = uo.rule("ucrl-l")([70, 30, 0], delta=0.05)
        >>> ball.center.tolist(), round(float(ball.radius), 3)
        ([0.7, 0.3, 0.0], 0.379)
    """
    if isinstance(name, str):
        return build_from_spec(name, RULES, "rule")
    return name if isinstance(name, Rule) else Rule(name)


def reward_rule(name: RuleLike) -> RewardRule:
    """Return a built-in confidence rule for mean rewards, or a user's function as a `RewardRule`.

    Args:
        name: One of ``names("reward-rules")``, with any options. It may also be a function
            ``f(mean, variance, n, delta)`` that takes (pairs,) arrays and returns (lower, upper). A
            `RewardRule` is returned as it is.

    Examples:
        >>> import ucrlopt as uo
        >>> lower, upper = uo.reward_rule("ucrl-l")(mean=0.3, variance=0.01, n=100, delta=0.05)
        >>> round(float(lower), 3), round(float(upper), 3)
        (0.126, 0.474)
    """
    if isinstance(name, str):
        return build_from_spec(name, REWARD_RULES, "reward rule")
    return name if isinstance(name, RewardRule) else RewardRule(name)


def _factory(
    rule_type: type[_AnyRule], name: str, function: Callable[..., object], summary: str
) -> Callable[..., _AnyRule]:
    """Return the function that builds a named rule from the options that follow its name.

    The factory takes an option if ``function`` does: ``shrink`` multiplies the logarithm in the radius, and
    ``printed`` asks for the radius exactly as published. `names` shows the factory's signature and its
    docstring, which is ``summary``, so each set of options needs a function of its own.
    """

    def build(configured: Callable[..., object], full_name: str, caveat: str | None = None) -> _AnyRule:
        built = rule_type(configured, name=full_name, caveat=caveat)
        built._built_in = True
        if isinstance(built, Rule):
            built.batched = True
        return built

    def without_options() -> _AnyRule:
        return build(function, name)

    def with_shrink(*, shrink: float = 1) -> _AnyRule:
        if check_positive(shrink, "shrink") == 1:
            return without_options()
        caveat = (
            f"shrink={shrink} narrows the intervals below the width for which coverage is proved"
            if shrink < 1
            else None
        )
        return build(functools.partial(function, shrink=shrink), f"{name}:shrink={shrink}", caveat)

    def with_printed(*, printed: bool = False) -> _AnyRule:
        if not check_flag(printed, "printed"):
            return without_options()
        return build(functools.partial(function, printed=True), f"{name}:printed=true", _PRINTED_CAVEAT)

    parameters = inspect.signature(function).parameters
    factory: Callable[..., _AnyRule] = without_options
    if "shrink" in parameters:
        factory = with_shrink
    elif "printed" in parameters:
        factory = with_printed
    factory.__doc__ = summary
    return factory


_UCRL2_SUMMARY = "L1 ball of radius √(14 S log(2At/δ)/n). Jaksch, Ortner and Auer (2010)."
_TRANSITION_FUNCTIONS: dict[str, tuple[Callable[..., object], str]] = {
    "ucrl2": (hoeffding.ucrl2_sets, _UCRL2_SUMMARY),
    "ucrl-l": (
        hoeffding.ucrl_l_sets,
        "L1 ball from a time-uniform Hoeffding bound on each of the 2^S − 2 proper subsets of states.",
    ),
    "ucrl-b": (bernstein.ucrl_b_sets, "Box of radii √(2p(1−p)ℓ/n) + 7ℓ/(3n), with ℓ of order log(log(n)/δ)."),
    "ucrl2b": (bernstein.ucrl2b_sets, "Box of radii 2√(p(1−p)b/n) + 6b/n, with b = log(6SAn/δ)."),
    "kl-ucrl": (
        kl.kl_ucrl_sets,
        "KL ball whose radius is of order S log(log(t)/δ)/n. Filippi, Cappé and Garivier (2010).",
    ),
    "ucrl3": (
        ucrl3.ucrl3_sets,
        "Box of time-uniform Bernstein and sub-Gaussian intervals. Bourel, Maillard and Talebi (2020).",
    ),
    "tucrl": (
        bernstein.tucrl_sets,
        "The box of scal. Until every state is reached, an L1 ball whose radius is the sum of that box's "
        "radii.",
    ),
    "scal": (
        bernstein.scal_sets,
        "Box of radii β = √(14p(1−p)b/n) + 49b/(3 max(1, n−1)), with b = shrink · log(2SAt/δ).",
    ),
    "regal-c": (hoeffding.ucrl2_sets, _UCRL2_SUMMARY),
    "mix-ucrl": (
        mixture.mix_ucrl_sets,
        "KL ball from a mixture of likelihoods. Its radius grows with the number of next states seen, not S.",
    ),
    "jonsson": (
        kl.jonsson_sets,
        "KL ball with n·KL ≤ log(2SA/δ) + (S−1) log(e(1 + n/(S−1))). Jonsson et al. (2020).",
    ),
    "band": (
        ordered.band_sets,
        "Band made of a KL interval for each cumulative probability. It is meant for ordered states.",
    ),
    "wasserstein": (
        ordered.wasserstein_sets,
        "Wasserstein ball with costs |i - j| that contains the set of the rule band. For ordered states.",
    ),
}

_UCRL2_REWARD_SUMMARY = "Radius √(7 log(2SAt/δ)/(2n)), or the radius of ucrl-l if that is larger."
_SCAL_REWARD_SUMMARY = "Radius √(14vb/n) + 49b/(3 max(1, n−1)), with b = shrink · log(2SAt/δ)."
_REWARD_FUNCTIONS: dict[str, tuple[Callable[..., object], str]] = {
    "ucrl2": (hoeffding.ucrl2_reward_bounds, _UCRL2_REWARD_SUMMARY),
    "ucrl-l": (hoeffding.ucrl_l_reward_bounds, "Radius √((1 + 1/n) log(4SA√(n+1)/δ)/(2n))."),
    "ucrl-b": (bernstein.ucrl_b_reward_bounds, "Radius √(2vℓ/n) + 7ℓ/(3n), with ℓ of order log(log(n)/δ)."),
    "ucrl2b": (bernstein.ucrl2b_reward_bounds, "Radius 2√(vb/n) + 6b/n, with b = log(6SAn/δ)."),
    "kl-ucrl": (
        kl.kl_ucrl_reward_bounds,
        "The radius of ucrl-l. printed=true gives the published radius, which is not time-uniform.",
    ),
    "ucrl3": (
        ucrl3.ucrl3_reward_bounds,
        "The lesser of ucrl-b's radius and √((1 + 1/n) log(√(n+1)/d)/(2n)), with d = δ/(SA(3 + 3S)).",
    ),
    "tucrl": (bernstein.scal_reward_bounds, _SCAL_REWARD_SUMMARY),
    "scal": (bernstein.scal_reward_bounds, _SCAL_REWARD_SUMMARY),
    "regal-c": (hoeffding.ucrl2_reward_bounds, _UCRL2_REWARD_SUMMARY),
    "mix-ucrl": (
        mixture.mix_ucrl_reward_bounds,
        "Bounds from betting martingales. They adapt to the variance, and shrink as 1/n for a constant "
        "reward.",
    ),
}

RULES = {name: _factory(Rule, name, *entry) for name, entry in _TRANSITION_FUNCTIONS.items()}
"""For each name, the function from options to a `Rule`."""

REWARD_RULES = {name: _factory(RewardRule, name, *entry) for name, entry in _REWARD_FUNCTIONS.items()}
"""For each name, the function from options to a `RewardRule`."""
