import pickle

import numpy as np
import pytest
from scipy import sparse

import ucrlopt as uo
from tests.exact.reference import assert_same_model, dense
from tests.mdp.small_arrays import MEANS, ROWS, changed
from ucrlopt.mdp.model import cached_result, with_settings


def test_storage_is_canonical():
    rows = sparse.coo_array(([0.25, 0.5, 0.25, 0, 1], ([0, 0, 0, 1, 1], [1, 0, 1, 0, 1])))
    stored = uo.MDP(rows, [[0], [1]]).transitions
    assert (stored.indices.tolist(), stored.data.tolist()) == ([0, 1, 1], [0.5, 0.5, 1])


@pytest.mark.parametrize("third", [np.float32(1 / 3), 0.333333, 0.33333])
def test_nearly_stochastic_rows_are_normalised(third):
    np.testing.assert_allclose(dense(uo.MDP(np.full((3, 1, 3), third), np.zeros((3, 1)))), 1 / 3, rtol=1e-15)


def test_unavailable_pairs_are_ignored():
    available = changed(np.ones((3, 2), bool), (1, 1), False)
    mdp = uo.MDP(changed(ROWS, (1, 1), np.nan), changed(MEANS, (1, 1), -np.inf), available=available)
    assert (mdp.n_pairs, mdp.rewards[1, 1], dense(mdp)[1, 1].sum(), mdp.reward_range) == (
        5,
        0,
        0,
        (0, 10_000),
    )


@pytest.mark.parametrize(
    ("rewards", "expected"), [(MEANS, (-20, 10_000)), (0.5, (0, 1)), (7, (0, 7)), (-3, (-3, 0))]
)
def test_default_reward_range(rewards, expected):
    assert uo.MDP(ROWS, np.broadcast_to(rewards, (3, 2))).reward_range == expected


def test_inputs_are_untouched_and_the_model_is_immutable_even_after_pickling():
    rows, means = sparse.csr_array(ROWS.reshape(6, 3) * 1.000001), MEANS.copy()
    before = rows.data.copy()
    mdp = uo.MDP(rows, means, states=["a", "b", "c"], start="b")
    assert (rows.data == before).all()
    rows.data[:], means[:] = 0, 0
    copy = pickle.loads(pickle.dumps(mdp))
    assert_same_model(copy, mdp)
    assert (copy.rewards.tolist(), copy.start.tolist()) == (MEANS.tolist(), [0, 1, 0])
    for model in (mdp, copy):
        assert not model.rewards.flags.writeable
        assert not model.transitions.data.flags.writeable
        with pytest.raises(AttributeError, match="immutable"):
            model.name = "other"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"transitions": changed(ROWS, (1, 0), [0.5, 0.499, 0])}, "state 1, action 0 sum to 0.999"),
        ({"transitions": changed(ROWS, (1, 0), 0)}, "mark it as False in `available`"),
        (
            {"transitions": changed(ROWS, (2, 1), [-0.5, 1, 0.5])},
            "state 2, action 1 has the probability -0.5",
        ),
        ({"transitions": changed(ROWS, (0, 0, 0), np.nan)}, "probability nan"),
        ({"transitions": ROWS.swapaxes(0, 1)}, "from_mdptoolbox"),
        ({"transitions": [sparse.eye_array(3)] * 2}, "from_mdptoolbox"),
        ({"transitions": sparse.csr_array((7, 3))}, r"\(S·A, S\)"),
        ({"transitions": sparse.coo_array((10**9, 10**9))}, "at most 5,000,000 states"),
        ({"rewards": MEANS.T}, r"rewards must have shape \(3, 2\)"),
        ({"rewards": changed(MEANS, (0, 1), np.nan)}, "state 0, action 1 has the reward nan"),
        ({"rewards": sparse.coo_array(([1, 1], ([0, 0], [0, 0])), shape=(6, 3))}, "twice"),
        ({"available": [[1, 1], [0, 0], [1, 1]]}, "state 1 has no action"),
        ({"available": [1, 1, 1]}, "mask"),
        ({"start": 3}, "from 0 to 2"),
        ({"start": "home"}, "not a state"),
        ({"start": [0.5, 0.6, 0]}, "distribution"),
        ({"reward_range": (0, 1)}, "outside reward_range"),
        ({"reward_range": (1, 1)}, "low < high"),
        ({"reward_distribution": "bernouli"}, "Did you mean 'bernoulli'"),
        ({"states": ["a", "a", "b"]}, "distinct"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(uo.InputError, match=cause):
        uo.MDP(**{"transitions": ROWS, "rewards": MEANS} | arguments)


def test_a_result_is_cached_on_its_model_and_on_no_copy():
    def first_state(mdp):
        calls.append(mdp)
        return int(mdp.start.argmax())

    calls, mdp = [], uo.MDP(ROWS, MEANS)
    assert cached_result(mdp, first_state) == cached_result(mdp, first_state) == 0
    moved, unpickled = with_settings(mdp, start=2), pickle.loads(pickle.dumps(mdp))
    assert (cached_result(moved, first_state), cached_result(unpickled, first_state)) == (2, 0)
    assert calls == [mdp, moved, unpickled]


def test_a_copy_with_other_settings_is_checked_and_immutable():
    mdp = uo.MDP(ROWS, MEANS)
    moved = with_settings(mdp, start=[0, 0.5, 0.5], name="moved")
    assert (moved.name, mdp.name, mdp.start.tolist()) == ("moved", "mdp", [1, 0, 0])
    assert moved.transitions is mdp.transitions and not moved.start.flags.writeable
    with pytest.raises(AttributeError, match="immutable"):
        del moved.name
    with pytest.raises(uo.InputError, match="outside reward_range"):
        with_settings(mdp, reward_range=(0, 1))


@pytest.mark.parametrize("argument", ["states", "actions"])
def test_a_count_in_place_of_labels_is_refused(argument):
    with pytest.raises(uo.InputError, match=f"{argument} must be a list of . distinct labels, not 3"):
        uo.MDP(ROWS, MEANS, **{argument: 3})


@pytest.mark.parametrize("suffix", ["npz", "drn"])
def test_a_saved_model_loads_even_if_the_width_of_its_default_reward_range_overflows(suffix, tmp_path):
    mdp = uo.MDP([[[1], [1]]], [[-1e308, 1e308]])
    uo.save(mdp, tmp_path / f"m.{suffix}")
    assert uo.load(tmp_path / f"m.{suffix}").reward_range == (-1e308, 1e308)
    with pytest.raises(uo.InputError, match="finite width"):
        uo.load(mdp, reward_range=(-1.5e308, 1.5e308))
