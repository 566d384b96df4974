from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import ucrlopt as uo
from ucrlopt.plots.regret import RegretCurve, RegretPanel, plot_regret

ERGODIC = "garnet:3,2,3,0"


@pytest.fixture(scope="module")
def study():
    return uo.compare([ERGODIC, "riverswim:4"], ["ucrl2", "psrl"], horizon=2000, runs=4)


@pytest.mark.parametrize("gap", [False, True])
def test_curves_are_means_and_bands_are_students_intervals(study, gap):
    axes = study.plot(gap=gap).axes[1]
    finals = [run.gap_regret if gap else run.regret for run in study.runs("psrl", model="riverswim:4")]
    assert axes.lines[1].get_xydata()[-1] == pytest.approx([2000, np.mean(finals)])
    outline = axes.collections[1].get_paths()[0].vertices
    edges = np.unique(outline[outline[:, 0] == 2000, 1])
    assert edges == pytest.approx(stats.ttest_1samp(finals, 0).confidence_interval())


def draw_logarithmic(mean, margin):
    curve = RegretCurve(np.array([1, 10, 100, 1000]), np.array(mean, float), np.array(margin, float), 2)
    panels = {"model": RegretPanel({"agent": curve}, {})}
    options = {"lower_bounds": {}, "ax": None, "parse_math": False, "release": None}
    return plot_regret(panels, quantity="regret", scale="log", **options)


def test_a_band_that_reaches_zero_is_cut_and_marked_on_a_logarithmic_axis():
    figure = draw_logarithmic(mean=[1, 10, 100, 200], margin=[0.5, 5, 300, 100])
    arrows, band = figure.axes[0].collections
    outline = band.get_paths()[0].vertices
    assert np.unique(outline[outline[:, 0] == 10, 1]).tolist() == [5, 15]
    assert np.unique(outline[outline[:, 0] == 100, 1]).tolist() == [20, 400]
    assert arrows.get_offsets().tolist() == [[100, 20]]
    assert figure.axes[0].get_ylim()[1] >= 400
    assert "extends lower" in figure.legends[0].get_title().get_text()


def test_the_legend_explains_only_what_a_logarithmic_axis_hides():
    (legend,) = draw_logarithmic(mean=[1, 10, 100, 200], margin=[0.5, 5, 30, 100]).legends
    assert legend.get_title().get_text() == "Mean of 2 runs, with 95% confidence bands"
    (legend,) = draw_logarithmic(mean=[1, 10, -5, 200], margin=[0.5, 5, 30, 100]).legends
    assert "not drawn" in legend.get_title().get_text()


def test_the_lower_bound_is_drawn_on_ergodic_models_alone(study):
    ergodic, river = study.plot(scale="log-time", lower_bound=True).axes
    assert (ergodic.get_xscale(), ergodic.get_yscale(), len(river.lines)) == ("log", "linear", 2)
    expected = uo.burnetas_katehakis(uo.load(ERGODIC)) * np.log(2000)
    assert ergodic.lines[2].get_ydata()[-1] == pytest.approx(expected)


def test_a_dozen_agents_differ_without_colour():
    lines = (
        uo.compare("riverswim:4", dict.fromkeys(range(12), "ucrl2"), horizon=9, runs=1).plot().axes[0].lines
    )
    assert len({line.get_marker() for line in lines}) == 12


@pytest.mark.parametrize("scale", ["linear", "log", "log-time"])
@pytest.mark.slow
def test_any_names_and_the_shortest_study_can_be_drawn(tmp_path, scale):
    names = [r"$\bad{$", "_hidden", "<a>&"]
    study = uo.compare({"$^$\x01": "riverswim:4"}, dict.fromkeys(names, "ucrl2"), horizon=1, runs=1)
    figure = study.plot(tmp_path / "a.svg", scale=scale)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == names
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    assert figure._repr_png_().startswith(b"\x89PNG")
