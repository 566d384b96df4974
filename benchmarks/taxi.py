"""On Taxi, a fifth of whose states cannot be reached, TUCRL's regret flattens and UCRL's stays linear.

Both use TUCRL's intervals, shrunk as in its authors' experiments, so neither has a guarantee.
"""

import sys

import numpy as np

import ucrlopt as uo

INTERVALS = "tucrl:shrink=0.01"

if __name__ == "__main__":
    horizon, taxi = float(sys.argv[1]) if sys.argv[1:] else 1e9, uo.load("gym:Taxi-v4")
    for agent in (
        uo.agent(INTERVALS),
        uo.OptimisticAgent(INTERVALS, rewards=INTERVALS, name="UCRL, same intervals"),
    ):
        run = uo.run(taxi, agent, horizon=horizon)
        marks = horizon / 2.0 ** np.arange(5, -1, -1)
        regrets = np.interp(marks, run.times, run.gap_regret_curve)
        print(f"{run.agent}, {run.episodes:,} episodes")
        for start, end, total, slope in zip(
            marks, marks[1:], regrets[1:], np.diff(regrets) / np.diff(marks), strict=False
        ):
            print(f"  steps {start:.2e} to {end:.2e}: gap regret {total:.3e}, {slope:.4f} a step")
