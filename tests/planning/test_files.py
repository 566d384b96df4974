import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ucrlopt as uo
from ucrlopt.planning.files import load_any

TABLE = """state,action,next_state,lower,upper,reward
dry,wait,dry,0.5,0.75,0
dry,wait,wet,1/4,50%,0
wet,wait,dry,0.1,0.2,1
wet,wait,wet,0.7,1,1
wet,drain,dry,1,1,-1
"""
DRN = """@type: MDP
@reward_models
yield
@model
state 0 [[0, 0.5]]
  action wait [0]
    0 : [0.5, 0.75]
    1 : [1/4, 0.5]
state 1 init [[1, 1]]
  action wait
    0 : [0.1,0.2]
    1 : [0.7, 1]
  action drain [[-3, -2]]
    0 : 1
"""
OUTCOMES = """idstatefrom,idaction,idoutcome,idstateto,probability,reward
0,0,0,0,0.5,1
0,0,0,1,0.25,1
0,0,0,1,0.25,1
0,0,1,0,1,3
1,0,0,0,1,0
"""


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def ends(model):
    return [matrix.toarray() for matrix in model.intervals()]


@pytest.mark.parametrize(("name", "text"), [("m.csv", TABLE), ("m.drn", DRN)], ids=["csv", "drn"])
def test_both_formats_give_the_intervals(tmp_path, name, text):
    model = uo.load_plausible(path := written(tmp_path, name, text))
    lower, upper = ends(model)
    assert lower.tolist() == [[0.5, 0.25], [0, 0], [0.1, 0.7], [1, 0]]
    assert upper.tolist() == [[0.75, 0.5], [0, 0], [0.2, 1], [1, 0]]
    assert (model.actions, model.name, model.caveats) == (("wait", "drain"), "m", ())
    assert isinstance(load_any(path), uo.PlausibleMDP)
    with pytest.raises(uo.InputError, match=r"line \d: this is an interval.*load_plausible"):
        uo.load(path)


def test_a_step_pays_its_state_and_its_action(tmp_path):
    model = uo.load_plausible(written(tmp_path, "m.drn", DRN))
    assert model.lower_rewards.tolist() == [[0, -np.inf], [1, -2]]
    assert model.rewards.tolist() == [[0.5, -np.inf], [1, -1]]
    assert model.start.tolist() == [0, 1]


@pytest.mark.parametrize("suffix", [".csv", ".drn"])
@pytest.mark.parametrize(("name", "text"), [("m.csv", TABLE), ("m.drn", DRN)], ids=["csv", "drn"])
def test_a_saved_model_comes_back(tmp_path, name, text, suffix):
    path = written(tmp_path, name, text)
    model = uo.load_plausible(path, start=[1, 0])
    uo.save(model, tmp_path / f"copy{suffix}")
    back = uo.load_plausible(tmp_path / f"copy{suffix}")
    assert_array_equal(ends(back), ends(model))
    for field in ("rewards", "lower_rewards", "start", "states", "actions"):
        assert_array_equal(getattr(back, field), getattr(model, field))


def test_rewards_that_depend_on_the_successor_are_kept(tmp_path):
    model = uo.load_plausible(written(tmp_path, "m.csv", TABLE.replace("50%,0", "50%,8")))
    uo.save(model, tmp_path / "copy.csv")
    assert "dry,wait,wet,0.25,0.5,8.0" in (tmp_path / "copy.csv").read_text()
    with pytest.raises(uo.InputError, match="depend on the next state"):
        uo.save(model, tmp_path / "copy.drn")


def test_what_cannot_be_saved(tmp_path):
    model = uo.load_plausible(written(tmp_path, "m.csv", TABLE), start="wet")
    with pytest.raises(uo.InputError, match="lose its start"):
        uo.save(model, tmp_path / "copy.csv")
    with pytest.raises(uo.InputError, match=r"\.csv or \.drn"):
        uo.save(model, tmp_path / "copy.npz")
    with pytest.raises(uo.InputError, match="boxes"):
        uo.save(uo.PlausibleMDP([[uo.L1Ball([1.0], 0.1)]], [[0]]), tmp_path / "copy.drn")
    assert [path.name for path in tmp_path.iterdir()] == ["m.csv"]


def test_one_model_gives_points(tmp_path):
    mdp = uo.load("inventory")
    uo.save("inventory", tmp_path / "m.csv")
    for model in map(uo.load_plausible, ["inventory", tmp_path / "m.csv"]):
        assert_array_equal(ends(model), [mdp.transitions.toarray()] * 2)
        assert_allclose(model.rewards, np.where(mdp.available, mdp.rewards, -np.inf))
    assert isinstance(load_any(tmp_path / "m.csv"), uo.MDP)


def test_bounds_beside_probabilities(tmp_path):
    text = "state,action,next_state,probability,lower,upper,reward\n0,0,0,1,0.9,1,0\n"
    path = written(tmp_path, "m.csv", text)
    assert isinstance(load_any(path), uo.MDP)
    assert ends(uo.load_plausible(path)) == [0.9, 1]


@pytest.mark.parametrize("ends", ["0.9,1", "1,0.9"], ids=["valid", "reversed"])
def test_planners_refuse_bounds_beside_probabilities(tmp_path, ends):
    text = f"state,action,next_state,probability,lower,upper,reward\n0,0,0,1,{ends},0\n"
    path = written(tmp_path, "m.csv", text)
    for plan in (uo.evi, lambda model: uo.discounted(model, 0.5), lambda model: uo.finite_horizon(model, 2)):
        with pytest.raises(uo.InputError, match=r"m\.csv.*both probabilities and intervals.*load_plausible"):
            plan(path)
        assert plan(uo.load(path)).certified


def test_planners_read_a_table_of_either_kind(tmp_path):
    uo.save("riverswim:3", tmp_path / "points.csv", table_only=True)
    assert uo.evi(tmp_path / "points.csv").converged
    path = written(tmp_path, "intervals.csv", TABLE)
    assert uo.evi(path).gain_bounds == uo.evi(uo.load_plausible(path)).gain_bounds


def test_several_models_give_their_hull(tmp_path):
    path = written(tmp_path, "m.csv", OUTCOMES)
    with pytest.raises(uo.InputError, match="line 2: the column idoutcome"):
        uo.load(path)
    model = uo.load_plausible(path)
    assert_array_equal(ends(model), [[[0.5, 0], [1, 0]], [[1, 0.5], [1, 0]]])
    assert (model.lower_rewards[0, 0], model.rewards[0, 0]) == (1, 3)
    assert any("idoutcome" in caveat for caveat in model.caveats)
    same_pay = uo.load_plausible(written(tmp_path, "m.csv", OUTCOMES.replace(",3", ",1")))
    uo.save(same_pay, tmp_path / "hull.drn")
    assert uo.load_plausible(tmp_path / "hull.drn").caveats == model.caveats
    with pytest.raises(uo.InputError, match=r"line 5: .* under this idoutcome sum to 0\.9"):
        uo.load_plausible(written(tmp_path, "m.csv", OUTCOMES.replace("0,1,3", "0,0.9,3")))


def test_outcomes_of_one_model_are_a_remark(tmp_path):
    text = "state,action,idoutcome,next_state,probability,reward\n0,0,0,0,0.5,1\n0,0,1,0,0.5,3\n"
    assert uo.load(written(tmp_path, "m.csv", text)).rewards == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.5,0.75", "0.8,0.75", r"line 2: the interval \[0.8, 0.75\] is empty"),
        ("0.7,1,", "0.7,0.7,", "line 4: the upper ends of state 'wet', action 'wait' sum to 0.9"),
        ("0.7,1,", "0.95,1,", "line 4: the lower ends .* sum to 1.05"),
        ("50%", "50", "line 3: .* needs its % sign"),
        ("0.1,0.2", "-0.1,0.2", "line 4: probability -0.1"),
        ("0.1,0.2", "0.1,", "line 4: upper is empty"),
        ("upper", "most", "line 1: the column upper is missing"),
        ("drain,dry", "drain,sunk", "line 6: state 'sunk' has no action"),
        ("drain,dry,1,1", "wait,dry,0,0.1", "line 6: .* another reward"),
    ],
)
def test_a_bad_table_gets_its_line_and_cause(tmp_path, old, new, cause):
    with pytest.raises(uo.InputError, match=f"m.csv: {cause}"):
        uo.load_plausible(written(tmp_path, "m.csv", TABLE.replace(old, new)))
