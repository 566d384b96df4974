"""The Bellman operator L of a plausible model, on which all planners are written.

An `Operator` describes a planning problem: a model, a direction, perhaps a fixed policy, and any of the
variations that published agents use. Users call it on a vector u, and get a `Backup`. The built-in planners
instead ask it for a `SweepProblem`, which is the same description in the arrays that their loops work on.

A `SweepProblem` is always in *maximising form*: if the operator minimises, its rewards are the negated costs.
So is every vector u that a private method takes. Only the public functions and results convert, with
`_util.costs`.
"""

import copy
import functools
import math
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Bools, Floats, Ints, Policy
from .._util.costs import NEGATED_COSTS_CAVEAT, negated, negated_interval
from .._util.errors import InputError
from .._util.text import counted
from .._util.validation import PolicyLike, as_floats, check_flag, check_policy, check_positive
from ..io.load import ModelLike
from ..mdp.model import MDP, ModelSettings, build_outcome_model
from ..mdp.outcomes import successor_matrix, with_group_for_each_pair
from ..mdp.rewards import flat_index
from ..sets.base import support_mask
from ..sets.batch import is_code_current, sweep_inputs
from .bellman import LARGEST_REWARD, REWARD_TOO_LARGE, OperatorTerms, terms_under_policy
from .files import load_any
from .model import PlausibleMDP
from .support_selection import relative_slack, sweep_inputs_with_selection
from .sweep import GreedyChoice, Sweeper, SweepProblem
from .transition_rewards import RewardDifferences, split_outcome_rewards, split_rewards

_NO_PROBABILITIES = np.empty(0)
_MAX_REWARD_TO_TOLERANCE_RATIO = 1e12
"""Rewards that exceed this multiple of the tolerance lose digits that matter, so an offset is taken off."""

_UNCERTIFIED = "the maximiser of some set gave no dual bound, so the bounds are estimates"
_TRUNCATED = (
    "some pairs are restricted to a subset of the next states, so the bounds are for the truncated sets"
)
_SPAN_LIMITED = (
    "the bounds are for models whose bias span is at most `span`, where the rewards may be lowered to meet "
    "that limit"
)
_SELECTED = (
    "support selection omits some next states, so the gain over the whole sets may exceed the upper bound, "
    "by at most `slack`"
)
_SPAN_LIMITED_COSTS = (
    "the bounds are for models whose bias span is at most `span`, where the costs may be raised to meet that "
    "limit"
)
_SELECTED_COSTS = (
    "support selection omits some next states, so the average cost over the whole sets may be below the "
    "lower bound, by at most `slack`"
)


class _Truncation(NamedTuple):
    """The arguments of one call of `Operator.truncate`, with (S·A,) and (S,) masks."""

    pairs: Bools
    support: Bools
    strict: bool


class Operator:
    """The Bellman operator L u(s) = max over a of the best, or worst, q·(reward + u) over the pair's set.

    Calling it on a vector u runs one compiled sweep, and returns a `Backup`. Each sweep starts from the
    solutions of the last one, so keep the operator between calls, and use it on one thread. Every planner
    takes an operator in place of a model. `truncate`, `limit_span` and `select_support` each return a new
    operator.

    Args:
        model: A `PlausibleMDP` or a plain `MDP`, or the name or path of one.
        minimize: Treat the rewards as costs, and take the minimum over actions. Then u and the results are
            costs too. If the model ``has_costs``, those are the costs that it was given.
        pessimistic: Take the worst case for the policy: the least q·u over each set and the lower rewards, or
            with ``minimize`` the greatest q·u and the upper costs.
        policy: Follow this policy. It is (S,) indices of actions, (S, A) probabilities, or a mapping from the
            labels of states to the labels of actions.

    Attributes:
        given: The `PlausibleMDP` from which the operator was made. For a plain `MDP`, each set contains a
            single distribution.
        minimize: Whether the operator minimises costs.
        pessimistic: Whether the operator takes the worst distribution in each set, and the worse end of each
            interval of rewards or costs.
        policy: The policy that replaces the maximum over actions, or None.
        span: The limit that `limit_span` set, or None.
        selects_support: Whether `select_support` was applied.

    Examples:
        >>> import numpy as np
        >>> import ucrlopt as uo
        >>> operator = uo.Operator("riverswim:6")
        >>> u = np.zeros(6)
        >>> for _ in range(300):
        ...     backup = operator(u)
        ...     u += 0.9 * (backup.values - u)
        >>> [round(bound, 4) for bound in backup.gain_bounds]
        [0.875, 0.875]
    """

    # Agents make an operator in every episode. With the defaults in the class, that sets one attribute.
    given: PlausibleMDP
    minimize = False
    pessimistic = False
    policy: Policy | None = None
    span: float | None = None
    selects_support = False
    _truncations: tuple[_Truncation, ...] = ()
    _truncated_model: PlausibleMDP | None = None  # A cache.
    _sweeper: Sweeper | None = None  # A cache, which holds the solutions of the last call.

    def __init__(
        self,
        model: PlausibleMDP | ModelLike,
        *,
        minimize: bool = False,
        pessimistic: bool = False,
        policy: PolicyLike | None = None,
    ) -> None:
        loaded = model if isinstance(model, PlausibleMDP) else load_any(model, refuse_ambiguous=True)
        self.given = loaded if isinstance(loaded, PlausibleMDP) else PlausibleMDP._from_mdp(loaded)
        if minimize is not False:
            self.minimize = check_flag(minimize, "minimize")
        if pessimistic is not False:
            self.pessimistic = check_flag(pessimistic, "pessimistic")
        if policy is not None:
            self.policy = check_policy(policy, self.given.available, self.given.states, self.given.actions)

    def __call__(self, u: ArrayLike) -> "Backup":
        """Apply the operator to ``u``, which is (S,) finite numbers."""
        # The sweep refuses numbers that are not finite, so they need no test here.
        values = check_state_vector(u, self.given.n_states, "u", finite=False)
        # A user's sets may have changed since the last call. Support selection takes only our own boxes.
        sweeper = self._sweeper
        if sweeper is None or not (
            self.selects_support or is_code_current(self.model._sets, sweeper.problem.code)
        ):
            sweeper = self._sweeper = Sweeper(self._sweep_problem(), len(values), solve_every_pair=True)
        return Backup(self, sweeper, negated(values) if self.minimize else values)

    @property
    def model(self) -> PlausibleMDP:
        """The `PlausibleMDP` of this operator, after any truncation."""
        if not self._truncations:
            return self.given
        if self._truncated_model is None:
            model = self.given
            for pairs, support, strict in self._truncations:
                model = model._truncate(pairs, support, strict=strict)
            self._truncated_model = model
        return self._truncated_model

    def truncate(self, pairs: ArrayLike, support: ArrayLike, *, strict: bool = False) -> Self:
        """Return the operator in which some pairs may lead only to some states, as in TUCRL.

        Args:
            pairs: (S, A) mask of the pairs to confine.
            support: The states that they may lead to, as a list or as an (S,) mask.
            strict: What to do about a pair whose known support lies entirely outside ``support``. By default
                ``support`` replaces that pair's known support, which adds distributions to its set. With
                True, the sets can only shrink. In either case, if a set is left empty, using the operator or
                its `model` raises an `InputError`.
        """
        self.given._refuse_outcomes("truncation")
        pair_mask = as_floats(pairs, "pairs") != 0
        shape = self.given.n_states, self.given.n_actions
        if pair_mask.shape != shape:
            raise InputError(f"pairs must be a mask with shape {shape}")
        truncation = _Truncation(
            pairs=pair_mask.ravel(),
            support=support_mask(support, self.given.n_states),
            strict=check_flag(strict, "strict"),
        )
        return self._replace(_truncations=(*self._truncations, truncation))

    def limit_span(self, span: float) -> Self:
        """Return the operator that replaces Lu by min(Lu, min Lu + H), as in SCAL and REGAL.C.

        If the operator minimises, it replaces Lu by max(Lu, max Lu − H).

        Args:
            span: H, which is at least 0. Infinity removes the limit.
        """
        limit = check_positive(span, "span", or_zero=True)
        return self._replace(span=limit if limit < math.inf else None)

    def select_support(self) -> Self:
        """Return the operator in which each box omits unobserved next states of little value, as in UCRL3.

        The ``slack`` of a `Backup` bounds the effect of the omitted states. From call to call, a pair's
        support only grows.
        """
        if self.pessimistic:
            raise InputError(
                "support selection is for optimistic plans only, so it cannot be used with pessimistic=True"
            )
        self.given._refuse_outcomes("support selection")
        if self.given._transition_rewards is not None:
            raise InputError("support selection needs rewards that do not depend on the next state")
        return self._replace(selects_support=True)

    def _replace(self, **attributes: object) -> Self:
        """Return a copy with some attributes changed, and with empty caches."""
        other = object.__new__(type(self))  # `copy.copy` would take as long as a sweep of a small model.
        other.__dict__ = self.__getstate__() | attributes
        return other

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_sweeper": None, "_truncated_model": None}

    def _sweep_problem(self, tol: float = math.inf, discount: float = 1.0) -> SweepProblem:
        """Lay the operator out as arrays, in maximising form.

        Args:
            tol: The least difference in gain that the planner must resolve. If the rewards are too large for
                that, the greatest of them is taken off all, as the problem's offset. By default none is.
            discount: The discount factor.
        """
        model = self.model
        if self.selects_support:
            code, rows, masks = sweep_inputs_with_selection(model._sets, model._visits)
        else:
            code, rows, masks = sweep_inputs(model._sets)

        sign = -1.0 if self.pessimistic else 1.0
        rewards, differences = self._rewards_to_maximise(model)
        span_limit = math.inf if self.span is None else self.span
        terms = OperatorTerms(rewards, model._visits, _NO_PROBABILITIES, sign, discount, span_limit)
        if self.policy is not None:
            terms = terms_under_policy(terms, self.policy)

        greatest_reward = terms.rewards.item(terms.rewards.argmax())  # On a small array this beats `max`.
        if abs(greatest_reward) > LARGEST_REWARD:
            raise InputError(REWARD_TOO_LARGE)
        offset = 0.0
        if abs(greatest_reward) > _MAX_REWARD_TO_TOLERANCE_RATIO * tol:
            offset = greatest_reward
            terms = terms._replace(rewards=terms.rewards - offset)
        return SweepProblem(code, rows, masks, terms, offset, differences)

    def _takes_lower_rewards(self) -> bool:
        """Return whether the operator takes the model's lower rewards, and the rows that make them least."""
        negates_rewards = self.minimize and not self.given.has_costs
        return self.pessimistic != negates_rewards

    def _rewards_to_maximise(self, model: PlausibleMDP) -> tuple[Floats, RewardDifferences | None]:
        """Return the (S·A,) base rewards of the maximising form, and its differences from them."""
        takes_lower = self._takes_lower_rewards()
        sign = -1.0 if takes_lower else 1.0
        rewards = model._lower_rewards if takes_lower else model._rewards
        differences = None
        if model.outcomes is not None:
            rewards, differences = split_outcome_rewards(model.outcomes, sign)
        elif model._transition_rewards is not None:
            by_transition = model._transition_rewards.for_plan(takes_lower)
            rewards, differences = split_rewards(by_transition, model._sets, rewards > -np.inf, sign)
        if self.minimize and not model.has_costs:
            # The differences stay: they are stored times the sign, and both they and the sign are negated.
            rewards = np.where(rewards > -np.inf, negated(rewards), -np.inf)
        return rewards, differences

    def _rewards_of(self, pairs: Ints, coordinates: Ints) -> Floats:
        """Return the rewards of some possible transitions, or outcomes, in maximising form."""
        model = self.model
        if model.outcomes is not None:
            rewards = model.outcomes.reward.reshape(-1, model.outcomes.n_outcomes)[pairs, coordinates]
        elif model._transition_rewards is not None:
            by_transition = model._transition_rewards.for_plan(self._takes_lower_rewards())
            rewards = by_transition.at(flat_index(pairs, coordinates, model.n_states))
        else:
            rewards = (model._lower_rewards if self._takes_lower_rewards() else model._rewards)[pairs]
        return negated(rewards) if self.minimize and not model.has_costs else rewards

    def _caveats(self, *, certified: bool) -> tuple[str, ...]:
        """Return the caveats of any result on this operator."""
        model = self.model
        caveats = model.caveats
        if model.has_costs and not self.minimize:
            caveats += (NEGATED_COSTS_CAVEAT,)
        if self._truncations:
            caveats += (_TRUNCATED,)
        if self.span is not None:
            caveats += (_SPAN_LIMITED_COSTS if self.minimize else _SPAN_LIMITED,)
        if self.selects_support:
            caveats += (_SELECTED_COSTS if self.minimize else _SELECTED,)
        if not certified:
            caveats += (_UNCERTIFIED,)
        return caveats

    def _extreme_rows(self, u: Floats) -> sparse.csr_array:
        """Return the extreme rows of the whole sets, whatever support selection leaves out.

        Their shape is (S·A, S), or (S·A, E) if the sets are on outcomes. The objective is u plus any rewards
        that depend on the next state or the outcome, in maximising form.
        """
        problem = self._replace(selects_support=False)._sweep_problem()
        sweeper = Sweeper(problem, len(u), solve_every_pair=True)
        sweeper.apply(u)
        return sweeper.extreme_rows(self.given.available.ravel())

    def _complete_rows(self, rows: sparse.csr_array) -> sparse.csr_array:
        """Return rows like those of `_extreme_rows`, where each empty one becomes a member of its set."""
        is_missing = (np.diff(rows.indptr) == 0) & self.given.available.ravel()
        if not is_missing.any():
            return rows
        any_rows = self._extreme_rows(np.zeros(self.given.n_states))
        return rows + sparse.diags_array(is_missing.astype(float)) @ any_rows

    def _extreme_rewards(self) -> Floats:
        """Return the (S, A) greatest mean reward of a row of each set, or if pessimistic the least."""
        n_states = self.given.n_states
        sweeper = Sweeper(self._sweep_problem(), n_states, solve_every_pair=True)
        scale = sweeper.solve(np.zeros(n_states))
        rewards = sweeper.terms.rewards + (scale.shift + scale.factor * sweeper.workspace.solutions.value)
        return rewards.reshape(n_states, -1)

    def _mdp_with_rows(self, rows: sparse.csr_array) -> MDP:
        """Return the `MDP` that has these `_extreme_rows`, and the model's own rewards and labels.

        Where a reward is an interval, the MDP has the end that this operator takes.
        """
        model = self.model
        settings = ModelSettings(
            start=model.start,
            labels=model.labels,
            has_costs=model.has_costs,
            name=f"{'worst' if self.pessimistic else 'best'} case of {model.name}",
        )
        if model.outcomes is not None:
            probabilities = rows[np.flatnonzero(model.available)].toarray()
            outcomes = with_group_for_each_pair(model.outcomes)
            return build_outcome_model(outcomes, probabilities, **settings)
        if model._transition_rewards is None:
            rewards = model.lower_rewards if self._takes_lower_rewards() else model.rewards
        else:
            by_transition = model._transition_rewards.for_plan(self._takes_lower_rewards())
            matrix = sparse.coo_array(rows, copy=True)
            matrix.data = by_transition.at(flat_index(matrix.row, matrix.col, model.n_states))
            rewards = matrix
        return MDP(
            rows, rewards, available=model.available, states=model.states, actions=model.actions, **settings
        )

    def __repr__(self) -> str:
        features = ["pessimistic" if self.pessimistic else "optimistic"]
        if self.minimize:
            features.append("minimising costs")
        if self.policy is not None:
            features.append("for one policy")
        if self._truncations:
            features.append("truncated")
        if self.span is not None:
            features.append(f"span at most {self.span:g}")
        if self.selects_support:
            features.append("with support selection")
        return f"<Operator, {', '.join(features)}>"


class Backup:
    """The result of calling an `Operator` on a vector u. Its bounds are proved if `certified`.

    The properties are computed on first use, so those that are not read cost no time.

    Attributes:
        values: (S,) values of Lu, from the lower ends of the Q-values, and capped by the span limit if there
            is one. If the operator minimises, they are costs, from the upper ends.
        gain_bounds: (low, high), between which the gain from every state lies. They are min(Lu − u) and
            max(Lu − u), widened for duality gaps and rounding.
        slack: By how much support selection may have lowered a pair's Q-value, or raised it if that is a
            cost.

    Examples:
        >>> import ucrlopt as uo
        >>> backup = uo.Operator("riverswim:3")([0, 0, 10])
        >>> backup.values.round(3).tolist(), backup.policy.tolist()
        ([0.005, 4.0, 10.5], [0, 1, 1])
    """

    def __init__(self, operator: Operator, sweeper: Sweeper, u: Floats) -> None:
        bounds = sweeper.apply(u)
        workspace = sweeper.workspace
        lu = workspace.lu_lower
        self.values: Floats = lu.copy() if operator.span is None else np.minimum(lu, lu.min() + operator.span)
        # The greedy policy must earn the lower bound, and breaking its ties may lose one more margin.
        self.gain_bounds = (bounds.low - bounds.margin, bounds.high)
        if operator.minimize:
            self.values = negated(self.values)
            self.gain_bounds = negated_interval(*self.gain_bounds)
        self.slack = (
            relative_slack(workspace.rows) * sweeper.scale.factor if operator.selects_support else 0.0
        )
        self._operator = operator
        self._u = u
        self._margin = bounds.margin
        self._sweeper = sweeper
        # The operator's next call overwrites these in the sweeper, so keep copies.
        self._sweep_number = sweeper.sweeps
        self._scale = sweeper.scale
        self._inner_values = workspace.solutions.value.copy()
        self._dual_bounds = workspace.solutions.bound.copy()

    @property
    def lower(self) -> Floats:
        """(S, A) lower bounds on the Q-values, reward + the best or worst q·u. A span limit does not apply.

        They are −∞ where a pair is unavailable, or is never chosen by the operator's policy. If the
        operator minimises, they are +∞ there.
        """
        return self._q_values[0]

    @property
    def upper(self) -> Floats:
        """(S, A) upper bounds on the Q-values."""
        return self._q_values[1]

    @property
    def policy(self) -> Policy:
        """(S,) greedy actions, or the operator's own policy if it has one."""
        return self._greedy_choice.policy if self._operator.policy is None else self._operator.policy

    @property
    def duality_gap(self) -> float | None:
        """The greatest duality gap among the actions that could be optimal, divided by the span of u.

        It is None if the backup is not certified.
        """
        gap = self._greedy_choice.duality_gap
        return None if math.isnan(gap) else gap

    @property
    def certified(self) -> bool:
        """Whether every inner problem had a dual bound. Otherwise the bounds are estimates."""
        return self.duality_gap is not None

    @functools.cached_property
    def rows(self) -> sparse.csr_array:
        """The distributions q that attain the best or worst q·u, as a CSR array of shape (S·A, S).

        The pair (s, a) is in row s·A + a. The optimum is over the whole set, even if support selection
        omitted some next states. If the sets are on outcomes, these are the distributions of the next state
        that the best or worst distributions of the outcome give.
        """
        model = self._operator.given
        if self._sweeper.sweeps != self._sweep_number or self._operator.selects_support:
            rows = self._operator._extreme_rows(self._u)
        else:
            rows = self._sweeper.extreme_rows(model.available.ravel())
        return rows if model.outcomes is None else successor_matrix(model.outcomes, rows)

    @functools.cached_property
    def _q_values(self) -> Floats:
        lower_and_upper = self._restored_sweeper().q_values()
        return negated(lower_and_upper[::-1]) if self._operator.minimize else lower_and_upper

    @functools.cached_property
    def _greedy_choice(self) -> GreedyChoice:
        return self._restored_sweeper().greedy_choice(self._margin)

    def _restored_sweeper(self) -> Sweeper:
        """Return a sweeper with this backup's values and dual bounds, even after later calls."""
        if self._sweeper.sweeps == self._sweep_number:
            return self._sweeper
        restored = copy.copy(self._sweeper)
        solutions = restored.workspace.solutions._replace(value=self._inner_values, bound=self._dual_bounds)
        restored.workspace = restored.workspace._replace(solutions=solutions)
        restored.scale = self._scale
        return restored

    def __repr__(self) -> str:
        return f"Backup(gain_bounds={self.gain_bounds}, certified={self.certified})"


PlanningModel: TypeAlias = Operator | PlausibleMDP | ModelLike
"""What every planner takes as its model."""


def as_operator(
    model: PlanningModel, pessimistic: bool, policy: PolicyLike | None, minimize: bool
) -> Operator:
    """Return the operator that a planner's arguments of these names describe."""
    if not isinstance(model, Operator):
        return Operator(model, minimize=minimize, pessimistic=pessimistic, policy=policy)
    if minimize or pessimistic or policy is not None:
        raise InputError(
            "an Operator has its own `minimize`, `pessimistic` and `policy`. Pass them to model.operator "
            "when you create it"
        )
    return model


def extreme_next_values(operator: Operator, u: Floats) -> Floats:
    """Return the (S, A) greatest q·u that a row of each set attains, or the least, without any reward."""
    sweeper = Sweeper(operator._sweep_problem().without_reward_differences(), len(u), solve_every_pair=True)
    scale = sweeper.solve(u)
    return (scale.shift + scale.factor * sweeper.workspace.solutions.value).reshape(len(u), -1)


def check_state_vector(values: ArrayLike, n_states: int, name: str, *, finite: bool = True) -> Floats:
    """Return a copy of a vector that has one number for each state."""
    vector = as_floats(values, name)
    if vector.shape != (n_states,) or (finite and not np.isfinite(vector).all()):
        raise InputError(f"{name} must contain {counted(n_states, 'finite number')}, one for each state")
    return vector
