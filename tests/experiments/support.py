"""Agents and files of the kind that a user writes, and the command line in a process of its own."""

import functools
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import ucrlopt as uo
from ucrlopt.planning.threads import thread_limit

USER_CODE = """
import os
import time
from pathlib import Path

import numpy as np
import ucrlopt as uo
from {helper} import radius

FOLDER = {folder!r}


def rule(counts, delta):
    return uo.L1Ball(counts / counts.sum(), radius(counts.sum(), delta))


class Blend(uo.Ball):
    "The center, blended with any distribution."

    def constraints(self, q):
        return [q >= (1 - self.radius) * self.center]

    @staticmethod
    def maximizer(vectors, scalars, u, q):
        value = scalars[0] * u.max()
        for state in range(len(u)):
            q[state] = (1 - scalars[0]) * vectors[0, state]
            value += q[state] * u[state]
        q[u.argmax()] += scalars[0]
        return value

    @staticmethod
    def violation(vectors, scalars, q):
        worst = 0.0
        for state in range(len(q)):
            worst = max(worst, (1 - scalars[0]) * vectors[0, state] - q[state])
        return worst


def blend(counts, delta):
    return Blend(counts / counts.sum(), min(radius(counts.sum(), delta), 1))


def chain():
    return uo.load("riverswim:4")


class Random:
    def reset(self, n_actions, seed):
        self.rng, self.n_actions = np.random.default_rng(seed), n_actions

    def act(self, state):
        return int(self.rng.integers(self.n_actions))

    def observe(self, state, action, reward, next_state):
        pass


class Watched(Random):
    "Notes each run that it starts. The first attempt at a seed that has a hold file hangs."

    def reset(self, n_actions, seed):
        super().reset(n_actions, seed)
        print("noise on standard output")
        with Path(FOLDER, "started").open("a") as log:
            log.write(f"{{seed}} {{os.getpid()}}\\n")
        if (hold := Path(FOLDER, f"hold-{{seed}}")).exists():
            hold.unlink()
            time.sleep(600)


class Threads(Random):
    def reset(self, n_actions, seed):
        from {limit.__module__} import {limit.__name__} as thread_limit

        raise RuntimeError(f"threads={{thread_limit()}};")


def broken(counts, delta):
    return 1 / 0
"""


class Left:
    def reset(self):
        pass

    def act(self, state):
        return 0

    def observe(self, state, action, reward, next_state):
        pass


HEAD = "import functools, pathlib, numpy as np, ucrlopt as uo\n"


BALL = "return uo.L1Ball(counts / counts.sum(), {} / counts.sum() ** 0.5)\n"


def rule_text(radius, first=""):
    return f"{HEAD}def rule(counts, delta):\n    {first}\n    {BALL.format(radius)}"


def gap_regrets(study, agent=None):
    return [run.gap_regret for run in study.runs(agent or study.agents[0])]


def gap_regrets_of_radius(radius):
    """What two runs of 2,000 steps give for the rule of ``rule_text(radius)``."""
    agent = uo.OptimisticAgent(
        lambda counts, delta: uo.L1Ball(counts / counts.sum(), radius / counts.sum() ** 0.5)
    )
    return gap_regrets(uo.compare("riverswim:4", agent, horizon=2000, runs=2, jobs=1))


AGENT_CODE = """
import os, pathlib, numpy as np
class Agent:
    def reset(self, n_states, seed):
        self.rng = np.random.default_rng({seed})
        self.late = float(pathlib.Path(__file__).with_name('late.txt').read_text())
        self.share = {share}
    def act(self, state):
        return int(self.rng.random() < self.share)
    def observe(self, *step):
        pass
"""


def write_user_code(folder):
    """``mine.py``, which imports a neighbour. That has a new name in each test, as modules are cached."""
    helper = f"helper_{folder.name}"
    (folder / f"{helper}.py").write_text(
        "import math\ndef radius(n, d): return math.sqrt(9 * -math.log(d) / n)"
    )
    (folder / "mine.py").write_text(USER_CODE.format(helper=helper, folder=str(folder), limit=thread_limit))
    return folder / "mine.py"


def started(folder):
    """The seed and process of every run that `Watched` began."""
    log = folder / "started"
    return [tuple(map(int, line.split())) for line in log.read_text().splitlines()] if log.exists() else []


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


@contextmanager
def process(module, *arguments, **options):
    """``python -m module``, in a process group of its own, killed at the end."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    command = [sys.executable, "-m", module, *map(str, arguments)]
    # A shell's background job ignores Ctrl-C, and its children would too.
    listen = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, start_new_session=True, preexec_fn=listen, **options) as child:
        try:
            yield child
        finally:
            child.kill()
