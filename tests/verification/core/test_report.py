import shutil
import subprocess

import pytest

import verification as vf


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_any_text_compiles(tmp_path):
    text = "ε ≤ ½ & 100% of $x_1^{#} \\end{tabular} 中\n\n[a]"
    over = {"P_hat2": vf.Distribution(size=6), "word": [text], "mdp": vf.SmallMDP()}
    claim = vf.Claim(
        name=text, statement=text, function=lambda P_hat2, word, mdp: (P_hat2[0], 0.5), over=over
    )
    reports = [
        vf.Report(subject=text, verdict="proved", witness=text),
        vf.Report(subject=text, verdict="not refuted"),
        vf.check_claim(claim, evaluations=100),
        vf.best_constant("pinsker", evaluations=200),
    ]
    body = "\n\n".join(report.to_latex() for report in reports)
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, capture_output=True)


@pytest.mark.parametrize(
    "check",
    [
        lambda: vf.check_claim(lambda x: (x, 1), over={"x": (0, 1)}, assume=lambda x: x > 2, evaluations=100),
        lambda: vf.check_tail("weissman", assume=lambda n: n < 0, evaluations=10),
        lambda: vf.check_coverage("ucrl2", [0.5, 0.5], horizon=5, runs=3),
    ],
    ids=["claim", "tail", "coverage"],
)
def test_an_inconclusive_report_of_any_kind_gives_its_reason_and_caveats(check):
    report = check()
    assert report.verdict == "inconclusive" and report.reason in " ".join(repr(report).split())
    assert {"verdict", "reason", "caveats"} <= report.to_dict().keys()
    assert isinstance(report.caveats, tuple)
