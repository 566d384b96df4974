"""Sets with only a cvxpy statement: their speed in an agent, and their certificates against mpmath.

    python benchmarks/statements.py            an agent's time, against the compiled ball's
    python benchmarks/statements.py OLD        also on four-room, against the checkout OLD (minutes)
    python benchmarks/statements.py --truth N  N cases from Hypothesis for each of 16 statements

Times are the processor's, after a short run that loads every library and all compiled code.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _timing import one_thread, show

one_thread()

import cvxpy as cp  # noqa: E402
import numpy as np  # noqa: E402

import ucrlopt as uo  # noqa: E402


class StatedKL(uo.ConvexSet):
    """The KL ball as a user would state it."""

    def __init__(self, center, radius):
        self.size, self.center, self.radius = len(center), center, radius

    def constraints(self, q):
        seen = np.flatnonzero(self.center)
        return [cp.sum(cp.rel_entr(self.center[seen], q[seen])) <= self.radius]


def timed_run(shape, model, horizon=100_000, seed=0):
    def jonsson(counts, delta):
        n, others = counts.sum(), len(counts) - 1
        return shape(counts / n, (np.log(1 / delta) + others * np.log(np.e * (1 + n / others))) / n)

    mdp, agent = uo.load(model), uo.OptimisticAgent(jonsson)
    start = time.process_time()
    run = uo.run(mdp, agent, horizon=horizon, seed=seed)
    return time.process_time() - start, run


def against_compiled():
    for shape in (StatedKL, uo.KLBall):
        timed_run(shape, "riverswim:3", 1000)
    ratios, gaps = [], []
    for seed in range(9):
        stated, run = timed_run(StatedKL, "riverswim:6", seed=seed)
        ratios.append(stated / timed_run(uo.KLBall, "riverswim:6", seed=seed)[0])
        gaps.append(run.max_duality_gap)
    detail = f"{stated:.2f} s; from {min(ratios):.1f}x to {max(ratios):.1f}x; worst gap {max(gaps):.0e}"
    show("riverswim:6, stated KL ball over compiled", statistics.median(ratios), most=10, detail=detail)


def four_room():
    timed_run(StatedKL, "riverswim:3", 1000)
    return timed_run(StatedKL, "four-room")[0]


def against_checkout(path):
    command = [sys.executable, str(Path(__file__).resolve()), "--four-room"]
    environment = os.environ | {"PYTHONPATH": str(Path(path).resolve())}
    with tempfile.TemporaryDirectory() as folder:
        old = float(subprocess.check_output(command, env=environment, cwd=folder))
    new = four_room()
    show("four-room, that checkout's time over ours", old / new, least=15, detail=f"{old:.0f} s, {new:.1f} s")


def against_truth(cases):
    from hypothesis import HealthCheck, given, seed, settings

    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from tests.sets.conic.statements import EXAMPLES, check_against_truth
    from verification.strategies import inner_problems

    @seed(0)
    @settings(max_examples=cases, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(problem=inner_problems(least_mass=1e-9))
    def attempt(example, gaps, problem):
        gap = check_against_truth(
            example, *problem
        )  # It fails on a bound below the truth, or a point outside the set.
        gaps.extend([gap] if problem[1] >= 1e-6 else [])

    for name, example in EXAMPLES.items():
        attempt(example, gaps := [])
        small = np.mean(np.less(gaps, 1e-6))
        print(f"{name:<26}from radius 1e-6 up, {small:.1%} of {len(gaps)} gaps are under 1e-6", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--four-room"]:
            print(four_room())
        case ["--truth", cases]:
            against_truth(int(cases))
        case checkouts:
            against_compiled()
            for checkout in checkouts:
                against_checkout(checkout)
