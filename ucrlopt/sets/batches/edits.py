"""New sparse rows from old ones."""

from typing import Any

import numpy as np

from ..._util.arrays import Bools, Floats, Ints
from ..._util.jit import inline, jit, jit_no_alloc, signed, unsigned
from ..sweep.rows import INDEX, Lists, Rows, has_state, support_entries

_Arrays = tuple[Ints, Ints, Floats, Floats]
"""The first four fields of `Rows`."""


def spread(rows: Rows, chosen: Ints, count: int) -> Rows:
    """``count`` rows that list nothing, but for ``rows`` at the places ``chosen``. None has a support."""
    indptr = np.zeros(count + 1, INDEX)
    scalars = np.zeros((len(rows.scalars), count))
    _spread(rows.indptr, rows.scalars, chosen, indptr, scalars)
    return Rows(indptr, rows.states, rows.vectors, scalars, shared=rows.shared)


@jit_no_alloc
def _spread(starts: Ints, numbers: Floats, chosen: Ints, indptr: Ints, scalars: Floats) -> None:
    for source in range(len(chosen)):
        indptr[chosen[source] + 1] = starts[source + 1]
        for k in range(len(numbers)):
            scalars[k, chosen[source]] = numbers[k, source]
    for row in range(len(indptr) - 1):
        if indptr[row + 1] < indptr[row]:
            indptr[row + 1] = indptr[row]


def splice(old: Rows, chosen: Ints, new: Rows) -> Rows:
    """The old rows, with the new ones in place of those ``chosen``."""
    if not len(old.states):
        rows = spread(new, chosen, len(old.indptr) - 1)
    else:
        rows = Rows(*_splice(old[:4], chosen, new[:4]), shared=new.shared)
    if not len(old.support_indptr) and not len(new.support_indptr):
        return rows
    return with_supports(rows, _splice(_supports(old), chosen, _supports(new))[:2])


def with_supports(rows: Rows, supports: Lists) -> Rows:
    """``rows`` with other supports."""
    return Rows(*rows[:4], *supports, rows.shared)


def _supports(rows: Rows) -> _Arrays:
    """The rows' supports, as rows that hold no numbers."""
    indptr = rows.support_indptr if len(rows.support_indptr) else np.zeros_like(rows.indptr)
    return indptr, rows.support_states, np.empty((0, 0)), np.empty((0, 0))


@jit
def _splice(old: _Arrays, chosen: Ints, new: _Arrays) -> _Arrays:
    old_indptr, old_states, _, _ = old
    _, new_states, new_vectors, new_scalars = new
    count = len(old_indptr) - 1
    total = len(old_states) + len(new_states)
    for row in chosen:
        total -= signed(old_indptr[row + 1]) - signed(old_indptr[row])
    indptr = np.empty(count + 1, INDEX)
    indptr[0] = 0
    out = (
        indptr,
        np.empty(total, INDEX),
        np.empty((len(new_vectors), total)),
        np.empty((len(new_scalars), count)),
    )
    following = signed(0)
    for source in range(len(chosen)):
        _copy(old, following, chosen[source], out, following)
        _copy(new, source, source + 1, out, chosen[source])
        following = chosen[source] + 1
    _copy(old, following, count, out, following)
    return out


@inline
def _copy(source: _Arrays, first: int, last: int, out: _Arrays, target: int) -> None:
    """Append rows ``first`` to ``last`` to ``out``, which is filled up to row ``target``."""
    indptr, states, vectors, scalars = source
    out_indptr, out_states, out_vectors, out_scalars = out
    start = unsigned(indptr[first])
    length = unsigned(indptr[last]) - start
    shift = unsigned(out_indptr[target])
    for row in range(last - first):
        out_indptr[target + row + 1] = indptr[first + row + 1] - start + shift
    for k in range(len(scalars)):
        for row in range(unsigned(last - first)):
            out_scalars[k, unsigned(target) + row] = scalars[k, unsigned(first) + row]
    for entry in range(length):
        out_states[shift + entry] = states[start + entry]
    for k in range(len(vectors)):
        for entry in range(length):
            out_vectors[k, shift + entry] = vectors[k, start + entry]


@jit_no_alloc
def lists_within_mask(indptr: Ints, states: Ints, chosen: Bools, mask: Bools) -> bool:
    """Whether the ``chosen`` rows list only states of ``mask``."""
    for row in range(len(chosen)):
        if chosen[row]:
            for entry in range(indptr[row], indptr[row + 1]):
                if not mask[states[entry]]:
                    return False
    return True


@jit_no_alloc
def zero_off_supports(arrays: Any, depth: int) -> bool:
    """Whether, outside each row's support, its first ``depth`` vectors are 0."""
    rows = Rows(*arrays)
    for row in range(len(rows.indptr) - 1):
        start, end = support_entries(rows, row)
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            if start < end and not has_state(rows.support_states, start, end, rows.states[entry]):
                for k in range(depth):
                    if rows.vectors[k, entry] != 0:
                        return False
    return True


def relisted(rows: Rows) -> Rows:
    """Rows that list exactly their supports, with vectors of 0 at the states that this adds."""
    indptr, states, vectors = _relist(rows[:])
    return rows._replace(indptr=indptr, states=states, vectors=vectors)


@jit
def _relist(arrays: Any) -> tuple[Ints, Ints, Floats]:
    rows = Rows(*arrays)
    count = len(rows.indptr) - 1
    indptr = np.empty(count + 1, INDEX)
    indptr[0] = 0
    for row in range(count):
        start, end = support_entries(rows, row)
        listed = rows.indptr[row + 1] - rows.indptr[row]
        indptr[row + 1] = indptr[row] + (end - start if listed and start < end else listed)
    states = np.empty(signed(indptr[count]), INDEX)
    vectors = np.empty((len(rows.vectors), len(states)))
    for row in range(count):
        start, end = support_entries(rows, row)
        entry, last = signed(rows.indptr[row]), signed(rows.indptr[row + 1])
        wanted = rows.support_states[start:end] if start < end else rows.states[entry:last]
        for place in range(signed(indptr[row]), signed(indptr[row + 1])):
            states[place] = wanted[place - signed(indptr[row])]
            while entry < last and rows.states[entry] < states[place]:
                entry += 1
            known = entry < last and rows.states[entry] == states[place]
            for k in range(len(vectors)):
                vectors[k, place] = rows.vectors[k, entry] if known else 0.0
    return indptr, states, vectors


@jit
def masked(lists: Lists, chosen: Bools, mask: Bools) -> Lists:
    """The lists, of which the ``chosen`` ones keep only the states of ``mask``."""
    starts, listed = lists
    indptr = np.empty(len(starts), INDEX)
    states = np.empty(len(listed), INDEX)
    indptr[0] = filled = 0
    for row in range(len(chosen)):
        for entry in range(starts[row], starts[row + 1]):
            if mask[listed[entry]] or not chosen[row]:
                states[filled] = listed[entry]
                filled += 1
        indptr[row + 1] = filled
    return indptr, states[:filled]
