import math

import numpy as np
import pytest

import ucrlopt as uo
import verification as vf
from verification.core.wrapping import wrapped_repr

UNIT = {"x": (0, 1)}


def test_a_long_row_is_wrapped_under_its_text_and_loses_no_word():
    reason = " ".join(["time-uniform", "1e-09", "x" * 30] * 9)
    _, first, *rest = wrapped_repr(vf.Report(subject="s", verdict="inconclusive", reason=reason)).splitlines()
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
    assert "on 1 box\n" in repr(vf.prove(lambda x: (x, 2), over=UNIT))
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
