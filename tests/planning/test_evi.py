import pickle
import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ucrlopt as uo
from tests.planning.reference import (
    SHAPES,
    Stated,
    around,
    gain_bounds_met,
    holds,
    observed,
    occupancy_gain,
    random_sets,
    single_row,
    truncated_model,
)


def exact(transitions, rewards, shape=uo.L1Ball):
    return uo.PlausibleMDP([[shape(row, 0) for row in own] for own in transitions], rewards)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_bounds_hold_the_convex_programmes_gain_at_every_sweep(shape, seed):
    sets, rewards = random_sets(shape, seed)
    model, gain = uo.PlausibleMDP(sets, rewards), occupancy_gain(sets, rewards)
    with warnings.catch_warnings(action="ignore", category=uo.ConvergenceWarning):
        for sweeps in range(1, 25):
            assert holds(uo.evi(model, tol=0, max_sweeps=sweeps), gain, 1e-7)
    plan = uo.evi(model, tol=1e-10)
    assert gain_bounds_met(plan) and plan.certified and plan.duality_gap < 1e-12
    assert plan.gain_bounds == pytest.approx((gain, gain), abs=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_fast_maximisers_agree_with_the_oracle_which_states_each_set_once(shape):
    sets, rewards = random_sets(shape, 5)
    stated = [[Stated(member) for member in own] for own in sets]
    fast, slow = (uo.evi(uo.PlausibleMDP(each, rewards), tol=1e-6) for each in (sets, stated))
    assert slow.gain_bounds == pytest.approx(fast.gain_bounds, abs=2e-6)
    assert slow.values == pytest.approx(fast.values, abs=1e-4)
    assert slow.policy.tolist() == fast.policy.tolist()
    assert gain_bounds_met(slow) and slow.certified
    assert slow.sweeps > 1 and all(len(member.statements) == 1 for own in stated for member in own)


@pytest.mark.parametrize("rule", ["ucrl-l", "ucrl-b", "mix-ucrl"])
@given(st.integers(0, 10**6), st.integers(2, 20), st.sampled_from([5, 300, 10**4, 10**7]), st.booleans())
def test_sweeps_that_start_from_the_last_answer_match_fresh_maximisers(rule, seed, size, visits, confined):
    counts, rewards, u = observed(seed, size, visits)
    rewards, u = (rewards.round(), u.round()) if seed % 2 else (rewards, u)  # Ties.
    model = uo.PlausibleMDP.from_counts(counts, rewards, rule)
    if confined:
        model = truncated_model(model, counts[:, :, -1] == 0, range(size - 1))
    sets, start = [model.set(state, 0) for state in range(size)], u
    for sweeps in range(1, 7):
        change = rewards[:, 0] + [own.maximize(u).value for own in sets] - u
        with warnings.catch_warnings(action="ignore", category=uo.ConvergenceWarning):
            plan = uo.evi(model, tol=0, max_sweeps=sweeps, initial=start, accelerate=False)
        assert plan.gain_bounds == pytest.approx((change.min(), change.max()), abs=1e-11)
        assert plan.duality_gap < 1e-12
        u = u + 0.9 * change


def test_the_policy_earns_the_lower_bound_in_a_plausible_model():
    sets, rewards = random_sets("kl", 1, size=6, n_actions=3)
    plan = uo.evi(uo.PlausibleMDP(sets, rewards), tol=1e-3)
    rows = [[member.maximize(plan.values).argmax for member in own] for own in sets]
    assert uo.evaluate(uo.MDP(rows, rewards), plan.policy).gains.min() >= plan.gain_bounds[0] - 1e-12


@pytest.mark.slow
def test_shapes_and_restrictions_mix():
    sets, rewards = random_sets("l1", 2)
    sets[1] = random_sets("box", 3)[0][1]
    sets[2] = random_sets("kl", 4)[0][2]
    assert holds(uo.evi(uo.PlausibleMDP(sets, rewards), tol=1e-9), occupancy_gain(sets, rewards), 1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_a_restricted_model_is_the_model_of_restricted_sets(shape):
    rows = np.array([[0.5, 0.5, 0], [0.8, 0.2, 0], [1, 0, 0]])
    sets, rewards = [[SHAPES[shape](row, 0.2)] for row in rows], [[0.1], [0.3], [1.0]]
    model = truncated_model(uo.PlausibleMDP(sets, rewards), [[True], [False], [False]], [0, 1])
    stated = [[Stated(sets[0][0]).restrict([0, 1])], sets[1], sets[2]]
    gain = uo.evi(uo.PlausibleMDP(stated, rewards), tol=1e-6).gain_bounds[0]
    assert holds(uo.evi(model, tol=1e-9), gain, 2e-6)
    assert uo.evi(uo.PlausibleMDP(sets, rewards)).gain_bounds[0] > gain + 0.01
    assert not model.set(0, 0).contains([0.45, 0.5, 0.05]) and sets[0][0].contains([0.45, 0.5, 0.05])


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("shape", [uo.L1Ball, uo.KLBall])
def test_periodic_and_slow_models(shape, accelerate):
    swap = uo.evi(exact([[[0, 1]], [[1, 0]]], [[1], [0]], shape), accelerate=accelerate)
    assert gain_bounds_met(swap) and holds(swap, 0.5)
    slow = exact([[[1 - 1e-4, 1e-4]], [[3e-4, 1 - 3e-4]]], [[0], [1]], shape)
    plan = uo.evi(slow, accelerate=accelerate)
    assert gain_bounds_met(plan) and holds(plan, 0.25)
    assert (plan.sweeps < 20) == accelerate


def test_unequal_gains_converge_state_by_state_and_say_so():
    plan = uo.evi(exact([[[1, 0]], [[0, 1]]], [[0], [1]]), max_sweeps=5000)
    assert not gain_bounds_met(plan) and plan.converged and "differs between states" in plan.caveats[0]
    assert plan.state_bounds == pytest.approx(np.array([[0, 0], [1, 1]]), abs=1e-12)
    assert plan.gain_bounds == pytest.approx((0, 1), abs=1e-6) and holds(plan, 0) and holds(plan, 1)


def test_an_unavailable_action_is_never_chosen_among_negative_rewards():
    stay, move = uo.L1Ball([1, 0], 0), uo.L1Ball([0, 1], 0)
    model = uo.PlausibleMDP([[None, move], [stay]], [[0, -3], [-5]])
    plan = uo.evi(model)
    assert plan.policy.tolist() == [1, 0] and holds(plan, -4)
    with pytest.raises(ValueError, match="unavailable"):
        model.set(0, 0)


def test_ties_go_to_the_least_visited_action():
    counts = np.array([[[9], [2], [5]]])
    assert uo.evi(uo.PlausibleMDP.from_counts(counts, [[1, 1, 1]], "ucrl2")).policy.tolist() == [1]


@pytest.mark.parametrize("name", ["riverswim:6", "four-room", "ergodic-riverswim:300", "garnet:2500,3,4,1"])
def test_radius_zero_is_the_true_model_at_every_size(name):
    mdp = uo.load(name)
    plan, solution = uo.evi(around(mdp, uo.KLBall, 0), tol=1e-9), uo.solve(mdp)
    assert gain_bounds_met(plan) and holds(plan, solution.gain, 1e-12)
    assert plan.values == pytest.approx(solution.bias - solution.bias.min(), abs=1e-5)


class Contaminated(uo.Ball):
    """(1 − ε) p + ε·anything, with a maximiser that joins the compiled sweep."""

    sparse = True

    def constraints(self, q):
        return [q >= (1 - self.radius) * self.center]

    @staticmethod
    def maximizer(vectors, scalars, u, q):
        for state in range(len(u)):
            q[state] = (1 - scalars[0]) * vectors[0, state]
        q[u.argmax()] += scalars[0]
        return (1 - scalars[0]) * (vectors[0] * u).sum() + scalars[0] * u.max()


@pytest.mark.slow
def test_a_users_compiled_maximiser_is_swept_without_python(monkeypatch):
    mdp = uo.load("riverswim:6")
    rows = mdp.transitions.toarray().reshape(6, 2, 6)
    boxes = [[uo.Box(0.9 * row, np.ones(6)) for row in own] for own in rows]
    model = uo.PlausibleMDP([[Contaminated(row, 0.1) for row in own] for own in rows], mdp.rewards)
    monkeypatch.setattr(uo.CompiledSet, "_maximize_on", None)
    plan = uo.evi(model, tol=1e-9)
    assert plan.certified and holds(plan, occupancy_gain(boxes, mdp.rewards), 1e-7)


def faulty(change):
    class Faulty(uo.L1Ball):
        def maximize(self, u):
            return change(super().maximize(u))

    return uo.PlausibleMDP([[Faulty([0.5, 0.5], 0.2)], [Faulty([0.3, 0.7], 0.2)]], [[0], [1]])


def test_a_missing_or_impossible_bound_is_not_certified_and_a_loose_one_widens():
    assert uo.evi(faulty(lambda best: best)).certified
    assert not uo.evi(faulty(lambda best: uo.Maximum(best.value, best.argmax, None))).certified
    assert not uo.evi(faulty(lambda best: uo.Maximum(best.value, best.argmax, best.value - 0.1))).certified
    with pytest.warns(uo.ConvergenceWarning):
        plan = uo.evi(
            faulty(lambda best: uo.Maximum(best.value, best.argmax, best.value + 0.1)), max_sweeps=99
        )
    assert plan.certified and plan.duality_gap == pytest.approx(0.1) and holds(plan, 0.75)
    with pytest.raises(ValueError, match="not a distribution"):
        uo.evi(faulty(lambda best: uo.Maximum(best.value, 2 * best.argmax, None)))


def test_inputs_are_untouched_and_models_pickle():
    sets, rewards = random_sets("box", 0)
    initial, copies = np.arange(4.0), rewards.copy()
    model = uo.PlausibleMDP(sets, rewards)
    plan = uo.evi(model, initial=initial)
    assert initial.tolist() == [0, 1, 2, 3] and (rewards == copies).all()
    assert uo.evi(pickle.loads(pickle.dumps(model)), initial=initial).gain_bounds == plan.gain_bounds
    assert uo.evi(model, initial=plan.values).sweeps == 1


BALL = uo.L1Ball([0.5, 0.5], 0.1)
MODEL = uo.PlausibleMDP([[BALL], [BALL]], [[0], [1]])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: uo.evi(MODEL, tol=-1), "tol"),
        (lambda: uo.evi(MODEL, tol=np.nan), "tol"),
        (lambda: uo.evi(MODEL, max_sweeps=0), "max_sweeps"),
        (lambda: uo.evi(MODEL, span=-1), "span"),
        (lambda: uo.evi(MODEL, initial=[0, np.nan]), "initial"),
        (lambda: uo.evi("riverswim:3", policy={0: "left"}), "no action for state 1"),
        (lambda: uo.PlausibleMDP([[BALL]], [[0]]), "size 1"),
        (lambda: uo.PlausibleMDP([[BALL], []], [[0], []]), "state 1 has no action"),
        (lambda: uo.PlausibleMDP([[BALL], [BALL]], [[0], [np.nan]]), "state 1, action 0 is NaN"),
        (lambda: uo.PlausibleMDP([[BALL], [BALL]], [[0]]), "unequal lengths"),
        (lambda: uo.PlausibleMDP.from_counts(-np.ones((2, 1, 2)), [[0], [0]], "ucrl2"), "negative"),
        (lambda: uo.PlausibleMDP.from_counts(np.ones((2, 1, 2)), [0, 0], "ucrl2"), "shape"),
        (lambda: uo.PlausibleMDP.from_counts(np.ones((2, 1, 2)), [[0], [0]], "ucrl2", delta=1), "delta"),
        (lambda: MODEL.set(2, 0), "state"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.filterwarnings("ignore::ucrlopt.ConvergenceWarning")
def test_the_policy_earns_the_lower_end_beside_a_huge_bias():
    sets = [[single_row(1, 0), single_row(1, 0)], [single_row(1e-12, 1 - 1e-12)]]
    plan = uo.evi(uo.PlausibleMDP(sets, [[0.95, 1], [0]]))
    assert [0.95, 1][plan.policy[0]] >= plan.gain_bounds[0] > 0.95


@pytest.mark.parametrize("offset", [1e9, -1e13, 2.0**50])
def test_an_offset_of_the_rewards_costs_no_digits(offset):
    # From 0 the best row leaves with probability 3/8, and from 1 with 1/8, so 3/4 of the time is spent in 1.
    sets = [[uo.L1Ball([0.75, 0.25], 0.25)], [uo.L1Ball([0.25, 0.75], 0.25)]]
    plan = uo.evi(uo.PlausibleMDP(sets, [[offset], [offset + 1]]), tol=1e-7)
    low, high = map(Fraction, plan.gain_bounds)
    assert low <= Fraction(offset) + Fraction(3, 4) <= high
    assert gain_bounds_met(plan) and high - low <= 1e-7 + 4 * np.spacing(abs(offset))


def test_a_tolerance_below_rounding_ends_soon_and_says_why():
    model = uo.PlausibleMDP([[single_row(0.5, 0.5)], [single_row(0.25, 0.75)]], [[0], [3e12]])
    with pytest.warns(uo.ConvergenceWarning, match="rounding"):
        plan = uo.evi(model)
    assert plan.sweeps < 100 and plan.gain_bounds[0] <= 2e12 <= plan.gain_bounds[1]


@pytest.mark.parametrize("rewards", [[[1e308], [-1e308]], [[0], [-1e308]]])
def test_rewards_that_would_overflow_are_named(rewards):
    with pytest.raises(uo.InputError, match="too large"):
        uo.evi(uo.PlausibleMDP([[single_row(0.99, 0.01)], [single_row(0.01, 0.99)]], rewards))


def test_state_bounds_that_stay_apart_do_not_count_as_converged():
    rows = [[[0.5, 0.25, 0.25]], [[0, 1, 0]], [[0, 0, 1]]]
    with pytest.warns(uo.ConvergenceWarning, match="bounds on the gain of some state") as caught:
        plan = uo.evi(uo.MDP(rows, [[0], [1], [0]]), tol=1e-17)
    assert not plan.converged and caught[0].filename == __file__
