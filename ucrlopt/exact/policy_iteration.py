"""Multichain policy iteration.

As the discount tends to 1, a policy's discounted value has an expansion whose first three terms are its gain,
its bias and its *second bias*. `improve_policy` compares the actions by these terms in that order, and looks
at a term only among the actions that are tied on the earlier ones. The third term breaks ties so that the
final policy has the greatest bias among the gain-optimal ones.

Plain policy iteration can take a round for each state, so `_Heuristics` proposes longer steps. They affect
only the number of rounds. The iteration ends when `improve_policy` gives no policy that has not been
evaluated yet.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints, Policy
from .._util.progress import Progress
from ..mdp.graph import Numbers, argmax_by_group, policy_towards, strong_components
from .arithmetic import FloatArithmetic
from .evaluation import ActionComparison, PolicyEvaluation, WorkingModel

_LOOK_AHEAD_SWEEPS = 60
_MAX_STATES_WITHOUT_LOOK_AHEAD = 500
"""Beyond this many states, the sweeps of a look-ahead cost less than a round of policy iteration."""
_SLOW_TRANSIENT_STEPS = 10**8
"""A state is slow to reach its recurrent class if its relative value exceeds this multiple of the largest
reward."""
_NEGLIGIBLE_BIAS_TIES = 100
_NEGLIGIBLE_SECOND_BIAS_TIES = 10_000
"""An advantage below these multiples of the tie tolerance starts no round. Large models have advantages of
every size down to rounding, and chasing the last of them would never end."""
_PENALTY_FACTOR = 1000
"""An action is barred by a penalty if it loses this many times the usual difference between rewards."""


def policy_iteration(model: WorkingModel, policy: Policy | None, progress: Progress) -> PolicyEvaluation:
    """Return the evaluation of a policy that no action improves.

    Args:
        model: The model.
        policy: (S,) actions to start from, or None to start from a guess.
        progress: Is advanced for each policy that is evaluated.
    """
    heuristics = _Heuristics(model)
    if policy is None:
        policy = heuristics.first_policy()
    evaluated: set[int] = set()

    def is_new(candidate: Policy) -> bool:
        return hash(candidate.tobytes()) not in evaluated

    while True:
        evaluated.add(hash(policy.tobytes()))
        evaluation = PolicyEvaluation(model, policy)
        progress.advance()
        candidate = heuristics.head_for_best_class(evaluation)
        if not is_new(candidate):
            candidate = improve_policy(evaluation)
            if (candidate != policy).any():
                further_ahead = heuristics.look_ahead(evaluation)
                if further_ahead is not None and is_new(further_ahead):
                    candidate = further_ahead
        if not is_new(candidate):  # Either nothing has changed, or rounding makes tied policies take turns.
            return evaluation
        policy = candidate


def improve_policy(evaluation: PolicyEvaluation) -> Policy:
    """Return a policy of higher gain, or failing that of higher bias or second bias, or else the same one."""
    policy = evaluation.policy
    tied = evaluation.model.available
    for comparison, negligible in _comparisons(evaluation):
        better = tied & evaluation.better(comparison)
        if (better & (comparison.advantage > negligible)).any():
            return _switch_actions(policy, better, comparison.advantage)
        tied = tied & evaluation.no_worse(comparison)
        if tied.sum() == len(policy):  # Only the policy's own actions are left.
            break
    return policy


def _comparisons(evaluation: PolicyEvaluation) -> Iterator[tuple[ActionComparison, Numbers | int]]:
    """Yield the three comparisons, each with an advantage that is too small to start another round for."""
    tolerance = evaluation.model.arithmetic.tie_tolerance
    yield evaluation.gain_comparison, 0
    yield evaluation.bias_comparison, _NEGLIGIBLE_BIAS_TIES * tolerance * evaluation.reward_scale[:, None]
    second_bias = evaluation.second_bias_comparison
    yield second_bias, _NEGLIGIBLE_SECOND_BIAS_TIES * tolerance * second_bias.term_size


def _switch_actions(policy: Policy, better: Bools, advantage: Numbers) -> Ints:
    """Return the policy, with the best of the ``better`` actions in each state that has one."""
    best = np.where(better, advantage, 0).argmax(axis=1)
    return np.where(better.any(axis=1), best, policy)


class _Heuristics:
    """Proposals that save rounds of policy iteration.

    A *region* is a strongly connected component of the model under all its actions. It is *closed* if no
    action leaves it. Within a closed region, every state can attain the same optimal gain.
    """

    def __init__(self, model: WorkingModel) -> None:
        self._moves = model.float_moves
        self._region, self._is_closed = strong_components(self._moves)
        self._rewards = np.where(model.available, model.rewards.astype(np.float64), -np.inf)
        self._best_reward = self._rewards.max(axis=1)
        self._best_gain_so_far = np.full(len(self._best_reward), -np.inf)  # That of each state's region.

    def first_policy(self) -> Ints:
        """Head for the best reward of all closed regions, or if it is out of reach, for a region's best."""
        reward = self._best_reward
        best_of_region = np.flatnonzero(self._is_closed & (reward == self._max_in_region(reward)))
        policy = self._head_for(best_of_region, self._rewards.argmax(axis=1))
        best_of_all = best_of_region[reward[best_of_region] == reward[best_of_region].max()]
        return self._head_for(best_of_all, policy) if len(best_of_all) < len(best_of_region) else policy

    def head_for_best_class(self, evaluation: PolicyEvaluation) -> Policy:
        """Return the policy, with whole regions sent straight to their best recurrent class where that helps.

        Plain improvement spreads a higher gain by one state a round, and on the way it meets policies whose
        transients last exponentially long. So a closed region is redirected if its best gain has just risen,
        and some of its states have a lower gain or a very slow transient. Gains only rise, so this cannot
        cycle.
        """
        policy, is_recurrent = evaluation.policy, evaluation.chain.is_recurrent
        gains = evaluation.gains.astype(np.float64)
        best_gain = self._max_in_region(np.where(is_recurrent, gains, -np.inf))
        reward_scale = self._max_in_region(evaluation.reward_scale.astype(np.float64))
        tolerance = FloatArithmetic.tie_tolerance * reward_scale

        with_offset = best_gain + float(evaluation.offset)
        has_risen = with_offset > self._best_gain_so_far + tolerance
        self._best_gain_so_far = np.fmax(self._best_gain_so_far, with_offset)
        largest_reward = np.abs(evaluation.under_policy(evaluation.rewards)).max()
        is_quick = np.abs(evaluation.relative_values) <= _SLOW_TRANSIENT_STEPS * largest_reward
        needs_redirection = self._is_closed & has_risen & (~is_quick | (best_gain - gains > tolerance))
        if not needs_redirection.any():
            return policy
        targets = np.flatnonzero(is_recurrent & (gains == best_gain) & self._is_closed)
        is_redirected = np.isin(self._region, self._region[needs_redirection])
        return np.where(is_redirected, self._head_for(targets, policy), policy)

    def look_ahead(self, evaluation: PolicyEvaluation) -> Ints | None:
        """Return the greedy policy after some sweeps of value iteration from the bias, or None.

        The sweeps carry the effect of a better action further than one improvement does. With a constant gain
        they only raise the values, so that policy is no worse. It is tried only on large models in float64.
        """
        gains, model = evaluation.gains, evaluation.model
        is_worthwhile = len(gains) > _MAX_STATES_WITHOUT_LOOK_AHEAD and gains.dtype != object
        if not is_worthwhile or (gains != gains[0]).any():
            return None
        # These arrays have shape (A, S), in which NumPy reduces over actions fastest.
        rewards = np.where(model.available, evaluation.rewards - gains[0], -np.inf).T
        values = evaluation.relative_values
        for _ in range(_LOOK_AHEAD_SWEEPS):
            scores = rewards + (self._drift_matrix @ values).reshape(rewards.shape)
            values = values + scores.max(axis=0)
        advantage = scores.T - evaluation.under_policy(scores.T)[:, None]
        better = evaluation.better(evaluation.bias_comparison._replace(advantage=advantage))
        return _switch_actions(evaluation.policy, better, advantage)

    @cached_property
    def _drift_matrix(self) -> sparse.csr_array:
        """The matrix that takes v to p(s, a)·v − v(s), in row a·S + s."""
        moves = self._moves
        action = moves.pair % moves.n_actions
        rows = np.tile(action * moves.n_states + moves.source, 2).astype(np.int32)
        columns = np.concatenate([moves.target, moves.source]).astype(np.int32)
        entries = np.concatenate([moves.probability, -moves.probability])
        return sparse.csr_array((entries, (rows, columns)), shape=(self._rewards.size, moves.n_states))

    def _max_in_region(self, values: Floats) -> Floats:
        """Return for each state the greatest of some (S,) values in its region."""
        return values[argmax_by_group(values, self._region)][self._region]

    def _head_for(self, targets: Ints, policy: Policy) -> Ints:
        """Return the policy, changed to head for the targets, and to avoid heavy penalties where it can."""
        heading = policy_towards(self._moves, targets, policy.astype(np.intp, copy=False))
        losses = self._best_reward[:, None] - self._rewards
        usual_difference = self._best_reward.max() - np.median(self._best_reward)
        is_barred: Bools = (losses > _PENALTY_FACTOR * usual_difference).ravel()[self._moves.pair]
        if is_barred.any():
            return policy_towards(self._moves.select(~is_barred), targets, heading)
        return heading
