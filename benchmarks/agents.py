"""Steps a second, on one core: against ``statisticalrl-learners``, against bare steps, and with users' parts.

That package pins an old NumPy, so it gets an environment of its own under ``build/``.
"""

import subprocess
import sys
import venv
from pathlib import Path

from _timing import one_thread, seconds, show

one_thread()

import numpy as np  # noqa: E402

import ucrlopt as uo  # noqa: E402

HERE = Path(__file__).parent


def rival_python() -> Path:
    folder = HERE.parent / "build" / "rival"
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    if not folder.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "statisticalrl-learners"], check=True)
    return python


def run_seconds(mdp: uo.MDP, agent: object, horizon: float, seeds: int = 5, repeats: int = 5) -> float:
    """The mean over seeds of each run's best time."""
    runs = [lambda seed=seed: uo.run(mdp, agent, horizon=horizon, seed=seed) for seed in range(seeds)]
    return float(np.mean([seconds(run, repeats=repeats) for run in runs]))


def against_the_field() -> None:
    python = rival_python()
    for size, horizon, target in (6, 10**5, 150), (25, 10**6, 500):
        for name in "ucrl2", "kl-ucrl", "ucrl3":
            command = [python, "-W", "ignore", HERE / "_rival.py", name, str(size), str(horizon)]
            theirs = float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)
            ours = run_seconds(uo.load(f"riverswim:{size}"), name, horizon)
            detail = f"{horizon / ours:,.0f} against {horizon / theirs:,.0f} steps a second"
            show(f"{name} on riverswim:{size}", theirs / ours, least=target, detail=detail)


def against_bare_steps() -> None:
    taxi = uo.load("gym:Taxi-v4")
    best = uo.Plan((0, 0), np.array(uo.solve(taxi).policy), np.zeros(taxi.n_states), 0, True, False)
    fixed = uo.OptimisticAgent("ucrl2", planner=lambda model: best, episodes=lambda visits: visits + np.inf)
    learning, bare = run_seconds(taxi, "tucrl", 1e7, 1, 2), run_seconds(taxi, fixed, 1e7, 1)
    detail = (
        f"{learning:.2f} s for {uo.run(taxi, 'tucrl', horizon=1e7).episodes:,} episodes, against {bare:.3f} s"
    )
    show("tucrl on Taxi against a fixed policy, 1e7 steps", learning / bare, most=10, detail=detail)


def laplace(counts: np.ndarray, delta: float) -> uo.ConvexSet:
    n = counts.sum()
    return uo.L1Ball(
        counts / n, np.sqrt(2 * (1 + 1 / n) * np.log(np.sqrt(n + 1) * (2 ** len(counts) - 2) / delta) / n)
    )


def with_a_users_rule() -> None:
    for size, horizon in (6, 1e5), (25, 1e6):
        mdp = uo.load(f"riverswim:{size}")
        ratio = run_seconds(mdp, uo.OptimisticAgent(laplace), horizon) / run_seconds(mdp, "ucrl-l", horizon)
        show(f"a NumPy rule against the built-in, riverswim:{size}", ratio, most=10)


if __name__ == "__main__":
    against_the_field()
    against_bare_steps()
    with_a_users_rule()
