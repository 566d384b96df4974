"""From a counterexample to one that fits in a paper: few points, round numbers."""

import itertools
import math
from collections.abc import Callable, Container, Iterator, Sequence

import numpy as np

from .problem import Point
from .variables import State, Variable, is_extreme, stretched

_FEW = 40  # Beyond this many entries, they are not tried one by one.


def _digits(state: State, digits: int) -> State:
    return np.reshape([float(f"{x:.{digits}g}") for x in state.flat], state.shape)


def _cost(kinds: Sequence[Variable], point: Point) -> tuple[int, float]:
    """How hard a point is to read: its entries, then their digits and their distance from 1."""
    numbers = [x for kind, state in zip(kinds, point, strict=True) for x in kind._written(state) if x]
    digits = sum(len(f"{abs(x):.14e}".partition("e")[0].rstrip("0")) for x in numbers)
    extremity = sum(abs(math.log10(abs(x))) + (x < 0) for x in numbers)
    return sum(state.size for state in point), digits + extremity


def _fewer_points(kinds: Sequence[Variable], point: Point, sizes: Container[int]) -> Iterator[Point]:
    """Drop a run of the alphabet's points, long runs first. Their mass is shared, or given to one point."""
    pairs = list(zip(kinds, point, strict=True))
    size = next((kind._points(state) for kind, state in pairs if kind._on_alphabet), 0)
    heirs = 4 * any(kind._sums_to_one for kind in kinds)
    for run in (size >> k for k in range(1, size.bit_length())):
        for start in range(0, size - run + 1, run)[::-1][:_FEW] if size - run in sizes else ():
            dropped = range(start, start + run)
            for heir in [None, *[i for i in range(size) if i not in dropped][:heirs]]:
                yield tuple(k._without(s, dropped, heir) if k._on_alphabet else s for k, s in pairs)


def _simplifications() -> Iterator[Callable[[State], State]]:
    for power in (0.5, 0.8, 0.95):
        yield lambda x, power=power: np.where(is_extreme(x), _digits(stretched(x, power), 1), x)  # type: ignore[misc]
    yield lambda x: (x - x.min()) / (np.ptp(x) or 1)
    yield lambda x: x - x.min()
    for digits in range(13):
        yield lambda x, digits=digits: x.round(digits)  # type: ignore[misc]
        yield lambda x, digits=digits: _digits(x, digits + 1)  # type: ignore[misc]
    for factor in (1e-3, 1e3, 0.1, 10, 0.5, 2):
        yield lambda x, factor=factor: _digits(x * factor, 15)  # type: ignore[misc]
        yield lambda x, factor=factor: _digits(np.where(x < x.max(), x * factor, x), 15)  # type: ignore[misc]
    yield lambda x: x - 1
    yield np.negative


def _moved_together(states: Sequence[State]) -> Iterator[list[State]]:
    """The first state made round, or its small entries larger, while the others stay as near to it."""
    first, *others = states
    is_small = first < first.max()
    for digits, factor in itertools.product((1, 2), (1, 10, 1000)):
        scaled = _digits(np.where(is_small, factor * first, first), digits)
        for base in (np.where(is_small & (first > 0), 0.1, first), scaled):
            for stretch in (factor, factor / 2, 2 * factor):
                yield [base, *(_digits(base + _digits(stretch * (s - first), 1), 15) for s in others)]


def _candidates(kinds: Sequence[Variable], point: Point, sizes: Container[int]) -> Iterator[Point]:
    def changed(states: dict[int, State]) -> Point:
        return tuple(kinds[i]._tidy(states[i]) + 0.0 if i in states else s for i, s in enumerate(point))

    yield from _fewer_points(kinds, point, sizes)
    everyone = range(len(point))
    # Variables of one kind also change together, since a witness may need Q to stay near P.
    alike = {tuple(i for i in everyone if type(kinds[i]) is type(kind)): None for kind in kinds}
    for group in alike:
        for states in zip(*(kinds[i]._smaller(point[i]) for i in group), strict=True):
            yield changed(dict(zip(group, states, strict=True)))
        if len(group) > 1 and len({point[i].shape for i in group}) == 1 and point[group[0]].size <= 4:
            for moved in _moved_together([point[i] for i in group]):
                yield changed(dict(zip(group, moved, strict=True)))
    groups = {tuple(everyone): None} | alike | {(i,): None for i in everyone}
    for simplify, group in itertools.product(_simplifications(), groups):
        yield changed({i: simplify(point[i]) for i in group})
    for i, state in enumerate(point):
        for entry, x in enumerate(state.flat if state.size <= _FEW else ()):
            power = 10.0 ** max(math.floor(math.log10(abs(x) or 1)), -300)
            nearby = [round(x / unit + side) * unit for unit in (power, power / 10) for side in (0, -1, 1)]
            for value in (0, 1, 0.5, 0.1, 0.01, power, 10 * power, *nearby):
                other = state.copy()
                other.flat[entry] = float(f"{value:.3g}")
                yield changed({i: other})


def shrink(
    kinds: Sequence[Variable],
    point: Point,
    sizes: Container[int],
    keeps: Callable[[Point], bool],
    attempts: int,
) -> Point:
    """Greedily simplify ``point`` while ``keeps`` is true of it and its alphabet's size is in ``sizes``."""
    tried: set[bytes] = set()
    while True:
        cost = _cost(kinds, point)
        # The last attempts are kept for rounding, which a point of any size needs.
        for candidate in _candidates(kinds, point, sizes if len(tried) < 0.6 * attempts else ()):
            key = b"|".join(state.tobytes() for state in candidate)
            if key in tried or not _cost(kinds, candidate) < cost:  # The cost of an overflow is not finite.
                continue
            tried.add(key)
            if len(tried) > attempts:
                return point
            if keeps(candidate):
                point = candidate
                break
        else:
            return point
