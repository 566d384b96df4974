"""What loading and solving models costs, each against a yardstick timed in the same run.

Run with ``python benchmarks/models.py``.
"""

import csv
import pickle
import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np
from _timing import ratio, seconds, show
from scipy import sparse

import ucrlopt as uo


def report(task: str, cost: float, yardstick: float, unit: str) -> None:
    print(f"| {task} | {cost:.2g} s | {cost / yardstick:,.0f} {unit} |", flush=True)


def on_model(task: str, work: Callable[[uo.MDP], object], spec: str, repeats: int) -> None:
    mdp = uo.load(spec)
    values, shape = np.ones(mdp.n_states), mdp.rewards.shape
    sweep = seconds(lambda: (mdp.rewards + (mdp.transitions @ values).reshape(shape)).max(axis=1), repeats=20)
    # A model caches its results, and a pickled copy has an empty cache.
    copies = [pickle.loads(pickle.dumps(mdp)) for _ in range(repeats + 1)]
    report(f"{task}, `{spec}`", seconds(lambda: work(copies.pop()), repeats=repeats), sweep, "sweeps")


def on_file(task: str, read: Callable[[Path], object], path: Path) -> None:
    def split() -> None:
        with path.open(newline="") as file:
            deque(csv.reader(file), maxlen=0)

    report(task, seconds(lambda: read(path), repeats=1), seconds(split), "passes")


def grid(side: int, dimensions: int) -> uo.MDP:
    """A slippery grid, whose far corner pays 1 and returns to the start."""
    state, n_actions = np.arange(side**dimensions), 2 * dimensions
    matrices = []
    for stride in side ** np.arange(dimensions):
        place = state // stride % side
        for step in (-1, 1):
            landing = state + ((place + step).clip(0, side - 1) - place) * stride
            landing[-1] = 0
            matrices.append(sparse.csr_array((np.ones(len(state)), (state, landing)), (len(state),) * 2))
    slip = 0.3 * sum(matrices) / n_actions
    return uo.MDP.from_mdptoolbox([0.7 * matrix + slip for matrix in matrices], state == state[-1])


def growth(what: str, work: Callable[[uo.MDP], object], large: uo.MDP, small: uo.MDP, most: float) -> None:
    """Each call gets a copy, whose cache is empty."""
    cost = ratio(lambda: work(uo.load(large, start=0)), lambda: work(uo.load(small, start=0)), repeats=1)
    show(what, cost, most=most)


def main() -> None:
    print("| task | time | ratio |\n|---|---|---|")
    for spec, repeats in [
        ("garnet:5,2,3", 100),
        ("riverswim:6", 100),
        ("garnet:10000,4,5", 3),
        ("riverswim:1e6", 2),
    ]:
        on_model("solve", uo.solve, spec, repeats)
    for spec, repeats in [("garnet:5,2,3", 100), ("gym:Taxi-v4", 3), ("ergodic-riverswim:1000", 2)]:
        on_model("diameter", lambda mdp: uo.structure(mdp).diameter, spec, repeats)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        uo.save(uo.load("garnet:50000,4,5"), path, table_only=True)
        on_file("load a model of 1e6 rows", uo.load, path)
        steps = np.random.default_rng(0).uniform(0, [1000, 4, 1, 1000], (10**6, 4))
        np.savetxt(path, steps, "%d,%d,%.6f,%d", header="state,action,reward,next_state", comments="")
        on_file("load a log of 1e6 rows", uo.load_log, path)
    print()
    growth("diameter of a square, 625 states against 576", uo.diameter, grid(25, 2), grid(24, 2), 2)
    growth("solve on a cube, 27,000 states against 10,648", uo.solve, grid(30, 3), grid(22, 3), np.inf)


if __name__ == "__main__":
    main()
