"""A search for the setting with the highest score: random draws, then climbs from the best of each kind."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from numpy.random import Generator

from .space import Setting, Space

_DRAWN = 0.4
_ROUNDS = (8, 4, 2)
"""How many lanes climb in each round. The rounds share what the draws leave of the budget."""


@dataclass
class Lane:
    """The best setting so far of one kind."""

    setting: Setting
    score: float = -math.inf


class Search:
    """Maximises ``score(setting, bar)``, which may give −∞ for a setting that it sees is below ``bar``."""

    def __init__(self, space: Space, score: Callable[[Setting, float], float], rng: Generator) -> None:
        self._space = space
        self._score = score
        self._rng = rng
        self._lanes: dict[tuple[int, int, bool], Lane] = {}
        self.excluded = 0

    def best(self, count: int) -> list[Lane]:
        scored = [lane for lane in self._lanes.values() if lane.score > -math.inf]
        return sorted(scored, key=lambda lane: -lane.score)[:count]

    def steps(self, evaluations: int, exact: bool) -> Iterator[None]:
        """Try one setting at each step. The first have δ = 0.05, since a witness there says most."""
        draws = math.ceil(_DRAWN * evaluations)
        for step in range(draws):
            for _ in range(30):  # A side condition is cheap, so a rare one does not use up the budget.
                if setting := self._admitted(self._space.draw(self._rng, exact, step < draws / 4)):
                    self._offer(self._lanes.setdefault(_kind(setting), Lane(setting)), setting)
                    break
            yield
        for count in _ROUNDS:
            lanes = self.best(count)
            for step in range((evaluations - draws) // len(_ROUNDS) if lanes else 0):
                lane = lanes[step % len(lanes)]
                if setting := self._admitted(self._space.move(lane.setting, self._rng)):
                    self._offer(lane, setting)
                yield

    def _admitted(self, setting: Setting) -> Setting | None:
        admitted = self._space.admitted(setting)
        self.excluded += admitted is None
        return admitted

    def _offer(self, lane: Lane, setting: Setting) -> None:
        score = self._score(setting, lane.score)
        if score >= lane.score:
            lane.setting = setting
            lane.score = score


def _kind(setting: Setting) -> tuple[int, int, bool]:
    """Settings of one kind compete, so that the climbs start far apart."""
    return (len(setting.P) - 1).bit_length(), min(int(math.log(setting.n, 20)), 2), setting.delta < 1e-3
