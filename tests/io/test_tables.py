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
