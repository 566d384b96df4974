"""Rules on a known support."""

import numpy as np
import pytest
from scipy import sparse

import ucrlopt as uo
import verification as vf

POSSIBLE = np.isin(np.arange(40), [3, 17, 30])
SIZED_BY_ALPHABET = [
    name for name in uo.names("rules") if name not in ("ucrl2", "regal-c", "band", "wasserstein")
]


def spread(values):
    full = np.zeros(len(POSSIBLE))
    full[POSSIBLE] = values
    return full


@pytest.mark.parametrize("counts", [[1, 0, 0], [0, 700, 0], [900, 0, 4000], [5000, 3000, 20]])
@pytest.mark.parametrize("name", SIZED_BY_ALPHABET)
def test_a_set_is_the_one_that_the_rule_gives_when_no_other_state_exists(name, counts):
    small, large = uo.rule(name)(counts, 0.01), uo.rule(name)(spread(counts), 0.01, support=POSSIBLE)
    for u in np.r_[np.eye(3), -np.eye(3), [[0.2, 1, 0.6]]]:
        best = large.maximize(spread(u) + 5 * ~POSSIBLE)
        assert (best.value, best.upper_bound) == pytest.approx([small.maximize(u).value] * 2, abs=1e-11)


def test_ucrl2_keeps_its_union_over_states():
    ball = uo.rule("ucrl2")(spread([5000, 5000, 0]), 0.01, support=POSSIBLE)
    radius = np.sqrt((14 * 3 * np.log(1e4 / 0.01) + 2 * np.log(40 / 3)) / 1e4)
    assert ball.maximize(spread([0, 0, 1]) + 5 * ~POSSIBLE).value == pytest.approx(radius / 2)


@pytest.mark.parametrize("name", ["ucrl3", "ucrl-b"])
def test_reward_rules_that_share_with_the_successors_count_the_possible_ones(name):
    rule, sample = uo.reward_rule(name), (0.5, 0.1, 1000, 0.01)
    assert (
        rule(*sample, n_states=40, n_successors=3) == rule(*sample, n_states=3) != rule(*sample, n_states=40)
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", uo.names("rules"))
def test_every_rule_covers_on_its_support(name):
    report = vf.check_coverage(name, [0, 0.5, 0, 0.48, 0.02, 0], support=True, horizon=300, runs=200)
    assert report.verdict != "refuted" and report.miss <= 0.05


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("support", "cause"),
    [
        ([[1, 1, 0], [1, 1, 0]], "row 1 of counts led to state 2"),
        ([[0, 1, 1], [1, 1, 1]], "row 0 of counts led to state 0"),
        ([[1, 1, 1], [0, 0, 0]], "one next state for every pair"),
        ([[1, 1, 1]], "shaped like counts"),
    ],
)
def test_a_bad_support_names_its_cause(support, cause, layout):
    with pytest.raises(uo.InputError, match=cause):
        uo.rule("ucrl3")([[1, 2, 0], [0, 1, 1]], 0.1, support=layout(support))
