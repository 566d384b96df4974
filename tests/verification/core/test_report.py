import shutil
import subprocess

import pytest

import verification as vf
from verification.core.latex import latex_value
from verification.core.resolver import kind_of


@pytest.mark.parametrize(
    ("value", "latex"),
    [
        (0.1, r"\frac{1}{10}"),
        (-1 / 3, r"-\frac{1}{3}"),
        (0.8999, r"\frac{8999}{10000}"),
        (1000.0, "1000"),
        (2e-9, r"2 \times 10^{-9}"),
        (2**0.5, "1.4142135623730951"),
        ([0.5, float("inf")], r"\left(\frac{1}{2},\ \infty\right)"),
    ],
)
def test_numbers_lose_no_digit(value, latex):
    assert latex_value(value) == latex


def test_a_counterexample_is_given_in_fractions():
    report = vf.check_claim(lambda gamma: (gamma * (1 - gamma), 0.245), over={"gamma": (0, 1)})
    assert r"$\gamma = \frac{1}{2}$" in report.to_latex()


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
    ("function", "kind"),
    [
        (lambda P, Q, f: 0, "claim"),
        (lambda P_hat, P, n, delta: 0, "tail"),
        (vf.claim(lambda P_hat, n: 0, over={"P_hat": vf.Distribution(), "n": [1]}), "claim"),
        (lambda counts, delta: 0, "rule"),
        (lambda mean, variance, n, delta: 0, "reward-rule"),
        (lambda rewards, delta: 0, "reward-rule"),
        (lambda successes, n: 0, "interval"),
        (lambda center, delta: 0, "set"),
        (lambda a, b: 0, None),
        (3, None),
    ],
)
def test_a_functions_kind_is_read_from_its_parameters(function, kind):
    assert kind_of(function) == kind
