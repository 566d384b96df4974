"""Sets of distributions on three states, drawn on the triangle of all such distributions.

A distribution q is drawn at the point ``q @ _CORNERS``. A set's outline is found from its ``maximize`` alone,
so any `ConvexSet` can be drawn: the point of the set that lies furthest in a direction d of the page is the
maximiser of the objective ``_CORNERS @ d``.
"""

from collections.abc import Iterable
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats
from .._util.errors import InputError, OracleError
from ..sets.base import ConvexSet
from ..sets.maximum import check_vector, normalise_objective

if TYPE_CHECKING:  # matplotlib is slow to import, so it is loaded only when something is drawn.
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.typing import LineStyleType

_CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
"""(3, 2) positions of the three states on the page. The triangle's sides have length 1."""
_RESOLUTION = 1e-4
"""How far an outline may lie inside its set, as a share of the triangle's side."""
_MAX_SPLITS = 10
"""How many times in a row an edge of an outline may be split."""
_MIN_VISIBLE_SIZE = 0.01
"""An outline that is smaller than this is marked with a dot."""
_DASHES: tuple["LineStyleType", ...] = ("-", "--", "-.", ":")
_MARKERS = "osD^v"


def plot_sets(
    sets: ConvexSet | Iterable[ConvexSet],
    u: ArrayLike | None = None,
    *,
    labels: Iterable[str] | None = None,
    ax: "Axes | None" = None,
    math: bool = False,
) -> "Figure":
    """Draw sets of distributions on three states, on the triangle of all such distributions.

    Args:
        sets: One set or several, each of size 3. A set's ``center``, if it has one, is marked with a +.
        u: (3,) objective. An arrow shows which way q·u grows, and each set's maximiser is marked.
        labels: The legend's text for each set. The default is the name of its class.
        ax: The matplotlib ``Axes`` on which to draw. By default a new figure is made.
        math: Typeset the parts of labels that are between dollar signs as mathematics.

    Returns:
        The matplotlib figure.

    Examples:
        >>> import ucrlopt as uo
        >>> center = [0.5, 0.3, 0.2]
        >>> figure = uo.plot_sets([uo.L1Ball(center, 0.3), uo.KLBall(center, 0.05)], u=[0, 1, 2])
        >>> [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
        ['L1Ball', 'KLBall']
    """
    from matplotlib.axes import Axes

    from .._util.figure import COLOURS, NotebookFigure, add_legend, check_math

    all_sets = list(sets) if isinstance(sets, Iterable) else [sets]
    if not all_sets or not all(isinstance(item, ConvexSet) and item.size == 3 for item in all_sets):
        raise InputError(f"plot_sets draws one or more ConvexSets on exactly 3 states, not {sets!r}")
    names = _check_labels(labels, all_sets)
    if math:
        for name in names:
            check_math(name)
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be a matplotlib Axes, not {ax!r}")
    objective = np.zeros(3)
    if u is not None:
        # Shift and scale u onto [−1, 0], so that computing the arrow cannot overflow.
        normalise_objective(check_vector(u, 3, "u"), sign=1.0, out=objective)

    # Call every maximiser before drawing, so that a failure leaves the user's axes as they were.
    outlines = [_outline(convex_set) for convex_set in all_sets]
    maximisers = [
        None if u is None else _maximiser_position(convex_set, objective) for convex_set in all_sets
    ]

    axes = NotebookFigure(figsize=(5.5, 5), layout="constrained").subplots() if ax is None else ax
    _draw_triangle(axes)
    if objective.any():
        _draw_arrow(axes, objective)
    handles = []
    styles = zip(cycle(COLOURS), cycle(_DASHES), cycle(_MARKERS))
    for convex_set, outline, maximiser in zip(all_sets, outlines, maximisers, strict=True):
        handles.append(_draw_set(axes, convex_set, outline, maximiser, *next(styles)))
    add_legend(axes, handles, names, parse_math=math, loc="upper left", handlelength=3)
    return axes.figure.figure  # The user's axes may be in a subfigure, whose figure is the whole one.


def _check_labels(labels: Iterable[str] | None, sets: list[ConvexSet]) -> list[str]:
    if labels is None:
        return [type(convex_set).__name__ for convex_set in sets]
    names = [labels] if isinstance(labels, str) else [str(label) for label in labels]
    if len(names) != len(sets):
        raise InputError(f"labels must have one entry for each set, {len(sets)} in all, not {len(names)}")
    return names


def _outline(convex_set: ConvexSet) -> Floats:
    """Return the (n, 2) vertices of a closed polygon that lies just inside the set, anticlockwise.

    It starts from the set's furthest points in three directions, and then refines each edge.
    """
    # Maximisers tie in a direction perpendicular to a side of the triangle. The offset avoids those.
    angles = 0.1 + np.arange(3) * 2 * np.pi / 3
    vertices = [_furthest_point(convex_set, np.array([np.cos(angle), np.sin(angle)])) for angle in angles]
    points = []
    for start, end in zip(vertices, [*vertices[1:], vertices[0]], strict=True):
        points += _refine_edge(convex_set, start, end, _MAX_SPLITS)
    return np.array([*points, vertices[0]])


def _refine_edge(convex_set: ConvexSet, start: Floats, end: Floats, splits_left: int) -> list[Floats]:
    """Return points on the set's boundary from ``start`` up to ``end``, without ``end``.

    If the set reaches beyond the edge, the edge is split at the furthest point, and each half is refined.
    """
    outward = np.array([end[1] - start[1], start[0] - end[0]])
    length = np.hypot(*outward)
    if splits_left == 0 or length <= _RESOLUTION:
        return [start]
    try:
        middle = _furthest_point(convex_set, outward / length)
    except OracleError:
        return [start]  # A direction that the solver cannot answer only leaves this edge straight.
    if (middle - start) @ outward <= _RESOLUTION * length:
        return [start]
    first_half = _refine_edge(convex_set, start, middle, splits_left - 1)
    return first_half + _refine_edge(convex_set, middle, end, splits_left - 1)


def _furthest_point(convex_set: ConvexSet, direction: Floats) -> Floats:
    return _maximiser_position(convex_set, _CORNERS @ direction)


def _maximiser_position(convex_set: ConvexSet, objective: Floats) -> Floats:
    return np.asarray(convex_set.maximize(objective).argmax) @ _CORNERS


def _draw_triangle(axes: "Axes") -> None:
    axes.fill(*_CORNERS.T, fill=False, color="0.4", linewidth=1)
    label_offsets = [(0, -12), (0, -12), (0, 10)]  # Below the two lower corners, and above the top one.
    for state, (corner, offset) in enumerate(zip(_CORNERS, label_offsets, strict=True)):
        axes.annotate(f"state {state}", corner, offset, textcoords="offset points", ha="center", va="center")
    axes.set(xlim=(-0.08, 1.08), ylim=(-0.07, 0.95), aspect="equal")
    axes.set_axis_off()


def _draw_arrow(axes: "Axes", objective: Floats) -> None:
    """Draw the direction in which the objective grows, in the empty space to the right of the triangle."""
    gradient = (objective - objective.mean()) @ _CORNERS
    half_arrow = 0.08 * gradient / np.hypot(*gradient)
    midpoint = np.array([0.9, 0.72])
    style = {"arrowstyle": "->", "color": "black"}
    axes.annotate(
        "u", midpoint + half_arrow, midpoint - half_arrow, arrowprops=style, ha="center", va="center"
    )


def _draw_set(
    axes: "Axes",
    convex_set: ConvexSet,
    outline: Floats,
    maximiser: Floats | None,
    colour: str,
    dashes: "LineStyleType",
    marker: str,
) -> "Line2D":
    """Draw one set with its center and its maximiser, and return its entry for the legend."""
    from matplotlib.lines import Line2D

    axes.fill(*outline.T, color=colour, alpha=0.12, linewidth=0)
    is_tiny = np.ptp(outline, axis=0).max() < _MIN_VISIBLE_SIZE
    axes.plot(*outline.T, color=colour, linestyle=dashes, marker="." if is_tiny else "")
    center = np.asarray(getattr(convex_set, "center", ()))  # Not every set has one.
    if center.shape == (3,):
        axes.plot(*(center @ _CORNERS), "k+")
    if maximiser is None:
        marker = ""
    else:
        axes.plot(*maximiser, color=colour, marker=marker, markersize=8, markeredgecolor="white", zorder=3)
    return Line2D(
        [], [], color=colour, linestyle=dashes, marker=marker, markersize=8, markeredgecolor="white"
    )
