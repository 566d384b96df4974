import numpy as np
import pytest
from scipy import sparse

import ucrlopt as uo
from tests.exact.reference import assert_same_model
from tests.mdp.small_arrays import MEANS, PAID, ROWS, changed


def test_dense_and_sparse_forms_agree():
    flat = sparse.csr_matrix(ROWS.reshape(6, 3))
    assert_same_model(uo.MDP(flat, MEANS), uo.MDP(ROWS, MEANS))
    assert_same_model(uo.MDP(flat, sparse.csr_array(MEANS)), uo.MDP(ROWS, MEANS))
    assert_same_model(uo.MDP(flat, sparse.coo_array(PAID.reshape(6, 3))), uo.MDP(ROWS, PAID))
    np.testing.assert_allclose(uo.MDP(ROWS, PAID).rewards, (ROWS * PAID).sum(axis=2))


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


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_matrices_serve_as_arrays():
    rewards, rows = np.matrix([[1.0, 2], [3, 4]]), np.matrix([[0.5, 0.5]] * 2)
    for mdp in (uo.MDP.from_mdptoolbox([rows, rows], rewards), uo.MDP([rows, rows], rewards)):
        assert mdp.rewards.tolist() == [[1, 2], [3, 4]]


def spoiled(layout, field, place, value):
    matrix = sparse.eye_array(2).asformat(layout)
    getattr(matrix, field)[place] = value
    return matrix


@pytest.mark.parametrize(
    "fault",
    [
        *[(layout, "indices", 1, index) for layout in ("csr", "csc", "bsr") for index in (-1, 10**9)],
        ("csr", "indptr", 1, 10**9),
        ("csr", "indptr", 2, 0),
        ("csc", "indptr", 1, -5),
        ("coo", "row", 0, 10**9),
        ("lil", "rows", 0, [-1]),
    ],
    ids=str,
)
def test_malformed_sparse_input_is_refused(fault):
    for make in [
        lambda bad: uo.MDP(bad, [[0], [1]]),
        lambda bad: uo.MDP(sparse.eye_array(2), bad),
        lambda bad: uo.MDP.from_mdptoolbox([bad], [0, 1]),
        lambda bad: uo.MDP.from_quantecon([0, 1], bad, s_indices=[0, 1], a_indices=[0, 0]),
    ]:
        with pytest.raises(uo.InputError, match="malformed"):
            make(spoiled(*fault))
