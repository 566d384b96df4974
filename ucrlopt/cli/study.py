"""``ucrlopt run``, which plays a study, and ``ucrlopt report``, which shows a stored one.

Both print the study as tables or as JSON, draw its regret, and exit with status 1 if it lacks any run.
Neither overwrites a file unless that file is an earlier output of the same kind.
"""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import ucrlopt as uo

from .._util.errors import InputError
from .._util.names import look_up
from .._util.text import counted
from . import options
from .output import abbreviate, print_json, print_line, print_table, print_to_stderr, stdout_to_stderr

if TYPE_CHECKING:
    from ..experiments.jobs import RunFailure

_DEFAULT_AGENTS = ("ucrl2", "kl-ucrl", "ucrl3", "mix-ucrl")

_RUN_FIELDS_IN_JSON = (
    "regret",
    "gap_regret",
    "seed",
    "episodes",
    "covered",
    "max_duality_gap",
    "simulation",
    "caveats",
)

_RECOGNISED_HEADINGS = 7
"""An earlier table is recognised by this many of its first headings, since a release may add more columns."""

_PlotsOption = Annotated[
    list[Path] | None,
    Option(
        "--plot",
        metavar="PATH",
        help="Plot the regret in this .png, .svg or .pdf file. You can repeat this option. By default the "
        "plot is saved as regret.png, or under a new name if that file exists. With --json there is no "
        "plot unless you give this option.",
    ),
]
_NoPlotOption = Annotated[bool, Option("--no-plot", help="Do not make a plot.")]
_GapOption = Annotated[
    bool,
    Option(
        "--gap",
        help="Plot the gap regret, which is the sum of the suboptimality gaps of the actions taken. It is "
        "far "
        "less noisy than the regret.",
    ),
]
_ScaleOption = Annotated[
    str,
    Option(
        metavar="NAME",
        help="The scale of the plot: linear, log (both axes) or log-time (only the time axis).",
    ),
]
_LowerBoundOption = Annotated[
    bool,
    Option("--lower-bound", help="Add the Burnetas-Katehakis lower bound to the plot of each ergodic model."),
]
_MathOption = Annotated[
    bool,
    Option(
        "--math", help="In the names of agents and models, typeset text between dollar signs as mathematics."
    ),
]


def run(
    models: Annotated[
        list[str],
        Argument(
            metavar="MODEL",
            help="One or more models, or one study file whose name ends in .toml. A model is a name such as "
            "riverswim:6, a model file, or FILE.py:NAME.",
        ),
    ],
    *,
    agents: Annotated[
        list[str] | None,
        Option(
            "--agent",
            metavar="NAME",
            help="An agent to run: a name such as scal:span=2, or FILE.py:NAME for your own agent or "
            "confidence rule. You can repeat this option.  "
            f"[default: {', '.join(_DEFAULT_AGENTS)}]",
        ),
    ] = None,
    horizon: Annotated[
        str | None, Option(metavar="STEPS", help="The number of steps in each run.  [default: 1e5]")
    ] = None,
    runs: Annotated[
        str | None, Option(metavar="N", help="The number of runs of each agent on each model.  [default: 10]")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="K", help="The random seed of the study.  [default: 0]")
    ] = None,
    delta: Annotated[
        float | None,
        Option(metavar="P", help="The failure probability of the confidence sets.  [default: 0.05]"),
    ] = None,
    simulation: Annotated[
        str | None,
        Option(
            metavar="HOW",
            help="How to simulate: steps draws one step at a time, leaps draws the transition counts of many "
            "steps at once, and auto chooses between them.  [default: auto]",
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        Option(
            metavar="J",
            help="The number of processes. By default a short study uses one, and a long study uses all "
            "cores.",
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on the Dask cluster whose scheduler has this address."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Store each run in this folder. To resume an interrupted study, repeat the command.",
        ),
    ] = None,
    start: options.Start = None,
    reward_range: options.RewardRange = None,
    plots: _PlotsOption = None,
    no_plot: _NoPlotOption = False,
    gap: _GapOption = False,
    scale: _ScaleOption = "linear",
    lower_bound: _LowerBoundOption = False,
    math: _MathOption = False,
    as_json: options.Json = False,
) -> None:
    """Compare agents over many runs, and plot their regret."""
    from ..experiments.inputs import resolve_model
    from ..experiments.study import lower_bound_constants

    flags = {
        "agents": agents or None,
        "horizon": None if horizon is None else options.parse_count(horizon, "horizon"),
        "runs": None if runs is None else options.parse_count(runs, "runs"),
        "seed": seed,
        "delta": delta,
        "simulation": simulation,
        "out": out,
    }
    with stdout_to_stderr():
        arguments = _read_models_or_study_file(models)
        arguments |= {name: value for name, value in flags.items() if value is not None}
        if jobs is not None or scheduler is not None:
            # These two exclude each other, so either flag replaces both of a study file's settings.
            arguments |= {"jobs": jobs, "scheduler": scheduler}
        arguments["mdp"] = {
            name: resolve_model(model, start=start, reward_range=reward_range)
            for name, model in arguments["mdp"].items()
        }

    # Refuse a bad plot at once, and not after hours of runs.
    plot_request = None
    if _wants_plot(plots, no_plot=no_plot, as_json=as_json):
        plot_request = _make_plot_request(
            plots, arguments.get("out"), gap=gap, scale=scale, lower_bound=lower_bound, math=math
        )
        if lower_bound:
            lower_bound_constants(arguments["mdp"])  # This raises if no model is ergodic.
    else:
        _warn_of_unused_options(gap=gap, scale=scale, lower_bound=lower_bound, math=math)

    study = _play_study(arguments)
    _show_study(study, plot_request, as_json)
    _exit_if_incomplete(study)


def _read_models_or_study_file(models: Sequence[str]) -> dict[str, Any]:
    """Return the arguments for `compare` that flags may override: the models, or a whole study file."""
    from ..experiments.inputs import read_study_file

    if not any(model.lower().endswith(".toml") for model in models):
        return {"agents": _DEFAULT_AGENTS, "mdp": {model.removeprefix("./"): model for model in models}}
    if len(models) > 1:
        raise InputError("a study file lists its own models, so give no other model or file with it")
    return {"agents": _DEFAULT_AGENTS, **read_study_file(Path(models[0]).expanduser())}


def _play_study(arguments: Mapping[str, Any]) -> "uo.Study":
    """Call `compare` and show its progress. If it is stopped, add a note on how to resume."""
    folder = arguments.get("out")
    progress = uo.Progress("Running")
    has_started = False

    def show_progress(done: float, total: int) -> None:
        nonlocal has_started
        if done and not has_started:  # The first call comes before any run is played.
            print_to_stderr(f"{folder} already contains {done:,.0f} of {counted(total, 'run')}.")
        has_started = True
        progress.show(done=done, total=total)

    try:
        with stdout_to_stderr(), progress:
            return uo.compare(**arguments, progress=show_progress)
    except (KeyboardInterrupt, InputError) as error:
        if folder and has_started:
            error.add_note(f"Finished runs are stored in {folder}. To resume, repeat the command.")
        elif not folder and isinstance(error, KeyboardInterrupt):
            error.add_note("Nothing was stored. Add --out DIR to make a study resumable.")
        raise


def report(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="The folder of the study, as given to 'ucrlopt run --out'.")
    ],
    *,
    plots: _PlotsOption = None,
    no_plot: _NoPlotOption = False,
    gap: _GapOption = False,
    scale: _ScaleOption = "linear",
    lower_bound: _LowerBoundOption = False,
    tables: Annotated[
        list[Path] | None,
        Option(
            "--table",
            metavar="PATH",
            help="Write the summary table to this .csv or .tex file. You can repeat this option.",
        ),
    ] = None,
    layout: Annotated[
        str,
        Option(
            metavar="NAME",
            help="The layout of a .tex table: rows has a row for each model and agent, and grid has a row "
            "for each agent and a column for each model. With --gap, a grid shows the gap regret.",
        ),
    ] = "rows",
    tidy: Annotated[
        Path | None, Option(metavar="PATH", help="Write a .csv file with a row for each run.")
    ] = None,
    curves: Annotated[
        Path | None, Option(metavar="PATH", help="Write a .csv file with a row for each point of each curve.")
    ] = None,
    math: _MathOption = False,
    as_json: options.Json = False,
) -> None:
    """Make figures and tables from a stored study."""
    from ..experiments.study import read_study
    from ..experiments.tables import format_csv
    from ..io.files import name_file_in_errors

    study = read_study(folder)
    plot_request = None
    if _wants_plot(plots, no_plot=no_plot, as_json=as_json):
        plot_request = _make_plot_request(
            plots, folder, gap=gap, scale=scale, lower_bound=lower_bound, math=math
        )
    else:
        # --math also applies to any LaTeX table, and --gap to a grid.
        has_latex = any(path.suffix.lower() == ".tex" for path in tables or ())
        has_grid = has_latex and layout == "grid"
        _warn_of_unused_options(
            gap=gap and not has_grid, scale=scale, lower_bound=lower_bound, math=math and not has_latex
        )
    summary_formats = {".csv": study.to_csv(), ".tex": study.to_latex(layout=layout, gap=gap, math=math)}
    requested = [(path, summary_formats) for path in tables or ()]
    if tidy:
        requested.append((tidy, {".csv": format_csv(study.columns())}))
    if curves:
        requested.append((curves, {".csv": format_csv(study.columns(curves=True))}))
    texts = _table_texts(requested)

    _show_study(study, plot_request, as_json)
    for path, text in texts.items():
        with name_file_in_errors(path):
            path.expanduser().write_text(text, "utf-8", "backslashreplace")
        _announce_file("Table", path, as_json)
    _exit_if_incomplete(study)


# Output files


def _table_texts(requested: Sequence[tuple[Path, Mapping[str, str]]]) -> dict[Path, str]:
    """Return the text to write to each path, after checking that all of them may be written.

    Each path of ``requested`` comes with its table in every format that is allowed there, by suffix.
    """
    texts = {}
    for path, text_by_suffix in requested:
        if path.suffix.lower() not in text_by_suffix:
            raise InputError(
                f"{path}: the name of this table's file must end in {' or '.join(text_by_suffix)}"
            )
        if path in texts:
            raise InputError(f"{path} is given for two tables. Give each table its own file")
        texts[path] = text_by_suffix[path.suffix.lower()]
        # An earlier table has the same first headings if it is CSV, and the same first comment if LaTeX.
        first_line = texts[path].partition("\n")[0]
        opening = ",".join(first_line.split(",")[:_RECOGNISED_HEADINGS])
        _check_replaceable(path.expanduser(), opening)
    return texts


def _check_replaceable(path: Path, expected_text: str) -> None:
    """Refuse a path that holds anything but an earlier output, which would contain ``expected_text``."""
    from ..io.files import name_file_in_errors

    with name_file_in_errors(path):
        content = path.read_bytes() if path.exists() else b""
        if content and expected_text.encode() not in content:
            raise InputError(
                "this file exists, and is not an earlier result. Move it, or choose another name"
            )


@dataclass(frozen=True)
class _PlotRequest:
    """The plot that a command is to draw. The last four fields are arguments of `Study.plot`.

    Attributes:
        paths: The files that the user named for it.
        folder: Where to save it under a new name, if the user named no file.
    """

    paths: list[Path]
    folder: Path
    gap: bool
    scale: str
    lower_bound: bool
    math: bool


def _wants_plot(paths: Sequence[Path] | None, *, no_plot: bool, as_json: bool) -> bool:
    """Return whether to draw a plot. ``--json`` is for programs, so it writes no file that was not named."""
    if paths and no_plot:
        raise InputError("give --plot or --no-plot, not both")
    return bool(paths) or not (no_plot or as_json)


def _warn_of_unused_options(*, gap: bool, scale: str, lower_bound: bool, math: bool) -> None:
    """Name the given options that affect only a plot. They are not errors, so old scripts still run."""
    is_given = {"--gap": gap, "--scale": scale != "linear", "--lower-bound": lower_bound, "--math": math}
    unused = [flag for flag, given in is_given.items() if given]
    if unused:
        verb = "has" if len(unused) == 1 else "have"
        print_to_stderr(
            f"Warning: {', '.join(unused)} {verb} no effect, because no plot is made. "
            "Use --plot PATH to make one."
        )


def _make_plot_request(
    paths: Sequence[Path] | None,
    study_folder: Path | None,
    *,
    gap: bool,
    scale: str,
    lower_bound: bool,
    math: bool,
) -> _PlotRequest:
    """Return the plot that the flags ask for, after checking that it can be saved."""
    from ..plots.files import CREATOR, check_image_suffix
    from ..plots.regret import SCALES

    look_up(scale, SCALES, "scale")
    folder = Path() if study_folder is None else study_folder.expanduser()
    paths = [path.expanduser() for path in paths or ()]
    for path in paths:
        check_image_suffix(path)
        _check_replaceable(path, CREATOR)
        # The study's own folder need not exist yet, since playing the study creates it.
        if not path.parent.is_dir() and path.parent.resolve() != folder.resolve():
            raise InputError(f"{path}: there is no folder {path.parent}")
    return _PlotRequest(paths=paths, folder=folder, gap=gap, scale=scale, lower_bound=lower_bound, math=math)


def _save_plots(study: "uo.Study", request: _PlotRequest) -> list[Path]:
    """Draw the study's regret, and return the paths at which it was saved."""
    from ..plots.files import render_figure, save_figure

    figure = study.plot(
        gap=request.gap, scale=request.scale, lower_bound=request.lower_bound, math=request.math
    )
    if request.paths:
        for path in request.paths:
            save_figure(figure, path)
        return request.paths
    try:
        return [_save_under_new_name(render_figure(figure, ".png"), request.folder)]
    except OSError as error:
        print_to_stderr(f"Warning: the plot could not be saved ({error}). Choose another file with --plot.")
        return []


def _save_under_new_name(content: bytes, folder: Path) -> Path:
    """Save a plot as the first free one of regret.png, regret-2.png and so on, and return its path.

    A file that the user did not name is never replaced. If one of them is this very plot, it is used instead.
    """
    path = folder / "regret.png"
    number = 1
    while path.exists():
        if path.is_file() and path.read_bytes() == content:
            return path
        number += 1
        path = folder / f"regret-{number}.png"
    try:
        path.write_bytes(content)
    except OSError:
        path.unlink(missing_ok=True)
        raise
    return path


def _announce_file(kind: str, path: Path, as_json: bool) -> None:
    """Say that a file was written. With ``--json``, standard output holds nothing but the JSON."""
    if as_json:
        print_to_stderr(f"{kind}: {path}")
    else:
        print_line(f"{kind}: {path}")


# Printing a study


def _show_study(study: "uo.Study", plot_request: _PlotRequest | None, as_json: bool) -> None:
    """Print the results and save the plots. The results are printed even if a plot fails."""
    plot_paths: list[Path] = []
    if not as_json:
        _print_tables(study)
    try:
        if plot_request is not None and _has_finished_run(study):
            plot_paths = _save_plots(study, plot_request)
    finally:
        if as_json:
            print_json(_study_as_json(study) | {"plots": list(map(str, plot_paths))})
    for path in plot_paths:
        _announce_file("Plot", path, as_json)


def _has_finished_run(study: "uo.Study") -> bool:
    return any(study.summary()["runs"])


def _print_tables(study: "uo.Study") -> None:
    from ..experiments.study import summary_rows
    from ..experiments.tables import HEADINGS, TABLE_CAPTION, format_cells

    for model, group in itertools.groupby(summary_rows(study), lambda row: row.model):
        rows = list(group)
        steps = counted(study.horizon, "step")
        print_line(f"{model}: {steps}, δ = {study.delta:g}, seed {study.seed}", style="bold")
        print_table(map(format_cells, rows), HEADINGS, n_left_aligned=1)
        for row in rows:
            if not row.is_complete:
                print_line(f"{row.agent} is incomplete: {row.incomplete_note}")
            if row.caveats:
                print_line(f"Caveat for {row.agent}: {row.caveats}")
        print_line()
    for caveat in study.caveats:
        print_line(caveat)
    print_line(TABLE_CAPTION if _has_finished_run(study) else "No run has finished.", style="dim")


def _study_as_json(study: "uo.Study") -> dict[str, object]:
    content: dict[str, object] = {"horizon": study.horizon, "seed": study.seed, "delta": study.delta}
    if len(study.models) == 1:
        content["model"] = study.models[0]
        content["agents"] = _agents_as_json(study, study.models[0])
    else:
        content["models"] = {model: {"agents": _agents_as_json(study, model)} for model in study.models}
    content["failures"] = [dataclasses.asdict(failure) for failure in study.failures]
    content["missing"] = [key._asdict() for key in study.missing]
    content["release"] = study.release
    content["caveats"] = study.caveats
    return content


def _agents_as_json(study: "uo.Study", model: str) -> dict[str, dict[str, list[object]]]:
    """Return, for each agent, a list of each field of its runs on one model.

    A run that failed or is missing is None in every list, so that an index is always a run's number.
    """
    from ..experiments.study import runs_by_number

    agents: dict[str, dict[str, list[object]]] = {}
    for agent in study.agents:
        runs = runs_by_number(study, model, agent)
        agents[agent] = {}
        for field in _RUN_FIELDS_IN_JSON:
            agents[agent][field] = [None if result is None else getattr(result, field) for result in runs]
    return agents


def _exit_if_incomplete(study: "uo.Study") -> None:
    """If any run failed or is missing, or none has finished, say so and exit with status 1."""
    grouped: dict[tuple[str, str], list[RunFailure]] = {}
    for failure in study.failures:
        grouped.setdefault((failure.model, failure.agent), []).append(failure)
    for (model, agent), failures in grouped.items():
        seeds = abbreviate([failure.seed for failure in failures])
        noun = "seed" if len(failures) == 1 else "seeds"
        print_to_stderr(
            f"Error: {agent} failed on {model} in {len(failures):,} of its runs, with {noun} {seeds}."
        )
        print_to_stderr(f"  The first error was: {failures[0].error}")
    if study.missing:
        missing = counted(len(study.missing), "run is", "runs are")
        print_to_stderr(f"Error: the study is incomplete, because {missing} missing.")
    if study.failures or study.missing or not _has_finished_run(study):
        raise Exit(1)
