import io
import shutil
import subprocess
from contextlib import redirect_stdout

import pandas as pd
import pytest
from scipy import stats

import ucrlopt as uo
from tests.experiments.support import Left

TWO_RUNS = {"horizon": 2000, "runs": 2}


def test_summary_and_columns_agree_with_pandas_and_scipy():
    study = uo.compare(["riverswim:4", "riverswim:5"], ["ucrl2", "psrl"], horizon=2000, runs=5)
    runs, curves = pd.DataFrame(study.columns()), pd.DataFrame(study.columns(curves=True))
    assert curves[curves.time == 2000].gap_regret.tolist() == runs.gap_regret.tolist()
    groups = runs.groupby(["model", "agent"], sort=False).regret
    for row, (pair, sample) in zip(pd.DataFrame(study.summary()).itertuples(), groups, strict=True):
        assert (row.model, row.agent) == pair
        ends = row.regret - row.regret_margin, row.regret + row.regret_margin
        assert ends == pytest.approx(tuple(stats.ttest_1samp(sample, 0).confidence_interval()))
    with pytest.raises(uo.InputError, match="which model"):
        study.runs("psrl")


def test_names_stay_text_in_tables():
    study = uo.compare({"=1+1": "riverswim:4"}, {r"[a]_$&\x": "tucrl:shrink=0.5"}, horizon=100, runs=1)
    assert study.to_csv().splitlines()[1].startswith("'=1+1,")
    assert r"& {[}a{]}\_\$\&\textbackslash{}x & 1 &" in study.to_latex()
    assert all("shrink=0.5 narrows" in text for text in (study.to_csv(), study.to_latex(), repr(study)))


def test_a_grid_has_each_models_least_mean_in_bold_and_maths_on_request():
    study = uo.compare(
        ["riverswim:4", "riverswim:5"], {r"$\pi_0$": Left(), "u_3": "ucrl3"}, horizon=2e4, runs=2
    )
    left, learner = study.to_latex(layout="grid", gap=True, math=True).splitlines()[5:7]
    assert left.startswith(r"$\pi_0$ &") and learner.startswith(r"u\_3 &")
    assert (left.count("textbf"), learner.count("textbf")) == (0, 2)
    assert r"\$\textbackslash{}pi\_0\$" in study.to_latex(layout="grid")
    with pytest.raises(uo.InputError, match="unknown layout"):
        study.to_latex(layout="gird")


def test_a_study_prints_under_cp1252():
    study = uo.compare("riverswim:4", {"ε-greedy": "ucrl2"}, **TWO_RUNS, progress=True)
    with redirect_stdout(io.TextIOWrapper(written := io.BytesIO(), "cp1252", write_through=True)):
        print(study)
        assert b"-greedy" in written.getvalue()


@pytest.mark.parametrize("options", [{}, {"layout": "grid"}], ids=["rows", "grid"])
def test_any_name_compiles_in_latex(tmp_path, options):
    names = {"ε-greedy": "ucrl2", "[Å] p̂ ≤ √δ 中": "tucrl:shrink=0.5"}
    table = uo.compare("riverswim:4", names, **TWO_RUNS).to_latex(**options)
    assert r"$\varepsilon$-greedy" in table and table.partition("\n")[2].isascii()
    if shutil.which("pdflatex"):
        page = r"\documentclass{article}\usepackage{booktabs}\begin{document}" f"\n{table}" r"\end{document}"
        (tmp_path / "page.tex").write_text(page, "utf-8")
        subprocess.run(
            ["pdflatex", "-halt-on-error", "page.tex"], cwd=tmp_path, check=True, capture_output=True
        )
