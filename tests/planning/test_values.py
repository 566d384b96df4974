"""On a Gymnasium model, a discounted or finite-horizon sum ends with the episode."""

import dataclasses
from fractions import Fraction

import gymnasium
import numpy as np
import pytest

import ucrlopt as uo
from ucrlopt.planning.values import bounds_from_start

NAMES = ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalkingSlippery-v1", "Taxi-v4"]


def backward_induction(name, steps, discount=1.0, policy=None, terminal=0.0):
    """From the environment's own table, as textbooks do it: nothing follows a terminated step."""
    table = gymnasium.make(name).unwrapped.P
    moves = [(s, a, *move) for s in table for a in table[s] for move in table[s][a]]
    state, action, probability, successor, reward, terminated = map(np.array, zip(*moves, strict=True))
    values = np.zeros(len(table)) + terminal
    for _ in range(steps):
        q = np.zeros((len(table), len(table[0])))
        np.add.at(q, (state, action), probability * (reward + discount * ~terminated * values[successor]))
        values = q.max(axis=1) if policy is None else (q * policy).sum(axis=1)
    return pytest.approx(np.column_stack([values, values]), abs=1e-6)


def test_frozen_lake_has_its_usual_value():
    assert uo.discounted("gym:FrozenLake-v1", 0.99).bounds[0] == pytest.approx(0.542026, abs=2e-6)


@pytest.mark.parametrize("name", NAMES)
def test_sums_end_with_the_episode(name):
    mdp = uo.load(f"gym:{name}")
    best = uo.discounted(mdp, 0.9)
    assert best.bounds == backward_induction(name, 300, 0.9)
    assert uo.discounted(mdp, 0.9, policy=best.policy).bounds == backward_induction(name, 300, 0.9)
    assert uo.discounted(best.extreme_model(), 0.9).bounds[: mdp.n_states] == backward_induction(
        name, 300, 0.9
    )
    uniform = np.full(mdp.rewards.shape, 1 / mdp.n_actions)
    assert uo.discounted(mdp, 0.9, policy=uniform).bounds == backward_induction(name, 300, 0.9, uniform)

    terminal = np.linspace(1, 2, mdp.n_states)
    expected = backward_induction(name, 40, terminal=terminal)
    steps = uo.finite_horizon(mdp, 40, terminal=terminal)
    assert steps.bounds == expected and steps.policy.shape == (40, mdp.n_states)
    assert uo.finite_horizon(mdp, 40, terminal=terminal, policy=steps.policy).bounds == expected


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalkingSlippery-v1"])
def test_every_way_to_a_model_keeps_the_ends_of_episodes(name, tmp_path):
    uo.save(f"gym:{name}", tmp_path / "m.npz")
    for model in (
        gymnasium.make(name),
        tmp_path / "m.npz",
        uo.load(f"gym:{name}", start=1),
        uo.load_plausible(uo.load_plausible(f"gym:{name}"), start=1),
        uo.PlausibleMDP.around(f"gym:{name}", uo.KLBall, 0).operator(pessimistic=True),
    ):
        assert uo.discounted(model, 0.9).bounds == backward_induction(name, 300, 0.9)


def test_no_ball_lets_an_episode_go_on_after_its_end():
    lake = gymnasium.make("FrozenLake-v1", desc=["SG"], is_slippery=False)
    model = uo.PlausibleMDP.around(lake, uo.L1Ball, 0.4)
    # The goal is reached with probability 0.8 at each step, and then pays 1 once.
    expected = np.array([[0.8 / (1 - 0.2 * 0.9)] * 2, [0, 0]])
    assert uo.discounted(model, 0.9, pessimistic=True).bounds == pytest.approx(expected, abs=1e-6)
    assert uo.discounted(model, 0.9).bounds[1] == pytest.approx(0, abs=1e-6)


def test_what_would_lose_the_ends_of_episodes_is_refused(tmp_path):
    model = uo.PlausibleMDP.around("gym:FrozenLake-v1", uo.L1Ball, 0.1)
    with pytest.raises(uo.InputError, match="where its episodes end"):
        uo.discounted(model.operator().truncate(model.available, range(16)), 0.9)
    for path in tmp_path / "m.csv", tmp_path / "m.drn":
        for lake in "gym:FrozenLake-v1", uo.load_plausible("gym:FrozenLake-v1"):
            with pytest.raises(uo.InputError, match="ends of episodes"):
                uo.save(lake, path)
        uo.save("gym:FrozenLake-v1", path, table_only=True)
        assert uo.solve(path).gain == pytest.approx(uo.solve("gym:FrozenLake-v1").gain)


def wide_box(center, radius):
    """It holds more than its centre even at radius 0."""
    return uo.Box((center - 0.2 - radius).clip(0, 1), (center + 0.2 + radius).clip(0, 1))


def wide_ball(center, radius):
    return uo.L1Ball(center, 0.4 + radius)


def wide_hull(center, radius):
    return uo.Hull(0.8 * center + 0.2 * np.eye(2))


def wide_transport(center, radius):
    return uo.WassersteinBall(center, 0.2 + radius)


@pytest.mark.parametrize("shape", [wide_box, wide_ball, wide_hull, wide_transport])
def test_an_episode_stays_ended_under_a_shape_that_is_wide_at_radius_0(shape):
    lake = gymnasium.make("FrozenLake-v1", desc=["SG"], is_slippery=False)
    found = uo.discounted(uo.PlausibleMDP.around(lake, shape, 0), 0.9)
    # Each shape can turn 0.2 of the move to the goal into a loop. Its reward is unknown, so it may be 1.
    expected = np.array([[1 / (1 - 0.2 * 0.9)] * 2, [0, 0]])
    assert found.certified and found.bounds == pytest.approx(expected, abs=1e-6)


def test_a_shape_of_fixed_size_is_told_of_the_added_end_states():
    def weighted(center, radius):
        return uo.WeightedL1Ball(center, radius, np.ones(48))

    with pytest.raises(uo.InputError, match=r"end states are added to the 48 states.*centre of length 49"):
        uo.discounted(uo.PlausibleMDP.around("gym:CliffWalking-v1", weighted, 0.1), 0.9)


class LateEnd(gymnasium.Env):
    """The move into state 1 does not end the episode. The move after it does."""

    def __init__(self):
        self.observation_space = gymnasium.spaces.Discrete(2)
        self.action_space = gymnasium.spaces.Discrete(1)
        self.P = {0: {0: [(1.0, 1, 0.0, False)]}, 1: {0: [(1.0, 1, 0.0, True)]}}
        self.initial_state_distrib = [1.0, 0.0]


def test_an_episode_that_is_about_to_end_still_gets_its_terminal_value():
    values = [uo.finite_horizon(LateEnd(), steps, terminal=[0, 5]).bounds[0, 0] for steps in (1, 2)]
    assert values == pytest.approx([5, 0], abs=1e-9)


def test_a_discounted_horizon_ends_with_the_episode():
    terminal = np.linspace(1, 2, 16)
    found = uo.finite_horizon("gym:FrozenLake-v1", 20, discount=0.9, terminal=terminal)
    assert found.bounds == backward_induction("FrozenLake-v1", 20, 0.9, terminal=terminal)
    assert "discounted values over 20 steps" in str(found)


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ([[1, 1], [1, 1], [np.inf, np.inf]], (1, 1)),
        ([[0, 0], [0, 0], [-np.inf, np.inf]], (0, 0)),
        ([[1, 2], [np.inf, np.inf], [0, 0]], (np.inf, np.inf)),
        ([[1, 2], [-np.inf, -np.inf], [0, 0]], (-np.inf, -np.inf)),
        ([[1, 2], [1, np.inf], [0, 0]], (1, np.inf)),
        ([[-np.inf, -np.inf], [np.inf, np.inf], [0, 0]], (-np.inf, np.inf)),
    ],
)
def test_exact_and_infinite_bounds_from_the_start(bounds, expected):
    assert bounds_from_start(np.array(bounds, float), np.array([0.3, 0.7, 0])) == expected


@pytest.mark.parametrize(
    ("values", "rare"), [([1e-40, 3e-40], 0.25), ([1e-40, 1], 1e-50), ([0, 1e-300], 1e-30)]
)
def test_tiny_bounds_from_the_start_keep_their_digits(values, rare):
    low, high = bounds_from_start(np.column_stack([values, values]), np.array([1 - rare, rare]))
    mean = (1 - Fraction(rare)) * Fraction(values[0]) + Fraction(rare) * Fraction(values[1])
    assert 0 <= low <= mean <= high and high - low <= 1e-14 * mean + 1e-320


@pytest.mark.parametrize(
    ("first", "text"),
    [
        ([np.inf, np.inf], "start  inf\n"),
        ([2, np.inf], "between 2 and inf"),
        ([2.0**-133] * 2, "9.18354e-41"),
    ],
)
def test_infinite_and_tiny_bounds_are_printed(first, text):
    bounds = np.array([first, [-np.inf, -np.inf]])
    printed = str(dataclasses.replace(uo.discounted("riverswim:2", 0.5), bounds=bounds))
    assert text in printed and "-inf" in printed and "nan" not in printed
