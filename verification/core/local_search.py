"""Local search: improving one point, for a score that may be rough, unbounded, and best on a boundary.

Three methods take turns:

- Random moves. This is a (1+1) evolution strategy, whose steps are of many scales.
- The (1+1)-CMA-ES of Arnold and Hansen (2012). It learns a covariance for its steps, so it can follow a
  narrow ridge of the score, or the boundary of the side condition.
- Moving each entry in turn to the boundary of the side condition. This reaches corners at which many
  conditions bind at once.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from ucrlopt._util.arrays import Floats

from .domain import Domain, Point, entry_count, replace_state
from .variables import LARGEST_FLOAT, MODERATE, State, Variable, clip, log_uniform, random_index

Result = TypeVar("Result")
"""Whatever the evaluation of a point gives. The search only passes it on to the objectives."""

_MOST_ENTRIES_FOR_COVARIANCE = 40  # Beyond this, a covariance takes too long to learn.
_MOST_ENTRIES_TO_PUSH = 70
_MOST_ENTRIES_TO_PUSH_TO_EXTREMES = 256
_BOUNDARY_BISECTIONS = 20
_LONGEST_STEP = 10


class Objective(NamedTuple, Generic[Result]):
    """A score to maximise.

    Attributes:
        score: ``score(result, incumbent)`` is the score of an evaluated point, where ``incumbent`` is the
            score to beat. If it is clear that the point does not beat it, the function may return −∞.
        share: The share of the local search's evaluations that go to this objective.
        ceiling: A score that cannot usefully be improved. A start that reaches it makes way for the others.
    """

    score: Callable[[Result, float], float]
    share: float = 1.0
    ceiling: float = math.inf


class SearchSettings(NamedTuple):
    """How the search spends its evaluations. The defaults suit a cheap score that is mostly continuous.

    Attributes:
        draw_share: The share of the evaluations that go to random draws. Local search gets the rest.
        draw_attempts: How often a point is drawn, for one evaluation, until it meets the side condition.
        most_starts: How many of the best draws go on to local search, or None for all.
        least_step: The adaptive step of the random moves never falls below this.
        follows_ridges: Whether to use the CMA-ES.
        seeks_boundary: Whether to move entries to the boundary of the side condition.
    """

    draw_share: float = 0.3
    draw_attempts: int = 1
    most_starts: int | None = None
    least_step: float = 1e-9
    follows_ridges: bool = True
    seeks_boundary: bool = True


class SearchProblem(NamedTuple, Generic[Result]):
    """What a search needs to know about the points.

    Attributes:
        domain: Where the points lie.
        evaluate: Evaluates a point, or returns None if the side condition excludes it.
        admits: Tests the side condition alone. These calls do not count as evaluations.
        settings: How to spend the evaluations.
        rng: The source of randomness.
    """

    domain: Domain
    evaluate: Callable[[Point], Result | None]
    admits: Callable[[Point], bool]
    settings: SearchSettings
    rng: Generator


class LocalSearch(Generic[Result]):
    """One start of a multistart search: the best point so far, for one objective and one alphabet size.

    Attributes:
        point: The best point, or () while no point has had a score.
        score: Its score.
    """

    def __init__(
        self,
        problem: SearchProblem[Result],
        objective: Objective[Result],
        size: int,
        point: Point = (),
        score: float = -math.inf,
    ) -> None:
        self.point = point
        self.score = score
        self._problem = problem
        self._objective = objective
        self._size = size
        self._step = 0.3
        self._last_was_excluded = False
        self._covariance: _CovarianceAdaptation | None = None

    def move_if_better(self, point: Point, result: Result | None) -> bool:
        """Move to a point that has been evaluated, if it is better. Return whether it was."""
        self._last_was_excluded = result is None
        if result is None:
            return False
        score = self._objective.score(result, self.score)
        if not score > self.score:
            return False
        self.point, self.score = point, score
        return True

    def try_point(self, point: Point) -> bool:
        """Evaluate a point, and move there if it is better. Return whether it was."""
        return self.move_if_better(point, self._problem.evaluate(point))

    def improve(self, evaluations: int) -> None:
        """Spend so many evaluations on the methods that suit the point. A push to the boundary adds more."""
        settings = self._problem.settings
        is_small = 0 < entry_count(self.point) <= _MOST_ENTRIES_FOR_COVARIANCE
        random_moves = evaluations // 2 if is_small and settings.follows_ridges else evaluations
        excluded = self._move_at_random(random_moves)
        if excluded > random_moves / 10 and settings.seeks_boundary:
            self.push_to_boundary(1 if self._problem.rng.random() < 0.6 else -1)
        self._follow_ridge(evaluations - random_moves)

    def _move_at_random(self, evaluations: int) -> int:
        """Make random moves, and return how many of them the side condition excluded."""
        domain, rng = self._problem.domain, self._problem.rng
        improved = False
        excluded = 0
        for _ in range(evaluations):
            if not self.point:
                self.try_point(domain.draw(self._size, rng))
                continue
            if not improved:  # Otherwise the last move is repeated, at twice the length.
                # Most moves keep a mass at 0, or away from it. A fresh state for one variable need not.
                if rng.random() < 0.1:
                    index = random_index(rng, len(self.point))
                    self.try_point(domain.redraw(self.point, index, self._size, rng))
                    continue
                direction = _random_steps(self.point, rng)
                styles = rng.random(len(self.point)).tolist()
                is_adaptive = rng.random() < 0.6
                length = self._step * math.exp(rng.normal()) if is_adaptive else log_uniform(rng, -3, 0.5)

            improved = self.try_point(self._moved_point(direction, styles, length))
            excluded += self._last_was_excluded
            # A success moves the step towards the length that worked, and beyond. A failure shortens it.
            if improved:
                self._step = 1.3 * math.sqrt(self._step * length)
            else:
                self._step = max(0.95 * self._step, self._problem.settings.least_step)
            length = min(2 * length, _LONGEST_STEP)
        return excluded

    def _moved_point(self, direction: list[State | None], styles: list[float], length: float) -> Point:
        moves = zip(self._problem.domain.variables, self.point, direction, styles, strict=True)
        return tuple(
            state if step is None else variable._move(state, length * step, style)
            for variable, state, step, style in moves
        )

    def _follow_ridge(self, evaluations: int) -> None:
        """Take steps of the CMA-ES. Its covariance is kept from one call to the next."""
        variables = self._problem.domain.variables
        for _ in range(evaluations):
            if self._covariance is None or not self._covariance.can_move(self.point):
                self._covariance = _CovarianceAdaptation(variables, self.point)
            steps = self._covariance.draw_steps(self._problem.rng)
            moves = zip(variables, self.point, steps, strict=True)
            improved = self.try_point(tuple(v._move_smoothly(state, step) for v, state, step in moves))
            if self._last_was_excluded:
                self._covariance.learn_from_exclusion()
            else:
                self._covariance.learn_from_score(improved)

    def push_to_boundary(self, sign: int, *, to_extremes: bool = False) -> None:
        """Move each entry in turn up (``sign`` 1) or down (−1), as far as the side condition allows."""
        most_entries = _MOST_ENTRIES_TO_PUSH_TO_EXTREMES if to_extremes else _MOST_ENTRIES_TO_PUSH
        furthest = LARGEST_FLOAT if to_extremes else MODERATE
        for index, state in enumerate(self.point):
            if state.size > most_entries:
                continue
            # Within one variable the pushes build on each other, even through points that score worse.
            point = self.point
            for entry in range(state.size):
                point = self._push_entry(point, index, entry, sign, furthest)
                self.try_point(point)

    def _push_entry(self, point: Point, index: int, entry: int, sign: int, furthest: float) -> Point:
        """Return the point with one entry moved to the boundary, or as it is if nothing stops that entry."""
        variable, state = self._problem.domain.variables[index], point[index]
        admits = self._problem.admits

        def moved_by(distance: float) -> Point:
            moved = state.copy()
            moved.flat[entry] += sign * distance
            return replace_state(point, index, variable._project(clip(moved, -LARGEST_FLOAT, LARGEST_FLOAT)))

        to_end = variable.high - state.flat[entry] if sign > 0 else state.flat[entry] - variable.low
        room = min(to_end, furthest)
        if admits(moved_by(room)):
            return moved_by(room) if room < furthest else point
        # Bracket the boundary, starting from the size of the entries so far, and then bisect.
        inside = 0.0
        outside = min(room, float(abs(state.flat[: entry + 1]).max()) or 1)
        while outside < room and admits(moved_by(outside)):
            outside = min(8 * outside, room)
        for _ in range(_BOUNDARY_BISECTIONS):
            middle = (inside + outside) / 2
            if admits(moved_by(middle)):
                inside = middle
            else:
                outside = middle
        return moved_by(inside)


def _random_steps(point: Point, rng: Generator) -> list[State | None]:
    """Return a Gaussian step for each variable, in all its entries or in only one, or None if it stays."""
    must_move = random_index(rng, len(point))
    is_joint = rng.random() < 0.3  # Variables of one shape then take one step, which keeps Q near P.
    is_sparse = rng.random() < 0.4
    step_by_shape: dict[tuple[int, ...], State] = {}
    direction: list[State | None] = []
    for index, state in enumerate(point):
        if index != must_move and rng.random() < (0.2 if is_joint else 0.7):
            direction.append(None)
            continue
        if not (is_joint and state.shape in step_by_shape):
            step = rng.standard_normal(state.shape)
            if is_sparse:  # Keep one entry, and set the others to 0.
                step = step * (step == step.flat[random_index(rng, step.size)])
            step_by_shape[state.shape] = step
        direction.append(step_by_shape[state.shape])
    return direction


class _CovarianceAdaptation:
    """The distribution of the steps of the (1+1)-CMA-ES. A step is scale·A·z, for a standard normal z.

    All d entries of a point are taken as one vector. The scale is tuned so that 2 steps in 11 succeed. The
    factor A is stretched along the steps that succeeded, and shrunk along those that were excluded.
    """

    def __init__(self, variables: Sequence[Variable], point: Point) -> None:
        ends = np.cumsum([0, *(state.size for state in point)]).tolist()
        self._dimension = ends[-1]
        self._shapes = [state.shape for state in point]
        self._slices = [slice(start, end) for start, end in itertools.pairwise(ends)]
        self._scale = 0.1
        self._success_rate = 2 / 11
        self._factor = np.eye(self._dimension)  # A, of shape (d, d).
        self._unscaled_step = np.zeros(self._dimension)  # A·z, for the last z.
        self._success_path = np.zeros(self._dimension)  # A fading sum of the steps that succeeded.
        self._boundary_normal = np.zeros(self._dimension)  # A fading mean of the steps that were excluded.

        # A variable that is close to the one before it, as Q often is to P, starts out moving with it.
        for first, second in itertools.pairwise(range(len(point))):
            if variables[first] != variables[second] or point[first].shape != point[second].shape:
                continue
            sizes = abs(point[first]) + abs(point[second]) + 1e-300
            distance = float((abs(point[first] - point[second]) / sizes).max())
            if distance < 0.1:
                self._factor[self._slices[second]] *= max(3 * distance, 1e-7)
                self._factor[self._slices[second]] += self._factor[self._slices[first]]

    def can_move(self, point: Point) -> bool:
        """Return whether the steps have not collapsed, and fit the point. A redrawn MDP may change shape."""
        return self._scale >= 1e-9 and self._shapes == [state.shape for state in point]

    def draw_steps(self, rng: Generator) -> list[State]:
        """Return a step for each variable."""
        self._unscaled_step = self._factor.dot(rng.standard_normal(self._dimension))
        step = self._scale * self._unscaled_step
        return [step[part].reshape(shape) for part, shape in zip(self._slices, self._shapes, strict=True)]

    def learn_from_exclusion(self) -> None:
        """Shorten the steps towards the boundary, after the last one crossed it."""
        rate = 1 / (self._dimension + 2)
        self._boundary_normal += rate * (self._unscaled_step - self._boundary_normal)
        self._stretch(self._boundary_normal, lambda _: -0.3 * rate)

    def learn_from_score(self, improved: bool) -> None:
        """Adapt the scale, and lengthen the steps along the recent successes."""
        self._success_rate += (improved - self._success_rate) / 12
        # This is exp((rate − 2/11) / ((1 − 2/11)(1 + d/2))), so the scale is steady at a rate of 2/11.
        damping = 9 + 4.5 * self._dimension
        self._scale = min(self._scale * math.exp((11 * self._success_rate - 2) / damping), 2)
        if not improved:
            return
        fading = 2 / (self._dimension + 2)
        rate = 3 / (self._dimension**2 + 6)
        self._success_path *= 1 - fading
        self._success_path += math.sqrt(fading * (2 - fading)) * self._unscaled_step
        self._stretch(self._success_path, lambda norm2: math.sqrt(1 + rate * norm2 / (1 - rate)) - 1)
        self._factor *= math.sqrt(1 - rate)

    def _stretch(self, direction: Floats, growth: Callable[[float], float]) -> None:
        """Lengthen the steps along a direction v by the factor 1 + growth(‖A⁻¹v‖²), a rank-one update."""
        try:
            whitened = np.linalg.solve(self._factor, direction)
        except np.linalg.LinAlgError:
            self._scale = 0
            return
        norm2 = float(whitened.dot(whitened))  # ‖A⁻¹v‖².
        if 0 < norm2 < math.inf:
            self._factor += growth(norm2) / norm2 * direction[:, None] * whitened
