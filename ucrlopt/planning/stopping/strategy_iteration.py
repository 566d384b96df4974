"""Strategy iteration, which proposes the values and the strategies of a stopping game.

It alternates two steps. `StrategyIteration.improve_choices` works on the plain problem with the current rows,
and `StrategyIteration.improve_rows` takes the sets' extreme rows wherever they are better. If the policy and
the sets are on the same side, that is policy iteration, and converges.

If they are opposed, the two steps may cycle. So `propose` then uses the method of Hoffman and Karp (1966).
The maximiser improves only after the minimiser has found its best reply, and so the values rise in every
round.

The maximiser's strategy is kept *proper*, which means that every play stops. A strict improvement cannot
spoil that, but rounding can. The states of a closed class then go back to an earlier strategy.
"""

import functools

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from .fixed_rows import NodeProblem, build_node_problem, gauss_seidel
from .game import STOPS, StoppingGame, Strategies
from .interval_sweeps import IntervalProblem, build_interval_problem, sweep_intervals
from .row_solver import ExtremeRows

_MAX_BLOCKS = 2000
"""The most blocks of one iteration. This only guards against cycles that are due to rounding."""
_MAX_FAILED_SOLVES = 12
"""An iteration gives up after this many linear solves that did not converge, as on a chain of 10²⁰ steps."""
_MAX_REVERSIONS = 50
"""It also gives up after this many blocks that ended in a closed class."""
_BLOCK_SWEEPS = 30
"""The fewest Gauss-Seidel sweeps between two improvements of the rows, unless they converge."""
_BLOCK_ENTRIES = 20_000
"""A block of a small model goes on for this many entries, which take about as long as preparing it does."""
_BLOCKS_PER_LINEAR_SOLVE = 8
"""A linear solve takes about as long as this many blocks, so it is made once they have not converged."""
_INTERVAL_BLOCKS = 32
"""This many blocks over intervals take about as long as the linear solves of one best reply."""
_SMALL_CHANGE = 100
"""A change of up to this multiple of the precision seldom alters a choice."""


class StrategyIteration:
    """The strategies and the values of an iteration on the nodes of a game.

    Args:
        game: The game.
        proper: Strategies to start from and to fall back on, with which every play stops.
        level: (S,) levels such that ``proper`` leads from each state that plays on to a lower one.
        values: (S,) values to start from.
        stop_values: (S,) What each state gets by stopping.
        epsilon: The relative change in a value that matters.

    Attributes:
        game: As given.
        epsilon: As given.
        rows: The current rows.
        node: (S,) node of each state. At first each state is a node.
        perturbation: (2, S, C) rewards that are added, as `build_node_problem` takes them.
        discount: The factor on the value after leaving a node.
    """

    def __init__(
        self,
        game: StoppingGame,
        proper: Strategies,
        level: Ints,
        values: Floats,
        stop_values: Floats,
        epsilon: float,
    ) -> None:
        self.game = game
        self.rows = proper.rows
        self.perturbation = np.zeros((2, *game.choices.shape))
        self.discount = 1.0
        self.epsilon = epsilon
        self._precision = epsilon / 4
        self._proper = proper
        self._states_by_level = np.argsort(level, kind="stable")
        self._state_stop_values = stop_values
        self._n_choices = self.perturbation.shape[2]
        self._blocks_left = _BLOCKS_PER_LINEAR_SOLVE
        self._blocks = self._failed_solves = self._reversions = 0
        self._set_nodes(np.arange(game.n_states))
        self._choice = self._proper_choice.copy()  # By node: the flat index of its choice, or `STOPS`.
        self._values = values[self._states_by_level]  # By node.

    @property
    def may_continue(self) -> bool:
        """Whether there is still hope that the iteration converges."""
        is_failing = self._failed_solves >= _MAX_FAILED_SOLVES or self._reversions >= _MAX_REVERSIONS
        return self._blocks < _MAX_BLOCKS and not is_failing

    @property
    def values(self) -> Floats:
        """The (S,) current values."""
        return self._values[self.node]

    @property
    def chosen(self) -> Bools:
        """The (S, C) mask of the current choices. Each node that does not stop has one."""
        chosen = np.zeros(self.perturbation.shape[1:], bool)
        chosen.ravel()[self._choice[self._choice != STOPS]] = True
        return chosen

    @property
    def strategies(self) -> Strategies:
        """The current strategies, if each state is a node."""
        choice = self._choice[self.node]
        return Strategies(np.where(choice == STOPS, STOPS, choice % self._n_choices), self.rows)

    def merge(self, group: Ints, sign: float) -> None:
        """Make one node of each (S,) ``group`` of nodes, with the value that is greatest times ``sign``."""
        old_node, old_choice, values = self.node, self._choice, self.values
        self._set_nodes(group)
        signed_values = np.full(len(self._proper_choice), -np.inf)
        np.maximum.at(signed_values, self.node, sign * values)
        self._values = sign * signed_values
        new_of_old = np.empty(len(old_choice), np.int64)
        new_of_old[old_node] = self.node
        self._choice = np.empty_like(self._proper_choice)
        self._choice[new_of_old] = old_choice
        self.revert(np.bincount(new_of_old) > 1, choices=True, rows=True)

    def revert(self, nodes: Bools, *, choices: bool, rows: bool) -> None:
        """Give the nodes of a mask the choices, the rows or both of the proper strategies."""
        if choices:
            self._choice[nodes] = self._proper_choice[nodes]
        if rows:
            pairs = nodes[self.node].repeat(self.game.sets.successors.n_actions)
            self.rows = self.rows.replace_where(pairs, self._proper.rows)

    def improve_choices(self, choices: Bools | None, sign: float, *, merges: bool = False) -> bool:
        """Work on the plain problem with the current rows for a while, and return whether it is solved.

        Args:
            choices: (S, C) mask of the choices to which the policy may switch. With None it may not switch.
            sign: 1 to switch to greater values, and −1 to switch to smaller ones.
            merges: Whether a closed class without rewards becomes one node.
        """
        game = self.game
        options = self.chosen if choices is None else choices | self.chosen
        problem, selected = self._node_problem(options)
        max_sweeps = max(_BLOCK_SWEEPS, _BLOCK_ENTRIES // (problem.entry_indptr[-1] + len(selected)))
        sweeps, change = gauss_seidel(
            problem, sign, selected, self._values, self._precision, game.least_scale, max_sweeps
        )
        game.sets.record.gauss_seidel_sweeps += sweeps
        self._choice = np.where(selected == STOPS, STOPS, np.append(problem.choices, 0)[selected])
        has_converged = change <= self._precision
        self._blocks += 1
        self._blocks_left -= 1
        if not has_converged and self._blocks_left > 0 and max_sweeps == _BLOCK_SWEEPS:
            return False

        reverted = np.zeros(game.n_states, bool)
        while self._open_closed_classes(problem.closed_classes(selected), reverted, sign if merges else 0.0):
            has_converged = False
            problem, selected = self._node_problem(self.chosen)
        self._reversions += bool(reverted.any())
        if has_converged:
            self._blocks_left = max(self._blocks_left, _BLOCKS_PER_LINEAR_SOLVE // 2)
        else:
            self._failed_solves += not problem.evaluate(
                selected, self._values, self._precision, game.least_scale
            )
            if self.discount > 1:  # The values of a very slow strategy then grow without limit.
                self._values = self._values.clip(game.known_bounds.min(), game.known_bounds.max())
            self._blocks_left = 2
        return has_converged

    def improve_rows(self, extreme: ExtremeRows, values: Floats, pairs: Bools) -> int:
        """Take those extreme rows for the (S,) values that are better, and return how many there are."""
        game = self.game
        n_actions = game.sets.successors.n_actions
        sign = 1.0 if game.players.sets_maximise else -1.0
        old, new = self.rows.advantages(values, self.node), extreme.advantages
        scale = game.scale_of(values).repeat(n_actions)
        on_leaving = self.perturbation[1].ravel().repeat(game.pairs_per_choice)
        on_leaving = on_leaving - (1 - self.discount) * values.repeat(n_actions)
        gain = sign * (new.value - old.value + on_leaving * (new.leaving - old.leaving))
        noise = (new.high - new.low + old.high - old.low) / 2
        leaving = new.leaving
        if game.players.is_randomised:  # The state may also leave by its other pairs.
            leaving = np.maximum(leaving, game.mean_by_choice(old.leaving).repeat(n_actions))
        is_better = pairs & (gain > self._precision * scale * leaving + noise)
        if game.players.sets_maximise or self.perturbation.any():
            is_better &= leaving > 0  # Only a minimiser that may block an action gains by staying put.
        self.rows = self.rows.replace_where(is_better, extreme.rows)
        return int(is_better.sum())

    def improve_choices_once(self) -> bool:
        """Make one step of policy iteration for a maximising policy, and return whether it switched."""
        game, values = self.game, self.values
        advantages = game.by_choice(self.rows.advantages(values, self.node))
        leaves = game.choices & (advantages.leaving > 0)
        gains = np.divide(
            advantages.low, advantages.leaving, out=np.full(leaves.shape, -np.inf), where=leaves
        )
        gains = gains - (1 - self.discount) * values[:, None]
        with_stop = np.column_stack([gains, self._state_stop_values - values])
        best = with_stop.argmax(axis=1)
        best_choice = np.where(best == self._n_choices, STOPS, np.arange(len(best)) * self._n_choices + best)
        switches = with_stop.max(axis=1) > 4 * self._precision * game.scale_of(values)
        switches &= best_choice != self._choice[self.node]
        self._choice[self.node[switches]] = best_choice[switches]
        return bool(switches.any())

    def improve_choices_by_sweeps(self) -> None:
        """Improve a maximising policy against intervals that answer every change of the values."""
        game = self.game
        actions = np.where(self._choice == STOPS, STOPS, self._choice % self._n_choices)
        last_change = np.inf
        for _ in range(_INTERVAL_BLOCKS):
            sweeps, change = sweep_intervals(
                self._interval_problem,
                self.discount,
                actions,
                self._values,
                self._precision,
                game.least_scale,
                _BLOCK_SWEEPS,
            )
            game.sets.record.gauss_seidel_sweeps += sweeps
            # Small changes that do not shrink are those of a slow chain, which is work for a linear solve.
            if change <= self._precision or last_change / 2 < change <= _SMALL_CHANGE * self._precision:
                break
            last_change = change
        self._choice = np.where(actions == STOPS, STOPS, self._states_by_level * self._n_choices + actions)

    @functools.cached_property
    def _interval_problem(self) -> IntervalProblem:
        return build_interval_problem(self.game, self.node, self._stop_values)

    def _set_nodes(self, group: Ints) -> None:
        """Number the groups by their lowest levels. The state at that level has a choice that leaves."""
        _, first_places, group_of_place = np.unique(
            group[self._states_by_level], return_index=True, return_inverse=True
        )
        is_first = np.zeros(len(group), bool)
        is_first[first_places] = True
        self.node = np.empty(len(group), np.int64)
        self.node[self._states_by_level] = (is_first.cumsum() - 1)[first_places][group_of_place]
        first_states = self._states_by_level[is_first]
        choices = self._proper.choices[first_states]
        self._proper_choice = np.where(choices == STOPS, STOPS, first_states * self._n_choices + choices)
        self._stop_values = np.full(len(first_states), -np.inf)
        np.maximum.at(self._stop_values, self.node, self._state_stop_values)

    def _node_problem(self, options: Bools) -> tuple[NodeProblem, Ints]:
        """Return the plain problem with an (S, C) mask of choices, and the option that each node selects."""
        problem = build_node_problem(
            self.game, self.rows, options, self.node, self._stop_values, self.perturbation, self.discount
        )
        option_of_choice = np.full(options.size + 1, STOPS)  # The last element is that of `STOPS`.
        option_of_choice[problem.choices] = np.arange(len(problem.choices))
        return problem, option_of_choice[self._choice]

    def _open_closed_classes(self, closed_class: Ints, reverted: Bools, merges: float) -> bool:
        """Merge or revert the nodes of closed classes, and return whether that changed anything.

        ``reverted`` is the (S,) mask of the states that have been reverted already. It is changed in place.
        """
        state_class = closed_class[self.node]
        is_closed = state_class >= 0
        if not is_closed.any():
            return False
        if merges:
            rewards = self.rows.advantages(np.zeros(len(self.node)), self.node)
            has_reward = self.game.any_by_choice((rewards.low != 0) | (rewards.high != 0)) & self.chosen
            is_merged = is_closed & ~np.isin(state_class, state_class[has_reward.any(axis=1)])
            group = np.where(is_merged, len(self.node) + state_class, self.node)
            if len(np.unique(group)) < len(closed_class):
                self.merge(group, merges)
                return True
        if not (is_closed & ~reverted).any():
            return False
        reverted |= is_closed
        players = self.game.players
        self.revert(
            closed_class >= 0,
            choices=players.policy_maximises or bool(merges),
            rows=players.sets_maximise or bool(merges),
        )
        return True


def propose(iteration: StrategyIteration) -> None:
    """Iterate until neither player can improve, with a proper strategy for the maximiser."""
    game, players = iteration.game, iteration.game.players
    if not (game.has_options(maximiser=True) and game.has_options(maximiser=False)):
        _improve_together(iteration)
        return
    _take_turns(iteration)
    strategies = iteration.strategies
    is_proper = game.attractor_against_minimiser(strategies).add(strategies.choices == STOPS).states
    if not is_proper.all():
        is_improper_node = np.zeros(game.n_states, bool)
        is_improper_node[iteration.node] = ~is_proper
        iteration.revert(is_improper_node, choices=players.policy_maximises, rows=players.sets_maximise)
        _take_turns(iteration)


def find_best_reply(iteration: StrategyIteration) -> None:
    """Keep the maximiser's strategy, and iterate until the minimiser cannot improve."""
    game = iteration.game
    choices = None if game.players.policy_maximises else game.choices
    while iteration.may_continue:
        is_solved = iteration.improve_choices(choices, sign=-1.0)
        n_changed = 0 if game.players.sets_maximise else _improve_all_rows(iteration)
        if is_solved and not n_changed:
            return


def _improve_together(iteration: StrategyIteration) -> None:
    """Run policy iteration on the choices and the rows of the only player who has options."""
    game = iteration.game
    sign = 1.0 if game.players.policy_maximises else -1.0
    while iteration.may_continue:
        is_solved = iteration.improve_choices(game.choices, sign)
        if not _improve_all_rows(iteration) and is_solved:
            return


def _take_turns(iteration: StrategyIteration) -> None:
    """Run the method of Hoffman and Karp, until the maximiser has no improvement or gains nothing by it."""
    game, players = iteration.game, iteration.game.players
    has_intervals = game.sets.successors.box_ends is not None
    best_values = np.full(game.n_states, -np.inf)
    while iteration.may_continue:
        if has_intervals and players.policy_maximises and not players.is_randomised:
            iteration.improve_choices_by_sweeps()
            _improve_all_rows(iteration)
        find_best_reply(iteration)
        values = iteration.values
        if (values - iteration.epsilon * game.scale_of(values) <= best_values).all():
            return
        best_values = np.maximum(best_values, values)
        has_improved = (
            iteration.improve_choices_once()
            if players.policy_maximises
            else _improve_maximising_rows(iteration)
        )
        if not has_improved:
            return


def _improve_maximising_rows(iteration: StrategyIteration) -> bool:
    """Improve the rows against a policy that minimises, and return whether any changed.

    A discount that charges the policy for time would pay the sets for a delay, and so draw them into end
    components. So the discount is reversed for this step.
    """
    discount = iteration.discount
    iteration.discount = 2 - discount
    while iteration.may_continue and not iteration.improve_choices(None, sign=-1.0):
        pass
    n_changed = _improve_all_rows(iteration)
    iteration.discount = discount
    return n_changed > 0


def _improve_all_rows(iteration: StrategyIteration) -> int:
    game, values = iteration.game, iteration.values
    if game.sets.has_one_row:
        return 0
    return iteration.improve_rows(game.extreme_rows(values), values, game.playable)
