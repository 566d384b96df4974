"""What an interval rests on must be stated, and its figures are in the user's units."""

import json
import math
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import ucrlopt as uo
from tests.io.logs.simulated_logs import corridor, trajectories
from ucrlopt.cli.app import app

STEPS = pd.DataFrame({"obs": [0, 1], "action": 0, "reward": [0, 1], "next_obs": [1, 1]}).iloc[[0, 1] * 2000]
ENDS = np.array([False, True] * 2000)
SIZES = {"states": 2, "actions": 1}


def gain(frame, **options):
    return uo.gain_interval(uo.load_log(frame, **SIZES, **options), reward_range=(0, 1))


def listed(error):
    return re.findall(r"(?m)^  ([-\w]+): ", str(error))


def test_an_episodic_log_needs_its_restart(tmp_path):
    STEPS.assign(terminated=ENDS).to_csv(path := tmp_path / "log.csv")
    for given in STEPS.assign(terminated=ENDS), path:
        with pytest.raises(uo.InputError, match="restart: the column terminated ends episodes"):
            gain(given)
        for restart in "next-row", 0, "0":
            found = gain(given, restart=restart)
            assert 0.48 < found.low < 0.5 < found.high < 0.52 and found.caveats == ()
    with pytest.raises(uo.InputError, match="restart"):
        uo.TransitionLog(*STEPS.to_numpy().T, terminated=ENDS)


@pytest.mark.parametrize("restart", ["next-row", 0])
@pytest.mark.parametrize("final", [1, 2])
def test_the_reset_row_of_a_vector_environment_is_no_step(final, restart):
    rows = [(0, 0, 0, 1, False), (1, 0, 1, final, True), (final, 0, 0, 0, False)] * 2000
    found = gain(pd.DataFrame(rows, columns=[*STEPS, "terminated"]), restart=restart)
    assert 0.48 < found.low < 0.5 < found.high < 0.52


@pytest.mark.parametrize("heading", ["is_terminal", "terminations", "Terminals", "isTerminated", "term"])
def test_other_spellings_of_terminated(heading):
    with pytest.raises(uo.InputError, match=f"restart: the column {heading}"):
        gain(STEPS.assign(**{heading: ENDS}))
    found = gain(STEPS.assign(**{heading: ENDS}), restart=0)
    assert 0.48 < found.low < 0.5 < found.high < 0.52


@pytest.mark.parametrize("heading", ["done", "dones", "next_done", "is_last", "Game over", "episode_end"])
def test_a_done_column_is_refused_until_the_user_says_what_it_marks(heading):
    with pytest.raises(uo.InputError, match=f"done: say what the column {heading} marks"):
        gain(STEPS.assign(**{heading: ENDS}), restart=0)
    on_time, late = (STEPS.assign(**{heading: flags}) for flags in (ENDS, np.r_[False, ENDS[:-1]]))
    for frame, done in (on_time, "terminated"), (late, "terminated-late"):
        found = gain(frame, restart=0, done=done)
        assert 0.48 < found.low < 0.5 < found.high < 0.52
    assert gain(on_time, done="truncated").low > 0.98


@pytest.mark.parametrize(
    "column",
    [
        {"not_done": ~ENDS},
        {"masks": 1.0 - ENDS},
        {"discount": 0.99 * ~ENDS},
        {"episode_starts": ~ENDS},
        {"episode": np.arange(4000) // 2},
        {"step_type": 2 * ENDS},
        {"fertig": ENDS},
        {"neu": ~ENDS},
        {"status": np.where(ENDS, "goal", "running")},
    ],
    ids=lambda column: next(iter(column)),
)
def test_no_column_that_may_mark_ends_is_ignored(column, tmp_path):
    STEPS.assign(**column).to_csv(path := tmp_path / "log.csv")
    for given in STEPS.assign(**column), path:
        with pytest.raises(uo.InputError, match=f"the column {next(iter(column))} "):
            gain(given)


def test_an_unknown_column_is_noticed_by_the_reset_rows_after_it():
    rows = [(0, 0, 0, 1, 0), (1, 0, 1, 1, 1), (1, 0, 0, 0, 0)] * 100
    with pytest.raises(uo.InputError, match="the column fertig may mark"):
        gain(pd.DataFrame(rows, columns=[*STEPS, "fertig"]))


def test_unrelated_columns_are_ignored():
    (walk,), rng = trajectories(corridor(), 3000, 1, seed=0), np.random.default_rng(0)
    frame = pd.DataFrame(dict(zip(STEPS, walk, strict=True)))
    others = {name: rng.random(3000) < 0.1 for name in ("explored", "abandoned", "determined", "weekend")}
    others |= {"end_time": np.arange(3000) + 0.5, "start": "2024-01-01", "run": np.arange(3000) // 1000}
    others |= {"info": [{"prob": 1}] * 3000, "action_mask": [np.ones(2)] * 3000, "done": False, "episode": 0}
    assert (uo.load_log(frame.assign(**others)).counts != uo.load_log(frame).counts).nnz == 0


def test_a_rare_loss_that_the_log_lacks_needs_the_reward_range():
    zeros = np.zeros(2300, int)
    log = uo.TransitionLog(zeros, zeros, zeros + 1, zeros, states=1, actions=1)
    for ask in uo.gain_interval, lambda log: uo.safe_policy(log, [0]):
        with pytest.raises(uo.InputError) as error:
            ask(log)
        assert listed(error.value) == ["reward_range"]
    found = uo.gain_interval(log, reward_range=(-1e4, 1))
    assert found.low < 1 - 3e-4 * 10_001 < found.high
    assert uo.gain_interval(log, known_rewards=[[-2]]).low == -2


def test_states_and_actions_are_needed_where_the_gain_depends_on_them():
    def missing(sizes, **options):
        with pytest.raises(uo.InputError) as error:
            uo.gain_interval(uo.TransitionLog([0, 1], [0, 0], [0, 1], [1, 0], **sizes), **options)
        return listed(error.value)

    assert missing({"actions": 1}, reward_range=(0, 1)) == ["states"]
    assert missing({}) == ["states", "actions", "reward_range"]
    assert missing({"states": "seen"}) == ["actions", "reward_range"]
    assert missing({}, policy=[0, 0]) == missing({}, available=[[1], [1]]) == ["states", "reward_range"]
    assert missing({}, support=np.ones((2, 1, 2))) == ["reward_range"]
    log = uo.TransitionLog([0, 1], [0, 0], [0, 1], [1, 0], states="seen")
    assert list(log.states) == [0, 1] and uo.safe_policy(log, [0, 0], reward_range=(0, 1)).caveats == ()


def test_one_error_lists_all_that_is_missing(tmp_path):
    rows = [(0, 0, 0, 1, False), (1, 0, 1, 2, True), (2, 0, 0, 0, False)] * 100
    (frame := pd.DataFrame(rows, columns=[*STEPS, "dones"])).to_csv(path := tmp_path / "log.csv")
    everything = ["done", "restart", "autoreset_mode", "states", "actions", "reward_range"]
    for read in uo.gain_interval, uo.load_log:
        for given in frame, path:
            with pytest.raises(uo.InputError) as error:
                read(given)
            assert listed(error.value) == listed(pickle.loads(pickle.dumps(error.value))) == everything
    with pytest.raises(uo.InputError) as error:
        uo.gain_interval(path, policy=[0, 0], reward_range=(0, 1))
    assert listed(error.value) == everything[:4]

    flags = ["--done=terminated", "--restart=next-row", "--autoreset-mode=next-step", "--states=seen"]
    flags += ["--actions=1", "--reward-range 0 1"]
    for count in (0, 2, 4, 5):
        refused = CliRunner().invoke(app, ["interval", str(path), *" ".join(flags[:count]).split()])
        assert listed(refused.stderr) == [re.split("[= ]", flag)[0] for flag in flags[count:]]
        assert refused.exit_code == 2 and "_" not in refused.stderr
    command = ["interval", str(path), *" ".join(flags).split(), "--max-episode-steps=inf", "--num-envs=1"]
    found = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert found["low"] < 0.5 < found["high"] and found["transitions"] == 200


def test_a_warning_gives_the_gain_in_the_users_units():
    queue = uo.load("queue:4")
    ((state, action, reward, successor),) = trajectories(queue, 30, 1, seed=0)
    scaled = np.interp(reward, queue.reward_range, (-506, -400))
    log = uo.TransitionLog(state, action, scaled, successor, states=4, actions=2)
    with pytest.warns(uo.ConvergenceWarning) as caught:
        found = uo.gain_interval(log, reward_range=(-506, -400), support=queue.transitions, tol=1e-15)
    for warning in caught:
        low, high = map(float, re.search(r"between (\S+) and ([^\s,]+)", str(warning.message)).groups())
        assert -506 <= low <= found.low < found.high <= high <= -400


def test_no_figure_is_minus_zero(tmp_path):
    costs = STEPS.assign(reward=-STEPS.reward.astype(float))
    log = uo.load_log(costs, states=2, actions=2)
    found = uo.gain_interval(log, reward_range=(-1, -0.0))
    known = uo.gain_interval(log, known_rewards=[[-0.0, -0.0], [-1, -0.0]])
    for zero in found.high, found.reward_range[1], found.state_bounds[0, 1], log.reward_range[1], known.high:
        assert zero == 0 and math.copysign(1, zero) == 1
    costs.to_csv(path := tmp_path / "log.csv")
    command = ["interval", str(path), "--states=2", "--actions=2", "--reward-range", "-1", "-0"]
    assert " and 0, except" in CliRunner().invoke(app, command).stdout
