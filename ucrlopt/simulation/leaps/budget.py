"""Which parts of a run are played by leaps, for each value of the option ``simulation``.

Leaps can cost more than steps, for instance if the chain mixes slowly. That shows only once a segment is
under way, and a segment cannot be abandoned without bias. So with ``"auto"``, each segment is kept short
enough that little work is lost even if all its leaps fail. Work is measured in ordinary steps.
"""

from ..model_tables import ModelTables

_MIN_SEGMENT_STEPS = 32
"""The shortest segment with ``simulation="leaps"``."""

_AUTO_FIRST_LEAP = 10**7
"""With ``"auto"``, this many steps come before any leap."""

_RISKED_FRACTION = 0.04
"""The fraction of the work of stepping a whole run that ``"auto"`` may waste on leaps that save nothing."""

_WORST_LOSS_PER_STEP = 3
"""The most work that a segment costs beyond stepping, for each of its steps, if no leap in it succeeds."""

_SEGMENT_OVERHEAD = 10_000
"""The work of starting a segment from Python, apart from that which grows with the model."""


def make_leap_budget(simulation: str, horizon: int, tables: ModelTables, n_states: int) -> "LeapBudget":
    """Return the budget of a run with ``simulation`` equal to ``"auto"``, ``"steps"`` or ``"leaps"``."""
    if simulation == "leaps":
        return LeapBudget()
    # A run that ended soon after its first leap would not repay the time to load the compiled code.
    if simulation == "auto" and horizon >= 2 * _AUTO_FIRST_LEAP:
        return _AdaptiveLeapBudget(horizon, tables, n_states)
    budget = LeapBudget()
    budget.steps_before_first_leap = horizon  # So the run only steps.
    return budget


class LeapBudget:
    """Decides which steps are left to leaps. This class leaps wherever its attributes allow.

    Attributes:
        steps_before_first_leap: How many steps at the start of the run are always stepped.
        steps_at_episode_start: How many steps at the start of each episode are always stepped. It is at
            least 1, because the first step may have to use the uniform number that ended the last episode.
            `Simulator._condition_next_uniform` explains why.
        forces_first_leap: Whether each segment tries one leap, even if single steps would be cheaper.
    """

    steps_before_first_leap = 0
    steps_at_episode_start = 1
    forces_first_leap = True

    def segment_length(self, steps_ahead: int) -> int:
        """Return how many of the next ``steps_ahead`` steps to play as a segment, or 0 to step instead."""
        return steps_ahead if steps_ahead >= _MIN_SEGMENT_STEPS else 0

    def note_segment(self, steps: int, work: int) -> None:
        """Take note that a segment played this many steps with this much work."""


class _AdaptiveLeapBudget(LeapBudget):
    """Leaps where that is cheaper, and keeps a run's work within a few percent of the work of stepping.

    It holds a *credit*, the work that the run may still lose. Each segment adds what it saved to the credit,
    or subtracts what it lost. After a loss, the run steps until it can play a segment twice as long.
    """

    steps_before_first_leap = _AUTO_FIRST_LEAP
    forces_first_leap = False

    def __init__(self, horizon: int, tables: ModelTables, n_states: int) -> None:
        n_entries, n_pairs = len(tables.entries), len(tables.pairs)
        # A leap costs work for each entry that the policy uses, and a deterministic policy uses about
        # n_entries·S/n_pairs of them. An episode that is not many times longer is not worth a leap.
        # The factors here and below are heuristic, and affect only the work.
        self.steps_at_episode_start = 4096 + 64 * n_entries * n_states // n_pairs
        self._overhead = _SEGMENT_OVERHEAD + 2 * n_entries
        self._initial_min_length = 4 * max(self.steps_at_episode_start, self._overhead)
        self._min_length = self._initial_min_length
        self._credit = int(_RISKED_FRACTION * horizon)

    def segment_length(self, steps_ahead: int) -> int:
        length = min(self._credit // _WORST_LOSS_PER_STEP, steps_ahead)
        return length if length >= self._min_length else 0

    def note_segment(self, steps: int, work: int) -> None:
        self._credit += steps - work - self._overhead
        if work > steps:
            self._min_length = max(self._min_length, 2 * steps)
        else:
            self._min_length = max(self._min_length // 2, self._initial_min_length)
