import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import ucrlopt as uo
from tests.sets.user_sets import Hellinger

P = np.array([0.4, 0.35, 0.25])
CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])


def outline(shape):
    return uo.plot_sets(shape).axes[0].lines[0].get_xydata()


def share_of_triangle(points):
    x, y = points.T
    return (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 / (np.sqrt(3) / 4)


@pytest.mark.parametrize(
    ("shape", "share"),
    [
        (uo.L1Ball(P, 2), 1),
        (uo.L1Ball(P, 0.4), 6 * 0.2**2),  # A hexagon of side ε/2.
        (uo.L1Ball(P, 0.4) & uo.Box([0.4, 0, 0], [1, 1, 1]), 3 * 0.2**2),
        (uo.ChiSquareBall(P, 0.2), 2 * np.pi * 0.2 * np.sqrt(P.prod())),  # An ellipse.
        (uo.L1Ball(P, 0), 0),
    ],
)
def test_an_outline_has_the_area_of_its_set(shape, share):
    assert share_of_triangle(outline(shape)) == pytest.approx(share, rel=1e-3, abs=1e-12)


def test_a_set_with_only_a_statement_is_drawn_on_its_boundary():
    points = outline(Hellinger(P, 0.02))
    q = np.linalg.solve(np.vstack([CORNERS.T, np.ones(3)]), np.vstack([points.T, np.ones(len(points))]))
    assert len(points) > 30
    assert np.sqrt(P) @ np.sqrt(q) == pytest.approx(0.98, abs=1e-6)


def test_a_flat_set_is_a_segment():
    points = outline(uo.ChiSquareBall([0.5, 0.5, 0], 0.04))
    assert (points.min(axis=0), points.max(axis=0)) == (pytest.approx([0.4, 0]), pytest.approx([0.6, 0]))


def test_the_maximiser_and_the_direction_of_u_are_marked():
    axes = uo.plot_sets([uo.L1Ball(P, 0.2)], [1, 0, 2]).axes[0]
    assert axes.lines[-1].get_xydata()[0] == pytest.approx([0.4, 0.25, 0.35] @ CORNERS)
    arrow = axes.texts[-1]
    heights = CORNERS @ np.subtract(arrow.xy, arrow.xyann)
    assert (heights - heights[1]) / (heights[0] - heights[1]) == pytest.approx([1, 0, 2])


def test_labels_stay_text_on_the_callers_axes():
    figure, labels = Figure(), ["$\\oops$", "_private"]
    axes = figure.subfigures(1, 2)[0].subplots()
    assert uo.plot_sets(uo.KLBall.batch([P, P], [0.1, 0.2]), [0, 0, 0], labels=labels, ax=axes) is figure
    figure.savefig(io.BytesIO())
    assert [text.get_text() for text in axes.get_legend().get_texts()] == labels


@pytest.mark.parametrize(
    ("sets", "options", "cause"),
    [
        ([uo.L1Ball([0.5, 0.5], 1)], {}, "exactly 3 states"),
        ([], {}, "one or more"),
        ("kl", {}, "ConvexSets"),
        (uo.L1Ball(P, 1), {"labels": ["a", "b"]}, "one entry for each"),
        (uo.L1Ball(P, 1), {"u": [0, 1]}, "length 3"),
        (uo.L1Ball(P, 1), {"u": [0, 1, np.nan]}, "finite"),
    ],
)
def test_bad_input_names_the_cause(sets, options, cause):
    with pytest.raises(uo.InputError, match=cause):
        uo.plot_sets(sets, **options)


def test_bad_mathematics_and_bad_axes_are_refused_before_drawing():
    ball = uo.L1Ball([0.3, 0.3, 0.4], 0.1)
    with pytest.raises(uo.InputError, match="as mathematics"):
        uo.plot_sets(ball, labels=r"$\unknown$", math=True)
    with pytest.raises(uo.InputError, match="ax must be"):
        uo.plot_sets(ball, ax=3)
