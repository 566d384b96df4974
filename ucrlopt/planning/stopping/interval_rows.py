"""The extreme rows of boxes that list all their states, and so of plain models too.

The method and the dual bound are those of `sets.shapes.box_kernels`. But each row has an objective of its
own, which is not rescaled. So a mass that lies at an end of its interval is exact, however small it is.
"""

import numpy as np

from ..._util.arrays import Floats, Ints
from ..._util.jit import inline, jit, signed, unsigned
from ...sets.shapes.box_kernels import LOWER, UPPER
from ...sets.supports import ROUNDING_PER_TERM
from ...sets.sweep.rows import INDEX
from ...sets.sweep.sorting import shell_sort
from .rows import RowQuery


@jit
def fill_boxes(
    indptr: Ints, states: Ints, rewards: Floats, ends: Floats, query: RowQuery, sorted_entries: Ints
) -> tuple[Floats, Floats, Floats]:
    """Solve the boxes whose entries and (2, entries) ends are those of a `PossibleSuccessors`.

    ``sorted_entries`` keeps the order of each row's entries from one call to the next.

    Returns:
        The mass and the mass error of each entry, and the (S·A,) duality gaps. The gap of a row that cannot
        stay within its region is −∞.
    """
    values, baseline, sign, pairs, region = query
    n_entries, n_actions = len(states), len(pairs) // len(values)
    masses, mass_errors, gaps = np.zeros(n_entries), np.zeros(n_entries), np.zeros(len(pairs))
    objective = np.empty(n_entries)
    identity = np.empty(n_entries, INDEX)  # The sort looks its keys up through an array of indices.
    for state in range(len(values)):
        for pair in range(state * n_actions, (state + 1) * n_actions):
            start, end = unsigned(indptr[pair]), unsigned(indptr[pair + 1])
            if not pairs[pair] or start == end:
                continue
            for entry in range(start, end):
                successor = unsigned(states[entry])
                term = sign * (rewards[entry] + (values[successor] - baseline[state]))
                objective[entry] = term if region[successor] == region[state] else -np.inf
                identity[entry] = entry
            shell_sort(sorted_entries, start, end, identity, objective)
            pivot_objective = _fill_row(ends, sorted_entries, start, end, objective, masses, mass_errors)
            gaps[pair] = _duality_gap(ends, start, end, objective, masses, pivot_objective)
    return masses, mass_errors, gaps


@inline
def _fill_row(
    ends: Floats,
    sorted_entries: Ints,
    start: int,
    end: int,
    objective: Floats,
    masses: Floats,
    mass_errors: Floats,
) -> float:
    """Raise one row's entries from their lower ends, best first, and return the objective of the pivot."""
    remaining = 1.0
    for entry in range(start, end):
        remaining -= ends[LOWER, entry]
    noise = ROUNDING_PER_TERM * signed(end - start)
    pivot_objective = objective[sorted_entries[end - unsigned(1)]]
    for step in range(end - start):
        entry = sorted_entries[end - unsigned(1) - unsigned(step)]
        lower, upper = ends[LOWER, entry], ends[UPPER, entry]
        width = upper - lower
        is_reached = remaining > (0.0 if lower > 0 else noise)
        masses[entry] = lower
        if is_reached:
            masses[entry] = upper if width <= remaining else lower + remaining
            pivot_objective = objective[entry]
        # The rounding error of the remaining mass falls on the entry at which that runs out.
        if masses[entry] > 0 and -noise < remaining < width + noise:
            mass_errors[entry] = min(noise / 2, width)
        remaining -= width
    return pivot_objective


@inline
def _duality_gap(
    ends: Floats, start: int, end: int, objective: Floats, masses: Floats, theta: float
) -> float:
    """Return by how much the dual bound at θ exceeds a row's value, or −∞ if the row leaves its region."""
    gap = 0.0
    for entry in range(start, end):
        if objective[entry] == -np.inf:
            if masses[entry] > 0:
                return -np.inf
        else:
            above_theta = objective[entry] - theta
            best_end = ends[UPPER, entry] if above_theta > 0 else ends[LOWER, entry]
            gap += (best_end - masses[entry]) * above_theta
    return gap
