import io

import pytest
from matplotlib.figure import Figure

import ucrlopt as uo
import verification as vf


@pytest.mark.slow
def test_plots_show_their_reports_figures_and_keep_names_as_text():
    name = r"$\broken{$"
    rule = uo.Rule(lambda counts, delta: uo.L1Ball(counts / counts.sum(), 0.9), name=name)
    simulated = vf.check_coverage(rule, 0.5, horizon=20, runs=50)
    exact, widths = vf.check_interval("laplace", horizon=30), vf.compare_widths([rule], 0.5, horizon=100)
    for report, last in (
        (simulated, simulated.miss),
        (exact, exact.misses[-1]),
        (widths, widths.widths[name][-1]),
    ):
        figure = report.plot()
        figure.savefig(io.BytesIO(), format="png")
        assert figure.axes[0].lines[0].get_ydata()[-1] == last


def test_plots_draw_on_the_axes_that_they_are_given():
    figure = Figure()
    panels = figure.subplots(1, 5)
    assert vf.check_coverage("ucrl2", 0.5, horizon=5).plot(ax=panels[0]) is figure
    vf.check_coverage("ucrl2", 0.5, n=5).plot(ax=panels[1])
    vf.check_interval("laplace", horizon=5).plot(ax=panels[2])
    vf.compare_widths(["ucrl2"], 0.5, horizon=5).plot(ax=panels[3:])
    assert len(figure.axes) == 5
    assert all(axes.lines for axes in panels)
