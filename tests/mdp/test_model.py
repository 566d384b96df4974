import pickle

import numpy as np
import pytest
from scipy import sparse

import ucrlopt as uo
from tests.exact.reference import assert_same_model, dense

ROWS = np.array([[[0.5, 0.5, 0], [0, 0, 1]], [[0, 1, 0], [0.25, 0, 0.75]], [[1, 0, 0], [0, 0.5, 0.5]]])
MEANS = np.array([[0.0, 1], [2, -20], [4, 10_000]])
PAID = np.arange(18.0).reshape(3, 2, 3)


def changed(array, where, value):
    array = array.copy()
    array[where] = value
    return array


def test_dense_and_sparse_forms_agree():
    flat = sparse.csr_matrix(ROWS.reshape(6, 3))
    assert_same_model(uo.MDP(flat, MEANS), uo.MDP(ROWS, MEANS))
    assert_same_model(uo.MDP(flat, sparse.csr_array(MEANS)), uo.MDP(ROWS, MEANS))
    assert_same_model(uo.MDP(flat, sparse.coo_array(PAID.reshape(6, 3))), uo.MDP(ROWS, PAID))
    np.testing.assert_allclose(uo.MDP(ROWS, PAID).rewards, (ROWS * PAID).sum(axis=2))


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
        ({"transitions": changed(ROWS, (1, 0), 0)}, "mark it in `available`"),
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


def test_mdptoolbox_layout():
    by_action, paid = ROWS.swapaxes(0, 1), PAID.swapaxes(0, 1)
    assert_same_model(uo.MDP.from_mdptoolbox(by_action, MEANS), uo.MDP(ROWS, MEANS))
    assert_same_model(uo.MDP.from_mdptoolbox(by_action, paid), uo.MDP(ROWS, PAID))
    assert_same_model(uo.MDP.from_mdptoolbox(by_action, [1, 2, 3]), uo.MDP(ROWS, [[1, 1], [2, 2], [3, 3]]))
    lists = [[sparse.csr_matrix(matrix) for matrix in matrices] for matrices in (by_action, paid)]
    assert_same_model(uo.MDP.from_mdptoolbox(*lists), uo.MDP(ROWS, PAID))
    with pytest.raises(uo.InputError, match="one S × S matrix for each action"):
        uo.MDP.from_mdptoolbox(ROWS, MEANS)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_quantecon_layouts(form):
    means = changed(MEANS, (1, 0), -np.inf)
    expected = uo.MDP(ROWS, MEANS, available=np.isfinite(means))
    assert_same_model(uo.MDP.from_quantecon(means, ROWS), expected)
    s, a = [2, 0, 1, 0, 2], [1, 0, 1, 1, 0]
    assert_same_model(
        uo.MDP.from_quantecon(MEANS[s, a], form(ROWS[s, a]), s_indices=s, a_indices=a), expected
    )
    with pytest.raises(uo.InputError, match="state 2, action 1 is listed twice"):
        uo.MDP.from_quantecon(MEANS[s, a], form(ROWS[s, a]), s_indices=s, a_indices=[1, 0, 1, 1, 1])
    with pytest.raises(uo.InputError, match="s_indices"):
        uo.MDP.from_quantecon(MEANS[s, a], form(ROWS[s, a]))
