import numpy as np
import pytest
from scipy import stats

import ucrlopt as uo
from tests.agents.support import gap_regrets


def first_rows(name, size, runs):
    """The row that each run's first episode drew for the pair (1, 1), whose support is 3 states."""
    mdp = uo.load(f"riverswim:{size}")
    for seed in range(runs):
        (record,) = uo.run(mdp, name, horizon=1, seed=seed, record=True).records
        yield record.model.set(1, 1).maximize(np.zeros(size)).argmax


@pytest.mark.parametrize(
    ("options", "weight", "successors"),
    [("prior=2.5", 2.5, 5), ("", 1 / 5, 5), ("known_support=true", 1 / 3, 3)],
)
@pytest.mark.slow
def test_rows_follow_the_prior(options, weight, successors):
    masses = [row[0] for row in first_rows(f"psrl:{options}", 5, 300)]
    assert stats.kstest(masses, stats.beta(weight, weight * (successors - 1)).cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", ["psrl", "tsde"])
def test_the_default_prior_is_one_over_the_number_of_states(name):
    default, sparse, uniform = (
        uo.run("riverswim:4", name + option, horizon=1000).gap_regret
        for option in ("", ":prior=0.25", ":prior=1")
    )
    assert default == sparse != uniform
    assert "prior=1/S" in uo.names("agents")[name][0]


def test_a_tiny_prior_draws_vertices_although_its_gammas_underflow():
    rows = np.array(list(first_rows("psrl:prior=1e-9", 4, 120)))
    assert (rows.max(axis=1) > 1 - 1e-6).all()
    assert stats.chisquare(np.bincount(rows.argmax(axis=1), minlength=4)).pvalue > 1e-3


def test_tsde_is_psrl_with_ouyangs_episodes():
    first, second = (uo.run("riverswim:4", name, horizon=3000) for name in ("tsde", "psrl:episodes=ouyang"))
    assert first.gap_regret == second.gap_regret and first.episodes > np.sqrt(2 * 3000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "horizon", "expected"), [("riverswim:6", 1e5, 125), ("ergodic-riverswim:12", 1e6, 320)]
)
def test_a_sparse_prior_matches_an_independent_implementation(model, horizon, expected):
    regrets = gap_regrets(model, "psrl:prior=1/S", horizon, 40)
    assert regrets.mean() == pytest.approx(expected, abs=3 * np.sqrt(2) * stats.sem(regrets))


@pytest.mark.parametrize("prior", ["0", "-1", "nan", "inf", "1/A", "true"])
def test_a_bad_prior_is_refused(prior):
    with pytest.raises(uo.InputError, match="1/S or a number"):
        uo.agent(f"psrl:prior={prior}")


def test_a_sampler_is_sparse():
    with pytest.raises(uo.InputError, match="without known_support"):
        uo.run("riverswim:12000", "psrl", horizon=3)
    for name in "psrl", "opt-psrl:samples=2":
        agent = uo.agent(name)
        agent.reset(12_000, 2, horizon=10, support=uo.load("riverswim:12000").transitions)
        assert agent.act(0) in (0, 1)


def test_psrl_with_known_rewards_warns_of_the_linear_regret_that_it_can_have():
    run = uo.run("ergodic-riverswim:12", "psrl:known_rewards=true", horizon=1e5)
    assert run.gap_regret > 0.3 * run.horizon
    assert "linear" in run.caveats[0]
