"""Each rule keeps to its own delta at all sample sizes, as docs/explanation/coverage-proofs.md proves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import ucrlopt as uo
import verification as vf

ETA = 1.12


@pytest.mark.parametrize("name", uo.names("rules"))
def test_no_rule_needs_a_caveat_however_it_is_paired(name):
    assert uo.PlausibleMDP.from_counts(np.full((2, 1, 2), 50), [[0], [1]], name).caveats == ()
    for rewards in "known", *uo.names("reward-rules"):
        assert uo.OptimisticAgent(name, rewards=rewards, reward_share=0.1).caveats == ()


@pytest.mark.parametrize("name", ["ucrl3", "ucrl-b"])
@pytest.mark.parametrize(("size", "delta"), [(2, 0.05), (2, 0.999), (50, 0.999)])
@pytest.mark.slow
def test_a_box_keeps_to_its_delta_with_known_rewards(name, size, delta):
    def first_interval(successes, n):
        counts = np.zeros((len(successes), size))
        counts[:, 0], counts[:, 1] = successes, n - successes
        boxes = uo.rule(name)(counts, delta)
        return np.transpose([(box.lower[0], box.upper[0]) for box in boxes])

    assert uo.run("riverswim:3", f"{name}:known_rewards=true", horizon=10).caveats == ()
    for p in 0.001, 0.1, 0.5, 0.9:
        assert vf.miss_probability(first_interval, p, 80) <= delta / (size + 1)


@given(
    rewards=st.lists(st.floats(0, 1) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=5),
    repeats=st.lists(st.integers(1, 100) | st.integers(1, 10**12), min_size=5, max_size=5),
    d=st.floats(1e-12, 1 / 3),
)
def test_a_mean_below_the_empirical_bernstein_interval_makes_one_martingale_large(rewards, repeats, d):
    rewards, repeats = np.array(rewards), np.array(repeats[: len(rewards)])
    n = repeats.sum()
    mean = repeats @ rewards / n
    variance = repeats @ (rewards - mean) ** 2 / n
    # With one possible successor, the rule's d is a third of its delta.
    lower, _ = uo.reward_rule("ucrl-b")(min(mean, 1), variance, n, min(3 * d, 1 - 1e-15), n_successors=1)
    if lower > 0:
        j = np.arange(300)
        with np.errstate(divide="ignore"):
            log_martingales = np.log1p(np.outer(ETA**-j, rewards - lower)) @ repeats
        weights = 1 / ((j + 4) * (j + 5))
        assert (log_martingales + np.log(weights * d)).max() >= 0


@pytest.mark.parametrize("p", [[0.5, 0.5], [0.02, 0.98], [0.3, 0.3, 0.4], [0.01, 0.09, 0.9]])
@pytest.mark.parametrize("n", [1, 7, 60])
def test_agrawals_bound_on_the_moment_generating_function(p, n):
    counts = np.indices([n + 1] * len(p)).reshape(len(p), -1).T
    counts = counts[counts.sum(axis=1) == n]
    divergences = special.rel_entr(counts / n, p).sum(axis=1)
    assert stats.multinomial(n, p).pmf(counts) @ np.exp(0.9 * n * divergences) <= 10 ** (len(p) - 1)


def misses_by_a_trillion_draws(name, runs=25_000):
    """The share of runs that lose a fair coin's mean, at sample sizes that grow by 1%, at δ = 0.2."""
    rng, rule = np.random.default_rng(0), uo.reward_rule(name)
    sizes = np.unique(np.geomspace(1, 1e12, 2800).astype(np.int64))
    successes, missed = np.zeros(runs), np.zeros(runs, bool)
    for n, draws in zip(sizes, np.diff(sizes, prepend=0), strict=True):
        successes += rng.binomial(draws, 0.5, runs)
        lower, upper = rule(0.5, 0.25, n, 0.2)  # The radius depends on neither moment.
        missed |= abs(successes / n - 0.5) > (upper - lower) / 2
    return stats.binomtest(int(missed.sum()), runs).proportion_ci(0.999)


@pytest.mark.slow
def test_kl_ucrls_reward_bound_holds_for_a_trillion_draws():
    assert misses_by_a_trillion_draws("kl-ucrl").high < 0.2


@pytest.mark.slow
def test_kl_ucrls_printed_reward_bound_does_not_and_says_so():
    assert misses_by_a_trillion_draws("kl-ucrl:printed=true").low > 0.2
    (caveat,) = uo.run("riverswim:3", "kl-ucrl:printed=true", horizon=10).caveats
    assert "not proved to hold at all sample sizes" in caveat


@pytest.mark.parametrize("name", ["ucrl2", "kl-ucrl", "scal", "ucrl2b"])
@pytest.mark.parametrize(
    ("delta", "context"),
    [(0.05, {"n_pairs": 1000}), (0.05, {"t": 0.05}), (0.99, {"t": 1})],
    ids=["shares that sum to over 1", "t below 1", "t below n"],
)
def test_rules_cover_in_settings_that_no_run_has(name, delta, context):
    assert vf.check_coverage(name, [0.5, 0.5], delta=delta, horizon=40, runs=300, **context).miss <= delta


@pytest.mark.parametrize("name", uo.names("reward-rules"))
@pytest.mark.parametrize(("delta", "t"), [(0.05, 0.05), (0.05, 1e-9), (0.99, 1)])
def test_reward_rules_cover_in_settings_that_no_run_has(name, delta, t):
    def interval(successes, n):
        mean = successes / n
        return uo.reward_rule(name)(mean, mean * (1 - mean), n, delta, t=t)

    assert vf.miss_probability(interval, 0.5, 40) <= delta


def test_the_proved_levels_replace_published_ones_that_are_smaller():
    counts, n = [4000, 6000] + [0] * 998, 10_000
    level = np.log(5 * 1000 * n**2 / 0.05)
    assert uo.rule("ucrl2b")(counts, 0.05).upper[-1] == pytest.approx(6 * (level / 2) / n)
    assert uo.rule("scal")(counts, 0.05, t=1).upper[-1] == pytest.approx(49 / 3 * (level / 5) / (n - 1))
    assert uo.rule("ucrl2")(counts, 0.05, n_pairs=10**6).radius == uo.rule("ucrl-l")(counts, 0.05).radius


def test_printed_is_true_or_false():
    for build in uo.agent, uo.rule, uo.reward_rule:
        with pytest.raises(uo.InputError, match="printed"):
            build("kl-ucrl:printed=yes")
