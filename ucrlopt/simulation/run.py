"""`run`: play one agent in one model, and report its regret and whether its guarantee applies.

There are three kinds of agent, and each has its loop. An episodic `Agent` is played by `_play_episodes`, a
`StepwiseAgent` by `stepwise.play_stepwise_agent`, and any other object with ``reset``, ``act`` and
``observe`` by `external_agents.play_external_agent`. All three advance the same `Simulator`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from scipy import sparse

from .._util.arrays import Floats, Ints
from .._util.errors import InputError, interruptible
from .._util.progress import Progress
from .._util.validation import check_delta, check_flag, check_integer
from ..agents import catalogue
from ..agents.base import Agent, overrides_online_methods
from ..agents.protocol import Learner, Task
from ..agents.random_streams import check_seed
from ..agents.schedule import Scheduler
from ..agents.stepwise import StepwiseAgent
from ..io.load import load
from ..mdp.model import MDP
from .external_agents import SupportsSteps, check_online_methods, play_external_agent
from .guarantees import GuaranteeChecker, assumption_caveats
from .records import EpisodeRecord, RunRecorder
from .simulator import Simulator
from .stepwise import play_stepwise_agent

MAX_HORIZON = 10**13
"""Floats hold counts up to this exactly, and can still resolve confidence sets whose width is about 1/n."""


@dataclass(frozen=True, eq=False)
class Run:
    """The result of one agent's run in one model. Regrets are in the model's own units of reward.

    Below, T is the horizon, g* the model's optimal gain, and h its optimal bias, whose span is sp(h).

    Attributes:
        agent: The agent's name.
        horizon: The number of steps, T.
        seed: The seed.
        delta: The probability with which the true model was allowed to leave the agent's confidence sets.
        regret: T·g* minus the sum of the rewards.
        gap_regret: The sum of g* + h(s) − r(s, a) − p(s, a)·h over the pairs that were played. Its mean is
            within sp(h) of the regret's mean, and it lacks the regret's noise of order √T.
        times: The steps, at most 300, at which the two curves are given. The last is the horizon.
        regret_curve: The regret at each of the ``times``.
        gap_regret_curve: The gap regret at each of the ``times``.
        episodes: The number of episodes, or None for an agent that decides at every step.
        covered: Whether the true model stayed in the confidence sets. It concerns the sets that the planner
            was given, and not any that the planner narrowed. None for an agent without confidence sets.
        max_duality_gap: The greatest `Plan.duality_gap` of any episode. None if some episode had no
            certified plan.
        caveats: The reasons, if any, why the agent's guarantee does not apply to this run.
        records: With ``record=True``, an `EpisodeRecord` for each episode.
        mdp: With ``record=True``, the model.
        simulation: ``"leaps"`` if the counts of any part of the run were drawn in bulk, or else ``"steps"``.

    Examples:
        >>> import ucrlopt as uo
        >>> run = uo.run("riverswim:3", "ucrl2", horizon=1000)
        >>> int(run.times[-1]), float(run.regret_curve[-1]) == run.regret
        (1000, True)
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


def run(
    mdp: MDP | str,
    agent: str | Agent | SupportsSteps,
    *,
    horizon: float = 100_000,
    seed: int = 0,
    delta: float = 0.05,
    record: bool = False,
    progress: Callable[[int], object] | bool | None = None,
    simulation: str = "auto",
) -> Run:
    """Play an agent in a model that it never sees, and check its confidence sets against that model.

    Args:
        mdp: A model, or anything that `load` takes.
        agent: A name such as ``"scal:span=2"``, an `Agent`, or any object with the methods ``reset()``,
            ``act(state) -> action`` and ``observe(state, action, reward, next_state)``. Such an object's
            ``reset`` is given whichever it declares of ``n_states``, ``n_actions``, ``available``,
            ``reward_range``, ``delta``, ``horizon``, ``seed`` and ``state``, the first state.
        horizon: The number of steps, which is at most 1e13.
        seed: The seed. The same seed gives the same run.
        delta: The probability with which the true model may leave the agent's confidence sets.
        record: Whether to keep each episode's counts and plan, as ``verification.audit`` needs.
        progress: A function that is called now and then with the number of steps done, and may raise an
            exception to stop the run. Without one, a long run shows `Progress`, unless this is False.
        simulation: ``"steps"`` draws every step. ``"leaps"`` draws the counts of many steps at once, with
            the same distribution, at a cost that grows with the logarithm of the horizon. ``"auto"`` steps
            through the first 1e7 steps, and then leaps where that is cheaper.

    Returns:
        A `Run`, with the regret and the results of the checks.

    Examples:
        >>> import ucrlopt as uo
        >>> run = uo.run("riverswim:6", "ucrl2", horizon=10_000, seed=0)
        >>> run.covered, run.caveats
        (True, ())
        >>> 0 < run.gap_regret < run.horizon
        True
    """
    model = load(mdp)
    agent = as_agent(agent)
    task = _make_task(model, agent, horizon, seed, delta)
    record = check_flag(record, "record")
    simulation = check_simulation(simulation)
    if callable(progress):
        return _play(model, agent, task, simulation, record, progress)
    if progress is not None and not check_flag(progress, "progress"):
        return _play(model, agent, task, simulation, record, None)
    with Progress(f"{agent_name(agent)} on {model.name}", task.horizon) as bar:
        return _play(model, agent, task, simulation, record, lambda steps: bar.show(done=steps))


def _make_task(model: MDP, agent: SupportsSteps, horizon: float, seed: int, delta: float) -> Task:
    """Return what the agent is told. That includes the rewards or the support only if it asks for them."""
    knows_rewards = isinstance(agent, Agent) and agent.known_rewards
    knows_support = isinstance(agent, Agent) and agent.known_support
    return Task(
        available=model.available,
        reward_range=model.reward_range,
        delta=check_delta(delta),
        horizon=check_integer(horizon, "horizon", most=MAX_HORIZON),
        seed=check_seed(seed),
        rewards=model.rewards if knows_rewards else None,
        support=sparse.csr_array(model.transitions > 0) if knows_support else None,
        states=model.states,
        actions=model.actions,
    )


@interruptible()
def _play(
    model: MDP,
    agent: SupportsSteps,
    task: Task,
    simulation: str,
    record: bool,
    progress: Callable[[int], object] | None,
) -> Run:
    """Play up to the horizon with the loop that suits the agent, and gather the result."""
    assert task.horizon is not None
    is_external = not isinstance(agent, Agent) or overrides_online_methods(agent)
    if is_external or isinstance(agent, StepwiseAgent):
        if simulation == "leaps":
            raise InputError(f"leaps need episodes, and {agent_name(agent)} decides at every step")
        simulation = "steps"

    simulator = Simulator(model, task.horizon, task.seed, simulation=simulation, progress=progress)
    caveats = [*agent.caveats, *assumption_caveats(agent.assumes, model)] if isinstance(agent, Agent) else []
    checker = GuaranteeChecker(model)
    records: tuple[EpisodeRecord, ...] = ()
    if is_external:
        play_external_agent(agent, task, simulator)
    elif isinstance(agent, StepwiseAgent):
        play_stepwise_agent(agent, task, simulator)
    else:
        assert isinstance(agent, Agent)
        records = _play_episodes(agent.learner(task), task, simulator, checker, record)

    regret_curve, gap_regret_curve = simulator.regret_curves()
    return Run(
        agent=agent_name(agent),
        horizon=task.horizon,
        seed=task.seed,
        delta=task.delta,
        regret=float(regret_curve[-1]),
        gap_regret=float(gap_regret_curve[-1]),
        times=simulator.curve_times,
        regret_curve=regret_curve,
        gap_regret_curve=gap_regret_curve,
        episodes=checker.n_episodes or None,  # Only an agent without episodes has had none.
        covered=checker.covered,
        max_duality_gap=checker.max_duality_gap,
        caveats=(*caveats, *checker.caveats()),
        records=records,
        mdp=model if record else None,
        simulation="leaps" if simulator.has_leapt else "steps",
    )


def _play_episodes(
    learner: Learner, task: Task, simulator: Simulator, checker: GuaranteeChecker, record: bool
) -> tuple[EpisodeRecord, ...]:
    """Play a learner's episodes up to the horizon, and return their records if ``record`` is true."""
    scheduler = Scheduler(task, learner)
    recorder = RunRecorder(learner, simulator.history(), task) if record else None
    while simulator.steps_done < simulator.horizon:
        t = simulator.steps_done + 1
        episode, schedule = scheduler.next_episode(simulator.history(), simulator.state, t)
        checker.check_episode(episode, t)
        if recorder:
            recorder.begin_episode(episode, simulator.state, t, checker.covered)
        simulator.play(schedule)
        if recorder:
            recorder.end_episode(simulator.history())
    return tuple(recorder.records) if recorder else ()


_cached_agent = functools.lru_cache(maxsize=64)(catalogue.agent)


def as_agent(agent: object) -> SupportsSteps:
    """Return the agent that a name stands for, or any other object after checking that it is an agent.

    An agent that is looked up by name is shared between callers, so it must not be changed.
    """
    return _cached_agent(agent) if isinstance(agent, str) else check_online_methods(agent)


def agent_name(agent: object) -> str:
    """Return what reports call an agent. An external agent need not have a ``name``."""
    return agent if isinstance(agent, str) else str(getattr(agent, "name", type(agent).__name__))


def check_simulation(simulation: object) -> str:
    """Return the ``simulation`` option of `run`, after checking it."""
    if not isinstance(simulation, str) or simulation not in ("auto", "steps", "leaps"):
        raise InputError(f"simulation must be 'auto', 'steps' or 'leaps', not {simulation!r}")
    return simulation
