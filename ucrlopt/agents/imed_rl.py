"""IMED-RL: indexed minimum empirical divergence, for ergodic models (Pesquerel and Maillard, 2022).

The agent plays the action for which the data give the least evidence that it is suboptimal. In this module K
is a divergence and T a Bellman operator.

*The estimated model.* A pair with n visits and successor counts c has the row p̂ = (c + 1/S)/(n + 1). Its
reward distribution, with mean r̂, consists of the rewards seen and one extra observation of ½.

*The bias.* The *skeleton* consists of the pairs with n ≥ (log N)², where N is the most visits of any pair in
the same state. The agent tracks the optimal bias b of the estimated model, restricted to the skeleton, by
value iteration with the Bellman operator T. It shifts b so that min b = 0.

*The index.* A pair's Q-value is r̂ + p̂·b. Let γ be the greatest Q-value in the current state, and let X be
the pair's reward plus b at its successor. The pair's *divergence* K is the least KL divergence from the
estimated distribution of X to one whose mean is at least γ, and whose values are at most 1 + max b. The
agent plays the action with the least index n·K + log n.

Computing K is the costly step, so it is skipped whenever a lower bound shows that the action cannot win.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._util.arrays import Floats, Ints
from .._util.jit import inline, jit_no_alloc, record_dtype
from ..sets.batch import check_dense
from .protocol import Task
from .stepwise import StepwiseAgent, built_in_step_function

_PRIOR_REWARD = 0.5
"""The extra observation in each pair's reward distribution."""

_MAX_DISTINCT_REWARDS = 32
"""How many different rewards are stored for a pair. Any further one is averaged into the nearest."""

_MAX_SWEEPS_PER_STEP = 1000
"""The limit on value iteration at one step. The next step continues from where this one stopped."""

_MAX_TOLERANCE = 1e-3
_TOLERANCE_TIMES_ROOT_T = 0.1
"""After t steps, value iteration goes on until the span of Tb − b is at most min(0.001, 0.1/√t)."""

_DAMPING = 0.9
"""The fraction of Tb − b that a sweep adds to b. It is below 1 so that b converges in a periodic model."""

_MAX_NEWTON_ITERATIONS = 60

_PAIR_STATISTICS = record_dtype(
    available=bool,
    in_skeleton=bool,
    visits=float,  # n.
    log_visits=float,  # log n, or 0 before the first visit.
    mean_reward=float,  # r̂.
    successor_bias=float,  # c·b, the sum of the bias over the observed successors.
    n_observed=np.int64,  # How many different successors have been observed.
    n_rewards=np.int64,  # How many different rewards are kept.
    # K as it was last computed, its derivative in γ, and that γ. K is convex in γ, so this tangent is a lower
    # bound on it. When the distribution of X changes, it is reset to the trivial bound 0.
    divergence=float,
    divergence_slope=float,
    tangent_point=float,
)

_SHARED_STATISTICS = record_dtype(
    t=float,  # The number of steps so far.
    mean_bias=float,  # The mean of b over the states.
    value_bound=float,  # 1 + max b, the greatest value that X can take.
    # Bounds on the entries of the Bellman residual Tb − b. They are equal if b is the optimal bias.
    min_residual=float,
    max_residual=float,
)


class ImedMemory(NamedTuple):
    """The memory of `ImedAgent`. All its arrays are written in place.

    Attributes:
        pairs: (S, A) records of `_PAIR_STATISTICS`.
        successors: (S, A, S) each pair's observed successors, in the order in which they first occurred.
        successor_counts: (S, A, S) how often each of those occurred.
        rewards: (S, A, `_MAX_DISTINCT_REWARDS`) each pair's different rewards.
        reward_counts: How often each of those occurred, in an array of the same shape.
        bias: (S,) b.
        shared: (1,) one record of `_SHARED_STATISTICS`, which belong to no single pair.
        scratch: (2, S·`_MAX_DISTINCT_REWARDS`) working space, since the compiled functions cannot allocate.
        printed: Whether to use the index as the paper states it. See `ImedAgent`.
    """

    pairs: NDArray[np.void]
    successors: Ints
    successor_counts: Floats
    rewards: Floats
    reward_counts: Floats
    bias: Floats
    shared: NDArray[np.void]
    scratch: Floats
    printed: bool


@built_in_step_function
def _choose(memory: ImedMemory, state: int) -> int:
    """Return an action that has never been tried in this state, or else the one with the least index."""
    pairs, shared = memory.pairs[state], memory.shared[0]
    for action in range(len(pairs)):
        if pairs[action].available and not pairs[action].visits:
            return action

    tolerance = min(_MAX_TOLERANCE, _TOLERANCE_TIMES_ROOT_T / math.sqrt(shared.t))
    for _ in range(_MAX_SWEEPS_PER_STEP):
        if shared.max_residual - shared.min_residual <= tolerance:
            break
        _sweep_bias(memory)

    chosen, best_q_value = 0, -np.inf
    for action in range(len(pairs)):
        if pairs[action].available and _q_value(pairs[action], shared.mean_bias) > best_q_value:
            chosen, best_q_value = action, _q_value(pairs[action], shared.mean_bias)

    # The greedy action has K = 0. No index is below log n, so only an action with fewer visits can beat it.
    least_index = pairs[chosen].log_visits
    for action in range(len(pairs)):
        if pairs[action].available and pairs[action].log_visits < least_index:
            index = _index(memory, state, action, best_q_value, least_index)
            if index < least_index:
                chosen, least_index = action, index
    return chosen


@inline
def _q_value(pair: np.record, mean_bias: float) -> float:
    """Return r̂ + p̂·b for one record of `_PAIR_STATISTICS`."""
    return pair.mean_reward + (pair.successor_bias + mean_bias) / (pair.visits + 1)


@inline
def _index(memory: ImedMemory, state: int, action: int, best_q_value: float, index_to_beat: float) -> float:
    """Return a pair's index n·K + log n, or a lower bound on it that is at least ``index_to_beat``."""
    pair, shared = memory.pairs[state, action], memory.shared[0]
    if _q_value(pair, shared.mean_bias) >= best_q_value:
        return pair.log_visits
    index_without_k = pair.log_visits
    if memory.printed:
        index_without_k += pair.visits * math.log(shared.value_bound)
    tangent = pair.divergence + pair.divergence_slope * (best_q_value - pair.tangent_point)
    lower_bound = index_without_k + pair.visits * tangent
    if lower_bound >= index_to_beat:
        return lower_bound
    _update_divergence(memory, state, action, best_q_value)
    return index_without_k + pair.visits * pair.divergence


@jit_no_alloc
def _update_divergence(memory: ImedMemory, state: int, action: int, best_q_value: float) -> None:
    """Compute a pair's K and its tangent at γ = ``best_q_value``, and write them to the pair's record.

    The reward and the successor are taken as independent. So X has one atom for each distinct reward and
    each state, and the atom's mass is the product of their estimated probabilities.
    """
    pair = memory.pairs[state, action]
    values, masses = memory.scratch[0], memory.scratch[1]
    n_states = len(memory.bias)
    n_atoms = 0
    for reward_index in range(pair.n_rewards):
        reward = memory.rewards[state, action, reward_index]
        mass_per_count = memory.reward_counts[state, action, reward_index] / (pair.visits + 1) ** 2
        for successor in range(n_states):
            values[n_atoms + successor] = reward + memory.bias[successor]
            masses[n_atoms + successor] = mass_per_count / n_states
        for slot in range(pair.n_observed):
            atom = n_atoms + memory.successors[state, action, slot]
            masses[atom] += mass_per_count * memory.successor_counts[state, action, slot]
        n_atoms += n_states
    pair.divergence, pair.divergence_slope = least_divergence(
        values[:n_atoms], masses[:n_atoms], best_q_value, memory.shared[0].value_bound
    )
    pair.tangent_point = best_q_value


@jit_no_alloc
def least_divergence(values: Floats, masses: Floats, mean: float, bound: float) -> tuple[float, float]:
    """Return the least KL divergence from a distribution to one on (−∞, bound] with at least this mean.

    By duality it is the maximum of E log(1 − λ(X − mean)) over 0 ≤ λ ≤ 1/(bound − mean) (Honda and Takemura,
    2015). Substitute u = λ(bound − mean), which lies in [0, 1]. The objective's derivative in u, multiplied
    by 1 − u, is convex, and stays finite at u = 1. So if Newton's method on that product starts from u = 0,
    its iterates increase to the first root and never pass it.

    Args:
        values: (atoms,) the values of the random variable X.
        masses: (atoms,) their probabilities.
        mean: The least mean of the other distribution.
        bound: The greatest value that the other distribution may take.

    Returns:
        The divergence, and its derivative with respect to ``mean``, which is the optimal λ.
    """
    scale = 1 / (bound - mean)
    u = 0.0
    for _ in range(_MAX_NEWTON_ITERATIONS):
        slope = curvature = 0.0  # The objective's derivative in u, and minus its second derivative.
        for atom in range(len(values)):
            excess = min((values[atom] - mean) * scale, 1.0)
            ratio = excess / (1 - u * excess)
            slope -= masses[atom] * ratio
            curvature += masses[atom] * ratio * ratio
        if slope <= 0:
            break
        step = (1 - u) * slope / (slope + (1 - u) * curvature)
        u = min(u + step, 1 - 1e-15)  # At u = 1, an atom at the bound would give log 0.
        if step <= 1e-9 * u:
            break
    divergence = 0.0
    for atom in range(len(values)):
        divergence += masses[atom] * math.log1p(-u * min((values[atom] - mean) * scale, 1.0))
    return divergence, u * scale


@jit_no_alloc
def _sweep_bias(memory: ImedMemory) -> None:
    """Apply one step of damped value iteration to b, and update every statistic that depends on b."""
    bias, shared, new_bias = memory.bias, memory.shared[0], memory.scratch[0]
    n_states, n_actions = memory.pairs.shape
    least = np.inf
    for state in range(n_states):
        new_bias[state] = bias[state] + _DAMPING * _bellman_residual(memory, state)
        least = min(least, new_bias[state])

    shared.mean_bias = shared.value_bound = 0.0
    for state in range(n_states):
        bias[state] = new_bias[state] - least
        shared.mean_bias += bias[state] / n_states
        shared.value_bound = max(shared.value_bound, 1 + bias[state])

    shared.min_residual, shared.max_residual = np.inf, -np.inf
    for state in range(n_states):
        for action in range(n_actions):
            pair = memory.pairs[state, action]
            successor_bias = 0.0
            for slot in range(pair.n_observed):
                successor = memory.successors[state, action, slot]
                successor_bias += memory.successor_counts[state, action, slot] * bias[successor]
            pair.successor_bias = successor_bias
            pair.divergence = pair.divergence_slope = 0.0
        _widen_residual_bounds(memory, state)


@inline
def _bellman_residual(memory: ImedMemory, state: int) -> float:
    """Return (Tb − b)(state), where T maximises over the skeleton."""
    best = -np.inf
    for action in range(memory.pairs.shape[1]):
        if memory.pairs[state, action].in_skeleton:
            best = max(best, _q_value(memory.pairs[state, action], memory.shared[0].mean_bias))
    return best - memory.bias[state]


@inline
def _widen_residual_bounds(memory: ImedMemory, state: int) -> None:
    """Widen the bounds on Tb − b so that they include this state's entry."""
    shared, residual = memory.shared[0], _bellman_residual(memory, state)
    shared.min_residual = min(shared.min_residual, residual)
    shared.max_residual = max(shared.max_residual, residual)


@built_in_step_function
def _learn(memory: ImedMemory, state: int, action: int, reward: float, next_state: int) -> None:
    """Add one transition to the estimated model. The bias is left for `_choose` to bring up to date."""
    pair = memory.pairs[state, action]
    slot = 0
    while slot < pair.n_observed and memory.successors[state, action, slot] != next_state:
        slot += 1
    pair.n_observed = max(pair.n_observed, slot + 1)
    memory.successors[state, action, slot] = next_state
    memory.successor_counts[state, action, slot] += 1
    _count_reward(pair, memory.rewards[state, action], memory.reward_counts[state, action], reward)

    pair.visits += 1
    pair.log_visits = math.log(pair.visits)
    pair.mean_reward += (reward - pair.mean_reward) / (pair.visits + 1)
    pair.successor_bias += memory.bias[next_state]
    pair.divergence = pair.divergence_slope = 0.0
    memory.shared[0].t += 1

    _update_skeleton(memory.pairs[state])
    _widen_residual_bounds(memory, state)  # No other state's residual has changed.


@inline
def _count_reward(pair: np.record, rewards: Floats, counts: Floats, reward: float) -> None:
    """Add a reward to one pair's distinct ``rewards`` and their ``counts``, which are both written."""
    nearest = 0
    for other in range(1, pair.n_rewards):
        nearest = other if abs(rewards[other] - reward) < abs(rewards[nearest] - reward) else nearest
    if rewards[nearest] != reward and pair.n_rewards < len(rewards):
        nearest = pair.n_rewards
        pair.n_rewards += 1
    counts[nearest] += 1
    rewards[nearest] += (reward - rewards[nearest]) / counts[nearest]


@inline
def _update_skeleton(pairs: NDArray[np.void]) -> None:
    """Set ``in_skeleton`` in the (A,) records of one state's pairs."""
    max_log_visits = 0.0
    for action in range(len(pairs)):
        max_log_visits = max(max_log_visits, pairs[action].log_visits)
    least_visits = max_log_visits * max_log_visits
    for action in range(len(pairs)):
        pairs[action].in_skeleton = pairs[action].available and pairs[action].visits >= least_visits


class ImedAgent(StepwiseAgent):
    """IMED-RL.

    Args:
        printed: Use the index as the paper states it, which has K + log(1 + max b) in place of K.
            docs/explanation/departures.md explains why that is not the default.
    """

    assumes = "ergodic"
    choose = staticmethod(_choose)
    learn = staticmethod(_learn)

    def __init__(self, printed: bool) -> None:
        self._printed = printed
        if printed:
            self.caveats = (
                "the published index (printed=true) has the extra term n log(1 + max b), where b is the "
                "estimated bias, so an action that seems suboptimal may never be tried again",
            )

    def memory(self, task: Task) -> ImedMemory:
        """Return the memory before the first step, when b is 0 and each pair has only its prior."""
        n_states, n_actions = task.available.shape
        check_dense(task.available.size * n_states, f"the counts that {self.name} keeps")

        pairs = np.zeros((n_states, n_actions), _PAIR_STATISTICS)
        pairs["available"] = pairs["in_skeleton"] = task.available
        pairs["mean_reward"] = _PRIOR_REWARD
        pairs["n_rewards"] = 1
        rewards, reward_counts = np.zeros((2, n_states, n_actions, _MAX_DISTINCT_REWARDS))
        rewards[:, :, 0] = _PRIOR_REWARD
        reward_counts[:, :, 0] = 1

        shared = np.zeros(1, _SHARED_STATISTICS)
        shared["value_bound"] = 1
        shared["min_residual"] = shared["max_residual"] = _PRIOR_REWARD
        return ImedMemory(
            pairs=pairs,
            successors=np.zeros((n_states, n_actions, n_states), np.int32),
            successor_counts=np.zeros((n_states, n_actions, n_states)),
            rewards=rewards,
            reward_counts=reward_counts,
            bias=np.zeros(n_states),
            shared=shared,
            scratch=np.zeros((2, n_states * _MAX_DISTINCT_REWARDS)),
            printed=self._printed,
        )
