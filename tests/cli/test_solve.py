from pathlib import Path

import pytest

import ucrlopt as uo
from tests.cli.support import as_json, ucrlopt
from tests.planning.reference import loosened


@pytest.fixture(autouse=True)
def _beside_an_interval_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    uo.save(loosened(uo.load("riverswim:6"), 0.02), "river.drn")


def solve(arguments, status=0):
    return ucrlopt(f"solve {arguments}", status)


def facts(arguments):
    return as_json(f"solve {arguments}")


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ("river.drn", 0.928571552),
        ("river.drn --pessimistic", 0.815821351),
        ("river.drn --pessimistic --steps 10", 0.402390971370),
        ("river.drn --horizon 1e1", 0.641157070041),
        ("river.drn --pessimistic --discount 0.95", 8.070032514),
        ("riverswim:6 --discount 0.95", 9.091917529),
        ("riverswim:6 --steps 10", 0.510699599375),
        ("riverswim:6 --radius 0 --ball kl --pessimistic", 32768 / 37449),
        ("river.drn --follow 0,0,0,0,0,0", 0.005),
        ("riverswim:2 --follow left,right", 0.005),
        ("riverswim:2 --follow 0,1", 0.005),
        ("riverswim:2 --follow 1=right,0=left", 0.005),
        ("riverswim:2 --steps 1 --terminal 0,10 --follow 0.5,0.5,1,0", 0.0025 + 0.2 * 10),
        ("riverswim:2 --steps 1 --terminal 0,10 --radius 0.2 --keep-support --pessimistic", 3),
        ("river.drn --steps 1 --start 5", 1),
    ],
)
def test_it_bounds_each_objective(arguments, value):
    found = facts(f"{arguments} --tol 1e-10")
    assert found["bounds"] == pytest.approx([value, value], abs=1e-9)
    assert found["certified"] and found["converged"]
    words = solve(arguments).stdout.splitlines()[1].split()
    assert float(words[-6]) - 1e-9 <= value <= float(words[-4]) + 1e-9


def test_each_states_printed_bounds_are_rounded_outwards():
    arguments = "river.drn --discount 0.9 --tol 1e-12 --policy"
    exact = facts(arguments)["policy"]
    lines = solve(arguments).stdout.splitlines()[-6:]
    for line, low, high in zip(lines, exact["low"], exact["high"], strict=True):
        shown_low, shown_high = map(float, line.split()[2:])
        assert low - 1e-6 < shown_low <= low <= high <= shown_high < high + 1e-6


def test_a_goal_and_a_trap_by_name():
    Path("robot.csv").write_text(
        "state,action,next_state,lower,upper,reward\n"
        "dock,dash,goal,0.5,0.9,0\ndock,dash,pit,0.1,0.5,0\ndock,creep,goal,0.6,0.7,0\ndock,creep,pit,0.3,0.4,0\n"
        "goal,creep,goal,1,1,1\npit,creep,pit,1,1,0\n"
    )
    best, worst = (
        facts("robot.csv --policy"),
        facts("robot.csv --policy --pessimistic --save-model worst.npz"),
    )
    dock = best["policy"]["state"].index("dock")
    assert (best["policy"]["action"][dock], worst["policy"]["action"][dock]) == ("dash", "creep")
    assert (best["policy"]["low"][dock], worst["policy"]["high"][dock]) == pytest.approx((0.9, 0.6), abs=1e-6)
    assert worst["converged"] and uo.solve("worst.npz").gains[dock] == pytest.approx(0.6)
    Path("moves.txt").write_text("\ufeffdash\r\ncreep\r\ncreep\r\n\r\n", encoding="utf-8")
    assert facts("robot.csv --pessimistic --follow moves.txt")["bounds"] == pytest.approx(
        [0.5, 0.5], abs=1e-6
    )


def test_a_finite_horizon_gives_every_steps_actions():
    by_step = facts("riverswim:6 --steps 10 --policy")["policy"]["by_step"]
    assert len(by_step) == 10 and (by_step[0][0], by_step[-1][0]) == ("right", "left")


def test_the_gain_is_printed_before_the_costly_facts(monkeypatch):
    def interrupted(mdp):
        raise KeyboardInterrupt

    monkeypatch.setattr(uo, "diameter", interrupted)
    assert solve("riverswim:6", 130).stdout.splitlines()[1].split()[:2] == ["gain", "0.875003337873"]


def test_a_known_model_shows_its_share_of_time_in_each_state():
    found = facts("riverswim:6 --policy")
    assert found["policy"]["occupancy"][-1] == pytest.approx(found["gain"]) and found["caveats"] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("river.drn --discount 1", "below 1"),
        ("river.drn --discount 1.5 --steps 3", "discount"),
        ("river.drn --terminal 1,2", "needs --steps"),
        ("river.drn --steps 2 --terminal a,b,c,d,e,f", "terminal"),
        ("river.drn --follow 0,1", "needs 6 actions or 12 probabilities"),
        ("river.drn --follow 0,1,0,1,0,7", "'7' is not one of the actions"),
        ("riverswim:2 --follow 0,2", "'2' is not one of the actions"),
        ("riverswim:2 --follow 0=left", "no action for state 1"),
        ("riverswim:2 --follow 0=left,0=right", "twice"),
        ("river.drn --radius 0.1", "already has intervals"),
        ("river.drn --diameter", "known model"),
        ("river.drn --save-model river.drn", "exists"),
        ("riverswim:6 --ball kl", "need a --radius"),
        ("riverswim:6 --radius 0.1 --ball l2", "l1"),
    ],
)
def test_bad_options_name_their_cause(arguments, cause):
    assert cause in solve(arguments, 2).stderr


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
    shown = ucrlopt("solve garnet:3,2,3,0").stdout.partition("Burnetas-Katehakis C")[2].split()[0]
    assert 0 < constant * (1 - 1e-5) < float(shown) <= constant


def test_a_diameter_that_cannot_be_confirmed_is_given_as_bounds(monkeypatch):
    monkeypatch.setattr("ucrlopt.exact.diameter.SLOW_BUDGET", 0)
    facts = as_json("solve riverswim:40,right=0.05,left=0.4")
    assert facts["gain"] == pytest.approx(0.005) and not {"diameter", "regret_bounds"} & facts.keys()
    low, high = facts["diameter_bounds"]
    assert low <= 20 * sum((8**k - 1) / 7 for k in range(1, 40)) <= (high or float("inf"))


def test_a_large_models_diameter_waits_to_be_asked_for(monkeypatch):
    assert "diameter" not in as_json("solve riverswim:2000")
    monkeypatch.setattr("ucrlopt.cli.solve._MAX_STATES_FOR_DIAMETER", 5)
    assert "--diameter" in ucrlopt("solve riverswim:6").stdout
    assert as_json("solve riverswim:6 --diameter")["diameter"] == pytest.approx(13.877563)


def test_an_extra_state_and_an_empty_number_of_steps_are_refused():
    follow = "0=right,1=right,2=right,3=left,9=left"
    assert "names 5 states" in ucrlopt(f"solve riverswim:4 --follow {follow}", 2).stderr
    assert "steps must be a number" in ucrlopt("solve riverswim:4 --steps ''", 2).stderr


def test_a_worst_case_is_not_taken_from_probabilities_that_stand_beside_intervals():
    Path("both.csv").write_text("state,action,next_state,probability,lower,upper,reward\n0,0,0,1,0.9,1,0.5\n")
    assert facts("both.csv")["gain"] == 0.5
    assert "both probabilities and intervals" in solve("both.csv --pessimistic", 2).stderr


# Costs and saved policies

MACHINE = "state,action,next_state,probability,cost\nnew,run,new,0.75,1\nnew,run,worn,0.25,1\n"
MACHINE += "worn,run,worn,1,4\nworn,replace,new,1,6\n"


@pytest.mark.parametrize("model", ["costs.csv", "rewards.csv --minimize"])
def test_costs_are_minimised_and_reported_as_costs(model):
    Path("costs.csv").write_text(MACHINE)
    Path("rewards.csv").write_text(MACHINE.replace("cost", "reward"))
    exact = facts(f"{model} --policy")
    assert (exact["minimize"], exact["caveats"], exact["policy"]["action"]) == (True, [], ["run", "replace"])
    assert (exact["gain"], exact["bias_span"]) == pytest.approx((2, 4))
    assert exact["regret_bounds"] == facts("costs.csv")["regret_bounds"]
    lines = [line.split() for line in solve(model).stdout.splitlines()]
    assert (lines[1][:3], lines[2]) == (["average", "cost", "2"], ["cost", "range", "1", "to", "6"])
    for options, value in [
        ("--follow run,run", 4),
        ("--radius 0.5 --keep-support --pessimistic", 8 / 3),
        ("--steps 2", 2.75),
        ("--steps 2 --discount 0.5", 1.875),
        ("--steps 1 --terminal 0,8", 3),
        ("--discount 0.5 --start worn", 22 / 3 + 2 / 9),
    ]:
        assert facts(f"{model} {options}")["bounds"] == pytest.approx([value, value], abs=1e-5)


@pytest.mark.parametrize("problem", ["riverswim:6", "river.drn --pessimistic", "costs.csv --discount 0.9"])
def test_a_saved_policy_can_be_followed(problem):
    Path("costs.csv").write_text(MACHINE)
    best = facts(f"{problem} --policy --save-policy best.csv")
    followed = facts(f"{problem} --policy --follow best.csv")
    assert best["saved_policy"] == "best.csv"
    assert followed["policy"]["action"] == best["policy"]["action"]
    assert followed["bounds"][0] == pytest.approx(best.get("gain") or best["bounds"][0], abs=1e-5)
    assert "already exists" in solve(f"{problem} --save-policy best.csv", 2).stderr


def test_a_saved_policy_holds_no_formula():
    uo.save(uo.MDP([[[1]]], [[0]], actions=["=1+1"]), "m.npz")
    assert "as a formula" in solve("m.npz --save-policy best.csv", 2).stderr
    assert not Path("best.csv").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--save-policy best.npz", "must end in .csv"),
        ("--save-policy best.csv --save-model best.csv", "different paths"),
        ("--save-policy best.csv --steps 3", "depends on the step"),
        ("--save-policy best.csv --follow 0,0", "cannot be used with --follow"),
        ("--reach 1 --total 1", "not both"),
        ("--avoid 1", "--avoid needs --reach"),
        ("--total 1 --avoid 0", "--avoid needs --reach"),
        ("--reach 1 --discount 0.9", "--discount cannot be used"),
        ("--reach 1 --steps 1 --terminal 0,1", "--terminal cannot be used"),
        ("--total 1 --steps 3", "takes no number of steps"),
        ("--reach 1 --diameter", "known model"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, cause):
    assert cause in solve(f"riverswim:2 {options}", 2).stderr
