"""The published agents, each a choice of parts."""

import functools
from collections.abc import Callable
from typing import Any

from .._util.errors import InputError
from .._util.names import build_from_spec
from .._util.validation import check_flag, check_integer, check_positive
from .agent import Agent
from .optimistic import OptimisticAgent
from .posteriors import OptimisticPosterior, Posterior
from .samplers import Sampler
from .stepwise.imed import imed_rl
from .stepwise.optimistic_q import optimistic_q


def _optimist(
    rule: str, planner: str, episodes: str, known_rewards: bool, known_support: bool, share: float = 0.5
) -> Agent:
    return OptimisticAgent(
        rule,
        rewards="known" if check_flag(known_rewards, "known_rewards") else rule,
        planner=planner,
        episodes=episodes,
        reward_share=share,
        known_support=known_support,
    )


def _published(rule: str, summary: str, planner: str = "evi") -> Callable[..., Agent]:
    def entry(
        *, known_rewards: bool = False, known_support: bool = False, episodes: str = "doubling"
    ) -> Agent:
        return _optimist(rule, planner, episodes, known_rewards, known_support)

    entry.__doc__ = summary
    return entry


def kl_ucrl(
    *,
    printed: bool = False,
    known_rewards: bool = False,
    known_support: bool = False,
    episodes: str = "doubling",
) -> Agent:
    """KL balls, and reward bounds that hold at all sample sizes. printed=true gives the published radii."""
    rule = "kl-ucrl:printed=true" if check_flag(printed, "printed") else "kl-ucrl"
    return _optimist(rule, "evi", episodes, known_rewards, known_support)


def mix_ucrl(
    *,
    truncate: bool = False,
    known_rewards: bool = False,
    known_support: bool = False,
    episodes: str = "growth:0.05",
) -> Agent:
    """KL balls and betting bounds from mixtures: the lowest regret of the agents with confidence sets."""
    planner = "truncated" if check_flag(truncate, "truncate") else "evi"
    return _optimist("mix-ucrl", planner, episodes, known_rewards, known_support, 0.25)


def tucrl(*, shrink: float = 1, known_rewards: bool = False, known_support: bool = False) -> Agent:
    """Bernstein sets, truncated to the states reached so far: for models that do not communicate."""
    rule = f"tucrl:shrink={shrink}"
    return _optimist(rule, "truncated", "doubling:new_state=true", known_rewards, known_support)


def scal(
    *,
    span: float,
    shrink: float = 1,
    known_rewards: bool = False,
    known_support: bool = False,
    episodes: str = "doubling",
) -> Agent:
    """Bernstein boxes, and a random policy that keeps the bias span within a given bound."""
    planner = f"span:span={span},randomize=true"
    return _optimist(f"scal:shrink={shrink}", planner, episodes, known_rewards, known_support)


def regal_c(
    *, span: float, known_rewards: bool = False, known_support: bool = False, episodes: str = "doubling"
) -> Agent:
    """UCRL2's sets, among models whose bias span is within a given bound."""
    return _optimist("regal-c", f"span:span={span}", episodes, known_rewards, known_support)


def psrl(
    *,
    prior: float | str = "1/S",
    known_rewards: bool = False,
    known_support: bool = False,
    episodes: str = "doubling",
) -> Agent:
    """Posterior sampling: plans in one model drawn from Dirichlet and Beta posteriors."""
    sampler = Sampler(
        functools.partial(Posterior, prior=_prior(prior)), episodes, known_rewards, known_support
    )
    sampler.assumes = "weakly communicating"
    if known_rewards:
        sampler.caveats = (
            "with known rewards only a lucky draw of the rows makes an untried pair look good, "
            "so regret can be linear on a model that the prior finds unlikely",
        )
    return sampler


def tsde(*, prior: float | str = "1/S", known_rewards: bool = False, known_support: bool = False) -> Agent:
    """Posterior sampling whose episodes grow by at most one step each. Ouyang et al. (2017)."""
    return psrl(prior=prior, known_rewards=known_rewards, known_support=known_support, episodes="ouyang")


def _prior(prior: float | str) -> float | None:
    """The Dirichlet weight of each successor, or None for 1/S."""
    if isinstance(prior, str) and prior.replace(" ", "").upper() == "1/S":
        return None
    if isinstance(prior, str | bool) or not 1e-100 <= prior <= 1e100:
        raise InputError(f"prior must be 1/S or a number from 1e-100 to 1e100, not {prior!r}")
    return float(prior)


def opt_psrl(
    *,
    samples: int | None = None,
    omega: float | None = None,
    kappa: float | None = None,
    eta: float | None = None,
    known_rewards: bool = False,
    known_support: bool = False,
    episodes: str = "doubling",
) -> Agent:
    """Optimistic posterior sampling: plans over the hull of several drawn rows. For communicating models."""
    options: dict[str, Any] = {
        "samples": None if samples is None else check_integer(samples, "samples"),
        "omega": None if omega is None else check_positive(omega, "omega"),
        "kappa": None if kappa is None else check_positive(kappa, "kappa"),
        "eta": None if eta is None else check_positive(eta, "eta", or_zero=True),
    }
    sampler = Sampler(
        functools.partial(OptimisticPosterior, **options), episodes, known_rewards, known_support
    )
    sampler.assumes = "communicating"
    sampler.caveats = tuple(
        f"{key} is not the published constant" for key in options if options[key] is not None
    )
    return sampler


AGENTS: dict[str, Callable[..., Agent]] = {
    "ucrl2": _published("ucrl2", "L1 balls from Weissman's inequality."),
    "ucrl-l": _published("ucrl-l", "L1 balls that hold at all sample sizes, by the Laplace method."),
    "ucrl-b": _published("ucrl-b", "Empirical Bernstein boxes, with peeling."),
    "ucrl2b": _published("ucrl2b", "Empirical Bernstein boxes, with a union over sample sizes."),
    "kl-ucrl": kl_ucrl,
    "ucrl3": _published("ucrl3", "Tight boxes, with adaptive support selection.", "support-selection"),
    "mix-ucrl": mix_ucrl,
    "tucrl": tucrl,
    "scal": scal,
    "regal-c": regal_c,
    "psrl": psrl,
    "tsde": tsde,
    "opt-psrl": opt_psrl,
    "imed-rl": imed_rl,
    "optimistic-q": optimistic_q,
}


def agent(name: str) -> Agent:
    """A published agent by name, with any options: ``"ucrl3"``, ``"scal:span=2"``."""
    if not isinstance(name, str):
        raise InputError(f"an agent's name is text, such as 'ucrl3', not {name!r}")
    built = build_from_spec(name, AGENTS, "agent")
    built.name = name
    return built
