"""`Study`: the results of many runs, and the ways to look at them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._util.errors import InputError
from .._util.names import look_up
from .._util.text import encodable, printable
from ..io.load import load
from ..mdp.model import MDP
from ..simulation.run import Run
from . import latex, tables
from .jobs import Failure, Key, Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PER_RUN = ("seed", "regret", "gap_regret", "episodes", "covered", "max_duality_gap", "simulation")
_PER_POINT = ("seed", "time", "regret", "gap_regret")


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What `compare` and `load_study` return. It prints as a table.

    Attributes:
        models: The models' names.
        agents: The agents' names.
        simulation: What was asked for. Each run says how it was simulated.
        failures: The runs that raised, each with ``model``, ``agent``, ``run``, ``seed``, ``error`` and
            ``traceback``. Resuming tries them again.
        missing: The runs of a stored study that were asked for and have not ended, as after an interruption.
            Each has ``model``, ``agent`` and ``run``.
        release: The version of ucrlopt that played the runs. An agent's name means what it meant there.
        caveats: What holds for the whole of a study that an earlier release stored.
    """

    models: tuple[str, ...]
    agents: tuple[str, ...]
    horizon: int
    seed: int
    delta: float
    failures: tuple[Failure, ...]
    simulation: str = "auto"
    missing: tuple[Key, ...] = ()
    caveats: tuple[str, ...] = ()
    release: str = field(kw_only=True)
    _runs: Mapping[Key, Run] = field(kw_only=True)
    _sources: Mapping[str, MDP | Path] = field(kw_only=True)

    @cached_property
    def _groups(self) -> dict[tuple[str, str], dict[int, Run | Failure | None]]:
        """What came of each run that was asked of a model and an agent, by number. None if it is missing."""
        results: dict[Key, Run | Failure | None] = dict.fromkeys(self.missing)
        results |= {Key(failure.model, failure.agent, failure.run): failure for failure in self.failures}
        results |= self._runs
        groups: dict[tuple[str, str], dict[int, Run | Failure | None]]
        groups = {(model, agent): {} for model in self.models for agent in self.agents}
        for key in sorted(results):
            groups[key.model, key.agent][key.run] = results[key]
        return {pair: group for pair, group in groups.items() if group}

    def _finished(self, model: str, agent: str) -> tuple[Run, ...]:
        return tuple(run for run in self._groups.get((model, agent), {}).values() if isinstance(run, Run))

    def runs(self, agent: str, *, model: str | None = None) -> tuple[Run, ...]:
        """One agent's finished runs, in order. Name the model if there are several."""
        if model is None and len(self.models) > 1:
            raise InputError(f"say which model: {', '.join(self.models)}")
        model = self.models[0] if model is None else model
        look_up(model, dict.fromkeys(self.models), "model")
        look_up(agent, dict.fromkeys(self.agents), "agent")
        return self._finished(model, agent)

    def summary(self) -> dict[str, list[Any]]:
        """Columns for ``pandas.DataFrame``, with a row for each model and agent.

        They are ``model``, ``agent``, the number of finished ``runs``; the means ``regret`` and
        ``gap_regret``, each with a ``_margin``, the half-width of its 95% interval; mean ``episodes``; how
        many runs were ``covered``; the worst ``max_duality_gap``, or None if any run was uncertified;
        ``caveats``; how many runs ``failed`` or are ``missing``, which the other figures leave out; and
        ``release``.
        """
        rows = []
        for pair, group in self._groups.items():
            failed = sum(isinstance(result, Failure) for result in group.values())
            missing = sum(result is None for result in group.values())
            rows.append(tables.summarise(*pair, self._finished(*pair), failed, missing, self.release))
        return {name: [getattr(row, name) for row in rows] for name in tables.Summary._fields}

    def columns(self, *, curves: bool = False) -> dict[str, list[Any]]:
        """Tidy columns for ``pandas.DataFrame``, with a row for each run, finished or not.

        They are ``model``, ``agent``, ``run``, and the run's ``seed``, ``regret``, ``gap_regret``,
        ``episodes``, ``covered``, ``max_duality_gap`` and ``simulation``. With ``curves`` there is a row for
        each point of the curves: ``model``, ``agent``, ``run``, ``seed``, ``time``, ``regret`` and
        ``gap_regret``.

        Both end with ``status``, which is ``"finished"``, ``"failed"`` or ``"missing"``; a failure's
        ``error``; and ``release``. A run that did not finish has one row, with None for its figures.
        """
        figures = _PER_POINT if curves else _PER_RUN
        settings = Settings(self.horizon, self.seed, self.delta, self.simulation)
        rows: list[tuple[Any, ...]] = []
        for pair, group in self._groups.items():
            for number, result in group.items():
                if isinstance(result, Run):
                    status, error = "finished", None
                    lines = _figures(result, curves)
                else:
                    status, error = ("missing", None) if result is None else ("failed", result.error)
                    lines = [(settings.of_run(number)["seed"], *[None] * (len(figures) - 1))]
                rows += [(*pair, number, *line, status, error, self.release) for line in lines]
        names = (*Key._fields, *figures, "status", "error", "release")
        return {name: [row[place] for row in rows] for place, name in enumerate(names)}

    def to_csv(self) -> str:
        """The `summary` as CSV text, at full precision."""
        return tables.as_csv(self.summary())

    def to_latex(self, *, layout: str = "rows", gap: bool = False, math: bool = False) -> str:
        """The results as a ``tabular`` for the booktabs package.

        Args:
            layout: ``"rows"`` for the whole `summary`. ``"grid"`` for agents by models, with each model's
                least mean regret in bold, among the agents that finished every run.
            gap: In a grid, show gap regret.
            math: Set what names hold between dollar signs as mathematics.
        """
        look_up(layout, dict.fromkeys(("rows", "grid")), "layout")
        summary = tables.rows(self.summary())
        if layout == "grid":
            return latex.grid(summary, self.caveats, gap, math)
        return latex.rows(summary, self.caveats, math)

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
        """Each agent's mean regret with its pointwise 95% band, in a panel for each model.

        A panel names each agent whose runs failed or are missing.

        Args:
            path: A ``.png``, ``.svg`` or ``.pdf`` file to save it in.
            gap: Show gap regret, which is far less noisy.
            scale: ``"linear"``, ``"log"`` for both axes, or ``"log-time"``.
            lower_bound: On ergodic models, draw C log t for the constant C of `burnetas_katehakis`.
            ax: Where to draw, instead of on a new figure: one axes for each model.
            math: Set what names hold between dollar signs as mathematics.
        """
        from ..plots import figure as _figure
        from ..plots import regret

        if not self._runs:
            raise InputError("the study has no finished run to plot")
        panels: dict[str, regret.Panel] = {}
        for row in tables.rows(self.summary()):
            panel = panels.setdefault(row.model, regret.Panel({}, {}))
            if row.shortfall:
                panel.shortfalls[row.agent] = row.shortfall
            if runs := self._finished(row.model, row.agent):
                curves = np.array([run.gap_regret_curve if gap else run.regret_curve for run in runs])
                band = regret.Band(runs[0].times, curves.mean(axis=0), tables.margin(curves), len(runs))
                panel.bands[row.agent] = band
        constants = lower_bounds({name: self._sources[name] for name in panels}) if lower_bound else {}
        quantity = "gap regret" if gap else "regret"
        release = self.release if self.caveats else None
        figure = regret.regret_figure(panels, quantity, scale, constants, ax, math, release)
        if path is not None:
            _figure.save_figure(figure, Path(path))
        return figure

    def __repr__(self) -> str:
        heading = f"Study of {self.horizon:,} steps, delta = {self.delta:g}, seed {self.seed}"
        lines = [heading, tables.as_text(self.summary()), *self.caveats, *map(str, self.failures[:5])]
        return encodable(printable("\n".join(lines)))


def _figures(run: Run, curves: bool) -> list[tuple[Any, ...]]:
    """A run's rows under `_PER_POINT`, or its one row under `_PER_RUN`."""
    if not curves:
        return [tuple(getattr(run, name) for name in _PER_RUN)]
    points = zip(run.times.tolist(), run.regret_curve.tolist(), run.gap_regret_curve.tolist(), strict=True)
    return [(run.seed, *point) for point in points]


def lower_bounds(sources: Mapping[str, MDP | Path]) -> dict[str, float]:
    from ..exact.structure import structure
    from ..theory.lower import burnetas_katehakis

    models = {name: load(source) for name, source in sources.items()}
    constants = {name: burnetas_katehakis(mdp) for name, mdp in models.items() if structure(mdp).ergodic}
    if not constants:
        raise InputError(f"the lower bound needs an ergodic model, which {' or '.join(models)} is not")
    return constants


def numbered_runs(study: Study, model: str, agent: str) -> list[Run | None]:
    """An agent's runs on a model, each at the position of its number. None where one did not finish."""
    return [run if isinstance(run, Run) else None for run in study._groups.get((model, agent), {}).values()]
