import numpy as np
import pytest

import ucrlopt as uo
import verification as vf
from tests.verification.claims.examples import is_round, transport, variance_shift
from verification.core.domain import Domain
from verification.core.shrinking import shrink


def test_a_witness_has_few_points_and_round_numbers():
    P, Q, f = vf.check_claim(lambda P, Q, f: transport(P, Q, f, 0.3)).witness
    assert len(P) == 2
    assert all(float(f"{x:.4g}") == x for x in [*P, *Q, *f])
    assert P.sum() == pytest.approx(1, abs=1e-15) == Q.sum()


@pytest.mark.slow
def test_a_false_claim_about_mdps_gets_a_small_model():
    report = vf.check_claim(lambda mdp: (uo.solve(mdp).bias_span, 10), over={"mdp": vf.SmallMDP()})
    assert report.witness.mdp.n_states == 2
    assert uo.solve(uo.MDP(**report.to_dict()["witness"]["mdp"])).bias_span > 10


def test_a_witness_has_no_tiny_masses():
    for seed in range(3):
        P, Q, _ = vf.check_claim(variance_shift, seed=seed).witness
        assert min(*P, *Q) >= 1e-3
        assert is_round([*P, *Q], 5)


def test_a_witness_moves_to_a_far_smaller_size_that_is_allowed():
    claim = vf.Claim(name="first mass", function=lambda P: (P[0], 0.9))
    domain = Domain({"P": vf.Distribution()}, sizes=[3, 100])
    point = (np.r_[0.95, np.full(99, 0.05 / 99)],)
    (P,) = shrink(domain, point, lambda point: np.greater(*claim(*point)), attempts=100)
    assert P.tolist() == [1, 0, 0]
