"""Which steps each kind of simulation leaves to leaps."""

from ..layout import Layout

_STAKE = 0.04
"""The share of the cost of stepping a whole run that may be lost on leaps that do not pay."""
_WORST_LOSS = 3
"""What a stretch of fruitless leaps and walks costs beyond stepping, for each of its steps."""
_CALL_COST = 10_000
_LEAST_STRETCH = 32


class Budget:
    """The budget of ``simulation="leaps"``: every episode leaps.

    Attributes:
        start: How many steps of the run come before any leap.
        opening: The same for each episode. The first step is never leapt, since its coin may have been seen.
        eager: Whether to make a leap in each stretch, even one that costs more than walking.
    """

    start = 0
    opening = 1
    eager = True

    def stretch(self, wanted: int) -> int:
        """How many of the next ``wanted`` steps to leave to leaps."""
        return wanted if wanted >= _LEAST_STRETCH else 0

    def charge(self, steps: int, work: int) -> None:
        """Enter a stretch that leaps have played."""


class _Never(Budget):
    start = 2**62


class _WhereCheaper(Budget):
    """Keeps the work of a run, counted in plain steps, within a few percent of stepping's.

    Once cards have been looked at, a stretch must be played out from them. So its length is settled before,
    at what the run could afford to lose. What leaps save is added to that. After a stretch that did not pay,
    the run steps on until a longer one comes.
    """

    start = 10**7
    eager = False

    def __init__(self, horizon: int, layout: Layout, size: int) -> None:
        self.opening = 4096 + 64 * len(layout.slots) * size // len(layout.pairs)
        self._overhead = _CALL_COST + 2 * len(layout.slots)
        self._shortest = self._least = 4 * max(self.opening, self._overhead)
        self._credit = int(_STAKE * horizon)

    def stretch(self, wanted: int) -> int:
        length = min(self._credit // _WORST_LOSS, wanted)
        return length if length >= self._least else 0

    def charge(self, steps: int, work: int) -> None:
        self._credit += steps - work - self._overhead
        self._least = max(self._least, 2 * steps) if work > steps else max(self._least // 2, self._shortest)


def budget_for(simulation: str, horizon: int, layout: Layout, size: int) -> Budget:
    if simulation == "leaps":
        return Budget()
    # A run that ended soon after its first leap would not repay the loading of their code.
    return (
        _WhereCheaper(horizon, layout, size)
        if simulation == "auto" and horizon >= 2 * _WhereCheaper.start
        else _Never()
    )
