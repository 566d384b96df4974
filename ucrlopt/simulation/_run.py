"""The episode loop."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._arrays import Floats, Ints, failure_probability, whole
from .._errors import interruptible
from ..agents import _table
from ..agents._agent import Agent, checked_seed
from ..agents._optimistic import OptimisticAgent
from ..agents._protocol import Task
from ..mdp._load import load
from ..mdp._model import MDP
from ._outsider import Outsider, check_form, is_built_in
from ._referee import EpisodeRecord, Referee
from ._world import World

MAX_HORIZON = 10**13
"""A day of steps for the fastest agent."""


@dataclass(frozen=True, eq=False)
class Run:
    """One agent's run in one model. Regrets are in the model's own reward units.

    Attributes:
        agent: Its name.
        regret: T·g* − Σr at the horizon.
        gap_regret: Σ [g* + h(s) − r(s, a) − p(s, a)·h] over the pairs played. Its mean is within sp(h) of
            the regret's, and it lacks the regret's noise of order √T.
        times: At most 300 steps, ending at the horizon, at which the curves are kept.
        episodes: How many plans were made. None for an agent that is not built from the package's parts.
        covered: Whether the true model stayed in the confidence sets, judged before any restriction of
            support or span. None for an agent without confidence sets.
        max_duality_gap: The worst of every plan's last sweep, divided by sp(u). None if any was uncertified.
        caveats: Why the agent's guarantee does not apply to this run. Empty if nothing voids it.
        records: With ``record=True``, every episode.
        mdp: With ``record=True``, the model.
    """

    agent: str
    horizon: int
    seed: int
    delta: float
    regret: float
    gap_regret: float
    times: Ints = field(repr=False)
    regret_curve: Floats = field(repr=False)
    gap_regret_curve: Floats = field(repr=False)
    episodes: int | None
    covered: bool | None
    max_duality_gap: float | None
    caveats: tuple[str, ...] = ()
    records: tuple[EpisodeRecord, ...] = field(default=(), repr=False)
    mdp: MDP | None = field(default=None, repr=False)


def as_agent(agent: Any) -> Any:
    """A name as its agent, and anything else checked to be one."""
    if isinstance(agent, str):
        return _table.agent(agent)
    check_form(agent)
    return agent


def agent_name(agent: Any) -> str:
    return agent if isinstance(agent, str) else str(getattr(agent, "name", type(agent).__name__))


@interruptible()
def run(
    mdp: MDP | str,
    agent: Any,
    *,
    horizon: float = 100_000,
    seed: int = 0,
    delta: float = 0.05,
    record: bool = False,
    progress: Callable[[int], object] | None = None,
) -> Run:
    """Play an agent in a model that it never sees, and referee it.

    Args:
        mdp: A model, or what `load` takes.
        agent: A name such as ``"scal:span=2"``, an `OptimisticAgent`, or any object with ``reset()``,
            ``act(state) -> action`` and ``observe(state, action, reward, next_state)``. Its ``reset`` is
            given whichever it declares of ``n_states``, ``n_actions``, ``available``, ``reward_range``,
            ``delta``, ``horizon``, ``seed`` and the first ``state``.
        horizon: The number of steps.
        seed: The same seed gives the same run.
        delta: The probability with which the true model may leave the agent's sets.
        record: Keep each episode's counts and plan, for ``verification.audit``.
        progress: Called now and then with the number of steps done. It may raise, to stop the run.
    """
    model, player = load(mdp), as_agent(agent)
    steps, seed, delta = (
        whole(horizon, "horizon", most=MAX_HORIZON),
        checked_seed(seed),
        failure_probability(delta),
    )
    known = model.rewards if isinstance(player, Agent) and player._knows_rewards else None
    task, world = (
        Task(model.available, model.reward_range, delta, steps, seed, known),
        World(model, steps, seed, progress),
    )
    built_in, records = is_built_in(player), []
    learner = player._learner(task) if built_in else Outsider(player, task, world)
    referee = Referee(model, world, built_in and isinstance(player, OptimisticAgent))
    while world.t < steps:
        episode = learner.episode(world.history, world.state, world.t + 1)
        if episode.plan:
            referee.judge(episode.plan, episode.estimates)
        if record and built_in:
            records.append(referee.record(episode))
        world.play(episode)
        if records:
            referee.close(records[-1])
    if isinstance(learner, Outsider):
        learner.show_last_step()
    regrets, gap_regrets = world.regret_curves()
    return Run(
        agent=agent_name(player),
        horizon=steps,
        seed=seed,
        delta=delta,
        regret=float(regrets[-1]),
        gap_regret=float(gap_regrets[-1]),
        times=world.times,
        regret_curve=regrets,
        gap_regret_curve=gap_regrets,
        episodes=referee.episodes or None,
        covered=referee.covered,
        max_duality_gap=referee.max_duality_gap,
        caveats=(*(player.caveats if isinstance(player, Agent) else ()), *referee.caveats),
        records=tuple(records),
        mdp=model if record else None,
    )
