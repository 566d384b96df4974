"""Sets of distributions on three states, drawn on their triangle."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats
from .._util.errors import InputError, OracleError
from ..sets.base import ConvexSet
from ..sets.maximum import check_vector, normalise_objective

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
_RESOLUTION = 1e-4
"""How far an outline may lie inside its set, on a triangle of side 1."""
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^v"


def plot_sets(
    sets: ConvexSet | Iterable[ConvexSet],
    u: ArrayLike | None = None,
    *,
    labels: Iterable[str] | None = None,
    ax: "Axes | None" = None,
    math: bool = False,
) -> "Figure":
    """Draw sets on the simplex of three states. Their outlines come from ``maximize`` alone.

    Args:
        sets: One set or several, each of size 3. A set's ``center``, if it has one, is marked +.
        u: An objective. An arrow shows where q·u grows, and each set's maximiser is marked.
        labels: The legend's text for each set. The default is its class.
        ax: Where to draw, instead of on a new figure.
        math: Set what labels hold between dollar signs as mathematics.
    """
    from matplotlib.lines import Line2D

    from .figure import COLOURS, NotebookFigure

    members: list[Any] = list(sets) if isinstance(sets, Iterable) else [sets]
    if not members or not all(isinstance(one, ConvexSet) and one.size == 3 for one in members):
        raise InputError(f"plot_sets draws one or more ConvexSets on exactly 3 states, not {sets!r}")
    names = [type(one).__name__ for one in members] if labels is None else labels
    names = [names] if isinstance(names, str) else [str(name) for name in names]
    if len(names) != len(members):
        raise InputError(f"labels must have one entry for each of the {len(members)} sets, not {len(names)}")
    objective = np.zeros(3)
    if u is not None:
        normalise_objective(check_vector(u, 3, "u"), 1.0, objective)
    # Solve before drawing, so that a failure leaves the caller's axes as they were.
    outlines = [_outline(one) for one in members]
    maximisers = [None if u is None else one.maximize(objective).argmax @ _CORNERS for one in members]

    axes = NotebookFigure(figsize=(5.5, 5), layout="constrained").subplots() if ax is None else ax
    _draw_triangle(axes, objective)
    handles = []
    styles = zip(cycle(COLOURS), cycle(_DASHES), cycle(_MARKERS))
    for one, outline, best in zip(members, outlines, maximisers, strict=True):
        colour, dashes, marker = next(styles)
        axes.fill(*outline.T, color=colour, alpha=0.12, lw=0)
        speck = np.ptp(outline, axis=0).max() < 0.01
        axes.plot(*outline.T, color=colour, ls=dashes, marker="." if speck else "")
        if (center := np.asarray(getattr(one, "center", ()))).shape == (3,):
            axes.plot(*center @ _CORNERS, "k+")
        style: dict[str, Any] = {"color": colour, "marker": "" if best is None else marker, "mec": "white"}
        if best is not None:
            axes.plot(*best, ms=8, zorder=3, **style)
        handles.append(Line2D([], [], ls=dashes, ms=8, **style))
    # The names are set afterwards, because a legend drops any that start with an underscore.
    legend = axes.legend(handles, ["set"] * len(names), loc="upper left", frameon=False, handlelength=3)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=math)
    return axes.figure.figure


def _draw_triangle(axes: "Axes", u: Floats) -> None:
    axes.fill(*_CORNERS.T, fill=False, color="0.4", lw=1)
    for state, (corner, lift) in enumerate(zip(_CORNERS, (-12, -12, 10), strict=True)):
        axes.annotate(
            f"state {state}", corner, (0, lift), textcoords="offset points", ha="center", va="center"
        )
    if u.any():
        ascent = (u - u.mean()) @ _CORNERS
        step, middle = 0.08 * ascent / np.hypot(*ascent), np.array([0.9, 0.72])
        arrow = {"arrowstyle": "->", "color": "black"}
        axes.annotate("u", middle + step, middle - step, arrowprops=arrow, ha="center", va="center")
    axes.set(xlim=(-0.08, 1.08), ylim=(-0.07, 0.95), aspect="equal")
    axes.set_axis_off()


def _outline(convex_set: ConvexSet) -> Floats:
    """A closed polygon: each edge is split at the set's furthest point beyond it, until there is none."""

    def furthest(direction: Floats) -> Floats:
        return np.asarray(convex_set.maximize(_CORNERS @ direction).argmax) @ _CORNERS

    def between(start: Floats, end: Floats, depth: int) -> list[Floats]:
        outward = np.array([end[1] - start[1], start[0] - end[0]])
        if depth > 0 and (length := np.hypot(*outward)) > _RESOLUTION:
            with suppress(OracleError):  # One unanswered direction only leaves this edge straight.
                middle = furthest(outward / length)
                if (middle - start) @ outward > _RESOLUTION * length:
                    return [*between(start, middle, depth - 1), *between(middle, end, depth - 1)]
        return [start]

    angles = 0.1 + np.arange(3) * 2 * np.pi / 3  # Square to no side of the triangle, where maximisers tie.
    first = [furthest(np.array([np.cos(angle), np.sin(angle)])) for angle in angles]
    points = [point for k in range(3) for point in between(first[k], first[(k + 1) % 3], 10)]
    return np.array([*points, first[0]])
