"""An agent's fingerprint changes when its code does, and each run plays a faithful copy of it."""

import dataclasses
import enum
import importlib
import types
from typing import Generic, NamedTuple, TypeVar

import pytest
from numba.core import event

import ucrlopt as uo
from tests.experiments.support import (
    BALL,
    HEAD,
    Left,
    gap_regrets,
    gap_regrets_of_radius,
    rule_text,
    write_user_code,
)
from ucrlopt.experiments.identity import StudyAgent
from ucrlopt.experiments.user_code import load_object
from ucrlopt.sets.dispatch import abilities_of

SMALL = {"horizon": 2000, "runs": 3}


TWO_RUNS = {"horizon": 2000, "runs": 2}


CODE = """
import functools, math, numba, numpy as np, ucrlopt as uo
WEIGHTS = {"a": np.array([3.0])}
class Base:
    @property
    def power(self): return 0.5
@functools.cache
def cached(n): return 7 / n
@numba.njit
def compiled(n): return n + 11
def make(scale):
    def rule(counts, delta, floor=0.25):
        n = counts.sum()
        radius = scale * WEIGHTS["a"][0] * cached(n) ** Base().power
        return uo.L1Ball(counts / n, radius if n not in {-1, -2} else compiled(floor))
    return rule
rule = make(2.0)
"""


@pytest.mark.parametrize("old", ["3.0", "0.5", "7", "11", "0.25", "-2", "2.0"])
def test_user_code_may_be_moved_and_added_to_but_not_changed(tmp_path, old):
    def study(file, source):
        (tmp_path / file).write_text(source)
        return uo.compare(
            "riverswim:4", {"a": f"{tmp_path / file}:rule"}, horizon=500, runs=2, out=tmp_path / "out"
        )

    assert study("a.py", CODE).columns() == study("b.py", f"# Note\n{CODE}\ndef power(): pass").columns()
    with pytest.raises(uo.InputError, match="other code"):
        study("a.py", CODE.replace(old, old + "1"))


def test_a_change_in_an_imported_module_of_the_users_is_a_conflict(tmp_path):
    helper = types.ModuleType("helper")
    helper.radius, scope = 0.5, {"helper": helper, "uo": uo}
    agent = uo.OptimisticAgent(eval("lambda c, delta: uo.L1Ball(c / c.sum(), helper.radius)", scope))
    uo.compare("riverswim:4", agent, horizon=500, runs=2, out=tmp_path)
    helper.unrelated = 1
    uo.compare("riverswim:4", agent, horizon=500, runs=2, out=tmp_path)
    helper.radius = 0.6
    with pytest.raises(uo.InputError, match="other code"):
        uo.compare("riverswim:4", agent, horizon=500, runs=2, out=tmp_path)


# The branch keeps each change out of the steps that are played, so only the digest can see it.
LATE = "(1 if counts.sum() < 1e9 else {})"


EDITS = {
    "ufunc": (
        f"def base(counts, delta, g):\n    {BALL.format(LATE.format('g(4.0)'))}"
        "rule = functools.partial(base, g=np.@)",
        "log",
        "sqrt",
    ),
    "attribute": (rule_text(LATE.format("rule.c")) + "rule.c = @", "1", "2"),
    "alias": (
        "def f(): return 1\ndef g(): return 2\nh = @\n" + rule_text(LATE.format("f() + g() + h()")),
        "f",
        "g",
    ),
    "decorator": (
        rule_text(1) + "class Scaled:\n"
        "    def __init__(self, f, c): functools.update_wrapper(self, f); self.c = c\n"
        f"    def __call__(self, counts, delta):\n        {BALL.format(LATE.format('self.c'))}"
        "rule = Scaled(rule, @)",
        "1",
        "2",
    ),
    "held module": (
        "import types\nm = types.ModuleType('held'); m.c = @\n"
        f"def rule(counts, delta, m=m):\n    {BALL.format(LATE.format('m.c'))}",
        "1",
        "2",
    ),
}


@pytest.mark.parametrize(("text", "old", "new"), EDITS.values(), ids=EDITS)
def test_resuming_after_an_edit_is_refused(tmp_path, text, old, new):
    def resume(value, remark=""):
        (tmp_path / "mine.py").write_text(remark + HEAD + text.replace("@", value))
        return uo.compare("riverswim:4", f"{tmp_path}/mine.py:rule", **TWO_RUNS, out=tmp_path / "out")

    assert resume(old).columns() == resume(old, "# A remark.\n").columns()
    with pytest.raises(uo.InputError, match="other code"):
        resume(new)


def test_no_state_leaks_between_runs_or_back_to_the_caller():
    closure = []

    class Leaky(Left):
        shared = []  # noqa: RUF012

        def __init__(self):
            self.own = []

        def reset(self):
            for memory in (self.own, self.shared, closure):
                assert not memory
                memory.append(1)

    agent, method = Leaky(), Leaky.reset
    assert len(uo.compare("riverswim:4", agent, horizon=10, runs=3).runs("Leaky")) == 3
    assert agent.own == Leaky.shared == closure == []
    assert Leaky.reset is method


def test_copied_classes_keep_their_kind():
    class Mood(enum.Enum):
        CALM = 0

    @dataclasses.dataclass(slots=True)
    class Slotted(Generic[TypeVar("T")]):
        action: int = 0

    class Pair(NamedTuple):
        mood: Mood
        held: Slotted

    class Mixed(Left):
        def __init__(self):
            self.pair = Pair(Mood.CALM, Slotted())

        def act(self, state):
            assert self.pair.mood is Mood.CALM and isinstance(self.pair.held, Slotted)
            return super().act(state) + self.pair.held.action

    assert not uo.compare("riverswim:4", Mixed(), horizon=10, runs=2).failures


def test_a_users_maximiser_is_compiled_once_for_all_runs(tmp_path):
    with event.install_recorder("numba:compile") as recorder:
        study = uo.compare("riverswim:4", f"{write_user_code(tmp_path)}:blend", **SMALL, jobs=1)
    compiled = [record.data["dispatcher"].__name__ for _, record in recorder.buffer if record.is_start]
    assert compiled.count("maximizer") == 1
    assert study.summary()["max_duality_gap"][0] < 1e-12


@pytest.mark.slow
def test_workers_play_the_code_that_is_loaded_here(tmp_path, monkeypatch):
    def on_workers():
        return gap_regrets(uo.compare("riverswim:4", uo.OptimisticAgent(module.rule), **TWO_RUNS, jobs=2))

    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "edited_rule.py").write_text(rule_text(1))
    module = importlib.import_module("edited_rule")
    assert on_workers() == gap_regrets_of_radius(1) != gap_regrets_of_radius(9)
    path.write_text(rule_text(9))
    assert on_workers() == gap_regrets_of_radius(1)
    importlib.reload(module)
    assert on_workers() == gap_regrets_of_radius(9)


SET_CLASSES = """
class Restated(Blend):
    "Its constraints differ from Blend's, so the maximiser that it inherits must not be used."

    def constraints(self, q):
        return [q >= (1 - self.radius / 2) * self.center]


class ByHand(Restated):
    def maximize(self, u):
        return Blend(self.center, self.radius / 2).maximize(u)


class RestatedAgain(ByHand):
    def constraints(self, q):
        return [q >= (1 - self.radius / 4) * self.center]


class Heir(Blend):
    pass
"""


@pytest.mark.parametrize(
    ("name", "value"),
    [("Blend", 0.9), ("Heir", 0.9), ("Restated", 0.7), ("ByHand", 0.7), ("RestatedAgain", 0.6)],
)
def test_a_copied_class_of_sets_solves_as_its_original_does(tmp_path, name, value):
    file = write_user_code(tmp_path)
    file.write_text(file.read_text() + SET_CLASSES)
    original = load_object(f"{file}:{name}")
    pickled = StudyAgent("a", {"shape": original}).pickled
    for _ in range(2):  # The second copy is the shared class, filled again.
        with pickled.fresh_copy() as copy:
            assert copy["shape"] is not original
            assert abilities_of(copy["shape"]) == abilities_of(original)
            for shape in (original, copy["shape"]):
                assert shape([0.5, 0.5], 0.8).maximize([0, 1]).value == pytest.approx(value, abs=1e-6)
