import pickle

import numpy as np
import pytest

import ucrlopt as uo

COLUMNS = [5, 2, 5, 5], ["go", "go", "go", "wait"], [0.5, -1, 2, 0], [2, 5, 2, 9]
TEXT = "Run 1\nReward;State;Action;Next state\n0,5;5;go;2\n-1;2;go;5\n2;5;go;2\n0;5;wait;9\n"


def test_files_and_arrays_give_the_same_tallies(tmp_path):
    (path := tmp_path / "log.csv").write_text(TEXT)
    as_floats = uo.TransitionLog(np.array(COLUMNS[0], float), *COLUMNS[1:])
    for log in (uo.load_log(path), uo.TransitionLog(*COLUMNS), pickle.loads(pickle.dumps(as_floats))):
        assert (log.states, log.actions, log.start, log.n_transitions) == ((2, 5, 9), ("go", "wait"), 1, 4)
        assert dict(log.counts.todok().items()) == {(0, 1): 1, (2, 0): 2, (3, 2): 1}
        assert log.visits.tolist() == [[1, 0], [2, 1], [0, 0]]
        assert log.reward_sums.tolist() == [[-1, 0], [2.5, 0], [0, 0]]
        assert log.reward_squares.tolist() == [[1, 0], [4.25, 0], [0, 0]]
        assert log.reward_range == (-1, 2)


def test_unseen_states_and_actions_can_be_declared():
    log = uo.TransitionLog(*COLUMNS, states=12, actions=["wait", "stop", "go"])
    assert log.counts.shape == (36, 12)
    assert log.visits[5].tolist() == [1, 0, 2]
    with pytest.raises(uo.InputError, match="has 9, which is not among the states"):
        uo.TransitionLog(*COLUMNS, states=6)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (([], [], [], []), "non-empty"),
        (([0, 1], [0], [0], [0]), "one length"),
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
