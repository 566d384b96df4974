"""The true model in motion: its state, counts and regret curves."""

import functools
from collections.abc import Callable

import numpy as np

from .._util.arrays import Floats, Ints
from .._util.errors import InputError
from ..agents.schedule import Schedule
from ..agents.streams import COINS, MOVES, PAYMENTS, stream
from ..confidence.history import History
from ..mdp.model import MDP, remembered
from .layout import Layout, lay_out
from .leaps.budget import budget_for
from .leaps.leaper import Leaper
from .steps import BLOCK, DONE, ENTRY, MARK, STATE, WON, Motion, pack, steps
from .totals import Totals, refresh_rewards
from .words import state_of


@functools.lru_cache(maxsize=8)
def curve_times(horizon: int) -> Ints:
    """At most 300 steps up to the horizon, dense enough for a linear axis and for a logarithmic one."""
    grid = np.r_[np.linspace(0, horizon, 201)[1:], np.geomspace(1, horizon, 100)]
    return np.unique(np.clip(np.round(grid), 1, horizon).astype(np.int64))


class World:
    """One run of a model.

    Attributes:
        horizon: The steps in the whole run.
        t: The steps done.
        state: Where the next step starts.
        times: The steps at which the curves are kept.
        rows: The model's `sparse_rows`.
        layout: The model, for compiled code.
        motion: The state of the run, for compiled code. Call `catch_up` after changing it.
        simulation: ``"leaps"`` once any part has been left to leaps, and until then ``"steps"``.
    """

    def __init__(
        self,
        mdp: MDP,
        horizon: int,
        seed: int,
        progress: Callable[[int], object] | None,
        simulation: str,
    ) -> None:
        self._mdp = mdp
        self.horizon = horizon
        self._seed = seed
        self._progress = progress
        self.layout, self.rows = remembered(mdp, lay_out)
        _check_scale(self.layout, horizon)
        self.times = curve_times(horizon).copy()
        self.motion = _at_rest(mdp, self.times, seed)
        self._packed = pack(self.layout, self.motion)
        self.t = 0
        self.state: int = self.motion.position.item(STATE)
        self.simulation = "steps"

        totals = self.motion.totals
        summarised, means, variances = np.zeros((3, len(totals.visits)))
        self._summary = *self._packed[:2], summarised, means, variances
        self._history = History(*self.rows[:2], totals.tally, totals.visits, means, variances)
        self._budget = budget_for(simulation, horizon, self.layout, mdp.n_states)
        self._blocks = 0
        self._block_end = 0
        self._coins: np.random.Generator | None = None

    @property
    def history(self) -> History:
        """What has been observed. Its arrays change as the run goes on."""
        refresh_rewards(*self._summary)
        return self._history

    def play(self, schedule: Schedule) -> None:
        """Go on until the episode or the run ends."""
        if schedule.cumulative.size and self._coins is None:
            self._start_coins()
        stop = min(self.t + schedule.length, self.horizon)
        going = self._step(schedule, min(stop, max(self._budget.start, self.t + self._budget.opening)))
        while going and self.t < stop:
            end = min(stop, self.times.item(self.motion.position[MARK]))
            if length := self._budget.stretch(end - self.t):
                going = self._leap(schedule, self.t + length)
            else:
                going = self._step(schedule, min(end, self.t + 16 * BLOCK))
        self.state = self.motion.position.item(STATE)

    def catch_up(self) -> None:
        """Take note that compiled code has changed ``motion``."""
        self.t = self.motion.position.item(DONE)
        self.state = self.motion.position.item(STATE)
        if self._progress:
            self._progress(self.t)

    def _step(self, schedule: Schedule, stop: int) -> bool:
        """Step up to ``stop``. False if a limit came first."""
        while self.t < stop:
            if self.t >= self._block_end:
                self._start_block()
            until = min(stop, self._block_end)
            self.t = steps(self._packed, schedule[:], until)
            if self.t < until:
                return False
        return True

    def _leap(self, schedule: Schedule, stop: int) -> bool:
        """Leap up to ``stop``. False if a limit came first."""
        start, work = self.t, self._leaper.work
        refused = self._leaper.go(schedule, stop, self.catch_up)
        self._budget.charge(self.t - start, self._leaper.work - work)
        self.simulation = "leaps"
        if refused is not None and schedule.cumulative.size:
            self._keep_coin(schedule.cumulative, refused)
        return refused is None

    @functools.cached_property
    def _leaper(self) -> Leaper:
        return Leaper(self.layout, self.motion, self.rows[2], self._mdp.n_states, eager=self._budget.eager)

    def _keep_coin(self, cumulative: Floats, refused: int) -> None:
        """In steps, the coin that ends an episode also starts the next. So draw one that picks this pair."""
        if self.t >= self._block_end:
            self._start_block()
        state, action = divmod(refused, cumulative.shape[1])
        low = cumulative[state, action - 1] if action else 0.0
        high = cumulative[state, action]
        place = self.t % BLOCK
        self.motion.coins[place] = min(low + (high - low) * self.motion.coins[place], np.nextafter(high, 0))

    def _start_block(self) -> None:
        self._blocks += 1
        self._block_end = (self.t // BLOCK + 1) * BLOCK
        if self._coins:
            self._coins.random(out=self.motion.coins)
        if self._progress:
            self._progress(self.t)

    def _start_coins(self) -> None:
        """Step t has the t-th coin, as in `Agent.act`, however late the first random policy comes."""
        self._coins = stream(self._seed, COINS)
        for _ in range(self._blocks):
            self._coins.random(out=self.motion.coins)

    @property
    def last_reward(self) -> float:
        """In the model's own units."""
        if self.layout.prize:
            return self._mdp.reward_range[self.motion.position.item(WON)]
        return float(self._mdp.transition_rewards[self.motion.position[ENTRY]])

    def regret_curves(self) -> tuple[Floats, Floats]:
        """Regret and gap regret at ``times``."""
        return self.motion.curves[:, 1].copy(), self.motion.curves[:, 2].copy()


def _check_scale(layout: Layout, horizon: int) -> None:
    worst = float(max(np.abs(layout.pairs["gap"]).max(), np.abs(layout.losses).max(), layout.prize))
    if not worst * horizon < np.inf:
        raise InputError(f"regret over {horizon:,} steps could overflow a float: scale the rewards down")


def _at_rest(mdp: MDP, times: Ints, seed: int) -> Motion:
    moves = stream(seed, MOVES)
    starts = mdp.start.cumsum()
    position = np.zeros(WON + 1, np.int64)
    position[STATE] = starts.searchsorted(moves.random() * starts[-1], side="right")
    curves = np.zeros((len(times), 3))
    curves[:, 0] = times
    totals = Totals(
        np.zeros(mdp.transitions.nnz), np.zeros(mdp.rewards.size), np.zeros(mdp.rewards.size, np.int64)
    )
    bernoulli = mdp.reward_distribution == "bernoulli"
    payments = state_of(stream(seed, PAYMENTS)) if bernoulli else np.empty(0, np.uint64)
    return Motion(totals, position, curves, state_of(moves), payments, np.empty(BLOCK))
