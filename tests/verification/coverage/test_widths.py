import numpy as np
import pytest

import ucrlopt as uo
import verification as vf
from tests.verification.coverage.example_rules import hoeffding_last, hoeffding_sequence


def test_widths_of_both_kinds_of_rule_are_twice_hoeffdings_radius():
    comparison = vf.compare_reward_widths(
        [hoeffding_sequence, hoeffding_last, "fixed-n-hoeffding"], 0.5, runs=3
    )
    large = comparison.n >= 100
    for widths in comparison.widths.values():
        assert widths[large] == pytest.approx(np.sqrt(2 * np.log(40) / comparison.n[large]))
    assert list(comparison.caveats) == ["fixed-n-hoeffding"]


def test_the_width_of_an_l1_ball_inside_the_simplex_is_its_radius():
    def rule(counts, delta):
        return uo.L1Ball(counts / counts.sum(), 1 / np.sqrt(counts.sum()))

    comparison = vf.compare_widths([rule, "ucrl2"], [0.5, 0.3, 0.2])
    large = comparison.n >= 100
    assert (comparison.n[0], comparison.n[-1]) == (1, 10_000)
    assert comparison.widths["rule"][large] == pytest.approx(comparison.n[large] ** -0.5)
    assert comparison.widths["ucrl2"][0] == pytest.approx(1)
    assert repr(comparison).splitlines()[2].split()[-1] == "0.01"


def test_the_width_is_along_the_given_objective():
    def rule(counts, delta):
        return uo.Box([0.45, 0, 0], [0.55, 1, 1])

    assert vf.compare_widths({"box": rule}, [0.5, 0.3, 0.2], u=[7, 2, 2]).widths["box"] == pytest.approx(0.1)


def test_rules_of_one_name_are_all_kept():
    assert list(vf.compare_widths(["ucrl2", "ucrl2"], 0.5, horizon=1).widths) == ["ucrl2", "ucrl2 (2)"]


@pytest.mark.parametrize(
    ("rules", "u", "cause"),
    [([], None, "at least one rule"), (["ucrl2"], [1, 1], "constant"), (["ucrl2"], [1], "shape")],
)
def test_bad_input_names_its_cause(rules, u, cause):
    with pytest.raises(ValueError, match=cause):
        vf.compare_widths(rules, [0.5, 0.5], u=u)


def test_latex_marks_the_narrowest_rule_that_has_no_caveat():
    def ball(radius):
        return lambda counts, delta: uo.L1Ball([0.5, 0.5], radius)

    rules = {"a_b": ball(0.4), "c&d": ball(0.3), "e": uo.Rule(ball(0.2), caveat="50% wrong")}
    latex = vf.compare_widths(rules, 0.5, horizon=1).to_latex()
    assert r"a\_b & $0.4$" in latex
    assert r"c\&d & {\boldmath$0.3$}" in latex
    assert r"e (no guarantee) & $0.2$" in latex
    assert r"e: 50\% wrong" in latex
