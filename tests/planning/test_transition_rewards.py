"""Rewards that depend on the next state: the row that a plan takes decides what its pair is paid."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse

import ucrlopt as uo
from tests.planning.reference import gain_bounds_met, truncated_model

TO_STATE_1 = np.array([[[0.0, 1.0]], [[0.0, 1.0]]])
"""A step pays 1 if it leads to state 1."""
HALVES = np.full((2, 1, 2), 0.5)
STAYS_AT_0 = np.array([[[1.0, 0.0]], [[1.0, 0.0]]])


class StatedL1(uo.Ball):
    def constraints(self, q):
        return [cp.norm1(q - self.center) <= self.radius]


class PythonL1(StatedL1):
    def maximize(self, u):
        return uo.L1Ball(self.center, self.radius).maximize(u)


def gain(model, **options):
    plan = uo.evi(model, tol=1e-7, **options)
    assert plan.certified and gain_bounds_met(plan) and not plan.caveats
    return pytest.approx(np.mean(plan.gain_bounds), abs=1e-7)


@pytest.mark.parametrize("shape", [uo.L1Ball, StatedL1, PythonL1])
def test_a_ball_moves_mass_towards_or_away_from_the_reward(shape):
    model = uo.PlausibleMDP.around(uo.MDP(HALVES, TO_STATE_1), shape, 0.4)
    assert (gain(model, pessimistic=True), gain(model)) == (0.3, 0.7)
    assert np.c_[model.lower_rewards, model.rewards] == pytest.approx(np.tile([0.3, 0.7], (2, 1)))


@pytest.mark.parametrize("rule", ["mix-ucrl", "ucrl3", "kl-ucrl", "ucrl-l"])
def test_counts_bound_the_reward_through_the_row(rule):
    model = uo.PlausibleMDP.from_counts([[[1, 9]], [[1, 9]]], TO_STATE_1, rule)
    least = -uo.oracle.maximize(model.set(0, 0), [0, -1]).value
    assert gain(model, pessimistic=True) == least < 0.5


def test_bounds_from_counts_hold_the_true_gain():
    draws = np.random.default_rng(0).multinomial(100, [0.1, 0.9], (200, 2, 1))
    models = [uo.PlausibleMDP.from_counts(counts, TO_STATE_1, "mix-ucrl") for counts in draws]
    ends = [(uo.evi(one, pessimistic=True).gain_bounds[0], uo.evi(one).gain_bounds[1]) for one in models]
    assert sum(not low <= 0.9 <= high for low, high in ends) <= 0.05 * len(draws)


@pytest.mark.parametrize(
    "rewards", [TO_STATE_1, TO_STATE_1.tolist(), sparse.csr_array(TO_STATE_1[:, 0])], ids=type
)
def test_sets_take_rewards_by_transition_in_every_form(rewards):
    for sets in [[uo.L1Ball([0.5, 0.5], 0.4)]] * 2, uo.L1Ball.batch(HALVES[:, 0], 0.4):
        assert gain(uo.PlausibleMDP(sets, rewards), pessimistic=True) == 0.3


def test_ragged_lists_may_mix_numbers_and_vectors():
    ball = uo.L1Ball([0.5, 0.5], 0.4)
    model = uo.PlausibleMDP([[ball, ball, ball], [ball]], [[[0, 1], 0.4, [-np.inf] * 2], [[0, 1]]])
    assert model.available.tolist() == [[True, True, False], [True, False, False]]
    # At worst each state moves to the other with probability 0.7. State 0 pays 0.4, and state 1 pays 0.3.
    assert gain(model, pessimistic=True) == 0.35


@pytest.mark.parametrize(
    ("rewards", "cause"),
    [
        ([[[0, 1]], [[0, np.nan]]], "state 1, action 0 is NaN or infinite for some next state"),
        ([[[0, -np.inf]], [[0, 1]]], "state 0, action 0 is NaN or infinite for some next state"),
        ([[[0, 1]], [[0, 1, 2]]], r"rewards\[1\]\[0\] must be a number, or a vector of length 2"),
        ([[[0, 1e300]], [[0, 1]]], "too large"),
    ],
)
def test_faulty_rewards_name_their_cause(rewards, cause):
    with pytest.raises(uo.InputError, match=cause):
        uo.evi(uo.PlausibleMDP([[uo.L1Ball([0.5, 0.5], 0.4)]] * 2, rewards))


def saved(mdp, path):
    uo.save(mdp, path)
    return uo.load(path)


@pytest.mark.parametrize("suffix", ["", ".npz", ".csv", ".drn"])
@pytest.mark.parametrize("reward", [1.0, 7.0])
def test_the_reward_of_an_impossible_transition_is_kept(suffix, reward, tmp_path):
    mdp = uo.MDP(STAYS_AT_0, reward * TO_STATE_1)
    model = uo.PlausibleMDP.around(saved(mdp, tmp_path / f"m{suffix}") if suffix else mdp, uo.L1Ball, 0.4)
    assert (gain(model, pessimistic=True), gain(model)) == (0, 0.2 * reward)


def test_a_reward_that_was_never_given_may_be_anywhere_in_the_range(tmp_path):
    (table := tmp_path / "m.csv").write_text(
        "state,action,next_state,probability,reward\n0,0,0,1,2\n1,0,0,1,2"
    )
    stored = sparse.csr_array([[2.0, 0], [2, 0]])
    for mdp in table, uo.MDP(STAYS_AT_0, stored), uo.MDP(STAYS_AT_0, [[[2, np.nan]]] * 2):
        ranged = uo.load(mdp, reward_range=(-3, 12))
        for same in ranged, saved(ranged, tmp_path / "m.npz"):
            model = uo.PlausibleMDP.around(same, uo.L1Ball, 0.4)
            assert (gain(model, pessimistic=True), gain(model)) == (0.8 * 2 - 0.2 * 3, 0.8 * 2 + 0.2 * 12)
        assert gain(uo.PlausibleMDP.around(ranged, uo.L1Ball, 0.4, keep_support=True)) == 2


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".drn"])
@pytest.mark.parametrize("mdp", ["riverswim:4", uo.MDP([[[0, 1]], [[1, 0]]], [[0], [1]])], ids=str)
def test_rewards_that_belong_to_pairs_still_do_after_saving(mdp, suffix, tmp_path):
    model = uo.PlausibleMDP.around(saved(mdp, tmp_path / f"m{suffix}"), uo.L1Ball, 0.4)
    assert model.lower_rewards.tolist() == model.rewards.tolist() == uo.load(mdp).rewards.tolist()


def test_a_table_that_would_give_the_rewards_to_pairs_is_refused(tmp_path):
    rows = np.tile([0.5, 0.5, 0], (3, 1))
    with pytest.raises(uo.InputError, match="its rewards depend on the next state"):
        uo.save(uo.MDP(rows[:, None], sparse.csr_array(rows)), tmp_path / "m.csv")


def test_a_drn_file_whose_rewards_were_edited_is_not_read_with_the_old_ones(tmp_path):
    uo.save(uo.MDP(HALVES, TO_STATE_1), path := tmp_path / "m.drn")
    path.write_text(path.read_text().replace("action 0 [0.5]", "action 0 [0.25]"))
    with pytest.raises(uo.InputError, match="delete that comment"):
        uo.load(path)
    path.write_text(path.read_text().partition("\n")[2])
    assert uo.solve(path).gain == 0.25


def test_a_restriction_keeps_the_rewards_of_its_transitions():
    model = uo.PlausibleMDP.from_intervals(np.zeros((2, 1, 2)), np.ones((2, 1, 2)), 10 * TO_STATE_1)
    assert (model.lower_rewards[0, 0], model.rewards[0, 0]) == (0, 10)
    assert gain(truncated_model(model, [[True], [True]], [0])) == 0
    assert gain(truncated_model(model, [[True], [True]], [1]), pessimistic=True) == 10


SIZE = 5
COSTS = abs(np.subtract.outer(np.arange(SIZE), np.arange(SIZE))) ** 0.5
SHAPES = {
    "l1": uo.L1Ball,
    "kl": uo.KLBall,
    "reverse-kl": uo.ReverseKLBall,
    "chi-square": uo.ChiSquareBall,
    "wasserstein": lambda p, radius: uo.WassersteinBall(p, radius, COSTS),
    "weighted-l1": lambda p, radius: uo.WeightedL1Ball(p, radius, np.arange(1, SIZE + 1)),
    "band": lambda p, radius: uo.Band(p.cumsum() - radius, p.cumsum() + radius),
    "box": lambda p, radius: uo.Box(p - radius, p + radius),
    "hull": lambda p, radius: uo.Hull([p, (1 - radius) * p + radius / SIZE]),
    "python": PythonL1,
    "stated": StatedL1,
}
RULES = ["mix-ucrl", "ucrl3", "ucrl-l", "kl-ucrl"]


def random_model(kind, rng):
    """A plausible model with zeros in its rows, unvisited pairs and tied rewards, and those rewards."""
    counts = rng.integers(30, size=(SIZE, 2, SIZE)) * (rng.random((SIZE, 2, SIZE)) < 0.5)
    rewards = rng.normal(size=counts.shape) * (rng.random(counts.shape) < rng.choice([0.3, 1]))
    confined = rng.random() < 0.4
    if kind in RULES:
        support = (counts > 0) | (rng.random(counts.shape) < 0.3) | np.eye(SIZE, dtype=bool)[:, None]
        model = uo.PlausibleMDP.from_counts(counts, rewards, kind, support=support if confined else None)
        if not confined and rng.random() < 0.5:
            model = truncated_model(model, ~counts[:, :, -1].astype(bool), range(SIZE - 1))
        return model, rewards
    counts[:, :, 0] += 1
    mdp = uo.MDP(counts / counts.sum(axis=2, keepdims=True), rewards)
    return uo.PlausibleMDP.around(mdp, SHAPES[kind], 0.2, keep_support=confined), rewards


def backup(model, rewards, u, sign):
    """Each pair's extreme q·(r + u), from the sets one at a time and outside any sweep."""
    values = [
        sign * model.set(s, a).maximize(sign * (rewards[s, a] + u)).value for s, a in np.ndindex(SIZE, 2)
    ]
    return np.reshape(values, (SIZE, 2))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*SHAPES, *RULES])
@settings(max_examples=6)
@given(seed=st.integers(0, 2**32), pessimistic=st.booleans())
def test_every_shape_solves_reward_plus_u(kind, seed, pessimistic):
    rng, sign = np.random.default_rng(seed), -1 if pessimistic else 1
    model, rewards = random_model(kind, rng)
    operator = model.operator(pessimistic=pessimistic)
    for u in rng.normal(size=SIZE), 100 * rng.normal(size=SIZE), np.zeros(SIZE):
        found, expected = operator(u), backup(model, rewards, u, sign)
        close = pytest.approx(expected, abs=1e-6 * (1 + np.ptp(u)))
        assert found.certified and found.lower == close and found.upper == close
        rows = found.rows.toarray().reshape(rewards.shape)
        assert (rows * (rewards + u)).sum(axis=2) == close
        assert all(model.set(*pair).contains(rows[pair], 1e-7) for pair in np.ndindex(SIZE, 2))

    values = uo.discounted(model, 0.9, pessimistic=pessimistic, tol=1e-5)
    middle = values.bounds.mean(axis=1)
    assert backup(model, rewards, 0.9 * middle, sign).max(axis=1) == pytest.approx(middle, abs=2e-5)
    assert uo.discounted(values.extreme_model(), 0.9).bounds == pytest.approx(values.bounds, abs=1e-4)

    two_steps = backup(model, rewards, backup(model, rewards, 0, sign).max(axis=1), sign).max(axis=1)
    bounds = uo.finite_horizon(model, 2, pessimistic=pessimistic).bounds
    assert bounds == pytest.approx(np.c_[two_steps, two_steps], abs=1e-5)


def extreme_gain(mdp, radius, policy, sign):
    """A policy's best or worst gain over L1 balls that keep the support, by a linear program.

    Its variables are the long-run frequency x of each transition, and a bound d on |x − (the state's) · p|.
    """
    pairs = np.arange(mdp.n_states) * mdp.n_actions + policy
    own = np.isin(np.repeat(np.arange(mdp.available.size), np.diff(mdp.transitions.indptr)), pairs)
    moves = mdp.transitions[pairs].tocoo()
    entries = np.arange(moves.nnz)
    leaving = sparse.csr_array((np.ones(moves.nnz), (moves.row, entries)))
    arriving = sparse.csr_array((np.ones(moves.nnz), (moves.col, entries)), leaving.shape)
    identity = sparse.eye_array(moves.nnz)
    deviation = identity - sparse.diags_array(moves.data) @ leaving.T @ leaving
    limits = sparse.block_array(
        [[deviation, -identity], [-deviation, -identity], [-radius * leaving, leaving]]
    )
    balance = sparse.vstack([leaving - arriving, np.ones((1, moves.nnz))])
    found = optimize.linprog(
        np.r_[-sign * mdp.transition_rewards[own], np.zeros(moves.nnz)],
        limits,
        np.zeros(limits.shape[0]),
        sparse.hstack([balance, 0 * balance]),
        np.r_[np.zeros(mdp.n_states), 1],
    )
    return -sign * found.fun


@pytest.mark.parametrize("name", ["queue:6", "queue:15,2"])
@pytest.mark.parametrize("pessimistic", [False, True])
def test_the_gain_of_an_uncertain_queue_matches_a_linear_program(name, pessimistic):
    model = uo.PlausibleMDP.around(name, uo.L1Ball, 0.1, keep_support=True)
    policy = uo.evi(model, pessimistic=pessimistic, tol=1e-8).policy
    expected = extreme_gain(uo.load(name), 0.1, policy, -1 if pessimistic else 1)
    assert gain(model, pessimistic=pessimistic) == expected


def test_the_number_of_threads_changes_no_result(monkeypatch):
    model = uo.PlausibleMDP.around("queue:150,2", uo.KLBall, 0.01)
    u = np.random.default_rng(0).normal(size=model.n_states)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    together = model.operator()(u).upper
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert together.tolist() == model.operator()(u).upper.tolist()


def test_a_pair_tells_what_each_successor_pays():
    model = uo.PlausibleMDP.around(uo.MDP([[[1, 0]], [[1, 0]]], [[[0.5, np.nan]], [[0, 1]]]), uo.L1Ball, 0.4)
    assert model.successor_rewards(0, 0).tolist() == [0.5, 1]
    assert model.successor_rewards(0, 0, pessimistic=True).tolist() == [0.5, 0]
    by_pair = uo.PlausibleMDP.from_intervals(HALVES, HALVES, [[2], [3]], lower_rewards=[[0], [1]])
    assert by_pair.successor_rewards(1, 0).tolist() == [3, 3]
    assert by_pair.successor_rewards(1, 0, pessimistic=True).tolist() == [1, 1]
    confined = uo.PlausibleMDP.from_counts(
        [[[9, 0]], [[1, 9]]], [[[2, np.nan]], [[0, 1]]], "ucrl-l", support=[[[1, 0]], [[1, 1]]]
    )
    assert confined.successor_rewards(0, 0).tolist() == [2, 2]


def test_a_square_table_of_rewards_beside_one_set_a_state_is_not_cut_to_its_first_column():
    ball = uo.L1Ball([0.5, 0.5], 0.4)
    with pytest.raises(uo.InputError, match=r"give them with the shape \(2, 1, 2\)"):
        uo.PlausibleMDP([[ball], [ball]], TO_STATE_1[:, 0])
    assert gain(uo.PlausibleMDP([[ball, None], [ball, None]], TO_STATE_1[:, 0])) == 0
    assert gain(uo.PlausibleMDP([[ball], [ball]], [[1, -np.inf], [1, -np.inf]])) == 1


def test_a_table_whose_rewards_follow_the_next_state_does_not_give_them_to_pairs(tmp_path):
    # Entering state 2 pays 1. Each pair happens to list one reward, but a ball can take state 1's away.
    (table := tmp_path / "m.csv").write_text(
        "state,action,next_state,probability,reward\n0,0,0,.5,0\n0,0,1,.5,0\n1,0,2,1,1\n2,0,0,1,0\n"
    )
    model = uo.PlausibleMDP.around(table, uo.L1Ball, 0.4)
    assert model.lower_rewards[:, 0] == pytest.approx([0, 0.8, 0])


@pytest.mark.parametrize("rewards", [[0, 1, 0], [1, 0, 1], [0.5, 0.5, 0.5], [0, 0.5, 1]])
@pytest.mark.parametrize("first_row", [[0.5, 0.5, 0], [0, 1, 0]])
def test_a_saved_table_keeps_rewards_with_their_pairs(first_row, rewards, tmp_path):
    uo.save(uo.MDP([[first_row], [[0, 0, 1]], [[1, 0, 0]]], np.c_[rewards]), tmp_path / "m.csv")
    model = uo.PlausibleMDP.around(tmp_path / "m.csv", uo.L1Ball, 0.4)
    assert model.lower_rewards[:, 0].tolist() == model.rewards[:, 0].tolist() == rewards


def test_dense_rewards_in_mdptoolboxs_layout_keep_their_zeros():
    # Staying at state 0 pays 1. The move to state 1 is impossible, and was given the reward 0.
    mdp = uo.MDP.from_mdptoolbox(
        STAYS_AT_0.swapaxes(0, 1), 1 - TO_STATE_1.swapaxes(0, 1), reward_range=(-5, 5)
    )
    model = uo.PlausibleMDP.around(mdp, uo.L1Ball, 0.4)
    assert (gain(model, pessimistic=True), gain(model)) == (0.8, 1)
