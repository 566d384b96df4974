"""A study as a table or as JSON, and its plots: what ``run`` and ``report`` share."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit

import ucrlopt as uo

from .._util.errors import InputError
from .output import note, print_json, print_table, say, some

if TYPE_CHECKING:
    from ..experiments.jobs import Failure

_PER_RUN = ("regret", "gap_regret", "seed", "episodes", "covered", "max_duality_gap", "simulation", "caveats")


def refuse_to_destroy(path: Path, signature: str) -> None:
    """An output may replace an earlier one of its kind, known by a ``signature`` in it, and no other file."""
    from ..io.files import blaming

    with blaming(path):
        if path.exists() and (content := path.read_bytes()) and signature.encode() not in content:
            raise InputError(
                "this file exists, and is not an earlier result. Move it, or choose another name"
            )


class Drawing:
    """The plots that were asked for, checked before any work is done."""

    def __init__(self, paths: Sequence[Path] | None, skip: bool, folder: Path | None, **options: Any) -> None:
        self._paths, self._skip, self._options = [path.expanduser() for path in paths or ()], skip, options
        self._folder = Path(folder or "").expanduser()
        if skip and paths:
            raise InputError("give --plot or --no-plot, not both")
        if skip:
            return
        from .._util.names import look_up
        from ..plots.figure import CREATOR, image_format
        from ..plots.regret import SCALES

        look_up(options["scale"], SCALES, "scale")
        for path in self._paths:
            image_format(path)
            refuse_to_destroy(path, CREATOR)
            if not path.parent.is_dir() and path.parent.resolve() != self._folder.resolve():
                raise InputError(f"{path}: there is no folder {path.parent}")

    def draw(self, study: "uo.Study") -> list[Path]:
        if self._skip or not any(study.summary()["runs"]):
            return []
        from ..plots.figure import image, save_figure

        figure = study.plot(**self._options)
        for path in self._paths:
            save_figure(figure, path)
        try:
            return self._paths or [self._add(image(figure, ".png"))]
        except OSError as error:
            note(f"Warning: the plot could not be saved ({error}). Choose a place with --plot.")
            return []

    def _add(self, content: bytes) -> Path:
        """A file that the user did not name is never replaced."""
        paths = (self._folder / f"regret{f'-{n}' * (n > 1)}.png" for n in itertools.count(1))
        path = next(
            path for path in paths if not path.exists() or (path.is_file() and path.read_bytes() == content)
        )
        if not path.exists():
            try:
                path.write_bytes(content)
            except OSError:
                path.unlink(missing_ok=True)
                raise
        return path


def show_study(study: "uo.Study", drawing: Drawing, as_json: bool) -> None:
    """The results are printed even if a plot then fails."""
    drawn: list[Path] = []
    if not as_json:
        _print_tables(study)
    try:
        drawn = drawing.draw(study)
    finally:
        if as_json:
            print_json(_as_object(study) | {"plots": list(map(str, drawn))})
    for path in drawn:
        (note if as_json else say)(f"Plot: {path}")


def exit_if_incomplete(study: "uo.Study") -> None:
    """Say which runs failed or are missing, and if any did or are, exit with status 1."""
    failures: dict[tuple[str, str], list[Failure]] = {}
    for failure in study.failures:
        failures.setdefault((failure.model, failure.agent), []).append(failure)
    for (model, agent), failed in failures.items():
        seeds = some([failure.seed for failure in failed])
        note(f"Error: {agent} failed on {model} in {len(failed):,} of its runs, with seeds {seeds}.")
        note(f"  The first: {failed[0].error}")
    if study.missing:
        note(f"Error: the study is incomplete. Runs that are missing: {len(study.missing):,}.")
    if study.failures or study.missing or not any(study.summary()["runs"]):
        raise Exit(1)


def _print_tables(study: "uo.Study") -> None:
    from ..experiments import tables

    for model, group in itertools.groupby(tables.rows(study.summary()), lambda row: row.model):
        rows = list(group)
        say(f"{model}: {study.horizon:,} steps, δ = {study.delta:g}, seed {study.seed}", style="bold")
        print_table(map(tables.cells, rows), tables.HEADINGS, left=1)
        for row in rows:
            if row.shortfall:
                say(f"{row.agent} is incomplete: {row.shortfall}")
            if row.caveats:
                say(f"Caveat for {row.agent}: {row.caveats}")
        say()
    for caveat in study.caveats:
        say(caveat)
    say(tables.LEGEND if any(study.summary()["runs"]) else "No run has finished.", style="dim")


def _as_object(study: "uo.Study") -> dict[str, Any]:
    """A run that failed or is missing is null in every list, so that a position is a run's number."""
    from ..experiments.study import numbered_runs

    def lists(pair: tuple[str, str]) -> dict[str, list[Any]]:
        runs = numbered_runs(study, *pair)
        return {name: [run and getattr(run, name) for run in runs] for name in _PER_RUN}

    models = {
        model: {"agents": {agent: lists((model, agent)) for agent in study.agents}} for model in study.models
    }
    results = (
        {"model": study.models[0], **models[study.models[0]]} if len(models) == 1 else {"models": models}
    )
    failures = [dataclasses.asdict(failure) for failure in study.failures]
    return {
        "horizon": study.horizon,
        "seed": study.seed,
        "delta": study.delta,
        **results,
        "failures": failures,
        "missing": [key._asdict() for key in study.missing],
        "release": study.release,
        "caveats": study.caveats,
    }
