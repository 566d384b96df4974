"""Multistart search: many random draws, then local search from the best of them.

There is one *start* for each objective and each entry of a list of alphabet sizes. A start keeps the best of
the draws of its size. If the domain has regions, there is instead one start for each size and region that is
drawn. The local search then runs in rounds, which give ever more evaluations to ever fewer starts.

A *plan* describes one such search. A check runs several, and the cheap ones first.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ucrlopt._util.validation import check_integer

from .domain import Domain, Point
from .local_search import LocalSearch, Objective, Result, SearchProblem, SearchSettings
from .vector_variables import Vector

# The alphabet sizes of the starts. Most inequalities are at their tightest on two or three points.
_SMALL_SIZES = (2, 2, 2, 2, 3, 3)
_ALL_SIZES = (2, 2, 2, 3, 3, 4, 5, 6, 8, 12, 16, 32, 64, 128, 256)
_LONG_SIZES = (16, 64, 256, 512, 1024, 2048)  # For the plan that tries long vectors.
_MOST_GIVEN_SIZES = 32  # If the user gives more sizes, only so many are tried, evenly spread.

# For each round of local search: its share of the starts, and its share of the evaluations.
_ROUNDS = ((1.0, 3 / 7), (0.3, 2 / 7), (0.1, 2 / 7))

# The shares of a check's evaluations that go to each of its plans.
_SMALL_ALPHABET_SHARES = (0.04, 0.14, 0.27)
_ALL_ALPHABETS_SHARE = 0.5
_EXTREME_NUMBERS_SHARE = 0.08
_LONG_VECTORS_SHARE = 0.02
_COSTLY_RANGES_SHARE = 0.005


class SearchPlan(NamedTuple):
    """One multistart search.

    Attributes:
        domain: Where it searches.
        sizes: The alphabet size of each start.
        evaluations: About how many points it tries.
        settings: How it spends them.
        draws_extremes: Whether most of its draws hold very large or very small numbers.
    """

    domain: Domain
    sizes: Sequence[int]
    evaluations: int
    settings: SearchSettings
    draws_extremes: bool = False


def maximise(
    plan: SearchPlan,
    objectives: Sequence[Objective[Result]],
    evaluate: Callable[[Point], Result | None],
    admits: Callable[[Point], bool],
    rng: Generator,
) -> list[LocalSearch[Result]]:
    """Run a multistart search, and return the starts of all objectives with their best points.

    Each draw is evaluated once, and scored by all the objectives. The last three arguments are as in
    `SearchProblem`.
    """
    problem = SearchProblem(plan.domain, evaluate, admits, plan.settings, rng)
    draws = math.ceil(plan.settings.draw_share * plan.evaluations)
    starts, excluded = _draw_starts(plan, problem, objectives, draws)
    if excluded > draws / 5 and plan.settings.seeks_boundary:
        # A side condition that excludes so many draws probably binds at the worst point.
        for start in starts[0]:
            start.push_to_boundary(1, to_extremes=plan.draws_extremes)

    remaining = (1 - plan.settings.draw_share) * plan.evaluations
    for start_share, round_share in _ROUNDS:
        for objective, group in zip(objectives, starts, strict=True):
            group.sort(key=lambda start: -start.score)
            improvable = [start for start in group if start.score < objective.ceiling] or group
            count = math.ceil(start_share * len(group[: plan.settings.most_starts]))
            chosen = improvable[:count]
            for start in chosen:
                start.improve(round(objective.share * round_share * remaining / len(chosen)))
    return [start for group in starts for start in group]


def _draw_starts(
    plan: SearchPlan, problem: SearchProblem[Result], objectives: Sequence[Objective[Result]], draws: int
) -> tuple[list[list[LocalSearch[Result]]], int]:
    """Return the starts of each objective, and the number of draws that the side condition excluded."""
    starts_by_key: dict[Hashable, list[LocalSearch[Result]]] = {}
    excluded = 0
    for turn in range(draws):
        # If the draws are fewer than the sizes, they are spread evenly over them.
        slot = turn % len(plan.sizes) if draws >= len(plan.sizes) else turn * len(plan.sizes) // draws
        size = plan.sizes[slot]
        for _ in range(plan.settings.draw_attempts):
            point = _draw_point(plan, size, problem.rng)
            result = problem.evaluate(point)
            if result is not None:
                break
        excluded += result is None

        region = plan.domain.region(point)
        key = slot if region is None else (size, region)
        if key not in starts_by_key:
            starts_by_key[key] = [LocalSearch(problem, objective, size) for objective in objectives]
        for start in starts_by_key[key]:
            start.move_if_better(point, result)
    by_objective = [[starts[i] for starts in starts_by_key.values()] for i in range(len(objectives))]
    return by_objective, excluded


def _draw_point(plan: SearchPlan, size: int, rng: Generator) -> Point:
    if plan.draws_extremes and rng.random() < 0.85:
        return plan.domain.draw_extreme(size, rng)
    return plan.domain.draw(size, rng)


def moderate_plans(domain: Domain, evaluations: int, settings: SearchSettings) -> Iterator[SearchPlan]:
    """Yield the usual plans: three ever longer ones on small alphabets, and then one on all sizes."""
    cheap = domain.cheap_part()
    for share in _SMALL_ALPHABET_SHARES:
        yield SearchPlan(cheap, start_sizes(domain, small=True), math.ceil(share * evaluations), settings)
    yield SearchPlan(cheap, start_sizes(domain), math.ceil(_ALL_ALPHABETS_SHARE * evaluations), settings)


def extreme_plans(domain: Domain, evaluations: int, settings: SearchSettings) -> Iterator[SearchPlan]:
    """Yield the plans for the largest and smallest floats, the longest vectors and the costliest values.

    Together they take about a tenth of ``evaluations``.
    """
    cheap = domain.cheap_part()
    small = sorted(set(start_sizes(domain, small=True)))
    mostly_draws = settings._replace(draw_share=0.6)
    if any(variable._extremes() for variable in cheap.variables):
        budget = math.ceil(_EXTREME_NUMBERS_SHARE * evaluations)
        yield SearchPlan(cheap, small, budget, mostly_draws, draws_extremes=True)
    if any(isinstance(variable, Vector) and variable._is_on_alphabet for variable in cheap.variables):
        long = [size for size in _LONG_SIZES if size in domain.sizes] or [domain.sizes[-1]]
        budget = math.ceil(_LONG_VECTORS_SHARE * evaluations)
        yield SearchPlan(cheap, long, budget, mostly_draws, draws_extremes=True)
    if domain.cost_limits:
        yield SearchPlan(domain, small[:1], math.ceil(_COSTLY_RANGES_SHARE * evaluations), settings)


def start_sizes(domain: Domain, *, small: bool = False) -> list[int]:
    """Return an alphabet size for each start, from all of the domain's sizes or from the two smallest."""
    usual = _SMALL_SIZES if small else _ALL_SIZES
    sizes = domain.sizes
    if domain.has_default_sizes:
        return [size for size in usual if size in sizes]
    if small:  # The user's two smallest sizes take the places of 2 and 3.
        return [sizes[min(size - 2, len(sizes) - 1)] for size in usual]
    count = max(len(usual), min(len(sizes), _MOST_GIVEN_SIZES))
    return [sizes[place] for place in np.linspace(0, len(sizes) - 1, count).round().astype(int)]


def seeded_generator(seed: int) -> Generator:
    """Return the random generator of a check, for the user's ``seed``."""
    return np.random.default_rng(check_integer(seed, "seed", least=0, most=2**128))
