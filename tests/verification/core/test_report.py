import math
import shutil
import subprocess

import numpy as np
import pytest

import ucrlopt as uo
import verification as vf

UNIT = {"x": (0, 1)}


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


def test_a_long_row_is_wrapped_under_its_text_and_loses_no_word():
    reason = " ".join(["time-uniform", "1e-09", "x" * 30] * 9)
    _, first, *rest = repr(vf.Report(subject="s", verdict="inconclusive", reason=reason)).splitlines()
    margin = first.index("time-uniform")
    assert rest and all(len(line) <= 100 for line in [first, *rest])
    assert all(line[:margin].isspace() for line in rest)
    assert " ".join(line[margin:] for line in [first, *rest]) == reason


@pytest.mark.parametrize(
    "check",
    [
        lambda: vf.check_claim(lambda x: (x, 0.5), over=UNIT),
        lambda: vf.check_tail("l1-free-of-m", over={"P": [0.2] * 5, "n": 10, "delta": 0.05}),
        lambda: vf.prove(lambda x: (x, 0.5), over=UNIT),
        lambda: vf.check_interval("ucrl3-beta-printed", 0.5, horizon=20),
        lambda: vf.check_coverage(vf.ucrl3_printed, [0.5, 0.5], horizon=20),
        lambda: vf.check_set(lambda center, radius: uo.L1Ball(center, -radius)),
    ],
    ids=["claim", "tail", "proof", "interval", "coverage", "set"],
)
def test_a_refutation_prints_its_counterexample_within_100_columns(check):
    lines = repr(check()).splitlines()
    assert any(line.startswith("  counterexample  ") for line in lines)
    assert max(map(len, lines)) <= 100


def test_a_count_of_one_has_a_singular_noun():
    assert "on 1 box," in repr(vf.prove(lambda x: (x, 2), over=UNIT, slack=1e-9))
    assert "(0 of 1 run)" in repr(vf.check_coverage("ucrl2", [0.5, 0.5], horizon=5, runs=1))


def test_a_negative_ratio_is_not_said_to_rise():
    report = vf.check_claim(lambda x: (math.log(x / 2 + 0.1), 1), over=UNIT, evaluations=100)
    assert report.ratio < 0 and "greatest ratio" not in repr(report)


def test_an_unconfirmed_failure_is_not_put_down_to_rounding():
    report = vf.check_claim(lambda x: (float(np.float32(x)), 0.5), over=UNIT, evaluations=100)
    assert report.verdict == "inconclusive" and "rounding" not in repr(report)


def test_the_settings_of_a_tail_constant_are_counted_at_the_checked_constant():
    over = {"p": 0.5, "n": 100, "delta": 0.05}
    best = vf.best_constant(lambda p_hat, p, c: (p_hat - p, c), over=over, evaluations=20)
    assert f"satisfied the bound (with the constant {best.checked})" in repr(best)
