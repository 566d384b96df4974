"""The inputs that a set is tried on, and simpler ones like them.

A *family* turns an input into a set. The input's fields are the family's arguments, and then ``u``.
"""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import ucrlopt as uo

from ..core.report import as_json
from ..core.resolver import takes_counts
from .shapes import SHAPES


class BallInput(NamedTuple):
    center: Any
    radius: float
    u: Any


class RuleInput(NamedTuple):
    counts: Any
    delta: float
    u: Any


class ExampleInput(NamedTuple):
    set: Any
    u: Any


@dataclass(frozen=True)
class Family:
    name: str
    build: Callable[..., uo.ConvexSet]
    draw: Callable[[np.random.Generator, int], Any]
    least_trials: int = 1


def family_of(subject: Any, sizes: Sequence[int]) -> Family:
    """Tell a shape from a rule and from examples."""
    if isinstance(subject, str | uo.Rule) or _is_rule(subject):
        rule = uo.rule(subject)
        return Family(rule.name, rule, lambda rng, trial: _rule_input(rng, trial, rng.choice(sizes)))
    if callable(subject):
        shipped = (name for name, make in SHAPES.items() if make is subject)
        name = next(shipped, getattr(subject, "__name__", type(subject).__name__))
        return Family(name, subject, lambda rng, trial: _ball_input(rng, trial, rng.choice(sizes)))
    examples = list(subject) if np.iterable(subject) else [subject]
    if not examples or not all(isinstance(one, uo.ConvexSet) and hasattr(one, "size") for one in examples):
        raise uo.InputError(
            "check_set takes make(center, radius), a rule, a rule's name, or ConvexSets that have a `size`, "
            f"not {subject!r}"
        )

    def draw(rng: np.random.Generator, trial: int) -> ExampleInput:
        turn, index = divmod(trial, len(examples))
        return ExampleInput(examples[index], _objective(rng, turn, np.ones(examples[index].size)))

    name = ", ".join(dict.fromkeys(type(one).__name__ for one in examples))
    return Family(name, copy.deepcopy, draw, len(examples))


def _is_rule(subject: Any) -> bool:
    """Whether a function is ``rule(counts, delta)``. If not, it must take a centre and a radius."""
    if not callable(subject):
        return False
    if takes_counts(subject):
        return True
    try:
        inspect.signature(subject).bind("center", "radius")
    except TypeError as error:
        raise uo.InputError(
            f"{subject!r} cannot be called as make(center, radius): {error}. Wrap a rule in ucrlopt.rule()"
        ) from None
    return False


# The kinds of centre, objective and radius come round in cycles of coprime lengths, so that they meet
# in every pairing whatever the seed.
_DECADES = ((-2, 0.5), (-13, -10), (-4, -2), (-10, -7), (-1, 0), (-7, -4), (0, 2))


def _center(rng: np.random.Generator, trial: int, size: int) -> Any:
    masses = rng.dirichlet(np.ones(size))
    few = rng.permutation(size) < rng.integers(1, max(size, 2))  # Some states but not all.
    match trial % 4:
        case 1:
            masses[few] = 0 if size > 1 else 1
        case 2:
            masses = rng.multinomial(rng.integers(1, 3 * size), masses).astype(float)
        case 3:
            masses[few] = rng.choice([0, 1e-6, 1e-4, 1e-2], few.sum()) if size > 1 else 1
    return masses / masses.sum()


def _objective(rng: np.random.Generator, trial: int, center: Any) -> Any:
    size = len(center)
    u, rarest = rng.random(size), center.argmin()
    match trial % 5:
        case 1:  # Ties anywhere, or near ties, and now and then a constant.
            u = rng.integers(-1, 2, size) + rng.choice([0, 0, 4e-5, 4e-6]) * rng.random(size)
        case 2:  # The best state is the rarest, often unseen.
            u[rarest] = u.max() + rng.choice([1e-3, 0.1, 1])
        case 3:  # A tie or a near tie for the best.
            u[rarest] = u[rng.integers(size)] = u.max()
            u[rng.integers(size)] += rng.choice([0, 0, 1e-5])
            u[rarest] += rng.choice([0, 4e-5, -4e-5])
        case 4:
            u = rng.normal(size=size) * 10
    return u


def _ball_input(rng: np.random.Generator, trial: int, size: int) -> BallInput:
    center = _center(rng, trial, size)
    radius = 0.0 if trial % 23 == 22 else 10 ** rng.uniform(*_DECADES[trial % 7])
    return BallInput(center, radius, _objective(rng, trial, center))


def _rule_input(rng: np.random.Generator, trial: int, size: int) -> RuleInput:
    counts = rng.multinomial(int(10 ** rng.uniform(trial % 7, trial % 7 + 1)), _center(rng, trial, size))
    return RuleInput(counts, 10 ** rng.uniform(-8, -0.5), _objective(rng, trial, counts))


def reordered(case: Any, states: Any) -> Any:
    """The input on the listed states only, in that order. None if nothing would be left of its centre."""
    weights = case[0][states]
    if not weights.any():
        return None
    total = weights.sum() if isinstance(case, BallInput) else None
    return type(case)(weights if total is None else weights / total, case[1], case.u[states])


def simpler(case: Any, least_size: int) -> Iterator[Any]:
    """Inputs with fewer states or shorter numbers than ``case``, the boldest first."""
    size, candidates = len(case.u), []
    if not isinstance(case, ExampleInput):
        if size > least_size:
            candidates += [reordered(case, np.arange(size) != state) for state in range(size)]
        knobs = [0.1, 10.0 ** np.round(np.log10(case[1] or 1)), *(_digits(case[1], n) for n in (1, 2, 4))]
        candidates += [type(case)(case[0], float(knob), case.u) for knob in knobs if case[1] > 0]
    if isinstance(case, BallInput):
        uniform = (case.center > 0) / np.count_nonzero(case.center)
        for center in (_round_center(center, n) for n in (1, 2, 4) for center in (uniform, case.center)):
            candidates += [case._replace(center=center)] if center.min() >= 0 else []
    if isinstance(case, RuleInput):
        candidates += [case._replace(counts=-(-case.counts // k)) for k in (1000, 10)]
    ranks = np.unique(case.u, return_inverse=True)[1].astype(float)
    candidates += [case._replace(u=u) for u in (ranks, *(case.u.round(n) + 0.0 for n in (0, 1, 2, 4, 6)))]
    return (other for other in candidates if other is not None and _cost(other) < _cost(case))


def _digits(number: float, count: int) -> float:
    return float(f"{number:.{count}g}")


def _round_center(center: Any, digits: int) -> Any:
    rounded = np.array([_digits(mass, digits) for mass in center])
    rounded[center.argmax()] = round(1 - (rounded.sum() - rounded[center.argmax()]), 14)
    return rounded


def _cost(case: Any) -> tuple[int, int]:
    return len(case.u), len(str(as_json(case[1:] if isinstance(case, ExampleInput) else case)))
