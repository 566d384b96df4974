"""``ucrlopt solve`` on models that are known exactly."""

import pytest

import ucrlopt as uo
from tests.cli.support import as_json, ucrlopt


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_solve_gives_the_published_figures():
    facts = as_json("solve ergodic-riverswim:6")
    expected = {"states": 6, "gain": 0.428622433799, "bias_span": 6.3103243, "diameter": 14.722338}
    assert {key: facts[key] for key in expected} == pytest.approx(expected, rel=1e-7)
    assert (facts["max_variance"], facts["root_total_variance"]) == pytest.approx((0.6322, 1.8253), abs=5e-5)
    assert facts["burnetas_katehakis"] is None
    shown = ucrlopt("solve ergodic-riverswim:6 --policy").stdout
    assert all(text in shown for text in ("0.428622433799", "14.722338", "34 D S", "right"))


def test_solve_describes_structure():
    facts = as_json("solve three-state:0")
    assert (facts["structure"], facts["diameter"]) == ("weakly communicating", None)
    assert (facts["communicating_states"], facts["transient_states"]) == ([0, 2], [1])
    assert set(facts["regret_bounds"]) == {"tucrl", "scal", "regal-c"}
    assert "infinite; 1 on the communicating part" in ucrlopt("solve three-state:0").stdout
    constant = uo.burnetas_katehakis(uo.load("garnet:3,2,3,0"))
    assert constant > 0 and f"{constant:.6g}" in ucrlopt("solve garnet:3,2,3,0").stdout


def test_a_diameter_that_cannot_be_confirmed_is_given_as_bounds(monkeypatch):
    monkeypatch.setattr("ucrlopt.exact.diameter.SLOW", 0)
    facts = as_json("solve riverswim:40,right=0.05,left=0.4")
    assert facts["gain"] == pytest.approx(0.005) and not {"diameter", "regret_bounds"} & facts.keys()
    low, high = facts["diameter_bounds"]
    assert low <= 20 * sum((8**k - 1) / 7 for k in range(1, 40)) <= (high or float("inf"))


def test_a_large_models_diameter_waits_to_be_asked_for(monkeypatch):
    assert "diameter" not in as_json("solve riverswim:2000")
    monkeypatch.setattr("ucrlopt.cli.solve._QUICK_STATES", 5)
    assert "--diameter" in ucrlopt("solve riverswim:6").stdout
    assert as_json("solve riverswim:6 --diameter")["diameter"] == pytest.approx(13.877563)
