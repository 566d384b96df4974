"""New batches from old ones. They stay compiled wherever their shape allows."""

from typing import NamedTuple

import numpy as np

from ..._util.arrays import Bools, Ints
from ..._util.errors import InputError
from ..abilities import abilities
from ..code import sees_states
from ..compiled import Simplex
from ..sweep.rows import Lists, Rows
from ..sweep.sweep import unrestricted
from .batch import SetBatch
from .edits import lists_within_mask, masked, relisted, splice, with_supports, zero_off_supports
from .stack import CompiledBatch, alike, members_of, stack


def _spliceable(old: CompiledBatch, new: CompiledBatch) -> bool:
    if old._restriction or new._restriction:
        return False
    if old._shape is Simplex:
        return True
    same_origin = (old._originals is None) == (new._originals is None)
    return old._shape is new._shape and same_origin and alike(old._rows, new._rows)


def replaced(batch: SetBatch, chosen: Ints, new: SetBatch) -> SetBatch:
    """``batch`` with ``new``'s sets, and their supports, at the ascending rows ``chosen``."""
    if isinstance(batch, CompiledBatch) and isinstance(new, CompiledBatch) and _spliceable(batch, new):
        originals = None
        if new._originals is not None:
            originals = np.empty(len(batch), object) if batch._originals is None else batch._originals.copy()
            originals[chosen] = new._originals
        return CompiledBatch(new._shape, batch.size, splice(batch._rows, chosen, new._rows), None, originals)
    members = members_of(batch)
    for source, row in enumerate(chosen):
        members[row] = new._member(source)
    return stack(members, batch.size)


def _fitted(batch: CompiledBatch, supports: Lists) -> Rows | None:
    """The batch's rows on these supports, or None if its compiled code cannot keep to them."""
    rows = with_supports(batch._rows, supports)
    if not len(rows.states):
        return rows
    kernel = abilities(batch._shape).kernel
    if kernel and kernel.confine:
        return kernel.confine(batch.size, rows)
    fits = zero_off_supports(rows[:], len(rows.vectors))
    if batch._shape.sparse:
        return rows if fits else None
    return relisted(rows) if fits and sees_states(batch._shape) else rows


def confined(batch: SetBatch, supports: Lists) -> SetBatch:
    """``batch`` with no mass outside each row's list in ``supports``. An empty list leaves its row alone."""
    if isinstance(batch, CompiledBatch) and not batch._restriction:
        earlier = batch._rows.support_indptr, batch._rows.support_states
        if len(earlier[0]) and all(map(np.array_equal, earlier, supports)):
            return batch
        if not len(earlier[0]) and (rows := _fitted(batch, supports)):
            return CompiledBatch(batch._shape, batch.size, rows, None, batch._originals)
    indptr, states = supports
    members = members_of(batch)
    for row in np.flatnonzero(np.diff(indptr)).tolist():
        members[row] = batch[row].restrict(states[indptr[row] : indptr[row + 1]])
    return stack(members, batch.size)


def restricted(batch: SetBatch, chosen: Bools, mask: Bools, *, lenient: bool = False) -> SetBatch:
    """``batch`` with no mass outside ``mask`` in the ``chosen`` rows.

    Where a row's own support misses the mask, no distribution is left. With ``lenient``, such a row gives up
    its support instead.
    """
    if isinstance(batch, CompiledBatch) and not batch._restriction:
        rows: Rows | None = batch._rows
        by_mask = chosen
        if len(batch._rows.support_indptr):
            supports = masked((batch._rows.support_indptr, batch._rows.support_states), chosen, mask)
            by_mask = chosen & (supports[0][1:] == supports[0][:-1])
            if not lenient and np.diff(batch._rows.support_indptr)[by_mask].any():
                raise InputError(
                    "the support leaves out every successor of a pair, so it holds no distribution"
                )
            rows = _fitted(batch, supports)
        if rows and lists_within_mask(rows.indptr, rows.states, by_mask, mask):
            masks = np.concatenate([unrestricted(1, batch.size)[0], mask[None]])
            return CompiledBatch(
                batch._shape, batch.size, rows, (masks, by_mask.astype(np.int64)), batch._originals
            )
    members = members_of(batch)
    for row in np.flatnonzero(chosen).tolist():
        member = batch[row]
        if lenient and not (mask & getattr(member, "_support", True)).any():
            member = member._whole  # type: ignore[attr-defined]
        members[row] = member.restrict(mask)
    return stack(members, batch.size)


class Reach(NamedTuple):
    """The states that each row is confined to, or else lists, and whether its mass can go nowhere else."""

    indptr: Ints
    states: Ints
    closed: Bools


def reach(batch: SetBatch) -> Reach:
    """Where each set of a batch may have mass, as far as its rows tell."""
    rows = batch._rows
    if len(rows.support_indptr):
        return Reach(rows.support_indptr, rows.support_states, np.diff(rows.support_indptr) > 0)
    lengths = np.diff(rows.indptr)
    closed = lengths == batch.size
    if isinstance(batch, CompiledBatch) and len(rows.states):
        kernel = abilities(batch._shape).kernel
        if kernel and kernel.closed:
            closed |= (lengths > 0) & kernel.closed(rows)
    return Reach(rows.indptr, rows.states, closed)
