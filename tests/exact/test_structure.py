import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

import ucrlopt as uo
from tests.exact import reference


def closure(edges):
    return np.linalg.matrix_power(edges | np.eye(len(edges), dtype=bool), len(edges))


@given(reference.small_models())
def test_kinds_follow_their_definitions(mdp):
    edges, states = reference.dense(mdp) > 0, np.arange(mdp.n_states)
    anyhow = closure(edges.any(axis=1))
    paths = [closure(edges[states, policy]) for policy in reference.policies(mdp)]
    ever_recurrent = np.any([(path <= path.T).all(axis=1) for path in paths], axis=0)
    closed = (anyhow <= anyhow.T).all(axis=1)

    def kind(among):
        if anyhow[np.ix_(among, among)].all():
            return "communicating"
        core = ever_recurrent & among
        return "weakly communicating" if anyhow[np.ix_(core, core)].all() else "multichain"

    found = uo.structure(mdp)
    assert (found.kind, found.kind_from_start) == (kind(states >= 0), kind(anyhow[0]))
    assert found.transient.tolist() == states[~closed].tolist()
    assert found.unreachable.tolist() == states[~anyhow[0]].tolist()
    assert found.n_classes == len(np.unique(anyhow[closed], axis=0))
    assert found.ergodic == np.all(paths)
    part = found.communicating
    assert anyhow[0, part].all()
    rows = reference.dense(mdp)[part][:, :, part]
    assert found.diameter == pytest.approx(
        uo.diameter(uo.MDP(rows, mdp.rewards[part], available=mdp.available[part]))
    )


@given(reference.small_models(weights=(0, 0, 0.01, 1, 3)))
def test_diameter_is_that_of_the_fastest_policies(mdp):
    assert uo.diameter(mdp) == pytest.approx(reference.diameter(mdp), rel=1e-8)


def test_a_listed_zero_connects_nothing():
    rows = sparse.coo_array(([1, 0, 0, 1], ([0, 0, 1, 1], [0, 1, 0, 1])))
    assert uo.diameter(uo.MDP(rows, [[0], [1]])) == np.inf


def test_a_rare_move_keeps_its_digits():
    assert uo.diameter(uo.load("three-state:1e-9")) == pytest.approx(1e9, rel=1e-6)
    assert uo.diameter(uo.MDP([[[1, 1e-30]], [[1, 0]]], [[0], [0]])) == pytest.approx(1e30, rel=1e-12)


def test_a_likelier_step_forward_is_not_taken_against_the_current():
    n = 200
    rows, state = np.zeros((n, 3, n)), np.arange(n)
    for action, chances in enumerate([(0.6, 0, 0.4), (0, 0.75, 0.25), (1, 0, 0)]):
        for step, chance in zip((-1, 0, 1), chances, strict=True):
            rows[state, action, (state + step).clip(0, n - 1)] += chance
    assert uo.diameter(uo.MDP(rows, np.zeros((n, 3)))) == pytest.approx(2.5 + 4 * (n - 2))


@pytest.mark.slow
def test_a_diameter_beyond_float64_is_not_guessed():
    with pytest.raises(uo.InputError, match="at least") as refusal:
        uo.diameter("riverswim:400,right=0.05,left=0.4")
    assert refusal.value.bounds[0] > 1 and refusal.value.bounds[1] == np.inf


def test_a_huge_diameter_is_refused_but_the_structure_is_not():
    mdp = uo.load("riverswim:100001")
    assert uo.structure(mdp).kind == "communicating"
    with pytest.raises(uo.InputError, match="up to 100,000 states"):
        uo.diameter(mdp)


def test_three_states_with_one_cut_off():
    found = uo.structure(uo.load("three-state:0"))
    assert (found.kind, found.communicating.tolist(), found.transient.tolist()) == (
        "weakly communicating",
        [0, 2],
        [1],
    )
    assert (found.diameter, found.max_successors) == (1, 1)
