"""Robust planning to reach a goal in interval models, against Storm's, on one thread.

storm.py says how to install Storm. Names after its Python choose among the models:

    python benchmarks/goals.py storm/bin/python [robot queue ...]

Our bounds are certified to 1e-6, relative, in every state. Storm 2.0 guarantees no precision on an interval
model: it replaces each of its sound methods by value iteration, which stops when a sweep changes little. So
Storm is given the loosest stopping threshold, among the powers of ten, at which its value in every state is
in fact within 1e-6, relative, of our bounds. The search for that threshold is not timed, although a user of
Storm could not know it in advance. If Storm reaches the time limit, the ratio shown is a lower bound.

Only planning is timed, as process time. Each ratio is the median of three. No model has an interval whose
lower end is 0 and whose upper end is not, because Storm refuses those.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from _timing import one_thread, show

one_thread()

import numpy as np  # noqa: E402
from scipy import sparse  # noqa: E402
from storm import Storm, interval_ends, widened  # noqa: E402

import ucrlopt as uo  # noqa: E402

TOLERANCE = 1e-6
THRESHOLDS = [10.0**-digits for digits in range(1, 17)]
LIMIT = 120
"""The seconds that Storm may take for one answer."""


class Task(NamedTuple):
    """With a mask ``avoid``, the greatest probability of the goal. Without one, the least expected cost."""

    model: uo.PlausibleMDP
    goal: np.ndarray
    avoid: np.ndarray | None = None

    def plan(self) -> uo.Values:
        if self.avoid is None:
            return uo.total(self.model, self.goal, minimize=True, pessimistic=True, tol=TOLERANCE)
        return uo.reach(self.model, self.goal, avoid=self.avoid, pessimistic=True, tol=TOLERANCE)

    def for_storm(self) -> dict:
        labels = {"goal": np.flatnonzero(self.goal).tolist()}
        if self.avoid is None:
            return {"formula": 'Rmin=? [F "goal"]', "labels": labels}
        labels["avoid"] = np.flatnonzero(self.avoid).tolist()
        return {"formula": 'Pmax=? [!"avoid" U "goal"]', "labels": labels}


def only(state: int, n_states: int) -> np.ndarray:
    return np.arange(n_states) == state


def slippery_grid(side: int, least_slip: float, costs: np.ndarray) -> uo.PlausibleMDP:
    """A robot with four moves, which stays where it is if it meets the edge.

    It slips in each of the three other directions with a probability from ``least_slip`` to 0.07.
    """
    n_states = side**2
    row, column = np.divmod(np.arange(n_states)[:, None], side)
    down, right = np.array([[-1, 0, 1, 0], [0, 1, 0, -1]])
    neighbour = (row + down).clip(0, side - 1) * side + (column + right).clip(0, side - 1)
    entries = np.arange(4 * n_states).repeat(4), np.tile(neighbour, 4).ravel()

    def end(intended: float, slip: float) -> sparse.csr_array:
        by_move = np.where(np.eye(4), intended, slip).ravel()
        return sparse.csr_array((np.tile(by_move, n_states), entries), shape=(4 * n_states, n_states))

    lower, upper = end(1 - 3 * 0.07, least_slip), end(1 - 3 * least_slip, 0.07)
    return uo.PlausibleMDP.from_intervals(lower, upper, costs[:, None].repeat(4, axis=1))


def robot(side: int = 320, least_slip: float = 0.03) -> Task:
    """Reach the far corner of a grid in which one cell in twenty, at random, is a hazard."""
    n_states = side**2
    hazards = np.random.default_rng(0).random(n_states) < 0.05
    hazards[[0, -1]] = False
    return Task(slippery_grid(side, least_slip, np.zeros(n_states)), only(n_states - 1, n_states), hazards)


def terrain(side: int = 320) -> Task:
    """Reach the far corner of a grid at the least cost. Each cell has a random cost from 1 to 10."""
    n_states = side**2
    costs = np.random.default_rng(0).uniform(1, 10, n_states)
    return Task(slippery_grid(side, 0.03, costs), only(n_states - 1, n_states))


def queue(length: int = 317) -> Task:
    """Empty two lines at the least cost, which is that of the waiting jobs and of the payments forgone."""
    mdp = uo.load(f"queue:{length},2")
    costs = mdp.rewards.max() - mdp.rewards
    model = uo.PlausibleMDP.from_intervals(*interval_ends(mdp), costs, available=mdp.available)
    return Task(model, only(0, mdp.n_states))


def garnet(n_states: int = 100_000, avoided: float = 0.1) -> Task:
    """A random sparse model, in which one state in a hundred is a goal and a share is to be avoided."""
    draw = np.random.default_rng(0).random(n_states)
    return Task(widened(f"garnet:{n_states},2,4"), draw < 0.01, draw > 1 - avoided)


def garnet_safe(n_states: int = 100_000) -> Task:
    """So few states are to be avoided that graph search settles most probabilities at 1."""
    return garnet(n_states, avoided=0.01)


def river(n_states: int = 100_000) -> Task:
    """Reach the far end of RiverSwim in the fewest steps."""
    mdp = uo.load(f"riverswim:{n_states}")
    model = uo.PlausibleMDP.from_intervals(*interval_ends(mdp), np.ones((n_states, 2)))
    return Task(model, only(n_states - 1, n_states))


TASKS = {build.__name__: build for build in (robot, terrain, queue, garnet, garnet_safe, river)}


def agrees(values: list[float], bounds: np.ndarray) -> bool:
    """Whether each value is within the tolerance of some number between its bounds, none being negative."""
    lower, upper = bounds.T
    return bool(((lower * (1 - TOLERANCE) <= values) & (values <= upper * (1 + TOLERANCE))).all())


def planning_time(task: Task) -> float:
    began = time.process_time()
    task.plan()
    return time.process_time() - began


def compare(task: Task, bounds: np.ndarray, ask: Callable[..., dict]) -> tuple[float, str]:
    """The ratio of Storm's time to ours, and a note of the times. It is NaN if the values never agree."""
    for threshold in THRESHOLDS:
        try:
            answer = ask(threshold=threshold, limit=LIMIT)
        except TimeoutError:
            # A tighter threshold only adds sweeps, and no looser one was precise enough.
            ours = statistics.median(planning_time(task) for _ in range(3))
            return LIMIT / ours, f"a lower bound: {ours:.2f} s against over {LIMIT} s at {threshold:.0e}"
        if agrees(answer["values"], bounds):
            times = [(ask(threshold=threshold)["seconds"], planning_time(task)) for _ in range(3)]
            theirs, ours = sorted(times, key=lambda pair: pair[0] / pair[1])[1]
            return theirs / ours, f"{ours:.2f} s against {theirs:.2f} s at {threshold:.0e}"
    return float("nan"), "the values are DIFFERENT at every threshold"


def race(python: str, name: str) -> None:
    task, what = TASKS[name](), f"{name}: speed against Storm"
    found = task.plan()  # This call also compiles the kernels, so it is not timed.
    if not (found.certified and found.converged):
        show(what, float("nan"), least=1, detail="our bounds are not certified to the tolerance")
        return
    storm = Storm(python)
    with storm.process, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{name}.drn"
        uo.save(task.model, path)
        ask = partial(storm.ask, path, nature="ROBUST", **task.for_storm())
        ratio, detail = compare(task, found.bounds, ask)
    show(what, ratio, least=1, detail=detail)


def main() -> None:
    names = sys.argv[2:] or TASKS
    if len(sys.argv) < 2 or not set(names) <= set(TASKS):
        sys.exit(f"{__doc__}\nThe models are {', '.join(TASKS)}.")
    for name in names:
        race(sys.argv[1], name)


if __name__ == "__main__":
    main()
