"""The set of points that a search explores: named variables, and the sizes of their common alphabet."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Self, TypeAlias

from numpy.random import Generator

import ucrlopt as uo
from ucrlopt._util.validation import check_integer

from . import vector_variables
from .claim import Sizes
from .matrix_variables import MOST_ROWS
from .variables import State, Variable, random_index
from .vector_variables import MOST_POINTS, ListedDistributions

Point: TypeAlias = tuple[State, ...]
"""A state for each variable of a domain, in the domain's order."""

_DEFAULT_MOST_POINTS = 256
_DEFAULT_MOST_POINTS_OF_MATRIX = 32
_DEFAULT_LONGEST_SEQUENCE = 2048  # Doubling takes about this many steps to cross all of float64.


class Domain:
    """The variables of a claim, and the alphabet sizes at which it is tried.

    Args:
        variables: The variables, by name. They are drawn in this order, and each may depend on those before.
        sizes: The alphabet sizes. By default they run from 2 to 256, to 2,048 with a `Sequence`, or to 32
            with a matrix. Distributions that are listed in ``over`` allow only their own lengths.

    Attributes:
        names: The variables' names.
        variables: The variables, in the same order.
        sizes: The alphabet sizes, in ascending order.
        has_default_sizes: Whether the search set the limit on the sizes, and not the user.
        cost_limits: The upper end of each range that was cut short because the claim is too costly beyond.
    """

    def __init__(self, variables: Mapping[str, Variable], sizes: Sizes = None) -> None:
        self.names = list(variables)
        self.variables = list(variables.values())
        self.cost_limits: dict[str, float] = {}
        self._cheap_variables = self.variables

        self._listed = {name: v for name, v in variables.items() if isinstance(v, ListedDistributions)}
        if self._listed:
            sizes = _sizes_of_listed(self._listed, sizes)
        self.has_default_sizes = sizes is None
        on_alphabet = [variable for variable in self.variables if variable._is_on_alphabet]
        has_matrix = any(variable._is_matrix for variable in on_alphabet)
        self.sizes: Sequence[int]
        if sizes is not None:
            self.sizes = check_sizes(sizes, MOST_ROWS if has_matrix else MOST_POINTS)
        elif has_matrix:
            self.sizes = range(2, _DEFAULT_MOST_POINTS_OF_MATRIX + 1)
        elif any(isinstance(variable, vector_variables.Sequence) for variable in on_alphabet):
            self.sizes = range(2, _DEFAULT_LONGEST_SEQUENCE + 1)
        else:
            self.sizes = range(2, _DEFAULT_MOST_POINTS + 1)

    def draw(self, size: int, rng: Generator) -> Point:
        """Return a random point, on an alphabet of ``size`` points."""
        drawn: list[tuple[Variable, State]] = []
        for variable in self.variables:
            drawn.append((variable, variable._draw(rng, size, drawn)))
        return tuple(state for _, state in drawn)

    def draw_extreme(self, size: int, rng: Generator) -> Point:
        """Return a random point at which at least one variable is extreme, if any can be."""
        eligible = [i for i, variable in enumerate(self.variables) if variable._extremes()]
        chosen = eligible[random_index(rng, len(eligible))] if eligible else None
        depths = 1.15 * rng.random(len(self.variables))  # A depth of 1 or more is the very end of the range.
        if rng.random() < 0.4:  # The variables are often equally extreme.
            depths[:] = depths[0]
        drawn: list[tuple[Variable, State]] = []
        for i, variable in enumerate(self.variables):
            if i == chosen or (i in eligible and rng.random() < 0.4):
                drawn.append((variable, variable._draw_extreme(rng, size, drawn, float(depths[i]))))
            else:
                drawn.append((variable, variable._draw(rng, size, drawn)))
        return tuple(state for _, state in drawn)

    def redraw(self, point: Point, index: int, size: int, rng: Generator) -> Point:
        """Return the point with a fresh state for one variable."""
        others = list(zip(self.variables, point, strict=True))
        del others[index]
        return replace_state(point, index, self.variables[index]._draw(rng, size, others))

    def region(self, point: Point) -> Hashable | None:
        """Return the label of the part of the domain in which the point lies, or None if it has no parts.

        The search keeps the best draw of each region, so that its local searches start far apart.
        """
        return None

    def alphabet_size(self, point: Point) -> int:
        """Return the alphabet's size, or 0 if no variable lives on it."""
        for variable, state in zip(self.variables, point, strict=True):
            if variable._is_on_alphabet:
                return variable._alphabet_size(state)
        return 0

    def is_on_one_alphabet(self, point: Point) -> bool:
        """Return whether each listed distribution has the alphabet's size. A list may hold several sizes."""
        if not self._listed:
            return True
        sizes = {v.length(point[self.names.index(name)]) for name, v in self._listed.items()}
        sizes.add(self.alphabet_size(point) or min(sizes))
        return len(sizes) == 1 and sizes.pop() in self.sizes

    def arguments(self, point: Point) -> dict[str, object]:
        """Return the values that the claim is given during the search, by name."""
        return {n: v._argument(state) for n, v, state in zip(self.names, self.variables, point, strict=True)}

    def values(self, point: Point) -> dict[str, object]:
        """Return the values that a report shows, by name."""
        return {n: v._value(state) for n, v, state in zip(self.names, self.variables, point, strict=True)}

    def exact_values(self, point: Point) -> dict[str, object]:
        """Return the values for a high-precision evaluation, by name."""
        triples = zip(self.names, self.variables, point, strict=True)
        return {name: variable._exact_value(state) for name, variable, state in triples}

    def limit_costs(self, widest: Sequence[Variable], cheap: Sequence[Variable]) -> None:
        """Replace the variables by the ``widest`` that are affordable, and store the `cheap_part`.

        A variable whose range is not cut short must be passed as the same object.
        """
        triples = zip(self.names, widest, self.variables, strict=True)
        self.cost_limits = {name: new.high for name, new, old in triples if new is not old}
        self.variables = list(widest)
        self._cheap_variables = list(cheap)

    def cheap_part(self) -> Self:
        """Return the part in which thousands of points can be tried. Without cost limits it is the whole."""
        return self.with_variables(self._cheap_variables)

    def with_variables(self, variables: Sequence[Variable]) -> Self:
        """Return a copy of the domain with narrower variables of the same types."""
        narrower = copy.copy(self)
        narrower.variables = narrower._cheap_variables = list(variables)
        return narrower


def check_sizes(sizes: int | Iterable[int], most: int) -> list[int]:
    """Return the user's alphabet sizes, distinct and in ascending order."""
    given = sizes if isinstance(sizes, Iterable) else [sizes]
    distinct = {check_integer(size, "a size", most=most) for size in given}
    if not distinct:
        raise uo.InputError("sizes is empty. Give at least one alphabet size")
    return sorted(distinct)


def _sizes_of_listed(listed: Mapping[str, ListedDistributions], given: Sizes) -> list[int]:
    """Return the alphabet sizes at which every one of these variables lists a distribution."""
    common = set.intersection(*(variable.sizes for variable in listed.values()))
    names = " and ".join(listed)
    if not common:
        raise uo.InputError(f"{names} must have the same length, but over= gives them different lengths")
    sizes = check_sizes(common if given is None else given, MOST_POINTS)
    if not common.issuperset(sizes):
        raise uo.InputError(
            f"sizes must be among {sorted(common)}, to agree with the length of {names} in over="
        )
    return sizes


def replace_state(point: Point, index: int, state: State) -> Point:
    """Return the point with another state for the variable at ``index``."""
    return (*point[:index], state, *point[index + 1 :])


def point_key(point: Point) -> bytes:
    """Return a key under which the point can be stored in a set or a dict."""
    return b"|".join(state.tobytes() for state in point)


def entry_count(point: Point) -> int:
    """Return how many numbers the point holds."""
    return sum(state.size for state in point)
