"""The transitions that a text file lists, before it is known whether they are one model or a set of models.

Tables and DRN files are both read into a `TransitionListing`, and both are written from one. The checks of
the probabilities are made here, where each transition still has its line for the error message.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Ints, Label
from .._util.costs import negated
from .._util.errors import InputError
from .._util.validation import SUM_TOLERANCE, row_divisors
from ..mdp.checks import check_size
from ..mdp.model import MDP, ModelSettings, TransitionArrays, build_model, build_outcome_model
from ..mdp.outcomes import Outcomes
from ..mdp.rewards import TransitionRewards, is_function_of, shows_pair_rewards
from ..mdp.state_labels import NO_LABELS, StateLabels


class ListedOutcomes(NamedTuple):
    """The outcomes of a listing whose L rows are each one outcome of one pair.

    Attributes:
        structure: Where each outcome leads, and the groups.
        probabilities: The (G, E) distribution of the outcome in each group.
        index_of_row: (L,) The outcome of each row.
    """

    structure: Outcomes
    probabilities: Floats
    index_of_row: Ints


@dataclass(frozen=True)
class TransitionListing:
    """L transitions, each with an interval for its probability and an interval for its reward.

    A *row* is one of the L transitions. The same transition may be listed in several rows.

    Attributes:
        state, action, successor: (L,) Each row's transition, as indices into ``states`` and ``actions``.
        lower, upper: (L,) The ends of each probability's interval.
        lower_reward, upper_reward: (L,) The ends of each reward's interval.
        lines: (L,) The line that an error about each row names. Writing a listing does not use it.
        state_labels: The named sets of states.
        has_costs: Whether the file states costs. The rewards here are those costs with their signs changed.
        settings: Whichever other settings of `MDP` the file gives, such as its start.
        caveats: Sentences for the caveats of an interval model, such as how its intervals were made.
        why_not_one_model: The reason that `as_mdp` gives for refusing intervals.
        declares_pair_rewards: Whether the source states that these are pair rewards, as DRN does. A table
            states nothing, so `has_pair_rewards` infers it from the rows.
        metadata_rewards: The transition rewards that a DRN file keeps in a comment (see `drn`), or None. The
            rows then give the mean reward of each pair.
        has_unread_intervals: Whether these are the probabilities of a table that also has intervals.
        warnings: Messages about parts of the file that may not have been read as they were meant.
        outcomes: The outcomes that the rows describe, or None.
        why_no_outcomes: The fault in a table whose column outcome does not describe outcomes, or None.
    """

    states: Sequence[Label]
    actions: Sequence[Label]
    state: Ints
    action: Ints
    successor: Ints
    lower: Floats
    upper: Floats
    lower_reward: Floats
    upper_reward: Floats
    lines: Ints
    state_labels: StateLabels = field(default_factory=lambda: NO_LABELS)
    has_costs: bool = False
    settings: ModelSettings = field(default_factory=ModelSettings)
    caveats: tuple[str, ...] = ()
    why_not_one_model: str = "this is an interval"
    declares_pair_rewards: bool = False
    metadata_rewards: TransitionRewards | None = None
    has_unread_intervals: bool = False
    warnings: tuple[str, ...] = ()
    outcomes: ListedOutcomes | None = None
    why_no_outcomes: str | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """(S, A)."""
        return len(self.states), len(self.actions)

    @property
    def pair(self) -> Ints:
        """The pair of each row, as s·A + a."""
        return self.state.astype(np.int64) * len(self.actions) + self.action

    @property
    def is_one_model(self) -> bool:
        """Whether every interval is a single point."""
        return bool((self.lower == self.upper).all() and (self.lower_reward == self.upper_reward).all())

    @property
    def stated_rewards(self) -> tuple[Floats, Floats]:
        """The lower and upper ends of the numbers that the file states: the rewards, or else the costs."""
        if self.has_costs:
            return negated_ends(self.lower_reward, self.upper_reward)
        return self.lower_reward, self.upper_reward

    @property
    def rewards_vary(self) -> bool:
        """Whether some pair lists two different rewards."""
        return not (
            is_function_of(self.lower_reward, self.pair) and is_function_of(self.upper_reward, self.pair)
        )

    @property
    def has_pair_rewards(self) -> bool:
        """Whether these are pair rewards, so that a successor that is not listed pays its pair's reward."""
        return self.declares_pair_rewards or shows_pair_rewards(self.pair, self.successor, self.upper_reward)

    def as_mdp(self) -> MDP:
        """Return the model that is listed. Intervals that are not single points are refused."""
        self.refuse(
            (self.lower < self.upper) | (self.lower_reward < self.upper_reward),
            lambda row: f"{self.why_not_one_model}, but an MDP is a single model. Use load_plausible instead",
        )
        settings: ModelSettings = {**self.settings, "labels": self.state_labels, "has_costs": self.has_costs}
        if self.outcomes is not None:
            return build_outcome_model(self.outcomes.structure, self.outcomes.probabilities, **settings)
        rows = TransitionArrays(self.state, self.action, self.successor, self.upper, self.upper_reward)
        mdp = build_model(
            self.shape,
            [rows],
            pair_rewards=self.has_pair_rewards,
            states=self.states,
            actions=self.actions,
            **settings,
        )
        if self.metadata_rewards is None:
            return mdp

        with_transition_rewards = MDP(
            mdp.transitions,
            self.metadata_rewards,
            available=mdp.available,
            states=self.states,
            actions=self.actions,
            **settings,
        )
        if not np.array_equal(with_transition_rewards.rewards, mdp.rewards):
            raise InputError(
                "the rewards that its ucrlopt comment keeps for each transition do not have the means that "
                "the file lists. If you edited the file, delete that comment"
            )
        return with_transition_rewards

    def check_rows(self) -> None:
        """Refuse a row whose intervals are impossible, or whose successor has no action."""
        check_size(*self.shape)
        lower, upper = self.lower, self.upper
        self.refuse(lower > upper, lambda row: f"the interval [{lower[row]:g}, {upper[row]:g}] is empty")
        self.refuse(lower < 0, lambda row: f"probability {lower[row]:g} is not between 0 and 1")
        self.refuse(
            upper > 1 + SUM_TOLERANCE,
            lambda row: f"probability {upper[row]:g} is not between 0 and 1 (a percentage needs its % sign)",
        )
        lowest, highest = self.stated_rewards
        quantity = "cost" if self.has_costs else "reward"
        self.refuse(
            lowest > highest,
            lambda row: f"the {quantity}'s interval [{lowest[row]:g}, {highest[row]:g}] is empty",
        )
        self.refuse(
            ~np.isin(self.successor, self.state),
            lambda row: (
                f"state {self.states[self.successor[row]]!r} has no action. If the state is absorbing, "
                "give it an action that leads back to it"
            ),
        )

    def check_sums(self, group: Ints, group_phrase: str = "") -> None:
        """Refuse a group of rows whose intervals hold no distribution.

        Args:
            group: (L,) The group of each row, such as its pair.
            group_phrase: Words that follow the pair's name in the message, if a pair has several groups.
        """
        lower_sum = np.bincount(group, self.lower)[group]
        upper_sum = np.bincount(group, self.upper)[group]

        def describe_fault(row: int) -> str:
            state, action = self.states[self.state[row]], self.actions[self.action[row]]
            where = f"state {state!r}, action {action!r}{group_phrase}"
            if lower_sum[row] == upper_sum[row]:
                return f"the probabilities of {where} sum to {upper_sum[row]:.10g}, not 1"
            if lower_sum[row] > 1:
                return f"the lower ends of {where} sum to {lower_sum[row]:.10g}, which is above 1"
            return f"the upper ends of {where} sum to {upper_sum[row]:.10g}, which is below 1"

        sum_nearest_to_one = np.clip(1, lower_sum, upper_sum)
        self.refuse(is_far_from_one(sum_nearest_to_one), describe_fault)

    def refuse(self, invalid: Bools, describe_fault: Callable[[int], str]) -> None:
        """Raise an error about the first row in the (L,) mask ``invalid``, if there is one."""
        if invalid.any():
            row = int(invalid.argmax())
            raise InputError(f"line {self.lines[row]}: {describe_fault(row)}")


def negated_ends(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Return the ends of the rewards that correspond to intervals of costs, or the other way round."""
    return negated(upper), negated(lower)


def is_far_from_one(sums: Floats) -> Bools:
    """Return which sums of probabilities are too far from 1 for `MDP` to accept and normalise them."""
    return np.isnan(row_divisors(sums, lengths=1))  # The lengths have no effect on which divisors are NaN.
