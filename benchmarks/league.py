"""The league table of docs/mix-ucrl.md: every agent's mean gap regret on seven models, at δ = 0.05.

Runs are stored under ``build/league``, so the command resumes. Delete that folder after changing an agent.
"""

import math
from pathlib import Path

import ucrlopt as uo
import verification as vf

OUT = Path(__file__).parents[1] / "build" / "league"
HORIZONS = {
    "riverswim:6": "1e5",
    "riverswim:25": "1e6",
    "ergodic-riverswim:12": "1e6",
    "four-room": "3e6",
    "two-room": "1e7",
    "garnet:20,4,3,0": "1e6",
    "garnet:20,4,20,0": "1e6",
}
RUNS = 50
FEWER_RUNS = {("opt-psrl", "two-room"): 10}
"""opt-psrl draws hundreds of dense rows for each pair in each episode."""


def cell(agent: str, model: str) -> tuple[float, str]:
    """The mean, and its text with the half-width of its 95% interval."""
    mdp, runs = uo.load(model), FEWER_RUNS.get((agent, model), RUNS)
    name = f"{agent}:span={uo.solve(mdp).bias_span:.12g}" if agent in ("scal", "regal-c") else agent
    out = OUT / str(list(HORIZONS).index(model))
    study = uo.compare(mdp, name, horizon=float(HORIZONS[model]), runs=runs, out=out)
    assert not study.failures, study.failures[0]
    (mean,), (margin,) = study.summary()["gap_regret"], study.summary()["gap_regret_margin"]
    digits = min(0, 1 - math.floor(math.log10(max(margin, 1))))
    return mean, f"{round(mean, digits):,.0f} ± {round(margin, digits):,.0f}" + "†" * (runs < RUNS)


def league() -> None:
    table = {agent: [cell(agent, model) for model in HORIZONS] for agent in uo.names("agents")}
    best = [min(column)[0] for column in zip(*table.values(), strict=True)]
    print("| agent |", " | ".join(f"`{model}`, {horizon}" for model, horizon in HORIZONS.items()), "|")
    print("|---" + "|--:" * len(HORIZONS) + "|")
    for agent in sorted(table, key=lambda agent: math.prod(mean for mean, _ in table[agent])):
        pairs = zip(table[agent], best, strict=True)
        texts = (f"**{text}**" if mean == least else text for (mean, text), least in pairs)
        print(f"| `{agent}` |", " | ".join(texts), "|")


if __name__ == "__main__":
    league()
    for model in "riverswim:6", "garnet:5,2,5,0":
        print(vf.check_agent_coverage(model, "mix-ucrl", horizon=100_000, runs=1000))
