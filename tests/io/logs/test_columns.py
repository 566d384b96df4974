import json
import pickle

import numpy as np
import pandas as pd
import pyarrow
import pytest
from typer.testing import CliRunner

import ucrlopt as uo
from tests.io.logs.simulated_logs import corridor, episodic, trajectories
from ucrlopt.cli.app import app

(WALK,) = trajectories(corridor(), 6000, 1, seed=0)
FRAME = pd.DataFrame(episodic(WALK)).set_axis(np.arange(6000)[::-1])


def test_a_frame_a_dict_and_a_file_give_the_walk_with_its_restarts(tmp_path):
    FRAME.to_csv(path := tmp_path / "log.csv")
    kept = 6000 - (WALK[0][-1] == 2)
    expected = uo.TransitionLog(*(column[:kept] for column in WALK))
    habits = FRAME.astype({"obs": "category", "next_obs": "Int64", "terminated": float}).rename(
        columns=str.upper
    )
    for given in FRAME, episodic(WALK), path, habits:
        log = uo.load_log(given, restart="next-row")
        assert (log.counts != expected.counts).nnz == 0
        assert log.states == expected.states


def test_a_truncated_step_is_an_ordinary_transition():
    columns = {"obs": [0, 0, 1], "action": [0] * 3, "reward": [0] * 3, "next_obs": [1, 1, 9]}
    log = uo.load_log(columns | {"terminated": [0, 0, 1], "truncated": [1, 0, 0]}, restart=0)
    assert log.counts.toarray().tolist() == [[0, 2], [1, 0]]


@pytest.mark.parametrize(
    ("given", "restart", "cause"),
    [
        (FRAME.sample(frac=1, random_state=0), "next-row", "needs the rows in order"),
        (FRAME.drop(columns="terminated"), 0, "needs a column"),
        (FRAME.drop(columns="next_obs"), None, "next_state is missing"),
        (FRAME.assign(terminated="maybe"), 0, "true or false, not 'maybe'"),
        (FRAME.assign(count=2), None, "count column"),
        (FRAME.assign(reward=np.nan), None, "not finite"),
        (FRAME.assign(is_terminal=False), 0, "terminated and is_terminal differ"),
        (FRAME.assign(terminated=False).to_dict("list") | {"truncated": [0]}, 0, "truncated has shape"),
        (FRAME, "start", "'next-row' or a state"),
        (FRAME.to_numpy(), None, "not ndarray"),
    ],
)
def test_bad_frames(given, restart, cause):
    with pytest.raises(uo.InputError, match=cause):
        uo.load_log(given, restart=restart)


@pytest.mark.parametrize("categories", [False, True])
def test_an_arrow_table_is_read_like_a_frame(categories):
    named = FRAME.assign(action=np.array(["walk", "run"])[FRAME.action])
    table = pyarrow.Table.from_pandas(named.astype({"action": "category"}) if categories else named)
    expected = uo.load_log(named, restart="next-row")
    for given in table, table.to_batches()[0], pyarrow.concat_tables([table[:100], table[100:]]):
        log = uo.load_log(given, restart="next-row")
        assert (log.counts != expected.counts).nnz == 0 and log.actions == expected.actions


def test_a_null_among_arrow_categories_is_a_missing_value():
    names = pyarrow.array(["a", None, "b"]).dictionary_encode()
    table = pyarrow.table({"state": names, "action": [0] * 3, "reward": [0] * 3, "next_state": ["a"] * 3})
    with pytest.raises(uo.InputError, match="transition 1: state 'None' is a missing value"):
        uo.load_log(table)


def test_an_interval_pickles_whatever_its_rule():
    log = uo.load_log(FRAME, restart="next-row", states=3, actions=2)
    found = uo.gain_interval(
        log, lambda counts, delta: uo.L1Ball(counts / counts.sum(), 0.1), reward_range=(0, 1)
    )
    assert pickle.loads(pickle.dumps(found)).low == found.low


def test_the_command_gives_a_safe_policy_and_the_bottlenecks(tmp_path):
    FRAME.to_csv(tmp_path / "log.csv")
    (tmp_path / "slow.csv").write_text("state,action\n0,0\n1,0\n2,0\n")
    command = ["interval", f"{tmp_path}/log.csv", "--restart=next-row", "--explain"]
    command += ["--states=3", "--actions=seen", "--reward-range", "0", "1"]
    found = json.loads(
        CliRunner().invoke(app, [*command, f"--baseline={tmp_path}/slow.csv", "--json"]).stdout
    )
    assert found["improved"] and (found["safe_policy"]["0"], found["safe_policy"]["1"]) == (1, 1)
    assert found["low"] < uo.solve(corridor()).gain < found["high"] and found["bottlenecks"]
    printed = CliRunner().invoke(app, [*command, f"--policy={tmp_path}/slow.csv"]).stdout
    assert "The policy's gain is between 0.0" in printed and "forecast to halve" in printed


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
        with pytest.raises(uo.InputError, match="different labels may round to the same float"):
            uo.TransitionLog(rounded, [0, 0], [0, 1], rounded)


def test_observations_that_are_tuples_or_arrays_are_labels():
    cells = [np.zeros(2000, int), np.eye(2000, dtype=int)[1000]]
    for states in cells, [(1, 2), (2, 1)]:
        frame = pd.DataFrame({"obs": states, "action": 0, "reward": 0, "next_obs": states[::-1]})
        assert uo.load_log(frame).counts.toarray().tolist() == [[0, 1], [1, 0]]
