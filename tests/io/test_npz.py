import numpy as np
import pytest

import ucrlopt as uo
from tests.exact.reference import assert_same_model, dense


@pytest.mark.parametrize("spec", ["riverswim:6", "garnet:30,3,7", "gym:Taxi-v4", "three-state", "four-room"])
def test_archives_hold_everything(spec, tmp_path):
    uo.save(mdp := uo.load(spec), tmp_path / "m.npz")
    assert_same_model(back := uo.load(tmp_path / "m.npz"), mdp)
    assert back.name == spec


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
        ({"ucrlopt_model": 3}, "version 3"),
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
