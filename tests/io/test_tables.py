import pytest
from hypothesis import given

import ucrlopt as uo
from tests.exact.reference import assert_same_model, small_models


def test_several_models_in_one_table(tmp_path):
    header = "idstatefrom,idaction,idoutcome,idstateto,probability,reward\n"
    (tmp_path / "m.csv").write_text(header + "0,0,0,0,1,0\n0,0,1,0,1,1\n")
    with pytest.raises(uo.InputError, match="column idoutcome"):
        uo.load(tmp_path / "m.csv")


@given(small_models())
def test_a_table_comes_back_exactly_or_is_refused(tmp_path_factory, mdp):
    path = tmp_path_factory.mktemp("table") / "m.csv"
    if mdp.available.any(axis=0).all():
        uo.save(mdp, path)
        assert_same_model(uo.load(path), mdp)
    else:
        with pytest.raises(uo.InputError, match="actions"):
            uo.save(mdp, path)


def test_table_only_accepts_the_loss(tmp_path):
    uo.save(mdp := uo.load("garnet:6,2,3"), tmp_path / "m.csv", table_only=True)
    assert_same_model(uo.load(tmp_path / "m.csv", reward_distribution="bernoulli"), mdp)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": 1}, "lose its start"),
        ({"reward_range": (0, 5)}, "lose its reward_range"),
        ({"reward_distribution": "bernoulli"}, "lose its reward_distribution"),
        ({"states": [5, 2]}, "labels or order of its states"),
        ({"states": ["a", " b"]}, "labels or order of its states"),
        ({"states": ["a", "A"]}, "could not be loaded again"),
        ({"actions": ["=1+1"]}, "formula"),
    ],
)
def test_a_refused_save_leaves_the_old_file(options, cause, tmp_path):
    (path := tmp_path / "m.csv").write_text("old")
    with pytest.raises(uo.InputError, match=cause):
        uo.save(uo.MDP([[[0, 1]], [[1, 0]]], [[0], [1]], **options), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


COSTS = "state,action,next_state,probability,cost\na,go,a,0.5,2\na,go,b,0.5,4\nb,stay,b,1,0\n"
COST_INTERVALS = (
    "state,action,next_state,lower,upper,lower_cost,cost\n"
    "a,go,a,0.4,0.6,1,2\na,go,b,0.4,0.6,1,2\nb,stay,b,1,1,0,0\n"
)


def write(tmp_path, text):
    (tmp_path / "m.csv").write_text(text)
    return tmp_path / "m.csv"


def test_costs_become_negative_rewards(tmp_path):
    mdp = uo.load(write(tmp_path, COSTS))
    assert mdp.has_costs
    assert str(mdp.transition_rewards.tolist()) == "[-2.0, -4.0, 0.0]"
    assert mdp.reward_range == (-4, 0)


@pytest.mark.parametrize("suffix", ["csv", "npz", "drn"])
def test_costs_stay_costs_in_every_format(tmp_path, suffix):
    mdp = uo.load(write(tmp_path, COSTS))
    uo.save(mdp, tmp_path / f"copy.{suffix}")
    reread = uo.load(tmp_path / f"copy.{suffix}")
    assert reread.has_costs
    assert reread.transition_rewards.tolist() == [-2, -4, 0]


@pytest.mark.parametrize("table_only", [False, True])
def test_a_saved_table_lists_the_costs(tmp_path, table_only):
    uo.save(write(tmp_path, COSTS), tmp_path / "copy.csv", table_only=table_only)
    assert (tmp_path / "copy.csv").read_text().splitlines() == [
        "state,action,next_state,probability,cost",
        "a,go,a,0.5,2.0",
        "a,go,b,0.5,4.0",
        "b,stay,b,1.0,0.0",
    ]


@pytest.mark.parametrize("suffix", ["csv", "drn"])
def test_the_lower_cost_is_the_upper_reward(tmp_path, suffix):
    given = uo.load_plausible(write(tmp_path, COST_INTERVALS))
    uo.save(given, tmp_path / f"copy.{suffix}")
    for model in given, uo.load_plausible(tmp_path / f"copy.{suffix}"):
        assert model.has_costs
        assert (model.lower_rewards[0, 0], model.rewards[0, 0]) == (-2, -1)


def test_outcomes_may_have_costs(tmp_path):
    text = "state,action,next_state,probability,cost,outcome\n0,0,0,0.25,8,rain\n0,0,0,0.75,0,sun\n"
    uo.save(write(tmp_path, text), tmp_path / "copy.csv")
    uo.save(tmp_path / "copy.csv", tmp_path / "copy.npz")
    mdp = uo.load(tmp_path / "copy.npz")
    assert (mdp.has_costs, mdp.outcomes.reward.tolist()) == (True, [[[-8, 0]]])


def test_costs_beside_rewards_are_ignored_with_a_warning(tmp_path):
    path = write(tmp_path, "state,action,next_state,probability,cost,reward,Cost\n0,0,0,1,high,3,\n")
    with pytest.warns(UserWarning, match="the columns reward and cost, so the costs are ignored"):
        mdp = uo.load(path)
    assert (mdp.has_costs, mdp.rewards.tolist()) == (False, [[3]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1,2\na", "3,2\na", r"line 2: the cost's interval \[3, 2\] is empty"),
        ("1,2\na", "1,\na", "line 2: cost is empty"),
        ("1,2\na", "1,dear\na", "line 2: cost 'dear' is not a finite number"),
        ("lower_cost", "cost", "the column cost appears twice"),
        ("lower_cost", "lower_reward", "cannot have the column lower_reward"),
        ("lower_cost,cost", "cost,upper_cost", "cannot have the column upper_cost"),
        (",cost", ",price", "the column reward is missing.*reward or cost"),
    ],
)
def test_faults_in_costs_name_the_cause(tmp_path, old, new, message):
    with pytest.raises(uo.InputError, match=message):
        uo.load_plausible(write(tmp_path, COST_INTERVALS.replace(old, new)))
