"""``ucrlopt run``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ucrlopt as uo

from .._util.errors import InputError
from . import options
from .output import aside, note
from .results import Drawing, exit_if_incomplete, show_study

MAIN_AGENTS = ("ucrl2", "kl-ucrl", "ucrl3", "mix-ucrl")


def run(
    models: Annotated[
        list[str],
        Argument(metavar="MODEL", help="Models, as for solve, or one study file ending in .toml."),
    ],
    *,
    agents: Annotated[
        list[str] | None,
        Option(
            "--agent",
            metavar="NAME",
            help="A name such as scal:span=2, or FILE.py:NAME for your own rule or agent. May be repeated.  "
            f"[default: {', '.join(MAIN_AGENTS)}]",
        ),
    ] = None,
    horizon: Annotated[str | None, Option(metavar="STEPS", help="Steps in a run.  [default: 1e5]")] = None,
    runs: Annotated[str | None, Option(metavar="N", help="Runs of each agent.  [default: 10]")] = None,
    seed: Annotated[int | None, Option(metavar="K", help="The study's seed.  [default: 0]")] = None,
    delta: Annotated[
        float | None, Option(metavar="P", help="The confidence sets' failure probability.  [default: 0.05]")
    ] = None,
    simulation: Annotated[
        str | None, Option(metavar="HOW", help="steps, leaps, or whichever is cheaper.  [default: auto]")
    ] = None,
    jobs: Annotated[
        int | None, Option(metavar="J", help="Processes.  [default: every core, if the study is long]")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Store each run here. The same command resumes.")
    ] = None,
    start: options.Start = None,
    reward_range: options.RewardRange = None,
    plots: options.Plots = None,
    no_plot: options.NoPlot = False,
    gap: options.Gap = False,
    scale: options.Scale = "linear",
    lower_bound: options.LowerBound = False,
    math: options.Math = False,
    as_json: options.Json = False,
) -> None:
    """Compare agents over many runs, and plot their regret."""
    from ..experiments.members import find_model
    from ..experiments.study import lower_bounds
    from ..experiments.study_file import read_study_file

    flags: dict[str, Any] = {"agents": agents or None, "seed": seed, "delta": delta, "out": out}
    flags["simulation"] = simulation
    for name, text in ("horizon", horizon), ("runs", runs):
        flags[name] = None if text is None else options.count(text, name)
    settings: dict[str, Any] = {"agents": MAIN_AGENTS, "mdp": {m.removeprefix("./"): m for m in models}}
    with aside():
        if any(model.lower().endswith(".toml") for model in models):
            if len(models) > 1:
                raise InputError("a study file lists its own models: give it alone")
            settings |= read_study_file(Path(models[0]).expanduser())
        settings |= {name: value for name, value in flags.items() if value is not None}
        if jobs is not None or scheduler is not None:
            settings |= {"jobs": jobs, "scheduler": scheduler}
        settings["mdp"] = {
            name: find_model(model, start=start, reward_range=reward_range)
            for name, model in settings["mdp"].items()
        }
    folder = settings.get("out")
    drawing = Drawing(plots, no_plot, folder, gap=gap, scale=scale, lower_bound=lower_bound, math=math)
    if lower_bound:
        lower_bounds(settings["mdp"])  # Refuses now what it would refuse after the runs.

    started = False

    def progress(done: float, total: int) -> None:
        nonlocal started
        if done and not started:
            note(f"{done:,.0f} of {total:,} runs are already stored in {folder}.")
        started = True
        bar.show(done=done, total=total)

    try:
        with aside(), uo.Progress("Running") as bar:
            study = uo.compare(**settings, progress=progress)
    except (KeyboardInterrupt, InputError) as stop:
        if folder and started:
            stop.add_note(f"Finished runs are stored in {folder}. To resume, repeat the command.")
        elif not folder and isinstance(stop, KeyboardInterrupt):
            stop.add_note("Nothing was stored. With --out DIR, repeating the command would resume.")
        raise
    show_study(study, drawing, as_json)
    exit_if_incomplete(study)
