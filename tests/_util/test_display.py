"""The text and the HTML of every result, and the rounding of displayed bounds."""

import math
import pickle
import re
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ucrlopt as uo
import verification as vf
from ucrlopt._util.display import format_interval, format_lower, format_upper

LABEL = "<b>$x$&\x1b[2J\n"
SHOWN_LABEL = r"<b>$x$&\x1b[2J\n"


def model():
    return uo.MDP([[[0.5, 0.5]], [[0.25, 0.75]]], [[0], [1]], states=[LABEL, "b"], actions=["go"])


def log():
    states = ["<b>$x$&", "b"] * 50  # A log rejects control characters.
    return uo.TransitionLog(states, ["go"] * 100, [0, 1] * 50, states[::-1], states="seen", actions="seen")


RESULTS = {
    "plan": lambda: uo.evi(model()),
    "discounted": lambda: uo.discounted(model(), 0.9),
    "finite horizon": lambda: uo.finite_horizon(model(), 3),
    "solution": lambda: uo.solve(model()),
    "run": lambda: uo.compare(model(), {LABEL: "ucrl2"}, horizon=10, runs=1).runs(LABEL)[0],
    "study": lambda: uo.compare(model(), {LABEL: "ucrl2"}, horizon=10, runs=1),
    "interval": lambda: pickle.loads(pickle.dumps(uo.gain_interval(log(), reward_range=(0, 1)))),
    "safe policy": lambda: uo.safe_policy(log(), [0, 0], reward_range=(0, 1)),
    "report": lambda: vf.Report(subject=LABEL, verdict="refuted", witness=LABEL, caveats=(LABEL,)),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_labels_stay_text(kind):
    result = RESULTS[kind]()
    page = ElementTree.fromstring(result._repr_html_())  # This fails on an unescaped label.
    in_code = "".join(code.text or "" for code in page.iter("code"))
    for text in (in_code, str(result)):
        assert ("<b>$x$&" if kind in ("interval", "safe policy") else SHOWN_LABEL) in text
        assert "\x1b" not in text
    assert "".join(page.itertext()).count("$") == in_code.count("$")


@pytest.mark.parametrize("function", [uo.solve, uo.evi, lambda mdp: uo.discounted(mdp, 0.9)])
def test_a_large_model_shows_a_few_states(function):
    result = function("garnet:300,2,3,0")
    assert "first 10 of 300 states" in str(result) and len(str(result).splitlines()) < 20
    assert result._repr_html_().count("<tr>") < 20


def test_printed_values_contain_the_bounds():
    values = uo.discounted("riverswim:6", 0.9, tol=1e-12)
    shown = np.array([line.split()[2:] for line in str(values).splitlines()[-6:]], float)
    assert (shown[:, 0] <= values.bounds[:, 0]).all() and (values.bounds[:, 1] <= shown[:, 1]).all()
    assert shown == pytest.approx(values.bounds, rel=1e-6)


def test_an_episodic_task_is_valued_from_the_users_start():
    values = uo.discounted(uo.load("gym:FrozenLake-v1", start=14), 0.9)
    assert format_interval(*values.bounds[14]) in str(values)
    assert values.extreme_model().start[14] == 1


def test_a_finite_horizon_shows_its_first_step_and_a_given_policy_its_probabilities():
    assert re.search(r"first action.*\n0 +right", str(uo.finite_horizon("riverswim:6", 20)))
    given_policy = uo.finite_horizon("riverswim:2", 2, policy=[[0.25, 0.75], [1, 0]])
    assert re.search(r"\n0 +right \(0.75\), left \(0.25\).*\n1 +left ", str(given_policy))


def test_the_horizon_0_shows_the_terminal_values_and_no_action():
    values = uo.finite_horizon("riverswim:2", 0, terminal=[3, 4])
    assert "between 3 and 3" in repr(values) and "action" not in values._repr_html_()


def test_the_caveat_of_an_unconverged_plan_contains_its_bounds():
    with pytest.warns(uo.ConvergenceWarning):
        plan = uo.evi("riverswim:3", max_sweeps=1)
    low, high = map(float, re.search(r"between (\S+) and (\S+)", plan.caveats[-1]).groups())
    assert low <= plan.gain_bounds[0] and plan.gain_bounds[1] <= high


def test_an_interval_shows_the_reward_range_as_it_was_given():
    assert "-0.1 to 1000000.5" in str(uo.gain_interval(log(), reward_range=(-0.1, 1000000.5)))


def test_a_users_plan_shows_what_it_lacks():
    plan = uo.Plan((0, math.inf), [1, 0], np.zeros(2), 1, False, False, caveats=("a guess",))
    for text in (str(plan), plan._repr_html_()):
        assert all(part in text for part in ("not certified, not converged", "between 0 and inf", "a guess"))


@given(st.floats(allow_nan=False, allow_infinity=False), st.integers(1, 17))
def test_bounds_are_rounded_outwards_by_less_than_one_digit(number, digits):
    low, high = Fraction(format_lower(number, digits)), Fraction(format_upper(number, digits))
    assert low <= Fraction(number) <= high
    assert high - low <= abs(Fraction(number)) / 10 ** (digits - 1)


def test_an_interval_has_the_digits_that_show_its_width():
    assert format_interval(-0.0, 2 / 3) == "between 0 and 0.666667"
    assert format_interval(1e-7 / 3, 1) == "between 3.33333e-08 and 1"
    assert format_interval(1e6 + 0.25, 1e6 + 0.5) == "between 1000000.25 and 1000000.5"
