"""`Study`, which holds the results of many runs, and `load_study`, which reads one from its folder.

Each run that was asked for is *finished*, *failed* or *missing*. A missing run was never played to its end,
as after an interruption. Statistics are over the finished runs, so every table and plot says what it lacks.
"""

import itertools
import os
import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .._util.display import Display, Displayable
from .._util.errors import InputError
from .._util.names import look_up
from .._util.text import counted
from ..exact.structure import structure
from ..io.load import load
from ..mdp.model import MDP
from ..simulation.run import Run
from ..theory import burnetas_katehakis
from .jobs import RunFailure, RunKey, StudySettings
from .store import FORMAT_VERSION, StudyHeader, StudyStore, library_versions
from .tables import (
    Columns,
    SummaryRow,
    footnotes,
    format_csv,
    format_latex_grid,
    format_latex_rows,
    margin_of_mean,
    summarize,
    summary_table,
    to_columns,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ModelAndAgent: TypeAlias = tuple[str, str]
_Result: TypeAlias = Run | RunFailure | None
"""What became of a run. None stands for a missing run."""

_RUN_COLUMNS = ("regret", "gap_regret", "episodes", "covered", "max_duality_gap", "simulation")
_CURVE_COLUMNS = ("time", "regret", "gap_regret")
_MAX_FAILURES_PRINTED = 5
_FIRST_FORMAT_WITH_REQUESTS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Study(Displayable):
    """The runs of several agents on several models, as `compare` and `load_study` return them.

    A study prints as a table.

    Attributes:
        models: The names of the models.
        agents: The names of the agents.
        horizon: The number of steps in each run.
        seed: The study's seed, from which each run's seed is derived.
        delta: The failure probability that the agents were given.
        failures: A `RunFailure` for each run that raised an error. Resuming the study repeats these runs.
        simulation: The kind of simulation that was asked for. `Run.simulation` is the kind that was used.
        missing: A `RunKey` for each run that was asked for and has not ended, as after an interruption.
        caveats: Notes on a study that another version of ucrlopt stored. Otherwise this is empty.
        release: The version of ucrlopt that simulated the runs. Built-in agents had that version's defaults.

    Examples:
        >>> import ucrlopt as uo
        >>> study = uo.compare("riverswim:4", "ucrl2", horizon=1000, runs=2)
        >>> study.models, study.agents, study.failures
        (('riverswim:4',), ('ucrl2',), ())
        >>> study.columns()["status"]
        ['finished', 'finished']
    """

    models: tuple[str, ...]
    agents: tuple[str, ...]
    horizon: int
    seed: int
    delta: float
    failures: tuple[RunFailure, ...]
    simulation: str = "auto"
    missing: tuple[RunKey, ...] = ()
    caveats: tuple[str, ...] = ()
    release: str = field(kw_only=True)
    _finished_runs: Mapping[RunKey, Run] = field(kw_only=True)
    _model_sources: Mapping[str, MDP | Path] = field(kw_only=True)  # Each model, or the file that holds it.

    def runs(self, agent: str, *, model: str | None = None) -> tuple[Run, ...]:
        """Return one agent's finished runs on one model, in the order of their numbers.

        Args:
            agent: The agent's name.
            model: The model's name. It may be left out if the study has only one model.
        """
        if model is None and len(self.models) > 1:
            raise InputError(
                "this study has several models, so say which model with model=. Choose from: "
                f"{', '.join(self.models)}"
            )
        model = self.models[0] if model is None else model
        look_up(model, dict.fromkeys(self.models), "model")
        look_up(agent, dict.fromkeys(self.agents), "agent")
        return tuple(run for run in runs_by_number(self, model, agent) if run is not None)

    def summary(self) -> Columns:
        """Return columns for ``pandas.DataFrame``, with a row for each model and agent.

        `Run` defines each quantity. A statistic is None if no run finished, or if any run lacks the quantity.

        The columns are:

        - ``model``: The model's name.
        - ``agent``: The agent's name.
        - ``runs``: How many runs finished. The statistics are over those runs.
        - ``regret``: The mean regret.
        - ``regret_margin``: The half-width of the 95% confidence interval of that mean. It is None if
          there is only one run.
        - ``gap_regret``: The mean gap regret.
        - ``gap_regret_margin``: The half-width of the 95% confidence interval of the mean gap regret.
        - ``episodes``: The mean number of episodes.
        - ``covered``: The number of runs in which the confidence sets always contained the true model.
        - ``max_duality_gap``: The largest duality gap of any plan, or None if any run was uncertified.
        - ``caveats``: The distinct caveats of the runs, joined by semicolons.
        - ``failed``: How many runs failed.
        - ``missing``: How many runs are missing.
        - ``release``: The version of ucrlopt that simulated the runs.
        """
        return to_columns(SummaryRow._fields, summary_rows(self))

    def columns(self, *, curves: bool = False) -> Columns:
        """Return tidy columns for ``pandas.DataFrame``, with a row for each run, whether finished or not.

        The columns start with ``model``, ``agent``, ``run`` and the run's ``seed``. Then come its
        measurements: ``regret``, ``gap_regret``, ``episodes``, ``covered``, ``max_duality_gap`` and
        ``simulation``. The last three columns are ``status``, a failure's ``error``, and ``release``. The
        status is ``"finished"``, ``"failed"`` or ``"missing"``. A run that did not finish has one row, with
        None for its measurements.

        Args:
            curves: Give a row for each point of each run's curves. The measurements are then ``time``,
                ``regret`` and ``gap_regret``.
        """
        measured = _CURVE_COLUMNS if curves else _RUN_COLUMNS
        settings = StudySettings(
            horizon=self.horizon, seed=self.seed, delta=self.delta, simulation=self.simulation
        )
        rows = []
        for (model, agent), results in self._results.items():
            for number, result in results.items():
                if isinstance(result, Run):
                    seed, status = result.seed, "finished"
                    measurements = _measurements(result, curves=curves)
                else:
                    seed, status = settings.run_seed(number), "missing" if result is None else "failed"
                    measurements = [(None,) * len(measured)]
                error = result.error if isinstance(result, RunFailure) else None
                for values in measurements:
                    rows.append((model, agent, number, seed, *values, status, error, self.release))
        headings = ("model", "agent", "run", "seed", *measured, "status", "error", "release")
        return to_columns(headings, rows)

    def to_csv(self) -> str:
        """Return the `summary` as CSV text, at full precision."""
        return format_csv(self.summary())

    def to_latex(self, *, layout: str = "rows", gap: bool = False, math: bool = False) -> str:
        """Return the results as a ``tabular`` for the booktabs package.

        Args:
            layout: ``"rows"`` gives a row for each model and agent. ``"grid"`` gives a row for each agent and
                a column for each model. In each column of a grid, the least mean regret among the agents that
                finished every run is in bold.
            gap: In a grid, show gap regret in place of regret.
            math: Typeset the parts of names that are between dollar signs as mathematics.
        """
        look_up(layout, dict.fromkeys(("rows", "grid")), "layout")
        if layout == "grid":
            return format_latex_grid(summary_rows(self), self.caveats, gap=gap, parse_math=math)
        return format_latex_rows(summary_rows(self), self.caveats, parse_math=math)

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        gap: bool = False,
        scale: str = "linear",
        lower_bound: bool = False,
        ax: "Axes | Sequence[Axes] | None" = None,
        math: bool = False,
    ) -> "Figure":
        """Draw each agent's mean regret with its pointwise 95% band, and return the figure.

        Each model has a panel. A note on the panel names each agent whose runs failed or are missing.

        A logarithmic axis cannot show 0 or a negative regret. On such an axis, a band is cut off at 1/20 of
        its upper end, and arrows mark where it continues below that. A curve is not drawn where its mean is
        not positive. The legend explains both cases when they occur.

        Args:
            path: A ``.png``, ``.svg`` or ``.pdf`` file in which to save the figure.
            gap: Show the gap regret, which is far less noisy than the regret in a long run.
            scale: ``"linear"``, ``"log"`` to make both axes logarithmic, or ``"log-time"`` to make only the
                time axis logarithmic.
            lower_bound: On ergodic models, draw C log t, where C is the constant of `burnetas_katehakis`.
            ax: One matplotlib ``Axes`` for each model, on which to draw. By default a new figure is made.
            math: Typeset the parts of names that are between dollar signs as mathematics.
        """
        from ..plots.files import save_figure
        from ..plots.regret import RegretCurve, RegretPanel, plot_regret

        if not self._finished_runs:
            raise InputError("the study has no finished run to plot")
        panels: dict[str, RegretPanel] = {}
        for row in summary_rows(self):
            panel = panels.setdefault(row.model, RegretPanel(curves={}, notes={}))
            if not row.is_complete:
                panel.notes[row.agent] = row.incomplete_note
            runs = self.runs(row.agent, model=row.model)
            if runs:
                regrets = np.array([run.gap_regret_curve if gap else run.regret_curve for run in runs])
                panel.curves[row.agent] = RegretCurve(
                    times=runs[0].times,
                    mean=regrets.mean(axis=0),
                    margin=margin_of_mean(regrets),
                    n_runs=len(runs),
                )
        plotted_models = {name: self._model_sources[name] for name in panels}
        figure = plot_regret(
            panels,
            quantity="gap regret" if gap else "regret",
            scale=scale,
            lower_bounds=lower_bound_constants(plotted_models) if lower_bound else {},
            ax=ax,
            parse_math=math,
            release=self.release if self.caveats else None,  # Only another release's study has caveats.
        )
        if path is not None:
            save_figure(figure, Path(path))
        return figure

    def _display(self) -> Display:
        rows = summary_rows(self)
        notes = [*footnotes(rows), *self.caveats, *map(str, self.failures[:_MAX_FAILURES_PRINTED])]
        title = f"Study of {counted(self.horizon, 'step')}, delta = {self.delta:g}, seed {self.seed}"
        return Display(title, table=summary_table(rows), notes=notes)

    @cached_property
    def _results(self) -> dict[_ModelAndAgent, dict[int, _Result]]:
        """What became of each run, by its number, for each agent on each model that it was to play."""
        by_key: dict[RunKey, _Result] = dict.fromkeys(self.missing)
        for failure in self.failures:
            by_key[RunKey(model=failure.model, agent=failure.agent, run=failure.run)] = failure
        by_key |= self._finished_runs

        grouped: dict[_ModelAndAgent, dict[int, _Result]] = {
            pair: {} for pair in itertools.product(self.models, self.agents)
        }
        for key in sorted(by_key):
            grouped[key.model, key.agent][key.run] = by_key[key]
        return {pair: results for pair, results in grouped.items() if results}


def _measurements(run: Run, *, curves: bool) -> list[tuple[object, ...]]:
    """Return one row of `_RUN_COLUMNS`, or with ``curves`` a row of `_CURVE_COLUMNS` for each time."""
    if not curves:
        return [tuple(getattr(run, column) for column in _RUN_COLUMNS)]
    return list(
        zip(run.times.tolist(), run.regret_curve.tolist(), run.gap_regret_curve.tolist(), strict=True)
    )


def summary_rows(study: Study) -> list[SummaryRow]:
    """Return the statistics of each agent on each model that it was to play, in the study's order."""
    rows = []
    for (model, agent), results in study._results.items():
        runs = [result for result in results.values() if isinstance(result, Run)]
        failed = sum(isinstance(result, RunFailure) for result in results.values())
        missing = len(results) - len(runs) - failed
        rows.append(summarize(model, agent, runs, failed=failed, missing=missing, release=study.release))
    return rows


def runs_by_number(study: Study, model: str, agent: str) -> list[Run | None]:
    """Return an agent's runs on a model, indexed by their numbers, with None for any that did not finish."""
    # No number is skipped, because a run that is neither finished nor failed is listed as missing.
    results = study._results.get((model, agent), {})
    return [result if isinstance(result, Run) else None for result in results.values()]


def lower_bound_constants(sources: Mapping[str, MDP | Path]) -> dict[str, float]:
    """Return the Burnetas–Katehakis constant of each ergodic model, by name. Raise if no model is ergodic."""
    models = {name: load(source) for name, source in sources.items()}
    constants = {name: burnetas_katehakis(mdp) for name, mdp in models.items() if structure(mdp).ergodic}
    if not constants:
        raise InputError(
            "the lower bound needs an ergodic model, but the study has none. Its models are: "
            f"{', '.join(models)}"
        )
    return constants


# Stored studies


def load_study(folder: str | os.PathLike[str]) -> Study:
    """Return the study that is stored in a folder, whether or not it has finished.

    Runs that raised an error are in `Study.failures`, and runs that never ended are in `Study.missing`.
    If any run failed or is missing, a warning is issued.

    Args:
        folder: A folder that `compare` was given as ``out``, in this or an earlier version of ucrlopt.

    Examples:
        >>> import ucrlopt as uo
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     played = uo.compare("riverswim:4", "ucrl2", horizon=1000, runs=2, out=folder)
        ...     stored = uo.load_study(folder)
        >>> stored.summary() == played.summary()
        True
    """
    study = read_study(folder)
    if study.failures or study.missing:
        missing = counted(len(study.missing), "is missing", "are missing")
        counts = f"{len(study.failures):,} of its runs failed, and {missing}"
        warnings.warn(f"the study in {folder} is incomplete: {counts}", stacklevel=2)
    return study


def read_study(folder: str | os.PathLike[str]) -> Study:
    """Return the study that a folder holds, as `load_study` does, but with no warning."""
    store = StudyStore(folder)
    if not store.header_path.is_file():
        raise InputError(f"{store.folder} contains no study, because it has no file study.json")
    header = store.read_header()
    run_paths = store.run_paths()
    fingerprints = store.read_fingerprints()
    models = tuple(fingerprints["model"])
    agents = tuple(fingerprints["agent"])

    records = store.read_runs(run_paths, header.settings, fingerprints)
    finished = {key: record.result for key, record in records.items() if isinstance(record.result, Run)}
    failures = store.read_failures(fingerprints)
    ended = finished.keys() | failures.keys()
    pairs = list(itertools.product(models, agents))
    has_requests = header.format_version >= _FIRST_FORMAT_WITH_REQUESTS
    requested = store.read_requests() if has_requests else _infer_requests(pairs, ended)
    return Study(
        models=models,
        agents=agents,
        **header.settings._asdict(),
        # A failure stays on disk after a later attempt at its run has finished.
        failures=tuple(failures[key] for key in sorted(failures) if key not in finished),
        missing=tuple(_missing_runs(pairs, requested, ended)),
        caveats=tuple(_release_caveats(header)),
        release=header.release,
        _finished_runs=finished,
        _model_sources={name: store.model_path(name) for name in models},
    )


def _missing_runs(
    pairs: Sequence[_ModelAndAgent], requested: Mapping[_ModelAndAgent, int], ended: Collection[RunKey]
) -> list[RunKey]:
    """Return the runs that have not ended, among those requested and those numbered below an ended run."""
    n_expected = Counter(requested)
    for model, agent, number in ended:
        n_expected[model, agent] = max(n_expected[model, agent], number + 1)
    missing = []
    for model, agent in pairs:
        expected = (
            RunKey(model=model, agent=agent, run=number) for number in range(n_expected[model, agent])
        )
        missing += [key for key in expected if key not in ended]
    return missing


def _infer_requests(pairs: Sequence[_ModelAndAgent], ended: Collection[RunKey]) -> dict[_ModelAndAgent, int]:
    """Return the numbers of runs that must have been asked for, in a format that recorded no requests.

    Runs are known to be missing if an agent's runs skip a number, or if an agent or a model has no run at
    all. That agent or model is then taken to have been asked for every run up to the study's highest number.
    """
    n_runs = max((key.run for key in ended), default=0) + 1
    played_models = {key.model for key in ended}
    played_agents = {key.agent for key in ended}
    agents_with_skipped_runs = {key.agent for key in _missing_runs(pairs, {}, ended)}
    return {
        (model, agent): n_runs
        for model, agent in pairs
        if agent in agents_with_skipped_runs or model not in played_models or agent not in played_agents
    }


def _release_caveats(header: StudyHeader) -> list[str]:
    caveats = []
    if header.release != library_versions()["ucrlopt"] or header.format_version != FORMAT_VERSION:
        caveats.append(f"The agents are those of ucrlopt {header.release}, with its defaults.")
    if header.format_version < _FIRST_FORMAT_WITH_REQUESTS:
        caveats.append(
            "That version kept no record of failed or interrupted runs, so some may be unreported."
        )
    return caveats
