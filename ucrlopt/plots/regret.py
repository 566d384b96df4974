"""Mean regret curves with their confidence bands, in one panel for each model.

A band is the same confidence interval on every scale. Its lower end can be 0 or negative, which a logarithmic
axis cannot show. There the band is cut off, and arrows mark the cut, as is usual for an error bar that leaves
the range of a plot.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from .._util.arrays import Bools, Floats, Ints
from .._util.errors import InputError
from .._util.figure import COLOURS, NotebookFigure, add_legend, check_math
from .._util.names import look_up

SCALES = {"linear": ("linear", "linear"), "log": ("log", "log"), "log-time": ("log", "linear")}
"""For each value of ``scale``, the scales of the time axis and of the regret axis."""

_DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (2.5, 1.2)), (0, (9, 1.5)))
"""Line styles, in matplotlib's form (offset, (dash length, space length, ...))."""
_MARKERS = "os^DvPX*<>ph"
_MARKERS_PER_CURVE = 6
_MAX_LABEL_LENGTH = 44
_MAX_NOTE_LENGTH = 54
"""The most characters in a line of a note that still fit under a panel."""

_MAX_BAND_RATIO = 20
"""On a logarithmic axis, a band is cut off where its lower end is below its upper end divided by this."""
_ARROW = r"$\downarrow$"
_ARROW_SIZE = 7
_ARROWS_PER_AXIS = 30
_CUT_NOTE = "Arrows: the band extends lower than drawn, possibly below 0"
_HIDDEN_MEAN_NOTE = "A curve is not drawn where its mean is 0 or less"

# The sizes of a new figure, in inches.
_SINGLE_PANEL_SIZE = (6.4, 4.0)
_GRID_PANEL_SIZE = (4.2, 3.2)
_NOTE_LINE_HEIGHT = 0.15
_LEGEND_LINE_HEIGHT = 0.25
_LEGEND_HANDLE_WIDTH = 0.8
_LEGEND_CHARACTER_WIDTH = 0.08


class RegretCurve(NamedTuple):
    """One agent's mean regret on one model.

    Attributes:
        times: (n,) steps, in ascending order.
        mean: (n,) mean regret at those steps.
        margin: (n,) half-width of the mean's 95% confidence interval, or None if there is only one run.
        n_runs: The number of runs in the mean.
    """

    times: Ints
    mean: Floats
    margin: Floats | None
    n_runs: int


class RegretPanel(NamedTuple):
    """What is drawn for one model.

    Attributes:
        curves: The curve of each agent that has a finished run, by the agent's name.
        notes: Text that says which runs an agent lacks, for each agent that lacks some.
    """

    curves: dict[str, RegretCurve]
    notes: dict[str, str]


def plot_regret(
    panels: Mapping[str, RegretPanel],
    *,
    quantity: str,
    scale: str,
    lower_bounds: Mapping[str, float],
    ax: Axes | Sequence[Axes] | None,
    parse_math: bool,
    release: str | None,
) -> Figure:
    """Draw the panels with one legend, and return their figure. An agent has the same style in every panel.

    Args:
        panels: The panels, by the names of their models. There has to be at least one curve.
        quantity: The label of the vertical axis.
        scale: A key of `SCALES`.
        lower_bounds: The constant C of a line C log t, for each model that is to have that line.
        ax: The user's axes, one for each panel, or None for a new figure.
        parse_math: Typeset the parts of names that are between dollar signs as mathematics.
        release: A version of ucrlopt for the legend to name, or None.
    """
    time_scale, regret_scale = look_up(scale, SCALES, "scale")
    agents = list(dict.fromkeys(agent for panel in panels.values() for agent in panel.curves))
    curves = [curve for panel in panels.values() for curve in panel.curves.values()]
    times = curves[0].times

    # Prepare all the text before drawing, so that a bad name leaves the user's axes as they were.
    labels = [_display_name(agent, parse_math) for agent in agents]
    if lower_bounds:
        labels.append("C log t, the asymptotic lower bound")
    title_lines = [_legend_title(curves, release)]
    if regret_scale == "log" and any(_is_band_cut(curve).any() for curve in curves):
        title_lines.append(_CUT_NOTE)
    if regret_scale == "log" and any(map(_has_hidden_mean, curves)):
        title_lines.append(_HIDDEN_MEAN_NOTE)
    titles = {model: _title(model, lower_bounds.get(model), parse_math) for model in panels}
    notes = {model: _note_lines(panel.notes, parse_math) for model, panel in panels.items()}
    if ax is None:
        all_axes, legend_columns = _create_axes(len(panels), labels, max(map(len, notes.values())))
    else:
        all_axes = _check_axes(ax, len(panels))

    agent_lines: dict[str, Line2D] = {}
    bound_lines: list[Line2D] = []  # Every panel's bound looks the same, so the legend needs only the last.
    for axes, (model, panel) in zip(all_axes, panels.items(), strict=True):
        axes.set(xscale=time_scale, yscale=regret_scale, xlabel="steps", ylabel=quantity)
        for agent, curve in panel.curves.items():
            agent_lines[agent] = _draw_curve(axes, curve, agents.index(agent), len(agents))
        if notes[model]:
            _draw_note(axes, "\n".join(notes[model]), parse_math, inside=ax is not None)
        if model in lower_bounds:
            bound = lower_bounds[model] * np.log(times)
            bound_lines = axes.plot(times, _mask_for_scale(axes, bound), ":", color="0.3")
        axes.set_xlim(1 if time_scale == "log" else 0, max(times[-1], 2))
        axes.set_title(titles[model], parse_math=parse_math)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.grid(color="0.9", linewidth=0.6)

    handles = [agent_lines[agent] for agent in agents] + bound_lines
    style = {"title": "\n".join(title_lines), "title_fontsize": "small", "handlelength": 3.2}
    if ax is None:
        below = {"loc": "outside lower center", "ncols": legend_columns}
        add_legend(all_axes[0].figure, handles, labels, parse_math=parse_math, **below, **style)
    else:
        add_legend(all_axes[0], handles, labels, parse_math=parse_math, loc="best", fontsize="small", **style)
    return all_axes[0].figure.figure  # The user's axes may be in a subfigure, whose figure is the whole one.


def _create_axes(n_panels: int, labels: Sequence[str], n_note_lines: int) -> tuple[list[Axes], int]:
    """Return the panels of a new figure, and the number of columns that its legend should have.

    The figure has room for a note under each panel, and for the legend under them all.
    """
    n_columns = 2 if n_panels == 4 else min(n_panels, 3)  # Four panels make a square.
    n_rows = math.ceil(n_panels / n_columns)
    panel_width, panel_height = _SINGLE_PANEL_SIZE if n_panels == 1 else _GRID_PANEL_SIZE
    width = panel_width * n_columns

    entry_width = _LEGEND_HANDLE_WIDTH + _LEGEND_CHARACTER_WIDTH * max(map(len, labels))
    legend_columns = max(1, min(len(labels), int(width / entry_width)))
    legend_lines = math.ceil(len(labels) / legend_columns) + 1  # One line is for its title.
    height = (panel_height + _NOTE_LINE_HEIGHT * n_note_lines) * n_rows + _LEGEND_LINE_HEIGHT * legend_lines

    figure = NotebookFigure(figsize=(width, height), layout="constrained")
    all_axes = [figure.add_subplot(n_rows, n_columns, index + 1) for index in range(n_panels)]
    return all_axes, legend_columns


def _check_axes(ax: object, n_panels: int) -> list[Axes]:
    all_axes = list(np.asarray(ax).ravel())
    if len(all_axes) != n_panels or not all(isinstance(axes, Axes) for axes in all_axes):
        raise InputError(f"ax must contain one matplotlib Axes for each model, {n_panels} in all, not {ax!r}")
    return all_axes


def _draw_curve(axes: Axes, curve: RegretCurve, index: int, n_agents: int) -> Line2D:
    """Draw the mean and the band of the agent with this ``index``, and return the line of the mean."""
    colour = COLOURS[index % len(COLOURS)]
    (line,) = axes.plot(
        curve.times,
        _mask_for_scale(axes, curve.mean),
        color=colour,
        linestyle=_DASHES[index % len(_DASHES)],
        linewidth=1.6,
        marker=_MARKERS[index % len(_MARKERS)],
        markersize=5,
    )
    # Space the markers evenly on the page. Shift each agent's, so that curves which coincide both show.
    shift = (index + 1) / (n_agents + 1)
    fractions = (np.arange(_MARKERS_PER_CURVE) + shift) / _MARKERS_PER_CURVE
    horizon = curve.times[-1]
    marked_times = horizon**fractions if axes.get_xscale() == "log" else horizon * fractions
    line.set_markevery(curve.times.searchsorted(marked_times).tolist())

    if curve.margin is not None:
        lower_edge = curve.mean - curve.margin
        upper_edge = _mask_for_scale(axes, curve.mean + curve.margin)
        if axes.get_yscale() == "log":
            lower_edge = np.maximum(lower_edge, upper_edge / _MAX_BAND_RATIO)
            _draw_arrows(axes, curve, lower_edge, colour, shift)
        axes.fill_between(curve.times, lower_edge, upper_edge, color=colour, alpha=0.2, linewidth=0)
    return line


def _is_band_cut(curve: RegretCurve) -> Bools:
    """Return the (n,) mask of the times at which a logarithmic axis shows only the top of the band."""
    if curve.margin is None:
        return np.zeros(len(curve.times), bool)
    lower, upper = curve.mean - curve.margin, curve.mean + curve.margin
    return (upper > 0) & (lower < upper / _MAX_BAND_RATIO)


def _has_hidden_mean(curve: RegretCurve) -> bool:
    """Return whether a logarithmic axis hides any of the mean, apart from a start at 0."""
    return bool((curve.mean < 0).any() or curve.mean[-1] == 0)


def _draw_arrows(axes: Axes, curve: RegretCurve, lower_edge: Floats, colour: str, shift: float) -> None:
    """Draw arrows that point down from the band's edge, at least one wherever the band is cut off.

    The time axis is divided into equal slots, which ``shift`` moves so that agents' arrows do not coincide.
    Each stretch of cut band has an arrow in each slot that it reaches.
    """
    is_cut = _is_band_cut(curve)
    if not is_cut.any():
        return
    slots = np.floor(_ARROWS_PER_AXIS * np.log(curve.times) / np.log(max(curve.times[-1], 2)) + shift)
    begins_slot_or_stretch = np.r_[True, (np.diff(slots) > 0) | ~is_cut[:-1]]
    marked = is_cut & begins_slot_or_stretch
    # Lower the arrow by half of its height, so that its tail is on the edge.
    arrow = MarkerStyle(_ARROW, transform=Affine2D().translate(0, -0.5))
    times, heights = curve.times[marked], lower_edge[marked]
    axes.scatter(times, heights, _ARROW_SIZE**2, color=colour, marker=arrow, linewidths=0, clip_on=False)


def _mask_for_scale(axes: Axes, values: Floats) -> Floats:
    """Return the values, with NaN for any that the vertical axis cannot show because it is logarithmic."""
    return np.where(values > 0, values, np.nan) if axes.get_yscale() == "log" else values


def _draw_note(axes: Axes, text: str, parse_math: bool, *, inside: bool) -> None:
    """Write a note under a panel, or ``inside`` it, since a user's own figure may have no room below."""
    if inside:
        note = axes.text(0.02, 0.98, text, transform=axes.transAxes, in_layout=False)
    else:
        # Anchor it to the left edge of the panel, and to the bottom of the time axis's label.
        anchor = ("axes fraction", axes.xaxis.label)
        note = axes.annotate(text, (0, 0), (0, -4), xycoords=anchor, textcoords="offset points")
    note.set(verticalalignment="top", fontsize="small", parse_math=parse_math)


def _legend_title(curves: Sequence[RegretCurve], release: str | None) -> str:
    fewest = min(curve.n_runs for curve in curves)
    most = max(curve.n_runs for curve in curves)
    if most == 1:
        title = "One run of each agent"
    else:
        n_runs = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
        title = f"Mean of {n_runs} runs, with 95% confidence bands"
    return f"{title} (ucrlopt {release})" if release else title


def _title(model: str, constant: float | None, parse_math: bool) -> str:
    name = _display_name(model, parse_math)
    return name if constant is None else f"{name}, C = {constant:.3g}"


def _note_lines(notes: Mapping[str, str], parse_math: bool) -> list[str]:
    """Return the agents' notes as lines that are no wider than a panel."""
    lines = []
    for agent, note in notes.items():
        name = _display_name(agent, parse_math)
        line = f"{name}: {note}"
        lines += [line] if len(line) <= _MAX_NOTE_LENGTH else [f"{name}:", f"  {note}"]
    return lines


def _display_name(name: str, parse_math: bool) -> str:
    """Return a user's name as it is drawn. Plain text is shortened, and mathematics is validated."""
    if parse_math:
        check_math(name)
        return name
    name = "".join(character if character.isprintable() else " " for character in name)
    if len(name) <= _MAX_LABEL_LENGTH:
        return name
    half = _MAX_LABEL_LENGTH // 2
    return f"{name[: half - 1]}…{name[-half:]}"
