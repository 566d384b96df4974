from pathlib import Path

import pytest

import ucrlopt as uo
from tests.cli.support import as_json, ucrlopt

# The short way from the dock may end in the pit, from which the robot can climb back.
ROBOT = """state,action,next_state,probability,cost,state_labels
dock,dash,lab,0.5,1,
dock,dash,pit,0.5,1,
dock,creep,lab,0.2,1,
dock,creep,dock,0.8,1,
lab,creep,dock,1,1,goal
pit,creep,dock,1,2,deep hole
"""
INTERVALS = """state,action,next_state,lower,upper,cost
dock,dash,lab,0.4,0.8,1
dock,dash,pit,0.2,0.6,1
lab,stay,lab,1,1,0
pit,climb,dock,1,1,2
"""
TWO_REWARDS = """@type: MDP
@reward_models
time fuel
@model
state 0 [0, 0] init
action a [1, 3]
0 : 0.5
1 : 0.5
state 1 [0, 0] "f(x, y)"
action a [0, 0]
1 : 1
"""


@pytest.fixture(autouse=True)
def _beside_the_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("robot.csv").write_text(ROBOT)
    Path("intervals.csv").write_text(INTERVALS)
    Path("two.drn").write_text(TWO_REWARDS)
    Path("states.txt").write_text("lab\npit\n")


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ("robot.csv --reach goal", 1),
        ("robot.csv --reach lab --avoid 'deep hole'", 1),
        ("robot.csv --reach lab --avoid pit --minimize", 0.5),
        ("robot.csv --reach lab --avoid pit --follow dash,creep,creep", 0.5),
        ("robot.csv --reach goal --steps 2", 0.6),
        ("robot.csv --reach goal --steps 2 --minimize", 0.36),
        ("robot.csv --reach goal,pit --steps 1", 1),
        ("robot.csv --reach states.txt --horizon 1", 1),
        ("robot.csv --reach goal --steps 1 --radius 0.2 --keep-support --pessimistic", 0.4),
        ("robot.csv --total goal", 4),
        ("robot.csv --total goal --start pit", 6),
        ("robot.csv --total goal --follow creep,creep,creep", 5),
        ("robot.csv --total goal --radius 0.2 --keep-support --pessimistic", 5.5),
        ("intervals.csv --reach lab --avoid pit", 0.8),
        ("intervals.csv --reach lab --avoid pit --pessimistic", 0.4),
        ("intervals.csv --total lab", 1.75),
        ("intervals.csv --total lab --pessimistic", 5.5),
        ("two.drn --reach 'f(x, y)' --steps 2", 0.75),
        ("two.drn:fuel --total 1 --minimize", 6),
        ("gym:FrozenLake-v1 --reach 15", 14 / 17),
        ("gym:Taxi-v4 --total terminated", 7.93),
    ],
)
def test_it_bounds_the_probability_and_the_total(arguments, value):
    found = as_json(f"solve {arguments}")
    assert found["bounds"] == pytest.approx([value, value], rel=2e-6)
    assert found["certified"] and found["converged"]
    words = ucrlopt(f"solve {arguments}").stdout.splitlines()[1].split()
    assert float(words[-6]) - 1e-9 <= value <= float(words[-4]) + 1e-9


def test_the_json_states_the_problem_and_the_actions_of_every_step():
    found = as_json("solve robot.csv --reach goal --avoid pit --steps 2 --policy")
    problem = {"objective": "reach", "goal": "goal", "avoid": "pit", "steps": 2, "minimize": False}
    assert {key: found[key] for key in problem} == problem
    assert [actions[0] for actions in found["policy"]["by_step"]] == ["creep", "dash"]


@pytest.mark.parametrize(("column", "sign", "text"), [("cost", 1, "inf"), ("reward", -1, "-inf")])
def test_an_infinite_total_keeps_its_sign(column, sign, text):
    Path("stuck.csv").write_text(f"state,action,next_state,probability,{column}\na,x,a,1,{sign}\nb,x,b,1,0\n")
    found = as_json("solve stuck.csv --total b --policy")
    assert (found["bounds"], found["infinite"]) == ([None, None], [sign, sign])
    assert found["policy"]["infinite"] == [[sign, sign], [0, 0]]
    lines = ucrlopt("solve stuck.csv --total b --policy").stdout.splitlines()
    assert lines[1].split() == ["total", column, text, "from", "the", "start"]


def test_a_tiny_probability_keeps_its_digits():
    Path("rare.csv").write_text(
        "state,action,next_state,probability,reward\n0,x,1,1e-40,0\n0,x,2,1,0\n1,x,1,1,0\n2,x,2,1,0\n"
    )
    words = ucrlopt("solve rare.csv --reach 1").stdout.splitlines()[1].split()
    assert [float(words[1]), float(words[3])] == pytest.approx([1e-40, 1e-40], rel=2e-6, abs=0)


def test_the_worst_case_and_its_policy_can_be_saved():
    ucrlopt("solve intervals.csv --total lab --pessimistic --save-model worst.npz --save-policy best.csv")
    assert uo.load("worst.npz").has_costs
    assert as_json("solve worst.npz --total lab --follow best.csv")["bounds"] == pytest.approx([5.5, 5.5])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("robot.csv --reach gaol", "Did you mean 'goal'"),
        ("robot.csv --total 7", "'7' is not a state"),
        ("robot.csv --reach goal --avoid lab,pit", "lab"),
        ("robot.csv --reach ''", "--reach needs a label"),
        ("robot.csv --reach 0,1,0", "names '0' twice"),
        ("two.drn --total 1", "the reward models are time, fuel"),
    ],
)
def test_a_bad_goal_names_its_cause(arguments, cause):
    assert cause in ucrlopt(f"solve {arguments}", 2).stderr
