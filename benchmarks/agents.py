"""Steps a second, on one core: against ``statisticalrl-learners``, against bare steps, and with users' parts.

That package pins an old NumPy, so it gets an environment of its own under ``build/``. For Linux and macOS.
"""

import os
import signal
import subprocess
import time
import venv
from collections.abc import Callable
from pathlib import Path

from _timing import one_thread, ratio, show

one_thread()

import numpy as np  # noqa: E402

import ucrlopt as uo  # noqa: E402

HERE = Path(__file__).parent
SEEDS = 5


def rival_python() -> Path:
    folder = HERE.parent / "build" / "rival"
    python = folder / "bin" / "python"
    if not folder.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "statisticalrl-learners"], check=True)
    return python


def runs(mdp: uo.MDP, agent: object, horizon: float, seeds: int = SEEDS) -> Callable[[], list[uo.Run]]:
    return lambda: [uo.run(mdp, agent, horizon=horizon, seed=seed) for seed in range(seeds)]


def against_the_field() -> None:
    """Mean CPU times. The two take turns on one core until the rival ends, to share the machine's drift."""
    python = rival_python()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for size, horizon, target in (6, 10**5, 150), (25, 10**6, 500):
        for name in "ucrl2", "kl-ucrl", "ucrl3":
            command = [python, "-W", "ignore", HERE / "_rival.py", name, str(size), str(horizon)]
            play, samples = runs(uo.load(f"riverswim:{size}"), name, horizon), []
            play()
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as rival:
                while rival.poll() is None:
                    rival.send_signal(signal.SIGSTOP)
                    start = time.process_time()
                    play()
                    samples.append(time.process_time() - start)
                    rival.send_signal(signal.SIGCONT)
                    time.sleep(4 * samples[-1])
                theirs, ours = float(rival.communicate()[0]), np.mean(samples) / SEEDS
            detail = f"{horizon / ours:,.0f} against {horizon / theirs:,.0f} steps a second"
            show(f"{name} on riverswim:{size}", theirs / ours, least=target, detail=detail)


def against_bare_steps() -> None:
    taxi = uo.load("gym:Taxi-v4")
    best = uo.Plan((0, 0), np.array(uo.solve(taxi).policy), np.zeros(taxi.n_states), 0, True, False)
    fixed = uo.OptimisticAgent("ucrl2", planner=lambda model: best, episodes=lambda visits: visits + np.inf)
    cost = SEEDS * ratio(runs(taxi, "tucrl", 1e7, 1), runs(taxi, fixed, 1e7), 3)
    detail = f"{uo.run(taxi, 'tucrl', horizon=1e7).episodes:,} episodes"
    show("tucrl on Taxi against a fixed policy, 1e7 steps", cost, most=10, detail=detail)


def laplace(counts: np.ndarray, delta: float) -> uo.ConvexSet:
    n = counts.sum()
    return uo.L1Ball(
        counts / n, np.sqrt(2 * (1 + 1 / n) * np.log(np.sqrt(n + 1) * (2 ** len(counts) - 2) / delta) / n)
    )


def with_a_users_rule() -> None:
    for size, horizon in (6, 1e5), (25, 1e6):
        mdp = uo.load(f"riverswim:{size}")
        cost = ratio(runs(mdp, uo.OptimisticAgent(laplace), horizon), runs(mdp, "ucrl-l", horizon))
        show(f"a NumPy rule against the built-in, riverswim:{size}", cost, most=10)


if __name__ == "__main__":
    against_the_field()
    against_bare_steps()
    with_a_users_rule()
