"""Draw the two figures of the manual that no example makes: ``python docs/make_pictures.py``."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import ucrlopt as uo

FOLDER = Path(__file__).parent / "figures"
BLUE, RED = "#0072b2", "#d55e00"


def concepts() -> Figure:
    figure = Figure(figsize=(8.5, 7), layout="constrained")
    counted, sized, solved, bounded = figure.subplots(2, 2).flat
    counts, rule = np.array([28, 9, 3]), uo.rule("mix-ucrl")
    counted.bar_label(counted.bar(["state 0", "state 1", "state 2"], counts, color=BLUE))
    counted.set(title="1. Counts of one state-action pair", yticks=[])
    counted.spines[["top", "right", "left"]].set_visible(False)

    uo.plot_sets([rule(counts, 0.05), rule(10 * counts, 0.05)], labels=["n = 40", "n = 400"], ax=sized)
    sized.set_title("2. Its confidence set, after n visits")
    uo.plot_sets(rule(counts, 0.05), [0, 0.4, 1], labels=["best q"], ax=solved)
    solved.set_title("3. The point that maximises q·u")

    operator, u, bounds = uo.PlausibleMDP.around("riverswim:4", uo.KLBall, 0.01).operator(), np.zeros(4), []
    for _ in range(30):
        backup = operator(u)
        bounds.append(backup.gain_bounds)
        u += 0.9 * (backup.values - u)
    low, high = np.transpose(bounds)
    sweeps = np.arange(1, 31)
    bounded.fill_between(sweeps, low, high, color="0.92")
    bounded.plot(sweeps, high, c=RED, label="max(Lu − u), from dual bounds")
    bounded.plot(sweeps, low, "--", c=BLUE, label="min(Lu − u), from feasible points")
    bounded.set(title="4. Bounds on the optimistic gain", xlabel="sweeps")
    bounded.legend(frameon=False, loc="lower right", fontsize="small")
    bounded.spines[["top", "right"]].set_visible(False)
    return figure


def regret() -> Figure:
    agents = ["ucrl2", "kl-ucrl", "ucrl3", "mix-ucrl"]
    return uo.compare("riverswim:6", agents, horizon=1e12, runs=10, jobs=1).plot(gap=True, scale="log")


if __name__ == "__main__":
    concepts().savefig(FOLDER / "concepts.png", dpi=110)
    regret().savefig(FOLDER / "regret.png", dpi=130)
