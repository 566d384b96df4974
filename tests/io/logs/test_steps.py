"""Logs made by real Gymnasium loops give an interval that holds the gain, or are refused with the cause."""

import math
from functools import cache
from typing import NamedTuple

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import ucrlopt as uo

SIZES = {"states": "seen", "actions": "seen"}
COLUMNS = ["obs", "action", "reward", "next_obs", "terminated", "truncated"]


class Task(NamedTuple):
    """One action. ``moves[s]`` lists (probability, observation, reward, terminated)."""

    moves: list
    start: list
    gain: float  # The mean reward of an episode over its mean length.


TASKS = {
    "two steps": Task([[(1, 1, 0, False)], [(1, 2, 1, True)]], [1, 0], 1 / 2),
    # The final observation is also a state in which play goes on.
    "random length": Task([[(1, 1, 0, False)], [(0.5, 1, 1, True), (0.5, 1, 0, False)]], [1, 0], 1 / 3),
    "random start": Task(
        [[(1, 1, 0.25, False)], [(1, 2, 0.5, False)], [(0.5, 3, 1, True), (0.5, 2, 0, False)]],
        [0.5, 0.5, 0],
        (0.125 + 0.5 + 1) / (0.5 + 1 + 2),
    ),
    "no end": Task([[(1, 1, 0, False)], [(0.9, 1, 1, False), (0.1, 0, 1, False)]], [1, 0], 10 / 11),
    "no end, random start": Task([[(1, 1, 0, False)], [(1, 1, 1, False)]], [0.5, 0.5], 1),
}


class TaskEnv(gymnasium.Env):
    def __init__(self, task):
        self.task = task
        self.observation_space, self.action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(1)

    def draw(self, chances):
        return int(np.searchsorted(np.cumsum(chances), self.np_random.random(), side="right"))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.draw(self.task.start)
        return self.state, {}

    def step(self, action):
        moves = self.task.moves[self.state]
        _, self.state, reward, terminated = moves[self.draw([move[0] for move in moves])]
        return self.state, reward, terminated, False, {}


def make(name, limit):
    env = TaskEnv(TASKS[name])
    return env if limit is None else gymnasium.wrappers.TimeLimit(env, limit)


@cache
def single_loop(name, limit, *, autoreset=False, steps=6000, seed=0):
    env, rows = make(name, limit), []
    env = gymnasium.wrappers.Autoreset(env) if autoreset else env
    obs, _ = env.reset(seed=seed)
    for _ in range(steps):
        next_obs, reward, terminated, truncated, _ = env.step(0)
        rows.append((obs, 0, reward, next_obs, terminated, truncated))
        obs = env.reset()[0] if (terminated or truncated) and not autoreset else next_obs
    return pd.DataFrame(rows, columns=COLUMNS)


@cache
def vector_loop(name, limit, mode, count, steps=6000):
    envs, rows = SyncVectorEnv([lambda: make(name, limit)] * count, autoreset_mode=mode), []
    obs, _ = envs.reset(seed=0)
    action = np.zeros(count, int)
    for _ in range(steps // count):
        next_obs, reward, terminated, truncated, info = envs.step(action)
        final = info.get("final_obs", [None] * count)
        rows += zip(obs, action, reward, next_obs, terminated, truncated, final, range(count), strict=True)
        obs, ends = next_obs, terminated | truncated
        if mode == AutoresetMode.DISABLED and ends.any():
            obs, _ = envs.reset(options={"reset_mask": ends})
    return pd.DataFrame(rows, columns=[*COLUMNS, "final_obs", "env_id"])


def assert_holds(name, log):
    """Every counted transition can happen, and the interval is narrow and holds the gain."""
    task = TASKS[name]
    for state, successor in zip(*log.counts.nonzero(), strict=True):
        moves = task.moves[log.states[state]]
        possible = {observation for _, observation, _, terminated in moves if not terminated}
        possible |= set(np.flatnonzero(task.start)) if any(move[3] for move in moves) else set()
        assert log.states[successor] in possible
    found = uo.gain_interval(log, reward_range=(0, 1))
    assert found.low <= task.gain <= found.high and found.certified and found.caveats == ()
    assert found.high - found.low < 0.25


def as_written(frame):
    """The same rows with the columns that various programs keep, and what their done column marks."""
    plain, either = frame[COLUMNS], frame.terminated | frame.truncated
    late = either.groupby(frame.env_id).shift(fill_value=False)
    yield frame, None
    yield plain, None
    if frame.terminated.any():
        yield plain.drop(columns="truncated"), None
    yield plain.drop(columns="next_obs"), None
    yield plain.drop(columns="truncated").assign(done=either), "either"
    yield plain.assign(dones=late), "either-late"
    yield plain.drop(columns="terminated").assign(done=either), "either"
    yield plain[COLUMNS[:4]].assign(dones=either, timeouts=frame.truncated & ~frame.terminated), "either"
    yield plain[COLUMNS[:4]].assign(done=either), "either"
    yield plain[COLUMNS[:3]].assign(dones=late), "either-late"


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("limit", [None, 4])
@pytest.mark.parametrize("name", list(TASKS)[:4])
def test_a_vector_loop_holds_the_gain_or_names_what_is_missing(name, limit, mode, count):
    restarts = ["next-row", 0] if TASKS[name].start[0] == 1 else ["next-row"]
    for frame, done in as_written(vector_loop(name, limit, mode, count)):
        facts = {"autoreset_mode": mode, "max_episode_steps": limit or math.inf, "num_envs": count}
        facts |= {"done": done} if done else {}
        for restart in restarts:
            assert_holds(name, uo.load_log(frame, restart=restart, **SIZES, **facts))
            # A user who states only what the errors ask for.
            stated = {}
            while True:
                try:
                    log = uo.load_log(frame, restart=restart, **SIZES, **stated)
                    break
                except uo.InputError as error:
                    asked = {key: facts[key] for key in facts.keys() - stated.keys() if key in str(error)}
                    assert asked, error
                    stated |= asked
            assert_holds(name, log)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_resets_at_a_time_limit_are_noticed_where_no_column_marks_them(mode, count):
    with pytest.raises(uo.InputError, match="Add a column named truncated"):
        uo.load_log(vector_loop("no end", 4, mode, count)[COLUMNS[:5]], **SIZES)
    with pytest.raises(uo.InputError, match="autoreset_mode"):
        uo.load_log(vector_loop("no end", 4, mode, count)[COLUMNS[:5]][:30], restart=0, **SIZES)
    assert_holds("no end", uo.load_log(vector_loop("no end", None, mode, count)[COLUMNS[:5]], **SIZES))


@pytest.mark.parametrize("limit", [None, 2, 4])
@pytest.mark.parametrize("name", TASKS)
def test_a_loop_that_resets_by_itself_needs_only_the_restart(name, limit):
    frame = single_loop(name, limit)
    assert_holds(name, uo.load_log(frame, restart="next-row", **SIZES))
    restart = "next-row" if frame.terminated.any() else None
    assert_holds(name, uo.load_log(frame.drop(columns="truncated"), restart=restart, **SIZES))


def test_rows_that_are_all_truncated_do_not_show_their_order():
    frame = vector_loop("random start", 1, AutoresetMode.SAME_STEP, 3, steps=600)
    with pytest.raises(uo.InputError, match="autoreset_mode"):
        uo.load_log(frame[COLUMNS], **SIZES)


@pytest.mark.parametrize("limit", [None, 4])
@pytest.mark.parametrize("name", list(TASKS)[:3])
def test_the_row_after_an_end_is_no_step_under_next_step_autoreset(name, limit):
    frame = single_loop(name, limit, autoreset=True)
    resets = (frame.terminated | frame.truncated)[:-1].sum()
    for facts in SIZES | {"autoreset_mode": "next-step"}, {"states": len(TASKS[name].moves), "actions": 1}:
        log = uo.load_log(frame, restart="next-row", **facts)
        assert_holds(name, log)
        assert log.n_transitions == len(frame) - resets - frame.terminated.iloc[-1]


@pytest.mark.parametrize("begin", range(3))
@pytest.mark.parametrize("name", ["random length", "random start"])
def test_rows_that_cannot_be_first_steps_show_next_step_autoreset(name, begin):
    frame = single_loop(name, 4, autoreset=True)[begin:]
    assert_holds(name, uo.load_log(frame, restart="next-row", **SIZES))


def test_the_final_observation_shows_next_step_autoreset_if_it_depends_on_the_last_step():
    rows = [(0, 0, 0, 2, True), (2, 0, 0, 0, False), (0, 0, 0, 1, False), (1, 0, 1, 3, True)]
    frame = pd.DataFrame([*rows, (3, 0, 0, 0, False)] * 100, columns=COLUMNS[:5])
    log = uo.load_log(frame, restart="next-row", **SIZES)
    assert log.counts.toarray().tolist() == [[100, 100], [100, 0]]


def test_reset_rows_are_not_guessed_where_they_may_be_first_steps():
    # These are also the rows of episodes 2, 0, 1 under same-step autoreset, without the very first.
    frame = single_loop("two steps", None, autoreset=True)
    with pytest.raises(uo.InputError, match="autoreset_mode"):
        uo.load_log(frame, restart="next-row", **SIZES)
    log = uo.load_log(frame, restart="next-row", autoreset_mode="same-step", **SIZES)
    assert log.n_states == 3


def test_rows_that_depend_on_their_action_or_that_pay_are_first_steps():
    sure = [(0, 0, 0, 1, False), (1, 0, 1, 0, True), (0, 1, 0, 2, False), (2, 0, 0, 0, True)]
    paying = [(0, 0, 0.5, 1, False), (1, 0, 1, 0, True)] * 2
    for rows in sure, paying:
        log = uo.load_log(pd.DataFrame(rows * 100, columns=COLUMNS[:5]), restart="next-row", **SIZES)
        assert log.n_transitions == 399


def test_a_single_observation_hides_how_many_environments_take_turns():
    rows = [(0, 0, 1, 0, True, False)] * 4 + [(0, 0, 0, 0, False, False)] * 4
    frame = pd.DataFrame(rows * 100, columns=COLUMNS)
    with pytest.raises(uo.InputError, match=r"(?s)num_envs: .*autoreset_mode: "):
        uo.load_log(frame, restart=0, **SIZES)
    log = uo.load_log(frame, restart=0, num_envs=4, **SIZES)
    # Each environment's first row is left out too, since it begins where the reset rows do.
    assert log.mean_rewards[0, 0] * log.visits[0, 0] == log.n_transitions == 400 - 4


@pytest.mark.parametrize("count", [3, 100])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED])
def test_the_rows_show_how_many_environments_take_turns(mode, count):
    frame = vector_loop("random start", 4, mode, count)[COLUMNS]
    log = uo.load_log(frame, restart="next-row", **SIZES)
    assert_holds("random start", log)
    assert (log.counts != uo.load_log(frame, restart="next-row", num_envs=count).counts).nnz == 0


def test_runs_that_were_joined_within_an_episode_are_read_once_they_are_numbered():
    frame = vector_loop("random start", 4, AutoresetMode.SAME_STEP, 12).sort_values("env_id", kind="stable")
    facts = {"restart": "next-row", "autoreset_mode": "same-step", "max_episode_steps": 4}
    with pytest.raises(uo.InputError, match="number them in a column named env_id"):
        uo.load_log(frame[COLUMNS], **facts)
    assert_holds("random start", uo.load_log(frame[[*COLUMNS, "env_id"]], **facts, **SIZES))


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_unmarked_resets_to_a_random_start_are_noticed(mode):
    with pytest.raises(uo.InputError, match="Add a column named truncated"):
        uo.load_log(vector_loop("no end, random start", 4, mode, 3)[COLUMNS[:5]], **SIZES)


def test_a_named_restart_shows_next_step_autoreset():
    frame = single_loop("random length", 4, autoreset=True)
    assert_holds("random length", uo.load_log(frame, restart=0, **SIZES))


@pytest.mark.parametrize("change", ["shifted rewards", "shuffled"])
def test_next_step_autoreset_is_suspected_in_a_changed_log(change):
    frame = single_loop("random length", 4, autoreset=True)
    changed = {
        "shifted rewards": frame.assign(reward=frame.reward - 1),
        "shuffled": frame.sample(frac=1, random_state=0),
    }
    with pytest.raises(uo.InputError, match="autoreset_mode"):
        uo.load_log(changed[change], restart=0 if change == "shuffled" else "next-row", **SIZES)


def test_next_step_autoreset_is_seen_in_runs_that_stop_at_an_end():
    frame = single_loop("random length", 4, autoreset=True)
    joined = frame.drop(index=np.flatnonzero(frame.terminated)[:-1:5] + 1)
    assert_holds("random length", uo.load_log(joined, restart="next-row", **SIZES))


def test_done_beside_truncated_does_not_say_which_steps_terminated():
    frame = single_loop("random length", 3)
    frame = frame.drop(columns="terminated").assign(done=frame.terminated | frame.truncated)
    with pytest.raises(uo.InputError, match="what the column done marks"):
        uo.load_log(frame, restart=0, **SIZES)
    with pytest.raises(
        uo.InputError, match="max_episode_steps: an episode can terminate exactly at its time limit"
    ):
        uo.load_log(frame, restart=0, done="either", **SIZES)
    assert_holds("random length", uo.load_log(frame, restart=0, done="either", max_episode_steps=3, **SIZES))


def test_a_same_step_reset_needs_the_final_observation_or_the_time_limit():
    frame = vector_loop("random length", 3, AutoresetMode.SAME_STEP, 1)
    with pytest.raises(uo.InputError, match="max_episode_steps or a column named final_obs"):
        uo.load_log(frame[COLUMNS], restart=0, **SIZES)
    whole = uo.load_log(frame, restart=0, **SIZES)
    assert_holds("random length", whole)
    assert whole.n_transitions == len(frame)

    # Half of the steps from state 1 terminate. Dropping only the truncated ones would make that 3 in 5.
    log = uo.load_log(frame[COLUMNS], restart=0, autoreset_mode="same-step", max_episode_steps=3, **SIZES)
    assert_holds("random length", log)
    assert abs(log.counts[1, 0] / log.visits[1, 0] - 0.5) < 2 / math.sqrt(log.visits[1, 0])
    assert abs(log.visits[1, 0] - log.visits[0, 0]) <= 1


def test_cleanrl_stores_the_final_observation_of_truncated_steps_only():
    frame = vector_loop("random start", 4, AutoresetMode.SAME_STEP, 3)
    real = frame.final_obs.where(frame.truncated, frame.next_obs)
    buffer = {"obs": frame.obs, "actions": frame.action, "rewards": frame.reward, "real_next_obs": real}
    buffer |= {"terminations": frame.terminated, "truncations": frame.truncated}
    by_time = {name: column.to_numpy().reshape(-1, 3) for name, column in buffer.items()}
    for given in buffer, by_time:
        for num_envs in None, 3:
            assert_holds("random start", uo.load_log(given, restart="next-row", num_envs=num_envs, **SIZES))


def test_the_error_about_a_cleanrl_rollout_lists_all_that_reading_it_takes():
    *_, (rollout, _) = as_written(vector_loop("random start", 4, AutoresetMode.NEXT_STEP, 3))
    with pytest.raises(
        uo.InputError, match=r"(?s)num_envs: .*done: .*restart: .*autoreset_mode: .*max_episode_steps"
    ):
        uo.load_log(rollout, **SIZES)


def test_a_d4rl_dataset_without_next_observations():
    frame = single_loop("random start", 4)
    dataset = {"observations": frame.obs.to_numpy(np.float32)[:, None], "actions": frame.action}
    dataset |= {"rewards": frame.reward, "terminals": frame.terminated, "timeouts": frame.truncated}
    dataset |= {"infos/qpos": np.zeros((len(frame), 2)), "metadata/algorithm": "random"}
    with pytest.raises(uo.InputError, match=r"(?s)num_envs: .*needs max_episode_steps"):
        uo.load_log(dataset, restart="next-row", **SIZES)
    log = uo.load_log(dataset, restart="next-row", num_envs=1, max_episode_steps=4, **SIZES)
    assert_holds("random start", log)


def test_rlds_marks_the_row_of_the_final_observation():
    frame = single_loop("random start", 4, autoreset=True)
    is_last = (frame.terminated | frame.truncated).shift(fill_value=False)
    steps = {"observation": frame.obs, "action": np.where(is_last, -1, 0), "reward": frame.reward}
    steps |= {"is_first": is_last.shift(fill_value=True), "is_last": is_last}
    steps |= {"is_terminal": frame.terminated.shift(fill_value=False)}
    with pytest.raises(uo.InputError, match="what the column is_last marks"):
        uo.load_log(steps, restart="next-row", num_envs=1, **SIZES)
    facts = {"done": "either-late", "autoreset_mode": "next-step", "num_envs": 1}
    assert_holds("random start", uo.load_log(steps, restart="next-row", **facts, **SIZES))


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"autoreset_mode": "next-step"}, "must begin at the final observation"),
        ({"autoreset_mode": "same-step", "max_episode_steps": 3}, "step 3 of its episode"),
        ({"autoreset_mode": "same-step", "max_episode_steps": 5}, "step 4 of its episode"),
        ({"autoreset_mode": "same-step", "max_episode_steps": math.inf}, "is truncated"),
        ({"autoreset_mode": "sometimes"}, "next-step, same-step or disabled"),
        ({"max_episode_steps": 0}, "whole number"),
        ({"num_envs": 2}, "needs the rows in order"),
        ({"done": "either"}, "the log has no such column"),
        ({"done": "yes"}, "terminated, truncated or either"),
        ({"restart": 0}, "the episode after this one starts in 1"),
    ],
)
def test_a_statement_that_the_log_contradicts_is_refused(facts, cause):
    with pytest.raises(uo.InputError, match=cause):
        uo.load_log(single_loop("random start", 4), **{"restart": "next-row"} | facts)


def test_ends_that_are_stored_one_row_late_are_noticed():
    frame = single_loop("two steps", None)
    with pytest.raises(uo.InputError, match="one row late"):
        late = frame.assign(terminated=frame.terminated.shift(fill_value=False))
        uo.load_log(late, restart=0, autoreset_mode="disabled")


def test_a_sample_of_the_rows_does_not_show_the_next_start():
    frame = single_loop("random start", None)
    sample = frame.sample(frac=0.85, random_state=0).sort_index()
    with pytest.raises(uo.InputError, match="needs the rows in order"):
        uo.load_log(sample, restart="next-row", **SIZES)


def test_joined_runs_and_shuffled_rows_are_read_where_they_can_be():
    runs = [single_loop("random start", 4, steps=1000, seed=seed) for seed in range(6)]
    assert_holds("random start", uo.load_log(pd.concat(runs), restart="next-row", **SIZES))
    shuffled = single_loop("two steps", None).sample(frac=1, random_state=0)
    assert_holds("two steps", uo.load_log(shuffled, restart=0, **SIZES))


def test_environments_that_stop_at_an_end_do_not_lose_only_their_terminated_steps():
    frame = single_loop("random length", None)
    episode = frame.terminated.shift(fill_value=False).cumsum()
    log = uo.load_log(frame.assign(env_id=episode // 2), restart="next-row", **SIZES)
    found = uo.gain_interval(log, reward_range=(0, 1))
    assert found.low <= 1 / 3 <= found.high
