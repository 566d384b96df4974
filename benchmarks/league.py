"""The table of docs/explanation/comparison-of-agents.md: mean and worst gap regret on five models.

``python benchmarks/league.py`` takes about four minutes of CPU time. Runs are stored under ``build/league``,
so it resumes. Delete that folder after changing an agent.
"""

import argparse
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
    "garnet:20,4,3,0": "1e6",
}
SHORT = "episodes=growth:0.05"
GUARANTEES = {
    f"psrl:{SHORT}": "none",
    "psrl": "none",
    "tsde": "Bayesian",
    "imed-rl": "asymptotic",
    "imed-rl:printed=true": "none",
    "optimistic-q:discount=0.9,bonus=0.03": "none",  # The best of 14 settings, on a seed of their own.
    "optimistic-q": "none",
    "mix-ucrl": "coverage",
    f"ucrl3:{SHORT}": "coverage",
    f"ucrl-l:{SHORT}": "coverage",
    f"kl-ucrl:{SHORT}": "coverage",
    "mix-ucrl:episodes=doubling": "coverage",
    "ucrl3": "regret",
    "ucrl2": "regret",
    "psrl:prior=1": "none",
}


def other_agents(model: str) -> dict[str, str]:
    """Those that the table leaves out, at their defaults. Two of them are told the true bias span."""
    span = f":span={uo.solve(model).bias_span:.12g}"
    others = (name for name in uo.names("agents") if name not in GUARANTEES)
    return {name: name + span * (name in ("scal", "regal-c")) for name in others}


def column(model: str, runs: int, everyone: bool) -> dict[str, list[float]]:
    """Each agent's gap regrets."""
    agents = {name: name for name in GUARANTEES} | (other_agents(model) if everyone else {})
    out = OUT / str(list(HORIZONS).index(model))
    study = uo.compare(model, agents, horizon=float(HORIZONS[model]), runs=runs, out=out, jobs=1)
    assert not study.failures, study.failures[0]
    return {name: [run.gap_regret for run in study.runs(name)] for name in agents}


def rounded(value: float) -> str:
    """To three figures."""
    return f"{round(value, 2 - math.floor(math.log10(max(value, 100)))):,.0f}"


def league(runs: int, everyone: bool) -> None:
    columns = [column(model, runs, everyone) for model in HORIZONS]
    headings = (f"`{model}`, {horizon}" for model, horizon in HORIZONS.items())
    print("| agent | guarantee |", " | ".join(headings), "|")
    print("|---|---" + "|--:" * len(HORIZONS) + "|")
    for agent in sorted(columns[0], key=lambda name: math.prod(sum(each[name]) for each in columns)):
        cells = []
        for regrets in columns:
            own = regrets[agent]
            stars = "**" * (sum(own) == min(map(sum, regrets.values())))
            cells.append(f"{stars}{rounded(sum(own) / len(own))}{stars} ({rounded(max(own))})")
        print(f"| `{agent}` | {GUARANTEES.get(agent, '')} |", " | ".join(cells), "|")


def coverage() -> None:
    for model, agent, horizon in [
        ("riverswim:6", "mix-ucrl", 100_000),
        ("garnet:5,2,5,0", "mix-ucrl", 100_000),
        ("riverswim:25", "mix-ucrl:known_support=true", 100_000),
    ]:
        print(vf.check_agent_coverage(model, agent, horizon=horizon, runs=1000))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--all", action="store_true", help="add every other agent, which takes much longer")
    parser.add_argument(
        "--coverage", action="store_true", help="count mix-ucrl's misses in 1,000 runs instead"
    )
    options = parser.parse_args()
    if options.coverage:
        coverage()
    else:
        league(options.runs, options.all)
