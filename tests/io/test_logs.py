import pickle

import numpy as np
import pandas as pd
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


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT, "nan", "None", "", np.inf])
@pytest.mark.parametrize("labels", [["a", "b", "a"], [0, 1, 0]], ids=["named", "numbered"])
@pytest.mark.parametrize("column", ["state", "next_state"])
def test_a_missing_state_is_refused_with_its_row(column, labels, missing, tmp_path):
    columns = {"state": labels, "action": [0] * 3, "reward": [0] * 3, "next_state": labels}
    columns[column] = [*labels[:2], missing]
    for given in columns, pd.DataFrame(columns):
        with pytest.raises(uo.InputError, match=f"transition 2: {column} .* missing value"):
            uo.load_log(given)
    pd.DataFrame(columns).to_csv(path := tmp_path / "log.csv")
    with pytest.raises(uo.InputError, match=f"line 4: {column} "):
        uo.load_log(path)


def test_what_only_looks_like_a_missing_value():
    log = uo.TransitionLog(["none", "NA"], ["None", "go"], [0, 0], ["NA", "none"], states=["none", "NA"])
    assert (log.states, log.actions) == (("none", "NA"), ("None", "go"))
    log = uo.TransitionLog(["a", "b"], [0, 0], [0, 1], ["b", None], terminated=[0, 1], restart="a")
    assert log.counts.toarray().tolist() == [[0, 1], [1, 0]]
    with pytest.raises(uo.InputError, match="transition 1: action"):
        uo.TransitionLog([0, 0], np.ma.array([0, 0], mask=[0, 1]), [0, 0], [0, 0])


def test_large_labels_are_kept_apart():
    ids = [2**60, 2**60 + 1]
    for state in np.array(ids, np.uint64), [np.uint64(ids[0]), np.int64(ids[1])]:
        log = uo.TransitionLog(state, [0, 0], [0, 1], np.array(ids[::-1], np.int64))
        assert log.states == tuple(ids) and log.counts.toarray().tolist() == [[0, 1], [1, 0]]
    for rounded in np.array(ids, float), np.array([2**24, 2**24 + 1], np.float32), ["1.15292E+18"] * 2:
        with pytest.raises(uo.InputError, match="too large for a float to keep labels apart"):
            uo.TransitionLog(rounded, [0, 0], [0, 1], rounded)


def test_observations_that_are_tuples_or_arrays_are_labels():
    cells = [np.zeros(2000, int), np.eye(2000, dtype=int)[1000]]
    for states in cells, [(1, 2), (2, 1)]:
        frame = pd.DataFrame({"obs": states, "action": 0, "reward": 0, "next_obs": states[::-1]})
        assert uo.load_log(frame).counts.toarray().tolist() == [[0, 1], [1, 0]]
