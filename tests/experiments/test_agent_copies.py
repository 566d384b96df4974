"""Each run plays a faithful copy of its agent."""

import dataclasses
import enum
import importlib
from typing import Generic, NamedTuple, TypeVar

import pytest
from numba.core import event

import ucrlopt as uo
from tests.experiments.support import (
    Left,
    gap_regrets,
    gap_regrets_of_radius,
    rule_text,
    write_user_code,
)
from ucrlopt.experiments.agent_copies import StudyAgent
from ucrlopt.experiments.user_code import load_object
from ucrlopt.sets.dispatch import abilities_of

SMALL = {"horizon": 2000, "runs": 3}


TWO_RUNS = {"horizon": 2000, "runs": 2}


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
