"""The inputs on which a set is tested, and how they are drawn and simplified.

`check_set` takes a shape, a rule or some example sets. Each has its own type of input, and a subclass of
`InputDomain` whose points stand for those inputs.

An evaluation calls several solvers, so a check can afford only a few of them. The draws are therefore
stratified. The 4 kinds of centre, the 5 kinds of objective and the 7 ranges of the radius each repeat in a
cycle. Those lengths are coprime, so 140 draws meet every combination, whatever the seed. A draw's
*turn* is its number, counted from 0, which fixes its place in each cycle.
"""

from __future__ import annotations

import copy
import inspect
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

import ucrlopt as uo
from ucrlopt._util.arrays import Floats, Ints

from ..core import vector_variables
from ..core.domain import Domain, Point
from ..core.resolver import DeclaresKind, kind_of, parameter_names, takes_counts
from ..core.variables import Integer, Real, State, Variable, round_significant
from ..core.vector_variables import Distribution, Vector
from .shapes import SHAPES

SetSubject: TypeAlias = "Callable[..., uo.ConvexSet] | uo.Rule | str | uo.ConvexSet | Iterable[uo.ConvexSet]"
"""What `check_set` takes: a shape, a rule or its name, or example sets."""

# The ranges of log₁₀ of the radius. Ordinary and tiny radii alternate, so that a short check has both.
_RADIUS_EXPONENTS = ((-2, 0.5), (-13, -10), (-4, -2), (-10, -7), (-1, 0), (-7, -4), (0, 2))
_ZERO_RADIUS_PERIOD = 23  # One radius in so many is 0. It is coprime to the other cycles too.
_LARGEST_RADIUS = 100
_VISIT_DECADES = 7  # A rule is given from 1 to 10⁷ visits.


class BallInput(NamedTuple):
    """An input of a family of sets. `check_set` reports a counterexample to such a family in this form.

    Attributes:
        center: (S,) The distribution that is passed to ``make(center, radius)``.
        radius: The radius that is passed with it.
        u: (S,) The objective that is passed to the set's ``maximize``.

    Examples:
        >>> import ucrlopt as uo
        >>> import verification as vf
        >>> witness = vf.check_set(lambda center, radius: uo.L1Ball(center, -radius)).witness
        >>> witness.center.shape, witness.radius > 0
        ((2,), True)
    """

    center: Floats
    radius: float
    u: Floats


class RuleInput(NamedTuple):
    """An input of a confidence rule. `check_set` reports a counterexample to a rule in this form.

    Attributes:
        counts: (S,) The counts of next states that are passed to ``rule(counts, delta)``.
        delta: The probability of failure that is passed with them.
        u: (S,) The objective that is passed to the set's ``maximize``.

    Examples:
        >>> import ucrlopt as uo
        >>> import verification as vf
        >>> def forgets_to_normalise(counts, delta):
        ...     return uo.L1Ball(counts, 0.1)
        >>> int(vf.check_set(forgets_to_normalise).witness.counts.sum()) > 1
        True
    """

    counts: Ints
    delta: float
    u: Floats


class ExampleInput(NamedTuple):
    """An example set with an objective. `check_set` reports a counterexample to example sets in this form.

    Attributes:
        set: One of the sets that were given.
        u: (S,) The objective that is passed to its ``maximize``.

    Examples:
        >>> import ucrlopt as uo
        >>> import verification as vf
        >>> class Unfinished(uo.L1Ball):
        ...     def maximize(self, u):
        ...         return None
        >>> ball = Unfinished([0.5, 0.5], 0.1)
        >>> vf.check_set(ball).witness.set is ball
        True
    """

    set: uo.ConvexSet
    u: Floats


SetInput: TypeAlias = BallInput | RuleInput | ExampleInput
"""The fields of an input are the arguments from which the set is made, and then ``u``."""


def input_domain(subject: SetSubject, sizes: Sequence[int]) -> InputDomain:
    """Return the domain of inputs for a shape, a rule or examples, with these numbers of states."""
    if _is_reward_rule(subject):
        raise uo.InputError(
            "this is a reward rule, which returns bounds and not sets, so use check_reward_coverage"
        )
    if isinstance(subject, str | uo.Rule):
        return _RuleDomain(uo.rule(subject), sizes)
    if callable(subject):
        return _RuleDomain(uo.rule(subject), sizes) if takes_counts(subject) else _BallDomain(subject, sizes)
    examples = list(subject) if isinstance(subject, Iterable) else [subject]
    if not examples or not all(isinstance(one, uo.ConvexSet) and hasattr(one, "size") for one in examples):
        raise uo.InputError(
            "check_set takes a function make(center, radius), a confidence rule or its name, or ConvexSets "
            f"that have a `size`, not {subject!r}"
        )
    return _ExampleDomain(examples)


def _is_reward_rule(subject: object) -> bool:
    """Return whether the subject is surely a reward rule. A parameter ``mean`` may also be a centre."""
    if isinstance(subject, uo.RewardRule | DeclaresKind):
        return kind_of(subject) == "reward-rule"
    return parameter_names(subject)[:1] == ["rewards"]


class InputDomain(Domain, ABC):
    """The inputs of one subject. A point has a state for each field of the input.

    Args:
        subject: What the report calls the subject.
        make_set: Makes the set from the fields of an input other than ``u``.
        variables: The ranges of the fields. They guide and limit the shrinking, but not the draws.
        sizes: The numbers of states to draw, in ascending order. A witness may shrink to any number between.

    Attributes:
        least_trials: How many inputs must be drawn for the whole subject to be tried.
    """

    least_trials = 1

    def __init__(
        self,
        subject: str,
        make_set: Callable[..., uo.ConvexSet],
        variables: Mapping[str, Variable],
        sizes: Sequence[int],
    ) -> None:
        super().__init__(variables, range(sizes[0], sizes[-1] + 1))
        self.subject = subject
        self.make_set = make_set
        self._drawn_sizes = sizes
        self._turns = itertools.count()

    def draw(self, size: int, rng: Generator) -> Point:
        """Return the next draw of the cycles.

        The number of states is drawn too, and ``size`` is ignored. The search would give the sizes in a cycle
        of its own, and some sizes would then never meet some kinds of centre.
        """
        return self._draw_turn(next(self._turns), rng)

    @abstractmethod
    def _draw_turn(self, turn: int, rng: Generator) -> Point:
        """Return the draw with the number ``turn``, counted from 0."""

    @abstractmethod
    def to_input(self, point: Point) -> SetInput:
        """Return the input that a point stands for."""

    def is_valid(self, point: Point) -> bool:
        """Return whether a point that the shrinker proposes stands for an input. Every draw does."""
        return True


class _BallDomain(InputDomain):
    """The inputs of a shape, ``make(center, radius)``."""

    def __init__(self, make: Callable[..., uo.ConvexSet], sizes: Sequence[int]) -> None:
        try:
            inspect.signature(make).bind("center", "radius")
        except (TypeError, ValueError) as error:
            raise uo.InputError(
                f"{make!r} cannot be called as make(center, radius): {error}. For a set with other "
                "parameters, pass a function of center and radius that makes it. For a confidence rule, pass "
                "ucrlopt.rule(function)"
            ) from None
        built_in_names = (name for name, shape in SHAPES.items() if shape is make)
        name = next(built_in_names, getattr(make, "__name__", type(make).__name__))
        variables = {
            "center": _CenterVariable(),
            "radius": _ScaleVariable(0, _LARGEST_RADIUS),
            "u": _ObjectiveVariable(),
        }
        super().__init__(name, make, variables, sizes)

    def _draw_turn(self, turn: int, rng: Generator) -> Point:
        center = _draw_center(rng, turn, rng.choice(self._drawn_sizes))
        if (turn + 1) % _ZERO_RADIUS_PERIOD == 0:
            radius = 0.0
        else:
            radius = 10 ** rng.uniform(*_RADIUS_EXPONENTS[turn % len(_RADIUS_EXPONENTS)])
        return center, np.array([radius]), _draw_objective(rng, turn, center)

    def to_input(self, point: Point) -> BallInput:
        center, radius, u = point
        return BallInput(center=center, radius=radius.item(), u=u)


class _RuleDomain(InputDomain):
    """The inputs of a confidence rule. The number of visits takes the place of the radius in the cycles."""

    def __init__(self, rule: uo.Rule, sizes: Sequence[int]) -> None:
        variables = {
            "counts": _CountsVariable(0, 10**_VISIT_DECADES, whole=True),
            "delta": _ScaleVariable(1e-8, 0.5),
            "u": _ObjectiveVariable(),
        }
        super().__init__(rule.name, rule, variables, sizes)

    def _draw_turn(self, turn: int, rng: Generator) -> Point:
        size = rng.choice(self._drawn_sizes)
        decade = turn % _VISIT_DECADES
        visits = int(10 ** rng.uniform(decade, decade + 1))
        counts = rng.multinomial(visits, _draw_center(rng, turn, size)).astype(float)
        delta = 10 ** rng.uniform(-8, -0.5)
        return counts, np.array([delta]), _draw_objective(rng, turn, counts)

    def to_input(self, point: Point) -> RuleInput:
        counts, delta, u = point
        return RuleInput(counts=counts.astype(np.int64), delta=delta.item(), u=u)

    def is_valid(self, point: Point) -> bool:
        counts, _, _ = point
        return bool(counts.any())


class _ExampleDomain(InputDomain):
    """Objectives for some given sets, which are drawn in a cycle. Each test gets a copy of its set."""

    def __init__(self, examples: Sequence[uo.ConvexSet]) -> None:
        class_names = dict.fromkeys(type(example).__name__ for example in examples)
        variables = {"index": Integer(0, len(examples) - 1), "u": _ObjectiveVariable()}
        sizes = sorted(example.size for example in examples)
        super().__init__(", ".join(class_names), copy.deepcopy, variables, sizes)
        self.least_trials = len(examples)
        self._examples = examples

    def _draw_turn(self, turn: int, rng: Generator) -> Point:
        own_turn, index = divmod(turn, len(self._examples))
        u = _draw_objective(rng, own_turn, np.ones(self._examples[index].size))
        return np.array([index], dtype=float), u

    def to_input(self, point: Point) -> ExampleInput:
        index, u = point
        return ExampleInput(set=self._examples[int(index.item())], u=u)

    def is_valid(self, point: Point) -> bool:
        example, u = self.to_input(point)
        return len(u) == example.size


# Drawing.


def _draw_center(rng: Generator, turn: int, size: int) -> Floats:
    """Return a distribution of the kind whose turn it is. In the first kind all masses are ordinary."""
    masses = rng.dirichlet(np.ones(size))
    chosen = rng.permutation(size) < rng.integers(1, max(size, 2))  # At least one, and all only if S = 1.
    match turn % 4:
        case 1:  # Some states have no mass.
            masses[chosen] = 0 if size > 1 else 1
        case 2:  # The frequencies of a small sample, which have ties and zeros.
            masses = rng.multinomial(rng.integers(1, 3 * size), masses).astype(float)
        case 3:  # Some states are rare.
            masses[chosen] = rng.choice([0, 1e-6, 1e-4, 1e-2], chosen.sum()) if size > 1 else 1
    return masses / masses.sum()


def _draw_objective(rng: Generator, turn: int, masses: Floats) -> Floats:
    """Return an objective of the kind whose turn it is. The first kind is uniform on [0, 1]."""
    size = len(masses)
    u = rng.random(size)
    rarest = masses.argmin()
    match turn % 5:
        case 1:  # Ties or near ties anywhere. Sometimes u is constant.
            u = rng.integers(-1, 2, size) + rng.choice([0, 0, 4e-5, 4e-6]) * rng.random(size)
        case 2:  # The best state is the rarest, which often has no mass.
            u[rarest] = u.max() + rng.choice([1e-3, 0.1, 1])
        case 3:  # The rarest state ties for the best, or nearly does.
            u[rarest] = u[rng.integers(size)] = u.max()
            u[rng.integers(size)] += rng.choice([0, 0, 1e-5])
            u[rarest] += rng.choice([0, 4e-5, -4e-5])
        case 4:  # Larger values, of both signs.
            u = rng.normal(size=size) * 10
    return u


# Shrinking. Evaluations are slow, so these variables first propose the simplifications that most often keep a
# maximiser's fault. A state that is simple enough has a complexity of 0, so the shrinker leaves it alone.


class _CenterVariable(Distribution):
    """A centre, which may become uniform on its support."""

    def _simpler_states(self, state: State) -> Iterator[State]:
        yield self._nearly_uniform(state)

    def _complexity(self, state: State) -> float:
        return 0.0 if np.array_equal(state, self._nearly_uniform(state)) else super()._complexity(state)

    def _nearly_uniform(self, state: State) -> State:
        """Return the uniform distribution on the support, with all masses but one rounded to one digit."""
        return self._project_round(round_significant((state > 0) / np.count_nonzero(state), 1))

    def _drop_points(self, state: State, dropped: range, recipient: int | None) -> State:
        # The dropped mass is always shared out, since trying each recipient takes five times as long.
        return super()._drop_points(state, dropped, None)


class _CountsVariable(vector_variables.Sequence):
    """Counts, which may be scaled down. A successor that has been seen stays seen."""

    def _simpler_states(self, state: State) -> Iterator[State]:
        yield np.sign(state)
        for divisor in (1000, 10):
            yield np.ceil(state / divisor)


class _ScaleVariable(Real):
    """A radius or a δ, which may become 0.1, a power of ten, or a number of one digit."""

    def _simpler_states(self, state: State) -> Iterator[State]:
        if state.item() > 0:
            yield np.array([0.1])
            yield _nearest_power_of_ten(state)
            yield round_significant(state, 1)

    def _complexity(self, state: State) -> float:
        # The magnitude does not count. If it did, a fault at tiny radii would take many steps to shrink,
        # each to a slightly larger radius.
        if state == 0 or state == _nearest_power_of_ten(state):
            return 0.0
        return next(digits for digits in range(1, 18) if state == round_significant(state, digits))


def _nearest_power_of_ten(state: State) -> State:
    return round_significant(10 ** np.log10(state).round(), 1)


class _ObjectiveVariable(Vector):
    """An objective, which may become 1 at its best states, or at all but its worst, or become their ranks."""

    def _simpler_states(self, state: State) -> Iterator[State]:
        yield (state == state.max()).astype(float)
        yield (state > state.min()).astype(float)
        yield np.unique(state, return_inverse=True)[1].astype(float)

    def _complexity(self, state: State) -> float:
        return 0.0 if np.isin(state, (0, 1)).all() else super()._complexity(state)

    def _drop_points(self, state: State, dropped: range, recipient: int | None) -> State:
        kept = super()._drop_points(state, dropped, recipient)
        if np.ptp(kept) == 0 and np.ptp(state) > 0:  # A constant objective would hide most faults.
            kept[0] += 1
        return kept
