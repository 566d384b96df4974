"""Regret curves with their bands."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser

from .._util.arrays import Floats, Ints
from .._util.errors import InputError
from .._util.names import look_up
from .figure import COLOURS, NotebookFigure

SCALES = {"linear": ("linear", "linear"), "log": ("log", "log"), "log-time": ("log", "linear")}

_DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (2.5, 1.2)), (0, (9, 1.5)))
_MARKERS = "os^DvPX*<>ph"
_LONGEST_LABEL = 44
_LONGEST_NOTE_LINE = 54


class Band(NamedTuple):
    """A mean over ``runs`` curves, and the half-width of its interval if there are several."""

    times: Ints
    mean: Floats
    margin: Floats | None
    runs: int


class Panel(NamedTuple):
    """One model's results by agent: the band of the finished runs, and in words which runs are lacking."""

    bands: dict[str, Band]
    shortfalls: dict[str, str]


def regret_figure(
    panels: Mapping[str, Panel],
    quantity: str,
    scale: str,
    constants: Mapping[str, float],
    ax: Any,
    parse_math: bool,
    release: str | None,
) -> Figure:
    """A panel for each model, in which an agent keeps its style.

    Args:
        constants: For some models, the C of a line C log t.
        release: The version of ucrlopt that played the runs, if the legend is to name it.
    """
    across_scale, up_scale = look_up(scale, SCALES, "scale")
    agents = list(dict.fromkeys(agent for panel in panels.values() for agent in panel.bands))
    every_band = [band for panel in panels.values() for band in panel.bands.values()]
    times = every_band[0].times
    shorten = _checked_math if parse_math else _short
    labels = [*map(shorten, agents)] + ["C log t, the asymptotic lower bound"] * bool(constants)
    titles = [shorten(m) + (f", C = {constants[m]:.3g}" if m in constants else "") for m in panels]
    notes = {model: _note_lines(panel.shortfalls, shorten) for model, panel in panels.items()}
    if ax is None:
        every_axes, legend_columns = _new_axes(len(panels), labels, max(map(len, notes.values())))
        owner: Any = every_axes[0].figure
        place: dict[str, Any] = {"loc": "outside lower center", "ncols": legend_columns}
    else:
        every_axes = _given_axes(ax, len(panels))
        owner, place = every_axes[0], {"loc": "best", "fontsize": "small"}

    lines: dict[str | None, Line2D] = {}
    for axes, title, (model, panel) in zip(every_axes, titles, panels.items(), strict=True):
        axes.set(xscale=across_scale, yscale=up_scale, xlabel="steps", ylabel=quantity)
        for agent, band in panel.bands.items():
            lines[agent] = _draw(axes, band, agents.index(agent), len(agents))
        if notes[model]:
            _write_note(axes, notes[model], parse_math, inside=ax is not None)
        if model in constants:
            (lines[None],) = axes.plot(times, _shown(axes, constants[model] * np.log(times)), ":", c="0.3")
        axes.set_xlim(1 if across_scale == "log" else 0, max(times[-1], 2))
        axes.set_title(title, parse_math=parse_math)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.grid(color="0.9", linewidth=0.6)
    legend = owner.legend(
        [lines[key] for key in [*agents, None] if key in lines],
        ["-"] * len(labels),  # Some releases of matplotlib hide a label that starts with an underscore.
        frameon=False,
        handlelength=3.2,
        title=_caption({band.runs for band in every_band}) + (f" (ucrlopt {release})" if release else ""),
        title_fontsize="small",
        **place,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=parse_math)
    return every_axes[0].figure.figure


def _new_axes(count: int, labels: list[str], note_lines: int) -> tuple[list[Axes], int]:
    """Panels on a figure with room for their notes and a legend below them, and that legend's columns."""
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    width = 6.4 if columns == 1 else 4.2 * columns
    across = max(1, min(len(labels), int(width / (0.8 + 0.08 * max(map(len, labels))))))
    panel_height = (4.0 if columns == 1 else 3.2) + 0.15 * note_lines
    height = panel_height * rows + 0.25 * math.ceil(len(labels) / across) + 0.25
    figure = NotebookFigure(figsize=(width, height), layout="constrained")
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)], across


def _given_axes(ax: Any, count: int) -> list[Axes]:
    every_axes = list(np.ravel(ax))
    if len(every_axes) != count or not all(isinstance(axes, Axes) for axes in every_axes):
        raise InputError(f"ax must be {count} of matplotlib's Axes, one for each model, not {ax!r}")
    return every_axes


def _note_lines(shortfalls: Mapping[str, str], shorten: Callable[[str], str]) -> list[str]:
    """Which runs each agent lacks, in lines that are no wider than a panel."""
    lines = []
    for agent, words in shortfalls.items():
        line = f"{shorten(agent)}: {words}"
        lines += [line] if len(line) <= _LONGEST_NOTE_LINE else [f"{shorten(agent)}:", f"  {words}"]
    return lines


def _write_note(axes: Axes, lines: list[str], parse_math: bool, *, inside: bool) -> None:
    """Below the panel, or ``inside`` it, since a user's own figure may have no room below."""
    text = "\n".join(lines)
    look: dict[str, Any] = {"va": "top", "fontsize": "small", "parse_math": parse_math}
    if inside:
        axes.text(0.02, 0.98, text, transform=axes.transAxes, in_layout=False, **look)
    else:
        corner: Any = ("axes fraction", axes.xaxis.label)
        axes.annotate(text, (0, 0), (0, -4), xycoords=corner, textcoords="offset points", **look)


def _checked_math(name: str) -> str:
    try:
        MathTextParser("path").parse(name if name.count("$") % 2 == 0 else "")
    except ValueError as error:
        raise InputError(f"matplotlib cannot set {name!r} as mathematics: {error}") from None
    return name


def _draw(axes: Axes, band: Band, style: int, n_styles: int) -> Line2D:
    colour = COLOURS[style % len(COLOURS)]
    # Markers are evenly spaced on the page, and staggered so that curves that coincide both show.
    spots = (np.arange(6) + (style + 1) / (n_styles + 1)) / 6
    marked = band.times[-1] ** spots if axes.get_xscale() == "log" else band.times[-1] * spots
    look: dict[str, Any] = {"ls": _DASHES[style % len(_DASHES)], "marker": _MARKERS[style % len(_MARKERS)]}
    (line,) = axes.plot(band.times, _shown(axes, band.mean), c=colour, lw=1.6, ms=5, **look)
    line.set_markevery(band.times.searchsorted(marked).tolist())
    if band.margin is not None:
        # The band is left out of a logarithmic axis's limits, since its lower edge can come close to 0.
        limits = axes.dataLim.frozen()
        edges = band.mean - band.margin, _shown(axes, band.mean + band.margin)
        axes.fill_between(band.times, *edges, color=colour, alpha=0.2, lw=0)
        if axes.get_yscale() == "log":
            axes.dataLim.set_points(limits.get_points())
    return line


def _shown(axes: Axes, values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan) if axes.get_yscale() == "log" else values


def _short(name: str) -> str:
    name, half = "".join(sign if sign.isprintable() else " " for sign in name), _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"


def _caption(counts: set[int]) -> str:
    if counts == {1}:
        return "One run of each agent"
    runs = f"{min(counts):,}" + f" to {max(counts):,}" * (len(counts) > 1)
    return f"Mean of {runs} runs, with 95% confidence bands"
