"""Lower and upper bounds on the values of a stopping game.

`bound_values` repeats three steps, with a falling ε, until the bounds meet:

1. Strategy iteration proposes values v, and a strategy for each player.
2. For each side, it looks for a vector near v that passes the check of `certificate`.
3. It keeps, for each state, the best bounds so far and the strategies that go with them.

The true values satisfy the inequalities of the check with equality, so rounding would make them fail. Step 2
therefore solves an *ε-perturbed* problem. For the upper bound the maximiser is paid ε·|v| for each step, and
for the lower bound the minimiser may charge as much. The bounds are then apart by about 2ε·|v| times the
expected number of steps.

In an end component a player could collect ε for ever. It could do so almost for ever in a set of states that
takes 10¹⁰⁰ steps to leave. But v is all but constant on either. So those states are merged into a node with
one value, within which every advantage is exactly 0 and needs no perturbation. They are found with the
opponent's strategy fixed, which is called deflating in stochastic games (Kelmendi, Krämer, Křetínský and
Weininger, 2018).
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from ..._util.arrays import Bools, Floats, Ints
from ..._util.costs import negated_bounds
from ..._util.progress import Progress
from ..._util.text import counted
from .certificate import LOWER, UPPER, Certificate, Check
from .game import STOPS, StoppingGame, Strategies
from .strategy_iteration import StrategyIteration, find_best_reply, propose

SMALLEST_SCALE = 1e-280
"""A smaller value is bounded only to a share of this, because its digits would soon underflow."""

_FIRST_EPSILON = 1e-5
"""The first ε as a share of the tolerance. It suits plays of up to some ten thousand steps."""
_LOOSEST_TOLERANCE = 1e-3
"""A looser tolerance is given the same ε as this one."""
_LEAST_DECAY, _GREATEST_DECAY = 1e-2, 1 / 8
"""The range of the factor by which ε falls from one round to the next."""
_LEAST_EPSILON = 4e-15
"""Below this, ε would be lost in the rounding of the values."""
_MERGING_RATIO = 100
"""Neighbouring values count as equal if they differ by at most this multiple of ε."""
_MAX_FAILED_CHECKS = 8
"""The search for a bound ends after this many solutions that change no row have failed the check."""


class GameBounds(NamedTuple):
    """The result of `bound_values`.

    Attributes:
        bounds: (S, 2) lower and upper bounds on the values.
        strategies: The maximiser's part earns the lower bounds, and the minimiser's keeps to the upper ones.
    """

    bounds: Floats
    strategies: Strategies


def relative_widths(bounds: Floats, least_scale: float = SMALLEST_SCALE) -> Floats:
    """Return the (S,) widths of bounds, as shares of the smaller of their sizes, or of ``least_scale``."""
    low, high = bounds.T
    with np.errstate(invalid="ignore", over="ignore"):
        widths = (high - low) / np.maximum(np.minimum(np.abs(low), np.abs(high)), least_scale)
    return np.where(low == high, 0.0, np.nan_to_num(widths, nan=np.inf, posinf=np.inf))


def bound_values(game: StoppingGame, tol: float) -> GameBounds:
    """Return bounds on the values that are within the relative ``tol``, or as near to that as they can be."""
    epsilon = max(_FIRST_EPSILON * min(tol, _LOOSEST_TOLERANCE), _LEAST_EPSILON)
    proposal = _first_proposal(game, epsilon)
    best = GameBounds(game.known_bounds, proposal.strategies)
    width = float(relative_widths(best.bounds).max())
    rounds = rounds_at_least_epsilon = 0
    with Progress("Planning") as progress:
        while width > tol and rounds_at_least_epsilon < 2:
            proposal = _propose(game, proposal, epsilon, charges_time=rounds % 2 == 0)
            sides = [_find_bound(game, proposal, side, tol) for side in (LOWER, UPPER)]
            found = GameBounds(np.column_stack(sides), proposal.strategies)
            best = _keep_better(game, best, found, is_first_round=rounds == 0)
            width = float(relative_widths(best.bounds).max())
            progress.show(note=f"{counted(game.sets.record.sweeps, 'sweep')}, bounds {width:.1e} apart")
            rounds += 1
            rounds_at_least_epsilon += epsilon == _LEAST_EPSILON
            # The width is about in proportion to ε.
            factor = np.clip(tol / (width or tol) * _GREATEST_DECAY, _LEAST_DECAY, _GREATEST_DECAY)
            epsilon = max(epsilon * factor, _LEAST_EPSILON)
    return best


def bound_values_by_negation(game: StoppingGame, tol: float) -> GameBounds:
    """Do what `bound_values` does, by swapping the players. Every play must stop, whatever they do.

    Iteration is more reliable for the maximiser, whose values it raises from those of a quick strategy. The
    minimiser may instead be drawn to states that are so slow to leave that they seem to have any value.
    """
    can_stop = game.stop_values > -np.inf
    negated_game = dataclasses.replace(
        game,
        sets=game.sets.with_rewards_times(-1),
        players=game.players.swapped(),
        stop_values=np.where(can_stop, negated_bounds(game.stop_values), -np.inf),
        known_bounds=negated_bounds(game.known_bounds),
    )
    bounds, strategies = bound_values(negated_game, tol)
    return GameBounds(negated_bounds(bounds), strategies)


class _Proposal(NamedTuple):
    """What strategy iteration found with one ε. Its fields are the arguments of a `StrategyIteration`."""

    strategies: Strategies
    level: Ints
    values: Floats
    epsilon: float


def _first_proposal(game: StoppingGame, epsilon: float) -> _Proposal:
    """Return quick strategies, and values that are no better for the policy than it can attain."""
    strategies, level = game.first_strategies()
    stop_values = game.stop_values[:, LOWER]
    values = game.known_bounds[:, LOWER if game.players.policy_maximises else UPPER]
    if np.isfinite(game.known_bounds).all():
        return _Proposal(strategies, level, values, epsilon)
    iteration = StrategyIteration(game, strategies, level, np.zeros(game.n_states), stop_values, epsilon)
    find_best_reply(iteration)
    return _Proposal(iteration.strategies, level, iteration.values, epsilon)


def _propose(game: StoppingGame, last: _Proposal, epsilon: float, *, charges_time: bool) -> _Proposal:
    """Improve the last proposal by strategy iteration.

    With ``charges_time``, each step costs the policy ε·|v|, so that of two equally good ways it takes the
    quicker. That also pays opposing sets for a delay, which is why only every other round charges. A policy
    that has no options leaves the charge to the sets.
    """
    stop_values = game.stop_values[:, LOWER]
    iteration = StrategyIteration(game, last.strategies, last.level, last.values, stop_values, epsilon)
    are_positive, are_negative = game.known_bounds.min() >= 0, game.known_bounds.max() <= 0
    if charges_time and (are_positive or are_negative):
        players = game.players
        charges_maximiser = players.policy_maximises if game.policy_has_options else players.sets_maximise
        prefers_larger_size = charges_maximiser == are_positive
        iteration.discount = 1 - epsilon if prefers_larger_size else 1 + epsilon
    propose(iteration)
    strategies = iteration.strategies
    return _Proposal(strategies, game.levels_of_chain(strategies), iteration.values, epsilon)


def _find_bound(game: StoppingGame, proposal: _Proposal, side: int, tol: float) -> Floats:
    """Return a proved (S,) bound near the proposed values. It is the known bound where none is found."""
    certificate = Certificate(game, proposal.strategies, side)
    first_check = certificate.check(proposal.values, np.arange(game.n_states))
    if first_check.holds.all():
        return first_check.candidate

    # Merging lets a player jump between states, which can help it greatly if it could not stay among them.
    # The maximiser often can. The minimiser seldom can, since it faces a strategy that is quick to stop.
    bound = game.known_bounds[:, side]
    for merges in (True, False) if side == UPPER else (False, True):
        found = _solve_perturbed(game, proposal, certificate, first_check, tol, merges=merges)
        bound = np.minimum(bound, found) if side == UPPER else np.maximum(bound, found)
        if (np.abs(bound - proposal.values) <= tol * game.scale_of(proposal.values)).all():
            break
    return bound


def _solve_perturbed(
    game: StoppingGame,
    proposal: _Proposal,
    certificate: Certificate,
    check: Check,
    tol: float,
    *,
    merges: bool,
) -> Floats:
    """Solve one side's ε-perturbed problem until it passes the check, and return the (S,) bound proved.

    ``check`` is that of the proposed values. With ``merges``, states of equal value are merged from the
    start.
    """
    strategies, level, values, epsilon = proposal
    sign = certificate.sign
    iteration = StrategyIteration(
        game, strategies, level, values, game.stop_values[:, certificate.side], epsilon
    )
    scale = game.scale_of(values)
    if merges:
        tolerance = _MERGING_RATIO * epsilon * scale
        iteration.merge(_flat_components(game, strategies, certificate, values, tolerance), sign)
    errors = check.errors

    # A choice that loses more than the tolerance is left out, unless a check shows that it is needed.
    advantages = game.by_choice(strategies.rows.advantages(values, np.arange(game.n_states)))
    is_close = sign * advantages.value >= -tol * scale[:, None] * advantages.leaving
    choices = certificate.choices & (is_close | check.violations)
    failed_checks = 0
    while iteration.may_continue:
        iteration.perturbation[0] = 2 * sign * errors
        iteration.perturbation[1] = sign * epsilon * scale[:, None]
        is_solved = iteration.improve_choices(choices, sign, merges=True)
        check = certificate.check(iteration.values, iteration.node)
        if check.holds.all():
            break
        n_changed = 0
        if check.extreme is not None:
            n_changed = iteration.improve_rows(check.extreme, check.candidate, certificate.pairs)
        is_complete = not (check.violations & ~choices).any() and not n_changed
        choices |= check.violations
        errors = np.where(check.violations, np.maximum(errors, check.errors), errors)
        scale = np.maximum(scale, game.scale_of(check.candidate))  # The proposal may have been far off.
        failed_checks += is_solved and is_complete
        if failed_checks == _MAX_FAILED_CHECKS:
            break

    is_zero = np.abs(values) <= SMALLEST_SCALE
    if check.candidate[is_zero].any():  # No bound but 0 itself is within a share of 0.
        exact_check = certificate.check(np.where(is_zero, 0.0, check.candidate), iteration.node)
        check = exact_check if exact_check.holds.all() else check
    return certificate.proved_bound(check)


def _flat_components(
    game: StoppingGame, strategies: Strategies, certificate: Certificate, values: Floats, tolerance: Floats
) -> Ints:
    """Return the (S,) strongly connected components of the steps that can keep v the same, with no reward."""
    sets = game.sets if certificate.rows_are_free else game.sets.with_rows(strategies.rows, certificate.pairs)
    successors = sets.successors
    origins = successors.origins
    is_flat = np.abs(values[successors.states] - values[origins]) <= tolerance[origins]
    is_flat &= sets.rewards.listed == 0
    flat_choices = certificate.choices & ~game.any_by_choice(successors.must_use(~is_flat))
    edges = successors.state_graph(is_flat & game.pairs_of(flat_choices)[successors.pairs])
    return csgraph.connected_components(edges, connection="strong")[1]


def _keep_better(game: StoppingGame, old: GameBounds, new: GameBounds, *, is_first_round: bool) -> GameBounds:
    """Return the better bounds of each state, with the strategies that go with them."""
    low = np.maximum(old.bounds[:, LOWER], new.bounds[:, LOWER])
    high = np.minimum(old.bounds[:, UPPER], new.bounds[:, UPPER])

    def is_improved(by_maximiser: bool) -> Bools:
        is_better = low > old.bounds[:, LOWER] if by_maximiser else high < old.bounds[:, UPPER]
        return is_better | is_first_round

    choices = np.where(
        is_improved(game.players.policy_maximises), new.strategies.choices, old.strategies.choices
    )
    pairs = is_improved(game.players.sets_maximise).repeat(game.sets.successors.n_actions)
    rows = old.strategies.rows.replace_where(pairs, new.strategies.rows)
    choices[(low <= game.stop_values[:, LOWER]) & (low > -np.inf)] = STOPS
    return GameBounds(np.column_stack([low, high]), Strategies(choices, rows))
