"""A model as a file lists it, before it is known whether the reader wants one model or a set of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._util.arrays import Floats, Ints, Label
from .._util.errors import InputError
from .._util.validation import SUM_TOLERANCE, row_divisors
from ..mdp.checks import check_size
from ..mdp.model import MDP, determines, from_moves, shows_pair_rewards
from ..mdp.rewards import TransitionRewards


@dataclass(frozen=True)
class Listing:
    """Transitions, each with an interval for its probability and its reward. In one model the ends meet.

    Attributes:
        states: The labels that ``state`` and ``successor`` index.
        actions: The labels that ``action`` indexes.
        state: With the six arrays after it, an entry for each transition.
        lines: The line of each transition.
        settings: The file's other arguments for `MDP`.
        caveats: How a set of models differs from what the file says.
        plural: Why the file is more than one model, if that is for another reason than its intervals.
        pair_rewards: Whether the file's format gives rewards to pairs, and not to transitions.
        noted_rewards: Rewards by transition, kept in a comment of such a file, whose means it lists.
    """

    states: Sequence[Label]
    actions: Sequence[Label]
    state: Ints
    action: Ints
    successor: Ints
    lower: Floats
    upper: Floats
    lower_reward: Floats
    reward: Floats
    lines: Ints
    settings: dict[str, Any] = field(default_factory=dict)
    caveats: tuple[str, ...] = ()
    plural: str = ""
    pair_rewards: bool = False
    noted_rewards: TransitionRewards | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.states), len(self.actions)

    @property
    def pair(self) -> Ints:
        return self.state.astype(np.int64) * len(self.actions) + self.action

    @property
    def is_one_model(self) -> bool:
        return bool((self.lower == self.upper).all() and (self.lower_reward == self.reward).all())

    @property
    def rewards_vary(self) -> bool:
        """Whether some pair lists two different rewards."""
        return not (determines(self.pair, self.lower_reward) and determines(self.pair, self.reward))

    @property
    def has_pair_rewards(self) -> bool:
        """Whether a successor that is not listed would pay what its pair's listed ones do."""
        return self.pair_rewards or shows_pair_rewards(self.pair, self.successor, self.reward)

    def refuse(self, bad: Any, fault: Callable[[int], str]) -> None:
        """Raise for the first transition in the mask ``bad``, with its line and ``fault(transition)``."""
        if bad.any():
            first = int(bad.argmax())
            raise InputError(f"line {self.lines[first]}: {fault(first)}")

    def pair_name(self, row: int) -> str:
        return f"state {self.states[self.state[row]]!r}, action {self.actions[self.action[row]]!r}"

    def check_entries(self) -> None:
        """Refuse a transition that cannot be, whatever the others are."""
        check_size(*self.shape)
        lower, upper = self.lower, self.upper
        self.refuse(lower > upper, lambda row: f"the interval [{lower[row]:g}, {upper[row]:g}] is empty")
        self.refuse(lower < 0, lambda row: f"probability {lower[row]:g} is not between 0 and 1")
        self.refuse(
            upper > 1 + SUM_TOLERANCE,
            lambda row: f"probability {upper[row]:g} is not between 0 and 1 (a percentage needs its % sign)",
        )
        self.refuse(
            self.lower_reward > self.reward,
            lambda row: f"the reward's interval [{self.lower_reward[row]:g}, {self.reward[row]:g}] is empty",
        )
        self.refuse(
            ~np.isin(self.successor, self.state),
            lambda row: (
                f"state {self.states[self.successor[row]]!r} has no action. "
                "If it is absorbing, give it a loop"
            ),
        )

    def check_sums(self, group: Ints, which: str = "") -> None:
        """Refuse a group of transitions, such as a pair's, that holds no distribution."""
        least = np.bincount(group, self.lower)[group]
        most = np.bincount(group, self.upper)[group]

        def fault(row: int) -> str:
            where = self.pair_name(row) + which
            if least[row] == most[row]:
                return f"the probabilities of {where} sum to {most[row]:.10g}, not 1"
            if least[row] > 1:
                return f"the lower ends of {where} sum to {least[row]:.10g}, which is above 1"
            return f"the upper ends of {where} sum to {most[row]:.10g}, which is below 1"

        self.refuse(np.isnan(row_divisors(np.clip(1, least, most), 1)), fault)

    def as_mdp(self) -> MDP:
        """The one model that is listed."""
        self.refuse(
            (self.lower < self.upper) | (self.lower_reward < self.reward),
            lambda row: (
                f"{self.plural or 'this is an interval'}, and an MDP is one model. Use load_plausible"
            ),
        )
        moves = [(self.state, self.action, self.successor, self.upper, self.reward)]
        options = {"states": self.states, "actions": self.actions, **self.settings}
        mdp = from_moves(self.shape, moves, pair_rewards=self.has_pair_rewards, **options)
        if self.noted_rewards is None:
            return mdp
        noted = MDP(mdp.transitions, self.noted_rewards, available=mdp.available, **options)
        if not np.array_equal(noted.rewards, mdp.rewards):
            raise InputError(
                "the rewards that its ucrlopt comment keeps for each transition do not have the means that "
                "the file lists. If you edited the file, delete that comment"
            )
        return noted
