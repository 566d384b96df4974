"""The episode loop."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from scipy import sparse

from .._util.arrays import Floats, Ints
from .._util.errors import InputError, interruptible
from .._util.progress import Progress
from .._util.validation import check_delta, check_flag, check_integer
from ..agents.agent import Agent, plays_itself
from ..agents.protocol import Learner, Task
from ..agents.schedule import Scheduler
from ..agents.stepwise.agent import StepwiseAgent
from ..agents.streams import checked_seed
from ..agents.table import agent as named_agent
from ..io.load import load
from ..mdp.model import MDP
from .outsider import check_form, play_outsider
from .records import EpisodeRecord, Recorder
from .referee import Referee, unmet_assumption
from .stepwise import play_stepwise
from .world import World

MAX_HORIZON = 10**13
"""Counts up to this are exact in floats, with room to spare for the sets that they size."""
SIMULATIONS = ("auto", "steps", "leaps")


@dataclass(frozen=True, eq=False)
class Run:
    """One agent's run in one model. Regrets are in the model's own reward units.

    Attributes:
        agent: Its name.
        regret: T·g* − Σr at the horizon.
        gap_regret: Σ [g* + h(s) − r(s, a) − p(s, a)·h] over the pairs played. Its mean is within sp(h) of
            the regret's, and it lacks the regret's noise of order √T.
        times: At most 300 steps, ending at the horizon, at which the curves are kept.
        episodes: How many there were. None for an agent that decides at every step.
        covered: Whether the true model stayed in the confidence sets, judged before any restriction of
            support or span. None for an agent without confidence sets.
        max_duality_gap: The worst of every plan's last sweep, divided by sp(u). None if any was uncertified.
        caveats: Why the agent's guarantee does not apply to this run. Empty if nothing voids it.
        records: With ``record=True``, every episode.
        mdp: With ``record=True``, the model.
        simulation: ``"leaps"`` if any part of it was drawn in bulk, and else ``"steps"``.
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
    simulation: str = "steps"


_named = functools.lru_cache(maxsize=64)(named_agent)


def as_agent(agent: Any) -> Any:
    """A name as its agent, which is shared and must not be changed, and anything else checked to be one."""
    if isinstance(agent, str):
        return _named(agent)
    check_form(agent)
    return agent


def agent_name(agent: Any) -> str:
    return agent if isinstance(agent, str) else str(getattr(agent, "name", type(agent).__name__))


def checked_simulation(simulation: Any) -> str:
    if not isinstance(simulation, str) or simulation not in SIMULATIONS:
        raise InputError(f"simulation must be 'auto', 'steps' or 'leaps', not {simulation!r}")
    return simulation


def run(
    mdp: MDP | str,
    agent: Any,
    *,
    horizon: float = 100_000,
    seed: int = 0,
    delta: float = 0.05,
    record: bool = False,
    progress: Callable[[int], object] | bool | None = None,
    simulation: str = "auto",
) -> Run:
    """Play an agent in a model that it never sees, and referee it.

    Args:
        mdp: A model, or what `load` takes.
        agent: A name such as ``"scal:span=2"``, an `Agent`, or any object with ``reset()``,
            ``act(state) -> action`` and ``observe(state, action, reward, next_state)``. Its ``reset`` is
            given whichever it declares of ``n_states``, ``n_actions``, ``available``, ``reward_range``,
            ``delta``, ``horizon``, ``seed`` and the first ``state``.
        horizon: The number of steps.
        seed: The same seed gives the same run.
        delta: The probability with which the true model may leave the agent's sets.
        record: Keep each episode's counts and plan, for ``verification.audit``.
        progress: A function that is called now and then with the number of steps done, and may raise to stop
            the run. Otherwise a long run shows `Progress`, unless this is False.
        simulation: ``"steps"`` draws every step. ``"leaps"`` draws an episode's counts in bulk, with the same
            law, at a cost that grows with log T. ``"auto"`` leaps where that is cheaper, beyond 1e7 steps.
    """
    model, player = load(mdp), as_agent(agent)
    task = _task(model, player, horizon, seed, delta)
    keeps = check_flag(record, "record")
    if callable(progress):
        return _play(model, player, task, simulation, progress, keeps)
    if progress is not None and not check_flag(progress, "progress"):
        return _play(model, player, task, simulation, None, keeps)
    with Progress(f"{agent_name(player)} on {model.name}", task.horizon) as bar:
        return _play(model, player, task, simulation, lambda steps: bar.show(done=steps), keeps)


def _task(model: MDP, player: Any, horizon: float, seed: int, delta: float) -> Task:
    """What the agent is told, which is no more of the model than it has asked for."""
    asks = isinstance(player, Agent)
    return Task(
        available=model.available,
        reward_range=model.reward_range,
        delta=check_delta(delta),
        horizon=check_integer(horizon, "horizon", most=MAX_HORIZON),
        seed=checked_seed(seed),
        rewards=model.rewards if asks and player.known_rewards else None,
        support=sparse.csr_array(model.transitions > 0) if asks and player.known_support else None,
    )


@interruptible()
def _play(
    model: MDP,
    player: Any,
    task: Task,
    simulation: str,
    progress: Callable[[int], object] | None,
    record: bool,
) -> Run:
    assert task.horizon is not None
    outsider = plays_itself(player)
    if checked_simulation(simulation) == "leaps" and (outsider or isinstance(player, StepwiseAgent)):
        raise InputError(f"leaps need episodes, and {agent_name(player)} decides at every step")
    world = World(model, task.horizon, task.seed, progress, "steps" if outsider else simulation)
    caveats = [*player.caveats, *unmet_assumption(player.assumes, model)] if isinstance(player, Agent) else []
    referee = Referee(model)
    records: tuple[EpisodeRecord, ...] = ()
    if outsider:
        play_outsider(player, task, world)
    elif isinstance(player, StepwiseAgent):
        play_stepwise(player, task, world)
    else:
        records = _play_episodes(player.learner(task), task, world, referee, record)
    regrets, gap_regrets = world.regret_curves()
    return Run(
        agent=agent_name(player),
        horizon=task.horizon,
        seed=task.seed,
        delta=task.delta,
        regret=float(regrets[-1]),
        gap_regret=float(gap_regrets[-1]),
        times=world.times,
        regret_curve=regrets,
        gap_regret_curve=gap_regrets,
        episodes=referee.episodes or None,
        covered=referee.covered,
        max_duality_gap=referee.max_duality_gap,
        caveats=(*caveats, *referee.caveats),
        records=records,
        mdp=model if record else None,
        simulation=world.simulation,
    )


def _play_episodes(
    learner: Learner, task: Task, world: World, referee: Referee, record: bool
) -> tuple[EpisodeRecord, ...]:
    scheduler = Scheduler(task, learner)
    recorder = Recorder(learner, world.history, task.available.shape) if record else None
    while world.t < world.horizon:
        t = world.t + 1
        episode, schedule = scheduler.next(world.history, world.state, t)
        referee.judge(episode, t)
        if recorder:
            recorder.begin(episode, world.state, t, referee.covered)
        world.play(schedule)
        if recorder:
            recorder.end(world.history)
    return tuple(recorder.records) if recorder else ()
