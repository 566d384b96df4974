"""Policy evaluation: the gain and bias of one policy, and how each action compares with it.

The policy's Markov chain may be periodic, and may have any number of recurrent classes. Each class gets an
*anchor*, one of its states, and everything follows from one factorisation: that of the chain which stops at
the anchors. The visits between returns to an anchor give the stationary distribution, and so the gain. The
expected total of reward less gain until an anchor gives the relative values.

Scales may differ hugely within one model, so each quantity has its own term size and tolerance.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._util.arrays import Bools, Floats, Policy
from ..mdp.graph import Moves, Numbers, argmax_by_group, group_sums, moves_of, strong_components
from ..mdp.layouts import entry_rows
from ..mdp.model import MDP
from .arithmetic import Arithmetic, FloatArithmetic, max_relative_error

_MAX_REFINEMENTS = 8
_REFINED_ROUNDINGS = 16
"""Iterative refinement ends when each residual is within this many roundings of its terms."""
_SLOW_CHAIN_SPAN = 1000
"""If the relative values span this many times the rewards, residuals of rounding size can add up."""
_MAX_ANCHOR_TRIES = 3
_MAX_ARRIVALS_PER_RETURN = 100
"""An anchor is replaced if another state is entered more often than this between two returns to it."""
_MAX_STATES_FOR_ONE_MOVE_GUESS = 1000
"""Up to this many states, the first anchors are guessed from one move. On a larger chain a poor guess is
costly, so it follows `_GUESS_MOVES` more."""
_GUESS_MOVES = 30


@dataclass(frozen=True)
class WorkingModel:
    """A model in one arithmetic.

    Attributes:
        arithmetic: The kind of its numbers.
        moves: Its moves.
        float_moves: The same moves in float64, for heuristics, which need no accuracy.
        available: (S, A) mask of the pairs that can be played.
        rewards: (S, A) mean rewards, as they were rounded to float64.
        reward_remainders: (S, A) amounts that this rounding lost. They matter if rewards have a large offset.
        reward_resolution: The least difference between two rewards. Errors far below it are of no interest.
            It has shape (1,), because an arithmetic converts only arrays.
    """

    arithmetic: Arithmetic
    moves: Moves
    float_moves: Moves
    available: Bools
    rewards: Numbers
    reward_remainders: Numbers
    reward_resolution: Numbers

    @classmethod
    def from_mdp(cls, mdp: MDP, arithmetic: Arithmetic, reward_unit: float) -> "WorkingModel":
        """Convert a model to an arithmetic, with its rewards in multiples of ``reward_unit``."""
        moves = arithmetic.model_moves(mdp)
        rewards = mdp.rewards / reward_unit

        # The mean deviation of a pair's rewards from their rounded mean is what the rounding lost. It is kept
        # only where it stands out from its own rounding error.
        pairs, probabilities = entry_rows(mdp.transitions), mdp.transitions.data
        deviations = mdp.transition_rewards / reward_unit - rewards.ravel()[pairs]
        remainders = group_sums(pairs, probabilities * deviations, rewards.size).reshape(rewards.shape)
        absolute_terms = probabilities * np.abs(deviations)
        term_sizes = group_sums(pairs, absolute_terms, rewards.size).reshape(rewards.shape)
        remainders = np.where(np.abs(remainders) > FloatArithmetic.tie_tolerance * term_sizes, remainders, 0)

        differences = np.diff(np.unique(rewards[mdp.available]))
        resolution = differences.min(keepdims=True) if differences.size else np.zeros(1)
        return cls(
            arithmetic=arithmetic,
            moves=moves,
            float_moves=moves_of(mdp),
            available=mdp.available,
            reward_resolution=arithmetic.convert(resolution),
            rewards=arithmetic.convert(rewards),
            reward_remainders=arithmetic.convert(remainders),
        )


class ActionComparison(NamedTuple):
    """How each action compares with a policy, by one criterion.

    Attributes:
        advantage: (S, A) score of each action, less the policy's score in that state.
        term_size: (S, A) size of the terms of that difference.
    """

    advantage: Numbers
    term_size: Numbers


class PolicyEvaluation:
    """The solution of g = Pg and g + h = r + Ph for one policy.

    Rewards and gains are measured from an offset near the gain, so that a large gain costs no digits.

    Args:
        model: The model.
        policy: (S,) actions or (S, A) probabilities.

    Attributes:
        action_probabilities: (S, A) probabilities of the policy, which are booleans if it is deterministic.
        chain: The policy's Markov chain.
        offset: The number nearest to 0 that lies between the least and the greatest gain of a recurrent
            class.
        rewards: (S, A) rewards, less the offset.
        gains: (S,) gains, less the offset.
        reward_scale: (S,) long-run mean size of those rewards from each state. The error of a gain is
            relative to it, so a penalty that is never paid loosens no tolerance.
        relative_values: (S,) bias, up to a constant.
        residuals: (S,) amounts r + Ph − h − g, by which each state's equation is missed.
        term_sizes: (S,) size of the terms of each state's equation.
    """

    def __init__(self, model: WorkingModel, policy: Policy) -> None:
        self.model = model
        self.policy = policy
        self.action_probabilities = _action_probabilities(model, policy)
        by_pair = self.action_probabilities.ravel()
        moves = model.moves.select((by_pair > 0)[model.moves.pair])
        moves = moves._replace(probability=moves.probability * by_pair[moves.pair])
        self.chain = MarkovChain(moves, model.arithmetic)

        rough_gains = self.chain.class_means(self.under_policy(model.rewards))
        zero = 0 * rough_gains[0]  # This is 0 in the model's arithmetic.
        self.offset = min(max(zero, rough_gains.min()), rough_gains.max())
        self.rewards = (model.rewards - self.offset + model.reward_remainders) * model.available
        self.reward_scale = np.abs(self.chain.long_run_means(self.under_policy(np.abs(self.rewards))))
        self.relative_values = self.chain.align_classes(self._solve(self.under_policy(self.rewards)))

    def under_policy(self, by_pair: Numbers) -> Numbers:
        """Return the policy's (S,) mean of an (S, A) array."""
        if self.policy.ndim == 1:
            return by_pair[np.arange(len(by_pair)), self.policy.astype(np.intp, copy=False)]
        probabilities = self.action_probabilities
        return np.where(probabilities > 0, probabilities * by_pair, 0).sum(axis=1)

    @cached_property
    def bias(self) -> Numbers:
        """(S,) bias, whose long-run mean is 0."""
        if self.chain.n_classes > 1:  # Aligning the classes has removed the mean already.
            return self.relative_values
        return self.relative_values - self.chain.long_run_means(self.relative_values)

    @cached_property
    def gain_comparison(self) -> ActionComparison:
        """The comparison by p(s, a)·g.

        A move between equal gains adds no rounding error, so even the rarest move to another gain shows.
        """
        if (self.gains == self.gains[0]).all():
            return ActionComparison(np.zeros_like(self.rewards), np.zeros_like(self.rewards))
        moves = self.model.moves
        changes = moves.drift_terms(self.gains)
        term_sizes = moves.sum_by_pair(moves.rounding_scales(self.reward_scale) * (changes != 0))
        return self._compare(moves.sum_by_pair(changes), term_sizes)

    @cached_property
    def bias_comparison(self) -> ActionComparison:
        """The comparison by r(s, a) + p(s, a)·h."""
        moves = self.model.moves
        value_sizes = moves.sum_by_pair(moves.rounding_scales(np.abs(self.relative_values)))
        term_sizes = np.abs(self.rewards) + self.reward_scale[:, None] + value_sizes
        return self._compare(
            self.rewards + moves.sum_by_pair(moves.drift_terms(self.relative_values)), term_sizes
        )

    @cached_property
    def second_bias_comparison(self) -> ActionComparison:
        """The comparison by p(s, a)·w, where (I − P)w = −h. Among tied actions it finds the greatest bias."""
        moves = self.model.moves
        second_bias = self.chain.align_classes(self.chain.stopped.expected_cost(-self.bias))
        term_sizes = moves.rounding_scales(
            np.abs(second_bias) + np.abs(self.relative_values) + self.reward_scale
        )
        return self._compare(moves.sum_by_pair(moves.drift_terms(second_bias)), moves.sum_by_pair(term_sizes))

    def better(self, comparison: ActionComparison) -> Bools:
        """Return the (S, A) mask of the pairs that are better than the policy by more than a tie."""
        return comparison.advantage > self.model.arithmetic.tie_tolerance * comparison.term_size

    def no_worse(self, comparison: ActionComparison) -> Bools:
        """Return the (S, A) mask of the available pairs that are better than the policy, or tied with it."""
        tolerance = self.model.arithmetic.tie_tolerance * comparison.term_size
        return self.model.available & (comparison.advantage >= -tolerance)

    def _compare(self, scores: Numbers, term_sizes: Numbers) -> ActionComparison:
        return ActionComparison(
            advantage=scores - self.under_policy(scores)[:, None],
            term_size=term_sizes + self.under_policy(term_sizes)[:, None],
        )

    def _solve(self, rewards: Numbers) -> Numbers:
        """Set the gains, residuals and term sizes, and return the relative values that are 0 at the anchors.

        The solution is improved by iterative refinement until each equation holds up to its own rounding.
        """
        chain, rounding = self.chain, self.model.arithmetic.rounding
        class_gains = chain.class_means(rewards)
        self.gains = chain.extend_to_states(class_gains)
        values = chain.stopped.expected_cost(rewards - self.gains)
        self._update_residuals(rewards, values)
        if np.ptp(values) > _SLOW_CHAIN_SPAN * np.ptp(rewards):
            values = values + chain.stopped.expected_cost(self.residuals)
            self._update_residuals(rewards, values)

        for _ in range(_MAX_REFINEMENTS):
            if self._are_only_rounding(self.residuals):
                break
            class_gains = class_gains + chain.class_means(self.residuals)
            self.gains = chain.extend_to_states(class_gains)
            residuals = rewards - self.gains + chain.drift(values)
            # A residual that is only the rounding of a large term would drown those of the small equations.
            is_significant = np.abs(residuals) > rounding * self.term_sizes
            values = values + chain.stopped.expected_cost(residuals * is_significant)
            self._update_residuals(rewards, values)
            # An anchor's residual collects the rounding of its whole class, and no refinement removes that.
            if self._are_only_rounding(self.residuals * ~chain.is_anchor):
                break
        return values

    def _update_residuals(self, rewards: Numbers, values: Numbers) -> None:
        moves = self.chain.moves
        self.residuals = rewards - self.gains + self.chain.drift(values)
        self.term_sizes = (
            np.abs(rewards) + self.reward_scale + moves.sum_by_state(moves.rounding_scales(np.abs(values)))
        )

    def _are_only_rounding(self, residuals: Numbers) -> bool:
        error = max_relative_error(residuals, self.term_sizes + self.model.reward_resolution)
        return error <= _REFINED_ROUNDINGS * self.model.arithmetic.rounding


def _action_probabilities(model: WorkingModel, policy: Policy) -> Numbers:
    """Return a policy's (S, A) probabilities, normalised in the model's arithmetic."""
    if policy.ndim == 1:
        return policy[:, None] == np.arange(model.moves.n_actions)
    probabilities = model.arithmetic.convert(policy.astype(np.float64))
    return probabilities / probabilities.sum(axis=1, keepdims=True)


class MarkovChain:
    """The long-run behaviour of the chain that makes ``moves``, factorised once for any number of vectors.

    The stopped chain is well conditioned if the anchors are reached soon, so each anchor is a state that is
    often entered. The first anchors are a guess, and are replaced if the solution shows much better ones.

    Attributes:
        n_classes: The number of recurrent classes.
        is_recurrent: (S,) mask of the recurrent states.
        is_anchor: (S,) mask of one state in each class.
        stopped: The chain that stops at the anchors.
    """

    def __init__(self, moves: Moves, arithmetic: Arithmetic) -> None:
        self.moves = moves
        component, self.is_recurrent = strong_components(moves)
        # This array, and those below that count arrivals or visits, have an item for each recurrent state.
        classes, self._class_of = np.unique(component[self.is_recurrent], return_inverse=True)
        self.n_classes = len(classes)
        self._move_probability = moves.sum_by_state(moves.probability)

        arrivals = self._guess_arrival_rates()[self.is_recurrent]
        for _ in range(_MAX_ANCHOR_TRIES):
            most_entered = argmax_by_group(arrivals, self._class_of)
            self._anchors = np.flatnonzero(self.is_recurrent)[most_entered]
            self.is_anchor = np.zeros(moves.n_states, bool)
            self.is_anchor[self._anchors] = True
            self.stopped = arithmetic.stopped_chain(moves, self.is_anchor)
            visits = self._visits_between_returns()
            arrivals = np.abs(visits * self._move_probability[self.is_recurrent])
            if (arrivals <= _MAX_ARRIVALS_PER_RETURN * arrivals[most_entered][self._class_of]).all():
                break
        self._stationary = visits / self._sum_by_class(visits)[self._class_of]

    def class_means(self, values: Numbers) -> Numbers:
        """Return the long-run mean of some (S,) values in each class. The mean of a constant is exact."""
        at_anchors = values[self._anchors]
        recurrent_values = values[self.is_recurrent]
        varies = self._sum_by_class(np.abs(recurrent_values - at_anchors[self._class_of])) != 0
        return np.where(varies, self._sum_by_class(self._stationary * recurrent_values), at_anchors)

    def extend_to_states(self, by_class: Numbers) -> Numbers:
        """Return for each state the expectation of a number that belongs to the class in which it ends up."""
        if (by_class == by_class[0]).all():
            return np.full(self.moves.n_states, by_class[0])
        values = np.zeros_like(self._move_probability)
        values[self.is_recurrent] = by_class[self._class_of]
        for _ in range(2):  # The second pass corrects the rounding of the first.
            values += self.stopped.expected_cost(self.drift(values)) * ~self.is_recurrent
        return values

    def long_run_means(self, values: Numbers) -> Numbers:
        """Return the long-run mean of some (S,) values, from each state."""
        return self.extend_to_states(self.class_means(values))

    def drift(self, values: Numbers) -> Numbers:
        """Return Pv − v for some (S,) values v."""
        return self.moves.sum_by_state(self.moves.drift_terms(values))

    def align_classes(self, values: Numbers) -> Numbers:
        """Subtract the long-run mean from some (S,) values, so that those of different classes compare.

        With one class the mean is a constant, and is left in.
        """
        return values if self.n_classes == 1 else values - self.long_run_means(values)

    def occupancy(self, start: Numbers) -> Numbers:
        """Return the (S,) long-run share of time in each state, from the (S,) distribution ``start``."""
        shares = np.zeros_like(self._move_probability)
        shares[self.is_recurrent] = self._stationary
        if self.n_classes > 1:
            moves, is_transient = self.moves, ~self.is_recurrent
            flows = self.stopped.expected_visits(start * is_transient)[moves.source] * moves.probability
            arrivals = start + group_sums(moves.target, flows * is_transient[moves.source], moves.n_states)
            class_probabilities = np.abs(self._sum_by_class(arrivals[self.is_recurrent]))
            shares[self.is_recurrent] *= class_probabilities[self._class_of] / class_probabilities.sum()
        return shares

    def condition_number(self) -> Numbers | None:
        """Return the most moves that any state expects before an anchor.

        This is the maximum norm of (I − Q)⁻¹ for the stopped jump chain Q, by which residuals are amplified.
        The expectation should fall by 1 with each move. If the computed one misses that by half, the solver
        cannot be trusted on this chain, and the result is None.
        """
        expected_moves = self.stopped.expected_cost(self._move_probability)
        residuals = self.drift(expected_moves) + self._move_probability
        error = max_relative_error(residuals[~self.is_anchor], self._move_probability[~self.is_anchor])
        return expected_moves.max() if error < 0.5 else None

    def _sum_by_class(self, by_recurrent_state: Numbers) -> Numbers:
        return group_sums(self._class_of, by_recurrent_state, self.n_classes)

    def _visits_between_returns(self) -> Numbers:
        """Return the expected steps in each recurrent state, between two departures from its anchor."""
        departures = self.moves.select(self.is_anchor[self.moves.source])
        first_moves = departures.probability / self._move_probability[departures.source]
        visits = self.stopped.expected_visits(group_sums(departures.target, first_moves, self.moves.n_states))
        leaving = self._move_probability[self._anchors]
        # An absorbing anchor is alone in its class, so any number of visits serves. It gets 1.
        # Writing that 1 as `leaving + 1` keeps it in the chain's arithmetic.
        visits[self._anchors] = 1 / np.where(leaving > 0, leaving, leaving + 1)
        return np.abs(visits[self.is_recurrent])

    def _guess_arrival_rates(self) -> Floats:
        """Return roughly how often each state is entered, from a few moves out of every state."""
        moves = self.moves
        jump_probabilities = (moves.probability / self._move_probability[moves.source]).astype(np.float64)
        rates = group_sums(moves.target, jump_probabilities, moves.n_states)
        if moves.n_states > _MAX_STATES_FOR_ONE_MOVE_GUESS:
            forward = moves.adjacency_matrix(jump_probabilities).T
            for _ in range(_GUESS_MOVES):
                rates = rates / 4 + forward @ rates  # The first term damps a periodic chain.
        return rates
