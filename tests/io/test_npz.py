import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ucrlopt as uo
from tests.exact.reference import assert_same_model, dense
from tests.io.outcome_models import assert_same_outcomes, outcome_models, shop


@pytest.mark.parametrize("spec", ["riverswim:6", "garnet:30,3,7", "gym:Taxi-v4", "three-state", "four-room"])
def test_archives_hold_everything(spec, tmp_path):
    uo.save(mdp := uo.load(spec), tmp_path / "m.npz")
    assert_same_model(back := uo.load(tmp_path / "m.npz"), mdp)
    assert back.name == spec


@given(outcome_models(), st.sampled_from(["fixed", "bernoulli"]))
def test_archives_hold_outcomes(tmp_path_factory, mdp, distribution):
    mdp = uo.load(mdp, start=mdp.states[-1], reward_range=(-9, 9), reward_distribution=distribution)
    uo.save(mdp, path := tmp_path_factory.mktemp("archive") / "m.npz")
    assert_same_outcomes(back := uo.load(path), mdp)
    assert back.outcomes.random_rewards == (distribution == "bernoulli")


def test_archives_hold_a_group_that_has_no_pair(tmp_path):
    uo.save(mdp := uo.load("ergodic-riverswim:2"), tmp_path / "m.npz")
    assert_same_outcomes(back := uo.load(tmp_path / "m.npz"), mdp)
    assert back.outcomes.groups.tolist() == [[0, 2], [0, 3]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"outcome_groups": None}, "is damaged.*outcome_groups"),
        ({"outcome_groups": np.ones((2, 2))}, "outcomes in this file are damaged: there are 2 groups"),
        ({"outcome_next_state": np.full((2, 2, 3), 2)}, "damaged: next_state is 2 for state 0"),
        ({"outcome_reward": np.zeros((2, 2, 2))}, "damaged: reward must have the shape"),
        ({"outcome_probabilities": [[0.7, 0.4, 0]]}, r"damaged: the probabilities of group 0 sum to 1\.1"),
        ({"labels": '{"outcomes": ["a", "b"]}'}, "damaged: outcome_labels must be 3"),
        ({"outcome_probabilities": [[0.75 - 1e-9, 0.25 + 1e-9, 0]]}, "do not give the transitions"),
        ({"outcome_next_state": np.zeros((2, 2, 3))}, "do not give the transitions"),
        ({"outcome_reward": np.zeros((2, 2, 3))}, "do not give the transitions and rewards"),
    ],
)
def test_damaged_outcomes(change, cause, tmp_path):
    uo.save(shop(), path := tmp_path / "m.npz")
    with np.load(path) as archive:
        arrays = dict(archive) | change
    np.savez(path, **{key: array for key, array in arrays.items() if array is not None})
    with pytest.raises(uo.InputError, match=cause):
        uo.load(path)


def test_users_own_archives(tmp_path):
    mdp, path = uo.load("garnet:3,2,2", start=1), tmp_path / "m.npz"
    rows, means, (s, a) = dense(mdp), mdp.rewards, np.nonzero(mdp.available)
    for arrays in [
        {"transitions": rows, "rewards": means},
        {"P": rows, "R": means},
        {"P": rows.swapaxes(0, 1), "R": means},
        {"R": means, "Q": rows},
        {"R": means[s, a], "Q": rows[s, a], "s_indices": s, "a_indices": a},
    ]:
        np.savez(path, **arrays, start=1, reward_distribution="bernoulli")
        assert_same_model(uo.load(path), mdp)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"P": np.full((2, 2, 2), 0.5), "R": np.eye(2)}, r"may be \(A, S, S\) or \(S, A, S\)"),
        ({"T": np.eye(2)}, "but it contains T"),
        ({"transitions": np.array([{}]), "rewards": 0}, "plain arrays"),
        ({"ucrlopt_model": 4}, "version 4"),
        ({"ucrlopt_model": 1}, r"is damaged, or is not an \.npz"),
    ],
)
def test_bad_archives(arrays, cause, tmp_path):
    np.savez(tmp_path / "m.npz", **arrays)
    with pytest.raises(uo.InputError, match=cause):
        uo.load(tmp_path / "m.npz")


def test_damaged_archives(tmp_path):
    uo.save(uo.load("riverswim:6"), path := tmp_path / "m.npz")
    with np.load(path) as archive:
        arrays = dict(archive)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(uo.InputError, match=r"is damaged, or is not an \.npz"):
        uo.load(path)
    np.savez(path, **arrays | {"indices": arrays["indices"] + 100})
    with pytest.raises(uo.InputError, match="malformed"):
        uo.load(path)


def test_archives_hold_state_labels(tmp_path):
    labels = {"goal": [1], 'a "b"\n': {0, 1}, "unused": []}
    mdp = uo.MDP.from_outcomes([[[1]], [[0]]], [[[0]], [[1]]], [1], labels=labels)
    uo.save(mdp, tmp_path / "m.npz")
    assert uo.load(tmp_path / "m.npz").labels == mdp.labels

    with np.load(tmp_path / "m.npz") as archive:
        np.savez(tmp_path / "damaged.npz", **(dict(archive) | {"state_labels": '{"goal": [2]}'}))
    with pytest.raises(uo.InputError, match="state label must list states from 0 to 1"):
        uo.load(tmp_path / "damaged.npz")


def test_a_users_array_named_labels_is_ignored(tmp_path):
    np.savez(tmp_path / "m.npz", transitions=[[[1]]], rewards=[[0]], labels=["only"])
    assert uo.load(tmp_path / "m.npz").labels == {}
