import pytest

import ucrlopt as uo


def test_a_name_or_a_path_serves_as_a_model(tmp_path):
    uo.save("riverswim:6", tmp_path / "river.csv")
    for model in ("riverswim:6", tmp_path / "river.csv"):
        assert uo.solve(model).gain == uo.evaluate(model, [1] * 6).gain == pytest.approx(32768 / 37449)
        assert uo.diameter(model) == uo.structure(model).diameter == pytest.approx(13.877563)
        assert uo.to_gymnasium(model).observation_space.n == 6


def test_a_log_is_no_model():
    with pytest.raises(uo.InputError, match="gain_interval"):
        uo.evaluate(uo.TransitionLog([0], [0], [1], [0]), [0])


def test_load_leaves_a_model_alone_and_applies_options_to_a_copy():
    mdp = uo.load("riverswim:4,right=0,left=0")
    assert uo.load(mdp) is mdp
    assert uo.solve(mdp).gain == 0.005
    moved = uo.load(mdp, start="3", reward_range=(0, 2), reward_distribution="bernoulli")
    assert (uo.solve(moved).gain, moved.reward_range, moved.reward_distribution) == (1, (0, 2), "bernoulli")
    assert (mdp.start[0], mdp.reward_range) == (1, (0, 1))
