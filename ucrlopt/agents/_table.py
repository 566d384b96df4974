"""The published agents, each a choice of parts."""

from collections.abc import Callable

from .._arrays import flag, positive, whole
from .._errors import InputError
from .._names import build
from ._agent import Agent
from ._learner import PartOrName
from ._optimistic import OptimisticAgent
from ._planners import span_constrained
from ._samplers import OptimisticPosterior, Posterior, Sampler


def _optimist(
    rule: str, known_rewards: bool, episodes: str, planner: PartOrName = "evi", share: float = 0.5
) -> Agent:
    rewards = "known" if flag(known_rewards, "known_rewards") else rule
    return OptimisticAgent(rule, rewards=rewards, planner=planner, episodes=episodes, reward_share=share)


def _published(rule: str, summary: str, planner: str = "evi") -> Callable[..., Agent]:
    def entry(*, known_rewards: bool = False, episodes: str = "doubling") -> Agent:
        return _optimist(rule, known_rewards, episodes, planner)

    entry.__doc__ = summary
    return entry


def mix_ucrl(*, truncate: bool = False, known_rewards: bool = False, episodes: str = "growth:0.05") -> Agent:
    """KL balls and betting bounds from mixtures: the lowest regret here with valid confidence sets."""
    return _optimist(
        "mix-ucrl", known_rewards, episodes, "truncated" if flag(truncate, "truncate") else "evi", 0.25
    )


def tucrl(*, shrink: float = 1, known_rewards: bool = False) -> Agent:
    """Bernstein sets, truncated to the states reached so far: for models that do not communicate."""
    return _optimist(f"tucrl:shrink={shrink}", known_rewards, "doubling:new_state=true", "truncated")


def scal(*, span: float, shrink: float = 1, known_rewards: bool = False, episodes: str = "doubling") -> Agent:
    """Bernstein boxes, and a random policy that keeps the bias span within a given bound."""
    return _optimist(f"scal:shrink={shrink}", known_rewards, episodes, span_constrained(span, randomize=True))


def regal_c(*, span: float, known_rewards: bool = False, episodes: str = "doubling") -> Agent:
    """UCRL2's sets, among models whose bias span is within a given bound."""
    return _optimist("regal-c", known_rewards, episodes, span_constrained(span))


def psrl(*, known_rewards: bool = False, episodes: str = "doubling") -> Agent:
    """Posterior sampling: plans in one model drawn from Dirichlet and Beta posteriors."""
    return Sampler(Posterior, episodes, flag(known_rewards, "known_rewards"))


def opt_psrl(
    *,
    samples: int | None = None,
    omega: float | None = None,
    kappa: float | None = None,
    eta: float | None = None,
    known_rewards: bool = False,
    episodes: str = "doubling",
) -> Agent:
    """Optimistic posterior sampling: plans over the hull of several drawn rows. For communicating models."""
    options = {
        "samples": None if samples is None else whole(samples, "samples"),
        "omega": None if omega is None else positive(omega, "omega"),
        "kappa": None if kappa is None else positive(kappa, "kappa"),
        "eta": None if eta is None else positive(eta, "eta", or_zero=True),
    }
    sampler = Sampler(OptimisticPosterior, episodes, flag(known_rewards, "known_rewards"), **options)
    sampler.caveats = tuple(
        f"{key} is not the published constant" for key in options if options[key] is not None
    )
    return sampler


AGENTS: dict[str, Callable[..., Agent]] = {
    "ucrl2": _published("ucrl2", "L1 balls from Weissman's inequality."),
    "ucrl-l": _published("ucrl-l", "L1 balls that hold at all sample sizes, by the Laplace method."),
    "ucrl-b": _published("ucrl-b", "Empirical Bernstein boxes, with peeling."),
    "ucrl2b": _published("ucrl2b", "Empirical Bernstein boxes, with a union over sample sizes."),
    "kl-ucrl": _published("kl-ucrl", "KL balls."),
    "ucrl3": _published("ucrl3", "Tight boxes, with adaptive support selection.", "support-selection"),
    "mix-ucrl": mix_ucrl,
    "tucrl": tucrl,
    "scal": scal,
    "regal-c": regal_c,
    "psrl": psrl,
    "opt-psrl": opt_psrl,
}


def agent(name: str) -> Agent:
    """A published agent by name, with any options: ``"ucrl3"``, ``"scal:span=2"``."""
    if not isinstance(name, str):
        raise InputError(f"an agent's name is text, such as 'ucrl3', not {name!r}")
    built = build(name, AGENTS, "agent")
    built.name = name
    return built
