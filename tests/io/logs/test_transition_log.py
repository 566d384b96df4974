import pickle

import numpy as np
import pytest

import ucrlopt as uo
from ucrlopt.io.logs.transition_log import unit_reward_moments

COLUMNS = [5, 2, 5, 5], ["go", "go", "go", "wait"], [0.5, -1, 2, 0], [2, 5, 2, 9]
TEXT = "Run 1\nReward;State;Action;Next state\n0,5;5;go;2\n-1;2;go;5\n2;5;go;2\n0;5;wait;9\n"
ZEROS = np.zeros(100_000, int)


def test_files_and_arrays_give_the_same_counts(tmp_path):
    (path := tmp_path / "log.csv").write_text(TEXT)
    as_floats = uo.TransitionLog(np.array(COLUMNS[0], float), *COLUMNS[1:])
    for log in (uo.load_log(path), uo.TransitionLog(*COLUMNS), pickle.loads(pickle.dumps(as_floats))):
        assert (log.states, log.actions, log.start, log.n_transitions) == ((2, 5, 9), ("go", "wait"), 1, 4)
        assert dict(log.counts.todok().items()) == {(0, 1): 1, (2, 0): 2, (3, 2): 1}
        assert log.visits.tolist() == [[1, 0], [2, 1], [0, 0]]
        assert (log.visits * log.mean_rewards).tolist() == [[-1, 0], [2.5, 0], [0, 0]]
        # The range [-1, 3] has the width 4, so rescaling to [0, 1] and back is exact.
        variances = 4**2 * unit_reward_moments(log, -1, 3)[1].reshape(3, 2)
        assert (log.visits * (variances + log.mean_rewards**2)).tolist() == [[1, 0], [4.25, 0], [0, 0]]
        assert log.reward_range == (-1, 2)


def test_unseen_states_and_actions_can_be_declared():
    log = uo.TransitionLog(*COLUMNS, states=12, actions=["wait", "stop", "go"])
    assert log.counts.shape == (36, 12)
    assert log.visits[5].tolist() == [1, 0, 2]
    with pytest.raises(uo.InputError, match="contains 9, which is not among the states"):
        uo.TransitionLog(*COLUMNS, states=6)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (([], [], [], []), "non-empty"),
        (([0, 1], [0], [0], [0]), "the same length"),
        (([0, 0], [0, 0], [0, np.nan], [0, 0]), "transition 1 has a reward"),
        (([0, 0], [0, 0], [0, 0], [0, np.nan]), "missing value"),
    ],
)
def test_bad_arrays(columns, cause):
    with pytest.raises(uo.InputError, match=cause):
        uo.TransitionLog(*columns)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace("wait;9", "wait;NA"), "line 6: next_state 'NA' is a missing value"),
        (TEXT.replace("0,5", "1,250"), "line 3: reward '1,250' is ambiguous"),
        ("state,action,next_state,probability,reward\n0,0,0,1,0", "probability column"),
        ("state,action,next_state,count,reward\n0,0,0,7,0", "count column"),
    ],
)
def test_bad_files(text, cause, tmp_path):
    (path := tmp_path / "log.csv").write_text(text)
    with pytest.raises(uo.InputError, match=cause):
        uo.load_log(path)


@pytest.mark.parametrize("offset", [1e6, -1e9, 1e13])
@pytest.mark.parametrize("rule", ["mix-ucrl", "ucrl3"])
def test_an_offset_of_the_rewards_only_shifts_the_interval(offset, rule):
    for seed in range(3):
        coins = np.random.default_rng(seed).integers(2, size=len(ZEROS))
        plain = uo.gain_interval(
            uo.TransitionLog(ZEROS, ZEROS, coins, ZEROS, states=1, actions=1), rule, reward_range=(0, 1)
        )
        log = uo.TransitionLog(ZEROS, ZEROS, offset + coins, ZEROS, states=1, actions=1)
        found = uo.gain_interval(log, rule, reward_range=(offset, offset + 1))
        assert found.low - offset <= plain.low < 0.5 < plain.high <= found.high - offset
        assert found.high - found.low <= plain.high - plain.low + 4 * np.spacing(abs(offset))
