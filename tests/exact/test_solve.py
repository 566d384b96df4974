import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import ucrlopt as uo
from tests.exact import reference
from ucrlopt._util import linalg
from ucrlopt.exact import arithmetic, policy_iteration
from ucrlopt.exact import solve as _solve


def chain(rows, rewards, **options):
    return uo.MDP(np.array(rows, float)[:, None], np.array(rewards, float)[:, None], **options)


@given(reference.small_models())
def test_gain_and_bias_are_the_best_of_all_policies(mdp):
    gains, bias = reference.optimum(mdp)
    solution = uo.solve(mdp)
    for result in (solution, uo.evaluate(mdp, solution.policy)):
        assert_allclose(result.gains, gains, atol=1e-12)
        assert_allclose(result.bias, bias, atol=1e-10)
        assert result.residual < 1e-11
    rows = reference.dense(mdp)
    assert_allclose(
        solution.gaps, ((gains + bias)[:, None] - mdp.rewards - rows @ bias) * mdp.available, atol=1e-10
    )
    assert_allclose(solution.variances, rows @ bias**2 - (rows @ bias) ** 2, atol=1e-8)


@given(reference.small_models(weights=(0, 0, 0, 1e-3, 1)))
def test_slowly_mixing_models(mdp):
    gains, bias = reference.optimum(mdp)
    assert_allclose(uo.solve(mdp).gains, gains, atol=1e-14 * (100 + np.ptp(bias)))


@given(reference.small_models(), st.integers(0, 2**32))
def test_randomised_policy(mdp, seed):
    weights = np.random.default_rng(seed).uniform(0.1, 1, mdp.available.shape) * mdp.available
    weights /= weights.sum(axis=1, keepdims=True)
    mixed = np.einsum("sa,sat->st", weights, reference.dense(mdp)), (weights * mdp.rewards).sum(axis=1)
    gains, bias = reference.gain_and_bias([mixed])
    result = uo.evaluate(mdp, weights)
    assert_allclose(result.gains, gains, atol=1e-12)
    assert_allclose(result.bias, bias, atol=1e-9)


def test_two_states_that_swap():
    solution = uo.solve(chain([[0, 1], [1, 0]], [1, 0]))
    assert solution.gain == 0.5
    assert_allclose(solution.bias, [0.25, -0.25])


def test_gain_is_from_the_start_and_ignores_what_it_cannot_reach():
    solution = uo.solve(chain(np.eye(2), [0, 1]))
    assert solution.gains.tolist() == [0, 1]
    assert solution.gain == 0
    assert uo.solve(chain(np.eye(2), [0, 1], start=[0.25, 0.75])).gain == 0.75


@pytest.mark.parametrize("leak", [1e-4, 1e-12, 1e-30])
def test_rare_switches(leak):
    assert uo.solve(chain([[1 - leak, leak], [3 * leak, 1 - 3 * leak]], [0, 1])).gain == pytest.approx(
        0.25, 1e-14
    )


def test_a_tiny_chance_of_a_richer_class_is_worth_waiting_for():
    rows = [[[1, 0], [1, 1e-20]], [[0, 1], [0, 1]]]
    assert uo.solve(uo.MDP(rows, [[0.9, 0], [1, 1]])).gains.tolist() == [1, 1]


def test_an_unavailable_action_is_not_a_free_zero():
    solution = uo.solve(uo.MDP(np.ones((1, 3, 1)), [[0, -2, -1]], available=[[False, True, True]]))
    assert (solution.gain, solution.policy[0]) == (-1, 2)


def test_ties_in_gain_go_to_the_larger_bias():
    # Both of state 0's actions solve the optimality equation for the bias of staying, but leaving earns more.
    rows = [[[1, 0, 0], [0, 1, 0]], [[0, 0, 1]] * 2, [[1, 0, 0]] * 2]
    mdp = uo.MDP(rows, [[0, 1], [0, 0], [-1, -1]])
    assert uo.solve(mdp).policy[0] == 1
    assert_allclose(uo.solve(mdp).bias, reference.optimum(mdp)[1])


@pytest.mark.parametrize(
    ("options", "gain"),
    [("", 7 / 8), (",small=0.9", 0.9), (",right=0.05,left=0.4", 0.005), (",right=0.05,left=0.05", 0.005)],
)
def test_long_rivers_take_few_rounds_and_do_not_overflow(options, gain, monkeypatch):
    rounds, evaluate = [], policy_iteration.PolicyEvaluation
    monkeypatch.setattr(
        policy_iteration, "PolicyEvaluation", lambda *given: rounds.append(1) or evaluate(*given)
    )
    solution = uo.solve(uo.load("riverswim:20000" + options))
    assert solution.gain == pytest.approx(gain, abs=1e-11)
    assert solution.residual < 1e-9
    assert len(rounds) < 50


def value_iteration_bounds(mdp, sweeps):
    values = np.zeros(mdp.n_states)
    for _ in range(sweeps):
        step = (mdp.rewards + (mdp.transitions @ values).reshape(mdp.rewards.shape)).max(axis=1) - values
        values += 0.9 * step
    return step.min(), step.max()


def test_a_large_random_model_agrees_with_value_iteration():
    mdp = uo.load("garnet:3000,4,5,0")
    low, high = value_iteration_bounds(mdp, 200)
    assert high - low < 1e-12
    assert low - 1e-13 <= uo.solve(mdp).gain <= high + 1e-13


def test_a_shuffled_river_is_solved_alike():
    river, order = uo.load("riverswim:2000"), np.random.default_rng(0).permutation(2000)
    rows = river.transitions[(2 * order[:, None] + [0, 1]).ravel()][:, order]
    assert_allclose(uo.solve(uo.MDP(rows, river.rewards[order])).bias, uo.solve(river).bias[order], atol=1e-7)


def test_a_wrong_answer_is_refused_with_bounds_that_hold(monkeypatch):
    mdp = uo.load("garnet:20,4,3,0")
    low, high = value_iteration_bounds(mdp, 500)
    monkeypatch.setattr(policy_iteration, "improve_policy", lambda evaluation: evaluation.policy)
    monkeypatch.setattr(_solve, "SLOW_BUDGET", 0)
    for use in (
        uo.solve,
        lambda mdp: uo.run(mdp, "ucrl2", horizon=10),
        lambda mdp: uo.regret_bounds(mdp, 10),
    ):
        with pytest.raises(uo.InputError, match="gain from the start is between") as refusal:
            use(mdp)
        assert high - 1e-9 < refusal.value.bounds[0] <= low <= high <= refusal.value.bounds[1] < low + 1e-9
    assert pickle.loads(pickle.dumps(refusal.value)).bounds == refusal.value.bounds


def test_a_slow_model_that_is_too_large_for_decimals_is_refused():
    """Two copies of a random graph leak into each other at rates 1 : 3, so the gain is 1/4."""
    size = 3000
    block, leak = uo.load(f"garnet:{size},1,10,0").transitions, 1e-20 * sparse.eye_array(size)
    rows = sparse.block_array([[block, leak], [3 * leak, block]])
    mdp = uo.MDP(rows, np.repeat([[0], [1]], size, axis=0))
    for use in (uo.solve, lambda mdp: uo.evaluate(mdp, [0] * 2 * size)):
        with pytest.raises(uo.InputError, match="cannot both be confirmed") as refusal:
            use(mdp)
        assert 0 <= refusal.value.bounds[0] <= 0.25 <= refusal.value.bounds[1] <= 1


@pytest.mark.slow
def test_a_large_model_does_not_hide_a_wrong_policy_in_a_small_part():
    """Waiting in state 0 and returning from state 1 pays about 0. Staying in state 1 pays -1/8."""
    leak, padding = 1e-9, 34_000
    small = np.array([[1 - leak, leak], [0, 1], [0, 1], [1, 0]])
    rows = sparse.block_diag([small, sparse.kron(sparse.eye_array(padding), np.ones((2, 1)))])
    rewards = np.vstack([[[0, -1], [-0.125, 0.625]], np.zeros((padding, 2))])
    assert uo.solve(uo.MDP(rows, rewards)).gain == pytest.approx(0.625 * leak / (1 + leak), rel=1e-9, abs=0)


@pytest.mark.slow
def test_a_bias_beyond_float64_is_infinite_and_warns():
    with pytest.warns(uo.ConvergenceWarning, match="bias overflows"):
        solution = uo.evaluate(uo.load("riverswim:500"), [0] + [1] * 499)
    assert (solution.gain, solution.bias_span) == (0.005, np.inf)


def test_the_solution_is_remembered_and_read_only():
    mdp = uo.MDP(sparse.eye_array(2), [[0], [1]])
    assert uo.solve(mdp) is uo.solve(mdp)
    with pytest.raises(ValueError, match="read-only"):
        uo.solve(mdp).bias[0] = 1


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ([0, 0], "shape"),
        ([0, 0, 2], "gives 2 for state 2"),
        ([0, 0, 0.5], "gives 0.5"),
        ([1, 0, 0], "action 1 in state 0, where it is unavailable"),
        ([[1, 0], [1, 0], [0.5, 0.4]], "not a distribution in state 2"),
    ],
)
def test_bad_policies(policy, cause):
    with pytest.raises(uo.InputError, match=cause):
        uo.evaluate(uo.load("three-state"), policy)


def test_occupancy_is_from_the_start():
    rows = [[0, 0.5, 0, 0.5], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
    solution = uo.solve(chain(rows, [0, 1, 2, 3], start=[0.5, 0.5, 0, 0]))
    assert_allclose(solution.occupancy, [0, 3 / 8, 3 / 8, 1 / 4])


def test_a_cube_is_solved_by_iteration_as_it_is_by_lu(monkeypatch):
    answers, solve = [], linalg.PreconditionedBiCGSTAB.solve

    def record(*given):
        answers.append(None)  # This stays if the iteration stalls.
        answers[-1] = solve(*given)
        return answers[-1]

    def stall(*_):
        raise linalg.IterationStalled

    monkeypatch.setattr(linalg.PreconditionedBiCGSTAB, "solve", record)
    monkeypatch.setattr(arithmetic, "chain_width", lambda moves: 1000)
    iterated = uo.solve("queue:9,3")
    assert answers
    assert all(answer is not None for answer in answers)
    monkeypatch.setattr(linalg.PreconditionedBiCGSTAB, "solve", stall)
    direct = uo.solve("queue:9,3")
    assert_allclose(iterated.bias, direct.bias, atol=1e-10)
    assert_allclose(iterated.occupancy, direct.occupancy, atol=1e-12)
