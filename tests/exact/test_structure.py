import numpy as np
import pytest
from hypothesis import given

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


def test_a_huge_diameter_is_refused_but_the_structure_is_not():
    mdp = uo.load("riverswim:100001")
    assert uo.structure(mdp).kind == "communicating"
    with pytest.raises(uo.InputError, match="at most 100,000 states"):
        uo.diameter(mdp)


def test_three_states_with_one_cut_off():
    found = uo.structure(uo.load("three-state:0"))
    assert (found.kind, found.communicating.tolist(), found.transient.tolist()) == (
        "weakly communicating",
        [0, 2],
        [1],
    )
    assert (found.diameter, found.max_successors) == (1, 1)
